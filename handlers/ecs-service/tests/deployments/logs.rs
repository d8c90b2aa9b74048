//! The blamed container's last lines in a reason, and our own progress in the log.

use serde_json::json;
use stackhand_sim::Fate;
use stackhand_test::{Fault, Outcome, Protocol};

use crate::support::*;

async fn crash(mut scene: Scene, lines: Option<u32>) -> Outcome {
    let output = ["starting", "\u{1b}[31mTraceback\u{1b}[0m", "::error::KeyError: 'DATABASE_URL'"];
    scene.ecs.script("web:1", [Fate::crash().log(output)]);
    scene.create(json!({"LogLines": lines})).await
}

#[tokio::test(start_paused = true)]
async fn by_default_the_stream_is_named_and_not_read() {
    let failed = crash(Scene::new(Protocol::Registry), None).await;
    fails_saying(&failed, &["logs: group /ecs/web, stream ecs/web/"]);
    assert!(!failed.calls().iter().any(|call| call == "logs:GetLogEvents"));
}

#[tokio::test(start_paused = true)]
async fn the_last_lines_end_the_reason_as_plain_text_and_are_stored_only_in_the_tables_verdict() {
    for scene in scenes() {
        let failed = crash(scene, Some(2)).await;
        let ending = "Last log lines: Traceback | : :error::KeyError: 'DATABASE_URL'";
        assert!(failed.reason().ends_with(ending), "{}", failed.reason());
        let mut stored = failed.stored().to_vec();
        if let Some(last) = stored.last_mut().and_then(|it| it.as_object_mut()) {
            last.remove("rows");
        }
        assert!(!stored.iter().any(|it| it.to_string().contains("DATABASE_URL")));
    }
}

#[tokio::test(start_paused = true)]
async fn logs_that_are_denied_or_silent_leave_the_verdict_as_it_is() {
    let plain = crash(Scene::new(Protocol::Registry), None).await;
    for fault in [Fault::deny("logs:GetLogEvents"), Fault::hang("logs:GetLogEvents")] {
        let failed =
            crash(Scene::new(Protocol::Registry).setup(|it| it.fault(fault)), Some(2)).await;
        assert_eq!(failed.reason(), plain.reason());
        took(&failed, 0..=plain.elapsed().as_secs() + 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_custom_resource_logs_its_progress() {
    let created = Scene::new(Protocol::Custom).create(json!({})).await;
    let logged = |text| created.logs().iter().filter(|line| line.contains(text)).count();
    assert_eq!(logged("0 of 2 running"), 1, "{:#?}", created.logs());
    assert_eq!(logged("web:1"), 0);
}
