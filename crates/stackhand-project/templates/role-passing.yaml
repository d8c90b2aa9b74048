Parameters:
  PassableRoles:
    Description: The path and name of the roles that the handlers may pass, such as apps/*, or none.
    Type: String
    AllowedPattern: "[!-~]+"

Conditions:
  PassesRoles: !Not [!Equals [!Ref PassableRoles, none]]

Resources:
  RolePassingPolicy:
    Type: AWS::IAM::Policy
    Condition: PassesRoles
    Properties:
      PolicyName: RolePassing
      Roles: [!Ref ExecutionRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: iam:PassRole
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${PassableRoles}
