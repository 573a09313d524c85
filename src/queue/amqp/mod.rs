//! Jobs, events and heartbeats through an AMQP 0-9-1 broker such as RabbitMQ.

mod broadcast;
mod broker;
mod celery;
mod claim;
mod clearing;
mod collector;
mod consumer;
mod endpoint;
mod evidence;
mod foreign;
mod listener;
mod outbox;
mod publisher;
mod reporter;
mod tenant;
mod topology;
mod users_broker;

pub use self::broker::AmqpBroker;
pub use self::celery::AmqpWire;
pub use self::consumer::AmqpConsumer;
pub use self::endpoint::{DEFAULT_URL, Endpoint, read_authorities};
pub use self::evidence::AmqpEvidence;
pub use self::publisher::{NoSuchQueue, Publisher, Tally, persistent};
pub use self::tenant::{Consumers, Settings, Tenant};
pub use self::users_broker::UsersBroker;
