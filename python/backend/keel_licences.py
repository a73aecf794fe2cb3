"""Gathers the licences of what is linked into the package's library."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from keel_libraries import Options, cargo, output_of

_LICENCE_FILE = re.compile(r"(?i)(un)?licen[cs]e|copying|copyright|notice")


def collect(options: Options, folder: Path) -> None:
    """Gives each component a folder of its own, and lists them all in `INDEX.txt`."""
    index = []
    for name, terms, files in _components(options):
        # A wheel for this machine alone is not passed on, and a distribution's Rust has no notices.
        if not files and options.portable_cc:
            raise SystemExit(f"The wheel would bundle {name}, whose licence file was not found")
        (folder / name).mkdir(parents=True)
        for file in files:
            shutil.copyfile(file, folder / name / file.name)
        index.append(f"{name}: {terms}\n")
    (folder / "INDEX.txt").write_text("".join(sorted(index)), "utf-8")


def _components(options: Options) -> list[tuple[str, str, list[Path]]]:
    components = [("rust-std", "MIT OR Apache-2.0; see its notices", _standard_library_files())]
    for crate in _linked_crates(options):
        files = _files_in(Path(crate["manifest_path"]).parent)
        components.append((f"{crate['name']}-{crate['version']}", crate["license"], files))
    if options.hwloc:
        components.append(("hwloc", "BSD-3-Clause", _files_in(options.hwloc)))
    return components


def _files_in(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if file.is_file() and _LICENCE_FILE.match(file.name)]


def _standard_library_files() -> list[Path]:
    docs = Path(output_of("rustc", "--print=sysroot").strip(), "share/doc/rust")
    names = ["MIT", "Apache-2.0", "Unicode-3.0", "BSD-2-Clause", "LLVM-exception"]
    files = [docs / "COPYRIGHT-library.html", *(docs / f"licenses/{name}.txt" for name in names)]
    return files if all(file.exists() for file in files) else []


def _linked_crates(options: Options) -> list[dict[str, Any]]:
    # The metadata alone would also count what only the tests and the build script use.
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", *options.features)
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()[1:]}
    host = output_of("rustc", "--print=host-tuple").strip()
    metadata = cargo(
        "metadata", "--format-version=1", f"--filter-platform={host}", *options.features
    )
    crates = json.loads(metadata)["packages"]
    return [crate for crate in crates if (crate["name"], f"v{crate['version']}") in linked]
