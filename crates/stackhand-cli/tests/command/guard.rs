//! `stackhand guard` around a shell that stands for the deploy tool.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::UNIX_EPOCH;

use aws_sdk_cloudformation::primitives::{DateTime, DateTimeFormat};
use serde_json::{Value, json};
use stackhand_test::platform::{StackEvent, describe_stack_events, xml};

use crate::wait::{against, serve_error};
use crate::{Ran, run};

/// An account whose stacks are the files in `folder`, each with a status or `Name STATUS reason` on
/// each line. One that starts with `old` was deployed long ago. It logs each call to `calls`.
fn serve(folder: &Path) -> String {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let (url, folder) = (format!("http://{}", server.server_addr()), folder.to_owned());
    std::thread::spawn(move || {
        let mut calls = String::new();
        for mut request in server.incoming_requests() {
            let body = std::io::read_to_string(request.as_reader()).unwrap();
            let field =
                |name| body.split('&').find_map(|pair| pair.strip_prefix(name)).unwrap_or_default();
            let (action, asked) = (field("Action="), field("StackName="));
            let name = asked.split("%2F").nth(1).unwrap_or(asked);
            let signature =
                request.headers().iter().find(|it| it.field.equiv("authorization")).unwrap();
            let scope: Vec<_> = signature.value.as_str().split(['=', '/']).collect();
            calls += &format!("{action} {name}{} {} {}\n", field("RoleArn="), scope[1], scope[3]);
            fs::write(folder.join("calls"), &calls).ok();
            let result = |elements: &str| (200, xml::result(action, elements));
            let (status, text) = match (action, fs::read_to_string(folder.join(name))) {
                ("GetCallerIdentity", _) => result("<Account>111111111111</Account>"),
                ("AssumeRole", _) => result(
                    "<Credentials><AccessKeyId>LOOKUP</AccessKeyId><SecretAccessKey>x</SecretAccessKey>\
                    <SessionToken>x</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration></Credentials>",
                ),
                ("ListChangeSets", Ok(_)) => result(&change_sets(&folder.join("refused"))),
                ("ListStackResources", _) => {
                    result(&fs::read_to_string(folder.join("resources")).unwrap_or_default())
                }
                ("DescribeStackEvents", Ok(history)) => (200, events(&folder.join(name), &history)),
                ("DescribeStackEvents", _) => {
                    (400, xml::error("ValidationError", "It does not exist"))
                }
                _ => (400, xml::error("AccessDenied", "It does not exist")),
            };
            request.respond(tiny_http::Response::from_string(text).with_status_code(status)).ok();
        }
    });
    url
}

fn events(file: &Path, history: &str) -> String {
    let name = file.file_name().unwrap().to_str().unwrap();
    let id = format!("arn:aws:cloudformation:eu-west-1:111111111111:stack/{name}/1");
    let written = file.metadata().unwrap().modified().unwrap() + stackhand::secs(1);
    let second = written.duration_since(UNIX_EPOCH).unwrap().as_secs();
    let time = UNIX_EPOCH + stackhand::secs(if name.starts_with("old") { 0 } else { second });
    let event = |line: &str| match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
        [logical, status, reason] => {
            StackEvent::new([logical, "", ""], status, time).with("ResourceStatusReason", reason)
        }
        _ => StackEvent::of_stack(&id, line, time),
    };
    describe_stack_events(&id, &Vec::from_iter(history.lines().map(event)), None)
}

/// A change set that failed when the file was written, with its text as the reason.
fn change_sets(file: &Path) -> String {
    let Ok(reason) = fs::read_to_string(file) else { return String::new() };
    let time = DateTime::from(file.metadata().unwrap().modified().unwrap() + stackhand::secs(1));
    format!(
        "<Summaries><member><ChangeSetName>next</ChangeSetName><Status>FAILED</Status>\
         <StatusReason>{reason}</StatusReason><CreationTime>{}</CreationTime></member></Summaries>",
        time.fmt(DateTimeFormat::DateTime).unwrap()
    )
}

const GOOD: &str = r"printf 'CREATE_IN_PROGRESS\nCREATE_COMPLETE' >new && mv new";
const BAD: &str = r"printf 'CREATE_IN_PROGRESS\nJobs CREATE_FAILED ~~~~ No room\nROLLBACK_COMPLETE' >new && mv new";

fn guard(folder: &Path, options: &[&str], script: &str) -> Command {
    fs::write(folder.join("old"), "CREATE_IN_PROGRESS\nCREATE_COMPLETE").unwrap();
    let args = [&["guard"], options, &["--", "sh", "-c", script]].concat();
    let mut command = against(&serve(folder), &args);
    command.current_dir(folder).env("PATH", "/usr/bin:/bin");
    command
}

fn last_line(ran: &Ran) -> &str {
    ran.stderr.lines().last().unwrap()
}

#[test]
fn the_status_is_a_failed_deployments_or_else_the_tools_or_else_the_guards() {
    for (stack, script, exit, said) in [
        ("shop", format!("{GOOD} shop"), 0, "Every deployment succeeded"),
        ("shop", format!("{BAD} shop; exit 9"), 1, "Root cause: Jobs CREATE_FAILED"),
        ("shop", format!("{GOOD} shop; exit 9"), 9, "exited with 9"),
        ("old", "true".to_owned(), 0, "Nothing was deployed"),
        (
            "old",
            "echo No export named vpc >refused; exit 9".to_owned(),
            1,
            "Change set next CREATE_FAILED: No export",
        ),
        (
            "old",
            "echo No export >refused; touch -t 202001010000 refused; exit 9".to_owned(),
            9,
            "exited with 9",
        ),
        (
            "old",
            "echo No updates are to be performed >refused; exit 9".to_owned(),
            9,
            "exited with 9",
        ),
        ("old-failure", format!("{BAD} old-failure"), 1, "delete-stack"),
        ("shpo", format!("{GOOD} shop"), 2, "does not exist in account 111111111111 (eu-west-1)"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let options = ["--stack", stack, "--region", "eu-west-1"];
        let ran = run(&mut guard(folder.path(), &options, &format!("echo mine; {script}")));
        assert_eq!((ran.exit, ran.stdout.as_str()), (exit, "mine\n"), "{ran:?}");
        assert!(ran.stderr.contains(said) && last_line(&ran).starts_with("Verdict: "), "{ran:?}");
        assert!(!ran.stderr.contains("CREATE_IN_PROGRESS"), "{ran:?}");
        assert!(!fs::read_to_string(folder.path().join("calls")).unwrap().contains("ListStacks"));
    }
}

#[test]
fn an_operation_that_touches_no_service_does_not_vouch_for_the_live_ones() {
    let folder = tempfile::tempdir().unwrap();
    let resources = "<StackResourceSummaries><member><ResourceType>AWS::ECS::Service</ResourceType>\
        <PhysicalResourceId>arn:aws:ecs:eu-west-1:111111111111:service/web</PhysicalResourceId>\
        </member></StackResourceSummaries>";
    fs::write(folder.path().join("resources"), resources).unwrap();
    let ran = run(&mut guard(folder.path(), &["--stack", "shop"], &format!("{GOOD} shop")));
    assert!(ran.exit == 2 && ran.stderr.contains("service/web names no cluster"), "{ran:?}");
}

#[test]
fn a_late_assembly_gives_the_stacks_with_their_regions_and_accounts() {
    let stack = |environment: &str| {
        let role = json!({"arn": "arn:${AWS::Partition}:iam::222222222222:role/lookup"});
        json!({"type": "aws:cloudformation:stack", "environment": environment, "properties": {"templateFile": "t", "lookupRole": role}})
    };
    let manifest = json!({"artifacts": {
        "near": stack("aws://111111111111/ap-south-1"),
        "far": stack("aws://222222222222/us-west-2"),
        "unused": stack("aws://unknown-account/unknown-region"),
    }});
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("manifest.json"), manifest.to_string()).unwrap();
    let script = format!("mkdir cdk.out; mv manifest.json cdk.out; {GOOD} near; {BAD} far");
    let ran = run(&mut guard(folder.path(), &["--report", "out.json"], &script));
    assert_eq!(
        (ran.exit, last_line(&ran)),
        (1, "Verdict: The deployment of far failed."),
        "{ran:?}"
    );

    let advice = "Use credentials for the account of arn:aws:iam::222222222222:role/lookup.";
    assert!(ran.stderr.contains(advice) && !ran.stderr.contains("--role-arn"), "{ran:?}");

    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    let (calls, report) = (read("calls"), read("out.json").parse::<Value>().unwrap());
    let reads = |stack: &str| {
        Vec::from_iter(calls.lines().filter(|call| call.contains(&format!(" {stack} "))))
    };
    assert!(reads("far").iter().all(|call| call.ends_with("LOOKUP us-west-2")), "{calls}");
    assert!(
        reads("near").iter().all(|call| call.ends_with("ap-south-1") && !call.contains("LOOKUP"))
    );
    assert!(calls.contains("arn%3Aaws%3Aiam%3A%3A222222222222"), "{calls}");
    assert_eq!((report["operations"].as_array().unwrap().len(), &report["notes"]), (2, &json!([])));
}

#[test]
fn our_own_way_out_assumes_the_role_again() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("old-hang"), "CREATE_IN_PROGRESS\nROLLBACK_IN_PROGRESS").unwrap();
    let options = ["--stack", "old-hang", "--role-arn", "arn:aws:iam::111111111111:role/reader"];
    let ran = run(&mut guard(folder.path(), &options, "true"));
    let command = ran.stderr.lines().find(|line| line.starts_with("  stackhand wait arn:"));
    assert!(command.is_some_and(|it| it.ends_with(&options[2..].join(" "))), "{ran:?}");
}

#[test]
fn a_denied_read_is_told_once_and_is_never_green() {
    let url = serve_error("AccessDenied", "No DescribeStackEvents");
    let mut command = against(&url, &["guard", "--stack", "shop", "--", "/bin/sh", "-c", "true"]);
    let ran = run(&mut command);
    assert_eq!((ran.exit, ran.stderr.matches("No DescribeStackEvents").count()), (2, 1), "{ran:?}");
}

#[test]
fn with_nothing_to_guard_or_to_run_it_exits_2() {
    let folder = tempfile::tempdir().unwrap();
    let ran = run(&mut guard(folder.path(), &[], "true"));
    assert!(ran.exit == 2 && ran.stderr.contains("nothing to guard"), "{ran:?}");
    assert!(ran.stderr.lines().next().unwrap().contains("Nothing is guarded until"), "{ran:?}");
    let mut why = against("http://127.0.0.1:9", &["why", "shop", "--report", "why.json"]);
    assert_eq!(run(why.current_dir(folder.path())).exit, 2);
    let report: Value =
        fs::read_to_string(folder.path().join("why.json")).unwrap().parse().unwrap();
    assert_eq!(report["verdict"], "error");
    let ran = run(&mut guard(folder.path(), &["--report", "no/such/file"], "touch ran"));
    assert!(ran.refusal().starts_with("cannot write") && !folder.path().join("ran").exists());
    assert!(
        run(&mut against("http://127.0.0.1:9", &["guard", "--", "no-such-tool"]))
            .refusal()
            .starts_with("cannot run")
    );
}

#[test]
fn a_list_or_a_pattern_of_stacks_is_refused_before_the_command_runs() {
    let folder = tempfile::tempdir().unwrap();
    for stacks in ["old,shop", "old shop", "Dev/*"] {
        let ran = run(&mut guard(folder.path(), &["--stack", stacks], "touch ran"));
        assert!(ran.stderr.contains("repeat --stack for each"), "{}", ran.stderr);
        assert!(!folder.path().join("ran").exists());
    }
}

#[test]
fn github_gets_an_annotation_and_a_summary_that_outside_text_cannot_leave() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = guard(folder.path(), &["--stack", "shop"], &format!("{BAD} shop"));
    let ran = run(command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary"));
    assert!(
        ran.stderr.starts_with("::error title=stackhand::The deployment of shop failed: Jobs"),
        "{ran:?}"
    );
    let summary = fs::read_to_string(folder.path().join("summary")).unwrap();
    assert!(
        summary.starts_with("## stackhand: failed") && summary.contains("No room"),
        "{summary}"
    );
    assert_eq!(summary.lines().filter(|line| line.trim_start().starts_with("~~~")).count(), 2);
}

#[test]
fn an_interruption_reaches_all_that_the_tool_has_started() {
    let folder = tempfile::tempdir().unwrap();
    let script =
        "(trap 'echo ended; exit' TERM; echo ready; while :; do sleep 1; done); echo wrapper";
    let mut command = guard(folder.path(), &["--stack", "old"], script);
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "ready");
    run(Command::new("sh").args(["-c", &format!("kill {}", child.id())]));
    assert_eq!(
        (Vec::from_iter(lines), child.wait().unwrap().code()),
        (vec!["ended".to_owned()], Some(143))
    );
}
