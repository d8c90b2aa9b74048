//! The next step after a reason that is plain enough. Pure.

use crate::{Activity, Explanation};

/// Phrases in lower case, and what to do about any of them. The first row that fits counts.
const ADVICE: &[(&[&str], &str)] = &[
    (
        &["bucket you tried to delete is not empty", "bucketnotempty"],
        "Empty the bucket, old versions and delete markers too, or keep it.",
    ),
    (
        &["not empty", "notempty", "still contains", "contains non-required"],
        "Remove what it holds, or keep it.",
    ),
    (
        &["currently attached", "volume detachment"],
        "Unmount the volume or stop its instance, and then detach it.",
    ),
    (
        &["mapped public address"],
        "Delete the NAT gateways, load balancers and instances that have a public address in the VPC.",
    ),
    (
        &["deletion protection", "termination protection", "disableapitermination"],
        "Turn its protection off first, or keep it.",
    ),
    (
        &["custom-named resource requires replacing"],
        "Change its name in the same update, or leave the name out.",
    ),
    (
        &["already exists", "alreadyexists"],
        "The name is taken. Choose another or leave it out, or else import or delete what has it.",
    ),
    (&["no export named"], "Deploy the stack that exports it first, in this account and region."),
    (
        &["exceeded the specified timeout"],
        "Raise the stack's TimeoutInMinutes, or find what was slow.",
    ),
    (
        &["waitcondition received failed"],
        "The reason is from whatever sent the signal. Read that sender's logs.",
    ),
    (
        &["waitcondition timed out"],
        "Read the logs of what should send the signal, and check its route to S3.",
    ),
    (
        &["signal(s)"],
        "Read the logs of the instances that should signal, such as /var/log/cloud-init-output.log.",
    ),
    (
        &["s3 error code: nosuch"],
        "Upload the code before you deploy, to a bucket in the stack's region.",
    ),
    (
        &["explicit deny", "service control policy"],
        "Find the policy that denies it. No added permission overrides a deny.",
    ),
    (&["not authorized to perform"], "Allow that action to the role that the reason names."),
    (
        &["rate exceeded"],
        "Deploy again. If it recurs, chain resources of this type with DependsOn.",
    ),
    (
        &["limitexceeded", "limit exceeded", "maximum number of", "quota"],
        "Delete what you do not need of this kind, or ask for more in Service Quotas.",
    ),
];

pub(super) fn explain(it: &Activity, found: &mut Explanation) {
    let row = ADVICE.iter().find(|(phrases, _)| it.says(phrases)).map(|(_, advice)| *advice);
    // A handler's reason is about something of its own, and ours give their own advice.
    let advice = match it.event.service_token {
        Some(_) if it.is_delete() && it.has_own_failure() => {
            Some("Make the function answer SUCCESS to a Delete of what is gone or was never made.")
        }
        Some(_) => None,
        None => row.filter(|_| it.service.is_none()),
    };
    found.next_step = advice.map(str::to_owned);
}
