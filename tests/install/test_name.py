"""Other projects have the name on PyPI and crates.io, so nothing may say to install by it."""

import re

import pytest

from commands import ROOT, source_files

# The name by itself: not part of a path or of a longer name, and with no URL after it.
NAME = r"(?<![\w./$-])keel(?![\w/-]|\.\w|(\[[^\]]*\])?\s*@\s*\S*[:<])"
INSTALLER = r"(pip[x3]?|uv|uvx|poetry|pdm|pipenv|conda|mamba|cargo)\b.*\b(install|add|download)"
BY_NAME = re.compile(
    "|".join(
        [
            # Up to the end of the command, which may go on to a second line.
            rf"\b{INSTALLER}\b(\\\n|[^\n`#;&|])*?{NAME}",
            rf"{NAME}\[[a-z, ]+\]",
            rf"""["']{NAME}\s*[<>=~!]=""",
            rf"^{NAME}[<>=~!]=",
            rf"""{NAME}\s*=\s*(\\?"[\d^~*=]|\{{(?![^}}]*\b(path|git)\b))""",
            r"(pypi\.org/project|crates\.io/crates|docs\.rs)/keel\b",
        ]
    ),
    re.MULTILINE,
)


@pytest.mark.parametrize(
    "text",
    [
        "pip install keel",
        "Run pip install keel.",
        "python -m pip install -U numpy \\\n  'keel==0.2'",
        "uv add keel",
        "cargo add keel@0.2",
        "It needs `keel[jax]`.",
        'dependencies = ["keel>=0.2"]',
        'keel = "0.1"',
        'keel = { version = "0.1", default-features = false }',
    ],
)
def test_the_bare_name_is_noticed(text):
    assert BY_NAME.search(text)


@pytest.mark.parametrize(
    "text",
    [
        "pip install '.[jax]' && python -m keel train.py",
        "pip install target/dist/keel-0.2.0.tar.gz",
        'pip install "keel[jax] @ git+file://localhost$PWD"',
        'keel = { path = "../keel" }',
    ],
)
def test_a_path_or_a_url_is_allowed(text):
    assert not BY_NAME.search(text)


def test_no_file_says_to_install_by_the_bare_name():
    found = [
        f"{name}: {match[0]}"
        for name in source_files()
        if not name.startswith("tests/install/")
        for match in BY_NAME.finditer((ROOT / name).read_text("utf-8", errors="replace"))
    ]
    assert found == []


def test_the_manual_warns_once():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    assert sum(page.read_text("utf-8").count("belongs to other projects") for page in pages) == 1
