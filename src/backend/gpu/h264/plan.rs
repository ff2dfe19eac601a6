//! Spreads a picture's QP over its macroblocks: what later pictures will copy is coded more finely.

pub const MAX_QP: f64 = 51.0;

/// The changing blocks of a keyframe, and the still blocks of a P picture, are this much finer than the base QP if 30
/// pictures follow.
const KEY_CHANGING_OFFSET: f64 = 3.0;
const INTER_STILL_OFFSET: f64 = 8.0;

/// A quantiser this far above the noise's QP has a step of 4.5 times the noise, and so takes no noise for a change.
const NOISE_MARGIN: f64 = 13.0;
/// Noise raises the threshold of a change at most this far above the QPs in use, so that a high bitrate keeps the grain.
const MAX_NOISE_ALLOWANCE: f64 = 12.0;

/// The search makes a macroblock's QP at most this much higher than the slice's.
const MAX_COARSER_QP: f64 = 8.0;
/// The QPs of two macroblocks must differ by less than 26 (clause 7.4.5), also after rounding.
const MAX_QP_SPREAD: f64 = 24.0;

/// Lambda weighs bits against distortion: saving one bit is worth this much squared error, in quantiser steps.
const KEY_LAMBDA: f64 = 0.1;
const INTER_LAMBDA: f64 = 0.11;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PictureType {
    #[default]
    Key,
    /// A P picture from which later ones are predicted. It holds its distance from the reference before it.
    Reference(u8),
    /// A P picture from which none is predicted. It always follows a reference.
    NonReference,
}

/// What rate control has decided for a picture.
#[derive(Clone, Copy, Default)]
pub struct PictureQuality {
    /// The QP where most of the bits go, which in a keyframe is its still blocks. Above `MAX_QP` it only raises
    /// lambda.
    pub qp: f64,
    /// The QP of the changing blocks of ordinary P pictures.
    pub base_qp: f64,
    /// This is 0 if no later picture will copy this one's still blocks, and 1 if 30 will.
    pub reuse: f64,
    /// Still blocks need be no finer than this.
    pub finest_still_qp: f64,
    /// No block may be finer than this.
    pub finest_qp: f64,
    /// The camera's noise. It is `None` while no block counts as still.
    pub noise_qp: Option<f64>,
}

/// How to code one picture. `kernels/h264/params.cuh` explains the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PicturePlan {
    pub is_key: bool,
    pub is_reference: bool,
    pub distance: u8,
    pub qp: u8,
    pub still_qp: u8,
    pub change_qp: u8,
    pub lambda: f32,
    pub has_background: bool,
}

impl PicturePlan {
    pub fn new(kind: PictureType, quality: PictureQuality) -> Self {
        let PictureQuality { qp: main_qp, base_qp, reuse, finest_still_qp, finest_qp, noise_qp } = quality;
        let is_key = kind == PictureType::Key;
        let (qp, still_qp) = match noise_qp {
            None => (main_qp, main_qp),
            Some(_) if is_key => ((base_qp - reuse * KEY_CHANGING_OFFSET).max(main_qp), main_qp),
            Some(_) => (main_qp, (main_qp - reuse * INTER_STILL_OFFSET).max(finest_still_qp)),
        };
        let highest_change_qp = base_qp.max(finest_still_qp) + MAX_NOISE_ALLOWANCE;
        let change_qp =
            (noise_qp.unwrap_or(0.0) + NOISE_MARGIN).clamp(base_qp, highest_change_qp).min(qp + MAX_QP_SPREAD);
        let coarsest_qp = change_qp.max(qp + MAX_COARSER_QP).min(MAX_QP);
        let whole = |qp: f64| qp.round().clamp(finest_qp, MAX_QP) as u8;
        let lambda = if is_key { KEY_LAMBDA } else { INTER_LAMBDA } * ((main_qp - MAX_QP).max(0.0) / 3.0).exp2();
        Self {
            is_key,
            is_reference: kind != PictureType::NonReference,
            distance: if let PictureType::Reference(distance) = kind { distance } else { 1 },
            qp: whole(qp),
            still_qp: whole(still_qp.max(coarsest_qp - MAX_QP_SPREAD)),
            change_qp: whole(change_qp),
            lambda: lambda as f32,
            has_background: noise_qp.is_some(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_motion_search_raises_the_qp_no_further_than_is_planned_for() {
        let source = include_str!("../../../../kernels/h264/motion_search.cu");
        assert!(source.contains(&format!("int MAX_COARSER_QP = {MAX_COARSER_QP};")));
    }

    #[test]
    fn no_two_macroblocks_differ_by_more_than_a_qp_delta_can_say() {
        let mut random = fastrand::Rng::with_seed(1);
        for kind in [PictureType::Key, PictureType::Reference(1)].repeat(5000) {
            let mut up_to = |limit: f64| limit * random.f64();
            let (qp, base_qp, reuse, noise_qp) = (up_to(90.0), up_to(90.0), up_to(1.2), Some(up_to(51.0)));
            let quality = PictureQuality { qp, base_qp, reuse, finest_still_qp: up_to(22.0), finest_qp: 0.0, noise_qp };
            let plan = PicturePlan::new(kind, quality);
            let coarsest = plan.change_qp.max(plan.still_qp).max(plan.qp + MAX_COARSER_QP as u8).min(51);
            assert!(coarsest - plan.still_qp.min(plan.qp) <= 25, "{plan:?}");
        }
    }
}
