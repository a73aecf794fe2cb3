"""`python -m keel` beside plain `python`: both run each program, and must do the same."""

import os
import py_compile
import signal
import subprocess
import sys
import zipapp
from pathlib import Path

import pytest

import keel

SHOW = """\
import sys
print("ran", sys.argv, sys.path, sys.modules["__main__"].__dict__ is globals())
for name, value in list(globals().items()):
    if name == "__loader__":
        value = getattr(value, "__name__", type(value)), getattr(value, "path", None)
    elif name == "__spec__" and value:
        value = value.name, value.origin
    print(name, value)
"""
FAIL = "def fail():\n    print('before')\n    raise ValueError('no')\nfail()\n"

# The arguments that run the program which `write_everywhere` has written.
WAYS = {
    "script": ["app/program.py"],
    "module": ["-m", "app.program"],
    "string": ["-c", None],
    "stdin": ["-"],
    "folder": ["app"],
    "zip": ["app.pyz"],
    "compiled": ["program.pyc"],
}


@pytest.fixture(scope="module")
def bytecode(tmp_path_factory):
    return tmp_path_factory.mktemp("bytecode")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, bytecode, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(keel.__file__).parents[1]))
    # Compiling Keel anew would take most of each run.
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(bytecode))
    for name in ["PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "KEEL_VERBOSE"]:
        monkeypatch.delenv(name, raising=False)


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())


def write_everywhere(source):
    write("app/program.py", source)
    write("app/__main__.py", source)
    zipapp.create_archive("app", "app.pyz")
    py_compile.compile("app/program.py", "program.pyc", quiet=2)


def run(arguments, stdin=""):
    """The status, and both streams as they would be in one log."""
    result = subprocess.run(
        [sys.executable, *arguments],
        input=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="backslashreplace",
        timeout=120,
    )
    return result.returncode, result.stdout


def compare(arguments, options=(), stdin=""):
    plain = run([*options, *arguments], stdin)
    assert run([*options, "-m", "keel", *arguments], stdin) == plain
    return plain


def compare_program(source, way="script", arguments=(), options=()):
    write_everywhere(source)
    return compare([*(word or source for word in WAYS[way]), *arguments], options, source)


@pytest.mark.parametrize("options", [[], ["-P"]], ids=["", "safe_path"])
@pytest.mark.parametrize("way", WAYS)
def test_arguments_path_and_main(way, options, monkeypatch):
    if options:
        monkeypatch.setenv("PYTHONPATH", os.getcwd(), prepend=os.pathsep)
    status, output = compare_program(SHOW, way, ["-m", "a b", "", "--", "--help"], options)
    assert (status, output[:3]) == (0, "ran")


@pytest.mark.parametrize(
    "arguments",
    [
        ["./app/../app/program.py"],
        ["{here}/app/program.py"],
        ["links/script"],
        ["links/folder/program.py"],
        ["links/folder"],
        ["app/"],
        ["."],
        ["--", "-dash.py"],
        ["--", "-", "x"],
        ["-mapp.program", "x"],
        ["-m", "app"],
        ["compiled"],
    ],
    ids=" ".join,
)
def test_other_spellings(arguments):
    write_everywhere(SHOW)
    write("__main__.py", SHOW)
    write("-dash.py", SHOW)
    os.rename("program.pyc", "compiled")
    os.mkdir("links")
    os.symlink("../app/program.py", "links/script")
    os.symlink("../app", "links/folder")
    status, output = compare([word.format(here=os.getcwd()) for word in arguments], stdin=SHOW)
    assert (status, output[:3]) == (0, "ran")


def test_a_script_that_is_a_pipe():
    assert compare(["/dev/stdin"], stdin="print(__file__)") == (0, "/dev/stdin\n")


def test_a_working_directory_that_has_been_deleted(tmp_path):
    write("program.py", SHOW)
    os.mkdir("gone")
    os.chdir("gone")
    os.rmdir("../gone")
    assert compare([str(tmp_path / "program.py")])[0] == 0


@pytest.mark.parametrize("way", WAYS)
def test_a_traceback(way):
    status, output = compare_program(FAIL, way)
    assert status == 1
    assert "in fail\n" in output


@pytest.mark.parametrize("way", ["script", "module", "string", "stdin", "zip"])
def test_a_syntax_error(way):
    status, output = compare_program("x = 1\ny = (2 +\n", way)
    assert status == 1
    assert "SyntaxError" in output


ENDINGS = {
    "chained": ("try: 1 / 0\nexcept Exception as e: raise KeyError(1) from e", 1, "direct cause"),
    "context": ("try: 1 / 0\nfinally: [][0]", 1, "During handling"),
    "group": ("raise ExceptionGroup('both', [OSError(), KeyError()])", 1, "2 sub-exceptions"),
    "import": ("import no_such_module", 1, "ModuleNotFoundError"),
    "hook": (
        "import traceback\ndef hook(kind, error, frames):\n"
        "    print(sys.excepthook is hook, error.__traceback__ is frames is sys.last_traceback)\n"
        "    print(sys.exc_info(), traceback.format_tb(frames))\n"
        "sys.excepthook = hook\n1 / 0",
        1,
        "True True",
    ),
    "hook that fails": ("sys.excepthook = lambda *_: [][0]\n1 / 0", 1, "Error in sys.excepthook"),
    "hook that exits": ("sys.excepthook = lambda *_: sys.exit(7)\n1 / 0", 7, ""),
    "no hook": ("del sys.excepthook\n1 / 0", 1, "is missing"),
    "exit": ("sys.exit()", 0, ""),
    "exit with a number": ("raise SystemExit(259)", 3, ""),
    "exit with text": ("print('first')\nsys.exit('why')", 1, "first\nwhy"),
    "exit with a tuple": ("raise SystemExit(1, 2)", 1, "(1, 2)"),
    # A shell starts a background job with the signal ignored.
    "interrupt": (
        "import signal\nsignal.signal(2, signal.default_int_handler)\nsignal.raise_signal(2)",
        -signal.SIGINT,
        "KeyboardInterrupt",
    ),
    "closed output": ("sys.stdout.close()\n1 / 0", 1, "ZeroDivisionError"),
}


@pytest.mark.parametrize(("source", "status", "text"), ENDINGS.values(), ids=ENDINGS)
def test_how_a_program_ends(source, status, text):
    actual, output = compare_program(f"import sys\n{source}\n")
    assert actual == status
    assert text in output


@pytest.mark.parametrize(
    ("name", "content", "status"),
    [
        ("latin.py", b"# coding: latin-1\nprint(ascii('\xe9'))", 0),
        ("marked.py", b"\xef\xbb\xbfprint(1)\r\n", 0),
        ("undeclared.py", b"# \xe9\nprint(1)", 1),
        ("unknown.py", b"# coding: none\n", 1),
        ("nul.py", b"print(1)\n\0\n", 1),
        ("stale.pyc", b"\1\2\r\n" + bytes(40), 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_file_may_hold(name, content, status):
    write(name, content)
    assert compare([name])[0] == status


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["missing.py"], 2), (["-m", "missing"], 1), (["-m", "empty"], 1), (["empty"], 1)],
    ids=str,
)
def test_a_program_that_is_not_there(arguments, status):
    os.mkdir("empty")
    assert compare(arguments)[0] == status


@pytest.mark.parametrize("ending", ["", "sys.exit(3)"])
def test_main_lasts_for_threads_exit_handlers_and_finalisers(ending):
    source = """\
import atexit, pickle, sys, threading
class Thing:
    def __del__(self):
        print("finalised")
def use(when):
    print(when, pickle.loads(pickle.dumps(Thing)))
kept = Thing()
atexit.register(use, "handler")
"""
    if not ending:
        source += "threading.Timer(0, lambda: (threading.main_thread().join(), use(''))).start()"
    *_, handler, finaliser = compare_program(source + ending)[1].splitlines()
    assert handler.startswith("handler <class '__main__.Thing'>")
    assert finaliser == "finalised"


def test_a_script_that_has_returned_has_no_file():
    source = "import atexit\natexit.register(lambda: print('__file__' in globals()))"
    assert compare_program(source) == (0, "False\n")


@pytest.mark.parametrize("way", ["script", "module"])
def test_spawned_children_find_the_classes_of_main(way):
    source = """\
import multiprocessing, sys
class Thing:
    def where(self):
        return __name__, sys.argv, sys.path
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(Thing().where))
"""
    assert compare_program(source, way)[1].startswith("('__mp_main__'")


def test_the_prompt_of_inspect_mode_has_the_programs_names():
    write("program.py", "answer = 42\nraise SystemExit(3)\n")
    assert "43" in compare(["program.py"], ["-i"], "answer + 1\n")[1]


@pytest.mark.parametrize(
    ("folder", "arguments"),
    [
        (".", ["program.py"]),
        (".", ["-m", "program"]),
        (".", ["-c", "import program"]),
        ("app", ["app/program.py"]),
        ("app", ["app"]),
    ],
    ids=str,
)
def test_the_programs_modules_come_before_standard_ones_that_keel_uses(folder, arguments):
    # `os` is there from the start, so it is not replaced under `python` either.
    for name in ["logging", "dataclasses", "concurrent/__init__", "concurrent/futures", "os"]:
        write(f"{folder}/{name}.py", f"print({name!r})")
    for name in ["program", "__main__"]:
        write(f"{folder}/{name}.py", "import os, logging, dataclasses, concurrent.futures")
    assert compare(arguments) == (
        0,
        "logging\ndataclasses\nconcurrent/__init__\nconcurrent/futures\n",
    )


def test_the_working_directory_is_not_searched_for_a_script_elsewhere():
    write("logging.py", "print('wrong')")
    write("app/program.py", "import logging\nprint(logging.INFO)")
    assert compare(["app/program.py"]) == (0, "20\n")


def test_the_program_shares_other_modules_with_keel():
    write("logging.py", "")
    source = "import concurrent.futures as f, keel\nprint(issubclass(keel.Executor, f.Executor))"
    assert run(["-m", "keel", "-c", source]) == (0, "True\n")


def test_another_package_that_imports_keel_keeps_its_path():
    write("app/__init__.py", "import keel")
    write("app/__main__.py", "import sys\nprint(sys.path[0])")
    assert compare(["-m", "app", "keel"]) == (0, f"{os.getcwd()}\n")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "no program was named"),
        (["-m"], "-m needs an argument"),
        (["-c"], "-c needs an argument"),
        (["-u", "program.py"], "unknown option '-u'"),
        (["--libs", "a.py"], "--libs can be followed only by queries, and not by 'a.py'"),
    ],
)
def test_a_usage_error(arguments, complaint):
    status, output = run(["-m", "keel", *arguments])
    assert status == 2
    assert output.startswith(f"keel: {complaint}\nusage: python -m keel")


def test_help():
    status, output = run(["-m", "keel", "--help"])
    assert (status, output[:21]) == (0, "usage: python -m keel")
