//! What ECS is certain to refuse, and what is not certain.

use stackhand_rehearse::{Rehearsal, Report, Source};

use crate::{failure, rehearsal, story};

const SOUND: &str = "\
Conditions: {Odd: !Equals ['{{resolve:ssm:/odd}}', a]}
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      Cpu: 512
      Memory: 1024
      ContainerDefinitions:
        - {Name: logs, Image: fluent, PortMappings: [{ContainerPort: 24224}]}
        - {Name: app, Image: shop, PortMappings: [{ContainerPort: 3000}]}
  Group: {Type: AWS::ElasticLoadBalancingV2::TargetGroup, Properties: {TargetType: ip}}
  Rule: {Type: AWS::ElasticLoadBalancingV2::ListenerRule, Properties: {Forward: !Ref Group}}
  Web:
    Type: Stackhand::ECS::Service
    DependsOn: Rule
    Properties:
      TaskDefinition: !Ref Task
      LaunchType: FARGATE
      SoakSeconds: 0
      NetworkConfiguration: {AwsvpcConfiguration: {Subnets: [subnet-1]}}
      LoadBalancers:
        - ContainerName: app
          ContainerPort: 3000
          TargetGroupArn: !Ref Group
";
const NETWORK: &str = "NetworkConfiguration: {AwsvpcConfiguration: {Subnets: [subnet-1]}}";

fn edited(edits: &[(&str, &str)]) -> String {
    edits.iter().fold(SOUND.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replacen(old, new, 1)
    })
}

fn refusals(report: &Report) -> Vec<String> {
    report.refusals.iter().map(|it| format!("{}: {}", it.location, it.reason)).collect()
}

#[test]
fn every_mistake_is_reported_at_once_and_the_stack_fails_at_the_first() {
    let template = edited(&[
        ("Memory: 1024", "Memory: 512"),
        ("{TargetType: ip}", "{}"),
        ("Forward: !Ref Group", "Forward: elsewhere"),
        (NETWORK, ""),
        ("ContainerName: app", "ContainerName: apl"),
        ("  ContainerPort: 3000", "  ContainerPort: 80"),
    ]);
    let report = rehearsal(&template).run().unwrap();
    assert_eq!(
        refusals(&report),
        [
            "t.yaml:9: Memory 512 is not a Fargate size with Cpu 512; use 1024 to 4096 in steps of 1024",
            "t.yaml:13: target group Group has TargetType instance by default, but NetworkMode awsvpc needs ip",
            "t.yaml:18: Task has NetworkMode awsvpc, which needs a NetworkConfiguration with an AwsvpcConfiguration",
            "t.yaml:24: Task has no container named apl; did you mean app?",
            "t.yaml:25: Task has no ContainerPort 80 in its PortMappings, only 24224, 3000",
            "t.yaml:26: target group Group has no load balancer, since no listener or listener rule forwards to it",
        ]
    );
    assert_eq!(
        story(&report.operations[0])[1..],
        ["Task CREATE_FAILED", "demo ROLLBACK_IN_PROGRESS", "demo ROLLBACK_COMPLETE"]
    );
}

#[test]
fn a_slip_that_would_switch_the_checks_off_is_refused() {
    for slip in ["ContainerDefinition", "containerDefinitions"] {
        let report = rehearsal(&edited(&[("ContainerDefinitions", slip)])).run().unwrap();
        let expected = format!("unknown property {slip}; did you mean ContainerDefinitions?");
        assert!(
            !report.succeeded && refusals(&report)[0].ends_with(&expected),
            "{:?}",
            refusals(&report)
        );
    }
    for (right, slip) in [
        ("AWS::ECS::TaskDefinition", "AWS::ECS::Taskdefinition"),
        ("AWS::ECS::Service", "AWS::Ecs::Service"),
        ("AWS::ECS::Service", "AWS::ECS::Servce"),
        ("AWS::ECS::TaskDefinition", "AWS::ECS::TaskDefintion"),
    ] {
        let template = edited(&[("Stackhand::", "AWS::"), (right, slip)]);
        let error = rehearsal(&template).run().unwrap_err().to_string();
        assert!(error.ends_with(&format!("unknown type {slip}; did you mean {right}?")), "{error}");
    }
    for real in ["EKS::Cluster", "ECS::TaskSet", "ECS::DaemonTaskDefinition", "ECS::Daemon"] {
        let other = format!("Resources:\n  Other: {{Type: AWS::{real}}}");
        assert!(rehearsal(&edited(&[("Resources:", &other)])).run().unwrap().succeeded);
    }
}

#[test]
fn each_mistake_fails_an_update_too() {
    let no_requirement = ("RequiresCompatibilities: [FARGATE]", "");
    let on_ec2 = ("LaunchType: FARGATE", "");
    let bridge = ("NetworkMode: awsvpc", "");
    for (edits, expected) in [
        (&[("Cpu: 512", "Cpu: 300")][..], "8: Cpu 300 is not a Fargate size"),
        (&[("Cpu: 512", "Cpu: 2 vCPU")], "9: Memory 1024 is not a Fargate size with Cpu 2 vCPU"),
        (&[("Cpu: 512", "Cpu: “512”")], "8: Cpu “512” is not a Fargate size"),
        (&[("Memory: 1024", "Memory: 1G")], "9: Memory 1G is not a Fargate size"),
        (&[("Cpu: 512", "")], "5: Fargate needs a task-level Cpu"),
        (&[no_requirement, ("Memory: 1024", "Memory: 9GB")], "9: in Task, Memory 9GB is not"),
        (&[("{Name: app", "{Name: api")], "24: Task has no container named app"),
        (
            &[("  ContainerPort: 3000", "  ContainerPort: 24224")],
            "25: container app of Task has no",
        ),
        (&[("Port: 3000}", "Port: 3000, HostPort: 80}")], "12: HostPort 80 must equal"),
        (&[("TargetType: ip", "TargetType: instance")], "13: target group Group has TargetType"),
        (
            &[no_requirement, on_ec2, bridge, (NETWORK, "")],
            "13: target group Group has TargetType ip",
        ),
        (
            &[no_requirement, on_ec2, bridge, ("TargetType: ip", "TargetType: instance")],
            "22: NetworkConfiguration needs NetworkMode awsvpc, but Task has bridge",
        ),
        (
            &[
                ("TargetType: ip", "TargetType: ip, Port: 81"),
                ("DependsOn: Rule", ""),
                ("Rule, ", "Rule, DependsOn: Web, "),
            ],
            "26: target group Group has no load balancer, since its listener Rule waits for Web",
        ),
    ] {
        let report =
            Rehearsal { update_to: Some(Source::new("next", edited(edits))), ..rehearsal(SOUND) }
                .run()
                .unwrap();
        let [refusal] = &refusals(&report)[..] else {
            panic!("{expected}: {:?}", refusals(&report))
        };
        assert!(refusal.starts_with(&format!("next:{expected}")), "{refusal}");
        assert_eq!(failure(&report.operations[1]).status, "UPDATE_FAILED");
        assert_eq!(report.operations[1].status, "UPDATE_ROLLBACK_COMPLETE");
    }
}

#[test]
fn a_placeholder_or_a_guess_decides_nothing() {
    for edits in [
        &[("Cpu: 512", "Cpu: .5 vcpu"), ("Memory: 1024", "Memory: 3 GB")][..],
        &[("Cpu: 512", "Cpu: !ImportValue cpu"), ("Memory: 1024", "Memory: 30720")],
        &[("Memory: 1024", "Memory: !If [Odd, 1024, 1]")],
        &[("{Name: app", "{Name: !ImportValue name")],
        &[("ContainerName: app", "ContainerName: !ImportValue name")],
        &[("{ContainerPort: 3000}", "{ContainerPortRange: 2000-4000}")],
        &[("{ContainerPort: 3000}", "!If [Odd, {ContainerPort: 3000}, !Ref 'AWS::NoValue']")],
        &[("NetworkMode: awsvpc", "NetworkMode: !ImportValue mode")],
        &[("TargetType: ip", "TargetType: !ImportValue type")],
        &[("!Ref Task", "!ImportValue task"), ("ContainerName: app", "ContainerName: any")],
        &[("TargetType: ip", "TargetType: !Select [!ImportValue index, [instance, ip]]")],
        &[("Rule, ", "Rule, Condition: Odd, ")],
        &[("AWS::ElasticLoadBalancingV2::ListenerRule", "Custom::Routing")],
    ] {
        let report = rehearsal(&edited(edits)).run().unwrap();
        assert!(report.succeeded, "{edits:?}: {:?}", refusals(&report));
    }
}

#[test]
fn a_listener_that_the_service_does_not_wait_for_is_noted() {
    let report = rehearsal(&edited(&[("DependsOn: Rule", "")])).run().unwrap();
    assert!(report.succeeded && report.notes[1].ends_with("add DependsOn: Rule"), "{report:#?}");
}

#[test]
fn a_mistake_is_found_through_a_family_a_default_strategy_or_a_plain_service() {
    let by_family = [
        ("Cpu: 512", "Cpu: 512\n      Family: shop"),
        ("!Ref Task", "shop"),
        ("DependsOn: Rule", "DependsOn: [Rule, Task]"),
        (NETWORK, ""),
    ];
    let cluster = "Resources:\n  Main: {Type: AWS::ECS::Cluster, Properties: \
                   {DefaultCapacityProviderStrategy: [{CapacityProvider: FARGATE}]}}";
    let by_default = [
        ("Resources:", cluster),
        ("RequiresCompatibilities: [FARGATE]", ""),
        ("LaunchType: FARGATE", "Cluster: !Ref Main"),
        ("Cpu: 512", "Cpu: 300"),
    ];
    let ours = "Resources:\n  Main: {Type: Stackhand::ECS::Cluster}";
    let plain =
        [("Stackhand::ECS::Service", "AWS::ECS::Service"), ("Resources:", ours), (NETWORK, "")];
    for (edits, expected) in [
        (&by_family[..], "needs a NetworkConfiguration"),
        (&by_default, "Cpu 300 is not a Fargate size"),
        (&plain, "needs a NetworkConfiguration"),
    ] {
        let report = rehearsal(&edited(edits)).run().unwrap();
        let [refusal] = &refusals(&report)[..] else { panic!("{report:#?}") };
        assert!(!report.succeeded && refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_service_that_cannot_be_checked_is_noted() {
    let guessed = [("Odd: !Equals [", "Odd: !Not [!Equals ["), ("a]}", "a]]}")];
    let guessed = [guessed[0], guessed[1], ("DependsOn: Rule", "Condition: Odd"), (NETWORK, "")];
    let rewritten = [("Resources:", "Transform: Count\nResources:"), (NETWORK, "")];
    for (edits, why) in [(&guessed[..], "its condition is a guess"), (&rewritten, "a macro")] {
        let report = rehearsal(&edited(edits)).run().unwrap();
        let note = format!("Web is not checked for what ECS would refuse, since {why}");
        assert!(report.succeeded && report.notes.concat().contains(&note), "{report:#?}");
    }
}

#[test]
fn a_made_up_account_or_stack_name_decides_nothing() {
    let odd = "'{{resolve:ssm:/odd}}'";
    let conditional = ("Rule, ", "Rule, Condition: Odd, ");
    let select = ("Image: shop", "Image: !Select [1, !Split ['-', !Ref 'AWS::StackName']]");
    let mapped = [
        ("Resources:", "Mappings: {Env: {prod: {Image: a}}}\nResources:"),
        ("Image: shop", "Image: !FindInMap [Env, !Ref 'AWS::StackName', Image]"),
    ];
    for edits in [
        &[(odd, "!Ref 'AWS::AccountId'"), conditional][..],
        &[(odd, "!Ref 'AWS::StackName'"), conditional],
        &[select],
        &mapped,
    ] {
        assert!(rehearsal(&edited(edits)).run().unwrap().succeeded, "{edits:?}");
    }
    for edits in [&[select][..], &mapped] {
        assert!(
            Rehearsal { stack_name: Some("shop".into()), ..rehearsal(&edited(edits)) }
                .run()
                .is_err(),
            "{edits:?}"
        );
    }
}
