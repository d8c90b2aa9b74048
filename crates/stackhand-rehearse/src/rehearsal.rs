//! What to rehearse, and the order of its operations.

use std::collections::BTreeMap;

use crate::environment::Environment;
use crate::error::Remark;
use crate::plan::Plan;
use crate::stack::Stack;
use crate::{Error, Parameters, Report, Scenario, Source};

/// A stack's create, and perhaps an update and a delete, to run on a simulated ECS.
///
/// ```
/// use stackhand_rehearse::{Rehearsal, Scenario, Source};
///
/// let template = "
/// Resources:
///   Web:
///     Type: Stackhand::ECS::Service
///     Properties: {Cluster: main, TaskDefinition: 'web:1'}";
/// let (template, scenario) = (Source::new("web.yaml", template), Scenario::named("crash-loop").unwrap());
/// let report = Rehearsal { template, scenario, ..Rehearsal::default() }.run()?;
/// assert_eq!(report.operations[0].status, "ROLLBACK_COMPLETE");
/// # Ok::<(), stackhand_rehearse::Error>(())
/// ```
#[derive(Default)]
pub struct Rehearsal {
    /// What the stack is created from.
    pub template: Source,
    /// Values for each template that declares them.
    pub parameters: Parameters,
    /// A template to update the stack to.
    pub update_to: Option<Source>,
    /// Values to update the stack with. Other parameters keep theirs.
    pub update_parameters: Option<Parameters>,
    /// In place of `demo`.
    pub stack_name: Option<String>,
    /// In place of `us-east-1`.
    pub region: Option<String>,
    /// What goes wrong in the update, or in the create if there is no update.
    pub scenario: Scenario,
    /// Whether `AWS::ECS::Service` and `AWS::ECS::Cluster` run as our `Custom::` types.
    pub native: bool,
    /// Whether the stack is deleted at the end.
    pub delete: bool,
}

impl Rehearsal {
    /// Runs it on a runtime of its own with a paused clock, so do not call this from async code.
    ///
    /// # Errors
    ///
    /// When a template or parameter is bad. A stack that fails is in the report instead.
    pub fn run(&self) -> Result<Report, Error> {
        let env = Environment::new(self.stack_name.as_deref(), self.region.as_deref())?;
        let mut notes = Vec::new();
        let (first, second) = self.plans(&env, &mut notes)?;
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let runtime =
            runtime.map_err(|error| Error::about(&first.file, format!("cannot start: {error}")))?;
        runtime.block_on(async {
            let mut stack = Stack::new(env, notes);
            let scenario = if second.is_some() { Scenario::default() } else { self.scenario };
            let mut operations = vec![stack.create(&first, scenario).await?];
            if let Some(second) = second.as_ref().filter(|_| operations[0].succeeded) {
                operations.push(stack.update(second, self.scenario).await?);
            }
            if self.delete {
                operations.push(stack.delete().await);
            }
            let (refusals, notes) = stack.into_findings();
            Ok(Report {
                simulated: true,
                scenario: self.scenario.name,
                succeeded: operations.iter().all(|operation| operation.succeeded),
                operations,
                refusals,
                notes,
            })
        })
    }

    /// Both templates are checked before either runs.
    fn plans(
        &self,
        env: &Environment,
        notes: &mut Vec<(String, Remark)>,
    ) -> Result<(Plan, Option<Plan>), Error> {
        let mut values = BTreeMap::new();
        self.parameters.apply(&mut values, |_| None);
        let mut first =
            Plan::new(&self.template, self.update_to.as_ref(), env, &values, self.native)?;
        if let Some(update) = &self.update_parameters {
            update.apply(&mut values, |name| first.template.parameters.get(name)?.text.clone());
        }
        let again = self.update_parameters.as_ref().map(|_| &self.template);
        let second = self.update_to.as_ref().or(again);
        let other = self.update_to.as_ref().map(|_| &self.template);
        let mut second =
            second.map(|it| Plan::new(it, other, env, &values, self.native)).transpose()?;

        let both: Vec<_> = std::iter::once(&first).chain(&second).collect();
        let check = |values: &Parameters, plans: &[&Plan]| {
            let declared: Vec<_> =
                plans.iter().flat_map(|it| it.template.parameters.keys()).collect();
            values.check(&declared, (plans[0].file.clone(), plans[0].template.parameters_line()))
        };
        notes.extend(check(&self.parameters, &both)?);
        if let Some(update) = &self.update_parameters {
            notes.extend(check(update, &both[1..])?);
        }
        let has_ours = both.iter().any(|plan| plan.has_ours());
        // Without a handler the checks still run, but a scenario would pass untried.
        let has_checks = self.scenario.is_healthy() && both.iter().any(|plan| plan.is_checkable());
        first.require_values()?;
        second.iter_mut().try_for_each(Plan::require_values)?;
        if !has_ours && !has_checks {
            return Err(first.nothing_to_rehearse());
        }
        second.iter_mut().try_for_each(|second| second.follow(&first))?;
        Ok((first, second))
    }
}
