//! Stands in for api.rs in a build without the feature `sqs`.

use anyhow::Result;

use super::model::{Counts, Message, Place};
use crate::engine::model::Span;
use crate::sys::exit::Exit;

pub(super) enum Api {}

impl Api {
    pub async fn connect(_: &Place) -> Result<Self> {
        Err(Exit::Environment.because("this epumgmt was built without SQS; build it with the default feature `sqs`"))
    }

    pub async fn exists(&self) -> Result<bool> {
        match *self {}
    }

    pub async fn create(&self, _run: &str) -> Result<()> {
        match *self {}
    }

    pub async fn counts(&self) -> Result<Counts> {
        match *self {}
    }

    pub async fn send(&self, _: Vec<Message>) -> Result<()> {
        match *self {}
    }

    pub async fn receive(&self, _most: i32, _hide_for: Span) -> Result<Vec<Message>> {
        match *self {}
    }

    pub async fn hide(&self, _receipt: &str, _length: Span) -> Result<()> {
        match *self {}
    }

    pub async fn delete(&self, _receipt: &str) -> Result<()> {
        match *self {}
    }

    pub async fn delete_queue(&self) -> Result<()> {
        match *self {}
    }
}
