//! `stackhand wait`: its arguments and its output.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use aws_sdk_cloudformation::primitives::{DateTime, DateTimeFormat};
use clap::builder::NonEmptyStringValueParser;
use serde_json::{Value, json};
use stackhand::plain_text;
use stackhand_wait::{
    Activity, Event, Explanation, News, Operation, Outcome, Phase, Verdict, Wait,
};

use crate::diagnosis::{self, span};
use crate::terminal::{BAD, FAINT, GOOD, Terminal, UNDOING, status_style};
use crate::{Exit, Refusal, annotation, aws, json, stack_text};

/// A heartbeat names this many resources, and counts the rest.
const NAMED_IN_HEARTBEAT: usize = 3;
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
    /// Print the outcome as JSON, and the events on standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    account: aws::Account,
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
        let seconds = |value: Option<u64>| value.into_iter().map(Duration::from_secs);
        let wait = wait.timeout(Duration::from_secs(self.timeout)).log_lines(self.log_lines);
        let wait = self.token.iter().fold(wait, Wait::token);
        let wait = self.since.into_iter().fold(wait, Wait::since);
        let wait = seconds(self.start_within).fold(wait, Wait::start_within);
        let wait = seconds(self.soak).fold(wait, Wait::soak);
        let wait = self.allowance.into_iter().fold(wait, Wait::allowance);
        let wait = seconds(self.capacity_timeout).fold(wait, Wait::capacity_timeout);
        let wait = seconds(self.deployment_timeout).fold(wait, Wait::deployment_timeout);
        let wait = if self.strict { wait.strict() } else { wait };
        if self.cancel { wait.cancel_on_failure() } else { wait }
    }
}

pub(crate) fn run(args: &Args, out: &mut Terminal) -> Result<Exit, Refusal> {
    let mut stderr = Terminal::stderr();
    let mut ticker = Ticker {
        out: if args.json { &mut stderr } else { &mut *out },
        logged: HashSet::new(),
        explained: Vec::new(),
    };
    let wait = args.wait();
    let outcome = args
        .account
        .run(&[&args.stack], async |config| wait.follow(config, |news| ticker.print(news)).await)?;

    let (explained, profile) = (ticker.explained, args.account.profile.as_deref());
    let (exit, verdict) = match outcome.verdict() {
        Verdict::Succeeded => (Exit::Success, "succeeded"),
        Verdict::Unchanged => (Exit::Success, "unchanged"),
        Verdict::Unverified => (Exit::BadInput, "unverified"),
        Verdict::TimedOut => (Exit::TimedOut, "timed-out"),
        _ => (Exit::Failed, "failed"),
    };
    if args.json {
        json::print(out, to_json(&outcome, verdict, profile));
    } else {
        print_verdict(out, args, &outcome, &explained);
        stack_text::print_ways_out(out, outcome.ways_out(), profile);
    }
    diagnosis::warn_of_logs(outcome.findings(), &[&explained, outcome.explanations()].concat());
    if exit != Exit::Success {
        let cause = diagnosis::leading(outcome.causes(), outcome.findings());
        let (headline, status) = headline(args, &outcome);
        annotation::error(out, args.json, &format!("{headline}: {}", cause.unwrap_or(status)));
    }
    if outcome.verdict() == Verdict::Unverified {
        return Err(
            format!("--strict could not check everything: {}", outcome.notes().join(" ")).into()
        );
    }
    Ok(exit)
}

/// Prints news as it comes.
struct Ticker<'a> {
    out: &'a mut Terminal,
    /// The problems whose log lines have been shown.
    logged: HashSet<[String; 3]>,
    explained: Vec<Explanation>,
}

impl Ticker<'_> {
    fn print(&mut self, news: News<'_>) {
        let now = SystemTime::now();
        match news {
            News::Event(event) => self.event(event.logical_id(), event),
            News::NestedEvent(stack, event) => {
                self.event(&format!("{stack}/{}", event.logical_id()), event)
            }
            News::Explanation(explanation) => {
                let (path, cause) =
                    (explanation.activity().path(), explanation.cause().unwrap_or_default());
                let (time, label, text) =
                    (json::timestamp(now), "explanation", plain_text(&format!("{path}: {cause}")));
                self.out.line(format_args!(
                    "{FAINT}{time}{FAINT:#}  {UNDOING}{label:<27}{UNDOING:#}  {}",
                    text.trim_end_matches(':')
                ));
                stack_text::print_explanation(self.out, explanation, &mut self.explained);
            }
            News::Progress(finding) => {
                self.remark(now, &format!("{}  {}", diagnosis::name(finding), finding.progress()))
            }
            News::Diagnosis(finding) => {
                let Some(problem) = finding.problem() else { return };
                let has_failed = finding.phase() == Some(Phase::Failed);
                let (style, label) =
                    if has_failed { (BAD, "deployment failed") } else { (UNDOING, "trouble") };
                let (time, name) = (json::timestamp(now), diagnosis::name(finding));
                self.out.line(format_args!(
                    "{FAINT}{time}{FAINT:#}  {style}{label:<27}{style:#}  {name}  {problem}"
                ));
                let key = [&name, problem.headline(), problem.container().unwrap_or_default()];
                if !finding.log_lines().is_empty() && self.logged.insert(key.map(str::to_owned)) {
                    diagnosis::print_log(self.out, finding.log_lines());
                }
            }
            News::Note(note) => diagnosis::print_note(self.out, note),
            News::Heartbeat(unfinished) => self.remark(now, &heartbeat(unfinished, now)),
            _ => {}
        }
    }

    fn event(&mut self, path: &str, event: &Event) {
        let (time, style) = (json::timestamp(event.time()), status_style(event.status()));
        let reason =
            event.reason().map(|reason| format!("  {}", plain_text(reason))).unwrap_or_default();
        let [status, name, kind] = [event.status(), path, event.resource_type()].map(plain_text);
        self.out.line(format_args!(
            "{FAINT}{time}{FAINT:#}  {style}{status:<27}{style:#}  {name}  {FAINT}{kind}{FAINT:#}{reason}"
        ));
    }

    fn remark(&mut self, now: SystemTime, text: &str) {
        self.out.line(format_args!("{FAINT}{}  {:27}  {text}{FAINT:#}", json::timestamp(now), ""));
    }
}

fn heartbeat(unfinished: &[Activity], now: SystemTime) -> String {
    let named = unfinished.iter().take(NAMED_IN_HEARTBEAT);
    let mut parts: Vec<_> =
        named.map(|it| format!("{} ({})", plain_text(it.path()), span(it.duration(now)))).collect();
    if unfinished.len() > NAMED_IN_HEARTBEAT {
        parts.push(format!("{} more", unfinished.len() - NAMED_IN_HEARTBEAT));
    }
    if parts.is_empty() {
        "Still waiting".to_owned()
    } else {
        format!("Still waiting for {}", parts.join(", "))
    }
}

/// The verdict's two halves: what happened, and the stack's status.
fn headline(args: &Args, outcome: &Outcome) -> (String, String) {
    let operation = outcome.operation().map_or_else(|| "operation".to_owned(), |it| it.to_string());
    let stack = plain_text(&args.stack);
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

fn print_verdict(out: &mut Terminal, args: &Args, outcome: &Outcome, explained: &[Explanation]) {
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

fn to_json(outcome: &Outcome, verdict: &str, profile: Option<&str>) -> Value {
    let unfinished = outcome.activities().iter().filter(|activity| activity.is_unfinished());
    json!({
        "verdict": verdict,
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
