//! The framework's promises, tested on a small resource through both protocols.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic, as the test may")]

mod answers;
mod branches;
mod calls;
mod cancellations;
mod changing_lists;
mod contract;
mod crashes;
mod deletes;
mod events;
mod formats;
mod identity;
mod logging;
mod manual;
mod pages;
mod refusals;
mod replacements;
mod requests;
mod schemas;
mod secrets;
mod size;
mod steps;
mod store_faults;
mod stored_values;
mod takeover;
mod validation;
mod widget;
