//! Long jobs, in pages.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_sdk_cloudwatchlogs::Client;
use serde_json::json;
use stackhand::{Code, Error, New, Op, Resource, Result, mins, secs};
use stackhand_test::{Fault, Protocol, Reply, Stack, scripted_aws};
use tokio::time::sleep;

use crate::widget::*;

/// The tokens of each page's tries.
type Tries = Arc<Mutex<BTreeMap<u32, Vec<String>>>>;

/// Does as many pages as its version says, of a hundred objects each.
struct Copier {
    logs: Client,
    tries: Tries,
    page_time: Duration,
}

impl Copier {
    /// A cursor is as long as a usual continuation token.
    async fn page(
        &self,
        want: &Widget,
        cursor: Option<String>,
        token: String,
    ) -> Result<Option<String>> {
        let number: u32 = cursor.map_or(0, |it| it.trim().parse().unwrap());
        let tries = {
            let mut all = self.tries.lock().unwrap();
            let tries = all.entry(number).or_default();
            tries.push(token);
            tries.len()
        };
        sleep(self.page_time).await;
        match want.kind.as_deref() {
            Some("flaky") if tries < 3 => return Err(Error::new(Code::NetworkFailure, "Lost.")),
            Some("refused") if number == 6 => return Err(Error::new(Code::AccessDenied, "No.")),
            _ if number % 100 == 99 => drop(self.logs.describe_log_groups().send().await?),
            _ => {}
        }
        Ok((number + 1 < want.version as u32).then(|| format!("{:120}", number + 1)))
    }
}

impl Resource for Copier {
    type Model = Widget;
    const SCHEMA: &'static str = SCHEMA;

    async fn create(&self, op: Op<New>, want: Widget) -> Result<Widget> {
        self.update(op.identify("w"), None, want).await
    }

    async fn update(&self, op: Op, _: Option<Widget>, want: Widget) -> Result<Widget> {
        if want.kind.as_deref() != Some("loop") {
            op.pages("copy", |cursor, attempt| self.page(&want, cursor, attempt.token())).await?;
            return Ok(want);
        }
        let mut cursor = None;
        loop {
            cursor = op.call("copy", |it| self.page(&want, cursor.clone(), it.token())).await?;
            if cursor.is_none() {
                return Ok(want);
            }
        }
    }

    async fn delete(&self, _: Op, _: Option<Widget>) -> Result<()> {
        Ok(())
    }
}

fn copier(protocol: Protocol, page_time: Duration) -> (Stack, Tries) {
    let tries = Tries::default();
    let shared = tries.clone();
    let make = move |aws: &_| Copier { logs: Client::new(aws), tries: shared.clone(), page_time };
    (Stack::new(protocol, make, &scripted_aws(|_| Reply::json(json!({})))), tries)
}

fn assert_each_has_one_token_of_its_own(tries: &Tries, pages: usize) {
    let tries = tries.lock().unwrap();
    assert!(tries.values().all(|tokens| tokens.iter().all(|it| *it == tokens[0])));
    assert_eq!((tries.len(), BTreeSet::from_iter(tries.values().flatten()).len()), (pages, pages));
}

#[tokio::test(start_paused = true)]
async fn a_hundred_thousand_objects_survive_crashes_in_a_journal_that_does_not_grow() {
    for (protocol, has_table) in
        [(Protocol::Registry, true), (Protocol::Custom, true), (Protocol::Custom, false)]
    {
        let (stack, tries) = copier(protocol, Duration::from_millis(100));
        let stack = if has_table { stack } else { stack.without_table() };
        let crash = |after| Fault::crash_after("DescribeLogGroups").after(after);
        let created = stack.fault(crash(2)).fault(crash(8)).create(version(1000)).await;
        assert_succeeds!(created);
        assert_each_has_one_token_of_its_own(&tries, 1000);
        let repeats = tries.lock().unwrap().values().flatten().count() - 1000;
        assert!(repeats > 0 && (repeats <= 22 || protocol == Protocol::Registry), "{repeats}");
        let sizes = Vec::from_iter(created.stored().iter().map(|it| it.to_string().len()));
        let (early, late) = (sizes[sizes.len() / 4], sizes[sizes.len() * 3 / 4]);
        assert!(late < early + 60 && sizes.iter().all(|size| *size < 3000), "{sizes:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn pages_follow_at_once_and_are_saved_at_most_once_a_second() {
    let created = copier(Protocol::Custom, Duration::from_millis(50)).0.create(version(1000)).await;
    assert_succeeds!(created);
    let saves = created.calls().iter().filter(|call| *call == "dynamodb:PutItem").count();
    // The request's arrival and its answer take five more.
    assert!(created.elapsed() < secs(52) && (45..=55).contains(&saves), "{saves}: {created}");
}

#[tokio::test(start_paused = true)]
async fn each_page_has_its_own_retries_and_no_limit_of_a_poll() {
    for protocol in Protocol::all() {
        let (stack, tries) = copier(protocol, secs(10));
        let updated =
            stack.holding("w", version(1)).update(with(version(60), "Kind", "flaky")).await;
        assert!(updated.succeeded() && updated.elapsed() > mins(30), "{updated}");
        assert_each_has_one_token_of_its_own(&tries, 60);
        let refused =
            copier(protocol, secs(1)).0.create(with(version(60), "Kind", "refused")).await;
        assert_eq!(refused.reason(), "No. That was page 7.");
    }
    assert_succeeds!(copier(Protocol::Custom, secs(100)).0.create(version(3)).await);
}

#[tokio::test(start_paused = true)]
async fn an_invocation_ends_between_two_pages() {
    for protocol in Protocol::all() {
        let (stack, tries) = copier(protocol, Duration::from_millis(700));
        let created = stack.function_timeout(secs(60)).create(version(200)).await;
        assert!(created.succeeded() && created.invocations() > 2, "{created}");
        assert_eq!(tries.lock().unwrap().values().flatten().count(), 200);
    }
}

#[tokio::test(start_paused = true)]
async fn a_superseded_request_stops_within_a_second() {
    let (mut stack, tries) = copier(Protocol::Custom, Duration::from_millis(100));
    assert!(stack.cancel_after(secs(5)).create(version(1000)).await.was_cancelled());
    assert_succeeds!(stack.delete().await);
    stack.settle().await;
    assert!((45..=65).contains(&tries.lock().unwrap().len()));
}

#[tokio::test(start_paused = true)]
async fn a_plain_loop_of_a_hundred_calls_fits() {
    for protocol in Protocol::all() {
        let (mut stack, tries) = copier(protocol, secs(1));
        assert_succeeds!(stack.create(with(version(100), "Kind", "loop")).await);
        assert_each_has_one_token_of_its_own(&tries, 100);
    }
}
