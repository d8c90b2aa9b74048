//! The process: Lambda's runtime API on one side, a [`Function`] on the other.

use std::env;
use std::process::ExitCode;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_types::SdkConfig;
use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde_json::value::RawValue;

use crate::function::{Delivery, Function, Settings};
use crate::{aws, logs};

/// Any date since 1973, in milliseconds.
const SMALLEST_EPOCH_DEADLINE: u64 = 100_000_000_000;

pub(crate) fn serve(start: impl AsyncFnOnce(SdkConfig, Settings) -> Function) -> ExitCode {
    if env::var_os("AWS_LAMBDA_RUNTIME_API").is_none() {
        eprintln!(
            "This program is an AWS Lambda function, and AWS_LAMBDA_RUNTIME_API is not set. Deploy \
             it, or run it with `stackhand invoke`."
        );
        return ExitCode::from(2);
    }
    logs::install();
    let served =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map(|runtime| {
            runtime.block_on(async {
                let function = start(aws::from_environment().await, settings()).await;
                serve_events(&function).await
            })
        });
    match served {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => tracing::error!(%error, "the Lambda runtime API failed"),
        Err(error) => tracing::error!(%error, "the async runtime did not start"),
    }
    ExitCode::FAILURE
}

async fn serve_events(function: &Function) -> Result<(), lambda_runtime::Error> {
    // Raw, since an event that failed to decode here would take its response URL with it.
    let handle = |event: LambdaEvent<Box<RawValue>>| async move {
        let time_left = time_left(event.context.deadline, SystemTime::now());
        let delivery =
            Delivery::new(event.payload.get(), &event.context.invoked_function_arn, time_left);
        let answer = function.invoke(delivery).await;
        answer.map_err(|error| Diagnostic {
            error_type: error.code().to_string(),
            error_message: error.to_string(),
        })
    };
    lambda_runtime::run(service_fn(handle)).await
}

fn settings() -> Settings {
    let is_endpoint = |name: &str| name.starts_with("AWS_ENDPOINT_URL");
    let variable = |name| Some(env::var(name).ok()?.trim().to_owned()).filter(|it| !it.is_empty());
    let wake_up_endpoint = variable("STACKHAND_WAKE_UP_ENDPOINT");
    Settings {
        allows_http: wake_up_endpoint.is_some()
            || env::vars_os()
                .any(|(name, value)| name.to_str().is_some_and(is_endpoint) && !value.is_empty()),
        scheduler_role: variable("STACKHAND_SCHEDULER_ROLE_ARN"),
        table: variable("STACKHAND_TABLE"),
        wake_up_endpoint,
    }
}

/// Lambda sends a time, but `cargo lambda watch`, which `cfn test` needs, sends a duration.
fn time_left(deadline_ms: u64, now: SystemTime) -> Duration {
    let deadline = Duration::from_millis(deadline_ms);
    if deadline_ms < SMALLEST_EPOCH_DEADLINE {
        return deadline;
    }
    deadline.saturating_sub(now.duration_since(UNIX_EPOCH).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use stackhand::secs;

    use super::*;

    #[test]
    fn a_deadline_may_be_a_time_or_a_duration() {
        let now = UNIX_EPOCH + secs(1_800_000_000);
        assert_eq!(time_left(1_800_000_030_000, now), secs(30));
        assert_eq!(time_left(1_700_000_000_000, now), secs(0));
        assert_eq!(time_left(600_000, now), secs(600));
    }
}
