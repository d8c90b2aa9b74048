//! Waits for one CloudFormation stack operation and says why it failed.
//!
//! A waiter that samples the stack's *status* misses whatever happens between two samples, and
//! cannot tell your operation from the next one. This one reads the stack's *events*: it finds
//! the start of one operation, and the first final status after that start decides.
//!
//! ```
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/failed_update.rs"));
//! use stackhand_wait::{Operation, Verdict, Wait};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), stackhand_wait::Error> {
//! # let config = &account();
//! let outcome = Wait::new("shop", Operation::Update)
//!     .token("build-1234")
//!     .follow(config, |_news| {})
//!     .await?;
//! if outcome.verdict() == Verdict::Failed {
//!     for cause in outcome.causes() {
//!         eprintln!("{cause}");
//!     }
//! }
//! # assert_eq!(outcome.verdict(), Verdict::Failed);
//! # Ok(())
//! # }
//! ```
//!
//! It also follows the operation's ECS services, be they plain `AWS::ECS::Service`s or
//! ours. It says why a deployment fails, and can fail or cancel the operation for it. [`Why`] looks
//! once, at a stack or at a service. Both use the judge of [`stackhand_ecs`].
//!
//! # Permissions
//!
//! | For | Actions |
//! |---|---|
//! | Any stack | `cloudformation:DescribeStackEvents`, on nested stacks too |
//! | A deleted stack, by name | `cloudformation:ListStacks` |
//! | Judging a service | `ecs:DescribeServices`, `ListTasks`, `DescribeTasks`, `ListServiceDeployments` |
//! | A sharper diagnosis | `ecs:DescribeTaskDefinition`, `DescribeServiceDeployments`, `DescribeCapacityProviders`, `ListServices` |
//! | Log lines | `logs:GetLogEvents` |
//! | An [`Explanation`] | `cloudformation:GetTemplate`, `ListChangeSets`, `DescribeEvents`, `ListImports`, `lambda:GetFunctionConfiguration`, `logs:FilterLogEvents`, `ec2:DescribeNetworkInterfaces`, `DescribeSecurityGroups`, `DescribeSubnets`, `GetConsoleOutput`, `autoscaling:DescribeScalingActivities`, `acm:DescribeCertificate`, `cloudtrail:LookupEvents` |
//! | The services that an operation left alone | `cloudformation:ListStackResources` |
//! | Cancelling | `cloudformation:DescribeStacks`, `CancelUpdateStack` |

mod activity;
mod address;
mod cancel;
mod cause;
mod ecs;
mod error;
mod event;
mod explain;
mod explanation;
mod finding;
mod follower;
mod guard;
mod history;
mod inquiry;
mod nested;
mod news;
mod outcome;
mod policy;
mod polling;
mod reader;
mod services;
mod stack;
mod subject;
mod verdict;
mod wait;
mod way_out;
mod why;

use stackhand_http::signed;

pub use activity::Activity;
pub use cause::Cause;
pub use error::Error;
pub use event::{Event, Operation};
pub use explanation::Explanation;
pub use finding::Finding;
pub use guard::Guard;
pub use news::News;
pub use outcome::Outcome;
pub use stackhand_ecs::{LogStream, Phase, Problem, ServiceRef};
pub use verdict::Verdict;
pub use wait::Wait;
pub use way_out::WayOut;
pub use why::Why;
