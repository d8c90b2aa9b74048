//! What a hook is asked to judge.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result, schemaless};

/// What a hook is asked to judge. [`Hook`](super::Hook) has an example.
#[derive(Clone)]
pub struct Target {
    pub(crate) kind: TargetKind,
    pub(crate) action: Action,
    pub(crate) changes: Vec<ResourceChange>,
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

/// What is about to happen to a [`Target`] or in a [`ResourceChange`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the actions are CloudFormation's")]
pub enum Action {
    Create,
    Update,
    Delete,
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

    /// The one resource of a resource target, or those that a change set changes. A stack has none.
    pub fn changes(&self) -> &[ResourceChange] {
        &self.changes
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

/// A resource that is about to be created, updated or deleted. [`Hook`](super::Hook) has an example.
#[derive(Clone)]
pub struct ResourceChange {
    pub(crate) type_name: String,
    pub(crate) logical_id: Option<String>,
    pub(crate) action: Action,
    pub(crate) line: Option<u64>,
    pub(crate) properties: Option<Value>,
    pub(crate) previous: Option<Value>,
}

impl ResourceChange {
    /// The resource's type, such as `AWS::ECS::Service`.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// The resource's name in the template. Cloud Control API has no template.
    pub fn logical_id(&self) -> Option<&str> {
        self.logical_id.as_deref()
    }

    /// What is about to happen to it.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The properties that it will have, or `None` for a delete.
    ///
    /// `T` needs only the properties that the hook looks at. Each scalar becomes its field's type,
    /// whether or not it came as a string. Wrap a field, and `T` itself, in
    /// [`MaybeKnown`](super::MaybeKnown) if a change set may not know its value.
    ///
    /// # Errors
    ///
    /// If they do not fit `T`, or did not come. The message names the property and quotes no value.
    pub fn properties<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        (self.action != Action::Delete)
            .then(|| self.read(&self.properties, "properties"))
            .transpose()
    }

    /// The same for the properties that it has now, or `None` for a create.
    pub fn previous_properties<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let read = || self.read(&self.previous, "previous properties");
        (self.action != Action::Create).then(read).transpose()
    }

    fn read<T: DeserializeOwned>(&self, properties: &Option<Value>, what: &str) -> Result<T> {
        let missing = || Error::internal(format!("the request does not hold its {what}."));
        let properties = properties.as_ref().ok_or_else(|| self.named(missing()))?;
        schemaless::deserialize_known(properties).map_err(|error| self.named(error))
    }

    fn named(&self, error: Error) -> Error {
        error.context(self.logical_id().unwrap_or(&self.type_name))
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Target")
            .field("kind", &self.kind)
            .field("action", &self.action)
            .field("changes", &self.changes)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for ResourceChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResourceChange")
            .field("type_name", &self.type_name)
            .field("logical_id", &self.logical_id)
            .field("action", &self.action)
            .finish_non_exhaustive()
    }
}
