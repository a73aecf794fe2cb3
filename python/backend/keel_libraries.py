"""Builds the package's libraries with cargo and a C compiler, and needs no make."""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

SONAME = "libkeel.so.0"


@dataclass(frozen=True)
class Options:
    """What `make wheel` adds to a plain build."""

    # A program that compiles and links for an old glibc.
    portable_cc: Path | None
    # A folder with hwloc's libhwloc.a and COPYING.
    hwloc: Path | None

    @classmethod
    def from_environment(cls) -> Self:
        cc, hwloc = os.environ.get("KEEL_WHEEL_CC"), os.environ.get("KEEL_WHEEL_HWLOC")
        return cls(Path(cc) if cc else None, Path(hwloc) if hwloc else None)

    @property
    def features(self) -> list[str]:
        return ["--no-default-features", "--features", "capi,hwloc" if self.hwloc else "capi"]


def output_of(*command: str | Path) -> str:
    if shutil.which(command[0]) is None:
        raise SystemExit(
            f"Building Keel needs Rust and a C compiler, but {command[0]} is not on PATH"
        )
    # The hwloc2 crate would put the system's libraries, glibc among them, on the linker's path.
    variables = os.environ | {"HWLOC_NO_PKG_CONFIG": "1"}
    result = subprocess.run(command, env=variables, stdout=subprocess.PIPE, encoding="utf-8")
    if result.returncode != 0:
        raise SystemExit(f"Building Keel failed at: {shlex.join(map(str, command))}")
    return result.stdout


def cargo(*arguments: str) -> str:
    return output_of(os.environ.get("CARGO", "cargo"), "--locked", *arguments)


def build(options: Options, folder: Path) -> None:
    # Writing over a library would crash each process that has it loaded.
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    shutil.copy(_build_keel(options), folder / SONAME)
    # A wheel cannot hold a symbolic link, so a linker script gives `-lkeel` its file.
    (folder / "libkeel.so").write_text(f"INPUT({SONAME})\n")
    _build_c(options, "src/hosts/tvm/keel_tvm.c", folder, str(folder / SONAME))
    _build_c(options, "src/hosts/openmp/keel_openmp.c", folder, str(folder / SONAME))
    _build_c(options, "python/native/keel_gate.c", folder, "-pthread")
    if options.portable_cc:
        output_of("strip", "--strip-debug", folder / SONAME, *folder.glob("libkeel_*.so"))


def _build_keel(options: Options) -> str:
    # This library has other features, so it must not replace the one that `make` built.
    target = Path(os.environ.get("CARGO_TARGET_DIR", "target"), "wheel")
    messages = cargo(
        *["rustc", "--release", "--lib", "--crate-type=cdylib", f"--target-dir={target}"],
        *["--message-format=json-render-diagnostics", *options.features],
        *["--", *_link_options(options)],
    )
    files = [
        str(file)
        for line in messages.splitlines()
        for file in json.loads(line).get("filenames", [])
    ]
    return next(file for file in files if file.endswith("/libkeel.so"))


def _link_options(options: Options) -> list[str]:
    """Only Keel's own crate gets these, so both kinds of build share the others."""
    flags: list[str] = []
    # cargo watches the flags and not the files that they name, so a digest goes among them.
    inputs = hashlib.sha256()
    if options.portable_cc:
        flags.append(f"-Clinker={options.portable_cc}")
        inputs.update(options.portable_cc.read_bytes())
    if options.hwloc:
        flags.append(f"-Lnative={options.hwloc}")
        inputs.update((options.hwloc / "libhwloc.a").read_bytes())
    return [*flags, f"-Cmetadata={inputs.hexdigest()}"]


def _build_c(options: Options, source: str, folder: Path, dependency: str) -> None:
    cc = [options.portable_cc] if options.portable_cc else shlex.split(os.environ.get("CC", "cc"))
    name = f"lib{Path(source).stem}.so"
    output_of(
        *[*cc, "-std=gnu11", "-O2", "-fPIC", "-fno-plt", "-shared", "-Iinclude"],
        *[source, dependency, "-o", str(folder / name)],
        f"-Wl,-soname,{name},-z,nodelete,-z,defs,-rpath,$ORIGIN",
    )
