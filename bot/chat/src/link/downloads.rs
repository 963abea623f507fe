//! Downloads pictures, videos and files.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use vicky_core::net::{FetchError, FetchRequest, GuardedClient, Hosts};

use crate::adapter::DownloadError;

const MAX_DOWNLOADS: usize = 8;

/// Why a download has failed.
#[derive(Debug, thiserror::Error)]
pub enum MediaError {
    /// The request was not allowed, or got no whole response.
    #[error(transparent)]
    Fetch(#[from] FetchError),
    /// The response has this status.
    #[error("the server answered with HTTP {0}")]
    Status(u16),
    /// The platform has given no address for the file.
    #[error("it came with no link")]
    NoLink,
}

impl From<MediaError> for DownloadError {
    fn from(error: MediaError) -> Self {
        match error {
            MediaError::Fetch(FetchError::TooLarge(limit)) => Self::TooLarge(limit),
            other => Self::Failed(other.to_string()),
        }
    }
}

/// Downloads from addresses that the operator has not chosen.
pub struct Downloads {
    client: GuardedClient,
    permits: Semaphore,
}

impl Default for Downloads {
    fn default() -> Self {
        Self { client: GuardedClient::default(), permits: Semaphore::new(MAX_DOWNLOADS) }
    }
}

impl Downloads {
    /// Only a few downloads run at once, because each is held in memory.
    pub async fn permit(&self) -> Option<SemaphorePermit<'_>> {
        self.permits.acquire().await.ok()
    }

    /// Gets the body at `url`, which must be on one of `hosts`.
    pub async fn fetch(
        &self,
        url: &str,
        hosts: &Hosts,
        max_bytes: usize,
        limit: Duration,
    ) -> Result<Vec<u8>, MediaError> {
        let _permit = self.permit().await;
        let mut request = FetchRequest::get(url);
        (request.max_bytes, request.timeout) = (max_bytes, limit);
        let response = self.client.fetch(request, hosts).await?;
        match response.status {
            200..300 => Ok(response.body),
            status => Err(MediaError::Status(status)),
        }
    }
}
