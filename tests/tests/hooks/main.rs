//! Hooks, on what `cfn test` leaves out: payloads, the token, the limit of three invocations, Lambda
//! hooks and annotations.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic, as the test may")]

mod answers;
mod events;
mod payloads;
mod stacks;
mod steps;
mod support;

/// The sources that `stackhand new --hook` writes, with their own tests.
#[allow(dead_code, unreachable_pub, reason = "they are written to be a binary")]
#[rustfmt::skip]
#[path = "../../../crates/stackhand-project/templates/hook/src/main.rs"]
mod new_project;
