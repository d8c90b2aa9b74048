//! How a stack is set up before its operations.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use stackhand::Tags;
use stackhand_lambda::host::Settings;

use super::Stack;
use crate::Fault;
use crate::platform::{Quota, TABLE};
use crate::protocol::context::{ACCOUNT, Known};

impl Stack {
    /// Names the stack and the resource, in place of `test` and `Resource`.
    #[must_use]
    pub fn named(mut self, stack: &str, logical_id: &str) -> Self {
        (self.context.name, self.context.logical_id) = (stack.to_owned(), logical_id.to_owned());
        self
    }

    /// Gives the stack another id, as if an earlier one of its name had been deleted. What that one
    /// retained is not this one's.
    #[must_use]
    pub fn recreated(mut self) -> Self {
        self.context.generation += 1;
        self
    }

    /// Sets the Lambda timeout, in place of 15 minutes.
    #[must_use]
    pub fn function_timeout(self, function_timeout: Duration) -> Self {
        Self { function_timeout, ..self }
    }

    /// Sets the stack's tags for the operations from here on. Only a registry type gets them.
    #[must_use]
    pub fn stack_tags(self, stack_tags: Tags) -> Self {
        Self { stack_tags, ..self }
    }

    /// Sets a registry type's configuration.
    #[must_use]
    pub fn type_configuration(mut self, type_configuration: Value) -> Self {
        self.context.type_configuration = type_configuration;
        self
    }

    /// Gives a registry type a log group and the credentials for it.
    #[must_use]
    pub fn provider_logs(mut self) -> Self {
        self.context.has_provider_logs = true;
        self
    }

    /// Wakes `Custom::` operations with EventBridge Scheduler, which needs `stackhand-lambda`'s
    /// `scheduler` feature.
    #[must_use]
    pub fn scheduler(self) -> Self {
        let role = format!("arn:aws:iam::{ACCOUNT}:role/wake-ups");
        self.redeploy(|settings| settings.scheduler_role = Some(role))
    }

    /// Keeps each `Custom::` request in its own rule, as `STACKHAND_TABLE=none` does.
    #[must_use]
    pub fn without_table(self) -> Self {
        self.redeploy(|settings| settings.table = Some("none".to_owned()))
    }

    /// Leaves `STACKHAND_TABLE` unset, as a deployment that forgot it does.
    #[must_use]
    pub fn with_table_unset(self) -> Self {
        self.redeploy(|settings| settings.table = None)
    }

    /// Undoes [`without_table`](Self::without_table) or [`with_table_unset`](Self::with_table_unset).
    #[must_use]
    pub fn with_table(self) -> Self {
        self.redeploy(|settings| settings.table = Some(TABLE.to_owned()))
    }

    /// Holds the function to EventBridge's limits on an account, which stacks share through clones.
    #[doc(hidden)]
    #[must_use]
    pub fn quota(self, quota: Quota) -> Self {
        self.cloud.state().platform.rules.quota = Some(quota);
        self
    }

    fn redeploy(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        Self { function: Arc::new((self.build)(self.settings.clone())), ..self }
    }

    /// Adds a fault, for the operations from here on.
    #[must_use]
    pub fn fault(self, fault: Fault) -> Self {
        self.cloud.state().faults.push(fault);
        self
    }

    /// Takes the resource with this id to be the stack's, as an import does.
    #[must_use]
    pub fn holding(mut self, id: &str, properties: Value) -> Self {
        self.imported = Some((id.to_owned(), self.cloud.now()));
        self.current =
            Known { id: Some(id.to_owned()), properties, stack_tags: self.stack_tags.clone() };
        self
    }

    /// Stops searching logs and answers for the kit's secrets, whose marker a user's own text may hold.
    #[doc(hidden)]
    #[must_use]
    pub fn without_leak_checks(self) -> Self {
        self.cloud.state().ignores_leaks = true;
        self
    }

    /// Calls a registry handler back only once `idle_time` has passed, which spares a rehearsal
    /// hours of polls. The first minutes of an operation, and one that is to be cancelled, keep them all.
    #[doc(hidden)]
    #[must_use]
    pub fn skipping(mut self, idle_time: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        self.context.idle_time = Arc::new(idle_time);
        self
    }
}
