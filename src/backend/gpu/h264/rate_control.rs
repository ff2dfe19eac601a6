//! Chooses each picture's type and QP from the pictures' true times and the sizes of the earlier ones.
//!
//! A leaky bucket drains at the bitrate and holds one second of it. No picture may overflow it. One base QP sets the
//! quality of the whole stream, and is chosen so that the bucket will be nearly empty just before a later keyframe.

use std::time::Duration;

use super::level::H264Level;
use super::plan::{MAX_QP, PicturePlan, PictureQuality, PictureType};
use super::scene::{SceneEstimate, SceneMeasures};
use super::size_model::{QP_PER_HALVING, SizeModel};
use crate::media::frame::Size;

/// The bucket holds this many seconds of the bitrate, or the bits of two pictures if those are more. It never holds
/// more than the level's buffer.
const BUFFER_SECONDS: f64 = 1.0;
/// The base QP aims to leave this share in the bucket, because an empty bucket means unused bitrate.
const RESERVE: f64 = 0.08;
/// A picture is planned to take at most this share of the room in the bucket, since its size is only a prediction. A P
/// picture also leaves room for the next ones, which are likely to be as hard.
const KEY_SHARE_OF_ROOM: f64 = 0.85;
const INTER_SHARE_OF_ROOM: f64 = 0.5;
/// The base QP plans at most this many seconds ahead.
const MAX_HORIZON: f64 = 3.0;
/// The warning about a bitrate that is too low is given again only after this many seconds without cause.
const WARNING_PAUSE: f64 = 60.0;

const MIN_QP: f64 = 8.0;
/// H.264's QP ends at 51. A higher one only raises lambda, the weight of bits against distortion, and at this one
/// no coefficient is worth coding.
const MAX_BASE_QP: f64 = 90.0;
/// Still blocks look perfect at this QP. They get a finer one only if the keyframe then takes no more than
/// `MODEST_KEYFRAME` of its interval's bits, which is why a still scene spends less than the bitrate.
const TRANSPARENT_QP: f64 = 22.0;
const MODEST_KEYFRAME: f64 = 0.5;
/// The first keyframe takes this share of its interval's bits, and the base QP starts this far above its QP.
const FIRST_KEYFRAME: f64 = 0.3;
const FIRST_KEY_OFFSET: f64 = 7.0;
/// The still blocks of a keyframe are this much finer than the base QP, if 30 pictures will copy them.
const KEY_STILL_OFFSET: f64 = 8.5;
/// While the view moves, a keyframe is this much finer than the base QP, and a non-reference picture this much coarser.
const MOVING_KEY_OFFSET: f64 = 2.5;
const NON_REFERENCE_OFFSET: f64 = 5.0;

pub struct RateControl {
    bitrate: f64,
    keyframe_interval: f64,
    size: Size,
    level: H264Level,
    /// The most bits that the level allows the present picture.
    max_picture_bits: f64,
    /// The present picture's time, and the usual time between two pictures, in seconds.
    time: f64,
    period: f64,
    /// The time at which the next keyframe is due.
    next_keyframe: f64,
    /// The number of bits in the leaky bucket, not counting the picture that is being coded.
    fullness: f64,
    base_qp: f64,
    key_model: SizeModel,
    reference_model: SizeModel,
    non_reference_model: SizeModel,
    scene: SceneEstimate,
    is_first: bool,
    /// The type and the quality that were chosen for the picture that is being coded.
    kind: PictureType,
    quality: PictureQuality,
    /// The number of times that this picture has been coded so far.
    attempts: u32,
    /// The time of the last picture that overflowed the bucket even with no coefficients.
    last_overflow: Option<f64>,
    warning: Option<String>,
}

impl RateControl {
    pub fn new(bitrate: f64, keyframe_interval: Duration, size: Size, fps: f64, level: H264Level) -> Self {
        Self {
            bitrate,
            keyframe_interval: keyframe_interval.as_secs_f64(),
            size,
            level,
            max_picture_bits: level.max_picture_bits(size, 0.0),
            time: 0.0,
            period: fps.clamp(0.01, 1000.0).recip(),
            next_keyframe: f64::MIN,
            fullness: 0.0,
            base_qp: 0.0,
            // This is only a guess, which the first picture replaces.
            key_model: SizeModel::through(24.0, 0.6 * size.pixels() as f64),
            reference_model: SizeModel::default(),
            non_reference_model: SizeModel::default(),
            scene: SceneEstimate::default(),
            is_first: true,
            kind: PictureType::Key,
            quality: PictureQuality::default(),
            attempts: 0,
            last_overflow: None,
            warning: None,
        }
    }

    pub fn request_keyframe(&mut self) {
        self.next_keyframe = f64::MIN;
    }

    pub fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }

    pub fn begin_picture(&mut self, time: Duration) -> PicturePlan {
        self.advance_to(time.as_secs_f64());
        self.kind = self.next_type();
        if self.kind == PictureType::Key {
            self.next_keyframe = self.time + self.keyframe_interval;
        }
        let qp = if self.is_first { self.key_model.qp(self.first_picture_bits()) } else { self.next_qp() };
        self.attempts = 0;
        self.quality = PictureQuality {
            qp: qp.clamp(MIN_QP, MAX_BASE_QP),
            base_qp: self.base_qp,
            reuse: self.reuse(self.next_keyframe - self.time),
            finest_still_qp: self.finest_still_qp(),
            finest_qp: 0.0,
            noise_qp: (!self.is_first && !self.scene.is_moving).then(|| self.scene.noise_qp.unwrap_or(0.0)),
        };
        self.plan()
    }

    /// Returns a new plan if the picture must be coded again. `has_oversized` says that a macroblock has too many bits.
    pub fn review(&mut self, bits: f64, has_oversized: bool) -> Option<PicturePlan> {
        self.attempts += 1;
        let step_to = |wanted_bits: f64| QP_PER_HALVING * (bits / wanted_bits.max(1.0)).log2();
        let is_poor_guess = self.is_first && !(0.75..1.3).contains(&(bits / self.first_picture_bits()));
        let step = if has_oversized {
            let plan = self.plan();
            self.quality.finest_qp = (f64::from(plan.qp.min(plan.still_qp)) + 4.0).min(MAX_QP);
            (self.quality.finest_qp - self.quality.qp).max(1.0)
        } else if is_poor_guess && self.attempts <= 2 {
            step_to(self.first_picture_bits())
        } else if bits > self.room() {
            // Each further attempt takes a larger step, so that few are ever needed.
            step_to(self.planned_room()).max(f64::from(self.attempts.pow(2)))
        } else {
            return None;
        };
        let qp = (self.quality.qp + step).clamp(MIN_QP, MAX_BASE_QP);
        self.quality.base_qp += qp - self.quality.qp;
        (qp != std::mem::replace(&mut self.quality.qp, qp)).then(|| self.plan())
    }

    /// Adds a finished picture to the bucket, and updates the size models and the scene estimate from it.
    pub fn accept(&mut self, bits: f64, measures: SceneMeasures) {
        let (qp, usual_bits) = (self.quality.qp.round(), self.bitrate * self.period);
        if self.quality.noise_qp.is_some() {
            self.scene.follow_noise(measures);
        }
        match self.kind {
            PictureType::Key => self.key_model = SizeModel::through(qp, bits),
            PictureType::NonReference => self.non_reference_model.learn(qp, bits, usual_bits),
            PictureType::Reference(_) => self.reference_model.learn(qp, bits, usual_bits),
        }
        if !self.scene.is_moving {
            self.non_reference_model = self.reference_model;
        }
        if self.kind != PictureType::Key {
            self.scene.follow_motion(measures);
        }
        if std::mem::take(&mut self.is_first) {
            self.base_qp = qp + self.quality.reuse * FIRST_KEY_OFFSET;
            self.reference_model = SizeModel::through(self.base_qp, usual_bits / 2.0);
        }
        if bits > self.room() {
            self.note_overflow();
        }
        // An unavoidable overflow is not carried over, since it would keep later pictures at the lowest quality.
        self.fullness = (self.fullness + bits).min(self.buffer());
    }

    fn plan(&self) -> PicturePlan {
        let plan = PicturePlan::new(self.kind, self.quality);
        // The running means start as zeros, from which the first picture must count as a change at any QP.
        if self.is_first { PicturePlan { change_qp: 0, ..plan } } else { plan }
    }

    fn advance_to(&mut self, time: f64) {
        let elapsed = time - std::mem::replace(&mut self.time, time);
        if !self.is_first {
            self.max_picture_bits = self.level.max_picture_bits(self.size, elapsed);
            self.fullness = (self.fullness - self.bitrate * elapsed.max(0.0)).max(0.0);
            // The period is a moving average, so that one pause or burst is not mistaken for a new frame rate.
            self.period = (0.9 * self.period + 0.1 * elapsed.clamp(0.0, 4.0 * self.period)).max(1e-4);
        }
    }

    /// Each prediction with a fractional vector blurs the picture a little. While the view moves, only every second
    /// picture is a reference, so that the blur adds up half as fast.
    fn next_type(&self) -> PictureType {
        match self.kind {
            _ if self.time + self.period / 2.0 >= self.next_keyframe => PictureType::Key,
            PictureType::NonReference => PictureType::Reference(2),
            _ if self.scene.is_moving => PictureType::NonReference,
            _ => PictureType::Reference(1),
        }
    }

    /// Moves the base QP halfway to the balanced one, and returns the present picture's QP.
    fn next_qp(&mut self) -> f64 {
        self.base_qp = f64::midpoint(self.base_qp, self.balanced_qp());
        let (qp, model) = match self.kind {
            PictureType::Key => (self.key_qp(self.base_qp), self.key_model),
            PictureType::Reference(_) => (self.base_qp, self.reference_model),
            PictureType::NonReference => (self.base_qp + NON_REFERENCE_OFFSET, self.non_reference_model),
        };
        qp.max(model.qp(self.planned_room()))
    }

    /// Returns the base QP at which the pictures up to a later keyframe are predicted to use up their budget.
    fn balanced_qp(&self) -> f64 {
        // The horizon ends just before a keyframe, so that the QP does not rise and fall with each interval.
        let interval = self.keyframe_interval.max(self.period);
        let until_key = (self.next_keyframe - self.time).max(self.period);
        let horizon = (until_key + (BUFFER_SECONDS / interval).round() * interval).min(MAX_HORIZON).max(self.period);
        let later_keys = ((horizon - until_key) / interval - 1e-6).ceil().max(0.0);
        let keys = later_keys + if self.kind == PictureType::Key { 1.0 } else { 0.0 };
        let inter_pictures = (horizon / self.period - keys).max(0.0);
        let budget = self.bitrate * horizon + RESERVE * self.buffer() - self.fullness;
        let max_key_bits = KEY_SHARE_OF_ROOM * self.buffer().min(self.max_picture_bits);
        let (mut low, mut high) = (MIN_QP, MAX_BASE_QP);
        for _ in 0..12 {
            let qp = f64::midpoint(low, high);
            let bits =
                keys * self.key_model.bits(self.key_qp(qp)).min(max_key_bits) + inter_pictures * self.inter_bits(qp);
            if bits > budget { low = qp } else { high = qp }
        }
        high
    }

    /// Returns the mean size of the P pictures at a base QP.
    fn inter_bits(&self, base_qp: f64) -> f64 {
        let reference_bits = self.reference_model.bits(base_qp);
        match self.scene.is_moving {
            true => f64::midpoint(reference_bits, self.non_reference_model.bits(base_qp + NON_REFERENCE_OFFSET)),
            false => reference_bits,
        }
    }

    /// Returns the QP of a keyframe, which is finer than the base because the following pictures copy it.
    fn key_qp(&self, base_qp: f64) -> f64 {
        let offset = if self.scene.is_moving { MOVING_KEY_OFFSET } else { KEY_STILL_OFFSET };
        (base_qp - self.reuse(self.keyframe_interval) * offset).max(self.finest_still_qp())
    }

    fn finest_still_qp(&self) -> f64 {
        self.key_model.qp(self.keyframe_bits(MODEST_KEYFRAME)).clamp(MIN_QP, TRANSPARENT_QP)
    }

    /// Returns `PictureQuality::reuse` for a picture that those of the next `seconds` will copy.
    fn reuse(&self, seconds: f64) -> f64 {
        (seconds / self.period).max(1.0).log(30.0).min(1.2)
    }

    /// Returns a share of the bits of one keyframe interval, but at least those of an average picture.
    fn keyframe_bits(&self, share: f64) -> f64 {
        self.bitrate * (share * self.keyframe_interval.min(BUFFER_SECONDS)).max(self.period)
    }

    fn first_picture_bits(&self) -> f64 {
        self.keyframe_bits(FIRST_KEYFRAME).min(self.planned_room())
    }

    fn buffer(&self) -> f64 {
        (self.bitrate * BUFFER_SECONDS.max(2.0 * self.period)).min(self.level.buffer_bits())
    }

    /// Returns the most bits that the present picture may have.
    fn room(&self) -> f64 {
        (self.buffer() - self.fullness).min(self.max_picture_bits)
    }

    fn planned_room(&self) -> f64 {
        let share = if self.kind == PictureType::Key { KEY_SHARE_OF_ROOM } else { INTER_SHARE_OF_ROOM };
        // An average picture's bits have drained again before the next one comes, so they need not be held back.
        (share * self.room()).max((self.bitrate * self.period).min(KEY_SHARE_OF_ROOM * self.room()))
    }

    fn note_overflow(&mut self) {
        if self.last_overflow.replace(self.time).is_none_or(|last| self.time - last > WARNING_PAUSE) {
            self.warning = Some(format!(
                "H.264 exceeds its bitrate of {:.0}k even at the lowest quality; raise bitrate or keyframe_interval, \
                 or make the view smaller",
                self.bitrate / 1e3
            ));
        }
    }
}
