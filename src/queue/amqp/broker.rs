//! Where a broker is, how to reach it, and the names that a run uses on it.

use std::time::Duration;

use anyhow::Result;
use lapin::options::{ConfirmSelectOptions, QueueDeclareOptions};
use lapin::protocol::{AMQPErrorKind, AMQPHardError, AMQPSoftError};
use lapin::tcp::OwnedTLSConfig;
use lapin::types::FieldTable;
use lapin::uri::AMQPUri;
use lapin::{Channel, Connection, DefaultConnectionBuilder, ErrorKind};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::exit::Exit;
use crate::model::Span;
use crate::secret::SecretUrl;

pub const DEFAULT_URL: &str = "amqp://guest:guest@127.0.0.1:5672/%2f";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// How long the broker has to answer anything but a publish, which it may hold back on purpose.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Broker {
    pub url: SecretUrl,
    /// Certificate authorities to trust beside the system's, as PEM.
    pub authorities: Option<String>,
    pub heartbeat: Span,
    /// The queue of jobs. The run's other names on the broker start with it.
    pub queue: String,
}

impl Broker {
    pub fn events_queue(&self) -> String {
        format!("{}.events", self.queue)
    }

    pub fn rejects_queue(&self) -> String {
        format!("{}.rejected", self.queue)
    }

    async fn connect(&self) -> Result<Connection> {
        let mut uri: AMQPUri = self.url.expose().parse().map_err(|_| {
            // The parser's own message may quote the password.
            Exit::Usage.because(format!("{} is not an AMQP URL; percent-encode the password's punctuation", self.url))
        })?;
        uri.query.heartbeat.get_or_insert(self.heartbeat.seconds() as u16);
        if uri.vhost.is_empty() {
            uri.vhost = "/".to_owned();
        }
        let tls = OwnedTLSConfig { identity: None, cert_chain: self.authorities.clone() };
        let builder = DefaultConnectionBuilder::new()?.with_uri(uri).with_tls_config(tls);
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, builder.connect()).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => explain(&error),
            Err(_) => format!("it gave no answer in {} s", CONNECT_TIMEOUT.as_secs()),
        };
        Err(Exit::Environment.because(format!("cannot connect to the broker at {}: {cause}", self.url)))
    }
}

fn explain(error: &lapin::Error) -> String {
    match error.kind() {
        _ if is_soft(error, AMQPSoftError::ACCESSREFUSED) => "it refused the user name or password".to_owned(),
        ErrorKind::ProtocolError(refusal) if *refusal.kind() == AMQPErrorKind::Hard(AMQPHardError::NOTALLOWED) => {
            format!("it refused the virtual host ({})", refusal.get_message())
        }
        ErrorKind::IOError(cause) if cause.kind() == std::io::ErrorKind::ConnectionRefused => {
            "connection refused; is a broker running there?".to_owned()
        }
        _ if error.to_string().contains("UnknownIssuer") => {
            "its certificate is from an unknown authority; give that authority's PEM file as ca_file".to_owned()
        }
        _ => error.to_string(),
    }
}

pub fn is_soft(error: &lapin::Error, kind: AMQPSoftError) -> bool {
    matches!(error.kind(), ErrorKind::ProtocolError(refusal) if *refusal.kind() == AMQPErrorKind::Soft(kind))
}

/// A channel with publisher confirms, on a connection of its own, which is opened again whenever it is found closed.
/// A broker that is short of memory stops reading from connections that publish, so publishing and asking never
/// share a link.
pub struct Link {
    broker: Broker,
    open: Mutex<Option<(Connection, Channel)>>,
}

impl Link {
    pub fn new(broker: &Broker) -> Self {
        Self { broker: broker.clone(), open: Mutex::default() }
    }

    pub async fn channel(&self) -> Result<Channel> {
        let mut open = self.open.lock().await;
        let connection = match open.take().filter(|(connection, _)| connection.status().connected()) {
            Some(link) if link.1.status().connected() => return Ok(open.insert(link).1.clone()),
            Some((connection, _)) => connection,
            None => self.broker.connect().await?,
        };
        let channel = connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(open.insert((connection, channel)).1.clone())
    }

    /// `None` if there is no such queue, in which case the broker closes the channel.
    pub async fn look_up(&self, name: &str) -> Result<Option<lapin::Queue>> {
        promptly(async {
            let options = QueueDeclareOptions::default().passive();
            match self.channel().await?.queue_declare(name.into(), options, FieldTable::default()).await {
                Err(error) if is_soft(&error, AMQPSoftError::NOTFOUND) => Ok(None),
                other => anyhow::Ok(Some(other?)),
            }
        })
        .await
    }
}

/// For requests that a healthy broker answers at once.
pub async fn promptly<T, E: Into<anyhow::Error>>(request: impl Future<Output = Result<T, E>>) -> Result<T> {
    let answer = tokio::time::timeout(ANSWER_TIMEOUT, request).await;
    answer.map_err(|_| Exit::Environment.because("the broker gave no answer"))?.map_err(Into::into)
}
