//! A parsed device name, and the relations between names.

use std::ffi::CStr;
use std::fmt;

use smallvec::SmallVec;

use crate::error::{Result, error};

/// A job or a device type: an ASCII letter, then ASCII letters, digits or `_`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Word(
    /// Ends with a NUL, so that C can borrow it.
    SmallVec<[u8; size_of::<u128>()]>,
);

impl Word {
    #[inline]
    pub(super) fn new(word: &[u8]) -> Self {
        if word.len() >= size_of::<u128>() {
            return Self::on_heap(word);
        }
        // The word is read straight after it is made. Reading bytes that were just copied to memory
        // is much slower than packing them in a register.
        let packed = (word.iter().rev()).fold(0, |packed, &byte| packed << 8 | u128::from(byte));
        Self(SmallVec::from_buf_and_len(
            packed.to_le_bytes(),
            word.len() + 1,
        ))
    }

    #[cold]
    fn on_heap(word: &[u8]) -> Self {
        Self([word, b"\0"].concat().into())
    }

    pub(super) fn into_uppercase(mut self) -> Self {
        self.0.make_ascii_uppercase();
        self
    }

    /// The word.
    pub fn as_str(&self) -> &str {
        self.as_c_str().to_str().expect("a word is ASCII")
    }

    /// The word as a C string.
    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).expect("a word ends with a NUL")
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// The kinds of device that a pick tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceClass {
    /// Any other type, or none.
    Unknown,
    /// The type `CPU`.
    Cpu,
    /// The type `GPU`.
    Gpu,
}

/// The five optional fields of a name such as `/job:worker/replica:0/task:1/device:GPU:2`.
///
/// [`str::parse`] reads one, and [`Display`](fmt::Display) gives its canonical string.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceName {
    pub(super) job: Option<Word>,
    pub(super) replica: Option<i32>,
    pub(super) task: Option<i32>,
    pub(super) device_type: Option<Word>,
    pub(super) index: Option<i32>,
}

impl DeviceName {
    /// The job.
    pub fn job(&self) -> Option<&Word> {
        self.job.as_ref()
    }

    /// The replica, which is never negative.
    pub fn replica(&self) -> Option<i32> {
        self.replica
    }

    /// The task, which is never negative.
    pub fn task(&self) -> Option<i32> {
        self.task
    }

    /// The device's type.
    pub fn device_type(&self) -> Option<&Word> {
        self.device_type.as_ref()
    }

    /// The device's index, which is never negative.
    pub fn index(&self) -> Option<i32> {
        self.index
    }

    /// The class of the device's type.
    pub fn class(&self) -> DeviceClass {
        match self.device_type().map(|word| word.0.as_slice()) {
            Some(b"CPU\0") => DeviceClass::Cpu,
            Some(b"GPU\0") => DeviceClass::Gpu,
            _ => DeviceClass::Unknown,
        }
    }

    /// Whether every field that is set here has the same value in `specific`.
    pub fn is_specification(&self, specific: &Self) -> bool {
        fn is_unset_or_same<T: PartialEq>(general: &Option<T>, specific: &Option<T>) -> bool {
            general.is_none() || general == specific
        }
        is_unset_or_same(&self.index, &specific.index)
            && is_unset_or_same(&self.task, &specific.task)
            && is_unset_or_same(&self.replica, &specific.replica)
            && is_unset_or_same(&self.job, &specific.job)
            && is_unset_or_same(&self.device_type, &specific.device_type)
    }

    /// Whether no field is set in both names to different values.
    pub fn is_compatible(&self, other: &Self) -> bool {
        !(clash(&self.index, &other.index)
            || clash(&self.task, &other.task)
            || clash(&self.replica, &other.replica)
            || clash(&self.job, &other.job)
            || clash(&self.device_type, &other.device_type))
    }

    /// The fields of both names together. The error names the first field that clashes.
    ///
    /// With `soft`, two clashes are not errors. If the types clash, the result has no type and no
    /// index. If only the indices clash, it has no index.
    pub fn merge(&self, other: &Self, soft: bool) -> Result<Self> {
        let mut merged = Self {
            job: merge_field("job", &self.job, &other.job)?,
            replica: merge_field("replica", &self.replica, &other.replica)?,
            task: merge_field("task", &self.task, &other.task)?,
            ..Self::default()
        };
        if soft && clash(&self.device_type, &other.device_type) {
            return Ok(merged);
        }
        merged.device_type = merge_field("type", &self.device_type, &other.device_type)?;
        if soft && clash(&self.index, &other.index) {
            return Ok(merged);
        }
        merged.index = merge_field("index", &self.index, &other.index)?;
        Ok(merged)
    }

    pub(super) fn count_set_fields(&self) -> u8 {
        u8::from(self.job.is_some())
            + u8::from(self.replica.is_some())
            + u8::from(self.task.is_some())
            + u8::from(self.device_type.is_some())
            + u8::from(self.index.is_some())
    }
}

fn clash<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
    a.is_some() && b.is_some() && a != b
}

fn merge_field<T>(field: &str, a: &Option<T>, b: &Option<T>) -> Result<Option<T>>
where
    T: Clone + PartialEq + fmt::Display,
{
    match (a, b) {
        (Some(a), Some(b)) if a != b => Err(error!(
            Conflict,
            "cannot merge device names: the {field} is {a} in one and {b} in the other"
        )),
        _ => Ok(a.as_ref().or(b.as_ref()).cloned()),
    }
}

/// The canonical string. Like TensorFlow's, it leaves out an index that has no type.
impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(job) = &self.job {
            write!(f, "/job:{job}")?;
        }
        if let Some(replica) = self.replica {
            write!(f, "/replica:{replica}")?;
        }
        if let Some(task) = self.task {
            write!(f, "/task:{task}")?;
        }
        match (&self.device_type, self.index) {
            (Some(device_type), Some(index)) => write!(f, "/device:{device_type}:{index}"),
            (Some(device_type), None) => write!(f, "/device:{device_type}:*"),
            (None, _) => Ok(()),
        }
    }
}
