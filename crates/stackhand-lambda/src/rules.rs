//! Wake-ups as EventBridge rules: one for each request.

use aws_sdk_eventbridge::Client;
use aws_sdk_eventbridge::types::Target;
use aws_types::SdkConfig;
use futures_util::future::BoxFuture;
use stackhand::host::{Slot, Via, WakeUps};
use stackhand::{Code, Error, Result};

const INPUT_LIMIT: usize = 8192;
const PUT_TARGETS: &str = "events:PutTargets";

pub(crate) struct Rules {
    client: Client,
    function_arn: String,
}

/// `Ok(None)` if the rule or schedule does not exist. An error names the IAM action.
pub(crate) fn found<T>(action: &str, result: Result<T, impl Into<Error>>) -> Result<Option<T>> {
    let error = match result.map_err(Into::into) {
        Ok(value) => return Ok(Some(value)),
        Err(error) if error.code() == Code::NotFound => return Ok(None),
        Err(error) => error.context(format_args!("{action} failed")),
    };
    Err(match error.code() {
        // Overlapping invocations write to one name.
        Code::ResourceConflict => error.with_code(Code::ServiceInternalError),
        Code::AccessDenied => error.append(format!("Allow {action} on the names stackhand-* in the function's role.")),
        Code::ServiceLimitExceeded => error.append(
            "Each running operation takes one: raise the quota, run fewer at once, or use EventBridge Scheduler.",
        ),
        _ => error,
    })
}

/// A call can succeed as a whole and still fail for its entry.
fn entry_failed(action: &str, code: Option<&str>, message: Option<&str>) -> Error {
    let (code, message) = (code.unwrap_or("unknown error"), message.unwrap_or("no reason given"));
    Error::new(Code::ServiceInternalError, format!("{action} failed: {code}: {message}"))
}

impl Rules {
    pub(crate) fn new(aws: &SdkConfig, function_arn: String) -> Self {
        Self { client: Client::new(aws), function_arn }
    }
}

impl WakeUps for Rules {
    fn via(&self) -> Via {
        Via::Rule
    }

    fn limit(&self) -> usize {
        INPUT_LIMIT
    }

    fn list<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<Vec<String>>> {
        Box::pin(async move {
            let list = self.client.list_targets_by_rule().rule(slot.name());
            let listed = found("events:ListTargetsByRule", list.send().await)?;
            let targets = listed.and_then(|listed| listed.targets).unwrap_or_default();
            Ok(targets.into_iter().filter_map(|target| target.input).collect())
        })
    }

    fn check_access<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            // Only a rule with no target can be deleted, so that call reads as well.
            self.remove_input(&slot.probe()).await?;
            Ok(!self.delete_if_empty(slot).await?)
        })
    }

    fn create<'a>(&'a self, slot: &'a Slot, input: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let rule =
                self.client.put_rule().name(slot.name()).schedule_expression("rate(1 minute)");
            let rule = rule
                .description("Resumes one CloudFormation request, and is removed when that ends.");
            found("events:PutRule", rule.send().await)?;
            // It may not be visible yet, or another delivery may just have removed it.
            let missing = || entry_failed(PUT_TARGETS, None, Some("the new rule is missing"));
            self.update(slot, input).await?.then_some(()).ok_or_else(missing)
        })
    }

    fn update<'a>(&'a self, slot: &'a Slot, input: &'a str) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let target = Target::builder().id(slot.id()).arn(&self.function_arn).input(input);
            let put = self.client.put_targets().rule(slot.name()).targets(target.build()?);
            let Some(put) = found(PUT_TARGETS, put.send().await)? else { return Ok(false) };
            match put.failed_entries().first() {
                Some(it) => Err(entry_failed(PUT_TARGETS, it.error_code(), it.error_message())),
                None => Ok(true),
            }
        })
    }

    fn remove_input<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let action = "events:RemoveTargets";
            let remove = self.client.remove_targets().rule(slot.name()).ids(slot.id());
            let removed = found(action, remove.send().await)?;
            match removed.as_ref().and_then(|removed| removed.failed_entries().first()) {
                Some(it) => Err(entry_failed(action, it.error_code(), it.error_message())),
                None => Ok(()),
            }
        })
    }

    fn delete_if_empty<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let delete = self.client.delete_rule().name(slot.name());
            match found("events:DeleteRule", delete.send().await) {
                // This is how it refuses a rule that has targets.
                Err(error) if error.code() == Code::InvalidRequest => Ok(false),
                deleted => deleted.map(|_| true),
            }
        })
    }
}
