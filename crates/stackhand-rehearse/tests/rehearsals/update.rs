//! Updates that add, change, replace and remove, and their rollbacks.

use stackhand_rehearse::{Rehearsal, Report, Source};

use crate::{SHOP, on_both_protocols, rehearsal, scenario, story};

const WORKER: &str = "  Worker:
    Type: SERVICE
    Properties:
      TOKEN
      Cluster: elsewhere
      TaskDefinition: 'worker:1'
";

fn updated(before: &str, after: &str, name: &str) -> [Report; 2] {
    let (before, after) = (on_both_protocols(before), on_both_protocols(after));
    [0, 1].map(|protocol| {
        let update = Source::new("next.yaml", after[protocol].as_str());
        Rehearsal {
            update_to: Some(update),
            scenario: scenario(name),
            delete: true,
            ..rehearsal(&before[protocol])
        }
        .run()
        .unwrap()
    })
}

/// Holds the update's story, without its first line, and that the stack can be deleted afterwards.
fn assert_update(before: &str, after: &str, name: &str, expected: &[&str]) {
    for report in updated(before, after, name) {
        assert_eq!(story(&report.operations[1])[1..], *expected, "{report:#?}");
        assert_eq!(report.operations[2].status, "DELETE_COMPLETE", "{report:#?}");
    }
}

const CLEANING: &str = "demo UPDATE_COMPLETE_CLEANUP_IN_PROGRESS";
const DONE: &str = "demo UPDATE_COMPLETE";
const UNDOING: &str = "demo UPDATE_ROLLBACK_IN_PROGRESS";
const CLEANING_UNDONE: &str = "demo UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS";
const UNDONE: &str = "demo UPDATE_ROLLBACK_COMPLETE";

#[test]
fn a_changed_task_definition_redeploys_its_service() {
    let next = SHOP.replace("web:v1", "web:v2");
    assert_update(
        SHOP,
        &next,
        "healthy",
        &["Task NOT_SIMULATED", "Web UPDATE_COMPLETE", CLEANING, DONE],
    );
    for name in ["image-missing", "no-container-instances"] {
        let expected = [
            "Task NOT_SIMULATED",
            "Web UPDATE_FAILED",
            UNDOING,
            "Web UPDATE_COMPLETE",
            CLEANING_UNDONE,
            UNDONE,
        ];
        assert_update(SHOP, &next, name, &expected);
    }
}

#[test]
fn resources_are_added_and_removed() {
    let larger = format!("{SHOP}{WORKER}");
    assert_update(SHOP, &larger, "healthy", &["Worker CREATE_COMPLETE", CLEANING, DONE]);
    assert_update(&larger, SHOP, "healthy", &[CLEANING, "Worker DELETE_COMPLETE", DONE]);
    assert_update(
        SHOP,
        &larger,
        "crash-loop",
        &["Worker CREATE_FAILED", UNDOING, CLEANING_UNDONE, "Worker DELETE_COMPLETE", UNDONE],
    );
}

#[test]
fn a_replaced_cluster_goes_only_after_its_service() {
    let renamed = SHOP.replace("ClusterName: main", "ClusterName: other");
    let (service, cluster) = ("Web DELETE_COMPLETE", "Main DELETE_COMPLETE");
    assert_update(
        SHOP,
        &renamed,
        "healthy",
        &["Main UPDATE_COMPLETE", "Web UPDATE_COMPLETE", CLEANING, service, cluster, DONE],
    );
    let expected = [
        "Main UPDATE_COMPLETE",
        "Web UPDATE_FAILED",
        UNDOING,
        CLEANING_UNDONE,
        service,
        cluster,
        UNDONE,
    ];
    assert_update(SHOP, &renamed, "crash-loop", &expected);
}

#[test]
fn a_later_failure_reverts_an_earlier_success() {
    let next = format!(
        "{}{WORKER}      DesiredCuont: 1\n    DependsOn: Web\n",
        SHOP.replace("DesiredCount: 2", "DesiredCount: 3")
    );
    for report in updated(SHOP, &next, "healthy") {
        let story = story(&report.operations[1]);
        assert_eq!(
            story[1..6],
            [
                "Web UPDATE_COMPLETE",
                "Worker CREATE_FAILED",
                UNDOING,
                "Web UPDATE_COMPLETE",
                CLEANING_UNDONE
            ]
        );
        assert_eq!(story.last().unwrap(), UNDONE);
    }
}

#[test]
fn a_scenario_with_nothing_to_act_on_is_noted() {
    for report in updated(SHOP, &format!("# A comment moves every line.\n{SHOP}"), "crash-loop") {
        assert_eq!(story(&report.operations[1])[1..], [CLEANING, DONE]);
        assert_eq!(
            report.notes,
            ["next.yaml:1: no service of ours starts a deployment, so crash-loop has no effect"]
        );
    }
}

#[test]
fn an_update_that_starts_no_deployment_is_noted_too() {
    let scaled = SHOP.replace("DesiredCount: 2", "DesiredCount: 3");
    assert_ne!(scaled, SHOP);
    for report in updated(SHOP, &scaled, "crash-loop") {
        assert!(report.notes[0].ends_with("so crash-loop has no effect"), "{:?}", report.notes);
    }
}

#[test]
fn a_native_service_beside_ours_is_pointed_out() {
    let mixed = format!("{SHOP}  Old:\n    Type: AWS::ECS::Service\n");
    for report in updated(SHOP, &mixed, "healthy") {
        let hint = "Old is an AWS::ECS::Service; pass --native to rehearse it as ours";
        assert!(report.notes[0].ends_with(hint), "{:?}", report.notes);
    }
}
