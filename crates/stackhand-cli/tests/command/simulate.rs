//! `stackhand simulate` and `stackhand demo`.

use std::path::Path;

use serde_json::{Value, json};

use crate::{Ran, run, run_unread, stackhand};

const TEMPLATE: &str = "\
Parameters:
  Count: {Type: Number, Default: 1}
Resources:
  Task: {Type: AWS::ECS::TaskDefinition}
  Web:
    Type: Custom::EcsService
    Properties:
      ServiceToken: !ImportValue token
      Cluster: main
      TaskDefinition: !Ref Task
      DesiredCount: !Ref Count
";

fn simulate(template: &str, args: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t.yaml"), template).unwrap();
    std::fs::write(folder.path().join("next.yaml"), template.replace("!Ref Task", "web:2"))
        .unwrap();
    run(stackhand(&["simulate", "t.yaml"]).args(args).current_dir(folder.path()))
}

fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("{part:?} is missing or early in:\n{text}"))
            .1;
    }
}

#[test]
fn the_demo_tells_its_whole_story_the_same_way_each_time() {
    let ran = run(&mut stackhand(&["demo"]));
    assert_eq!((ran.exit, ran.stderr.as_str()), (0, ""), "{}", ran.stdout);
    let story = [
        "simulation",
        "CREATE_COMPLETE",
        "context ",
        "UPDATE_FAILED",
        "code 1",
        "UPDATE_ROLLBACK_COMPLETE\n",
        "DELETE_COMPLETE",
        "stackhand why",
        "web, exit code 1",
        "KeyError",
        "stackhand why blog",
        "Posts",
        "KeyError: 'TableName'",
    ];
    assert_in_order(&ran.stdout, &story);
    // `why` keeps a root cause on one line, for grep.
    let fits = |line: &str| line.len() <= 100 || line.starts_with("Root cause: Posts");
    assert!(ran.stdout.lines().all(|line| fits(line) && line == line.trim_end()), "{}", ran.stdout);
    assert_eq!(run(&mut stackhand(&["demo"])), ran);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let ran = run_unread(&mut stackhand(&["demo"]));
    assert_eq!((ran.exit, ran.stderr.as_str()), (0, ""));
}

#[test]
fn a_healthy_stack_exits_0_and_owns_up_to_what_it_skipped() {
    let ran = simulate(TEMPLATE, &[]);
    assert_eq!(ran.exit, 0, "{ran:#?}");
    assert_in_order(&ran.stdout, &["CREATE_COMPLETE", "not simulated: Task.", "create succeeded"]);
}

#[test]
fn a_failed_stack_exits_1() {
    let ran = simulate(TEMPLATE, &["--parameter", "Count=-1"]);
    assert_eq!(ran.exit, 1, "{ran:#?}");
    assert_in_order(
        &ran.stdout,
        &["CREATE_FAILED", "DesiredCount", "at t.yaml:11", "create failed: ROLLBACK_COMPLETE"],
    );
}

#[test]
fn json_holds_each_operation() {
    let ran =
        simulate(TEMPLATE, &["--update-to", "next.yaml", "--scenario", "image-missing", "--json"]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let statuses: Vec<&Value> = report["operations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|operation| &operation["status"])
        .collect();
    assert_eq!(statuses, ["CREATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"]);
    assert_eq!(
        (ran.exit, &report["simulated"], &report["succeeded"]),
        (1, &Value::Bool(true), &Value::Bool(false))
    );
}

#[test]
fn bad_input_exits_2_with_file_line_and_cause() {
    let misspelt = simulate(&TEMPLATE.replace("!Ref Task", "!Ref Tsak"), &[]);
    assert_eq!(
        misspelt.refusal(),
        "t.yaml:10: no parameter or resource is named Tsak; did you mean Task?"
    );
    assert!(
        simulate(TEMPLATE, &["--update-to", "absent.yaml"])
            .refusal()
            .starts_with("absent.yaml: cannot be read")
    );
    for args in [["--scenario", "meteor"], ["--parameter", "Count"]] {
        assert_eq!(simulate(TEMPLATE, &args).exit, 2, "{args:?}");
    }
}

#[test]
fn a_bom_utf_16_and_any_line_ending_change_nothing() {
    let run_as = |encode: fn(&str) -> Vec<u8>| {
        let folder = tempfile::tempdir().unwrap();
        let template = format!("{TEMPLATE}Description: Größe – 店 🚀\n");
        std::fs::write(folder.path().join("t.yaml"), encode(&template)).unwrap();
        std::fs::write(folder.path().join("p"), encode("# Bad\nCount=-1\n")).unwrap();
        run(stackhand(&["simulate", "t.yaml", "--parameter", "file://p"]).current_dir(&folder))
    };
    let plain = run_as(|text| text.into());
    assert_in_order(&plain.stdout, &["CREATE_FAILED", "at t.yaml:11"]);
    assert_eq!(run_as(|text| format!("\u{feff}{}", text.replace('\n', "\r")).into()), plain);
    let powershell = |text: &str| {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    assert_eq!(run_as(powershell), plain);
}

#[test]
fn a_native_template_that_passes_the_checks_is_not_called_rehearsed() {
    let ran = simulate(&TEMPLATE.replace("Custom::EcsService", "AWS::ECS::Service"), &[]);
    assert_in_order(&ran.stdout, &["pass --native", "No handler ran"]);
    assert!(ran.exit == 0 && !ran.stdout.contains("succeeded"), "{ran:#?}");
}

#[test]
fn help_lists_the_scenarios() {
    let names =
        ["healthy", "crash-loop", "image-missing", "unhealthy-target", "no-container-instances"];
    for flag in ["-h", "--help"] {
        assert_in_order(&run(&mut stackhand(&["simulate", flag])).stdout, &names);
    }
}

#[test]
fn the_example_templates_rehearse_cleanly() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples");
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let templates: Vec<_> = files
        .filter(|path| path.extension().is_some_and(|extension| extension == "yaml"))
        .collect();
    assert!(templates.len() >= 2, "{templates:?}");
    for template in templates {
        let ran = run(stackhand(&["simulate"]).arg(&template));
        assert_eq!(ran.exit, 0, "{template:?}: {ran:#?}");
    }
}

#[test]
fn an_update_with_refused_properties_is_rolled_back() {
    let next = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&next, format!("{TEMPLATE}      Unheard: of")).unwrap();
    let ran = simulate(TEMPLATE, &["--update-to", next.path().to_str().unwrap()]);
    assert_in_order(&ran.stdout, &["CREATE_COMPLETE", "UPDATE_FAILED", "UPDATE_ROLLBACK_COMPLETE"]);
}

#[test]
fn a_templates_text_stays_text() {
    let hostile = r#""\e[2J\u202e\n::error::x ##[y]""#;
    for template in [
        TEMPLATE.replace("Cluster: main", &format!("Cluster: main\n      {hostile}: 1")),
        TEMPLATE.replace("!Ref Count", &format!("!Ref {hostile}")),
        TEMPLATE.replace("  Task: {", &format!("  {hostile}: {{Type: {hostile}}}\n  Task: {{")),
    ] {
        for args in [&[][..], &["--json"]] {
            let ran = simulate(&template, args);
            let said = format!("{}{}", ran.stdout, ran.stderr);
            assert!(!said.contains(['\u{1b}', '\u{202e}']) && !said.contains("##["), "{said}");
            assert!(!said.lines().any(|line| line.trim_start().starts_with("::")), "{said}");
        }
    }
}

#[test]
fn a_parameter_alone_makes_an_update_and_the_delete_comes_last() {
    let ran = simulate(TEMPLATE, &["--update-parameter", "Count=-1", "--delete"]);
    assert_eq!(ran.exit, 1, "{ran:#?}");
    let story = ["Update with", "UPDATE_FAILED", "Delete the stack", "update failed"];
    assert_in_order(&ran.stdout, &story);
    let args = ["--parameter", "Count=-1", "--update-parameter", "Count=1", "--delete"];
    let ran = simulate(TEMPLATE, &args);
    assert_in_order(&ran.stdout, &["CREATE_FAILED", "Delete the stack", "create failed"]);
}

#[test]
fn other_resources_take_one_line_and_long_names_keep_the_columns() {
    let queues: String =
        (0..40).map(|n| format!("  Queue{n}: {{Type: AWS::SQS::Queue}}\n")).collect();
    let template = TEMPLATE.replace("  Web:", &format!("{queues}  Web{}:", "Service".repeat(30)));
    let ran = simulate(&template, &[]);
    let others: Vec<_> = ran.stdout.lines().filter(|line| line.contains("Queue")).collect();
    assert!(others.len() == 1 && others[0].ends_with("Queue4 and 35 more."), "{others:?}");
    let mut columns: Vec<_> =
        ran.stdout.lines().filter_map(|line| line.find("  CREATE_")).collect();
    columns.dedup();
    assert_eq!(columns, [44], "{}", ran.stdout);
}

/// Writes an assembly with the stack `Shop`, and with a stage that has another if `is_staged`.
fn synthesize(folder: &Path, image: &str, is_staged: bool) {
    let template = json!({
        "Parameters": { "BootstrapVersion": {
            "Type": "AWS::SSM::Parameter::Value<String>",
            "Default": "/cdk-bootstrap/hnb659fds/version",
        }},
        "Rules": { "CheckBootstrapVersion": { "Assertions": [{ "Assert": { "Fn::Not": [
            { "Fn::Contains": [["1", "2"], { "Ref": "BootstrapVersion" }] },
        ]}}]}},
        "Resources": {
            "CDKMetadata": { "Type": "AWS::CDK::Metadata", "Metadata": { "aws:cdk:path": "Shop" } },
            "Web": { "Type": "Stackhand::ECS::Service", "Properties": { "TaskDefinition": image } },
        },
    });
    let write = |folder: &Path, id: &str, path: &str, mut artifacts: Value| {
        artifacts[id] = json!({
            "type": "aws:cloudformation:stack",
            "environment": "aws://unknown-account/unknown-region",
            "displayName": path,
            "properties": { "templateFile": "shop.json", "stackName": path.replace('/', "-") },
        });
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(folder.join("shop.json"), template.to_string()).unwrap();
        let manifest = json!({ "version": "48.0.0", "artifacts": artifacts });
        std::fs::write(folder.join("manifest.json"), manifest.to_string()).unwrap();
    };
    let mut others =
        json!({ "Tree": { "type": "cdk:tree", "properties": { "file": "tree.json" } } });
    if is_staged {
        let nested = |folder| json!({ "type": "cdk:cloud-assembly", "properties": { "directoryName": folder } });
        others["assembly-Prod"] = nested("prod");
        write(&folder.join("prod"), "ProdShop1A2B", "Prod/Shop", json!({ "Loop": nested("..") }));
    }
    write(folder, "Shop", "Shop", others);
}

#[test]
fn a_cdk_app_needs_a_stack_named_only_if_it_has_several() {
    let folder = tempfile::tempdir().unwrap();
    synthesize(&folder.path().join("one"), "web:1", false);
    synthesize(&folder.path().join("two"), "web:2", true);
    let simulate = |args: &[&str]| run(stackhand(&["simulate"]).args(args).current_dir(&folder));

    let ran = simulate(&["one", "--update-to", "two"]);
    assert_in_order(
        &ran.stdout,
        &["one/shop.json", "Shop ", "two/shop.json", "Web   UPDATE_COMPLETE"],
    );
    assert!(ran.exit == 0 && !ran.stdout.contains("note:"), "{ran:#?}");
    assert_eq!(
        simulate(&["two"]).refusal(),
        "two: choose a stack with --stack NAME: Prod/Shop, Shop"
    );
    for name in ["Prod/Shop", "Prod-Shop"] {
        let ran = simulate(&["two", "--stack", name]);
        assert_in_order(&ran.stdout, &["two/prod/shop.json", "Prod-Shop  CREATE_COMPLETE"]);
    }
    assert_eq!(
        simulate(&["two", "--stack", "Shpo"]).refusal(),
        "two: no stack among Prod/Shop, Shop is named Shpo; did you mean Shop?"
    );
    assert!(simulate(&["."]).refusal().starts_with(".: this folder has no manifest.json"));
}

#[test]
fn a_pair_without_its_option_is_refused_and_not_quoted() {
    let ran = simulate(TEMPLATE, &["--parameter", "Count=1", "Password=hunter2"]);
    assert!(ran.refusal().contains("repeat the option") && !ran.stderr.contains("hunter2"));
}
