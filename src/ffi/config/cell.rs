//! Making and finding cells
//!
//! `keel_config_new` makes a cell and gives you a handle to it. A cell that you register is called
//! an option: other code can look it up by name with `keel_config_find`, for example to set it from
//! a command line. The other calls here list the options and describe a cell.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::sync::Arc;

use super::object::{Object, ReleaseQueue};
use super::value::{
    KEEL_CONFIG_TYPE_TEXT, KEEL_CONFIG_TYPE_UNSET, from_c, keel_config_type, keel_config_value,
    keel_config_value_clear, refuse_unset, store_and_adopt, string_of, to_c, type_of,
};
use crate::config::{self, Config, Definition, MAX_CHOICES, Validator, Value};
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

/// A handle to a cell. A cell is one setting: it has a name, a type, one global value and at most
/// one override in each thread.
pub struct keel_config {
    pub(super) cell: Config,
    pub(super) released: Option<Arc<ReleaseQueue>>,
}

/// A flag that registers the cell as an option, so that `keel_config_find` finds it and
/// `keel_config_list` lists it. Its name must be one word without quotes. If another option has
/// that name, as `keel_config_find` compares names, `keel_config_new` fails with
/// `KEEL_ERROR_CONFLICT`.
pub const KEEL_CONFIG_REGISTER: u64 = 1;
/// A flag that lets you choose when and on which thread your objects are freed. Keel calls an
/// object's `release` on whichever thread uses the object last, which some language runtimes do not
/// allow. With this flag, give your objects with a NULL `release`. When Keel no longer needs such
/// an object it puts it in a queue, and you collect it with `keel_config_next_released`.
///
/// The flag covers only objects that you give through the handle from `keel_config_new`, including
/// the initial value. A NULL object is never queued, and neither is one that has a `release`.
pub const KEEL_CONFIG_QUEUE_RELEASES: u64 = 2;
/// A flag that makes the option's value part of the text that `keel_config_cache_key` gives. It needs
/// `KEEL_CONFIG_REGISTER` too. An object cell cannot have it, because an object has no form that is
/// the same in another process.
pub const KEEL_CONFIG_IN_CACHE_KEY: u64 = 4;

/// Checks a value before a cell stores it. Return 0 to accept the value. Return non-zero to refuse
/// it, and the call that gave the value fails with `KEEL_ERROR_CALLBACK`.
///
/// `value` has the cell's type, and is borrowed until you return: do not keep it, store it in a
/// cell or clear it. The validator runs on the thread that sets the value and Keel holds no lock
/// meanwhile, so it may run on several threads at once.
pub type keel_config_validator =
    Option<unsafe extern "C" fn(value: *const keel_config_value, data: *mut c_void) -> c_int>;

/// The options of `keel_config_new`.
#[repr(C)]
pub struct keel_config_options {
    /// `sizeof(keel_config_options)`.
    pub size: usize,
    /// Any of `KEEL_CONFIG_REGISTER`, `KEEL_CONFIG_QUEUE_RELEASES` and `KEEL_CONFIG_IN_CACHE_KEY`,
    /// joined with `|`.
    pub flags: u64,
    /// Text of at most 64 KiB that says what the setting means, or NULL.
    pub help: *const c_char,
    /// The name of an environment variable, or NULL. `keel_config_new` reads the variable once, and
    /// its value replaces the initial value. A blank variable counts as unset. If its value does
    /// not parse or the validator refuses it, Keel prints one line on stderr and keeps the initial
    /// value. An object cell cannot have a variable.
    pub env: *const c_char,
    /// The names of an enum's choices, which must differ by more than letter case. An enum needs at
    /// least one, and no other type may have any.
    pub choices: *const *const c_char,
    /// How many choices there are, at most 4,096.
    pub choice_count: usize,
    /// A function that checks each value before the cell stores it, including the initial value. It
    /// may be NULL.
    pub validator: keel_config_validator,
    /// Keel passes this to `validator` as `data`.
    pub validator_data: *mut c_void,
    /// A function that Keel calls on `validator_data` when the cell is destroyed, or NULL. If
    /// `keel_config_new` fails, it is not called and the data is still yours.
    pub validator_release: keel_release,
}

/// Makes a cell, and gives a handle to it that you free with `keel_config_free`. `value` becomes
/// the cell's global value and fixes its type, so it cannot be unset or text to parse. `options`
/// may be NULL.
///
/// `name` has at most 4 KiB. Unless you register the cell, the name is only a label, and two cells
/// with the same name are independent.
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
        let known = KEEL_CONFIG_REGISTER | KEEL_CONFIG_QUEUE_RELEASES | KEEL_CONFIG_IN_CACHE_KEY;
        let unknown = options.flags & !known;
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
            in_cache_key: options.flags & KEEL_CONFIG_IN_CACHE_KEY != 0,
            help: optional_text(options.help, "options.help", MAX_SETTINGS_BYTES)?.unwrap_or(""),
            env: optional_text(options.env, "options.env", MAX_NAME_BYTES)?,
            choices: &choices,
            validator: Some(validator(options.validator, Arc::clone(&data))),
        };
        let queues = options.flags & KEEL_CONFIG_QUEUE_RELEASES != 0;
        let released = queues.then(|| Arc::new(ReleaseQueue::new()));
        let value = from_c(reference(value, "value")?, released.as_ref())?;
        let cell = store_and_adopt(value, |value| {
            Config::define(name, refuse_unset(value)?, definition)
        })?;
        data.foreign.adopt();
        out.write(into_handle(keel_config { cell, released }));
        Ok(())
    })
}

/// Frees a handle. The cell is destroyed once all of its handles and scopes have been freed. Keel
/// then releases its global value and the calling thread's override, and if it was an option, its
/// name can be used again. Another thread's override of the cell is released when that thread next
/// changes any override, or when it exits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_free(config: *mut keel_config) {
    // SAFETY: the module's contract.
    unsafe { free_handle(config) }
}

/// Looks up an option by name, and gives a new handle to it that you free with `keel_config_free`.
/// The lookup ignores letter case and any white space or quotes around the name, and treats `-` as
/// `_`. It fails with `KEEL_ERROR_NOT_FOUND` if there is no such option.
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

/// Gives the names of all options in alphabetical order, each followed by a newline. Free the text
/// with `keel_text_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_list(names: *mut *mut c_char) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the module's contract.
        let out = unsafe { output(names, "names") }?;
        let names = config::for_each_option(|f, it| writeln!(f, "{}", it.name().to_string_lossy()));
        out.write(long_text(names)?);
        Ok(())
    })
}

/// Gives text that stands for the settings in force, to use as part of a compile cache's key. Free
/// it with `keel_text_free`. It has a line for each option that was made with
/// `KEEL_CONFIG_IN_CACHE_KEY`, in alphabetical order, with the value that the calling thread reads.
///
/// Two keys are the same text exactly when their options have the same names, types and bits. That
/// holds between processes and between releases. If another thread changes options meanwhile, the
/// key may have some of its changes and not others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_cache_key(key: *mut *mut c_char) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the module's contract.
        let out = unsafe { output(key, "key") }?;
        out.write(long_text(config::cache_key_lines())?);
        Ok(())
    })
}

/// Returns the cell's name, which is valid until you free the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_name(config: *const keel_config) -> *const c_char {
    // SAFETY: the module's contract.
    unsafe { config.as_ref() }.map_or(ptr::null(), |config| config.cell.name().as_ptr())
}

/// Returns the cell's help text, or "" if it has none. The text is valid until you free the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_help(config: *const keel_config) -> *const c_char {
    // SAFETY: the module's contract.
    unsafe { config.as_ref() }.map_or(ptr::null(), |config| config.cell.help().as_ptr())
}

/// Returns the type of the cell's values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_type_of(config: *const keel_config) -> keel_config_type {
    // SAFETY: the module's contract.
    unsafe { config.as_ref() }.map_or(KEEL_CONFIG_TYPE_UNSET, |config| type_of(config.cell.kind()))
}

/// Returns the name of an enum's choice number `index`, counting from 0, or NULL if the cell has no
/// such choice. The name is valid until you free the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_choice(
    config: *const keel_config,
    index: usize,
) -> *const c_char {
    // SAFETY: the module's contract.
    let choice = unsafe { config.as_ref() }.and_then(|config| config.cell.choices().get(index));
    choice.map_or(ptr::null(), |choice| choice.as_ptr())
}

/// Takes one object out of the queue that `KEEL_CONFIG_QUEUE_RELEASES` describes, and returns it
/// for you to free. Returns NULL if the queue is empty, or if this handle was not made with that
/// flag.
///
/// Once you free the handle, you cannot collect the objects that are still queued or still in use.
/// In a forked child the queue starts empty, so the child never gets the objects that were waiting
/// in the parent.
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

/// Wraps C's callback. The result keeps `data` alive even if there is no callback, so that the data
/// is released with the cell.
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

/// Converts C's value and passes it to `store`. Keel takes over an object only if `store` succeeds.
///
/// # Safety
/// `value` is null or valid as its type's comment says.
pub(super) unsafe fn store_from_c<R>(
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
    store_and_adopt(value, store)
}
