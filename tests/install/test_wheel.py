"""The wheel that `make wheel` has built, in a venv of its own and with no Rust on PATH."""

import ast
import os
import re
import shlex
import shutil
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

from commands import DIST, ROOT, VERSION, needed, run

C_RUNTIME = {"libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libutil"}

LOADED = """
def loaded(name):
    return {line.split(maxsplit=5)[5].strip() for line in open("/proc/self/maps") if name in line}
"""


@pytest.fixture(scope="module", autouse=True)
def without_rust():
    # A distribution's Rust cannot be hidden, since it is beside the C compiler.
    folders = [
        folder
        for folder in os.get_exec_path()
        if shutil.which("cc", path=folder) or not shutil.which("cargo", path=folder)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.pathsep.join(folders))
        yield


@pytest.fixture(scope="module")
def wheel():
    (wheel,) = DIST.glob("keel-*.whl")
    return wheel


@pytest.fixture(scope="module")
def python(wheel, tmp_path_factory):
    venv = tmp_path_factory.mktemp("bare") / "with space é"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    constraints = venv.with_name("constraints.txt")
    constraints.write_text("\n".join(project["dependency-groups"]["dev"]))
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    run(*pip, "install", "--no-compile", "-c", constraints, f"{wheel}[tvm]", "scikit-learn")
    return venv / "bin/python"


@pytest.fixture(scope="module")
def lib_dir(python):
    return Path(query(python, "--lib-dir"))


def query(python, *queries):
    return run(python, "-m", "keel", *queries).removesuffix("\n")


def value_of(python, code, **variables):
    """What the code prints, as a value. Anything on stderr fails the test."""
    return ast.literal_eval(run(python, "-c", LOADED + code, **variables))


def test_the_library_is_portable_and_exports_only_keel(wheel, lib_dir):
    assert "-py3-none-manylinux_2_28_" in wheel.name
    library = lib_dir / "libkeel.so.0"
    assert {name for name in needed(library) if not name.startswith("ld-")} <= C_RUNTIME
    dynamic = run("readelf", "--dynamic", library)
    assert "soname: [libkeel.so.0]" in dynamic
    for each in [library, *lib_dir.glob("libkeel_*.so")]:
        assert "NODELETE" in run("readelf", "--dynamic", each)
    exports = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert {name.partition("_")[0] for name in exports} == {"keel"}
    # A host's own hwloc would supply such a name.
    assert "hwloc" not in run("nm", "--dynamic", "--undefined-only", library)


def test_what_is_bundled_has_its_licence(lib_dir):
    bundled = lib_dir.parents[1] / f"keel-{VERSION}.dist-info/licenses/bundled"
    names = re.findall(r"(?m)^(\S+): ", (bundled / "INDEX.txt").read_text("utf-8"))
    assert all(any((bundled / name).iterdir()) for name in names)
    # A crate's path is in the message of each of its panics.
    binary = (lib_dir / "libkeel.so.0").read_bytes().decode("latin-1")
    crates = set(re.findall(r"registry/src/[^/]+/([\w.+-]+)/", binary))
    assert crates
    assert crates | {"hwloc", "rust-std"} <= set(names)


@pytest.mark.skipif(os.environ.get("HWLOC") == "0", reason="the wheel was built without hwloc")
@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="the machine has CPUs 0 and 1")
@pytest.mark.parametrize("host", ["", "libhwloc.so.15"])
def test_numa_nodes_and_kinds_of_core_come_from_its_own_hwloc(python, host):
    code = """
before = loaded("hwloc")
from keel import topology
print([[(cpu.numa_node, cpu.kind) for cpu in map(topology.cpu, [0, 1])], bool(before)])
assert loaded("hwloc") == before
"""
    variables = {
        "HWLOC_XMLFILE": str(ROOT / "tests/machines/two-kinds.xml"),
        "HWLOC_PLUGINS_VERBOSE": "1",  # An hwloc that looks for plugins then says so.
        "LD_PRELOAD": host,
    }
    assert value_of(python, code, **variables) == [[(0, 0), (1, 1)], bool(host)]


def test_both_hosts_libraries_can_be_preloaded(python, lib_dir):
    # LD_PRELOAD cannot hold a path with a space.
    variables = {"LD_LIBRARY_PATH": str(lib_dir), "LD_PRELOAD": "libkeel_tvm.so libkeel_openmp.so"}
    found = value_of(python, "import keel; print(loaded('libkeel'))", **variables)
    ends = [".so.0", "_gate.so", "_tvm.so", "_openmp.so"]
    assert found == {f"{lib_dir}/libkeel{end}" for end in ends}


def test_a_tvm_model(python):
    code = """
import runpy, keel
runpy.run_path("python/tvm_model.py")
print(keel.counters().launches > 0, len(loaded("libkeel.so")), len(loaded("hwloc")))
"""
    assert run(python, "-c", LOADED + code).endswith("matches NumPy; threads: 3\nTrue 1 0\n")


def test_a_scikit_learn_program(python):
    code = """
from sklearn.cluster import KMeans
labels = KMeans(2, n_init=1).fit_predict([[0.0]] * 500 + [[9.0]] * 500)
import keel, keel.threadpoolctl, threadpoolctl
keel.threadpoolctl.register()
copies = [it["version"] for it in threadpoolctl.threadpool_info() if it["user_api"] == "keel"]
print(sum(labels), keel.counters().regions > 0, *copies, len(loaded("hwloc")))
"""
    assert run(python, "-m", "keel", "-c", LOADED + code) == f"500 True {VERSION} 0\n"


def build_with_flags(python):
    flags = f"-I{shlex.quote(sysconfig.get_path('include'))} {query(python, '--cflags', '--libs')}"
    run("sh", "-c", f"cc -Wall -Werror -shared -fPIC extension/squares.c -o squares.so {flags}")


def build_with_cmake(python):
    options = [f"-Dkeel_DIR={query(python, '--cmake-dir')}", f"-DPython_EXECUTABLE={python}"]
    run("cmake", "-S", "extension", "-B", "build", *options)
    run("cmake", "--build", "build")
    shutil.copy("build/squares.so", ".")


@pytest.mark.parametrize("build", [build_with_flags, build_with_cmake])
def test_an_extension_shares_pythons_pool(python, build):
    build(python)
    for modules in ["keel, squares", "squares, keel"]:
        code = f"import {modules}; print([squares.sum_below(100), keel.counters().launches])"
        assert value_of(python, code) == [328350, 1]


def test_queries_are_answered_in_order(python, lib_dir):
    include = run(python, "-c", "import keel; print(keel.get_include())").strip()
    answers = query(python, "--cflags", "--cmake-dir", "--libs", "--describe")
    flags, cmake_dir, version, description = answers.split("\n", 3)
    assert shlex.split(flags) == [f"-I{include}", f"-L{lib_dir}", "-lkeel", f"-Wl,-rpath,{lib_dir}"]
    assert (cmake_dir, version) == (f"{lib_dir}/cmake/keel", f"Keel {VERSION}")
    assert "KEEL_NUM_THREADS" in description


def test_a_thread_that_exits_inside_a_region_does_not_end_the_process(python):
    """This crashes if the library has an unwinder of its own, which zig would give it."""
    source = ROOT / "c_tests/openmp/hazards.c"
    flags = shlex.split(query(python, "--cflags", "--libs"))
    run("cc", "-D_GNU_SOURCE", "-fopenmp", f"-I{ROOT}/c_tests", source, *flags, "-ldl")
    assert run("./a.out", "thread_exit") == ""


def test_the_trace_is_written_at_exit(python):
    run(python, "-c", "import keel; keel.launch(lambda task: None)", KEEL_TRACE="trace.json")
    assert "traceEvents" in Path("trace.json").read_text("utf-8")


def test_an_older_keel_that_was_loaded_first_is_not_used(python):
    Path("old.c").write_text("unsigned keel_version(void) { return 1000; }")
    run("cc", "-shared", "-fPIC", "old.c", "-o", "old.so", "-Wl,-soname,libkeel.so.0")
    code = """
import ctypes
ctypes.CDLL("./old.so")
import keel
keel.launch(lambda task: None)
print(keel.counters().launches, len(keel.install().stayed))
"""
    complaint, result = run(python, "-c", code).splitlines()
    assert "an older libkeel.so.0 was loaded" in complaint
    assert result == "1 1"
