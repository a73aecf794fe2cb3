"""The ways in from Python that docs/install.md gives."""

import re
import sys
from pathlib import Path

import pytest

from commands import DIST, ROOT, needed, run

C_RUNTIME = {"libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libutil"}

(DOCS_EXAMPLE,) = re.findall(
    r"(?s)```python\n(.*?)```", (ROOT / "docs/install.md").read_text("utf-8")
)


def pip_install(python, *arguments):
    run(sys.executable, "-m", "pip", "--python", python, "install", *arguments)


@pytest.fixture
def wheel():
    (wheel,) = DIST.glob("keel-*.whl")
    return wheel


@pytest.mark.parametrize("source", ["wheel", "checkout", "git"])
def test_pip(source, wheel, repository):
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    sources = {"wheel": wheel, "checkout": repository, "git": f"git+file://{repository}"}
    pip_install("venv/bin/python", sources[source])
    assert run("venv/bin/python", "-c", DOCS_EXAMPLE) == "328350\n"

    (package,) = Path("venv/lib").glob("*/site-packages/keel")
    assert (package / "py.typed").exists()
    assert "libkeel" in needed(package / "libkeel_openmp.so")
    (library,) = (package / "_cffi").glob("*.so")
    assert {name for name in needed(library) if not name.startswith("ld-")} <= C_RUNTIME


def test_the_tvm_example(wheel, monkeypatch):
    pip_install(sys.executable, "--no-deps", "--target=site", wheel)
    monkeypatch.setenv("PYTHONPATH", "site")
    assert "matches NumPy; threads: 3" in run(sys.executable, "python/tvm_model.py")
