//! Lambda's part: one function, which takes one event at a time.

use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use serde_json::Value;
use stackhand::host::partition_of;
use stackhand::secs;
use stackhand_test::platform::TABLE;

use super::args::Args;
use super::environment::Environment;
use super::file;
use super::process::Process;
use super::report::Report;
use super::server::{Message, Poll, Server};
use crate::Refusal;

const NAME: &str = "stackhand-invoke";
/// Lambda allows ten seconds, but this may be a debug build on a busy machine.
const START_UP_TIME: Duration = secs(60);
/// How soon an exit or a signal is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A process that the handler started may hold its output open for ever.
const LAST_LINES_TIME: Duration = secs(2);
/// A handler that writes faster than the terminal is held back.
const MOST_QUEUED: usize = 256;

/// How an invocation ends.
pub(super) enum Reply {
    Returned(Value),
    /// The body that came to the response URL.
    Answer(Value),
}

/// Each `Err(String)` here says why the handler will never answer.
pub(super) struct Function<'a, 'b> {
    pub(super) arn: String,
    pub(super) server: Server,
    pub(super) report: &'a mut Report<'b>,
    process: Process,
    messages: Receiver<Message>,
    poll: Option<Poll>,
    timeout: Duration,
    has_output: bool,
}

impl<'a, 'b> Function<'a, 'b> {
    pub(super) fn start(
        binary: &Path,
        args: &Args,
        environment: &Environment,
        report: &'a mut Report<'b>,
    ) -> Result<Self, Refusal> {
        let (sender, messages) = sync_channel(MOST_QUEUED);
        let server = Server::start(sender.clone())?;
        let mut command = Command::new(binary);
        environment.apply(&mut command);
        command.envs([
            ("AWS_LAMBDA_RUNTIME_API", server.runtime_api()),
            ("AWS_LAMBDA_FUNCTION_NAME", NAME),
            ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128"),
            ("STACKHAND_WAKE_UP_ENDPOINT", &server.wake_up_endpoint()),
            ("STACKHAND_TABLE", TABLE),
        ]);
        // With it, wake-ups would go to the real EventBridge Scheduler.
        command.env_remove("STACKHAND_SCHEDULER_ROLE_ARN");
        let process = Process::start(command, sender).map_err(|error| {
            let cause = format!("cannot be run: {error}; it must be built for this machine");
            file::refusal(&args.binary, cause)
        })?;
        let (region, account) = (&environment.region, &args.account_id);
        let arn = format!("arn:{}:lambda:{region}:{account}:function:{NAME}", partition_of(region));
        let timeout = secs(args.function_timeout);
        Ok(Self { arn, server, report, process, messages, poll: None, timeout, has_output: true })
    }

    /// Delivers `event` after `delay`, and waits for what comes of it. `None` if `until` comes first.
    pub(super) fn invoke(
        &mut self,
        event: &str,
        delay: Duration,
        until: Instant,
    ) -> Result<Option<Reply>, String> {
        let due = Instant::now() + delay.min(until.saturating_duration_since(Instant::now()));
        let poll = loop {
            let now = Instant::now();
            if now >= until {
                return Ok(None);
            }
            if let Some(poll) = self.poll.take_if(|_| now >= due) {
                break poll;
            }
            if now >= due + START_UP_TIME {
                return Err("The program did not ask for an event. Is it a Lambda function?".into());
            }
            if let Some(answer @ Reply::Answer(_)) = self.poll_message()? {
                return Ok(Some(answer));
            }
        };
        let ends = Instant::now() + self.timeout;
        poll.deliver(event, &self.arn, self.timeout);
        while Instant::now() < until {
            if let Some(reply) = self.poll_message()? {
                return Ok(Some(reply));
            }
            if Instant::now() >= ends {
                let seconds = self.timeout.as_secs();
                return Err(format!("The handler ran past the function's timeout of {seconds} s."));
            }
        }
        Ok(None)
    }

    /// Takes the next message, if one comes soon.
    fn poll_message(&mut self) -> Result<Option<Reply>, String> {
        // Read first, so that what the handler did before it exited is still heard.
        let exited = self.process.exit_status();
        let message = self.messages.recv_timeout(POLL_INTERVAL).ok();
        if self.process.is_interrupted() {
            return Err("Interrupted, and the handler was stopped.".into());
        }
        match (message, exited) {
            (Some(Message::Returned(value)), _) => return Ok(Some(Reply::Returned(value))),
            (Some(Message::Answer(body)), _) => return Ok(Some(Reply::Answer(body))),
            (Some(Message::Error(error)), _) => {
                let cause = error["errorMessage"].as_str().unwrap_or("no cause given");
                return Err(format!("The invocation failed: {cause}"));
            }
            (Some(Message::Ready(poll)), _) => self.poll = Some(poll),
            (Some(Message::Line(line)), _) => self.report.log(&line),
            (Some(Message::EndOfOutput), _) => self.has_output = false,
            (None, Some(status)) => return Err(format!("The handler died ({status}).")),
            (None, None) => {}
        }
        Ok(None)
    }

    /// Stops the handler, and prints what it wrote last.
    pub(super) fn stop(mut self) {
        self.process.stop();
        let until = Instant::now() + LAST_LINES_TIME;
        while self.has_output
            && let Some(left) = until.checked_duration_since(Instant::now())
        {
            match self.messages.recv_timeout(left) {
                Ok(Message::Line(line)) => self.report.log(&line),
                Ok(Message::EndOfOutput) | Err(_) => break,
                Ok(_) => {}
            }
        }
    }
}
