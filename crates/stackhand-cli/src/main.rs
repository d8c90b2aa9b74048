//! The `stackhand` command.

mod aws;
mod demo;
mod guard;
mod invoke;
mod json;
mod printer;
mod profile;
mod report;
mod simulate;
mod terminal;
mod ticker;
mod timeline;
mod wait;
mod way_out;
mod why;

use std::process::ExitCode;

use clap::Parser;
use stackhand::host::plain_line;
use stackhand_project as project;

use terminal::Terminal;

/// Explain a stuck CloudFormation stack, stop a bad ECS deployment, and write resources that never hang.
#[derive(Debug, Parser)]
#[command(name = "stackhand", version)]
enum Command {
    /// Watch a create, a crashing update, its rollback and a delete on a simulated ECS
    Demo,
    Simulate(simulate::Args),
    Why(why::Args),
    Guard(guard::Args),
    Wait(wait::Args),
    New(project::NewArgs),
    Generate(project::GenerateArgs),
    Invoke(Box<invoke::Args>),
    Package(project::PackageArgs),
}

/// The exit statuses that every command shares.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Exit {
    Success = 0,
    Failed = 1,
    BadInput = 2,
    TimedOut = 3,
}

/// What ended a command early, as one message for standard error.
type Refusal = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    let mut out = Terminal::stdout();
    let command = Command::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() {
            let text = error.to_string();
            let summary = text.split("\n\n").next().unwrap_or_default();
            print_json_error(&mut out, summary.trim_start_matches("error: "));
        }
        error.exit()
    });
    let result = match command {
        Command::Demo => demo::run(&mut out),
        Command::Simulate(args) => simulate::run(&args, &mut out),
        Command::Why(args) => why::run(&args, &mut out),
        Command::Guard(args) => match guard::run(&args) {
            Ok(status) => return status.into(),
            Err(error) => Err(error),
        },
        Command::Wait(args) => wait::run(&args, &mut out),
        Command::New(args) => Ok(report(project::new(&args), &mut out)),
        Command::Generate(args) => Ok(report(project::generate(&args), &mut out)),
        Command::Invoke(args) => invoke::run(&args, &mut out),
        Command::Package(args) => Ok(report(project::package(&args), &mut out)),
    };
    if let Err(error) = &result {
        print_json_error(&mut out, &error.to_string());
    }
    let exit = result.and_then(|exit| out.finish().map(|()| exit)).unwrap_or_else(|error| {
        Terminal::stderr().error(&error);
        Exit::BadInput
    });
    ExitCode::from(exit as u8)
}

/// `why --json` and `wait --json` print one object, whatever happens. The arguments are read raw,
/// since the error may be that they do not parse.
fn print_json_error(out: &mut Terminal, message: &str) {
    let mut args = std::env::args_os().skip(1);
    let gives_verdict = args.next().is_some_and(|command| command == "why" || command == "wait");
    if gives_verdict && args.any(|arg| arg == "--json") && out.is_blank() {
        json::print(out, serde_json::json!({"verdict": "error", "error": message}));
    }
}

fn report(result: Result<String, project::Error>, out: &mut Terminal) -> Exit {
    match result {
        Ok(report) => {
            report.lines().for_each(|line| out.line(plain_line(line)));
            Exit::Success
        }
        Err(error) => {
            Terminal::stderr().error(&error);
            if error.exit_code() == 1 { Exit::Failed } else { Exit::BadInput }
        }
    }
}
