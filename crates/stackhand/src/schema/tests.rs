use serde_json::{Value, json};

use super::Schema;
use crate::Code;

fn schema() -> Schema {
    let document = json!({
        "typeName": "Test::Schema::Thing",
        "definitions": {
            "Node": {"type": "object", "additionalProperties": false, "required": ["Weight"], "properties": {
                "Weight": {"type": "integer", "minimum": 0},
                "Label": {"type": "string"},
                "Ratio": {"type": "number"},
                "Enabled": {"type": "boolean"},
                "Token": {"type": "string", "pattern": "^t-"},
                "Children": {"type": "array", "items": {"$ref": "#/definitions/Node"}}
            }},
            "Either": {"oneOf": [{"type": "integer"}, {"type": "boolean"}]}
        },
        "properties": {
            "Zone": {"type": "string"},
            "Number": {"type": "integer"},
            "Endpoint": {"type": "object", "properties": {"Host": {"type": "string"}, "Port": {"type": "integer"}}},
            "Mode": {"enum": ["FAST", "SAFE"]},
            "Level": {"enum": [1, 2]},
            "Pin": {"type": "integer"},
            "Either": {"$ref": "#/definitions/Either"},
            "Limits": {"type": "object", "patternProperties": {"^max": {"type": "integer"}, "^is": {"type": "boolean"}}},
            "Free": {"type": "object"},
            "Root": {"$ref": "#/definitions/Node"}
        },
        "additionalProperties": false,
        "typeConfiguration": {"properties": {"Retries": {"type": "integer"}}, "required": ["Retries"]},
        "primaryIdentifier": ["/properties/Zone", "/properties/Number"],
        "readOnlyProperties": ["/properties/Number", "/properties/Endpoint"],
        "createOnlyProperties": ["/properties/Zone"],
        "writeOnlyProperties": ["/properties/Pin", "/properties/Root/Children/*/Token"]
    });
    Schema::parse(&document.to_string()).unwrap()
}

fn problem(properties: Value) -> String {
    let schema = schema();
    let error = schema.validate(&schema.coerce(properties)).unwrap_err();
    assert_eq!(error.code(), Code::InvalidRequest);
    error.message().to_owned()
}

#[test]
fn scalars_become_what_the_schema_asks_for() {
    let given = json!({
        "Zone": 7, "Level": "2", "Either": "False", "Mode": null,
        "Limits": {"maxSize": "3", "isOn": "TRUE", "other": "4"},
        "Free": {"Count": "5"},
        "Root": {"Weight": 2.0, "Label": "007", "Children": [{"Weight": "007", "Ratio": "0.5", "Enabled": "True", "Label": true}]}
    });
    let expected = json!({
        "Zone": "7", "Level": 2, "Either": false,
        "Limits": {"maxSize": 3, "isOn": true, "other": "4"},
        "Free": {"Count": "5"},
        "Root": {"Weight": 2, "Label": "007", "Children": [{"Weight": 7, "Ratio": 0.5, "Enabled": true, "Label": "true"}]}
    });
    assert_eq!(schema().coerce(given), expected);
    assert_eq!(schema().validate(&expected), Ok(()));
}

fn random_node(random: &mut fastrand::Rng, depth: u32) -> Value {
    let labels = ["007", "true", "1e3", "", "naïve", "null"];
    let children: Vec<_> =
        (0..random.u32(0..=depth)).map(|_| random_node(random, depth - 1)).collect();
    json!({
        "Weight": random.u64(..) >> random.u32(0..64),
        "Label": labels[random.usize(..labels.len())],
        "Ratio": f64::from(random.i32(..)) + 0.25,
        "Enabled": random.bool(),
        "Children": children
    })
}

fn as_cloudformation_sends(value: &Value) -> Value {
    match value {
        Value::Object(object) => object
            .iter()
            .map(|(key, value)| (key.clone(), as_cloudformation_sends(value)))
            .collect(),
        Value::Array(items) => items.iter().map(as_cloudformation_sends).collect(),
        Value::String(_) => value.clone(),
        scalar => scalar.to_string().into(),
    }
}

#[test]
fn coercion_undoes_stringification_at_any_depth() {
    let (schema, mut random) = (schema(), fastrand::Rng::with_seed(7));
    for _ in 0..200 {
        let native = json!({"Root": random_node(&mut random, 4)});
        assert_eq!(schema.coerce(as_cloudformation_sends(&native)), native);
        assert_eq!(schema.coerce(native.clone()), native);
    }
}

#[test]
fn an_error_names_the_path_and_the_expectation() {
    for (properties, expected) in [
        (json!({"Root": {"Weight": "two"}}), r#"Root/Weight: expected an integer, got "two"."#),
        (json!({"Root": {"Weight": "NaN"}}), r#"Root/Weight: expected an integer, got "NaN"."#),
        (json!({"Root": {"Weight": "1.5"}}), "Root/Weight: expected an integer, got a number."),
        (json!({"Root": {"Weight": "-1"}}), "Root/Weight: expected at least 0."),
        (
            json!({"Root": {"Weight": 1, "Children": [{}]}}),
            "Root/Children/0/Weight: required, but missing.",
        ),
        (json!({"Mode": "fast"}), r#"Mode: expected one of "FAST", "SAFE"."#),
        (json!({"Root": ["x"]}), "Root: expected an object, got a list of 1."),
        (json!({"zone": "a"}), "zone: unknown property. Did you mean Zone?"),
        (json!({"Banana": "a"}), "Banana: unknown property."),
        (
            json!({"Root": {"Wieght": 1}}),
            "Root/Wieght: unknown property. Did you mean Weight? Root/Weight: required, but missing.",
        ),
        (
            json!({"Either": "x"}),
            r#"Either: fits none of its allowed forms (expected an integer, got "x"; or expected true or false, got "x")."#,
        ),
    ] {
        assert_eq!(problem(properties), expected);
    }
}

#[test]
fn an_error_never_quotes_what_may_be_a_secret() {
    for pin in ["hunter2", "secret", "12o4"] {
        assert_eq!(problem(json!({"Pin": pin})), "Pin: expected an integer, got a string.");
    }
    let nested = json!({"Root": {"Weight": 1, "Children": [{"Weight": 1, "Token": "hunter2"}]}});
    assert_eq!(problem(nested), "Root/Children/0/Token: expected a match for ^t-.");

    #[derive(Debug, serde::Deserialize)]
    struct Model {
        #[serde(rename = "Pin")]
        _pin: u8,
    }
    let error = super::deserialize::<Model>(&json!({"Pin": 4711})).unwrap_err();
    assert_eq!(error.message(), "Pin: expected u8.");
}

#[test]
fn a_compound_identifier_is_split_and_typed() {
    let model = schema().with_identifier(json!({}), "a|42");
    assert_eq!(model, json!({"Zone": "a", "Number": 42}));
    assert_eq!(schema().identifier_of(&model).as_deref(), Some("a|42"));
    assert_eq!(schema().identifier_of(&json!({"Zone": "a"})), None);
    assert!(schema().check_identifier("a").is_err());
}

#[test]
fn write_only_values_are_removed_at_any_depth() {
    let model = json!({"Pin": 1, "Root": {"Children": [{"Weight": 1, "Token": "t-1"}]}});
    assert_eq!(schema().without_write_only(model), json!({"Root": {"Children": [{"Weight": 1}]}}));
}

#[test]
fn nested_attributes_get_dotted_names() {
    let model = json!({"Zone": "a", "Number": 1, "Endpoint": {"Host": "h", "Port": 80}});
    let expected = json!({"Number": 1, "Endpoint.Host": "h", "Endpoint.Port": 80});
    assert_eq!(Value::from(schema().attributes(&model)), expected);
}

#[test]
fn type_configuration_is_coerced_and_checked_without_quoting() {
    assert_eq!(
        schema().type_configuration::<Value>(&json!({"Retries": "3"})),
        Ok(json!({"Retries": 3}))
    );
    for given in [Value::Null, json!({"Retries": "hunter2"})] {
        let error = schema().type_configuration::<Value>(&given).unwrap_err();
        assert_eq!(error.code(), Code::InvalidTypeConfiguration);
        assert!(error.message().contains("Retries") && !error.message().contains("hunter2"));
    }
}

#[test]
fn a_broken_schema_says_why() {
    let reason = |text: &str| Schema::parse(text).err().unwrap().message().to_owned();
    assert!(reason("{").contains("not JSON"));
    assert!(reason("[]").contains("no primaryIdentifier"));
    assert!(reason(r#"{"primaryIdentifier": ["Id"]}"#).contains("/properties/"));
}

#[test]
fn a_list_of_properties_must_name_declared_ones() {
    let parse = |key: &str, list: Value| {
        let mut document = schema().document().clone();
        document[key] = list;
        Schema::parse(&document.to_string()).map(drop).map_err(|error| error.to_string())
    };
    for (key, list, cause) in [
        (
            "createOnlyProperties",
            json!(["/properties/zone"]),
            "no zone is declared there (did you mean Zone?)",
        ),
        ("readOnlyProperties", json!(["/properties/Endpoint/Prot"]), "did you mean Port?"),
        (
            "writeOnlyProperties",
            json!(["/properties/Root/Children/*/Secret"]),
            "no Secret is declared",
        ),
        (
            "writeOnlyProperties",
            json!(["/properties/Root/Children/Token"]),
            "with /*/ before Token",
        ),
        ("writeOnlyProperties", json!("/properties/Pin"), "must be a list"),
        ("primaryIdentifier", json!(["Zone"]), "not a path under /properties/"),
        ("createOnlyProperty", json!([]), "must be spelt createOnlyProperties"),
        ("WriteOnlyProperties", json!([]), "must be spelt writeOnlyProperties"),
    ] {
        let error = parse(key, list).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    let open = json!(["/properties/Free/Any/Thing", "/properties/Limits/maxSize"]);
    assert_eq!(parse("writeOnlyProperties", open), Ok(()));
    assert_eq!(parse("deprecatedProperties", json!(["/properties/Gone"])), Ok(()));
}

#[test]
fn validation_of_large_properties_stops_at_the_first_error() {
    let schema = Schema::parse(
        r#"{"properties": {"Id": {}, "Tags": {"items": {"type": "object"}}},
            "primaryIdentifier": ["/properties/Id"]}"#,
    );
    let error = schema.unwrap().validate(&json!({"Tags": vec![1; 500_000]})).unwrap_err();
    assert_eq!(error.message(), "Tags/0: expected an object, got an integer. There may be more.");
}

/// A schema with these keys, and an `Id`.
fn schema_with(mut document: Value) -> Schema {
    document["properties"]["Id"] = json!({"type": "string"});
    document["primaryIdentifier"] = json!(["/properties/Id"]);
    Schema::parse(&document.to_string()).unwrap()
}

#[test]
fn a_bare_schema_accepts_anything() {
    let schema = Schema::parse(r#"{"primaryIdentifier": ["/properties/Id"]}"#).unwrap();
    assert_eq!(schema.check(), Ok(Vec::new()));
    assert_eq!(schema.validate(&json!({"Any": [1]})), Ok(()));
}

#[test]
fn keys_are_matched_as_java_would() {
    let schema = schema_with(json!({"properties": {"Map": {
        "patternProperties": {r"(?i)\An[\w-.]+\Z": {"type": "integer"}, "^b": {"type": "boolean"}},
        "additionalProperties": false
    }}}));
    let check = |map: Value| schema.validate(&schema.coerce(json!({"Map": map})));
    assert_eq!(check(json!({"N-a.b": "1", "b é(": "true"})), Ok(()));
    assert_eq!(
        check(json!({"n1": "x"})).unwrap_err().message(),
        r#"Map/n1: expected an integer, got "x"."#
    );
    assert_eq!(check(json!({"n 1": 1})).unwrap_err().message(), "Map/n 1: unknown property.");
}

#[test]
fn a_pattern_that_gives_no_verdict_refuses_nothing_and_leaves_other_rules_in_force() {
    for (pattern, text) in [("(?=.*b)", "a".repeat(10_000)), (r"\p{InGreek}", "a".to_owned())] {
        let rule = json!({"pattern": pattern});
        let schema = schema_with(json!({"properties": {
            "Is": rule, "Not": {"not": rule}, "One": {"oneOf": [rule, {"pattern": "^a"}]}
        }}));
        let mut properties = json!({"Is": text, "Not": text, "One": text});
        assert_eq!(schema.validate(&properties), Ok(()));
        properties["Id"] = json!([]);
        let error = schema.validate(&properties).unwrap_err();
        assert_eq!(error.message(), "Id: expected a string, got a list of 0.");
    }
    let schema = schema_with(json!({"properties": {"Text": {"not": {"pattern": "(?=.*b)"}}}}));
    assert_eq!(schema.validate(&json!({"Text": "a".repeat(10_000)})), Ok(()));
    assert!(schema.validate(&json!({"Text": "ab"})).is_err());
}

#[test]
fn check_refuses_what_is_no_json_schema_and_says_where() {
    for (rule, cause) in [
        (json!({"type": "text"}), "/properties/It/type"),
        (json!({"patternProperties": {r"\Aa": {"required": true}}}), "/required"),
        (json!({"pattern": "[z-a]"}), "/properties/It/pattern"),
        (json!({"$ref": "#/definitions/Gone"}), "/definitions/Gone"),
        (json!({"$ref": "other.json"}), "other.json"),
    ] {
        let error = schema_with(json!({"properties": {"It": rule}})).check().unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn check_names_each_pattern_that_is_not_enforced() {
    let schema = schema_with(json!({"properties": {
        "Text": {"pattern": r"^\X$"},
        "Map": {"patternProperties": {r"^\p{InGreek}$": {}}, "additionalProperties": false}
    }}));
    let warnings = schema.check().unwrap();
    assert_eq!(warnings.len(), 2);
    assert!(warnings[0].starts_with(r"The pattern ^\X$ is not enforced"), "{warnings:?}");
    assert_eq!(schema.validate(&json!({"Map": {"α": 1}})), Ok(()));
}

#[test]
fn check_refuses_the_patterns_that_validation_would() {
    for rule in [json!({"pattern": "("}), json!({"patternProperties": {"(": {}}})] {
        let schema = schema_with(json!({"properties": {"It": rule}}));
        assert!(schema.validator.get().is_none());
        let error = schema.check().unwrap_err();
        assert!(error.message().contains("the pattern ( lacks a )"), "{error}");
        assert_eq!(schema.validate(&json!({})), Err(error));
        assert_eq!(schema_with(json!({"definitions": {"Unused": rule}})).check(), Ok(Vec::new()));
    }
}

#[test]
fn an_unordered_list_is_the_same_in_any_order_at_any_depth() {
    for paths in [json!(["/properties/L"]), json!(["/properties/L/*/K", "/properties/L/*/V"])] {
        let schema = schema_with(json!({
            "definitions": {"Set": {"insertionOrder": false}},
            "properties": {"L": {"insertionOrder": false, "items": {
                "properties": {"K": {"type": "array"}, "V": {"$ref": "#/definitions/Set"}}
            }}},
            "createOnlyProperties": paths,
            "conditionalCreateOnlyProperties": paths
        }));
        let old = json!({"L": [{"K": [1, 2], "V": [1, 2]}, {"K": [3], "V": [3]}]});
        for (list, differs) in [
            (json!([{"K": [3], "V": [3]}, {"K": [1, 2], "V": [2, 1]}]), false),
            (json!([{"K": [2, 1], "V": [1, 2]}, {"K": [3], "V": [3]}]), true),
            (json!([{"K": [1, 2], "V": [3]}, {"K": [3], "V": [1, 2]}]), true),
            (json!([{"K": [1, 2], "V": [1, 2]}, {"K": [3], "V": [3, 3]}]), true),
        ] {
            let new = json!({"L": list});
            assert_eq!(schema.needs_replacement(&old, &new), differs);
            assert_eq!(schema.may_need_replacement(&old, &new), differs);
            assert_eq!(schema.refuse_create_only_change(&old, &new).is_err(), differs);
            assert_eq!(schema.create_only_values(&old) != schema.create_only_values(&new), differs);
        }
    }
}

#[test]
fn a_list_filter_gets_placeholders_for_what_the_model_requires() {
    let schema = schema_with(json!({
        "properties": {
            "Parent": {"type": "string"},
            "Mode": {"enum": ["A", "B"]},
            "Spec": {"properties": {"Size": {"type": "integer"}}, "required": ["Size"]}
        },
        "required": ["Id", "Parent", "Mode", "Spec"],
        "handlers": {"list": {"handlerSchema": {"required": ["Parent"]}}}
    }));
    let filter = json!({"Id": "", "Parent": "p", "Mode": "A", "Spec": {"Size": 0}});
    assert_eq!(schema.list_filter(json!({"Parent": "p"})), filter);
    assert_eq!(schema.list_filter(json!({})), json!({}));
}

#[test]
fn a_write_only_value_is_an_attribute_only_if_it_is_listed_as_read_only_itself() {
    let schema = schema_with(json!({
        "properties": {"Key": {}, "Login": {}},
        "readOnlyProperties": ["/properties/Key", "/properties/Login"],
        "writeOnlyProperties": ["/properties/Key", "/properties/Login/Password"]
    }));
    let model = json!({"Key": "k", "Login": {"User": "u", "Password": "p"}});
    assert_eq!(Value::from(schema.attributes(&model)), json!({"Key": "k", "Login.User": "u"}));
    let warnings = schema.check().unwrap();
    assert!(matches!(&warnings[..], [only] if only.starts_with("Key is both")), "{warnings:?}");
}

#[test]
fn a_reference_is_a_uri_fragment_as_it_is_for_validation() {
    let document = json!({
        "definitions": {"Port number": {"type": "integer"}},
        "properties": {"Port": {"$ref": "#/definitions/Port%20number"}},
        "primaryIdentifier": ["/properties/Port"]
    });
    let schema = Schema::parse(&document.to_string()).unwrap();
    let coerced = schema.coerce(json!({"Port": "80"}));
    assert_eq!((schema.validate(&coerced), coerced), (Ok(()), json!({"Port": 80})));
}
