"""Times PyTorch and scikit-learn on libgomp, at its default and passive settings, and on Keel."""

import argparse
import contextlib
import os
import select
import subprocess
import sys
from collections.abc import Callable
from statistics import mean, median

from timing import microseconds

Step = Callable[[], object]

SECONDS = 1.0
# Two processes at libgomp's default can take far longer over one step, and are stopped.
PATIENCE_SECONDS = 6.0

SIDES: dict[str, tuple[list[str], dict[str, str]]] = {
    "libgomp": ([], {}),
    "libgomp, passive": ([], {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}),
    "Keel": (["-m", "keel"], {}),
}


def encoder() -> Step:
    import torch

    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model, tokens = torch.nn.TransformerEncoder(layer, 4).eval(), torch.randn(1, 128, 256)
    torch.set_grad_enabled(False)
    return lambda: model(tokens)


def boosting() -> Step:
    import numpy as np
    from sklearn.ensemble import HistGradientBoostingRegressor

    points = np.random.default_rng(0).normal(size=(10_000, 16))
    model = HistGradientBoostingRegressor(max_iter=10, early_stopping=False)
    return lambda: model.fit(points, points[:, 0] * points[:, 1])


def matmuls() -> Step:
    import numpy as np
    import torch

    tensor, array = torch.randn(256, 256), np.random.default_rng(0).random((256, 256), np.float32)
    return lambda: (tensor @ tensor, array @ array)


PROGRAMS = {program.__name__: program for program in [encoder, boosting, matmuls]}
ROWS = {
    "PyTorch encoder, alone": (encoder, 1),
    "PyTorch encoder, two processes": (encoder, 2),
    "scikit-learn boosting, alone": (boosting, 1),
    "scikit-learn boosting, two processes": (boosting, 2),
    "PyTorch and NumPy matmuls in turn": (matmuls, 1),
}


def serve(program: str) -> None:
    step = PROGRAMS[program]()
    print("ready", flush=True)
    sys.stdin.readline()
    print(microseconds(step, SECONDS) / 1000, flush=True)
    # The other process must have company until it too has its time.
    while not select.select([sys.stdin], [], [], 0)[0]:
        step()


def milliseconds(program: str, processes: int, side: str) -> float:
    """The time of a step, or infinity if a process had to be stopped."""
    options, variables = SIDES[side]
    settings = {"GOMP_SPINCOUNT"}.union(*(names for _, names in SIDES.values()))
    inherited = {name: value for name, value in os.environ.items() if name not in settings}
    command = [sys.executable, *options, __file__, "--serve", program]
    with contextlib.ExitStack() as stack:
        pipes = []
        for _ in range(processes):
            child = subprocess.Popen(
                command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=inherited | variables
            )
            stack.enter_context(child)
            stack.callback(child.kill)
            assert child.stdin and child.stdout
            pipes.append((child.stdin, child.stdout))
        if not all(output.readline() for _, output in pipes):
            raise SystemExit(f"{program} did not start on {side}")
        for start, _output in pipes:
            start.write(b"\n")
        times = []
        for _start, output in pipes:
            if not select.select([output], [], [], PATIENCE_SECONDS)[0]:
                return float("inf")
            times.append(float(output.readline()))
        return mean(times)


def compare(rounds: int) -> None:
    print("| Milliseconds a step", *SIDES, "Keel / best |", sep=" | ")
    print("|---" + "|--:" * (len(SIDES) + 1) + "|")
    for row, (program, processes) in ROWS.items():
        runs = [
            [milliseconds(program.__name__, processes, side) for side in SIDES]
            for _ in range(rounds)
        ]
        times = [median(column) for column in zip(*runs, strict=True)]
        cells = ["stopped" if time == float("inf") else f"{time:.2f}" for time in times]
        print(f"| {row}", *cells, f"{times[-1] / min(times[:-1]):.2f} |", sep=" | ", flush=True)
    print(f"\nMedians of {rounds} rounds. A run is stopped after {PATIENCE_SECONDS:.0f} seconds.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--serve", choices=PROGRAMS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        serve(arguments.serve)
    else:
        compare(arguments.rounds)
