//! PyTorch's answers for sequences of settings strings.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr;

use keel::ffi::allocator::hooks::*;
use keel::ffi::allocator::settings::*;
use keel::ffi::allocator::values::*;
use keel::ffi::library::keel_text_free;
use keel::ffi::status::{KEEL_ERROR_INTERNAL, KEEL_OK, keel_last_error};
use serde_json::{Value, json};

const DEVICE_KEY: &CStr = c"device_specific_option_mb";

/// The back end that the cases were recorded with. It has one size, kept when omitted.
#[derive(Default)]
struct Device {
    bytes: Cell<u64>,
    pending: Cell<u64>,
}

unsafe extern "C" fn parse(tokens: *const keel_allocator_tokens<'_>, data: *mut c_void) -> c_int {
    // SAFETY: `data` is the `Device`, and `tokens` is live during this call.
    unsafe {
        let device = &*data.cast::<Device>();
        device.pending.set(device.bytes.get());
        let (mut key, mut last, mut mebibytes) = (0, 0, 0);
        while key < keel_allocator_tokens_count(tokens) {
            if keel_allocator_tokens_equals(tokens, key, DEVICE_KEY.as_ptr()) {
                match keel_allocator_tokens_uint64(tokens, key + 2, &mut mebibytes) {
                    KEEL_OK => device.pending.set(mebibytes.min(u64::MAX >> 20) << 20),
                    status => return status,
                }
            }
            assert_eq!(keel_allocator_tokens_skip_key(tokens, key, &mut last), 0);
            key = last + 2;
        }
    }
    KEEL_OK
}

unsafe extern "C" fn finish(applied: bool, data: *mut c_void) {
    // SAFETY: `data` is the `Device`.
    let device = unsafe { &*data.cast::<Device>() };
    if applied {
        device.bytes.set(device.pending.get());
    }
}

/// Fresh settings with the back end registered.
struct Subject<'a> {
    allocator: *mut keel_allocator,
    device: &'a Device,
}

impl<'a> Subject<'a> {
    fn new(device: &'a Device) -> Self {
        let keys = [DEVICE_KEY.as_ptr()];
        let hook = keel_allocator_hook {
            size: size_of::<keel_allocator_hook>(),
            keys: keys.as_ptr(),
            key_count: keys.len(),
            parse: Some(parse),
            finish: Some(finish),
            release: None,
            data: ptr::from_ref(device).cast_mut().cast(),
        };
        let mut allocator = ptr::null_mut();
        // SAFETY: `device` outlives the settings.
        unsafe {
            assert_eq!(keel_allocator_new(&mut allocator), KEEL_OK);
            assert_eq!(keel_allocator_register(allocator, &hook), KEEL_OK);
        }
        Self { allocator, device }
    }

    fn apply(&self, text: &str) -> Result<(), String> {
        let text = CString::new(text).unwrap();
        // SAFETY: the handle is live, and both texts are C strings.
        let (status, message) = unsafe {
            let status = keel_allocator_apply(self.allocator, text.as_ptr());
            (status, CStr::from_ptr(keel_last_error()).to_string_lossy())
        };
        assert_ne!(status, KEEL_ERROR_INTERNAL, "{text:?}: {message}");
        (status == KEEL_OK).then_some(()).ok_or(message.into())
    }

    fn state(&self) -> Value {
        let allocator = self.allocator;
        // SAFETY: the handle is live, and the text is freed after its last use.
        unsafe {
            let size = |key| keel_allocator_get_uint64(allocator, key);
            let flag = |key| keel_allocator_get_bool(allocator, key);
            let slots = (20..36).map(|log| keel_allocator_get_divisions(allocator, 1 << log));
            let mut last = ptr::null_mut();
            assert_eq!(keel_allocator_last_applied(allocator, &mut last), KEEL_OK);
            let state = json!({
                "large_segment_size": size(KEEL_ALLOCATOR_LARGE_SEGMENT_SIZE),
                "max_split_size": size(KEEL_ALLOCATOR_MAX_SPLIT_SIZE),
                "max_non_split_rounding_size": size(KEEL_ALLOCATOR_MAX_NON_SPLIT_ROUNDING_SIZE),
                "pinned_max_round_threshold": size(KEEL_ALLOCATOR_PINNED_MAX_ROUND_THRESHOLD),
                "pinned_max_cached_size": size(KEEL_ALLOCATOR_PINNED_MAX_CACHED_SIZE),
                "device_specific_option": self.device.bytes.get(),
                "garbage_collection_threshold":
                    keel_allocator_get_double(allocator, KEEL_ALLOCATOR_GARBAGE_COLLECTION_THRESHOLD),
                "roundup_power2_divisions": slots.collect::<Vec<_>>(),
                "expandable_segments": flag(KEEL_ALLOCATOR_EXPANDABLE_SEGMENTS),
                "pinned_use_background_threads": flag(KEEL_ALLOCATOR_PINNED_USE_BACKGROUND_THREADS),
                "last_settings": CStr::from_ptr(last).to_str().unwrap(),
            });
            keel_text_free(last);
            state
        }
    }
}

impl Drop for Subject<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        unsafe { keel_allocator_free(self.allocator) };
    }
}

pub fn check(case: &Value) -> Result<(), String> {
    let device = Device::default();
    let subject = Subject::new(&device);
    let steps = case["steps"].as_array().filter(|steps| !steps.is_empty());
    for step in steps.ok_or("it has no steps")? {
        let text = step["text"].as_str().ok_or("a step has no text")?;
        let mut expected = step["expect"].clone();
        if expected == "error" {
            expected = subject.state();
            if subject.apply(text).is_ok() {
                return Err(format!("{text:?} was accepted"));
            }
        } else {
            let refused = |message| format!("{text:?} was refused: {message}");
            subject.apply(text).map_err(refused)?;
            // PyTorch was given the clean string, but Keel keeps what was typed.
            if step["clean"].is_string() {
                expected["last_settings"] = text.into();
            }
            // JSON may write a whole double as an integer.
            let threshold = &mut expected["garbage_collection_threshold"];
            *threshold = threshold.as_f64().into();
        }
        let state = subject.state();
        if state != expected {
            return Err(format!("{text:?} left {state}, not {expected}"));
        }
    }
    Ok(())
}
