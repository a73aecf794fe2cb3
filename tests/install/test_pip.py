"""Building the Python package from source, in the ways that docs/install.md gives."""

import json
import re
import sys
from pathlib import Path

from commands import DIST, ROOT, VERSION, needed, run

MANUAL = (ROOT / "docs/install.md").read_text("utf-8")
DOCS_EXAMPLE = re.findall(r"(?s)```python\n(.*?)```", MANUAL)[0]
(FROM_GIT,) = re.findall(r'pip install "(keel\[.*git\+file.*?)"', MANUAL)

OLD_PIP, NEW_PIP = "pip==23.2.1", "pip==26.3.1"


def make_venv(*packages):
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(sys.executable, "-m", "pip", "--python", "venv/bin/python", "install", *packages)


def assert_is_whole():
    assert run("venv/bin/python", "-c", DOCS_EXAMPLE) == "328350\n"
    (package,) = Path("venv/lib").glob("*/site-packages/keel")
    for name in ["py.typed", "include/keel/pool.hpp", "lib/cmake/keel/keel-config.cmake"]:
        assert (package / name).is_file()
    for host in ["tvm", "openmp"]:
        assert f"{package}/lib/libkeel.so.0" in run("ldd", package / f"lib/libkeel_{host}.so")
    assert "libhwloc" not in needed(package / "lib/libkeel.so.0")


def test_a_folder_that_the_sdist_was_unpacked_into():
    Path("source").mkdir()
    run("tar", "-xf", DIST / f"keel-{VERSION}.tar.gz", "-C", "source", "--strip-components=1")
    make_venv(NEW_PIP)
    run("venv/bin/pip", "install", "./source")
    assert_is_whole()


def install_from_git(repository, *options, **variables):
    url = FROM_GIT.replace("$PWD", str(repository))
    # The extras are large, so it is enough that pip has understood them.
    run("venv/bin/pip", "install", "--no-deps", "--report=report.json", *options, url, **variables)
    (item,) = json.loads(Path("report.json").read_text("utf-8"))["install"]
    assert item["download_info"]["vcs_info"]["vcs"] == "git"
    assert sorted(item["requested_extras"]) == item["metadata"]["provides_extra"] == ["jax", "tvm"]


def test_a_git_url_with_an_old_pip(repository):
    make_venv(OLD_PIP, "cffi")
    install_from_git(repository)
    assert_is_whole()


def test_a_new_pip_takes_the_same_url(repository):
    make_venv(NEW_PIP)
    # The other tests have shown that it compiles.
    install_from_git(repository, "--dry-run", HATCH_BUILD_NO_HOOKS="1")
