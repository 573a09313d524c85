//! epumgmt's own worker on SQS.

use anyhow::Result;
use async_trait::async_trait;
use futures_util::future::try_join_all;

use super::api::Api;
use super::model::Place;
use crate::engine::model::Span;
use crate::queue::pull::{Pulled, Source};
use crate::queue::sender::Outage;

pub struct SqsSource {
    api: Api,
    lease: Span,
}

impl SqsSource {
    pub async fn open(place: &Place) -> Result<Self> {
        Ok(Self { api: Api::connect(place).await?, lease: place.visibility_timeout })
    }

    async fn hide(&self, held: &[Pulled], length: Span) -> Result<()> {
        let hide =
            async |message: &Pulled| unless_expired(self.api.hide(str::from_utf8(&message.receipt)?, length).await);
        try_join_all(held.iter().map(hide)).await.map(drop)
    }
}

/// SQS refuses the receipt of a message that it has given to another worker since.
fn unless_expired(answer: Result<()>) -> Result<()> {
    answer.or_else(|error| {
        tracing::warn!("{error:#}");
        if error.is::<Outage>() { Err(error) } else { Ok(()) }
    })
}

#[async_trait(?Send)]
impl Source for SqsSource {
    async fn take(&self) -> Result<Option<Pulled>> {
        let message = self.api.receive(1, self.lease).await?.pop();
        Ok(message.map(|message| Pulled { receipt: message.receipt.into_bytes(), body: message.body.into_bytes() }))
    }

    async fn finish(&self, message: &Pulled) -> Result<()> {
        unless_expired(self.api.delete(str::from_utf8(&message.receipt)?).await)
    }

    async fn renew(&self, held: &[Pulled]) -> Result<()> {
        self.hide(held, self.lease).await
    }

    async fn give_back(&self, held: &[Pulled]) -> Result<()> {
        self.hide(held, Span::ZERO).await
    }
}
