"""Follows CONTRIBUTING.md in a copy of the checkout, with the commands that need cargo."""

import os
import re
import subprocess

from test_examples import ROOT, TARGET, blocks_of
from test_examples import checkout as checkout


def test_a_newcomer_can_add_an_export(checkout):
    def run(commands):
        # A folder of its own keeps this library from the other tests, and keeps the crates built.
        variables = os.environ | {"CARGO_TARGET_DIR": str(TARGET / "contributing")}
        command = ["bash", "-ec", commands]
        return subprocess.check_output(command, cwd=checkout, env=variables, encoding="utf-8")

    check, *steps = (block.code for block in blocks_of(ROOT / "CONTRIBUTING.md"))
    # The lint and test targets run all that make check does, and more.
    assert "cargo test" in run(f"git init -q; {check.strip()} --dry-run")
    printed = run("".join(steps))
    assert steps[-1].startswith("make abi-baseline\ncargo test")
    assert re.search(r"library::suite +\.\.\. ok", printed)
    for name in "include/keel.h", "tests/abi/baseline.txt":
        assert "keel_parallel_is_limited" in (checkout / name).read_text("utf-8")
    program = TARGET / "contributing/debug/c_tests/suites/library/suite"
    assert "SaysWhetherTheThreadIsLimited" in run(f"{program} --gtest_list_tests")
    run("cargo fmt --check")
