"""What `python -m keel --cflags` and its like print."""

import re
from collections.abc import Callable

from keel import _files
from keel._native import __version__
from keel.pool import describe


def _words(*words: str) -> str:
    # Not shlex.join, which quotes every letter outside ASCII: a plain $(...) would keep the quotes.
    return " ".join(re.sub(r"""[ \t!"#$&'()*;<>?[\\\]`{|}]""", r"\\\g<0>", it) for it in words)


def _libs() -> str:
    folder = _files.LIBRARY_DIR
    # -Wl would split the path at a comma.
    rpath = ["-Xlinker", f"-rpath={folder}"] if "," in folder else [f"-Wl,-rpath,{folder}"]
    return _words(f"-L{folder}", "-lkeel", *rpath)


_FLAGS: dict[str, Callable[[], str]] = {
    "--cflags": lambda: _words(f"-I{_files.get_include()}"),
    "--libs": _libs,
}

QUERIES: dict[str, Callable[[], str]] = _FLAGS | {
    "--cmake-dir": lambda: _files.CMAKE_DIR,
    "--lib-dir": lambda: _files.LIBRARY_DIR,
    "--describe": lambda: f"Keel {__version__}\n{describe().rstrip()}",
}


def answer(queries: list[str]) -> str:
    """The answers in order, or else `ValueError`. All flags share a line, as a command needs."""
    lines: dict[str, list[str]] = {}
    for query in dict.fromkeys(queries):
        if query not in QUERIES:
            raise ValueError(f"{queries[0]} can be followed only by queries, and not by {query!r}")
        lines.setdefault("flags" if query in _FLAGS else query, []).append(QUERIES[query]())
    return "\n".join(" ".join(line) for line in lines.values())
