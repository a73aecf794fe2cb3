//! The objects that C stores in cells.

use std::ffi::c_void;
use std::sync::Arc;

use crossbeam_queue::SegQueue;

use crate::ffi::foreign::{Foreign, Pointer};
use crate::sys::cancellation;
use crate::sys::fork::PerProcess;

/// The objects that Keel has finished with, which wait here for their owner to collect them. A fork
/// can leave a `SegQueue` half written, so a child starts with an empty one.
pub(super) struct ReleaseQueue(PerProcess<SegQueue<Pointer>>);

impl ReleaseQueue {
    pub(super) fn new() -> Self {
        Self(PerProcess::new())
    }

    pub(super) fn pop(&self) -> Option<*mut c_void> {
        self.0.get()?.pop().map(Pointer::get)
    }
}

/// An object in a cell, or a validator's data.
pub(super) struct Object {
    pub(super) foreign: Foreign,
    /// The queue that gets the object when it is dropped. An object with a `release` has none.
    queue: Option<Arc<ReleaseQueue>>,
}

impl Object {
    pub(super) fn new(foreign: Foreign, queue: Option<&Arc<ReleaseQueue>>) -> Self {
        let queue = queue.filter(|_| foreign.release.is_none() && !foreign.get().is_null());
        Self {
            foreign,
            queue: queue.cloned(),
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Some(queue) = &self.queue {
            if let Some(pointer) = self.foreign.give_back() {
                queue.0.get_or_init(SegQueue::new).push(Pointer(pointer));
            }
        } else {
            // Even a read can be the last to let go of a value.
            let _deferral = cancellation::defer();
            self.foreign.release_now();
        }
    }
}
