//! Updates a service: records what is live, sends what changed, and follows the result.

use std::time::Duration;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Service as Live;
use serde::{Deserialize, Serialize};
use stackhand::{Check, Code, Error, Op, Result, STALE_FOR, Stored, mins};
use stackhand_ecs::{Rollout, SECOND_READ};

use crate::model::Service;
use crate::plan::{Plan, Update};
use crate::policy::Waits;
use crate::tags::{self, Retag};
use crate::{arn, mapping, policy, rollback};

/// The deployment that the update led to.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Sent {
    Accepted(Rollout),
    /// ECS took the call but not the change, for this reason.
    Ignored(Rollout, String),
}

/// Whether a call that failed so may have taken effect.
fn is_unclear(cause: &Error) -> bool {
    cause.is_retryable() || cause.code() == Code::NotStabilized
}

/// A call, unless there is nothing to change. A refused table or rule stops an update at its first
/// call, and the rollback of that update must still succeed.
async fn step<T: Stored, Fut: Future<Output = Result<T>> + Send>(
    op: &Op,
    plan: &Plan,
    name: &str,
    run: impl Fn() -> Fut + Send + Sync,
) -> Result<T> {
    if plan.is_empty() { op.checkpoint(name, run).await } else { op.call(name, |_| run()).await }
}

pub(crate) async fn update(
    ecs: &Client,
    op: Op,
    previous: Option<Service>,
    want: Service,
) -> Result<Service> {
    let (request, arn, previous) = (op.request(), op.id().to_owned(), previous.as_ref());
    let service = arn::parse(&arn, Some(&want))?;
    mapping::check(&want)?;
    let retag = Retag::new(&request, previous, &want)?;
    let name = Some(service.name().to_owned());
    Update { ecs, request, arn, service, previous, want: &want, retag }.run(&op).await?;
    Ok(Service { name: name.clone(), service_name: name, ..want })
}

impl Update<'_> {
    async fn run(&self, op: &Op) -> Result<()> {
        let plan = &self.plan(op).await?;
        let time_left = op.time_left();
        match step(op, plan, "update", || self.apply(plan, time_left)).await {
            Ok(Sent::Accepted(rollout)) => {
                let watch = policy::watch(self.want, &self.service, &rollout);
                let watch = watch.started_at(self.request.started_at());
                let shown = |live: &Live| self.shows_changes(plan, live);
                if let Err(cause) = watch.wait(op, "steady", self.ecs, shown).await {
                    return Err(self.fail(op, plan, Some(rollout), cause).await);
                }
                let Some(nonce) = self.retag.nonce() else { return Ok(()) };
                step(op, plan, "nonce", || tags::note_nonce(self.ecs, &self.arn, &nonce)).await
            }
            Ok(Sent::Ignored(rollout, why)) => {
                Err(self.fail(op, plan, Some(rollout), Error::new(Code::InvalidRequest, why)).await)
            }
            Err(cause) => {
                let sent = self.find_effect(op, plan, &cause).await;
                Err(self.fail(op, plan, sent, cause).await)
            }
        }
    }

    /// Takes back what was `sent`, and notes the failure for the next update.
    async fn fail(&self, op: &Op, plan: &Plan, sent: Option<Rollout>, cause: Error) -> Error {
        if plan.changes.is_empty() {
            return rollback::after_failure(self, op, plan, None, cause).await;
        }
        let is_refusal = sent.is_none() && !is_unclear(&cause) && !plan.follows_failure;
        let cause = rollback::after_failure(self, op, plan, sent.as_ref(), cause).await;
        let origin = self.previous.filter(|_| !plan.previous_has_failed);
        let note = plan.changes.failed_tag(origin, is_refusal);
        op.call("failed", |_| tags::note_failure(self.ecs, &self.arn, &note)).await.ok();
        cause
    }

    /// A call that failed may have taken effect: if its answer was lost, or that of an earlier try.
    async fn find_effect(&self, op: &Op, plan: &Plan, cause: &Error) -> Option<Rollout> {
        if plan.changes.is_empty() || op.revision() < 2 {
            return None;
        }
        let patience = if is_unclear(cause) { STALE_FOR } else { SECOND_READ };
        let look = || async {
            let has_effect = |live: &Live| {
                self.shows_changes(plan, live)
                    && (!plan.changes.deploys() || self.has_deployed(plan, live))
            };
            let live = self.service.describe(self.ecs).await?.filter(has_effect);
            Ok(match live.and_then(|live| self.rollout_in(plan, &live).ok()) {
                Some(rollout) => Check::ready(Some(rollout)),
                None => Check::ready(None).confirmed_for(patience),
            })
        };
        let effect = op.stabilize("effect", look).every(policy::POLL_INTERVAL).timeout(mins(2));
        effect.await.ok().flatten()
    }

    /// A change that starts no deployment joins the primary one, even if that is someone else's.
    fn rollout_in(&self, plan: &Plan, live: &Live) -> Result<Rollout> {
        if plan.changes.may_deploy() && self.has_deployed(plan, live) {
            Rollout::of_update(live, &plan.former, self.request.now())
        } else {
            Rollout::joining(live, self.request.now())
        }
    }

    async fn apply(&self, plan: &Plan, time_left: Duration) -> Result<Sent> {
        let deploys = plan.changes.deploys();
        let waits = Waits {
            soak: deploys || plan.changes.scales_up(self.previous, self.want),
            bake: deploys,
        };
        policy::check_times(self.want, waits, time_left)?;
        // Tags go first, so that the new tasks inherit them.
        if plan.follows_failure {
            tags::forget_failure(self.ecs, &self.arn).await?;
        }
        if plan.tags.is_some() {
            tags::apply(self.ecs, &self.arn, &self.retag.forward()).await?;
        }
        let live = self.send_changes(plan).await?;
        let rollout = match self.rollout_in(plan, &live) {
            Ok(rollout) => rollout,
            // The answer lacks its deployments. Until a read shows the change, the step tries again.
            Err(error) => {
                let is_current = |live: &Live| self.shows_changes(plan, live);
                let live = self.service.describe(self.ecs).await?.filter(is_current);
                let rollout = live.and_then(|live| self.rollout_in(plan, &live).ok());
                rollout.ok_or_else(|| error.with_code(Code::ServiceInternalError))?
            }
        };
        Ok(match plan.changes.confirm(&live, self.want) {
            Ok(()) => Sent::Accepted(rollout),
            Err(why) => Sent::Ignored(rollout, why.to_string()),
        })
    }

    /// UpdateService has no token. Sent again it changes nothing, unless it forces a deployment.
    async fn send_changes(&self, plan: &Plan) -> Result<Live> {
        if plan.changes.is_empty() || plan.changes.forces() {
            let live = arn::with_second_read(|| arn::active(self.ecs, &self.service)).await?;
            let sent_before = self.has_deployed(plan, &live) && self.shows_changes(plan, &live);
            if plan.changes.is_empty() || sent_before {
                return Ok(live);
            }
        }
        self.send(plan.changes.update_input(self.previous, self.want)?).await
    }
}
