use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use stackhand::{Code, Error, New, Op, Resource, Result, mins, secs};

use crate::{Protocol, Stack, no_aws};

/// Disks take a minute to make, and grow in place but cannot shrink. It holds the deleted ids.
#[derive(Clone, Default)]
struct Disks(Arc<Mutex<Vec<String>>>);

fn size(disk: &Value) -> &str {
    disk["Size"].as_str().unwrap()
}

impl Resource for Disks {
    type Model = Value;
    const ATTRIBUTES: Option<&[&str]> = Some(&["Size"]);

    async fn create(&self, op: Op<New>, want: Value) -> Result<Value> {
        let id = op.request().generate_name(40);
        op.identify(&id).sleep("format", mins(1)).await.map(|()| json!({"Size": size(&want)}))
    }

    async fn update(&self, _: Op, previous: Option<Value>, want: Value) -> Result<Value> {
        match previous.is_some_and(|previous| size(&want) < size(&previous)) {
            true => Err(Error::new(Code::NotUpdatable, "A disk cannot shrink.")),
            false => Ok(want),
        }
    }

    async fn delete(&self, op: Op, _: Option<Value>) -> Result<()> {
        self.0.lock().unwrap().push(op.id().to_owned());
        Ok(())
    }
}

fn stack() -> (Stack, Disks) {
    let (disks, made) = (Disks::default(), |disks: Disks| move |_: &_| disks.clone());
    (Stack::new(Protocol::Custom, made(disks.clone()), &no_aws()), disks)
}

/// Each event as its status and id.
fn events(stack: &Stack) -> Vec<String> {
    let platform = stack.platform();
    let events = platform.events.of(&stack.context.stack_id()).unwrap();
    events.iter().map(|it| format!("{} {}", it.status, it.physical_id)).collect()
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_replaces_the_resource_is_followed_by_a_delete_of_the_original() {
    let (mut stack, disks) = stack();
    let original = stack.create(json!({"Size": 1})).await;
    stack.begin_update(json!({"Size": 2})).await.assert_succeeded();
    let replacement = stack.roll_back().await;
    assert!(replacement.succeeded() && replacement.id() != original.id(), "{replacement}");
    stack.delete().await.assert_succeeded();
    assert_eq!(*disks.0.lock().unwrap(), [original.id().unwrap(), replacement.id().unwrap()]);
}

#[tokio::test(start_paused = true)]
async fn events_give_the_ids_that_the_stack_holds() {
    let mut stack = stack().0.holding("d", json!({"Size": 2})).named("shop", "Disk");
    assert!(stack.cancel_after(secs(5)).update(json!({"Size": 1})).await.was_cancelled());
    stack.settle().await;
    stack.delete().await.assert_succeeded();
    assert!(stack.cancel_after(secs(5)).create(json!({"Size": 1})).await.was_cancelled());
    let expected = [
        "CREATE_COMPLETE d",
        "UPDATE_IN_PROGRESS d",
        "UPDATE_FAILED d",
        "DELETE_IN_PROGRESS d",
        "DELETE_COMPLETE d",
        "CREATE_IN_PROGRESS ",
        "CREATE_FAILED shop-Disk-1GZ3K9QX7TPLM",
    ];
    assert_eq!(events(&stack), expected);
}

#[tokio::test(start_paused = true)]
async fn each_request_has_a_later_date_at_no_cost_to_its_elapsed_time() {
    let mut stack = stack().0.holding("d", json!({"Size": 1}));
    for size in [2, 3, 4] {
        assert!(stack.update(json!({"Size": size})).await.elapsed().as_millis() < 200);
    }
    let dates = stack.sent.iter().map(|event| &event.split_once("X-Amz-Date=").unwrap().1[..16]);
    assert_eq!(Vec::from_iter(dates), ["20300101T000000Z", "20300101T000001Z", "20300101T000002Z"]);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_held_past_its_timeout_is_overtaken() {
    let mut stack = stack().0;
    let held = stack.hold_for(mins(90)).create(json!({"Size": 1, "ServiceTimeout": 600})).await;
    assert_eq!((held.was_cancelled(), held.elapsed(), held.calls().len()), (true, mins(10), 0));
    assert!(stack.delete().await.elapsed() < mins(5));
    stack.settle().await;
    assert_eq!(stack.state().responses.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn every_stored_state_resumes_wherever_it_was_kept() {
    let mut random = fastrand::Rng::with_seed(1);
    let large: String = (0..200_000).map(|_| random.alphanumeric()).collect();
    type SetUp = fn(Stack) -> Stack;
    let set_ups: [(SetUp, &str); 4] = [
        (Stack::with_table, ""),
        (Stack::with_table, &large),
        (Stack::scheduler, ""),
        (Stack::without_table, ""),
    ];
    for (set_up, notes) in set_ups {
        let start = || set_up(stack().0).function_timeout(secs(30));
        let created = start().create(json!({"Size": 1, "Notes": notes})).await;
        assert!(created.stored().len() > 1 && created.largest_context() > 0, "{created}");
        for stored in created.stored() {
            let resumed = start().resume(stored).await;
            assert_eq!((resumed.id(), resumed.attribute("Size")), (created.id(), Some("1")));
        }
    }
}
