//! Measures the service handler on a simulated ECS and a paused clock, and prints the figures as
//! JSON for `scripts/benchmark`. Arguments name the parts to run; without any, all run.

mod calls;
mod crowd;
mod plain_stack;
mod report;
mod scaling;
mod service;
mod steps;
mod verdicts;
mod wire;

use std::env;
use std::process::ExitCode;

use aws_sdk_ecs::error::DisplayErrorContext;

use crate::report::Part;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const PARTS: [&str; 6] = ["verdicts", "plain", "sizes", "calls", "crowd", "scaling"];

async fn measure(part: &str) -> Result<Part> {
    // The SDK's jitter comes from this thread's generator.
    fastrand::seed(1);
    match part {
        "verdicts" => Box::pin(verdicts::measure()).await,
        "plain" => Box::pin(verdicts::plain::measure(&[2])).await,
        "sizes" => Box::pin(verdicts::plain::measure(&[1, 10])).await,
        "calls" => Box::pin(calls::measure()).await,
        "crowd" => Box::pin(crowd::measure()).await,
        "scaling" => Box::pin(scaling::measure()).await,
        _ => Err(format!("the parts are {}", PARTS.join(", ")).into()),
    }
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> ExitCode {
    let mut names: Vec<String> = env::args().skip(1).collect();
    if names.is_empty() {
        names = PARTS.map(str::to_owned).into();
    }
    let mut parts = Vec::new();
    for name in names {
        match measure(&name).await {
            Ok(part) => parts.push(part),
            Err(error) => {
                eprintln!("{name}: {}", DisplayErrorContext(&*error));
                return ExitCode::FAILURE;
            }
        }
    }
    println!("{:#}", serde_json::json!(parts));
    ExitCode::SUCCESS
}
