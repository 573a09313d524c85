//! Serves the pages and the metrics. Nothing here changes anything.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::Mutex;

use super::{Made, Site, needs_accounting};
use crate::engine::model::{Span, Time};
use crate::monitor::sampler::Newest;
use crate::monitor::snapshot::Snapshot;
use crate::report::monitor::pages::{Page, When};
use crate::report::monitor::{metrics, pages};
use crate::sys::clock;

/// However often a report is asked for, the database is asked no more often than this.
const REPORT_KEPT: Span = Span::secs(20 * 60);

struct Server {
    site: Site,
    newest: Newest,
    interval: Span,
    on_loopback: bool,
    /// Each report's page, and when it was finished.
    reports: Mutex<BTreeMap<String, (Made, Time)>>,
    /// One page is drawn at a time.
    drawing: Mutex<()>,
}

impl Server {
    /// Whether a report that was finished then will do for a visitor who asked at `asked`.
    fn will_do(&self, made: &Made, finished: Time, asked: Time) -> bool {
        let is_mended = made.failure.is_some() || (made.lacks_nodes && self.newest.get().nodes.is_some());
        // Those who waited for a failure share it. Whoever comes later gets another try.
        asked <= finished || (!is_mended && asked - finished < REPORT_KEPT)
    }

    async fn page(self: Arc<Self>, page: Page) -> Result<String> {
        let asked = clock::now();
        if !needs_accounting(page) {
            let _turn = self.drawing.lock().await;
            let now = clock::now();
            let snapshot = Snapshot::of(&self.newest.get(), self.interval, now);
            return Ok(self.site.make(page, When::Now(now), Some(snapshot)).await?.html);
        }
        let mut reports = self.reports.lock().await;
        if let Some((made, _)) = reports.get(&page.file()).filter(|(made, at)| self.will_do(made, *at, asked)) {
            return Ok(made.html.clone());
        }
        let made = self.site.make(page, When::Now(clock::now()), None).await?;
        let html = made.html.clone();
        reports.insert(page.file(), (made, clock::now()));
        Ok(html)
    }
}

/// Another site can point a name of its own at loopback, and so read these pages through a visitor's browser.
fn is_local_name(headers: &HeaderMap) -> bool {
    let Some(host) = headers.get(header::HOST) else { return true };
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
    })
}

async fn answer(State(server): State<Arc<Server>>, uri: Uri, headers: HeaderMap) -> Response {
    if server.on_loopback && !is_local_name(&headers) {
        return (StatusCode::FORBIDDEN, "On loopback, ask for this page at localhost or 127.0.0.1.\n").into_response();
    }
    let page = match uri.path().trim_start_matches('/') {
        "metrics" => {
            let text = metrics::text(&server.newest.get());
            return text
                .map_or_else(failed, |text| ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response());
        }
        "" | "index.html" => Some(server.site.index(clock::now())),
        file => server.site.pages().into_iter().find(|page| page.file() == file),
    };
    let Some(page) = page else { return (StatusCode::NOT_FOUND, "There is no such page.\n").into_response() };
    // As a task of its own it outlives a visitor who gives up, so a reload does not start a second query.
    match tokio::spawn(server.clone().page(page)).await.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(html) => Html(html).into_response(),
        Err(error) => pages::failure(&server.site.frame(page), &error)
            .map_or_else(failed, |html| (StatusCode::INTERNAL_SERVER_ERROR, Html(html)).into_response()),
    }
}

fn failed(error: anyhow::Error) -> Response {
    (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}\n")).into_response()
}

pub async fn serve(listener: TcpListener, site: Site, newest: Newest, interval: Span) -> Result<()> {
    let on_loopback = listener.local_addr()?.ip().is_loopback();
    let server = Server { site, newest, interval, on_loopback, reports: Mutex::default(), drawing: Mutex::default() };
    Ok(axum::serve(listener, Router::new().fallback(get(answer)).with_state(Arc::new(server))).await?)
}
