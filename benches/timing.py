"""What the Python benchmarks share: a timer, and turns taken in fresh processes."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from statistics import median

Times = dict[str, float]


def microseconds(call: Callable[[], object], seconds: float = 0.15) -> float:
    """The median time of a call, over `seconds` that follow a warm-up of a third as long."""
    times: list[float] = []
    start = time.perf_counter() + seconds / 3
    while (before := time.perf_counter()) < start + seconds or not times:
        call()
        if before >= start:
            times.append(time.perf_counter() - before)
    return median(times) * 1e6


def take_turns(
    arguments: list[str], sides: Mapping[str, Mapping[str, str]], rounds: int
) -> dict[str, Times]:
    """Runs this program again with each side's environment in turn; each run prints its times."""
    runs: dict[str, list[Times]] = {side: [] for side in sides}
    for _ in range(rounds):
        for side, variables in sides.items():
            command = [sys.executable, sys.argv[0], *arguments]
            printed = subprocess.check_output(command, env={**os.environ, **variables})
            runs[side].append(json.loads(printed))
    return {
        side: {name: median(run[name] for run in times) for name in times[0]}
        for side, times in runs.items()
    }
