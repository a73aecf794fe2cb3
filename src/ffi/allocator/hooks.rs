//! Adding a back end's keys
//!
//! A back end adds keys to the settings string by registering a hook, which then takes part in
//! every apply. Start with `keel_allocator_register_keys`, whose hook gets only its own keys and
//! their values. A hook that must see the whole string uses `keel_allocator_register` and the
//! `keel_allocator_tokens_` calls instead.
//!
//! An apply has two steps, so that it changes everything or nothing. First Keel checks the built-in
//! keys and calls each hook's `parse`, which checks the hook's values and saves them as pending.
//! The first `parse` that fails ends this step. Then Keel calls `finish` for each hook whose
//! `parse` it called, to say whether the pending values should take effect.
//!
//! The hooks of one `keel_allocator` run one at a time, in the order that they were registered, on
//! the thread that applies or registers. A hook may read settings. It must not wait for a thread
//! that is applying settings or registering a hook, and if it tries either itself, that call fails
//! with `KEEL_ERROR_STATE`.

use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::race::OnceBox;

use super::entries::{EntryStorage, keel_allocator_entry};
use super::settings::{keel_allocator, settings};
use crate::allocator::{Hook, MAX_HOOK_KEYS, Tokens, own_entries};
use crate::error::{Error, ErrorKind, Result, error};
use crate::ffi::convert::{self, array, output, reference, required, sized_options};
use crate::ffi::foreign::Foreign;
use crate::ffi::library::keel_release;
use crate::ffi::status::{call_back, guard, guard_allocating, guard_or, keel_status};
use crate::sys::memory;
use crate::text::{MAX_NAME_BYTES, MAX_SETTINGS_BYTES};

/// A hook that gets a back end's own keys and their values. Zero the struct, set `size` and fill in
/// the rest, as for an options struct. `keel_allocator_register_keys` copies the struct and the
/// keys. The rules at the start of "Adding a back end's keys" say when its functions run and what
/// they may do.
#[repr(C)]
pub struct keel_allocator_key_hook {
    /// `sizeof(keel_allocator_key_hook)`.
    pub size: usize,
    /// The back end's keys. Each is made of ASCII letters, digits, '_', '-' and '.'.
    pub keys: *const *const c_char,
    /// How many keys there are: at most 256.
    pub key_count: usize,
    /// Checks the back end's values in a string that is being applied. This function is required.
    /// Keel calls it for every string whose built-in keys are valid, unless an earlier hook has
    /// refused the string.
    ///
    /// It gets one entry for each use of the back end's keys, in the order typed, so a key that is
    /// repeated has several. `count` is 0 if the string has none of the keys. Save the new values
    /// as pending, overwriting those from any earlier call, and do not use them until `finish` says
    /// so. Return non-zero to refuse the string, which makes the whole apply fail.
    pub parse: Option<
        unsafe extern "C" fn(
            entries: *const keel_allocator_entry,
            count: usize,
            data: *mut c_void,
        ) -> c_int,
    >,
    /// Keel calls this after each call of `parse`, even one that failed. It may be NULL. If
    /// `applied` is true, the built-in settings have changed, and you should put your pending
    /// values into effect. If it is false, keep your old values. If another thread forks during an
    /// apply, the child does not get this call.
    pub finish: Option<unsafe extern "C" fn(applied: bool, data: *mut c_void)>,
    /// A function that Keel calls on `data` when the settings are freed, or NULL. If registering
    /// fails, it is not called and the data is still yours.
    pub release: keel_release,
    /// Keel passes this to `parse`, `finish` and `release`.
    pub data: *mut c_void,
}

/// A settings string that has been split into tokens for a `keel_allocator_hook`. It belongs to
/// Keel, and is valid until the hook's `parse` returns.
///
/// Keel has already checked the syntax. Each entry is a key, then ":", then a value, and there is a
/// "," between entries. A value is either one word, or a list that runs from "[" to "]" and has no
/// list inside it.
///
/// Keys are spelled as they were registered. Keel respells "true" and "false" in any letter case as
/// "True" and "False". If a key ends in "_mb", it removes a unit of "M", "MB" or "MiB" from the
/// key's sizes.
pub struct keel_allocator_tokens<'a> {
    tokens: &'a Tokens<'a>,
    c_strings: OnceBox<Vec<CString>>,
}

/// A hook that gets the whole settings string as tokens. `keel_allocator_key_hook` is simpler, so
/// use this one only if the back end must see keys other than its own.
///
/// Zero the struct, set `size` and fill in the rest, as for an options struct.
/// `keel_allocator_register` copies the struct and the keys. The rules at the start of "Adding a
/// back end's keys" say when its functions run and what they may do.
#[repr(C)]
pub struct keel_allocator_hook {
    /// `sizeof(keel_allocator_hook)`.
    pub size: usize,
    /// The back end's keys. Each is made of ASCII letters, digits, '_', '-' and '.'.
    pub keys: *const *const c_char,
    /// How many keys there are: at most 256.
    pub key_count: usize,
    /// Checks the back end's values in a string that is being applied. This function is required.
    /// Keel calls it for every string whose built-in keys are valid, even an empty string, unless
    /// an earlier hook has refused it.
    ///
    /// Step over the keys that are not yours with `keel_allocator_tokens_skip_key`. Save your new
    /// values as pending, overwriting those from any earlier call, and do not use them until
    /// `finish` says so. Return non-zero to refuse the string, which makes the whole apply fail.
    pub parse: Option<
        unsafe extern "C" fn(tokens: *const keel_allocator_tokens<'_>, data: *mut c_void) -> c_int,
    >,
    /// Keel calls this after each call of `parse`, even one that failed. It may be NULL. If
    /// `applied` is true, the built-in settings have changed, and you should put your pending
    /// values into effect. If it is false, keep your old values. If another thread forks during an
    /// apply, the child does not get this call.
    pub finish: Option<unsafe extern "C" fn(applied: bool, data: *mut c_void)>,
    /// A function that Keel calls on `data` when the settings are freed, or NULL. If registering
    /// fails, it is not called and the data is still yours.
    pub release: keel_release,
    /// Keel passes this to `parse`, `finish` and `release`.
    pub data: *mut c_void,
}

enum Parse {
    Tokens(unsafe extern "C" fn(*const keel_allocator_tokens<'_>, *mut c_void) -> c_int),
    Entries(
        unsafe extern "C" fn(*const keel_allocator_entry, usize, *mut c_void) -> c_int,
        Vec<String>,
    ),
}

struct Callbacks {
    parse: Parse,
    /// Whether `finish` is due. If there is no memory for the entries, C's `parse` is not called,
    /// so its `finish` must not be called either.
    has_parsed: AtomicBool,
    finish: Option<unsafe extern "C" fn(bool, *mut c_void)>,
    data: Foreign,
}

impl Callbacks {
    fn boxed(
        parse: Parse,
        finish: Option<unsafe extern "C" fn(bool, *mut c_void)>,
        data: Foreign,
    ) -> Box<dyn Hook> {
        Box::new(Self {
            parse,
            has_parsed: AtomicBool::new(false),
            finish,
            data,
        })
    }
}

impl Hook for Callbacks {
    fn parse(&self, tokens: &Tokens<'_>) -> Result<()> {
        let outcome = match &self.parse {
            Parse::Tokens(parse) => {
                let tokens = keel_allocator_tokens {
                    tokens,
                    c_strings: OnceBox::new(),
                };
                // SAFETY: a hook stays callable until it is released.
                call_back(|| unsafe { parse(&tokens, self.data.get()) })
            }
            Parse::Entries(parse, keys) => {
                let (entries, mut storage) = (own_entries(tokens, keys)?, EntryStorage::default());
                let lent = storage.lend(&entries, None);
                // SAFETY: as above, and `storage` outlives the call.
                call_back(|| unsafe { parse(lent, entries.len(), self.data.get()) })
            }
        };
        self.has_parsed.store(true, Relaxed);
        outcome.map_err(|failure| {
            let code = failure.code;
            match failure.message.as_str() {
                "" => error!(Callback, "a hook refused the settings with code {code}"),
                message => Error::new(ErrorKind::Callback, message),
            }
        })
    }

    fn finish(&self, applied: bool) {
        if let Some(finish) = self.finish.filter(|_| self.has_parsed.swap(false, Relaxed)) {
            // SAFETY: a hook stays callable until it is released.
            unsafe { finish(applied, self.data.get()) };
        }
    }
}

/// # Safety
/// `keys` is null, or holds `count` pointers, each null or a C string that is valid for `'a`.
unsafe fn keys<'a>(keys: *const *const c_char, count: usize) -> Result<Vec<&'a str>> {
    // SAFETY: the caller's promise.
    let keys = unsafe {
        array(keys, count, "hook.keys", MAX_HOOK_KEYS)?
            .iter()
            .map(|&key| convert::text(key, "a key", MAX_NAME_BYTES))
            .collect::<Result<Vec<_>>>()?
    };
    memory::check_room_for(keys.iter().map(|key| 3 * key.len()).sum())?;
    Ok(keys)
}

/// Adds a hook's keys to those that the settings accept, and calls the hook in every later apply,
/// after the hooks that were registered before it. A hook cannot be removed, so its functions must
/// stay callable for as long as the settings live.
///
/// The call fails with `KEEL_ERROR_CONFLICT` if one of the keys is already known, in any letter
/// case. It fails with `KEEL_ERROR_LIMIT` if the settings already have 256 hooks.
///
/// If these are the process-wide settings and their environment variable has any of the hook's
/// keys, Keel calls `parse` with those entries, and then `finish`, before this call returns. If
/// `parse` refuses them, Keel prints a warning on stderr, but the hook is still registered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_register_keys(
    allocator: *mut keel_allocator,
    hook: *const keel_allocator_key_hook,
) -> keel_status {
    guard_allocating(|| {
        required((!hook.is_null()).then_some(()), "hook")?;
        // SAFETY: the C API's rules; any bytes are a valid `keel_allocator_key_hook`.
        let (settings, hook) = unsafe { (settings(allocator)?, sized_options(hook, "hook")?) };
        let parse = required(hook.parse, "hook.parse")?;
        // SAFETY: the C API's rules.
        let keys = unsafe { keys(hook.keys, hook.key_count)? };
        settings.register_with(&keys, || {
            let parse = Parse::Entries(parse, keys.iter().map(|&key| key.to_owned()).collect());
            Callbacks::boxed(parse, hook.finish, Foreign::owned(hook.data, hook.release))
        })
    })
}

/// Registers a hook that reads tokens, under the same rules as `keel_allocator_register_keys`.
/// Hooks of both kinds run in the one order in which they were registered, and together count
/// towards the limit of 256.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_register(
    allocator: *mut keel_allocator,
    hook: *const keel_allocator_hook,
) -> keel_status {
    guard_allocating(|| {
        required((!hook.is_null()).then_some(()), "hook")?;
        // SAFETY: the C API's rules; any bytes are a valid `keel_allocator_hook`.
        let (settings, hook) = unsafe { (settings(allocator)?, sized_options(hook, "hook")?) };
        let parse = required(hook.parse, "hook.parse")?;
        // SAFETY: the C API's rules.
        let keys = unsafe { keys(hook.keys, hook.key_count)? };
        settings.register_with(&keys, || {
            let data = Foreign::owned(hook.data, hook.release);
            Callbacks::boxed(Parse::Tokens(parse), hook.finish, data)
        })
    })
}

/// Returns how many tokens the string has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_tokens_count(
    tokens: *const keel_allocator_tokens<'_>,
) -> usize {
    guard_or(0, || {
        // SAFETY: the C API's rules.
        Ok(unsafe { reference(tokens, "tokens") }?.tokens.count())
    })
}

/// Gives the text of the token at `index`, which is valid until `parse` returns. The call fails
/// with `KEEL_ERROR_ARGUMENT` if there is no such token.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_tokens_text(
    tokens: *const keel_allocator_tokens<'_>,
    index: usize,
    text: *mut *const c_char,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the C API's rules.
        let (view, text) = unsafe { (reference(tokens, "tokens")?, output(text, "text")?) };
        view.tokens.text(index)?;
        let c_strings = view.c_strings.get_or_init(|| {
            let all = (0..view.tokens.count()).flat_map(|index| view.tokens.text(index));
            Box::new(
                all.map(|text| CString::new(text).unwrap_or_default())
                    .collect(),
            )
        });
        text.write(c_strings[index].as_ptr());
        Ok(())
    })
}

/// Returns whether the token at `index` is exactly `text`. If there is no such token, it returns
/// false and `keel_last_error` says so.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_tokens_equals(
    tokens: *const keel_allocator_tokens<'_>,
    index: usize,
    text: *const c_char,
) -> bool {
    // SAFETY: the C API's rules.
    guard_or(false, || unsafe {
        let token = reference(tokens, "tokens")?.tokens.text(index)?;
        Ok(token == convert::text(text, "text", MAX_SETTINGS_BYTES)?)
    })
}

/// Reads the token at `index` as a whole number. If it is not one, the call fails with
/// `KEEL_ERROR_ARGUMENT` and a message that gives the token's key and position. Return that status
/// from `parse` to pass the message on to the caller of `keel_allocator_apply`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_tokens_uint64(
    tokens: *const keel_allocator_tokens<'_>,
    index: usize,
    value: *mut u64,
) -> keel_status {
    guard(|| {
        // SAFETY: the C API's rules.
        let (view, value) = unsafe { (reference(tokens, "tokens")?, output(value, "value")?) };
        value.write(view.tokens.integer(index)?);
        Ok(())
    })
}

/// Reads the token at `index` as a finite number. It fails as `keel_allocator_tokens_uint64` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_tokens_double(
    tokens: *const keel_allocator_tokens<'_>,
    index: usize,
    value: *mut f64,
) -> keel_status {
    guard(|| {
        // SAFETY: the C API's rules.
        let (view, value) = unsafe { (reference(tokens, "tokens")?, output(value, "value")?) };
        value.write(view.tokens.float(index)?);
        Ok(())
    })
}

/// Reads the token at `index` as a boolean, in any spelling that `keel_allocator_entry_bool`
/// accepts. It fails as `keel_allocator_tokens_uint64` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_tokens_bool(
    tokens: *const keel_allocator_tokens<'_>,
    index: usize,
    value: *mut bool,
) -> keel_status {
    guard(|| {
        // SAFETY: the C API's rules.
        let (view, value) = unsafe { (reference(tokens, "tokens")?, output(value, "value")?) };
        value.write(view.tokens.boolean(index)?);
        Ok(())
    })
}

/// Steps over one entry. Given the `index` of a key, it gives the index of the entry's last token,
/// which is its value or the "]" that closes its list. The next key, if there is one, is at
/// `*last + 2`. The call fails with `KEEL_ERROR_ARGUMENT` if the token at `index` is not a key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_tokens_skip_key(
    tokens: *const keel_allocator_tokens<'_>,
    index: usize,
    last: *mut usize,
) -> keel_status {
    guard(|| {
        // SAFETY: the C API's rules.
        let (view, last) = unsafe { (reference(tokens, "tokens")?, output(last, "last")?) };
        last.write(view.tokens.skip_key(index)?);
        Ok(())
    })
}
