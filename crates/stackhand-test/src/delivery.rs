//! Lambda's asynchronous delivery: requests, its retries of them, and ticks, side by side. It goes
//! on from one operation to the next, as it does after CloudFormation has stopped waiting.

use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::Value;
use stackhand::{Result, mins, secs};
use tokio::time::{Instant, sleep_until};

use crate::lambda::Lambda;

const LAMBDA_RETRIES: u64 = 2;

struct Queued {
    at: Instant,
    event: String,
    retries: u64,
    /// Whether operations end without waiting for it.
    is_late: bool,
}

/// How an invocation ended, and what it was given.
type Finished = (Option<Result<Value>>, Queued);

#[derive(Default)]
pub(crate) struct Deliveries {
    queue: Vec<Queued>,
    running: FuturesUnordered<BoxFuture<'static, Finished>>,
    pub(crate) invocations: usize,
    pub(crate) last_error: String,
}

impl Deliveries {
    pub(crate) fn send(&mut self, event: &str, delay: Duration) {
        self.enqueue(event, delay, false);
    }

    /// Delivers `event` during whatever is going on after `delay`.
    pub(crate) fn send_late(&mut self, event: &str, delay: Duration) {
        self.enqueue(event, delay, true);
    }

    fn enqueue(&mut self, event: &str, delay: Duration, is_late: bool) {
        let (at, event) = (Instant::now() + delay, event.to_owned());
        self.queue.push(Queued { at, event, retries: 0, is_late });
    }

    /// Lets later operations overtake a request that is still waiting for its first delivery.
    pub(crate) fn mark_late(&mut self, event: &str) {
        let waiting = self.queue.iter_mut().filter(|it| it.retries == 0 && it.event == event);
        waiting.for_each(|queued| queued.is_late = true);
    }

    /// Whether nothing is running, and nothing is queued but late events.
    pub(crate) fn is_idle(&self) -> bool {
        self.running.is_empty() && self.queue.iter().all(|queued| queued.is_late)
    }

    pub(crate) fn next_queued(&self) -> Option<Instant> {
        self.queue.iter().map(|queued| queued.at).min()
    }

    /// Starts what is due, and returns when an invocation ends, or after a second, or at `until`.
    pub(crate) async fn step(&mut self, lambda: &Lambda, until: Option<Instant>) {
        let now = Instant::now();
        for tick in lambda.cloud.state().platform.rules.take_due(lambda.cloud.now()) {
            self.send(&tick, Duration::ZERO);
        }
        for queued in self.queue.extract_if(.., |queued| queued.at <= now) {
            self.invocations += 1;
            let lambda = lambda.clone();
            let invocation = async move { (lambda.invoke(&queued.event).await, queued) };
            self.running.push(invocation.boxed());
        }
        let moments = self.next_queued().into_iter().chain(until);
        let (ended, queued) = tokio::select! {
            biased;
            Some(finished) = self.running.next() => finished,
            () = sleep_until(moments.fold(now + secs(1), Instant::min)) => return,
        };
        if !matches!(ended, Some(Ok(_))) && queued.retries < LAMBDA_RETRIES {
            let retries = queued.retries + 1;
            let at = Instant::now() + mins(retries);
            self.queue.push(Queued { at, retries, is_late: false, ..queued });
        }
        if let Some(Err(error)) = ended {
            self.last_error = error.to_string();
        }
    }

    pub(crate) async fn run_for(&mut self, lambda: &Lambda, duration: Duration) {
        let until = Instant::now() + duration;
        while Instant::now() < until {
            if self.is_idle() && !lambda.cloud.will_tick() {
                match self.next_queued().filter(|at| *at < until) {
                    Some(at) => sleep_until(at).await,
                    None => return sleep_until(until).await,
                }
            }
            self.step(lambda, Some(until)).await;
        }
    }
}
