"""The examples in docs/install.md that build Keel again, as they are written there."""

import re
from pathlib import Path

import pytest

from commands import ROOT, TARGET, run

MANUAL = (ROOT / "docs/install.md").read_text("utf-8")


@pytest.fixture(autouse=True)
def in_a_clone_with_the_manuals_files(outside_the_tree, repository, monkeypatch):
    run("git", "clone", repository, "clone")
    monkeypatch.chdir("clone")
    for name, code in re.findall(r"(?s)<!-- file: (\S+) -->\n```\w+\n(.*?)```", MANUAL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(code, "utf-8")


def last_line_of(start, **variables):
    """Runs the one block of commands that starts so."""
    (commands,) = re.findall(rf"```sh\n({start}[^`]*)```", MANUAL)
    return run("bash", "-ec", commands, **variables).splitlines()[-1]


def test_fetch_content():
    # CMake remembers this option, which saves building the dependencies again.
    options = [f"-DKEEL_GIT_URL=file://{Path.cwd()}", f"-DKEEL_CARGO_TARGET_DIR={TARGET}"]
    run("cmake", "-S", "fetched", "-B", "fetched/build", *options)
    assert last_line_of("cmake -S fetched") == "0 1 4 9"


def test_a_rust_program():
    assert last_line_of("cargo run", CARGO_TARGET_DIR=str(TARGET)) == "42"
