//! What an update works from: its two templates, and a plan made from reads that can be trusted.

use std::time::{Duration, SystemTime};

use aws_sdk_ecs::Client;
use aws_sdk_ecs::config::retry::RetryConfig;
use aws_sdk_ecs::operation::update_service::builders::UpdateServiceInputBuilder;
use aws_sdk_ecs::types::{Deployment, DeploymentRolloutState, Service as Live};
use serde::{Deserialize, Serialize};
use stackhand::{Check, Code, Error, Op, Request, Result, STALE_FOR};
use stackhand_ecs::{Rollout, SECOND_READ, ServiceRef, explain_refusal, primary};

use crate::mapping::Changes;
use crate::model::Service;
use crate::tags::{self, Retag, TagUndo};
use crate::{arn, owner, policy};

/// How far ECS's clock may be behind ours.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// What is stored before anything changes, so that a crash cannot lose the rollback target.
#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    #[serde(rename = "c")]
    pub(crate) changes: Changes,
    /// The id of the deployment that was primary.
    #[serde(rename = "d")]
    pub(crate) former: String,
    /// Whether it was still on its way, with no verdict. ECS's own rollback would pass over it.
    #[serde(rename = "u", default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) unfinished: bool,
    /// `None` if the tags need no change.
    #[serde(rename = "t", default, skip_serializing_if = "Option::is_none")]
    pub(crate) tags: Option<TagUndo>,
    /// Whether the service is tagged with an earlier failure, which `changes` now accounts for.
    #[serde(rename = "f", default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) follows_failure: bool,
    /// Whether the previous properties are that failure's, and so were never the service's state.
    #[serde(rename = "p", default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) previous_has_failed: bool,
}

impl Plan {
    /// Whether nothing is to change, except perhaps our own notes in the tags.
    pub(crate) fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.tags.is_none()
    }
}

/// What every step of an update works from.
pub(crate) struct Update<'a> {
    pub(crate) ecs: &'a Client,
    pub(crate) request: Request,
    pub(crate) arn: String,
    pub(crate) service: ServiceRef,
    pub(crate) previous: Option<&'a Service>,
    pub(crate) want: &'a Service,
    pub(crate) retag: Retag,
}

impl Update<'_> {
    /// One read is enough if it shows what the previous template says. Anything else may be stale.
    pub(crate) async fn plan(&self, op: &Op) -> Result<Plan> {
        let at_first_sight = || async {
            match self.read_plan().await {
                Ok(plan) => Ok(self.doubt(&plan)?.is_zero().then_some(plan)),
                Err(error) if error.code() == Code::NotFound => Ok(None),
                Err(error) => Err(error),
            }
        };
        if let Some(plan) = op.checkpoint("plan", at_first_sight).await? {
            return Ok(plan);
        }
        let confirmed = || async {
            match self.read_plan().await {
                Ok(plan) => self.doubt(&plan).map(|doubt| Check::ready(plan).confirmed_for(doubt)),
                // Without a stack, the caller has named the service by hand.
                Err(error) if error.code() == Code::NotFound && self.request.owner().is_some() => {
                    Ok(Check::failed(error).confirmed_for(STALE_FOR))
                }
                Err(error) => Err(error),
            }
        };
        let plan = op.stabilize("replan", confirmed).every(policy::POLL_INTERVAL).await?;
        op.checkpoint("store", || async { Ok(()) }).await?;
        Ok(plan)
    }

    /// For how long reads must agree on `plan`.
    fn doubt(&self, plan: &Plan) -> Result<Duration> {
        let skips = plan.changes.skips(self.previous, self.want)?
            || (self.retag.changes() && plan.tags.is_none());
        // A read that shows the note of a failure is from after that failure's rollback.
        Ok(match () {
            () if skips && !plan.follows_failure => STALE_FOR,
            () if skips || plan.changes.has_drift() => SECOND_READ,
            () => Duration::ZERO,
        })
    }

    async fn read_plan(&self) -> Result<Plan> {
        let live = arn::active(self.ecs, &self.service).await?;
        owner::check(&self.request, &live).map_err(|error| error.with_code(Code::NotFound))?;
        let state = primary(&live).and_then(Deployment::rollout_state);
        let follows_failure = tags::has_failure(&live);
        let rolling = state.map_or(live.deployments().len() > 1, |state| {
            *state == DeploymentRolloutState::InProgress
        });
        // A reply without deployments is an odd one, and is read again like a missing service.
        let former = Rollout::joining(&live, self.request.now());
        let former = former.map_err(|error| error.with_code(Code::NotFound))?;
        Ok(Plan {
            changes: Changes::between(&live, self.previous, self.want)?,
            former: former.id().to_owned(),
            unfinished: rolling && !follows_failure,
            tags: self.retag.plan(&live),
            follows_failure,
            previous_has_failed: Changes::previous_has_failed(&live, self.previous),
        })
    }

    /// The time matters too: the plan may have missed a deployment of someone else's in a stale read.
    pub(crate) fn has_deployed(&self, plan: &Plan, live: &Live) -> bool {
        let Some(primary) = primary(live) else { return false };
        let created = primary.created_at().and_then(|at| SystemTime::try_from(*at).ok());
        primary.id() != Some(&plan.former)
            && created.is_none_or(|at| at + CLOCK_SLACK >= self.request.started_at())
    }

    pub(crate) fn shows_changes(&self, plan: &Plan, live: &Live) -> bool {
        plan.changes.are_live(live, self.want).unwrap_or(true)
    }

    pub(crate) async fn send(&self, input: UpdateServiceInputBuilder) -> Result<Live> {
        let input = input.cluster(self.service.cluster()).service(self.service.name());
        // The SDK would repeat a forced call whose answer was lost. Our own retry looks first.
        let once = (*input.get_force_new_deployment() == Some(true)).then(|| {
            let config = self.ecs.config().to_builder().retry_config(RetryConfig::disabled());
            Client::from_conf(config.build())
        });
        let answer = input.send_with(once.as_ref().unwrap_or(self.ecs)).await.map_err(Error::from);
        let answer = answer.map_err(|error| match error.aws_code() {
            Some("ServiceNotActiveException") => error
                .with_code(Code::NotFound)
                .append("It has been deleted: look for DeleteService in CloudTrail."),
            _ => explain_refusal(error),
        })?;
        answer.service.ok_or_else(|| {
            Error::new(Code::ServiceInternalError, "UpdateService returned no service.")
        })
    }
}
