//! All that is read about one operation, be it in one look or in many, and what follows from it.

use std::time::Duration;

use aws_types::SdkConfig;
use stackhand_ecs::ServiceRef;
use tokio::time::timeout;

use crate::address::{Address, service_path};
use crate::explain::{Explainers, cases};
use crate::nested::{MOST_STACKS, NestedStacks};
use crate::policy::Policy;
use crate::reader::{Reader, in_one_look};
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
        for index in 0..MOST_STACKS {
            let Some(stack) = stacks.get(index) else { break };
            let resources = match in_one_look(self.reader.resources(stack)).await {
                Err(error) if index > 0 => {
                    unjudged.push(format!("The services of {stack} were not judged: {error}"));
                    continue;
                }
                listed => listed?,
            };
            let (stack, mut ours) = (stack.clone(), Vec::new());
            for (kind, id) in resources {
                let path = service_path(&id);
                match path.map(|path| path.split_once('/')) {
                    Some(Some((cluster, name))) => {
                        let added = self.services.add(ServiceRef::new(cluster, name));
                        ours.extend(added.filter(|_| kind != "AWS::ECS::Service"));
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
            if let Err(error) = self.read_limits(&stack, &ours).await {
                unjudged.push(format!("The policies of {stack}'s services were not read: {error}"));
            }
        }
        Ok(unjudged)
    }

    /// Gives each of these followers the policy that its service's latest event in `stack` shows.
    async fn read_limits(&mut self, stack: &str, indexes: &[usize]) -> Result<(), Error> {
        if indexes.is_empty() {
            return Ok(());
        }
        let followers = &mut self.services.followers;
        let stated = |events: &[Event], address: &Address| {
            let about_it = events.iter().rev().filter(|it| it.service.as_ref() == Some(address));
            about_it.filter_map(|it| it.limits).next()
        };
        let enough = |events: &[Event]| {
            events.len() >= POLICY_EVENTS
                || indexes.iter().all(|index| stated(events, &followers[*index].address).is_some())
        };
        let (events, _) = in_one_look(self.reader.events(stack, enough)).await?;
        for index in indexes {
            let follower = &mut followers[*index];
            follower.standing_limits = stated(&events, &follower.address).unwrap_or_default();
        }
        Ok(())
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
