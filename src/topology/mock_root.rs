//! A temporary directory that stands in for `/`.

use std::fs;

use tempfile::TempDir;

/// A tree that holds these paths with these contents.
pub(super) fn mock_root<P: AsRef<str>, C: AsRef<str>>(files: &[(P, C)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (path, contents) in files {
        let path = root.path().join(path.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents.as_ref()).unwrap();
    }
    root
}
