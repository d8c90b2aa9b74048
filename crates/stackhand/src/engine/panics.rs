//! Turns a panic in the handler's code into an error.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::FutureExt;

use crate::{Error, Result};

/// Runs `work`. `place` says where a panic was, for its reason.
pub(super) fn caught<T>(place: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(panicked(place, &*panic)))
}

/// The same for a future.
pub(crate) async fn guarded<T>(place: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let caught = AssertUnwindSafe(work).catch_unwind().await;
    caught.unwrap_or_else(|panic| Err(panicked(place, &*panic)))
}

pub(super) fn panicked(place: &str, panic: &(dyn Any + Send)) -> Error {
    Error::internal(format!("The handler panicked {place}: {}", panic_text(panic)))
}

/// The message that a panic was raised with.
pub fn panic_text(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
