//! Plays Lambda: runs one invocation of the real function code, and kills it when a fault says so.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use aws_smithy_runtime_api::client::http::{HttpClient, http_client_fn};
use aws_types::SdkConfig;
use aws_types::region::Region;
use serde_json::Value;
use stackhand_lambda::host::{Delivery, Function, subscriber};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;
use tracing::level_filters::LevelFilter;

use crate::cloud::{Cloud, FUNCTION_KEY, KILL};
use crate::scripted::{REGION, credentials};

pub(crate) const FUNCTION_ARN: &str = "arn:aws:lambda:us-east-1:123456789012:function:handler";

/// Scoped to invocations, so that a test's own subscriber is left alone.
static LOGS: LazyLock<Dispatch> = LazyLock::new(|| subscriber(LevelFilter::DEBUG));

pub(crate) enum Ended {
    Returned(Value),
    Failed(stackhand::Error),
    Crashed,
}

/// The function's configuration: the test's services, behind `cloud`.
pub(crate) fn function_config(aws: &SdkConfig, cloud: &Cloud) -> SdkConfig {
    let (services, clock, cloud) = (aws.http_client(), cloud.clock.clone(), cloud.clone());
    let http = http_client_fn(move |settings, components| {
        cloud.in_front_of(
            services.as_ref().map(|client| client.http_connector(settings, components)),
        )
    });
    let mut config =
        aws.to_builder().http_client(http).credentials_provider(credentials(FUNCTION_KEY));
    if aws.region().is_none() {
        config.set_region(Region::from_static(REGION));
    }
    config.time_source(clock).build()
}

pub(crate) async fn invoke(
    function: &Function,
    cloud: &Cloud,
    event: &str,
    timeout: Duration,
) -> Ended {
    let mut delivery = Delivery::new(event, FUNCTION_ARN, timeout);
    let (for_logs, for_progress) = (cloud.clone(), cloud.clone());
    delivery.logs = Some(Arc::new(move |line| for_logs.state().logs.push(line.to_owned())));
    delivery.observer = Some(Arc::new(move |message| {
        let progress = &mut for_progress.state().progress;
        if progress.last().is_none_or(|(_, last)| last != message) {
            progress.push((Instant::now(), message.to_owned()));
        }
    }));
    let kill = Arc::new(Notify::new());
    let running = KILL.scope(kill.clone(), function.invoke(delivery).with_subscriber(LOGS.clone()));
    tokio::select! {
        biased;
        () = kill.notified() => Ended::Crashed,
        answer = running => match answer {
            Ok(answer) => Ended::Returned(answer),
            Err(error) => {
                assert!(!cloud.state().is_leak(error.message()), "an invocation's error holds a secret");
                Ended::Failed(error)
            }
        },
        () = sleep(timeout) => panic!("the function ran into its Lambda timeout"),
    }
}
