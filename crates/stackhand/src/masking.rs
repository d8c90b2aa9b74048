//! Hides what looks like a secret in someone else's text.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// What stands for a secret.
const MASK: &str = "***";

const NAME: &str = r"[\w.-]*(?:pass(?:word|wd|phrase)|[_.-]pass\b|pwd|secret|token|credential|signature|cookie|authorization|(?:api|access|private|auth|signing|account|license|master|encryption)-?key|_key|\bsig\b|\bpass\b)[\w.-]*";
/// In quotes, which may be escaped or never closed, or else one word.
const VALUE: &str = r#"\\".*?(?:\\"|$)|"(?:[^"\\]|\\.)*"?|'[^']*'?|\S+"#;
/// Names that only point to a secret, or that AWS gives to no secret.
const HARMLESS_ENDINGS: [&str; 15] = [
    "arn",
    "name",
    "_id",
    "secretid",
    "file",
    "path",
    "error",
    "exception",
    "count",
    "length",
    "requesttoken",
    "clienttoken",
    "servicetoken",
    "nexttoken",
    "tokens",
];

/// A pattern whose group `value` is the secret, and a test that spares a harmless match.
type Rule = (Regex, fn(&Captures<'_>, &str) -> bool);

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let never: fn(&Captures<'_>, &str) -> bool = |_, _| false;
    let rules = [
        (r"PRIVATE KEY[A-Z ]*-----(?<value>[^-]+)".to_owned(), never),
        // A line of a key, when the log has it on its own.
        (r"^(?<value>[A-Za-z0-9+/]{64})$".to_owned(), |found, _| {
            found["value"].bytes().all(|byte| byte.is_ascii_hexdigit())
        }),
        (r"://[^\s:/@]*:(?<value>\S+)@".to_owned(), |found, _| {
            found["value"].split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok())
        }),
        (r#"(?i)authorization\\?["']?\s*[:=]\s*\\?["']?[\w-]+ (?<value>[^\s"']+)"#.to_owned(), is_prose),
        (r#"(?i)\b(?:bearer|basic) (?<value>[\w.~+/=-]{6,})"#.to_owned(), is_prose),
        (
            r"\b(?<value>(?:AKIA|ASIA)[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w-]+\.[\w-]*|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k_(?:live|test)_|sk-|npm_|AIza)[\w-]{16,})".to_owned(),
            never,
        ),
        (r"hooks\.slack\.com/services/(?<value>[\w/]+)".to_owned(), never),
        (
            format!(r#"(?i)name\\?["']\s*:\s*\\?["'](?<name>{NAME})\\?["']\s*,\s*\\?["']value\\?["']\s*(?<sign>:)\s*(?<value>{VALUE})"#),
            is_harmless_pair,
        ),
        (format!(r"(?i)(?:^|\s)--(?<name>{NAME})(?<sign> )(?<value>{VALUE})"), is_harmless_pair),
        (
            format!(r#"(?i)(?<name>{NAME})(?<sign>\\?["']?\]?\s*(?:=>|=|%3D|:))\s*(?<value>{VALUE})"#),
            is_harmless_pair,
        ),
    ];
    rules
        .into_iter()
        .filter_map(|(pattern, spares)| Some((Regex::new(&pattern).ok()?, spares)))
        .collect()
});

/// Whether the value is an ordinary word, with more of a sentence `after` it.
fn is_prose(found: &Captures<'_>, after: &str) -> bool {
    let word = found["value"].trim_end_matches([',', '.', ':']);
    // An error's name, in a chain of causes.
    let is_link = found["value"].ends_with(':') && word.chars().all(char::is_alphabetic);
    let is_word =
        word.starts_with(char::is_alphabetic) && word.chars().skip(1).all(char::is_lowercase);
    let next = after.split_whitespace().next().unwrap_or_default();
    is_link || (is_word && next.starts_with(char::is_alphabetic) && !next.contains([':', '=']))
}

fn is_harmless_pair(found: &Captures<'_>, after: &str) -> bool {
    let (name, sign) = (found["name"].to_lowercase(), &found["sign"]);
    let value = found["value"].trim_start_matches(['\\', '"', '\'']);
    // An ARN and an IAM action have a bare colon too.
    let is_joined = sign == ":" && found[0].len() == name.len() + 1 + found["value"].len();
    HARMLESS_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || ["arn:", "{{resolve:", MASK].iter().any(|start| value.starts_with(start))
        || found["value"].starts_with(['{', '['])
        || (is_joined && !name.contains("passw"))
        || (sign == ":" && is_prose(found, after))
}

pub(crate) fn mask_secrets(text: String) -> String {
    RULES.iter().fold(text, |text, (pattern, spares)| {
        let (mut masked, mut copied, mut from) = (String::new(), 0, 0);
        while let Some((found, value)) = pattern
            .captures_at(&text, from)
            .and_then(|it| it.name("value").map(|value| (it, value)))
        {
            // A value that is spared may still hold a secret.
            from = value.start().max(text.ceil_char_boundary(from + 1));
            if !spares(&found, &text[value.end()..]) {
                masked.extend([&text[copied..value.start()], MASK]);
                (copied, from) = (value.end(), value.end());
            }
        }
        masked + &text[copied..]
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plain_text;

    #[test]
    fn every_pattern_compiles() {
        assert_eq!(RULES.len(), 10);
    }

    #[test]
    fn a_secret_is_masked_in_any_common_form() {
        for text in [
            "DB_PASSWORD=SECRET next",
            "export api-key = 'two SECRET words'",
            "password: SECRET",
            "password:SECRET",
            "login with password: SECRET9 for app",
            r#"{"clientSecret": "a\"SECRET", "user": "a"}"#,
            r#"body="{\"token\":\"SECRET\"}""#,
            r#"{"secrets": {"password":"SECRET"}}"#,
            r#"[{"Name": "DB_PASS", "Value": "SECRET"}]"#,
            "{'PASSWORD': 'SECRET'} and :token => SECRET",
            "mysql --password SECRET -h db",
            "Server=db;Pwd=SECRET;",
            "postgres://app:p@/SECRET@db/shop and redis://:SECRET@cache",
            "Authorization: Bearer SECRET",
            "authorization=Token SECRET",
            "sent Basic dXSECRET==",
            "https://b.example/k?X-Amz-Date=1&X-Amz-Signature=SECRET",
            "https://b.example/k?sv=1&sig=SECRET",
            "AKIASECRET0123456789 eyJhbGciOiJIUzI1.SECRET.x ghp_SECRET0123456789abcdef",
            "-----BEGIN RSA PRIVATE KEY-----\nSECRET\nSECRET==\n-----END RSA PRIVATE KEY-----",
            "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9SECRET",
            "PASS\u{1b}[0mWORD=SECRET",
        ] {
            for secret in
                ["HUNTER", "hunter"].iter().filter(|it| **it == "HUNTER" || !text.contains("AKIA"))
            {
                let masked = plain_text(&text.replace("SECRET", secret));
                assert!(!masked.contains(secret) && masked.contains(MASK), "{text}: {masked}");
                assert_eq!(plain_text(&masked), masked);
            }
        }
    }

    #[test]
    fn what_only_names_a_secret_stays() {
        for text in [
            "not authorized to perform: secretsmanager:GetSecretValue on resource: arn:aws:secretsmanager:us-east-1:1:secret:db-Ab12",
            "KeyError: 'SECRET_KEY'",
            "ExpiredToken: The security token included in the request is expired",
            "cannot load credentials: AccessDenied: no",
            "Password: expected at least 8 character(s).",
            "(RequestToken: 8888-88, HandlerErrorCode: NotStabilized)",
            "SECRET_ARN=arn:aws:ssm:r:1:parameter/db PASSWORD_FILE=/run/db",
            "pull https://registry.example:5000/web@sha256:0a1b failed: no basic auth credentials",
            "iam:PassRole needs basic authentication here",
            "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
        ] {
            assert_eq!(plain_text(text), text);
        }
    }
}
