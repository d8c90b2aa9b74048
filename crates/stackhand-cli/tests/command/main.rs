//! The built command: its output, exit statuses and errors.
#![allow(clippy::unwrap_used)]

#[cfg(unix)]
mod credentials;
#[cfg(unix)]
mod guard;
#[cfg(unix)]
mod invoke;
mod simulate;
mod wait;

use std::process::Command;

/// The command with nothing of this machine's AWS configuration, and no way off loopback.
fn stackhand(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_stackhand"));
    command.args(args).env_clear().envs([
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:9"),
    ]);
    command
}

#[derive(Debug, PartialEq)]
struct Ran {
    exit: i32,
    stdout: String,
    stderr: String,
}

fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        exit: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

impl Ran {
    /// The message of a run that must have been refused in one line.
    fn refusal(&self) -> &str {
        assert_eq!(
            (self.exit, self.stdout.as_str(), self.stderr.lines().count()),
            (2, "", 1),
            "{self:#?}"
        );
        self.stderr.trim_end().strip_prefix("error: ").unwrap()
    }
}

/// Runs with a standard output whose reader has gone.
fn run_unread(command: &mut Command) -> Ran {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    run(command.stdout(writer))
}
