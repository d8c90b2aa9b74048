//! CloudFormation's part: sends the request, and keeps the operation going until it has an answer.

use std::time::{Duration, Instant};

use stackhand::{mins, secs};
use stackhand_test::platform::{Answer, call_back};

use super::args::Args;
use super::environment::Environment;
use super::function::{Function, Reply};
use super::request::Request;

/// A rule's rate.
const TICK: Duration = mins(1);

/// The answer, or why there is none.
pub(super) fn run(
    request: &Request,
    args: &Args,
    environment: &Environment,
    function: &mut Function<'_, '_>,
) -> Result<Answer, String> {
    let (began, timeout, pause) = (Instant::now(), request.timeout(), args.pause.map(secs));
    let mut event = match request.is_custom() {
        true => {
            let url = function.server.response_url();
            request.custom_event(args, &environment.region, &function.arn, &url)
        }
        false => request.registry_event(args, environment),
    };
    let (mut input, mut delay) = (event.to_string(), Duration::ZERO);
    loop {
        let reply = function.invoke(&input, delay, began + timeout)?;
        let late = || format!("CloudFormation stops waiting after {} s.", timeout.as_secs());
        match reply.ok_or_else(late)? {
            Reply::Answer(body) => return Ok(Answer::of_response(body)?),
            Reply::Returned(_) if request.is_custom() => {
                input = function.server.wake_up().ok_or(
                    "The handler returned without answering, and left no wake-up. A stack would hang.",
                )?;
                delay = pause.unwrap_or(TICK);
                function.report.event(&format!("wake-up in {} s", delay.as_secs()));
            }
            Reply::Returned(progress) => {
                let Some(asked) = call_back(&mut event, &progress) else {
                    let schema = request.schema.as_ref();
                    let answer = Answer::of_progress(progress, schema)?;
                    let sent =
                        || schema?.identifier_of(&event["requestData"]["resourceProperties"]);
                    return Ok(Answer { id: answer.id.or_else(sent), ..answer });
                };
                (input, delay) = (event.to_string(), pause.unwrap_or(asked));
                let message = progress["message"].as_str().map(|text| format!(": {text}"));
                let message = message.unwrap_or_default();
                function.report.event(&format!("callback in {} s{message}", delay.as_secs()));
            }
        }
    }
}
