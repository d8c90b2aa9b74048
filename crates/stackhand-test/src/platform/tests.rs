use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use super::*;

/// The error code, if the call is refused.
fn code(platform: &mut Platform, operation: &str, request: Value) -> Option<String> {
    let response = platform.serve(operation, &request, UNIX_EPOCH);
    parse_request(&response.1)["__type"].as_str().map(str::to_owned)
}

#[test]
fn a_rule_keeps_to_the_limits_of_eventbridge() {
    let platform = &mut Platform::default();
    let mut refusal = |operation, request| code(platform, operation, request).unwrap_or_default();
    let put = |id: usize, size| json!({"Rule": "r", "Targets": [{"Id": id.to_string(), "Input": "x".repeat(size)}]});
    assert_eq!(refusal("PutTargets", put(0, 1)), "ResourceNotFoundException");
    assert_eq!(refusal("PutRule", json!({"Name": "r"})), "");
    assert_eq!(refusal("PutTargets", put(0, 8193)), "ValidationException");
    for id in 0..5 {
        assert_eq!(refusal("PutTargets", put(id, 8192)), "");
    }
    assert_eq!(refusal("PutTargets", put(5, 1)), "LimitExceededException");
    assert_eq!(refusal("DeleteRule", json!({"Name": "r"})), "ValidationException");
    assert_eq!(
        refusal("RemoveTargets", json!({"Rule": "r", "Ids": ["0", "1", "2", "3", "4"]})),
        ""
    );
    assert_eq!(refusal("DeleteRule", json!({"Name": "r"})), "");
    assert_eq!(platform.rules.names().count(), 0);
}

#[test]
fn platforms_share_a_rate_of_calls() {
    let one = Platform { rate_limit: Some(RateLimit::per_second(3)), ..Platform::default() };
    let mut platforms = [one.clone(), one];
    let mut call = |index: usize, millis| {
        let now = UNIX_EPOCH + Duration::from_millis(millis);
        platforms[index].serve("PutRule", &json!({"Name": "a"}), now).1
    };
    assert_eq!([call(0, 9000), call(1, 9000), call(0, 9000)], ["{}"; 3]);
    assert!(call(1, 9300).contains("Throttling"));
    assert_eq!(call(1, 9400), "{}");
}

#[test]
fn a_write_needs_the_version_that_was_read_or_its_own() {
    let platform = &mut Platform::default();
    let mut is_taken = |read: Option<&str>, mine: &str, size| {
        let first = if read.is_some() { "#version = :read" } else { "attribute_not_exists(id)" };
        let row =
            Row { id: "a".into(), version: mine.into(), state: "x".repeat(size), expires: None };
        let request = json!({
            "TableName": TABLE, "Item": row.to_item(),
            "ConditionExpression": format!("{first} OR #version = :mine"),
            "ExpressionAttributeNames": {"#version": "version"},
            "ExpressionAttributeValues": {":read": {"S": read}, ":mine": {"S": mine}},
        });
        code(platform, "PutItem", request).is_none()
    };
    assert!(!is_taken(Some("0"), "1", 1));
    assert!(is_taken(None, "1", 1) && is_taken(None, "1", 1) && !is_taken(None, "2", 1));
    assert!(is_taken(Some("1"), "2", 400_000) && !is_taken(Some("1"), "3", 1));
    assert!(!is_taken(Some("2"), "3", 400 * 1024));
}

#[test]
fn events_come_newest_first_in_pages() {
    let mut platform = Platform::default();
    for number in 0..101 {
        let resource = ["Web", "Custom::Web", &format!("<{number}")];
        let event = StackEvent::new(resource, "UPDATE_COMPLETE", UNIX_EPOCH);
        platform.events.record("s", event);
    }
    let mut page = |form| platform.serve("DescribeStackEvents", &parse_request(form), UNIX_EPOCH);
    let ids = |body: &str| -> Vec<String> {
        body.split("&lt;").skip(1).map(|it| it.split('<').next().unwrap().to_owned()).collect()
    };
    let first = page("StackName=s").1;
    assert_eq!(ids(&first), Vec::from_iter((1..=100).rev().map(|it| it.to_string())));
    assert!(first.contains("<NextToken>1</NextToken>"));
    let last = page("StackName=s&NextToken=1").1;
    assert!(ids(&last) == ["0"] && !last.contains("NextToken"));
    assert_eq!(page("StackName=other").0, 400);
}
