//! What nodes do to resources.

/// A node's use of a resource. Two uses of one resource keep their order if either is a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effect {
    /// What the node does.
    pub access: Access,
    /// What it does it to.
    pub on: Resource,
}

/// What an [`Effect`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Depends on the resource's state.
    Read,
    /// Changes the resource's state, and may depend on it.
    Write,
}

/// What an [`Effect`] acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    /// The one resource that is not a value: the outside world.
    Global,
    /// The node's operand at this position.
    Operand(u32),
    /// The node's result at this position.
    Result(u32),
}

/// An effect in the form that is compared. It names its resource by every position at which the
/// node has it, so it does not matter which of them the caller gave.
#[derive(PartialEq, Eq)]
pub(super) struct PlacedEffect {
    pub(super) access: Access,
    /// Positions in the operands followed by the results. The global resource has none.
    pub(super) place: Vec<u32>,
}
