//! Reading and changing which function a name stands for, in objects that are already loaded.

use std::mem::offset_of;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{io, ptr};

use elf::abi::{
    DT_JMPREL, DT_PLTRELSZ, DT_RELA, DT_RELACOUNT, DT_RELASZ, DT_STRTAB, DT_SYMTAB, PF_R, PF_W,
    PF_X, PT_GNU_RELRO, PT_LOAD, STB_WEAK, STT_FUNC,
};
use elf::endian::NativeEndian;
use elf::relocation::{Elf64_Rela, Rela, RelaIterator};
use elf::symbol::{Elf64_Sym, Symbol, SymbolTable};

use super::objects::{CLASS, Object};
use super::symbols::Exports;

/// The relocations that store a symbol's address as it is. The first can be put off until a call.
const POINTERS: [u32; 3] = {
    use elf::abi::*;
    if cfg!(target_arch = "x86_64") {
        [R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_64]
    } else {
        [R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64]
    }
};

/// An aligned word of a loaded object, and the protection that the loader has left its page with.
#[derive(Clone, Copy)]
struct Word {
    address: usize,
    protection: i32,
}

impl Word {
    fn of(object: Object<'_>, address: usize) -> Option<Self> {
        let (_, flags) = (object.segments(PT_LOAD)).find(|it| it.0.contains(&address))?;
        let is_sealed = (object.segments(PT_GNU_RELRO))
            .any(|(range, _)| (page_of(range.start)..page_of(range.end)).contains(&address));
        let rights = [
            (PF_R, libc::PROT_READ),
            (PF_W, if is_sealed { 0 } else { libc::PROT_WRITE }),
            (PF_X, libc::PROT_EXEC),
        ];
        let rights = rights.into_iter().filter(|(flag, _)| flags & flag != 0);
        (address.is_multiple_of(size_of::<usize>())).then(|| Self {
            address,
            protection: rights.map(|(_, right)| right).sum(),
        })
    }

    /// # Safety
    /// The object is still loaded.
    unsafe fn read(self) -> usize {
        // SAFETY: the caller's promise. The page may be read-only, which rules out an atomic.
        unsafe { ptr::with_exposed_provenance::<usize>(self.address).read_volatile() }
    }

    /// # Safety
    /// The object is still loaded, nothing else changes this page's protection meanwhile, and the
    /// object's code is right with `value` there.
    unsafe fn write(self, value: usize) -> io::Result<()> {
        let page = ptr::with_exposed_provenance_mut(page_of(self.address));
        // SAFETY: the caller's promise. The page never has fewer rights than it had.
        let protect = |rights| match unsafe { libc::mprotect(page, 1, rights) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        };
        let is_read_only = self.protection & libc::PROT_WRITE == 0;
        if is_read_only {
            protect(self.protection | libc::PROT_WRITE)?;
        }
        // SAFETY: it is aligned and now writable. Other threads only read it, a word at a time.
        unsafe { AtomicUsize::from_ptr(ptr::with_exposed_provenance_mut(self.address)) }
            .store(value, SeqCst);
        if is_read_only {
            protect(self.protection)?;
        }
        Ok(())
    }
}

fn page_of(address: usize) -> usize {
    // SAFETY: it has no preconditions.
    address - address % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize
}

/// One place in which an object refers to a function by name.
pub(crate) struct Import {
    pub(crate) name: String,
    /// `None` if the place holds anything but the function's address.
    word: Option<Word>,
    is_weak: bool,
    /// The object defines the name too, though the loader may prefer another's definition.
    pub(crate) is_own: bool,
    /// A program that is not position-independent makes a stub that jumps through this place the
    /// function's address for all.
    pub(crate) stub: Option<usize>,
    /// What the place holds until the loader binds it, if it can be bound as late as the first call.
    unbound: [std::ops::Range<usize>; 2],
}

/// Where an import leads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    At(usize),
    /// The import is weak, and nothing defined the name.
    Nowhere,
    /// The loader will look the name up later.
    Unbound,
    /// Keel cannot tell, and cannot change it.
    Unknown,
}

impl Import {
    /// # Safety
    /// The object is still loaded.
    pub(crate) unsafe fn target(&self) -> Target {
        // SAFETY: the caller's promise.
        match self.word.map(|word| unsafe { word.read() }) {
            None => Target::Unknown,
            Some(0) if self.is_weak => Target::Nowhere,
            Some(0) => Target::Unbound,
            Some(value) if self.unbound.iter().any(|it| it.contains(&value)) => Target::Unbound,
            Some(value) => Target::At(value),
        }
    }

    /// # Safety
    /// The loader's list is locked, the object is in it and has been relocated, and `function` can
    /// stand in for the present target.
    pub(crate) unsafe fn rebind(&self, function: usize) -> io::Result<()> {
        let word = self.word.ok_or(io::ErrorKind::Unsupported)?;
        // SAFETY: the caller's promise.
        unsafe { word.write(function) }
    }
}

/// The object's references to names that start with one of `prefixes`, or `None` if its tables
/// cannot be read.
pub(crate) fn imports(object: Object<'_>, prefixes: &[&str]) -> Option<Vec<Import>> {
    // Those that need no symbol come first, and are nearly all of a large library's.
    let without_symbol = object.value(DT_RELACOUNT).unwrap_or(0);
    let relocations = (relocations(object, DT_RELA, DT_RELASZ, without_symbol)?)
        .chain(relocations(object, DT_JMPREL, DT_PLTRELSZ, 0)?);
    let symbols = object.table(DT_SYMTAB).unwrap_or_default();
    let symbols = SymbolTable::new(NativeEndian, CLASS, symbols);
    let names = object.table(DT_STRTAB).unwrap_or_default();
    let mut found = Vec::new();
    for relocation in relocations.filter(|it| it.r_sym != 0) {
        let symbol = symbols.get(relocation.r_sym as usize).ok()?;
        let name = names.get(symbol.st_name as usize..)?;
        if prefixes.iter().any(|it| name.starts_with(it.as_bytes())) {
            let name = name.split(|&byte| byte == 0).next()?;
            let name = String::from_utf8_lossy(name).into_owned();
            found.push(import(object, &relocation, &symbol, name));
        }
    }
    Some(found)
}

fn import(object: Object<'_>, relocation: &Rela, symbol: &Symbol, name: String) -> Import {
    let address = object.base().wrapping_add(relocation.r_offset as usize);
    let is_pointer = POINTERS.contains(&relocation.r_type) && relocation.r_addend == 0;
    let is_slot = relocation.r_type == POINTERS[0];
    // A lazy slot points into its own object, and before relocation it lacks the base as well.
    let (own, base) = (object.extent(), object.base());
    let unbound = [
        own.start.wrapping_sub(base)..own.end.wrapping_sub(base),
        own,
    ];
    Import {
        name,
        word: Word::of(object, address).filter(|_| is_pointer),
        is_weak: symbol.st_bind() == STB_WEAK,
        is_own: !symbol.is_undefined(),
        stub: (is_slot && symbol.is_undefined() && symbol.st_value != 0)
            .then(|| base.wrapping_add(symbol.st_value as usize)),
        unbound: if is_slot { unbound } else { Default::default() },
    }
}

fn relocations(
    object: Object<'_>,
    table: i64,
    size: i64,
    skipped: usize,
) -> Option<RelaIterator<'_, NativeEndian>> {
    let bytes = match object.value(size) {
        None | Some(0) => &[],
        Some(size) => {
            (object.table(table)?).get(skipped.checked_mul(size_of::<Elf64_Rela>())?..size)?
        }
    };
    Some(RelaIterator::new(NativeEndian, CLASS, bytes))
}

/// A function's entry in an object's symbol table, which is where the loader and `dlsym` find it.
#[derive(Clone, Copy)]
pub(crate) struct Definition {
    value: Word,
    base: usize,
}

impl Definition {
    pub(crate) fn of(exports: &Exports<'_>, name: &str) -> Option<Self> {
        let (index, _) = (exports.find(name)).filter(|it| it.1.st_symtype() == STT_FUNC)?;
        let table = exports.object.table(DT_SYMTAB)?.as_ptr().addr();
        let address = table + index * size_of::<Elf64_Sym>() + offset_of!(Elf64_Sym, st_value);
        Some(Self {
            value: Word::of(exports.object, address)?,
            base: exports.object.base(),
        })
    }

    /// # Safety
    /// The object is still loaded.
    pub(crate) unsafe fn function(self) -> usize {
        // SAFETY: the caller's promise.
        self.base.wrapping_add(unsafe { self.value.read() })
    }

    /// Makes every later look-up of the name in this object find `function`.
    ///
    /// # Safety
    /// The loader's list is locked, the object is in it, and `function` can stand in for its own.
    pub(crate) unsafe fn redefine(self, function: usize) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.value.write(function.wrapping_sub(self.base)) }
    }
}
