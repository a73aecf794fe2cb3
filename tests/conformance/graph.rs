//! Walks each recorded pair of graphs into the C API, and asks about it in both orders.

use std::ffi::{CStr, CString};
use std::ptr;

use keel::ffi::graph::*;
use keel::ffi::library::keel_text_free;
use keel::ffi::status::{KEEL_OK, keel_last_error, keel_status};
use serde_json::Value;

pub fn check(case: &Value) -> Result<(), String> {
    let expected = case["equal"].as_bool().expect("an answer");
    let (a, b) = (Graph::build(&case["a"])?, Graph::build(&case["b"])?);
    for (a, b) in [(&a, &b), (&b, &a)] {
        let explanation = a.explain(b)?;
        let answers = [
            a.equal(b)?,
            a.fingerprint()? == b.fingerprint()?,
            explanation.is_none(),
        ];
        if answers != [expected; 3] {
            return Err(format!(
                "expected {expected}, but equality, fingerprints and the explanation say \
                 {answers:?}: {explanation:?}"
            ));
        }
    }
    Ok(())
}

struct Graph(*mut keel_graph);

impl Graph {
    fn build(graph: &Value) -> Result<Self, String> {
        let mut builder = Builder::new()?;
        for input in list(&graph["inputs"]) {
            builder.add_input(input)?;
        }
        for node in list(&graph["nodes"]) {
            builder.add(node)?;
        }
        builder.finish(&graph["outputs"])
    }

    fn equal(&self, other: &Self) -> Result<bool, String> {
        let mut equal = false;
        // SAFETY: the handles are live.
        ok(unsafe { keel_graph_equal(self.0, other.0, &mut equal) }).map(|()| equal)
    }

    fn fingerprint(&self) -> Result<[u8; KEEL_GRAPH_FINGERPRINT_BYTES], String> {
        let mut bytes = [0; KEEL_GRAPH_FINGERPRINT_BYTES];
        // SAFETY: the handle is live, and the array is large enough.
        ok(unsafe { keel_graph_fingerprint(self.0, bytes.as_mut_ptr()) }).map(|()| bytes)
    }

    fn explain(&self, other: &Self) -> Result<Option<CString>, String> {
        let mut text = ptr::null_mut();
        // SAFETY: the handles are live, and the text is copied before it is freed.
        unsafe {
            ok(keel_graph_explain(self.0, other.0, &mut text))?;
            let copy = (!text.is_null()).then(|| CStr::from_ptr(text).to_owned());
            keel_text_free(text);
            Ok(copy)
        }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        unsafe { keel_graph_free(self.0) }
    }
}

struct Builder {
    handle: *mut keel_graph_builder,
    /// What Keel calls each value of the recorded graph.
    values: Vec<keel_graph_value>,
}

impl Builder {
    fn new() -> Result<Self, String> {
        let (mut handle, values) = (ptr::null_mut(), Vec::new());
        // SAFETY: the output is valid.
        ok(unsafe { keel_graph_builder_new(&mut handle) }).map(|()| Self { handle, values })
    }

    fn add_input(&mut self, value_type: &Value) -> Result<(), String> {
        let (value_type, mut value) = (c_string(value_type), 0);
        // SAFETY: the arguments outlive the call.
        ok(unsafe { keel_graph_builder_add_input(self.handle, value_type.as_ptr(), &mut value) })?;
        self.values.push(value);
        Ok(())
    }

    fn add(&mut self, node: &Value) -> Result<(), String> {
        let (handle, mut first) = (self.handle, 0);
        let types: Vec<_> = list(&node["results"]).iter().map(c_string).collect();
        if let Some(hex) = leaf_attribute(node, "const", "bytes") {
            let bytes = from_hex(hex.as_str().expect("text"));
            let (value_type, data) = (types[0].as_ptr(), bytes.as_ptr().cast());
            // SAFETY: the arguments outlive the call.
            ok(unsafe {
                keel_graph_builder_add_constant(handle, value_type, data, bytes.len(), &mut first)
            })?;
        } else if let Some(id) = leaf_attribute(node, "extern", "id").map(c_string) {
            // SAFETY: the arguments outlive the call.
            ok(unsafe {
                keel_graph_builder_add_extern(handle, types[0].as_ptr(), id.as_ptr(), &mut first)
            })?;
        } else {
            first = self.add_node(node, &types)?;
        }
        self.values.extend((first..).take(types.len()));
        Ok(())
    }

    fn add_node(&mut self, node: &Value, types: &[CString]) -> Result<keel_graph_value, String> {
        let op = c_string(&node["op"]);
        let named = node["attrs"].as_object().expect("attributes").iter();
        let named: Vec<_> = named
            .map(|(name, value)| {
                (
                    CString::new(&**name).unwrap(),
                    value.as_str().expect("text"),
                )
            })
            .collect();
        let attributes: Vec<_> = named
            .iter()
            .map(|(name, value)| keel_graph_attribute {
                name: name.as_ptr(),
                value: value.as_ptr().cast(),
                value_size: value.len(),
            })
            .collect();
        let operands = self.look_up(&node["operands"]);
        let results: Vec<_> = types.iter().map(|result| result.as_ptr()).collect();
        let graphs = list(&node["regions"]).iter().map(Graph::build);
        let graphs = graphs.collect::<Result<Vec<_>, _>>()?;
        let regions: Vec<_> = graphs.iter().map(|graph| graph.0.cast_const()).collect();
        let effects = list(&node["effects"]).iter();
        let effects: Vec<_> = effects.map(|effect| self.effect(node, effect)).collect();
        let node = keel_graph_node {
            size: size_of::<keel_graph_node>(),
            op: op.as_ptr(),
            attributes: attributes.as_ptr(),
            attribute_count: attributes.len(),
            operands: operands.as_ptr(),
            operand_count: operands.len(),
            results: results.as_ptr(),
            result_count: results.len(),
            regions: regions.as_ptr(),
            region_count: regions.len(),
            effects: effects.as_ptr(),
            effect_count: effects.len(),
        };
        let mut first = 0;
        // SAFETY: all that the node points to outlives the call.
        ok(unsafe { keel_graph_builder_add_node(self.handle, &node, &mut first) }).map(|()| first)
    }

    fn effect(&self, node: &Value, effect: &Value) -> keel_graph_effect {
        let access = match effect["kind"].as_str() {
            Some("read") => KEEL_GRAPH_READ,
            Some("write") => KEEL_GRAPH_WRITE,
            other => panic!("an effect of kind {other:?}"),
        };
        let resource = &effect["on"];
        let operand = list(&node["operands"]).iter().position(|v| v == resource);
        let (on, index) = match operand {
            Some(index) => (KEEL_GRAPH_ON_OPERAND, index),
            None if resource.is_null() => (KEEL_GRAPH_ON_GLOBAL, 0),
            None => (KEEL_GRAPH_ON_RESULT, number(resource) - self.values.len()),
        };
        let index = index as u32;
        keel_graph_effect { access, on, index }
    }

    fn finish(self, outputs: &Value) -> Result<Graph, String> {
        let (outputs, mut graph) = (self.look_up(outputs), ptr::null_mut());
        // SAFETY: the arguments outlive the call.
        ok(unsafe {
            keel_graph_builder_finish(self.handle, outputs.as_ptr(), outputs.len(), &mut graph)
        })?;
        Ok(Graph(graph))
    }

    fn look_up(&self, values: &Value) -> Vec<keel_graph_value> {
        list(values)
            .iter()
            .map(|v| self.values[number(v)])
            .collect()
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        unsafe { keel_graph_builder_free(self.handle) }
    }
}

/// The attribute `name`, if `node` is an `op` that has that, one result, and nothing else.
fn leaf_attribute<'a>(node: &'a Value, op: &str, name: &str) -> Option<&'a Value> {
    let lengths = ["results", "operands", "regions", "effects"].map(|key| list(&node[key]).len());
    let attributes = node["attrs"].as_object()?;
    let is_leaf = node["op"] == op && lengths == [1, 0, 0, 0] && attributes.len() == 1;
    attributes.get(name).filter(|_| is_leaf)
}

fn from_hex(hex: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).expect("hexadecimal digits");
    (0..hex.len()).step_by(2).map(byte).collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().expect("a list")
}

fn number(value: &Value) -> usize {
    value.as_u64().expect("a value's number") as usize
}

fn c_string(value: &Value) -> CString {
    CString::new(value.as_str().expect("text")).unwrap()
}

fn ok(status: keel_status) -> Result<(), String> {
    match status {
        KEEL_OK => Ok(()),
        // SAFETY: it gives a C string, which is copied at once.
        _ => Err(format!("{:?}", unsafe {
            CStr::from_ptr(keel_last_error())
        })),
    }
}
