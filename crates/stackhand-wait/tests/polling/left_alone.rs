//! The policy of a service that was left alone, and the wait for a neighbour.

use stackhand::secs;
use stackhand_sim::Fate;
use stackhand_wait::Verdict::{Failed, Succeeded, Unverified};
use stackhand_wait::{Verdict, Wait, Why};

use crate::account::*;
use crate::cloud::Cloud;

const NESTED_EVENTS: &str = "DescribeStackEvents&Version=2010-05-15&StackName=arn%3Aaws%3Acloudformation%3Aus-east-1%3A123456789012%3Astack%2FApp";
const TOLERANT: &str = r#"web CREATE_COMPLETE {"AllowableStartupFailures":"6"}"#;
const SOAKING: &str = r#"web CREATE_COMPLETE {"SoakSeconds":"900"}"#;

fn idle(rows: &str) -> Cloud {
    Cloud::new(&format!(
        "-99 shop CREATE_IN_PROGRESS\n{rows}\n-97 shop CREATE_COMPLETE
        -79 shop UPDATE_IN_PROGRESS\n-78 shop UPDATE_COMPLETE"
    ))
}

async fn judge_late_crash(cloud: Cloud) -> Verdict {
    Account::updating(cloud, [crash().after(secs(400))]).await.judge_idle(0).await.verdict()
}

#[tokio::test(start_paused = true)]
async fn one_crash_hours_after_the_rollout_is_no_startup_failure() {
    let cloud = idle(r#"-98 shop.web CREATE_COMPLETE {"AllowableStartupFailures":"0"}"#);
    let account = Account::updating(cloud, [crash().after(secs(20_000)), Fate::healthy()]).await;
    pass(20_060).await;
    assert_eq!(account.judge_idle(0).await.verdict(), Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_spot_replacement_hours_after_the_rollout_is_not_soaked_in_full() {
    let cloud = idle(&format!("-98 shop.{SOAKING}"));
    let fates = [Fate::spot().after(secs(20_000)), Fate::healthy()];
    let account = Account::updating(cloud, fates).await;
    pass(20_430).await;
    assert_eq!(account.why(Why::stack("shop")).await.unwrap().verdict(), Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_neighbour_that_is_never_read_or_found_does_not_hold_the_wait() {
    let mut ends = Vec::new();
    for neighbour in ["api", "ghost"] {
        let cloud = Cloud::new(&format!("{UPDATING}0 shop.{neighbour} UPDATE_IN_PROGRESS"))
            .trouble(0..99_999, r#""web""#, 400, "AccessDeniedException")
            .trouble(0..99_999, r#""serviceName":"api""#, 500, "ServerException");
        let account = Account::new(running(&["web", "api"], false).await, cloud);
        account.deploy("api", "web:3").await;
        let wait = Wait::latest("shop").cancel_on_failure().timeout(secs(20_000));
        ends.push((account.follow(wait).await.unwrap().verdict(), account.cloud.now()));
    }
    assert!(ends.iter().all(|(verdict, _)| *verdict == Unverified), "{ends:?}");
}

#[tokio::test(start_paused = true)]
async fn another_resource_with_the_services_arn_does_not_hide_its_policy() {
    let rows = format!("-98 shop.{SOAKING}\n-98 shop.WebHook CREATE_COMPLETE {{}}");
    assert_eq!(judge_late_crash(idle(&rows)).await, Failed);
}

#[tokio::test(start_paused = true)]
async fn the_properties_of_a_failed_update_are_not_the_policy() {
    let rows = format!(
        "-98 shop.{SOAKING}\n-98 shop.web UPDATE_FAILED {{}}\n-98 shop.web UPDATE_COMPLETE"
    );
    assert_eq!(judge_late_crash(idle(&rows)).await, Failed);
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_is_too_far_back_gives_no_plain_success() {
    let rows = format!("-98 shop.{SOAKING}\n{}", "-98 shop.Queue UPDATE_COMPLETE\n".repeat(2100));
    assert_eq!(judge_late_crash(idle(&rows).page_size(1000)).await, Unverified);
}

#[tokio::test(start_paused = true)]
async fn an_unread_policy_hides_no_crash_loop_and_matters_only_to_a_recent_deployment() {
    for (fate, age, verdict) in
        [(crash(), 0, Failed), (Fate::healthy(), 0, Unverified), (Fate::healthy(), 5000, Succeeded)]
    {
        let cloud = idle(&format!("-98 App.{TOLERANT}\n-98 shop.App CREATE_COMPLETE"));
        let cloud = cloud.trouble(0..9999, NESTED_EVENTS, 400, "AccessDenied");
        let account = Account::updating(cloud, [fate]).await;
        pass(age).await;
        assert_eq!(account.judge_idle(0).await.verdict(), verdict);
    }
}

#[tokio::test(start_paused = true)]
async fn throttled_policies_share_one_deadline() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
    let rows = names.map(|it| {
        format!("-98 App{it}.{it} CREATE_COMPLETE {{}}\n-98 shop.App{it} CREATE_COMPLETE")
    });
    let cloud = idle(&rows.join("\n")).trouble(0..9999, NESTED_EVENTS, 400, "Throttling");
    let account = Account::new(running(&names, false).await, cloud);
    drop(account.why(Why::stack("shop")).await.unwrap());
    assert!(account.cloud.now() < 300, "{} s", account.cloud.now());
}

#[tokio::test(start_paused = true)]
async fn our_own_service_is_judged_by_its_latest_properties_though_it_was_left_alone() {
    let flaky = || vec![crash(); 6].into_iter().chain([Fate::healthy()]).collect();
    let late = || vec![crash().after(secs(400))];
    let cases: [(_, Vec<_>, _); 4] = [
        (r#"{"AllowableStartupFailures":"6"}"#, flaky(), Succeeded),
        ("{}", flaky(), Failed),
        (r#"{"SoakSeconds":"900"}"#, late(), Failed),
        ("{}", late(), Succeeded),
    ];
    for (properties, fates, verdict) in cases {
        let script = format!(
            r#"-99 shop CREATE_IN_PROGRESS
            -98 App.web CREATE_COMPLETE {{"AllowableStartupFailures":"9","SoakSeconds":"0"}}
            -97 shop.App CREATE_COMPLETE
            -96 shop CREATE_COMPLETE
            -89 shop UPDATE_IN_PROGRESS
            -88 App.web UPDATE_COMPLETE {properties}
            -87 App UPDATE_COMPLETE
            -86 shop UPDATE_COMPLETE
            -79 shop UPDATE_IN_PROGRESS
            -78 shop UPDATE_COMPLETE"#
        );
        let account = Account::updating(Cloud::new(&script).page_size(1), fates).await;
        let outcome = account.judge_idle(0).await;
        assert_eq!(outcome.verdict(), verdict, "{properties}");
        let today = account.why(Why::stack("shop")).await.unwrap();
        assert_eq!(today.verdict(), verdict, "{properties}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_beyond_judging_does_not_end_the_judging_of_the_one_beside_it() {
    let idle = "
        -99 shop CREATE_IN_PROGRESS
        -98 shop.web CREATE_COMPLETE
        -98 shop.api CREATE_COMPLETE
        -97 shop CREATE_COMPLETE";
    let updating = format!("{UPDATING}0 shop.api UPDATE_IN_PROGRESS");
    for script in [idle, &updating] {
        for (fate, verdict) in [(Fate::never_ready(), Failed), (Fate::healthy(), Unverified)] {
            let cloud = Cloud::new(script).on_cancel("9 shop UPDATE_ROLLBACK_COMPLETE");
            let cloud =
                cloud.trouble(0..9999, r#""serviceName":"web""#, 400, "AccessDeniedException");
            let account = Account::new(running(&["web", "api"], false).await, cloud);
            account.ecs.script("web:2", [crash()]);
            account.ecs.script("web:3", [fate]);
            account.deploy("web", "web:2").await;
            account.deploy("api", "web:3").await;
            let mut guard = account.guard(0);
            let outcome = match guard.look().await.unwrap().pop() {
                Some(wait) => account.follow(wait).await,
                None => guard.judge_services(&[], |_| {}).await,
            };
            assert_eq!(outcome.unwrap().verdict(), verdict, "{script}");
            assert_eq!(
                account.cloud.cancels().len(),
                usize::from(script != idle && verdict == Failed)
            );
        }
    }
}
