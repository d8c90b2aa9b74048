//! Plays CloudFormation for one hook.

mod change;
mod rules;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use aws_types::SdkConfig;
use serde_json::{Map, Value, json};
use stackhand::hook::Hook;
use stackhand::host::partition_of;
use stackhand::secs;
use stackhand_lambda::host::{Function, Settings};

pub use self::change::HookChange;
use crate::callbacks::Callbacks;
use crate::cloud::{Cloud, payload_url, registry_credentials};
use crate::context::ACCOUNT;
use crate::lambda::{FUNCTION_ARN, Lambda};
use crate::platform::{Answer, stringified};
use crate::{Fault, Outcome};

const MOST_INVOCATIONS: usize = 3;
const INVOCATION_TIME: Duration = secs(30);

/// How CloudFormation calls a hook. [`HookStack`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HookProtocol {
    /// As a function of your own, behind an `AWS::CloudFormation::LambdaHook`.
    Lambda,
    /// As a registered hook type. Its events follow what is known of AWS's, and may change with that.
    Registry,
}

impl HookProtocol {
    /// Every protocol.
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Lambda, Self::Registry].into_iter()
    }
}

/// A stack whose operations a hook checks. Use it on a paused Tokio clock.
///
/// In an [`Outcome`], a refusal has [findings](Outcome::finding_messages) and no code. A hook that could not
/// decide has [`Code::InternalFailure`](stackhand::Code::InternalFailure).
///
/// # Panics
///
/// Checks panic when the function breaks a rule of the protocol: it takes more than 30 s or three
/// invocations, gives a malformed answer or another token, signs with the wrong credentials, or lets
/// credentials or the payload's URL into a log or an answer.
///
/// ```
/// use serde_json::json;
/// use stackhand::hook::{Action, Finding, Hook, Target};
/// use stackhand_test::{HookChange, HookProtocol, HookStack, no_aws};
///
/// struct KeepEverything;
///
/// impl Hook for KeepEverything {
///     async fn check(&self, _: stackhand::Op, target: Target) -> stackhand::Result<Vec<Finding>> {
///         let deletes = target.changes().iter().filter(|it| it.action() == Action::Delete);
///         Ok(deletes.map(|it| Finding::new("Keep", "deleted", "Put it back").about(it)).collect())
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// for protocol in HookProtocol::all() {
///     let mut stack = HookStack::new(protocol, |_| KeepEverything, &no_aws());
///     let add = HookChange::create("Jobs", "AWS::SQS::Queue", json!({}));
///     stack.resource(&add).await.assert_succeeded();
///
///     let remove = HookChange::delete("Mail", "AWS::SQS::Queue", json!({}));
///     assert_eq!(stack.change_set(&[add, remove]).await.finding_messages(), ["Mail: deleted."]);
/// }
/// # }
/// ```
pub struct HookStack {
    protocol: HookProtocol,
    lambda: Lambda,
    region: String,
    type_configuration: Value,
    has_provider_logs: bool,
    requests: u64,
}

impl HookStack {
    /// A stack whose hook `make` builds. The HTTP client, clock and region come from `aws`.
    pub fn new<H: Hook>(
        protocol: HookProtocol,
        make: impl Fn(&SdkConfig) -> H + Send + Sync + 'static,
        aws: &SdkConfig,
    ) -> Self {
        let cloud = Cloud::new(aws);
        let config = cloud.in_front_of(aws);
        let function = Arc::new(Function::of_hook(make, &config, Settings::default()));
        Self {
            protocol,
            lambda: Lambda { function, cloud, timeout: INVOCATION_TIME },
            region: config.region().map(ToString::to_string).unwrap_or_default(),
            type_configuration: Value::Null,
            has_provider_logs: false,
            requests: 0,
        }
    }

    /// Sets a registry hook's configuration. A Lambda hook gets none.
    #[must_use]
    pub fn type_configuration(self, type_configuration: Value) -> Self {
        Self { type_configuration, ..self }
    }

    /// Gives a registry hook a log group and the credentials for it.
    #[must_use]
    pub fn provider_logs(self) -> Self {
        Self { has_provider_logs: true, ..self }
    }

    /// Adds a fault, for the checks from here on. The fetch of a payload is `GET /payload`.
    #[must_use]
    pub fn fault(self, fault: Fault) -> Self {
        self.lambda.cloud.state().faults.push(fault);
        self
    }

    /// Checks one resource of the stack. Its scalars are sent as strings.
    pub async fn resource(&mut self, change: &HookChange) -> Outcome {
        let mut request = self.request(change.action(), &change.type_name, &change.logical_id);
        request["requestData"]["targetModel"] = change.model(stringified);
        self.run(request).await
    }

    /// Checks a Cloud Control API request, which has no stack. Its scalars keep their types.
    pub async fn cloud_control(&mut self, change: &HookChange) -> Outcome {
        let mut request = self.request(change.action(), &change.type_name, "made-up-id");
        request["stackId"] = "".into();
        request["requestData"]["targetType"] = "RESOURCE".into();
        request["requestData"]["targetModel"] = change.model(Value::clone);
        self.run(request).await
    }

    /// Checks a change set. Write a value that is not known yet as `{{changeSet:KNOWN_AFTER_APPLY}}`.
    pub async fn change_set(&mut self, changes: &[HookChange]) -> Outcome {
        let resources: Map<_, _> = changes.iter().filter_map(HookChange::declaration).collect();
        let template = format!("{:#}", json!({"Resources": resources}));
        let line = |change: &HookChange| {
            let opening = format!("    \"{}\": {{", change.logical_id);
            template.lines().position(|line| line == opening).unwrap_or_default() + 1
        };
        let items: Vec<_> = changes.iter().map(|change| change.item(line(change))).collect();
        let payload = json!({"template": template, "changedResources": items});

        let id = self.arn("changeSet");
        let mut request = self.request("CREATE", "CHANGE_SET", &id);
        request["changeSetId"] = id.into();
        request["requestData"]["payload"] = self.put_payload(&payload);
        self.run(request).await
    }

    /// Checks a stack operation. Without `previous` it is a create, and without `template` a delete.
    pub async fn stack(&mut self, previous: Option<&str>, template: Option<&str>) -> Outcome {
        let action = change::action(previous.is_some(), template.is_some());
        let payload = json!({
            "template": template.unwrap_or_default(),
            "previousTemplate": template.and(previous).unwrap_or_default(),
        });
        let mut request = self.request(action, "STACK", "test");
        request["requestData"]["payload"] = self.put_payload(&payload);
        self.run(request).await
    }

    /// Delivers any text as one Lambda event, and returns the function's answer. For a `Custom::`
    /// request, it returns the response that this invocation uploaded.
    pub async fn invoke(&mut self, event: &str) -> Value {
        let start = self.lambda.begin();
        let answer = self.lambda.answer_to(event).await;
        let body = answer.unwrap_or_else(|error| panic!("the invocation failed: {error}"));
        if body.get("PhysicalResourceId").is_none() {
            rules::check(&body, self.protocol == HookProtocol::Lambda);
        }
        let answer = Answer { body, ..Answer::default() };
        self.lambda.end(start, Outcome { answer, ..Outcome::default() }).answer.body
    }

    /// Stores the payload, and returns its presigned URL.
    fn put_payload(&self, payload: &Value) -> Value {
        self.lambda.cloud.state().payload = payload.to_string();
        payload_url().into()
    }

    fn arn(&self, kind: &str) -> String {
        let (partition, region) = (partition_of(&self.region), &self.region);
        format!("arn:{partition}:cloudformation:{region}:{ACCOUNT}:{kind}/test/7d2c4e10-hook")
    }

    fn request(&mut self, action: &str, target_name: &str, logical_id: &str) -> Value {
        self.requests += 1;
        let mut request = json!({
            "clientRequestToken": format!("hook-request-{}", self.requests),
            "awsAccountId": ACCOUNT,
            "stackId": self.arn("stack"),
            "changeSetId": null,
            "hookTypeName": "Test::Stackhand::Hook",
            "hookTypeVersion": "00000001",
            "hookModel": {"LambdaFunction": FUNCTION_ARN},
            "actionInvocationPoint": format!("{action}_PRE_PROVISION"),
            "requestContext": {"invocation": 1, "callbackContext": null},
            "requestData": {
                "targetName": target_name,
                "targetType": target_name,
                "targetLogicalId": logical_id,
            },
        });
        if self.protocol == HookProtocol::Registry {
            request["hookModel"] = stringified(&self.type_configuration);
        }
        request
    }

    async fn run(&self, request: Value) -> Outcome {
        let (lambda, start) = (&self.lambda, self.lambda.begin());
        let is_lambda_hook = self.protocol == HookProtocol::Lambda;
        let credentials = match is_lambda_hook {
            true => Vec::new(),
            false => registry_credentials(self.has_provider_logs, |keys| keys.to_string().into()),
        };
        let token = request["clientRequestToken"].clone();
        let check = |answer: &Value, invocations| {
            assert!(invocations <= MOST_INVOCATIONS, "no verdict in three invocations");
            assert_eq!(answer["clientRequestToken"], token);
            rules::check(answer, is_lambda_hook);
        };
        let (schema, patience, cancel_at) = (None, INVOCATION_TIME, None);
        let callbacks = Callbacks { lambda, schema, credentials, patience, cancel_at };
        let mut outcome = callbacks.run(request, check).await;
        if outcome.succeeded() {
            outcome.answer.reason.clear();
        }
        lambda.end(start, outcome)
    }
}

impl fmt::Debug for HookStack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HookStack").field("protocol", &self.protocol).finish_non_exhaustive()
    }
}
