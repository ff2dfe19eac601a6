//! Serves `stream.ts`, which is H.264 and any sound in MPEG-TS.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::StatusCode;
use hyper::body::{Body, Frame};
use tokio::sync::mpsc;

use super::chunk::BodyChunk;
use super::context::ServerContext;
use super::reply::{self, Outcome, Refusal};
use crate::base::error::ErrorKind;
use crate::media::audio::AudioCodecs;
use crate::media::h264::{AccessUnit, ts};
use crate::pipeline::{Event, SoundCursor, Subject, Subscription};

/// A client that falls behind by more than this plus the keyframe interval skips to the next keyframe.
const MAX_LAG: Duration = Duration::from_secs(1);
/// The answer waits this long for the first picture, so that it can tell of an encoder that fails.
const FIRST_PICTURE_TIMEOUT: Duration = Duration::from_secs(8);

pub async fn stream(server: &ServerContext, subject: &Subject, fps: Option<f64>) -> Outcome {
    let unavailable = |error| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error);
    let subscription = server.served.encoders.subscribe_client(subject, fps, MAX_LAG).map_err(unavailable)?;
    let sound = SoundCursor::new(&server.served.pipeline.sound, AudioCodecs::Aac, false);
    let first = match tokio::time::timeout(FIRST_PICTURE_TIMEOUT, subscription.next()).await {
        Ok(Event::Failed(error)) if error.kind() == ErrorKind::Invalid => {
            return Err(Refusal::new(StatusCode::CONFLICT, error));
        }
        Ok(Event::Failed(error)) => return Err(unavailable(error)),
        Ok(Event::Item(unit)) => Some(unit),
        Ok(Event::End) | Err(_) => None,
    };
    let (pool, returned) = mpsc::channel(1);
    Ok(reply::endless(
        "video/mp2t",
        TsBody { subscription, sound, first, muxer: ts::TsMuxer::default(), packets: Some(Vec::new()), pool, returned },
    ))
}

struct TsBody {
    subscription: Subscription<Arc<AccessUnit>>,
    sound: SoundCursor,
    /// An access unit that was received before the response began.
    first: Option<Arc<AccessUnit>>,
    muxer: ts::TsMuxer,
    /// The buffer for one picture's TS packets, which is away while hyper writes it. Meanwhile later pictures wait in
    /// the subscription, where they can be skipped.
    packets: Option<Vec<u8>>,
    pool: mpsc::Sender<Vec<u8>>,
    returned: mpsc::Receiver<Vec<u8>>,
}

impl Body for TsBody {
    type Data = BodyChunk;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<BodyChunk>, Infallible>>> {
        if self.packets.is_none() {
            self.packets = ready!(self.returned.poll_recv(context));
        }
        let unit = loop {
            match self
                .first
                .take()
                .map_or_else(|| self.subscription.poll_next(context), |unit| Event::Item(unit).into())
            {
                Poll::Ready(Event::Item(unit)) => break unit,
                Poll::Ready(Event::Failed(_)) => {}
                Poll::Ready(Event::End) => return Poll::Ready(None),
                Poll::Pending => return Poll::Pending,
            }
        };
        let mut packets = self.packets.take().unwrap_or_default();
        packets.clear();
        let Self { sound, muxer, .. } = &mut *self;
        sound.advance_to(&unit.meta).for_each(|packet| muxer.write_sound(&packet, &mut packets));
        muxer.has_sound |= unit.is_key && sound.format().is_some();
        muxer.write(&unit, &mut packets);
        Poll::Ready(Some(Ok(Frame::data(BodyChunk::pooled(packets, self.pool.clone())))))
    }
}
