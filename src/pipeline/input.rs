//! Sets up the first two stages, capture and decode, with the pool of frames that they share.

use std::num::NonZero;
use std::sync::Arc;

use super::capture::{self, Capturer};
use super::decode::{self, DecodeQueue, DecodeWorkers};
use super::flow::Flow;
use super::shared::SharedState;
use super::threads::StageThreads;
use crate::backend::{Backend, Processor};
use crate::base::error::Result;
use crate::capture::{SOURCE_BUFFERS, Source};
use crate::media::frame::Pool;

/// Each decoder holds a frame, and no camera is fast enough to need more than this many.
pub const MAX_DECODERS: usize = 6;

/// Starts the decoders. No frame comes out of the queue until the caller runs the capturer.
pub fn prepare(
    name: String,
    source: Box<dyn Source>,
    jpeg_decoder: Option<Processor>,
    backend: &dyn Backend,
    flow: Flow,
    threads: &mut StageThreads,
    shared: &Arc<SharedState>,
) -> Result<(Capturer, DecodeQueue)> {
    let info = source.info();
    shared.health.set_max_gap(info.max_gap);
    let workers = std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_DECODERS);
    // The pool has the frames that the source fills, that wait, that are decoded and that the backend reads.
    let filling = if info.live { SOURCE_BUFFERS } else { 1 };
    let pool = Pool::new(backend.allocator(), filling + capture::QUEUE_LENGTH + workers + 1);

    let (capturer, captured) = Capturer::new(source, pool.clone(), flow, shared.clone());
    let decoders = decode::jpeg_decoders(workers, backend, jpeg_decoder, &pool, shared)?;
    let decoders = DecodeWorkers::start(threads, decoders, shared)?;
    Ok((capturer, DecodeQueue::new(name, captured, decoders, flow, info, shared.clone())))
}
