//! Runs circle detection on a stream of frames, with exponential backoff, until several detections agree.

use super::circle::Circle;
use super::find::{Detection, find};
use super::inner_rim;
use super::luma::{Luma, Thumbnail};
use crate::media::frame::{ContentId, Frame};

/// The maximum number of frames between two scheduled detections.
const MAX_INTERVAL: u32 = 128;
/// The budget of extra detections, which run early when the lighting changes. Each scheduled detection returns one to
/// the budget.
const MAX_EXTRA_DETECTIONS: u32 = 8;
/// How many times between two scheduled detections a frame on the GPU is downloaded to check its brightness.
const GPU_CHECKS_PER_INTERVAL: u32 = 8;
/// The search ends once this many confident detections have agreed with the best one.
const CONFIRMATIONS: u32 = 4;

/// The image circle that a search has found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FoundCircle {
    pub rim: Circle,
    /// A second rim inside the first, which makes it doubtful which of them bounds the picture.
    pub inner: Option<Circle>,
}

/// The state of the search for the image circle. All the frames that it is given must have the same size.
#[derive(Debug, Default)]
pub struct CircleSearch {
    best: Option<Detection>,
    /// The second rim inside `best`, in the frame in which that was detected.
    inner: Option<Circle>,
    confirmations: u32,
    /// The identity and the mean brightness of the last frame on which detection ran.
    last: Option<(ContentId, f64)>,
    /// The number of frames from one scheduled detection to the next.
    interval: u32,
    /// The number of frames since the last scheduled detection.
    elapsed: u32,
    extra_detections: u32,
}

impl CircleSearch {
    pub fn circle(&self) -> Option<FoundCircle> {
        self.best.map(|detection| FoundCircle { rim: detection.circle, inner: self.inner })
    }

    /// Returns whether a circle was found that leaves no doubt.
    pub fn is_sure(&self) -> bool {
        self.best.is_some() && self.inner.is_none()
    }

    pub fn is_confirmed(&self) -> bool {
        self.confirmations >= CONFIRMATIONS
    }

    /// Counts a frame and examines it if that is wanted. The frame's pixels must be readable by the CPU.
    pub fn offer(&mut self, frame: &Frame) {
        if self.wants(frame) {
            self.examine(frame);
        }
    }

    /// Counts a frame, and returns whether the caller should pass it to `examine`.
    pub fn wants(&mut self, frame: &Frame) -> bool {
        if self.is_confirmed() || self.last.is_some_and(|(content, _)| content == frame.content) {
            return false;
        }
        self.elapsed += 1;
        // An empty buffer means that the pixels are on the GPU, where even a brightness check costs a download.
        !frame.buffer.is_empty() || self.elapsed.is_multiple_of(self.interval.div_ceil(GPU_CHECKS_PER_INTERVAL).max(1))
    }

    /// Runs detection on a frame if it is scheduled, or if the brightness has changed a lot.
    pub fn examine(&mut self, frame: &Frame) {
        let luma = Luma::of(frame);
        let brightness = luma.mean_brightness();
        if self.is_due(brightness) {
            self.last = Some((frame.content, brightness));
            let (thumbnail, before) = (Thumbnail::of(&luma), self.best.map(|best| best.circle));
            self.detect(&luma, &thumbnail, frame.credible_pixel_aspect());
            if let Some(best) = self.best.filter(|best| Some(best.circle) != before) {
                self.inner = inner_rim::find(&thumbnail, best.circle);
            }
        }
    }

    fn is_due(&mut self, brightness: f64) -> bool {
        if self.elapsed >= self.interval {
            (self.elapsed, self.interval) = (0, (2 * self.interval).clamp(1, MAX_INTERVAL));
            self.extra_detections = self.extra_detections.saturating_sub(1);
            return true;
        }
        let changed = self.last.is_some_and(|(_, before)| (brightness - before).abs() > 3.0 + 0.25 * before);
        let due = changed && self.extra_detections < MAX_EXTRA_DETECTIONS;
        self.extra_detections += u32::from(due);
        due
    }

    /// Runs detection, and uses the result to confirm, replace or drop the best circle so far.
    fn detect(&mut self, luma: &Luma, thumbnail: &Thumbnail, pixel_aspect: f64) {
        let kept = self.best.filter(|best| !best.is_refuted_by(thumbnail));
        let detected = find(luma, thumbnail, pixel_aspect);
        let (Some(best), Some(detected)) = (kept, detected) else {
            self.confirmations = if kept.is_some() { self.confirmations } else { 0 };
            self.best = kept.or(detected);
            return;
        };
        if best.circle.distance(&detected.circle) <= 1.5 + 0.003 * best.circle.mean_radius() {
            // A lamp's pool of light is round too, so a small circle is never confirmed.
            let large = detected.circle.mean_radius() >= 0.4 * f64::from(luma.size.width.min(luma.size.height));
            self.confirmations += u32::from(large && detected.support >= 0.7);
        } else if detected.support > best.support + 0.1
            || detected.circle.mean_radius() > 1.03 * best.circle.mean_radius()
        {
            (self.best, self.confirmations) = (Some(detected), 0);
        }
    }
}
