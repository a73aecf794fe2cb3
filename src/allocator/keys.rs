//! The built-in keys: their names, and what each accepts.

/// A setting whose value is an integer. Sizes are in bytes, though their keys take MiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IntegerKey {
    /// `large_segment_size_mb`
    LargeSegmentSize,
    /// `max_split_size_mb`
    MaxSplitSize,
    /// `max_non_split_rounding_mb`
    MaxNonSplitRoundingSize,
    /// `pinned_max_round_threshold_mb`
    PinnedMaxRoundThreshold,
    /// `pinned_max_cached_size_mb`
    PinnedMaxCachedSize,
    /// `pinned_reserve_segment_size_mb`
    PinnedReserveSegmentSize,
    /// `pinned_num_register_threads`
    PinnedNumRegisterThreads,
}

/// A setting whose value is true or false.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BoolKey {
    /// `expandable_segments`
    ExpandableSegments,
    /// `pinned_use_background_threads`
    PinnedUseBackgroundThreads,
    /// `release_lock_on_cudamalloc` or `release_lock_on_hipmalloc`
    ReleaseLockOnMalloc,
    /// `pinned_use_cuda_host_register` or `pinned_use_hip_host_register`
    PinnedUseHostRegister,
    /// `graph_capture_record_stream_reuse`
    GraphCaptureRecordStreamReuse,
    /// `pinned_free_catch_all`
    PinnedFreeCatchAll,
    /// `throw_on_cudamalloc_oom`
    ThrowOnMallocOom,
}

/// A setting whose value is a share, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FloatKey {
    /// `garbage_collection_threshold`
    GarbageCollectionThreshold,
    /// `per_process_memory_fraction`
    PerProcessMemoryFraction,
}

/// The value of the `backend` key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// PyTorch's own caching allocator.
    Native,
    /// `cudaMallocAsync` or `hipMallocAsync`.
    MallocAsync,
}

impl Backend {
    pub(super) fn from_word(word: u64) -> Self {
        if word == Self::Native as u64 {
            Self::Native
        } else {
            Self::MallocAsync
        }
    }

    pub(super) fn from_name(name: &str) -> Option<Self> {
        [
            ("native", Self::Native),
            ("cudaMallocAsync", Self::MallocAsync),
            ("hipMallocAsync", Self::MallocAsync),
        ]
        .into_iter()
        .find_map(|(known, backend)| known.eq_ignore_ascii_case(name).then_some(backend))
    }

    /// The spelling that PyTorch accepts on both CUDA and ROCm.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::MallocAsync => "cudaMallocAsync",
        }
    }
}

/// What a key accepts, and where its value goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Size(IntegerKey, Least),
    Threads,
    Bool(BoolKey),
    Share(FloatKey, Ends),
    Divisions,
    Backend,
    Reserve,
    ClassReserves,
}

/// The smallest size that a key accepts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Least {
    Mib(u64),
    LargeSegment,
}

/// Whether 0 and 1 themselves are accepted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ends {
    Excluded,
    Included,
}

pub(super) struct Key {
    pub(super) name: &'static str,
    /// The HIP spelling, if there is one.
    pub(super) alias: Option<&'static str>,
    pub(super) kind: Kind,
    /// Whether other keys' ranges depend on this one.
    pub(super) goes_first: bool,
}

impl Key {
    const fn new(name: &'static str, kind: Kind) -> Self {
        Self {
            name,
            alias: None,
            kind,
            goes_first: matches!(kind, Kind::Size(IntegerKey::LargeSegmentSize, _)),
        }
    }

    const fn or(mut self, alias: &'static str) -> Self {
        self.alias = Some(alias);
        self
    }

    pub(super) fn find(name: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| {
            key.spellings()
                .any(|known| known.eq_ignore_ascii_case(name))
        })
    }

    /// The key that `text` starts with, if its exact name and then `:` are there.
    #[inline]
    pub(super) fn at_start_of(text: &[u8]) -> Option<&'static Self> {
        KEYS.iter().find(|key| {
            text.get(key.name.len()) == Some(&b':') && text.starts_with(key.name.as_bytes())
        })
    }

    pub(super) fn spellings(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.alias)
    }
}

/// In the order of the canonical string.
#[rustfmt::skip]
pub(super) static KEYS: [Key; 20] = {
    use {BoolKey::*, FloatKey::*, IntegerKey::*, Kind::{Bool, Share, Size}};
    [
        Key::new("large_segment_size_mb", Size(LargeSegmentSize, Least::Mib(11))),
        Key::new("max_split_size_mb", Size(MaxSplitSize, Least::LargeSegment)),
        Key::new("max_non_split_rounding_mb", Size(MaxNonSplitRoundingSize, Least::LargeSegment)),
        Key::new("garbage_collection_threshold", Share(GarbageCollectionThreshold, Ends::Excluded)),
        Key::new("roundup_power2_divisions", Kind::Divisions),
        Key::new("expandable_segments", Bool(ExpandableSegments)),
        Key::new("pinned_use_background_threads", Bool(PinnedUseBackgroundThreads)),
        Key::new("pinned_max_round_threshold_mb", Size(PinnedMaxRoundThreshold, Least::Mib(0))),
        Key::new("pinned_max_cached_size_mb", Size(PinnedMaxCachedSize, Least::Mib(0))),
        Key::new("backend", Kind::Backend),
        Key::new("release_lock_on_cudamalloc", Bool(ReleaseLockOnMalloc))
            .or("release_lock_on_hipmalloc"),
        Key::new("pinned_use_cuda_host_register", Bool(PinnedUseHostRegister))
            .or("pinned_use_hip_host_register"),
        Key::new("graph_capture_record_stream_reuse", Bool(GraphCaptureRecordStreamReuse)),
        Key::new("pinned_free_catch_all", Bool(PinnedFreeCatchAll)),
        Key::new("throw_on_cudamalloc_oom", Bool(ThrowOnMallocOom)),
        Key::new("pinned_num_register_threads", Kind::Threads),
        Key::new("pinned_reserve_segment_size_mb", Size(PinnedReserveSegmentSize, Least::Mib(1))),
        Key::new("per_process_memory_fraction", Share(PerProcessMemoryFraction, Ends::Included)),
        Key::new("expandable_segments_reserve", Kind::Reserve),
        Key::new("expandable_segments_reserve_by_class", Kind::ClassReserves),
    ]
};
