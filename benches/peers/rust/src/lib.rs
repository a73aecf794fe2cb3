//! The Rust peers of the pool benchmark; `../../peer.h` has the interface.

use std::ffi::c_void;

/// `keel_parallel_env`.
#[repr(C)]
pub struct Env(*mut c_void, i32);

type Lambda = extern "C" fn(i32, *mut Env, usize) -> i32;

#[unsafe(export_name = "TVMBackendParallelLaunch")]
extern "C" fn launch(lambda: Lambda, cdata: usize, count: i32) -> i32 {
    for_each_id(count as usize, &move |id| {
        lambda(id as i32, &mut Env(std::ptr::null_mut(), count), cdata);
    });
    0
}

#[cfg(not(feature = "forkunion"))]
fn for_each_id(count: usize, task: &(impl Fn(usize) + Sync)) {
    use rayon::iter::{IntoParallelIterator, ParallelIterator};
    (0..count).into_par_iter().for_each(task);
}

#[cfg(feature = "forkunion")]
#[unsafe(export_name = "peer_cannot_nest")]
static CANNOT_NEST: bool = true;

/// A ForkUnion pool serves one caller at a time.
#[cfg(feature = "forkunion")]
fn for_each_id(count: usize, task: &(impl Fn(usize) + Sync)) {
    use std::sync::{Mutex, OnceLock};
    static POOL: OnceLock<Mutex<forkunion::ThreadPool>> = OnceLock::new();
    let start = || forkunion::spawn(&forkunion::Topology::new().unwrap(), count).into();
    let on_thread = |thread, _domain| task(thread);
    let mut pool = POOL.get_or_init(start).lock().unwrap();
    drop(pool.for_threads(&on_thread));
}
