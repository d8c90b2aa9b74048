//! `stackhand wait` and `stackhand why` against a CloudFormation on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use stackhand_test::platform::{StackEvent, describe_stack_events, xml};

use crate::{run, run_unread, stackhand};

const ID: &str = "arn:aws:cloudformation:eu-west-1:123456789012:stack/shop/1";

/// Gives every request the same answer, and passes on each request's headers.
pub(crate) fn serve(status: u16, body: String) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<String> = (&mut stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let length =
                head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap_or("0");
            stream.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
            let _ = sender.send(head.join("\n"));
            let head = format!(
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}",
                body.len()
            );
            write!(stream.get_mut(), "{head}\r\n\r\n{body}").unwrap();
        }
    });
    (url, receiver)
}

/// Serves events given oldest first as logical id, status and reason.
pub(crate) fn serve_events(events: &[(&str, &str, &str)]) -> (String, Receiver<String>) {
    let event = |(second, &(name, status, reason)): (u64, &(&str, &str, &str))| {
        // Half a second past 2020-01-02T03:04:00Z.
        let time = UNIX_EPOCH + Duration::from_millis(1_577_934_240_500 + 1000 * second);
        let event = match name {
            "shop" => StackEvent::of_stack(ID, status, time),
            _ => StackEvent::new([name, "Custom::EcsService", ""], status, time),
        };
        event.with("ResourceStatusReason", reason)
    };
    serve(200, describe_stack_events(ID, &Vec::from_iter((0..).zip(events).map(event)), None))
}

pub(crate) fn serve_error(code: &str, message: &str) -> String {
    serve(400, xml::error(code, message)).0
}

fn wait(url: &str, stack: &str) -> Command {
    against(url, &["wait", stack, "--for", "create"])
}

pub(crate) fn against(url: &str, args: &[&str]) -> Command {
    let mut command = stackhand(args);
    command.envs([
        ("AWS_ENDPOINT_URL", url),
        ("AWS_REGION", "us-east-1"),
        ("AWS_MAX_ATTEMPTS", "1"),
    ]);
    command.envs([("AWS_ACCESS_KEY_ID", "dummy"), ("AWS_SECRET_ACCESS_KEY", "dummy")]);
    command
}

pub(crate) const SUCCEEDED: [(&str, &str, &str); 2] =
    [("shop", "CREATE_IN_PROGRESS", ""), ("shop", "CREATE_COMPLETE", "")];
const FAILED: [(&str, &str, &str); 4] = [
    ("shop", "CREATE_IN_PROGRESS", "User Initiated"),
    ("Web", "CREATE_IN_PROGRESS", ""),
    ("Web", "CREATE_FAILED", "Exit\ncode 1"),
    ("shop", "ROLLBACK_COMPLETE", ""),
];

#[test]
fn success_exits_0_and_is_coloured_only_on_request_in_a_pipe() {
    let (url, _) = serve_events(&SUCCEEDED);
    let plain = run(&mut wait(&url, "shop"));
    assert_eq!(
        (plain.exit, plain.stdout.lines().last()),
        (0, Some("The create of shop succeeded: CREATE_COMPLETE"))
    );
    assert!(
        run(wait(&url, "shop").env("CLICOLOR_FORCE", "1"))
            .stdout
            .contains("\x1b[32mCREATE_COMPLETE")
    );
}

#[test]
fn failure_exits_1_with_the_events_and_the_root_cause() {
    let ran = run(&mut wait(&serve_events(&FAILED).0, "shop"));
    let expected = "\
2020-01-02T03:04:00Z  CREATE_IN_PROGRESS           shop  AWS::CloudFormation::Stack  User Initiated
2020-01-02T03:04:01Z  CREATE_IN_PROGRESS           Web  Custom::EcsService
2020-01-02T03:04:02Z  CREATE_FAILED                Web  Custom::EcsService  Exit code 1
2020-01-02T03:04:03Z  ROLLBACK_COMPLETE            shop  AWS::CloudFormation::Stack

The create of shop failed: ROLLBACK_COMPLETE
Root cause: Web CREATE_FAILED: Exit code 1
  Resource:   Custom::EcsService, after 1 s

Way out: If this is a nested stack, act on its root instead. With cloudformation:DescribeStacks, that could be told.
It cannot be updated. Mend the cause, delete the stack, and deploy again.
";
    let command =
        format!("  aws cloudformation delete-stack --stack-name {ID} --region eu-west-1\n");
    assert_eq!((ran.exit, ran.stdout), (1, format!("{expected}{command}")));
}

#[test]
fn the_way_out_keeps_the_profile_and_a_reason_no_secret() {
    let failure = ("Web", "CREATE_FAILED", "No route to postgres://app:hunter2@db");
    let (url, _) = serve_events(&[FAILED[0], failure, FAILED[3]]);
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "[profile shop]\nregion = us-east-1\n").unwrap();
    for args in [&["why", "shop"][..], &["why", "shop", "--json"], &["wait", "shop", "--json"]] {
        let mut command = against(&url, args);
        let ran = run(command
            .env("AWS_CONFIG_FILE", config.path())
            .env("AWS_PROFILE", "shop")
            .env("GITHUB_ACTIONS", "true"));
        assert!(ran.stdout.contains("--region eu-west-1 --profile shop"), "{ran:?}");
        assert!(
            ran.stdout.contains("app:***@db") && !format!("{ran:?}").contains("hunter2"),
            "{ran:?}"
        );
    }
}

#[test]
fn a_time_out_exits_3_and_names_what_is_unfinished() {
    let ran = run(wait(&serve_events(&FAILED[..2]).0, "shop").args(["--timeout", "0"]));
    assert_eq!(
        (ran.exit, ran.stdout.lines().nth_back(1)),
        (3, Some("Unfinished: Web CREATE_IN_PROGRESS"))
    );
}

#[test]
fn json_is_alone_on_standard_output() {
    let ran = run(wait(&serve_events(&FAILED).0, "shop").arg("--json"));
    let outcome: Value = serde_json::from_str(&ran.stdout).unwrap();
    let cause = json!({
        "path": "Web", "logicalId": "Web", "physicalId": null, "type": "Custom::EcsService",
        "blocksRollback": false,
        "status": "CREATE_FAILED", "reason": "Exit code 1", "time": "2020-01-02T03:04:02Z",
    });
    assert_eq!((&outcome["verdict"], &outcome["stackId"]), (&json!("failed"), &json!(ID)));
    assert_eq!(outcome["causes"], json!([cause]));
    assert_eq!((ran.exit, ran.stderr.lines().count()), (1, 4));
}

#[test]
fn a_closed_pipe_keeps_the_verdict() {
    let ran = run_unread(&mut wait(&serve_events(&FAILED).0, "shop"));
    assert_eq!((ran.exit, ran.stderr.as_str()), (1, ""));
}

#[test]
fn what_aws_refuses_is_one_line() {
    let missing = serve_error("ValidationError", "Stack [shop] does not exist");
    assert_eq!(run(&mut wait(&missing, "shop")).refusal(), "stack shop does not exist (us-east-1)");
    let denied = serve_error("AccessDenied", "Not\nauthorized");
    assert_eq!(
        run(&mut wait(&denied, "shop")).refusal(),
        "AccessDenied: Not authorized (us-east-1)"
    );
    let unsigned = serve_error("SignatureDoesNotMatch", "No match.\n\nIt should be\nFwoGZXIvYXdz");
    let ran = run(&mut wait(&unsigned, "shop"));
    assert_eq!(ran.refusal(), "SignatureDoesNotMatch: No match. (us-east-1)");
    let portal = serve(200, "<html>Please sign in</html>".into()).0;
    assert_eq!(
        run(&mut wait(&portal, "shop")).refusal(),
        "cannot read CloudFormation's HTTP 200 answer (us-east-1)"
    );
}

#[test]
fn missing_configuration_is_one_line() {
    let (url, requests) = serve_events(&SUCCEEDED);
    let keyless =
        run(wait(&url, "shop").env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY"));
    assert!(keyless.refusal().starts_with("no AWS credentials found"), "{keyless:?}");
    let nowhere = run(wait(&url, "shop").env_remove("AWS_REGION"));
    assert_eq!(nowhere.refusal(), "no AWS region found: pass --region or set AWS_REGION");
    assert_eq!(requests.try_iter().count(), 0);
}

#[test]
fn an_endpoint_that_hangs_up_is_one_line() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let ran = run(&mut wait(&url, "shop"));
    assert!(ran.refusal().starts_with("cannot reach CloudFormation: "), "{ran:?}");
}

#[test]
fn the_region_and_profile_reach_the_signature() {
    let (url, requests) = serve_events(&SUCCEEDED);
    let signed = |command: &mut Command, key: &str, region: &str| {
        assert_eq!(run(command).stderr, "");
        let head = requests.try_recv().unwrap();
        assert!(
            head.contains(&format!("Credential={key}/")) && head.contains(&format!("/{region}/")),
            "{head}"
        );
    };
    signed(wait(&url, "shop").args(["--region", "ap-south-1"]), "dummy", "ap-south-1");
    signed(&mut wait(&url, ID), "dummy", "eu-west-1");

    let file = tempfile::NamedTempFile::new().unwrap();
    let profile = "[profile test]\nregion = ca-central-1\naws_access_key_id = other\naws_secret_access_key = dummy\n";
    std::fs::write(&file, profile).unwrap();
    let with_profile = |name: &str| {
        let mut command = wait(&url, "shop");
        command.env("AWS_CONFIG_FILE", file.path()).args(["--profile", name]);
        command
    };
    signed(with_profile("test").env_remove("AWS_REGION"), "other", "ca-central-1");
    let misspelt = run(&mut with_profile("tset"));
    assert!(misspelt.refusal().contains("tset"), "{misspelt:?}");
}

#[test]
fn bad_usage_exits_2() {
    for args in [
        &["wait"][..],
        &["wait", "shop", "--for", "drift"],
        &["wait", "shop", "--since", "yesterday"],
        &["why"],
        &["why", "shop", "--service", "web"],
        &["why", "shop", "--cluster", "main"],
        &["why", "arn:aws:ecs:us-east-1:123456789012:service/web"],
        &["why", "arn:aws:ecs:us-east-1:123456789012:cluster/main"],
        &["wait", "shop", "--for", "update", "--token", ""],
    ] {
        assert_eq!(run(&mut stackhand(args)).exit, 2, "{args:?}");
    }
    let ran = run(&mut stackhand(&["wait", "shop", "--timeout", "10m"]));
    assert!(ran.stderr.contains("expected whole seconds"), "{ran:?}");
}

#[test]
fn a_time_out_lists_what_is_unfinished_in_json_too() {
    let ran = run(wait(&serve_events(&FAILED[..2]).0, "shop").args(["--timeout", "0", "--json"]));
    let outcome: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((ran.exit, &outcome["unfinished"][0]["path"]), (3, &json!("Web")));
}

#[test]
fn a_deploy_without_changes_is_not_blamed_for_an_earlier_failure() {
    let (url, _) = serve_events(&FAILED);
    let since = |time| run(&mut against(&url, &["wait", "shop", "--since", time]));
    assert_eq!(since("2020-01-02T04:04:00.9+01:00").exit, 1);
    let ran = since("2020-01-02T03:05:00Z");
    let expected = "Nothing to wait for: shop has begun no operation since 2020-01-02T03:05:00Z\n";
    assert_eq!((ran.exit, ran.stdout.as_str()), (0, expected));
    let ran = since("2999-01-02T03:05:00Z");
    assert!(ran.exit == 2 && ran.stderr.contains("in the future"), "{ran:?}");
}

#[test]
fn why_exits_by_what_it_finds() {
    let why = |events| run(&mut against(&serve_events(events).0, &["why", "shop"]));
    assert_eq!((why(&SUCCEEDED).exit, why(&FAILED[..2]).exit), (0, 0));
    let failed = why(&FAILED);
    assert_eq!(failed.exit, 1);
    assert!(
        failed.stdout.contains(
            "Root cause: Web CREATE_FAILED: Exit code 1\n  Resource:   Custom::EcsService"
        ) && failed.stdout.matches("Exit code 1").count() == 1,
        "{failed:?}"
    );
}

#[test]
fn outside_text_stays_text_and_the_only_workflow_command_is_our_annotation() {
    let hostile = "100%0A\n::stop-commands::x ##[error]y \u{202e}z\u{9b}31m";
    let name = "W\u{202e}eb\n::warning::w";
    let (url, _) = serve_events(&[FAILED[0], (name, "CREATE_FAILED", hostile), FAILED[3]]);
    for args in [
        &["wait", "shop"][..],
        &["wait", "shop", "--json"],
        &["why", "shop"],
        &["why", "shop", "--json"],
    ] {
        let ran = run(against(&url, args).env("GITHUB_ACTIONS", "true"));
        let said = format!("{}{}", ran.stdout, ran.stderr);
        assert!(!said.contains(['\u{202e}', '\u{9b}']) && !said.contains("##["), "{said}");
        let commands: Vec<_> =
            said.lines().filter(|line| line.trim_start().starts_with("::")).collect();
        assert!(
            matches!(commands[..], [only] if only.starts_with("::error title=") && only.contains("100%250A")),
            "{said}"
        );
        assert_eq!(serde_json::from_str::<Value>(&ran.stdout).is_ok(), args.contains(&"--json"));
    }
}
