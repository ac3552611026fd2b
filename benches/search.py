#!/usr/bin/env python3
"""Compares `proviso fuzz` with libFuzzer on the same guests, each on one thread.

    benches/search.py PROVISO GUESTS CRATES.json [--part faults|depth] [--seeds N]

GUESTS has NAME.toml and its guest for each crate, and peer/NAME/fuzz, the same guest built for libFuzzer through
wasm2c. CRATES.json lists each `name`, and its `use`: "panic" if it has a fault to find, or "depth".
"""

import argparse
import json
import re
import resource
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

FAULT_SECONDS = 20
DEPTH_SECONDS = 15
# Below this, a time says more of the clock and of start-up than of the search.
SHORTEST = 0.01


@dataclass
class Ran:
    output: str
    seconds: float
    processor_seconds: float

    def number(self, pattern: str) -> float | None:
        found = re.findall(pattern, self.output)
        return float(found[-1].replace(",", "")) if found else None

    def needed(self, pattern: str) -> float:
        number = self.number(pattern)
        if number is None:
            raise SystemExit(f"no match for {pattern!r} in:\n{self.output[-2000:]}")
        return number


def processor_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(*command: object) -> Ran:
    # libFuzzer leaves each crash in its working folder.
    with tempfile.TemporaryDirectory() as folder:
        started, spent = time.monotonic(), processor_time()
        ran = subprocess.run([str(word) for word in command], cwd=folder, capture_output=True, check=False)
        return Ran(ran.stderr.decode(errors="replace"), time.monotonic() - started, processor_time() - spent)


@dataclass
class Crate:
    proviso: Path
    guests: Path
    name: str

    def ours(self, *flags: object, threads: int = 1) -> Ran:
        return run(self.proviso, "fuzz", self.guests / f"{self.name}.toml", "--jobs", threads, *flags)

    def peer(self, *flags: object) -> Ran:
        limits = ["-max_len=4096", "-timeout=2", "-rss_limit_mb=256"]
        return run(self.guests / "peer" / self.name / "fuzz", *limits, *flags)


def peer_time_to_fault(crate: Crate, seed: int) -> float | None:
    with tempfile.TemporaryDirectory() as folder:
        crash = Path(folder) / "crash"
        ran = crate.peer(f"-seed={seed}", f"-max_total_time={FAULT_SECONDS}", f"-exact_artifact_path={crash}")
        # Running the crash alone takes the time of starting and of reporting it.
        return ran.seconds - crate.peer(crash).seconds if crash.exists() else None


def faults(crates: list[Crate], seeds: int) -> None:
    print("| Crate | Found | libFuzzer found | Seconds | libFuzzer's | Ratio |\n|---|---|---|---|---|---|")
    ratios = []
    for crate in crates:
        ours, theirs = [], []
        for seed in range(1, seeds + 1):
            ran = crate.ours("--seed", seed, "--time", f"{FAULT_SECONDS}s", "--failures", 1)
            ours.append(ran.number(r"first failure after ([\d.]+) s"))
            theirs.append(peer_time_to_fault(crate, seed))
        found = [sum(it is not None for it in times) for times in (ours, theirs)]
        means = [
            statistics.geometric_mean(FAULT_SECONDS if it is None else max(it, SHORTEST) for it in times)
            for times in (ours, theirs)
        ]
        ratios.append(means[0] / means[1])
        print(f"| {crate.name} | {found[0]} | {found[1]} | {means[0]:.3f} | {means[1]:.3f} | {ratios[-1]:.2f} |")
    print(f"\nTime to the first fault, to libFuzzer's: {statistics.geometric_mean(ratios):.2f} (target: at most 2)\n")


def depth(crates: list[Crate]) -> None:
    print("| Crate | Edges | libFuzzer's | Ratio | Cases a second | libFuzzer's | Ratio | Two threads to one |")
    print("|---|---|---|---|---|---|---|---|")
    budget = ["--seed", 1, "--time", f"{DEPTH_SECONDS}s"]
    for crate in crates:
        crate.ours("--cases", 1)
        with tempfile.TemporaryDirectory() as our_corpus, tempfile.TemporaryDirectory() as their_corpus:
            one = crate.ours(*budget, "--corpus", our_corpus)
            peer = crate.peer("-seed=1", f"-max_total_time={DEPTH_SECONDS}", their_corpus)
            edges = [crate.peer("-runs=0", it).needed(r"cov: (\d+)") for it in (our_corpus, their_corpus)]
        # A search slows as it goes deeper, so the two threads are given the same cases and not the same time.
        cases = one.needed(r"([\d,]+) cases in")
        two = crate.ours(*budget, "--cases", int(cases), threads=2)
        # By processor time, so that other work on the machine falls on neither.
        rate = cases / one.processor_seconds
        their_rate = peer.needed(r"(?m)^#(\d+)\t") / peer.processor_seconds
        scaling = two.needed(r"([\d,]+) cases a second") / one.needed(r"([\d,]+) cases a second")
        print(
            f"| {crate.name} | {edges[0]:.0f} | {edges[1]:.0f} | {edges[0] / edges[1]:.2f} "
            f"| {rate:,.0f} | {their_rate:,.0f} | {rate / their_rate:.2f} | {scaling:.2f} |"
        )
    print("\nTargets: 0.95 of the edges, 0.5 of the cases a second, and 1.8 on two threads")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("proviso", "guests", "crates"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--part", choices=["faults", "depth"])
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    listed = json.loads(args.crates.read_text())

    def used_for(use: str) -> list[Crate]:
        return [Crate(args.proviso, args.guests, entry["name"]) for entry in listed if entry["use"] == use]

    if args.part != "depth":
        faults(used_for("panic"), args.seeds)
    if args.part != "faults":
        depth(used_for("depth"))


if __name__ == "__main__":
    main()
