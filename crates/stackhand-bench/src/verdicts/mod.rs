//! How soon a deployment is judged, and how often wrongly.

mod judges;
mod scenarios;

use stackhand_test::Protocol;

use self::judges::Judge;
use crate::Result;
use crate::report::{self, median};
use crate::service::SHIFTS;

const JUDGES: [Judge; 4] = [
    Judge::Handler(Protocol::Registry),
    Judge::Handler(Protocol::Custom),
    Judge::CliWaiter,
    Judge::RustWaiter,
];

/// A cell has the median seconds to a right verdict, and the number of the others.
pub(crate) async fn measure() -> Result<()> {
    report::heads(&[
        "Scenario",
        "Right verdict",
        "Registry",
        "`Custom::`",
        "CLI waiter",
        "Rust waiter",
    ]);
    let (scenarios, mut totals) = (scenarios::all(), [0; JUDGES.len()]);
    for scenario in &scenarios {
        let mut cells = vec![if scenario.is_good { "success" } else { "failure" }.to_owned()];
        for (judge, total) in JUDGES.into_iter().zip(&mut totals) {
            let mut right = Vec::new();
            for shift in SHIFTS {
                let (is_good, after) = Box::pin(judge.run(scenario, shift)).await?;
                right.extend((is_good == scenario.is_good).then_some(after.as_secs_f64()));
            }
            let (wrong, after) = (SHIFTS.len() - right.len(), median(right));
            *total += wrong;
            cells.push(match wrong {
                0 => format!("{after:.1}"),
                _ if after.is_nan() => "**wrong**".to_owned(),
                _ => format!("{after:.1}, **{wrong} wrong**"),
            });
        }
        report::row(scenario.name, &cells);
    }
    let name = format!("**Wrong verdicts, of {}** |", scenarios.len() * SHIFTS.len());
    report::row(&name, &totals.map(|total| total.to_string()));
    Ok(())
}
