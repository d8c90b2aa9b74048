import { CfnOutput, Duration, Stack, type StackProps, Tags } from "aws-cdk-lib";
import { SubnetType, Vpc } from "aws-cdk-lib/aws-ec2";
import { Cluster, ContainerImage } from "aws-cdk-lib/aws-ecs";
import { ApplicationLoadBalancedFargateService } from "aws-cdk-lib/aws-ecs-patterns";
import type { Construct } from "constructs";
import { Migration } from "./migration";

export interface ShopStackProps extends StackProps {
  /** An image that serves HTTP on port 80. */
  readonly image: string;
  /** The ARN of the ecs-task function. */
  readonly taskToken: string;
}

/** An ordinary load-balanced service with autoscaling, and a migration before it. */
export class ShopStack extends Stack {
  constructor(scope: Construct, id: string, props: ShopStackProps) {
    super(scope, id, props);
    const vpc = new Vpc(this, "Vpc", {
      maxAzs: 2,
      subnetConfiguration: [{ name: "Public", subnetType: SubnetType.PUBLIC }],
    });
    const subnets = vpc.selectSubnets({ subnetType: SubnetType.PUBLIC });
    const cluster = new Cluster(this, "Cluster", { vpc });

    const { service, targetGroup, taskDefinition } = new ApplicationLoadBalancedFargateService(this, "Web", {
      cluster,
      assignPublicIp: true,
      desiredCount: 2,
      minHealthyPercent: 100,
      taskImageOptions: { containerName: "web", image: ContainerImage.fromRegistry(props.image) },
    });
    // The default of five minutes would be added to every deployment.
    targetGroup.setAttribute("deregistration_delay.timeout_seconds", "30");
    service
      .autoScaleTaskCount({ minCapacity: 2, maxCapacity: 4 })
      .scaleOnCpuUtilization("Cpu", { targetUtilizationPercent: 60 });

    const container = taskDefinition.findContainer("web");
    if (container === undefined) {
      throw new Error("The task definition has no container named web.");
    }
    new Migration(this, "Migration", {
      serviceToken: props.taskToken,
      cluster,
      container,
      command: ["sh", "-c", "echo Put your migration here"],
      subnets,
      securityGroups: service.connections.securityGroups,
      timeout: Duration.minutes(15),
    }).runBefore(service);

    // Unlike a stack's own tags, these are written into the template, so they reach a Custom:: resource.
    Tags.of(this).add("app", "shop");
    new CfnOutput(this, "ServiceArn", { value: service.serviceArn });
    new CfnOutput(this, "ServiceName", { value: service.serviceName });
  }
}
