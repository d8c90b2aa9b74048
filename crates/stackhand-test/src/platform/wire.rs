//! The platform's services, as the AWS SDK calls them.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::{
    Condition, RateLimit, Refusal, Row, Rules, StackEvents, TABLE, Table, describe_stack_events,
    xml,
};

/// How the names of the framework's rules and schedules begin.
const PREFIX: &str = "stackhand-";
const UNKNOWN: Refusal = Refusal::new("UnknownOperationException", "This is not served here.");

/// A request's body as an object, whether it came as JSON or as a form.
pub fn parse_request(body: &str) -> Value {
    let object = serde_json::from_str(body).ok().filter(Value::is_object);
    object.unwrap_or_else(|| form_urlencoded::parse(body.as_bytes()).collect())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn rule_name(request: &Value) -> &str {
    text(request.get("Rule").unwrap_or(&request["Name"]))
}

/// One account's wake-ups, table and stack events.
#[derive(Clone, Default)]
pub struct Platform {
    /// EventBridge rules and Scheduler schedules.
    pub rules: Rules,
    /// The DynamoDB table named [`TABLE`].
    pub table: Table,
    /// What CloudFormation has reported.
    pub events: StackEvents,
    /// The limit on calls to EventBridge, if it applies.
    pub rate_limit: Option<RateLimit>,
}

impl Platform {
    /// Whether a request names one of the framework's rules, its table or a stack that is known here.
    pub fn owns(&self, operation: &str, request: &Value) -> bool {
        match operation {
            "DescribeStackEvents" => self.events.of(text(&request["StackName"])).is_some(),
            _ => request["TableName"] == TABLE || rule_name(request).starts_with(PREFIX),
        }
    }

    /// Answers a call with an HTTP status and a body. Scheduler has a schedule's name in the path, so add
    /// that to `request` as `Name`.
    pub fn serve(&mut self, operation: &str, request: &Value, now: SystemTime) -> (u16, String) {
        let answer = match operation {
            "DescribeStackEvents" => return self.serve_events(request),
            _ if request.get("TableName").is_some() => self.serve_table(operation, request),
            _ if operation.ends_with("Schedule") => self.serve_schedules(operation, request, now),
            _ => self.serve_rules(operation, request, now),
        };
        let refusal = match answer {
            Ok(answer) => return (200, answer.to_string()),
            Err(refusal) => refusal,
        };
        let mut error = json!({"__type": refusal.code, "message": refusal.message});
        if refusal == Refusal::CONDITION_FAILED
            && request["ReturnValuesOnConditionCheckFailure"] == "ALL_OLD"
            && let Some(row) = self.table.get(text(&request["Item"]["id"]["S"]))
        {
            error["Item"] = row.to_item();
        }
        (400, error.to_string())
    }

    fn serve_rules(
        &mut self,
        operation: &str,
        request: &Value,
        now: SystemTime,
    ) -> Result<Value, Refusal> {
        let (rules, name) = (&mut self.rules, rule_name(request));
        if self.rate_limit.as_ref().is_some_and(|limit| !limit.admits(now)) {
            return Err(Refusal::new("ThrottlingException", "Rate exceeded"));
        }
        match operation {
            "PutRule" => rules.put_rule(name, now)?,
            "PutTargets" => items(&request["Targets"])
                .try_for_each(|it| rules.put_target(name, text(&it["Id"]), text(&it["Input"])))?,
            "ListTargetsByRule" => {
                let target = |(id, input)| json!({"Id": id, "Arn": "function", "Input": input});
                return Ok(
                    json!({"Targets": Value::from_iter(rules.targets(name)?.iter().map(target))}),
                );
            }
            "RemoveTargets" => {
                items(&request["Ids"]).try_for_each(|id| rules.remove_target(name, text(id)))?;
            }
            "DeleteRule" => rules.delete_rule(name)?,
            _ => return Err(UNKNOWN),
        }
        Ok(json!({}))
    }

    fn serve_schedules(
        &mut self,
        operation: &str,
        request: &Value,
        now: SystemTime,
    ) -> Result<Value, Refusal> {
        let (name, input) = (rule_name(request), text(&request["Target"]["Input"]));
        match operation {
            "CreateSchedule" => self.rules.create_schedule(name, input, now)?,
            "UpdateSchedule" => self.rules.update_schedule(name, input)?,
            "GetSchedule" => {
                let input = self.rules.targets(name)?.values().next();
                return Ok(
                    json!({"Target": {"Arn": "function", "RoleArn": "role", "Input": input}}),
                );
            }
            "DeleteSchedule" => self.rules.delete_schedule(name)?,
            _ => return Err(UNKNOWN),
        }
        Ok(json!({"ScheduleArn": name}))
    }

    fn serve_table(&mut self, operation: &str, request: &Value) -> Result<Value, Refusal> {
        match operation {
            _ if request["TableName"] != TABLE => Err(Refusal::NOT_FOUND),
            "GetItem" if request["ConsistentRead"] == true => {
                let row = self.table.get(text(&request["Key"]["id"]["S"]));
                Ok(row.map_or(json!({}), |row| json!({"Item": row.to_item()})))
            }
            "PutItem" => {
                self.table.put(Row::from_item(&request["Item"]), &conditions(request)?)?;
                Ok(json!({}))
            }
            _ => Err(UNKNOWN),
        }
    }

    fn serve_events(&self, request: &Value) -> (u16, String) {
        let (stack_id, token) = (text(&request["StackName"]), request["NextToken"].as_str());
        match self.events.of(stack_id) {
            Some(events) => (200, describe_stack_events(stack_id, events, token)),
            None => (400, xml::error("ValidationError", "The stack's events are not kept here.")),
        }
    }
}

fn conditions(request: &Value) -> Result<Vec<Condition<'_>>, Refusal> {
    let Some(expression) = request["ConditionExpression"].as_str() else { return Ok(Vec::new()) };
    let names_version = request["ExpressionAttributeNames"]["#version"] == "version";
    let conditions = expression.split(" OR ").map(|term| match term.strip_prefix("#version = ") {
        Some(value) if names_version => {
            request["ExpressionAttributeValues"][value]["S"].as_str().map(Condition::Version)
        }
        _ => (term == "attribute_not_exists(id)").then_some(Condition::Absent),
    });
    conditions.collect::<Option<_>>().ok_or(Refusal::invalid("Invalid ConditionExpression"))
}
