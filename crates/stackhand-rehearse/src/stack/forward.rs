//! The forward part of a create or an update: each resource in turn, up to the first that fails.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use stackhand_test::Outcome;

use super::{Stack, failed_to};
use crate::deployed::{Change, Deployed, TASK_DEFINITION, find};
use crate::document::{Node, Value};
use crate::error::Remark;
use crate::fact::Fact;
use crate::fit::{fit, line_blamed};
use crate::ours::Kind;
use crate::plan::Plan;
use crate::refusals::Inspector;
use crate::report::{NOT_SIMULATED, Refusal};
use crate::scenario::Subject;
use crate::template::{Made, Resource, stand_in};
use crate::timeline::PATIENCE;
use crate::{Error, Scenario};

/// A create or an update under way.
struct Attempt<'a> {
    plan: &'a Plan,
    scenario: Scenario,
    /// The resources so far. Those after a failure are only inspected.
    reached: Vec<Deployed>,
    notes: Vec<Remark>,
    /// Whether the scenario has had anything to act on.
    has_met_scenario: bool,
}

impl Stack {
    /// Gives the resources that it sent or passed, and the stack's reason if one failed.
    pub(super) async fn apply(
        &mut self,
        plan: &Plan,
        scenario: Scenario,
    ) -> Result<(Vec<Deployed>, Option<String>), Error> {
        let notes = plan.template.notes.iter().cloned().chain(plan.passed_over()).collect();
        let mut attempt =
            Attempt { plan, scenario, reached: Vec::new(), notes, has_met_scenario: false };
        let (mut made, mut failure, mut touched) = (BTreeMap::new(), None, 0);
        for resource in &plan.template.resources {
            let properties = plan.template.properties(resource, &made);
            let (properties, real) = properties.map_err(|bad| bad.into_error(&plan.file))?;
            let mut next = self.next_version(plan, resource, properties, &made);
            let misfit = self.secret_misfit(plan, &next, &real);
            let refusals = self.inspect(&mut attempt, &next, misfit);
            if failure.is_none() {
                let verb = if next.change == Change::Added { "CREATE" } else { "UPDATE" };
                let succeeded = match refusals.first() {
                    Some(first) => {
                        self.timeline.refused(resource, verb, first);
                        false
                    }
                    None => {
                        touched += 1;
                        self.change(&mut attempt, &mut next, verb).await
                    }
                };
                failure = (!succeeded).then(|| failed_to(&verb.to_lowercase(), &resource.name));
            }
            self.refusals.extend(refusals);
            made.insert(resource.name.clone(), next.made.clone());
            attempt.reached.push(next);
        }
        let idleness = self.idleness(&attempt).filter(|_| failure.is_none());
        let Attempt { mut reached, notes, .. } = attempt;
        let notes = notes.into_iter().chain(idleness.map(|text| Remark::new(1, text)));
        self.notes.extend(notes.map(|note| (plan.file.clone(), note)));
        reached.truncate(touched);
        Ok((reached, failure))
    }

    /// Says so if the operation or its scenario came to nothing.
    fn idleness(&self, attempt: &Attempt<'_>) -> Option<String> {
        let Attempt { scenario, reached, .. } = attempt;
        if !scenario.is_healthy() {
            return (!attempt.has_met_scenario).then(|| scenario.without_effect());
        }
        let is_unchanged = !reached.is_empty()
            && reached.len() == self.deployed.len()
            && reached.iter().all(|it| it.change == Change::None);
        is_unchanged.then(|| "the update changes no resource".to_owned())
    }

    /// What a resource is about to become. Its id is a stand-in until a handler gives the real one.
    fn next_version(
        &mut self,
        plan: &Plan,
        resource: &Resource,
        properties: Node,
        made: &BTreeMap<String, Made>,
    ) -> Deployed {
        let certain = plan.template.certain_properties(resource, made);
        let old = self.deployed.iter().find(|old| old.resource.name == resource.name);
        let change = match old {
            None => Change::Added,
            Some(old) if old.properties == properties => Change::None,
            Some(_) => Change::InPlace,
        };
        let made = match old {
            Some(old) if plan.kind(resource).is_some() => old.made.clone(),
            Some(old)
                if change == Change::None || differ_only_in_tags(&old.properties, &properties) =>
            {
                old.made.clone()
            }
            _ => {
                let next_revision = |family: &str| {
                    let revision = self.revisions.entry(family.to_owned()).or_default();
                    *revision += 1;
                    *revision
                };
                let Resource { name, type_name, .. } = resource;
                let id = stand_in::id(&self.env, name, type_name, &properties, next_revision);
                Made { id: Value::Unknown(id), attributes: BTreeMap::new() }
            }
        };
        let (resource, file) = (resource.clone(), plan.file.clone());
        Deployed { resource, file, properties, certain, made, change }
    }

    /// Handlers get stand-ins for `NoEcho` values, so the values themselves meet the schema here.
    fn secret_misfit(&self, plan: &Plan, next: &Deployed, real: &Node) -> Option<Remark> {
        let kind = plan.kind(&next.resource).filter(|_| *real != next.properties)?;
        let objection = |it| kind.objection(fit(it, kind.schema(), &self.env, &mut Vec::new()));
        // The handler itself reports what is wrong whatever the values.
        let reason =
            objection(real).filter(|it| Some(it) != objection(&next.properties).as_ref())?;
        let line = line_blamed(real, &reason).unwrap_or(next.resource.line);
        Some(Remark::new(
            line,
            "a NoEcho parameter gives this property a value that it does not take",
        ))
    }

    /// What ECS would refuse in a resource, by line, unless that has been said of another.
    fn inspect(
        &self,
        attempt: &mut Attempt<'_>,
        next: &Deployed,
        misfit: Option<Remark>,
    ) -> Vec<Refusal> {
        if next.change == Change::None && misfit.is_none() {
            return Vec::new();
        }
        let Attempt { plan, reached, notes, .. } = attempt;
        let mut found = Inspector { plan, reached, before: &self.deployed, notes }.refusals(next);
        found.extend(misfit);
        found.sort();
        found.dedup();
        let refusals = found.into_iter().map(|Remark { line, text }| Refusal {
            logical_id: next.resource.name.clone(),
            location: format!("{}:{line}", plan.file),
            reason: text,
        });
        let is_new = |new: &Refusal| {
            self.refusals.iter().all(|old| old.location != new.location || old.reason != new.reason)
        };
        refusals.filter(is_new).collect()
    }

    /// Creates or updates one resource, and says whether that succeeded.
    async fn change(&mut self, attempt: &mut Attempt<'_>, next: &mut Deployed, verb: &str) -> bool {
        if next.change == Change::None {
            return true;
        }
        let Some(kind) = attempt.plan.kind(&next.resource) else {
            self.surroundings.add(next);
            self.timeline.resource(&next.resource, NOT_SIMULATED);
            return true;
        };
        let input = fit(&next.properties, kind.schema(), &self.env, &mut attempt.notes);
        let reference = Fact::of(&next.properties).get("TaskDefinition");
        let definition = find(&attempt.reached, TASK_DEFINITION, reference);
        self.surroundings.define_containers(&input, definition);

        let (scenario, deployments) = (attempt.scenario, self.ecs.deployments());
        let mut remarks = Vec::new();
        let is_befallen = scenario.befalls(kind, attempt.plan);
        let was_idle = self.is_idle(next);
        if is_befallen {
            remarks.extend(scenario.begin(&self.ecs, &self.subject(&input, definition, was_idle)));
        }
        let succeeded = self.send(next, kind, input, verb, is_befallen).await;
        Scenario::clear(&self.ecs);
        let has_deployed = self.ecs.deployments() > deployments || was_idle && !self.is_idle(next);
        if succeeded && is_befallen && has_deployed {
            attempt.has_met_scenario = true;
            remarks = vec![self.survival(next, scenario)];
        }
        let Resource { name, line, .. } = &next.resource;
        let notes = remarks.into_iter().map(|text| Remark::new(*line, format!("{name} {text}")));
        attempt.notes.extend(notes);
        succeeded
    }

    fn is_idle(&self, service: &Deployed) -> bool {
        service.change != Change::Added && self.wants_no_task(service)
    }

    fn wants_no_task(&self, service: &Deployed) -> bool {
        self.ecs.service(service.id()).is_some_and(|live| live["desiredCount"] == 0)
    }

    fn subject<'a>(
        &self,
        properties: &'a Json,
        definition: Option<&'a Deployed>,
        is_idle: bool,
    ) -> Subject<'a> {
        let providers = self.surroundings.providers(properties);
        let scaling: Vec<_> = providers.iter().map(|name| self.surroundings.scales(name)).collect();
        Subject {
            properties,
            containers: definition.map(|it| it.facts().get("ContainerDefinitions")),
            is_on_fargate: properties["LaunchType"] == "FARGATE"
                || providers.iter().any(|name| name == "FARGATE" || name == "FARGATE_SPOT"),
            has_managed_scaling: scaling.contains(&Some(true)),
            has_outside_provider: scaling.contains(&None),
            is_idle,
        }
    }

    /// Why a service completed under a scenario, in words that follow its name.
    fn survival(&self, service: &Deployed, scenario: Scenario) -> String {
        let name = scenario.name;
        if self.wants_no_task(service) {
            format!("has DesiredCount 0 and starts no task, so {name} has no effect on it")
        } else {
            format!(
                "completes before its tasks fail, so {name} has no effect on the stack; a longer \
                 SoakSeconds would catch it"
            )
        }
    }

    /// Has the real handler create or update a resource.
    async fn send(
        &mut self,
        next: &mut Deployed,
        kind: Kind,
        input: Json,
        verb: &str,
        is_befallen: bool,
    ) -> bool {
        let name = &next.resource.name;
        let handler = self
            .handlers
            .entry(name.clone())
            .or_insert_with(|| kind.handler(&self.types, &self.ecs, &self.env.stack, name));
        if is_befallen {
            handler.cancel_after(PATIENCE);
        }
        let work = async {
            match next.change {
                Change::Added => handler.create(input).await,
                _ => handler.begin_update(input).await,
            }
        };
        let locate = |reason: &str| next.locate(reason);
        let outcome = self.timeline.handler(&next.resource, verb, work, locate).await;
        let made = made_by(&outcome, kind);
        if next.change == Change::InPlace && made.id != next.made.id {
            next.change = Change::Replaced;
        }
        next.made = made;
        outcome.succeeded()
    }
}

/// New tags replace nothing, and register no revision.
fn differ_only_in_tags(old: &Node, new: &Node) -> bool {
    let (Ok(old), Ok(new)) = (old.map(""), new.map("")) else { return false };
    old.keys().chain(new.keys()).all(|key| key == "Tags" || old.get(key) == new.get(key))
}

fn made_by(outcome: &Outcome, kind: Kind) -> Made {
    let known = |name: String| outcome.attribute(&name).map(|value| (name, value.to_owned()));
    Made {
        id: Value::Text(outcome.id().unwrap_or_default().to_owned()),
        attributes: kind.attributes().into_iter().filter_map(known).collect(),
    }
}
