//! The clients for ECS and its logs, at a pace that leaves room for the account's other callers.

use std::time::{Duration, SystemTime};

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Service;
use aws_types::SdkConfig;
use stackhand::{Code, Error, Result, secs};
use stackhand_ecs::{History, LogStream, ServiceRef, Status, Watch, WatchState};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};

use crate::address::is_generated;

/// The most services that DescribeServices takes.
pub(crate) const BATCH: usize = 10;
/// The time that each call of a wait is given: four a second.
pub(crate) const WAITING_PACE: Duration = Duration::from_millis(250);
/// Just under the 20 calls a second at which ECS refills its buckets, whose bursts stay for others.
pub(crate) const ONE_LOOK_PACE: Duration = Duration::from_millis(55);
/// A silent ECS holds up the stack's own verdict for no longer than these.
const CALL_TIME: Duration = secs(10);
const LOOK_TIME: Duration = secs(40);
const MOST_PAGES: usize = 50;

pub(crate) struct Ecs {
    client: Client,
    logs: aws_sdk_cloudwatchlogs::Client,
    config: SdkConfig,
    /// When the calls so far are paid for.
    free_at: Mutex<Instant>,
    time_per_call: Duration,
}

impl Ecs {
    pub(crate) fn new(config: &SdkConfig, time_per_call: Duration) -> Self {
        let logs = aws_sdk_cloudwatchlogs::Client::new(config);
        Self {
            client: Client::new(config),
            logs,
            config: config.clone(),
            free_at: Mutex::new(Instant::now()),
            time_per_call,
        }
    }

    pub(crate) fn now(&self) -> SystemTime {
        self.config.time_source().unwrap_or_default().now()
    }

    /// Up to [`BATCH`] services of one cluster. Those that are missing are left out.
    pub(crate) async fn describe(&self, cluster: &str, names: Vec<String>) -> Result<Vec<Service>> {
        let call = self.client.describe_services().cluster(cluster).set_services(Some(names));
        let read = async { Ok(call.send().await?.services.unwrap_or_default()) };
        empty_if_missing(self.paced(CALL_TIME, read, |_| 1).await)
    }

    /// The newest service that our handler named with this prefix.
    pub(crate) async fn find_generated(
        &self,
        cluster: &str,
        prefix: &str,
    ) -> Result<Option<Service>> {
        let mut pages =
            self.client.list_services().cluster(cluster).max_results(100).into_paginator().send();
        let mut names = Vec::new();
        for _ in 0..MOST_PAGES {
            let read = async { Ok(pages.try_next().await?) };
            let Some(page) = empty_if_missing(self.paced(CALL_TIME, read, |_| 1).await)? else {
                break;
            };
            let listed = page.service_arns().iter().filter_map(|arn| arn.rsplit('/').next());
            names.extend(listed.filter(|name| is_generated(name, prefix)).map(str::to_owned));
        }
        names.truncate(BATCH);
        if names.is_empty() {
            return Ok(None);
        }
        Ok(self.describe(cluster, names).await?.into_iter().max_by_key(|it| it.created_at))
    }

    pub(crate) async fn history(&self, service: &ServiceRef) -> Result<History> {
        self.paced(CALL_TIME, History::read(&self.client, service), History::calls).await
    }

    pub(crate) async fn look(
        &self,
        watch: &Watch,
        service: Service,
        state: &mut WatchState,
    ) -> Result<Status> {
        let now = self.now();
        let look = watch.look(&self.client, Some(service), now, state);
        self.paced(LOOK_TIME, look, Status::calls).await
    }

    pub(crate) async fn tail(&self, stream: &LogStream, count: usize) -> Result<Vec<String>> {
        within(CALL_TIME, stream.tail(&self.logs, count)).await
    }

    /// Waits until earlier calls are paid for, pays for one, and runs the rest of `read` on credit.
    fn paced<T>(
        &self,
        limit: Duration,
        read: impl Future<Output = Result<T>>,
        calls: impl FnOnce(&T) -> u32,
    ) -> impl Future<Output = Result<T>> {
        let read = within(limit, read);
        async move {
            loop {
                let mut free_at = self.free_at.lock().await;
                let turn = *free_at;
                if turn <= Instant::now() {
                    *free_at = Instant::now() + self.time_per_call;
                    break;
                }
                drop(free_at);
                sleep_until(turn).await;
            }
            let result = read.await;
            let mut free_at = self.free_at.lock().await;
            *free_at = *free_at + self.time_per_call * result.as_ref().map_or(1, calls)
                - self.time_per_call;
            result
        }
    }
}

fn within<T>(
    limit: Duration,
    read: impl Future<Output = Result<T>>,
) -> impl Future<Output = Result<T>> {
    // The SDK's futures are large enough to overflow a thread's stack when they nest.
    let read = Box::pin(read);
    let silence =
        move |_| Error::new(Code::NetworkFailure, format!("No answer in {} s.", limit.as_secs()));
    async move { timeout(limit, read).await.map_err(silence)? }
}

fn empty_if_missing<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(error) if error.code() == Code::NotFound => Ok(T::default()),
        result => result,
    }
}
