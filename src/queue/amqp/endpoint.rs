//! Where a broker is, how to reach it, and the names that a run uses on it.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lapin::options::{
    BasicGetOptions, BasicNackOptions, BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions,
    QueueDeleteOptions,
};
use lapin::protocol::{AMQPErrorKind, AMQPHardError, AMQPSoftError};
use lapin::tcp::{AMQPUriTcpExt, OwnedTLSConfig};
use lapin::types::{AMQPValue, FieldTable};
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{BasicProperties, Channel, Connection, ConnectionProperties, ErrorKind};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::engine::model::Span;
use crate::sys::exit::Exit;
use crate::sys::secret::SecretUrl;

pub const DEFAULT_URL: &str = "amqp://guest:guest@127.0.0.1:5672/%2f";
/// Every broker has it, so no exchange has to be made or removed.
pub const BROADCAST_EXCHANGE: &str = "amq.direct";
/// A routing key that no queue has, as names that start with `amq.` are the broker's own.
const NOBODY: &str = "amq.epumgmt-probe";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// How long the broker has to answer anything but a publish, which it may hold back on purpose.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const HANG_UPS: [io::ErrorKind; 4] = [
    io::ErrorKind::ConnectionReset,
    io::ErrorKind::ConnectionAborted,
    io::ErrorKind::BrokenPipe,
    io::ErrorKind::UnexpectedEof,
];

pub fn read_authorities(path: &Path) -> Result<String> {
    let pem = crate::sys::textfile::read(path, 4)?;
    if !pem.contains("BEGIN CERTIFICATE") {
        return Err(Exit::Input.because(format!("{} holds no PEM certificate", path.display())));
    }
    Ok(pem)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Endpoint {
    pub url: SecretUrl,
    /// Certificate authorities to trust beside the system's, as PEM.
    pub authorities: Option<String>,
    pub heartbeat: Span,
    /// The queue of jobs. The run's other names on the broker start with it.
    pub queue: String,
    /// A proxy to connect to instead. The certificate must still be that of the URL's host.
    #[serde(skip)]
    pub via: Option<SocketAddr>,
}

impl Endpoint {
    pub fn events_queue(&self) -> String {
        format!("{}.events", self.queue)
    }

    pub fn rejects_queue(&self) -> String {
        format!("{}.rejected", self.queue)
    }

    /// Those that may be someone else's, or get someone else's messages.
    pub fn message_queues(&self) -> [String; 3] {
        [self.events_queue(), self.rejects_queue(), self.queue.clone()]
    }

    pub fn claim_queue(&self) -> String {
        format!("{}.epumgmt-claim", self.queue)
    }

    /// Workers take jobs only while it exists. It stays empty: they consume from it to be told of its end.
    pub fn gate_queue(&self) -> String {
        format!("{}.epumgmt-gate", self.queue)
    }

    /// For requests that a healthy broker answers at once.
    pub async fn promptly<T, E: Into<anyhow::Error>>(&self, request: impl Future<Output = Result<T, E>>) -> Result<T> {
        let Ok(answer) = tokio::time::timeout(ANSWER_TIMEOUT, request).await else {
            return Err(Exit::Environment.because(format!("the broker at {} gave no answer", self.url)));
        };
        answer.map_err(|error| self.blame(error.into()))
    }

    /// The client library's errors name neither the broker nor what they mean.
    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        let Some(cause) = error.downcast_ref::<lapin::Error>() else { return error };
        let url = &self.url;
        Exit::Environment.because(match cause.kind() {
            ErrorKind::ProtocolError(refusal) if is_soft(cause, AMQPSoftError::ACCESSREFUSED) => {
                format!("the user lacks a permission on the broker at {url}: {}", refusal.get_message())
            }
            ErrorKind::ProtocolError(refusal) if cause.is_amqp_soft_error() => {
                format!("the broker at {url} refused a request: {}", refusal.get_message())
            }
            ErrorKind::ParsingError(_) => format!(
                "a message on the broker at {url} cannot be read, as when its correlation id is not text; take it out \
                 of its queue with another client"
            ),
            _ => format!("the connection to the broker at {url} was lost ({cause})"),
        })
    }

    async fn connect(&self, heartbeat: Span) -> Result<Connection> {
        let mut uri: AMQPUri = self.url.expose().parse().map_err(|_| {
            // The parser's own message may quote the password.
            let is_for_amqp = ["amqp://", "amqps://"].iter().any(|scheme| self.url.expose().starts_with(scheme));
            let fix = match is_for_amqp && self.url.has_password() {
                true => "percent-encode the password's punctuation",
                false => "write one such as amqp://USER:PASSWORD@HOST:5672",
            };
            Exit::Usage.because(format!("{} is not an AMQP URL; {fix}", self.url))
        })?;
        uri.query.heartbeat.get_or_insert(heartbeat.seconds() as u16);
        if uri.vhost.is_empty() {
            uri.vhost = "/".to_owned();
        }
        let tls = OwnedTLSConfig { identity: None, cert_chain: self.authorities.clone() };
        let via = self.via;
        let connection = Connection::connector(
            uri,
            lapin::runtime::default_runtime()?,
            async move |uri, runtime| {
                let mut route = AMQPUri { scheme: AMQPScheme::AMQP, ..uri.clone() };
                if let Some(via) = via {
                    (route.authority.host, route.authority.port) = (via.ip().to_string(), via.port());
                }
                let stream = route.connect_async(&runtime).await?;
                Ok(match uri.scheme {
                    AMQPScheme::AMQP => stream,
                    AMQPScheme::AMQPS => stream.into_tls(&uri.authority.host, tls.as_ref()).await?,
                })
            },
            ConnectionProperties::default(),
        );
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, connection).await {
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
        ErrorKind::IOError(cause) if cause.kind() == io::ErrorKind::ConnectionRefused => {
            "connection refused; is a broker running there?".to_owned()
        }
        _ if error.to_string().contains("UnknownIssuer") => {
            "its certificate is from an unknown authority; give that authority's PEM file as the plan's queue.ca_file, or \
             to `worker` and `work-producer` as --ca-file".to_owned()
        }
        ErrorKind::IOError(cause) if HANG_UPS.contains(&cause.kind()) => format!(
            "it closed the connection ({cause}); it may be starting or stopping, or the port may not be one for this \
             URL's scheme"
        ),
        ErrorKind::IOError(cause) => cause.to_string(),
        _ => error.to_string(),
    }
}

/// The arguments for a queue of this type.
pub fn of_type(name: &str) -> FieldTable {
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), AMQPValue::LongString(name.into()));
    arguments
}

pub fn is_soft(error: &lapin::Error, kind: AMQPSoftError) -> bool {
    matches!(error.kind(), ErrorKind::ProtocolError(refusal) if *refusal.kind() == AMQPErrorKind::Soft(kind))
}

/// A channel with publisher confirms, on a connection of its own, which is opened again whenever it is found closed.
/// A broker that is short of memory stops reading from connections that publish, so publishing and asking never
/// share a link.
pub struct Link {
    pub broker: Endpoint,
    heartbeat: Mutex<Span>,
    open: Mutex<Option<(Connection, Channel)>>,
}

impl Link {
    pub fn new(broker: &Endpoint) -> Self {
        Self { broker: broker.clone(), heartbeat: broker.heartbeat.into(), open: Mutex::default() }
    }

    /// A heartbeat is agreed on when a connection opens, so another one drops the present connection.
    pub async fn set_heartbeat(&self, heartbeat: Span) {
        let before = std::mem::replace(&mut *self.heartbeat.lock().await, heartbeat);
        if before != heartbeat {
            self.open.lock().await.take();
        }
    }

    pub async fn channel(&self) -> Result<Channel> {
        let mut open = self.open.lock().await;
        let connection = match open.take().filter(|(connection, _)| connection.status().connected()) {
            Some(link) if link.1.status().connected() => return Ok(open.insert(link).1.clone()),
            Some((connection, _)) => connection,
            None => self.broker.connect(*self.heartbeat.lock().await).await?,
        };
        let opened = self.broker.promptly(async {
            let channel = connection.create_channel().await?;
            channel.confirm_select(ConfirmSelectOptions::default()).await.map(|()| channel)
        });
        let channel = opened.await?;
        Ok(open.insert((connection, channel)).1.clone())
    }

    /// Whether the broker has stopped reading from it, for want of memory or disk. It tells only those who publish.
    pub fn is_blocked(&self) -> bool {
        let open = self.open.try_lock();
        let status = open.as_deref().ok().and_then(Option::as_ref).map(|(connection, _)| connection.status());
        status.is_some_and(|status| status.connected() && status.blocked())
    }

    /// Another channel on the same connection, which a refusal on the first leaves open.
    pub async fn side_channel(&self) -> Result<Channel> {
        self.channel().await?;
        let open = self.open.lock().await;
        self.broker.promptly(open.as_ref().context("the connection was lost")?.0.create_channel()).await
    }

    /// Sends a message to nobody through each exchange, so that a missing permission shows now.
    pub async fn try_publishing(&self) -> Result<()> {
        for exchange in ["", BROADCAST_EXCHANGE] {
            self.publish_unless_blocked(exchange, NOBODY, b"", BasicProperties::default()).await?;
        }
        Ok(())
    }

    /// Waits for the confirm, unless the broker blocks publishers.
    pub async fn publish_unless_blocked(
        &self,
        exchange: &str,
        key: &str,
        body: &[u8],
        properties: BasicProperties,
    ) -> Result<()> {
        let channel = self.channel().await?;
        let publish = async {
            let options = BasicPublishOptions::default();
            channel.basic_publish(exchange.into(), key.into(), options, body, properties).await?.await.map(drop)
        };
        let blocked = async {
            while !self.is_blocked() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::select! {
            published = self.broker.promptly(publish) => published,
            () = blocked => Ok(()),
        }
    }

    /// `None` if there is no such queue, in which case the broker closes the channel. Counts of 0 prove nothing: a
    /// quorum queue gives them whenever its leader is missing or slow.
    pub async fn look_up(&self, name: &str) -> Result<Option<lapin::Queue>> {
        let request = async {
            let options = QueueDeclareOptions::default().passive();
            match self.channel().await?.queue_declare(name.into(), options, FieldTable::default()).await {
                Err(error) if is_soft(&error, AMQPSoftError::NOTFOUND) => Ok(None),
                other => anyhow::Ok(Some(other?)),
            }
        };
        self.broker.promptly(request).await
    }

    /// Asks the queue itself whether a message waits. One that does is delivered and put back, so ask rarely.
    pub async fn is_empty(&self, name: &str) -> Result<bool> {
        let channel = self.side_channel().await?;
        let request = async {
            let Some(message) = channel.basic_get(name.into(), BasicGetOptions::default()).await? else {
                return Ok(true);
            };
            message.nack(BasicNackOptions { requeue: true, multiple: false }).await.map(|_| false)
        };
        self.broker.promptly(request).await.with_context(|| format!("queue `{name}` does not answer"))
    }

    /// On a connection of its own, which a queue without a leader may stall or break.
    pub async fn prove_empty(broker: &Endpoint, name: &str) -> Result<()> {
        ensure!(Self::new(broker).is_empty(name).await?, "queue `{name}` holds messages that it did not count");
        Ok(())
    }

    /// For a request that the broker may refuse for its arguments or conditions, which gives `None`.
    pub async fn unless_refused<T>(&self, request: impl Future<Output = lapin::Result<T>>) -> Result<Option<T>> {
        let request = async {
            match request.await {
                Err(error) if is_soft(&error, AMQPSoftError::PRECONDITIONFAILED) => Ok(None),
                other => other.map(Some),
            }
        };
        self.broker.promptly(request).await
    }

    /// With whatever is in it.
    pub async fn delete(&self, name: &str) -> Result<()> {
        let channel = self.channel().await?;
        self.broker.promptly(channel.queue_delete(name.into(), QueueDeleteOptions::default())).await.map(drop)
    }
}
