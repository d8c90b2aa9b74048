AWSTemplateFormatVersion: "2010-09-09"
Description: A custom resource whose function crashes on a create, before it answers.

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole

  Function:
    Type: AWS::Lambda::Function
    Properties:
      FunctionName: !Ref AWS::StackName
      Role: !GetAtt Role.Arn
      Runtime: python3.13
      Handler: index.handler
      Code:
        ZipFile: |
          def handler(event, context):
              return event["ResourceProperties"]["TableName"]

  Seed:
    Type: Custom::Seed
    Properties:
      ServiceToken: !GetAtt Function.Arn
      ServiceTimeout: 1
