//! A node's label: all that is compared about it except what its edges and regions hold, as bytes
//! that are the same exactly when those things are.
//!
//! Labels are most of a graph's memory, so a small number takes one byte.

use smallvec::SmallVec;

use super::{Access, Node};

/// An effect, with its resource told by where the node has it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct PlacedEffect {
    pub(super) access: Access,
    /// Positions in the operands followed by the results. The global resource has none.
    pub(super) place: SmallVec<[u32; 4]>,
}

/// Numbers from this one up are this byte and then four more.
const LARGE: u8 = u8::MAX;

#[inline(always)]
fn put_number(bytes: &mut Vec<u8>, number: usize) {
    if number < LARGE.into() {
        bytes.push(number as u8);
    } else {
        put_large_number(bytes, number);
    }
}

#[cold]
fn put_large_number(bytes: &mut Vec<u8>, number: usize) {
    bytes.push(LARGE);
    bytes.extend_from_slice(&(number as u32).to_le_bytes());
}

#[inline(always)]
fn put_string(bytes: &mut Vec<u8>, string: &[u8]) {
    put_number(bytes, string.len());
    bytes.extend_from_slice(string);
}

/// The most bytes that the label of `node` can have.
pub(super) fn most_bytes(node: &Node) -> usize {
    const NUMBER: usize = 5;
    let attributes = (node.attributes.iter()).map(|(name, value)| name.len() + value.len());
    let strings = attributes.chain(node.results.iter().map(|result| result.len()));
    node.op.len() + strings.sum::<usize>() + NUMBER * (6 + 2 * node.items())
}

/// Appends the label of `node`, whose attributes are sorted by name and effects by place.
#[inline(always)]
pub(super) fn encode<'a>(
    bytes: &mut Vec<u8>,
    node: &Node,
    effects: impl ExactSizeIterator<Item = &'a PlacedEffect>,
) {
    put_string(bytes, node.op.as_bytes());
    put_number(bytes, node.attributes.len());
    for (name, value) in node.attributes {
        put_string(bytes, name.as_bytes());
        put_string(bytes, value);
    }
    put_number(bytes, node.results.len());
    for result in node.results {
        put_string(bytes, result.as_bytes());
    }
    put_number(bytes, node.operands.len());
    put_number(bytes, node.regions.len());
    put_number(bytes, effects.len());
    for effect in effects {
        put_number(bytes, usize::from(effect.access == Access::Write));
        put_number(bytes, effect.place.len());
        for &position in &effect.place {
            put_number(bytes, position as usize);
        }
    }
}

/// A label read back, for explanations, fingerprints and exports.
pub(super) struct Label<'a> {
    pub(super) op: &'a [u8],
    pub(super) attributes: Vec<(&'a [u8], &'a [u8])>,
    pub(super) results: Vec<&'a [u8]>,
    pub(super) operand_count: usize,
    pub(super) region_count: usize,
    pub(super) effects: Vec<PlacedEffect>,
}

impl<'a> Label<'a> {
    pub(super) fn decode(bytes: &'a [u8]) -> Self {
        let mut reader = Reader(bytes);
        Self {
            op: reader.string(),
            attributes: reader.list(|reader| (reader.string(), reader.string())),
            results: reader.list(Reader::string),
            operand_count: reader.number() as usize,
            region_count: reader.number() as usize,
            effects: reader.list(|reader| PlacedEffect {
                access: [Access::Read, Access::Write][reader.number() as usize],
                place: reader.list(Reader::number).into(),
            }),
        }
    }

    /// The op alone, at a cost that does not depend on the rest.
    pub(super) fn op(bytes: &'a [u8]) -> &'a [u8] {
        Reader(bytes).string()
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn number(&mut self) -> u32 {
        let first = *self.0.split_off_first().expect("a whole label");
        if first < LARGE {
            return first.into();
        }
        let (number, rest) = self.0.split_first_chunk().expect("a whole label");
        self.0 = rest;
        u32::from_le_bytes(*number)
    }

    fn string(&mut self) -> &'a [u8] {
        let length = self.number() as usize;
        self.0.split_off(..length).expect("a whole label")
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.number()).map(|_| item(self)).collect()
    }
}

/// Gives a function the fixed spelling that fingerprints and exports share, piece by piece.
pub(super) struct Speller<F>(pub(super) F);

impl<F: FnMut(&[u8])> Speller<F> {
    pub(super) fn label(&mut self, label: Label) {
        self.string(label.op);
        self.list(label.attributes.iter(), |out, (name, value)| {
            out.string(name);
            out.string(value);
        });
        self.list(label.results.into_iter(), Self::string);
        self.number(label.operand_count);
        self.number(label.region_count);
        self.list(label.effects.iter(), |out, effect| {
            out.number(usize::from(effect.access == Access::Write));
            out.list(effect.place.iter(), |out, &at| out.number(at as usize));
        });
    }

    pub(super) fn number(&mut self, number: usize) {
        self.0(&(number as u32).to_le_bytes());
    }

    pub(super) fn string(&mut self, string: &[u8]) {
        self.number(string.len());
        self.0(string);
    }

    pub(super) fn list<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        spell: impl Fn(&mut Self, T),
    ) {
        self.number(items.len());
        items.for_each(|item| spell(self, item));
    }
}
