"""The ways in from C and C++ that docs/install.md gives."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from commands import ROOT, TARGET, needed, run

WARNINGS = "-Wall -Wextra -Werror"


def cc(arguments):
    run("sh", "-c", f"cc -O2 {WARNINGS} -o program {arguments}")


def build_cpp_example(name):
    run(
        "sh",
        "-c",
        f"c++ -std=c++17 -O2 {WARNINGS} -o program cpp/{name}.cc $(pkg-config --cflags --libs keel)"
        " -Wl,-rpath,$(pkg-config --variable=libdir keel)",
    )


def cmake(source, *options):
    flags = [f"-DCMAKE_{language}_FLAGS={WARNINGS}" for language in ["C", "CXX"]]
    run("cmake", "-S", source, "-B", "build", *flags, *options)
    run("cmake", "--build", "build")


def cmake_targets(prefix, *options):
    source = ROOT / "tests/install/targets"
    cmake(source, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DEXAMPLES={Path.cwd()}", *options)


def assert_agrees_on_three_threads(program):
    output = run(program)
    assert re.search(r"threads: 3\b", output)
    assert "The results agree." in output


def test_pkg_config(prefix):
    cc(
        "c/matmul.c $(pkg-config --cflags --libs keel)"
        " -Wl,-rpath,$(pkg-config --variable=libdir keel)"
    )
    assert "libkeel" in needed("program")
    assert "-lkeel" in run("pkg-config", "--libs", "keel >= 0.1")
    assert_agrees_on_three_threads("./program")


@pytest.mark.parametrize("prefix", ["installed"], indirect=True)
def test_the_op_graph_example(prefix):
    build_cpp_example("op_graph")
    assert_agrees_on_three_threads("./program")
    jobs = re.findall(r"jobs_on_\w+ +(\d+)", run("./program"))
    assert sum(map(int, jobs)) == 7


@pytest.mark.parametrize("prefix", ["installed"], indirect=True)
def test_the_uneven_example_and_its_picture(prefix):
    build_cpp_example("uneven")
    outputs = [
        run("env", f"KEEL_TRACE={schedule}.json", "./program", schedule)
        for schedule in ["static", "dynamic"]
    ]
    assert all(re.search(r"launches +40\b", output) for output in outputs)
    before, after = (re.search(r"last output: (\S+)", output)[1] for output in outputs)
    assert before == after
    script = ROOT / "benches/timeline.py"
    picture = run(sys.executable, script, "Before", "static.json", "After", "dynamic.json")
    assert {"Before", "After", "project", "attend"} <= set(ElementTree.XML(picture).itertext())


def test_static_linking(prefix):
    cc("c/matmul.c -Wl,--as-needed -l:libkeel.a $(pkg-config --static --cflags --libs keel)")
    assert "libkeel" not in needed("program")
    assert_agrees_on_three_threads("./program")


def test_dlopen(prefix):
    cc("dlopen/sum.c $(pkg-config --cflags keel) -ldl")
    assert "libkeel" not in needed("program")
    assert "The results agree." in run("./program", prefix / "lib/libkeel.so.0")


@pytest.mark.parametrize("host", ["tvm", "openmp"])
def test_a_hosts_library_finds_keel_beside_itself(prefix, host):
    assert f"=> {prefix}/lib/libkeel.so.0" in run("ldd", prefix / f"lib/libkeel_{host}.so")


def test_find_package(prefix):
    cmake("framework", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert_agrees_on_three_threads("build/framework")


def test_the_static_and_host_targets(installed):
    cmake_targets(installed, "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--as-needed", "-DWANTED_VERSION=0.1")
    assert "libkeel" not in needed("build/static")
    assert_agrees_on_three_threads("build/static")
    run("build/tvm")
    run("build/openmp")
    run("cmake", "--install", "build", "--prefix", "shipped")
    assert Path("shipped/lib/libkeel.so.0").is_file()


@pytest.mark.parametrize("version", ["0.999", "1", "0.0...<0.1"])
def test_find_package_refuses_another_version(installed, version):
    with pytest.raises(AssertionError, match="considered but not accepted"):
        cmake_targets(installed, f"-DWANTED_VERSION={version}")


def test_the_source_folder_is_refused_as_a_prefix(repository):
    with pytest.raises(AssertionError, match="PREFIX is the source folder"):
        run("make", "-C", repository, "install", f"PREFIX={repository}", "CARGO=no-cargo")
    assert not (repository / "lib").exists()


def test_fetch_content(repository):
    cmake("framework", f"-DKEEL_GIT_URL=file://{repository}", f"-DKEEL_CARGO_TARGET_DIR={TARGET}")
    assert_agrees_on_three_threads("build/framework")
