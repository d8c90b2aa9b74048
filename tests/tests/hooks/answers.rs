//! How findings and failures reach CloudFormation.

use serde_json::json;
use stackhand::hook::{Finding, Hook, Severity, Target};
use stackhand::{Code, Error, Op, Result, Secret};
use stackhand_test::{HookChange, HookProtocol, HookStack, Outcome, no_aws};

use crate::support::{QUEUE, assert_undecided, queue, stack_of};

async fn finding_each(changes: &[HookChange], find: fn(&str) -> Finding) -> Outcome {
    let mut stack = stack_of(HookProtocol::Lambda, &no_aws(), move |_, target, _| async move {
        Ok(target.changes().iter().map(|it| find(it.logical_id().unwrap()).about(it)).collect())
    });
    stack.change_set(changes).await
}

fn queues(count: usize) -> Vec<HookChange> {
    (0..count).map(|index| HookChange::create(&format!("Queue{index}"), QUEUE, json!({}))).collect()
}

#[tokio::test(start_paused = true)]
async fn a_finding_is_the_message_and_an_annotation() {
    let outcome = finding_each(&[queue()], |_| {
        let finding = Finding::new("Redrive", "no dead-letter queue", "Add a RedrivePolicy");
        finding.severity(Severity::Medium).link("https://example.com/redrive")
    })
    .await;
    let expected = json!({
        "hookStatus": "FAILED",
        "errorCode": "NonCompliant",
        "clientRequestToken": "hook-request-1",
        "message": "Jobs: no dead-letter queue. Add a RedrivePolicy.",
        "annotations": [{
            "annotationName": "Redrive/Jobs",
            "status": "FAILED",
            "statusMessage": "Jobs (line 3): no dead-letter queue.",
            "remediationMessage": "Add a RedrivePolicy.",
            "remediationLink": "https://example.com/redrive",
            "severityLevel": "MEDIUM",
        }],
    });
    assert_eq!(*outcome.answer(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_finding_shows_no_secret() {
    let outcome = finding_each(&[queue()], |_| {
        let echo = format!("the scanner refused {}", Secret::new("correct-horse").expose());
        Finding::new(&echo, &echo, &echo).link(&echo)
    })
    .await;
    assert!(outcome.reason().contains("the scanner refused ***"), "{outcome}");
    assert!(!outcome.answer().to_string().contains("correct-horse"), "{}", outcome.answer());
}

#[tokio::test(start_paused = true)]
async fn the_message_says_each_problem_and_remedy_once() {
    let outcome = finding_each(&queues(4), |name| match name {
        "Queue1" => Finding::new("Age", "too old", "Renew it"),
        "Queue2" => Finding::new("Size", "too small", "Resize it"),
        _ => Finding::new("Size", "too large", "Resize it"),
    })
    .await;
    let message =
        "Queue0, Queue3: too large. Queue2: too small. Resize it. Queue1: too old. Renew it.";
    assert_eq!(outcome.reason(), message);
}

#[tokio::test(start_paused = true)]
async fn many_findings_keep_the_remedy_and_count_the_rest() {
    let outcome =
        finding_each(&queues(500), |_| Finding::new("Size", "too large", "Resize it")).await;
    let rest = 500 - outcome.reason().matches("Queue").count();
    let end = format!(": too large. Resize it. And {rest} more: see the annotations.");
    assert!(outcome.reason().ends_with(&end), "{outcome}");
    assert_eq!(outcome.finding_messages().len(), 500);
}

#[tokio::test(start_paused = true)]
async fn long_findings_fit_every_limit() {
    let long = |_: &str| {
        let text = "é".repeat(9000);
        Finding::new(&text, &text, format!("{text} Shorten it.")).link(&text)
    };
    let outcome = finding_each(&queues(40), long).await;
    assert!(outcome.reason().contains("Shorten it. And 39 more"), "{outcome}");
    assert!(outcome.answer().to_string().len() < 1_100_000);
    let first = &outcome.answer()["annotations"][0];
    let length = |key: &str| first[key].as_str().unwrap().len();
    assert!(length("annotationName") <= 1024 && first.get("remediationLink").is_none());
    assert!(length("statusMessage").max(length("remediationMessage")) <= 16_384);
}

#[tokio::test(start_paused = true)]
async fn outside_text_stays_text_and_an_empty_finding_still_refuses() {
    let coloured = |_: &str| Finding::new("Name", "\u{1b}[31mbad\n::error::x", "");
    assert_eq!(finding_each(&[queue()], coloured).await.reason(), "Jobs: bad : :error::x.");
    assert_eq!(
        finding_each(&[queue()], |_| Finding::new("", "", "")).await.reason(),
        "Jobs: Finding."
    );
}

#[tokio::test(start_paused = true)]
async fn errors_and_panics_are_internal_failures_with_the_cause() {
    struct Unbuildable;
    impl Hook for Unbuildable {
        async fn check(&self, _: Op, _: Target) -> Result<Vec<Finding>> {
            Ok(Vec::new())
        }
    }
    for protocol in HookProtocol::all() {
        let failing = stack_of(protocol, &no_aws(), async |_, _, _| {
            Err(Error::new(Code::NotFound, "The policy table is gone."))
        });
        let panicking = stack_of(protocol, &no_aws(), async |_, _, _| panic!("a slip"));
        let unbuilt =
            HookStack::new(protocol, |_| -> Unbuildable { panic!("no client") }, &no_aws());
        for (mut stack, cause) in
            [(failing, "The policy table is gone."), (panicking, "a slip"), (unbuilt, "no client")]
        {
            let outcome = stack.resource(&queue()).await;
            assert_undecided(outcome.answer(), cause);
            assert!(!outcome.logs().concat().contains(cause));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_property_that_does_not_fit_is_named_and_not_quoted() {
    #[derive(serde::Deserialize)]
    #[allow(dead_code)]
    struct Queue {
        #[serde(rename = "DelaySeconds")]
        delay: u8,
    }
    let mut stack = stack_of(HookProtocol::Lambda, &no_aws(), |_, target, _| async move {
        target.changes()[0].properties::<Queue>().map(|_| Vec::new())
    });
    for (properties, reason) in [
        (
            json!({"DelaySeconds": "hunter2, expected x"}),
            "Jobs: DelaySeconds: expected u8, got a string.",
        ),
        (json!({"DelaySeconds": 4321}), "Jobs: DelaySeconds: expected u8."),
        (json!({}), "Jobs: Properties: missing field `DelaySeconds`."),
    ] {
        let outcome = stack.resource(&HookChange::create("Jobs", QUEUE, properties)).await;
        assert_eq!(outcome.reason(), reason);
    }
}
