//! Why ECS refuses a call of ours: whether that clears by itself, and what to do if it does not.

use std::time::Duration;

use stackhand::{Code, Error, mins};

use crate::cause::{RAISE_QUOTA, mentions, wording};

/// IAM and a sibling resource's work take a minute or two to show.
const CLEARS_WITHIN: Duration = mins(3);

struct Refusal {
    /// Lower-case fragments, of which the message must hold one.
    when: &'static [&'static str],
    clears: bool,
    next_step: &'static str,
}

const fn clears(when: &'static [&'static str], next_step: &'static str) -> Refusal {
    Refusal { when, clears: true, next_step }
}

const fn stands(when: &'static [&'static str], next_step: &'static str) -> Refusal {
    Refusal { when, clears: false, next_step }
}

/// The first row that matches wins.
static REFUSALS: &[Refusal] = &[
    clears(
        &["does not have an associated load balancer"],
        "Attach the target group to a listener, and give the service a DependsOn for that listener or its rule.",
    ),
    stands(
        &["cannot specify an iam role", "roles are only valid for", "role was passed, but no load"],
        "Remove Role, so that ECS uses its service-linked role.",
    ),
    clears(&["request limit exceeded"], "EC2 is throttling ECS's own calls, so try again later."),
    clears(
        &["service linked role", "service-linked role"],
        "Run `aws iam create-service-linked-role --aws-service-name ecs.amazonaws.com`.",
    ),
    stands(
        &["iam:passrole"],
        "Allow the handler's role to pass that role to ECS; in the SAM template, widen PassableRoles.",
    ),
    clears(
        &["unable to assume", "role being passed", "could not assume"],
        "Check that the role exists, trusts ECS and has its policy, and give the resource a DependsOn for that policy.",
    ),
    clears(
        &["clusternotfound", "cluster was not active", "referenced cluster was inactive"],
        "Check the cluster's name, account and region, and refer to it with Ref if this stack makes it.",
    ),
    clears(
        &["not in an active state", "not associated with the cluster"],
        "Attach the capacity provider to the cluster first, with a DependsOn for whatever does that.",
    ),
    clears(
        &["resourceinuse", "is in use and cannot be removed"],
        "Move the services and tasks that use the capacity provider off it first.",
    ),
    clears(
        &["while deployments are active", "active deployments exist"],
        "Let the earlier deployments end; protected tasks keep them active.",
    ),
    clears(
        &["namespacenotfound", "failed to retrieve namespace"],
        "Create that Cloud Map namespace first, or give its ARN as Namespace.",
    ),
    stands(
        &["service is already used by"],
        "Give the Service Connect port a DiscoveryName that is unique in the namespace.",
    ),
    stands(&["portname"], "Name that port in the task definition's PortMappings."),
    stands(
        &["taskdefinition is inactive", "task definition is inactive"],
        "Register the revision again, or name one that is active.",
    ),
    stands(
        &[
            "taskdefinition not found",
            "unable to describe task definition",
            "task definition not found",
        ],
        "Check TaskDefinition's family, revision, account and region.",
    ),
    stands(
        &["does not exist in the task definition", "did not have a container port"],
        "Make ContainerName and ContainerPort match the task definition's.",
    ),
    stands(
        &["incompatible with the awsvpc network mode", "which is incompatible with the"],
        "Use TargetType: ip with the awsvpc network mode, and instance with any other.",
    ),
    stands(
        &["network configuration must be provided", "network configuration is not valid"],
        "Give a NetworkConfiguration exactly when the task definition's NetworkMode is awsvpc.",
    ),
    stands(
        &["assign public ip is not supported"],
        "Remove AssignPublicIp, which only Fargate supports.",
    ),
    stands(
        &[
            "invalidsubnetid",
            "invalidgroup",
            "retrieving subnet information",
            "retrieving security group",
        ],
        "Give the ids, not the names, of subnets and security groups of one VPC in this region.",
    ),
    stands(
        &["targetgroupnotfound", "target group does not exist"],
        "Check TargetGroupArn's account and region.",
    ),
    stands(
        &[
            "does not support launch_type",
            "platformtaskdefinitionincompatibility",
            "platformunknown",
        ],
        "Match LaunchType and PlatformVersion to the task definition's RequiresCompatibilities and features.",
    ),
    stands(
        &["no launch type to fall back to"],
        "Keep a CapacityProviderStrategy, or give the cluster a default one.",
    ),
    stands(
        &["valid taskrolearn"],
        "Give the task definition a TaskRoleArn, or turn EnableExecuteCommand off.",
    ),
    stands(
        &["availability zone rebalancing"],
        "Set AvailabilityZoneRebalancing: DISABLED, or a MaximumPercent above 100.",
    ),
    stands(
        &["only valid for services configured to use load balancers"],
        "Remove HealthCheckGracePeriodSeconds.",
    ),
    stands(&["reached the limit", "blockedexception", "account is currently blocked"], RAISE_QUOTA),
    stands(
        &["maximum number of", "limitexceeded"],
        "Remove some first, or ask for more in Service Quotas.",
    ),
    stands(&["is not authorized to perform"], "Allow that action in the handler's role."),
];

/// Gives ECS's refusal of a create, an update or a delete its next step, and has the step try again
/// for three minutes if it is of a kind that clears, such as a listener or a role that is still new.
///
/// A missing namespace, subnet or the like becomes [`Code::InvalidRequest`]. Only a missing service
/// stays [`Code::NotFound`], which means that the resource itself is gone.
///
/// ```
/// use stackhand::{Code, Error};
///
/// let refused = Error::new(Code::NotFound, "NamespaceNotFoundException: Failed to retrieve namespace");
/// let explained = stackhand_ecs::explain_refusal(refused);
/// assert_eq!((explained.code(), explained.is_retryable()), (Code::InvalidRequest, true));
/// assert!(explained.message().ends_with("or give its ARN as Namespace."));
/// ```
pub fn explain_refusal(error: impl Into<Error>) -> Error {
    let error = error.into();
    if error.is_retryable() || error.aws_code() == Some("ServiceNotFoundException") {
        return error;
    }
    let words = wording(error.message());
    let refusal = REFUSALS.iter().find(|refusal| mentions(&words, refusal.when));
    let error =
        if error.code() == Code::NotFound { error.with_code(Code::InvalidRequest) } else { error };
    match refusal {
        Some(Refusal { clears: true, next_step, .. }) => {
            error.append(next_step).retry_for(CLEARS_WITHIN)
        }
        Some(Refusal { next_step, .. }) => error.append(next_step),
        None if error.code() == Code::InvalidRequest => {
            error.append("Correct what ECS names, then deploy again.")
        }
        None => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether it clears, a part of the next step, and what ECS says.
    const SAMPLES: &str = "
clears | listener | The target group with targetGroupArn arn:aws:elasticloadbalancing:r:1:targetgroup/web/1 does not have an associated load balancer.
clears | create-service-linked-role | Unable to assume the service linked role. Please verify that the ECS service linked role exists.
stands | Remove Role | You cannot specify an IAM role for services that require a service linked role.
stands | Remove Role | IAM roles are only valid for services configured to use load balancers.
stands | Remove Role | A role was passed, but no load balancers were present.
clears | try again later | Error retrieving security group information for [sg-1]: Request limit exceeded. (ErrorCode: RequestLimitExceeded)
stands | AWS Support | BlockedException: Your account is currently blocked.
stands | PassableRoles | User: arn:aws:sts::1:assumed-role/handler/h is not authorized to perform: iam:PassRole on resource: arn:aws:iam::1:role/task
clears | trusts ECS | Unable to assume role and validate the specified targetGroupArn. Please verify that the ECS service role being passed has the proper permissions.
clears | trusts ECS | ECS was unable to assume the configured ECS Infrastructure Role 'arn:aws:iam::1:role/infrastructure'.
clears | cluster's name | ClusterNotFoundException: Cluster not found.
clears | cluster's name | ClientException: Cluster was not ACTIVE.
clears | Attach the capacity provider | The specified capacity provider 'cluster-cp' is not in an ACTIVE state. Specify a valid capacity provider and try again.
clears | off it first | The specified capacity provider is in use and cannot be removed.
clears | earlier deployments | The service cannot be stopped while deployments are active.
clears | earlier deployments | 5 active deployments exist, unable to create new deployment.
clears | Cloud Map | NamespaceNotFoundException: Failed to retrieve namespace for internal
stands | DiscoveryName | SC service is already used by arn:aws:servicediscovery:r:1:namespace/ns-1
stands | PortMappings | portName(web) does not refer to any named PortMapping in the container definitions.
stands | Register the revision | ClientException: TaskDefinition is inactive
stands | family, revision | ClientException: TaskDefinition not found.
stands | ContainerName | The container web does not exist in the task definition.
stands | TargetType | The provided target group arn:aws:elasticloadbalancing:r:1:targetgroup/web/1 has target type instance, which is incompatible with the awsvpc network mode specified in the task definition.
stands | NetworkMode | Network Configuration must be provided when networkMode 'awsvpc' is specified.
stands | AssignPublicIp | Assign public IP is not supported for this launch type.
stands | not the names | Error retrieving subnet information for [app]: The subnet ID 'app' does not exist (ErrorCode: InvalidSubnetID.NotFound)
stands | TargetGroupArn | TargetGroupNotFoundException: no such group
stands | RequiresCompatibilities | Task definition does not support launch_type FARGATE.
stands | default one | No launch type to fall back to
stands | TaskRoleArn | The service couldn't be created because a valid taskRoleArn is not being used.
stands | DISABLED | The service couldn't be updated because Availability Zone Rebalancing does not support maximumPercent <= 100 % as deployment configuration.
stands | Remove HealthCheckGrace | Health check grace period is only valid for services configured to use load balancers
stands | Service Quotas | The maximum number of capacity providers per cluster has been exceeded.
stands | handler's role | User: arn:aws:sts::1:assumed-role/handler/h is not authorized to perform: ecs:CreateService
stands | Correct what ECS names | Something that no row knows";

    #[test]
    fn each_refusal_clears_or_stands_and_has_its_next_step() {
        let mut messages = String::new();
        for line in SAMPLES.lines().skip(1) {
            let [kind, advice, words] = line.splitn(3, " | ").collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let error = explain_refusal(Error::new(Code::InvalidRequest, words));
            assert_eq!(error.is_retryable(), kind == "clears", "{line}");
            assert!(error.message()[words.len()..].contains(advice), "{error}");
            messages += error.message();
        }
        for refusal in REFUSALS {
            assert!(messages.contains(refusal.next_step), "no sample reaches {:?}", refusal.when);
        }
    }
}
