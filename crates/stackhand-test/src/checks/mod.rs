//! Whole suites of operations, each run by one call.

mod cancellations;
mod contract;
mod crashes;
mod duplicates;
mod points;
mod replays;
mod settings;

pub use self::cancellations::check_cancellations;
pub use self::contract::check_contract;
pub use self::crashes::check_crashes;
pub use self::settings::Suite;
