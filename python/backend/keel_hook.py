"""Adds to the wheel all that is not Python source: libraries, headers, CMake files and licences."""

import re
import shutil
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import cffi
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

import keel_libraries
import keel_licences


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        platform = re.sub(r"\W", "_", sysconfig.get_platform())
        build_data.update(tag=f"py3-none-{platform}", pure_python=False)
        self._stage = tempfile.TemporaryDirectory()
        stage = Path(self._stage.name)
        options = keel_libraries.Options.from_environment()

        package = Path("python/keel") if version == "editable" else stage / "keel"
        keel_libraries.build(options, package / "lib")
        shutil.copytree("include", package / "include", dirs_exist_ok=True)
        _write_cmake_files(package / "lib/cmake/keel", self.metadata.version)
        _write_bindings(package / "_cffi.py")
        if version == "editable":
            return

        keel_licences.collect(options, stage / "licences")
        build_data["force_include"] |= {
            str(package): "keel",
            str(stage / "licences"): f"keel-{self.metadata.version}.dist-info/licenses/bundled",
        }

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._stage.cleanup()


def _write_cmake_files(folder: Path, version: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy("packaging/keel-targets.cmake", folder)
    values = {"@VERSION@": version, "@SHARED@": keel_libraries.SONAME, "@STATIC_REQUIRES@": ""}
    for name in ["keel-config.cmake", "keel-config-version.cmake"]:
        text = Path(f"packaging/{name}.in").read_text("utf-8")
        for placeholder, value in values.items():
            text = text.replace(placeholder, value)
        (folder / name).write_text(text, "utf-8")


def _write_bindings(module: Path) -> None:
    # Earlier editable installs left a package of this name, which would hide the module.
    shutil.rmtree(module.with_suffix(""), ignore_errors=True)
    ffi = cffi.FFI()
    for header in "include/keel.h", "python/native/keel_gate.h":
        ffi.cdef(_declarations(Path(header).read_text("utf-8")))
    ffi.set_source("keel._cffi", None)
    ffi.emit_python_code(str(module))


def _declarations(header: str) -> str:
    """Rewrites the header for cffi, which has no preprocessor but can work out an enum's value."""
    header = re.sub(r"(?ms)^#ifdef __cplusplus$.*?^#endif", "", header)
    header = re.sub(r"(?m)^#define (\w+) (.+)$", r"enum { \1 = \2 };", header)
    return re.sub(r"(?m)^#.*$", "", header)
