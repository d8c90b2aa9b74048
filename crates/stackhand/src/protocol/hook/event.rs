//! A hook request. Lambda hooks and registry hooks share its envelope.

use serde_json::Value;

use crate::fields::Fields;
use crate::hook::Action;
use crate::protocol::Access;
use crate::request::Origin;
use crate::stamp::Stamp;
use crate::text::digest;

/// A hook request. Whatever is wrong with it is kept for its answer.
pub struct HookEvent<'a> {
    /// Whether the function is the user's own, with its own role. If not, it is the registry's.
    pub is_lambda_hook: bool,
    /// A registry hook's credentials and log group.
    pub access: Access,
    pub(super) has_unreadable_credentials: bool,
    pub(super) token: Option<String>,
    pub(super) action: Option<Action>,
    pub(super) target_name: Option<String>,
    pub(super) origin: Origin,
    /// CloudFormation's count, from 1. `cfn test` sends none.
    pub(super) invocation: u64,
    pub(super) context: Value,
    /// `requestData`, which holds the target or the URL of its payload.
    pub(super) data: Fields<'a>,
}

impl<'a> HookEvent<'a> {
    /// Reads any JSON text. The event names no region, so without a stack it is `own_region`.
    pub fn parse(json: &'a str, own_region: &str) -> Self {
        let event = Fields::parse(json);
        let (data, progress) = (event.nested("requestData"), event.nested("requestContext"));
        // The user guide spells these two in both ways.
        let token = event.text("clientRequestToken").or_else(|| event.text("clientRequesttoken"));
        let stack_id = event.text("stackId").or_else(|| event.text("stackID"));
        let has_credentials = data.text("callerCredentials").is_some()
            || !data.nested("callerCredentials").is_empty();
        let is_lambda_hook = !has_credentials && event.nested("hookModel").has("LambdaFunction");

        let logical_id = data.text("targetLogicalId").unwrap_or_default();
        let seed = digest(&["hook", token.as_deref().unwrap_or_default(), &logical_id]);
        let region = stack_id.as_deref().and_then(|id| id.strip_prefix("arn:")?.split(':').nth(2));
        let origin = Origin {
            stamp: Stamp::new(stack_id.as_deref().unwrap_or_default(), &logical_id, &seed),
            token: seed,
            region: region.filter(|it| !it.is_empty()).unwrap_or(own_region).to_owned(),
            account: event.text("awsAccountId").unwrap_or_default(),
            stack_id,
            logical_id,
            type_configuration: event
                .get("hookModel")
                .filter(|_| !is_lambda_hook)
                .unwrap_or_default(),
            ..Origin::default()
        };
        let access = Access::parse(&data, &origin);
        Self {
            is_lambda_hook,
            has_unreadable_credentials: has_credentials && access.caller.is_none(),
            access,
            token,
            action: match event.text("actionInvocationPoint").as_deref() {
                Some("CREATE_PRE_PROVISION") => Some(Action::Create),
                Some("UPDATE_PRE_PROVISION") => Some(Action::Update),
                Some("DELETE_PRE_PROVISION") => Some(Action::Delete),
                _ => None,
            },
            target_name: data.text("targetName"),
            origin,
            invocation: progress.count("invocation").unwrap_or(1),
            context: progress.get("callbackContext").unwrap_or_default(),
            data,
        }
    }
}
