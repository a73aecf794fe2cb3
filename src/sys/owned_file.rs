//! A file that one process has to itself, and that is only ever replaced whole.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

static LOADED_AT: AtomicU64 = AtomicU64::new(u64::MAX);

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_TIME_ON_LOAD: extern "C" fn() = note_time;

extern "C" fn note_time() {
    LOADED_AT.store(nanos(SystemTime::now()), Relaxed);
}

pub(crate) struct OwnedFile {
    path: PathBuf,
    _lock: Lock,
}

impl OwnedFile {
    /// Takes `path` and gives it `contents`. The error is `WouldBlock` if another process has it,
    /// or has written it since this one loaded Keel.
    pub(crate) fn claim(path: &Path, contents: &[u8]) -> io::Result<Self> {
        let path = resolve(path)?;
        let file = open(File::options().create(true), &path)?;
        let _lock = Lock::take(&file)?;
        let (locked, named) = (file.metadata()?, fs::metadata(&path)?);
        let since_load = LOADED_AT.load(Relaxed)..=nanos(SystemTime::now());
        let is_recent = locked.len() != 0 && since_load.contains(&nanos(locked.modified()?));
        // An owner gives up the lock of a file that it has replaced.
        if is_recent || locked.ino() != named.ino() {
            return Err(taken());
        }
        let mut owned = Self { path, _lock };
        let replaced = owned.replace(|mut file| file.write_all(contents));
        if replaced.is_err() && locked.len() == 0 {
            drop(fs::remove_file(&owned.path));
        }
        replaced.map(|()| owned)
    }

    /// Replaces the file with what `fill` writes, or leaves it as it was.
    pub(crate) fn replace<T>(
        &mut self,
        fill: impl FnOnce(&File) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut name = OsString::from(".");
        name.extend([self.path.file_name().unwrap_or_default(), ".keel".as_ref()]);
        let draft = self.path.with_file_name(name);
        // An earlier owner may have been killed as it wrote.
        drop(fs::remove_file(&draft));
        let file = open(File::options().create_new(true), &draft)?;
        if let Ok(old) = fs::metadata(&self.path) {
            drop(file.set_permissions(old.permissions()));
        }
        let replaced = fill(&file).and_then(|result| {
            let lock = Lock::take(&file)?;
            fs::rename(&draft, &self.path)?;
            self._lock = lock;
            Ok(result)
        });
        replaced.inspect_err(|_| drop(fs::remove_file(&draft)))
    }
}

/// The regular file, or the free name, that `path` leads to. A descriptor's name is refused even if
/// it is open on a regular file, since that file is the host's.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let irregular = || io::Error::other("it is not a regular file");
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or_else(irregular)?;
        let folder = folder.canonicalize()?;
        if folder.starts_with("/proc") {
            return Err(irregular());
        }
        path = folder.join(name);
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_symlink() => path = folder.join(fs::read_link(&path)?),
            Ok(found) if !found.is_file() => return Err(irregular()),
            _ => return Ok(path),
        }
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

fn open(options: &mut fs::OpenOptions, path: &Path) -> io::Result<File> {
    let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW | libc::O_NOCTTY;
    let file = (options.read(true).write(true).custom_flags(flags)).open(path)?;
    // The host has closed a standard stream, and what it prints there must not land in the file.
    if file.as_raw_fd() <= libc::STDERR_FILENO {
        return file.try_clone();
    }
    Ok(file)
}

fn taken() -> io::Error {
    io::Error::new(ErrorKind::WouldBlock, "it is another process's")
}

fn nanos(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_nanos() as u64
}

/// An `flock` that is kept by mapping the file, since a host may close and reuse descriptors that
/// it does not know. It is the address of the mapping, which a forked child does not get.
struct Lock(Option<usize>);

impl Lock {
    /// On a file system that has no locks or no mappings, it keeps nobody out.
    fn take(file: &File) -> io::Result<Self> {
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(taken());
        }
        let (access, kind) = (libc::PROT_NONE, libc::MAP_PRIVATE);
        // SAFETY: the mapping is new, and is never read.
        unsafe {
            let page = libc::mmap(ptr::null_mut(), 1, access, kind, file.as_raw_fd(), 0);
            if page == libc::MAP_FAILED {
                return Ok(Self(None));
            }
            libc::madvise(page, 1, libc::MADV_DONTFORK);
            Ok(Self(Some(page.addr())))
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some(page) = self.0 {
            // SAFETY: nothing else knows of the mapping.
            unsafe { libc::munmap(ptr::without_provenance_mut(page), 1) };
        }
    }
}
