//! What a hook is asked to judge.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::change::{Action, ResourceChange};
use super::template::stack_changes;
use crate::Result;

/// What a hook is asked to judge. [`Hook`](super::Hook) has an example.
#[derive(Clone)]
pub struct Target {
    pub(crate) kind: TargetKind,
    pub(crate) action: Action,
    /// A stack's are read when the hook first asks for them.
    pub(crate) changes: Arc<OnceLock<Result<Vec<ResourceChange>>>>,
    pub(crate) template: Option<String>,
    pub(crate) previous_template: Option<String>,
}

/// The kinds of [`Target`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TargetKind {
    /// One resource, of a stack or of a Cloud Control API request.
    Resource,
    /// A stack operation, before any of its resources.
    Stack,
    /// A change set that is being created.
    ChangeSet,
}

impl Target {
    /// Which kind of target this is.
    pub fn kind(&self) -> TargetKind {
        self.kind
    }

    /// What is about to happen to it. A change set is always created, whatever its changes do.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The one resource of a resource target, or those that a change set or a stack operation changes.
    ///
    /// A stack's come from comparing its templates. A resource with a `Condition` counts as made, and
    /// one with a condition or a function counts as updated even if its text is the same.
    /// CloudFormation sends no template when it deletes a stack, so look at [`action`](Self::action).
    ///
    /// If a template cannot be read, or a transform, a module or `Fn::ForEach` hides its resources, this
    /// is empty and the hook fails with the cause, whatever it returns.
    pub fn changes(&self) -> &[ResourceChange] {
        let read = || stack_changes(self.action, self.template(), self.previous_template());
        self.changes.get_or_init(read).as_deref().unwrap_or_default()
    }

    /// A stack's or a change set's template as it was submitted: JSON or YAML, with its functions
    /// unresolved.
    pub fn template(&self) -> Option<&str> {
        self.template.as_deref()
    }

    /// A stack's template before this update.
    pub fn previous_template(&self) -> Option<&str> {
        self.previous_template.as_deref()
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Target")
            .field("kind", &self.kind)
            .field("action", &self.action)
            .field("changes", &self.changes.get())
            .finish_non_exhaustive()
    }
}
