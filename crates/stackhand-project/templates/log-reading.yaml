Parameters:
  ReadableLogGroups:
    Description: The log groups that the handlers may read, such as /ecs/*. Empty allows none.
    Type: String
    Default: ""
    AllowedPattern: "[!-~]*"

Conditions:
  ReadsLogs: !Not [!Equals [!Ref ReadableLogGroups, ""]]

Resources:
  LogReadingPolicy:
    Type: AWS::IAM::Policy
    Condition: ReadsLogs
    Properties:
      PolicyName: LogReading
      Roles: [!Ref ExecutionRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: logs:GetLogEvents
            Resource: !Sub arn:${AWS::Partition}:logs:*:${AWS::AccountId}:log-group:${ReadableLogGroups}:log-stream:*
