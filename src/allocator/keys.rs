//! The built-in keys and their names.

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
    pub(super) fn from_name(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "native" => Some(Self::Native),
            "cudamallocasync" | "hipmallocasync" => Some(Self::MallocAsync),
            _ => None,
        }
    }

    /// The spelling that PyTorch accepts on both CUDA and ROCm.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::MallocAsync => "cudaMallocAsync",
        }
    }
}

/// A built-in key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Key {
    Size(IntegerKey),
    Threads,
    Bool(BoolKey),
    Share(FloatKey),
    Divisions,
    Backend,
    Reserve,
    ClassReserves,
}

impl Key {
    /// This key is read before the others, because their ranges depend on it.
    pub(super) const LARGE_SEGMENT: Self = Self::Size(IntegerKey::LargeSegmentSize);

    pub(super) fn find(typed: &str) -> Option<Self> {
        let mut keys = KEYS.iter();
        Some(keys.find(|(name, _)| name.eq_ignore_ascii_case(typed))?.1)
    }

    /// The canonical name, which is the first that [`KEYS`] gives.
    pub(super) fn name(self) -> &'static str {
        let row = KEYS.iter().find(|(_, key)| *key == self);
        row.expect("every key has a name").0
    }
}

/// The keys in the order of the canonical string. A HIP spelling follows its CUDA one.
#[rustfmt::skip]
pub(super) static KEYS: [(&str, Key); 22] = {
    use {BoolKey::*, FloatKey::*, IntegerKey::*, Key::{Bool, Share, Size}};
    [
        ("large_segment_size_mb", Size(LargeSegmentSize)),
        ("max_split_size_mb", Size(MaxSplitSize)),
        ("max_non_split_rounding_mb", Size(MaxNonSplitRoundingSize)),
        ("garbage_collection_threshold", Share(GarbageCollectionThreshold)),
        ("roundup_power2_divisions", Key::Divisions),
        ("expandable_segments", Bool(ExpandableSegments)),
        ("pinned_use_background_threads", Bool(PinnedUseBackgroundThreads)),
        ("pinned_max_round_threshold_mb", Size(PinnedMaxRoundThreshold)),
        ("pinned_max_cached_size_mb", Size(PinnedMaxCachedSize)),
        ("backend", Key::Backend),
        ("release_lock_on_cudamalloc", Bool(ReleaseLockOnMalloc)),
        ("release_lock_on_hipmalloc", Bool(ReleaseLockOnMalloc)),
        ("pinned_use_cuda_host_register", Bool(PinnedUseHostRegister)),
        ("pinned_use_hip_host_register", Bool(PinnedUseHostRegister)),
        ("graph_capture_record_stream_reuse", Bool(GraphCaptureRecordStreamReuse)),
        ("pinned_free_catch_all", Bool(PinnedFreeCatchAll)),
        ("throw_on_cudamalloc_oom", Bool(ThrowOnMallocOom)),
        ("pinned_num_register_threads", Key::Threads),
        ("pinned_reserve_segment_size_mb", Size(PinnedReserveSegmentSize)),
        ("per_process_memory_fraction", Share(PerProcessMemoryFraction)),
        ("expandable_segments_reserve", Key::Reserve),
        ("expandable_segments_reserve_by_class", Key::ClassReserves),
    ]
};
