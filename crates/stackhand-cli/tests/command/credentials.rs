//! Profiles, sessions, roles and certificates, against servers on loopback.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::run;
use crate::wait::{SUCCEEDED, against, serve, serve_error, serve_events};

const ROLE: &str = "arn:aws:iam::123456789012:role/reader";
const CERTIFICATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/loopback.pem");
const PROFILES: &str = "
[profile keys]
aws_access_key_id = own
aws_secret_access_key = dummy
[profile guarded]
role_arn = arn:aws:iam::123456789012:role/admin
source_profile = keys
mfa_serial = arn:aws:iam::123456789012:mfa/ada
[profile sso]
sso_session = work
sso_account_id = 123456789012
sso_role_name = Reader
[sso-session work]
sso_region = us-east-1
sso_start_url = http://127.0.0.1:9/start
[profile old-sso]
sso_region = us-east-1
sso_start_url = http://127.0.0.1:9/start
sso_account_id = 123456789012
sso_role_name = Reader
[profile via-sso]
role_arn = arn:aws:iam::123456789012:role/admin
source_profile = sso
[profile console]
login_session = arn:aws:iam::123456789012:user/ada
";
/// The SDK names the file by the SHA-1 of the session's name.
const SSO_CACHE: &str = ".aws/sso/cache/e274eeff768c6396088ec6eb091f4bf4d47ab1e0.json";

/// A user with those profiles and no keys in the environment, whose stack `shop` is well.
struct User {
    home: TempDir,
    url: String,
    requests: Receiver<String>,
}

impl User {
    fn new() -> Self {
        let (url, requests) = serve_events(&SUCCEEDED);
        let user = Self { home: TempDir::new().unwrap(), url, requests };
        user.write("config", PROFILES);
        user
    }

    fn write(&self, name: &str, text: &str) -> String {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path.display().to_string()
    }

    fn sign_in_to_sso(&self, until: &str) {
        self.write(SSO_CACHE, &json!({"accessToken": "dummy", "expiresAt": until}).to_string());
    }

    /// Puts a shell and this script, as `aws`, on the user's path.
    fn install_aws(&self, script: &str) {
        let path = self.write("aws", &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        let _ = std::os::unix::fs::symlink("/bin/sh", self.home.path().join("sh"));
    }

    fn command(&self, args: &[&str]) -> Command {
        let (mut command, home) = (against(&self.url, args), self.home.path());
        command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        command.env("HOME", home).env("PATH", home).env("AWS_CONFIG_FILE", home.join("config"));
        command
    }

    fn wait(&self, profile: &str) -> Command {
        self.command(&["wait", "shop", "--profile", profile])
    }

    /// The run must succeed, and sign every call to CloudFormation with this key.
    fn assert_signs(&self, command: &mut Command, key: &str) {
        let ran = run(command);
        assert_eq!(ran.exit, 0, "{ran:?}");
        assert_signed(&self.requests, key);
    }
}

fn assert_signed(requests: &Receiver<String>, key: &str) {
    let (heads, scope) = (requests.try_iter().collect::<Vec<_>>(), format!("Credential={key}/"));
    assert!(!heads.is_empty() && heads.iter().all(|head| head.contains(&scope)), "{heads:?}");
}

fn serve_role() -> (String, Receiver<String>) {
    let keys = "<AccessKeyId>assumed</AccessKeyId><SecretAccessKey>dummy</SecretAccessKey>
        <SessionToken>dummy</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>";
    let result = format!("<AssumeRoleResult><Credentials>{keys}</Credentials></AssumeRoleResult>");
    serve(200, format!("<AssumeRoleResponse>{result}</AssumeRoleResponse>"))
}

/// Refuses every request, over TLS.
fn serve_tls() -> String {
    let chain = vec![CertificateDer::from_pem_file(CERTIFICATE).unwrap()];
    let key = PrivateKeyDer::from_pem_file(CERTIFICATE).unwrap();
    #[allow(deprecated, reason = "ring is the only provider that is compiled in")]
    let config = rustls::ServerConfig::builder().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(chain, key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let body = "<ErrorResponse><Error><Code>Reached</Code><Message>over TLS</Message></Error></ErrorResponse>";
    std::thread::spawn(move || {
        for socket in listener.incoming() {
            let connection = rustls::ServerConnection::new(config.clone()).unwrap();
            let mut stream = rustls::StreamOwned::new(connection, socket.unwrap());
            if stream.read_exact(&mut [0]).is_ok() {
                let head = "HTTP/1.1 400 X\r\nconnection: close\r\ncontent-length";
                write!(stream, "{head}: {}\r\n\r\n{body}", body.len()).unwrap();
                let _ = stream.read_to_end(&mut Vec::new());
            }
        }
    });
    url
}

#[test]
fn a_role_is_assumed_with_the_profile_and_signs_every_call() {
    let (user, (sts, assumed)) = (User::new(), serve_role());
    for name in ["wait", "why"] {
        let mut command = user.command(&[name, "shop", "--profile", "keys", "--role-arn", ROLE]);
        user.assert_signs(command.env("AWS_ENDPOINT_URL_STS", &sts), "assumed");
        assert_signed(&assumed, "own");
    }
}

#[test]
fn a_refused_role_is_named_and_nothing_is_read_without_it() {
    let (user, sts) = (User::new(), serve_error("AccessDenied", "Not for you"));
    let refused = |args: &[&str]| {
        let mut command = user.command(args);
        run(command
            .args(["--profile", "keys", "--role-arn", ROLE])
            .env("AWS_ENDPOINT_URL_STS", &sts))
    };
    assert_eq!(
        refused(&["wait", "shop"]).refusal(),
        format!(
            "cannot load AWS credentials: AccessDenied: Not for you (us-east-1, profile keys, role {ROLE})"
        )
    );
    let service = refused(&["why", "--service", "web"]);
    assert!(service.exit == 2 && service.stderr.contains("Not for you"), "{service:?}");
    assert_eq!(user.requests.try_iter().count(), 0);
}

#[test]
fn a_misspelt_profile_is_refused_with_the_nearest_even_beside_keys() {
    let user = User::new();
    let ran = run(&mut user.wait("gaurded"));
    let expected = "the AWS configuration has no profile gaurded: the nearest are guarded, ";
    assert!(ran.refusal().starts_with(expected), "{ran:?}");

    let named = |name| {
        let mut command = against(&user.url, &["why", "shop"]);
        command.env("AWS_PROFILE", name);
        command
    };
    let two = user.write("two", "[profile test]\n[profile prod]\n");
    assert_eq!(
        run(named("prd").env("AWS_CONFIG_FILE", two)).refusal(),
        "the AWS configuration has no profile prd, which AWS_PROFILE names: choose from prod, test"
    );
    assert!(run(&mut named("prd")).refusal().ends_with("make it with `aws configure`"));
    user.assert_signs(&mut named("default"), "dummy");
    user.assert_signs(&mut named(""), "dummy");
}

#[test]
fn mfa_is_blamed_only_when_the_role_is_denied() {
    let user = User::new();
    let through = |sts: String| {
        let mut command = user.wait("guarded");
        command.env("AWS_ENDPOINT_URL_STS", sts);
        command
    };
    assert_eq!(
        run(&mut through(serve_error("AccessDenied", "No"))).refusal(),
        "profile guarded needs an MFA code, which stackhand cannot ask for: run `eval \"$(aws configure \
         export-credentials --profile guarded --format env)\"`, and then leave out --profile"
    );
    let ran = run(&mut through(serve_error("InvalidClientTokenId", "No such key")));
    assert!(ran.refusal().contains("InvalidClientTokenId: No such key"), "{ran:?}");
    user.assert_signs(&mut through(serve_role().0), "assumed");
}

#[test]
fn an_sso_session_that_is_missing_expired_or_revoked_gets_its_command() {
    let user = User::new();
    let expect = |command: &mut Command, source: &str| {
        assert_eq!(
            run(command).refusal(),
            format!(
                "the session of profile {source} has expired or is missing: run `aws sso login --profile {source}`"
            )
        );
    };
    expect(&mut user.wait("sso"), "sso");
    expect(&mut user.wait("old-sso"), "old-sso");
    user.sign_in_to_sso("2020-01-01T00:00:00Z");
    expect(&mut user.wait("via-sso"), "sso");
    expect(user.command(&["why", "--service", "web"]).env("AWS_PROFILE", "sso"), "sso");
    user.sign_in_to_sso("2100-01-01T00:00:00Z");
    let revoked = serve(401, json!({"__type": "UnauthorizedException"}).to_string()).0;
    expect(user.wait("sso").env("AWS_ENDPOINT_URL_SSO", revoked), "sso");
}

#[test]
fn a_live_sso_session_is_used_and_not_blamed_for_a_denied_role() {
    let user = User::new();
    user.sign_in_to_sso("2100-01-01T00:00:00Z");
    let keys = json!({"accessKeyId": "portal", "secretAccessKey": "dummy", "expiration": 4_102_444_800_000_u64});
    let portal = serve(200, json!({"roleCredentials": keys}).to_string()).0;
    user.assert_signs(user.wait("sso").env("AWS_ENDPOINT_URL_SSO", &portal), "portal");
    let sts = serve_error("AccessDenied", "Not for you");
    let ran = run(user
        .wait("via-sso")
        .env("AWS_ENDPOINT_URL_SSO", portal)
        .env("AWS_ENDPOINT_URL_STS", sts));
    assert!(ran.refusal().contains("AccessDenied: Not for you"), "{ran:?}");
}

#[test]
fn a_session_from_aws_login_is_read_through_the_aws_command() {
    let user = User::new();
    let keys = json!({"Version": 1, "AccessKeyId": "console", "SecretAccessKey": "dummy"});
    let asked = "configure export-credentials --profile console --format process";
    user.install_aws(&format!("[ \"$*\" = '{asked}' ] && echo '{keys}'"));
    let others = [("AWS_ACCESS_KEY_ID", "other"), ("AWS_SECRET_ACCESS_KEY", "dummy")];
    user.assert_signs(user.wait("console").envs(others), "console");
    let mut unnamed = user.command(&["wait", "shop"]);
    user.assert_signs(unnamed.env("AWS_PROFILE", "console"), "console");
    user.assert_signs(unnamed.envs(others), "other");

    user.install_aws("echo 'Your session has expired.' >&2; exit 255");
    assert_eq!(
        run(&mut user.wait("console")).refusal(),
        "the session of profile console has expired or is missing: run `aws login --profile console`"
    );
    fs::remove_file(user.home.path().join("aws")).unwrap();
    let ran = run(&mut user.wait("console"));
    assert!(
        ran.refusal().contains("needs AWS CLI 2.32") && ran.stderr.contains("not found"),
        "{ran:?}"
    );
}

#[test]
fn a_private_certificate_is_trusted_only_through_a_bundle() {
    let (user, url) = (User::new(), serve_tls());
    let wait = || against(&url, &["wait", "shop"]);
    let ran = run(&mut wait());
    assert!(
        ran.refusal().starts_with("cannot reach") && ran.stderr.contains("certificate"),
        "{ran:?}"
    );
    let reached = "Reached: over TLS (us-east-1)";
    assert_eq!(run(wait().env("AWS_CA_BUNDLE", CERTIFICATE)).refusal(), reached);
    let config = user.write("config", &format!("[default]\nca_bundle = {CERTIFICATE}\n"));
    assert_eq!(run(wait().env("AWS_CONFIG_FILE", config)).refusal(), reached);
    let mut role = user.command(&["wait", "shop", "--role-arn", ROLE]);
    role.envs([("AWS_ACCESS_KEY_ID", "dummy"), ("AWS_SECRET_ACCESS_KEY", "dummy")]);
    let ran = run(role.env("AWS_ENDPOINT_URL_STS", &url));
    assert!(ran.refusal().contains("Reached: over TLS"), "{ran:?}");

    let (text, wide) = (std::fs::read_to_string(CERTIFICATE).unwrap(), user.write("wide", ""));
    let units = std::iter::once(0xFEFF).chain(text.encode_utf16());
    std::fs::write(&wide, Vec::from_iter(units.flat_map(u16::to_le_bytes))).unwrap();
    assert_eq!(run(wait().env("AWS_CA_BUNDLE", wide)).refusal(), reached);
}

#[test]
fn a_machine_without_certificates_is_told_so_and_can_still_use_plain_http() {
    let user = User::new();
    for (url, end) in [(serve_tls(), "cannot reach"), (serve_error("Reached", "here"), "Reached")] {
        let mut wait = against(&url, &["wait", "shop"]);
        let ran = run(wait.env("SSL_CERT_FILE", user.write("none", "")).env_remove("SSL_CERT_DIR"));
        assert!(ran.stderr.starts_with("note: no CA certificate"), "{ran:?}");
        assert!(ran.exit == 2 && ran.stderr.contains(&format!("error: {end}")), "{ran:?}");
    }
}

#[test]
fn a_bad_bundle_is_one_line() {
    let user = User::new();
    let block = |text| format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
    let texts = [String::new(), block("!"), block("AAAA")];
    let written = texts.iter().zip(["a", "b", "c"]).map(|(text, name)| user.write(name, text));
    for path in written.chain([user.write("d", "") + ".missing"]) {
        let ran = run(user.wait("keys").env("AWS_CA_BUNDLE", &path));
        assert!(ran.refusal().starts_with(&format!("cannot use {path}, from AWS_CA")), "{ran:?}");
    }
}

#[test]
fn with_json_an_error_is_one_object_too() {
    let url = serve_error("AccessDenied", "No");
    let printed = |args: &[&str]| {
        let ran = run(against(&url, args).arg("--json"));
        assert!(ran.exit == 2 && ran.stderr.starts_with("error: "), "{ran:?}");
        serde_json::from_str::<Value>(&ran.stdout).unwrap()
    };
    for name in ["wait", "why"] {
        let error = |text: &str| json!({"verdict": "error", "error": text});
        assert_eq!(printed(&[name, "shop"]), error("AccessDenied: No (us-east-1)"));
        assert_eq!(printed(&[name, "shop", "--profile", "none"])["verdict"], "error");
        assert_eq!(printed(&[name, "shop", "--x"]), error("unexpected argument '--x' found"));
    }
    // A report that was printed stays alone.
    assert_eq!(printed(&["why", "--service", "web"])["verdict"], "unknown");
}
