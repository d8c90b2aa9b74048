//! A function that serves a hook.

use std::sync::Arc;

use aws_types::SdkConfig;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use stackhand::hook::{Finding, Hook, Target};
use stackhand::host::{Event, HookEvent, HookHost, HookSchema, Invocation};
use stackhand::{Code, Error, Op, Result};

use crate::function::{Function, HookServer, Settings, report};
use crate::logs::Capture;
use crate::types::{Type, Types};
use crate::{aws, presigned, provider_logs};

type Findings = BoxFuture<'static, Result<Vec<Finding>>>;

struct Server {
    schema: Result<HookSchema>,
    check: Box<dyn Fn(SdkConfig, Op, Target) -> Findings + Send + Sync>,
}

impl Function {
    /// A function that serves a hook, and refuses to be a `Custom::` resource.
    pub fn of_hook<H: Hook>(
        make: impl Fn(&SdkConfig) -> H + Send + Sync + 'static,
        aws: &SdkConfig,
        settings: Settings,
    ) -> Self {
        let make = Arc::new(make);
        let check = move |aws: SdkConfig, op, target| {
            let make = make.clone();
            async move { make(&aws).check(op, target).await }.boxed()
        };
        let refusal = "This function is a hook, so it cannot be a resource's ServiceToken. \
                       Activate it with an AWS::CloudFormation::LambdaHook.";
        let types = Types(vec![Type::refusing(Error::new(Code::InvalidRequest, refusal))]);
        let mut function = Self::of_types(types, aws, settings);
        let server = Server { schema: HookSchema::parse(H::SCHEMA), check: Box::new(check) };
        function.hook = Some(Box::new(server));
        function
    }
}

impl HookServer for Server {
    fn answer<'a>(
        &'a self,
        function: &'a Function,
        event: &'a str,
        invocation: &'a Invocation,
        capture: &'a Capture,
    ) -> BoxFuture<'a, Option<Value>> {
        Box::pin(async move {
            // Its stack would wait an hour, since it never sees what a function returns.
            if matches!(Event::parse(event), Ok(Event::Custom(_))) {
                return None;
            }
            let own = &function.aws;
            let event = HookEvent::parse(event, own.region().map_or("", AsRef::as_ref));
            let config = |credentials| aws::for_event(own, &event.access, credentials);
            let aws = match event.is_lambda_hook {
                true => own.clone(),
                false => config(event.access.caller.as_ref()),
            };
            let host = Host { server: self, aws, allows_http: function.settings.allows_http };
            let answer = event.handle(&self.schema, &host, invocation).await;

            if let Some(credentials) = &event.access.provider {
                let provider = config(Some(credentials));
                let logs = provider_logs::deliver(&provider, &event.access, capture.take());
                report(invocation, logs.boxed()).await;
            }
            Some(answer)
        })
    }
}

struct Host<'a> {
    server: &'a Server,
    /// With the credentials for this event.
    aws: SdkConfig,
    allows_http: bool,
}

impl HookHost for Host<'_> {
    fn check(&self, op: Op, target: Target) -> Findings {
        (self.server.check)(self.aws.clone(), op, target)
    }

    fn allows_http(&self) -> bool {
        self.allows_http
    }

    fn download<'a>(&'a self, url: &'a str, limit: usize) -> BoxFuture<'a, Result<Vec<u8>>> {
        Box::pin(presigned::download(&self.aws, url, limit))
    }
}
