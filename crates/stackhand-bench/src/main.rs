//! Measures the service handler and `wait` on a simulated ECS and a paused clock, and prints the tables
//! of docs/performance.md.

mod breaker;
mod crowd;
mod plain_stack;
mod report;
mod service;
mod verdicts;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<()> {
    // The SDK's jitter comes from this thread's generator. No table may depend on an earlier one.
    fastrand::seed(1);
    Box::pin(verdicts::measure()).await?;
    fastrand::seed(1);
    Box::pin(breaker::measure()).await?;
    fastrand::seed(1);
    Box::pin(crowd::measure()).await
}
