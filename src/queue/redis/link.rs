//! A connection to Redis, which is opened again after it has failed.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use redis::aio::MultiplexedConnection;
use redis::io::AsyncDNSResolver;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ErrorKind, FromRedisValue, Pipeline, RedisError, RedisFuture, RedisResult,
};
use tokio::sync::Mutex;

use crate::queue::sender::Outage;
use crate::sys::exit::Exit;
use crate::sys::secret::SecretUrl;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Link {
    url: SecretUrl,
    via: Option<SocketAddr>,
    open: Mutex<Option<MultiplexedConnection>>,
}

/// Takes every name for this address, so that a certificate is still held to the URL's host.
struct Via(SocketAddr);

impl AsyncDNSResolver for Via {
    fn resolve<'a, 'b: 'a>(
        &'a self,
        _: &'b str,
        _: u16,
    ) -> RedisFuture<'a, Box<dyn Iterator<Item = SocketAddr> + Send + 'a>> {
        Box::pin(async { Ok(Box::new(std::iter::once(self.0)) as Box<_>) })
    }
}

impl Link {
    pub fn new(url: &SecretUrl) -> Self {
        Self::through(url, None)
    }

    /// `via` is a proxy to connect to instead.
    pub fn through(url: &SecretUrl, via: Option<SocketAddr>) -> Self {
        Self { url: url.clone(), via, open: Mutex::default() }
    }

    pub fn client(&self) -> Result<Client> {
        // The parser's own message may quote the password.
        Client::open(self.url.expose()).map_err(|_| {
            Exit::Usage.because(format!(
                "{} is not a Redis URL such as redis://:PASSWORD@HOST:6379/0; percent-encode a password's punctuation",
                self.url
            ))
        })
    }

    pub fn blame(&self, error: RedisError) -> anyhow::Error {
        let (url, code) = (&self.url, error.code().unwrap_or_default());
        let cause = match () {
            () if error.kind() == ErrorKind::AuthenticationFailed || code == "WRONGPASS" => {
                "it refused the user name or password".to_owned()
            }
            () if code == "NOAUTH" => "it wants a password; write redis://:PASSWORD@HOST".to_owned(),
            () if error.is_connection_refusal() => "connection refused; is Redis running there?".to_owned(),
            () if error.is_timeout() => "it gave no answer".to_owned(),
            () => error.to_string(),
        };
        let told = Exit::Environment.because(format!("cannot use Redis at {url}: {cause}"));
        if error.is_io_error() || error.is_connection_dropped() || code == "LOADING" {
            told.context(Outage)
        } else {
            told
        }
    }

    async fn request<T>(&self, send: impl AsyncFnOnce(&mut MultiplexedConnection) -> RedisResult<T>) -> Result<T> {
        let mut connection = match &mut *self.open.lock().await {
            Some(connection) => connection.clone(),
            none => {
                let config = AsyncConnectionConfig::new()
                    .set_connection_timeout(Some(CONNECT_TIMEOUT))
                    .set_response_timeout(Some(ANSWER_TIMEOUT));
                let config = self.via.into_iter().fold(config, |config, via| config.set_dns_resolver(Via(via)));
                let opened = self.client()?.get_multiplexed_async_connection_with_config(&config).await;
                none.insert(opened.map_err(|error| self.blame(error))?).clone()
            }
        };
        let answer = send(&mut connection).await;
        if answer.as_ref().is_err_and(|error| error.is_io_error() || error.is_unrecoverable_error()) {
            *self.open.lock().await = None;
        }
        answer.map_err(|error| self.blame(error))
    }

    pub async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        self.request(async |connection| command.query_async(connection).await).await
    }

    pub async fn ask_all<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<T> {
        self.request(async |connection| commands.query_async(connection).await).await
    }
}
