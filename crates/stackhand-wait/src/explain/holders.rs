//! What keeps a security group, a subnet or a VPC from being deleted.

use serde_json::Value;
use stackhand::mins;

use super::reads::{Reads, read};
use crate::signed::{items, text};
use crate::{Activity, Explanation};

const MOST_NAMED: usize = 10;

/// A kind of thing that can hold another, and how EC2 lists it.
struct Holder {
    action: &'static str,
    list: &'static str,
    id: &'static str,
    details: &'static [&'static str],
}

const INTERFACES: Holder = Holder {
    action: "DescribeNetworkInterfaces",
    list: "networkInterfaceSet",
    id: "networkInterfaceId",
    details: &["description", "interfaceType", "status"],
};
const GROUPS: Holder = Holder {
    action: "DescribeSecurityGroups",
    list: "securityGroupInfo",
    id: "groupId",
    details: &["groupName"],
};
const SUBNETS: Holder = Holder {
    action: "DescribeSubnets",
    list: "subnetSet",
    id: "subnetId",
    details: &["cidrBlock"],
};

/// The holders to look for, in order, each with its filter.
fn searches(it: &Activity) -> &'static [(Holder, &'static str)] {
    match it.event.resource_type.as_str() {
        "AWS::EC2::SecurityGroup" => &[
            (INTERFACES, "group-id"),
            (GROUPS, "ip-permission.group-id"),
            (GROUPS, "egress.ip-permission.group-id"),
        ],
        "AWS::EC2::Subnet" => &[(INTERFACES, "subnet-id")],
        "AWS::EC2::VPC" => &[(INTERFACES, "vpc-id"), (SUBNETS, "vpc-id"), (GROUPS, "vpc-id")],
        _ => &[],
    }
}

pub(super) fn matches(it: &Activity) -> bool {
    it.is_delete()
        && it.event.physical_id.is_some()
        && !searches(it).is_empty()
        && !it.says(&["not authorized"])
}

pub(super) async fn explain(reads: &Reads, it: &Activity, found: &mut Explanation) {
    let id = it.event.physical_id().unwrap_or_default();
    for (holder, filter) in searches(it) {
        let form = [("Action", holder.action), ("Filter.1.Name", filter), ("Filter.1.Value.1", id)];
        let call = reads.signed.query("ec2", "2016-11-15", &form);
        let Ok(answer) = read(&format!("ec2:{}", holder.action), &mut found.notes, call).await
        else {
            return;
        };
        // A VPC's default group goes with it.
        let holds = |one: &&Value| {
            text(one, holder.id) != id
                && (*filter != "vpc-id" || text(one, "groupName") != "default")
        };
        let holders: Vec<_> = items(&answer, holder.list)
            .iter()
            .filter(holds)
            .map(|one| describe(holder, one))
            .collect();
        let [first, others @ ..] = &holders[..] else { continue };
        let is_lambdas = holders.iter().all(|it| it.contains("AWS Lambda VPC ENI"));
        let next_step = match is_lambdas {
            true => {
                "Lambda frees its interfaces about 20 minutes after the last function has left them. If they stay, a function or an old version of one still uses them."
            }
            false => "Delete or move what holds it. An interface's description names its owner.",
        };
        // An owner that was just deleted lets go a little later.
        let is_fault = it.duration(reads.now) > if is_lambdas { mins(45) } else { mins(5) };
        found.conclude(is_fault, format!("{id} is held by {first}"), next_step);
        found
            .evidence
            .extend(others.iter().take(MOST_NAMED).map(|it| format!("Also held by {it}")));
        found.evidence.extend(
            others
                .len()
                .checked_sub(MOST_NAMED + 1)
                .map(|more| format!("And by {} more", more + 1)),
        );
        return;
    }
    if it.has_failed() {
        found.next_step =
            Some("No interface, subnet or group holds it now, so delete it again.".to_owned());
    }
}

fn describe(holder: &Holder, one: &Value) -> String {
    let details = holder
        .details
        .iter()
        .map(|key| text(one, key))
        .chain([text(&one["attachment"], "instanceId")]);
    format!(
        "{} ({})",
        text(one, holder.id),
        Vec::from_iter(details.filter(|it| !it.is_empty())).join(", ")
    )
}
