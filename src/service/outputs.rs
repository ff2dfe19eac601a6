//! Opens the settings' outputs, one for each view that they take, ready to be attached to the pipeline.

use std::sync::Arc;

use crate::base::error::{ErrorKind, Result};
use crate::media::h264::encoder::EncoderChoice;
use crate::optics::view::View;
use crate::output::{self, DiskHealth, Opened, Publication, Run};
use crate::pipeline::{Attachment, Flow, OutputSink};
use crate::settings::Settings;

#[derive(Default)]
pub struct OpenOutputs {
    pub outputs: Vec<Attachment>,
    /// The server reports the state of these RTSP publishers and of these outputs' disks.
    pub publications: Vec<Arc<Publication>>,
    pub disks: Vec<Arc<DiskHealth>>,
}

/// `has_date` says that the input is a recording that states when it was made.
pub fn open(settings: &Settings, encoders: &EncoderChoice, flow: Flow, has_date: bool) -> Result<OpenOutputs> {
    let names: Vec<&str> = settings.views.iter().map(|view| view.name.as_str()).collect();
    let (mut open, mut encoded_views) = (OpenOutputs::default(), Vec::new());
    for (index, view) in output::plan(&settings.outputs, &names, settings.input.path())? {
        let (output, view) = (&settings.outputs[index], &settings.views[view]);
        let health = Arc::new(DiskHealth::new(index, &view.name));
        open.disks.extend(output.folder(&view.name).map(|_| health.clone()));
        let run = Run { live: flow.live, endless: flow.is_endless(), is_dated: flow.live || has_date, health };
        let sink = match output.open(&view.name, &run)? {
            Opened::Pictures(sink) => {
                OutputSink::Pictures { sink, encoding: output.encoding(settings.quality), motion: output.motion }
            }
            Opened::Video(sink) => OutputSink::Recording(sink),
            Opened::Published(publisher) => {
                open.publications.push(publisher.state.clone());
                OutputSink::Publisher(publisher)
            }
        };
        encoded_views.extend(output.is_h264().then_some(view));
        let name = format!("output {index}, view {}", view.name);
        open.outputs.push(Attachment { name, view: view.name.clone(), fps: output.fps, sink });
    }
    encoded_views.into_iter().try_for_each(|view| check_encoder(encoders, view, flow))?;
    Ok(open)
}

/// A job fails at once if no encoder works. An endless run starts anyway, and keeps trying and reporting.
fn check_encoder(encoders: &EncoderChoice, view: &View, flow: Flow) -> Result<()> {
    match encoders.choose(view.size) {
        Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Fatal) || !flow.is_endless() => {
            Err(error.about(format_args!("view {}", view.name)))
        }
        _ => Ok(()),
    }
}
