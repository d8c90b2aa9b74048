AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: The function behind {{custom_type}}.

Resources:
  Function:
    Type: AWS::Serverless::Function
    DependsOn: HistoryPolicy
    Properties:
      # What `cargo lambda build --release` makes.
      CodeUri: target/lambda/{{crate}}
      Handler: bootstrap
      Runtime: provided.al2023
      Architectures: [x86_64]
      MemorySize: 256
      Timeout: 120
      Role: !GetAtt Role.Arn
      LoggingConfig:
        LogGroup: !Ref Logs
      Environment:
        Variables:
          STACKHAND_TABLE: !Ref Table

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 30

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
              # The handler's own calls. Keep them in step with the schema's permissions.
              - Sid: Resource
                Effect: Allow
                Action:
                  - logs:CreateLogGroup
                  - logs:DeleteLogGroup
                  - logs:DeleteRetentionPolicy
                  - logs:DescribeLogGroups
                  - logs:ListTagsForResource
                  - logs:PutRetentionPolicy
                  - logs:TagResource
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:*
              # Each request has a rule, which wakes the function until it is answered.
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
                Resource: !GetAtt Logs.Arn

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

  WakeUpPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Function
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/stackhand-*

Outputs:
  ServiceToken:
    Description: The ServiceToken of a {{custom_type}}.
    Value: !GetAtt Function.Arn
    Export:
      Name: !Sub ${AWS::StackName}-ServiceToken
