//! Moves each frame from the source to those who want its views. The stages are threads that overlap.
//!
//! ```text
//! capture -> decode -> render -+-> encode -+-> deliver
//!                              '-----------'
//! ```
//! 1. `capture` takes frames or compressed packets from the source, at the right pace.
//! 2. `decode` turns JPEG packets into frames, which may lie in GPU memory.
//! 3. `render` makes each view that somebody wants, from one snapshot of the scene.
//! 4. `encode` turns views into H.264. A JPEG needs no such stage, since the backend compresses it as it renders.
//! 5. `deliver` hands the results to subscribers: outputs, HTTP clients and the encoders themselves.
//!
//! A library's caller takes the place of the last three stages: it `pull`s each frame, and renders it on its own thread.
//!
//! `shared` and `state` hold what the stages share with the server. No wait is longer than `POLL_INTERVAL`, so
//! every stage soon sees a stop. A stage that is stuck in a call, such as a write to a full pipe, is left behind.

mod capture;
mod decode;
mod deliver;
mod encode;
mod flow;
mod input;
mod outputs;
mod pull;
mod rate;
mod render;
mod shared;
mod state;
#[cfg(test)]
mod tests;
mod threads;
mod timing;

use std::sync::Arc;

pub use deliver::{Event, RenderedView, SoundCursor, Subscription};
#[cfg(any(test, fuzzing))]
pub use deliver::{Policy, Subscribers};
pub use encode::{Encoders, stated_bitrate};
pub use flow::Flow;
pub use outputs::{Attachment, OutputSink};
pub use pull::{PullInput, Pulled};
pub use render::{ASSUMED_FRAME_SIZE, DirectRenderer};
pub use shared::{MotionWatch, SharedState};
pub use state::health::InputStatus;
pub use state::liveness::Progress;
pub use state::movement::{Movement, Steered};
pub use state::scene::{Scene, SceneSnapshot, Subject};
pub use state::stats::Stats;
pub use state::trial::Trial;
pub use state::views::Reading;

use self::deliver::RunningOutputs;
use self::render::Renderer;
use self::threads::StageThreads;
use crate::backend::{Backend, Processor};
use crate::base::error::Result;
use crate::base::sync::Flag;
use crate::capture::Source;

/// The parts of one run.
pub struct Pipeline {
    /// The name by which messages call the source.
    pub name: String,
    pub source: Box<dyn Source>,
    /// Where JPEG packets are decoded. With `None`, the faster processor is found by timing both.
    pub jpeg_decoder: Option<Processor>,
    pub backend: Box<dyn Backend>,
    pub encoders: Arc<Encoders>,
    pub outputs: Vec<Attachment>,
    pub flow: Flow,
}

impl Pipeline {
    /// Runs until the input ends, `stop` is raised or a stage fails. `tick` is called on the caller's thread,
    /// at least every `POLL_INTERVAL`.
    pub fn run(self, shared: &Arc<SharedState>, stop: &Flag, mut tick: impl FnMut()) -> Result<()> {
        let (mut threads, encoders) =
            (StageThreads::new(stop.clone(), self.source.info().close_time), self.encoders.clone());
        let running =
            Arc::new(RunningOutputs::new(self.outputs.len(), self.flow, shared.ended_outputs.clone(), stop.clone()));
        if let Err(error) = self.start(&mut threads, shared, &running, stop) {
            threads.fail(error);
        }
        threads.wait(|| {
            tick();
            encoders.check_for_fatal_error()
        });
        // A renderer that was left behind cannot end its subscribers itself.
        shared.subscribers.end();
        encoders.wait_for_live_encoders();
        threads.finish().and(running.result())
    }

    fn start(
        self,
        threads: &mut StageThreads,
        shared: &Arc<SharedState>,
        running: &Arc<RunningOutputs>,
        stop: &Flag,
    ) -> Result<()> {
        let Self { name, source, jpeg_decoder, backend, encoders, outputs, flow } = self;
        let (capturer, decoded) = input::prepare(name, source, jpeg_decoder, backend.as_ref(), flow, threads, shared)?;
        let stop = stop.clone();
        let renderer = Renderer::new(backend, shared.clone(), flow)?;
        // The outputs and their encoders subscribe before the first frame is captured, so that they miss none.
        outputs::start(outputs, flow, threads, shared, &encoders, running)?;

        threads.spawn("render", move || renderer.run(decoded, &stop))?;
        threads.spawn("capture", move || capturer.run())
    }
}
