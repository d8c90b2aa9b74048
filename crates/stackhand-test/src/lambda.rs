//! Plays Lambda: runs invocations of the real function code, and kills one when a fault says so.

use std::future::poll_fn;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde_json::Value;
use stackhand::{Code, Error, Result};
use stackhand_lambda::host::{Delivery, Function, subscriber};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;
use tracing::level_filters::LevelFilter;

use crate::Outcome;
use crate::cloud::{Cloud, KILL};

pub(crate) const FUNCTION_ARN: &str = "arn:aws:lambda:us-east-1:123456789012:function:handler";

/// Scoped to invocations, so that a test's own subscriber is left alone.
static LOGS: LazyLock<Dispatch> = LazyLock::new(|| subscriber(LevelFilter::DEBUG));

/// A deployed function.
#[derive(Clone)]
pub(crate) struct Lambda {
    pub(crate) function: Arc<Function>,
    pub(crate) cloud: Cloud,
    pub(crate) timeout: Duration,
}

/// Where an operation began.
#[derive(Clone, Copy)]
pub(crate) struct Start {
    pub(crate) time: Instant,
    first_call: usize,
}

impl Lambda {
    /// The function's answer or error, or `None` if a fault has killed the process.
    pub(crate) async fn invoke(&self, event: &str) -> Option<Result<Value>> {
        let mut delivery = Delivery::new(event, FUNCTION_ARN, self.timeout);
        let (for_logs, for_progress) = (self.cloud.clone(), self.cloud.clone());
        delivery.logs = Some(Arc::new(move |line| for_logs.state().logs.push(line.to_owned())));
        delivery.observer = Some(Arc::new(move |message| {
            let progress = &mut for_progress.state().progress;
            if progress.last().is_none_or(|(_, last)| last != message) {
                progress.push((Instant::now(), message.to_owned()));
            }
        }));
        let kill = Arc::new(Notify::new());
        let running = self.function.invoke(delivery).with_subscriber(LOGS.clone());
        let running = seeded(self.next_seed(event), running);
        let ended = tokio::select! {
            biased;
            () = kill.notified() => return None,
            ended = KILL.scope(kill.clone(), running) => ended,
            () = sleep(self.timeout) => panic!("the function ran into its Lambda timeout"),
        };
        if let Err(error) = &ended {
            self.cloud.state().assert_no_leak(error.message(), "an invocation's error");
        }
        Some(ended)
    }

    /// Differs for each invocation, since a lease's holder is a random number.
    fn next_seed(&self, event: &str) -> u64 {
        let (mut state, mut hasher) = (self.cloud.state(), DefaultHasher::new());
        (state.seed, event).hash(&mut hasher);
        state.seed = hasher.finish();
        state.seed
    }

    /// One invocation's answer, or else the response that it uploaded.
    pub(crate) async fn answer_to(&self, event: &str) -> Result<Value> {
        let earlier = self.cloud.state().responses.len();
        let died = || Err(Error::new(Code::InternalFailure, "The process died."));
        let answer = self.invoke(event).await.unwrap_or_else(died)?;
        let uploaded = self.cloud.state().responses[earlier..].last().map(|it| it.json());
        Ok(uploaded.filter(|_| answer.is_null()).unwrap_or(answer))
    }

    pub(crate) fn begin(&self) -> Start {
        assert!(
            is_clock_paused(),
            "waits would take real time: mark the test #[tokio::test(start_paused = true)]"
        );
        Start { time: Instant::now(), first_call: self.cloud.state().calls.len() }
    }

    /// Adds what the function has logged and called, and searches it for secrets.
    pub(crate) fn end(&self, start: Start, outcome: Outcome) -> Outcome {
        let mut state = self.cloud.state();
        let logs = std::mem::take(&mut state.logs);
        logs.iter().for_each(|line| state.assert_no_leak(line, "the log"));
        state.assert_no_leak(&outcome.answer().to_string(), "the answer");
        let timed = |(at, text): (Instant, _)| (at.saturating_duration_since(start.time), text);
        Outcome {
            logs,
            provider_logs: std::mem::take(&mut state.provider_logs),
            progress: state.progress.drain(..).map(timed).collect(),
            calls: state.close_calls(start.first_call),
            ..outcome
        }
    }
}

/// Gives `work` its own generator in place of the thread's, which all back-off draws on. A run then
/// repeats, and a test's own random inputs stay random.
async fn seeded<T>(mut seed: u64, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|task| {
        let outer = fastrand::get_seed();
        fastrand::seed(seed);
        let polled = work.as_mut().poll(task);
        seed = fastrand::get_seed();
        fastrand::seed(outer);
        polled
    })
    .await
}

/// Tokio does not say, but only a paused clock stands still while the system's moves.
fn is_clock_paused() -> bool {
    let (before, system) = (Instant::now(), std::time::Instant::now());
    while system.elapsed().is_zero() {}
    Instant::now() == before
}
