"""Builds and runs every example in the README and the manual, and follows every relative link.

The fenced blocks of a page run in order, in a temporary copy of the checkout that has the built
libraries in target/release. `python` there can import Keel, and $HOME is an empty folder.

    c, cpp, rust, python   A whole program. It must build with no warning and exit with 0.
    sh                     Commands for `bash -e`. What they export lasts for the rest of the page.
    text                   Not an example.

Any other block is an error, so that nothing is skipped silently. HTML comments on the lines before
a block say more about it:

    <!-- file: NAME -->    Also save the block as NAME, for later blocks to use. A block in another
                           language, such as cmake, is allowed if it is saved for a later sh block.
    <!-- flags: FLAGS -->  Give the compiler these flags too. The shell expands them.
    <!-- output -->        This text block is exactly what the block before it printed to stdout.
    <!-- run by: PATH -->  This sh block is too slow or needs the network, and the test or script at
                           PATH runs the same commands. Each plain word of the commands, such as
                           `make`, `test` or `install`, must occur in that file.

`make install` works in an sh block, but cargo, and a target that runs it, need `run by`.
To test one page: make test-docs PYTEST_ARGS='-k openmp.md'
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]

BLOCK = re.compile(
    r"(?P<comments>(?:^ *<!--.*-->\n+)*)"
    r"^ *(?P<fence>```+|~~~+)(?P<language>.*)\n(?P<code>(?s:.*?))^ *(?P=fence)$",
    re.MULTILINE,
)
DIRECTIVE = re.compile(r"<!-- (file|flags|output|run by)(?:: (.+?))? -->")

C_FLAGS = (
    "-Wall -Wextra -Werror -pthread -Iinclude"
    " -Ltarget/release -lkeel -lm -Wl,-rpath,$PWD/target/release"
)
RUST_FLAGS = (
    "--edition 2024 -Dwarnings --extern keel=target/release/libkeel.rlib"
    f" -Ldependency={shlex.quote(str(TARGET / 'release/deps'))}"
)
# For each language, the suffix of its files and the command that builds and runs one.
PROGRAMS = {
    "c": ("c", "cc -std=gnu11 {source} -o block " + C_FLAGS + " {flags} && ./block"),
    "cpp": ("cc", "c++ -std=c++17 {source} -o block " + C_FLAGS + " {flags} && ./block"),
    "rust": ("rs", "rustc {source} -o block " + RUST_FLAGS + " {flags} && ./block"),
    "python": ("py", "python {flags} {source}"),
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@dataclass
class Block:
    place: str
    language: str
    code: str
    directives: dict[str, str]


def blocks_of(page):
    text = page.read_text("utf-8")
    stray = re.search(r"```.*|~~~.*|" + DIRECTIVE.pattern, prose_of(page, keep_code_spans=False))
    assert not stray, f"{page.name}: {stray[0]} belongs to no block"
    for match in BLOCK.finditer(text):
        line = text.count("\n", 0, match.start("fence")) + 1
        place = f"{page.name}:{line}"
        directives = dict(DIRECTIVE.findall(match["comments"]))
        assert len(directives) == match["comments"].count("<!--"), f"{place}: unknown comment"
        yield Block(place, match["language"], textwrap.dedent(match["code"]), directives)


def prose_of(page, *, keep_code_spans):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    return prose if keep_code_spans else re.sub(r"`[^`]+`", "", prose)


@pytest.fixture
def checkout(tmp_path):
    """A copy of the working tree, as it is after `make`."""
    copy = tmp_path / "keel"
    listing = ["git", "-C", ROOT, "ls-files", "-co", "--exclude-standard"]
    for name in subprocess.check_output(listing, encoding="utf-8").splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    (copy / "target/release").mkdir(parents=True)
    for library in TARGET.glob("release/libkeel*"):
        shutil.copy(library, copy / "target/release", follow_symlinks=False)
    (copy / "target/conda").symlink_to(TARGET / "conda")
    return copy


@pytest.fixture
def shell(checkout, tmp_path):
    """A function that runs a block's commands in the checkout, and returns what they printed."""
    (tmp_path / "home").mkdir()
    (tmp_path / "exports").touch()
    exports = shlex.quote(str(tmp_path / "exports"))
    environment = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(TARGET / "python"),
        "HOME": str(tmp_path / "home"),
        "LANG": "C.UTF-8",
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        # An example must not build Keel again, or install anything outside its folder.
        "CARGO": "cargo-needs-a-run-by-comment",
        "CARGO_NET_OFFLINE": "true",
        "KEEL_SKIP_INSTALL": "1",
        "PIP_NO_INDEX": "1",
        "PIP_PREFIX": str(tmp_path / "home"),
    }

    def run(block, commands):
        keep_exports = shlex.quote(f"export -n PWD; export -p > {exports}")
        script = f". {exports}; trap {keep_exports} EXIT\n{commands}"
        result = subprocess.run(
            ["timeout", "--verbose", "--kill-after=5", "120", "bash", "-ec", script],
            cwd=checkout,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        if result.returncode != 0:
            message = f"{block.place} exited with {result.returncode}:\n{commands}\n"
            pytest.fail(message + result.stdout + result.stderr, pytrace=False)
        return result.stdout

    return run


def check_run_by(block):
    runner = ROOT / block.directives["run by"]
    assert block.language == "sh", f"{block.place}: only an sh block can be run by another file"
    assert runner.is_file(), f"{block.place}: there is no {runner}"
    words = shlex.split(block.code, comments=True)
    plain_words = {word for word in words if re.fullmatch(r"[a-z][a-z0-9+-]*", word)}
    missing = plain_words - set(re.findall(r"[a-z][a-z0-9+-]*", runner.read_text("utf-8")))
    assert not missing, f"{block.place}: {runner.name} does not mention {sorted(missing)}"


@each_page
def test_examples(page, checkout, shell):
    blocks = list(blocks_of(page))
    printed = None
    for index, block in enumerate(blocks):
        previous, printed = printed, None
        if "file" in block.directives:
            saved = checkout / block.directives["file"]
            saved.parent.mkdir(parents=True, exist_ok=True)
            saved.write_text(block.code, "utf-8")

        if "run by" in block.directives:
            check_run_by(block)
        elif "output" in block.directives:
            assert block.language == "text", f"{block.place}: output goes in a text block"
            assert previous == block.code, f"{block.place}: the output differs"
        elif block.language == "sh":
            printed = shell(block, block.code)
        elif block.language in PROGRAMS:
            suffix, command = PROGRAMS[block.language]
            source = block.directives.get("file", f"block.{suffix}")
            (checkout / source).write_text(block.code, "utf-8")
            flags = block.directives.get("flags", "")
            printed = shell(block, command.format(source=source, flags=flags))
        elif block.language != "text":
            runs_later = any(later.language == "sh" for later in blocks[index + 1 :])
            is_used = block.language and "file" in block.directives and runs_later
            assert is_used, f"{block.place}: nothing runs a block in {block.language!r}"


def anchors_of(page):
    """The anchors that GitHub gives to the page's headings."""
    anchors = set()
    for heading in re.findall(r"(?m)^#+ (.*)", prose_of(page, keep_code_spans=True)):
        words = re.sub(r"\]\(.*?\)", "", heading).lower()
        anchor = first = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        repeats = 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{first}-{repeats}"
        anchors.add(anchor)
    return anchors


@each_page
def test_links(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)", prose_of(page, keep_code_spans=False)):
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert not broken
