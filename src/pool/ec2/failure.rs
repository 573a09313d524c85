//! What EC2's error codes mean for a run, and which calls are tried again.

use std::time::Duration;

use backon::ExponentialBuilder;

use crate::sys::exit::Exit;

/// Jittered, so that the run's processes do not all come back at once.
pub const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_millis(3200))
    .with_max_times(23)
    .with_jitter();
const UNANSWERED_TRIES: u32 = 3;
/// Beside the many codes that start with `Insufficient`.
const SHORTAGES: [&str; 7] = [
    "UnfulfillableCapacity",
    "InstanceLimitExceeded",
    "VcpuLimitExceeded",
    "VolumeLimitExceeded",
    "MaxSpotInstanceCountExceeded",
    "SpotMaxPriceTooLow",
    // The type is not offered in the zone.
    "Unsupported",
];
const THROTTLING: [&str; 4] = ["RequestLimitExceeded", "EC2ThrottledException", "Throttling", "ThrottlingException"];
const BAD_CREDENTIALS: [&str; 6] =
    [NO_CREDENTIALS, "AuthFailure", "ExpiredToken", "RequestExpired", "InvalidClientTokenId", "SignatureDoesNotMatch"];
/// Our own code for a request that could not be signed.
pub const NO_CREDENTIALS: &str = "NoCredentials";

#[derive(Clone, Debug)]
pub struct Failure {
    pub action: &'static str,
    /// Empty if EC2 did not answer.
    pub code: String,
    pub message: String,
    /// The request may have had its effect all the same.
    pub in_doubt: bool,
}

impl Failure {
    pub fn is_shortage(&self) -> bool {
        self.code.starts_with("Insufficient") || SHORTAGES.contains(&self.code.as_str())
    }

    pub fn is_throttling(&self) -> bool {
        THROTTLING.contains(&self.code.as_str())
    }

    pub fn is_not_found(&self) -> bool {
        self.code.ends_with(".NotFound")
    }

    /// Whether EC2 never weighed the request itself, so that the failure says nothing about it.
    pub fn is_general(&self) -> bool {
        self.in_doubt || self.is_throttling() || BAD_CREDENTIALS.contains(&self.code.as_str())
    }

    /// Whether a repeated launch request can be refused like this although an earlier try has launched instances.
    pub fn may_hide_a_launch(&self) -> bool {
        self.code.starts_with("Idempotent") || self.code == "UnauthorizedOperation"
    }

    pub fn describe(&self) -> String {
        let Self { action, code, message, .. } = self;
        match code.as_str() {
            "" => format!("EC2 did not answer {action}: {message}"),
            NO_CREDENTIALS => format!(
                "no AWS credentials could be loaded; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
                 or log in again ({message})"
            ),
            // EC2 says the same of an image that the account may not use.
            "AuthFailure" if *action == "RunInstances" => format!("EC2 refused {action} with {code}: {message}"),
            "RequestExpired" => {
                format!("the AWS credentials are expired, or this machine's clock is wrong ({code}: {message})")
            }
            _ if BAD_CREDENTIALS.contains(&code.as_str()) => {
                format!("the AWS credentials are expired or wrong; renew them ({code}: {message})")
            }
            "UnauthorizedOperation" => format!("the AWS credentials do not allow ec2:{action} ({message})"),
            _ => format!("EC2 refused {action} with {code}: {message}"),
        }
    }
}

impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        Exit::Environment.because(failure.describe())
    }
}

/// Says, after each failure of one call, whether to try it again.
pub fn worth_retrying() -> impl FnMut(&Failure) -> bool {
    let mut unanswered = 0;
    move |failure| {
        unanswered += u32::from(failure.in_doubt);
        (failure.in_doubt || failure.is_throttling()) && unanswered < UNANSWERED_TRIES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// EC2 sends these with a status of 500 or 503, which otherwise leaves a launch in doubt.
    #[test]
    fn shortages_and_throttling_are_told_from_server_errors() {
        let kind = |code: &str| {
            let failure =
                Failure { action: "RunInstances", code: code.into(), message: String::new(), in_doubt: false };
            (failure.is_shortage(), failure.is_throttling())
        };
        for code in ["InsufficientInstanceCapacity", "InsufficientAddressCapacity", "InsufficientVolumeCapacity"] {
            assert_eq!(kind(code), (true, false), "{code}");
        }
        assert_eq!(["RequestLimitExceeded", "EC2ThrottledException"].map(kind), [(false, true); 2]);
        assert_eq!(
            ["InternalError", "InternalFailure", "ServiceUnavailable", "Unavailable"].map(kind),
            [(false, false); 4]
        );
    }
}
