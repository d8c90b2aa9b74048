//! What a registry type's or a hook's request gives the function to call AWS with.

use serde::Deserialize;

use crate::fields::Fields;
use crate::request::Origin;
use crate::text::shorten;

/// Credentials from an event. They have no `Debug`, and live no longer than the event.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "the fields are named as on the wire")]
pub struct Credentials {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: Option<String>,
}

/// Where an event's calls and logs go, and as whom.
pub struct Access {
    /// The region that the handler must act in, if it is known.
    pub region: Option<String>,
    /// For the handler's own calls.
    pub caller: Option<Credentials>,
    /// For logs and metrics.
    pub provider: Option<Credentials>,
    /// Where the provider's logs go.
    pub log_group: Option<String>,
    /// Named as AWS's Python plugin names it.
    pub log_stream: String,
}

impl Access {
    /// `data` is the event's `requestData`.
    pub(super) fn parse(data: &Fields<'_>, origin: &Origin) -> Self {
        let credentials = |key| serde_json::from_str(&data.document(key)?).ok();
        let Origin { stack_id, logical_id, account, region, .. } = origin;
        let stream = match stack_id {
            Some(stack_id) => format!("{stack_id}/{logical_id}"),
            None => format!("{account}-{region}"),
        };
        Self {
            region: Some(region.clone()).filter(|region| !region.is_empty()),
            caller: credentials("callerCredentials"),
            provider: credentials("providerCredentials"),
            log_group: data.text("providerLogGroupName"),
            log_stream: shorten(&stream.replace(':', "__").replace('*', "_"), 512),
        }
    }
}
