//! Starts the task once, waiting for room if there is none.

use std::time::Duration;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Task as LiveTask;
use stackhand::{Code, Error, New, Op, Result, mins, secs};
use stackhand_ecs::{Problem, explain_refusal};

use crate::identity::fingerprint;
use crate::input;
use crate::model::Task;
use crate::run::{self, Run, STOP_RESERVE};

const DEFAULT_CAPACITY_TIMEOUT: Duration = mins(5);
/// Each round takes an entry in the journal.
const MOST_ROUNDS: u32 = 12;
const SHORTEST_ROUND: Duration = secs(20);
/// Each lack of room that RunTask may report as an error, and not among its `failures`.
const NO_ROOM: [&str; 4] = [
    "no container instances",
    "capacity limit exceeded",
    "capacity is unavailable",
    "reached the limit on the number of",
];

enum Reply {
    Started(Box<LiveTask>),
    NoRoom(Box<Problem>),
}

/// ECS may answer a client token that found no room with that same failure for ever. So the wait is
/// cut into rounds, each a step with a token of its own. A round is stored as fruitless before the
/// next begins, and therefore only one token can start a task. The wait begins `delay` into the operation.
pub(crate) async fn launch(
    ecs: &Client,
    op: &Op<New>,
    want: &Task,
    delay: Duration,
) -> Result<Run> {
    let patience = want
        .capacity_timeout_seconds
        .map_or(DEFAULT_CAPACITY_TIMEOUT, |it| secs(it.unsigned_abs()));
    let round = (patience / MOST_ROUNDS).max(SHORTEST_ROUND);
    let mut round_ends = Duration::ZERO;
    loop {
        round_ends += round;
        let attempt = async |token: String| {
            let problem = match send(ecs, op, want, token).await? {
                Reply::Started(task) => return Run::of(op, &task, run::timeout(want)).map(Some),
                Reply::NoRoom(problem) => problem,
            };
            let waited = run::age(op).saturating_sub(delay);
            let limit = match waited {
                _ if waited >= patience => "CapacityTimeoutSeconds",
                _ if op.time_left() <= STOP_RESERVE => "ServiceTimeout",
                _ if waited >= round_ends => return Ok(None),
                // The step's own patience must outlast the round.
                _ => return Err(no_room(&problem).retry_for(round + mins(5))),
            };
            let seconds = waited.as_secs();
            Err(no_room(&problem)
                .append(format!("No task ran: {limit} ended the wait after {seconds} s.")))
        };
        if let Some(run) = op.call("run", |it| attempt(it.token())).await? {
            return Ok(run);
        }
    }
}

fn no_room(problem: &Problem) -> Error {
    Error::new(Code::NotStabilized, problem.to_string())
}

fn is_lack_of_room(error: &Error) -> bool {
    let said = error.message().to_lowercase();
    NO_ROOM.iter().any(|words| said.contains(words))
}

async fn send(ecs: &Client, op: &Op<New>, want: &Task, token: String) -> Result<Reply> {
    let no_room = |reason: &str| Ok(Reply::NoRoom(Box::new(Problem::of_placement(reason))));
    let request = op.request();
    // Without a table, a reused RequestId repeats the token, which would return another revision's task.
    let token = format!("{token}{}", fingerprint(&request, want));
    let sent = input::run_task(op, want)?.client_token(token).send_with(ecs).await;
    let answer = match sent.map_err(Error::from) {
        Ok(answer) => answer,
        // After a server's error this token may have started a task, so its round must not end.
        Err(error) if !error.is_retryable() && is_lack_of_room(&error) => {
            return no_room(error.message());
        }
        Err(error) => return Err(explain_refusal(error)),
    };
    match (answer.tasks().first(), answer.failures().first()) {
        (Some(task), _) => Ok(Reply::Started(Box::new(task.clone()))),
        (None, Some(failure)) => {
            let words: Vec<_> = failure.reason().into_iter().chain(failure.detail()).collect();
            no_room(&words.join(": "))
        }
        (None, None) => {
            Err(Error::new(Code::ServiceInternalError, "RunTask gave no task and no reason."))
        }
    }
}
