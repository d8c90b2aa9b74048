use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::{assert_refused, run};

/// Compiled, linted and format-checked with the rest of this crate.
#[path = "fixtures/awkward.rs"]
mod awkward;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");
const GENERATE: &str = "generate --schema ~/schema.json --out ~/model.rs";

#[test]
fn every_model_in_the_workspace_matches_its_schema() {
    for handler in fs::read_dir(Path::new(CRATE).join("../../handlers")).unwrap() {
        run(&handler.unwrap().path(), "generate ~ --check").unwrap();
    }
    let fixtures = Path::new(CRATE).join("tests/commands/fixtures");
    run(&fixtures, "generate --schema ~/awkward.json --out ~/awkward.rs --check").unwrap();
}

#[test]
fn an_awkward_model_keeps_every_value_and_shows_none() {
    let properties = json!({
        "Type": "a value from the future", "Self": true, "2FA": 1, "ARN": "x", "Arn": "y",
        "Either": { "any": "json" },
        "Nullable": 0.5,
        "Inline": { "Deep": [{ "Leaf": 2 }], "undeclared": [1] },
        "Labels": { "k": "v" },
        "Tree": { "Next": { "Children": [{}] } },
        "Nest": [[[]]],
        "Choice": { "Always": "a", "Right": "r", "Both": 3 },
    });
    let model: awkward::StringModel = serde_json::from_value(properties.clone()).unwrap();
    assert_eq!(serde_json::to_value(&model).unwrap(), properties);
    assert_eq!(format!("{model:?}"), "StringModel { .. }");

    let (kind, arn): (String, Option<String>) = (model.r#type, model.arn_2);
    assert_eq!((kind.as_str(), arn.as_deref()), ("a value from the future", Some("y")));
    assert_eq!(model.choice.unwrap().always, "a");
    assert_eq!(model.labels.unwrap()["k"], "v");
    assert_eq!(serde_json::to_value(awkward::TypeConfiguration::default()).unwrap(), json!({}));
}

#[test]
fn a_password_becomes_a_secret() {
    let folder = tempfile::tempdir().unwrap();
    let fixture = Path::new(CRATE).join("tests/commands/fixtures/awkward.json");
    let mut schema: Value = fs::read_to_string(fixture).unwrap().parse().unwrap();
    schema["properties"]["Token"] = json!({"type": "string", "format": "password"});
    fs::write(folder.path().join("schema.json"), schema.to_string()).unwrap();
    run(folder.path(), GENERATE).unwrap();
    let model = fs::read_to_string(folder.path().join("model.rs")).unwrap();
    assert!(model.contains("pub token: Option<stackhand::Secret>,"), "{model}");
}

#[test]
fn check_fails_on_a_stale_model_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (schema, model) =
        (folder.path().join("acme-thing-widget.json"), folder.path().join("src/model.rs"));
    run(folder.path(), "new Acme::Thing::Widget ~").unwrap();
    run(folder.path(), "generate ~/src --check").unwrap();

    let before = fs::read_to_string(&model).unwrap();
    fs::write(&schema, fs::read_to_string(&schema).unwrap().replace("RetentionInDays", "Days"))
        .unwrap();
    assert_eq!(run(folder.path(), "generate ~ --check").unwrap_err().exit_code(), 1);
    assert_eq!(fs::read_to_string(&model).unwrap(), before);

    run(folder.path(), "generate ~").unwrap();
    assert!(fs::read_to_string(&model).unwrap().contains("pub days: Option<i64>"));
    run(folder.path(), "generate ~ --check").unwrap();
}

#[test]
fn a_byte_order_mark_utf_16_and_carriage_returns_change_nothing() {
    let encodings: [fn(String) -> Vec<u8>; 3] = [
        String::into_bytes,
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let bytes = encode(format!("\u{feff}{}", text.replace('\n', "\r\n")));
            fs::write(folder.path().join(name), bytes).unwrap();
        };
        write("schema.json", include_str!("fixtures/awkward.json"));
        write("model.rs", include_str!("fixtures/awkward.rs"));
        run(folder.path(), &format!("{GENERATE} --check")).unwrap();
    }
}

#[test]
fn a_file_that_is_too_large_or_no_text_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (bytes, words) in [
        (&vec![b' '; 17 << 20][..], "schema.json: the file is larger than 16 MB"),
        (b"{\r\"caf\xE9\"", "schema.json:2: this line is not UTF-8 text; save the file as UTF-8"),
        (b"{\0}\0", "schema.json:1: this line is not UTF-8 text"),
        (b"\xFF\xFE\n\0\0\xD8", "schema.json:2: this line is not UTF-16LE text"),
    ] {
        fs::write(folder.path().join("schema.json"), bytes).unwrap();
        assert_refused(run(folder.path(), GENERATE), words);
    }
}

#[test]
fn a_file_that_a_person_wrote_is_not_replaced() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("schema.json"), include_str!("fixtures/awkward.json")).unwrap();
    fs::write(folder.path().join("model.rs"), "struct Mine;").unwrap();
    assert_refused(run(folder.path(), GENERATE), "was not written by");
    assert_eq!(fs::read_to_string(folder.path().join("model.rs")).unwrap(), "struct Mine;");
}

#[test]
fn a_bad_schema_is_refused_with_the_place_and_the_cause() {
    let with = |it| {
        json!({ "typeName": "Acme::Thing::Widget", "properties": { "It": it }, "primaryIdentifier": ["/properties/It"] }).to_string()
    };
    let folder = tempfile::tempdir().unwrap();
    assert_refused(run(folder.path(), GENERATE), "schema.json: ");
    for (schema, words) in [
        ("{\n  \"typeName\": ,".to_owned(), "line 2"),
        ("[".repeat(100_000), "not valid JSON"),
        ("[]".to_owned(), "no typeName"),
        (json!({ "typeName": "Widget" }).to_string(), "three parts"),
        (json!({ "typeName": "Acme::Thing::Widget" }).to_string(), "`properties` must be"),
        (with(json!("string")), "at #/properties/It: must be a schema"),
        (with(json!({ "type": "int" })), "at #/properties/It/type: \"int\" is not one of"),
        (with(json!({ "$ref": "#/definitions/Gone" })), "\"#/definitions/Gone\" is not defined"),
        (with(json!({ "$ref": "other.json#/It" })), "outside this file"),
        (with(json!({ "$ref": "#/properties/It" })), "never reaches a type"),
        (with(json!({ "properties": [] })), "at #/properties/It/properties: must be an object"),
        (
            with(
                json!({ "properties": { "Me": { "$ref": "#/properties/It" } }, "required": ["Me"] }),
            ),
            "no value can end",
        ),
    ] {
        fs::write(folder.path().join("schema.json"), schema).unwrap();
        assert_refused(run(folder.path(), GENERATE), words);
        assert!(!folder.path().join("model.rs").exists());
    }
}

#[test]
fn a_crate_without_a_schema_is_told_how_to_name_one() {
    assert_refused(run(Path::new(CRATE), "generate ~"), "[package.metadata.stackhand]");
}

#[test]
fn a_file_in_place_of_the_folder_is_refused() {
    assert_refused(run(Path::new(CRATE), "generate ~/Cargo.toml --check"), "pass --schema");
}

#[test]
fn a_misspelt_path_in_the_schema_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let schema = json!({
        "typeName": "Acme::Thing::Widget",
        "properties": { "Name": { "type": "string" } },
        "primaryIdentifier": ["/properties/Name"],
        "createOnlyProperties": ["/properties/name"],
    });
    fs::write(folder.path().join("schema.json"), schema.to_string()).unwrap();
    assert_refused(run(folder.path(), GENERATE), "did you mean Name?");
}

#[test]
fn generate_and_package_refuse_what_the_run_time_would() {
    let folder = tempfile::tempdir().unwrap();
    let mut schema = json!({
        "typeName": "Acme::Thing::Widget",
        "properties": { "Key": { "type": "string", "pattern": "[z-a]" } },
        "primaryIdentifier": ["/properties/Key"],
        "readOnlyProperties": ["/properties/Key"],
        "writeOnlyProperties": ["/properties/Key"],
    });
    fs::write(folder.path().join("schema.json"), schema.to_string()).unwrap();
    assert_refused(run(folder.path(), GENERATE), "the pattern [z-a]");
    assert_refused(run(folder.path(), "package --schema ~/schema.json"), "the pattern [z-a]");

    schema["properties"]["Key"]["pattern"] = json!(r"\A[\w-.]+\Z");
    fs::write(folder.path().join("schema.json"), schema.to_string()).unwrap();
    assert!(run(folder.path(), GENERATE).unwrap().contains("warning: Key is both"));

    schema["properties"]["Key"]["pattern"] = json!(r"\p{InGreek}");
    fs::write(folder.path().join("schema.json"), schema.to_string()).unwrap();
    let report = run(folder.path(), GENERATE).unwrap();
    assert!(report.contains(r"warning: The pattern \p{InGreek} is not enforced"), "{report}");
}
