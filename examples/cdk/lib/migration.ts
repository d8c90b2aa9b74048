import { CustomResource, type Duration } from "aws-cdk-lib";
import type { ISecurityGroup, SelectedSubnets } from "aws-cdk-lib/aws-ec2";
import type { BaseService, ContainerDefinition, ICluster } from "aws-cdk-lib/aws-ecs";
import { Construct } from "constructs";

export interface MigrationProps {
  /** The ARN of the ecs-task function. */
  readonly serviceToken: string;
  readonly cluster: ICluster;
  /** The migration runs again whenever this container's task definition changes. */
  readonly container: ContainerDefinition;
  readonly command: string[];
  readonly subnets: SelectedSubnets;
  readonly securityGroups: ISecurityGroup[];
  /** How many of a failed task's last log lines go into the stack's event. */
  readonly logLines?: number;
  /** How long the task may run. */
  readonly timeout?: Duration;
  /** How long it may wait for room in the cluster. */
  readonly capacityTimeout?: Duration;
}

/** A Custom::EcsTask: one Fargate task that must succeed before the stack goes on. */
export class Migration extends Construct {
  private readonly resource: CustomResource;

  constructor(scope: Construct, id: string, props: MigrationProps) {
    super(scope, id);
    const { container, subnets, securityGroups } = props;
    this.resource = new CustomResource(this, "Resource", {
      resourceType: "Custom::EcsTask",
      serviceToken: props.serviceToken,
      properties: {
        Cluster: props.cluster.clusterName,
        TaskDefinition: container.taskDefinition.taskDefinitionArn,
        LaunchType: "FARGATE",
        NetworkConfiguration: {
          AwsvpcConfiguration: {
            Subnets: subnets.subnetIds,
            SecurityGroups: securityGroups.map((group) => group.securityGroupId),
            AssignPublicIp: subnets.hasPublic ? "ENABLED" : "DISABLED",
          },
        },
        Overrides: { ContainerOverrides: [{ Name: container.containerName, Command: props.command }] },
        LogLines: props.logLines,
        TimeoutSeconds: props.timeout?.toSeconds(),
        CapacityTimeoutSeconds: props.capacityTimeout?.toSeconds(),
      },
    });
    // No property refers to the roles' policies, the groups' rules or the routes, but the task needs them.
    this.resource.node.addDependency(
      container.taskDefinition,
      ...securityGroups,
      subnets.internetConnectivityEstablished,
    );
  }

  /** Holds the service's deployment back until the migration has succeeded. */
  runBefore(service: BaseService): void {
    // Not the whole construct: it holds the security group, which the migration may share.
    service.node.findChild("Service").node.addDependency(this.resource);
  }
}
