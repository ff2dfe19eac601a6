//! Reads a request's body, within the limits on its size and its time.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use tokio::time::timeout;

use super::reply::{Outcome, Refusal};
use crate::base::limits::{MAX_BODY_BYTES, MAX_REQUEST_TIME};

/// An unwanted body is skipped for at most this long, and only while its bytes keep coming.
const MAX_SKIP_TIME: Duration = Duration::from_secs(2);
const MAX_SKIP_PAUSE: Duration = Duration::from_millis(200);

pub async fn read(body: &mut Incoming) -> Outcome<Bytes> {
    let too_large = || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a body may have {MAX_BODY_BYTES} bytes"));
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match timeout(MAX_REQUEST_TIME, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Refusal::new(StatusCode::BAD_REQUEST, error)),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("a body may take {MAX_REQUEST_TIME:?}"))),
    }
}

/// Reads the rest of a body and drops it. Most clients read no response until they have sent their whole request.
pub async fn skip(mut body: Incoming) {
    let frames = async { while let Ok(Some(Ok(_))) = timeout(MAX_SKIP_PAUSE, body.frame()).await {} };
    let _ = timeout(MAX_SKIP_TIME, frames).await;
}
