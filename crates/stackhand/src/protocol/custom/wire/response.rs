//! Where a `Custom::` answer goes, and its body.

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::fields::Fields;
use crate::protocol::custom::limits::URL_LIFETIME;
use crate::request::Origin;
use crate::stamp::{REQUEST_DIGITS, Stamp, short_digest};
use crate::text::{digest, grouped, plain_text, shorten_to_fit};
use crate::{Code, Error, Result, secret};

const RESPONSE_LIMIT: usize = 4096;
/// Starts the physical id of a create that failed with nothing to delete. It can never change.
pub const MARKER: &str = "stackhand-not-created-";

/// All that is needed to answer FAILED. Every format holds it in this form, so that any release can
/// end an operation that it cannot resume. It has no `Debug`: the URL is a secret.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reply {
    pub(crate) url: String,
    pub(crate) stack: String,
    request: String,
    pub(crate) logical: String,
    /// The physical id to answer with, as things stand.
    pub(crate) id: String,
    /// Set if another request had the same RequestId.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    variant: Option<String>,
    /// Set if the function serves several types.
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    pub(crate) resource_type: Option<String>,
}

impl Reply {
    pub(in crate::protocol) fn to(event: &Fields<'_>, physical_id: Option<String>) -> Self {
        let text = |key| event.text(key).unwrap_or_default();
        let mut reply = Self {
            url: text("ResponseURL"),
            stack: text("StackId"),
            request: text("RequestId"),
            logical: text("LogicalResourceId"),
            id: String::new(),
            variant: None,
            resource_type: None,
        };
        reply.id = physical_id.unwrap_or_else(|| reply.marker());
        reply
    }

    pub(crate) fn token(&self) -> String {
        let parts = ["custom", &self.stack, &self.logical, &self.request];
        digest(&parts.into_iter().chain(self.variant.as_deref()).collect::<Vec<_>>())
    }

    /// Gives this request tokens and names of its own, though an earlier one had its RequestId.
    pub(crate) fn distinguish(&mut self, variant: &str) {
        self.variant = Some(variant.to_owned());
    }

    /// When CloudFormation sent the request, in seconds since the epoch, if its URL says.
    pub(crate) fn date(&self) -> Option<u64> {
        let url = url::Url::parse(&self.url).ok()?;
        let parameter = |name| url.query_pairs().find(|(key, _)| key == name).map(|(_, it)| it);
        let Some(date) = parameter("X-Amz-Date") else {
            return parameter("Expires")?.parse::<u64>().ok()?.checked_sub(URL_LIFETIME.as_secs());
        };
        let [year, month, day, hour, minute, second] =
            [0..4, 4..6, 6..8, 9..11, 11..13, 13..15].map(|at| date.get(at).unwrap_or_default());
        let extended = format!("{year}-{month}-{day}T{hour}:{minute}:{second}Z");
        DateTime::from_str(&extended, Format::DateTime).ok()?.secs().try_into().ok()
    }

    /// Names the resource in the log lines of `span`.
    pub(crate) fn name_in(&self, span: &tracing::Span) {
        span.record("stack", &self.stack).record("resource", &self.logical);
    }

    pub(crate) fn request_id(&self) -> &str {
        &self.request
    }

    pub(crate) fn url_digest(&self) -> String {
        short_digest(&self.url)
    }

    pub(crate) fn marker(&self) -> String {
        format!("{MARKER}{}", &self.token()[..REQUEST_DIGITS])
    }

    pub(crate) fn is_marker(id: &str) -> bool {
        id.starts_with(MARKER)
    }

    /// The start of the token of the request that failed, if `id` is a marker.
    pub(crate) fn marked_token(id: &str) -> Option<&str> {
        id.strip_prefix(MARKER).filter(|token| token.len() == REQUEST_DIGITS)
    }

    /// Whether `id` looks like one that CloudFormation makes up for a create that it cancelled:
    /// the stack's name and the logical id, either of which may be cut short, and a random suffix.
    pub(crate) fn looks_made_up(&self, id: &str) -> bool {
        let stack_name = self.stack.split('/').nth(1).unwrap_or_default();
        let [suffix, logical, stack] = id.rsplitn(3, '-').collect::<Vec<_>>()[..] else {
            return false;
        };
        // The names that `generate_name` gives have the same form, with no capital in the suffix.
        stack_name.starts_with(stack)
            && self.logical.starts_with(logical)
            && suffix.chars().all(|c| c.is_ascii_alphanumeric())
            && suffix.chars().any(|c| c.is_ascii_uppercase())
    }

    pub(crate) fn origin(&self, stamp: Stamp) -> Origin {
        let arn_part = |index| self.stack.split(':').nth(index).unwrap_or_default().to_owned();
        Origin {
            token: self.token(),
            stamp,
            region: arn_part(3),
            account: arn_part(4),
            stack_id: Some(self.stack.clone()).filter(|stack| !stack.is_empty()),
            logical_id: self.logical.clone(),
            ..Origin::default()
        }
    }

    fn body(&self, status: &str) -> Value {
        json!({
            "Status": status,
            "PhysicalResourceId": self.id,
            "StackId": self.stack,
            "RequestId": self.request,
            "LogicalResourceId": self.logical,
        })
    }

    pub(crate) fn success(&self, attributes: &Map<String, Value>, no_echo: bool) -> Result<String> {
        let mut body = self.body("SUCCESS");
        if !attributes.is_empty() {
            body["Data"] = attributes.clone().into();
        }
        if no_echo {
            body["NoEcho"] = true.into();
        }
        let body = body.to_string();
        let sizes = attributes.iter().map(|(name, value)| (value.to_string().len(), name));
        match sizes.max().filter(|_| body.len() > RESPONSE_LIMIT) {
            None => Ok(body),
            Some((size, name)) => Err(Error::new(
                Code::ServiceLimitExceeded,
                format!(
                    "The attributes are too large: the response takes {} bytes, and CloudFormation \
                     accepts {}. The largest is {name}, with {} bytes.",
                    grouped(body.len()),
                    grouped(RESPONSE_LIMIT),
                    grouped(size),
                ),
            )),
        }
    }

    pub(crate) fn failure(&self, error: &Error) -> String {
        let body = |reason: &str| {
            let mut body = self.body("FAILED");
            body["Reason"] =
                if reason.is_empty() { error.code().to_string() } else { reason.to_owned() }.into();
            body.to_string()
        };
        body(&shorten_to_fit(
            &plain_text(&secret::mask(error.message())),
            RESPONSE_LIMIT,
            |reason| body(reason).len(),
        ))
    }
}
