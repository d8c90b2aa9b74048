//! What further reads add to the events of any stack, and the way out.

use std::time::UNIX_EPOCH;

use aws_types::SdkConfig;
use serde_json::{Value, json};
use stackhand::secs;
use stackhand_test::platform::{self, StackEvent, describe_stack_events};
use stackhand_test::{Call, Reply, scripted_aws};
use stackhand_wait::{News, Outcome, Verdict, Wait, Why};

use crate::account::{assert_says, pass};
use crate::cloud::{Cloud, id};

const START: i64 = 1_893_456_000;
const TOKEN: &str = r#"{"ServiceToken": "arn:aws:lambda:us-east-1:123456789012:function:seeder"}"#;
const SILENT: &str = "0 shop CREATE_IN_PROGRESS\n10 Seed CREATE_IN_PROGRESS";

fn xml(action: &str, result: &str) -> Reply {
    Reply::raw(200, platform::xml::result(action, result))
}

/// The stack `shop`, with lines of `SECOND Name STATUS [reason]` and resources of one type and id. What
/// `others` does not answer is denied.
fn account(
    history: &str,
    (kind, physical): (&'static str, &'static str),
    others: impl Fn(&Call) -> Option<Reply> + Send + 'static,
) -> SdkConfig {
    let history = history.to_owned();
    scripted_aws(move |call| {
        let event = |line: &str| {
            let mut words = line.trim().splitn(4, ' ');
            let [second, name, status, reason] = [(); 4].map(|()| words.next().unwrap_or_default());
            let time = UNIX_EPOCH + secs((START + second.parse::<i64>().unwrap()) as u64);
            let event = match name {
                "shop" => StackEvent::of_stack(&id("shop"), status, time),
                _ => StackEvent::new([name, kind, physical], status, time),
            };
            event.with("ResourceStatusReason", reason).with("ResourceProperties", TOKEN)
        };
        let events = Vec::from_iter(history.lines().map(event).filter(|it| it.time <= call.time()));
        match (others(call), call.operation(), call.header("x-amz-target")) {
            (Some(reply), ..) => reply,
            (_, "DescribeStackEvents", _) => {
                Reply::raw(200, describe_stack_events(&id("shop"), &events, None))
            }
            (.., Some(_)) => Reply::error("AccessDeniedException", "No."),
            _ => Reply::raw(
                403,
                "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>",
            ),
        }
    })
}

/// A custom resource whose function has this configuration, and a log of `SECOND STREAM text` lines.
fn custom(history: &str, function: Value, log: &str) -> SdkConfig {
    let event = |line: &str| {
        let [second, stream, text] = line.trim().splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let timestamp = (START + second.parse::<i64>().unwrap()) * 1000;
        json!({"timestamp": timestamp, "logStreamName": stream, "message": text.replace("\\n", "\n")})
    };
    let events: Vec<_> = log.lines().map(event).collect();
    account(history, ("Custom::Seed", ""), move |call| match call.operation() {
        "FilterLogEvents" => Some(Reply::json(json!({"events": events}))),
        "GET /2015-03-31/functions/seeder/configuration" => Some(Reply::json(function.clone())),
        _ => None,
    })
}

async fn why(config: &SdkConfig) -> Outcome {
    pass(1800).await;
    Why::stack("shop").log_lines(20).run(config).await.unwrap()
}

/// Every text of a report.
fn said(report: &Outcome) -> String {
    let causes = report.causes().iter().map(ToString::to_string);
    let explanations = report.explanations().iter().map(|it| {
        let lists = [&it.evidence[..], &it.log_lines, &it.notes].concat().join("\n");
        [it.construct_path.clone(), it.cause.clone(), it.next_step.clone(), Some(lists)]
            .map(Option::unwrap_or_default)
            .join("\n")
    });
    causes.chain(explanations).chain(report.notes().to_vec()).collect::<Vec<_>>().join("\n")
}

#[tokio::test(start_paused = true)]
async fn a_silent_function_is_a_fault_only_on_evidence() {
    let (plain, in_vpc) = (json!({"Timeout": 60}), json!({"VpcConfig": {"VpcId": "vpc-1"}}));
    let invocation =
        |lines: &str| format!("11 a START RequestId: r1\n{lines}\n90 a END RequestId: r1");
    for (function, log, is_fault, words) in [
        (
            &plain,
            invocation("12 a [ERROR] ValueError: no\\n  File \"a.py\""),
            true,
            "\n  File \"a.py\"",
        ),
        (
            &plain,
            invocation("12 a r1\tERROR\tInvoke Error\t{\"errorType\":\"TypeError\"}"),
            true,
            "crashed",
        ),
        (
            &plain,
            invocation("71 a REPORT RequestId: r1 Status: timeout"),
            true,
            "Raise its timeout",
        ),
        (
            &in_vpc,
            invocation("71 a r1 Task timed out after 60 seconds"),
            true,
            "S3 gateway endpoint",
        ),
        (&in_vpc, invocation("80 a send failed: connect ETIMEDOUT"), true, "S3 gateway endpoint"),
        (&plain, invocation("12 a Runtime exited with error: signal: killed"), true, "memory"),
        (
            &plain,
            invocation("12 a caught AccessDenied"),
            true,
            "returned without answering: caught",
        ),
        (&plain, String::new(), true, "never invoked"),
        (&plain, invocation("12 a thread 'main' panicked at src/main.rs:3"), true, "crashed"),
        (
            &plain,
            invocation(r#"12 a Invoke Error {"errorMessage":"no 'ResourceProperties'"}"#),
            true,
            "no 'Resource",
        ),
        (
            &plain,
            invocation(
                "12 a handed on with ErrorCount 0\n13 a ERROR DeprecationWarning: old, with onError=retry",
            ),
            false,
            "no answer has come",
        ),
        (
            &plain,
            "11 a INIT_REPORT Phase: init Status: timeout\n12 a START RequestId: r1".to_owned(),
            false,
            "still running",
        ),
        (
            &plain,
            "11 a START RequestId: r1\n12 a [ERROR] not ready, retrying".to_owned(),
            false,
            "still running",
        ),
        (
            &plain,
            invocation("12 a [ERROR] OSError: x") + "\n150 a START RequestId: r1",
            false,
            "still running",
        ),
        (
            &plain,
            "1700 a START RequestId: r9\n1701 a [ERROR] OSError: x".to_owned(),
            false,
            "perhaps for another",
        ),
        (
            &plain,
            invocation("12 a started a build, 0 errors, FailedCount 0"),
            false,
            "no answer has come",
        ),
        (
            &plain,
            "11 a START RequestId: r1\n20 a error 1 of 5, retrying".to_owned(),
            false,
            "still running",
        ),
    ] {
        let report = why(&custom(SILENT, function.clone(), &log)).await;
        assert_eq!(report.has_problem(), is_fault, "{log}");
        assert_says(said(&report), &[words]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_traceback_names_its_error_even_if_it_quotes_the_events_keys() {
    for code in [
        "event['ResourceProperties']['x']",
        r#"event.get("ResourceProperties", {})["x"]"#,
        r#"names[event["LogicalResourceId"]] + others"#,
    ] {
        let whole = format!("12 a [ERROR] KeyError: 'x'\\n    {code}");
        let by_line =
            format!("12 a Traceback (most recent call last):\n12 a   {code}\n12 a KeyError: 'x'");
        for lines in [whole, by_line] {
            let log = format!("11 a START RequestId: r1\n{lines}\n13 a END RequestId: r1");
            assert_says(
                said(&why(&custom(SILENT, json!({}), &log)).await),
                &["answering: ", "KeyError: 'x'"],
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn another_requests_crash_in_a_shared_function_is_no_fault() {
    let crash = "[ERROR] KeyError: 'x'";
    for other in [
        format!("12 b START RequestId: r2\n12 b {{'LogicalResourceId': 'Seed2'}}\n13 b {crash}"),
        format!("12 b START RequestId: r2\n13 b {crash}"),
        format!(
            "12 b START RequestId: r2\n12 b LogicalResourceId=Seed StackId=arn:stack/other/1\n13 b {crash}"
        ),
        format!("600 b START RequestId: r2\n601 b {crash}"),
        format!("9 b {crash}\n9 b END RequestId: r0"),
    ] {
        let log = format!("11 a START RequestId: r1\n{other}");
        assert!(!why(&custom(SILENT, json!({}), &log)).await.has_problem(), "{other}");
    }
}

#[tokio::test(start_paused = true)]
async fn neither_the_event_nor_a_secret_is_quoted_and_no_line_unless_asked_for() {
    let log = "11 a START RequestId: r1
        11 a {'LogicalResourceId': 'Seed', 'ResourceProperties': {'OnError': 'hidden-1'}}
        12 a failed with DB_PASSWORD=hidden-2
        13 a END RequestId: r1";
    let config = custom(SILENT, json!({}), log);
    let told = said(&why(&config).await);
    assert!(told.contains("DB_PASSWORD=***") && !told.contains("hidden"), "{told}");
    let quiet = Why::stack("shop").run(&config).await.unwrap();
    assert!(quiet.has_problem() && !said(&quiet).contains("DB_PASSWORD"));
}

#[tokio::test(start_paused = true)]
async fn our_own_handler_shows_its_progress_and_may_crash() {
    let span = json!({"stack": id("shop"), "resource": "Seed"});
    let line = json!({"message": "progress", "progress": "3 of 9 copied", "spans": [span]});
    let log =
        format!("11 a START RequestId: r1\n12 a {line}\n70 a Task timed out after 60 seconds");
    let report = why(&custom(SILENT, json!({}), &log)).await;
    assert!(!report.has_problem());
    assert_says(said(&report), &["progress: 3 of 9 copied"]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_task_shows_its_last_lines() {
    let reason = "Exit code 1. Read that container's logs: group /ecs/db, stream app/db/1.";
    let history = format!("{SILENT}\n50 Seed CREATE_FAILED {reason}");
    let config = account(&history, ("Custom::EcsTask", ""), |call| {
        let lines = json!({"events": [{"message": "no such table\n\tat line 3"}]});
        (call.body().contains(r#""app/db/1""#)).then(|| Reply::json(lines))
    });
    assert_eq!(why(&config).await.explanations()[0].log_lines, ["no such table", "    at line 3"]);
}

#[tokio::test(start_paused = true)]
async fn a_denied_read_names_its_permission_and_a_slow_resource_its_usual_time() {
    for (kind, words) in [
        ("Custom::Seed", "logs:FilterLogEvents"),
        ("AWS::CertificateManager::Certificate", "acm:DescribeCertificate"),
        ("AWS::AutoScaling::AutoScalingGroup", "autoscaling:DescribeScalingActivities"),
        ("AWS::EKS::Cluster", "10 to 15 minutes"),
    ] {
        let report = why(&account(SILENT, (kind, "x"), |_| None)).await;
        assert!(
            !report.has_problem()
                && report.verdict() != Verdict::Unverified
                && report.ways_out().is_empty()
        );
        assert_says(said(&report), &[words]);
    }
}

#[tokio::test(start_paused = true)]
async fn one_more_read_tells_the_cause() {
    let failed = |status: &str, reason: &str| {
        let verb = status.split('_').next().unwrap().to_owned();
        format!("0 shop {verb}_IN_PROGRESS\n10 It {verb}_IN_PROGRESS\n900 It {status} {reason}")
    };
    let ec2 = |inner: &str| format!("<Response>{inner}</Response>");
    let call = |error: &str, by: &str| {
        let call = json!({"eventSource": "kms.amazonaws.com", "eventName": error, "errorCode": error, "userIdentity": {"invokedBy": by}});
        json!({"CloudTrailEvent": call.to_string()})
    };
    let ours = "cloudformation.amazonaws.com";
    let trail =
        json!({"Events": [call("Others", "x"), call("NotFound", ours), call("Disabled", ours)]});
    let launch = "<member><StartTime>2030-01-01T00:01:00Z</StartTime><StatusCode>Failed</StatusCode><StatusMessage>No such AMI</StatusMessage></member>";
    let certificate = json!({"Certificate": {"Status": "PENDING_VALIDATION", "DomainValidationOptions": [
        {"DomainName": "a.example", "ResourceRecord": {"Name": "_1.a.example.", "Type": "CNAME", "Value": "_2.aws."}},
    ]}});
    for (history, resource, about, answer, words) in [
        (
            failed("DELETE_FAILED", "has a dependent object"),
            ("AWS::EC2::SecurityGroup", "sg-1"),
            "Name=ip-permission",
            ec2("<securityGroupInfo><item><groupId>sg-1</groupId></item><item><groupId>sg-2</groupId><groupName>db</groupName></item></securityGroupInfo>"),
            "sg-1 is held by sg-2 (db)",
        ),
        (
            failed("CREATE_FAILED", "Failed to receive 1 resource signal(s)"),
            ("AWS::EC2::Instance", "i-1"),
            "InstanceId=i-1",
            ec2("<output>bm8gc3BhY2UgbGVmdA==</output>"),
            "no space left",
        ),
        (
            SILENT.to_owned(),
            ("AWS::AutoScaling::AutoScalingGroup", "fleet"),
            "GroupName=fleet",
            format!("<R><DescribeScalingActivitiesResult><Activities>{launch}</Activities></DescribeScalingActivitiesResult></R>"),
            "cannot launch an instance: No such AMI",
        ),
        (
            SILENT.to_owned(),
            ("AWS::CertificateManager::Certificate", "arn:c"),
            "arn:c",
            certificate.to_string(),
            "_1.a.example. CNAME _2.aws.",
        ),
        (
            failed("CREATE_FAILED", "Internal Failure"),
            ("AWS::SQS::Queue", "q"),
            "StartTime",
            trail.to_string(),
            "\nA lead from CloudTrail: kms:Disabled failed with Disabled.\n",
        ),
        (
            "0 shop UPDATE_IN_PROGRESS\n5 shop UPDATE_ROLLBACK_IN_PROGRESS Cannot update export vpc as it is in use by web and 1 more".to_owned(),
            ("", ""),
            "ExportName=vpc",
            "<ListImportsResponse><ListImportsResult><Imports><member>web</member><member>jobs</member></Imports></ListImportsResult></ListImportsResponse>".to_owned(),
            "Also imported by jobs",
        ),
        (
            failed("CREATE_FAILED", "No."),
            ("AWS::SQS::Queue", "q"),
            "GetTemplate",
            r#"<GetTemplateResponse><GetTemplateResult><TemplateBody>{"Resources": {"It": {"Metadata": {"aws:cdk:path": "Shop/Jobs/Resource"}}}}</TemplateBody></GetTemplateResult></GetTemplateResponse>"#.to_owned(),
            "Shop/Jobs/Resource",
        ),
    ] {
        let config = account(&history, resource, move |call| {
            let empty = call.operation() == "DescribeNetworkInterfaces";
            (call.body().contains(about) || empty).then(|| Reply::raw(200, if empty { "<R/>" } else { &answer }))
        });
        assert_says(said(&why(&config).await) + "\n", &[words]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_change_set_counts_until_something_is_deployed() {
    let green = "0 shop CREATE_IN_PROGRESS\n70 shop CREATE_COMPLETE";
    let updated = format!("{green}\n200 shop UPDATE_IN_PROGRESS\n210 shop UPDATE_COMPLETE");
    for (history, reason, is_fault) in [
        (green, "Validation failed", true),
        (green, "No updates are to be performed.", false),
        (&updated, "Validation failed", false),
    ] {
        let config = account(history, ("", ""), move |call| match call.operation() {
            "ListChangeSets" => Some(xml(
                "ListChangeSets",
                &format!(
                    "<Summaries><member><ChangeSetId>arn:set</ChangeSetId><ChangeSetName>next</ChangeSetName><Status>FAILED</Status>\
                 <StatusReason>{reason}</StatusReason><CreationTime>2030-01-01T00:02:00Z</CreationTime></member></Summaries>"
                ),
            )),
            "DescribeEvents" => Some(xml(
                "DescribeEvents",
                "<OperationEvents><member><ValidationPath>/Resources/Jobs/Properties/Delay</ValidationPath>\
                 <ValidationStatusReason>Not a number</ValidationStatusReason></member></OperationEvents>",
            )),
            _ => None,
        });
        let report = why(&config).await;
        assert_eq!(report.has_problem(), is_fault, "{reason}");
        assert_eq!(said(&report).contains("Jobs/Properties/Delay: Not a number"), is_fault);
    }
}

#[tokio::test(start_paused = true)]
async fn each_state_has_a_way_out_that_names_the_stack_by_its_id() {
    let update = "0 shop UPDATE_IN_PROGRESS\n1 A UPDATE_FAILED No.";
    let stuck = format!(
        "{update}\n2 shop UPDATE_ROLLBACK_IN_PROGRESS\n3 B UPDATE_FAILED Gone.\n4 shop UPDATE_ROLLBACK_FAILED"
    );
    let continued = format!(
        "{stuck}\n5 shop UPDATE_ROLLBACK_IN_PROGRESS\n6 B UPDATE_COMPLETE\n7 C UPDATE_FAILED Gone.\n8 shop UPDATE_ROLLBACK_FAILED"
    );
    for (history, action, options) in [
        (update.to_owned(), "cancel-update-stack", ""),
        (format!("{update}\n2 shop UPDATE_FAILED"), "rollback-stack", ""),
        (stuck, "continue-update-rollback", " --resources-to-skip B"),
        (continued, "continue-update-rollback", " --resources-to-skip C"),
        ("0 shop CREATE_IN_PROGRESS\n1 shop CREATE_FAILED Validation failed\n2 shop ROLLBACK_IN_PROGRESS\n3 shop ROLLBACK_COMPLETE".to_owned(), "delete-stack", ""),
        ("0 shop DELETE_IN_PROGRESS\n1 A;B DELETE_FAILED No.\n2 shop DELETE_FAILED".to_owned(), "delete-stack", " --retain-resources 'A;B'"),
    ] {
        let report = why(&account(&history, ("AWS::SQS::Queue", "q"), |_| None)).await;
        let expected = format!("aws cloudformation {action} --stack-name {}{options} --region us-east-1", id("shop"));
        assert_eq!(report.ways_out().last().unwrap().command.as_deref(), Some(&*expected));
        assert!(!report.causes()[0].blocks_rollback());
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_explains_a_stall_once_and_outlasts_an_early_validation() {
    let log = "11 a START RequestId: r1\n12 a [ERROR] KeyError: 'x'";
    let (config, mut told) = (custom(SILENT, json!({}), log), Vec::new());
    let wait = Wait::latest("shop").timeout(secs(900));
    let on_news = |news: News<'_>| {
        if let News::Explanation(it) = news {
            told.push(it.cause.as_deref().unwrap().to_owned());
        }
    };
    assert_eq!(wait.follow(&config, on_news).await.unwrap().verdict(), Verdict::TimedOut);
    assert_eq!(told, ["Its function seeder crashed without answering"]);

    let history =
        "0 shop CREATE_IN_PROGRESS\n1 shop CREATE_FAILED Validation failed with 1 error(s).
        12 shop ROLLBACK_IN_PROGRESS\n40 shop ROLLBACK_COMPLETE";
    let outcome = wait.follow(&account(history, ("", ""), |_| None), |_| {}).await.unwrap();
    assert_eq!(outcome.status(), Some("ROLLBACK_COMPLETE"));
}

#[tokio::test(start_paused = true)]
async fn nested_stacks_are_read_side_by_side_and_their_events_are_told() {
    let mut script = "0 shop CREATE_IN_PROGRESS\n".to_owned();
    for stack in 0..10 {
        script += &format!("0 shop.N{stack} CREATE_IN_PROGRESS\n0 N{stack} CREATE_IN_PROGRESS\n");
        for status in [
            "CREATE_IN_PROGRESS",
            "CREATE_IN_PROGRESS",
            "CREATE_COMPLETE",
            "DELETE_IN_PROGRESS",
            "DELETE_COMPLETE",
        ] {
            script.extend((0..50).map(|index| format!("0 N{stack}.R{index} {status}\n")));
        }
    }
    script += "0 N3.Bad CREATE_FAILED No.\n0 N3 CREATE_FAILED\n0 shop.N3 CREATE_FAILED\n0 shop ROLLBACK_COMPLETE";
    let mut cloud = Cloud::new(&script).page_size(25).latency(secs(1) / 10);
    let config = cloud.beside(&stackhand_sim::Ecs::new());
    let report = Why::stack("shop").run(&config).await.unwrap();
    assert!(report.causes()[0].path() == "N3/Bad" && cloud.now() < 5, "{} s", cloud.now());

    let mut told = 0;
    let count = |news: News<'_>| told += usize::from(matches!(news, News::NestedEvent("N3", _)));
    drop(Wait::latest("shop").follow(&config, count).await.unwrap());
    assert_eq!(told, 251);
}
