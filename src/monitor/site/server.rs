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

use super::{Site, needs_accounting};
use crate::engine::model::{Span, Time};
use crate::monitor::sampler::Newest;
use crate::report::monitor::metrics;
use crate::report::monitor::pages::Page;
use crate::sys::clock;

/// However often a report is asked for, the database is asked no more often than this.
const REPORT_KEPT: Span = Span::secs(20 * 60);
const FAILURE_KEPT: Span = Span::secs(60);
const REFRESH_S: &str = "120";

struct Server {
    site: Site,
    newest: Newest,
    on_loopback: bool,
    /// Each report's page, and when it expires.
    reports: Mutex<BTreeMap<String, (String, Time)>>,
    /// One page is drawn at a time.
    drawing: Mutex<()>,
}

impl Server {
    async fn page(self: Arc<Self>, page: Page) -> Result<String> {
        if !needs_accounting(page) {
            let _turn = self.drawing.lock().await;
            return Ok(self.site.make(page, clock::now()).await?.html);
        }
        let mut reports = self.reports.lock().await;
        if let Some((html, _)) = reports.get(&page.file()).filter(|(_, expiry)| clock::now() < *expiry) {
            return Ok(html.clone());
        }
        let made = self.site.make(page, clock::now()).await?;
        let expiry = clock::now() + if made.failure.is_some() { FAILURE_KEPT } else { REPORT_KEPT };
        reports.insert(page.file(), (made.html.clone(), expiry));
        Ok(made.html)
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
        "" | "index.html" => Some(Page::INDEX),
        file => server.site.pages().into_iter().find(|page| page.file() == file),
    };
    let Some(page) = page else { return (StatusCode::NOT_FOUND, "There is no such page.\n").into_response() };
    // As a task of its own it outlives a visitor who gives up, so a reload does not start a second query.
    match tokio::spawn(server.page(page)).await.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(html) if matches!(page, Page::Plots(_)) => ([(header::REFRESH, REFRESH_S)], Html(html)).into_response(),
        Ok(html) => Html(html).into_response(),
        Err(error) => failed(error),
    }
}

fn failed(error: anyhow::Error) -> Response {
    (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}\n")).into_response()
}

pub async fn serve(listener: TcpListener, site: Site, newest: Newest) -> Result<()> {
    let on_loopback = listener.local_addr()?.ip().is_loopback();
    let server = Server { site, newest, on_loopback, reports: Mutex::default(), drawing: Mutex::default() };
    Ok(axum::serve(listener, Router::new().fallback(get(answer)).with_state(Arc::new(server))).await?)
}
