//! Follows all of an operation's ECS services, in batches and in turn.

use std::time::{Duration, SystemTime};

use aws_types::SdkConfig;
use futures_util::future::join_all;
use stackhand::{Code, Error, secs};
use stackhand_ecs::ServiceRef;
use tokio::time::{Instant, sleep_until};

use crate::address::Address;
use crate::cause::{add_causes, blames_no_resource};
use crate::ecs::{BATCH, Ecs, ONE_LOOK_PACE, WAITING_PACE};
use crate::follower::Follower;
use crate::policy::Policy;
use crate::reader::pause_after;
use crate::{Activity, Cause, Finding};

/// A survey gives up after this many failed reads in a row.
const SURVEY_FAILURES: u32 = 3;
/// Enough to get through the longest list of tasks.
const SURVEY_ROUNDS: usize = 20;
/// No batch of a round begins later than this, so that the stack is soon read again.
const ROUND: Duration = secs(10);

pub(crate) struct Services {
    ecs: Ecs,
    policy: Policy,
    pub(crate) followers: Vec<Follower>,
    /// The reads that have failed in a row, and when the next may be tried.
    failures: u32,
    resumes_at: Instant,
}

impl Services {
    pub(crate) fn new(config: &SdkConfig, policy: Policy) -> Self {
        let ecs =
            Ecs::new(config, if policy.is_about_today { ONE_LOOK_PACE } else { WAITING_PACE });
        Self { ecs, policy, followers: Vec::new(), failures: 0, resumes_at: Instant::now() }
    }

    pub(crate) fn now(&self) -> SystemTime {
        self.ecs.now()
    }

    /// Whether no further look can change a finding.
    pub(crate) fn are_judged(&self) -> bool {
        self.followers.iter().all(|it| it.due_at.is_none())
    }

    /// A sentence for each that could not be read or judged.
    pub(crate) fn troubles(&self) -> impl Iterator<Item = &str> {
        self.followers.iter().filter_map(|it| it.caveat.as_deref())
    }

    pub(crate) fn is_blind(&self) -> bool {
        self.troubles().next().is_some()
    }

    pub(crate) fn certain_failures(&self) -> impl Iterator<Item = &Follower> {
        self.followers.iter().filter(|it| it.has_failed_for_certain())
    }

    /// A sentence, if the wait for one of them might never end and no other is on its way to a verdict.
    pub(crate) fn beyond_judging(&self) -> Option<String> {
        let why = |it: &Follower| it.beyond_judging(&self.policy, self.now());
        let is_awaited = self.followers.iter().any(|it| it.is_being_judged() && why(it).is_none());
        self.followers.iter().find_map(why).filter(|_| !is_awaited)
    }

    /// Follows `service`, unless that is being done, and returns its follower's index.
    pub(crate) fn add(&mut self, service: ServiceRef) -> usize {
        let is_same = |it: &Follower| it.finding.service.as_ref() == Some(&service);
        self.followers.iter().position(is_same).unwrap_or_else(|| {
            let name = service.name().to_owned();
            self.followers.push(Follower::new(&name, Address::Known(service), None));
            self.followers.len() - 1
        })
    }

    pub(crate) fn followed(&self) -> impl Iterator<Item = &ServiceRef> {
        self.followers.iter().filter_map(|it| it.finding.service.as_ref())
    }

    /// Makes the followers match the operation's activities.
    pub(crate) fn update(&mut self, activities: &[Activity]) {
        let mut earlier = std::mem::take(&mut self.followers);
        for (index, activity) in activities.iter().enumerate() {
            let Some(address) = &activity.service else { continue };
            let is_same = |it: &Follower| {
                it.address == *address
                    && it.activity.as_ref().is_some_and(|it| it.id == activity.id)
            };
            let known = earlier.iter().position(is_same).map(|at| earlier.swap_remove(at));
            // What has been undone or deleted since can no longer be judged, unless it failed.
            let is_overtaken =
                activities[index + 1..].iter().any(|later| later.service == activity.service);
            let is_over = !activity.is_unfinished()
                && !activity.has_failed()
                && (is_overtaken || activity.is_delete());
            if is_over && known.as_ref().is_none_or(|it| !it.finding.has_failed()) {
                continue;
            }
            let mut follower = known.unwrap_or_else(|| {
                Follower::new(&activity.path, address.clone(), Some(activity.clone()))
            });
            follower.update(activity);
            follower.due_at = follower.due_at.filter(|_| !is_over);
            self.followers.push(follower);
        }
    }

    /// Looks at each service that is due, those that have waited longest first. `on_look` sees each
    /// finding as it is made.
    pub(crate) async fn round(&mut self, on_look: impl FnMut(&Finding)) {
        let now = Instant::now();
        if now >= self.resumes_at {
            let mut due = self.indexes(|it| it.due_at.is_some_and(|at| at <= now));
            due.sort_by_key(|index| self.followers[*index].due_at);
            self.look_at(due, Some(now + ROUND), on_look).await;
        }
    }

    /// Looks once at each service whose finding may still change, to the end of its lists.
    pub(crate) async fn survey(&mut self, mut on_look: impl FnMut(&Finding)) {
        let mut left = self.indexes(|it| it.due_at.is_some());
        (self.failures, self.resumes_at) = (0, Instant::now());
        for _ in 0..SURVEY_ROUNDS {
            if left.is_empty() || self.failures >= SURVEY_FAILURES {
                break;
            }
            sleep_until(self.resumes_at).await;
            let partial = |it: &Follower| it.is_partial && it.due_at.is_some();
            left = self.look_at(left, None, &mut on_look).await;
            left.extend(self.indexes(partial));
            left.sort_unstable();
            left.dedup();
            self.resumes_at = self.resumes_at.max(Instant::now() + secs(1));
        }
        let trouble = left.iter().find_map(|index| self.followers[*index].caveat.clone());
        for index in left {
            self.followers[index].caveat.clone_from(&trouble);
        }
    }

    fn indexes(&self, wanted: impl Fn(&Follower) -> bool) -> Vec<usize> {
        (0..self.followers.len()).filter(|index| wanted(&self.followers[*index])).collect()
    }

    /// Returns those that time or a passing error left over.
    async fn look_at(
        &mut self,
        mut left: Vec<usize>,
        until: Option<Instant>,
        mut on_look: impl FnMut(&Finding),
    ) -> Vec<usize> {
        while let Some(&first) =
            left.first().filter(|_| until.is_none_or(|until| Instant::now() < until))
        {
            let cluster = |index: usize| {
                let follower = &self.followers[index];
                follower.finding.service().filter(|_| !follower.unbatched).map(ServiceRef::cluster)
            };
            let fits = |index: &usize| {
                *index == first || cluster(*index).is_some_and(|it| Some(it) == cluster(first))
            };
            let batch: Vec<_> = left.iter().copied().filter(fits).take(BATCH).collect();
            let (finished, is_healthy) = self.look_at_batch(&batch).await;
            finished.iter().for_each(|index| on_look(&self.followers[*index].report()));
            left.retain(|index| !finished.contains(index));
            if !is_healthy {
                self.failures = self.failures.saturating_add(1);
                self.resumes_at = Instant::now() + pause_after(self.failures);
                break;
            }
            self.failures = 0;
        }
        left
    }

    /// Returns those that need no other look for now, and `false` after an error that may pass.
    async fn look_at_batch(&mut self, batch: &[usize]) -> (Vec<usize>, bool) {
        let described = match self.describe(batch).await {
            Ok(described) => described,
            Err((_, error)) if error.code() == Code::AccessDenied && batch.len() > 1 => {
                batch.iter().for_each(|index| self.followers[*index].unbatched = true);
                return (Vec::new(), true);
            }
            Err((action, error)) => {
                batch
                    .iter()
                    .for_each(|index| self.followers[*index].record_read_error(action, &error));
                return if error.is_retryable() {
                    (Vec::new(), false)
                } else {
                    (batch.to_vec(), true)
                };
            }
        };
        let (ecs, policy, described) = (&self.ecs, &self.policy, &described);
        let chosen =
            self.followers.iter_mut().enumerate().filter(|(index, _)| batch.contains(index));
        let looks = chosen.map(|(index, follower)| async move {
            let name = follower.finding.service().map(ServiceRef::name);
            let service = described.iter().find(|it| it.service_name() == name).cloned();
            let error = follower.look(ecs, policy, service).await.err();
            error.iter().for_each(|error| follower.record_read_error("A read", error));
            error.is_none_or(|error| !error.is_retryable()).then_some(index)
        });
        let finished: Vec<_> =
            join_all(looks.collect::<Vec<_>>()).await.into_iter().flatten().collect();
        let is_healthy = finished.len() == batch.len();
        (finished, is_healthy)
    }

    /// A batch is of one cluster, or else one service whose name is not known yet.
    async fn describe(
        &mut self,
        batch: &[usize],
    ) -> Result<Vec<aws_sdk_ecs::types::Service>, (&'static str, Error)> {
        let known: Vec<_> =
            batch.iter().filter_map(|index| self.followers[*index].finding.service()).collect();
        if let Some(first) = known.first() {
            let mut names: Vec<_> = known.iter().map(|it| it.name().to_owned()).collect();
            names.sort_unstable();
            names.dedup();
            let described = self.ecs.describe(first.cluster(), names).await;
            return described.map_err(|error| ("ecs:DescribeServices", error));
        }
        let follower = &mut self.followers[batch[0]];
        let Address::Generated { cluster, prefix } = &follower.address else {
            return Ok(Vec::new());
        };
        let found = self.ecs.find_generated(cluster, prefix).await;
        let found = found.map_err(|error| ("ecs:ListServices or ecs:DescribeServices", error))?;
        // An older one was left by an earlier stack of this name.
        let began = follower.activity.as_ref().map(|it| it.began - secs(2));
        let found = found.filter(|it| it.created_at.and_then(|at| at.try_into().ok()) >= began);
        follower.finding.service =
            found.as_ref().and_then(|it| Some(ServiceRef::new(cluster, it.service_name()?)));
        Ok(found.into_iter().collect())
    }

    pub(crate) fn findings(&self) -> Vec<Finding> {
        self.followers.iter().map(Follower::report).collect()
    }

    /// Adds each service's diagnosis to the cause that is about it, or else makes it a cause.
    pub(crate) fn explain(&self, causes: &mut Vec<Cause>) {
        let (is_unexplained, mut more) = (blames_no_resource(causes), Vec::new());
        for follower in self.followers.iter().filter(|it| !it.is_foreign || it.finding.has_failed())
        {
            let (Some(activity), Some(diagnosis)) =
                (&follower.activity, follower.finding.diagnosis())
            else {
                continue;
            };
            // A lone crash in a rollout that went on is no cause of anything.
            let has_failed = follower.finding.has_failed();
            if let Some(cause) = causes.iter_mut().find(|cause| cause.event.id == activity.event.id)
            {
                // Our own handler has said it already.
                let headline = follower.finding.problem().map_or("", |it| it.headline());
                let is_told = cause.event.reason().is_some_and(|reason| reason.contains(headline));
                cause.diagnosis = Some(diagnosis).filter(|_| !is_told);
            } else if has_failed || (is_unexplained && activity.has_failed()) {
                more.push(activity.as_cause(Some(diagnosis)));
            }
        }
        add_causes(causes, more);
    }
}
