//! The waiter through the real SDK, on a scripted CloudFormation and a paused clock.
#![allow(clippy::unwrap_used)]

mod account;
mod cancelling;
mod cloud;
mod explaining;
mod following;
mod guarding;
mod left_alone;
mod nested;
mod selection;
mod trouble;
mod verdicts;
mod why;
