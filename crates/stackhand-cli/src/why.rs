//! `stackhand why`: its arguments and its output.

use std::collections::HashSet;
use std::io::{IsTerminal, Write, stderr};

use clap::builder::NonEmptyStringValueParser;
use serde_json::{Value, json};
use stackhand::plain_text;
use stackhand_wait::{Cause, Explanation, Finding, Phase, Report, Why};

use crate::diagnosis::{self, span};
use crate::report::ReportFile;
use crate::terminal::{BAD, GOOD, Terminal, UNDOING, status_style};
use crate::{Exit, Refusal, annotation, aws, json, stack_text};

/// Say why a stack or an ECS service on AWS is stuck or has failed
///
/// It looks once and changes nothing. It needs no stackhand resource: a plain AWS::ECS::Service will do.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit status: 0 nothing is wrong, 1 it found a problem, 2 usage or AWS error, or something is not judged."
)]
pub(crate) struct Args {
    /// A stack's name or id, or an ECS service's ARN
    #[arg(value_name = "STACK", required_unless_present = "service", conflicts_with = "service", value_parser = NonEmptyStringValueParser::new())]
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
    let report = args.account.run(&arns, async |config| {
        show_progress("Reading...");
        why.run_with_progress(config, on_look).await
    });
    show_progress("");
    let report = report?;
    let (exit, verdict) = match () {
        () if report.has_problem() => (Exit::Failed, "problem"),
        () if report.is_conclusive() => (Exit::Success, "ok"),
        () => (Exit::BadInput, "unknown"),
    };
    let profile = args.account.profile.as_deref();
    let print_text = |out: &mut Terminal| {
        print(out, args.name(), &report);
        stack_text::print_ways_out(out, report.ways_out(), profile);
    };
    if args.json {
        json::print(out, to_json(&report, verdict, profile));
    } else {
        print_text(out);
    }
    args.report.write(to_json(&report, verdict, profile), print_text)?;
    diagnosis::warn_of_logs(report.findings(), report.explanations());
    if report.has_problem() {
        let cause = diagnosis::leading(report.causes(), report.findings());
        annotation::error(
            out,
            args.json,
            &format!("{}: {}", args.name(), cause.as_deref().unwrap_or("it has failed")),
        );
    } else if !report.is_conclusive() {
        let notes = report.findings().iter().flat_map(|it| it.notes().last()).chain(report.notes());
        let note = notes.map(String::as_str).next().unwrap_or_default();
        return Err(
            format!("no problem was found, but not everything could be checked: {note}").into()
        );
    }
    Ok(exit)
}

/// Overwrites the line of progress, which only a terminal gets.
fn show_progress(text: &str) {
    if stderr().is_terminal() {
        write!(stderr(), "\r{text:24}\r").ok();
    }
}

pub(crate) fn print(out: &mut Terminal, name: &str, report: &Report) {
    let (now, mut said) = (report.time(), Vec::new());
    let ago = |time| span(now.duration_since(time).unwrap_or_default());
    if let Some(status) = report.status() {
        let when = match (report.operation(), report.began(), report.ended()) {
            (Some(operation), _, Some(ended)) => {
                format!("its {operation} ended {} ago", ago(ended))
            }
            (Some(operation), Some(began), None) => {
                format!("its {operation} began {} ago", ago(began))
            }
            _ => "it has had no operation".to_owned(),
        };
        let (name, style, status) = (plain_text(name), status_style(status), plain_text(status));
        out.line(format_args!("Stack {name} is {style}{status}{style:#}: {when}."));
        print_bystanders(out, report, &mut said);
        out.line("");
    }
    for finding in report.findings() {
        diagnosis::print_finding(out, finding);
        out.line("");
    }
    report.notes().iter().for_each(|note| diagnosis::print_note(out, note));
    stack_text::print_causes(out, report.causes(), report.explanations(), |out, explanation| {
        stack_text::print_resource(out, explanation, now);
        stack_text::print_explanation(out, explanation, &mut said);
    });
    let is_deploying = report.findings().iter().any(|it| it.phase() == Some(Phase::Underway));
    let is_under_way = is_deploying || (report.began().is_some() && report.ended().is_none());
    match (report.has_problem(), report.is_conclusive()) {
        (true, _) if report.causes().is_empty() => {
            out.line(format_args!("{BAD}Found a problem.{BAD:#}"))
        }
        (false, true) if is_under_way => out.line(format_args!(
            "{UNDOING}It is under way, and nothing has failed for good.{UNDOING:#}"
        )),
        (false, true) if report.findings().is_empty() => out.line(format_args!(
            "{GOOD}Nothing is wrong with that operation.{GOOD:#} It changed no ECS service; to check one, use --cluster and --service."
        )),
        (false, true) => out.line(format_args!("{GOOD}Nothing is wrong.{GOOD:#}")),
        _ => {}
    }
}

/// The failed or unfinished resources that are no cause. A nested stack's own line would add nothing.
fn print_bystanders(out: &mut Terminal, report: &Report, said: &mut Vec<Explanation>) {
    let (all, mut cancelled) = (report.failed_or_unfinished(), Vec::new());
    for activity in all {
        let (event, inside) = (activity.event(), format!("{}/", activity.path()));
        let is_told = |it: &Cause| {
            it.event() == event
                || (it.path() == activity.path() && it.event().status() == event.status())
        };
        if report.causes().iter().any(is_told)
            || all.iter().any(|it| it.path().starts_with(&inside))
        {
            continue;
        }
        let explanation = report.explanations().iter().find(|it| it.activity().event() == event);
        if let Some(explanation) = explanation.filter(|_| activity.is_unfinished()) {
            let cause = explanation.cause().map(|cause| format!(": {cause}")).unwrap_or_default();
            out.line(format_args!("Unfinished: {}{cause}", diagnosis::status(activity)));
            stack_text::print_resource(out, explanation, report.time());
            stack_text::print_explanation(out, explanation, said);
        } else if activity.has_own_failure() {
            let reason = plain_text(event.reason().unwrap_or_default());
            out.line(format_args!("Failed: {}: {reason}", diagnosis::status(activity)));
        } else {
            cancelled.push(activity.path());
        }
    }
    if !cancelled.is_empty() {
        out.line(format_args!("Cancelled: {}", plain_text(&cancelled.join(", "))));
    }
}

fn to_json(report: &Report, verdict: &str, profile: Option<&str>) -> Value {
    let activities = |is_unfinished| {
        let chosen =
            report.failed_or_unfinished().iter().filter(|it| it.is_unfinished() == is_unfinished);
        chosen.map(|activity| json::activity(activity, report.time())).collect::<Value>()
    };
    json!({
        "verdict": verdict,
        "stackId": report.stack_id(),
        "status": report.status(),
        "operation": report.operation().map(|operation| operation.to_string()),
        "began": report.began().map(json::timestamp),
        "ended": report.ended().map(json::timestamp),
        "causes": report.causes().iter().map(json::cause).collect::<Value>(),
        "failed": activities(false),
        "unfinished": activities(true),
        "services": report.findings().iter().map(json::finding).collect::<Value>(),
        "explanations": report.explanations().iter().map(json::explanation).collect::<Value>(),
        "waysOut": json::ways_out(report.ways_out(), profile),
        "notes": report.notes(),
    })
}
