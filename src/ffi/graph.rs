//! Building and comparing graphs.

use std::ffi::{c_char, c_void};
use std::ptr;

use smallvec::SmallVec;

use super::convert::{
    array, exclusive, long_text, null_error, output, reference, sized_options, text,
};
use super::handles::{free_handle, into_handle};
use super::status::{guard, guard_allocating, guard_hot, keel_status};
use crate::error::{Result, error};
use crate::graph::{
    Access, Builder, Effect, Export, Graph, MAX_DATA_BYTES, MAX_LIST_ITEMS, MAX_TYPE_BYTES, Node,
    Resource,
};
use crate::sys::memory;
use crate::text::MAX_NAME_BYTES;

/// Builds a graph in program order.
pub struct keel_graph_builder(Builder);

/// A finished, immutable graph.
pub struct keel_graph(Graph);

/// An input or a result. A builder numbers them from 0 in the order that they are added.
pub type keel_graph_value = u32;

/// What an effect does: `KEEL_GRAPH_READ` or `KEEL_GRAPH_WRITE`.
pub type keel_graph_access = i32;
/// Depends on the resource's state.
pub const KEEL_GRAPH_READ: keel_graph_access = 1;
/// Changes the resource's state, and may depend on it.
pub const KEEL_GRAPH_WRITE: keel_graph_access = 2;

/// What an effect acts on: one of the `KEEL_GRAPH_ON_` numbers.
pub type keel_graph_resource = i32;
/// The one resource that is not a value: the outside world.
pub const KEEL_GRAPH_ON_GLOBAL: keel_graph_resource = 1;
/// One of the node's operands.
pub const KEEL_GRAPH_ON_OPERAND: keel_graph_resource = 2;
/// One of the node's results.
pub const KEEL_GRAPH_ON_RESULT: keel_graph_resource = 3;

/// The size of a graph's fingerprint.
pub const KEEL_GRAPH_FINGERPRINT_BYTES: usize = 16;

/// A node's use of a resource. Two on one resource keep their order if either is a write.
#[repr(C)]
pub struct keel_graph_effect {
    /// What the node does.
    pub access: keel_graph_access,
    /// What it does it to.
    pub on: keel_graph_resource,
    /// The position among the node's operands or among its results; 0 for the global resource.
    pub index: u32,
}

/// A node's attribute.
#[repr(C)]
pub struct keel_graph_attribute {
    /// Its name.
    pub name: *const c_char,
    /// Text or any other bytes, compared exactly.
    pub value: *const c_void,
    /// How many bytes the value has.
    pub value_size: usize,
}

/// An operation. It is filled in like an options struct, but `op` is required. Each list has at
/// most 2^20 items, and may be NULL if it has none.
#[repr(C)]
pub struct keel_graph_node {
    /// `sizeof(keel_graph_node)`.
    pub size: usize,
    /// The operation's name.
    pub op: *const c_char,
    /// Attributes with distinct names, in any order. Their values total at most 1 GiB.
    pub attributes: *const keel_graph_attribute,
    /// How many attributes there are.
    pub attribute_count: usize,
    /// Earlier values.
    pub operands: *const keel_graph_value,
    /// How many operands there are.
    pub operand_count: usize,
    /// The type of each result.
    pub results: *const *const c_char,
    /// How many results there are.
    pub result_count: usize,
    /// Nested graphs, at most 256 deep. What they need from outside arrives through the operands.
    pub regions: *const *const keel_graph,
    /// How many regions there are.
    pub region_count: usize,
    /// What the node and its regions do to resources outside them: each once, in any order.
    pub effects: *const keel_graph_effect,
    /// How many effects there are.
    pub effect_count: usize,
}

/// Makes an empty builder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_builder_new(
    builder: *mut *mut keel_graph_builder,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the module's rules.
        let builder = unsafe { output(builder, "builder") }?;
        builder.write(into_handle(keel_graph_builder(Builder::new())));
        Ok(())
    })
}

/// Frees a builder. The graphs that it finished live on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_builder_free(builder: *mut keel_graph_builder) {
    // SAFETY: the module's rules.
    unsafe { free_handle(builder) }
}

/// Adds the graph's next input. A type is any text of up to 1 MiB, compared exactly. Not concurrent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_builder_add_input(
    builder: *mut keel_graph_builder,
    value_type: *const c_char,
    value: *mut keel_graph_value,
) -> keel_status {
    // SAFETY: the module's rules.
    guard_hot(|| unsafe {
        let builder = exclusive(builder, "builder")?;
        let value_type = text(value_type, "value_type", MAX_TYPE_BYTES)?;
        output(value, "value")?.write(builder.0.add_input(value_type)?);
        Ok(())
    })
}

/// Adds a constant of up to 1 GiB, which is copied and compares by its type and bits. Not concurrent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_builder_add_constant(
    builder: *mut keel_graph_builder,
    value_type: *const c_char,
    bytes: *const c_void,
    size: usize,
    value: *mut keel_graph_value,
) -> keel_status {
    // SAFETY: the module's rules.
    guard_hot(|| unsafe {
        let builder = exclusive(builder, "builder")?;
        let value_type = text(value_type, "value_type", MAX_TYPE_BYTES)?;
        let bytes = array(bytes.cast(), size, "bytes", MAX_DATA_BYTES)?;
        output(value, "value")?.write(builder.0.add_constant(value_type, bytes)?);
        Ok(())
    })
}

/// Adds a ref that lives outside the graph. Equal ids mean the same object, so an id that is added
/// again gives the same value, and must have the same type. Not concurrent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_builder_add_extern(
    builder: *mut keel_graph_builder,
    value_type: *const c_char,
    id: *const c_char,
    value: *mut keel_graph_value,
) -> keel_status {
    // SAFETY: the module's rules.
    guard(|| unsafe {
        let builder = exclusive(builder, "builder")?;
        let value_type = text(value_type, "value_type", MAX_TYPE_BYTES)?;
        let id = text(id, "id", MAX_NAME_BYTES)?;
        output(value, "value")?.write(builder.0.add_extern(value_type, id)?);
        Ok(())
    })
}

/// Adds a node, whose results are numbered upwards from `first_result`, which may be NULL. All that
/// `node` points to is copied or shared, so its regions may be freed at once. Not concurrent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_builder_add_node(
    builder: *mut keel_graph_builder,
    node: *const keel_graph_node,
    first_result: *mut keel_graph_value,
) -> keel_status {
    // SAFETY: the module's rules.
    guard_hot(|| unsafe {
        let builder = exclusive(builder, "builder")?;
        if node.is_null() {
            return Err(null_error("node"));
        }
        let node = sized_options(node, "node")?;
        let mut attributes = SmallVec::new();
        let mut results = SmallVec::new();
        let mut regions = SmallVec::new();
        let mut effects = SmallVec::new();
        let node = Node {
            op: text(node.op, "node.op", MAX_NAME_BYTES)?,
            attributes: convert_list(
                (node.attributes, node.attribute_count, "node.attributes"),
                &mut attributes,
                |attribute| to_attribute(attribute),
            )?,
            operands: array(
                node.operands,
                node.operand_count,
                "node.operands",
                MAX_LIST_ITEMS,
            )?,
            results: convert_list(
                (node.results, node.result_count, "node.results"),
                &mut results,
                |&result| text(result, "a result's type", MAX_TYPE_BYTES),
            )?,
            regions: convert_list(
                (node.regions, node.region_count, "node.regions"),
                &mut regions,
                |&region| Ok(&reference(region, "a region")?.0),
            )?,
            effects: convert_list(
                (node.effects, node.effect_count, "node.effects"),
                &mut effects,
                to_effect,
            )?,
        };
        let results = builder.0.add_node(&node)?;
        if !first_result.is_null() {
            first_result.write(results.start);
        }
        Ok(())
    })
}

/// Gives the graph with these outputs, to pass to `keel_graph_free`, and leaves the builder empty
/// and ready for another. Not concurrent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_builder_finish(
    builder: *mut keel_graph_builder,
    outputs: *const keel_graph_value,
    output_count: usize,
    graph: *mut *mut keel_graph,
) -> keel_status {
    // SAFETY: the module's rules.
    guard(|| unsafe {
        let builder = exclusive(builder, "builder")?;
        let outputs = array(outputs, output_count, "outputs", MAX_LIST_ITEMS)?;
        output(graph, "graph")?.write(into_handle(keel_graph(builder.0.finish(outputs)?)));
        Ok(())
    })
}

/// Frees a graph. Builders and graphs that have it as a region keep their share of it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_free(graph: *mut keel_graph) {
    // SAFETY: the module's rules.
    unsafe { free_handle(graph) }
}

/// Says whether two graphs are equal: the same but for unused or repeated pure nodes, and for any
/// reordering that keeps each resource's writes in order with its other effects. It is exact.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_equal(
    a: *const keel_graph,
    b: *const keel_graph,
    equal: *mut bool,
) -> keel_status {
    // SAFETY: the module's rules.
    guard(|| unsafe {
        let (a, b) = (reference(a, "a")?, reference(b, "b")?);
        output(equal, "equal")?.write(a.0.try_eq(&b.0)?);
        Ok(())
    })
}

/// Gives a sentence that says where two graphs part and what differs there, or NULL if they are
/// equal. It counts nodes, constants and outside refs together, from 0. Its wording may change.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_explain(
    a: *const keel_graph,
    b: *const keel_graph,
    explanation: *mut *mut c_char,
) -> keel_status {
    // SAFETY: the module's rules.
    guard(|| unsafe {
        let (a, b) = (reference(a, "a")?, reference(b, "b")?);
        let explanation = output(explanation, "explanation")?;
        let difference = a.0.try_explain(&b.0)?;
        explanation.write(difference.map_or(Ok(ptr::null_mut()), long_text)?);
        Ok(())
    })
}

/// Writes the graph's `keel-graph-1` digest, of `KEEL_GRAPH_FINGERPRINT_BYTES` bytes. Equal graphs
/// have the same one on every machine and in every release. It is not a cryptographic hash.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_fingerprint(
    graph: *const keel_graph,
    fingerprint: *mut u8,
) -> keel_status {
    // SAFETY: the module's rules.
    guard(|| unsafe {
        let graph = reference(graph, "graph")?;
        let fingerprint = fingerprint.cast::<[u8; KEEL_GRAPH_FINGERPRINT_BYTES]>();
        output(fingerprint, "fingerprint")?.write(graph.0.try_fingerprint()?.0);
        Ok(())
    })
}

/// Writes out all of a graph and its regions, from which a builder can make it again. The manual's
/// page on graphs gives the format, which will not change. `*size` gets how many bytes there are,
/// and `bytes` gets them if `capacity` is at least that. `bytes` may be NULL if `capacity` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_export(
    graph: *const keel_graph,
    bytes: *mut u8,
    capacity: usize,
    size: *mut usize,
) -> keel_status {
    // SAFETY: the module's rules; `bytes` is written only if all the pieces fit.
    guard_allocating(|| unsafe {
        let (graph, size) = (reference(graph, "graph")?, output(size, "size")?);
        if bytes.is_null() && capacity > 0 {
            return Err(null_error("bytes"));
        }
        let export = Export::of(&graph.0)?;
        let (mut total, mut next) = (0, bytes);
        export.write(|piece| total += piece.len());
        if total <= capacity {
            export.write(|piece| {
                next.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                next = next.add(piece.len());
            });
        }
        size.write(total);
        Ok(())
    })
}

/// Converts each item of a C array into `storage`.
///
/// # Safety
/// As for [`array`].
#[inline]
unsafe fn convert_list<'a, C, T>(
    (items, count, what): (*const C, usize, &str),
    storage: &'a mut SmallVec<[T; 8]>,
    convert: impl Fn(&C) -> Result<T>,
) -> Result<&'a [T]> {
    // SAFETY: the caller's promise.
    let items = unsafe { array(items, count, what, MAX_LIST_ITEMS) }?;
    memory::reserved(storage.try_reserve_exact(count))?;
    for item in items {
        storage.push(convert(item)?);
    }
    Ok(storage)
}

/// # Safety
/// The attribute's pointers are null, or valid for `'a`.
unsafe fn to_attribute<'a>(attribute: &keel_graph_attribute) -> Result<(&'a str, &'a [u8])> {
    let (value, size) = (attribute.value.cast(), attribute.value_size);
    // SAFETY: the caller's promise.
    unsafe {
        let name = text(attribute.name, "an attribute's name", MAX_NAME_BYTES)?;
        Ok((
            name,
            array(value, size, "an attribute's value", MAX_DATA_BYTES)?,
        ))
    }
}

fn to_effect(effect: &keel_graph_effect) -> Result<Effect> {
    let access = match effect.access {
        KEEL_GRAPH_READ => Ok(Access::Read),
        KEEL_GRAPH_WRITE => Ok(Access::Write),
        other => Err(error!(
            Argument,
            "an effect's access is {other}; use KEEL_GRAPH_READ or KEEL_GRAPH_WRITE"
        )),
    }?;
    let on = match (effect.on, effect.index) {
        (KEEL_GRAPH_ON_OPERAND, index) => Ok(Resource::Operand(index)),
        (KEEL_GRAPH_ON_RESULT, index) => Ok(Resource::Result(index)),
        (KEEL_GRAPH_ON_GLOBAL, 0) => Ok(Resource::Global),
        (KEEL_GRAPH_ON_GLOBAL, index) => Err(error!(
            Argument,
            "an effect on the global resource has index {index}; it must be 0"
        )),
        (other, _) => Err(error!(
            Argument,
            "an effect is on {other}; use KEEL_GRAPH_ON_GLOBAL, _OPERAND or _RESULT"
        )),
    }?;
    Ok(Effect { access, on })
}
