// Included by the rustdoc's examples, so that they really run.

/// An account in which the update of the stack `shop` has failed on its service `Web`. Only
/// CloudFormation may be read.
fn account() -> aws_types::SdkConfig {
    use stackhand_test::platform::{StackEvent, describe_stack_events, xml};
    use stackhand_test::{Reply, scripted_aws};

    let id = "arn:aws:cloudformation:us-east-1:123456789012:stack/shop/1";
    let stack = ["shop", "AWS::CloudFormation::Stack", id];
    let web = ["Web", "AWS::ECS::Service", "arn:aws:ecs:us-east-1:123456789012:service/main/web"];
    let last_minute_of_2029 = std::time::UNIX_EPOCH + stackhand::secs(1_893_455_940);
    let events = [
        (10, stack, "UPDATE_IN_PROGRESS", "User Initiated"),
        (11, web, "UPDATE_IN_PROGRESS", ""),
        (41, web, "UPDATE_FAILED", "The tasks did not start."),
        (42, stack, "UPDATE_ROLLBACK_IN_PROGRESS", ""),
        (50, stack, "UPDATE_ROLLBACK_COMPLETE", ""),
    ];
    let events = events.map(|(second, resource, status, reason)| {
        let event = StackEvent::new(resource, status, last_minute_of_2029 + stackhand::secs(second));
        event.with("ResourceStatusReason", reason).with("ClientRequestToken", "build-1234")
    });
    let body = describe_stack_events(id, &events, None);
    let missing = xml::error("ValidationError", "Stack does not exist");
    scripted_aws(move |call| match call.service() {
        "cloudformation" if call.body().contains("shop") => Reply::raw(200, &body),
        "cloudformation" => Reply::raw(400, &missing),
        _ => Reply::error("AccessDeniedException", "Not allowed."),
    })
}

/// Follows the update of the stack with this name.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn follow(
    stack: &str,
    on_news: impl FnMut(stackhand_wait::News<'_>),
) -> Result<stackhand_wait::Outcome, stackhand_wait::Error> {
    stackhand_wait::Wait::new(stack, stackhand_wait::Operation::Update).follow(&account(), on_news).await
}
