//! A registry handler request, as protocol 2.0.0 sends it.

use serde::Deserialize;
use serde_json::Value;

use crate::Result;
use crate::fields::Fields;
use crate::request::Origin;
use crate::stamp::Stamp;
use crate::text::digest;

/// Credentials from an event. They have no `Debug`, and live no longer than the event.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "the fields are named as on the wire")]
pub struct Credentials {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: Option<String>,
}

/// A registry handler request.
pub struct RegistryEvent {
    /// `CREATE`, `READ`, `UPDATE`, `DELETE` or `LIST`.
    pub action: String,
    /// The type's name.
    pub resource_type: Option<String>,
    /// For the handler's own calls.
    pub caller_credentials: Option<Credentials>,
    /// For logs and metrics.
    pub provider_credentials: Option<Credentials>,
    /// Where the provider's logs go.
    pub provider_log_group: Option<String>,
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
        Self {
            action: event.text("action").unwrap_or_default(),
            resource_type: event.text("resourceType"),
            caller_credentials: data.get("callerCredentials"),
            provider_credentials: data.get("providerCredentials"),
            provider_log_group: data.text("providerLogGroupName"),
            has_token,
            next_token: event.text("nextToken"),
            context: context
                .filter(|context: &Value| !context.as_object().is_some_and(|map| map.is_empty())),
            properties: data.properties("resourceProperties"),
            previous: data.properties(previous).ok().filter(|_| data.has(previous)),
            origin: Origin {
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
            },
        }
    }

    /// The region that the handler must act in, if the event names one.
    pub fn region(&self) -> Option<&str> {
        self.origin.known_region()
    }

    /// The log stream for this resource.
    pub fn log_stream(&self) -> String {
        self.origin.log_stream()
    }
}
