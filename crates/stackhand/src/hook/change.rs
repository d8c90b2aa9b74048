//! What is about to happen to one resource.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::maybe_known::MaybeKnown;
use super::properties::parse_properties;
use crate::{Error, Result, schemaless};

/// What is about to happen to a [`Target`](super::Target) or in a [`ResourceChange`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the actions are CloudFormation's")]
pub enum Action {
    Create,
    Update,
    Delete,
}

/// A template's `DeletionPolicy` or `UpdateReplacePolicy`, from [`ResourceChange::deletion_policy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the policies are CloudFormation's")]
pub enum RemovalPolicy {
    Delete,
    Retain,
    RetainExceptOnCreate,
    Snapshot,
}

/// A resource that is about to be created, updated or deleted. [`Hook`](super::Hook) has an example.
#[derive(Clone)]
pub struct ResourceChange {
    pub(crate) type_name: String,
    pub(crate) logical_id: Option<String>,
    pub(crate) action: Action,
    pub(crate) line: Option<u64>,
    /// As JSON text, like `previous`.
    pub(crate) properties: Option<Arc<str>>,
    pub(crate) previous: Option<Arc<str>>,
    pub(crate) deletion_policy: Option<MaybeKnown<RemovalPolicy>>,
    pub(crate) update_replace_policy: Option<MaybeKnown<RemovalPolicy>>,
}

impl ResourceChange {
    pub(crate) fn new(type_name: String, logical_id: Option<String>, action: Action) -> Self {
        Self {
            type_name,
            logical_id,
            action,
            line: None,
            properties: None,
            previous: None,
            deletion_policy: Some(MaybeKnown::Unknown),
            update_replace_policy: Some(MaybeKnown::Unknown),
        }
    }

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

    /// Its `DeletionPolicy`, or `None` if the template states none. For a delete, that is the previous
    /// template. Only a [stack target](super::TargetKind::Stack) knows it, and not if a function gives it.
    pub fn deletion_policy(&self) -> Option<MaybeKnown<RemovalPolicy>> {
        self.deletion_policy
    }

    /// The same for its `UpdateReplacePolicy`.
    pub fn update_replace_policy(&self) -> Option<MaybeKnown<RemovalPolicy>> {
        self.update_replace_policy
    }

    /// The properties that it will have, or `None` for a delete.
    ///
    /// `T` needs only the properties that the hook looks at. Each scalar becomes its field's type,
    /// whether or not it came as a string. Wrap a field, and `T` itself, in
    /// [`MaybeKnown`] to take a value that is not known. A `serde_json::Value` takes it as written.
    ///
    /// # Errors
    ///
    /// If they do not fit `T`, did not come, or are not known where `T` has a plain field. The message
    /// names the property and quotes no value.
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

    fn read<T: DeserializeOwned>(&self, properties: &Option<Arc<str>>, what: &str) -> Result<T> {
        let missing = || Error::internal(format!("the request does not hold its {what}."));
        let properties = properties.as_ref().ok_or_else(|| self.named(missing()))?;
        parse_properties(properties)
            .and_then(|it| schemaless::deserialize_known(&it))
            .map_err(|error| self.named(error))
    }

    fn named(&self, error: Error) -> Error {
        error.context(self.logical_id().unwrap_or(&self.type_name))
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
