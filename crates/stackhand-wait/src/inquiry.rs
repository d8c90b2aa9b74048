//! All that is read about one operation, be it in one look or in many, and what follows from it.

use std::time::Duration;

use aws_types::SdkConfig;
use stackhand_ecs::ServiceRef;
use tokio::time::{Instant, timeout, timeout_at};

use crate::address::{Address, service_path};
use crate::explain::{Explainers, cases};
use crate::follower::Follower;
use crate::nested::{MOST_STACKS, NestedStacks};
use crate::policy::Policy;
use crate::reader::{ONE_LOOK, Reader, in_one_look};
use crate::services::Services;
use crate::stack::{Selection, Stack};
use crate::way_out::ways_out;
use crate::{Activity, Error, Event, Outcome, Verdict};

/// How far back a service's properties are looked for, since a stack keeps every event it ever had.
const POLICY_EVENTS: usize = 2_000;

pub(crate) struct Inquiry {
    pub(crate) reader: Reader,
    pub(crate) stack: Stack,
    pub(crate) nested: NestedStacks,
    pub(crate) services: Services,
    pub(crate) explainers: Explainers,
}

impl Inquiry {
    pub(crate) fn new(config: &SdkConfig, selection: &Selection, policy: &Policy) -> Self {
        Self {
            reader: Reader::new(config),
            stack: Stack::new(selection.clone()),
            nested: NestedStacks::default(),
            services: Services::new(config, policy.clone()),
            explainers: Explainers::new(config, policy.log_lines),
        }
    }

    pub(crate) fn activities(&self) -> Vec<Activity> {
        self.nested.activities(&self.stack.progress())
    }

    /// Reads the nested stacks for at most `limit`, and takes on the services that have appeared.
    pub(crate) async fn read_nested(&mut self, limit: Duration) {
        timeout(limit, self.nested.refresh(&self.reader, &self.stack.progress())).await.ok();
        self.services.update(&self.activities());
    }

    /// Takes on every service that `root` and its nested stacks have now. It returns a sentence for each
    /// that cannot be judged.
    pub(crate) async fn add_live_services(
        &mut self,
        root: Option<&str>,
    ) -> Result<Vec<String>, Error> {
        let (mut stacks, mut unjudged) = (Vec::from_iter(root.map(str::to_owned)), Vec::new());
        let (known, deadline) = (self.services.followers.len(), Instant::now() + ONE_LOOK);
        for index in 0..MOST_STACKS {
            let Some(stack) = &stacks.get(index).cloned() else { break };
            let resources = match in_one_look(self.reader.resources(stack)).await {
                Err(error) if index > 0 => {
                    unjudged.push(format!("The services of {stack} were not judged: {error}"));
                    continue;
                }
                listed => listed?,
            };
            let mut ours = Vec::new();
            for (kind, id) in resources {
                let path = service_path(&id);
                match path.map(|path| path.split_once('/')) {
                    Some(Some((cluster, name))) => {
                        let at = self.services.add(ServiceRef::new(cluster, name));
                        // The native type states no policy.
                        if at >= known && kind != "AWS::ECS::Service" {
                            ours.push((at, kind));
                        }
                    }
                    // An event's properties can give the cluster that a short ARN lacks.
                    Some(None) if self.services.followed().any(|it| path == Some(it.name())) => {}
                    Some(None) => {
                        unjudged.push(format!("{id} names no cluster, so it was not judged."))
                    }
                    None if kind == "AWS::CloudFormation::Stack" => stacks.push(id),
                    None => {}
                }
            }
            if !ours.is_empty() {
                self.read_limits(stack, &ours, deadline).await;
            }
        }
        Ok(unjudged)
    }

    /// Gives followers the limits that their resources were last deployed with. Each resource is a
    /// follower's index and a type, since another resource may have the service's ARN as its id.
    async fn read_limits(&mut self, stack: &str, resources: &[(usize, String)], deadline: Instant) {
        let followers = &mut self.services.followers;
        let stated = |events: &[Event], address: &Address, kind: &str| {
            let completions = events.iter().rev().filter(|it| {
                it.service.as_ref() == Some(address)
                    && it.resource_type() == kind
                    && it.status().ends_with("_COMPLETE")
            });
            completions.filter_map(|it| it.limits).next()
        };
        let enough = |events: &[Event]| {
            let is_found = |(at, kind): &(usize, String)| {
                stated(events, &followers[*at].address, kind).is_some()
            };
            events.len() >= POLICY_EVENTS || resources.iter().all(is_found)
        };
        let read = timeout_at(deadline, self.reader.events(stack, enough)).await;
        let (events, _) = read.ok().and_then(Result::ok).unwrap_or_default();
        for (at, kind) in resources {
            let Follower { address, standing_limits, .. } = &mut followers[*at];
            let both = standing_limits.zip(stated(&events, address, kind));
            *standing_limits = both.map(|(known, found)| known.or(found));
        }
    }

    /// Whether something that could show a failure cannot be read or judged.
    pub(crate) fn is_blind(&self) -> bool {
        self.services.is_blind() || !self.nested.troubles().is_empty()
    }

    /// What has been read so far, without causes.
    pub(crate) fn outcome(&self, verdict: Verdict) -> Outcome {
        let progress = self.stack.progress();
        Outcome {
            verdict,
            time: self.services.now(),
            stack_id: self.stack.log.stack_id().map(str::to_owned),
            status: progress.status().map(str::to_owned),
            operation: self.stack.operation().or(self.stack.selection.operation),
            events: progress.events.to_vec(),
            ended: progress.ended(),
            activities: self.activities(),
            findings: self.services.findings(),
            causes: Vec::new(),
            explanations: Vec::new(),
            ways_out: Vec::new(),
            notes: Vec::new(),
            is_cancelled: false,
        }
    }

    /// Adds the causes that the events give, and then those that the services do.
    pub(crate) fn blame(&self, outcome: &mut Outcome) {
        let is_failed = |it: &Activity| it.has_failed() && !it.is_retried;
        if self.stack.has_failed() || outcome.activities.iter().any(is_failed) {
            outcome.causes = self.nested.causes(&self.stack.progress(), &outcome.activities);
        }
        // The stack's own reason would only report our cancellation.
        outcome.causes.retain(|cause| !outcome.is_cancelled || !cause.event.is_own());
        self.services.explain(&mut outcome.causes);
    }

    /// Explains the causes and what is unfinished, reading for at most `limit`.
    pub(crate) async fn explain(&mut self, outcome: &mut Outcome, limit: Duration) {
        let cases = cases(&outcome.activities, &outcome.causes);
        timeout(limit, self.explainers.refresh(&cases)).await.ok();
        outcome.explanations = self.explainers.apply(&cases, &mut outcome.causes);
    }

    pub(crate) async fn add_ways_out(&self, outcome: &mut Outcome) {
        if let Some((id, status)) = outcome.stack_id().zip(outcome.status()) {
            outcome.ways_out = ways_out(&self.reader, id, status, &outcome.causes).await;
        }
    }
}
