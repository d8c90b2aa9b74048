//! When a wait cancels an update, and when it must not.

use stackhand::secs;
use stackhand_sim::Fate;
use stackhand_wait::Verdict::{Failed, TimedOut};
use stackhand_wait::Wait;
use stackhand_wait::WayOut;

use crate::account::*;
use crate::cloud::{Cloud, id};

const ROLLBACK: &str = "
    0 shop UPDATE_ROLLBACK_IN_PROGRESS User Initiated
    1 shop.web UPDATE_FAILED Resource update cancelled
    40 shop UPDATE_ROLLBACK_COMPLETE";

fn updating(more: &str) -> Cloud {
    Cloud::new(&format!("{UPDATING}{more}")).on_cancel(ROLLBACK)
}

#[tokio::test(start_paused = true)]
async fn a_crash_loop_is_cancelled_once_and_is_the_root_cause_of_the_rollback() {
    let account = Account::updating(updating(""), [crash()]).await;
    let outcome = account.follow(Wait::latest("shop").cancel_on_failure()).await.unwrap();
    assert_eq!((outcome.verdict(), outcome.status()), (Failed, Some("UPDATE_ROLLBACK_COMPLETE")));
    assert_says(&outcome.causes()[0], &["web UPDATE_FAILED: Essential container exited"]);
    let [(second, _)] = account.cloud.cancels()[..] else {
        panic!("{:?}", account.cloud.cancels())
    };
    assert!(outcome.was_cancelled() && (141..=148).contains(&second), "{second}");
}

#[tokio::test(start_paused = true)]
async fn it_is_the_root_that_is_cancelled_whichever_stack_is_named() {
    let script = "
        0 shop UPDATE_IN_PROGRESS
        0 shop.App UPDATE_IN_PROGRESS
        0 App UPDATE_IN_PROGRESS
        0 App.web UPDATE_IN_PROGRESS";
    let rollback = "1 App UPDATE_ROLLBACK_COMPLETE\n2 shop.App UPDATE_COMPLETE\n2 shop UPDATE_ROLLBACK_COMPLETE";
    for (stack, path) in [("shop", "App/web"), ("App", "web")] {
        let account = Account::updating(Cloud::new(script).on_cancel(rollback), [crash()]).await;
        let outcome = account.follow(Wait::latest(stack).cancel_on_failure()).await.unwrap();
        assert_eq!((outcome.verdict(), outcome.causes()[0].path()), (Failed, path));
        assert_eq!(
            account.cloud.cancels().into_iter().map(|it| it.1).collect::<Vec<_>>(),
            [id("shop")]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_cancelled_fails_with_advice() {
    let denied = |action| updating("").trouble(0..999, action, 403, "AccessDenied");
    for (cloud, advice) in [
        (Cloud::new(&UPDATING.replace("UPDATE", "CREATE")), "A create cannot be cancelled"),
        (
            updating("1 shop.web UPDATE_COMPLETE\n2 shop UPDATE_COMPLETE"),
            "deploy the previous version",
        ),
        (
            updating(
                "1 shop.web UPDATE_COMPLETE\n2 shop UPDATE_COMPLETE\n9 shop UPDATE_IN_PROGRESS",
            ),
            "previous version",
        ),
        (denied("DescribeStacks"), "could not be read"),
        (denied("CancelUpdateStack"), "cloudformation:CancelUpdateStack failed"),
    ] {
        let account = Account::updating(cloud, [crash()]).await;
        let outcome = account.follow(Wait::latest("shop").cancel_on_failure()).await.unwrap();
        assert_eq!((outcome.verdict(), account.cloud.cancels()), (Failed, vec![]));
        assert_says(outcome.notes().concat(), &[advice]);
        let deletes = |it: &WayOut| {
            it.command.as_ref().is_some_and(|it| it.contains("delete-stack --stack-name arn:"))
        };
        assert_eq!(outcome.ways_out().iter().any(deletes), advice.contains("create"));
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_that_follows_ours_during_the_check_is_spared() {
    let cloud = updating("160 shop UPDATE_ROLLBACK_COMPLETE\n165 shop UPDATE_IN_PROGRESS");
    let account =
        Account::updating(cloud.trouble(0..170, "DescribeStacks", 400, "Throttling"), [crash()])
            .await;
    let outcome = account.follow(Wait::latest("shop").cancel_on_failure()).await.unwrap();
    assert_eq!((outcome.verdict(), account.cloud.cancels()), (Failed, vec![]));
}

#[tokio::test(start_paused = true)]
async fn failed_reads_cancel_nothing_and_a_throttled_cancel_is_made_later() {
    let cloud = updating("").trouble(10..999, "DescribeServices", 500, "ServerException");
    let account = Account::updating(cloud, [crash()]).await;
    let outcome =
        account.follow(Wait::latest("shop").cancel_on_failure().timeout(secs(600))).await.unwrap();
    assert_eq!((outcome.verdict(), account.cloud.cancels()), (TimedOut, vec![]));

    let cloud = updating("").trouble(0..170, "CancelUpdateStack", 400, "Throttling");
    let account = Account::updating(cloud, [crash()]).await;
    assert!(
        account.follow(Wait::latest("shop").cancel_on_failure()).await.unwrap().was_cancelled()
    );
}

#[tokio::test(start_paused = true)]
async fn an_update_is_never_cancelled_over_someone_elses_deployment() {
    for fate in [Fate::healthy(), crash()] {
        let account = Account::updating(updating(""), [Fate::never_ready()]).await;
        account.ecs.script("web:3", [fate]);
        account.deploy_after(40, "web:3");
        let outcome = account.follow(Wait::latest("shop").cancel_on_failure()).await.unwrap();
        assert_eq!((outcome.verdict(), account.cloud.cancels()), (Failed, vec![]));
        assert_says(&outcome.causes()[0], &["superseded", "web:3"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_would_hang_is_explained_too() {
    let cloud = Cloud::new(UPDATING).on_cancel(
        "0 shop UPDATE_ROLLBACK_IN_PROGRESS\n1 shop.web UPDATE_FAILED Resource update cancelled\n5 shop.web UPDATE_IN_PROGRESS",
    );
    let account = Account::updating(cloud, [crash()]).await;
    account.ecs.script("web:0", [Fate::image_missing()]);
    account.deploy_after(160, "web:0");
    let outcome = account.follow(Wait::latest("shop").cancel_on_failure()).await.unwrap();
    assert_says(&outcome.causes()[0], &["exit code 1"]);
    assert_says(outcome.causes().last().unwrap(), &["Image not found"]);
    assert!(account.cloud.now() < 320 && account.cloud.cancels().len() == 1);
}
