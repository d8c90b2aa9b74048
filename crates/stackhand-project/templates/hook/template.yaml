AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: The Lambda hook {{type_name}}, for every stack in this account and region.

Parameters:
  FailureMode:
    Description: WARN only reports a finding. FAIL stops the operation.
    Type: String
    AllowedValues: [WARN, FAIL]
    Default: WARN

Resources:
  Hook:
    Type: AWS::CloudFormation::LambdaHook
    Properties:
      Alias: {{type_name}}
      LambdaFunction: !GetAtt Function.Arn
      ExecutionRole: !GetAtt InvokeRole.Arn
      FailureMode: !Ref FailureMode
      HookStatus: ENABLED
      TargetOperations: [RESOURCE, CHANGE_SET, CLOUD_CONTROL]
      # The handler picks its types: TargetNames cannot name a change set.
      TargetFilters:
        Actions: [CREATE, UPDATE]
        InvocationPoints: [PRE_PROVISION]
      # So that a broken hook cannot block its own repair.
      StackFilters:
        FilteringCriteria: ALL
        StackNames:
          Exclude: [!Ref AWS::StackName]

  Function:
    Type: AWS::Serverless::Function
    Properties:
      # What `cargo lambda build --release` makes.
      CodeUri: target/lambda/{{crate}}
      Handler: bootstrap
      Runtime: provided.al2023
      Architectures: [x86_64]
      MemorySize: 256
      # What CloudFormation allows a hook's invocation.
      Timeout: 30
      Role: !GetAtt Role.Arn
      LoggingConfig:
        LogGroup: !Ref Logs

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
              # Add the handler's own calls here, and to the schema's permissions.
              - Sid: OwnLogs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt Logs.Arn

  InvokeRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: hooks.cloudformation.amazonaws.com
            Action: sts:AssumeRole
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId
      Policies:
        - PolicyName: Invoke
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt Function.Arn
