//! CloudFormation's side of the `Custom::` protocol, with Lambda's asynchronous delivery.

use std::time::{Duration, SystemTime};

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use serde_json::{Value, json};
use stackhand::{mins, secs};
use tokio::time::{Instant, sleep_until};

use crate::cloud::{Awaited, Upload};
use crate::context::{Action, Context, Known};
use crate::delivery::Deliveries;
use crate::lambda::{FUNCTION_ARN, Lambda};
use crate::platform::{Answer, stringified};
use crate::scripted::SECRET;
use crate::stored::{self, RESPONSE_PATH};
use crate::{Fault, Outcome};

const RESPONSE_LIMIT: usize = 4096;
const LONGEST_SERVICE_TIMEOUT: Duration = mins(60);
/// Time after `ServiceTimeout` for the last invocations to end.
const WIND_DOWN: Duration = mins(20);
/// Makes the URL about as long as a real one, and no easier to compress.
const URL_NOISE: usize = 320;

/// Every request has its own, which gives its time.
fn response_url(request_id: &str, sent_at: SystemTime) -> String {
    let mut random = fastrand::Rng::with_seed(0);
    let noise: String = (0..URL_NOISE).map(|_| random.alphanumeric()).collect();
    let second = DateTime::from_secs(DateTime::from(sent_at).secs());
    let date = second.fmt(Format::DateTime).unwrap_or_default().replace(['-', ':'], "");
    format!(
        "https://127.0.0.1:9{RESPONSE_PATH}{noise}{request_id}%7Cx?X-Amz-Date={date}\
         &X-Amz-Expires=7200&X-Amz-Signature={SECRET}"
    )
}

pub(crate) fn request(
    stack: &Context,
    action: Action,
    resource: &Known,
    previous: Option<&Known>,
    now: SystemTime,
) -> Value {
    let sent = |known: &Known| {
        let mut properties = stringified(&known.properties);
        if let Some(properties) = properties.as_object_mut() {
            properties.entry("ServiceToken").or_insert(FUNCTION_ARN.into());
        }
        properties
    };
    let mut event = json!({
        "RequestType": format!("{action:?}"),
        "ServiceToken": FUNCTION_ARN,
        "ResponseURL": response_url(&stack.request_id(), now),
        "StackId": stack.stack_id(),
        "RequestId": stack.request_id(),
        "LogicalResourceId": stack.logical_id,
        "ResourceType": stack.custom_type(),
        "ResourceProperties": sent(resource),
    });
    if let Some(id) = &resource.id {
        event["PhysicalResourceId"] = id.as_str().into();
    }
    if let Some(previous) = previous {
        event["OldResourceProperties"] = sent(previous);
    }
    event
}

/// Lambda holds the request for `held_for`. `None` if CloudFormation cancelled it.
pub(crate) async fn run(
    lambda: &Lambda,
    deliveries: &mut Deliveries,
    awaited: Awaited,
    held_for: Duration,
    mut cancel_at: Option<Instant>,
) -> Option<Outcome> {
    let event = awaited.request.clone();
    let timeout =
        event["ResourceProperties"]["ServiceTimeout"].as_str().and_then(|text| text.parse().ok());
    let timeout =
        timeout.map_or(LONGEST_SERVICE_TIMEOUT, secs).clamp(secs(1), LONGEST_SERVICE_TIMEOUT);
    let (began, request, cloud) = (Instant::now(), event.to_string(), &lambda.cloud);
    if held_for >= timeout {
        cancel_at = cancel_at.into_iter().chain([began + timeout]).min();
    }
    cloud.state().begin_waiting(awaited, cloud.now());
    let mut delays = vec![held_for];
    let duplicates = Vec::from_iter(cloud.state().faults.iter().filter_map(Fault::duplicate_delay));
    delays.extend(duplicates.into_iter().map(|delay| held_for + delay));
    delays.iter().for_each(|delay| deliveries.send(&request, *delay));
    let give_up = began + delays.into_iter().max().unwrap_or_default() + timeout + WIND_DOWN;
    while !is_quiet(lambda, deliveries, give_up) {
        let is_cancelled = tokio::select! {
            biased;
            () = cloud.cancel.notified() => true,
            () = cloud.duplicate.notified() => {
                deliveries.send(&request, Duration::ZERO);
                false
            }
            () = deliveries.step(lambda, cancel_at) => {
                let is_due = cancel_at.take_if(|at| *at <= Instant::now()).is_some();
                is_due && cloud.state().stop_waiting(cloud.now())
            }
        };
        if is_cancelled {
            deliveries.mark_late(&request);
            return None;
        }
    }
    let url = event["ResponseURL"].as_str().unwrap_or_default();
    let outcome = outcome(lambda, deliveries, url, began, timeout);
    for key in ["StackId", "RequestId", "LogicalResourceId"] {
        assert_eq!(outcome.answer()[key], event[key], "the response must echo {key}");
    }
    let echoes_id = outcome.answer()["PhysicalResourceId"] == event["PhysicalResourceId"];
    assert!(event["RequestType"] != "Delete" || echoes_id, "a delete changed the physical id");
    Some(outcome)
}

pub(crate) async fn resume(
    lambda: &Lambda,
    deliveries: &mut Deliveries,
    stored: &Value,
) -> Outcome {
    let began = Instant::now();
    let Some(url) = lambda.cloud.state().restore(stored, lambda.cloud.now()) else {
        panic!("this is no stored operation")
    };
    while !is_quiet(lambda, deliveries, began + LONGEST_SERVICE_TIMEOUT + WIND_DOWN) {
        deliveries.step(lambda, None).await;
    }
    outcome(lambda, deliveries, &url, began, LONGEST_SERVICE_TIMEOUT)
}

/// Runs until nothing is left, not even a note or a late event.
pub(crate) async fn settle(lambda: &Lambda, deliveries: &mut Deliveries) {
    loop {
        let give_up = Instant::now() + 2 * (LONGEST_SERVICE_TIMEOUT + WIND_DOWN);
        while !is_quiet(lambda, deliveries, give_up) || lambda.cloud.will_tick() {
            deliveries.step(lambda, None).await;
        }
        let Some(at) = deliveries.next_queued() else { break };
        sleep_until(at).await;
        deliveries.step(lambda, None).await;
    }
    lambda.cloud.state().check_storage();
}

/// Whether no operation is running, or will be woken.
fn is_quiet(lambda: &Lambda, deliveries: &Deliveries, give_up: Instant) -> bool {
    let (rules, last_error) = (&lambda.cloud.state().platform.rules, &deliveries.last_error);
    assert!(
        Instant::now() < give_up,
        "the function is still being woken long after ServiceTimeout. {last_error}"
    );
    let is_quiet = deliveries.is_idle() && rules.operations().next().is_none();
    assert!(!(is_quiet && rules.has_abandoned_rule()), "a rule was left behind. {last_error}");
    is_quiet
}

fn outcome(
    lambda: &Lambda,
    deliveries: &Deliveries,
    url: &str,
    began: Instant,
    timeout: Duration,
) -> Outcome {
    let (mut state, mut outcome) = (lambda.cloud.state(), Outcome::default());
    stored::record(&mut outcome, url, &state.check_storage());
    // A cancelled request's upload may come during the next.
    let responses = Vec::from_iter(state.responses.iter().filter(|response| response.url == url));
    let Some(first @ Upload { at, body, .. }) = responses.first() else {
        panic!("no response was uploaded. {}", deliveries.last_error)
    };
    assert!(*at - began <= timeout, "the response came after ServiceTimeout");
    assert!(body.len() <= RESPONSE_LIMIT, "the response takes {} bytes", body.len());
    assert!(
        responses.len() == 1 || state.faults.iter().any(Fault::may_repeat),
        "more than one response was uploaded"
    );
    for again in &responses {
        let is_same = again.json()["Status"] == first.json()["Status"];
        assert!(is_same, "the response {body} was followed by {}", again.body);
    }
    let answer = Answer::of_response(first.json()).unwrap_or_else(|fault| panic!("{fault}"));
    Outcome {
        model: answer.body["Data"].clone(),
        answer,
        elapsed: *at - began,
        invocations: deliveries.invocations,
        ..outcome
    }
}
