//! The envelope in which Celery carries a message on a broker that has no headers of its own.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

pub const CONTENT_TYPE: &str = "application/json";
pub const ENCODING: &str = "utf-8";

/// Those of a task in protocol 2.
pub fn headers<'a>(task: &'a str, id: &'a str) -> [(&'static str, &'a str); 5] {
    [("lang", "py"), ("task", task), ("id", id), ("root_id", id), ("origin", "epumgmt")]
}

/// A message that is restored goes to `exchange` and `routing_key` again.
fn wrap(body: &[u8], headers: Value, exchange: &str, routing_key: &str) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&json!({
        "body": BASE64_STANDARD.encode(body),
        "content-type": CONTENT_TYPE,
        "content-encoding": ENCODING,
        "properties": {
            "body_encoding": "base64",
            "correlation_id": headers.get("id"),
            "delivery_mode": 2,
            "priority": 0,
            // Unique even for a job that is sent twice, as unacknowledged messages are kept under it.
            "delivery_tag": uuid::Uuid::new_v4().to_string(),
            "delivery_info": {"exchange": exchange, "routing_key": routing_key},
        },
        "headers": headers,
    }))?)
}

pub fn wrap_task(body: &[u8], task: &str, id: &str, queue: &str) -> Result<Vec<u8>> {
    wrap(body, Value::from_iter(headers(task, id)), "", queue)
}

pub fn wrap_command(body: &[u8], exchange: &str) -> Result<Vec<u8>> {
    wrap(body, json!({}), exchange, "")
}

/// The body, if this is an envelope.
pub fn unwrap(envelope: &[u8]) -> Option<Vec<u8>> {
    #[derive(Deserialize)]
    struct Envelope {
        body: String,
    }
    BASE64_STANDARD.decode(serde_json::from_slice::<Envelope>(envelope).ok()?.body).ok()
}
