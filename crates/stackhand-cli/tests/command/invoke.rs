//! `stackhand invoke` with a built handler, whose own calls go to a mock on loopback.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::json;
use tempfile::TempDir;

use crate::{Ran, run, run_unread, stackhand};

const CREATE: &str = "create --properties p";
const REGISTRY: &str = "--type Test::Invoke::Thing --schema schema.json --pause 0";
const KEYS: [(&str, &str); 4] = [
    ("AWS_ACCESS_KEY_ID", "DUMMYKEYID"),
    ("AWS_SECRET_ACCESS_KEY", "dummy-secret"),
    ("AWS_SESSION_TOKEN", "dummy-token"),
    ("AWS_REGION", "eu-west-1"),
];

/// A working folder, with the handler and its schema.
struct Folder(TempDir);

impl Folder {
    /// `properties` go in the file `p`.
    fn new(properties: impl AsRef<[u8]>) -> Self {
        let handler =
            Path::new(env!("CARGO_BIN_EXE_stackhand")).with_file_name("examples/test-handler");
        // Only a `cargo test` that names no target and no test builds it.
        assert!(handler.exists(), "run `cargo build --workspace --example test-handler` first");
        let folder = Self(TempDir::new().unwrap());
        std::os::unix::fs::symlink(handler, folder.0.path().join("handler")).unwrap();
        folder.with("schema.json", include_str!("../handler/schema.json")).with("p", properties)
    }

    fn with(self, name: &str, text: impl AsRef<[u8]>) -> Self {
        fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    fn command(&self, args: &str) -> Command {
        let mut command = stackhand(&["invoke"]);
        if !args.contains("--binary") {
            command.args(["--binary", "handler"]);
        }
        command.args(args.split(' ')).current_dir(self.0.path());
        command
    }

    fn run(&self, args: &str) -> Ran {
        run(&mut self.command(args))
    }
}

/// Answers every request with `{}`, and passes on its method and headers.
fn mock() -> (String, Receiver<String>) {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr());
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let headers: Vec<_> = request.headers().iter().map(ToString::to_string).collect();
            let _ = sender.send(format!("{} {}", request.method(), headers.join("\n")));
            let _ = request.respond(tiny_http::Response::from_string("{}"));
        }
    });
    (url, receiver)
}

/// Checks the exit status, and that the output has these parts in this order.
#[track_caller]
fn shows(ran: &Ran, exit: i32, parts: &[&str]) {
    assert_eq!((ran.exit, ran.stderr.as_str()), (exit, ""), "{}", ran.stdout);
    parts.iter().fold(ran.stdout.as_str(), |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in:\n{}", ran.stdout)).1
    });
}

/// Checks that the mock saw the handler's one call, signed like this, and nothing else.
#[track_caller]
fn saw_only_own_call(requests: &Receiver<String>, key: &str, region: &str) {
    let requests: Vec<String> = requests.try_iter().collect();
    assert_eq!(requests.len(), 1, "{requests:#?}");
    for part in ["AWSEvents.PutRule", &format!("Credential={key}/"), &format!("/{region}/events/")]
    {
        assert!(requests[0].contains(part), "{requests:#?}");
    }
}

#[test]
fn a_resource_lives_its_life_with_no_region_credentials_or_schema() {
    let folder = Folder::new("Size: 3").with("next", r#"{"Size": 4}"#);
    let endpoint = "The handler's AWS calls go to http://127.0.0.1:9 (us-east-1).\nNo AWS cred";
    let answer = "SUCCESS\nId: thing-1\n";
    shows(&folder.run(CREATE), 0, &[endpoint, "make: step finished", answer, "Summary: size 3\n"]);
    let update = folder.run("update --id thing-1 --previous p --properties next");
    shows(&update, 0, &[answer, "Summary: size 3 to 4\n"]);
    let delete = folder.run("delete --id thing-1 --properties next --type Custom::Thing");
    shows(&delete, 0, &["Delete Custom::Thing", "remove: step finished", answer]);
}

#[test]
fn a_registry_type_lives_its_life_through_callbacks() {
    let folder = Folder::new("Mode: wait\nSize: 3").with("next", "Size: 4");
    let create = folder.run(&format!("{CREATE} {REGISTRY}"));
    shows(&create, 0, &["callback in 0 s", "warming up", "SUCCESS\nId: thing-1\n", "size 3\n"]);
    assert_eq!(create.stdout.matches("make: step finished").count(), 1);
    let update = format!("update --id thing-1 --previous p --properties next {REGISTRY}");
    shows(&folder.run(&update), 0, &["SUCCESS\nId: thing-1\n", "size 3 to 4\n"]);
    let delete = format!("delete --id thing-1 --properties next {REGISTRY}");
    shows(&folder.run(&delete), 0, &["SUCCESS\nId: thing-1\n"]);
}

#[test]
fn a_long_wait_goes_on_at_a_wake_up() {
    let folder = Folder::new("Mode: wait");
    let mut command = folder.command("create --properties p --function-timeout 300 --pause 0");
    let ran = run(command.env("STACKHAND_SCHEDULER_ROLE_ARN", "arn:aws:iam::1:role/unused"));
    shows(&ran, 0, &["wake-up in 0 s", "settle: step finished", "SUCCESS"]);
    assert_eq!(ran.stdout.matches("make: step finished").count(), 1);
}

#[test]
fn the_users_table_is_never_used_and_large_properties_need_no_set_up() {
    // Hashes do not compress into a rule.
    let hash = |number: u64| format!("{:x}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mode: String = (1..3000).map(hash).collect();
    for table in ["production", "none"] {
        let ((url, requests), folder) = (mock(), Folder::new(json!({"Mode": mode}).to_string()));
        let mut command = folder.command(CREATE);
        command.envs(KEYS).env("AWS_ENDPOINT_URL", &url).env("STACKHAND_TABLE", table);
        shows(&run(&mut command), 0, &["SUCCESS"]);
        assert_eq!(requests.try_iter().count(), 0);
    }
}

#[test]
fn only_the_handlers_own_eventbridge_call_goes_to_the_configured_endpoint() {
    for variable in ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_EVENTBRIDGE"] {
        let ((url, requests), folder) = (mock(), Folder::new("Mode: call"));
        let ran = run(folder.command(CREATE).envs(KEYS).env(variable, &url));
        shows(&ran, 0, &[&format!("go to {url}"), "Create Custom::Resource", "SUCCESS"]);
        saw_only_own_call(&requests, "DUMMYKEYID", "eu-west-1");
    }
}

#[test]
fn a_profile_gives_the_keys_and_the_region() {
    let config = "[profile dev]\nregion = eu-north-1\naws_access_key_id = PROFILEKEY\n\
                  aws_secret_access_key = dummy\nservices = mocks\n";
    let ((url, requests), folder) = (mock(), Folder::new("Mode: call").with("config", config));
    let with = |profile: &str| {
        let mut command = folder.command(&format!("{CREATE} --profile {profile}"));
        command.envs(KEYS).env_remove("AWS_REGION");
        run(command.env("AWS_CONFIG_FILE", "config").env("AWS_ENDPOINT_URL", &url))
    };
    assert_eq!(
        with("typo").refusal(),
        "the AWS configuration has no profile typo: choose from dev"
    );
    shows(&with("dev"), 0, &["(eu-north-1, profile dev)", "[services mocks]", "SUCCESS"]);
    saw_only_own_call(&requests, "PROFILEKEY", "eu-north-1");
}

#[test]
fn the_handler_does_not_run_without_the_role_that_was_asked_for() {
    let (sts, folder) = (crate::wait::serve_error("AccessDenied", "No"), Folder::new("Mode: call"));
    let role = "arn:aws:iam::123456789012:role/handler";
    let mut command = folder.command(&format!("{CREATE} --role-arn {role}"));
    let ran = run(command.envs(KEYS).env("AWS_ENDPOINT_URL", sts));
    assert!(ran.refusal().starts_with(&format!("cannot assume {role}: ")), "{ran:?}");
}

#[test]
fn no_region_is_guessed_for_calls_that_could_be_signed() {
    let folder = Folder::new("{}");
    let ran = run(folder.command(CREATE).envs(KEYS).env_remove("AWS_REGION"));
    assert!(ran.refusal().starts_with("no AWS region found"));
}

#[test]
fn a_saved_event_is_answered_here_and_signed_with_the_users_keys() {
    let (url, requests) = mock();
    let custom = json!({
        "RequestType": "Create",
        "ResponseURL": format!("{url}/saved-secret"),
        "StackId": "arn:aws:cloudformation:ap-south-1:123456789012:stack/shop/1",
        "ResourceProperties": {"Mode": "call", "Size": 5},
    });
    let keys = json!({"accessKeyId": "saved-secret", "secretAccessKey": "saved-secret"});
    let registry = json!({
        "action": "CREATE",
        "region": "ap-south-1",
        "ResponseURL": custom["ResponseURL"],
        "requestData": {
            "callerCredentials": keys,
            "providerCredentials": keys,
            "providerLogGroupName": "logs",
            "resourceProperties": custom["ResourceProperties"],
        },
    });
    let sns = json!({"Records": [{"Sns": {"Message": custom.to_string()}}]});
    for event in [custom, registry, sns] {
        let folder = Folder::new(format!("\u{feff}{event:#}").replace('\n', "\r\n"));
        let ran =
            run(folder.command("--event p --pause 0").envs(KEYS).env("AWS_ENDPOINT_URL", &url));
        shows(&ran, 0, &["(ap-south-1)", "SUCCESS", "thing-1", "size 5"]);
        assert!(!ran.stdout.contains("saved-secret"));
        saw_only_own_call(&requests, "DUMMYKEYID", "ap-south-1");
    }
}

#[test]
fn a_failure_or_a_death_is_exit_1_with_its_cause() {
    let folder = Folder::new("Mode: fail");
    shows(&folder.run(CREATE), 1, &["make: step failed", "FAILED: ", "No room.", "no resource"]);
    shows(&folder.run(&format!("{CREATE} {REGISTRY}")), 1, &["FAILED: InvalidRequest: "]);
    assert_eq!(run_unread(&mut folder.command(CREATE)).exit, 1);
    let death = ["| last words", "NO ANSWER: The handler died (exit status: 7)."];
    shows(&Folder::new("Mode: die").run(CREATE), 1, &death);
}

#[test]
fn credentials_are_hidden_even_if_the_handler_prints_them() {
    let folder = Folder::new("Mode: leak");
    let ran = run(folder.command(CREATE).envs(KEYS));
    shows(&ran, 0, &["AWS_SECRET_ACCESS_KEY=***"]);
    assert!(!ran.stdout.to_lowercase().contains("dummy"), "{}", ran.stdout);
}

#[test]
fn a_signal_stops_the_handler_too() {
    let folder = Folder::new("Mode: hang");
    let mut invoke = folder.command(CREATE).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(invoke.stdout.take().unwrap()).lines().map(Result::unwrap);
    let handler = lines.find_map(|line| Some(line.split_once("| pid ")?.1.to_owned())).unwrap();
    let kill = |args: String| run(Command::new("sh").args(["-c", &format!("kill {args}")])).exit;
    assert_eq!(kill(format!("-TERM {}", invoke.id())), 0);
    assert!(lines.any(|line| line.starts_with("NO ANSWER: Interrupted")));
    assert_eq!(invoke.wait().unwrap().code(), Some(1));
    assert_ne!(kill(format!("-0 {handler}")), 0);
}

#[test]
fn properties_are_read_as_people_save_them() {
    for text in ["\u{feff}{\r\n\t\"Size\": 8\r\n}\r\n", "\u{feff}# Mine\r\n---\r\nSize: '8'\r\n"] {
        shows(&Folder::new(text).run(CREATE), 0, &["size 8\n"]);
    }
    shows(&Folder::new("Size: 1\nSize: 2").run(CREATE), 0, &["the last counts", "size 2\n"]);
    let note = "p:1: CloudFormation reads 010 as 8";
    shows(&Folder::new("Size: 010").run(CREATE), 0, &[note, "size 8\n"]);
}

#[test]
fn bad_files_are_refused_before_anything_runs() {
    let deep = "- ".repeat(100);
    let cases: [(&[u8], &str); 11] = [
        (b"// Mine\n{\n\"A\": 1\n}", "p:1: JSON and YAML have no // comments"),
        (b"", "p:1: the template is empty"),
        (b"\xff\xfeA\0:\0", "p: /A is empty"),
        (b"{\n\"A\": 1,\n}", "p:3: not valid JSON"),
        (b"A: 1\n---\nB: 2", "p:3: a second YAML document"),
        (b"A: !Ref B", "p: /A/Ref needs a stack"),
        (b"{\"A\": [{\"Fn::Sub\": \"x\"}]}", "p: /A/0/Fn::Sub needs a stack"),
        (b"A:", "p: /A is empty"),
        (b"Type: Custom::A\nProperties: {}", "p: this is a template or a resource"),
        (b"ServiceTimeout: 0", "ServiceTimeout must be"),
        (deep.as_bytes(), "p:1: nested more than 64"),
    ];
    for (text, cause) in cases {
        let ran = Folder::new(text).run(CREATE);
        assert!(ran.refusal().starts_with(cause), "{ran:#?}");
    }
}

#[test]
fn bad_usage_says_what_to_write() {
    let folder = Folder::new("{}")
        .with("read", r#"{"action": "READ"}"#)
        .with("create", r#"{"RequestType": "Create"}"#);
    for (args, cause) in [
        ("delete --properties p", "an update or a delete needs --id"),
        ("update --properties p --id a", "an update needs --previous"),
        ("create --properties p --id a", "a create takes no --id"),
        ("delete --properties p --id a --type A::B::C", "a registry type takes its id as prop"),
        ("create --properties p --schema schema.json", "--schema and --type-configuration are"),
        ("create --properties absent", "absent: cannot be read"),
        ("create --properties p --binary absent", "absent: cannot be run"),
        ("--event p", "p: this is neither"),
        ("--event read", "read: READ is not a create"),
        ("delete --event create", "the saved event asks for another action: Create"),
    ] {
        let ran = folder.run(args);
        assert!(ran.refusal().starts_with(cause), "{ran:#?}");
    }
}
