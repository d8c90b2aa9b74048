//! `stackhand demo`: a rehearsal of our resources, and then `why` on what is not ours.

mod silent;

use stackhand::secs;
use stackhand_rehearse::{Rehearsal, Scenario, Source};
use stackhand_sim::{Ecs, Fate};
use stackhand_wait::{Outcome, Why};

use crate::terminal::{BOLD, FAINT, GOOD, Terminal};
use crate::{Exit, Refusal, timeline, why};

const TEMPLATE: &str = include_str!("demo.yaml");
const OUTPUT: [&str; 3] = [
    "Traceback (most recent call last):",
    "File \"/app/settings.py\", line 12, in <module>",
    "KeyError: 'DATABASE_URL'",
];

pub(crate) fn run(out: &mut Terminal) -> Result<Exit, Refusal> {
    if !rehearse(out)? {
        return Ok(Exit::Failed);
    }
    out.line(format_args!(
        "\n{BOLD}4. The same crash on a plain ECS service, with nothing of ours deployed{BOLD:#}"
    ));
    out.line(format_args!("{FAINT}$ stackhand why --cluster main --service web{FAINT:#}"));
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    let report = runtime.block_on(plain_crash())?;
    why::print(out, "web", &report);

    out.line(format_args!(
        "\n{BOLD}5. A stack that hangs on someone else's custom resource{BOLD:#}"
    ));
    out.line(format_args!("{FAINT}$ stackhand why {}{FAINT:#}", silent::STACK));
    let hang = runtime.block_on(silent::explain())?;
    why::print(out, silent::STACK, &hang);
    out.line("\nTry it on a stack of your own, which it only reads: stackhand why STACK");
    out.line("Or rehearse a template offline: stackhand simulate TEMPLATE --scenario crash-loop");
    Ok(if report.has_problem() && hang.has_problem() { Exit::Success } else { Exit::Failed })
}

/// Says whether the story went as told.
fn rehearse(out: &mut Terminal) -> Result<bool, Refusal> {
    let rehearsal = Rehearsal {
        template: Source::new("demo.yaml", TEMPLATE),
        update_to: Some(Source::new("demo.yaml", TEMPLATE.replace("web:1", "web:2"))),
        scenario: Scenario::named("crash-loop").ok_or("no such scenario")?,
        delete: true,
        ..Rehearsal::default()
    };
    let mut report = rehearsal.run()?;
    // The reader has no such file to open.
    for event in report.operations.iter_mut().flat_map(|operation| &mut operation.events) {
        event.location = None;
    }
    let headings = [
        "1. Create a cluster, and a service that runs two tasks of web:1",
        "2. Update the service to web:2, whose containers crash",
        "3. Delete the stack",
    ];
    timeline::print(out, &report, &headings);
    let statuses = report.operations.iter().map(|operation| operation.status.as_str());
    if statuses.ne(["CREATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "DELETE_COMPLETE"]) {
        return Ok(false);
    }
    if let [first, .., last] = &report.operations[1].events[..] {
        let seconds = last.seconds - first.seconds;
        out.line(format_args!("\n{GOOD}The bad update was caught, explained and rolled back in {seconds} simulated seconds.{GOOD:#}"));
    }
    Ok(true)
}

async fn plain_crash() -> Result<Outcome, Refusal> {
    let account = Ecs::new();
    account.add_cluster("main");
    account.script("web:2", [Fate::crash().log(OUTPUT)]);
    let ecs = aws_sdk_ecs::Client::new(&account.config());
    let create = ecs.create_service().cluster("main").service_name("web").desired_count(2);
    create.task_definition("web:1").send().await?;
    tokio::time::sleep(secs(120)).await;
    ecs.update_service().cluster("main").service("web").task_definition("web:2").send().await?;
    tokio::time::sleep(secs(180)).await;
    Ok(Why::service("main", "web").log_lines(OUTPUT.len()).run(&account.config()).await?)
}
