//! The calls to EC2. No other file knows the SDK.

use std::error::Error;

use anyhow::Result;
use aws_config::retry::RetryConfig;
use aws_sdk_ec2::Client;
use aws_sdk_ec2::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_ec2::types::{
    Filter, IamInstanceProfileSpecification, Instance, InstanceMarketOptionsRequest, MarketType, ResourceType,
    ShutdownBehavior, SpotInstanceType, SpotMarketOptions, Tag, TagSpecification, Volume,
};
use backon::Retryable;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::failure::{BACKOFF, Failure, NO_CREDENTIALS, worth_retrying};
use super::launch_intents::Intent;
use super::model::{Resource, Tags};
use crate::plan::pool::Market;
use crate::plan::pool::ec2::Ec2Plan;
use crate::sys::aws;

const PAGE: i32 = 500;

pub struct Api(Client);

fn failure<E: ProvideErrorMetadata + Error + 'static>(action: &'static str, error: &SdkError<E>) -> Failure {
    if let Some(code) = error.code() {
        let message = error.message().unwrap_or_default().to_owned();
        let refusal = Failure { action, code: code.to_owned(), message, in_doubt: false };
        let is_server_error = code.starts_with("RequestTimeout")
            || error.raw_response().is_some_and(|response| response.status().is_server_error());
        return Failure { in_doubt: is_server_error && !refusal.is_shortage() && !refusal.is_throttling(), ..refusal };
    }
    let (message, lacks_credentials) = aws::explain(error);
    let is_unsigned = error.raw_response().is_none() && lacks_credentials;
    Failure { action, code: if is_unsigned { NO_CREDENTIALS } else { "" }.to_owned(), message, in_doubt: !is_unsigned }
}

/// Repeats a call that was throttled, or may not have arrived.
async fn persist<T, E: ProvideErrorMetadata + Error + 'static, F: Future<Output = Result<T, SdkError<E>>>>(
    action: &'static str,
    call: impl Fn() -> F,
) -> Result<T, Failure> {
    let attempt = || async { Box::pin(call()).await.map_err(|error| failure(action, &error)) };
    attempt.retry(BACKOFF).when(worth_retrying()).await
}

fn tags(tags: &[Tag]) -> Tags {
    tags.iter().filter_map(|tag| Some((tag.key()?.to_owned(), tag.value()?.to_owned()))).collect()
}

fn instance(instance: &Instance) -> Option<Resource> {
    let given = |text: Option<&str>| text.filter(|text| !text.is_empty()).map(str::to_owned);
    Some(Resource {
        id: instance.instance_id()?.to_owned(),
        state: instance.state().and_then(|state| state.name()).map_or("pending", |name| name.as_str()).to_owned(),
        tags: tags(instance.tags()),
        public_ip: given(instance.public_ip_address()),
        private_ip: given(instance.private_ip_address()),
        reason: given(instance.state_reason().and_then(|reason| reason.message())),
    })
}

fn volume(volume: &Volume) -> Option<Resource> {
    let state = volume.state().map_or("creating", |state| state.as_str()).to_owned();
    Some(Resource { id: volume.volume_id()?.to_owned(), state, tags: tags(volume.tags()), ..Resource::default() })
}

fn tag_filter(key: &str, value: Option<&str>) -> Filter {
    match value {
        Some(value) => Filter::builder().name(format!("tag:{key}")).values(value).build(),
        None => Filter::builder().name("tag-key").values(key).build(),
    }
}

impl Api {
    /// Sends nothing yet.
    pub async fn connect(region: &str, profile: Option<&str>) -> Result<Self> {
        let shared = aws::configure(Some(region), profile).await;
        // The SDK's retries would hide whether a launch is in doubt.
        let config = aws_sdk_ec2::config::Builder::from(&shared).retry_config(RetryConfig::disabled());
        Ok(Self(Client::from_conf(config.build())))
    }

    /// EC2 may grant fewer instances than the intent asks for, but at least one. Unlike the other calls it is tried
    /// once, since each try must be in the launch intents.
    pub async fn run_instances(
        &self,
        plan: &Ec2Plan,
        intent: &Intent,
        tags: &Tags,
        user_data: &str,
    ) -> Result<Vec<String>, Failure> {
        let tags: Vec<Tag> = tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect();
        let tagged = |kind| TagSpecification::builder().resource_type(kind).set_tags(Some(tags.clone())).build();
        let profile = plan.instance_profile.as_ref().map(|profile| {
            let named = IamInstanceProfileSpecification::builder();
            if profile.starts_with("arn:") { named.arn(profile) } else { named.name(profile) }.build()
        });
        // A persistent request would replace the instances that teardown ends.
        let once = SpotMarketOptions::builder().spot_instance_type(SpotInstanceType::OneTime).build();
        let spot = InstanceMarketOptionsRequest::builder().market_type(MarketType::Spot).spot_options(once).build();
        let request = (self.0.run_instances().client_token(&intent.token).min_count(1).max_count(intent.count as i32))
            .image_id(&plan.image)
            .instance_type(intent.instance_type.as_str().into())
            .set_subnet_id(plan.subnet.clone())
            .set_security_group_ids(Some(plan.security_groups.0.clone()).filter(|groups| !groups.is_empty()))
            .set_key_name(plan.key.clone())
            .set_iam_instance_profile(profile)
            .set_instance_market_options((plan.market == Market::Spot).then_some(spot))
            .instance_initiated_shutdown_behavior(ShutdownBehavior::Terminate)
            .user_data(BASE64_STANDARD.encode(user_data))
            .tag_specifications(tagged(ResourceType::Instance))
            .tag_specifications(tagged(ResourceType::Volume));
        let answer = Box::pin(request.send()).await.map_err(|error| failure("RunInstances", &error))?;
        Ok(answer.instances().iter().filter_map(|granted| granted.instance_id().map(str::to_owned)).collect())
    }

    /// Those with this tag, and this value if one is given. Terminated ones stay for about an hour.
    pub async fn instances(&self, key: &str, value: Option<&str>) -> Result<Vec<Resource>, Failure> {
        let mut request = self.0.describe_instances().filters(tag_filter(key, value)).max_results(PAGE);
        let mut found = Vec::new();
        loop {
            let page = persist("DescribeInstances", || request.clone().send()).await?;
            found.extend(page.reservations().iter().flat_map(|launch| launch.instances()).filter_map(instance));
            let Some(token) = page.next_token().filter(|token| !token.is_empty()) else { return Ok(found) };
            request = request.next_token(token);
        }
    }

    pub async fn volumes(&self, key: &str, value: Option<&str>) -> Result<Vec<Resource>, Failure> {
        let mut request = self.0.describe_volumes().filters(tag_filter(key, value)).max_results(PAGE);
        let mut found = Vec::new();
        loop {
            let page = persist("DescribeVolumes", || request.clone().send()).await?;
            found.extend(page.volumes().iter().filter_map(volume));
            let Some(token) = page.next_token().filter(|token| !token.is_empty()) else { return Ok(found) };
            request = request.next_token(token);
        }
    }

    /// Without the operating system's shutdown, which would let a worker finish its jobs.
    pub async fn terminate(&self, ids: &[String]) -> Result<(), Failure> {
        let request = self.0.terminate_instances().set_instance_ids(Some(ids.to_vec())).skip_os_shutdown(true);
        persist("TerminateInstances", || request.clone().send()).await.map(drop)
    }

    pub async fn delete_volume(&self, id: &str) -> Result<(), Failure> {
        persist("DeleteVolume", || self.0.delete_volume().volume_id(id).send()).await.map(drop)
    }

    /// The owners of the default security groups. EC2 has no plainer way to say whose account this is.
    pub async fn accounts(&self) -> Result<Vec<String>, Failure> {
        let default = Filter::builder().name("group-name").values("default").build();
        let request = self.0.describe_security_groups().filters(default).max_results(PAGE);
        let page = persist("DescribeSecurityGroups", || request.clone().send()).await?;
        Ok(page.security_groups().iter().filter_map(|group| group.owner_id().map(str::to_owned)).collect())
    }
}
