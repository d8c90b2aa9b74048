//! A wait that follows the operation's ECS services.

use aws_sdk_ecs::Client;
use stackhand::secs;
use stackhand_sim::{Fate, Placement, Quirk};
use stackhand_wait::Verdict::{Failed, Succeeded, TimedOut, Unverified};
use stackhand_wait::{Phase, Wait};

use crate::account::*;
use crate::cloud::{Cloud, SILENCE};

fn completing_at(second: i64) -> Cloud {
    Cloud::new(&format!(
        "{UPDATING}{second} shop.web UPDATE_COMPLETE\n{second} shop UPDATE_COMPLETE"
    ))
}

#[tokio::test(start_paused = true)]
async fn the_diagnosis_comes_with_the_first_crash_and_by_default_decides_nothing() {
    let account = Account::updating(Cloud::new(UPDATING), [crash()]).await;
    let news = account.news(Wait::latest("shop").timeout(secs(200))).await;
    let (second, diagnosis) = news.iter().find(|(_, text)| text.contains("exit code 1")).unwrap();
    assert_says(diagnosis, &["container web", "KeyError"]);
    assert!(*second <= 77, "{news:#?}");
    assert_eq!(
        news.iter().filter(|(_, text)| text.contains("exit code 1")).count(),
        2,
        "{news:#?}"
    );
    let outcome = account.follow(Wait::latest("shop").timeout(secs(0))).await.unwrap();
    assert_eq!((outcome.verdict(), outcome.findings()[0].phase()), (TimedOut, Some(Phase::Failed)));
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_fills_each_silent_minute() {
    let account = Account::updating(Cloud::new(UPDATING), [Fate::never_ready()]).await;
    let news = account.news(Wait::latest("shop").timeout(secs(300))).await;
    assert!(news.windows(2).all(|pair| pair[1].0 - pair[0].0 <= 66), "{news:#?}");
    assert_eq!(news.last().unwrap().1, "heartbeat: web");
}

#[tokio::test(start_paused = true)]
async fn the_root_cause_of_a_tripped_breaker_is_the_containers_however_late_the_wait_begins() {
    let script = format!(
        "{UPDATING}300 shop.web UPDATE_FAILED {BREAKER}\n301 shop UPDATE_ROLLBACK_COMPLETE"
    );
    for (delay, denied) in [(0, "Nothing"), (900, "Nothing"), (900, "ListServiceDeployments")] {
        let cloud = Cloud::new(&script).trouble(0..9999, denied, 400, "AccessDeniedException");
        let account = Account::new(running(&["web"], true).await, cloud);
        account.ecs.script("web:2", [Fate::secret_denied()]);
        account.deploy("web", "web:2").await;
        pass(delay).await;
        let outcome = account.follow(Wait::latest("shop")).await.unwrap();
        assert_eq!(outcome.causes().len(), 1);
        assert_says(
            &outcome.causes()[0],
            &["web UPDATE_FAILED: Access to a secret was denied", BREAKER],
        );
    }
}

#[tokio::test(start_paused = true)]
async fn trouble_with_ecs_leaves_the_stacks_verdict_but_a_strict_wait_does_not_vouch() {
    for (about, status, code) in [
        ("DescribeServices", 400, "AccessDeniedException"),
        ("ListTasks", 400, "AccessDeniedException"),
        ("DescribeServices", 400, "ThrottlingException"),
        ("DescribeServices", SILENCE, ""),
    ] {
        let cloud = completing_at(60).trouble(0..9999, about, status, code);
        let account = Account::updating(cloud, [Fate::healthy()]).await;
        let outcome = account.follow(Wait::latest("shop")).await.unwrap();
        assert_eq!((outcome.verdict(), outcome.notes().len()), (Succeeded, 1), "{code}");
        assert!(account.cloud.now() <= 72);
        let strict =
            account.follow(Wait::latest("shop").strict().timeout(secs(300))).await.unwrap();
        let is_denied = code == "AccessDeniedException";
        assert_eq!(strict.verdict(), if is_denied { Unverified } else { TimedOut });
        assert_eq!(strict.notes().concat().contains(&format!("ecs:{about}")), is_denied);
    }
}

#[tokio::test(start_paused = true)]
async fn a_strict_wait_sees_through_a_green_stack_even_when_reads_are_stale() {
    for lag in [0, 20] {
        let ecs = running(&["web"], false).await.with(Quirk::StaleReads(secs(lag)));
        let account = Account::new(ecs, completing_at(1));
        account.ecs.script("web:2", [crash()]);
        account.deploy("web", "web:2").await;
        let outcome = account.follow(Wait::latest("shop").strict()).await.unwrap();
        assert_eq!((outcome.verdict(), outcome.status()), (Failed, Some("UPDATE_COMPLETE")));
        assert_says(&outcome.causes()[0], &["web UPDATE_COMPLETE", "exit code 1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_soak_the_allowance_and_the_capacity_time_out_are_the_callers() {
    let strict = || Wait::latest("shop").strict();
    let account = Account::updating(completing_at(1), [Fate::healthy()]).await;
    assert_eq!(account.follow(strict().soak(secs(200))).await.unwrap().verdict(), Succeeded);
    assert!((250..=257).contains(&account.cloud.now()), "{}", account.cloud.now());

    for (wait, verdict) in [(strict(), Succeeded), (strict().allowance(0), Failed)] {
        let account = Account::updating(completing_at(1), [crash(), Fate::healthy()]).await;
        assert_eq!(account.follow(wait).await.unwrap().verdict(), verdict);
    }

    let account = Account::new(running(&["web"], false).await, Cloud::new(UPDATING));
    account.ecs.block_placement(Placement::insufficient_memory());
    account.deploy("web", "web:2").await;
    let outcome = account.follow(strict().capacity_timeout(secs(40))).await.unwrap();
    assert_says(&outcome.causes()[0], &["enough free memory"]);
    assert!((59..=69).contains(&account.cloud.now()), "{}", account.cloud.now());
}

#[tokio::test(start_paused = true)]
async fn a_change_of_count_answers_for_its_new_tasks() {
    for (fate, verdict) in [(Fate::healthy(), Succeeded), (crash(), Failed)] {
        let account = Account::new(running(&["web"], false).await, completing_at(1));
        account.ecs.script("web:1", [fate]);
        let update =
            Client::new(&account.ecs.config()).update_service().cluster("main").service("web");
        update.desired_count(4).send().await.unwrap();
        assert_eq!(account.follow(Wait::latest("shop").strict()).await.unwrap().verdict(), verdict);
    }
}

#[tokio::test(start_paused = true)]
async fn fifty_services_stay_under_five_calls_a_second_and_the_bad_one_is_found() {
    let names: Vec<_> = (0..50).map(|n| format!("web{n}")).collect();
    let rows = names.iter().map(|name| format!("0 shop.{name} UPDATE_IN_PROGRESS\n"));
    let cloud = Cloud::new(&format!("0 shop UPDATE_IN_PROGRESS\n{}", rows.collect::<String>()));
    let ecs = running(&names.iter().map(String::as_str).collect::<Vec<_>>(), false).await;
    let account = Account::new(ecs, cloud);
    account.ecs.script("web:3", [crash()]);
    for name in &names {
        account.deploy(name, if name == "web49" { "web:3" } else { "web:2" }).await;
    }
    let before = account.ecs.calls().len();
    let outcome = account.follow(Wait::latest("shop").strict()).await.unwrap();
    assert_eq!(outcome.causes().iter().map(|it| it.path()).collect::<Vec<_>>(), ["web49"]);
    assert!(account.cloud.now() <= 180, "{}", account.cloud.now());
    let calls = &account.ecs.calls()[before..];
    assert!(calls.windows(50).all(|calls| calls[49].at() - calls[0].at() >= secs(10)));
}

#[tokio::test(start_paused = true)]
async fn a_later_deployment_neither_hides_a_failure_nor_spoils_a_success() {
    for (ours, later, verdict) in
        [(crash(), Fate::healthy(), Failed), (Fate::healthy(), crash(), Succeeded)]
    {
        let account = Account::updating(completing_at(1), [ours]).await;
        account.ecs.script("web:3", [later]);
        account.deploy_after(200, "web:3");
        pass(500).await;
        assert_eq!(account.follow(Wait::latest("shop").strict()).await.unwrap().verdict(), verdict);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollout_that_hangs_without_a_crash_fails_at_its_time_out() {
    let account = Account::updating(Cloud::new(UPDATING), [Fate::never_ready()]).await;
    let outcome =
        account.follow(Wait::latest("shop").strict().deployment_timeout(secs(600))).await.unwrap();
    assert_says(&outcome.causes()[0], &["Not done after 60", "become healthy"]);
}

#[tokio::test(start_paused = true)]
async fn a_crash_loop_behind_a_denied_read_is_given_up_and_not_cancelled() {
    for (denied, by) in [("ListTasks", 200), ("DescribeTasks", 200), ("DescribeServices", 1810)] {
        for cloud in [completing_at(1), Cloud::new(UPDATING)] {
            let cloud = cloud.trouble(0..9999, denied, 400, "AccessDeniedException");
            let account = Account::updating(cloud, [crash()]).await;
            let outcome = account.follow(Wait::latest("shop").cancel_on_failure()).await.unwrap();
            assert_eq!(
                (outcome.verdict(), account.cloud.cancels()),
                (Unverified, vec![]),
                "{denied}"
            );
            assert_says(&outcome.notes()[0], &[denied]);
            assert!(account.cloud.now() <= by, "{denied}: {}", account.cloud.now());
            assert_eq!(outcome.ways_out().is_empty(), outcome.ended().is_some());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_completed_rollout_whose_tasks_never_show_is_given_up_and_not_cancelled() {
    for cloud in [completing_at(1), Cloud::new(UPDATING)] {
        // A 200 with an error's body reads as an empty list.
        let cloud = cloud.trouble(0..9999, "ListTasks", 200, "");
        let account = Account::updating(cloud, [Fate::healthy()]).await;
        let outcome = account.follow(Wait::latest("shop").cancel_on_failure()).await.unwrap();
        assert_eq!((outcome.verdict(), account.cloud.cancels()), (Unverified, vec![]));
        assert_says(&outcome.notes()[0], &["after its rollout", "2 of 2 running"]);
        assert!((1800..2100).contains(&account.cloud.now()), "{}", account.cloud.now());
    }
}

#[tokio::test(start_paused = true)]
async fn one_read_that_misses_the_service_decides_nothing() {
    let cloud =
        completing_at(1).trouble(400..402, "DescribeServices", 400, "ClusterNotFoundException");
    let account = Account::updating(cloud, [Fate::healthy()]).await;
    pass(400).await;
    assert_eq!(account.follow(Wait::latest("shop").strict()).await.unwrap().verdict(), Succeeded);
}

#[tokio::test(start_paused = true)]
async fn without_the_list_of_deployments_finding_none_proves_nothing() {
    let cloud =
        completing_at(1).trouble(0..999, "ListServiceDeployments", 400, "AccessDeniedException");
    let account = Account::new(running(&["web"], false).await, cloud);
    assert_eq!(account.follow(Wait::latest("shop").strict()).await.unwrap().verdict(), Unverified);
}

#[tokio::test(start_paused = true)]
async fn our_own_service_is_judged_by_its_properties_unless_the_caller_says_otherwise() {
    let strict = || Wait::latest("shop").strict();
    for (wait, verdict) in [(strict(), Succeeded), (strict().allowance(2), Failed)] {
        let cloud = Cloud::new(
            r#"0 shop UPDATE_IN_PROGRESS
               0 shop.web UPDATE_IN_PROGRESS {"AllowableStartupFailures":"6","SoakSeconds":900}
               1 shop.web UPDATE_COMPLETE
               1 shop UPDATE_COMPLETE"#,
        );
        let fates = vec![crash(); 6].into_iter().chain([Fate::healthy()]);
        let account = Account::updating(cloud, fates).await;
        assert_eq!(account.follow(wait).await.unwrap().verdict(), verdict);
        assert_eq!(account.cloud.now() > 900, verdict == Succeeded);
    }
}
