//! What CloudFormation asks of a hook's answer.

use serde_json::Value;

/// What a stack event shows.
const LONGEST_MESSAGE: usize = 1024;

/// Panics unless CloudFormation and `cfn test` would both take `answer`.
pub(super) fn check(answer: &Value, is_lambda_hook: bool) {
    let has = |key| answer.get(key).is_some();
    let message = answer["message"].as_str().unwrap_or_default();
    assert!(answer["clientRequestToken"].is_string(), "an answer has no clientRequestToken");
    assert!(message.chars().count() <= LONGEST_MESSAGE, "a message is too long to be shown");
    match (answer["hookStatus"].as_str(), answer["errorCode"].as_str()) {
        (Some("SUCCESS" | "IN_PROGRESS"), _) => {
            assert!(!has("errorCode"), "an errorCode belongs to FAILED");
        }
        (Some("FAILED"), Some(code)) => {
            let is_allowed = matches!(code, "NonCompliant" | "InternalFailure") || !is_lambda_hook;
            assert!(is_allowed, "a Lambda hook cannot fail with {code}");
            assert!(!message.is_empty(), "FAILED needs a message");
        }
        other => panic!("{other:?} is no hook status and error code"),
    }
    let goes_on = answer["hookStatus"] == "IN_PROGRESS";
    assert!(has("callbackDelaySeconds") == goes_on, "a delay belongs to IN_PROGRESS");
}
