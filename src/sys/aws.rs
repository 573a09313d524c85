//! What the clients of AWS's services share.

use std::error::Error;
use std::time::Duration;

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{Region, SdkConfig};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(30);

/// Without a `region`, that of the environment or the profile.
pub async fn configure(region: Option<&str>, profile: Option<&str>) -> SdkConfig {
    let timeouts = TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).operation_timeout(TIMEOUT);
    let region = region.map(|region| Region::new(region.to_owned()));
    let mut loader = aws_config::from_env().timeout_config(timeouts.build());
    if let Some(region) = region.clone() {
        loader = loader.region(region);
    }
    if let Some(profile) = profile {
        // The SDK's chain would prefer keys in the environment, which may be another account's.
        let place = ProviderConfig::without_region().with_region(region);
        let credentials = ProfileFileCredentialsProvider::builder().configure(&place).profile_name(profile);
        loader = loader.profile_name(profile).credentials_provider(credentials.build());
    }
    loader.load().await
}

/// The root cause of a request that got no answer, and whether credentials were what it lacked.
pub fn explain(error: &(dyn Error + 'static)) -> (String, bool) {
    let causes: Vec<String> =
        std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect();
    let is_unsigned = causes.iter().any(|cause| cause.contains("credential") || cause.contains("identity"));
    let words: Vec<&str> = causes.last().into_iter().flat_map(|cause| cause.split_whitespace()).collect();
    // What follows is a page on the places that were tried.
    (words.join(" ").split(" Attempted:").next().unwrap_or_default().to_owned(), is_unsigned)
}
