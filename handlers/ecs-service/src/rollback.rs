//! Takes a failed update back, and waits until the service is stable again.

use std::time::Duration;

use aws_sdk_ecs::types::Service as Live;
use serde::{Deserialize, Serialize};
use stackhand::{Check, Code, Error, Op, Result, STALE_FOR, secs};
use stackhand_ecs::{Rollout, SECOND_READ, Standing};

use crate::plan::{Plan, Update};
use crate::{policy, tags};

/// How many polls ECS gets to act on StopServiceDeployment before we restore by ourselves.
const STOP_POLLS: u8 = 12;
/// Outlasts the stalest read.
const UNDO_TIMEOUT: Duration = Duration::from_secs(420);

#[derive(Serialize, Deserialize)]
enum Undone {
    Superseded,
    Deleted,
    /// What was live is on its way back, in this deployment.
    #[serde(untagged)]
    Restoring(Rollout),
}

/// The error that a failed update ends with. `sent` is `None` if UpdateService changed nothing.
pub(crate) async fn after_failure(
    update: &Update<'_>,
    op: &Op,
    plan: &Plan,
    sent: Option<&Rollout>,
    cause: Error,
) -> Error {
    if sent.is_none() && plan.tags.is_none() {
        return cause;
    }
    if policy::leaves_failures(update.want) {
        return cause.append("Left in place, as OnFailure is LEAVE.");
    }
    op.begin_rollback().await;
    // The service comes before its tags: it may be serving errors.
    let undone = match sent {
        Some(ours) => {
            let undo = op.stabilize_with("undo", |polls| undo(update, plan, ours, polls));
            undo.every(policy::POLL_INTERVAL).timeout(UNDO_TIMEOUT).await.map(Some)
        }
        None => Ok(None),
    };
    let untagged = match (&undone, &plan.tags) {
        (Ok(Some(Undone::Deleted)), _) | (_, None) => Ok(()),
        (_, Some(record)) => {
            let diff = update.retag.backward(record);
            op.call("untag", |_| tags::apply(update.ecs, &update.arn, &diff)).await
        }
    };
    match undone {
        Ok(Some(Undone::Restoring(rollout))) => {
            let stable = until_stable(update, op, plan, &rollout).await;
            cause.after_rollback(stable.and(untagged))
        }
        Ok(Some(Undone::Superseded)) => {
            let cause = cause.append("The later deployment is not ours to undo, so it stays.");
            match untagged {
                Ok(()) => cause,
                Err(error) => cause.append(format!("The tags could not be restored: {error}")),
            }
        }
        Ok(Some(Undone::Deleted)) => cause,
        Ok(None) if untagged.is_ok() => cause,
        Ok(None) => cause.after_rollback(untagged),
        Err(error) => cause.after_rollback(Err(error)),
    }
}

/// One move towards what was live. Each is decided from a new read, so any may be repeated.
async fn undo(
    update: &Update<'_>,
    plan: &Plan,
    ours: &Rollout,
    polls: u8,
) -> Result<Check<Undone, u8>> {
    let now = || update.request.now();
    let view = update.service.describe(update.ecs).await?;
    let standing = ours.standing(view.as_ref(), now(), |live| update.shows_changes(plan, live));
    let doubt = if view.is_some() { SECOND_READ } else { STALE_FOR };
    let Some(live) = view.filter(|_| standing != Standing::Deleted) else {
        return Ok(Check::ready(Undone::Deleted).confirmed_for(doubt));
    };
    let restore = plan.changes.restoration(&live, update.previous, update.want)?;
    let restore = match standing {
        Standing::Primary if ours.is_new() => {
            if !plan.unfinished
                && polls < STOP_POLLS
                && update.service.stop(update.ecs, ours).await?
            {
                let stopping =
                    Check::pending("Rolling back: stopping the deployment").keep(polls + 1);
                return Ok(if polls == 0 { stopping.poll_in(secs(1)) } else { stopping });
            }
            if restore.is_empty() {
                let why = "ECS would not stop the forced deployment, and it has no earlier \
                           configuration to return to.";
                return Ok(Check::failed(Error::new(Code::NotStabilized, why)));
            }
            restore
        }
        Standing::Primary => restore,
        // ECS goes back to the last deployment that completed, which is older than what was live.
        Standing::Reverted if plan.unfinished => restore,
        Standing::Reverted => restore.left_by_ecs(),
        // Our own restoring deployment, met again after a crash, supersedes ours too.
        Standing::Superseded if plan.changes.has_revision() && !restore.has_revision() => restore,
        Standing::Superseded => return Ok(Check::ready(Undone::Superseded).confirmed_for(doubt)),
        _ => {
            return Ok(
                Check::pending("Rolling back: waiting for ECS to show the update").keep(polls)
            );
        }
    };
    let odd_reply =
        || Check::pending("Rolling back: waiting for ECS to show a deployment").keep(polls);
    let Ok(current) = Rollout::joining(&live, now()) else { return Ok(odd_reply()) };
    let rollout = match restore.input()? {
        Some(input) => Rollout::of_update(&update.send(input).await?, current.id(), now()).ok(),
        None => Some(current),
    };
    Ok(rollout.map_or_else(odd_reply, |rollout| Check::ready(Undone::Restoring(rollout))))
}

/// What was live is judged by the policy that it passed under, on a clock of its own.
async fn until_stable(update: &Update<'_>, op: &Op, plan: &Plan, rollout: &Rollout) -> Result<()> {
    let earlier = update.previous.unwrap_or(update.want);
    let watch = policy::watch(earlier, &update.service, rollout).prefix("Rolling back: ");
    let timeout = policy::rollback_timeout(earlier);
    let shown = |live: &Live| !plan.changes.scales() || !update.shows_changes(plan, live);
    watch.timeout(timeout).wait(op, "restored", update.ecs, shown).await
}
