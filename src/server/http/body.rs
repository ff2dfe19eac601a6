//! Reads a request's body, within the limits on its size and its time.

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::StatusCode;
use hyper::body::{Body, Incoming};

use super::reply::{Outcome, Refusal};
use crate::base::limits::{MAX_BODY_BYTES, MAX_REQUEST_TIME};

pub async fn read(body: Incoming) -> Outcome<Bytes> {
    let too_large = || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a body may have {MAX_BODY_BYTES} bytes"));
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(MAX_REQUEST_TIME, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Refusal::new(StatusCode::BAD_REQUEST, error)),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("a body may take {MAX_REQUEST_TIME:?}"))),
    }
}
