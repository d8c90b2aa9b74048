//! How many ECS calls a poll takes.

use ecs_service::EcsService;
use stackhand_sim::{Call, Ecs, Fate};
use stackhand_test::{Protocol, Stack};

use crate::Result;
use crate::report::{Part, Row, largest};
use crate::service::{account, definition, properties, succeeded};

const HEADS: &[&str] =
    &["Calls a poll", "Create", "Update 1", "Update 2", "Update 3", "Crash and rollback", "All"];
const BAD_REVISION: u32 = 5;

pub(crate) async fn measure() -> Result<Part> {
    let (mut details, mut by_service, mut by_operation) = (Vec::new(), Vec::new(), Vec::new());
    let mut healthy = None;
    for tasks in [2, 10, 100] {
        let operations = lifecycle(tasks).await?;
        healthy.get_or_insert([operations[0].len(), operations[1].len()]);
        let each: Vec<_> = operations.iter().map(|calls| calls_a_poll(calls)).collect();
        let all = calls_a_poll(&operations.concat());
        let cells = each.iter().chain([&all]).map(|average| format!("{average:.2}"));
        details.push([format!("{tasks} tasks")].into_iter().chain(cells).collect());
        by_service.push(all);
        by_operation.extend(each);
    }
    let (average, worst) = (largest(by_service), largest(by_operation));
    let row = Row {
        measure: "ECS calls a poll",
        result: format!("{average:.2} on average; {worst:.2} in the worst operation"),
        target: "3 on average",
        met: Some(average <= 3.0),
    };
    let [create, update] = healthy.unwrap_or_default();
    let totals = Row {
        measure: "ECS reads of a healthy create, and of an update",
        result: format!("{create} and {update}"),
        target: "20 and 24",
        met: Some(create <= 20 && update <= 24),
    };
    Ok(Part { rows: vec![row, totals], heads: HEADS, details })
}

/// The calls of each operation. Each update leaves more stopped tasks for the next to page through.
async fn lifecycle(tasks: i32) -> Result<Vec<Vec<Call>>> {
    let ecs = account();
    ecs.script(&definition(BAD_REVISION), [Fate::crash()]);
    let mut stack = Stack::new(Protocol::Registry, EcsService::new, &ecs.config());
    succeeded(stack.create(properties(1, tasks)).await)?;
    let mut operations = vec![calls_after_deploying(&ecs, 0)];
    for revision in 2..=BAD_REVISION {
        let earlier = ecs.calls().len();
        let outcome = stack.update(properties(revision, tasks)).await;
        if outcome.succeeded() == (revision == BAD_REVISION) {
            return Err(format!("revision {revision} ended in {outcome}").into());
        }
        operations.push(calls_after_deploying(&ecs, earlier));
    }
    Ok(operations)
}

fn calls_after_deploying(ecs: &Ecs, earlier: usize) -> Vec<Call> {
    let deploys = |call: &Call| matches!(call.action(), "ecs:CreateService" | "ecs:UpdateService");
    ecs.calls().into_iter().skip(earlier).skip_while(|call| !deploys(call)).skip(1).collect()
}

/// Each poll begins with one DescribeServices.
fn calls_a_poll(calls: &[Call]) -> f64 {
    let polls = calls.iter().filter(|call| call.action() == "ecs:DescribeServices").count();
    calls.len() as f64 / polls as f64
}
