"""Times the same compiled TVM programs on TVM's pool and on Keel."""

import argparse
import json
import tempfile
from pathlib import Path

import tvm
from timing import Times, microseconds, take_turns
from tvm_workloads import WORKLOADS


def time_all(directory: Path) -> Times:
    times = {}
    for name, make in WORKLOADS.items():
        workload, module = make(), tvm.runtime.load_module(f"{directory}/{name}.so")
        run = workload.bind(module)
        times[name] = microseconds(run)
        workload.verify(run())
    return times


def compare(library: Path, threads: int, rounds: int) -> None:
    common = {"TVM_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
    sides = {"tvm": common, "keel": {**common, "LD_PRELOAD": str(library.resolve(strict=True))}}
    with tempfile.TemporaryDirectory() as directory:
        for name, make in WORKLOADS.items():
            make().compile().export_library(f"{directory}/{name}.so")
        times = take_turns([str(library), "--time", directory], sides, rounds)
    print(f"{f'{threads} threads':16}{'TVM us':>10}{'Keel us':>10}{'ratio':>8}")
    for name in WORKLOADS:
        theirs, ours = times["tvm"][name], times["keel"][name]
        print(f"{name:16}{theirs:10.2f}{ours:10.2f}{ours / theirs:8.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libkeel_tvm.so")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--time", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.time:
        print(json.dumps(time_all(options.time)))
    else:
        compare(options.library, options.threads, options.rounds)
