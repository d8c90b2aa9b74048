//! Tasks' output in CloudWatch Logs.

use super::fields::required;
use crate::names::index_in;
use crate::refusal::{Answer, refuse, unknown};
use crate::time::epoch_seconds;
use crate::world::World;
use serde_json::{Value, json};

/// Serves `GetLogEvents` from the newest line backwards. The first page is empty, as it may be.
pub(crate) fn answer(world: &mut World, operation: &str, request: &Value) -> Answer {
    if operation != "GetLogEvents" {
        return unknown(operation);
    }
    let (group, stream) = (required(request, "logGroupName")?, required(request, "logStreamName")?);
    let task = index_in(stream).and_then(|index| world.scene.tasks.get(index));
    let found = task.and_then(|task| {
        let main = task.origin.containers.main();
        let is_its_own = main["logConfiguration"]["options"]["awslogs-group"] == group
            && stream.rsplit('/').nth(1) == main["name"].as_str();
        Some((&task.fate.log, task.ran_at()?)).filter(|_| is_its_own)
    });
    let Some((lines, started_at)) = found else {
        return refuse("ResourceNotFoundException", "The specified log stream does not exist.");
    };
    let token = request["nextToken"].as_str().and_then(|it| it.strip_prefix("b/")?.parse().ok());
    let end = token.unwrap_or(lines.len()).min(lines.len());
    let limit = if token.is_some() { request["limit"].as_u64().unwrap_or(10_000) } else { 0 };
    let start = end.saturating_sub(limit as usize);
    let timestamp = epoch_seconds(started_at) as u64 * 1000;
    let events =
        lines[start..end].iter().map(|line| json!({ "timestamp": timestamp, "message": line }));
    Ok(json!({ "events": events.collect::<Value>(), "nextBackwardToken": format!("b/{start}") }))
}
