//! Hides what looks like a secret in someone else's text.

use std::sync::OnceLock;

use regex_lite::{Captures, Regex};

/// What stands for a secret.
const MASK: &str = "***";

const NAME: &str = r"[\w.-]*(?:pass(?:word|wd|phrase|\b|_)|pwd|_pw\b|secret|token|credential|signature|cookie|authorization|auth\b|(?:api|access|private|auth|signing|account|license|master|encryption)-?key|_key|\bsig\b|(?-i:[a-z\d](?:Key|Pw)(?:\b|[A-Z\d_])))[\w.-]*";
/// In quotes, which may be escaped or never closed, or else one word up to the end of its JSON string.
const VALUE: &str = r#"\\".*?(?:\\"|$)|"(?:[^"\\\n]|\\.)*"?|'[^'\n]*'?|(?:[^\s"]|"[^\s,}\]])+"#;
const QUOTE: &str = r#"\\?["']"#;
/// Every name has one of these.
const IN_NAMES: &[&str] =
    &["pass", "pw", "secret", "token", "credential", "sig", "cookie", "auth", "key"];
/// Names that only point to a secret, or that AWS gives to no secret.
const HARMLESS_ENDINGS: &str = "arn name _id secretid keyid file path error exception count length \
    requesttoken clienttoken servicetoken nexttoken amazonaws.com parameterkey outputkey tagkey s3key \
    objectkey nosuchkey kmskey publickey primarykey partitionkey sortkey hashkey rangekey keytype";

/// Says whether a match in a text is harmless.
type Spares = fn(&Captures<'_>, &str) -> bool;

/// For each rule: words in lower case, without one of which it is not tried, since few texts have a
/// secret; a pattern whose group `value` is the secret; and what it spares.
const RULES: [(&[&str], &str, Spares); 19] = [
    (&["private key"], r"BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?<value>[^-]+)", never),
    // A line of a key, when the log has it on its own.
    (&[""], r"^(?<value>[A-Za-z0-9+/]{64,76})$", |found, _| {
        found["value"].bytes().all(|it| it.is_ascii_hexdigit())
    }),
    (&["@"], r#"://[^\s:/@"]*:(?<value>[^\s"]+)@"#, |found, _| {
        found["value"].split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok())
    }),
    (&["@"], r#"://(?<value>[^\s:/@"]{16,})@"#, never),
    (&["@tcp("], r#"\w:(?<value>[^\s"]+)@tcp\("#, never),
    // Oracle's `user/password@host`. An image, a package or an action has a version in the host's place.
    (
        &["@"],
        r#"(?:^|[\s"'=(]|thin:|oci8?:)[A-Za-z][\w$#]*/(?<value>"[^"\n]*"|[^\s/@"]+)@(?<version>(?:sha\d+:|(?:v\d[\d.]*|\d+(?:\.\d+){0,2}|[0-9a-f]{40}|main|master|latest)(?:$|[^\w.:/-])))?"#,
        |found, _| found.name("version").is_some(),
    ),
    (
        &["authorization"],
        r#"(?i)authorization<Q>?\s*[:=]\s*\[?<Q>?[\w-]+ (?<value>[^\s"']+)"#,
        is_prose,
    ),
    (&["bearer ", "basic "], r"(?i)\b(?:bearer|basic) (?<value>[\w.~+/=-]{6,})", is_prose),
    (
        &["akia", "asia", "eyj", "gh", "github_", "glpat-", "xox", "k_", "sk-", "npm_", "aiza"],
        r"\b(?<value>(?:AKIA|ASIA)[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w-]+\.[\w-]*|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k_(?:live|test)_|sk-|npm_|AIza)[\w-]{16,})",
        never,
    ),
    (
        &["hooks", "/bot", "key="],
        r"(?:slack\.com/services/|/api/webhooks/|telegram\.org/bot|[?&]key=)(?<value>[\w/:-]+)",
        never,
    ),
    (
        &["mysql", "curl", "redis-cli"],
        r"(?:mysql\w*\b.*? '?-p|curl\b.*? (?:-u|--user) [^\s:]*:|redis-cli\b.*? -a )(?<value>\S+)",
        never,
    ),
    (
        &["password '", "identified by"],
        r"(?i)(?:password|identified by) (?<value>'[^'\n]*')",
        never,
    ),
    (&["cookie:"], r#"(?i)cookie: (?<value>[^\s"=]+=[^"\n]*)"#, never),
    (
        IN_NAMES,
        r"(?i)(?:name|key)<Q>?\s*[:=]\s*<Q>?[\w/]*?(?<name><NAME>)[^{}]{1,48}?value<Q>?\s*(?<sign>[:=])\s*(?<value><VALUE>)",
        is_harmless_pair,
    ),
    (
        IN_NAMES,
        r"(?i)value<Q>?(?<sign>[: ])\s*(?<value>\x22[^\x22\n]*\x22|'[^'\n]*')(?: at |,\s*<Q>?name<Q>?:\s*)<Q>(?<name><NAME>)",
        is_harmless_pair,
    ),
    (IN_NAMES, r"(?i)parameter (?<name><NAME>), value(?<sign>:) (?<value>\S+)", is_harmless_pair),
    (IN_NAMES, r"(?i)(?:^|\s)--(?<name><NAME>)(?<sign> )(?<value><VALUE>)", is_harmless_pair),
    (IN_NAMES, r"(?i)<(?<name><NAME>)(?<sign>>)(?<value>[^<\s]+)</", is_harmless_pair),
    (
        IN_NAMES,
        r"(?i)(?<name><NAME>)(?<sign><Q>?\]?\s*(?:=>|=|%3D|:)|',)\s*(?<value><VALUE>)",
        is_harmless_pair,
    ),
];

static PATTERNS: [OnceLock<Option<Regex>>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

fn pattern(index: usize) -> Option<&'static Regex> {
    let source = || {
        RULES[index]
            .1
            .replace("<NAME>", NAME)
            .replace("<VALUE>", VALUE)
            .replace("<Q>", &format!("(?:{QUOTE})"))
    };
    PATTERNS[index].get_or_init(|| Regex::new(&source()).ok()).as_ref()
}

fn never(_: &Captures<'_>, _: &str) -> bool {
    false
}

/// Whether the value is an error's name or status, or an ordinary word in the middle of a sentence.
fn is_prose(found: &Captures<'_>, text: &str) -> bool {
    let Some(value) = found.name("value") else { return false };
    let word = value.as_str().trim_end_matches([',', '.', ':']);
    let is_error = ["Error", "Exception", "expected"].iter().any(|ending| word.ends_with(ending))
        || (value.as_str().ends_with(':') && word.chars().all(char::is_alphabetic))
        || (word.len() == 3 && word.parse::<u16>().is_ok());
    let is_word =
        word.starts_with(char::is_alphabetic) && word.chars().skip(1).all(char::is_lowercase);
    let next = text[value.end()..]
        .strip_prefix(' ')
        .and_then(|rest| rest.split([' ', '\n']).next())
        .unwrap_or_default();
    is_error || (is_word && next.starts_with(char::is_alphabetic) && !next.contains([':', '=']))
}

fn is_harmless_pair(found: &Captures<'_>, text: &str) -> bool {
    let (name, sign, value) = (found["name"].to_lowercase(), &found["sign"], &found["value"]);
    let (bare, start) =
        (value.trim_start_matches(['\\', '"', '\'']), found.get(0).map_or(0, |it| it.start()));
    let is_joined = sign == ":" && found[0].len() == name.len() + 1 + value.len();
    let is_arn_or_action = is_joined && (name == "secretsmanager" || text[..start].ends_with(':'));
    let opens_object = ["{", "["].contains(&value)
        || value.starts_with("[{")
        || (value.starts_with('{') && value.contains([':', '"', '\'']));
    HARMLESS_ENDINGS.split(' ').any(|ending| name.ends_with(ending))
        || ["arn:", "{{resolve:", MASK].iter().any(|opening| bare.starts_with(opening))
        || (name.ends_with("tokens") && bare.trim_end_matches(',').parse::<u32>().is_ok())
        || (sign == "',"
            && (!value.starts_with('\'') || text[start + found[0].len()..].starts_with(':')))
        || (sign == ":" && !is_joined && is_prose(found, text))
        || is_arn_or_action
        || opens_object
}

pub(crate) fn mask_secrets(mut text: String) -> String {
    let lowered = text.to_lowercase();
    for (index, (signs, _, spares)) in RULES.iter().enumerate() {
        let is_worth_trying = signs.iter().any(|sign| lowered.contains(sign));
        let Some(pattern) = is_worth_trying.then(|| pattern(index)).flatten() else { continue };
        let (mut masked, mut copied, mut from) = (String::new(), 0, 0);
        while let Some((found, value)) = pattern
            .captures_at(&text, from)
            .and_then(|it| it.name("value").map(|value| (it, value)))
        {
            // A value that is spared may still hold a secret.
            from = value.start().max(text.ceil_char_boundary(from + 1));
            if !spares(&found, &text) {
                masked.extend([&text[copied..value.start()], MASK]);
                (copied, from) = (value.end(), value.end());
            }
        }
        text = masked + &text[copied..];
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plain_text;

    #[test]
    fn every_pattern_compiles() {
        assert!((0..RULES.len()).all(|index| pattern(index).is_some()));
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
            r#"stripeKey=SECRET dbPw=SECRET sendgridKeyLive: SECRET9 {"dbPassword": "SECRET", "mapsKey":"SECRET"}"#,
            "sqlplus scott/SECRET@orcl; jdbc:oracle:thin:app_1/SECRET@//db:1521/shop",
            r#"DSN=scott/SECRET@10.0.0.7:1521/shop or scott/"a@SECRET"@db"#,
            "{'Name': '/prod/db/password', 'Type': 'SecureString', 'Value': 'SECRET'}",
            r#"{"value":"SECRET","name":"DB_PASSWORD"} Value 'SECRET' at 'password' failed"#,
            "Invalid type for parameter MasterUserPassword, value: SECRET, type: int",
            "https://discord.com/api/webhooks/1/SECRET https://api.telegram.org/bot1:SECRET/send",
            "Pwd={SECRET} DBPASS=SECRET MYSQL_PW=[SECRET REDIS_AUTH=SECRET API_TOKENS=SECRET",
            "Command '['mysql', '--password', 'SECRET']' failed",
            "mysql -u a -pSECRET && curl -u admin:SECRET x && redis-cli -a SECRET",
            "CREATE USER a WITH PASSWORD 'SECRET' or IDENTIFIED BY 'SECRET'",
            "{Pass:SECRET Token:SECRET ApiKey:SECRET} map[Authorization:[Token SECRET]]",
            "{ name: 'DB_PASSWORD', type: 'SecureString', value: 'SECRET' }",
            "ParameterKey=DbPassword,ParameterValue=SECRET",
            r#"{"x-api-key":["SECRET"],"auth":"SECRET"}"#,
            "app:SECRET@tcp(db:3306) https://SECRET0123456789ab@git.example/?key=SECRET",
            "<password>SECRET</password> Cookie: a=b; sessionid=SECRET",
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
    fn a_secret_may_span_lines_and_takes_nothing_else_with_it() {
        let log = "- name: API_TOKEN\n  value: hunter\n-----BEGIN PRIVATE KEY-----\nhunter\n-----END PRIVATE KEY-----\n\
                   \t{\"url\":\"/k?Signature=hunter\",\"error\":\"Denied\"}";
        let lines = crate::host::plain_lines(log);
        assert_eq!(lines[..2], ["- name: API_TOKEN", "  value: ***"]);
        assert_eq!(lines.last().unwrap(), r#"    {"url":"/k?Signature=***","error":"Denied"}"#);
        assert!(!lines.concat().contains("hunter"), "{lines:?}");
    }

    #[test]
    fn what_only_names_a_secret_stays() {
        for text in [
            "not authorized to perform: secretsmanager:GetSecretValue on resource: arn:aws:secretsmanager:us-east-1:1:secret:db-Ab12",
            "KeyError: 'SECRET_KEY'",
            "ExpiredToken: The security token included in the request is expired",
            "cannot load credentials: AccessDenied: no",
            "failed to get secret: ResourceNotFoundException",
            "failed to refresh token: 401 Unauthorized, max_tokens=5",
            "lookup secretsmanager.us-east-1.amazonaws.com: i/o timeout",
            "#/ApiKeyRequired: expected type: Boolean",
            r#"{"url":"http://api:8080","user":"bob@example.com"}"#,
            "Password: expected at least 8 character(s).",
            "(RequestToken: 8888-88, HandlerErrorCode: NotStabilized)",
            "SECRET_ARN=arn:aws:ssm:r:1:parameter/db PASSWORD_FILE=/run/db",
            "pull https://registry.example:5000/web@sha256:0a1b failed: no basic auth credentials",
            "ParameterKey=Size S3Key: app.zip kmsKeyId=1234 NoSuchKey: x.txt monkey=1 sortKeys=true",
            "pull library/nginx@sha256:0a1b uses actions/checkout@v4 and types/node@20.1.0",
            "arn:aws:iam::1:user/bob@example.com as arn:aws:sts::1:assumed-role/Admin/bob@example.com",
            "iam:PassRole needs basic authentication here",
            "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
        ] {
            assert_eq!(plain_text(text), text);
        }
    }
}
