//! Delete: wait until the cluster is empty, then take it apart in order.

use crate::instances::{self, Round};
use crate::{EcsCluster, live, occupants, owner};
use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Cluster;
use stackhand::{Check, Code, Error, Op, Request, Result, STALE_FOR, mins, secs};
use stackhand_ecs::{LONGEST_LAG, SECOND_READ, explain_refusal, may_be_new};
use std::time::Duration;

/// How long services and tasks get to go, in minutes.
const EMPTYING: u64 = 5;
/// How long the teardown may go on without releasing an instance, in minutes.
const STALLING: u64 = 10;

pub(crate) async fn run(handler: &EcsCluster, op: Op) -> Result<()> {
    let (request, name) = (op.request(), op.id().to_owned());
    // Stored, so that a crash just after DeleteCluster does not end in NotFound.
    let find = || async {
        let cluster = owner::require_ours(&handler.ecs, &request, &name).await?;
        Ok(owner::token_on(&cluster).map(str::to_owned))
    };
    let found = op.checkpoint("find", find).await;
    // A cluster that was deleted lately still shows, as INACTIVE.
    let patience = || async {
        let is_missing = || async { matches!(live::describe(&handler.ecs, &name).await, Ok(None)) };
        if may_be_new(&op) && is_missing().await { LONGEST_LAG } else { STALE_FOR }
    };
    let token = owner::confirm(&op, found, find, patience).await?;
    let delete = Delete { handler, request, name, token };
    op.stabilize("empty", || delete.check_empty()).await?;
    op.stabilize_with("teardown", |progress_at| delete.tear_down(progress_at))
        .every(secs(20))
        .timeout(mins(90))
        .await
}

struct Delete<'a> {
    handler: &'a EcsCluster,
    request: Request,
    name: String,
    token: Option<String>,
}

impl Delete<'_> {
    /// The cluster, or else how long reads must agree that it is gone. A new one that has taken its
    /// name is not it.
    async fn cluster(&self) -> Result<Result<Cluster, Duration>> {
        let Some(cluster) = live::describe(&self.handler.ecs, &self.name).await? else {
            return Ok(Err(STALE_FOR));
        };
        let is_same = owner::may_change(&self.request, &cluster)
            && owner::token_on(&cluster) == self.token.as_deref();
        Ok(match () {
            () if live::is_deleted(&cluster) => Err(SECOND_READ),
            () if is_same || live::is_being_deleted(&cluster) => Ok(cluster),
            () => Err(STALE_FOR),
        })
    }

    fn seconds_elapsed(&self) -> u64 {
        self.request.now().duration_since(self.request.started_at()).unwrap_or_default().as_secs()
    }

    async fn check_empty(&self) -> Result<Check> {
        let occupants = match self.cluster().await? {
            Ok(cluster) if !live::is_being_deleted(&cluster) => {
                occupants::describe(&self.handler.ecs, &cluster).await?
            }
            _ => None,
        };
        Ok(match occupants {
            None => Check::ready(()),
            Some(occupants) if self.seconds_elapsed() >= EMPTYING * 60 => blocked(format!(
                "Cluster {} still has {occupants} after {EMPTYING} minutes. Nothing was changed. \
                 Remove what is left, and delete again.",
                self.name
            )),
            Some(occupants) => Check::pending(format!("waiting for {occupants} to go")),
        })
    }

    /// One poll. `progress_at` is the second of the operation at which things last moved.
    async fn tear_down(&self, progress_at: Option<u64>) -> Result<Check<(), Option<u64>>> {
        let cluster = match self.cluster().await? {
            Ok(cluster) => cluster,
            Err(doubt) => return Ok(Check::ready(()).confirmed_for(doubt).poll_in(secs(5))),
        };
        let round = self.next_round(&cluster).await?;
        let now = self.seconds_elapsed();
        let progress_at = progress_at.unwrap_or(now);
        Ok(match round {
            Round::Released(count) => {
                let registered =
                    usize::try_from(cluster.registered_container_instances_count()).unwrap_or(0);
                let left = registered.saturating_sub(count);
                Check::pending(format!("releasing container instances, {left} left"))
                    .keep(Some(now))
                    .poll_in(secs(1))
            }
            Round::Waiting(why) => match now.saturating_sub(progress_at) / 60 {
                0 => Check::pending(why).keep(Some(progress_at)).poll_in(secs(5)),
                1..STALLING => Check::pending(why).keep(Some(progress_at)),
                _ => blocked(format!(
                    "The delete of cluster {} has been stuck for {STALLING} minutes: {why}",
                    self.name
                )),
            },
        })
    }

    /// Takes the next step from what ECS shows, so that a crash, or an instance that registers
    /// late, needs no handling of its own.
    async fn next_round(&self, cluster: &Cluster) -> Result<Round> {
        let ecs = &self.handler.ecs;
        if live::is_being_deleted(cluster) {
            return Ok(Round::Waiting("waiting for INACTIVE".to_owned()));
        }
        if occupants::are_counted(cluster)
            && let Some(occupants) = occupants::describe(ecs, cluster).await?
        {
            return Ok(Round::Waiting(format!("waiting for {occupants} to go")));
        }
        let step = match instances::release_some(self.handler, cluster).await.transpose() {
            Some(released) => released,
            None => remove(ecs, cluster).await.map(|why| Round::Waiting(why.to_owned())),
        };
        match step {
            Err(refusal) if may_pass(&refusal) => Ok(Round::Waiting(refusal.to_string())),
            step => step.map_err(explain_refusal),
        }
    }
}

fn blocked<S>(message: String) -> Check<(), S> {
    Check::failed(Error::new(Code::NotStabilized, message))
}

/// Detaches the providers of a cluster that has no instances, or else deletes it. Returns the
/// progress message.
async fn remove(ecs: &Client, cluster: &Cluster) -> Result<&'static str> {
    let name = live::name(cluster);
    if live::is_attaching(cluster) {
        Ok("waiting for attachments to settle")
    } else if cluster.capacity_providers().is_empty() {
        ecs.delete_cluster().cluster(name).send().await?;
        Ok("waiting for INACTIVE")
    } else {
        let detach = ecs
            .put_cluster_capacity_providers()
            .cluster(name)
            .set_capacity_providers(Some(Vec::new()));
        detach.set_default_capacity_provider_strategy(Some(Vec::new())).send().await?;
        Ok("detaching capacity providers")
    }
}

/// Whether ECS refused over something that may clear by itself. That includes "not found": only a
/// read may say that the cluster is gone.
fn may_pass(refusal: &Error) -> bool {
    matches!(refusal.code(), Code::ResourceConflict | Code::NotFound)
        || refusal.aws_code().is_some_and(|code| code.starts_with("ClusterContains"))
}
