//! Noticing each operation on a stack, and judging its services when there was none.

use stackhand_sim::Fate;
use stackhand_wait::{Guard, Verdict, Wait};

use crate::account::*;
use crate::cloud::Cloud;

#[tokio::test(start_paused = true)]
async fn each_later_operation_is_given_once_and_a_look_takes_one_call() {
    let script = "
        100 shop CREATE_IN_PROGRESS
        110 shop CREATE_COMPLETE
        300 shop UPDATE_IN_PROGRESS
        310 shop UPDATE_ROLLBACK_COMPLETE";
    let mut cloud = Cloud::new(script);
    let config = cloud.beside(&stackhand_sim::Ecs::new());
    let (mut guard, mut verdicts) =
        (Guard::new(Wait::latest("shop"), cloud.time(0).try_into().unwrap()), Vec::new());
    while cloud.now() < 500 {
        let before = cloud.requests().len();
        let wait = guard.next(&config).await.unwrap();
        assert_eq!(cloud.requests().len(), before + 1);
        if let Some(wait) = wait {
            verdicts.push(wait.follow(&config, |_| {}).await.unwrap().verdict());
        }
        pass(20).await;
    }
    assert_eq!(verdicts, [Verdict::Succeeded, Verdict::Failed]);
}

#[tokio::test(start_paused = true)]
async fn a_service_that_was_deployed_behind_the_stacks_back_is_judged_to_the_end() {
    let script = "
        -99 shop CREATE_IN_PROGRESS
        -98 App.web CREATE_COMPLETE
        -97 shop.App CREATE_COMPLETE
        -96 shop CREATE_COMPLETE";
    for (fate, is_broken) in [(crash(), true), (Fate::healthy(), false)] {
        let account = Account::updating(Cloud::new(script), [fate]).await;
        let mut guard = Guard::new(Wait::latest("shop"), account.cloud.time(0).try_into().unwrap());
        assert!(guard.next(&account.config).await.unwrap().is_none());
        let report = guard.judge_services(&account.config, |_| {}).await.unwrap();
        assert_eq!((report.has_problem(), report.findings().len()), (is_broken, 1));
        assert!(account.cloud.now() > 60 && (is_broken || report.is_conclusive()));
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_that_is_running_already_is_judged_but_not_cancelled() {
    let account = Account::updating(Cloud::new(UPDATING), [crash()]).await;
    pass(30).await;
    let since = account.cloud.time(30).try_into().unwrap();
    let mut guard = Guard::new(Wait::latest("shop").cancel_on_failure(), since);
    let wait = guard.next(&account.config).await.unwrap().unwrap();
    assert_eq!(
        (account.follow(wait).await.unwrap().verdict(), account.cloud.cancels()),
        (Verdict::Failed, vec![])
    );
    assert!(guard.next(&account.config).await.unwrap().is_none());
}
