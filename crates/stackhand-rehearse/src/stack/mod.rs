//! CloudFormation's part: the order of resources, rollback and clean-up. One resource at a time.

mod forward;

use std::collections::BTreeMap;

use stackhand_lambda::Types;
use stackhand_sim::{Ecs, Quirk};

use crate::deployed::{Change, Deployed};
use crate::environment::Environment;
use crate::error::Remark;
use crate::plan::Plan;
use crate::report::{NOT_SIMULATED, Operation, Refusal};
use crate::surroundings::Surroundings;
use crate::timeline::Timeline;
use crate::{Error, Scenario};

pub(crate) struct Stack {
    env: Environment,
    ecs: Ecs,
    surroundings: Surroundings,
    /// The latest revision of each family of task definitions.
    revisions: BTreeMap<String, u32>,
    /// In dependency order.
    deployed: Vec<Deployed>,
    types: Types,
    /// The test kit plays CloudFormation's side of the wire for one resource.
    handlers: BTreeMap<String, stackhand_test::Stack>,
    timeline: Timeline,
    refusals: Vec<Refusal>,
    notes: Vec<(String, Remark)>,
}

impl Stack {
    pub(crate) fn new(env: Environment, notes: Vec<(String, Remark)>) -> Self {
        let ecs = Ecs::new().in_region(env.partition(), &env.region).with(Quirk::AnyClusterExists);
        Scenario::clear(&ecs);
        Self {
            timeline: Timeline::new(&env.stack),
            surroundings: Surroundings::new(ecs.clone()),
            env,
            ecs,
            revisions: BTreeMap::new(),
            deployed: Vec::new(),
            types: crate::ours::handlers(),
            handlers: BTreeMap::new(),
            refusals: Vec::new(),
            notes,
        }
    }

    pub(crate) async fn create(
        &mut self,
        plan: &Plan,
        scenario: Scenario,
    ) -> Result<Operation, Error> {
        self.timeline.stack("CREATE_IN_PROGRESS", None);
        let (reached, failure) = self.apply(plan, scenario).await?;
        self.deployed = reached;
        if failure.is_none() {
            return Ok(self.timeline.finish("create", "CREATE_COMPLETE", None));
        }
        self.timeline.stack("ROLLBACK_IN_PROGRESS", failure);
        let stuck = self.remove_all(true).await;
        let status = if stuck.is_none() { "ROLLBACK_COMPLETE" } else { "ROLLBACK_FAILED" };
        Ok(self.timeline.finish("create", status, stuck))
    }

    pub(crate) async fn update(
        &mut self,
        plan: &Plan,
        scenario: Scenario,
    ) -> Result<Operation, Error> {
        self.timeline.stack("UPDATE_IN_PROGRESS", None);
        let (reached, failure) = self.apply(plan, scenario).await?;
        if failure.is_some() {
            self.timeline.stack("UPDATE_ROLLBACK_IN_PROGRESS", failure);
            return Ok(self.roll_back(&reached).await);
        }
        self.timeline.stack("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", None);
        let mut clean = true;
        for old in std::mem::take(&mut self.deployed).iter().rev() {
            clean &= match reached.iter().find(|new| new.resource.name == old.resource.name) {
                None => self.remove(old, false).await,
                Some(new) if new.change == Change::Replaced => self.remove_replaced(new).await,
                Some(_) => true,
            };
        }
        self.deployed = reached;
        Ok(self.timeline.finish("update", "UPDATE_COMPLETE", leftovers(clean)))
    }

    pub(crate) async fn delete(&mut self) -> Operation {
        self.timeline.stack("DELETE_IN_PROGRESS", None);
        let stuck = self.remove_all(false).await;
        let status = if stuck.is_none() { "DELETE_COMPLETE" } else { "DELETE_FAILED" };
        self.timeline.finish("delete", status, stuck)
    }

    pub(crate) fn into_findings(mut self) -> (Vec<Refusal>, Vec<String>) {
        self.notes.sort();
        self.notes.dedup();
        (self.refusals, self.notes.iter().map(|(file, note)| note.locate(file)).collect())
    }

    /// Reverts what changed in place, then deletes what the update made.
    async fn roll_back(&mut self, reached: &[Deployed]) -> Operation {
        for new in reached.iter().filter(|new| new.change == Change::InPlace) {
            if !self.undo(new, "UPDATE").await {
                let reason = failed_to("update", &new.resource.name);
                return self.timeline.finish("update", "UPDATE_ROLLBACK_FAILED", Some(reason));
            }
        }
        self.timeline.stack("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", None);
        let mut clean = true;
        for new in reached.iter().rev() {
            clean &= match new.change {
                Change::Added => self.remove(new, true).await,
                Change::Replaced => self.undo(new, "DELETE").await,
                Change::None | Change::InPlace => true,
            };
        }
        self.timeline.finish("update", "UPDATE_ROLLBACK_COMPLETE", leftovers(clean))
    }

    async fn undo(&mut self, new: &Deployed, verb: &str) -> bool {
        let Some(handler) = self.handlers.get_mut(&new.resource.name) else { return true };
        self.timeline
            .handler(&new.resource, verb, handler.roll_back(), |_| new.locate(""))
            .await
            .succeeded()
    }

    /// Deletes in reverse order, up to the first that fails. Then gives the stack's reason.
    async fn remove_all(&mut self, rolling_back: bool) -> Option<String> {
        while let Some(old) = self.deployed.last().cloned() {
            if !self.remove(&old, rolling_back).await {
                return Some(failed_to("delete", &old.resource.name));
            }
            self.deployed.pop();
        }
        None
    }

    async fn remove(&mut self, old: &Deployed, rolling_back: bool) -> bool {
        let Some(handler) = self.handlers.get_mut(&old.resource.name) else {
            self.timeline.resource(&old.resource, NOT_SIMULATED);
            return true;
        };
        let policy = old.resource.deletion_policy.as_deref();
        if policy == Some("Retain") || policy == Some("RetainExceptOnCreate") && !rolling_back {
            self.timeline.resource(&old.resource, "DELETE_SKIPPED");
            return true;
        }
        self.timeline
            .handler(&old.resource, "DELETE", handler.delete(), |_| old.locate(""))
            .await
            .succeeded()
    }

    /// Deletes the resource that `new` took the place of.
    async fn remove_replaced(&mut self, new: &Deployed) -> bool {
        let Some(handler) = self.handlers.get_mut(&new.resource.name) else { return true };
        if new.resource.replace_policy.as_deref() == Some("Retain") {
            self.timeline.resource(&new.resource, "DELETE_SKIPPED");
            return true;
        }
        let deletion = async { handler.clean_up().await.unwrap_or_default() };
        self.timeline
            .handler(&new.resource, "DELETE", deletion, |_| new.locate(""))
            .await
            .succeeded()
    }
}

fn failed_to(verb: &str, name: &str) -> String {
    format!("The following resource(s) failed to {verb}: [{name}].")
}

fn leftovers(clean: bool) -> Option<String> {
    (!clean).then(|| "One or more resources could not be deleted.".to_owned())
}
