//! The two protocols, and what a request says of its stack and its resource.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde_json::{Value, json};
use stackhand::Tags;
use stackhand::host::{Definition, Schema, partition_of};

pub(crate) const ACCOUNT: &str = "123456789012";

/// How CloudFormation talks to the handler. The [crate's front page](crate) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protocol {
    /// As a registered resource type.
    Registry,
    /// As a `Custom::` resource, woken by an EventBridge rule.
    Custom,
}

impl Protocol {
    /// Every protocol.
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Registry, Self::Custom].into_iter()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    Create,
    Update,
    Delete,
    Read,
    List,
}

/// A physical resource as the stack knows it.
#[derive(Clone, Default)]
pub(crate) struct Known {
    pub(crate) id: Option<String>,
    pub(crate) properties: Value,
    pub(crate) stack_tags: Tags,
}

pub(crate) struct Context {
    pub(crate) protocol: Protocol,
    pub(crate) region: String,
    pub(crate) name: String,
    pub(crate) logical_id: String,
    pub(crate) resource_type: Option<String>,
    pub(crate) definition: Arc<Definition>,
    pub(crate) type_configuration: Value,
    pub(crate) has_provider_logs: bool,
    /// How many stacks have had this name before.
    pub(crate) generation: u64,
    pub(crate) requests: u64,
}

impl Context {
    pub(crate) fn schema(&self) -> Option<&Schema> {
        self.definition.schema().ok().map(AsRef::as_ref)
    }

    pub(crate) fn stack_id(&self) -> String {
        let (partition, Self { region, name, .. }) = (partition_of(&self.region), self);
        let uuid = format!("5b1f0c52-8d3e-4a77-9c60-{:012x}", 0x2e4f_6a8b_0d13 + self.generation);
        format!("arn:{partition}:cloudformation:{region}:{ACCOUNT}:stack/{name}/{uuid}")
    }

    pub(crate) fn custom_type(&self) -> &str {
        self.resource_type.as_deref().unwrap_or("Custom::Resource")
    }

    pub(crate) fn system_tags(&self) -> Value {
        json!({
            "aws:cloudformation:stack-name": self.name,
            "aws:cloudformation:stack-id": self.stack_id(),
            "aws:cloudformation:logical-id": self.logical_id,
        })
    }

    pub(crate) fn request_id(&self) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.name, &self.logical_id, self.protocol).hash(&mut hasher);
        let hex = format!("{:016x}", hasher.finish());
        let number = (self.generation << 32) + self.requests;
        format!("{}-{}-{}-8000-{number:012x}", &hex[..8], &hex[8..12], &hex[12..])
    }
}
