//! The framework's promises, tested on a small resource through both protocols.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic, as the test may")]

mod answers;
mod branches;
mod calls;
mod cancellations;
mod contract;
mod crashes;
mod events;
mod formats;
mod identity;
mod logging;
mod manual;
mod refusals;
mod replacements;
mod requests;
mod schemas;
mod secrets;
mod size;
mod steps;
mod store_faults;
mod takeover;
mod validation;
mod widget;
