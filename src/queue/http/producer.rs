//! The work producer: `GET /QUEUE/FIRST_ID/COUNT/SLEEP` puts jobs on the broker, once however often it is asked.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::routing::get;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::Mutex;

use crate::engine::model::{JobId, Span};
use crate::engine::workload::MAX_JOBS;
use crate::plan::queue::queue_name_flaw;
use crate::queue::amqp::{Endpoint, NoSuchQueue, Publisher, Tally, persistent};
use crate::queue::message::{JobMessage, MessageFormat};

/// A retry comes within minutes, so only the latest requests are remembered.
const REMEMBERED: usize = 100_000;

type Reply = (StatusCode, String);

#[derive(Default)]
struct Requests {
    tallies: HashMap<String, Arc<Mutex<Tally>>>,
    oldest_first: VecDeque<String>,
}

struct Producer {
    publisher: Publisher,
    requests: Mutex<Requests>,
}

/// What epumgmt's driver adds to the original route.
#[derive(Deserialize)]
struct Origin {
    run: Option<String>,
    replay: Option<u32>,
    work: Option<Span>,
}

/// Checks the broker, then serves until `stop`.
pub async fn serve(broker: &Endpoint, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<()> {
    let publisher = Publisher::new(broker);
    publisher.connect().await?;
    let routes = Router::new()
        .route("/{queue}/{first}/{count}/{sleep}", get(submit).head(StatusCode::METHOD_NOT_ALLOWED))
        .fallback((StatusCode::BAD_REQUEST, "the route is GET /QUEUE/FIRST_ID/COUNT/SLEEP\n"))
        .with_state(Arc::new(Producer { publisher, requests: Mutex::default() }));
    tokio::select! {
        served = axum::serve(listener, routes) => Ok(served?),
        () = stop => Ok(()),
    }
}

async fn submit(
    State(producer): State<Arc<Producer>>,
    Path((queue, first, count, sleep)): Path<(String, u64, u64, String)>,
    Query(origin): Query<Origin>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<String, Reply> {
    let refuse = |cause: String| (StatusCode::BAD_REQUEST, cause + "\n");
    // Any web page can make a browser send a GET, even to loopback.
    if headers.get("sec-fetch-site").is_some_and(|site| site != "none") {
        return Err((StatusCode::FORBIDDEN, "web pages may not submit jobs\n".to_owned()));
    }
    let sleep: Span = sleep.parse().map_err(refuse)?;
    queue_name_flaw(&queue).map_or(Ok(()), |cause| Err(refuse(cause)))?;
    if count > MAX_JOBS || first.checked_add(count).is_none() {
        return Err(refuse(format!("the limit is {MAX_JOBS} jobs")));
    }
    let (run, replay, work) =
        (origin.run.unwrap_or_default(), origin.replay.unwrap_or(1), origin.work.unwrap_or(sleep));
    let like = JobMessage { run, replay, job: JobId(first), sleep, work };
    let tally = producer.requests.lock().await.tally_of(uri.to_string());
    // A task of its own, so that a client that hangs up leaves no half-counted batch.
    let published = tokio::spawn(async move {
        let job = |index: usize| JobMessage { job: JobId(first + index as u64), ..like.clone() };
        let body = |index: usize| Ok((MessageFormat::Epumgmt.write(&job(index))?, persistent()));
        producer.publisher.publish(&queue, count as usize, body, &mut *tally.lock().await).await
    });
    match published.await.map_err(anyhow::Error::from).flatten() {
        Ok(()) => Ok(format!("{count} jobs accepted\n")),
        Err(error) if error.is::<NoSuchQueue>() => Err((StatusCode::NOT_FOUND, format!("{error}\n"))),
        Err(error) => Err((StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}\n"))),
    }
}

impl Requests {
    fn tally_of(&mut self, request: String) -> Arc<Mutex<Tally>> {
        if self.oldest_first.len() > REMEMBERED
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.tallies.remove(&oldest);
        }
        let tally = self.tallies.entry(request).or_insert_with_key(|request| {
            self.oldest_first.push_back(request.clone());
            Arc::default()
        });
        tally.clone()
    }
}
