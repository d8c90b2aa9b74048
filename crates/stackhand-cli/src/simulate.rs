//! `stackhand simulate`: its arguments.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use stackhand_rehearse::{CdkStack, Parameters, Rehearsal, Scenario, Source};

use crate::terminal::Terminal;
use crate::{Exit, Refusal, json, timeline};

/// Rehearse a template's stackhand resources on a simulated ECS, offline
///
/// The real handlers run in simulated time. Other resources are not simulated, and placeholders
/// stand in for references to them. AWS's own services and task definitions are checked for what
/// ECS would refuse.
#[derive(Debug, clap::Args)]
#[command(after_help = "Exit status: 0 success, 1 the stack failed, 2 bad input.")]
pub(crate) struct Args {
    /// A CloudFormation template, in YAML or JSON, or the cdk.out folder of a CDK app
    template: PathBuf,
    /// A parameter's value, or file://PATH for a file in one of the AWS CLI's forms; repeat for more
    #[arg(long = "parameter", alias = "parameters", value_name = "KEY=VALUE")]
    parameters: Vec<String>,
    /// Once the stack is created, update it with this value or file://PATH; repeat for more
    #[arg(long = "update-parameter", alias = "update-parameters", value_name = "KEY=VALUE")]
    update_parameters: Vec<String>,
    /// What befalls the tasks: in the update if there is one, or else in the create
    #[arg(long, value_name = "NAME", default_value = Scenario::default().name(), value_parser = scenarios())]
    scenario: Scenario,
    /// Once the stack is created, update it to this template or cdk.out folder
    #[arg(long, value_name = "TEMPLATE")]
    update_to: Option<PathBuf>,
    /// Delete the stack at the end
    #[arg(long)]
    delete: bool,
    /// Which stack of a cdk.out folder to rehearse, or the name of a template's stack
    #[arg(long, value_name = "NAME")]
    stack: Option<String>,
    /// The stack's region [default: the CDK stack's, or us-east-1]
    #[arg(long)]
    region: Option<String>,
    /// Rehearse AWS::ECS::Service and AWS::ECS::Cluster as our Custom:: types
    #[arg(long)]
    native: bool,
    /// Print the timeline as JSON
    #[arg(long)]
    json: bool,
}

fn scenarios() -> impl TypedValueParser<Value = Scenario> {
    let listed =
        Scenario::all().map(|scenario| PossibleValue::new(scenario.name()).help(scenario.about()));
    PossibleValuesParser::new(listed)
        .try_map(|name| Scenario::named(&name).ok_or("no such scenario"))
}

/// The stack that `path` stands for, if that is a cloud assembly or its manifest. Of several, the
/// one in the place of `earlier` needs no asking.
fn cdk_stack(
    path: &Path,
    wanted: Option<&str>,
    earlier: Option<&CdkStack>,
) -> Result<Option<CdkStack>, Refusal> {
    let folder = match path.parent() {
        _ if path.is_dir() => path,
        Some(folder) if path.ends_with("manifest.json") => folder,
        _ => return Ok(None),
    };
    let same = earlier.and_then(|earlier| CdkStack::find(folder, Some(earlier.path())).ok());
    Ok(Some(same.map_or_else(|| CdkStack::find(folder, wanted), Ok)?))
}

/// What to rehearse, and a heading for each of its operations but the delete.
fn prepare(args: &Args) -> Result<(Rehearsal, Vec<String>), Refusal> {
    let first = cdk_stack(&args.template, args.stack.as_deref(), None)?;
    let template = first.as_ref().map_or(&*args.template, CdkStack::template);
    let mut rehearsal =
        Rehearsal::new(Source::read(template)?).scenario(args.scenario).native(args.native);
    let mut headings = vec![format!("Create from {}", template.display())];
    let mut second = None;
    if let Some(path) = &args.update_to {
        second = cdk_stack(path, args.stack.as_deref(), first.as_ref())?;
        let template = second.as_ref().map_or(&**path, CdkStack::template);
        rehearsal = rehearsal.update_to(Source::read(template)?);
        headings.push(format!("Update to {}", template.display()));
    } else if !args.update_parameters.is_empty() {
        headings.push("Update with new parameters".to_owned());
    }
    if let Some(last) = headings.last_mut() {
        last.push_str(&format!(", scenario {}", args.scenario.name()));
    }
    for argument in &args.parameters {
        rehearsal = rehearsal.parameters(Parameters::parse(argument)?);
    }
    for argument in &args.update_parameters {
        rehearsal = rehearsal.update_parameters(Parameters::parse(argument)?);
    }
    let app = first.as_ref().or(second.as_ref());
    if let Some(name) = app.map(CdkStack::name).or(args.stack.as_deref()) {
        rehearsal = rehearsal.stack_name(name);
    }
    if let Some(region) = args.region.as_deref().or(app.and_then(CdkStack::region)) {
        rehearsal = rehearsal.region(region);
    }
    Ok((if args.delete { rehearsal.then_delete() } else { rehearsal }, headings))
}

pub(crate) fn run(args: &Args, out: &mut Terminal) -> Result<Exit, Refusal> {
    let (rehearsal, mut headings) = prepare(args)?;
    let report = rehearsal.run()?;
    if args.json {
        json::print(out, serde_json::to_value(&report)?);
    } else {
        // No update follows a failed create.
        headings.truncate(report.operations.len() - usize::from(args.delete));
        headings.push("Delete the stack".to_owned());
        timeline::print(out, &report, &headings);
        timeline::print_findings(out, &report);
    }
    Ok(if report.succeeded { Exit::Success } else { Exit::Failed })
}
