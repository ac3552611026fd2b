#!/usr/bin/env python3
"""Time and peak memory at the usual size of a job and at ten times it: `benches/scale.py target/release/proviso`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

RUNS = 3
MAX_BODY = "(select (local.get 0) (local.get 1) (i32.gt_s (local.get 0) (local.get 1)))"
CONTRACT = """signature = "(x: s32, y: s32) -> s32"
args = { x = "it >= 0", y = "it >= 0" }
fn = "ret >= x && ret >= y"
"""

# Writes the files of a job of some size into a folder, and gives the arguments that run it there.
Job = Callable[[Path, int], list[str]]


def contracts(folder: Path, count: int) -> list[str]:
    """As many functions, each with a contract of its own and a step that calls it."""
    names = [f"max{number}" for number in range(count)]
    functions = "\n".join(f'(func (export "{name}") (param i32 i32) (result i32) {MAX_BODY})' for name in names)
    tables = "".join(f"[functions.{name}]\n{CONTRACT}" for name in names)
    steps = "\n".join(f"expect {name}(1, 2) == 2" for name in names)
    (folder / "g.wat").write_text(f"(module {functions})")
    (folder / "s.toml").write_text(f"guest = 'g.wat'\n{tables}[[scenario]]\nname = 'all'\nsteps = '''\n{steps}'''")
    return ["test", "s.toml", "--no-cache"]


def log(folder: Path, megabytes: int) -> list[str]:
    """Hits of a thousand properties, with details."""

    def hit(number: int) -> str:
        place = {"file": "src/lib.rs", "function": "f", "class": "app", "begin_line": number, "begin_column": 5}
        fields = {"hit": True, "condition": True, "message": f"rule {number}", "display_type": "Always"}
        return json.dumps({"antithesis_assert": {**fields, "location": place, "details": {"n": number}}}) + "\n"

    lines = "".join(map(hit, range(1000))).encode()
    with (folder / "events.jsonl").open("wb") as file:
        file.writelines(lines for _ in range(megabytes * 10**6 // len(lines)))
    return ["report", "events.jsonl"]


def calls(folder: Path, count: int) -> list[str]:
    """A guest that calls its own function in a loop."""
    (folder / "g.wat").write_text(f"""(module
      (func $max (export "max") (param i32 i32) (result i32) {MAX_BODY})
      (func (export "repeat") (param $left i32)
        (loop $again
          (drop (call $max (local.get $left) (i32.const 7)))
          (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))))""")
    (folder / "s.toml").write_text(f"guest = 'g.wat'\n[functions.max]\n{CONTRACT}")
    return ["run", "--spec", "s.toml", "--invoke", f"repeat({count})", "--events", "events.jsonl", "--no-cache"]


def interpreted_calls(folder: Path, count: int) -> list[str]:
    return [*calls(folder, count), "--interpret"]


def measure(proviso: Path, job: Job, size: int) -> tuple[float, float]:
    """The least seconds and the most MiB of some runs."""
    seconds, mebibytes = [], []
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak starts from its parent's size, so GNU time stands between.
        command = ["time", "--format=%M", "--output=peak", os.fspath(proviso), *job(Path(folder), size)]
        for _ in range(RUNS):
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
            seconds.append(time.perf_counter() - started)
            mebibytes.append(int(Path(folder, "peak").read_text()) / 1024)
    return min(seconds), max(mebibytes)


def main(proviso: Path) -> None:
    jobs: list[tuple[str, Job, int]] = [
        ("`test`, 1,000 contracts", contracts, 1000),
        ("`report`, 100 MB of log", log, 100),
        ("`run`, a million calls", calls, 10**6),
        ("`run --interpret`, a million calls", interpreted_calls, 10**6),
    ]
    print("| Job | Seconds | At ten times the size | Ratio | MiB | At ten times the size |\n|---|---|---|---|---|---|")
    for name, job, size in jobs:
        (usual, usual_memory), (large, large_memory) = measure(proviso, job, size), measure(proviso, job, 10 * size)
        print(f"| {name} | {usual:.3f} | {large:.3f} | {large / usual:.1f} | {usual_memory:.0f} | {large_memory:.0f} |")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: benches/scale.py PROVISO")
    main(Path(sys.argv[1]).resolve())
