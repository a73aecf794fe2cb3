//! Graphs
//!
//! Keel tells whether two dataflow graphs are the same program, whatever order their nodes were
//! added in. A compiler can use that to find code that it has already compiled. Keel never runs a
//! graph: operations, types and attributes are only bytes to compare.
//!
//! Make a builder with `keel_graph_builder_new`, add your program's inputs and nodes in program
//! order, and call `keel_graph_builder_finish`. Then compare two graphs with `keel_graph_equal`,
//! ask how they differ with `keel_graph_explain`, or get a cache key from `keel_graph_fingerprint`.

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

/// Collects the inputs and nodes of a graph, which you add in program order. Only one thread at a
/// time may use a builder.
pub struct keel_graph_builder(Builder);

/// A finished graph. It never changes, so any number of threads may use it at once.
pub struct keel_graph(Graph);

/// Identifies a value in the graph that is being built: an input, a constant, an outside ref or one
/// result of a node. A builder numbers values from 0 in the order that they are added.
pub type keel_graph_value = u32;

/// What an effect does to its resource: `KEEL_GRAPH_READ` or `KEEL_GRAPH_WRITE`.
pub type keel_graph_access = i32;
/// The node depends on the resource's state, and does not change it.
pub const KEEL_GRAPH_READ: keel_graph_access = 1;
/// The node changes the resource's state, and may also depend on it.
pub const KEEL_GRAPH_WRITE: keel_graph_access = 2;

/// Which resource an effect acts on: one of the `KEEL_GRAPH_ON_` numbers.
pub type keel_graph_resource = i32;
/// The effect acts on the outside world, as printing does. This global resource is the only one
/// that is not a value of the graph.
pub const KEEL_GRAPH_ON_GLOBAL: keel_graph_resource = 1;
/// The effect acts on one of the node's operands, as storing to a ref does.
pub const KEEL_GRAPH_ON_OPERAND: keel_graph_resource = 2;
/// The effect acts on one of the node's results, as creating a ref does.
pub const KEEL_GRAPH_ON_RESULT: keel_graph_resource = 3;

/// How many bytes a graph's fingerprint has.
pub const KEEL_GRAPH_FINGERPRINT_BYTES: usize = 16;

/// Says that a node reads or writes a resource, which is something with state, such as a mutable
/// ref. The order of two effects matters only if they are on the same resource and at least one of
/// them is a write. A node that has no effects is called pure.
#[repr(C)]
pub struct keel_graph_effect {
    /// Whether the node reads or writes the resource.
    pub access: keel_graph_access,
    /// Whether the resource is an operand, a result or the global resource.
    pub on: keel_graph_resource,
    /// Which of the node's operands or results the resource is, counting from 0. It must be 0 for
    /// the global resource.
    pub index: u32,
}

/// A named parameter of a node that is not a value of the graph, such as the axis of a sum.
#[repr(C)]
pub struct keel_graph_attribute {
    /// The attribute's name, of at most 4 KiB.
    pub name: *const c_char,
    /// The attribute's value, which may be text or any other bytes. Keel compares it byte for byte.
    pub value: *const c_void,
    /// How many bytes the value has.
    pub value_size: usize,
}

/// Describes one operation to `keel_graph_builder_add_node`. Zero the struct, set `size` and fill
/// in what you need, as for an options struct. `op` is required. Each array has at most 2^20 items,
/// and may be NULL if its count is 0.
#[repr(C)]
pub struct keel_graph_node {
    /// `sizeof(keel_graph_node)`.
    pub size: usize,
    /// The operation's name, of at most 4 KiB.
    pub op: *const c_char,
    /// The node's attributes, in any order. No two may have the same name, and their values may
    /// total at most 1 GiB.
    pub attributes: *const keel_graph_attribute,
    /// How many attributes there are.
    pub attribute_count: usize,
    /// The values that the node takes. Each must already have been added to this builder.
    pub operands: *const keel_graph_value,
    /// How many operands there are.
    pub operand_count: usize,
    /// The type of each result.
    pub results: *const *const c_char,
    /// How many results there are.
    pub result_count: usize,
    /// The node's regions, which are finished graphs nested inside it, such as the body of a loop.
    /// Regions may nest at most 256 deep. A region cannot refer to the values of the graph around
    /// it, so pass what it needs as operands of the node.
    pub regions: *const *const keel_graph,
    /// How many regions there are.
    pub region_count: usize,
    /// The node's effects, in any order. Include what its regions do to resources outside them.
    /// List each resource only once, as a write if it is both read and written.
    pub effects: *const keel_graph_effect,
    /// How many effects there are.
    pub effect_count: usize,
}

/// Makes an empty builder, which you free with `keel_graph_builder_free`.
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

/// Frees a builder. The graphs that it has finished stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_builder_free(builder: *mut keel_graph_builder) {
    // SAFETY: the module's rules.
    unsafe { free_handle(builder) }
}

/// Adds the graph's next input, and gives its value. `value_type` is the input's type. A type is
/// any text of at most 1 MiB, and Keel compares types byte for byte. Not concurrent.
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

/// Adds a constant, and gives its value. Keel copies the `size` bytes at `bytes`, which may be at
/// most 1 GiB. Two constants are equal if they have the same type and the same bytes.
/// Not concurrent.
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

/// Adds an outside ref, and gives its value. An outside ref stands for an object that lives outside
/// the graph, such as a global counter. `id` names that object in at most 4 KiB, and refs with
/// equal ids mean the same object.
///
/// If you add an id again, you get the same value as before. The type must be the same too, or the
/// call fails with `KEEL_ERROR_CONFLICT`. Not concurrent.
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

/// Adds a node. Its results are consecutive values, and the first of them is stored in
/// `*first_result`, unless `first_result` is NULL. Keel copies or shares everything that `node`
/// points to, so you may free all of it, including the regions, as soon as the call returns.
///
/// A malformed node fails with `KEEL_ERROR_ARGUMENT`, and leaves the builder as it was.
/// Not concurrent.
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

/// Finishes the graph, with the values in `outputs` as its outputs. Free the graph with
/// `keel_graph_free`. The builder is left empty, and you may build another graph with it.
/// Not concurrent.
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

/// Frees a graph. Builders and other graphs that use it as a region are not affected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_graph_free(graph: *mut keel_graph) {
    // SAFETY: the module's rules.
    unsafe { free_handle(graph) }
}

/// Sets `*equal` to whether two graphs are the same program. The answer is exact, and never rests
/// on a hash.
///
/// The order in which nodes were added does not matter, except between two effects on one resource
/// of which at least one is a write. Pure nodes whose results are unused are ignored, and computing
/// a pure value twice is the same as computing it once. Every other difference counts, so `a*b` is
/// not equal to `b*a`.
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

/// Gives a sentence that says where two graphs differ and how, which you free with
/// `keel_text_free`. If the graphs are equal, it gives NULL.
///
/// The sentence numbers nodes from 0 in the order that they were added, and counts constants and
/// outside refs as nodes. It is meant for people, and its wording may change.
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

/// Writes the graph's fingerprint to `fingerprint`, which must have room for
/// `KEEL_GRAPH_FINGERPRINT_BYTES` bytes. Equal graphs have the same fingerprint on every machine
/// and in every release. The manual's page on graphs gives the algorithm, `keel-graph-1`.
///
/// It is not a cryptographic hash. If someone could craft a collision, confirm a match with
/// `keel_graph_equal`.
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

/// Writes a graph and its regions as bytes that hold all that you need to build it again. The
/// manual's page on graphs gives the format, which will not change.
///
/// The call stores the number of bytes in `*size`, and writes them to `bytes` only if `capacity` is
/// at least that number. It returns `KEEL_OK` even if they do not fit. To learn the size, call it
/// first with a NULL `bytes` and a `capacity` of 0.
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
