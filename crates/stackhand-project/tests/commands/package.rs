#![allow(clippy::unwrap_used, reason = "helpers of tests")]

use std::fs;
use std::io::{Cursor, Read};
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use zip::ZipArchive;

use crate::{assert_refused, run};

pub(crate) const PACKAGE: &str = "package ~ --binary ~/handler --out ~/out";
const SCHEMA: &str = "acme-thing-widget.json";

/// An ELF header for `machine`, followed by `rest`.
fn elf(machine: u8, rest: &[u8]) -> Vec<u8> {
    let mut bytes = b"\x7fELF\x02\x01\x01".to_vec();
    bytes.resize(64, 0);
    (bytes[16], bytes[18]) = (3, machine);
    [&bytes, rest].concat()
}

fn project(edit: impl FnOnce(&mut Value)) -> TempDir {
    project_from("new Acme::Thing::Widget ~", edit)
}

/// A new project whose schema has been through `edit`, with a binary built from that schema.
pub(crate) fn project_from(command: &str, edit: impl FnOnce(&mut Value)) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), command).unwrap();
    let mut schema =
        serde_json::from_slice(&fs::read(folder.path().join(SCHEMA)).unwrap()).unwrap();
    edit(&mut schema);
    fs::write(folder.path().join(SCHEMA), schema.to_string()).unwrap();
    fs::write(folder.path().join("handler"), elf(62, schema.to_string().as_bytes())).unwrap();
    folder
}

pub(crate) fn entry(zip: &[u8], name: &str) -> (Vec<u8>, u32) {
    let mut archive = ZipArchive::new(Cursor::new(zip)).unwrap();
    let (mut file, mut bytes) = (archive.by_name(name).unwrap(), Vec::new());
    file.read_to_end(&mut bytes).unwrap();
    (bytes, file.unix_mode().unwrap() & 0o777)
}

pub(crate) fn roles(folder: &Path) -> String {
    fs::read_to_string(folder.join("out/acme-thing-widget-roles.yaml")).unwrap()
}

#[test]
fn the_zip_holds_what_the_registry_reads() {
    let folder = project(|schema| schema["typeConfiguration"] = json!({ "properties": {} }));
    let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
    let report = run(folder.path(), PACKAGE).unwrap();
    assert!(!report.contains("warning"), "{report}");

    let zip = read("out/acme-thing-widget.zip");
    let json = |name| serde_json::from_slice::<Value>(&entry(&zip, name).0).unwrap();
    assert_eq!(entry(&entry(&zip, "handler.zip").0, "bootstrap"), (read("handler"), 0o755));
    assert_eq!(entry(&zip, "schema.json").0, read(SCHEMA));
    assert_eq!(json(".rpdk-config")["settings"]["protocolVersion"], "2.0.0");
    assert_eq!(json(".rpdk-config")["typeName"], "Acme::Thing::Widget");
    assert_eq!(json(".cfn_metadata.json")["plugin-name"], "rust");
    assert_eq!(json("configuration-schema.json")["typeName"], "Acme::Thing::Widget");
    assert_eq!(json("inputs/inputs_1_update.json")["RetentionInDays"], 30);

    run(folder.path(), PACKAGE).unwrap();
    assert_eq!(read("out/acme-thing-widget.zip"), zip);
}

#[test]
fn the_execution_role_has_each_permission_of_the_schema_once() {
    let folder = project(|schema| {
        schema["tagging"]["permissions"] = json!(["logs:UntagResource"]);
        schema["handlers"]["create"]["timeoutInMinutes"] = json!(2160);
    });
    run(folder.path(), PACKAGE).unwrap();
    let roles = roles(folder.path());
    for action in ["logs:DescribeLogGroups", "logs:DeleteLogGroup", "logs:UntagResource"] {
        assert_eq!(roles.matches(&format!("- \"{action}\"")).count(), 1, "{action}");
    }
    assert!(roles.contains("type/resource/Acme-Thing-Widget/*"));
    assert!(roles.contains("MaxSessionDuration: 43200"));
}

#[test]
fn the_execution_role_reads_logs_only_in_the_groups_that_the_deployer_names() {
    for action in ["logs:GetLogEvents", "Logs:getlogevents"] {
        let folder = project(|it| it["handlers"]["read"]["permissions"] = json!([action]));
        assert!(run(folder.path(), PACKAGE).unwrap().contains("ReadableLogGroups"));
        let roles = roles(folder.path());
        let (when_asked, always) = roles.split_once("  ExecutionRole:").unwrap();
        assert!(!always.to_lowercase().contains("getlogevents"), "{always}");
        for line in ["Default: \"\"", "Condition: ReadsLogs", "log-group:${ReadableLogGroups}:"] {
            assert!(when_asked.contains(line), "{line}");
        }
    }

    let folder = project(|_| {});
    run(folder.path(), PACKAGE).unwrap();
    assert!(!roles(folder.path()).contains("GetLogEvents"));
}

#[test]
fn the_execution_role_passes_only_the_roles_that_the_deployer_names() {
    for actions in [json!(["IAM:passrole"]), json!(["iam:PassRole", "logs:GetLogEvents"])] {
        let folder = project(|it| it["handlers"]["create"]["permissions"] = actions.clone());
        assert!(run(folder.path(), PACKAGE).unwrap().contains("PassableRoles"));
        let yaml = stackhand::host::Yaml::read(&roles(folder.path()), |_, _, _| None).unwrap();
        assert_eq!(yaml.json.matches("\"Resources\"").count(), 1);
        let template: serde_json::Value = serde_json::from_str(&yaml.json).unwrap();
        let (parameters, resources) = (&template["Parameters"], &template["Resources"]);
        assert_eq!(parameters.as_object().unwrap().len(), actions.as_array().unwrap().len());
        assert!(parameters["PassableRoles"].get("Default").is_none());
        assert!(resources["RolePassingPolicy"].to_string().contains("role/${PassableRoles}"));
        assert!(!resources["ExecutionRole"].to_string().to_lowercase().contains("passrole"));
    }
}

#[test]
fn a_handler_without_permissions_is_granted_nothing() {
    let none = json!({ "permissions": [""] });
    let folder =
        project(|it| it["handlers"] = json!({ "create": none, "read": none, "delete": none }));
    run(folder.path(), PACKAGE).unwrap();
    assert!(roles(folder.path()).contains("- Effect: Deny"));
}

#[test]
fn a_binary_that_lambda_cannot_run_is_refused_with_the_remedy() {
    let folder = project(|_| {});
    for (bytes, words) in [
        (elf(183, b""), "is built for arm64"),
        (elf(3, b""), "is built for another system"),
        (b"\xcf\xfa\xed\xfe".to_vec(), "is a macOS program"),
        (b"\x7fELF".to_vec(), "is not a program"),
        (Vec::new(), "run `cargo lambda build --release`"),
    ] {
        fs::write(folder.path().join("handler"), bytes).unwrap();
        assert_refused(run(folder.path(), PACKAGE), words);
    }
    assert!(!folder.path().join("out").exists());
}

#[test]
fn a_stale_binary_or_a_newer_glibc_gets_a_warning() {
    let folder = project(|_| {});
    fs::write(folder.path().join("handler"), elf(62, b"\0GLIBC_2.4\0GLIBC_2.39\0GLIBC_2."))
        .unwrap();
    let report = run(folder.path(), PACKAGE).unwrap();
    assert!(report.contains("may be stale") && report.contains("glibc 2.39"), "{report}");
}

#[test]
fn without_a_release_build_it_says_what_to_run() {
    let folder = project(|_| {});
    // A crate name of its own keeps this apart from real builds under a shared CARGO_TARGET_DIR.
    let manifest = "[package]\nname = \"never-built\"\nedition = \"2024\"\n[workspace]\n";
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    let result = run(folder.path(), &format!("package ~ --schema ~/{SCHEMA}"));
    assert_refused(result, "no release build of never-built; run `cargo lambda build --release`");
}

#[test]
fn a_schema_that_the_registry_would_refuse_is_refused_first() {
    let refused =
        |edit: fn(&mut Value), words| assert_refused(run(project(edit).path(), PACKAGE), words);
    refused(
        |it| it["handlers"] = json!({ "create": { "permissions": [] } }),
        "needs #/handlers/read",
    );
    refused(|it| it["handlers"]["read"] = json!({}), "#/handlers/read/permissions: must be a list");
    refused(|it| it["handlers"]["read"]["permissions"] = json!(["logs\n"]), "is not an action");
    refused(|it| it["description"] = "long ".repeat(20_000).into(), "the registry takes 61440");
}
