//! Subscribes each output to its view, through an encoder if it takes H.264, and starts the thread that writes it.

use std::sync::Arc;

use super::deliver::{PictureRequest, RunningOutputs, SoundCursor, Writer};
use super::encode::Encoders;
use super::flow::Flow;
use super::shared::SharedState;
use super::state::scene::Subject;
use super::threads::StageThreads;
use crate::base::error::Result;
use crate::media::picture::Encoding;
use crate::output::{Sink, VideoSink};

/// One open output, and the view that it is attached to.
pub struct Attachment {
    /// The name by which messages call the output.
    pub name: String,
    pub view: String,
    /// The output takes at most this many frames for each second of the input.
    pub fps: Option<f64>,
    pub sink: OutputSink,
}

pub enum OutputSink {
    /// This sink takes pictures. With `motion`, it takes only frames with that much motion, and those just after.
    Pictures { sink: Box<dyn Sink>, encoding: Encoding, motion: Option<f64> },
    /// This sink records H.264. It gets every frame unless the run is endless.
    Recording(Box<dyn VideoSink>),
    /// This sink sends H.264 to a server, which never holds the input back.
    Publisher(Box<dyn VideoSink>),
}

pub fn start(
    mut outputs: Vec<Attachment>,
    flow: Flow,
    threads: &mut StageThreads,
    shared: &Arc<SharedState>,
    encoders: &Arc<Encoders>,
    running: &Arc<RunningOutputs>,
) -> Result<()> {
    // A publisher can share a recording's encoder but not the reverse, so publishers come last.
    outputs.sort_by_key(|output| matches!(output.sink, OutputSink::Publisher(_)));
    let mut lossless_encoders = Vec::new();
    for Attachment { name, view, fps, sink } in outputs {
        let (view, writer) = (Subject::View(view), Writer::new(name, running.clone()));
        let sound_for = |sink: &dyn VideoSink| {
            sink.sound_codecs().map(|codecs| SoundCursor::new(&shared.sound, codecs, !flow.live))
        };
        let is_recording = matches!(sink, OutputSink::Recording(_));
        match sink {
            OutputSink::Pictures { sink, encoding, motion } => {
                let request = PictureRequest::new(view, encoding, fps).with_motion(motion);
                let (pictures, shared) = (shared.subscribers.subscribe_output(request), shared.clone());
                threads.spawn("output", move || writer.write_pictures(pictures, sink, &shared.stats))?;
            }
            // A set number of frames is a clip, which must not lose its start or its end to the encoder.
            OutputSink::Recording(sink) if !flow.is_endless() => {
                let (video, encoder) = encoders.subscribe_lossless(&view, fps);
                lossless_encoders.extend(encoder);
                let sound = sound_for(sink.as_ref());
                threads.spawn("output", move || writer.write_video(video, sound, true, sink))?;
            }
            OutputSink::Recording(sink) | OutputSink::Publisher(sink) => {
                let (video, sound) = (encoders.subscribe(&view, fps, sink.lag())?, sound_for(sink.as_ref()));
                threads
                    .spawn_background("video output", move || writer.write_video(video, sound, is_recording, sink))?;
            }
        }
    }
    lossless_encoders.into_iter().try_for_each(|encoder| threads.spawn("encode", move || encoder.run_lossless()))
}
