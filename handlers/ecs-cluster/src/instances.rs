//! Releasing a cluster's container instances, one batch at a time.
//!
//! A deregistered instance is no longer listed, so nothing could find it again after a crash. Its
//! protection must therefore be gone for good first. ECS may protect an instance again for as long
//! as it can take a task, so the last look at its protection comes after it is draining.

use crate::protection::{Held, Protection};
use crate::{EcsCluster, live};
use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::{Cluster, ContainerInstance, ContainerInstanceStatus};
use stackhand::{Code, Error, Result};
use stackhand_ecs::short_name;

/// What one Auto Scaling call takes.
const BATCH: i32 = 50;
const DRAINED_PER_CALL: usize = 10;

/// How one round of the teardown ended.
pub(crate) enum Round {
    Released(usize),
    Waiting(String),
}

/// Releases the first instances in the listing, or returns `None` if it is empty. Those that go
/// make room for the next, so there is no position to store.
pub(crate) async fn release_some(handler: &EcsCluster, cluster: &Cluster) -> Result<Option<Round>> {
    let (ecs, name) = (&handler.ecs, live::name(cluster));
    let listed = ecs.list_container_instances().cluster(name).max_results(BATCH).send().await?;
    let Some(arns) = listed.container_instance_arns.filter(|arns| !arns.is_empty()) else {
        return Ok(None);
    };
    let describe =
        ecs.describe_container_instances().cluster(name).set_container_instances(Some(arns));
    let mut batch = describe.send().await?.container_instances.unwrap_or_default();
    batch.retain(|instance| instance.status() != Some("INACTIVE"));

    let protection = Protection::of(handler, cluster, &batch).await?;
    let mut held = protection.lift(handler).await?;
    let active = batch.iter().filter(|instance| instance.status() == Some("ACTIVE"));
    let active: Vec<String> = active.filter_map(|it| it.container_instance_arn.clone()).collect();
    for arns in active.chunks(DRAINED_PER_CALL) {
        let drain = ecs
            .update_container_instances_state()
            .cluster(name)
            .status(ContainerInstanceStatus::Draining);
        drain.set_container_instances(Some(arns.to_vec())).send().await?;
    }
    if !active.is_empty() {
        held = protection.lift(handler).await?;
    }
    deregister(ecs, name, &batch, &held).await.map(Some)
}

async fn deregister(
    ecs: &Client,
    cluster: &str,
    batch: &[ContainerInstance],
    held: &Held,
) -> Result<Round> {
    let (mut released, mut blocker) = (0, None);
    for instance in batch {
        let arn = instance.container_instance_arn().unwrap_or_default();
        let id = instance.ec2_instance_id().unwrap_or(short_name(arn));
        let why = if let Some(why) = held.get(id) {
            format!("is still protected from scale-in: {why}")
        } else if instance.running_tasks_count() > 0 || instance.pending_tasks_count() > 0 {
            "still has tasks".to_owned()
        } else {
            let request =
                ecs.deregister_container_instance().cluster(cluster).container_instance(arn);
            match request.send().await.map_err(Error::from) {
                Ok(_) => {
                    released += 1;
                    continue;
                }
                // It has gone by itself or is not ready to. The next listing will tell which.
                Err(error) if error.code() == Code::InvalidRequest => {
                    format!("cannot be deregistered: {error}")
                }
                Err(error) if error.is_retryable() && released > 0 => break,
                Err(error) => return Err(error),
            }
        };
        blocker.get_or_insert(format!("container instance {id} {why}"));
    }
    let why = blocker.unwrap_or_else(|| "waiting for container instances to deregister".to_owned());
    Ok(if released > 0 { Round::Released(released) } else { Round::Waiting(why) })
}
