//! `stackhand wait`: its arguments and its output.

use std::time::{Duration, SystemTime};

use aws_sdk_cloudformation::primitives::{DateTime, DateTimeFormat};
use clap::builder::NonEmptyStringValueParser;
use serde_json::Value;
use stackhand::plain_text;
use stackhand_wait::{Operation, Outcome, Phase, Verdict, Wait};

use crate::printer::{Printer, leading_cause};
use crate::report::{self, ReportFile};
use crate::terminal::{BAD, GOOD, Terminal, UNDOING};
use crate::way_out::Access;
use crate::{Exit, Refusal, aws, json, ticker};

/// `--since` may come from another machine, whose clock is this far ahead.
const CLOCK_SLACK: Duration = Duration::from_secs(10);

/// Wait for one stack operation on AWS, follow its ECS services, and say why it failed
///
/// The verdict comes from the stack's events, so a later operation cannot change or hide it.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit status: 0 success, 1 the operation failed, 2 an error or something not judged, 3 timed out."
)]
pub(crate) struct Args {
    /// The stack's name or id
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    stack: String,
    /// The kind of operation to judge [default: the running operation, or else the latest]
    #[arg(long = "for", value_name = "OPERATION", ignore_case = true)]
    operation: Option<Kind>,
    /// Judge the operation with this client request token, not the latest
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    token: Option<String>,
    /// Pass over operations from before this time, such as 2026-01-02T03:04:05Z; exit 0 if there is no other
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<SystemTime>,
    /// How long the operation may take to begin [default: 60, or 0 with --since]
    #[arg(long, value_name = "SECONDS", value_parser = count_of_seconds)]
    start_within: Option<u64>,
    /// Give up after this long; 0 looks once
    #[arg(long, value_name = "SECONDS", default_value_t = 3600, value_parser = count_of_seconds)]
    timeout: u64,
    /// Fail as soon as an ECS deployment has, and succeed only when all are done and soaked
    #[arg(long)]
    strict: bool,
    /// Like --strict, and cancel the update when a deployment has failed
    #[arg(long)]
    cancel: bool,
    #[command(flatten)]
    policy: Policy,
    #[command(flatten)]
    report: ReportFile,
    /// Print the outcome as JSON, and the events on standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    account: aws::Account,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Policy {
    /// How long tasks must have run [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = count_of_seconds)]
    soak: Option<u64>,
    /// How many of a deployment's tasks may fail [default: 2, or a tenth of the desired count; a replacement must fail too]
    #[arg(long, value_name = "COUNT")]
    allowance: Option<u32>,
    /// How long tasks may stay unplaced [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = count_of_seconds)]
    capacity_timeout: Option<u64>,
    /// How long a rollout may stay incomplete [default: until nothing has advanced for 1800, and its bake time]
    #[arg(long, value_name = "SECONDS", value_parser = count_of_seconds)]
    deployment_timeout: Option<u64>,
    /// How many lines of a log to show; secrets in them are masked by pattern
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    log_lines: usize,
}

impl Policy {
    pub(crate) fn apply(&self, wait: Wait) -> Wait {
        let wait = seconds(self.soak).fold(wait, Wait::soak);
        let wait = self.allowance.into_iter().fold(wait, Wait::allowance);
        let wait = seconds(self.capacity_timeout).fold(wait, Wait::capacity_timeout);
        let wait = seconds(self.deployment_timeout).fold(wait, Wait::deployment_timeout);
        wait.log_lines(self.log_lines)
    }
}

fn seconds(value: Option<u64>) -> impl Iterator<Item = Duration> {
    value.into_iter().map(Duration::from_secs)
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Kind {
    Create,
    Update,
    Delete,
    Import,
}

fn count_of_seconds(text: &str) -> Result<u64, &'static str> {
    text.parse().map_err(|_| "expected whole seconds, such as 600")
}

fn time(text: &str) -> Result<SystemTime, &'static str> {
    let parsed = DateTime::from_str(text, DateTimeFormat::DateTimeWithOffset).ok();
    match parsed.and_then(|time| time.try_into().ok()).map(json::whole_seconds) {
        None => Err(
            "expected a time such as 2026-01-02T03:04:05Z, as from `date -u +%Y-%m-%dT%H:%M:%SZ`",
        ),
        Some(time) if time > SystemTime::now() + CLOCK_SLACK => Err(
            "that is in the future, so every operation would be passed over. Check its time zone",
        ),
        Some(time) => Ok(time),
    }
}

impl Args {
    fn wait(&self) -> Wait {
        let wait = match self.operation {
            Some(Kind::Create) => Wait::new(&self.stack, Operation::Create),
            Some(Kind::Update) => Wait::new(&self.stack, Operation::Update),
            Some(Kind::Delete) => Wait::new(&self.stack, Operation::Delete),
            Some(Kind::Import) => Wait::new(&self.stack, Operation::Import),
            None => Wait::latest(&self.stack),
        };
        let wait = self.policy.apply(wait.timeout(Duration::from_secs(self.timeout)));
        let wait = self.token.iter().fold(wait, Wait::token);
        let wait = self.since.into_iter().fold(wait, Wait::since);
        let wait = seconds(self.start_within).fold(wait, Wait::start_within);
        let wait = if self.strict { wait.strict() } else { wait };
        if self.cancel { wait.cancel_on_failure() } else { wait }
    }
}

pub(crate) fn run(args: &Args, out: &mut Terminal) -> Result<Exit, Refusal> {
    args.report.prepare()?;
    let (wait, access, mut stderr) = (args.wait(), args.account.access(), Terminal::stderr());
    let mut printer = Printer::new(if args.json { &mut stderr } else { &mut *out });
    let outcome = args.account.run(&[&args.stack], async |config| {
        wait.follow(config, |news| ticker::print(&mut printer, "", news)).await
    })?;

    let text = |out: &mut Printer<'_>| match args.since {
        Some(since) if outcome.verdict() == Verdict::Unchanged => out.line(format_args!(
            "{GOOD}Nothing to wait for:{GOOD:#} {} has begun no {} since {}",
            plain_text(&args.stack),
            operation(&outcome),
            json::timestamp(since)
        )),
        _ => print_verdict(out, &args.stack, &outcome, access),
    };
    if !args.json {
        outcome.began().inspect(|_| printer.line(""));
        text(&mut printer);
    }
    printer.warn_of_logs(&[&outcome]);
    if args.json {
        json::print(out, to_json(&outcome, access));
    }
    args.report.write(to_json(&outcome, access), text)?;
    let exit = exit_and_name(&outcome).0;
    if exit != Exit::Success {
        let (headline, status) = headline(&args.stack, &outcome);
        report::annotate(&format!("{headline}: {}", leading_cause(&outcome).unwrap_or(status)));
    }
    if outcome.verdict() == Verdict::Unverified {
        return Err(
            format!("--strict could not check everything: {}", outcome.notes().join(" ")).into()
        );
    }
    Ok(exit)
}

fn exit_and_name(outcome: &Outcome) -> (Exit, &'static str) {
    match outcome.verdict() {
        Verdict::Succeeded => (Exit::Success, "succeeded"),
        Verdict::Unchanged => (Exit::Success, "unchanged"),
        Verdict::Unverified => (Exit::BadInput, "unverified"),
        Verdict::TimedOut => (Exit::TimedOut, "timed-out"),
        _ => (Exit::Failed, "failed"),
    }
}

fn operation(outcome: &Outcome) -> String {
    outcome.operation().map_or_else(|| "operation".to_owned(), |it| it.to_string())
}

/// The verdict's two halves: what happened, and the stack's status.
fn headline(stack: &str, outcome: &Outcome) -> (String, String) {
    let (stack, status) = (plain_text(stack), outcome.status().map(plain_text));
    let subject = format!("{} of {stack}", operation(outcome));
    let status = status.unwrap_or_else(|| match outcome.stack_id() {
        None => "CloudFormation has not shown the stack".to_owned(),
        Some(_) => "it has not started".to_owned(),
    });
    let is_ours = outcome.findings().iter().any(|it| it.phase() == Some(Phase::Failed))
        && !["ROLLBACK", "FAILED", "DELETE"].iter().any(|word| status.contains(word));
    let aside = format!("the stack is {status}");
    match outcome.verdict() {
        Verdict::Succeeded => (format!("The {subject} succeeded"), status),
        Verdict::TimedOut => (format!("Timed out waiting for the {subject}"), status),
        Verdict::Unverified => {
            (format!("The deployments in the {subject} could not be checked"), aside)
        }
        _ if outcome.began().is_none() => (format!("A change set of {stack} failed"), aside),
        _ if outcome.was_cancelled() => (format!("The {subject} failed and was cancelled"), status),
        _ if is_ours => (format!("A deployment in the {subject} failed"), aside),
        _ => (format!("The {subject} failed"), status),
    }
}

pub(crate) fn print_verdict(
    out: &mut Printer<'_>,
    stack: &str,
    outcome: &Outcome,
    access: Access<'_>,
) {
    let (headline, status) = headline(stack, outcome);
    let style = match outcome.verdict() {
        Verdict::Succeeded => GOOD,
        Verdict::TimedOut => UNDOING,
        _ => BAD,
    };
    out.line(format_args!("{style}{headline}:{style:#} {status}"));
    out.causes(outcome);
    if outcome.verdict() == Verdict::TimedOut {
        out.bystanders(outcome);
    }
    for finding in outcome.findings().iter().filter(|it| it.phase() != Some(Phase::Done)) {
        match (outcome.verdict(), finding.phase()) {
            (Verdict::TimedOut, _) => out.finding(finding),
            (Verdict::Succeeded, Some(Phase::Failed)) => out
                .note("A deployment had failed when it was last read. With --strict, that counts."),
            (_, Some(Phase::Failed)) => out.log(finding),
            _ => {}
        }
    }
    outcome.notes().iter().for_each(|note| out.note(note));
    out.ways_out(&access.ways_out(outcome));
}

pub(crate) fn to_json(outcome: &Outcome, access: Access<'_>) -> Value {
    let mut value = json::outcome(outcome, exit_and_name(outcome).1, access);
    value["events"] = outcome.events().iter().map(json::event).collect();
    value["cancelled"] = outcome.was_cancelled().into();
    value
}
