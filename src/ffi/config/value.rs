//! Values
//!
//! A `keel_config_value` carries a value of any type into or out of a cell. You fill one in to make
//! or set a cell. Keel fills one in when you call a getter such as `keel_config_get`, and you pass
//! that one to `keel_config_value_clear` when you have finished with it.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::Arc;

use super::object::{Object, ReleaseQueue};
use crate::config::{Kind, Value};
use crate::error::{Result, error};
use crate::ffi::convert::text;
use crate::ffi::foreign::Foreign;
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::library::keel_release;
use crate::text::MAX_SETTINGS_BYTES;

/// The type of a value or of a cell: one of the `KEEL_CONFIG_TYPE_` numbers.
pub type keel_config_type = i32;

/// There is no value. Set this to remove an override; you get it when you read an override that
/// does not exist. It differs from every value, including a NULL object. A cell's global value is
/// never unset.
pub const KEEL_CONFIG_TYPE_UNSET: keel_config_type = 0;
/// The value is a bool in `integer`, where 0 is false. Any other number is true, and reads back as
/// 1.
pub const KEEL_CONFIG_TYPE_BOOL: keel_config_type = 1;
/// The value is an integer in `integer`.
pub const KEEL_CONFIG_TYPE_INT: keel_config_type = 2;
/// The value is a double in `real`.
pub const KEEL_CONFIG_TYPE_DOUBLE: keel_config_type = 3;
/// The value is a string of at most 64 KiB in `string`.
pub const KEEL_CONFIG_TYPE_STRING: keel_config_type = 4;
/// The value is one of the cell's choices, and `integer` is its index among them.
pub const KEEL_CONFIG_TYPE_ENUM: keel_config_type = 5;
/// The value is a pointer of yours in `object`, and `release` is the function that frees it. NULL
/// is a valid object, and Keel treats it like any other.
pub const KEEL_CONFIG_TYPE_OBJECT: keel_config_type = 6;
/// `string` holds text as a person typed it, which Keel parses as the cell's own type. The text may
/// have white space or quotes around it, and a bool or a choice may be in any letter case. Use this
/// type only to set a cell that exists: `keel_config_new` refuses it, and no getter gives it.
pub const KEEL_CONFIG_TYPE_TEXT: keel_config_type = 7;

/// A value that you give to a cell or read from one.
///
/// To give a value, zero the struct, then set `type` and the fields that the type uses. Keel copies
/// a string. It takes over an object if the call succeeds, and calls `release` once it no longer
/// needs the object. Every successful call leads to one call of `release`, even if you give the
/// same pointer twice. If the call fails, the object is still yours.
///
/// When Keel fills in the struct, its string or object stays valid until you pass the struct to
/// `keel_config_value_clear`, even if the cell is changed or freed first. Until then you may also
/// give the struct to any cell. That cell shares the object, so `release` is still called only
/// once.
#[repr(C)]
pub struct keel_config_value {
    /// The value's type, which says which of the other fields are used.
    pub r#type: keel_config_type,
    /// The value of a bool or an int, or the index of an enum's choice.
    pub integer: i64,
    /// The value of a double.
    pub real: f64,
    /// The value of a string, or the text to parse.
    pub string: *const c_char,
    /// The value of an object.
    pub object: *mut c_void,
    /// The function that frees `object`, or NULL. Keel may call it on any thread, and holds no lock
    /// while it does.
    pub release: keel_release,
    /// Keel uses this to keep a string or an object alive. Leave it NULL in a value that you make.
    pub hold: *mut c_void,
}

/// Tells Keel that you have finished with a value that it filled in, and leaves the value unset. Do
/// not use its string or object afterwards. A value of any other type holds nothing, so clearing it
/// is optional. A NULL `value` is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_value_clear(value: *mut keel_config_value) {
    // SAFETY: a non-null `value` is valid, and its `hold` is null or came from `to_c`.
    unsafe {
        if let Some(value) = value.as_mut() {
            free_handle(std::mem::replace(value, to_c(None)).hold.cast::<Value>());
        }
    }
}

pub(super) fn type_of(kind: Kind) -> keel_config_type {
    match kind {
        Kind::Bool => KEEL_CONFIG_TYPE_BOOL,
        Kind::Int => KEEL_CONFIG_TYPE_INT,
        Kind::Double => KEEL_CONFIG_TYPE_DOUBLE,
        Kind::String => KEEL_CONFIG_TYPE_STRING,
        Kind::Enum => KEEL_CONFIG_TYPE_ENUM,
        Kind::Object => KEEL_CONFIG_TYPE_OBJECT,
    }
}

pub(super) fn to_c(value: Option<Value>) -> keel_config_value {
    let mut out = keel_config_value {
        r#type: KEEL_CONFIG_TYPE_UNSET,
        integer: 0,
        real: 0.0,
        string: ptr::null(),
        object: ptr::null_mut(),
        release: None,
        hold: ptr::null_mut(),
    };
    let Some(value) = value else { return out };
    out.r#type = type_of(value.kind());
    match &value {
        Value::Bool(flag) => out.integer = (*flag).into(),
        Value::Int(integer) | Value::Enum(integer) => out.integer = *integer,
        Value::Double(real) => out.real = *real,
        Value::String(string) => {
            out.string = string.as_ptr();
            out.hold = into_handle(value).cast();
        }
        Value::Object(_) => {
            if let Some(object) = object_of(&value) {
                (out.object, out.release) = (object.get(), object.release);
            }
            out.hold = into_handle(value).cast();
        }
    }
    out
}

/// Passes `value` to `store`, and takes over its object if that succeeds. The reference that is
/// kept meanwhile stops another thread from dropping the object before Keel owns it.
pub(super) fn store_and_adopt<R>(
    value: Option<Value>,
    store: impl FnOnce(Option<Value>) -> Result<R>,
) -> Result<R> {
    let stored = store(value.clone())?;
    if let Some(object) = value.as_ref().and_then(object_of) {
        object.adopt();
    }
    Ok(stored)
}

/// # Safety
/// `value` is valid as its type's comment says.
pub(super) unsafe fn from_c(
    value: &keel_config_value,
    queue: Option<&Arc<ReleaseQueue>>,
) -> Result<Option<Value>> {
    Ok(Some(match value.r#type {
        KEEL_CONFIG_TYPE_UNSET => return Ok(None),
        KEEL_CONFIG_TYPE_BOOL => Value::Bool(value.integer != 0),
        KEEL_CONFIG_TYPE_INT => Value::Int(value.integer),
        KEEL_CONFIG_TYPE_DOUBLE => Value::Double(value.real),
        // SAFETY: the caller's promise.
        KEEL_CONFIG_TYPE_STRING => Value::string(unsafe { string_of(value) }?)?,
        KEEL_CONFIG_TYPE_ENUM => Value::Enum(value.integer),
        KEEL_CONFIG_TYPE_OBJECT => {
            // SAFETY: a non-null `hold` came from `to_c` and has not been cleared.
            let held = unsafe { value.hold.cast::<Value>().as_ref() };
            let is_unchanged =
                |held: &&Value| object_of(held).is_none_or(|held| held.get() == value.object);
            held.filter(is_unchanged).cloned().unwrap_or_else(|| {
                let data = Foreign::offered(value.object, value.release);
                Value::Object(Arc::new(Object::new(data, queue)))
            })
        }
        KEEL_CONFIG_TYPE_TEXT => {
            return Err(error!(
                Argument,
                "the initial value fixes the cell's type, so it cannot be text to parse"
            ));
        }
        other => {
            return Err(error!(
                Argument,
                "value.type is {other}; expected a KEEL_CONFIG_TYPE_ number"
            ));
        }
    }))
}

pub(super) fn refuse_unset(value: Option<Value>) -> Result<Value> {
    value.ok_or_else(|| error!(Argument, "value is unset, which only an override can be"))
}

pub(super) unsafe fn string_of(value: &keel_config_value) -> Result<&str> {
    // SAFETY: the caller promises that `string` is null or a C string.
    unsafe { text(value.string, "value.string", MAX_SETTINGS_BYTES) }
}

pub(super) fn object_of(value: &Value) -> Option<&Foreign> {
    match value {
        Value::Object(object) => Some(&object.downcast_ref::<Object>()?.foreign),
        _ => None,
    }
}
