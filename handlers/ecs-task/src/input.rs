//! The RunTask request that a resource's properties ask for.

use aws_sdk_ecs::operation::run_task::RunTaskInput;
use aws_sdk_ecs::operation::run_task::builders::RunTaskInputBuilder;
use stackhand::{Code, Error, New, Op, Ownership, Result, Stamped, TagRules, Tags};
use stackhand_ecs::{tags, wire};

use crate::identity::started_by;
use crate::model::Task;
use crate::run;

const TAG_RULES: TagRules = TagRules::new(tags::LIMIT - 2, &[Ownership::TAG, Stamped::TAG]);

pub(crate) fn validate(task: &Task) -> Result<()> {
    let has_providers = task.capacity_provider_strategy.as_ref().is_some_and(|it| !it.is_empty());
    if has_providers && task.launch_type.is_some() {
        let why = "cannot be given together with CapacityProviderStrategy. Remove one of them.";
        return Err(Error::new(Code::InvalidRequest, why).at("LaunchType"));
    }
    stated_tags(task).map(drop)
}

/// The same for every try of one operation, as a client token demands.
pub(crate) fn run_task(op: &Op<New>, task: &Task) -> Result<RunTaskInputBuilder> {
    let request = &op.request();
    let origin = match op.revision() {
        1 => request.stamp(),
        _ => format!("{} {}", request.stamp(), run::timeout(task).as_secs()),
    };
    let mut tags = stated_tags(task)?;
    tags.insert(Ownership::TAG.into(), Ownership::mark(request));
    tags.insert(Stamped::TAG.into(), origin);

    let input = wire::to_sdk(task, RunTaskInput::deserialize)?;
    Ok(RunTaskInput::builder()
        .set_capacity_provider_strategy(input.capacity_provider_strategy)
        .set_cluster(input.cluster)
        .set_enable_ecs_managed_tags(input.enable_ecs_managed_tags)
        .set_enable_execute_command(input.enable_execute_command)
        .set_group(input.group)
        .set_launch_type(input.launch_type)
        .set_network_configuration(input.network_configuration)
        .set_overrides(input.overrides)
        .set_placement_constraints(input.placement_constraints)
        .set_placement_strategy(input.placement_strategy)
        .set_platform_version(input.platform_version)
        .set_propagate_tags(input.propagate_tags)
        .set_task_definition(input.task_definition)
        .set_tags(Some(tags::to_sdk(&tags)))
        .started_by(started_by(request)))
}

fn stated_tags(task: &Task) -> Result<Tags> {
    let tags = task.tags.iter().flatten();
    TAG_RULES.wanted(&Tags::new(), tags.map(|tag| (Some(&*tag.key), tag.value.as_deref())))
}
