//! The program prints what `scripts/benchmark` reads.

use std::process::Command;

use serde_json::Value;

#[test]
fn a_wait_fails_each_bad_update_of_a_plain_service_and_no_good_one() {
    let output = Command::new(env!("CARGO_BIN_EXE_stackhand-bench")).arg("plain").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let part = &serde_json::from_slice::<Value>(&output.stdout).unwrap()[0];
    assert!(part["rows"][0]["measure"].is_string());
    let lines = part["details"].as_array().unwrap();
    assert!(!lines.is_empty());
    for cells in lines {
        assert_eq!(cells.as_array().unwrap().len(), part["heads"].as_array().unwrap().len());
        let seconds = |column: usize| cells[column].as_str().unwrap().parse::<u32>().ok();
        let (ours, breaker) = (seconds(3), seconds(4).unwrap_or(300));
        if cells[2] == "success" {
            assert_eq!(ours, None, "{cells}");
        } else {
            // The breaker acts at once, and a wait at its next poll.
            assert!(ours.is_some_and(|ours| ours <= breaker + 6), "{cells}");
        }
    }
}
