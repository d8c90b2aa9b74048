//! The changes that a stack's templates amount to.

use serde_json::{Value, json};
use stackhand::hook::MaybeKnown::{Known, Unknown};
use stackhand::hook::{Action, Finding, RemovalPolicy, ResourceChange};
use stackhand::secs;
use stackhand_test::{HookProtocol, HookStack, no_aws};

use crate::support::*;

async fn changes(previous: Option<&str>, template: &str) -> Vec<ResourceChange> {
    let (mut stack, seen) = recorder(HookProtocol::Lambda, &no_aws());
    stack.stack(previous, Some(template)).await.assert_succeeded();
    seen.lock().unwrap()[0].changes().to_vec()
}

/// A hook with a finding for every change.
fn lister(protocol: HookProtocol) -> HookStack {
    stack_of(protocol, &no_aws(), |_, target, _| async move {
        Ok(target.changes().iter().map(|it| Finding::new("Seen", "seen", "").about(it)).collect())
    })
}

const YAML: &str = "\
# A comment
Transform: AWS::LanguageExtensions
Resources:
  Jobs:
    Type: AWS::SQS::Queue
    DeletionPolicy: Retain
    UpdateReplacePolicy: !If [Live, Retain, Delete]
    Properties: &shared
      Scalars: [no, 'no', 5, 1.10, !!str 7, 2012-10-17]
      Gone:
      Functions: [!Ref Name, !GetAtt A.Arn, !Join ['', [!Sub '${A}']]]

  Copy:
    Type: AWS::SQS::Queue
    Properties: *shared
  Bare: {Type: AWS::SNS::Topic}
---
";

#[tokio::test(start_paused = true)]
async fn yaml_and_json_show_the_same_resources_and_policies() {
    let properties = json!({
        "Scalars": [false, "no", 5, "1.10", "7", "2012-10-17"],
        "Functions": [{"Ref": "Name"}, {"Fn::GetAtt": "A.Arn"}, {"Fn::Join": ["", [{"Fn::Sub": "${A}"}]]}],
    });
    let json = format!(
        r#"{{"Resources": {{
        "Jobs": {{"Type": "{QUEUE}", "Properties": {properties}, "DeletionPolicy": "Retain", "UpdateReplacePolicy": {{"Fn::If": ["Live", "Retain", "Delete"]}}}},
        "Copy": {{"Type": "{QUEUE}", "Properties": {properties}}},
        "Bare": {{"Type": "AWS::SNS::Topic"}}}}}}"#
    );
    for (template, lines) in [(YAML, [4, 13, 16]), (&json, [2, 3, 4])] {
        let changes = changes(None, template).await;
        let read = |it: &ResourceChange| it.properties::<Value>().unwrap().unwrap();
        assert_eq!(Value::from_iter(changes.iter().map(read)), json!([properties, properties, {}]));
        let policies = |it: &ResourceChange| (it.deletion_policy(), it.update_replace_policy());
        assert_eq!(policies(&changes[0]), (Some(Known(RemovalPolicy::Retain)), Some(Unknown)));
        assert_eq!(policies(&changes[1]), (None, None));
        for protocol in HookProtocol::all() {
            let answer = lister(protocol).stack(None, Some(template)).await.answer().to_string();
            for (name, line) in ["Jobs", "Copy", "Bare"].into_iter().zip(lines) {
                assert!(answer.contains(&format!("{name} (line {line})")), "{answer}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_bracket_or_a_quote_may_close_in_its_keys_column() {
    let template = "
Resources:
  Jobs:
    Type: A::B::C
    Properties:
      List: [
        a
      ]
      Text: '{
      }'";
    let properties = changes(None, template).await[0].properties::<Value>().unwrap();
    assert_eq!(properties, Some(json!({"List": ["a"], "Text": "{ }"})));
}

#[tokio::test(start_paused = true)]
async fn an_update_leaves_out_only_what_cannot_change() {
    let previous = "
Resources:
  Same: {Type: A::B::C, Properties: {X: 1, Y: 2}}
  Edited: {Type: A::B::C, Properties: {X: 1}}
  Exposed: {Type: A::B::C, DeletionPolicy: Retain}
  Parameter: {Type: A::B::C, Properties: {X: [!Ref X]}}
  Conditional: {Type: A::B::C, Condition: Live}
  Retyped: {Type: A::B::C}
  Gone: {Type: A::B::C, DeletionPolicy: Snapshot, Properties: {X: 3}}";
    let template = "
Resources:
  New: {Type: A::B::C}
  Same: {Properties: {Y: 2, X: 1}, Type: A::B::C}
  Edited: {Type: A::B::C, Properties: {X: 2}}
  Exposed: {Type: A::B::C}
  Parameter: {Type: A::B::C, Properties: {X: [!Ref X]}}
  Conditional: {Type: A::B::C, Condition: Live}
  Retyped: {Type: A::B::D}";
    let changes = changes(Some(previous), template).await;
    let actions = changes.iter().map(|it| (it.logical_id().unwrap(), it.action()));
    let expected = [
        ("New", Action::Create),
        ("Edited", Action::Update),
        ("Exposed", Action::Update),
        ("Parameter", Action::Update),
        ("Conditional", Action::Update),
        ("Retyped", Action::Create),
        ("Gone", Action::Delete),
        ("Retyped", Action::Delete),
    ];
    assert_eq!(actions.collect::<Vec<_>>(), expected);
    let sides = |it: &ResourceChange| (it.previous_properties().unwrap(), it.properties().unwrap());
    assert_eq!(sides(&changes[1]), (Some(json!({"X": 1})), Some(json!({"X": 2}))));
    assert_eq!(sides(&changes[6]), (Some(json!({"X": 3})), None));
    assert_eq!(changes[2].deletion_policy(), None);
    assert_eq!(changes[6].deletion_policy(), Some(Known(RemovalPolicy::Snapshot)));
}

#[tokio::test(start_paused = true)]
async fn a_template_that_hides_its_resources_fails_the_hooks_that_ask_for_them() {
    let doubling = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    for (template, cause) in [
        ("Resources: {A: [hunter2".to_owned(), "not valid YAML"),
        ("hunter2".into(), "no Resources"),
        ("Resources: [hunter2]".into(), "Resources: not a JSON object"),
        ("Resources: {A: {Type: !Ref Type}}".into(), "A: it has no Type"),
        ("Resources: {A: {Type: A::B::C, Properties: hunter2}}".into(), "not an object"),
        ("Resources: {A: {Type: A::B::C::MODULE}}".into(), "a module hides"),
        ("Resources: {A: {Type: A::B::C, Fn::Transform: {}}}".into(), "Fn::Transform hides"),
        ("Resources: {Fn::ForEach::Disks: [N, [1], {}]}".into(), "Fn::ForEach::Disks hides"),
        ("Resources: !Transform {Name: AWS::Include}".into(), "Fn::Transform hides"),
        ("Fn::Transform: {}\nResources: {}".into(), "Fn::Transform hides"),
        ("Transform: [AWS::LanguageExtensions, Mine]\nResources: {}".into(), "a Transform hides"),
        ("Resources: {}\n---\nResources: {}".into(), "second YAML document"),
        ("Resources: {<<: {A: {Type: A::B::C}}}".into(), "merge key"),
        ("Resources: &a {A: *a}".into(), "whole value"),
        (format!("a0: &a0 x\n{}", String::from_iter(doubling)), "aliases expand"),
        ("- ".repeat(10_000), "levels deep"),
    ] {
        for (previous, template) in [(None, &*template), (Some(&*template), "Resources: {}")] {
            let outcome = lister(HookProtocol::Lambda).stack(previous, Some(template)).await;
            assert_undecided(outcome.answer(), cause);
            assert!(!outcome.reason().contains("hunter2"));
            lenient().stack(previous, Some(template)).await.assert_succeeded();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn changes_that_a_step_could_not_read_fail_before_a_replay_skips_the_step() {
    let mut stack = stack_of(HookProtocol::Lambda, &no_aws(), |op, target, _| async move {
        op.call("count", async |_| Ok(target.changes().len())).await?;
        op.sleep("outlast the invocation", secs(30)).await.map(|()| Vec::new())
    });
    assert_undecided(stack.stack(None, Some("{}")).await.answer(), "no Resources");
}

#[tokio::test(start_paused = true)]
async fn properties_that_a_macro_completes_are_not_read() {
    let template = "Resources: {A: {Type: A::B::C, Properties: {X: 1, Fn::Transform: {}}}}";
    let error = changes(None, template).await[0].properties::<Value>().unwrap_err();
    assert!(error.to_string().starts_with("A: Fn::Transform hides"), "{error}");
}
