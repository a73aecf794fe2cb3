//! Device names and picks, as recorded from TensorFlow.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;

use keel::ffi::device::*;
use keel::ffi::library::keel_text_free;
use keel::ffi::status::{KEEL_ERROR_ARGUMENT, KEEL_ERROR_CONFLICT, KEEL_OK};
use keel::ffi::status::{keel_last_error, keel_status};
use serde_json::{Value, json};

struct Refusal {
    /// In the words of the case files.
    reason: String,
    message: String,
}

type Outcome<T = Value> = Result<T, Refusal>;

pub fn check(case: &Value) -> Result<(), String> {
    let inputs = &case["inputs"];
    let outcome = match case["op"].as_str() {
        Some("parse") => parse(&inputs["name"]).and_then(|name| describe(&name)),
        Some("is_specification") => relate(inputs, keel_device_name_is_specification),
        Some("compatible") => relate(inputs, keel_device_name_is_compatible),
        Some("merge") => merge(inputs),
        Some("pick") => pick_in_both_orders(inputs)?,
        _ => return Err(format!("unknown op {}", case["op"])),
    };
    let answer = outcome.as_ref().map_or(json!("error"), Value::clone);
    // Where TensorFlow's answer depends on the order, Keel's one answer must be among them.
    let accepted = match case["answers"].as_array() {
        Some(answers) if case["kind"] == "order" => answers,
        _ => std::slice::from_ref(&case["expect"]),
    };
    match (outcome, case["reason"].as_str()) {
        (Ok(_), _) if !accepted.contains(&answer) => {
            Err(format!("{inputs} gave {answer}, not {}", json!(accepted)))
        }
        (Err(refusal), _) if !accepted.contains(&answer) => {
            Err(format!("{inputs} was refused: {}", refusal.message))
        }
        (Err(refusal), Some(reason)) if refusal.reason != reason => Err(format!(
            "{inputs} failed with {}, not {reason}",
            refusal.reason
        )),
        _ => Ok(()),
    }
}

struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from Keel, and the function is the one that frees it.
        unsafe { self.1(self.0) }
    }
}

/// Copies a C string that Keel gave; NULL is `None`.
fn copy(text: *const c_char) -> Option<String> {
    // SAFETY: see above.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str().unwrap().to_owned())
}

/// Makes a call that has one output.
fn call<T>(export: impl FnOnce(*mut T) -> keel_status) -> Outcome<T> {
    let mut out = MaybeUninit::uninit();
    let status = export(out.as_mut_ptr());
    if status == KEEL_OK {
        // SAFETY: a call that succeeds writes its output.
        return Ok(unsafe { out.assume_init() });
    }
    let message = copy(keel_last_error()).unwrap();
    let field = ["job", "replica", "task", "type", "index"]
        .into_iter()
        .find(|field| message.contains(&format!(": the {field} is ")));
    let reason = match (status, field) {
        (KEEL_ERROR_ARGUMENT, _) => "bad_name".to_owned(),
        (KEEL_ERROR_CONFLICT, Some(field)) => field.to_owned(),
        _ => format!("status {status}"),
    };
    Err(Refusal { reason, message })
}

/// No C string can hold a NUL, so such a name goes to the parser behind the C API, to be refused.
fn c_text(name: &Value) -> Outcome<CString> {
    let name = name.as_str().unwrap();
    CString::new(name).map_err(|_| Refusal {
        reason: "bad_name".to_owned(),
        message: name
            .parse::<keel::device::DeviceName>()
            .unwrap_err()
            .to_string(),
    })
}

fn parse(name: &Value) -> Outcome<Owned<keel_device_name>> {
    let text = c_text(name)?;
    // SAFETY: the arguments are valid.
    let name = call(|out| unsafe { keel_device_name_parse(text.as_ptr(), out) })?;
    Ok(Owned(name, keel_device_name_free))
}

fn describe(name: &Owned<keel_device_name>) -> Outcome {
    // SAFETY: the arguments are valid.
    let (fields, canonical) = unsafe {
        (
            call(|out| keel_device_name_fields(name.0, out))?,
            Owned(
                call(|out| keel_device_name_to_string(name.0, out))?,
                keel_text_free,
            ),
        )
    };
    let number = |number: i32| (number != -1).then_some(number);
    Ok(json!({
        "job": copy(fields.job),
        "replica": number(fields.replica),
        "task": number(fields.task),
        "type": copy(fields.r#type),
        "index": number(fields.index),
        "canonical": copy(canonical.0),
    }))
}

fn relate(
    inputs: &Value,
    relation: unsafe extern "C" fn(*const keel_device_name, *const keel_device_name) -> bool,
) -> Outcome {
    let (a, b) = (parse(&inputs["a"])?, parse(&inputs["b"])?);
    // SAFETY: the arguments are valid.
    Ok(json!(unsafe { relation(a.0, b.0) }))
}

fn merge(inputs: &Value) -> Outcome {
    let (a, b) = (parse(&inputs["a"])?, parse(&inputs["b"])?);
    let soft = inputs["soft"].as_bool().unwrap();
    // SAFETY: the arguments are valid.
    let merged = call(|out| unsafe { keel_device_name_merge(a.0, b.0, soft, out) })?;
    describe(&Owned(merged, keel_device_name_free))
}

fn pick_in_both_orders(inputs: &Value) -> Result<Outcome, String> {
    let names = inputs["names"].as_array().unwrap();
    let allow_mixing = inputs["allow_mixing"].as_bool().unwrap();
    let listed = pick(names.iter(), allow_mixing);
    let reversed = pick(names.iter().rev(), allow_mixing);
    match (&listed, &reversed) {
        (Ok(a), Ok(b)) if a == b => Ok(listed),
        (Err(a), Err(b)) if a.reason == b.reason => Ok(listed),
        _ => Err(format!("{inputs} has another outcome in reverse order")),
    }
}

fn pick<'a>(names: impl Iterator<Item = &'a Value>, allow_mixing: bool) -> Outcome {
    // SAFETY: the arguments are valid, and the handles live to the end.
    unsafe {
        let cache = Owned(
            call(|out| keel_device_cache_new(out))?,
            keel_device_cache_free,
        );
        let set = Owned(
            call(|out| keel_device_set_new(cache.0, out))?,
            keel_device_set_free,
        );
        for name in names {
            let text = c_text(name)?;
            let id = call(|out| keel_device_cache_intern(cache.0, text.as_ptr(), out))?;
            assert_eq!(keel_device_set_insert(set.0, id), KEEL_OK);
        }
        let maybe = call(|out| keel_device_set_maybe_pick(set.0, allow_mixing, out))?;
        let picked = call(|out| keel_device_set_pick(set.0, allow_mixing, out));
        assert_eq!(maybe.device, *picked.as_ref().unwrap_or(&KEEL_DEVICE_NONE));
        let id = picked.map_err(|refusal| Refusal {
            reason: reason_name(maybe.reason).to_owned(),
            ..refusal
        })?;
        Ok(json!(copy(call(|out| keel_device_cache_text(
            cache.0, id, out
        ))?)))
    }
}

fn reason_name(reason: keel_device_pick_reason) -> &'static str {
    match reason {
        KEEL_DEVICE_PICK_EMPTY_SET => "empty_set",
        KEEL_DEVICE_PICK_MULTIPLE_CPU => "multiple_cpu",
        KEEL_DEVICE_PICK_MULTIPLE_GPU => "multiple_gpu",
        KEEL_DEVICE_PICK_MULTIPLE_UNKNOWN => "multiple_unknown",
        KEEL_DEVICE_PICK_UNKNOWN_AND_GPU => "unknown_and_gpu",
        KEEL_DEVICE_PICK_UNKNOWN_AND_CPU => "unknown_and_cpu",
        _ => panic!("a failed pick has the reason {reason}"),
    }
}
