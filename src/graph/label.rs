//! A node's label: all that is compared about it except what its edges and regions hold, as bytes
//! that are the same exactly when those things are.
//!
//! Fingerprints digest these bytes, so their format, given in `docs/graph.md`, must never change.

use smallvec::SmallVec;

use super::{Access, Node};

/// An effect, with its resource told by where the node has it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct PlacedEffect {
    pub(super) access: Access,
    /// Positions in the operands followed by the results. The global resource has none.
    pub(super) place: SmallVec<[u32; 4]>,
}

#[inline]
pub(super) fn put_number(bytes: &mut Vec<u8>, number: usize) {
    bytes.extend_from_slice(&(number as u32).to_le_bytes());
}

#[inline]
pub(super) fn put_string(bytes: &mut Vec<u8>, string: &[u8]) {
    put_number(bytes, string.len());
    bytes.extend_from_slice(string);
}

/// Appends the label of `node`, whose attributes are sorted by name and effects by place.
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
    let counts = [node.operands.len(), node.regions.len(), effects.len()];
    bytes.extend_from_slice(counts.map(|n| (n as u32).to_le_bytes()).as_flattened());
    for effect in effects {
        put_number(bytes, usize::from(effect.access == Access::Write));
        put_number(bytes, effect.place.len());
        for &position in &effect.place {
            put_number(bytes, position as usize);
        }
    }
}

/// A label read back, for explanations.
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
