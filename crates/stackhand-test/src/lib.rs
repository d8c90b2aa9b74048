//! Tests a [`stackhand::Resource`] as CloudFormation would use it: real wire JSON, either protocol,
//! the real Lambda code and AWS SDK, and a paused clock on which an hour passes at once.
//!
//! A [`Stack`] plays CloudFormation, Lambda, the wake-ups, the table and the response URL. Every
//! other request goes to the HTTP client of the `SdkConfig` that you give it, such as
//! `stackhand-sim`'s or [`scripted_aws`]'s.
//!
//! ```
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/notes.rs"));
//! use serde_json::json;
//! use stackhand_test::{Protocol, Stack};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
//! // In a #[tokio::test(start_paused = true)]:
//! for protocol in Protocol::all() {
//!     let mut stack = Stack::new(protocol, Notes::new, &note_service().0);
//!     let created = stack.create(json!({"Name": "world"})).await;
//!     assert_eq!(created.attribute("Link"), Some("notes/world"));
//!
//!     let misspelt = stack.update(json!({"Name": "world", "Nmae": "x"})).await;
//!     assert_eq!(misspelt.reason(), "Nmae: unknown property. Did you mean Name?");
//! }
//! # }
//! ```
//!
//! [`check_contract`], [`check_crashes`] and [`check_cancellations`] each put a resource through many
//! such operations. Each returns a [`Suite`], which takes settings. A [`HookStack`] drives a hook.

mod callbacks;
mod checks;
mod cloud;
mod context;
mod custom;
mod delivery;
mod fault;
mod history;
mod hook;
mod lambda;
mod outcome;
#[doc(hidden)]
pub mod platform;
mod registry;
mod scripted;
mod stack;
mod stored;

pub use checks::{Suite, check_cancellations, check_contract, check_crashes};
pub use context::Protocol;
pub use fault::Fault;
pub use hook::{HookChange, HookProtocol, HookStack};
pub use outcome::Outcome;
#[doc(hidden)]
pub use scripted::intercept;
pub use scripted::{Call, Reply, no_aws, scripted_aws};
pub use stack::Stack;
