//! A custom resource that is silent or has failed: what its function did with the request.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::Value;
use stackhand::{Code, Result, mins, secs};
use stackhand_ecs::LogStream;

use super::invocations::{Ending, Invocation, Line, of_request, progress};
use super::reads::{Reads, read};
use crate::signed::text;
use crate::{Activity, Explanation};

const MOST_PAGES: usize = 10;
/// Lambda tries an event twice more within this time.
const RETRIES: Duration = mins(3);
const ANSWER: &str = "Make it answer FAILED whatever goes wrong, and set ServiceTimeout so that a stack waits less than an hour.";
const ROUTE: &str = "The function is in a VPC, and the response URL is on S3. Give its subnets a NAT gateway or an S3 gateway endpoint, and let its security group out on port 443.";

pub(super) fn matches(it: &Activity) -> bool {
    it.event.service_token.is_some()
}

pub(super) async fn explain(reads: &Reads, it: &Activity, found: &mut Explanation) {
    if let Some(stream) =
        LogStream::named_in(it.reason()).filter(|_| it.service.is_none() && reads.log_lines > 0)
    {
        let tail =
            read("logs:GetLogEvents", &mut found.notes, stream.tail(&reads.logs, reads.log_lines));
        found.log_lines = tail.await.unwrap_or_default();
        return;
    }
    // The judge explains our service, and does so better.
    if it.service.is_some() {
        return;
    }
    let token = it.service_token.as_deref().unwrap_or("its ServiceToken");
    let home = it.event.stack_id.split(':').nth(4);
    let name = match token.split(':').collect::<Vec<_>>()[..] {
        ["arn", _, "lambda", _, account, "function", name, ..]
            if Some(account) == home && is_name(name) =>
        {
            name
        }
        _ if is_silent(it) => {
            found.next_step = Some(format!(
                "The request went to {token}. Read the log of what should answer it there."
            ));
            return;
        }
        _ => return,
    };
    let path = format!("/2015-03-31/functions/{name}/configuration");
    let function = read(
        "lambda:GetFunctionConfiguration",
        &mut found.notes,
        reads.signed.get("lambda", &path),
    )
    .await;
    let group = function.as_ref().ok().and_then(|it| it["LoggingConfig"]["LogGroup"].as_str());
    let group = group.map_or_else(|| format!("/aws/lambda/{name}"), str::to_owned);
    let lines =
        match read("logs:FilterLogEvents", &mut found.notes, read_log(reads, &group, it)).await {
            Ok(lines) => Some(lines),
            Err(code) => (code == Code::NotFound).then(Vec::new),
        };
    conclude(
        reads,
        it,
        &Function { name, group, configuration: function },
        lines.as_deref(),
        found,
    );
}

struct Function<'a> {
    name: &'a str,
    group: String,
    configuration: Result<Value, Code>,
}

fn is_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// Whether CloudFormation has had no answer.
fn is_silent(it: &Activity) -> bool {
    !it.has_own_failure()
        || it.says(&["did not receive a response", "failed to stabilize in expected time"])
}

fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

async fn read_log(reads: &Reads, group: &str, it: &Activity) -> Result<Vec<Line>> {
    let request = reads
        .logs
        .filter_log_events()
        .log_group_name(group)
        .start_time(milliseconds(it.began) - 5000);
    let request = request.set_end_time(it.ended.map(|ended| milliseconds(ended) + 2000));
    let (mut lines, mut pages) = (Vec::new(), request.into_paginator().send());
    for _ in 0..MOST_PAGES {
        let Some(page) = pages.try_next().await? else { break };
        lines.extend(page.events.into_iter().flatten().map(|event| Line {
            second: (event.timestamp.unwrap_or_default() - milliseconds(it.began)) / 1000,
            stream: event.log_stream_name.unwrap_or_default(),
            text: event.message.unwrap_or_default(),
        }));
    }
    Ok(lines)
}

/// `lines` is `None` if the log could not be read.
fn conclude(
    reads: &Reads,
    it: &Activity,
    function: &Function<'_>,
    lines: Option<&[Line]>,
    found: &mut Explanation,
) {
    let (name, group) = (function.name, &function.group);
    let configuration = function.configuration.clone().unwrap_or_default();
    let is_in_vpc = !text(&configuration["VpcConfig"], "VpcId").is_empty();
    let (own, is_certain) = of_request(lines.unwrap_or_default(), &it.event, it.reason());
    let (waited, is_silent) = (it.duration(reads.now), is_silent(it));

    if let Some(progress) = progress(lines.unwrap_or_default(), &it.event) {
        // Our handlers resume after a crash, and answer in time.
        found.evidence.extend(
            progress.filter(|_| is_silent).map(|it| format!("The handler's progress: {it}")),
        );
        return;
    }
    let has_ended = !it.is_unfinished();
    // Lambda's retry may get past a crash, but hardly past a time-out.
    let retried = own
        .iter()
        .rfind(|it| it.ending != Ending::Running)
        .filter(|it| it.ending == Ending::TimedOut || has_ended);
    let Some(last) = retried.or(own.last()) else {
        let longest = configuration["Timeout"].as_u64().map_or(mins(15), secs);
        if it.is_unfinished() && function.configuration == Err(Code::NotFound) {
            found.conclude(
                true,
                format!("Its function {name} does not exist"),
                "Create a function of that name again, or wait for ServiceTimeout.",
            );
        } else if is_silent && lines.is_some() && waited > longest + RETRIES {
            let next_step = format!(
                "Check that its reserved concurrency is not 0, and that its role may write to {group}."
            );
            found.conclude(
                true,
                format!("Its function {name} was never invoked, or logs nothing"),
                next_step,
            );
        } else if is_silent {
            found.next_step =
                Some(format!("It waits for the function {name}, which logs to {group}."));
        }
        return;
    };

    let error = last.error().filter(|error| !it.reason().contains(error.trim()));
    let quote =
        error.filter(|_| reads.log_lines > 0).map(|error| format!(": {}", Invocation::gist(error)));
    let quote = quote.unwrap_or_default();
    let read_it = format!("Read the log group {group}, stream {}.", last.stream);
    // A function may hand the request to another, which answers later.
    let is_overdue = waited > secs(last.ended_at().unsigned_abs()) + mins(1);
    let (is_fault, what, next_step) = match last.ending {
        _ if !is_silent && error.is_none() => return,
        _ if !is_silent => (true, "logged an error", found.next_step.take().unwrap_or(read_it)),
        Ending::Running => (false, "is still running", "Wait.".to_owned()),
        Ending::TimedOut if is_in_vpc => (true, "timed out", ROUTE.to_owned()),
        Ending::TimedOut => {
            (true, "timed out", format!("Raise its timeout, or find what it waits for. {ANSWER}"))
        }
        Ending::OutOfMemory => (true, "ran out of memory", format!("Raise its memory. {ANSWER}")),
        _ if is_in_vpc && last.could_not_connect() => (true, "could not connect", ROUTE.to_owned()),
        Ending::Crashed => {
            (true, "crashed without answering", format!("Mend the function. {ANSWER}"))
        }
        Ending::Returned if error.is_some() && is_overdue => (
            true,
            "logged an error and returned without answering",
            format!("Mend the function. {ANSWER}"),
        ),
        Ending::Returned => {
            let next_step = "Unless it hands the request to something that answers later, make it upload an answer to the ResponseURL.";
            (false, "has returned, and no answer has come", next_step.to_owned())
        }
    };
    let cause = match (is_fault, is_certain) {
        (true, false) => format!(
            "An invocation of the function {name}, perhaps for another resource, {what}{quote}"
        ),
        (true, true) => format!("Its function {name} {what}{quote}"),
        (false, _) => format!("Its function {name} {what}"),
    };
    found.conclude(is_fault && is_certain, cause, next_step);
    found.has_quote = is_fault && !quote.is_empty();
    match error.filter(|_| is_fault) {
        Some(error) => found.show(&error.replacen(Invocation::gist(error), "", 1), reads.log_lines),
        None => found.show(last.last_words().unwrap_or_default(), reads.log_lines.min(3)),
    }
}
