//! Values as C sees them.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::Arc;

use super::cell::keel_config;
use super::object::{Object, Released};
use crate::config::{Kind, Value};
use crate::error::{Result, error};
use crate::ffi::convert::{reference, text};
use crate::ffi::foreign::Foreign;
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::library::keel_release;
use crate::text::MAX_SETTINGS_BYTES;

/// One of the `KEEL_CONFIG_TYPE_` numbers.
pub type keel_config_type = i32;

/// No override. It differs from every value, and a cell's global value is never unset.
pub const KEEL_CONFIG_TYPE_UNSET: keel_config_type = 0;
/// `integer` is 0 for false. Anything else is true, and comes back as 1.
pub const KEEL_CONFIG_TYPE_BOOL: keel_config_type = 1;
/// The value is in `integer`.
pub const KEEL_CONFIG_TYPE_INT: keel_config_type = 2;
/// The value is in `real`.
pub const KEEL_CONFIG_TYPE_DOUBLE: keel_config_type = 3;
/// The value is in `string`, and is at most 64 KiB.
pub const KEEL_CONFIG_TYPE_STRING: keel_config_type = 4;
/// `integer` is an index into the cell's choices.
pub const KEEL_CONFIG_TYPE_ENUM: keel_config_type = 5;
/// The value is `object`, with its `release`. NULL is an object like any other.
pub const KEEL_CONFIG_TYPE_OBJECT: keel_config_type = 6;
/// For setting only: `string` is text as a person typed it, to be read as the cell's own type. It
/// may be padded or quoted, and a bool or a choice may be in any letter case.
pub const KEEL_CONFIG_TYPE_TEXT: keel_config_type = 7;

/// A setting's value.
///
/// To give one, zero it, then set `type` and that type's fields. Keel copies a string. It owns an
/// object once the call succeeds, and calls `release` once for each such call.
///
/// One that Keel filled in keeps its string or object valid, whatever happens to the cell, until
/// you pass it to keel_config_value_clear(). Meanwhile you may give it to any cell, which then
/// shares the object instead of owning it a second time.
#[repr(C)]
pub struct keel_config_value {
    /// Says which fields count.
    pub r#type: keel_config_type,
    /// A bool, an int or an enum's index.
    pub integer: i64,
    /// A double.
    pub real: f64,
    /// A string, or text to parse.
    pub string: *const c_char,
    /// An object.
    pub object: *mut c_void,
    /// Frees `object`, under no lock. It may be NULL.
    pub release: keel_release,
    /// Keel's own; NULL in a value that you make.
    pub hold: *mut c_void,
}

/// Lets go of a value that Keel filled in, and leaves it unset. Only strings and objects need it.
/// NULL is ignored.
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
            if let Some(object) = foreign(&value) {
                (out.object, out.release) = (object.get(), object.release);
            }
            out.hold = into_handle(value).cast();
        }
    }
    out
}

/// Passes C's value to `store`, and takes over its object only if that succeeds.
///
/// # Safety
/// `value` is null or valid as its type's comment says.
pub(super) unsafe fn give<R>(
    config: &keel_config,
    value: *const keel_config_value,
    store: impl FnOnce(Option<Value>) -> Result<R>,
) -> Result<R> {
    // SAFETY: the caller's promise.
    let value = unsafe {
        let value = reference(value, "value")?;
        if value.r#type == KEEL_CONFIG_TYPE_TEXT {
            Some(config.cell.parse(string_of(value)?)?)
        } else {
            from_c(value, config.released.as_ref())?
        }
    };
    adopting(value, store)
}

/// Keeps a reference while `store` runs, so the object outlives it however soon it is replaced.
pub(super) fn adopting<R>(
    value: Option<Value>,
    store: impl FnOnce(Option<Value>) -> Result<R>,
) -> Result<R> {
    let stored = store(value.clone())?;
    if let Some(object) = value.as_ref().and_then(foreign) {
        object.adopt();
    }
    Ok(stored)
}

/// # Safety
/// `value` is valid as its type's comment says.
pub(super) unsafe fn from_c(
    value: &keel_config_value,
    queue: Option<&Arc<Released>>,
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
                |held: &&Value| foreign(held).is_none_or(|held| held.get() == value.object);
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

pub(super) fn global(value: Option<Value>) -> Result<Value> {
    value.ok_or_else(|| error!(Argument, "value is unset, which only an override can be"))
}

unsafe fn string_of(value: &keel_config_value) -> Result<&str> {
    // SAFETY: the caller promises that `string` is null or a C string.
    unsafe { text(value.string, "value.string", MAX_SETTINGS_BYTES) }
}

pub(super) fn foreign(value: &Value) -> Option<&Foreign> {
    match value {
        Value::Object(object) => Some(&object.downcast_ref::<Object>()?.foreign),
        _ => None,
    }
}
