//! A registry handler request, as protocol 2.0.0 sends it.

use serde_json::Value;

use crate::Result;
use crate::fields::Fields;
use crate::protocol::Access;
use crate::request::Origin;
use crate::stamp::Stamp;
use crate::text::digest;

/// A registry handler request.
pub struct RegistryEvent {
    /// `CREATE`, `READ`, `UPDATE`, `DELETE` or `LIST`.
    pub action: String,
    /// The type's name.
    pub resource_type: Option<String>,
    /// Its credentials and its log group.
    pub access: Access,
    pub(super) origin: Origin,
    pub(super) has_token: bool,
    pub(super) next_token: Option<String>,
    pub(super) context: Option<Value>,
    pub(super) properties: Result<Value>,
    pub(super) previous: Option<Value>,
}

impl RegistryEvent {
    pub(in crate::protocol) fn parse(event: &Fields<'_>) -> Self {
        let data = event.nested("requestData");
        let token = event.text("bearerToken");
        let previous = "previousResourceProperties";
        let context =
            event.has("callbackContext").then(|| event.get("callbackContext").unwrap_or_default());
        let (stack_id, logical_id) = (event.text("stackId"), data.text("logicalResourceId"));
        let (has_token, logical_id) = (token.is_some(), logical_id.unwrap_or_default());
        let token = digest(&["registry", &token.unwrap_or_default()]);
        let origin = Origin {
            stamp: Stamp::new(stack_id.as_deref().unwrap_or_default(), &logical_id, &token),
            token,
            region: event.text("region").unwrap_or_default(),
            account: event.text("awsAccountId").unwrap_or_default(),
            stack_id,
            logical_id,
            stack_tags: data.tags("stackTags"),
            previous_stack_tags: data.tags("previousStackTags"),
            system_tags: data.tags("systemTags"),
            previous_system_tags: data.tags("previousSystemTags"),
            type_configuration: data.get("typeConfiguration").unwrap_or_default(),
            ..Origin::default()
        };
        Self {
            action: event.text("action").unwrap_or_default(),
            resource_type: event.text("resourceType"),
            access: Access::parse(&data, &origin),
            has_token,
            next_token: event.text("nextToken"),
            context: context
                .filter(|context: &Value| !context.as_object().is_some_and(|map| map.is_empty())),
            properties: data.properties("resourceProperties"),
            previous: data.properties(previous).ok().filter(|_| data.has(previous)),
            origin,
        }
    }
}
