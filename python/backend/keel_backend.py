"""The build backend: maturin's, given include/keel.h in the form that cffi reads.

It also builds libkeel_openmp.so, through which `keel.install()` hears of new libraries.
"""

import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import Any

import maturin
from maturin import build_sdist, prepare_metadata_for_build_wheel

__all__ = ["build_editable", "build_sdist", "build_wheel", "prepare_metadata_for_build_wheel"]


def declarations(header: str) -> str:
    """Rewrites the header for cffi, which has no preprocessor but can work out an enum's value."""
    header = re.sub(r"(?ms)^#ifdef __cplusplus$.*?^#endif", "", header)
    header = re.sub(r"(?m)^#define (\w+) (.+)$", r"enum { \1 = \2 };", header)
    return re.sub(r"(?m)^#.*$", "", header)


def _build_openmp_hook(target: Path) -> None:
    """The real libkeel.so.0 is not built yet, so an empty one gives the hook its dependency."""
    compiler = [*shlex.split(os.environ.get("CC", "cc")), "-O2", "-fPIC", "-shared"]
    stand_in = str(target / "empty.so")
    subprocess.run(
        [*compiler, "-xc", os.devnull, "-Wl,-soname,libkeel.so.0", "-o", stand_in], check=True
    )
    source = ["-Iinclude", "src/hosts/openmp/keel_openmp.c"]
    options = ["-Wl,-soname,libkeel_openmp.so,-z,nodelete,--no-as-needed", stand_in]
    subprocess.run(
        [*compiler, *source, *options, "-o", "python/keel/libkeel_openmp.so"], check=True
    )


def _prepare() -> None:
    # The wheel's library has other features, so it must not replace the one that `make` built.
    target = Path(os.environ.get("CARGO_TARGET_DIR", "target"), "wheel").absolute()
    target.mkdir(parents=True, exist_ok=True)
    os.environ["CARGO_TARGET_DIR"] = str(target)
    # maturin takes this file in place of running cbindgen over the whole crate.
    headers = (Path(it).read_text("utf-8") for it in ("include/keel.h", "python/native/gate.h"))
    (target / "header.h").write_text(declarations("".join(headers)))
    subprocess.run(
        [
            "cc",
            "-O2",
            "-Wall",
            "-Wextra",
            "-fPIC",
            "-shared",
            "-pthread",
            "-Iinclude",
            "python/native/gate.c",
            "-o",
            "python/keel/libgate.so",
        ],
        check=True,
    )
    _build_openmp_hook(target)


def build_wheel(*args: Any, **kwargs: Any) -> Any:
    _prepare()
    return maturin.build_wheel(*args, **kwargs)


def build_editable(*args: Any, **kwargs: Any) -> Any:
    _prepare()
    return maturin.build_editable(*args, **kwargs)
