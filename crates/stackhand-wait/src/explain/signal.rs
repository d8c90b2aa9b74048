//! A signal that is missing or bad: the launch that failed, or what the instance's console says.

use std::time::SystemTime;

use aws_sdk_cloudformation::primitives::{DateTime, DateTimeFormat};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use stackhand::mins;

use super::reads::{Reads, read};
use crate::signed::{items, text};
use crate::{Activity, Explanation};

const GROUP: &str = "AWS::AutoScaling::AutoScalingGroup";
const INSTANCE: &str = "AWS::EC2::Instance";
/// How cloud-init reports user data that failed. Its module's name has either spelling.
const FAILED_SCRIPT: [&str; 2] =
    ["Failed to run module scripts-user", "Failed to run module scripts_user"];
const USER_DATA: &str = "Mend the user data, and have it always call cfn-signal, which needs a route to CloudFormation. To look inside the instance, deploy with --disable-rollback and read /var/log/cloud-init-output.log.";

pub(super) fn matches(it: &Activity) -> bool {
    let is_about_launch = !it.has_own_failure() || it.says(&["signal", "did not stabilize"]);
    [GROUP, INSTANCE].contains(&it.event.resource_type.as_str())
        && it.event.physical_id.is_some()
        && !it.is_delete()
        && is_about_launch
}

fn instance_in(text: &str) -> Option<String> {
    text.split([' ', ',', '.', '[', ']']).find(|word| word.starts_with("i-")).map(str::to_owned)
}

pub(super) async fn explain(reads: &Reads, it: &Activity, found: &mut Explanation) {
    let id = it.event.physical_id().unwrap_or_default();
    let mut instance =
        it.remarks.iter().filter(|it| it.contains("FAILURE")).find_map(|it| instance_in(it));
    instance = instance.or_else(|| instance_in(it.reason())).or_else(|| instance_in(id));
    if it.event.resource_type == GROUP && instance.is_none() {
        let form = [
            ("Action", "DescribeScalingActivities"),
            ("AutoScalingGroupName", id),
            ("IncludeDeletedGroups", "true"),
        ];
        let call = reads.signed.query("autoscaling", "2011-01-01", &form);
        let answer = read("autoscaling:DescribeScalingActivities", &mut found.notes, call)
            .await
            .unwrap_or_default();
        let is_launch = |one: &&Value| {
            let time = DateTime::from_str(text(one, "StartTime"), DateTimeFormat::DateTime).ok();
            let time = time.and_then(|time| SystemTime::try_from(time).ok());
            time.is_some_and(|time| (it.began..=it.ended.unwrap_or(reads.now)).contains(&time))
                && !text(one, "Description").starts_with("Terminating")
        };
        // The newest comes first.
        let launch =
            items(&answer["DescribeScalingActivitiesResult"], "Activities").iter().find(is_launch);
        if let Some(failed) =
            launch.filter(|one| matches!(text(one, "StatusCode"), "Failed" | "Cancelled"))
        {
            let cause =
                format!("The group cannot launch an instance: {}", text(failed, "StatusMessage"));
            // The group tries again, and a lack of capacity can pass.
            return found.conclude(
                it.duration(reads.now) > mins(5),
                cause,
                "Mend the launch template, or the group's subnets and instance types.",
            );
        }
        instance = launch.and_then(|one| instance_in(text(one, "Description")));
    }
    if it.has_own_failure() {
        found.next_step = Some(USER_DATA.to_owned());
    }
    let Some(instance) =
        instance.filter(|_| it.has_own_failure() || it.duration(reads.now) > mins(2))
    else {
        return;
    };
    let form = [("Action", "GetConsoleOutput"), ("InstanceId", &instance)];
    let answer = read(
        "ec2:GetConsoleOutput",
        &mut found.notes,
        reads.signed.query("ec2", "2016-11-15", &form),
    )
    .await;
    let encoded: String = text(&answer.unwrap_or_default(), "output").split_whitespace().collect();
    let console =
        String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()).into_owned();
    // Host keys and a login prompt follow the script's failure, and would push it out.
    match FAILED_SCRIPT.iter().find_map(|words| Some(console.find(words)? + words.len())) {
        Some(end) => {
            found.conclude(true, format!("The user data of {instance} failed"), USER_DATA);
            found.show(&console[..end], reads.log_lines);
        }
        None if it.has_own_failure() => found.show(&console, reads.log_lines),
        None => {}
    }
}
