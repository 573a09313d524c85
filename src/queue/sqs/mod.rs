//! Jobs in a queue of Amazon SQS.

#[cfg_attr(not(feature = "sqs"), path = "no_api.rs")]
mod api;
mod broker;
mod model;
mod worker;

pub use self::broker::SqsBroker;
pub use self::model::Place;
pub use self::worker::SqsSource;
