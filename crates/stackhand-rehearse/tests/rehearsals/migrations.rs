//! A task that must succeed before its service changes.

use stackhand_rehearse::{Parameters, Rehearsal, Report};

use crate::{failure, rehearsal, scenario, story};

const RELEASE: &str = "\
Parameters: {Tag: {Type: String, Default: v1}}
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      ContainerDefinitions: [{Name: proxy, Image: envoy}, {Name: app, Image: !Sub 'shop:${Tag}'}]
  Migration:
    Type: Custom::EcsTask
    Properties:
      ServiceToken: !ImportValue token
      TaskDefinition: !Ref Task
      TimeoutSeconds: 120
      Overrides: {ContainerOverrides: [{Name: app, Command: [migrate]}]}
  Web:
    Type: Stackhand::ECS::Service
    DependsOn: Migration
    Properties: {TaskDefinition: !Ref Task, SoakSeconds: 20}
";

fn release(name: &str) -> Report {
    let update = Rehearsal {
        update_parameters: Some(Parameters::parse("Tag=v2").unwrap()),
        ..rehearsal(RELEASE)
    };
    let report = Rehearsal { scenario: scenario(name), delete: true, ..update }.run().unwrap();
    assert!(report.operations[0].succeeded && report.operations[2].succeeded, "{report:#?}");
    report
}

fn answers(report: &Report) -> Vec<String> {
    let mut story = story(&report.operations[1]);
    story.retain(|line| line.starts_with("Migration") || line.starts_with("Web"));
    story
}

#[test]
fn a_new_image_runs_the_migration_and_then_the_deployment() {
    assert_eq!(
        answers(&release("healthy")),
        ["Migration UPDATE_COMPLETE", "Web UPDATE_COMPLETE", "Migration DELETE_COMPLETE"]
    );
}

#[test]
fn a_task_that_is_starting_is_progress_and_no_retry() {
    let report = release("healthy");
    let said: Vec<_> = report.operations[0].events.iter().flat_map(|it| &it.progress).collect();
    assert!(said.iter().any(|it| *it == "the task is PENDING"), "{said:?}");
    assert!(!said.iter().any(|it| it.contains("Retrying")), "{said:?}");
}

#[test]
fn a_failed_migration_leaves_the_service_alone() {
    for (name, evidence) in [
        ("migration-fails", "container app, exit code 1"),
        ("migration-hangs", "TimeoutSeconds"),
        ("image-missing", "shop:v2"),
    ] {
        let report = release(name);
        let reason = failure(&report.operations[1]).reason.as_ref().unwrap();
        assert!(reason.contains(evidence), "{reason}");
        assert_eq!(answers(&report), ["Migration UPDATE_FAILED", "Migration DELETE_COMPLETE"]);
        assert_eq!(report.operations[1].status, "UPDATE_ROLLBACK_COMPLETE");
    }
}

#[test]
fn the_rollback_of_a_crash_loop_runs_no_migration() {
    assert_eq!(
        answers(&release("crash-loop")),
        [
            "Migration UPDATE_COMPLETE",
            "Web UPDATE_FAILED",
            "Web UPDATE_COMPLETE",
            "Migration DELETE_COMPLETE"
        ]
    );
}

#[test]
fn an_override_must_name_a_container() {
    let report = rehearsal(&RELEASE.replace("app, Command", "db, Command")).run().unwrap();
    let [refusal] = &report.refusals[..] else { panic!("{report:#?}") };
    assert_eq!(
        (refusal.location.as_str(), refusal.reason.as_str()),
        ("t.yaml:13", "Task has no container named db, only proxy, app")
    );
}

#[test]
fn a_migration_that_does_not_run_meets_no_scenario() {
    let same = Rehearsal {
        update_parameters: Some(Parameters::parse("Tag=v1").unwrap()),
        ..rehearsal(RELEASE)
    };
    let report = Rehearsal { scenario: scenario("migration-fails"), ..same }.run().unwrap();
    assert_eq!(
        report.notes,
        ["t.yaml:1: no Custom::EcsTask runs, so migration-fails has no effect"]
    );
}
