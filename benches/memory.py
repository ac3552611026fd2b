#!/usr/bin/env python3
"""Time and memory of zstd under `bounds`, `free`, `leak` and `stack`, as ratios to a run without them.

    benches/memory.py target/release/proviso

It needs the `zstd` command, and the module that `tests/run corpus::` fetches.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parent.parent / "target"))
GUEST = (TARGET / "corpus/zstddec.wasm").resolve()
TEXT_BYTES = 1 << 20
BUFFERS = 64
ROUNDS = 5
TURNS = 7

SPEC = """
[memory]
alloc = "malloc(size)"
free = "free(ptr)"
checks = {checks}

[imports."env.emscripten_notify_memory_growth"]
stub = ""

[[scenario]]
name = "start"
steps = "expect malloc(1) != 0"

[[scenario]]
name = "work"
steps = '''
let frame = unhex('{frame}')
let source = malloc(size(frame))
mem.write(source, frame)
for round in range(0, {rounds}) {{
  let targets: list<int> = []
  for i in range(0, {buffers}) {{
    targets = targets + [malloc({size})]
    expect ZSTD_decompress(targets[i], {size}, source, size(frame)) == {size}
  }}
  for target in targets {{ free(target) }}
}}
'''
"""


def text() -> bytes:
    """Words of uneven frequency, which compress about as prose does."""
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(5000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return " ".join(chance.choices(words, weights, k=TEXT_BYTES // 3)).encode()[:TEXT_BYTES]


def measure(proviso: str, spec: Path, scenario: str) -> tuple[float, float]:
    """Processor seconds, and the most bytes that were resident."""
    command = [proviso, "test", str(spec), "--guest", str(GUEST), "--partial", "--scenario", scenario]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"the scenario `{scenario}` failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def main() -> None:
    if len(sys.argv) != 2 or not GUEST.exists():
        sys.exit(__doc__)
    frame = subprocess.run(["zstd", "-3", "-c"], input=text(), capture_output=True, check=True).stdout
    fields = {"frame": frame.hex(), "rounds": ROUNDS, "buffers": BUFFERS, "size": TEXT_BYTES}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        specs = [Path(folder, "unchecked.toml"), Path(folder, "checked.toml")]
        for spec, checks in zip(specs, [[], ["bounds", "free", "leak", "stack"]], strict=True):
            spec.write_text(SPEC.format(checks=checks, **fields))
            measure(sys.argv[1], spec, "start")
        # They take turns, so that a busy moment does not fall on one alone.
        runs = [(spec, scenario) for spec in specs for scenario in ["start", "work"]]
        turns = [[measure(sys.argv[1], *run) for run in runs] for _ in range(TURNS)]
    for column, (what, unit, scale, target) in enumerate([("time", "ms", 1e3, 2.5), ("memory", "MiB", 2**-20, 1.5)]):
        best = [min(turn[run][column] for turn in turns) for run in range(len(runs))]
        # What the process takes to start is no part of either.
        unchecked, checked = (best[1] - best[0]) * scale, (best[3] - best[2]) * scale
        print(
            f"{what}, checked / unchecked: {checked:.0f} {unit} / {unchecked:.0f} {unit} = {checked / unchecked:.2f} "
            f"(target: at most {target})"
        )


if __name__ == "__main__":
    main()
