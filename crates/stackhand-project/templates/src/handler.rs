//! Manages a CloudWatch Logs log group. Replace its calls with your own.
//!
//! Each method runs again from its first line in every invocation. Finished steps return what they
//! returned before, so whatever touches the outside world belongs in a step.

use std::time::{Duration, UNIX_EPOCH};

use aws_sdk_cloudwatchlogs::{Client, types::LogGroup};
use stackhand::{
    Check, Code, Error, New, Op, Page, Request, Resource, Result, Stamped, mins, secs,
};
use stackhand_lambda::SdkConfig;

type Model = crate::model::{{model}};

const LONGEST_NAME: usize = 128;

pub struct Handler {
    logs: Client,
}

impl Resource for Handler {
    type Model = Model;
    const SCHEMA: &'static str = include_str!("../{{slug}}.json");
    const CREATE_ROLLS_BACK: bool = false;

    async fn create(&self, op: Op<New>, want: Model) -> Result<Model> {
        let request = op.request();
        let name = want.name.clone();
        let name = name.unwrap_or_else(|| request.generate_name(LONGEST_NAME));
        op.call("create", |_| self.create_group(&request, &name))
            .await?;
        // From here on CloudFormation knows the group, and deletes it if the create fails.
        self.configure(op.identify(&name), want).await
    }

    async fn update(&self, op: Op, _previous: Option<Model>, want: Model) -> Result<Model> {
        self.configure(op, want).await
    }

    async fn delete(&self, op: Op, _last: Option<Model>) -> Result<()> {
        let name = op.id().to_owned();
        // Stored first, so that a delete which is repeated after a crash is not NotFound.
        op.checkpoint("exists", || async { self.get(&name).await.map(drop) })
            .await?;
        op.call("delete", |_| self.delete_group(&name)).await?;
        let gone = || async {
            Ok(match self.find(&name).await? {
                Some(_) => Check::pending("the log group is still listed"),
                // A stale read would miss the group too.
                None => Check::ready(()).confirmed_for(secs(2)),
            })
        };
        op.stabilize("gone", gone).every(secs(2)).await
    }

    /// Lets the framework delete a group whose create CloudFormation has cancelled.
    async fn find_stamped(&self, request: &Request, want: Model) -> Result<Vec<Stamped>> {
        let prefix = want.name;
        let prefix = prefix.unwrap_or_else(|| request.name_prefix(LONGEST_NAME));
        let call = self.logs.describe_log_groups();
        let pages = call.log_group_name_prefix(prefix).into_paginator();
        let mut found = Vec::new();
        for group in pages.items().send().try_collect().await? {
            let name = group.log_group_name.unwrap_or_default();
            let millis = group.creation_time.unwrap_or_default().unsigned_abs();
            if let Some(stamp) = self.stamp_on(request, &name).await? {
                let created_at = UNIX_EPOCH + Duration::from_millis(millis);
                found.push(Stamped::new(name, &stamp, created_at));
            }
        }
        Ok(found)
    }

    async fn read(&self, _request: &Request, name: &str) -> Result<Model> {
        self.get(name).await
    }

    async fn list(
        &self,
        _request: &Request,
        _filter: Option<Model>,
        token: Option<&str>,
    ) -> Result<Page<Model>> {
        let call = self.logs.describe_log_groups();
        let page = call.set_next_token(token.map(String::from)).send().await?;
        let models = page.log_groups().iter().map(to_model).collect();
        Ok(Page::new(models, page.next_token))
    }
}

impl Handler {
    /// Called for each event, with that event's credentials.
    pub fn new(aws: &SdkConfig) -> Self {
        let logs = Client::new(aws);
        Self { logs }
    }

    /// Applies the settings, and succeeds only once the service shows them.
    async fn configure(&self, op: Op, mut want: Model) -> Result<Model> {
        let name = op.id().to_owned();
        op.call("retention", |_| self.set_retention(&name, &want))
            .await?;
        let shown = || async {
            Ok(match self.find(&name).await? {
                None => Check::pending("the log group is not listed yet"),
                Some(live) if live.retention_in_days != want.retention_in_days => {
                    Check::pending("the retention has not changed yet")
                }
                Some(live) => Check::ready(live.arn),
            })
        };
        let wait = op.stabilize("shown", shown).every(secs(2));
        want.arn = wait.timeout(mins(5)).await?;
        Ok(want)
    }

    /// A call can run twice, so it must tell its own first try from another owner's group.
    async fn create_group(&self, request: &Request, name: &str) -> Result<()> {
        let stamp = request.stamp();
        let call = self.logs.create_log_group().log_group_name(name);
        let error = match call.tags(Stamped::TAG, &stamp).send().await {
            Ok(_) => return Ok(()),
            Err(error) => Error::from(error),
        };
        if error.code() != Code::AlreadyExists {
            return Err(error);
        }
        let ours = self.stamp_on(request, name).await? == Some(stamp);
        if ours { Ok(()) } else { Err(error) }
    }

    async fn stamp_on(&self, request: &Request, name: &str) -> Result<Option<String>> {
        let (partition, region) = (request.partition(), request.region());
        let account = request.account();
        let arn = format!("arn:{partition}:logs:{region}:{account}:log-group:{name}");
        let call = self.logs.list_tags_for_resource().resource_arn(arn);
        let mut tags = call.send().await?.tags.unwrap_or_default();
        Ok(tags.remove(Stamped::TAG))
    }

    async fn set_retention(&self, name: &str, want: &Model) -> Result<()> {
        if let Some(days) = want.retention_in_days {
            let call = self.logs.put_retention_policy().log_group_name(name);
            // The schema has already limited the value.
            call.retention_in_days(days as i32).send().await?;
        } else {
            let call = self.logs.delete_retention_policy().log_group_name(name);
            call.send().await?;
        }
        Ok(())
    }

    async fn delete_group(&self, name: &str) -> Result<()> {
        let call = self.logs.delete_log_group().log_group_name(name);
        match call.send().await.map_err(Error::from) {
            Err(error) if error.code() != Code::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    async fn get(&self, name: &str) -> Result<Model> {
        let missing = || Error::new(Code::NotFound, format!("There is no log group {name}."));
        self.find(name).await?.ok_or_else(missing)
    }

    /// Groups are listed by name, so an exact match is on the first page.
    async fn find(&self, name: &str) -> Result<Option<Model>> {
        let call = self.logs.describe_log_groups().log_group_name_prefix(name);
        let page = call.send().await?;
        let mut models = page.log_groups().iter().map(to_model);
        Ok(models.find(|model| model.name.as_deref() == Some(name)))
    }
}

fn to_model(group: &LogGroup) -> Model {
    Model {
        arn: group.arn.clone(),
        name: group.log_group_name.clone(),
        retention_in_days: group.retention_in_days.map(i64::from),
    }
}
