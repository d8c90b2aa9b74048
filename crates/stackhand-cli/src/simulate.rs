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
    /// Taken only so that no error quotes them, since they may hold a secret.
    #[arg(hide = true)]
    strays: Vec<String>,
    /// A parameter's value, or file://PATH for a file in one of the AWS CLI's forms; repeat for more
    #[arg(long = "parameter", alias = "parameters", value_name = "KEY=VALUE")]
    parameters: Vec<String>,
    /// Once the stack is created, update it with this value or file://PATH; repeat for more
    #[arg(long = "update-parameter", alias = "update-parameters", value_name = "KEY=VALUE")]
    update_parameters: Vec<String>,
    /// What goes wrong with the new tasks: in the update if there is one, or else in the create
    #[arg(long, value_name = "NAME", default_value = Scenario::default().name, value_parser = scenarios())]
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
        Scenario::ALL.map(|scenario| PossibleValue::new(scenario.name).help(scenario.about));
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
    if !args.strays.is_empty() {
        return Err(
            "too many arguments: give one template, repeat the option for each parameter, \
            and put a value that holds a space in quotes"
                .into(),
        );
    }
    let first = cdk_stack(&args.template, args.stack.as_deref(), None)?;
    let template = first.as_ref().map_or(&args.template, |it| &it.template);
    let second =
        args.update_to.as_ref().map(|path| cdk_stack(path, args.stack.as_deref(), first.as_ref()));
    let second = second.transpose()?.flatten();
    let update_to = second.as_ref().map(|it| &it.template).or(args.update_to.as_ref());
    let has_new_values = !args.update_parameters.is_empty();

    let mut headings = vec![format!("Create from {}", template.display())];
    let update = update_to.map(|template| format!("Update to {}", template.display()));
    headings.extend(update.or(has_new_values.then(|| "Update with new parameters".to_owned())));
    if let Some(last) = headings.last_mut() {
        last.push_str(&format!(", scenario {}", args.scenario.name));
    }
    let app = first.as_ref().or(second.as_ref());
    let rehearsal = Rehearsal {
        template: Source::read(template)?,
        parameters: Parameters::parse_all(&args.parameters)?,
        update_to: update_to.map(Source::read).transpose()?,
        update_parameters: has_new_values
            .then_some(Parameters::parse_all(&args.update_parameters)?),
        stack_name: app.map(|it| &it.name).or(args.stack.as_ref()).cloned(),
        region: args.region.as_ref().or(app.and_then(|it| it.region.as_ref())).cloned(),
        scenario: args.scenario,
        native: args.native,
        delete: args.delete,
    };
    Ok((rehearsal, headings))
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
