// The app that scripts/end-to-end deploys under `stackhand guard`. It has none of our resources.
import { App, Stack, aws_ec2 as ec2, aws_ecs as ecs } from "aws-cdk-lib";

const app = new App();

for (const name of ["web", "worker"]) {
  const stack = new Stack(app, name, { stackName: `${app.node.getContext("run")}-${name}` });
  const vpc = new ec2.Vpc(stack, "Vpc", { maxAzs: 1, natGateways: 0 });
  const cluster = new ecs.Cluster(stack, "Cluster", { vpc, clusterName: stack.stackName });
  const taskDefinition = new ecs.FargateTaskDefinition(stack, "Task", { family: stack.stackName });
  taskDefinition.addContainer("web", {
    image: ecs.ContainerImage.fromRegistry("public.ecr.aws/docker/library/busybox:stable"),
    command: ["sh", "-c", app.node.tryGetContext(name) ?? "sleep 86400"],
  });
  new ecs.FargateService(stack, "Service", {
    cluster,
    taskDefinition,
    desiredCount: 2,
    assignPublicIp: true,
    minHealthyPercent: 100,
  });
}
