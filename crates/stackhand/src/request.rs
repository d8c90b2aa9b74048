//! What CloudFormation says about an operation, apart from the properties.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use aws_smithy_async::time::SharedTimeSource;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::schema::Schema;
use crate::stamp::{REQUEST_DIGITS, Stamp};
use crate::text::digest;
use crate::{Result, Tags, schemaless, secret};

const TAG_VALUE_LIMIT: usize = 256;
const NAME_SUFFIX_LENGTH: usize = 12;

/// The facts of one operation. Clones are cheap.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/run_create.rs"));
/// use stackhand::{Request, Result};
///
/// fn look_at(request: &Request) -> Result<()> {
///     assert_eq!((request.partition(), request.region()), ("aws", "us-east-1"));
///     assert!(request.stack_id().unwrap().contains(request.account()));
///     assert_eq!((request.logical_id(), request.owner().as_deref()), ("Web", Some("demo/Web")));
///     assert!(request.generate_name(64).starts_with("demo-Web-"));
///     assert_eq!(request.name_prefix(64), "demo-Web-");
///     assert_eq!(request.token().len(), 32);
///     assert!(request.stamp().len() <= 90);
///     assert!(request.started_at() <= request.now());
///
///     assert_eq!(request.stack_tags()["team"], "web");
///     assert_eq!(request.system_tags()["aws:cloudformation:stack-name"], "demo");
///     assert!(request.previous_stack_tags().is_empty() && request.previous_system_tags().is_empty());
///
///     #[derive(serde::Deserialize)]
///     struct Configuration {
///         #[serde(rename = "ApiKey")]
///         api_key: Option<String>,
///     }
///     assert_eq!(request.type_configuration::<Configuration>()?.api_key, None);
///     Ok(())
/// }
/// # fn main() {
/// # let outcome = run_create(|op| async { look_at(&op.identify("web").request()) });
/// # assert!(outcome.succeeded(), "{outcome}");
/// # }
/// ```
#[derive(Clone)]
pub struct Request(Arc<Facts>);

#[derive(Clone)]
pub(crate) struct Facts {
    pub(crate) origin: Origin,
    pub(crate) properties: Value,
    pub(crate) previous: Value,
    pub(crate) started_at: SystemTime,
    pub(crate) clock: SharedTimeSource,
    pub(crate) schema: Arc<Schema>,
}

/// The facts that come with the event.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    /// A digest of the request's id, which is the same in every invocation.
    pub(crate) token: String,
    pub(crate) stamp: Stamp,
    pub(crate) region: String,
    pub(crate) account: String,
    pub(crate) stack_id: Option<String>,
    pub(crate) logical_id: String,
    pub(crate) stack_tags: Tags,
    pub(crate) previous_stack_tags: Tags,
    pub(crate) system_tags: Tags,
    pub(crate) previous_system_tags: Tags,
    pub(crate) type_configuration: Value,
    pub(crate) created_at: Option<SystemTime>,
    pub(crate) create_failed: bool,
    pub(crate) replaced_id: Option<String>,
}

impl Request {
    pub(crate) fn new(facts: Facts) -> Self {
        [&facts.properties, &facts.previous]
            .iter()
            .for_each(|it| facts.schema.conceal_write_only(it));
        secret::conceal(&facts.origin.type_configuration, false);
        Self(Arc::new(facts))
    }

    fn revised(mut self, revise: impl FnOnce(&mut Facts)) -> Self {
        revise(Arc::make_mut(&mut self.0));
        self
    }

    /// The same facts, as they were for the request that had `token`.
    pub(crate) fn with_token(&self, token: &str) -> Self {
        self.clone().revised(|Facts { origin, .. }| {
            origin.token = token.to_owned();
            origin.stamp.request = token.chars().take(REQUEST_DIGITS).collect();
        })
    }

    /// The same facts, for the delete of a resource that has `properties`.
    pub(crate) fn with_properties(self, properties: Value) -> Self {
        self.revised(|facts| (facts.properties, facts.previous) = (properties, Value::Null))
    }

    pub(crate) fn replacing(self, id: Option<String>) -> Self {
        self.revised(|facts| facts.origin.replaced_id = id)
    }

    /// The same facts, about a resource whose create has this time and has failed or not.
    pub(crate) fn of_resource(self, creation: Option<(SystemTime, bool)>) -> Self {
        self.revised(|Facts { origin, .. }| {
            origin.created_at = creation.map(|(at, _)| at);
            origin.create_failed = creation.is_some_and(|(_, failed)| failed);
        })
    }

    /// The current time. Use it in place of `SystemTime::now`, which tests cannot move.
    pub fn now(&self) -> SystemTime {
        self.0.clock.now()
    }

    /// When the operation's first invocation began, rounded down to a second.
    pub fn started_at(&self) -> SystemTime {
        self.0.started_at
    }

    /// When this stack's create identified the resource that is being updated or deleted. A resource of
    /// that name which is any younger is someone else's. Only a `Custom::` resource's table knows this,
    /// and only of the creates that it has seen.
    pub fn created_at(&self) -> Option<SystemTime> {
        self.0.origin.created_at
    }

    /// Whether the create of the resource at hand is known to have failed, as after a retry with
    /// rollback disabled. An update may then ask for a replacement, whatever its properties. Only a
    /// `Custom::` resource's table knows this.
    pub fn create_failed(&self) -> bool {
        self.0.origin.create_failed
    }

    /// The stack's region.
    pub fn region(&self) -> &str {
        &self.0.origin.region
    }

    /// The stack's account id.
    pub fn account(&self) -> &str {
        &self.0.origin.account
    }

    /// The partition for ARNs, such as `aws`, `aws-cn` or `aws-us-gov`.
    pub fn partition(&self) -> &str {
        let from_stack = self.stack_id().and_then(|id| id.strip_prefix("arn:")?.split(':').next());
        from_stack.unwrap_or_else(|| partition_of(self.region()))
    }

    /// The stack's ARN. Cloud Control API and `cfn test` call without a stack.
    pub fn stack_id(&self) -> Option<&str> {
        self.0.origin.stack_id.as_deref()
    }

    fn stack_name(&self) -> Option<&str> {
        self.stack_id()?.split_once(":stack/")?.1.split('/').next()
    }

    /// The resource's name in the template.
    pub fn logical_id(&self) -> &str {
        &self.0.origin.logical_id
    }

    /// `stack-name/LogicalId`, for a tag that marks a resource as this stack's. Past a tag value's 256
    /// characters it ends in a digest.
    pub fn owner(&self) -> Option<String> {
        let owner = format!("{}/{}", self.stack_name()?, self.logical_id());
        if owner.len() <= TAG_VALUE_LIMIT {
            return Some(owner);
        }
        let digest = digest(&[&owner]);
        let start = owner.floor_char_boundary(TAG_VALUE_LIMIT - digest.len());
        Some(format!("{}{digest}", &owner[..start]))
    }

    /// 32 hexadecimal digits that are the same throughout this operation, and differ in any other.
    pub fn token(&self) -> String {
        self.0.origin.token.clone()
    }

    /// A name such as `demo-Web-3f2a9c1b7d04`, of at most `max_length` ASCII letters, digits and
    /// hyphens. It is the same throughout this operation, and differs for a replacement.
    pub fn generate_name(&self, max_length: usize) -> String {
        let suffix = digest(&[&self.0.origin.token, "name"]);
        let parts = [self.stack_name().unwrap_or_default(), self.logical_id()];
        join_name(parts, &suffix[..NAME_SUFFIX_LENGTH.min(max_length)], max_length)
    }

    /// How every name starts that [`generate_name`](Self::generate_name) gives this resource, in any
    /// operation.
    pub fn name_prefix(&self, max_length: usize) -> String {
        let mut name = self.generate_name(max_length);
        name.truncate(name.len().saturating_sub(NAME_SUFFIX_LENGTH));
        name
    }

    /// Proof of which stack and which request made a resource: at most 90 digits, lower-case letters
    /// and dots, the same throughout this operation, and with no property's value in it.
    ///
    /// Put it on the resource in the very call that creates it, usually as a tag, and return it from
    /// [`Resource::find_stamped`](crate::Resource::find_stamped).
    pub fn stamp(&self) -> String {
        self.0.origin.stamp.clone().into()
    }

    /// The properties that came with the request, with scalars in their declared types but otherwise
    /// unchecked: a delete has them even when they are invalid. A read may get only the identifier.
    /// Null in a hook, which has its [`Target`](crate::hook::Target).
    pub fn raw_properties(&self) -> &Value {
        &self.0.properties
    }

    /// The same for the properties before this update. A `Custom::` resource's create has those of
    /// the resource that it replaces. Null if there are none.
    pub fn raw_previous_properties(&self) -> &Value {
        &self.0.previous
    }

    /// Those properties as a `T`, such as the model, if they fit it.
    pub fn previous_properties<T: DeserializeOwned>(&self) -> Option<T> {
        schemaless::deserialize(Some(&self.0.previous).filter(|it| !it.is_null())?).ok()
    }

    /// In a `Custom::` resource's create, the identifier of the resource that it replaces. That one
    /// still exists, and CloudFormation deletes it afterwards.
    pub fn replaced_id(&self) -> Option<&str> {
        self.0.origin.replaced_id.as_deref()
    }

    /// The stack's tags. `Custom::` resources get none.
    pub fn stack_tags(&self) -> &Tags {
        &self.0.origin.stack_tags
    }

    /// The stack's tags before this update.
    pub fn previous_stack_tags(&self) -> &Tags {
        &self.0.origin.previous_stack_tags
    }

    /// The `aws:cloudformation:` tags. `Custom::` resources get none.
    pub fn system_tags(&self) -> &Tags {
        &self.0.origin.system_tags
    }

    /// The `aws:cloudformation:` tags before this update.
    pub fn previous_system_tags(&self) -> &Tags {
        &self.0.origin.previous_system_tags
    }

    /// The type's configuration in this account, coerced and validated by the schema's
    /// `typeConfiguration`. It is an empty object if none is set, and for `Custom::` resources.
    ///
    /// # Errors
    ///
    /// [`InvalidTypeConfiguration`](crate::Code::InvalidTypeConfiguration), which never quotes a value.
    pub fn type_configuration<T: DeserializeOwned>(&self) -> Result<T> {
        self.0.schema.type_configuration(&self.0.origin.type_configuration)
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("stack_id", &self.stack_id())
            .field("logical_id", &self.logical_id())
            .finish_non_exhaustive()
    }
}

/// The partition that a region belongs to.
pub fn partition_of(region: &str) -> &'static str {
    const BY_PREFIX: [(&str, &str); 7] = [
        ("cn-", "aws-cn"),
        ("us-gov-", "aws-us-gov"),
        ("us-iso-", "aws-iso"),
        ("us-isob-", "aws-iso-b"),
        ("eu-isoe-", "aws-iso-e"),
        ("us-isof-", "aws-iso-f"),
        ("eusc-", "aws-eusc"),
    ];
    BY_PREFIX.iter().find(|(prefix, _)| region.starts_with(prefix)).map_or("aws", |row| row.1)
}

/// Shortens the longer part first, so that both stay recognisable.
fn join_name(parts: [&str; 2], suffix: &str, max_length: usize) -> String {
    let allowed = |c: &char| c.is_ascii_alphanumeric() || *c == '-';
    let [mut stack, mut logical] =
        parts.map(|part| part.chars().filter(allowed).collect::<String>());
    let room = max_length.saturating_sub(suffix.len() + 2);
    stack.truncate(room.saturating_sub(logical.len()).max(room / 2));
    logical.truncate(room - stack.len());
    let parts = [stack.trim_matches('-'), logical.trim_matches('-'), suffix];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_fit_any_limit() {
        let name = |limit| join_name(["my-long-stack", "Web_Sérvice"], "0123456789ab", limit);
        assert_eq!(name(255), "my-long-stack-WebSrvice-0123456789ab");
        assert_eq!(name(20), "my-Web-0123456789ab");
        assert_eq!(name(12), "0123456789ab");
        assert!((12..60).all(|limit| name(limit).len() <= limit));
    }

    #[test]
    fn every_partition_is_known() {
        for (region, partition) in [
            ("eu-west-1", "aws"),
            ("cn-north-1", "aws-cn"),
            ("us-gov-west-1", "aws-us-gov"),
            ("us-iso-east-1", "aws-iso"),
            ("us-isob-east-1", "aws-iso-b"),
            ("eu-isoe-west-1", "aws-iso-e"),
            ("us-isof-south-1", "aws-iso-f"),
            ("eusc-de-east-1", "aws-eusc"),
        ] {
            assert_eq!(partition_of(region), partition);
        }
    }
}
