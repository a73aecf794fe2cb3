//! Back ends' hooks, and the tokens that they read.

use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::race::OnceBox;

use super::entries::{Lender, keel_allocator_entry};
use super::settings::{keel_allocator, settings};
use crate::allocator::{Hook, MAX_HOOK_KEYS, Tokens, own_entries};
use crate::error::{Error, ErrorKind, Result, error};
use crate::ffi::convert::{self, array, output, reference, required, sized_options};
use crate::ffi::foreign::Foreign;
use crate::ffi::library::keel_release;
use crate::ffi::status::{call_back, guard, guard_allocating, guard_or, keel_status};
use crate::sys::memory;
use crate::text::{MAX_NAME_BYTES, MAX_SETTINGS_BYTES};

/// A back end that is given its own keys, with their values. It is filled in like an options
/// struct, and copied with its keys.
///
/// Calls for one `keel_allocator` never overlap, and run on the thread that applies or registers.
/// They may read settings, but not apply any, register a hook, or wait for a thread that does.
#[repr(C)]
pub struct keel_allocator_key_hook {
    /// `sizeof(keel_allocator_key_hook)`.
    pub size: usize,
    /// The back end's keys, made of ASCII letters, digits, '_', '-' and '.'.
    pub keys: *const *const c_char,
    /// How many keys there are: at most 256.
    pub key_count: usize,
    /// Required. Gets the entries of these keys in the order typed, repeats included, from every
    /// string whose built-in keys are valid; `count` is 0 if it has none. It sets its values aside
    /// in place of any that it set aside before. Failing refuses the whole apply.
    pub parse: Option<
        unsafe extern "C" fn(
            entries: *const keel_allocator_entry,
            count: usize,
            data: *mut c_void,
        ) -> c_int,
    >,
    /// Follows each `parse`. If `applied`, the settings have changed and the values that were set
    /// aside should take effect. A child forked by another thread during an apply misses this call.
    pub finish: Option<unsafe extern "C" fn(applied: bool, data: *mut c_void)>,
    /// Called when the settings are freed; not called if registering fails.
    pub release: keel_release,
    /// Passed to each of the three.
    pub data: *mut c_void,
}

/// A settings string as a hook sees it, borrowed until `parse` returns. It is well formed: each
/// entry is a key, ":", then one word or a flat list from "[" to "]", and "," stands between
/// entries. Keys are spelled as registered, "true" and "false" in any case are "True" and "False",
/// and sizes under a key that ends in "_mb" have lost their "MiB" suffix.
pub struct keel_allocator_tokens<'a> {
    tokens: &'a Tokens<'a>,
    c_strings: OnceBox<Vec<CString>>,
}

/// A back end that reads the whole string as tokens. It is filled in like an options struct, and
/// copied. `keel_allocator_key_hook` is simpler, unless it must see other keys than its own.
///
/// Calls for one `keel_allocator` never overlap, and run on the thread that applies or registers.
/// They may read settings, but not apply any, register a hook, or wait for a thread that does.
#[repr(C)]
pub struct keel_allocator_hook {
    /// `sizeof(keel_allocator_hook)`.
    pub size: usize,
    /// The back end's keys, made of ASCII letters, digits, '_', '-' and '.'.
    pub keys: *const *const c_char,
    /// How many keys there are: at most 256.
    pub key_count: usize,
    /// Required. Gets every string whose built-in keys are valid, even an empty one. It skips the
    /// keys that it does not own, and sets its own values aside in place of any that it set aside
    /// before. Failing refuses the whole apply.
    pub parse: Option<
        unsafe extern "C" fn(tokens: *const keel_allocator_tokens<'_>, data: *mut c_void) -> c_int,
    >,
    /// Follows each `parse`. If `applied`, the settings have changed and the values that were set
    /// aside should take effect. A child forked by another thread during an apply misses this call.
    pub finish: Option<unsafe extern "C" fn(applied: bool, data: *mut c_void)>,
    /// Called when the settings are freed; not called if registering fails.
    pub release: keel_release,
    /// Passed to each of the three.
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
    /// Without memory for its entries `parse` is not called, and then neither is `finish`.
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
                let (entries, mut lender) = (own_entries(tokens, keys)?, Lender::default());
                let lent = lender.lend(&entries, None);
                // SAFETY: as above, and `lender` outlives the call.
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

/// Makes a hook's keys known, and has it take part in every later apply, after the hooks before
/// it. It must stay callable for as long as the settings live; they take at most 256. A key that
/// is already known, in any letter case, is `KEEL_ERROR_CONFLICT`.
///
/// If these are the process-wide settings and the environment has some of the keys, the hook gets
/// those entries before this returns. Refusing them prints a warning and leaves it registered.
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

/// Does what `keel_allocator_register_keys` does, under the same rules, for a hook that reads
/// tokens. The two kinds take their turns in one order, and count towards one limit.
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

/// How many tokens there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_tokens_count(
    tokens: *const keel_allocator_tokens<'_>,
) -> usize {
    guard_or(0, || {
        // SAFETY: the C API's rules.
        Ok(unsafe { reference(tokens, "tokens") }?.tokens.count())
    })
}

/// Gives the token at `index`, borrowed until `parse` returns.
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

/// Whether the token at `index` is `text`. Past the end it is false, and sets `keel_last_error()`.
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

/// Reads the token at `index` as a whole number. An error names its key and its place, so a hook
/// can return the status as it is; that holds for the next two calls too.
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

/// Reads the token at `index` as a finite number.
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

/// Reads the token at `index` as a boolean; "1" and "0" count too.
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

/// Maps the `index` of a key to that of its value, or of its list's "]". The next key is two on.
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
