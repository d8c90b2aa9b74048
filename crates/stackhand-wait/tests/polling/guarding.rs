//! Noticing each operation on a stack, and judging its services when there was none.

use stackhand_sim::{Ecs, Fate};
use stackhand_wait::Verdict::{Failed, Succeeded, Unverified};

use crate::account::*;
use crate::cloud::Cloud;

#[tokio::test(start_paused = true)]
async fn each_later_operation_is_given_once_however_seldom_it_looks() {
    let script = "
        -90 shop CREATE_IN_PROGRESS
        -80 shop CREATE_COMPLETE
        100 shop UPDATE_IN_PROGRESS
        110 shop UPDATE_ROLLBACK_COMPLETE
        120 shop UPDATE_IN_PROGRESS
        120 shop UPDATE_COMPLETE
        120 shop DELETE_IN_PROGRESS
        130 shop DELETE_COMPLETE
        140 shop~2 CREATE_IN_PROGRESS
        150 shop~2 ROLLBACK_COMPLETE";
    for (pause, page_size) in [(5, 100), (105, 1), (400, 2)] {
        let account = Account::new(Ecs::new(), Cloud::new(script).page_size(page_size));
        let (mut guard, mut verdicts) = (account.guard(0), Vec::new());
        while account.cloud.now() < 900 {
            for wait in guard.look().await.unwrap() {
                verdicts.push(account.follow(wait).await.unwrap().verdict());
            }
            pass(pause).await;
        }
        assert_eq!(verdicts, [Failed, Succeeded, Succeeded, Failed], "{pause}");
        let before = account.cloud.requests().len();
        assert!(guard.look().await.unwrap().is_empty());
        assert_eq!(account.cloud.requests().len(), before + 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_first_look_pages_back_to_every_operation_and_throttling_cannot_hold_it_for_ever() {
    let script = "
        10 shop CREATE_IN_PROGRESS
        11 shop CREATE_COMPLETE
        12 shop UPDATE_IN_PROGRESS
        13 shop UPDATE_COMPLETE";
    let cloud = Cloud::new(script).page_size(1).trouble(30..9999, "", 400, "Throttling");
    let account = Account::new(Ecs::new(), cloud);
    let mut guard = account.guard(0);
    assert!(guard.look().await.unwrap().is_empty() && !guard.has_stack());
    pass(20).await;
    assert_eq!(guard.look().await.unwrap().len(), 2);
    pass(20).await;
    assert_says(guard.look().await.unwrap_err(), &["throttled"]);
}

#[tokio::test(start_paused = true)]
async fn a_service_that_was_deployed_behind_the_stacks_back_is_judged_to_the_end() {
    let script = "
        -99 shop CREATE_IN_PROGRESS
        -98 App.web CREATE_COMPLETE
        -97 shop.App CREATE_COMPLETE
        -96 shop CREATE_COMPLETE";
    for (fate, denied, verdict) in [
        (crash(), "Nothing", Failed),
        (Fate::healthy(), "Nothing", Succeeded),
        (crash(), "ListTasks", Unverified),
    ] {
        let cloud = Cloud::new(script).trouble(0..9999, denied, 400, "AccessDeniedException");
        let account = Account::updating(cloud, [fate]).await;
        let outcome = account.judge_idle(0).await;
        assert_eq!((outcome.verdict(), outcome.findings().len()), (verdict, 1));
        assert!((61..200).contains(&account.cloud.now()), "{}", account.cloud.now());
    }
}

#[tokio::test(start_paused = true)]
async fn a_good_deployment_does_not_vouch_for_the_service_beside_it() {
    let script = "
        -99 shop CREATE_IN_PROGRESS
        -98 shop.web CREATE_COMPLETE
        -97 shop CREATE_COMPLETE
        0 shop UPDATE_IN_PROGRESS
        0 shop.api UPDATE_IN_PROGRESS
        170 shop.api UPDATE_COMPLETE
        171 shop UPDATE_COMPLETE";
    for (fate, verdict) in [(crash(), Failed), (Fate::healthy(), Succeeded)] {
        let account = Account::new(running(&["web", "api"], false).await, Cloud::new(script));
        account.ecs.script("web:2", [fate]);
        account.deploy("web", "web:2").await;
        account.deploy("api", "web:3").await;
        let mut guard = account.guard(0);
        let update = account.follow(guard.look().await.unwrap().remove(0)).await.unwrap();
        assert_eq!(update.verdict(), Succeeded);
        let judged = [update.findings()[0].service().unwrap().clone()];
        let rest = guard.judge_services(&judged, |_| {}).await.unwrap();
        let paths = Vec::from_iter(rest.findings().iter().map(|it| it.path()));
        assert_eq!((rest.verdict(), paths), (verdict, vec!["web"]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_deployment_that_ecs_rolled_back_fails_only_while_the_stack_wants_it() {
    let rollback = "900 shop UPDATE_ROLLBACK_IN_PROGRESS\n";
    for (end, verdict) in [
        (format!("{rollback}950 shop UPDATE_ROLLBACK_COMPLETE"), Succeeded),
        (format!("{rollback}950 shop UPDATE_ROLLBACK_FAILED"), Failed),
        ("900 shop UPDATE_COMPLETE".to_owned(), Failed),
    ] {
        let script = format!(
            "-99 shop CREATE_IN_PROGRESS
            -98 shop.web CREATE_COMPLETE
            -97 shop CREATE_COMPLETE
            -1 shop UPDATE_IN_PROGRESS
            {end}"
        );
        let account = Account::new(running(&["web"], true).await, Cloud::new(&script));
        account.ecs.script("web:2", [crash()]);
        account.deploy("web", "web:2").await;
        pass(9000).await;
        assert_eq!(account.judge_idle(9000).await.verdict(), verdict, "{end}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_earlier_hotswap_that_ecs_rolled_back_does_not_fail_the_next_update() {
    let update = "8000 shop UPDATE_IN_PROGRESS\n8010 shop UPDATE_COMPLETE";
    for (later, job_began, verdict) in
        [(update, 7990, Succeeded), (update, -5, Failed), ("", 7990, Failed)]
    {
        let script = format!(
            "-99 shop CREATE_IN_PROGRESS
            -98 shop.web CREATE_COMPLETE
            -97 shop CREATE_COMPLETE
            {later}"
        );
        let account = Account::new(running(&["web"], true).await, Cloud::new(script.trim()));
        account.ecs.script("web:2", [crash()]);
        account.deploy("web", "web:2").await;
        pass(9000).await;
        let mut guard = account.guard(job_began);
        guard.look().await.unwrap();
        let outcome = guard.judge_services(&[], |_| {}).await.unwrap();
        assert_eq!(outcome.verdict(), verdict, "{later} {job_began}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_nested_stack_that_cannot_be_listed_hides_no_other_service() {
    let script = "
        -99 shop CREATE_IN_PROGRESS
        -98 shop.web CREATE_COMPLETE
        -98 shop.Hidden CREATE_COMPLETE
        -97 shop CREATE_COMPLETE
        99999 Hidden UPDATE_IN_PROGRESS";
    for (fate, verdict) in [(crash(), Failed), (Fate::healthy(), Unverified)] {
        let account = Account::updating(Cloud::new(script), [fate]).await;
        let outcome = account.judge_idle(0).await;
        assert_eq!(outcome.verdict(), verdict);
        assert_says(outcome.notes().join("\n"), &["Hidden", "were not judged"]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_that_is_running_already_is_judged_but_not_cancelled() {
    let account = Account::updating(Cloud::new(UPDATING), [crash()]).await;
    pass(30).await;
    let mut guard = account.guard(30);
    let wait = guard.look().await.unwrap().remove(0);
    let outcome = account.follow(wait).await.unwrap();
    assert_eq!((outcome.verdict(), account.cloud.cancels()), (Failed, vec![]));
    assert!(guard.look().await.unwrap().is_empty());
}
