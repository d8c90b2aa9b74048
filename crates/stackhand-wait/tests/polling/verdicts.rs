//! Finding the right operation, and judging it.

use std::time::Duration;

use stackhand_wait::Operation::{Create, Delete, Update};
use stackhand_wait::Verdict::{Failed, Succeeded, TimedOut};
use stackhand_wait::{News, Wait};

use crate::cloud::{Cloud, causes, id};

const CREATED: &str = "-900 shop CREATE_IN_PROGRESS #first\n-800 shop CREATE_COMPLETE #first\n";

fn after_create(script: &str) -> Cloud {
    Cloud::new(&format!("{CREATED}{script}"))
}

#[tokio::test(start_paused = true)]
async fn a_create_complete_that_lasts_five_seconds_between_two_polls_is_seen() {
    let cloud = Cloud::new(
        "0 shop CREATE_IN_PROGRESS
         1 shop.Web CREATE_IN_PROGRESS
         30 shop.Web CREATE_COMPLETE
         31 shop CREATE_COMPLETE
         36 shop UPDATE_IN_PROGRESS #tagger
         37 shop UPDATE_ROLLBACK_IN_PROGRESS
         38 shop UPDATE_ROLLBACK_COMPLETE",
    )
    // No poll is answered while the status is CREATE_COMPLETE.
    .trouble(31..39, "", 400, "Throttling");
    let mut printed = Vec::new();
    let on_news = |news: News<'_>| {
        if let News::Event(event) = news {
            printed.push((cloud.now().min(39), event.status().to_owned()))
        }
    };
    let outcome = Wait::new("shop", Create).follow(&cloud.config(), on_news).await.unwrap();
    assert_eq!((outcome.verdict(), outcome.status()), (Succeeded, Some("CREATE_COMPLETE")));
    let expected = [
        (0, "CREATE_IN_PROGRESS"),
        (5, "CREATE_IN_PROGRESS"),
        (30, "CREATE_COMPLETE"),
        (39, "CREATE_COMPLETE"),
    ];
    assert_eq!(printed, expected.map(|(second, status)| (second, status.to_owned())));
}

const ROLLED_BACK_THEN_MENDED: &str = "
    0 shop UPDATE_IN_PROGRESS #mine
    6 shop.Web UPDATE_FAILED #mine exit 1
    7 shop UPDATE_ROLLBACK_IN_PROGRESS
    11 shop UPDATE_ROLLBACK_COMPLETE
    12 shop UPDATE_IN_PROGRESS #theirs
    13 shop UPDATE_COMPLETE #theirs";

#[tokio::test(start_paused = true)]
async fn a_rolled_back_update_fails_although_a_later_one_succeeds() {
    let outcome =
        after_create(ROLLED_BACK_THEN_MENDED).run(Wait::new("shop", Update)).await.unwrap();
    assert_eq!((outcome.verdict(), outcome.status()), (Failed, Some("UPDATE_ROLLBACK_COMPLETE")));
    assert_eq!(causes(&outcome), ["Web UPDATE_FAILED: exit 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_token_finds_its_update_afterwards_although_the_rollback_dropped_it() {
    let cloud = after_create(ROLLED_BACK_THEN_MENDED);
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!(cloud.run(Wait::new("shop", Update).token("mine")).await.unwrap().verdict(), Failed);
    assert_eq!(
        cloud.run(Wait::new("shop", Update).token("theirs")).await.unwrap().verdict(),
        Succeeded
    );
    let error = cloud.run(Wait::new("shop", Update).token("first")).await.unwrap_err();
    assert_eq!(error.to_string(), "token first belongs to the stack's create, not to any update");
}

#[tokio::test(start_paused = true)]
async fn an_operation_that_has_not_appeared_yet_is_awaited() {
    let cloud = after_create(
        "-20 shop UPDATE_IN_PROGRESS #old
         -10 shop UPDATE_COMPLETE #old
         42 shop UPDATE_IN_PROGRESS #new
         200 shop UPDATE_FAILED #new",
    );
    assert_eq!(cloud.run(Wait::new("shop", Update).token("new")).await.unwrap().verdict(), Failed);
    assert_eq!(cloud.now(), 200);
}

#[tokio::test(start_paused = true)]
async fn an_operation_that_never_starts_is_an_error_after_a_minute() {
    let cloud = after_create("");
    let error = cloud.run(Wait::new("shop", Update).token("lost")).await.unwrap_err();
    assert_eq!(error.to_string(), "stack shop has had no update with token lost");
    assert_eq!(cloud.now(), 60);
}

#[tokio::test(start_paused = true)]
async fn a_change_set_under_review_is_awaited_until_it_is_executed() {
    let cloud = Cloud::new(
        "0 shop REVIEW_IN_PROGRESS User Initiated
         300 shop CREATE_IN_PROGRESS #execute User Initiated
         310 shop SOMETHING_NEW_COMPLETE
         320 shop CREATE_IN_PROGRESS #execute Eventual consistency check initiated
         330 shop CREATE_COMPLETE #execute",
    );
    let outcome = cloud.run(Wait::new("shop", Create).token("execute")).await.unwrap();
    assert_eq!((outcome.verdict(), outcome.events().len(), cloud.now()), (Succeeded, 4, 330));
}

#[tokio::test(start_paused = true)]
async fn paging_goes_back_to_the_start_and_no_further() {
    let resources = |second: i64| -> String {
        (0..50).map(|n| format!("{second} shop.R{n} UPDATE_COMPLETE\n")).collect()
    };
    let cloud = Cloud::new(&format!(
        "-900 shop CREATE_IN_PROGRESS\n{}-800 shop CREATE_COMPLETE
         -9 shop UPDATE_IN_PROGRESS\n-8 shop.Web UPDATE_FAILED exit 1\n{}{}4 shop UPDATE_FAILED",
        resources(-850),
        resources(-7),
        resources(3),
    ))
    .page_size(10);
    let outcome = cloud.run(Wait::new("shop", Update)).await.unwrap();
    assert_eq!(causes(&outcome), ["Web UPDATE_FAILED: exit 1"]);
    assert_eq!(outcome.events().len(), 103);
    assert_eq!(cloud.polls(), [[0; 6], [5; 6]].concat());
}

#[tokio::test(start_paused = true)]
async fn a_refused_delete_fails_at_once() {
    let cloud = after_create(
        "-1 shop DELETE_IN_PROGRESS User Initiated\n0 shop CREATE_COMPLETE Export vpc is in use",
    );
    let outcome = cloud.run(Wait::new("shop", Delete)).await.unwrap();
    assert_eq!((outcome.verdict(), cloud.now()), (Failed, 0));
    assert_eq!(causes(&outcome), ["shop CREATE_COMPLETE: Export vpc is in use"]);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_stack_is_followed_by_its_id_while_its_name_is_reused() {
    let cloud = after_create(
        "0 shop DELETE_IN_PROGRESS\n7 shop DELETE_COMPLETE\n8 shop~2 CREATE_IN_PROGRESS",
    );
    let outcome = cloud.run(Wait::new("shop", Delete)).await.unwrap();
    assert_eq!((outcome.verdict(), outcome.stack_id()), (Succeeded, Some(id("shop").as_str())));
}

#[tokio::test(start_paused = true)]
async fn a_stack_deleted_before_the_wait_is_found_by_name_or_id() {
    let cloud = after_create(
        "-700 shop DELETE_IN_PROGRESS\n-600 shop DELETE_COMPLETE
         -50 shop~2 CREATE_IN_PROGRESS\n-40 shop~2 CREATE_COMPLETE
         -20 shop~2 DELETE_IN_PROGRESS\n-10 shop~2 DELETE_COMPLETE",
    )
    .page_size(1);
    let outcome = cloud.run(Wait::new("shop", Delete)).await.unwrap();
    assert_eq!((outcome.verdict(), outcome.stack_id()), (Succeeded, Some(id("shop~2").as_str())));
    assert_eq!(cloud.run(Wait::new(id("shop"), Create)).await.unwrap().verdict(), Succeeded);
    let error = cloud.run(Wait::new("shop", Create)).await.unwrap_err();
    assert_eq!(error.to_string(), "stack shop does not exist");
}

#[tokio::test(start_paused = true)]
async fn a_create_that_deleted_its_stack_on_failure_still_gives_its_cause() {
    let cloud = Cloud::new(
        "-9 shop CREATE_IN_PROGRESS\n-8 shop.Web CREATE_FAILED no image\n-7 shop DELETE_IN_PROGRESS\n-6 shop DELETE_COMPLETE",
    );
    assert_eq!(
        causes(&cloud.run(Wait::new("shop", Create)).await.unwrap()),
        ["Web CREATE_FAILED: no image"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_time_out_names_what_is_unfinished() {
    let cloud = Cloud::new(
        "0 shop CREATE_IN_PROGRESS\n1 shop.Web CREATE_IN_PROGRESS\n1 shop.Log CREATE_IN_PROGRESS\n2 shop.Log CREATE_COMPLETE",
    );
    let outcome =
        cloud.run(Wait::new("shop", Create).timeout(Duration::from_secs(12))).await.unwrap();
    assert_eq!((outcome.verdict(), cloud.polls()), (TimedOut, vec![0, 5, 10, 12]));
    assert_eq!(
        outcome.failed_or_unfinished().iter().map(|it| it.path()).collect::<Vec<_>>(),
        ["Web"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_time_out_during_the_rollback_is_a_failure() {
    let wait = Wait::new("shop", Update).timeout(Duration::from_secs(8));
    let outcome = after_create(ROLLED_BACK_THEN_MENDED).run(wait).await.unwrap();
    assert_eq!(
        (outcome.verdict(), outcome.status()),
        (Failed, Some("UPDATE_ROLLBACK_IN_PROGRESS"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_wait_can_be_spawned_and_may_be_endless() {
    let config = after_create("").config();
    let task = tokio::spawn(async move {
        Wait::new("shop", Create).timeout(Duration::MAX).follow(&config, |_| {}).await
    });
    assert_eq!(task.await.unwrap().unwrap().verdict(), Succeeded);
}
