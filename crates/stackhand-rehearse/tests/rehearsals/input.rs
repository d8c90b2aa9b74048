//! Placeholders, property errors, and templates that cannot be rehearsed.

use stackhand_rehearse::{Rehearsal, Source};

use crate::{SHOP, failure, on_both_protocols, rehearsal, scenario, values};

fn refusal(rehearsal: Rehearsal) -> String {
    rehearsal.run().unwrap_err().to_string()
}

#[test]
fn placeholders_cause_no_property_errors() {
    let template = "
Parameters:
  Subnets: {Type: 'List<AWS::EC2::Subnet::Id>'}
  Count: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /web/count}
  Stages: {Type: 'AWS::SSM::Parameter::Value<List<String>>', Default: /web/stages}
Resources:
  Network: {Type: 'AWS::CloudFormation::Stack', Properties: {Parameters: {Group: !Ref Group}}}
  Group: {Type: 'AWS::ElasticLoadBalancingV2::TargetGroup', Properties: {TargetType: !ImportValue type}}
  Role: {Type: 'AWS::IAM::Role'}
  Main:
    Type: CLUSTER
    Properties:
      TOKEN
      ClusterName: !Sub '${Network.Outputs.Name}-cluster'
      CapacityProviders: !Split [',', !ImportValue 'shared:providers']
      ClusterSettings: [{Name: containerInsights, Value: !ImportValue insights}]
  Web:
    Type: SERVICE
    Properties:
      TOKEN
      Cluster: !GetAtt Main.Arn
      ServiceName: !Select [4, !Split [':', !ImportValue name]]
      TaskDefinition: '{{resolve:ssm:/web/task-definition}}'
      DesiredCount: !Ref Count
      LaunchType: !ImportValue launch-type
      EnableExecuteCommand: !GetAtt Network.Outputs.Debug
      StabilizationTimeoutSeconds: '{{resolve:ssm:/web/patience}}'
      DeploymentConfiguration:
        DeploymentCircuitBreaker: {Enable: !ImportValue breaker, Rollback: true}
        LifecycleHooks: [{LifecycleStages: !Ref Stages, HookTargetArn: !ImportValue hook, RoleArn: !GetAtt Role.Arn}]
      LoadBalancers: [{TargetGroupArn: !Ref Group, ContainerName: web, ContainerPort: !ImportValue port}]
      NetworkConfiguration:
        AwsvpcConfiguration: {Subnets: !Ref Subnets, SecurityGroups: !Split [',', !GetAtt Network.Outputs.Groups]}
      Tags: [{Key: zone, Value: !Select [0, !GetAZs '']}, {Key: role, Value: !GetAtt Role.Arn}]";
    for template in on_both_protocols(template) {
        let report = rehearsal(&template).run().unwrap();
        assert!(report.succeeded, "{report:#?}");
        for note in [
            "t.yaml:24: only AWS knows the value of DesiredCount, so it is left out",
            "t.yaml:31: only AWS knows the value of ContainerPort, so 80 stands in",
        ] {
            assert!(report.notes.iter().any(|given| given == note), "{:#?}", report.notes);
        }
    }
}

#[test]
fn a_property_error_fails_the_stack_and_points_to_its_line() {
    let nested = "LoadBalancers:\n        - ContainerName: web\n          ContainerPort: http";
    for (bad, evidence, line) in
        [("DesiredCuont: 2", "DesiredCount?", 8), (nested, "ContainerPort", 10)]
    {
        for template in on_both_protocols(&SHOP.replace("DesiredCount: 2", bad)) {
            let report = rehearsal(&template).run().unwrap();
            let failure = failure(&report.operations[0]);
            assert!(failure.reason.as_ref().unwrap().contains(evidence), "{failure:?}");
            assert_eq!(failure.location, Some(format!("t.yaml:{line}")));
            assert_eq!(report.operations[0].status, "ROLLBACK_COMPLETE");
        }
    }
}

#[test]
fn native_types_are_checked_but_run_only_on_request() {
    let template = SHOP
        .replace("SERVICE", "AWS::ECS::Service")
        .replace("CLUSTER", "AWS::ECS::Cluster")
        .replace("TOKEN", "");
    let checked = rehearsal(&template).run().unwrap();
    assert!(checked.succeeded && checked.notes[0].contains("pass --native"), "{checked:#?}");
    let idle = template.replace("{Image: 'web:v1'}", "{Name: web, Essential: false}");
    let refused = rehearsal(&idle).run().unwrap();
    assert!(!refused.succeeded && refused.refusals[0].reason.ends_with("must be Essential"));
    assert_eq!(
        refusal(Rehearsal { scenario: scenario("crash-loop"), ..rehearsal(&template) }),
        "t.yaml:12: nothing to rehearse: Main is an AWS::ECS::Cluster; pass --native to rehearse it as ours"
    );
    let report = Rehearsal { native: true, ..rehearsal(&template) }.run().unwrap();
    let complete = report.operations[0]
        .events
        .iter()
        .filter(|event| event.status == "CREATE_COMPLETE" && event.context_bytes.is_some());
    assert_eq!(
        complete.map(|event| event.logical_id.as_str()).collect::<Vec<_>>(),
        ["Main", "Web"]
    );
}

#[test]
fn what_cloudformation_would_refuse_is_bad_input() {
    let [custom, registry] = on_both_protocols(SHOP);
    for timeout in ["0", "3601", "1h"] {
        let template = format!("{custom}      ServiceTimeout: {timeout}");
        assert_eq!(
            refusal(rehearsal(&template)),
            "t.yaml:17: ServiceTimeout must be 1 to 3600 seconds"
        );
    }
    assert_eq!(
        refusal(rehearsal(&format!("{custom}      Fn::Transform: {{Name: Mine}}"))),
        "t.yaml:14: only AWS knows the properties of Main; rehearse the expanded template"
    );
    assert!(
        refusal(rehearsal("Resources: {A: {Type: AWS::S3::Bucket}}"))
            .starts_with("t.yaml: nothing to rehearse")
    );
    assert_eq!(
        refusal(rehearsal(&custom.replace("ServiceToken: !ImportValue token", ""))),
        "t.yaml:12: Main has no ServiceToken, which every Custom:: resource needs"
    );
    assert_eq!(
        refusal(rehearsal(&registry.replace("ECS::Service", "ECS::Servcie"))),
        "t.yaml:2: unknown type Stackhand::ECS::Servcie; did you mean Stackhand::ECS::Service?"
    );
    assert_eq!(
        refusal(rehearsal(&format!("{custom}Outputs: {{A: {{Value: !GetAtt Web.Arn}}}}"))),
        "t.yaml:17: Web has no attribute Arn, only ServiceArn and Name"
    );
    assert_eq!(
        refusal(Rehearsal {
            parameters: values("Imgae=b"),
            ..rehearsal(&format!("{custom}Parameters: {{Image: {{Type: String, Default: a}}}}"))
        }),
        "t.yaml:17: no parameter is named Imgae; did you mean Image?"
    );
    assert_eq!(
        refusal(Rehearsal {
            update_to: Some(Source::new("next.yaml", registry)),
            ..rehearsal(&custom)
        }),
        "next.yaml:12: an update cannot change the type of Main from Custom::EcsCluster to Stackhand::ECS::Cluster; give it a new name"
    );
}

#[test]
fn the_test_kits_own_secret_is_ordinary_text_in_a_template() {
    let named = SHOP.replace("DesiredCount: 2", "ServiceName: keep-secrets-api");
    for template in on_both_protocols(&named) {
        assert!(Rehearsal { delete: true, ..rehearsal(&template) }.run().unwrap().succeeded);
    }
}

#[test]
fn a_pattern_that_backtracks_is_left_to_cloudformation() {
    let [_, template] = on_both_protocols(SHOP);
    let declared = r"Parameters: {Word: {Type: String, AllowedPattern: '(a|a|aa)*\1(?=b)'}}";
    let report = Rehearsal {
        parameters: values(&format!("Word={}", "a".repeat(80))),
        ..rehearsal(&format!("{template}{declared}"))
    };
    let notes = report.run().unwrap().notes;
    assert!(
        notes[0].starts_with("t.yaml:17: the AllowedPattern of Word is too costly"),
        "{notes:?}"
    );
}

#[test]
fn the_region_reaches_mappings_and_arns_and_the_stack_id_ends_in_a_uuid() {
    let template = "
Mappings: {Counts: {cn-north-1: {Web: 1}}}
Resources:
  Web:
    Type: Stackhand::ECS::Service
    Properties:
      TaskDefinition: 'web:1'
      DesiredCount: !FindInMap [Counts, !Ref 'AWS::Region', Web]
  Echo:
    Type: Stackhand::ECS::Service
    Properties:
      TaskDefinition: 'web:1'
      ServiceName: !Join
        - _
        - - !Select [1, !Split [':', !Ref Web]]
          - !Select [3, !Split [':', !Ref Web]]
          - !Select [4, !Split ['-', !Select [2, !Split ['/', !Ref 'AWS::StackId']]]]
          - '!'";
    let report =
        Rehearsal { region: Some("cn-north-1".into()), ..rehearsal(template) }.run().unwrap();
    let reason = failure(&report.operations[0]).reason.as_ref().unwrap();
    let suffix = reason.split_once("aws-cn_cn-north-1_").unwrap().1.split_once("_!").unwrap().0;
    assert!(suffix.len() == 12 && u64::from_str_radix(suffix, 16).is_ok(), "{reason}");
    assert_eq!(
        refusal(Rehearsal { region: Some("eu-west-1".into()), ..rehearsal(template) }),
        "t.yaml:8: Mappings/Counts has no key eu-west-1"
    );
    assert_eq!(
        refusal(Rehearsal { region: Some("Ireland".into()), ..rehearsal(template) }),
        r#""Ireland": expected a region such as eu-west-1"#
    );
}

#[test]
fn a_loop_that_makes_nothing_of_ecs_is_passed_over() {
    let template = "\
Transform: AWS::LanguageExtensions
Resources:
  Fn::ForEach::Queues: [N, [A], {'Queue${N}': {Type: AWS::SQS::Queue}}]
  Web: {Type: Stackhand::ECS::Service, DependsOn: QueueA, Properties: {TaskDefinition: 'web:1'}}
Outputs:
  Fn::ForEach::Urls: [N, [A], {'Url${N}': {Value: a}}]";
    let report = rehearsal(template).run().unwrap();
    assert!(report.succeeded, "{report:#?}");
    assert_eq!(report.notes[0], "t.yaml:3: Fn::ForEach::Queues is not simulated");
}

#[test]
fn nothing_to_rehearse_names_the_condition_or_the_nested_stack() {
    let conditional = "\
Conditions: {Live: !Equals [!Ref 'AWS::AccountId', '111122223333']}
Resources:
  Web: {Type: Stackhand::ECS::Service, Condition: Live}";
    let nested = "Resources:\n  App: {Type: AWS::CloudFormation::Stack}";
    for (template, why) in
        [(conditional, "Web's condition Live is taken to be false"), (nested, "App is a nested")]
    {
        let error = rehearsal(template).run().unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}
