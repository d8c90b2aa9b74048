//! Where a container's output goes, and its last lines.

use std::fmt;
use std::time::Duration;

use aws_sdk_cloudwatchlogs::Client;
use aws_sdk_cloudwatchlogs::config::Region;
use aws_sdk_ecs::types::{LogDriver, Task, TaskDefinition};
use aws_types::SdkConfig;
use serde::{Deserialize, Serialize};
use stackhand::host::{plain_lines, shorten};
use stackhand::{Error, Result, secs};

use crate::cause::log_advice;
use crate::names::short_name;

/// A page can be empty although earlier ones are not.
const MOST_PAGES: usize = 8;
/// The most events that GetLogEvents gives at once.
const MOST_LINES: usize = 10_000;
const LONGEST_LINE: usize = 500;
/// What both protocols deliver whole, with room for the escapes that are counted.
const LONGEST_REASON: usize = 2900;
/// A verdict waits no longer for the lines.
const READ_TIME: Duration = secs(2);
const OPENING: &str = "Last log lines:";
const SEPARATOR: &str = " | ";

/// The CloudWatch Logs stream of one container of one task, from
/// [`Problem::log_stream`](crate::Problem::log_stream).
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogStream(String, String, Option<String>);

impl LogStream {
    /// `None` unless the container logs through the `awslogs` driver.
    pub(crate) fn of(task: &Task, container: &str, definition: &TaskDefinition) -> Option<Self> {
        let defined =
            definition.container_definitions().iter().find(|it| it.name() == Some(container));
        let logs =
            defined?.log_configuration().filter(|it| *it.log_driver() == LogDriver::Awslogs)?;
        let option = |name: &str| logs.options()?.get(name).cloned();
        let name = match option("awslogs-stream-prefix") {
            Some(prefix) => {
                format!("{prefix}/{container}/{}", short_name(task.task_arn()?))
            }
            None => {
                let running = task.containers().iter().find(|it| it.name() == Some(container));
                running?.runtime_id()?.to_owned()
            }
        };
        Some(Self(option("awslogs-group")?, name, option("awslogs-region")))
    }

    /// The stream that the next step in a handler's `reason` tells the user to read.
    #[doc(hidden)]
    pub fn named_in(reason: &str) -> Option<Self> {
        let (_, place) = reason.split_once(crate::cause::READ_LOGS.trim_end_matches('.'))?;
        let (group, rest) = place.strip_prefix(": group ")?.split_once(", stream ")?;
        let name = rest.split(' ').next()?.strip_suffix('.')?;
        Some(Self(group.to_owned(), name.to_owned(), None))
    }

    /// The log group's name.
    pub fn group(&self) -> &str {
        &self.0
    }

    /// The stream's name.
    pub fn name(&self) -> &str {
        &self.1
    }

    /// The group's region, if the task definition names one.
    pub fn region(&self) -> Option<&str> {
        self.2.as_deref()
    }

    /// The last `count` lines, oldest first, as [plain text](stackhand::plain_text) of at most 500
    /// bytes each. It needs `logs:GetLogEvents`.
    pub async fn tail(&self, logs: &Client, count: usize) -> Result<Vec<String>> {
        let in_region = |region: &str| {
            Client::from_conf(
                logs.config().to_builder().region(Region::new(region.to_owned())).build(),
            )
        };
        let client = self.region().map_or_else(|| logs.clone(), in_region);
        let (mut lines, mut token, count) = (Vec::new(), None, count.min(MOST_LINES));
        for _ in (0..MOST_PAGES).take_while(|_| count > 0) {
            let read = client.get_log_events().log_group_name(self.group());
            let read = read.log_stream_name(self.name()).set_next_token(token.clone());
            let page = read.limit(count as i32).send().await?;
            let older =
                page.events().iter().filter_map(|event| event.message()).flat_map(str::lines);
            lines.splice(..0, older.filter(|line| !line.trim().is_empty()).map(str::to_owned));
            if lines.len() >= count
                || page.next_backward_token.is_none()
                || page.next_backward_token == token
            {
                break;
            }
            token = page.next_backward_token;
        }
        let lines = plain_lines(&lines.join("\n"));
        Ok(lines[lines.len().saturating_sub(count)..]
            .iter()
            .map(|line| shorten(line, LONGEST_LINE))
            .collect())
    }

    /// Ends the reason of `error` with the last `count` lines of the container that it blames, if it
    /// came from a watch that [keeps the stream](crate::Watch::keep_log_stream).
    ///
    /// Call it outside any step, so that no line is ever stored. Whatever goes wrong with the read,
    /// `error` comes back within two seconds.
    pub async fn append_tail(error: Error, aws: &SdkConfig, count: Option<i64>) -> Error {
        let count = count.and_then(|count| usize::try_from(count).ok()).unwrap_or(0);
        let Some(stream) = error.detail::<Self>().filter(|_| count > 0) else { return error };
        match tokio::time::timeout(READ_TIME, stream.tail(&Client::new(aws), count)).await {
            Ok(Ok(lines)) => with_lines(error, &lines),
            Ok(Err(failure)) => {
                let (code, aws_code) = (failure.code(), failure.aws_code());
                tracing::warn!(%code, aws_code, "logs:GetLogEvents failed");
                error
            }
            Err(_) => error,
        }
    }
}

/// Appends what `lines` call for, and the newest of them that fit.
fn with_lines(error: Error, lines: &[String]) -> Error {
    let error = log_advice(lines).into_iter().fold(error, Error::append);
    let size = |text: &str| text.len() + text.matches(['"', '\\']).count();
    let mut room = LONGEST_REASON.saturating_sub(size(error.message()) + OPENING.len() + 3);
    let fits = |line: &&String| {
        room.checked_sub(size(line) + SEPARATOR.len()).map(|left| room = left).is_some()
    };
    match lines.iter().rev().take_while(fits).count() {
        0 => error,
        count => {
            error.append(format!("{OPENING} {}", lines[lines.len() - count..].join(SEPARATOR)))
        }
    }
}

impl fmt::Debug for LogStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LogStream").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use aws_sdk_ecs::types::{ContainerDefinition, LogConfiguration};
    use stackhand::Code;

    use super::*;

    #[test]
    fn a_stream_is_named_by_its_prefix_container_and_task() {
        let logs = LogConfiguration::builder().log_driver("awslogs".into());
        let logs =
            logs.options("awslogs-group", "/ecs/web").options("awslogs-stream-prefix", "app");
        let web =
            ContainerDefinition::builder().name("web").log_configuration(logs.build().unwrap());
        let definition = TaskDefinition::builder().container_definitions(web.build()).build();
        let task =
            Task::builder().task_arn("arn:aws:ecs:us-east-1:123456789012:task/main/0a1b").build();

        let stream = LogStream::of(&task, "web", &definition).unwrap();
        assert_eq!((stream.group(), stream.name()), ("/ecs/web", "app/web/0a1b"));
    }

    #[test]
    fn the_oldest_lines_give_way_and_the_cause_stays_whole() {
        let lines: Vec<_> = (0..50).map(|n| format!("{} {n}", "\"x".repeat(100))).collect();
        let error = with_lines(Error::new(Code::NotStabilized, "Exited. Rolled back."), &lines);
        assert!(error.message().starts_with("Exited. Rolled back. Last log lines: \"x"));
        assert!(error.message().ends_with(" 49") && !error.message().contains(" 30 |"));
        assert!(serde_json::to_string(error.message()).unwrap().len() <= LONGEST_REASON + 2);
    }
}
