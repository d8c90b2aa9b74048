//! The demo's last part: a stack that waits for a custom resource whose function has crashed.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use stackhand::secs;
use stackhand_test::platform::{StackEvent, describe_stack_events};
use stackhand_test::{Call, Reply, scripted_aws};
use stackhand_wait::{Error, Outcome, Why};

pub(super) const STACK: &str = "blog";
const STACK_ID: &str = "arn:aws:cloudformation:us-east-1:123456789012:stack/blog/1";
const FUNCTION: &str = "blog-seeder";
const REQUEST: &str = "7c1f0a52-3d9e-4b86-a0c4-5e2b9d61f738";
const CRASH: &str = r#"[ERROR] KeyError: 'TableName'
Traceback (most recent call last):
  File "/var/task/index.py", line 8, in handler
    table = event["ResourceProperties"]["TableName"]"#;
/// How many seconds ago the function was asked.
const SILENCE: u64 = 1500;

pub(super) async fn explain() -> Result<Outcome, Error> {
    Why::stack(STACK).log_lines(CRASH.lines().count()).run(&scripted_aws(answer)).await
}

fn answer(call: &Call) -> Reply {
    let asked = call.time() - secs(SILENCE);
    match (call.service(), call.operation()) {
        ("cloudformation", "DescribeStackEvents") => Reply::raw(200, history(asked)),
        ("lambda", _) => Reply::json(json!({
            "FunctionName": FUNCTION,
            "Timeout": 30,
            "LoggingConfig": {"LogGroup": format!("/aws/lambda/{FUNCTION}")},
        })),
        ("logs", "FilterLogEvents") => Reply::json(log(asked + secs(1))),
        _ => Reply::error("AccessDeniedException", "The demo does not act out this call."),
    }
}

fn history(asked: SystemTime) -> String {
    let token = format!("arn:aws:lambda:us-east-1:123456789012:function:{FUNCTION}");
    let properties = json!({"ServiceToken": token, "Table": "posts"}).to_string();
    let seeder = |id| ["Seeder", "AWS::Lambda::Function", id];
    let events = [
        StackEvent::of_stack(STACK_ID, "CREATE_IN_PROGRESS", asked - secs(12)),
        StackEvent::new(seeder(""), "CREATE_IN_PROGRESS", asked - secs(9)),
        StackEvent::new(seeder(FUNCTION), "CREATE_COMPLETE", asked - secs(2)),
        StackEvent::new(["Posts", "Custom::Seed", ""], "CREATE_IN_PROGRESS", asked)
            .with("ResourceProperties", &properties),
    ];
    describe_stack_events(STACK_ID, &events, None)
}

fn log(time: SystemTime) -> Value {
    let millis = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() * 1000;
    let messages = [
        format!("START RequestId: {REQUEST} Version: $LATEST"),
        CRASH.to_owned(),
        format!("END RequestId: {REQUEST}"),
    ];
    let event = |message| json!({"logStreamName": "1", "timestamp": millis, "message": message});
    json!({"events": messages.map(event)})
}
