"""Copies of Keel outside the source tree. `make test-install` builds what they come from."""

import os
import shutil

import pytest

from commands import DIST, ROOT, VERSION, run, source_files


@pytest.fixture(autouse=True)
def outside_the_tree(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KEEL_NUM_THREADS", "3")
    for name in ["LD_LIBRARY_PATH", "PYTHONPATH"]:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """A prefix that was staged under DESTDIR and then moved into place, as a packager does."""
    stage, prefix = tmp_path_factory.mktemp("stage"), tmp_path_factory.mktemp("opt") / "keel"
    run("make", "-C", ROOT, "install", f"DESTDIR={stage}", f"PREFIX={prefix}")
    assert not prefix.exists()
    return (stage / prefix.relative_to("/")).rename(prefix)


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tarball")
    (tarball,) = DIST.glob(f"keel-{VERSION}-linux-*.tar.gz")
    run("tar", "-C", directory, "-xf", tarball)
    (top,) = directory.iterdir()
    return top.rename(directory / "moved")


@pytest.fixture(params=["installed", "unpacked"])
def prefix(request, monkeypatch):
    prefix = request.getfixturevalue(request.param)
    monkeypatch.setenv("PKG_CONFIG_PATH", str(prefix / "lib/pkgconfig"), prepend=os.pathsep)
    return prefix


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the working tree, so that uncommitted changes are tested too."""
    copy = tmp_path_factory.mktemp("repository")
    for name in source_files():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, copy / name)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message=Snapshot")
    return copy
