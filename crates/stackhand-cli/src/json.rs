//! The JSON that `wait` and `why` share, and printing any JSON safely.

use std::time::SystemTime;

use aws_sdk_cloudformation::primitives::{DateTime, DateTimeFormat};
use serde_json::{Value, json};
use stackhand::host::plain_line;
use stackhand_wait::{Activity, Cause, Event, Explanation, Finding, Outcome, Phase};

use crate::terminal::Terminal;
use crate::way_out::Access;

/// Every string becomes plain text, since JSON lands in CI logs too, and `jq -r` undoes its escapes.
pub(crate) fn print(out: &mut Terminal, mut value: Value) {
    make_plain(&mut value);
    out.line(format_args!("{value:#}"));
}

fn make_plain(value: &mut Value) {
    match value {
        Value::String(text) => *text = plain_line(text),
        Value::Array(items) => items.iter_mut().for_each(make_plain),
        Value::Object(fields) => fields.values_mut().for_each(make_plain),
        _ => {}
    }
}

/// Some events bear whole seconds, so a time to compare with them must too.
pub(crate) fn whole_seconds(time: SystemTime) -> SystemTime {
    DateTime::from_secs(DateTime::from(time).secs()).try_into().unwrap_or(time)
}

pub(crate) fn timestamp(time: SystemTime) -> String {
    DateTime::from(whole_seconds(time)).fmt(DateTimeFormat::DateTime).unwrap_or_default()
}

pub(crate) fn outcome(outcome: &Outcome, verdict: &str, access: Access<'_>) -> Value {
    let activities = |is_unfinished| -> Value {
        let all = outcome.failed_or_unfinished().into_iter();
        let chosen = all.filter(|it| it.is_unfinished() == is_unfinished);
        chosen.map(|it| activity(it, outcome.time())).collect()
    };
    let ways = access.ways_out(outcome).into_iter();
    let ways = ways.map(|way| json!({"advice": way.advice, "command": way.command}));
    json!({
        "verdict": verdict,
        "stackId": outcome.stack_id(),
        "status": outcome.status(),
        "operation": outcome.operation().map(|operation| operation.to_string()),
        "began": outcome.began().map(timestamp),
        "ended": outcome.ended().map(timestamp),
        "causes": outcome.causes().iter().map(cause).collect::<Value>(),
        "failed": activities(false),
        "unfinished": activities(true),
        "services": services(outcome),
        "explanations": outcome.explanations().iter().map(explanation).collect::<Value>(),
        "waysOut": ways.collect::<Value>(),
        "notes": outcome.notes(),
    })
}

pub(crate) fn services(outcome: &Outcome) -> Value {
    outcome.findings().iter().map(finding).collect()
}

pub(crate) fn event(event: &Event) -> Value {
    json!({
        "time": timestamp(event.time()),
        "logicalId": event.logical_id(),
        "physicalId": event.physical_id(),
        "type": event.resource_type(),
        "status": event.status(),
        "reason": event.reason(),
    })
}

fn cause(cause: &Cause) -> Value {
    let mut described = event(cause.event());
    described["path"] = cause.path().into();
    described["blocksRollback"] = cause.blocks_rollback().into();
    if let Some(diagnosis) = cause.diagnosis() {
        described["diagnosis"] = diagnosis.into();
    }
    described
}

fn activity(activity: &Activity, now: SystemTime) -> Value {
    let mut described = event(activity.event());
    described["path"] = activity.path().into();
    described["seconds"] = activity.duration(now).as_secs().into();
    described
}

fn explanation(explanation: &Explanation) -> Value {
    json!({
        "path": explanation.activity.path(),
        "status": explanation.activity.event().status(),
        "constructPath": explanation.construct_path,
        "cause": explanation.cause,
        "evidence": explanation.evidence,
        "nextStep": explanation.next_step,
        "logLines": explanation.log_lines,
        "notes": explanation.notes,
    })
}

fn finding(finding: &Finding) -> Value {
    let phase = finding.phase().map(|phase| match phase {
        Phase::Done => "done",
        Phase::Failed => "failed",
        Phase::Replaced => "replaced",
        _ => "under-way",
    });
    let problem = finding.problem().map(|problem| {
        json!({
            "summary": problem.to_string(),
            "cause": problem.headline(),
            "ecsReason": problem.ecs_words(),
            "container": problem.container(),
            "exitCode": problem.exit_code(),
            "task": problem.task(),
            "nextStep": problem.next_step(),
            "logGroup": problem.log_stream().map(|stream| stream.group()),
            "logStream": problem.log_stream().map(|stream| stream.name()),
        })
    });
    json!({
        "path": finding.path(),
        "cluster": finding.service().map(|service| service.cluster()),
        "service": finding.service().map(|service| service.name()),
        "deployment": finding.deployment(),
        "rollback": finding.is_rollback(),
        "phase": phase,
        "running": finding.running(),
        "desired": finding.desired(),
        "failed": finding.failed_tasks(),
        "progress": finding.progress(),
        "problem": problem,
        "logLines": finding.log_lines(),
        "notes": finding.notes(),
    })
}
