//! Which values are asked for, and the forms in which they come.

use stackhand_rehearse::{Error, Parameters, Rehearsal, Report, Source};

use crate::{failure, rehearsal, scenario, values};

const TEMPLATE: &str = "\
Parameters:
  Image: {Type: String}
  Count: {Type: Number, Default: 1}
  Stage: {Type: String}
  Size: {Type: String}
Conditions:
  IsProd: !Equals [!Ref Stage, prod]
  Never: !And [!Condition IsProd, !Equals [a, b]]
Resources:
  Alarm: {Type: AWS::CloudWatch::Alarm, Condition: IsProd}
  Task:
    Type: AWS::ECS::TaskDefinition
    Properties: {Family: !Ref Stage, ContainerDefinitions: [{Name: web, Image: !Ref Image}]}
  Web:
    Type: Custom::EcsService
    Properties:
      ServiceToken: !Ref Stage
      Cluster: {'Fn::ImportValue': !Sub '${Stage}-cluster'}
      TaskDefinition: !Ref Task
      DesiredCount: !If [Never, !Ref Size, !Ref Count]
Outputs: {Alarm: {Value: !Ref Alarm}}
";

fn update_from(file: &str) -> Result<Report, Error> {
    let values = Parameters::read(&Source::new("next", file))?;
    Rehearsal {
        update_parameters: Some(values),
        scenario: scenario("image-missing"),
        ..rehearsal(TEMPLATE)
    }
    .run()
}

#[test]
fn a_value_that_decides_nothing_of_ours_is_not_asked_for() {
    let report = rehearsal(TEMPLATE).run().unwrap();
    assert!(report.succeeded);
    assert_eq!(
        report.notes,
        ["t.yaml:2: no value is given for Image, Stage, Size, so a placeholder stands in"]
    );
}

#[test]
fn a_value_that_decides_a_property_or_an_existence_is_asked_for() {
    for (old, new, expected) in [
        (
            "!Ref Count]",
            "!Ref Size]",
            "5: parameter Size has no value: pass --parameter Size=VALUE",
        ),
        ("[Never,", "[IsProd,", "4: parameter Stage has no value: pass --parameter Stage=VALUE"),
        (
            "EcsService\n",
            "EcsService\n    Condition: IsProd\n",
            "4: parameter Stage has no value: pass --parameter Stage=VALUE",
        ),
    ] {
        let error = rehearsal(&TEMPLATE.replace(old, new)).run().unwrap_err();
        assert_eq!(error.to_string(), format!("t.yaml:{expected}"));
    }
}

#[test]
fn every_form_of_file_gives_the_same_value() {
    let entry = r#"{"ParameterKey": "Image", "ParameterValue": "shop:a=b,c"}"#;
    for file in [
        &format!(
            "[\r\n\t{entry},\r\n\t{{\"ParameterKey\": \"Count\", \"UsePreviousValue\": true}}]"
        ),
        &format!(r#"{{"StackName": "shop", "Parameters": [{entry}]}}"#),
        &format!(r#"{{"Stacks": [{{"Parameters": [{entry}]}}]}}"#),
        r#"["Image=shop:a=b,c", "Elsewhere=1"]"#,
        r#"{"Parameters": {"Image": "shop:a=b,c", "Count": 1}, "Tags": {"Team": "web"}}"#,
        "- ParameterKey: Image\n  ParameterValue: shop:a=b,c",
        "Image: ['shop:a=b', c]",
        "# The release\n\nCount=1\nImage = \"shop:a=b,c\" \n",
        r"ParameterKey=Image,ParameterValue=shop:a=b\,c",
    ] {
        let report = update_from(file).unwrap();
        let reason = failure(&report.operations[1]).reason.as_ref().unwrap();
        assert!(reason.contains("shop:a=b,c: not found"), "{file}: {reason}");
    }
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    for (file, expected) in [
        (" \n", "1: the file is empty"),
        ("Count=1\nCount=2", "2: Count is given twice, first on line 1"),
        ("Count=1\nImgae=a", "2: no parameter is named Imgae; did you mean Image?"),
        ("Count=1\nImage", "2: expected KEY=VALUE"),
        ("Count=1 Image=a", "1: more follows this value"),
        ("[\n{\"ParameterKey\": \"Image\"}]", "2: Image has no ParameterValue"),
        ("- ParameterKey: Image\n  ParameterVlaue: a", "2: unknown key ParameterVlaue; did you"),
        ("[\"Count=1\",\n]", "2: not valid JSON: trailing comma"),
        ("Image:\n", "1: a value is missing"),
        (TEMPLATE, "9: this is a template"),
    ] {
        let error = update_from(file).unwrap_err().to_string();
        assert!(error.starts_with(&format!("next:{expected}")), "{error}");
    }
}

#[test]
fn an_update_keeps_the_values_that_it_does_not_give() {
    let next = Source::new("next.yaml", TEMPLATE.replace("Default: 1", "Default: -1"));
    let update = |argument: &str| {
        let update = Rehearsal {
            parameters: values("Image=shop:1"),
            update_to: Some(next.clone()),
            ..rehearsal(TEMPLATE)
        };
        Rehearsal { update_parameters: Some(Parameters::parse(argument).unwrap()), ..update }
            .run()
            .unwrap()
    };
    let kept = update("ParameterKey=Count,UsePreviousValue=true");
    assert_eq!(kept.notes[0], "next.yaml:1: the update changes no resource");
    assert!(!update("Size=1").succeeded, "the new default applies");
}

#[test]
fn two_pairs_in_one_argument_are_refused() {
    let both = "ParameterKey=A,ParameterValue=1 ParameterKey=B,ParameterValue=2";
    let error = Parameters::parse(both).unwrap_err().to_string();
    assert!(error.contains("repeat the option"), "{error}");
}
