//! Measures the service handler and `wait` on a simulated ECS and a paused clock, and prints the tables
//! of docs/performance.md. Arguments name the parts to run; without any, all run.

mod breaker;
mod crowd;
mod plain_stack;
mod report;
mod service;
mod verdicts;

use std::env;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const PARTS: [&str; 3] = ["verdicts", "breaker", "crowd"];

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<()> {
    let mut parts: Vec<String> = env::args().skip(1).collect();
    if parts.is_empty() {
        parts = PARTS.map(str::to_owned).into();
    }
    for part in parts {
        // The SDK's jitter comes from this thread's generator.
        fastrand::seed(1);
        match part.as_str() {
            "verdicts" => Box::pin(verdicts::measure()).await?,
            "breaker" => Box::pin(breaker::measure()).await?,
            "crowd" => Box::pin(crowd::measure()).await?,
            _ => return Err(format!("the parts are {}", PARTS.join(", ")).into()),
        }
    }
    Ok(())
}
