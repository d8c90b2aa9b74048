//! No part of a `NoEcho` value shows in a report or an error.

use stackhand_rehearse::{Parameters, Rehearsal, Source};

use crate::{failure, rehearsal, scenario, values};

/// Each is made of words that no message has.
const SECRETS: [&str; 6] = [
    "zqj",
    "zqjx\"vkwz'jqxz",
    "zqjx\\vkwz\njqxz é",
    "ZQJX:vkwz,jqxz",
    "zqjxvkwz-jqxzzqjx-vkwzjqxz-zqjxvkwz-jqxzzqjx-vkwzjqxz-zqjxvkwz-jqxzzqjx-vkwzjqxz-zqjxvkwz",
    "7391",
];

fn template(service: &str, container: &str) -> String {
    format!(
        "\
Parameters: {{Key: {{Type: String, NoEcho: true}}}}
Mappings: {{Sizes: {{small: {{Count: 1}}}}}}
Resources:
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties: {{ContainerDefinitions: [{{{container}}}]}}
  Web:
    Type: Custom::EcsService
    Properties:
      ServiceToken: !ImportValue token
      TaskDefinition: !Ref Task
      {service}"
    )
}

fn with_secret(template: &str, secret: &str) -> Rehearsal {
    Rehearsal {
        parameters: values(&serde_json::json!({ "Key": secret }).to_string()),
        ..rehearsal(template)
    }
}

#[test]
fn no_use_of_a_value_shows_any_of_it() {
    let plain = "Name: web, Image: web";
    for (service, container) in [
        ("DesiredCount: !Ref Key", plain),
        ("LaunchType: !Select [0, !Split [':', !Ref Key]]", plain),
        ("Tags: [!Sub 'url=${Key}']", plain),
        ("Tags: [!Base64 {Ref: Key}]", plain),
        ("DesiredCount: !FindInMap [Sizes, !Ref Key, Count]", plain),
        ("DesiredCount: !Select [!Ref Key, [1]]", plain),
        ("Cluster: {'Fn::ImportValue': !Ref Key}", plain),
        ("Cluster: {Ref: !Ref Key}", plain),
        ("ServiceName: !Ref Key", "Name: !Ref Key, Image: !Sub 'user:${Key}@host/web'"),
        ("LoadBalancers: [{ContainerName: wbe, ContainerPort: 80}]", "Name: !Ref Key"),
    ] {
        for secret in SECRETS {
            let rehearsal = with_secret(&template(service, container), secret);
            let name = if container.contains("@host") { "image-missing" } else { "healthy" };
            let said = format!("{:?}", Rehearsal { scenario: scenario(name), ..rehearsal }.run());
            let parts = ["zqj", "vkw", "jqx", "7391", "enfq"];
            assert!(!parts.iter().any(|part| said.to_lowercase().contains(part)), "{said}");
        }
    }
}

#[test]
fn a_value_is_still_checked_and_still_decides() {
    let run = |service, secret| with_secret(&template(service, "Name: web"), secret).run();
    assert!(run("DesiredCount: !Ref Key", "2").unwrap().succeeded);
    for service in ["DesiredCount: !Ref Key", "Tags: [!Sub 'url=${Key}']"] {
        let report = run(service, "two").unwrap();
        assert_eq!(failure(&report.operations[0]).location.as_deref(), Some("t.yaml:12"));
    }
    let lookup = "DesiredCount: !FindInMap [Sizes, !Ref Key, Count]";
    assert!(run(lookup, "small").unwrap().succeeded);
    let error = run(lookup, "smal").unwrap_err().to_string();
    assert!(error.starts_with("t.yaml:12: this fails with the value of a NoEcho"), "{error}");

    let choice = "DesiredCount: !If [Blank, -1, 1]\nConditions: {Blank: !Equals [!Ref Key, '']}";
    assert!(run(choice, "set").unwrap().succeeded && !run(choice, "").unwrap().succeeded);
}

#[test]
fn only_a_new_value_makes_a_deployment() {
    let template = template("", "Name: web, Environment: [{Name: A, Value: !Ref Key}]");
    for (argument, status) in
        [("Key=old", "UPDATE_COMPLETE"), ("Key=new", "UPDATE_ROLLBACK_COMPLETE")]
    {
        let update = Rehearsal {
            update_parameters: Some(values(argument)),
            ..with_secret(&template, "old")
        };
        let report = Rehearsal { scenario: scenario("crash-loop"), ..update }.run().unwrap();
        assert_eq!(report.operations[1].status, status);
    }
}

#[test]
fn no_note_or_error_about_how_a_value_is_written_quotes_it() {
    let template = template("", "Name: web");
    let defaulted = template.replace("NoEcho: true", "NoEcho: true, Default: 7_391");
    let file = Parameters::read(&Source::new("p", "Key: 7_391")).unwrap();
    for rehearsal in [rehearsal(&defaulted), Rehearsal { parameters: file, ..rehearsal(&template) }]
    {
        let notes = rehearsal.run().unwrap().notes.concat();
        assert!(notes.contains("put it in quotes") && !notes.contains("391"), "{notes}");
    }
    for argument in ["Key:zqj", "Key:zqj=x", "[\"Key=a\", \"zqj x=\"]"] {
        assert!(!Parameters::parse(argument).unwrap_err().to_string().contains("zqj"));
    }
}

#[test]
fn no_piece_shows_through_a_rule_or_a_slip_in_quoting() {
    for (rules, file) in [
        (", Default: a,zqj", "Key=a"),
        (", Default: 7_391, Default: b", "Key=a"),
        (", AllowedValues: [zqj, b]", "Key=zqj,c"),
        (", AllowedValues: [7391.10]", "Key=7391.1"),
        ("", "- {ParameterKey: Key, ParameterValue: a,zqj}"),
        ("", "Parameters: {Key: a,zqj}"),
        ("", "Key=abc\nzqj=="),
    ] {
        let template = template("", "Name: web").replace("true", &format!("true{rules}"));
        let report = Parameters::read(&Source::new("p", file))
            .and_then(|parameters| Rehearsal { parameters, ..rehearsal(&template) }.run());
        let said = report.map_or_else(|error| error.to_string(), |it| it.notes.concat());
        assert!(!said.is_empty() && !said.contains("zqj") && !said.contains("391"), "{said}");
    }
}

#[test]
fn a_value_is_secret_in_both_templates_if_it_is_in_one() {
    let hidden = template("DesiredCount: !Ref Key", "Name: web");
    let open = hidden.replace(", NoEcho: true", "");
    for (first, second) in [(&hidden, &open), (&open, &hidden)] {
        let update_to = Some(Source::new("next.yaml", second.replace("String", "Number")));
        let error = Rehearsal { update_to, ..with_secret(first, "zqj") }.run().unwrap_err();
        assert_eq!(error.to_string(), "next.yaml:1: parameter Key must be a number");
    }
}
