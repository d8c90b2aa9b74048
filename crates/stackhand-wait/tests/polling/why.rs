//! One look at a stack or a service.

use stackhand_sim::{Fate, Quirk};
use stackhand_wait::{Error, Phase, Verdict, Wait, Why};

use crate::account::*;
use crate::cloud::Cloud;

#[tokio::test(start_paused = true)]
async fn a_hang_is_explained_through_nested_stacks_with_reads_alone() {
    let script = "
        0 shop UPDATE_IN_PROGRESS
        0 shop.App UPDATE_IN_PROGRESS
        0 App UPDATE_IN_PROGRESS
        0 App.web UPDATE_IN_PROGRESS";
    let account = Account::updating(Cloud::new(script), [crash()]).await;
    pass(3300).await;
    let before = account.ecs.calls().len();
    let report = account.why(Why::stack("shop")).await.unwrap();
    let unfinished = report
        .failed_or_unfinished()
        .into_iter()
        .map(|it| (it.path(), it.duration(report.time()).as_secs()));
    assert_eq!(unfinished.collect::<Vec<_>>(), [("App", 3300), ("App/web", 3300)]);
    assert_says(&report.causes()[0], &["App/web", "container web, exit code 1"]);
    assert_eq!(report.findings()[0].log_lines(), ["KeyError: 'DATABASE_URL'"]);
    let is_read =
        |action: &str| [":Describe", ":List", ":Get"].iter().any(|verb| action.contains(verb));
    assert!(
        report.has_problem()
            && account.ecs.calls()[before..].iter().all(|call| is_read(call.action()))
    );
}

#[tokio::test(start_paused = true)]
async fn a_telling_log_line_opens_the_next_step() {
    let cloud = Cloud::new("0 shop UPDATE_IN_PROGRESS\n0 shop.web UPDATE_IN_PROGRESS");
    let account = Account::updating(cloud, [crash().log(["exec /app: exec format error"])]).await;
    pass(900).await;
    let report = account.why(Why::stack("shop")).await.unwrap();
    let next_step = report.findings()[0].problem().unwrap().next_step();
    assert!(next_step.contains("RuntimePlatform") && next_step.contains("/ecs/web"), "{next_step}");
}

#[tokio::test(start_paused = true)]
async fn being_under_way_is_no_problem_and_an_earlier_deployments_failures_are_no_cause() {
    let account = Account::updating(
        Cloud::new("200 shop UPDATE_IN_PROGRESS\n200 shop.web UPDATE_IN_PROGRESS"),
        [crash()],
    )
    .await;
    pass(200).await;
    account.deploy("web", "web:3").await;
    pass(10).await;
    for why in [Why::stack("shop"), Why::service("main", "web")] {
        let report = account.why(why).await.unwrap();
        let web = &report.findings()[0];
        assert_eq!(
            (report.has_problem(), web.phase(), web.failed_tasks()),
            (false, Some(Phase::Underway), 0)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_deployment_that_the_breaker_rolled_back_is_judged_until_its_evidence_expires() {
    let script = format!(
        "{UPDATING}300 shop.web UPDATE_FAILED {BREAKER}\n301 shop UPDATE_ROLLBACK_COMPLETE"
    );
    let account = Account::new(running(&["web"], true).await, Cloud::new(&script));
    // Unlike a failure to start, this leaves no service event, which would outlive the task.
    account.ecs.script("web:2", [crash()]);
    account.deploy("web", "web:2").await;
    for (delay, words) in [(600, "exit code 1"), (7200, "evidence has expired")] {
        pass(delay).await;
        for why in [
            Why::stack("shop"),
            Why::service_arn("arn:aws:ecs:us-east-1:1:service/main/web").unwrap(),
        ] {
            let report = account.why(why).await.unwrap();
            assert!(report.has_problem());
            assert_says(report.findings()[0].problem().unwrap(), &[words]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_deployment_keeps_its_cause_but_a_good_one_is_not_blamed() {
    let script = format!(
        "{UPDATING}150 shop.Queue UPDATE_FAILED No such key
         150 shop.web UPDATE_FAILED Resource update cancelled
         150 shop UPDATE_ROLLBACK_IN_PROGRESS
         150 shop.web UPDATE_IN_PROGRESS
         300 shop.web UPDATE_COMPLETE
         300 shop UPDATE_ROLLBACK_COMPLETE"
    );
    for (fate, paths) in [(crash(), &["Queue", "web"][..]), (Fate::never_ready(), &["Queue"])] {
        let account = Account::updating(Cloud::new(&script), [fate]).await;
        account.deploy_after(150, "web:1");
        pass(400).await;
        let report = account.why(Why::stack("shop")).await.unwrap();
        assert_eq!(report.causes().iter().map(|it| it.path()).collect::<Vec<_>>(), paths);
        assert_eq!(report.findings()[0].problem().is_some(), paths.len() == 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_denied_read_costs_its_own_part_and_is_named() {
    for (denied, action, has_problem) in [
        ("GetLogEvents", "logs:GetLogEvents", true),
        ("DescribeTaskDefinition", "ecs:DescribeTaskDefinition", true),
        ("ListServiceDeployments", "ecs:ListServiceDeployments", true),
        ("DescribeTasks", "ecs:DescribeTasks", false),
        ("DescribeServices", "ecs:DescribeServices", false),
    ] {
        // The list of deployments is read only if the resource has failed.
        let failed = if denied.starts_with("List") { "290 shop.web UPDATE_FAILED" } else { "" };
        let cloud = Cloud::new(&format!("{UPDATING}{failed}")).trouble(
            0..999,
            denied,
            400,
            "AccessDeniedException",
        );
        let account = Account::updating(cloud, [crash()]).await;
        pass(300).await;
        let report = account.why(Why::stack("shop")).await.unwrap();
        assert_eq!(
            (report.has_problem(), report.verdict() != Verdict::Unverified),
            (has_problem, has_problem),
            "{denied}"
        );
        assert_says(report.findings()[0].notes().concat(), &[action]);
        assert_eq!(report.failed_or_unfinished()[0].path(), "web");
    }
}

#[tokio::test(start_paused = true)]
async fn one_forbidden_service_does_not_hide_the_rest_of_its_batch() {
    let cloud = Cloud::new(&format!("{UPDATING}0 shop.vault UPDATE_IN_PROGRESS"));
    let account = Account::updating(
        cloud.trouble(0..999, "\"vault\"", 400, "AccessDeniedException"),
        [crash()],
    )
    .await;
    pass(300).await;
    let report = account.why(Why::stack("shop")).await.unwrap();
    assert_eq!(
        report.findings().iter().map(|it| it.phase()).collect::<Vec<_>>(),
        [Some(Phase::Failed), None]
    );
}

#[tokio::test(start_paused = true)]
async fn a_misspelt_service_is_an_error_and_an_old_healthy_one_is_fine() {
    let account = Account::new(running(&["web"], false).await, Cloud::new(UPDATING));
    for (cluster, name) in [("main", "wbe"), ("mian", "web")] {
        assert!(matches!(
            account.why(Why::service(cluster, name)).await,
            Err(Error::NoService { .. })
        ));
    }
    pass(100_000).await;
    assert_eq!(
        account.why(Why::service("main", "web")).await.unwrap().findings()[0].phase(),
        Some(Phase::Done)
    );
}

#[tokio::test(start_paused = true)]
async fn a_green_stack_is_judged_by_all_of_its_services() {
    let history = "
        0 shop UPDATE_IN_PROGRESS
        0 shop.App UPDATE_IN_PROGRESS
        0 App UPDATE_IN_PROGRESS
        0 App.web UPDATE_COMPLETE
        0 App UPDATE_COMPLETE
        0 shop.App UPDATE_COMPLETE
        0 shop.api UPDATE_COMPLETE
        0 shop UPDATE_COMPLETE
        400 shop UPDATE_IN_PROGRESS";
    for changed in ["Queue", "api"] {
        for (fate, is_denied, verdict) in [
            (crash(), false, Verdict::Failed),
            (Fate::healthy(), false, Verdict::Succeeded),
            (crash(), true, Verdict::Succeeded),
        ] {
            let script =
                format!("{history}\n400 shop.{changed} UPDATE_COMPLETE\n400 shop UPDATE_COMPLETE");
            let denied = 0..if is_denied { 999 } else { 0 };
            let cloud =
                Cloud::new(&script).trouble(denied, "ListStackResources", 403, "AccessDenied");
            let account = Account::new(running(&["web", "api"], false).await, cloud);
            account.ecs.script("web:2", [fate]);
            account.deploy("web", "web:2").await;
            pass(600).await;
            let report = account.why(Why::stack("shop")).await.unwrap();
            assert_eq!(report.verdict(), verdict, "{changed}");
            assert_eq!(report.notes().concat().contains("left alone"), is_denied);
            assert!(is_denied || report.findings().len() == 2);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_not_judged_is_not_vouched_for() {
    let service = r#"{"services": [{"serviceName": "web", "status": "ACTIVE", "runningCount": 2,
        "deploymentController": {"type": "CODE_DEPLOY"}}]}"#;
    for resource in ["web", "AWS::ECS::TaskSet", "AWS::ECS::Daemon"] {
        let script = format!(
            "-9 shop UPDATE_IN_PROGRESS\n-8 shop.{resource} UPDATE_COMPLETE\n-7 shop UPDATE_COMPLETE"
        );
        let cloud = Cloud::new(&script).trouble(0..999, "DescribeServices", 200, service);
        let account = Account::new(running(&[], false).await, cloud);
        let report = account.why(Why::stack("shop")).await.unwrap();
        assert!(!report.has_problem() && report.verdict() == Verdict::Unverified, "{resource}");
        assert_says(report.findings()[0].notes().concat(), &["not judged"]);
        let outcome = account.follow(Wait::latest("shop").strict()).await.unwrap();
        assert_eq!(outcome.verdict(), Verdict::Unverified, "{resource}");
    }
}

#[tokio::test(start_paused = true)]
async fn fifty_healthy_services_take_ten_seconds_and_three_calls_each() {
    let names: Vec<_> = (0..50).map(|n| format!("web{n}")).collect();
    let rows = |status: &str| -> String {
        let resources = names.iter().map(|name| format!("0 shop.{name} {status}\n"));
        resources.collect()
    };
    let (began, ended) = (rows("UPDATE_IN_PROGRESS"), rows("UPDATE_COMPLETE"));
    let script = format!("0 shop UPDATE_IN_PROGRESS\n{began}{ended}0 shop UPDATE_COMPLETE");
    let ecs = running(&names.iter().map(String::as_str).collect::<Vec<_>>(), false).await;
    let account = Account::new(ecs.with(Quirk::RateLimits), Cloud::new(&script));
    for name in &names {
        account.deploy(name, "web:2").await;
    }
    // Looks fall during the rollout, during the soak and long after.
    for pause in [30; 12].into_iter().chain([7200]) {
        pass(pause).await;
        let (calls, second) = (account.ecs.calls().len(), account.cloud.now());
        let report = account.why(Why::stack("shop")).await.unwrap();
        let (calls, took) = (account.ecs.calls().len() - calls, account.cloud.now() - second);
        assert!(calls <= 150 && took <= 10, "at {second}: {calls} calls in {took} s");
        assert!(report.verdict() != Verdict::Unverified && !report.has_problem());
        let done = report.findings().iter().filter(|it| it.phase() == Some(Phase::Done));
        assert!(pause < 7200 || done.count() == 50);
    }
}
