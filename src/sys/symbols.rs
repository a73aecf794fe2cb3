//! Finding another library's functions without `dlsym`.
//!
//! `dlsym` waits for the loader's lock, which is held while constructors run: on a worker it would
//! deadlock with a constructor that waits for that worker. It also misses libraries that were
//! loaded locally. `dl_iterate_phdr` has neither fault.

use std::ffi::c_void;
use std::mem::transmute_copy;
use std::ops::Range;
use std::ptr;

use elf::abi::{DT_GNU_HASH, DT_STRTAB, DT_SYMTAB, DT_VERSYM, PT_TLS, STT_FUNC, STT_OBJECT};
use elf::endian::NativeEndian;
use elf::gnu_symver::VersionIndexTable;
use elf::hash::GnuHashTable;
use elf::string_table::StringTable;
use elf::symbol::{Symbol, SymbolTable};

use super::objects::{CLASS, Object, for_each_object};

/// What the program or one loaded library exports.
pub(crate) struct Exports<'a> {
    pub(super) object: Object<'a>,
    hashes: GnuHashTable<'a, NativeEndian>,
    symbols: SymbolTable<'a, NativeEndian>,
    names: StringTable<'a>,
    versions: VersionIndexTable<'a, NativeEndian>,
}

impl<'a> Exports<'a> {
    pub(crate) fn of(object: Object<'a>) -> Option<Self> {
        let versions = object.table(DT_VERSYM).unwrap_or_default();
        Some(Self {
            object,
            hashes: GnuHashTable::new(NativeEndian, CLASS, object.table(DT_GNU_HASH)?).ok()?,
            symbols: SymbolTable::new(NativeEndian, CLASS, object.table(DT_SYMTAB)?),
            names: StringTable::new(object.table(DT_STRTAB)?),
            versions: VersionIndexTable::new(NativeEndian, CLASS, versions),
        })
    }

    /// Where the object is loaded.
    pub(crate) fn start(&self) -> usize {
        self.object.extent().start
    }

    /// Whether this very object defines `name`, as anything.
    pub(crate) fn defines(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The function that this very object defines under `name`.
    ///
    /// # Safety
    /// `F` is the type of a pointer to that function.
    pub(crate) unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<*const c_void>()) };
        let address = ptr::with_exposed_provenance::<c_void>(self.range(name, STT_FUNC)?.start);
        // SAFETY: the caller's promise.
        Some(unsafe { transmute_copy(&address) })
    }

    /// The addresses of the variable that this very object defines under `name`.
    pub(crate) fn variable(&self, name: &str) -> Option<Range<usize>> {
        self.range(name, STT_OBJECT)
    }

    /// The variable of one pointer that this very object defines under `name`.
    pub(crate) fn pointer_variable(&self, name: &str) -> Option<*mut *mut c_void> {
        let range = self.variable(name)?;
        (range.len() == size_of::<usize>()).then(|| ptr::with_exposed_provenance_mut(range.start))
    }

    /// Whether any of the object's thread-locals is not zero on the calling thread.
    pub(crate) fn has_used_thread_locals(&self) -> bool {
        let copy = self.object.0.dlpi_tls_data.cast::<u8>();
        let size = (self.object.segments(PT_TLS).next()).map_or(0, |(range, _)| range.len());
        // SAFETY: the loader has filled in this copy, which is the calling thread's own.
        !copy.is_null() && (0..size).any(|offset| unsafe { copy.add(offset).read() } != 0)
    }

    /// The default version of a symbol that the object defines, and its index.
    pub(super) fn find(&self, name: &str) -> Option<(usize, Symbol)> {
        let found = (self.hashes).find(name.as_bytes(), &self.symbols, &self.names);
        let is_default = |index| !(self.versions.get(index)).is_ok_and(|it| it.is_hidden());
        let has_name = |symbol: &Symbol| self.names.get(symbol.st_name as usize).ok() == Some(name);
        // All versions of a name are in one run of the table, which the hash leads to the start of.
        (found.ok()??.0..)
            .map_while(|index| Some((index, self.symbols.get(index).ok()?)))
            .find(|(index, symbol)| is_default(*index) && has_name(symbol))
            .filter(|(_, symbol)| !symbol.is_undefined())
    }

    fn range(&self, name: &str, kind: u8) -> Option<Range<usize>> {
        let (_, symbol) = self.find(name).filter(|it| it.1.st_symtype() == kind)?;
        let start = self.object.base().wrapping_add(symbol.st_value as usize);
        Some(start..start + symbol.st_size as usize)
    }
}

/// What `pick` finds in the program and in each library, in the order of loading. It must not load
/// or unload any.
pub(crate) fn find_in_loaded<T>(mut pick: impl FnMut(&Exports<'_>) -> Option<T>) -> Vec<T> {
    let mut found = Vec::new();
    for_each_object(|object| found.extend(Exports::of(object).and_then(|it| pick(&it))));
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::fork;

    #[test]
    fn a_function_is_found_where_it_is_defined() {
        // SAFETY: nothing is called.
        let find =
            |name| find_in_loaded(|exports| unsafe { exports.function::<*mut c_void>(name) });
        assert_eq!(find("getppid"), [libc::getppid as *mut c_void]);
        assert_eq!(find("no_such_function"), []);
        assert_eq!(find("environ"), [], "it is not a function");
    }

    #[test]
    fn a_child_searches_unless_it_was_forked_during_a_walk() {
        let finds_any = || !find_in_loaded(|_| Some(())).is_empty();
        let mut outcome = None;
        // The lock belongs to this thread's number, which is not that of the child's thread.
        find_in_loaded(|_| {
            Some(*outcome.get_or_insert_with(|| fork::holds_in_a_child(|| !finds_any())))
        });
        assert_eq!(outcome, Some(true));
        // Another test may be walking at any one moment.
        assert!((0..20).any(|_| fork::holds_in_a_child(finds_any)));
    }
}
