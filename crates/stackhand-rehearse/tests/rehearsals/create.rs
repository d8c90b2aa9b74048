//! Creating a stack, and rolling that back.

use stackhand_rehearse::{Rehearsal, Scenario};

use crate::{SHOP, failure, on_both_protocols, rehearsal, scenario, story};

#[test]
fn resources_run_in_dependency_order_and_others_are_never_complete() {
    for template in on_both_protocols(SHOP) {
        let report = Rehearsal { delete: true, ..rehearsal(&template) }.run().unwrap();
        assert_eq!(
            story(&report.operations[0]),
            [
                "demo CREATE_IN_PROGRESS",
                "Main CREATE_COMPLETE",
                "Task NOT_SIMULATED",
                "Web CREATE_COMPLETE",
                "demo CREATE_COMPLETE"
            ]
        );
        assert_eq!(
            story(&report.operations[1]),
            [
                "demo DELETE_IN_PROGRESS",
                "Web DELETE_COMPLETE",
                "Task NOT_SIMULATED",
                "Main DELETE_COMPLETE",
                "demo DELETE_COMPLETE"
            ]
        );
        assert!(report.succeeded && report.notes.is_empty(), "{report:#?}");
        assert!(
            report
                .operations
                .iter()
                .flat_map(|operation| &operation.events)
                .is_sorted_by_key(|event| event.seconds)
        );
    }
}

#[test]
fn a_failed_create_is_rolled_back() {
    for template in on_both_protocols(SHOP) {
        let report =
            Rehearsal { scenario: scenario("crash-loop"), ..rehearsal(&template) }.run().unwrap();
        assert_eq!(
            story(&report.operations[0])[3..],
            [
                "Web CREATE_FAILED",
                "demo ROLLBACK_IN_PROGRESS",
                "Web DELETE_COMPLETE",
                "Task NOT_SIMULATED",
                "Main DELETE_COMPLETE",
                "demo ROLLBACK_COMPLETE"
            ]
        );
        assert!(!report.succeeded);
    }
}

#[test]
fn a_retained_service_blocks_its_clusters_rollback() {
    let [template, _] = on_both_protocols(
        &SHOP.replace("Type: SERVICE", "Type: SERVICE\n    DeletionPolicy: Retain"),
    );
    let report =
        Rehearsal { scenario: scenario("crash-loop"), ..rehearsal(&template) }.run().unwrap();
    assert_eq!(
        story(&report.operations[0])[5..],
        ["Web DELETE_SKIPPED", "Task NOT_SIMULATED", "Main DELETE_FAILED", "demo ROLLBACK_FAILED"]
    );
}

#[test]
fn each_scenario_fails_for_its_own_reason() {
    let balanced = "LoadBalancers: [{TargetGroupArn: !ImportValue group, ContainerName: web, ContainerPort: 8443}]";
    let [_, template] = on_both_protocols(&SHOP.replace("SoakSeconds: 20", balanced));
    let evidence = [
        "code 1",
        "code 3",
        "memory",
        "image",
        "secret",
        "health check",
        "8443",
        "instances",
        "memory",
    ];
    let troubles = Scenario::ALL[1..].iter().filter(|it| !it.name.starts_with("migration"));
    assert_eq!(evidence.len(), troubles.clone().count());
    for (scenario, evidence) in troubles.zip(evidence) {
        let report = Rehearsal { scenario: *scenario, ..rehearsal(&template) }.run().unwrap();
        let reason = failure(&report.operations[0]).reason.as_ref().unwrap();
        assert!(reason.to_lowercase().contains(evidence), "{}: {reason}", scenario.name);
    }
}

#[test]
fn a_scenario_that_could_not_happen_is_noted() {
    let [_, template] = on_both_protocols(SHOP);
    let report =
        Rehearsal { scenario: scenario("unhealthy-target"), ..rehearsal(&template) }.run().unwrap();
    assert_eq!(
        report.notes,
        ["t.yaml:2: Web has no load balancer, so unhealthy-target could not befall it on AWS"]
    );
}

#[test]
fn properties_too_large_for_a_rule_need_no_set_up() {
    let mut random = fastrand::Rng::with_seed(1);
    let tag = |key| {
        format!(
            "{{Key: k{key}, Value: v{}}},",
            (0..250).map(|_| random.alphanumeric()).collect::<String>()
        )
    };
    let tags = format!("Tags: [{}]", (0..45).map(tag).collect::<String>());
    let [template, _] = on_both_protocols(&SHOP.replace("DesiredCount: 2", &tags));
    let report = rehearsal(&template).run().unwrap();
    assert_eq!(report.operations[0].status, "CREATE_COMPLETE");
}
