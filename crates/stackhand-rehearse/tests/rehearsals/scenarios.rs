//! What a scenario takes from the template, and when it has no effect.

use stackhand_rehearse::{Rehearsal, Source};

use crate::{SHOP, failure, on_both_protocols, rehearsal, scenario};

#[test]
fn a_service_that_survives_its_scenario_says_why() {
    for (old, new, name, why) in [
        ("DesiredCount: 2", "DesiredCount: 0", "crash-loop", "has DesiredCount 0"),
        ("DesiredCount: 2", "DesiredCount: 0", "no-container-instances", "has DesiredCount 0"),
        ("SoakSeconds: 20", "SoakSeconds: 0", "late-crash", "completes before its tasks fail"),
    ] {
        let [template, _] = on_both_protocols(&SHOP.replace(old, new));
        let report = Rehearsal { scenario: scenario(name), ..rehearsal(&template) }.run().unwrap();
        let [note] = &report.notes[..] else { panic!("{report:#?}") };
        assert!(report.succeeded && note.starts_with(&format!("t.yaml:2: Web {why}")), "{note}");
        assert!(note.contains(&format!("{name} has no effect")), "{note}");
    }
}

#[test]
fn a_forced_deployment_meets_its_scenario_and_is_rolled_back_until_it_is_complete() {
    let forced = |nonce: &str| {
        let force = "ForceNewDeployment: {EnableForceNewDeployment: true, ForceNewDeploymentNonce";
        on_both_protocols(&SHOP.replace("SoakSeconds: 20", &format!("{force}: {nonce}}}")))
    };
    for (before, after) in forced("a").into_iter().zip(forced("b")) {
        let update = |name| {
            let update = Rehearsal {
                update_to: Some(Source::new("next.yaml", after.as_str())),
                ..rehearsal(&before)
            };
            Rehearsal { scenario: scenario(name), ..update }.run().unwrap().operations.remove(1)
        };
        for name in ["crash-loop", "insufficient-memory"] {
            assert_eq!(update(name).status, "UPDATE_ROLLBACK_COMPLETE", "{name}");
        }
        // The old tasks are gone by then, and the old revision is the one that crashes.
        let late = update("late-crash");
        assert_eq!(late.status, "UPDATE_ROLLBACK_FAILED");
        let reason = failure(&late).reason.as_ref().unwrap();
        assert!(reason.contains("no earlier configuration to return to"), "{reason}");
    }
}

#[test]
fn a_failure_names_the_templates_container_and_log_group() {
    let containers =
        "[{Name: agent, Image: a, Essential: false}, {Name: api, Image: b, LogConfiguration:
        {LogDriver: awslogs, Options: {awslogs-group: /shop, awslogs-stream-prefix: live}}}]";
    let [template, _] = on_both_protocols(&SHOP.replace("[{Image: 'web:v1'}]", containers));
    let report =
        Rehearsal { scenario: scenario("crash-loop"), ..rehearsal(&template) }.run().unwrap();
    let reason = failure(&report.operations[0]).reason.as_ref().unwrap();
    assert!(
        reason.contains("container api,") && reason.contains("/shop, stream live/api/"),
        "{reason}"
    );
}

#[test]
fn only_managed_scaling_is_waited_for_beyond_the_capacity_timeout() {
    let template = "
Resources:
  Web:
    Type: Stackhand::ECS::Service
    Properties: {Cluster: main, TaskDefinition: 'web:1', STRATEGY}
  Defaults:
    Type: AWS::ECS::ClusterCapacityProviderAssociations
    Properties: {Cluster: main, DefaultCapacityProviderStrategy: [{CapacityProvider: !Ref Fleet}]}
  Fleet:
    Type: AWS::ECS::CapacityProvider
    Properties: {AutoScalingGroupProvider: {ManagedScaling: {Status: STATUS}}}";
    let own = "CapacityProviderStrategy: [{CapacityProvider: !Ref Fleet, Weight: 1}]";
    for (strategy, status, name, minutes) in [
        (own, "ENABLED", "no-container-instances", 30),
        (own, "DISABLED", "no-container-instances", 5),
        ("DesiredCount: 1", "ENABLED", "insufficient-memory", 30),
        ("LaunchType: EC2", "ENABLED", "insufficient-memory", 5),
    ] {
        let template = template.replace("STRATEGY", strategy).replace("STATUS", status);
        let report = Rehearsal { scenario: scenario(name), ..rehearsal(&template) }.run().unwrap();
        let failure = failure(&report.operations[0]);
        assert_eq!(failure.seconds / 60, minutes, "{failure:?}");
        assert!(minutes == 5 || !failure.reason.as_ref().unwrap().contains("FARGATE"));
    }
}

#[test]
fn a_scenario_is_not_followed_for_a_day_and_a_half() {
    let patient = "CapacityTimeoutSeconds: 120000\n      StabilizationTimeoutSeconds: 129600";
    let [_, template] = on_both_protocols(&SHOP.replace("CapacityTimeoutSeconds: 10", patient));
    let next = Source::new("next.yaml", template.replace("web:v1", "web:v2"));
    let update = Rehearsal {
        update_to: Some(next),
        scenario: scenario("insufficient-memory"),
        ..rehearsal(&template)
    };
    let update = &update.run().unwrap().operations[1];
    let reason = failure(update).reason.as_ref().unwrap();
    assert!(reason.starts_with("The rehearsal cancelled it after 65 minutes"), "{reason}");
    assert_eq!(update.status, "UPDATE_ROLLBACK_COMPLETE");
}

#[test]
fn the_first_tasks_of_a_service_that_had_none_meet_the_scenario() {
    let idle = on_both_protocols(&SHOP.replace("DesiredCount: 2", "DesiredCount: 0"));
    for (before, after) in idle.into_iter().zip(on_both_protocols(SHOP)) {
        let update =
            Rehearsal { update_to: Some(Source::new("next.yaml", after)), ..rehearsal(&before) };
        let report = Rehearsal { scenario: scenario("crash-loop"), ..update }.run().unwrap();
        assert_eq!(report.operations[1].status, "UPDATE_ROLLBACK_COMPLETE", "{report:#?}");
    }
}

#[test]
fn a_scenario_spares_the_log_router() {
    let both = "{Name: logs, FirelensConfiguration: {Type: fluentbit}}, {Name: app}";
    let [template, _] = on_both_protocols(&SHOP.replace("{Image: 'web:v1'}", both));
    let report =
        Rehearsal { scenario: scenario("crash-loop"), ..rehearsal(&template) }.run().unwrap();
    let reason = failure(&report.operations[0]).reason.as_ref().unwrap();
    assert!(reason.contains("container app"), "{reason}");
}

#[test]
fn a_provider_from_outside_the_template_is_noted() {
    let strategy = "CapacityProviderStrategy: [{CapacityProvider: !ImportValue fleet}]";
    let [template, _] = on_both_protocols(&SHOP.replace("SoakSeconds: 20", strategy));
    let report = Rehearsal { scenario: scenario("no-container-instances"), ..rehearsal(&template) }
        .run()
        .unwrap();
    assert!(report.notes.concat().contains("taken to have no managed scaling"), "{report:#?}");
}
