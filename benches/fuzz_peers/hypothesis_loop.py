"""Checks the contract of `max_int` with Hypothesis and wasmtime. Prints cases a second."""

import sys
import time

import wasmtime
from hypothesis import given, settings, strategies

EXAMPLES = 5000
NOT_NEGATIVE = strategies.integers(0, 2**31 - 1)


def cases_per_second(guest: str) -> float:
    store = wasmtime.Store()
    instance = wasmtime.Instance(store, wasmtime.Module.from_file(store.engine, guest), [])
    max_int = instance.exports(store)["max_int"]
    assert isinstance(max_int, wasmtime.Func)
    cases = 0

    @settings(max_examples=EXAMPLES, database=None, deadline=None)
    @given(NOT_NEGATIVE, NOT_NEGATIVE)
    def holds(x: int, y: int) -> None:
        nonlocal cases
        cases += 1
        result = max_int(store, x, y)
        assert isinstance(result, int)
        assert result >= x
        assert result >= y

    started = time.perf_counter()
    holds()
    return cases / (time.perf_counter() - started)


if __name__ == "__main__":
    print(round(cases_per_second(sys.argv[1])))
