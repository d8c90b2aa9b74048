use serde_json::json;

use super::*;

const PRELUDE: &str = "\
Parameters:
  Env: {Type: String, Default: prod, AllowedValues: [prod, test]}
  Zones: {Type: CommaDelimitedList, Default: 'a, b'}
  Stored: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /app/size}
Mappings:
  Sizes: {prod: {Count: 3, Ports: [80, 443]}}
  Regions: {eu-west-1: {Name: ireland}}
Conditions:
  IsTest: !Not [!Condition IsProd]
  IsProd: !Or [!Equals [!Ref Env, prod], !And [!Equals [1, 2], !Equals [a, a]]]
Resources:
  Queue: {Type: AWS::SQS::Queue}
  Debug: {Type: AWS::SQS::Queue, Condition: IsTest}
  Subject:
    Type: Acme::A::B
    Properties:
      V: ";

fn parse(text: &str, given: &[(&str, &str)]) -> Checked<Template> {
    let given = given.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    Template::new(
        crate::document::parse(text, &mut Vec::new())?,
        Vec::new(),
        &Environment::new(Some("shop"), None).unwrap(),
        &given,
    )
}

fn resolved(expression: &str) -> Option<Node> {
    let template = parse(&format!("{PRELUDE}{expression}"), &[]).unwrap();
    let attributes = BTreeMap::from([("Arn".to_owned(), "arn:queue".to_owned())]);
    let made = BTreeMap::from([(
        "Queue".to_owned(),
        Made { id: Value::Text("queue".into()), attributes },
    )]);
    template.properties(template.resources.last().unwrap(), &made).unwrap().0.get("V").cloned()
}

fn refusal(text: &str, given: &[(&str, &str)]) -> String {
    parse(text, given).unwrap_err().locate("t")
}

#[test]
fn functions_give_their_values_in_short_and_long_form() {
    for (expression, expected) in [
        ("!Ref Zones", json!(["a", "b"])),
        ("{Ref: 'AWS::StackName'}", json!("shop")),
        ("!GetAtt Queue.Arn", json!("arn:queue")),
        ("{'Fn::GetAtt': [Queue, Arn]}", json!("arn:queue")),
        (
            "!Sub '${Env}-${Queue}-${Queue.Arn}-${AWS::Region}-${!Kept}'",
            json!("prod-queue-arn:queue-us-east-1-${Kept}"),
        ),
        ("!Sub ['${Env}/${X}', {Env: mine, X: !Ref Env}]", json!("mine/prod")),
        ("!Join ['-', [a, !Ref 'AWS::NoValue', !Ref Env]]", json!("a-prod")),
        ("!Select [1, !Split [':', 'a:b']]", json!("b")),
        ("!Select [1, [!Ref 'AWS::NoValue', b]]", json!("b")),
        ("!Select [2, !GetAZs '']", json!("us-east-1c")),
        ("!FindInMap [Sizes, !Ref Env, Ports]", json!(["80", "443"])),
        ("!FindInMap [Sizes, other, Count, DefaultValue: 1]", json!("1")),
        ("!FindInMap [Regions, !Ref 'AWS::Region', Name]", json!("ireland")),
        ("!If [IsProd, big, !Ref Debug]", json!("big")),
        ("!If [IsTest, !Select [9, [a]], small]", json!("small")),
        ("[a, !If [IsTest, b, !Ref 'AWS::NoValue']]", json!(["a"])),
        ("!Base64 hi", json!("aGk=")),
        ("{'Fn::Length': !Ref Zones}", json!("2")),
        ("{'Fn::ToJsonString': {A: !Ref Env}}", json!(r#"{"A":"prod"}"#)),
        ("{Condition: {Bool: x}}", json!({"Condition": {"Bool": "x"}})),
    ] {
        let node = resolved(expression).unwrap();
        assert_eq!((node.to_json(), node.is_unknown()), (expected, false), "{expression}");
    }
    assert_eq!(resolved("!Ref AWS::NoValue"), None);
}

#[test]
fn what_only_aws_knows_stays_unknown_through_every_function() {
    for expression in [
        "!Ref Stored",
        "!GetAtt Queue.Other",
        "!Sub 'a-${Stored}'",
        "!Join [',', !GetAtt Queue.List]",
        "!Select [5, !Split [',', !ImportValue subnets]]",
        "!Select [1, !Cidr [10.0.0.0/16, 4, 8]]",
        "!FindInMap [Sizes, !Ref Stored, Count]",
        "'{{resolve:ssm:/app/size}}'",
        "!Sub '{{resolve:ssm:/${Env}/size}}'",
        "!Join ['', ['{{resolve:ssm:', !Ref Env, '}}']]",
    ] {
        assert!(resolved(expression).unwrap().is_unknown(), "{expression}");
    }
}

#[test]
fn a_bad_expression_is_refused_with_its_line() {
    for (expression, cause) in [
        ("!Ref Qeueu", "no parameter or resource is named Qeueu"),
        (
            "!Sub '${AWS::Regoin}'",
            "no parameter or resource is named AWS::Regoin; did you mean AWS::Region?",
        ),
        ("!If [IsProd, a, !GetAtt Queues.Arn]", "no resource is named Queues; did you mean Queue?"),
        ("!If [IsPord, a, b]", "no condition is named IsPord; did you mean IsProd?"),
        ("!If [IsProd, a]", "Fn::If takes a list of 3, but has 2"),
        ("!Ref Debug", "Debug is used here, but its Condition is false"),
        ("!Jion [a, [b]]", "unknown function Fn::Jion; did you mean Fn::Join?"),
        ("!ref Queue", "unknown function Fn::ref; did you mean Ref?"),
        ("!Select [2, !Ref Zones]", "Fn::Select asks for index 2 of a list of 2"),
        ("!Sub '${Zones}'", "${Zones} must be a single value, but is a list"),
        ("!Sub '${Env'", "Fn::Sub has a ${ with no }"),
        ("!GetAtt Queue", "Fn::GetAtt takes a resource and an attribute, as in Web.Name"),
        (
            "!FindInMap [Sizes, prod, Cuont]",
            "Mappings/Sizes/prod has no key Cuont; did you mean Count?",
        ),
        (
            "{'Fn::Sub': a, B: c}",
            "Fn::Sub must be the only key of its mapping; check the indentation",
        ),
        ("", "this value is empty, which CloudFormation refuses; give one or remove the key"),
    ] {
        assert_eq!(refusal(&format!("{PRELUDE}{expression}"), &[]), format!("t:17: {cause}"));
    }
}

#[test]
fn a_bad_outline_is_refused_with_its_line() {
    for (text, expected) in [
        ("hello", "t:1: a template must be a mapping, but is a single value"),
        ("Description: x", "t:1: the template has no Resources section"),
        ("Description: x\nResorces: {}", "t:2: unknown section Resorces; did you mean Resources?"),
        ("Resources:\n  A: {Properties: {}}", "t:2: A has no Type"),
        (
            "Resources:\n  A:\n    Type: T\n    Cluster: x",
            "t:4: unknown resource attribute Cluster",
        ),
        ("Resources:\n  A: {Type: T, DependsOn: [Nothing]}", "t:2: no resource is named Nothing"),
        (
            "Resources:\n  A: {Type: T}\nOutputs:\n  O: {Value: !Ref Nothing}",
            "t:4: no parameter or resource is named Nothing",
        ),
        (
            "Resources:\n  Fn::ForEach::X: [N, [a], {'Web${N}': {Type: AWS::ECS::Service}}]",
            "t:2: Fn::ForEach::X in Resources is not simulated; rehearse the expanded template",
        ),
        (
            "Resources:\n  A: {Type: T, DependsOn: B}\n  B: {Type: T, DependsOn: C}\n  C: {Type: T, Properties: {P: !Ref B}}",
            "t:3: circular dependency: B -> C -> B",
        ),
        (
            "Conditions:\n  A: !Not [!Condition B]\n  B: !Condition A\nResources: {}",
            "t:3: circular conditions: A -> B -> A",
        ),
        (
            "Conditions:\n  C: !Equals [!Ref A, x]\nResources: {A: {Type: T}}",
            "t:2: condition C cannot depend on the resource A",
        ),
    ] {
        assert_eq!(refusal(text, &[]), expected);
    }
}

#[test]
fn parameters_are_held_to_their_constraints() {
    for (declaration, value, rule) in [
        ("Type: String, AllowedValues: [a, b]", "c", r#"be one of a, b, but is "c""#),
        (
            "Type: CommaDelimitedList, AllowedValues: [a, b]",
            "a, c",
            r#"be one of a, b, but is "c""#,
        ),
        ("Type: Number", "two", r#"be a number, but is "two""#),
        ("Type: Number, MaxValue: 9", "10", r#"be at most 9, but is "10""#),
        ("Type: String, AllowedPattern: 'a|b'", "ab", r#"match a|b, but is "ab""#),
        (
            "Type: String, AllowedPattern: '(?!a)\\p{Alnum}++'",
            "ab",
            r#"match (?!a)\p{Alnum}++, but is "ab""#,
        ),
        (
            "Type: CommaDelimitedList, AllowedPattern: '[a-z]'",
            "a,1",
            r#"match [a-z], but is "a,1""#,
        ),
        ("Type: String, NoEcho: true, MinLength: 8", "secret", "be at least 8 characters long"),
    ] {
        let text = format!("Parameters:\n  P: {{{declaration}}}\nResources: {{}}");
        assert_eq!(refusal(&text, &[("P", value)]), format!("t:2: parameter P must {rule}"));
    }
}

#[test]
fn resources_come_in_dependency_order() {
    let text = "Resources:
      Web: {Type: T, DependsOn: Listener, Properties: {P: !Sub '${Task.Arn}'}}
      Listener: {Type: T}
      Task: {Type: T}
      Main: {Type: Custom::EcsCluster}";
    let names: Vec<String> =
        parse(text, &[]).unwrap().resources.into_iter().map(|resource| resource.name).collect();
    assert_eq!(names, ["Main", "Listener", "Task", "Web"]);
}

#[test]
fn a_transform_may_add_sections_and_resources() {
    let text = "Transform: AWS::Serverless-2016-10-31\nGlobals: {}\nResources:\n  A: {Type: T, Properties: {P: !GetAtt ARole.Arn}}";
    assert_eq!(
        parse(text, &[]).unwrap().notes,
        [Remark::new(4, "ARole is not declared; the Transform is taken to add it")]
    );
}

#[test]
fn runaway_functions_and_conditions_are_refused() {
    let doubled = (0..15)
        .fold("x".to_owned(), |inner, _| format!("!Sub ['{}', {{A: {inner}}}]", "${A}".repeat(9)));
    assert!(
        refusal(&format!("{PRELUDE}{doubled}"), &[]).ends_with("far more than a template may hold")
    );
    let again = "!FindInMap [M, a, b]";
    let forking = PRELUDE.replace(
        "Mappings:",
        &format!("Mappings:\n  M: {{a: {{b: !If [IsProd, {again}, {again}]}}}}"),
    );
    assert!(
        refusal(&format!("{forking}{again}"), &[]).ends_with("far more than a template may hold")
    );
    let chain: String = (0..9999).map(|n| format!("  C{n}: !Condition C{}\n", n + 1)).collect();
    assert!(
        refusal(&format!("Resources: {{}}\nConditions:\n{chain}"), &[])
            .ends_with("nest more than 160 deep")
    );
}
