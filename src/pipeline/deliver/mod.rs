//! Stage 5: hands pictures and H.264 to subscribers.
//!
//! An output, an HTTP viewer, an encoder and a consumer of H.264 are all one thing, a `Subscriber`. They differ
//! only in their `Policy` and in the `Capacity` of their queue:
//!
//! | Subscriber | Takes | When it is slow |
//! |---|---|---|
//! | A picture output, or a job's encoder or recording | Pictures or H.264 | `Wait` |
//! | An HTTP viewer, or a live encoder | Pictures | `NewestOnly` |
//! | A live recording, a publisher or an H.264 client | H.264 | `FromKeyframe` |

mod blocking;
mod motion_gate;
mod pictures;
mod sound;
mod subscriber;
mod subscribers;
#[cfg(test)]
mod tests;
mod video;
mod writer;

pub use blocking::block_on;
pub use pictures::{PictureRequest, PictureSubscriber, RenderedView};
pub use sound::SoundCursor;
pub use subscriber::{Event, Policy, Subscription};
pub use subscribers::Subscribers;
pub use video::MAX_VIDEO_BYTES;
pub use writer::{RunningOutputs, Writer};
