//! Gets a stream's H.264 from the pipeline.

use std::sync::Arc;
use std::time::Duration;

use super::response::{Outcome, Response, Status};
use crate::base::error::Result;
use crate::media::h264::AccessUnit;
use crate::pipeline::{Encoders, Event, SharedState, Subject, Subscription};

/// A reader that falls behind by more than this plus the keyframe interval skips to the next keyframe.
const MAX_LAG: Duration = Duration::from_secs(1);
/// An answer waits this long for a keyframe, which is less than most clients wait for the answer.
const FIRST_PICTURE_TIMEOUT: Duration = Duration::from_secs(8);

type VideoSubscription = Subscription<Arc<AccessUnit>>;
type Subscribe = Box<dyn Fn(&Subject) -> Result<VideoSubscription> + Send + Sync>;

/// The streams that can be played.
pub struct Feeds {
    pub pipeline: Arc<SharedState>,
    pub subscribe: Subscribe,
}

/// A stream that has begun. Its encoder runs for as long as this exists.
pub struct Feed {
    /// The latest keyframe. The subscription goes on from there.
    pub first: Arc<AccessUnit>,
    pub subscription: VideoSubscription,
}

impl Feeds {
    pub fn new(pipeline: Arc<SharedState>, encoders: Arc<Encoders>) -> Self {
        Self { pipeline, subscribe: Box::new(move |subject| encoders.subscribe_client(subject, None, MAX_LAG)) }
    }

    /// Joins a stream's encoder or starts one, and waits until it has a keyframe.
    pub(super) async fn open(&self, subject: &Subject) -> Outcome<Feed> {
        let unavailable = |error| Response::refusal(Status::UNAVAILABLE, error);
        let subscription = (self.subscribe)(subject).map_err(unavailable)?;
        match tokio::time::timeout(FIRST_PICTURE_TIMEOUT, subscription.next()).await {
            Ok(Event::Item(first)) => Ok(Feed { first, subscription }),
            Ok(Event::Failed(error)) => Err(unavailable(error)),
            Ok(Event::End) | Err(_) => Err(Response::refusal(Status::UNAVAILABLE, "no picture came; the log says why")),
        }
    }
}
