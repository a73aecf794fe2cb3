//! Two calls side by side.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::borrowed::scope_with;
use super::scope::GroupOptions;

/// Calls both closures, at the same time if a thread of the current pool is free, and returns their
/// results. `left` runs on the calling thread. If either panics the other still runs, and the
/// panic is resumed afterwards; that of `left` outranks that of `right`.
///
/// ```
/// fn sum(values: &[u64]) -> u64 {
///     if values.len() <= 1000 {
///         return values.iter().sum();
///     }
///     let (front, back) = values.split_at(values.len() / 2);
///     let (a, b) = keel::parallel::join(|| sum(front), || sum(back));
///     a + b
/// }
/// assert_eq!(sum(&[1; 100_000]), 100_000);
/// ```
#[inline]
pub fn join<A, B: Send>(left: impl FnOnce() -> A, right: impl FnOnce() -> B + Send) -> (A, B) {
    let (mut left, mut right) = (Call::new(left), Call::new(right));
    let _ = scope_with::<Infallible, _>(GroupOptions::default(), |scope| {
        scope.spawn(|_| right.make());
        left.make();
    });
    // Without memory for a group, neither has been made yet.
    left.make();
    right.make();
    (left.result(), right.result())
}

/// A call that is made once.
struct Call<F, T> {
    function: Option<F>,
    outcome: Option<std::thread::Result<T>>,
}

impl<F: FnOnce() -> T, T> Call<F, T> {
    #[inline]
    fn new(function: F) -> Self {
        Self {
            function: Some(function),
            outcome: None,
        }
    }

    #[inline]
    fn make(&mut self) {
        if let Some(function) = self.function.take() {
            self.outcome = Some(catch_unwind(AssertUnwindSafe(function)));
        }
    }

    #[inline]
    fn result(self) -> T {
        (self.outcome.expect("it has been made")).unwrap_or_else(|panic| resume_unwind(panic))
    }
}
