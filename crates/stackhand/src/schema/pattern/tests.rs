use super::Pattern;

fn find(pattern: &str, text: &str) -> Option<bool> {
    Pattern::parse(pattern).unwrap().is_match(text)
}

#[test]
fn java_syntax_has_java_meaning() {
    for (pattern, good, bad) in [
        (r"^[.\-_/#A-Za-z0-9]{1,512}\Z", "/aws/a\n", "a b"),
        (r"\Aa\z", "a", "a\n"),
        (r"(?i)^abc$", "aBC", "abd"),
        (r"^(?i:a)b$", "Ab", "AB"),
        (r"(?s)^a.b$", "a\nb", "ab"),
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^a}$", "a}", "a"),
        (r"^[\uD800\uDC00-\uDBFF\uDFFF]$", "😀", "a"),
        (r"^[\p{Print}&&[^|:/]]+$", "a b", "a:b"),
        (r"^\p{L}{1,65535}$", "é中", "é1"),
        (r"^(?!aws:).+(?<!\.git)$", "a", "a.git"),
        (r"^(a|b)\1$", "bb", "ab"),
        (r"^(ab){2,3}$", "ababab", "abababab"),
        (r"^a*+[ab]$", "aab", "aa"),
        (r"^\Qa.\E$", "a.", "ab"),
        (r"^\W\D\S$", "é٣\u{a0}", "a1 "),
        (r"^(?!.*x)", "a\rx", "ax"),
        (r"a$\n", "a\n", "ab\n"),
        (r"^[[:digit:]]$", ":", "x"),
        (r"^[]\&\&~~-]+\<$", "]&~-<", "a<"),
        (r"^a{2}{3}$", "aa", "aaaaaa"),
        (r"^[^\uD800-\uDFFF]$", "a", "ab"),
    ] {
        assert_eq!(
            (find(pattern, good), find(pattern, bad)),
            (Some(true), Some(false)),
            "{pattern}"
        );
    }
}

#[test]
fn what_only_json_schema_accepts_is_accepted() {
    for (pattern, text) in
        [(r"^\s$", "\u{a0}"), ("^.+$", "a\rb"), ("^[[:digit:]]$", "7"), (r"^[a[\]]+$", "[a]")]
    {
        assert_eq!(find(pattern, text), Some(true), "{pattern}");
    }
}

#[test]
fn nested_repeats_and_long_values_are_cheap() {
    assert_eq!(find("^(a+)+$", &format!("{}!", "a".repeat(200))), Some(false));
    assert_eq!(find(".*.*[a-z]+!", &"a".repeat(10_000)), Some(false));
    assert_eq!(find(r"^[\s\S]*$", &"a".repeat(1_000_000)), Some(true));
}

#[test]
fn a_long_value_is_not_read_again_from_every_position() {
    let long = "a".repeat(5000);
    for pattern in ["^((?!.*x).)*$", "^x|(?=.*x)b", "(?<!b)a*!", "(?>a*)!", "a*+!"] {
        assert_eq!(find(pattern, &long), None, "{pattern}");
        assert!(find(pattern, "aa").is_some(), "{pattern}");
    }
    for pattern in ["^(?!a).*$", r"^[*+b]\++$"] {
        assert_eq!(find(pattern, &long), Some(false), "{pattern}");
    }
}

#[test]
fn a_broken_pattern_is_refused() {
    for pattern in ["(", ")", "[a", "[z-a]", "*", r"\", r"\y", &"(".repeat(9999)] {
        assert!(Pattern::parse(pattern).is_err(), "{pattern}");
    }
}

#[test]
fn a_large_count_is_exact() {
    for pattern in [r"^[\p{L}\p{Z}]{1,2048}$", "^(?:é|ab){1,2048}$"] {
        let verdicts = [0, 2048, 2049].map(|length| find(pattern, &"é".repeat(length)));
        assert_eq!(verdicts, [Some(false), Some(true), Some(false)], "{pattern}");
    }
}

#[test]
fn what_has_no_translation_or_costs_too_much_gives_no_verdict() {
    for pattern in [r"\X", r"\p{InGreek}", "(?m)^a$", "(?x) a", r"\cA", r"\01", r"^(?:a\1|b)$"] {
        assert_eq!(find(pattern, "a"), None, "{pattern}");
    }
    assert_eq!(find(&format!(r"^{}(b)\10$", "(a)".repeat(9)), "aaaaaaaaabb"), None);
    assert_eq!(["É", "A"].map(|text| find("(?i)^[^aé]$", text)), [None, Some(false)]);
    assert_eq!(find(r"(a|a|aa)*\1(?=b)", &"a".repeat(80)), None);
}
