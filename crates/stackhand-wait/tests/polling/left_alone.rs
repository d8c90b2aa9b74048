//! The policy of a service that was left alone, and the wait for a neighbour.

use stackhand::secs;
use stackhand_sim::Fate;
use stackhand_wait::Verdict::{Failed, Succeeded, Unverified};
use stackhand_wait::{Guard, Verdict, Wait, Why};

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

async fn judge(account: &Account) -> Verdict {
    let since = account.cloud.time(0).try_into().unwrap();
    let mut guard = Guard::new(Wait::latest("shop").cancel_on_failure(), &account.config, since);
    assert!(guard.look().await.unwrap().is_empty());
    guard.judge_services(&[], |_| {}).await.unwrap().verdict()
}

async fn judge_late_crash(cloud: Cloud) -> Verdict {
    judge(&Account::updating(cloud, [crash().after(secs(400))]).await).await
}

#[tokio::test(start_paused = true)]
async fn one_crash_hours_after_the_rollout_is_no_startup_failure() {
    let cloud = idle(r#"-98 shop.web CREATE_COMPLETE {"AllowableStartupFailures":"0"}"#);
    let account = Account::updating(cloud, [crash().after(secs(20_000)), Fate::healthy()]).await;
    pass(20_060).await;
    assert_eq!(judge(&account).await, Succeeded);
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
        assert_eq!(judge(&account).await, verdict);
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
