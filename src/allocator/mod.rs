//! PyTorch's caching-allocator settings, as `PYTORCH_CUDA_ALLOC_CONF` spells them.
//!
//! ```
//! use keel::allocator::{IntegerKey, Settings};
//!
//! let settings = Settings::new();
//! settings.apply("max_split_size_mb=128; expandable_segments=true")?;
//! assert_eq!(settings.integer(IntegerKey::MaxSplitSize), 128 << 20);
//! assert_eq!(settings.to_string(), "max_split_size_mb:128,expandable_segments:True");
//! # Ok::<(), keel::Error>(())
//! ```

mod canonical;
mod current;
mod entries;
mod environment;
mod hooks;
mod keys;
mod numbers;
mod parse;
#[cfg(test)]
mod properties;
mod rounding;
mod scan;
mod tokens;
mod values;

use std::fmt;

use once_cell::race::OnceBox;

use crate::error::{Result, error};
use crate::sys::WriterLock;
use crate::text::{MAX_SETTINGS_BYTES, check_length};
use current::Current;
pub use entries::Entry;
use entries::KeyHook;
pub(crate) use entries::own_entries;
use environment::Environment;
pub use hooks::Hook;
use hooks::Hooks;
pub(crate) use hooks::MAX_HOOK_KEYS;
pub use keys::{Backend, BoolKey, FloatKey, IntegerKey};
pub use tokens::Tokens;
use values::Values;

/// One set of allocator settings. Any thread may read or apply at any time; reads never wait, and
/// an apply takes effect all at once or not at all. `Display` gives the canonical string.
pub struct Settings {
    current: Current,
    /// Only the process-wide settings have one.
    environment: Option<Environment>,
    hooks: Hooks,
    writer: WriterLock,
}

impl Settings {
    /// Independent settings with PyTorch's defaults.
    pub fn new() -> Self {
        Self::with(Values::default(), None)
    }

    /// The process-wide settings, which start from PyTorch's environment variables.
    pub fn global() -> &'static Self {
        static GLOBAL: OnceBox<Settings> = OnceBox::new();
        GLOBAL.get_or_init(|| {
            let (environment, values) = Environment::read();
            Box::new(Self::with(values, Some(environment)))
        })
    }

    fn with(values: Values, environment: Option<Environment>) -> Self {
        Self {
            current: Current::new(values),
            environment,
            hooks: Hooks::default(),
            writer: WriterLock::new(),
        }
    }

    /// Whether these are the process-wide settings.
    pub fn is_global(&self) -> bool {
        self.environment.is_some()
    }

    /// Independent settings with the values of one moment, and no hooks.
    pub fn copy(&self) -> Self {
        Self::with(self.current().read(Values::clone), None)
    }

    /// Applies a settings string. After an error nothing has changed, here or in any back end.
    pub fn apply(&self, text: &str) -> Result<()> {
        check_length(text.as_bytes(), "the settings string", MAX_SETTINGS_BYTES)?;
        hooks::refuse_inside_a_hook("apply allocator settings")?;
        let _turn = self.writer.lock();
        let mut values = self.current().read(Values::clone);
        let backend = values.backend;
        let entries = parse::parse(text, &self.hooks, &mut values, &mut Err)?;
        if self.is_global() && values.backend != backend {
            return Err(error!(
                Conflict,
                "backend is {} for this process; only the environment can choose it",
                backend.name()
            ));
        }
        // Only hooks read the canonical tokens, so without any there is no need to spell them.
        if self.hooks.iter().next().is_none() {
            self.current.replace(values);
            return Ok(());
        }
        let tokens = canonical::tokens(entries, &self.hooks);
        hooks::run(self.hooks.iter(), &tokens, || self.current.replace(values))
    }

    /// Makes a back end's `keys` known. In every later apply `parse` gets their entries in the
    /// order typed, repeats included, or none if the string has none. Its error refuses the whole
    /// apply. What it returns goes to `commit` if the apply takes effect, and is dropped if not.
    ///
    /// If these are the process-wide settings and the environment has some of the keys, `parse` gets
    /// those at once. Both functions follow the rules of a [`Hook`].
    ///
    /// ```
    /// use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    ///
    /// static POOL_MB: AtomicU64 = AtomicU64::new(64);
    /// let settings = keel::allocator::Settings::new();
    /// settings.register_keys(
    ///     &["npu_pool_mb"],
    ///     |entries| entries.iter().try_fold(POOL_MB.load(Relaxed), |_, entry| entry.integer()),
    ///     |pool_mb| POOL_MB.store(pool_mb, Relaxed),
    /// )?;
    /// settings.apply("expandable_segments:True, npu_pool_mb = 256MB")?;
    /// assert_eq!(POOL_MB.load(Relaxed), 256);
    /// # Ok::<(), keel::Error>(())
    /// ```
    pub fn register_keys<T: Send + 'static>(
        &self,
        keys: &[&str],
        parse: impl Fn(&[Entry<'_>]) -> Result<T> + Send + Sync + 'static,
        commit: impl Fn(T) + Send + Sync + 'static,
    ) -> Result<()> {
        let hook = KeyHook {
            keys: keys.iter().map(|&key| key.to_owned()).collect(),
            parse,
            commit,
            pending: None.into(),
        };
        self.register(keys, hook)
    }

    /// Makes `keys` known, and has `hook` take part in every later apply. If these are the
    /// process-wide settings and the environment has some of the keys, it gets those at once.
    /// [`Self::register_keys`] is simpler, unless the hook must see other keys than its own.
    pub fn register(&self, keys: &[&str], hook: impl Hook + 'static) -> Result<()> {
        self.register_with(keys, || Box::new(hook))
    }

    /// Makes the hook only once its keys are accepted, since dropping a C hook releases its data.
    pub(crate) fn register_with(
        &self,
        keys: &[&str],
        make_hook: impl FnOnce() -> Box<dyn Hook>,
    ) -> Result<()> {
        hooks::refuse_inside_a_hook("register an allocator hook")?;
        let _turn = self.writer.lock();
        let added = self.hooks.add(keys, make_hook)?;
        if let Some(environment) = &self.environment {
            environment.hand_over(added, &self.hooks);
        }
        Ok(())
    }

    /// The value of an integer setting. Sizes are in bytes.
    #[inline]
    pub fn integer(&self, key: IntegerKey) -> u64 {
        self.current().get(|cache| &cache.integers[key as usize])
    }

    /// The value of a boolean setting.
    #[inline]
    pub fn boolean(&self, key: BoolKey) -> bool {
        self.current().get(|cache| &cache.booleans[key as usize])
    }

    /// The value of a floating-point setting.
    #[inline]
    pub fn float(&self, key: FloatKey) -> f64 {
        self.current().get(|cache| &cache.floats[key as usize])
    }

    /// Which CUDA or HIP allocator to use.
    #[inline]
    pub fn backend(&self) -> Backend {
        self.current().get(|cache| &cache.backend)
    }

    /// The `roundup_power2_divisions` entry that serves a request of `size` bytes.
    #[inline]
    pub fn divisions(&self, size: u64) -> u64 {
        let slot = rounding::slot_of(size);
        self.current().get(|cache| &cache.divisions[slot])
    }

    /// What PyTorch's native CUDA allocator rounds a request up to, or `None` if that overflows.
    #[inline]
    pub fn round_size(&self, size: u64) -> Option<u64> {
        rounding::round(size, self.divisions(size))
    }

    /// The bytes of address space that an expandable segment of `class` reserves on a device with
    /// `device_bytes` of memory: the class's own reserve, or else the general one, if it is set.
    pub fn reserve(&self, class: Option<&str>, device_bytes: u64) -> Option<u64> {
        let reserve = self.current().read(|values| values.reserve_of(class))?;
        Some(reserve.bytes(device_bytes))
    }

    /// The last string that was applied, byte for byte.
    pub fn last_applied(&self) -> String {
        self.current().read(|values| values.last_applied.clone())
    }

    #[inline]
    fn current(&self) -> &Current {
        if let Some(environment) = &self.environment {
            environment.warn_once(&self.hooks);
        }
        &self.current
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.current().read(canonical::spell))
    }
}
