//! `stackhand why`: its arguments and its output.

use std::collections::HashSet;
use std::io::{IsTerminal, Write, stderr};

use clap::builder::NonEmptyStringValueParser;
use stackhand::host::in_words;
use stackhand::plain_text;
use stackhand_wait::{Finding, Outcome, Verdict, Why};

use crate::printer::{Printer, leading_cause};
use crate::report::{self, ReportFile};
use crate::terminal::{BAD, GOOD, Terminal, UNDOING, status_style};
use crate::{Exit, Refusal, aws, json};

/// Say why a stack or an ECS service on AWS is stuck or has failed
///
/// It looks once and changes nothing. It needs no stackhand resource: a plain AWS::ECS::Service will do.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit status: 0 nothing is wrong, 1 it found a problem, 2 usage or AWS error, or something is not judged."
)]
pub(crate) struct Args {
    /// A stack's name or id, or an ECS service's ARN
    #[arg(value_name = "STACK", required_unless_present_any = ["service", "cluster"], conflicts_with = "service", value_parser = NonEmptyStringValueParser::new())]
    subject: Option<String>,
    /// An ECS service's name or ARN, in place of a stack
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    service: Option<String>,
    /// The service's cluster [default: the ARN's, or "default"]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    cluster: Option<String>,
    /// How many lines of a log to show; secrets in them are masked by pattern
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    log_lines: usize,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    report: ReportFile,
    #[command(flatten)]
    account: aws::Account,
}

impl Args {
    fn name(&self) -> &str {
        self.subject.as_deref().or(self.service.as_deref()).unwrap_or_default()
    }

    fn question(&self) -> Result<Why, Refusal> {
        let name = self.name();
        let is_ecs = name.starts_with("arn:") && name.split(':').nth(2) == Some("ecs");
        if is_ecs && !name.contains(":service/") {
            return Err(format!("{name} is not the ARN of an ECS service").into());
        }
        let of_arn = name.split('/').nth_back(1).filter(|_| name.matches('/').count() == 2);
        let stated = self.cluster.as_deref().and_then(|cluster| cluster.rsplit('/').next());
        if let Some((of_arn, stated)) = of_arn.zip(stated).filter(|(a, b)| is_ecs && a != b) {
            return Err(format!("that ARN is in the cluster {of_arn}, not in {stated}").into());
        }
        match (&self.cluster, Why::service_arn(name)) {
            (Some(cluster), _) if is_ecs || self.service.is_some() => {
                Ok(Why::service(cluster, name))
            }
            (Some(_), _) => Err("--cluster goes with --service, not with a stack".into()),
            (None, Some(why)) => Ok(why),
            (None, None) if is_ecs => Err("that ARN names no cluster: add --cluster".into()),
            (None, None) if self.service.is_some() => Ok(Why::service("default", name)),
            (None, None) => Ok(Why::stack(name)),
        }
    }
}

pub(crate) fn run(args: &Args, out: &mut Terminal) -> Result<Exit, Refusal> {
    let why = args.question()?.log_lines(args.log_lines);
    let arns = [args.name(), args.cluster.as_deref().unwrap_or_default()];
    args.report.prepare()?;
    let mut read = HashSet::new();
    let on_look = |finding: &Finding| {
        read.insert(finding.path().to_owned());
        show_progress(&format!("Services read: {}", read.len()));
    };
    let outcome = args.account.run(&arns, async |config| {
        show_progress("Reading...");
        why.run_with_progress(config, on_look).await
    });
    show_progress("");
    let (outcome, access) = (outcome?, args.account.access());
    let verdict = match outcome.verdict() {
        Verdict::Failed => "problem",
        Verdict::Unverified => "unknown",
        _ => "ok",
    };
    let value = json::outcome(&outcome, verdict, access);
    let text = |out: &mut Printer<'_>| {
        describe(out, args.name(), &outcome);
        out.ways_out(&access.ways_out(&outcome));
    };
    if args.json {
        json::print(out, value.clone());
    } else {
        text(&mut Printer::new(out));
    }
    args.report.write(value, text)?;
    Printer::new(out).warn_of_logs(&[&outcome]);
    match outcome.verdict() {
        Verdict::Failed => {
            let cause = leading_cause(&outcome).unwrap_or("it has failed".to_owned());
            report::annotate(&format!("{}: {cause}", args.name()));
            Ok(Exit::Failed)
        }
        Verdict::Unverified => {
            let of_services = outcome.findings().iter().flat_map(|it| it.notes().last());
            let note = of_services.chain(outcome.notes()).next().cloned().unwrap_or_default();
            Err(format!("no problem was found, but not everything could be checked: {note}").into())
        }
        _ => Ok(Exit::Success),
    }
}

/// Overwrites the line of progress, which only a terminal gets.
fn show_progress(text: &str) {
    if stderr().is_terminal() {
        write!(stderr(), "\r{text:24}\r").ok();
    }
}

pub(crate) fn print(out: &mut Terminal, name: &str, outcome: &Outcome) {
    describe(&mut Printer::new(out), name, outcome);
}

fn describe(out: &mut Printer<'_>, name: &str, outcome: &Outcome) {
    let ago = |time| in_words(outcome.time().duration_since(time).unwrap_or_default());
    if let Some(status) = outcome.status() {
        let when = match (outcome.operation(), outcome.began(), outcome.ended()) {
            (Some(kind), _, Some(ended)) => format!("its {kind} ended {} ago", ago(ended)),
            (Some(kind), Some(began), None) => format!("its {kind} began {} ago", ago(began)),
            _ => "it has had no operation".to_owned(),
        };
        let (name, style, status) = (plain_text(name), status_style(status), plain_text(status));
        out.line(format_args!("Stack {name} is {style}{status}{style:#}: {when}."));
        out.bystanders(outcome);
        out.line("");
    }
    for finding in outcome.findings() {
        out.finding(finding);
        out.line("");
    }
    outcome.notes().iter().for_each(|note| out.note(note));
    out.causes(outcome);
    let (style, verdict) = match outcome.verdict() {
        Verdict::Failed if outcome.causes().is_empty() => (BAD, "Found a problem."),
        Verdict::TimedOut => (UNDOING, "It is under way, and nothing has failed for good."),
        Verdict::Succeeded if outcome.notes().is_empty() => (GOOD, "Nothing is wrong."),
        Verdict::Succeeded => (GOOD, "Nothing is wrong with that operation."),
        _ => return,
    };
    out.line(format_args!("{style}{verdict}{style:#}"));
}
