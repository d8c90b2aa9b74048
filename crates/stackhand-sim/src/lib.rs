//! A scripted ECS, with its tasks' logs and Auto Scaling, behind the real AWS SDK's HTTP client.
//!
//! Clients built from [`Ecs::config`] serialize, sign and parse as they do in production, but their
//! requests never leave the process. Deployments take time on tokio's clock, so under a paused
//! clock an hour passes in milliseconds. A test scripts what goes wrong with [`Fate`],
//! [`Placement`] and [`Quirk`], and reads the evidence back from [`Ecs`].
//!
//! ```
//! use stackhand_sim::{Ecs, Fate};
//! use std::time::Duration;
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), aws_sdk_ecs::Error> {
//! let ecs = Ecs::new();
//! ecs.add_cluster("main");
//! ecs.script("web:1", [Fate::crash(), Fate::healthy()]);
//!
//! let client = aws_sdk_ecs::Client::new(&ecs.config());
//! let create = client.create_service().cluster("main").service_name("web");
//! create.task_definition("web:1").desired_count(2).send().await?;
//! tokio::time::sleep(Duration::from_secs(180)).await;
//!
//! assert_eq!(ecs.task_failures().len(), 1);
//! assert_eq!(ecs.service("web").unwrap()["runningCount"], 2);
//! # Ok(()) }
//! ```
//!
//! # Timings
//!
//! Deployments and tasks keep the pace of published recordings of ECS on Fargate.
//!
//! | What | When |
//! |---|---|
//! | A deployment launches its first tasks | after 19 s |
//! | A task is `RUNNING` | 31 s after its launch |
//! | A task is in service | 71 s after its launch |
//! | A task begins to stop | 10 s after its container's exit |
//! | It is `STOPPED` | 24 s later, or 324 s behind a load balancer |
//! | A failed task is replaced | 20 s after it begins to stop |
//! | Tasks that never start are replaced | after 5 min from the fourth round, and 10 to 27 min from the eighth |
//! | An unhealthy task is replaced | 70 s before it is stopped |
//! | An old deployment is `DRAINING` | for 71 s after ECS stops its last task, or 15 s if it had none |
//! | A deleted service is `INACTIVE` | after 25 s, once its tasks have stopped |
//! | A cluster's attachments settle | after 10 s |
//! | Managed termination protects `ACTIVE` instances again | every 15 s |
//!
//! So a healthy create completes in 90 s, and an update in 161 s. The circuit breaker acts on
//! `failedTasks`, which counts a failed task when it begins to stop. A task that goes into service
//! resets it, unless `resetOnHealthyTask` is false.
//!
//! # Caveats
//!
//! This is a model: recordings vary widely, and it does not. Every task definition exists, with
//! a sidecar `log-router` and one essential container named after the family unless
//! [`Ecs::register_task_definition`] gives it others. Tasks are not put on
//! particular instances, so placement fails only when [`Ecs::block_placement`] says so. Lifecycle
//! hooks are stored and never run. An unhealthy task's replacement may exceed `maximumPercent`. An
//! operation that is not modelled, or a deployment controller other than ECS, answers
//! `UnknownOperationException`.

mod account;
mod api;
mod cluster;
mod definition;
mod deployment;
mod evidence;
mod fate;
mod fleet;
mod handle;
mod limits;
mod names;
mod pace;
mod placement;
mod quirk;
mod refusal;
mod scene;
mod scheduler;
mod script;
mod service;
mod tags;
mod task;
mod time;
mod world;

pub use evidence::Call;
pub use fate::Fate;
pub use fleet::Fleet;
pub use handle::Ecs;
pub use placement::Placement;
pub use quirk::Quirk;
