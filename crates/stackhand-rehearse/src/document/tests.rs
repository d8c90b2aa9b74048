use serde_json::json;

use super::*;

fn read(text: impl AsRef<str>) -> Node {
    parse(text.as_ref(), &mut Vec::new()).unwrap()
}

fn refusal(text: impl AsRef<str>) -> String {
    parse(text.as_ref(), &mut Vec::new()).unwrap_err().locate("t")
}

#[test]
fn scalars_are_read_by_yaml_1_1() {
    let kept = [
        "2010-09-09",
        "1.4.0",
        "10.0.0.0/16",
        "web:1",
        "8080:80",
        "012345678901",
        "1.0",
        "0",
        "y",
        "1e3",
        ".",
    ];
    let changed = [
        ("'007'", "007"),
        ("\"no\"", "no"),
        ("!!str 010", "010"),
        ("! 010", "010"),
        ("007", "7"),
        ("010", "8"),
        ("0x1F", "31"),
        ("1_000", "1000"),
        ("1:30", "90"),
        ("3.10", "3.1"),
        ("-2", "-2"),
        ("+2", "2"),
        ("yes", "true"),
        ("Off", "false"),
        ("True", "true"),
    ];
    for (written, expected) in kept.map(|text| (text, text)).into_iter().chain(changed) {
        assert_eq!(read(format!("A: {written}")).to_json(), json!({"A": expected}), "{written}");
    }
}

#[test]
fn a_surprising_reading_is_noted() {
    let mut notes = Vec::new();
    parse("A: True\nB: 007\nC: 12", &mut notes).unwrap();
    assert_eq!(
        notes,
        [Remark::new(2, "CloudFormation reads 007 as 7; put it in quotes to keep it as written")]
    );
}

#[test]
fn short_forms_aliases_and_json_give_the_same_tree() {
    let yaml = read(
        "A: &a {N: 1, R: !Ref no}\nB: {<<: *a, N: 2.50}\nC: !Select [0, !GetAZs '']\nD: 😀\nE: !GetAZs\n---\n",
    );
    let json = read(
        "{\n\t\"A\": {\"N\": 1, \"R\": {\"Ref\": \"no\"}}, \"B\": {\"N\": 2.50, \"R\": {\"Ref\": \"no\"}},
        \"C\": {\"Fn::Select\": [0, {\"Fn::GetAZs\": \"\"}]}, \"D\"\n: \"\\ud83d\\ude00\", \"E\": {\"Fn::GetAZs\": \"\"}}",
    );
    assert_eq!(yaml, json);
}

#[test]
fn a_value_has_the_line_of_its_key_and_an_item_its_own() {
    for text in ["# é\nA:\n  B:\n    - 1\n    - 2\n", "{\n\"A\": {\n\"B\":\n[1,\n2\n]}}"] {
        let root = read(text);
        let list = root.get("A").unwrap().get("B").unwrap();
        assert_eq!((list.line, list.one_or_many()[1].line), (3, 5), "{text:?}");
    }
}

#[test]
fn a_bracket_or_a_quote_may_close_in_its_keys_column() {
    let text =
        "A:\n  B: [\n    x,\n  y\n  ]\n  C: !Sub '{\n    z\n  }'\n  D: {\n  }\n  E: \"a\n  \"";
    let expected = json!({"B": ["x", "y"], "C": {"Fn::Sub": "{ z }"}, "D": {}, "E": "a "});
    assert_eq!(read(text).to_json()["A"], expected);
}

#[test]
fn a_comment_may_touch_its_value_and_a_dash_may_be_an_item() {
    let text = "é: \"x\"#a\nB: [-, 'y'#b\n  , {C: -}]#c\nD: |#d\n  \"z\"#[-]\nE: e#f";
    let expected = json!({"é": "x", "B": ["-", "y", {"C": "-"}], "D": "\"z\"#[-]\n", "E": "e#f"});
    assert_eq!(read(text).to_json(), expected);
}

#[test]
fn two_short_forms_in_a_row_get_the_remedy() {
    for text in ["A: 1\nB: !ImportValue !Sub x\n", "A:\n  - !Base64 !Sub |\n    x\n"] {
        assert!(
            refusal(text).starts_with("t:2: one short form cannot follow"),
            "{}",
            refusal(text)
        );
    }
}

#[test]
fn a_repair_repeats_no_note() {
    let mut notes = Vec::new();
    parse("A: yes\nB: 010\nC: 1\nD: 'x'#d\nE: off", &mut notes).unwrap();
    assert_eq!(Vec::from_iter(notes.iter().map(|note| note.line)), [1, 2, 5]);
}

#[test]
fn the_last_of_a_repeated_key_counts() {
    for text in ["A: 1\nB: 2\nA: 3", "{\"A\": 1,\n\"B\": 2,\n\"A\": 3}"] {
        let mut notes = Vec::new();
        assert_eq!(parse(text, &mut notes).unwrap().to_json(), json!({"A": "3", "B": "2"}));
        assert_eq!(notes, [Remark::new(3, "A is also given on line 1; the last counts")]);
    }
}

#[test]
fn bad_text_is_refused_with_its_line() {
    assert_eq!(refusal("{\n\"A\": 1,\n}"), "t:3: not valid JSON: trailing comma");
    assert_eq!(refusal("{}\n{}"), "t:2: not valid JSON: trailing characters");
    assert!(refusal("A: 1\n  B: 2").starts_with("t:2: not valid YAML: "));
    assert_eq!(refusal("A: 1\n---\nB: 2"), "t:3: a second YAML document starts here");
    assert_eq!(refusal("# nothing\n"), "t:1: the template is empty");
    assert_eq!(refusal("A: &a [*a]"), "t:1: this alias does not name a whole value");
    assert_eq!(refusal("A: !!binary aGk="), "t:1: CloudFormation does not read this tag");
}

#[test]
fn damage_from_pasting_is_named() {
    assert_eq!(refusal("```yaml\nA: 1\n```"), "t:1: remove this Markdown fence");
    assert_eq!(refusal("// Mine\n{\n\"A\": 1}"), "t:1: JSON and YAML have no // comments");
    assert_eq!(refusal("// Mine\n[\n{\n\"A\": 1}]"), "t:1: JSON and YAML have no // comments");
    assert_eq!(refusal("{\n  // Mine\n}"), "t:2: JSON and YAML have no // comments");
    assert_eq!(
        refusal("A:\u{A0}1\nB: 2"),
        "t:1: this line has a no-break space where a plain space belongs"
    );
}

#[test]
fn absurd_size_nesting_and_aliases_are_refused() {
    let huge = crate::Source::new("t", "#".repeat((1 << 20) + 1)).parse(&mut Vec::new());
    assert!(huge.unwrap_err().to_string().ends_with("limit of 1 MB"));
    for deep in [
        "- ".repeat(100_000),
        format!("A: {}{}", "[".repeat(99), "]".repeat(99)),
        "[".repeat(9_999) + &"]".repeat(9_999),
    ] {
        assert!(refusal(deep).ends_with("levels deep"));
    }
    let level = |width: usize| {
        move |n: usize| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(width))
    };
    let aliased = |width| format!("a0: &a0 x\n{}", (0..99).map(level(width)).collect::<String>());
    assert!(
        refusal(aliased(9)).ends_with("the aliases expand to far more than a template may hold")
    );
    assert!(refusal(aliased(1)).ends_with("levels deep"));
}
