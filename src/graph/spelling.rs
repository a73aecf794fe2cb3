//! How fingerprints and exports write numbers, strings and lists. Users store both, so none of
//! this may change.

use xxhash_rust::xxh3::Xxh3Default;

/// Takes bytes piece by piece, so that a large constant is never copied.
pub(super) trait Speller {
    fn bytes(&mut self, bytes: &[u8]);

    fn number(&mut self, number: usize) {
        self.bytes(&(number as u32).to_le_bytes());
    }

    fn string(&mut self, string: impl AsRef<[u8]>) {
        self.number(string.as_ref().len());
        self.bytes(string.as_ref());
    }

    fn list<'a, T>(&mut self, items: &'a [T], mut spell: impl FnMut(&mut Self, &'a T)) {
        self.number(items.len());
        items.iter().for_each(|item| spell(self, item));
    }
}

impl<F: FnMut(&[u8])> Speller for F {
    fn bytes(&mut self, bytes: &[u8]) {
        self(bytes);
    }
}

impl Speller for Xxh3Default {
    fn bytes(&mut self, bytes: &[u8]) {
        self.update(bytes);
    }
}

/// XXH3-128 in its canonical, big-endian form.
pub(super) type Digest = [u8; 16];

pub(super) fn digest(spell: impl FnOnce(&mut Xxh3Default)) -> Digest {
    let mut hasher = Xxh3Default::new();
    spell(&mut hasher);
    hasher.digest128().to_be_bytes()
}
