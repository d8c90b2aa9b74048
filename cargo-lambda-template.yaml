AWSTemplateFormatVersion: "2010-09-09"
Description: The role and the table of one ECS handler that `cargo lambda deploy` deploys.

Parameters:
  Handler:
    Description: The handler, which is also the function's name.
    Type: String
    AllowedValues: [ecs-service, ecs-cluster, ecs-task]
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

Mappings:
  # Scoped actions are allowed only in this account and region. IAM cannot narrow the others.
  Actions:
    ecs-service:
      Scoped: ["ecs:CreateService", "ecs:DeleteService", "ecs:DescribeCapacityProviders", "ecs:DescribeServiceDeployments",
        "ecs:DescribeServices", "ecs:DescribeTasks", "ecs:ListServiceDeployments", "ecs:StopServiceDeployment",
        "ecs:TagResource", "ecs:UntagResource", "ecs:UpdateService"]
      Unscoped: ["ecs:DescribeTaskDefinition", "ecs:ListServices", "ecs:ListTasks"]
    ecs-cluster:
      Scoped: ["autoscaling:SetInstanceProtection", "ecs:CreateCluster", "ecs:DeleteCluster",
        "ecs:DeregisterContainerInstance", "ecs:DescribeCapacityProviders", "ecs:DescribeClusters",
        "ecs:DescribeContainerInstances", "ecs:ListContainerInstances", "ecs:PutClusterCapacityProviders", "ecs:TagResource",
        "ecs:UntagResource", "ecs:UpdateCluster", "ecs:UpdateContainerInstancesState", "iam:CreateServiceLinkedRole"]
      Unscoped: ["autoscaling:DescribeAutoScalingInstances", "ecs:ListClusters", "ecs:ListServices", "ecs:ListTasks",
        "kms:DescribeKey"]
    ecs-task:
      Scoped: ["ecs:DescribeTasks", "ecs:RunTask"]
      Unscoped: ["ecs:DescribeTaskDefinition", "ecs:ListTasks"]

Conditions:
  IsTask: !Equals [!Ref Handler, ecs-task]
  StartsTasks: !Not [!Equals [!Ref Handler, ecs-cluster]]
  PassesRoles: !And [!Condition StartsTasks, !Not [!Equals [!Ref PassableRoles, none]]]
  ReadsLogs: !And [!Condition StartsTasks, !Not [!Equals [!Ref ReadableLogGroups, ""]]]

Resources:
  Role:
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
              - Effect: Allow
                Action: !FindInMap [Actions, !Ref Handler, Scoped]
                Resource:
                  - !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:*
                  - !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/aws-service-role/ecs.amazonaws.com/*
              - Effect: Allow
                Action: !FindInMap [Actions, !Ref Handler, Unscoped]
                Resource: "*"
              - !If
                - IsTask
                - Effect: Allow
                  Action: ecs:TagResource
                  Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task/*
                  Condition: {StringEquals: {"ecs:CreateAction": RunTask}}
                - !Ref AWS::NoValue
              - !If
                - IsTask
                - Effect: Allow
                  Action: ecs:StopTask
                  Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task/*
                  Condition: {"Null": {"aws:ResourceTag/stackhand:origin": "false"}}
                - !Ref AWS::NoValue
              - !If
                - PassesRoles
                - Effect: Allow
                  Action: iam:PassRole
                  Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${PassableRoles}
                  Condition: {StringEquals: {"iam:PassedToService": [ecs.amazonaws.com, ecs-tasks.amazonaws.com]}}
                - !Ref AWS::NoValue
              - !If
                - ReadsLogs
                - Effect: Allow
                  Action: logs:GetLogEvents
                  Resource: !Sub arn:${AWS::Partition}:logs:*:${AWS::AccountId}:log-group:${ReadableLogGroups}:log-stream:*
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: ["events:DeleteRule", "events:ListTargetsByRule", "events:PutRule", "events:PutTargets", "events:RemoveTargets"]
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/stackhand-*
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/${Handler}:*

  # It holds the properties of each request under way, so only the function may read or write it.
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
                  aws:PrincipalArn: [!GetAtt Role.Arn]

  # Apart from the role, which the table refers to.
  HistoryPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: History
      Roles: [!Ref Role]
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

Outputs:
  Role:
    Description: For --role.
    Value: !GetAtt Role.Arn
  Table:
    Description: For STACKHAND_TABLE.
    Value: !Ref Table
