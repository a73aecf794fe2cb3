//! The program and its libraries, as the dynamic loader has mapped them.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::{env, ptr, slice};

use elf::abi::{PT_DYNAMIC, PT_LOAD};
use elf::dynamic::DynamicTable;
use elf::endian::NativeEndian;
use elf::file::Class;

use super::errand::Errand;
use super::fork::{self, PerProcess};

pub(super) const CLASS: Class = Class::ELF64;

/// The program or one library. It stays loaded for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Object<'a>(pub(super) &'a libc::dl_phdr_info);

impl<'a> Object<'a> {
    /// What the loader has added to the addresses in the file.
    pub(crate) fn base(self) -> usize {
        self.0.dlpi_addr as usize
    }

    pub(crate) fn path(self) -> String {
        // SAFETY: the loader gives each object a C string, which is empty for the program.
        match unsafe { CStr::from_ptr(self.0.dlpi_name) }.to_string_lossy() {
            name if name.is_empty() => {
                env::current_exe().map_or("the program".into(), |it| it.display().to_string())
            }
            name => name.into_owned(),
        }
    }

    /// From its first byte in memory to its last.
    pub(crate) fn extent(self) -> Range<usize> {
        (self.segments(PT_LOAD).map(|(range, _)| range))
            .reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))
            .unwrap_or_default()
    }

    /// Each segment of that kind, with its `PF_` flags.
    pub(super) fn segments(self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> + use<'a> {
        // SAFETY: the headers stay mapped with the object.
        let headers = unsafe { slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        (headers.iter().filter(move |header| header.p_type == kind)).map(move |header| {
            let start = self.base().wrapping_add(header.p_vaddr as usize);
            (start..start + header.p_memsz as usize, header.p_flags)
        })
    }

    /// The value that the dynamic section has for `tag`.
    pub(super) fn value(self, tag: i64) -> Option<usize> {
        let entries = self.bytes(self.segments(PT_DYNAMIC).next()?.0);
        let mut entries = DynamicTable::new(NativeEndian, CLASS, entries).into_iter();
        Some(entries.find(|entry| entry.d_tag == tag)?.d_val() as usize)
    }

    /// The constant table that `tag` points to. Not all tables state their length, so each is taken
    /// to run to the end of its segment.
    pub(super) fn table(self, tag: i64) -> Option<&'a [u8]> {
        let stored = self.value(tag)?;
        // Whether the loader has added the base depends on the C library and the object.
        [stored, self.base().wrapping_add(stored)]
            .into_iter()
            .find_map(|start| {
                let (segment, _) = self.segments(PT_LOAD).find(|it| it.0.contains(&start))?;
                Some(self.bytes(start..segment.end))
            })
    }

    fn bytes(self, range: Range<usize>) -> &'a [u8] {
        // SAFETY: it is only given parts of mapped segments, of which only constant tables are read.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(range.start), range.len()) }
    }
}

/// Calls `visit` for the program and each library, in the order of loading. It must not load or
/// unload any. The latest may be ones that another thread has not finished loading.
pub(crate) fn for_each_object(mut visit: impl FnMut(Object<'_>)) {
    walk(&mut |object| {
        visit(object);
        false
    });
}

/// Runs `body` under the lock of the loader's list, which it may take again. No object comes or
/// goes meanwhile, and it is told how many have ever come. `None` if a fork has left that lock held for ever.
pub(crate) fn with_objects_locked<R>(body: impl FnOnce(u64) -> R) -> Option<R> {
    let (mut body, mut result) = (Some(body), None);
    walk(&mut |Object(first)| {
        result = body.take().map(|body| body(first.dlpi_adds));
        true
    });
    result
}

/// Waits for any `dlopen` that another thread is in. It must not be called with the list locked.
pub(crate) fn wait_for_loader() {
    let mut unused = std::mem::MaybeUninit::uninit();
    // SAFETY: `unused` is valid to write. The call takes the lock that `dlopen` holds throughout.
    unsafe { libc::dladdr(ptr::null(), unused.as_mut_ptr()) };
}

/// Returns whether to stop.
type Visitor<'a> = &'a mut dyn FnMut(Object<'_>) -> bool;

fn walk(mut visitor: Visitor<'_>) {
    unsafe extern "C" fn visit(
        object: *mut libc::dl_phdr_info,
        _: usize,
        visitor: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader keeps the object loaded during this call, and `visitor` is ours.
        unsafe { (*visitor.cast::<Visitor<'_>>())(Object(&*object)).into() }
    }

    if is_list_usable() {
        // SAFETY: `visit` takes a `Visitor`, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut visitor).cast()) };
    }
}

/// A child that was forked while any thread walked the list has its lock held for ever. So a child
/// first lets a thread that it can do without try the lock.
pub(crate) fn is_list_usable() -> bool {
    static TRIAL: PerProcess<Errand> = PerProcess::new();

    extern "C" fn stop(_: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        1
    }

    // SAFETY: `stop` reads no argument.
    let walk = || _ = unsafe { libc::dl_iterate_phdr(Some(stop), ptr::null_mut()) };
    fork::watched_generation() == 0 || TRIAL.get_or_init(|| Errand::run(walk)).is_done()
}
