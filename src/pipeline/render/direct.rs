//! Renders every view of a frame on the calling thread, for a caller that keeps the pictures.

use std::sync::Arc;

use super::labels::ViewLabels;
use super::view_stats::{MeasuredArea, ViewHistories};
use crate::backend::label::LabelImage;
use crate::backend::{Backend, Effects, Job, LoopLimits};
use crate::base::error::Result;
use crate::base::limits::MAX_SERVICE_LOOP_TIME;
use crate::media::frame::Frame;
use crate::media::picture::{Encoding, FrameInfo, Picture};
use crate::optics::geometry::Camera;
use crate::pipeline::flow::Flow;
use crate::pipeline::state::scene::{Scene, Subject};

pub struct DirectRenderer {
    backend: Box<dyn Backend>,
    encoding: Encoding,
    histories: ViewHistories,
    labels: ViewLabels,
}

impl DirectRenderer {
    pub fn new(mut backend: Box<dyn Backend>, encoding: Encoding, flow: Flow) -> Self {
        // Nothing can interrupt the caller's thread while it renders, so the limit applies to files too.
        backend.limit_loops(LoopLimits { time: Some(MAX_SERVICE_LOOP_TIME), ..LoopLimits::default() });
        Self { backend, encoding, histories: ViewHistories::default(), labels: ViewLabels::new(flow) }
    }

    pub fn is_on_gpu(&self) -> bool {
        self.backend.name() == "cuda"
    }

    /// Returns one picture for each of the scene's views, in order. Auto levels start afresh when `reconnects` changes.
    pub fn render(
        &mut self,
        scene: &Scene,
        camera: &Camera,
        frame: &mut Frame,
        info: FrameInfo,
        reconnects: u64,
    ) -> Result<Vec<Picture>> {
        self.labels.start_frame(info);
        self.histories.start_frame(|name| scene.view(name).is_some_and(|view| view.levels));
        let (mut plain_jobs, mut plain_labels) = (Vec::new(), Vec::<Option<Arc<LabelImage>>>::new());
        let mut with_effects = Vec::new();
        for (index, view) in scene.views.iter().enumerate() {
            let (mapping, mut effects) = scene.plan(view, camera, info.seconds, info.index);
            let job = Job { mapping, encoding: self.encoding };
            let mut render = || {
                if view.levels {
                    let area = MeasuredArea::new(mapping, effects.map.clone(), reconnects, None);
                    self.histories.measure(&view.name, area, false, self.backend.as_mut(), frame, info)?;
                    effects.levels = self.histories.levels(&view.name);
                }
                if let Some(label) = &view.label {
                    effects.label = Some(self.labels.image(&Subject::View(view.name.clone()), label, mapping.size)?);
                }
                match effects {
                    Effects { map: None, levels: None, color: None, label: _ } => Ok(None),
                    _ => self.backend.render_with_effects(frame, &job, &effects).map(Some),
                }
            };
            match render().map_err(|error| error.about(format_args!("view {}", view.name)))? {
                Some(picture) => with_effects.push((index, picture)),
                None => {
                    plain_jobs.push(job);
                    plain_labels.push(effects.label);
                }
            }
        }
        // The other views share one launch.
        let mut pictures = Vec::with_capacity(scene.views.len());
        if !plain_jobs.is_empty() {
            self.backend.render_labelled(frame, &plain_jobs, &plain_labels, &mut pictures)?;
        }
        with_effects.into_iter().for_each(|(index, picture)| pictures.insert(index, picture));
        Ok(pictures)
    }
}
