//! Maps and joins whose items differ from one invocation to the next.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use stackhand::{Branch, New, Op, Resource, Result, mins, secs};
use stackhand_test::{Outcome, Protocol, Stack, no_aws};

use crate::widget::*;

/// Each item that was done, with its token.
type Done = Arc<Mutex<Vec<(u32, String)>>>;
/// The items that an invocation sees, given those that are done.
type List = fn(&[u32]) -> Vec<u32>;

struct Mapper(List, Done);

impl Resource for Mapper {
    type Model = Value;
    const SCHEMA: &'static str = SCHEMA;

    async fn create(&self, op: Op<New>, want: Value) -> Result<Value> {
        let op = op.identify("w");
        let items = self.0(&Vec::from_iter(self.1.lock().unwrap().iter().map(|it| it.0)));
        let work = async |op: Op, item: u32| {
            op.sleep("rate", secs(20)).await?;
            op.call("do", async |attempt| {
                self.1.lock().unwrap().push((item, attempt.token()));
                Ok(())
            })
            .await
        };
        let doubled = |item: u32| (want["Kind"] != "unit").then_some(item * 2);
        let results = if want["Kind"] == "join" {
            let branch = |&item: &u32| {
                Branch::new(&item.to_string(), async move |op| {
                    work(op, item).await.map(|()| doubled(item))
                })
            };
            op.join("all", Vec::from_iter(items.iter().map(branch))).await?
        } else {
            let limit = (items.len() / 10).max(2);
            op.map("all", items.clone(), limit, async |op, item| {
                work(op, item).await.map(|()| doubled(item))
            })
            .await?
        };
        // A later invocation replays the finished step.
        op.sleep("after", mins(2)).await?;
        assert_eq!(results, Vec::from_iter(items.into_iter().map(doubled)));
        Ok(want)
    }

    async fn update(&self, _: Op, _: Option<Value>, want: Value) -> Result<Value> {
        Ok(want)
    }

    async fn delete(&self, _: Op, _: Option<Value>) -> Result<()> {
        Ok(())
    }
}

/// Returns the items that were done, in order, having checked that no two shared a token.
async fn run(protocol: Protocol, kind: &str, list: List) -> (Outcome, Vec<u32>) {
    let done = Done::default();
    let shared = done.clone();
    let stack = Stack::new(protocol, move |_| Mapper(list, shared.clone()), &no_aws());
    let outcome = stack.function_timeout(secs(40)).create(json!({"Kind": kind})).await;
    let (items, tokens): (Vec<_>, BTreeSet<_>) = done.lock().unwrap().iter().cloned().unzip();
    assert_eq!(items.len(), tokens.len());
    (outcome, items)
}

fn unordered(count: u32) -> Vec<u32> {
    HashMap::<_, _>::from_iter((0..count).map(|n| (n, ()))).into_keys().collect()
}

#[tokio::test(start_paused = true)]
async fn items_in_any_order_are_each_done_once_and_get_their_own_results() {
    for protocol in Protocol::all() {
        for kind in ["map", "join"] {
            let (outcome, mut done) = run(protocol, kind, |_| unordered(20)).await;
            assert_succeeds!(outcome);
            done.sort();
            assert!(outcome.invocations() > 1 && done == Vec::from_iter(0..20), "{done:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_keeps_its_order_and_its_equal_items() {
    let (outcome, done) = run(Protocol::Registry, "map", |_| vec![9, 9, 4, 4, 7]).await;
    assert_succeeds!(outcome);
    assert_eq!(done, [9, 9, 4, 4, 7]);
}

#[tokio::test(start_paused = true)]
async fn a_listing_may_lose_the_items_that_have_ended() {
    for protocol in Protocol::all() {
        let left: List = |done| (0..12).filter(|item| !done.contains(item)).collect();
        let (outcome, mut done) = run(protocol, "unit", left).await;
        assert_succeeds!(outcome);
        done.sort();
        assert_eq!(done, Vec::from_iter(0..12));
    }
}

#[tokio::test(start_paused = true)]
async fn any_other_change_fails_with_the_remedy() {
    let lists: [(&str, List); 5] = [
        ("unit", |done| (0..12 + done.len() as u32).collect()),
        ("unit", |done| (0..12 - done.len().min(1) as u32).collect()),
        // After the step has finished.
        ("unit", |done| (0..4 + done.len() as u32 / 4).collect()),
        // The results of those that have gone would be missed.
        ("map", |done| (0..12).filter(|item| !done.contains(item)).collect()),
        // Too many to keep a mark of each.
        ("unit", |_| unordered(2000)),
    ];
    for (kind, list) in lists {
        let (outcome, _) = run(Protocol::Registry, kind, list).await;
        assert_fails!(outcome, "items of step \"all\" changed", "op.pages");
    }
}

#[tokio::test(start_paused = true)]
async fn a_token_follows_its_item_when_nothing_was_stored() {
    static TOKENS: Mutex<BTreeSet<(u32, String)>> = Mutex::new(BTreeSet::new());
    resource!(Unstored, |op, want| {
        let op = op.identify("w");
        op.sleep("first", mins(1)).await?;
        let note = async |op: Op, item| {
            op.call("do", async |it| Ok(TOKENS.lock().unwrap().insert((item, it.token())))).await
        };
        op.map("all", unordered(20), 4, note).await.map(|_| want)
    });
    let stack = || Stack::new(Protocol::Registry, |_| Unstored, &no_aws());
    let created = stack().create(json!({})).await;
    assert_succeeds!(stack().resume(&created.stored()[0]).await);
    assert_eq!(TOKENS.lock().unwrap().len(), 20);
}
