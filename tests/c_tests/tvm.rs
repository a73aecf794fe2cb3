use crate::support::{build, command, gtest_suite, run_gtest, source};

#[test]
fn suite() {
    let library =
        |name, file, flags: &[&str]| build(name, &[source(file)], &[&["-shared"], flags].concat());
    library("libkeel_tvm.so", "src/hosts/tvm/keel_tvm.c", &["-lkeel"]);
    let mock = library("tvm-mock-ffi.so", "c_tests/tvm/mock_ffi.c", &[]);
    let plugin = library(
        "tvm-plugin.so",
        "c_tests/topology/constructor_plugin.c",
        &[],
    );
    let suite = gtest_suite("tvm", &["-rdynamic", "-lkeel_tvm"]);
    for threads in ["1", "2", "8"] {
        run_gtest(
            command(&suite)
                .env("TVM_NUM_THREADS", threads)
                .env("KEEL_TEST_TVM_FFI", &mock)
                .env("KEEL_TEST_PLUGIN", &plugin),
        );
    }
}
