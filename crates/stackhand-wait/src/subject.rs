//! Chooses the deployment that matters to a stack's resource, or to a service asked about by name.

use std::time::{Duration, SystemTime};

use aws_sdk_ecs::types::Service;
use stackhand::{Result, secs};
use stackhand_ecs::{History, Rollout, ServiceRef, Standing};
use tokio::time::Instant;

use crate::Activity;
use crate::ecs::Ecs;

/// Until a resource has been at work this long, its deployment may just not show yet.
const SHOWS_WITHIN: Duration = secs(30);

/// A later deployment may be the stack's rollback, until its events have had this long to say so.
const EVENTS_LAG: Duration = secs(15);

pub(crate) enum Subject {
    /// The resource's own deployment, or the one that it changed without beginning another.
    Own(Rollout),
    /// Someone else's, which has taken the place of the resource's.
    Successor(Rollout),
    /// The resource's own, which someone else's has cut short.
    Overtaken(Rollout),
    /// The resource's own had succeeded before another followed it.
    Finished,
    /// It is too early to say.
    Unseen,
    /// The resource failed, and ECS knows of no deployment by it.
    Absent,
}

#[derive(Default)]
pub(crate) struct Search {
    history: History,
    read_at: Option<Instant>,
    own: Option<Rollout>,
    /// The task definition of `own`, once it has been seen.
    definition: Option<String>,
    /// Whether the stack has taken back the deployment that ECS rolled back.
    is_undone: bool,
}

impl Search {
    /// For what the service runs now, whatever ECS has rolled back.
    pub(crate) fn past_rollback() -> Self {
        Self { is_undone: true, ..Self::default() }
    }

    pub(crate) fn rolled_back_since(&self) -> Option<SystemTime> {
        self.history.rolled_back_since()
    }

    pub(crate) fn denied(&self) -> Option<&'static str> {
        self.history.denied()
    }

    /// Whether a deployment may have come and gone unseen.
    pub(crate) fn may_have_missed_one(&self) -> bool {
        self.own.is_none() && self.denied().is_some()
    }

    /// Makes the next search read the history again.
    pub(crate) fn outdate(&mut self) {
        self.read_at = None;
    }

    pub(crate) async fn latest(
        &mut self,
        ecs: &Ecs,
        at: &ServiceRef,
        service: &Service,
    ) -> Result<Subject> {
        if !self.is_undone {
            self.read(ecs, at).await?;
        }
        Ok(self.history.latest(service).map_or(Subject::Absent, Subject::Own))
    }

    pub(crate) async fn of_activity(
        &mut self,
        ecs: &Ecs,
        at: &ServiceRef,
        service: &Service,
        activity: &Activity,
        is_about_today: bool,
    ) -> Result<Subject> {
        if self.own.is_none() && is_about_today && !activity.has_failed() {
            // What the service itself lists will do, unless it may be ECS's rollback of an earlier one.
            let until = activity.ended.unwrap_or(activity.began + SHOWS_WITHIN);
            self.own = History::default().first_between(service, activity.began, Some(until));
        }
        if self.own.is_none() {
            self.read(ecs, at).await?;
            self.own = self.history.first_between(service, activity.began, activity.ended);
        }
        let Some(own) = self.own.clone() else {
            return Ok(without_deployment(service, activity, ecs.now()));
        };
        let listed = service.deployments().iter().find(|it| it.id() == Some(own.id()));
        self.definition =
            listed.and_then(|it| it.task_definition.clone()).or(self.definition.take());
        // What follows a failure is its rollback, and no cause of it.
        if activity.has_failed()
            || own.standing(Some(service), ecs.now(), |_| true) != Standing::Superseded
        {
            return Ok(Subject::Own(own));
        }
        if activity.is_unfinished()
            && primary_since(service).is_some_and(|at| ecs.now() < at + EVENTS_LAG)
        {
            return Ok(Subject::Unseen);
        }
        self.read(ecs, at).await?;
        let successor = self.history.latest(service).filter(|latest| latest.id() != own.id());
        let is_redeployed = self.definition.is_some() && self.definition == service.task_definition;
        Ok(match successor {
            None => Subject::Own(own),
            Some(successor) if is_about_today => Subject::Successor(successor),
            Some(_) if self.history.has_succeeded(&own) => Subject::Finished,
            Some(successor) if is_redeployed => Subject::Successor(successor),
            Some(_) => Subject::Overtaken(own),
        })
    }

    async fn read(&mut self, ecs: &Ecs, at: &ServiceRef) -> Result<()> {
        if self.read_at.is_none_or(|at| at.elapsed() >= SHOWS_WITHIN) {
            self.history = ecs.history(at).await?;
            self.read_at = Some(Instant::now());
        }
        Ok(())
    }
}

/// A change of the count, among others, begins no deployment. Only failures since then count for it.
fn without_deployment(service: &Service, activity: &Activity, now: SystemTime) -> Subject {
    let is_later = primary_since(service) > Some(activity.began);
    match Rollout::joining(service, activity.began) {
        _ if !activity.has_failed() && now < activity.began + SHOWS_WITHIN => Subject::Unseen,
        _ if activity.has_failed() && (is_later || activity.duration(now) < SHOWS_WITHIN) => {
            Subject::Absent
        }
        Ok(rollout) if is_later => Subject::Successor(rollout),
        Ok(rollout) => Subject::Own(rollout),
        Err(_) => Subject::Absent,
    }
}

pub(crate) fn primary_since(service: &Service) -> Option<SystemTime> {
    let primary = service.deployments().iter().find(|it| it.status() == Some("PRIMARY"));
    primary?.created_at?.try_into().ok()
}
