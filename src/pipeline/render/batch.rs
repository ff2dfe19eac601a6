//! The jobs of one frame. Each is rendered once for all its subscribers, and has a result of its own.

use std::sync::Arc;

use super::picture_pool::PicturePool;
use crate::backend::label::LabelImage;
use crate::backend::{Backend, Effects, Job};
use crate::base::error::{Error, ErrorKind, Result};
use crate::media::frame::Frame;
use crate::media::picture::Picture;
use crate::pipeline::deliver::PictureSubscriber;

/// The lists are empty between frames but keep their memory, so that a frame allocates nothing.
#[derive(Default)]
pub struct RenderBatch {
    jobs: Vec<(Job, Effects)>,
    /// Each subscriber is listed with the index of its job.
    subscribers: Vec<(PictureSubscriber, usize)>,
    /// The jobs that have no effects but a label, which the backend can render in one call.
    plain_jobs: Vec<Job>,
    plain_labels: Vec<Option<Arc<LabelImage>>>,
    plain_pictures: Vec<Picture>,
    /// There is one result for each job.
    results: Vec<Result<Arc<Picture>>>,
}

impl RenderBatch {
    pub fn add(&mut self, subscriber: PictureSubscriber, job: Job, effects: Effects) {
        let job = (job, effects);
        let index = self.jobs.iter().position(|earlier| *earlier == job).unwrap_or(self.jobs.len());
        if index == self.jobs.len() {
            self.jobs.push(job);
        }
        self.subscribers.push((subscriber, index));
    }

    /// Renders every job, and returns how many pictures were made. It fails only if the backend is lost for good.
    pub fn render(&mut self, backend: &mut dyn Backend, frame: &mut Frame, pool: &mut PicturePool) -> Result<u64> {
        let is_plain =
            |effects: &Effects| matches!(effects, Effects { map: None, levels: None, color: None, label: _ });
        for (job, effects) in self.jobs.iter().filter(|(_, effects)| is_plain(effects)) {
            self.plain_jobs.push(*job);
            self.plain_labels.push(effects.label.clone());
        }
        let mut plain_error = None;
        if !self.plain_jobs.is_empty() {
            let rendered = match self.plain_labels.iter().any(Option::is_some) {
                true => backend.render_labelled(frame, &self.plain_jobs, &self.plain_labels, &mut self.plain_pictures),
                false => backend.render(frame, &self.plain_jobs, &mut self.plain_pictures),
            };
            self.plain_labels.clear();
            plain_error = rendered.inspect_err(|_| self.plain_pictures.clear()).isolate_view_error(backend)?.err();
        }
        // If several jobs have failed together, each is rendered again on its own to find the one that is to blame.
        let sole_error = plain_error.filter(|_| self.plain_jobs.len() == 1);
        self.plain_jobs.clear();
        pool.start_frame();
        let mut plain_pictures = self.plain_pictures.drain(..);
        for (job, effects) in self.jobs.drain(..) {
            let picture = match &sole_error {
                _ if !is_plain(&effects) => backend.render_with_effects(frame, &job, &effects),
                Some(error) => Err(error.clone()),
                None => match plain_pictures.next() {
                    Some(picture) => Ok(picture),
                    None if effects.label.is_some() => backend.render_with_effects(frame, &job, &effects),
                    None => render_one(backend, frame, job),
                },
            };
            self.results.push(picture.and_then(|picture| pool.share(picture)).isolate_view_error(backend)?);
        }
        Ok(self.results.iter().flatten().count() as u64)
    }

    /// Lists each subscriber with the result of its job.
    pub fn results(&self) -> impl Iterator<Item = (&PictureSubscriber, &Result<Arc<Picture>>)> {
        self.subscribers.iter().map(|(subscriber, index)| (subscriber, &self.results[*index]))
    }

    pub fn clear(&mut self) {
        self.subscribers.clear();
        self.results.clear();
    }
}

pub fn render_one(backend: &mut dyn Backend, frame: &mut Frame, job: Job) -> Result<Picture> {
    let mut pictures = Vec::new();
    backend.render(frame, &[job], &mut pictures)?;
    pictures
        .pop()
        .ok_or_else(|| Error::failed("the backend made no picture; this is a bug in warpline, please report it"))
}

/// Separates an error that ends the run from one that concerns only a view.
pub trait ViewResult<T> {
    /// The outer error is fatal, and the inner one is the view's own. After that one, the backend frees the memory
    /// that the view did get, which the other views may need.
    fn isolate_view_error(self, backend: &mut dyn Backend) -> Result<Result<T>>;
}

impl<T> ViewResult<T> for Result<T> {
    fn isolate_view_error(self, backend: &mut dyn Backend) -> Result<Result<T>> {
        match self {
            Err(error) if error.kind() == ErrorKind::Fatal => Err(error),
            result => Ok(result.inspect_err(|_| backend.release_spare_memory())),
        }
    }
}
