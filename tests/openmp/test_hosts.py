"""keel.install(), keel.report() and keel.openmp, with real hosts and real copies of libgomp."""

import ctypes
import importlib.util
import os
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

import keel
from processes import ON_KEEL, counting, main, run

HOSTS = ["numpy", "scipy", "tvm", "sklearn"]
LACKING = "imports GOMP_target_ext, which Keel lacks"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Libraries on two copies of libgomp, renamed as those in wheels are."""
    folder = tmp_path_factory.mktemp("libraries")
    original = subprocess.check_output(["gcc", "-print-file-name=libgomp.so.1"], text=True)
    image = Path(original.strip()).read_bytes()
    for copy in ["libgomp-a.so", "libgomp-b.so"]:
        (folder / copy).write_bytes(image.replace(b"libgomp.so.1\0", f"{copy}\0".encode()))
    source = Path(__file__).with_name("team.c")
    for name, copy in [("first", "a"), ("second", "a"), ("stays", "a"), ("other", "b")]:
        compile = ["gcc", "-fopenmp", "-foffload=disable", "-fPIC", f"-D{name.upper()}", "-c"]
        subprocess.run([*compile, source, "-o", "team.o"], cwd=folder, check=True)
        link = ["gcc", "-shared", "team.o", f"libgomp-{copy}.so", "-Wl,-rpath,$ORIGIN"]
        subprocess.run([*link, "-o", f"{name}.so"], cwd=folder, check=True)
    return folder


@pytest.fixture(autouse=True)
def among_the_libraries(built, monkeypatch):
    monkeypatch.chdir(built)
    monkeypatch.setenv("PYTHONPATH", str(Path(keel.__file__).parents[1]))


def path(name):
    return os.path.abspath(f"{name}.so")


def load(name):
    return ctypes.CDLL(path(name))


def runs_on_keel(library):
    with counting() as counts:
        assert library.sum_to(100) == 5050
    return counts["regions"] == 1


def multiplies_on_keel(product):
    import numpy as np
    import threadpoolctl

    threadpoolctl.threadpool_limits(2, "blas")
    ones, before = np.ones((256, 256)), keel.counters().launches
    assert (product(ones, ones) == 256).all()
    return keel.counters().launches > before


def blas(when):
    if when == "first":
        assert keel.install() == keel.Report((), {})
        assert not sys.modules.keys() & HOSTS
    import numpy as np

    assert keel.report().moved == (("NumPy",) if when == "first" else ())
    from scipy.linalg.blas import dgemm

    if when == "last":
        assert not multiplies_on_keel(np.matmul)
        keel.install()
    assert multiplies_on_keel(np.matmul)
    assert multiplies_on_keel(lambda left, right: dgemm(1, left, right))
    assert keel.install() == keel.report()
    return str(keel.report()).splitlines()


@pytest.mark.parametrize(("when", "verbose"), [("first", "0"), ("last", "1")])
def test_numpy_and_scipy_move_whether_it_is_called_first_or_last(when, verbose):
    report, log = run(blas, when, KEEL_VERBOSE=verbose)
    assert report == ["'NumPy' moved to Keel", "'SciPy' moved to Keel"]
    if verbose == "1":
        assert [line for line in log if "moved" in line] == [f"keel: {line}" for line in report]
    else:
        assert log == []


def copies_loaded_before_and_after():
    first = load("first")
    assert not runs_on_keel(first)
    assert keel.install() == keel.Report((path("first"),), {})
    assert runs_on_keel(first)
    assert runs_on_keel(load("second"))
    assert runs_on_keel(load("other"))
    assert keel.report() == keel.openmp.report() == keel.install()
    assert runs_on_keel(first)
    return keel.report().moved


def test_libraries_move_whenever_they_are_loaded():
    assert run(copies_loaded_before_and_after) == ([*map(path, ["first", "second", "other"])], [])


def test_verbose_names_each_library_once():
    moved, log = run(copies_loaded_before_and_after, KEEL_VERBOSE="1")
    told = [line for line in log if line.startswith("keel: OpenMP moved")]
    assert [line.rpartition(" for ")[2] for line in told] == [f'"{name}"' for name in moved]


def openmp_alone():
    first = load("first")
    assert "not been installed" in keel.openmp.report().stayed[path("first")]
    assert keel.openmp.install().moved == (path("first"),)
    assert runs_on_keel(first)
    assert runs_on_keel(load("second"))
    other = load("other")
    assert not runs_on_keel(other)
    assert list(keel.openmp.report().stayed) == [path("other")]
    assert keel.openmp.install().stayed == {}
    return runs_on_keel(other)


def test_openmp_install_needs_a_new_call_only_for_a_new_copy():
    assert run(openmp_alone) == (True, [])


def a_group_that_stays(when):
    if when == "first":
        keel.install()
    first = load("first")
    assert runs_on_keel(first) == (when == "first")
    stays, other = load("stays"), load("other")
    report = keel.install()
    assert keel.install() == report
    assert report.moved == (path("other"),)
    assert [*map(runs_on_keel, [first, stays, other])] == [False, False, True]
    assert f"{path('first')!r} stays on its own threads, because " in str(report)
    return report.stayed


@pytest.mark.parametrize("when", ["first", "last"])
def test_a_group_stays_together_with_one_line_on_stderr(when):
    stayed, (line,) = run(a_group_that_stays, when)
    reason = f'"{path("stays")}" {LACKING}'
    assert stayed == {path("first"): reason, path("stays"): reason}
    assert line.startswith(f'keel: OpenMP stays on "{path("libgomp-a")}"')
    assert line.endswith(reason)


def import_numpy_from(folder):
    sys.path.insert(0, folder)
    importlib.util.find_spec("numpy")  # Programs look for a package in this way, and go on.
    try:
        import numpy
    except Exception:
        return traceback.format_exc(), keel.report().stayed
    loaders = [numpy.seen, numpy.__loader__, numpy.__spec__.loader]
    spec = vars(numpy.__spec__) | {"loader": type(numpy.__spec__)}
    return repr([*map(type, loaders), spec]), keel.report().stayed


@pytest.mark.parametrize("source", ["raise OSError('broken')", "import missing", "def ("])
def test_an_import_that_fails_has_the_same_traceback(source, tmp_path):
    (tmp_path / "numpy.py").write_text(source)
    plain = run(import_numpy_from, tmp_path)
    assert "numpy.py" in plain[0][0]
    assert run(import_numpy_from, tmp_path, options=ON_KEEL) == plain


def test_a_host_keeps_its_loader_and_is_imported_even_if_it_cannot_move(tmp_path):
    (tmp_path / "numpy.py").write_text("seen = __loader__")
    (plain, _), _ = run(import_numpy_from, tmp_path)
    (described, stayed), log = run(import_numpy_from, tmp_path, options=ON_KEEL)
    assert described == plain
    assert "No module named 'numpy.linalg'" in stayed["NumPy"]
    assert log == [f"keel: 'NumPy' stays on its own threads, because {stayed['NumPy']}"]


def openblas_spin():
    keel.install()
    getenv = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_char_p)(("getenv", ctypes.CDLL(None)))
    return getenv(b"OPENBLAS_THREAD_TIMEOUT").decode()


def test_the_users_own_timeout_for_openblas_is_kept():
    assert run(openblas_spin) == ("16", [])
    assert run(openblas_spin, OPENBLAS_THREAD_TIMEOUT="20") == ("20", [])


def preloaded():
    assert runs_on_keel(load("first"))
    assert runs_on_keel(load("other"))
    assert keel.openmp.report() == keel.install()
    assert runs_on_keel(load("second"))
    return keel.report().moved


def test_preloading_moves_a_python_programs_libraries():
    moved, log = run(preloaded, LD_PRELOAD=os.environ["KEEL_TEST_OPENMP_LIBRARY"])
    assert (moved, log) == ([*map(path, ["first", "second", "other"])], [])


def test_preloading_needs_no_import_of_keel():
    program = "import ctypes; print(ctypes.CDLL('./first.so').sum_to(100))"
    variables = {"LD_PRELOAD": os.environ["KEEL_TEST_OPENMP_LIBRARY"], "KEEL_VERBOSE": "1"}
    result = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert (result.returncode, result.stdout) == (0, "5050\n")
    assert 'to Keel for "./first.so"' in result.stderr


if __name__ == "__main__":
    main(globals())
