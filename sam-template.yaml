AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: >-
  The functions behind Custom::EcsService, Custom::EcsCluster and Custom::EcsTask. Deploy one stack of
  it in each account and region.

Parameters:
  LogRetentionDays:
    Description: How long the functions' logs are kept.
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
  PassableRoles:
    Description: >-
      The path and name of the roles that a service or a task may use, such as apps/*, or none.
      Whoever can invoke the service's or the task's function can run tasks as any of them.
    Type: String
    AllowedPattern: "[!-~]+"
  ReadableLogGroups:
    Description: >-
      The log groups from which LogLines may quote, such as /ecs/*. Whoever can see a stack's events
      then sees those lines. Empty allows none.
    Type: String
    Default: ""
    AllowedPattern: "[!-~]*"
  WakeUps:
    Description: >-
      What resumes an operation. For EventBridge Scheduler, build the functions with
      `--features stackhand-lambda/scheduler`.
    Type: String
    Default: rules
    AllowedValues: [rules, scheduler]

Conditions:
  PassesRoles: !Not [!Equals [!Ref PassableRoles, none]]
  ReadsLogs: !Not [!Equals [!Ref ReadableLogGroups, ""]]
  UsesScheduler: !Equals [!Ref WakeUps, scheduler]

Globals:
  Function:
    Handler: bootstrap
    Runtime: provided.al2023
    Architectures: [x86_64]
    MemorySize: 256
    # The handler polls in process while it has time, so that a verdict does not wait for a wake-up.
    Timeout: 900
    Environment:
      Variables:
        STACKHAND_TABLE: !Ref Table
        STACKHAND_SCHEDULER_ROLE_ARN: !If [UsesScheduler, !GetAtt SchedulerRole.Arn, ""]

Resources:
  # It holds the properties of each request under way, so only the functions may read or write it.
  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      KeySchema:
        - AttributeName: id
          KeyType: HASH
      AttributeDefinitions:
        - AttributeName: id
          AttributeType: S
      TimeToLiveSpecification:
        Enabled: true
        AttributeName: expires
      ResourcePolicy:
        PolicyDocument:
          Version: "2012-10-17"
          Statement:
            # Not dynamodb:*, which would lock CloudFormation out too.
            - Sid: NobodyElse
              Effect: Deny
              Principal: "*"
              Action:
                - dynamodb:BatchGetItem
                - dynamodb:BatchWriteItem
                - dynamodb:ConditionCheckItem
                - dynamodb:DeleteItem
                - dynamodb:GetItem
                - dynamodb:PartiQLDelete
                - dynamodb:PartiQLInsert
                - dynamodb:PartiQLSelect
                - dynamodb:PartiQLUpdate
                - dynamodb:PutItem
                - dynamodb:Query
                - dynamodb:Scan
                - dynamodb:UpdateItem
              Resource: "*"
              Condition:
                ArnNotEquals:
                  aws:PrincipalArn: [!GetAtt ServiceRole.Arn, !GetAtt ClusterRole.Arn, !GetAtt TaskRole.Arn]

  # Apart from the roles, which the table refers to.
  HistoryPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: History
      Roles: [!Ref ServiceRole, !Ref ClusterRole, !Ref TaskRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: Table
            Effect: Allow
            Action:
              - dynamodb:GetItem
              - dynamodb:PutItem
            Resource: !GetAtt Table.Arn
          # They show whether CloudFormation took a create's answer.
          - Sid: StackEvents
            Effect: Allow
            Action: cloudformation:DescribeStackEvents
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*

  ServiceFunction:
    Type: AWS::Serverless::Function
    DependsOn: HistoryPolicy
    Properties:
      Description: Serves Custom::EcsService.
      CodeUri: target/lambda/ecs-service
      Role: !GetAtt ServiceRole.Arn
      LoggingConfig:
        LogGroup: !Ref ServiceLogs

  ServiceLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # One statement for all rules: one for each would fill the function's policy.
  ServiceWakeUpPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ServiceFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/stackhand-*

  ServiceRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      Policies:
        - PolicyName: Handler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Services
                Effect: Allow
                Action:
                  - ecs:CreateService
                  - ecs:DeleteService
                  - ecs:DescribeServices
                  - ecs:ListServiceDeployments
                  - ecs:TagResource
                  - ecs:UntagResource
                  - ecs:UpdateService
                Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:service/*
              - Sid: Deployments
                Effect: Allow
                Action:
                  - ecs:DescribeServiceDeployments
                  - ecs:StopServiceDeployment
                Resource:
                  - !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:service/*
                  - !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:service-deployment/*
              - Sid: FailureCauses
                Effect: Allow
                Action:
                  - ecs:DescribeCapacityProviders
                  - ecs:DescribeTasks
                Resource:
                  - !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:capacity-provider/*
                  - !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task/*
              # IAM cannot narrow these reads to a task definition or a service.
              - Sid: UnscopedReads
                Effect: Allow
                Action:
                  - ecs:DescribeTaskDefinition
                  - ecs:ListServices
                  - ecs:ListTasks
                Resource: "*"
              - !If
                - PassesRoles
                - Sid: PassRolesToEcs
                  Effect: Allow
                  Action: iam:PassRole
                  Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${PassableRoles}
                  Condition:
                    StringEquals:
                      iam:PassedToService:
                        - ecs.amazonaws.com
                        - ecs-tasks.amazonaws.com
                - !Ref AWS::NoValue
              - Sid: WakeUps
                Effect: Allow
                Action:
                  - events:DeleteRule
                  - events:ListTargetsByRule
                  - events:PutRule
                  - events:PutTargets
                  - events:RemoveTargets
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/stackhand-*
              - Sid: OwnLogs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt ServiceLogs.Arn

  ContainerLogsPolicy:
    Type: AWS::IAM::Policy
    Condition: ReadsLogs
    Properties:
      PolicyName: ContainerLogs
      Roles: [!Ref ServiceRole, !Ref TaskRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: logs:GetLogEvents
            Resource: !Sub arn:${AWS::Partition}:logs:*:${AWS::AccountId}:log-group:${ReadableLogGroups}:log-stream:*

  ClusterFunction:
    Type: AWS::Serverless::Function
    DependsOn: HistoryPolicy
    Properties:
      Description: Serves Custom::EcsCluster.
      CodeUri: target/lambda/ecs-cluster
      Role: !GetAtt ClusterRole.Arn
      LoggingConfig:
        LogGroup: !Ref ClusterLogs

  ClusterLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  ClusterWakeUpPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ClusterFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/stackhand-*

  ClusterRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      Policies:
        - PolicyName: Handler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Clusters
                Effect: Allow
                Action:
                  - ecs:CreateCluster
                  - ecs:DeleteCluster
                  - ecs:DeregisterContainerInstance
                  - ecs:DescribeClusters
                  - ecs:ListContainerInstances
                  - ecs:TagResource
                  - ecs:UntagResource
                  - ecs:UpdateCluster
                Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:cluster/*
              - Sid: Capacity
                Effect: Allow
                Action:
                  - ecs:DescribeCapacityProviders
                  - ecs:DescribeContainerInstances
                  - ecs:PutClusterCapacityProviders
                  - ecs:UpdateContainerInstancesState
                Resource:
                  - !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:capacity-provider/*
                  - !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:cluster/*
                  - !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:container-instance/*
              - Sid: ScaleInProtection
                Effect: Allow
                Action: autoscaling:SetInstanceProtection
                Resource: !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*
              # IAM cannot narrow these reads to a group or a cluster's ARN.
              - Sid: UnscopedReads
                Effect: Allow
                Action:
                  - autoscaling:DescribeAutoScalingInstances
                  - ecs:ListClusters
                  - ecs:ListServices
                  - ecs:ListTasks
                Resource: "*"
              # ECS makes its service-linked role, as the caller, with an account's first cluster.
              - Sid: ServiceLinkedRole
                Effect: Allow
                Action: iam:CreateServiceLinkedRole
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/aws-service-role/ecs.amazonaws.com/*
                Condition:
                  StringEquals:
                    iam:AWSServiceName: ecs.amazonaws.com
              # ECS looks up the keys of ManagedStorageConfiguration as the caller.
              - Sid: StorageKeys
                Effect: Allow
                Action: kms:DescribeKey
                Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
              - Sid: WakeUps
                Effect: Allow
                Action:
                  - events:DeleteRule
                  - events:ListTargetsByRule
                  - events:PutRule
                  - events:PutTargets
                  - events:RemoveTargets
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/stackhand-*
              - Sid: OwnLogs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt ClusterLogs.Arn

  TaskFunction:
    Type: AWS::Serverless::Function
    DependsOn: HistoryPolicy
    Properties:
      Description: Serves Custom::EcsTask.
      CodeUri: target/lambda/ecs-task
      Role: !GetAtt TaskRole.Arn
      LoggingConfig:
        LogGroup: !Ref TaskLogs

  TaskLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  TaskWakeUpPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref TaskFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/stackhand-*

  TaskRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      Policies:
        - PolicyName: Handler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Run
                Effect: Allow
                Action: ecs:RunTask
                Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task-definition/*
              - Sid: TagOnlyWhatItRuns
                Effect: Allow
                Action: ecs:TagResource
                Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task/*
                Condition:
                  StringEquals:
                    ecs:CreateAction: RunTask
              - Sid: Watch
                Effect: Allow
                Action: ecs:DescribeTasks
                Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task/*
              - Sid: StopOnlyWhatItRan
                Effect: Allow
                Action: ecs:StopTask
                Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task/*
                Condition:
                  "Null":
                    aws:ResourceTag/stackhand:origin: "false"
              # IAM cannot narrow these reads to a task definition or a task.
              - Sid: UnscopedReads
                Effect: Allow
                Action:
                  - ecs:DescribeTaskDefinition
                  - ecs:ListTasks
                Resource: "*"
              - !If
                - PassesRoles
                - Sid: PassRolesToEcs
                  Effect: Allow
                  Action: iam:PassRole
                  Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${PassableRoles}
                  Condition:
                    StringEquals:
                      iam:PassedToService:
                        - ecs.amazonaws.com
                        - ecs-tasks.amazonaws.com
                - !Ref AWS::NoValue
              - Sid: WakeUps
                Effect: Allow
                Action:
                  - events:DeleteRule
                  - events:ListTargetsByRule
                  - events:PutRule
                  - events:PutTargets
                  - events:RemoveTargets
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/stackhand-*
              - Sid: OwnLogs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt TaskLogs.Arn

  SchedulerRole:
    Type: AWS::IAM::Role
    Condition: UsesScheduler
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: scheduler.amazonaws.com
            Action: sts:AssumeRole
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId

  # Apart from its role, which the functions refer to.
  SchedulerInvokePolicy:
    Type: AWS::IAM::Policy
    Condition: UsesScheduler
    Properties:
      PolicyName: Invoke
      Roles: [!Ref SchedulerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: [!GetAtt ServiceFunction.Arn, !GetAtt ClusterFunction.Arn, !GetAtt TaskFunction.Arn]

  SchedulesPolicy:
    Type: AWS::IAM::Policy
    Condition: UsesScheduler
    Properties:
      PolicyName: Schedules
      Roles: [!Ref ServiceRole, !Ref ClusterRole, !Ref TaskRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - scheduler:CreateSchedule
              - scheduler:DeleteSchedule
              - scheduler:GetSchedule
              - scheduler:UpdateSchedule
            Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/default/stackhand-*
          - Effect: Allow
            Action: iam:PassRole
            Resource: !GetAtt SchedulerRole.Arn
            Condition:
              StringEquals:
                iam:PassedToService: scheduler.amazonaws.com

Outputs:
  EcsServiceToken:
    Description: The ServiceToken of a Custom::EcsService.
    Value: !GetAtt ServiceFunction.Arn
    Export:
      Name: !Sub ${AWS::StackName}-EcsServiceToken
  EcsClusterToken:
    Description: The ServiceToken of a Custom::EcsCluster.
    Value: !GetAtt ClusterFunction.Arn
    Export:
      Name: !Sub ${AWS::StackName}-EcsClusterToken
  EcsTaskToken:
    Description: The ServiceToken of a Custom::EcsTask.
    Value: !GetAtt TaskFunction.Arn
    Export:
      Name: !Sub ${AWS::StackName}-EcsTaskToken
