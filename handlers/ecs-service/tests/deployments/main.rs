//! The handler as CloudFormation drives it, over both protocols, against a simulated ECS.

#![allow(clippy::unwrap_used)]

mod cancellations;
mod capacity;
mod causes;
mod contract;
mod cost;
mod done;
mod logs;
mod outages;
mod ownership;
mod refusals;
mod resilience;
mod rollback;
mod stale;
mod stored;
mod support;
mod updates;
