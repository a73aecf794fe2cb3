//! A named, typed cell.

use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crossbeam_utils::CachePadded;

use super::overrides;
use super::snapshot::{Key, Override};
use super::value::{Domain, Kind, Value, c_string};
use crate::error::{Error, Result, error};
use crate::published::Published;
use crate::sys::{self, memory};
use crate::text::{MAX_NAME_BYTES, MAX_SETTINGS_BYTES, env_value, unquote};

/// Refuses a value by returning an error. It runs on the thread that sets, under no lock.
pub type Validator = Box<dyn Fn(&Value) -> Result<()> + Send + Sync>;

/// What a cell may have besides a name and a value.
#[derive(Default)]
#[non_exhaustive]
pub struct Definition<'a> {
    /// Makes the cell an option: its name is unique, and [`find_option`](super::find_option)
    /// finds it.
    pub register: bool,
    /// Makes the option part of [`cache_key`](super::cache_key). It needs `register`, and a kind
    /// other than an object.
    pub in_cache_key: bool,
    /// What the setting means.
    pub help: &'a str,
    /// An environment variable that is read once, now, and replaces the initial value.
    pub env: Option<&'a str>,
    /// An enum's names.
    pub choices: &'a [&'a str],
    /// Sees each value before it is stored, the initial one included.
    pub validator: Option<Validator>,
}

/// A setting with one global value and at most one override in each thread. Clones share it.
#[derive(Clone)]
pub struct Config(pub(super) Arc<Cell>);

pub(super) struct Cell {
    /// Padded away from the reference counts, which other threads' overrides change.
    hot: CachePadded<Hot>,
    /// The global value of a string or object cell.
    boxed: Option<Published<Value>>,
    name: CString,
    help: CString,
    domain: Domain,
    pub(super) in_cache_key: bool,
    validator: Option<Validator>,
}

/// All that a scalar read needs.
struct Hot {
    kind: Kind,
    key: Key,
    /// Until it is set, reads skip the thread-local, which is a call in a shared library. Overrides
    /// reach another thread only through synchronisation, which carries this along.
    ever_overridden: AtomicBool,
    /// The global value of a scalar cell.
    bits: AtomicU64,
}

impl Config {
    /// A plain cell whose kind is that of `initial`. The name is only a label.
    pub fn new(name: &str, initial: Value) -> Result<Self> {
        Self::unregistered(name, initial, Definition::default())
    }

    pub(super) fn unregistered(
        name: &str,
        initial: Value,
        definition: Definition<'_>,
    ) -> Result<Self> {
        let (kind, bits) = (initial.kind(), initial.to_bits());
        if definition.in_cache_key && (kind == Kind::Object || !definition.register) {
            let why = match kind {
                Kind::Object => "an object has no stable form, so cannot be in the cache key",
                _ => "only a registered option can be in the cache key",
            };
            return Err(about(name, &error!(Argument, "{why}")));
        }
        let config = Self(Arc::new(Cell {
            name: c_string(name, "name", MAX_NAME_BYTES)?,
            help: c_string(definition.help, "help", MAX_SETTINGS_BYTES)?,
            domain: Domain::new(kind, definition.choices).map_err(|error| about(name, &error))?,
            in_cache_key: definition.in_cache_key,
            validator: definition.validator,
            hot: CachePadded::new(Hot {
                kind,
                key: Key::new(),
                ever_overridden: AtomicBool::new(false),
                bits: AtomicU64::new(bits.unwrap_or_default()),
            }),
            boxed: bits.is_none().then(|| Published::new(initial.clone())),
        }));
        config.validate(&initial)?;
        if let Some(variable) = definition.env {
            config.read_environment(variable)?;
        }
        Ok(config)
    }

    /// The name that it was made with.
    pub fn name(&self) -> &CStr {
        &self.0.name
    }

    /// The help text, which may be empty.
    pub fn help(&self) -> &CStr {
        &self.0.help
    }

    /// The kind of all its values.
    #[inline]
    pub fn kind(&self) -> Kind {
        self.0.hot.kind
    }

    /// An enum's names.
    pub fn choices(&self) -> &[CString] {
        &self.0.domain.choices
    }

    /// The calling thread's override if it has one, otherwise the global value.
    pub fn get(&self) -> Value {
        self.get_local().unwrap_or_else(|| self.get_global())
    }

    /// [`get`](Self::get) for a bool cell.
    #[inline]
    pub fn get_bool(&self) -> Option<bool> {
        (self.kind() == Kind::Bool).then(|| self.bits() != 0)
    }

    /// [`get`](Self::get) for an int or enum cell.
    #[inline]
    pub fn get_int(&self) -> Option<i64> {
        matches!(self.kind(), Kind::Int | Kind::Enum).then(|| self.bits().cast_signed())
    }

    /// [`get`](Self::get) for a double cell.
    #[inline]
    pub fn get_double(&self) -> Option<f64> {
        (self.kind() == Kind::Double).then(|| f64::from_bits(self.bits()))
    }

    /// The global value, whatever the overrides.
    pub fn get_global(&self) -> Value {
        match &self.0.boxed {
            Some(boxed) => boxed.read(Value::clone),
            None => Value::from_bits(self.kind(), self.0.hot.bits.load(Ordering::Acquire)),
        }
    }

    /// Replaces the global value. Overrides keep winning.
    pub fn set_global(&self, value: Value) -> Result<()> {
        self.validate(&value)?;
        if let Some(bits) = value.to_bits() {
            self.0.hot.bits.store(bits, Ordering::Release);
        } else if let Some(boxed) = &self.0.boxed {
            boxed.replace(value);
        }
        Ok(())
    }

    /// The calling thread's override.
    pub fn get_local(&self) -> Option<Value> {
        overrides::value(self.0.hot.key)
    }

    /// Sets or removes the calling thread's override, and returns the previous one.
    pub fn swap_local(&self, value: Option<Value>) -> Result<Option<Value>> {
        if let Some(value) = &value {
            memory::check_room_for(overrides::table_bytes())?;
            self.validate(value)?;
        }
        let previous = self.get_local();
        self.store_local(value);
        Ok(previous)
    }

    /// Reads a value of this cell's kind from text, which may be padded or quoted.
    pub fn parse(&self, text: &str) -> Result<Value> {
        self.named(self.0.domain.parse(unquote(text)))
    }

    /// Writes a value of this cell's kind as text.
    pub fn format(&self, value: &Value) -> Result<String> {
        self.named(self.0.domain.format(value))
    }

    #[inline]
    fn bits(&self) -> u64 {
        let hot = &*self.0.hot;
        if hot.ever_overridden.load(Ordering::Relaxed) {
            overrides::bits_or(hot.key, &hot.bits)
        } else {
            hot.bits.load(Ordering::Acquire)
        }
    }

    pub(super) fn store_local(&self, value: Option<Value>) {
        let hot = &*self.0.hot;
        // Storing every time would take the cache line from the readers.
        if !hot.ever_overridden.load(Ordering::Relaxed) {
            hot.ever_overridden.store(true, Ordering::Relaxed);
        }
        let new = value.map(|value| Override {
            cell: Arc::downgrade(&self.0) as _,
            value,
        });
        overrides::set(hot.key, new);
    }

    fn validate(&self, value: &Value) -> Result<()> {
        self.named(self.0.domain.check(value))?;
        let validator = self.0.validator.as_ref();
        self.named(validator.map_or(Ok(()), |validator| validator(value)))
    }

    fn read_environment(&self, variable: &str) -> Result<()> {
        if variable.is_empty() || variable.contains(|c: char| c == '=' || c.is_whitespace()) {
            return self.named(Err(error!(
                Argument,
                "{variable:?} cannot name an environment variable"
            )));
        }
        if self.kind() == Kind::Object {
            return self.named(Err(error!(
                Argument,
                "an object cannot come from the environment"
            )));
        }
        if let Some(text) = env_value(variable) {
            let parsed = self.named(self.0.domain.parse(&text));
            if let Err(error) = parsed.and_then(|value| self.set_global(value)) {
                sys::log(format_args!("ignoring {variable}: {error}"));
            }
        }
        Ok(())
    }

    fn named<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| about(&self.name().to_string_lossy(), &error))
    }
}

impl Drop for Cell {
    /// Other threads drop their overrides of this cell at their next change, or when they exit.
    fn drop(&mut self) {
        if overrides::value(self.hot.key).is_some() {
            overrides::set(self.hot.key, None);
        }
    }
}

fn about(name: &str, error: &Error) -> Error {
    Error::new(error.kind(), format!("setting {name:?}: {error}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[derive(Clone, Debug)]
    enum Step {
        SetGlobal(i64),
        SetLocal(Option<i64>),
        Recreate,
    }

    fn steps() -> impl Strategy<Value = Vec<(usize, Step)>> {
        let step = prop_oneof![
            1 => any::<i64>().prop_map(Step::SetGlobal),
            4 => any::<Option<i64>>().prop_map(Step::SetLocal),
            1 => Just(Step::Recreate),
        ];
        prop::collection::vec((0..24usize, step), 0..200)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(4),
            failure_persistence: None,
            ..ProptestConfig::with_cases(100)
        })]

        #[test]
        fn cells_behave_as_independent_pairs_of_values(steps in steps()) {
            let fresh = || (Config::new("same", Value::Int(0)).unwrap(), 0, None);
            let mut cells: Vec<_> = (0..24).map(|_| fresh()).collect();
            for (index, step) in steps {
                let (config, global, local) = &mut cells[index];
                match step {
                    Step::SetGlobal(value) => {
                        config.set_global(Value::Int(value)).unwrap();
                        *global = value;
                    }
                    Step::SetLocal(value) => {
                        config.swap_local(value.map(Value::Int)).unwrap();
                        *local = value;
                    }
                    Step::Recreate => cells[index] = fresh(),
                }
                for (config, global, local) in &cells {
                    prop_assert_eq!(config.get_int(), local.or(Some(*global)));
                }
            }
            drop(cells);
            prop_assert!(overrides::with_overrides(|overrides| overrides.as_ptr().is_null()));
        }
    }
}
