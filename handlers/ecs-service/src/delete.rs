//! Deletes a service and waits until its name is free.

use std::time::Duration;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Service as Live;
use stackhand::{Check, Code, Error, Op, Request, Result, STALE_FOR};
use stackhand_ecs::{
    LONGEST_LAG, Problem, SECOND_READ, ServiceRef, Watch, explain_refusal, may_be_new,
};

use crate::model::Service;
use crate::{arn, owner, policy};

/// When a service was created, which tells it from another of the same name and ARN.
type CreatedAt = Option<i64>;

struct Delete<'a> {
    ecs: &'a Client,
    request: Request,
    service: ServiceRef,
}

pub(crate) async fn delete(ecs: &Client, op: Op, last: Option<Service>) -> Result<()> {
    let delete =
        Delete { ecs, request: op.request(), service: arn::parse(op.id(), last.as_ref())? };
    // A stack that cancels a create deletes at once, when ECS may not show the service yet.
    let seen = match delete.request.owner() {
        Some(_) => {
            op.stabilize("visible", || delete.look(&op)).every(policy::POLL_INTERVAL).await?
        }
        None => None,
    };
    // A checkpoint, or a delete resumed after a crash would take its own work for NotFound.
    let found = || async {
        if seen.is_some() { Ok(seen) } else { arn::with_second_read(|| delete.find()).await }
    };
    let ours = op.checkpoint("found", found).await?;

    // The name may be taken again the moment it is free, so even a repeated call reads first.
    let send = || async {
        let live = delete.service.describe(ecs).await?;
        let is_due =
            live.is_some_and(|live| created_at(&live) == ours && live.status() == Some("ACTIVE"));
        Ok(Some(is_due && delete.send().await?))
    };
    let was_sent = op.call("delete", |_| send()).await?.unwrap_or_default();

    // A short limit on deployments must not strand the clean-up after one of them.
    let timeout =
        last.as_ref().map(policy::timeout).unwrap_or_default().max(Watch::DEFAULT_TIMEOUT);
    let inactive =
        op.stabilize_with("inactive", |is_sent: bool| delete.poll(ours, was_sent || is_sent));
    inactive.every(policy::POLL_INTERVAL).timeout(timeout).await
}

impl Delete<'_> {
    async fn find(&self) -> Result<CreatedAt> {
        self.require_ours(self.service.describe(self.ecs).await?.as_ref())
    }

    fn require_ours(&self, live: Option<&Live>) -> Result<CreatedAt> {
        let live = live.filter(|live| live.status() != Some("INACTIVE"));
        let live = live.ok_or_else(|| arn::not_found(&self.service))?;
        owner::check(&self.request, live)?;
        Ok(created_at(live))
    }

    async fn look(&self, op: &Op) -> Result<Check<CreatedAt>> {
        let live = self.service.describe(self.ecs).await?;
        let error = match self.require_ours(live.as_ref()) {
            Ok(ours) => return Ok(Check::ready(ours)),
            Err(error) => error,
        };
        let patience = match live {
            None if may_be_new(op) => LONGEST_LAG,
            Some(live) if live.status() != Some("INACTIVE") => STALE_FOR,
            _ => self.patience().await,
        };
        Ok(Check::failed(error).confirmed_for(patience))
    }

    /// Tells whether ECS took the call.
    async fn send(&self) -> Result<bool> {
        let call = self.ecs.delete_service().cluster(self.service.cluster());
        let answer =
            call.service(self.service.name()).force(true).send().await.map_err(Error::from);
        match answer.map_err(|error| error.recode("ServiceNotActiveException", Code::NotFound)) {
            Err(error) if error.code() == Code::NotFound => Ok(false),
            answer => answer.map(|_| true).map_err(explain_refusal),
        }
    }

    /// Also deletes, if a stale read has kept the call from being made.
    async fn poll(&self, ours: CreatedAt, is_sent: bool) -> Result<Check<(), bool>> {
        let live = self.service.describe(self.ecs).await?;
        Ok(match live.filter(|live| created_at(live) >= ours) {
            None => Check::ready(()).confirmed_for(self.patience().await),
            Some(live)
                if live.status() == Some("INACTIVE")
                    || (ours.is_some() && created_at(&live) > ours) =>
            {
                Check::ready(()).confirmed_for(SECOND_READ)
            }
            Some(live) => {
                let is_sent = is_sent || (live.status() == Some("ACTIVE") && self.send().await?);
                let mut progress = format!("draining, {} running", live.running_count());
                if let Some(problem) = Problem::in_events(&live, self.request.started_at()) {
                    progress += &format!(". {problem}");
                }
                Check::pending(progress).keep(is_sent)
            }
        })
    }

    /// How long the service must stay missing. Its tasks are a second opinion, so an error is none.
    async fn patience(&self) -> Duration {
        let list = self.ecs.list_tasks().cluster(self.service.cluster());
        let listed = list.service_name(self.service.name()).max_results(1).send().await;
        let has_tasks = listed.is_ok_and(|answer| !answer.task_arns().is_empty());
        if has_tasks { LONGEST_LAG } else { STALE_FOR }
    }
}

fn created_at(live: &Live) -> CreatedAt {
    live.created_at().map(|at| at.secs())
}
