//! Templates as other tools write them.

use serde_json::json;

use stackhand_rehearse::Rehearsal;

use crate::{rehearsal, values};

const WEB: &str = "
  Web:
    Type: Stackhand::ECS::Service
    Properties:
      TaskDefinition: web:1
";

fn notes(template: &str) -> Vec<String> {
    let report = rehearsal(template).run().unwrap();
    assert!(report.succeeded, "{report:#?}");
    report.notes
}

fn refusal(template: &str) -> String {
    rehearsal(template).run().unwrap_err().to_string()
}

#[test]
fn what_sam_moves_out_of_a_resource_makes_no_cycle() {
    let template = |key: &str| {
        format!(
            "Transform: AWS::Serverless-2016-10-31\nResources:{WEB}
  Work: {{Type: AWS::Serverless::Function, Properties: {{{key}: {{A: !Ref Errors}}}}}}
  Errors: {{Type: AWS::CloudWatch::Alarm, Properties: {{Dimensions: [{{Value: !Ref Work}}]}}}}"
        )
    };
    for key in ["Events", "DeploymentPreference", "EventInvokeConfig"] {
        assert_eq!(notes(&template(key)), [""; 0]);
    }
    assert!(refusal(&template("Environment")).ends_with("Work -> Errors -> Work"));
}

#[test]
fn the_output_of_get_template_is_its_template() {
    let yaml = format!("Resources:{WEB}      DesiredCount: 01\n");
    let web = json!({"Type": "Stackhand::ECS::Service", "Properties": {"TaskDefinition": "web:1"}});
    let wrapped = |body| json!({"TemplateBody": body, "StagesAvailable": ["Original"]}).to_string();
    assert_eq!(notes(&wrapped(json!({"Resources": {"Web": web}}))), [""; 0]);
    assert_eq!(notes(&wrapped(json!({"Resources": {"Web": web}}).to_string().into())), [""; 0]);
    for (output, place) in [
        (format!("- TemplateBody: {}", json!(yaml)), "t.yaml (TemplateBody):6: "),
        (wrapped(json!(yaml)), "t.yaml (TemplateBody):6: "),
        (json!(yaml).to_string(), "t.yaml (TemplateBody):6: "),
        (format!("{yaml}\nSTAGESAVAILABLE\tOriginal\nSTAGESAVAILABLE\tProcessed\n"), "t.yaml:6: "),
    ] {
        assert!(notes(&output)[0].starts_with(place), "{output}");
    }
}

#[test]
fn loops_among_conditions_and_properties_are_passed_over() {
    let template = format!(
        "\
Transform: AWS::LanguageExtensions
Conditions:
  Fn::ForEach::Zones: [Z, [A], {{'Has${{Z}}': !Equals [!Ref Z, A]}}]
Resources:{WEB}
  Queue: {{Type: AWS::SQS::Queue, Condition: HasA}}"
    );
    assert!(notes(&template)[1].contains("condition HasA is not declared"));
    let properties = "{Own: 1, 'Fn::ForEach::Keys': [K, [A], {'${K}': !Ref K}]}";
    let template = format!("Resources:{WEB}  Other: {{Type: A::B::C, Properties: {properties}}}");
    assert!(notes(&template)[0].contains("Fn::ForEach::Keys is not simulated"));
}

#[test]
fn no_guess_decides_an_ecs_resource_in_silence() {
    let template = |rest: &str| {
        format!(
            "\
Conditions:
  Fn::ForEach::Zones: [Z, [A], {{'Has${{Z}}': !Equals [!Ref Z, A]}}]
  Lacks: !Not [!Condition HasA]
  Imported: !Equals [!ImportValue stage, prod]
Resources:{WEB}{rest}"
        )
    };
    for rest in [
        "    Condition: Lacks",
        "      DesiredCount: !If [HasA, -1, 1]",
        "  Api: {Type: AWS::ECS::Service, Condition: HasA}",
    ] {
        assert!(refusal(&template(rest)).contains("depends on HasA"), "{rest}");
    }
    let notes = notes(&template("  Api: {Type: AWS::ECS::Service, Condition: Imported}")).concat();
    assert!(notes.contains("Api's condition Imported is taken to be false"), "{notes}");
}

#[test]
fn the_name_of_a_cluster_or_a_provider_is_not_asked_for() {
    let template = format!(
        "\
Parameters: {{Name: {{Type: String}}, Pool: {{Type: String}}}}
Resources:{WEB}      Cluster: !Sub '${{Name}}-web'
      CapacityProviderStrategy: [{{CapacityProvider: !Ref Pool, Weight: 1}}]
  Main:
    Type: Stackhand::ECS::Cluster
    Properties: {{ClusterName: !Ref Name, CapacityProviders: [!Ref Pool]}}"
    );
    let note = "t.yaml:1: no value is given for Name, Pool, so a placeholder stands in";
    assert_eq!(notes(&template)[0], note);
}

#[test]
fn another_tools_source_gets_the_command_that_makes_it_a_template() {
    for (source, command) in [
        ("Resources: {A: {Type: !Rain::Module a.yaml}}", "`rain pkg t.yaml`"),
        ("Resources: {A: {Type: T, Properties: {B: !Rain::Embed b}}}", "`rain pkg t.yaml`"),
        ("Modules: {A: {Source: a.yaml}}", "`rain pkg t.yaml`"),
        ("service: shop\nprovider: {name: aws}", "`serverless package`"),
        ("Resources: {A: {Type: T, Properties: {B: ${self:service}}}}", "`serverless package`"),
    ] {
        assert!(refusal(source).contains(command), "{}", refusal(source));
    }
}

#[test]
fn several_pairs_in_one_argument_are_never_taken_silently() {
    let template =
        format!("Parameters: {{Tag: {{Type: String}}, Count: {{Type: Number}}}}\nResources:{WEB}");
    let run = |argument| Rehearsal { parameters: values(argument), ..rehearsal(&template) }.run();
    for argument in
        ["Tag=2 Count=3", "Tag=2,Count=3", "Tag=2\tcount=3", "Tag=a b Cuont=3", "Tag=2 'Count=3'"]
    {
        assert!(run(argument).unwrap_err().to_string().contains("repeat the option"), "{argument}");
    }
    assert!(
        stackhand_rehearse::Parameters::parse("Tag=2 ParameterKey=Count,ParameterValue=3").is_err()
    );
    let is_noted = |argument| run(argument).unwrap().notes.concat().contains("another KEY=VALUE");
    assert!(is_noted("Tag=a=1 b=2"));
    assert!(!is_noted("Tag=a=1 -Db=2") && !is_noted("ParameterKey=Tag,ParameterValue=2 Count=3"));
}

#[test]
fn a_days_bake_ends_on_time() {
    let template = |image: &str| {
        let bake = "DeploymentConfiguration: {Strategy: BLUE_GREEN, BakeTimeInMinutes: 1440}";
        format!("Resources:{}      {bake}", WEB.replace("web:1", image))
    };
    let next = stackhand_rehearse::Source::new("next.yaml", template("web:2"));
    let report =
        Rehearsal { update_to: Some(next), ..rehearsal(&template("web:1")) }.run().unwrap();
    let [first, .., last] = &report.operations[1].events[..] else { panic!("{report:#?}") };
    assert!(report.succeeded && (1440..1444).contains(&((last.seconds - first.seconds) / 60)));
}
