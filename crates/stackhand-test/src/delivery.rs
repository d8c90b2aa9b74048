//! Lambda's asynchronous delivery: requests, its retries of them, and ticks, side by side. It goes
//! on from one operation to the next, as it does after CloudFormation has stopped waiting.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use stackhand::{mins, secs};
use stackhand_lambda::host::Function;
use tokio::time::{Instant, sleep_until};

use crate::cloud::Cloud;
use crate::lambda::{self, Ended};

const LAMBDA_RETRIES: u64 = 2;

struct Queued {
    at: Instant,
    event: String,
    retries: u64,
    /// Whether operations end without waiting for it.
    is_late: bool,
}

/// What every invocation is made of.
#[derive(Clone)]
pub(crate) struct Deployed {
    pub(crate) function: Arc<Function>,
    pub(crate) cloud: Cloud,
    pub(crate) timeout: Duration,
    pub(crate) has_table: bool,
}

impl Deployed {
    pub(crate) async fn invoke(&self, event: &str) -> Ended {
        lambda::invoke(&self.function, &self.cloud, event, self.timeout).await
    }

    pub(crate) fn will_tick(&self) -> bool {
        self.cloud.state().platform.rules.next_tick().is_some()
    }
}

#[derive(Default)]
pub(crate) struct Deliveries {
    queue: Vec<Queued>,
    running: FuturesUnordered<BoxFuture<'static, (Ended, Queued)>>,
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
    pub(crate) async fn step(&mut self, deployed: &Deployed, until: Option<Instant>) {
        let now = Instant::now();
        for tick in deployed.cloud.state().platform.rules.take_due(deployed.cloud.now()) {
            self.send(&tick, Duration::ZERO);
        }
        for queued in self.queue.extract_if(.., |queued| queued.at <= now) {
            self.invocations += 1;
            let deployed = deployed.clone();
            let invocation = async move { (deployed.invoke(&queued.event).await, queued) };
            self.running.push(invocation.boxed());
        }
        let moments = self.next_queued().into_iter().chain(until);
        tokio::select! {
                    biased;
                    Some((ended, queued)) = self.running.next() => {
                        if !matches!(ended, Ended::Returned(_)) && queued.retries < LAMBDA_RETRIES {
                            let retries = queued.retries + 1;
                            let at = Instant::now() + mins(retries);
        self.queue.push(Queued { at, retries, is_late: false, ..queued });
                        }
                        if let Ended::Failed(error) = ended {
                            self.last_error = error.to_string();
                        }
                    }
                    () = sleep_until(moments.fold(now + secs(1), Instant::min)) => {}
                }
    }

    pub(crate) async fn run_for(&mut self, deployed: &Deployed, duration: Duration) {
        let until = Instant::now() + duration;
        while Instant::now() < until {
            if self.is_idle() && !deployed.will_tick() {
                match self.next_queued().filter(|at| *at < until) {
                    Some(at) => sleep_until(at).await,
                    None => return sleep_until(until).await,
                }
            }
            self.step(deployed, Some(until)).await;
        }
    }
}
