//! Which operation is judged when none is named, and what a cause says.

use stackhand::secs;
use stackhand_wait::Operation::{Create, Delete, Import, Update};
use stackhand_wait::Verdict::{Failed, Succeeded, TimedOut, Unchanged};
use stackhand_wait::{Error, Wait};

use crate::cloud::{Cloud, causes};

const YESTERDAY: &str = "-90 shop UPDATE_IN_PROGRESS\n-80 shop UPDATE_ROLLBACK_COMPLETE\n";

#[tokio::test(start_paused = true)]
async fn the_running_operation_is_judged_or_else_the_latest() {
    for (more, operation, verdict) in [
        ("", Update, Failed),
        ("-1 shop IMPORT_IN_PROGRESS\n9 shop IMPORT_COMPLETE", Import, Succeeded),
        ("-1 shop IMPORT_IN_PROGRESS\n9 shop IMPORT_ROLLBACK_COMPLETE", Import, Failed),
        (
            "-9 shop CREATE_IN_PROGRESS\n-5 shop DELETE_IN_PROGRESS Web failed\n9 shop DELETE_COMPLETE",
            Create,
            Failed,
        ),
        (
            "-9 shop CREATE_IN_PROGRESS\n-5 shop DELETE_IN_PROGRESS User Initiated\n9 shop DELETE_COMPLETE",
            Delete,
            Succeeded,
        ),
    ] {
        let outcome =
            Cloud::new(&format!("{YESTERDAY}{more}")).run(Wait::latest("shop")).await.unwrap();
        assert_eq!((outcome.operation(), outcome.verdict()), (Some(operation), verdict), "{more}");
    }
    let long_gone = Cloud::new("-9 shop DELETE_IN_PROGRESS\n-8 shop DELETE_COMPLETE");
    assert!(matches!(long_gone.run(Wait::latest("shop")).await, Err(Error::NoStack { .. })));
}

#[tokio::test(start_paused = true)]
async fn only_what_began_since_a_time_counts() {
    let later = "100 shop UPDATE_IN_PROGRESS\n110 shop UPDATE_COMPLETE";
    for (script, patience, verdict, second) in [
        (YESTERDAY.to_owned(), 0, Unchanged, 0),
        (YESTERDAY.to_owned(), 30, Unchanged, 30),
        (format!("{YESTERDAY}{later}"), 300, Succeeded, 110),
        (later.replace("UPDATE", "CREATE"), 300, Succeeded, 110),
    ] {
        let cloud = Cloud::new(&script);
        let wait = Wait::latest("shop").since(cloud.time(-10).try_into().unwrap());
        let outcome = cloud.run(wait.start_within(secs(patience))).await.unwrap();
        assert_eq!((outcome.verdict(), cloud.now()), (verdict, second), "{script}");
    }
}

#[tokio::test(start_paused = true)]
async fn one_look_is_finished_although_it_is_throttled_and_goes_into_nested_stacks() {
    let script =
        "0 shop CREATE_IN_PROGRESS\n0 shop.App CREATE_IN_PROGRESS\n0 App.Db CREATE_IN_PROGRESS";
    let cloud = Cloud::new(script).trouble(0..20, "", 400, "Throttling");
    let outcome = cloud.run(Wait::latest("shop").timeout(secs(0))).await.unwrap();
    let paths: Vec<_> = outcome.activities().iter().map(|it| it.path()).collect();
    assert_eq!((outcome.verdict(), paths), (TimedOut, vec!["App", "App/Db"]));
}

#[tokio::test(start_paused = true)]
async fn a_hooks_own_reason_is_part_of_the_root_cause() {
    let cloud = Cloud::new(
        "0 shop CREATE_IN_PROGRESS
         1 shop.Bucket CREATE_IN_PROGRESS hook:Versioning is off.
         2 shop.Bucket CREATE_FAILED The following hook(s) failed: [Acme::Rule::Hook]
         3 shop ROLLBACK_COMPLETE",
    );
    let expected = "Bucket CREATE_FAILED: Hook Acme::Rule::Hook said: Versioning is off. \
                    (CloudFormation: The following hook(s) failed: [Acme::Rule::Hook])";
    assert_eq!(causes(&cloud.run(Wait::latest("shop")).await.unwrap()), [expected]);
}

#[test]
fn a_wait_can_be_spawned() {
    fn is_send(_: impl Send) -> bool {
        true
    }
    let (wait, config) = (Wait::latest("shop"), stackhand_sim::Ecs::new().config());
    assert!(is_send(wait.follow(&config, |_| {})));
    assert!(is_send(stackhand_wait::Why::stack("shop").run(&config)));
}
