//! The ways in which a rollout ends without a verdict of our own.

use aws_sdk_ecs::types::{Deployment, DeploymentRolloutState, Service};

use super::{Judge, Needs};
use crate::done::Awaiting;
use crate::failures::failed_count;
use crate::history::is_rolled_back;
use crate::names::short_name;
use crate::problem::Problem;
use crate::quote::brief;
use crate::rollout::{Standing, primary};
use crate::snapshot::Read;
use crate::status::Phase;
use crate::time::{Millis, SECOND};

/// ECS forgets a stopped task after about this long.
pub(super) const TASK_MEMORY: Millis = 3600 * SECOND;
/// The headlines that find no fault with the rollout itself.
pub(super) const DELETED: &str = "The service was deleted during the deployment";
pub(super) const SUPERSEDED: &str = "The deployment was superseded by someone else's";

impl Judge<'_> {
    /// A stack's rollback supersedes a bad deployment, so an onlooker asks what was wrong with it.
    pub(super) fn why_replaced(
        &mut self,
        service: &Service,
        standing: Standing,
    ) -> Needs<(Phase, Problem)> {
        // ECS's own rollback can show as a later deployment.
        if self.policy.is_onlooker && standing == Standing::Superseded {
            let record =
                self.snapshot.service_deployment.as_ref().ok_or(Read::ServiceDeployment)?;
            if record.as_ref().is_some_and(is_rolled_back) {
                return Ok((Phase::Failed, self.why_abandoned(service, None)?));
            }
        }
        let underlying = if self.policy.is_onlooker { self.underlying(service)? } else { None };
        let has_failed = self.is_over_allowance(service);
        Ok(match underlying {
            Some(problem) if has_failed || problem.is_fatal() => (Phase::Failed, problem),
            Some(problem) => (Phase::Replaced, problem),
            None if standing == Standing::Deleted => (Phase::Replaced, self.dated(deleted())),
            None => (Phase::Replaced, self.dated(superseded(primary(service)))),
        })
    }

    pub(super) fn why_abandoned(
        &mut self,
        service: &Service,
        ours: Option<&Deployment>,
    ) -> Needs<Problem> {
        let underlying = self.underlying(service)?;
        let record =
            self.snapshot.service_deployment.as_ref().ok_or(Read::ServiceDeployment)?.as_ref();
        let failed = ours.filter(|it| it.rollout_state() == Some(&DeploymentRolloutState::Failed));
        let words = failed.and_then(Deployment::rollout_state_reason);
        let words = words.or(record.and_then(|it| it.status_reason())).unwrap_or_default();
        let alarms = match record {
            Some(_) if words.to_lowercase().contains("alarm") => {
                self.snapshot.alarms.as_ref().ok_or(Read::Alarms)?.as_slice()
            }
            _ => &[],
        };
        let has_evidence = underlying.is_some();
        let problem = abandoned(words, alarms, underlying);
        Ok(if has_evidence { problem } else { self.dated(problem) })
    }

    /// What went wrong before the rollout ended.
    fn underlying(&mut self, service: &Service) -> Needs<Option<Problem>> {
        if self.policy.is_onlooker && !self.state.has_long_list {
            self.state.request_scan();
        }
        let problem = self.last_blocker(service, None, None)?;
        Ok(match self.state.tally.failed {
            0 => problem,
            failed => problem.map(|problem| problem.fact(failed_count(failed))),
        })
    }

    fn dated(&self, problem: Problem) -> Problem {
        let is_old = self.policy.is_onlooker && self.now - self.rollout.since > TASK_MEMORY;
        if is_old { problem.with_expired_evidence() } else { problem }
    }

    pub(super) fn timed_out(
        &self,
        counts: &str,
        awaiting: Awaiting,
        last: Option<Problem>,
    ) -> Problem {
        let opening = match self.policy.is_onlooker {
            true => format!("Not done after {} s, with {counts}", self.second(self.now)),
            false => format!("Timed out after {} s with {counts}", self.policy.timeout().as_secs()),
        };
        match last {
            Some(last) => last.after(&format!("{opening}. Last blocker: ")),
            None => {
                let next_step = awaiting.next_step(self.policy.is_onlooker);
                Problem::new(
                    format!("{opening}, {}", awaiting.describe(self.policy.is_onlooker)),
                    next_step,
                )
            }
        }
    }
}

pub(super) fn deleted() -> Problem {
    Problem::new(DELETED, "Look for DeleteService in CloudTrail.")
}

fn superseded(by: Option<&Deployment>) -> Problem {
    let problem = Problem::new(SUPERSEDED, "Let one system deploy the service at a time.");
    let id = by.and_then(Deployment::id).map(|id| format!("deployment {}", brief(id)));
    let name = by.and_then(Deployment::task_definition).map(short_name);
    let name = name.map(|name| format!("task definition {}", brief(name)));
    id.into_iter().chain(name).fold(problem, Problem::fact)
}

/// ECS gave the deployment up. `words` is its explanation, and `underlying` what went wrong first.
fn abandoned(words: &str, alarms: &[String], underlying: Option<Problem>) -> Problem {
    let lower = words.to_lowercase();
    if lower.contains("alarm") || !alarms.is_empty() {
        let problem = Problem::new("An alarm failed the deployment", "Read the alarm's history.");
        let named = alarms.iter().take(3).map(|name| format!("alarm {}", brief(name)));
        return named.fold(problem.quoting(words), Problem::fact);
    }
    let by_breaker = lower.contains("circuit breaker");
    let headline = match underlying {
        Some(problem) if by_breaker => return problem.fact("stopped by the ECS circuit breaker"),
        Some(problem) => return problem.fact("stopped in ECS"),
        None if by_breaker => "The ECS circuit breaker stopped the deployment",
        None => "The deployment was stopped in ECS",
    };
    Problem::new(headline, "Read the service's events.").quoting(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alarm_outranks_a_stray_task_failure_but_the_breaker_only_follows_it() {
        let stray = || Some(Problem::new("Out of memory", "Raise it."));
        assert_eq!(
            abandoned("alarm detected.", &["5xx".into()], stray()).to_string(),
            "An alarm failed the deployment (alarm detected): alarm 5xx. Read the alarm's history."
        );
        let by_breaker = "ECS deployment circuit breaker: tasks failed to start.";
        assert_eq!(
            abandoned(by_breaker, &[], stray()).to_string(),
            "Out of memory: stopped by the ECS circuit breaker. Raise it."
        );
    }
}
