//! CloudFormation resource providers as typed, straight-line async code.
//!
//! Implement [`Resource`] once. `stackhand-lambda` serves it as a registry type and as a `Custom::`
//! resource, and `stackhand-test` drives it through both protocols on paused time. A check that runs
//! before provisioning is a [`hook::Hook`].
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use stackhand::{Check, New, Op, Resource, Result, mins, secs};
//!
//! #[derive(Serialize, Deserialize)]
//! #[serde(rename_all = "PascalCase")]
//! struct Volume {
//!     id: Option<String>,
//!     size: u32,
//! }
//! # struct Storage;
//! # impl Storage {
//! #     async fn create(&self, _size: u32, _token: String) -> Result<String> { Ok("v-1".into()) }
//! #     async fn resize(&self, _id: &str, _size: u32) -> Result<()> { Ok(()) }
//! #     async fn delete(&self, _id: &str) -> Result<()> { Ok(()) }
//! #     async fn state(&self, _id: &str) -> Result<String> { Ok("available".into()) }
//! # }
//!
//! struct Volumes(Storage);
//!
//! impl Resource for Volumes {
//!     type Model = Volume;
//!     const SCHEMA: &'static str = r#"{
//!         "typeName": "Acme::Storage::Volume",
//!         "properties": {"Id": {"type": "string"}, "Size": {"type": "integer"}},
//!         "required": ["Size"],
//!         "additionalProperties": false,
//!         "primaryIdentifier": ["/properties/Id"],
//!         "readOnlyProperties": ["/properties/Id"]
//!     }"#;
//!
//!     async fn create(&self, op: Op<New>, want: Volume) -> Result<Volume> {
//!         let id = op.call("create", |attempt| self.0.create(want.size, attempt.token())).await?;
//!         let op = op.identify(&id);
//!         op.stabilize("available", || async {
//!             let state = self.0.state(&id).await?;
//!             Ok(if state == "available" { Check::ready(()) } else { Check::pending(state) })
//!         })
//!         .every(secs(5))
//!         .timeout(mins(10))
//!         .await?;
//!         Ok(want)
//!     }
//!
//!     async fn update(&self, op: Op, _: Option<Volume>, want: Volume) -> Result<Volume> {
//!         op.call("resize", |_| self.0.resize(op.id(), want.size)).await?;
//!         Ok(want)
//!     }
//!
//!     async fn delete(&self, op: Op, _: Option<Volume>) -> Result<()> {
//!         op.call("delete", |_| self.0.delete(op.id())).await
//!     }
//! }
//! # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
//! # use stackhand_test::{Protocol, Stack, no_aws};
//! # let mut stack = Stack::new(Protocol::Custom, |_| Volumes(Storage), &no_aws());
//! # assert_eq!(stack.create(serde_json::json!({"Size": 8})).await.attribute("Id"), Some("v-1"));
//! # assert!(stack.update(serde_json::json!({"Size": 16})).await.succeeded());
//! # assert!(stack.delete().await.succeeded());
//! # }
//! ```
//!
//! # How a handler runs
//!
//! An operation may outlast many Lambda invocations. Each one runs the handler from its first line.
//! A step that has finished returns its result from a small *journal* instead of running again, so
//! the handler soon stands where it stopped. That asks three things of a handler:
//!
//! - Every side effect and every read of the outside world happens inside a step.
//! - The code between steps depends only on the arguments and on what earlier steps returned.
//! - A [`call`](Op::call) tolerates being repeated, through [`Attempt::token`] or by converging.

mod contract;
mod engine;
mod error;
mod fields;
pub mod hook;
mod masking;
mod op;
mod ownership;
mod pacing;
mod protocol;
mod replay;
mod request;
mod resource;
mod retry;
mod schema;
mod schemaless;
mod sdk_error;
mod secret;
mod stamp;
mod strays;
mod tags;
mod text;
mod time;
mod traffic;
mod yaml;

pub use error::{Code, Error, Result};
pub use op::{
    Attempt, Branch, Branches, Check, HasIdentifier, Identified, New, Op, RetryPolicy, Stabilize,
};
pub use ownership::Ownership;
pub use replay::Stored;
pub use request::Request;
pub use resource::{Page, Resource};
pub use secret::Secret;
pub use stamp::Stamped;
pub use tags::{TagDiff, TagRules, Tags};
pub use text::plain_text;
pub use time::{STALE_FOR, mins, secs};

/// What the other stackhand crates build on. It may change in any release.
#[doc(hidden)]
pub mod host {
    pub use crate::engine::{Definition, Factory, Handler, panic_text};
    pub use crate::protocol::custom::{
        Condition, CustomEvent, CustomHost, EventPage, MARKER, Refusals, Row, Slot, StackEvent,
        StackEvents, Table, Via, WakeUp, WakeUps,
    };
    pub use crate::protocol::hook::{HookEvent, HookHost, HookSchema};
    pub use crate::protocol::registry::RegistryEvent;
    pub use crate::protocol::{Access, Credentials, Event, Invocation, Observer};
    pub use crate::request::partition_of;
    pub use crate::retry::{back_off_between, retry_until};
    pub use crate::schema::{Pattern, Schema, resolve_reference};
    pub use crate::sdk_error::is_throttling;
    pub use crate::text::{grouped, plain_line, plain_lines, shorten};
    pub use crate::time::in_words;
    pub use crate::traffic::{Unrepeatable, watched_by_steps};
    pub use crate::yaml::Yaml;
}
