//! `stackhand wait`: its arguments and its output.

use std::time::{Duration, SystemTime};

use aws_sdk_cloudformation::primitives::{DateTime, DateTimeFormat};
use clap::builder::NonEmptyStringValueParser;
use serde_json::{Value, json};
use stackhand::plain_text;
use stackhand_wait::{Explanation, Operation, Outcome, Phase, Verdict, Wait};

use crate::report::ReportFile;
use crate::terminal::{BAD, GOOD, Terminal, UNDOING};
use crate::ticker::Ticker;
use crate::{Exit, Refusal, annotation, aws, diagnosis, json, stack_text};

/// `--since` may come from another machine, whose clock is this far ahead.
const CLOCK_SLACK: Duration = Duration::from_secs(10);

/// Wait for one stack operation on AWS, follow its ECS services, and say why it failed
///
/// The verdict comes from the stack's events, so a later operation cannot change or hide it.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit status: 0 success, 1 the operation failed, 2 usage or AWS error, 3 timed out."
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
    #[arg(long, value_name = "SECONDS")]
    start_within: Option<u64>,
    /// Give up after this long; 0 looks once
    #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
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
    #[arg(long, value_name = "SECONDS")]
    soak: Option<u64>,
    /// How many of a deployment's tasks may fail [default: 2, or a tenth of the desired count, and any first round]
    #[arg(long, value_name = "COUNT")]
    allowance: Option<u32>,
    /// How long tasks may stay unplaced [default: 300]
    #[arg(long, value_name = "SECONDS")]
    capacity_timeout: Option<u64>,
    /// How long a rollout may stay incomplete [default: until nothing has advanced for 1800, and its bake time]
    #[arg(long, value_name = "SECONDS")]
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

/// What a verdict says of the wait that reached it.
pub(crate) struct Asked<'a> {
    stack: &'a str,
    since: Option<SystemTime>,
    timeout: u64,
}

impl<'a> Asked<'a> {
    pub(crate) fn new(stack: &'a str, timeout: Duration) -> Self {
        Self { stack, since: None, timeout: timeout.as_secs() }
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Kind {
    Create,
    Update,
    Delete,
    Import,
}

fn time(text: &str) -> Result<SystemTime, &'static str> {
    let parsed = DateTime::from_str(text, DateTimeFormat::DateTimeWithOffset).ok();
    // Some events bear whole seconds.
    let whole = parsed.and_then(|time| DateTime::from_secs(time.secs()).try_into().ok());
    match whole {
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
    let mut stderr = Terminal::stderr();
    let mut ticker = Ticker::new(if args.json { &mut stderr } else { &mut *out });
    args.report.prepare()?;
    let wait = args.wait();
    let outcome = args
        .account
        .run(&[&args.stack], async |config| wait.follow(config, |news| ticker.print(news)).await)?;

    let (explained, profile) = (ticker.explained, args.account.profile.as_deref());
    let (exit, asked) = (
        exit_and_name(&outcome).0,
        Asked { stack: &args.stack, since: args.since, timeout: args.timeout },
    );
    let print = |out: &mut Terminal, explained: &[Explanation]| {
        print_verdict(out, &asked, &outcome, explained);
        stack_text::print_ways_out(out, outcome.ways_out(), profile);
    };
    if args.json {
        json::print(out, to_json(&outcome, profile));
    } else {
        print(out, &explained);
    }
    args.report.write(to_json(&outcome, profile), |out| print(out, &[]))?;
    diagnosis::warn_of_logs(outcome.findings(), &[&explained, outcome.explanations()].concat());
    if exit != Exit::Success {
        let cause = diagnosis::leading(outcome.causes(), outcome.findings());
        let (headline, status) = headline(&asked, &outcome);
        annotation::error(out, args.json, &format!("{headline}: {}", cause.unwrap_or(status)));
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

/// The verdict's two halves: what happened, and the stack's status.
fn headline(args: &Asked<'_>, outcome: &Outcome) -> (String, String) {
    let operation = outcome.operation().map_or_else(|| "operation".to_owned(), |it| it.to_string());
    let stack = plain_text(args.stack);
    let subject = format!("{operation} of {stack}");
    let status = outcome.status().unwrap_or(match outcome.stack_id() {
        None if args.since.is_none() => "CloudFormation has not answered",
        _ => "it has not started",
    });
    let is_ours = outcome.findings().iter().any(|it| it.phase() == Some(Phase::Failed))
        && !["ROLLBACK", "FAILED", "DELETE"].iter().any(|word| status.contains(word));
    let headline = match outcome.verdict() {
        Verdict::Succeeded => format!("The {subject} succeeded"),
        Verdict::Unchanged => {
            let since = args.since.map(json::timestamp).unwrap_or_default();
            return (
                "Nothing to wait for".to_owned(),
                format!("{stack} has begun no {operation} since {since}"),
            );
        }
        Verdict::TimedOut => {
            format!("Timed out after {} s waiting for the {subject}", args.timeout)
        }
        Verdict::Unverified => {
            format!("The {subject} ended, but its deployments could not be checked")
        }
        _ if outcome.was_cancelled() => format!("The {subject} failed and was cancelled"),
        _ if is_ours => {
            return (
                format!("A deployment in the {subject} failed"),
                format!("the stack is {}", plain_text(status)),
            );
        }
        _ => format!("The {subject} failed"),
    };
    (headline, plain_text(status))
}

pub(crate) fn print_verdict(
    out: &mut Terminal,
    args: &Asked<'_>,
    outcome: &Outcome,
    explained: &[Explanation],
) {
    let mut said = Vec::new();
    let mut details = |out: &mut Terminal, explanation: &Explanation| {
        explanation
            .construct_path()
            .inspect(|path| diagnosis::print_field(out, "Construct:", path));
        let is_same = |it: &Explanation| {
            it.activity().event() == explanation.activity().event()
                && it.cause() == explanation.cause()
        };
        if !explained.iter().any(is_same) {
            stack_text::print_explanation(out, explanation, &mut said);
        }
    };
    if !outcome.events().is_empty() {
        out.line("");
    }
    let (headline, status) = headline(args, outcome);
    let style = match outcome.verdict() {
        Verdict::Succeeded | Verdict::Unchanged => GOOD,
        Verdict::TimedOut => UNDOING,
        _ => BAD,
    };
    out.line(format_args!("{style}{headline}:{style:#} {status}"));
    if outcome.verdict() == Verdict::TimedOut {
        for activity in outcome.activities().iter().filter(|it| it.is_unfinished()) {
            let explanation =
                outcome.explanations().iter().find(|it| it.activity().event() == activity.event());
            let cause = explanation.and_then(Explanation::cause).map(|cause| format!(": {cause}"));
            out.line(format_args!(
                "Unfinished: {}{}",
                diagnosis::status(activity),
                cause.unwrap_or_default()
            ));
            explanation.inspect(|explanation| details(out, explanation));
        }
        for finding in outcome.findings().iter().filter(|it| it.phase() != Some(Phase::Done)) {
            let problem =
                finding.problem().map(|problem| format!(". {problem}")).unwrap_or_default();
            out.line(format_args!(
                "Service {}: {}{problem}",
                diagnosis::name(finding),
                finding.progress()
            ));
        }
    }
    stack_text::print_causes(out, outcome.causes(), outcome.explanations(), details);
    let has_failure = outcome.findings().iter().any(|it| it.phase() == Some(Phase::Failed));
    if outcome.verdict() == Verdict::Succeeded && has_failure {
        diagnosis::print_note(
            out,
            "A deployment had failed when it was last read. With --strict, that counts.",
        );
    }
}

pub(crate) fn to_json(outcome: &Outcome, profile: Option<&str>) -> Value {
    let unfinished = outcome.activities().iter().filter(|activity| activity.is_unfinished());
    json!({
        "verdict": exit_and_name(outcome).1,
        "operation": outcome.operation().map(|operation| operation.to_string()),
        "stackId": outcome.stack_id(),
        "status": outcome.status(),
        "causes": outcome.causes().iter().map(json::cause).collect::<Value>(),
        "events": outcome.events().iter().map(json::event).collect::<Value>(),
        "unfinished": unfinished.map(|it| json::activity(it, SystemTime::now())).collect::<Value>(),
        "services": outcome.findings().iter().map(json::finding).collect::<Value>(),
        "explanations": outcome.explanations().iter().map(json::explanation).collect::<Value>(),
        "waysOut": json::ways_out(outcome.ways_out(), profile),
        "cancelled": outcome.was_cancelled(),
        "notes": outcome.notes(),
    })
}
