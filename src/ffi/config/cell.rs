//! Making, finding and describing cells.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::sync::Arc;

use super::object::{Object, Released};
use super::value::{
    KEEL_CONFIG_TYPE_UNSET, adopting, from_c, global, keel_config_type, keel_config_value,
    keel_config_value_clear, to_c, type_of,
};
use crate::config::{self, Config, Definition, MAX_CHOICES, Validator};
use crate::error::{Result, error};
use crate::ffi::convert::{
    array, long_text, optional_text, output, reference, sized_options, text,
};
use crate::ffi::foreign::Foreign;
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::library::keel_release;
use crate::ffi::status::{call_back, guard_allocating, keel_status};
use crate::sys::memory;
use crate::text::{MAX_NAME_BYTES, MAX_SETTINGS_BYTES};

/// A setting: a cell with a name, a type, one global value and at most one override in each thread.
pub struct keel_config {
    pub(super) cell: Config,
    pub(super) released: Option<Arc<Released>>,
}

/// Makes the cell an option: keel_config_find() and keel_config_list() know it, and its name must
/// be one word that no other option has.
pub const KEEL_CONFIG_REGISTER: u64 = 1;
/// For a language that cannot be called on every thread: a non-NULL object that is given through
/// this handle without a `release` goes to keel_config_next_released() when its time comes.
pub const KEEL_CONFIG_QUEUE_RELEASES: u64 = 2;

/// Returns non-zero to refuse `value`, which has the cell's type. It must not keep, store or clear
/// it. It runs under no lock on the thread that sets, so on several at once.
pub type keel_config_validator =
    Option<unsafe extern "C" fn(value: *const keel_config_value, data: *mut c_void) -> c_int>;

/// What a cell may have besides a name and a value.
#[repr(C)]
pub struct keel_config_options {
    /// `sizeof(keel_config_options)`.
    pub size: usize,
    /// `KEEL_CONFIG_REGISTER` and `KEEL_CONFIG_QUEUE_RELEASES`, joined with `|`.
    pub flags: u64,
    /// What the setting means, in at most 64 KiB.
    pub help: *const c_char,
    /// An environment variable, read once by keel_config_new(), whose text replaces the initial
    /// value. Blank counts as unset; a bad value gets one line on stderr and is ignored.
    pub env: *const c_char,
    /// An enum's names, which must differ by more than letter case.
    pub choices: *const *const c_char,
    /// How many choices there are, at most 4,096.
    pub choice_count: usize,
    /// Sees each value before it is stored, the initial one included.
    pub validator: keel_config_validator,
    /// Passed to `validator`.
    pub validator_data: *mut c_void,
    /// Called on `validator_data` when the cell goes, unless keel_config_new() failed.
    pub validator_release: keel_release,
}

/// Makes a cell whose type and global value are those of `value`. The name, of at most 4 KiB, is
/// only a label unless the cell is registered: two cells of one name are independent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_new(
    name: *const c_char,
    value: *const keel_config_value,
    options: *const keel_config_options,
    config: *mut *mut keel_config,
) -> keel_status {
    // SAFETY: the module's contract.
    guard_allocating(|| unsafe {
        let out = output(config, "config")?;
        let name = text(name, "name", MAX_NAME_BYTES)?;
        let options = sized_options(options, "options")?;
        let unknown = options.flags & !(KEEL_CONFIG_REGISTER | KEEL_CONFIG_QUEUE_RELEASES);
        if unknown != 0 {
            return Err(error!(
                Argument,
                "options.flags has the unknown bits {unknown:#x}"
            ));
        }
        let choices = choices_of(&options)?;
        memory::check_room_for(choices.iter().map(|choice| 3 * choice.len() + 256).sum())?;
        let data = Foreign::offered(options.validator_data, options.validator_release);
        let data = Arc::new(Object::new(data, None));
        let definition = Definition {
            register: options.flags & KEEL_CONFIG_REGISTER != 0,
            help: optional_text(options.help, "options.help", MAX_SETTINGS_BYTES)?.unwrap_or(""),
            env: optional_text(options.env, "options.env", MAX_NAME_BYTES)?,
            choices: &choices,
            validator: Some(validator(options.validator, Arc::clone(&data))),
        };
        let queues = options.flags & KEEL_CONFIG_QUEUE_RELEASES != 0;
        let released = queues.then(|| Arc::new(Released::new()));
        let value = from_c(reference(value, "value")?, released.as_ref())?;
        let cell = adopting(value, |value| {
            Config::define(name, global(value)?, definition)
        })?;
        data.foreign.adopt();
        out.write(into_handle(keel_config { cell, released }));
        Ok(())
    })
}

/// Frees a handle. With its last handle and scope a cell goes, and with it its name as an option,
/// its global value and the calling thread's override. Another thread's override is released when
/// that thread next changes any override, or exits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_free(config: *mut keel_config) {
    // SAFETY: the module's contract.
    unsafe { free_handle(config) }
}

/// Gives a new handle to the option of that name, for you to free. Padding, quotes, letter case and
/// `-` for `_` make no difference.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_find(
    name: *const c_char,
    config: *mut *mut keel_config,
) -> keel_status {
    // SAFETY: the module's contract.
    guard_allocating(|| unsafe {
        let out = output(config, "config")?;
        out.write(into_handle(keel_config {
            cell: config::find_option(text(name, "name", MAX_NAME_BYTES)?)?,
            released: None,
        }));
        Ok(())
    })
}

/// Gives the names of all options in alphabetical order, each followed by a newline.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_list(names: *mut *mut c_char) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the module's contract.
        let out = unsafe { output(names, "names") }?;
        out.write(long_text(config::option_lines())?);
        Ok(())
    })
}

/// The cell's name, borrowed for as long as the handle lives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_name(config: *const keel_config) -> *const c_char {
    // SAFETY: the module's contract.
    unsafe { config.as_ref() }.map_or(ptr::null(), |config| config.cell.name().as_ptr())
}

/// The cell's help text or "", borrowed for as long as the handle lives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_help(config: *const keel_config) -> *const c_char {
    // SAFETY: the module's contract.
    unsafe { config.as_ref() }.map_or(ptr::null(), |config| config.cell.help().as_ptr())
}

/// The type of the cell's values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_type_of(config: *const keel_config) -> keel_config_type {
    // SAFETY: the module's contract.
    unsafe { config.as_ref() }.map_or(KEEL_CONFIG_TYPE_UNSET, |config| type_of(config.cell.kind()))
}

/// The name of an enum's choice, borrowed for as long as the handle lives; NULL past the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_choice(
    config: *const keel_config,
    index: usize,
) -> *const c_char {
    // SAFETY: the module's contract.
    let choice = unsafe { config.as_ref() }.and_then(|config| config.cell.choices().get(index));
    choice.map_or(ptr::null(), |choice| choice.as_ptr())
}

/// Hands back an object that Keel has finished with, or NULL if none is waiting; see
/// `KEEL_CONFIG_QUEUE_RELEASES`. Freeing the handle forgets those not yet handed back, and a forked
/// child forgets those that were waiting.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_next_released(config: *const keel_config) -> *mut c_void {
    // SAFETY: the module's contract.
    let object = unsafe { config.as_ref() }.and_then(|config| config.released.as_ref()?.pop());
    object.unwrap_or(ptr::null_mut())
}

unsafe fn choices_of(options: &keel_config_options) -> Result<Vec<&str>> {
    let count = options.choice_count;
    // SAFETY: the caller promises that `choices` is null or holds that many C strings.
    unsafe {
        array(options.choices, count, "options.choices", MAX_CHOICES)?
            .iter()
            .map(|&choice| text(choice, "a choice", MAX_NAME_BYTES))
            .collect()
    }
}

/// It owns `data` even if there is no callback.
fn validator(callback: keel_config_validator, data: Arc<Object>) -> Validator {
    Box::new(move |value| {
        let Some(callback) = callback else {
            return Ok(());
        };
        let mut value = to_c(Some(value.clone()));
        // SAFETY: C gave this callback for this data.
        let verdict = call_back(|| unsafe { callback(&value, data.foreign.get()) });
        // SAFETY: it came from `to_c`.
        unsafe { keel_config_value_clear(&mut value) };
        verdict.map_err(|failure| match (failure.code, failure.message.as_str()) {
            (code, "") => error!(Callback, "the validator refused the value with code {code}"),
            (_, message) => error!(Callback, "{message}"),
        })
    })
}
