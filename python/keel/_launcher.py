"""Running a script, a module or a string of code in the way that `python` does."""

import builtins
import contextlib
import ctypes
import io
import linecache
import marshal
import os
import pkgutil
import runpy
import sys
import textwrap
from collections.abc import Callable
from functools import partial
from importlib import machinery
from importlib.util import MAGIC_NUMBER
from types import CodeType, ModuleType, TracebackType
from typing import Any

from keel import _working_directory

Program = Callable[[dict[str, Any]], None]

# The interpreter itself calls this for -m, a folder or a zip file. runpy's public functions would
# put the old `__main__` back before the program's threads and exit handlers have run.
_run_module: Callable[[str, bool], None] = vars(runpy)["_run_module_as_main"]

_PY_FILE_INPUT = 257
_PYC_HEADER_BYTES = 16


def parse(arguments: list[str]) -> Program:
    """The program that `python` would run for these arguments, or else `ValueError`."""
    match arguments:
        case [] | ["--"]:
            raise ValueError("no program was named")
        case ["-m" | "-c" as option]:
            raise ValueError(f"{option} needs an argument")
        case ["-m", name, *rest]:
            return partial(_module, name, rest)
        case ["-c", code, *rest]:
            return partial(_string, code, rest)
        case [joined, *rest] if joined.startswith(("-m", "-c")):
            return parse([joined[:2], joined[2:], *rest])
        case ["-", *rest] | ["--", "-", *rest]:
            return partial(_standard_input, rest)
        case ["--", path, *rest]:
            return partial(_path, path, rest)
        case [option, *_] if option.startswith("-"):
            raise ValueError(f"unknown option {option!r}")
        case _:
            return partial(_path, arguments[0], arguments[1:])


def run_as_main(program: Program) -> None:
    main = ModuleType("__main__")
    if sys.version_info < (3, 14):
        main.__annotations__ = {}
    vars(main).update(__builtins__=builtins, __loader__=machinery.BuiltinImporter)
    sys.modules["__main__"] = main
    try:
        program(vars(main))
    except BaseException as error:
        if sys.flags.inspect or not isinstance(error, SystemExit):
            # The interpreter still reports it, since only it can end the process as Ctrl-C should.
            hook = getattr(sys, "excepthook", _missing_hook)
            sys.excepthook = partial(_report, hook, _programs_part(error.__traceback__))
        raise


def _module(name: str, arguments: list[str], _: dict[str, Any]) -> None:
    sys.argv[:] = ["-m", *arguments]
    _look_first_in(_working_directory.take_off_path())
    _run_module(name, True)


def _string(source: str, arguments: list[str], namespace: dict[str, Any]) -> None:
    sys.argv[:] = ["-c", *arguments]
    _look_beside_program("")
    if sys.version_info >= (3, 14):
        source = textwrap.dedent(source)
    source += "\n"
    code = compile(source, "<string>", "exec", dont_inherit=True)
    # Where there is this cache, tracebacks show the lines of the string.
    if hasattr(linecache, "_interactive_cache"):
        vars(linecache)["_register_code"](code, source, "<string>")
    exec(code, namespace)


def _standard_input(arguments: list[str], namespace: dict[str, Any]) -> None:
    sys.argv[:] = ["-", *arguments]
    _look_beside_program("")
    _run_file(partial(_run_source, os.dup(0)), "<stdin>", namespace)


def _path(path: str, arguments: list[str], namespace: dict[str, Any]) -> None:
    sys.argv[:] = [path, *arguments]
    with contextlib.suppress(OSError):  # The working directory may have been deleted.
        # Not abspath, which would also take out each "..".
        path = os.getcwd() if path in ("", ".") else os.path.join(os.getcwd(), path)
    if pkgutil.get_importer(path) is not None:
        _working_directory.take_off_path()
        _look_first_in(path)
        _run_module("__main__", False)
        return
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError as error:
        cause = f"[Errno {error.errno}] {error.strerror}"
        print(f"{sys.orig_argv[0]}: can't open file {path!r}: {cause}", file=sys.stderr)
        sys.exit(2)
    _look_beside_program(_folder_of(sys.argv[0]))
    is_compiled = path.endswith(".pyc") or _starts_as_compiled(descriptor)
    loader = machinery.SourcelessFileLoader if is_compiled else machinery.SourceFileLoader
    namespace["__loader__"] = loader("__main__", path)
    _run_file(partial(_run_compiled if is_compiled else _run_source, descriptor), path, namespace)


def _folder_of(script: str) -> str:
    try:
        return os.path.dirname(os.path.realpath(script, strict=True))
    except OSError:  # A pipe has no real path.
        return os.path.dirname(script)


def _starts_as_compiled(descriptor: int) -> bool:
    try:
        return os.pread(descriptor, 2, 0) == MAGIC_NUMBER[:2]
    except OSError:  # A pipe cannot be read twice.
        return False


def _run_file(
    run: Callable[[str, dict[str, Any]], None], path: str, namespace: dict[str, Any]
) -> None:
    namespace.update(__file__=path, __cached__=None)
    try:
        run(path, namespace)
    finally:
        # So that in a log, what the program printed comes before its traceback.
        for stream in ["stderr", "stdout"]:
            with contextlib.suppress(Exception):
                getattr(sys, stream).flush()
    # After an exception they stay, as they do in all but the latest releases of Python.
    for name in ["__file__", "__cached__"]:
        namespace.pop(name, None)


def _run_source(descriptor: int, path: str, namespace: dict[str, Any]) -> None:
    """Uses the interpreter's reader of files: `compile` has other rules for encodings and NULs."""
    pointer, text, number = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int
    thing = ctypes.py_object
    fdopen = ctypes.CFUNCTYPE(pointer, number, text)(("fdopen", ctypes.pythonapi))
    signature = ctypes.PYFUNCTYPE(thing, pointer, text, number, thing, thing, number, pointer)
    run = signature(("PyRun_FileExFlags", ctypes.pythonapi))
    if not (file := fdopen(descriptor, b"rb")):
        raise OSError(f"cannot read {path!r}")
    # It closes the file before the program begins.
    run(file, os.fsencode(path), _PY_FILE_INPUT, namespace, namespace, True, None)


def _run_compiled(descriptor: int, _: str, namespace: dict[str, Any]) -> None:
    with io.FileIO(descriptor) as file:
        content = file.readall()
    if not content.startswith(MAGIC_NUMBER):
        raise RuntimeError("Bad magic number in .pyc file")
    code = None
    with contextlib.suppress(EOFError, TypeError, ValueError):
        code = marshal.loads(content[_PYC_HEADER_BYTES:])
    if not isinstance(code, CodeType):
        raise RuntimeError("Bad code object in .pyc file")
    exec(code, namespace)


def _look_beside_program(folder: str) -> None:
    _working_directory.take_off_path()
    _look_first_in(None if sys.flags.safe_path else folder)


def _look_first_in(folder: str | None) -> None:
    """Also forgets each module that is there only for Keel, if the program has one of that name."""
    if folder is not None:
        sys.path.insert(0, folder)
    # Modules are listed as their imports end, and `python` would have those up to these two.
    names = list(sys.modules)
    later = names[max(names.index(it) for it in ["__main__", "site"] if it in names) + 1 :]
    hidden = {name for name in later if "." not in name and name != "keel" and _is_hidden(name)}
    for name in later:
        if name.partition(".")[0] in hidden:
            del sys.modules[name]


def _is_hidden(name: str) -> bool:
    """Whether an import would now find another file than the one that was loaded."""
    loaded = getattr(sys.modules[name], "__spec__", None)
    if loaded is None or not loaded.has_location:
        return False
    found = machinery.PathFinder.find_spec(name)
    return found is not None and found.has_location and found.origin != loaded.origin


def _programs_part(traceback: TracebackType | None) -> TracebackType | None:
    while traceback is not None and traceback.tb_frame.f_globals is globals():
        traceback = traceback.tb_next
    return traceback


def _report(
    hook: Callable[..., Any],
    traceback: TracebackType | None,
    kind: type[BaseException],
    error: BaseException,
    _: TracebackType | None,
) -> None:
    sys.excepthook, sys.last_traceback = hook, traceback
    try:
        hook(kind, error.with_traceback(traceback), traceback)
    except BaseException as failure:
        failure.__traceback__ = _programs_part(failure.__traceback__)
        raise  # A bare `raise` does not add this frame again.


def _missing_hook(
    kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    print("sys.excepthook is missing", file=sys.stderr)
    sys.__excepthook__(kind, error, traceback)
