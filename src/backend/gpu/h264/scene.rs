//! Estimates from the kernels' reports whether the whole view moves, and how noisy the camera is.

/// The view counts as moving once the share of moving macroblocks exceeds `STARTS_MOVING`, and until it falls to
/// `STOPS_MOVING`.
const STARTS_MOVING: f64 = 0.18;
const STOPS_MOVING: f64 = 0.11;

/// What the kernels have measured in one picture.
#[derive(Clone, Copy, Default)]
pub struct SceneMeasures {
    /// The share of the macroblocks that keep moving or drifting the same way.
    pub moving_share: f64,
    /// The QP whose step equals the noise in quiet parts of the picture.
    pub noise_qp: f64,
}

#[derive(Clone, Copy, Default)]
pub struct SceneEstimate {
    moving_share: f64,
    /// The view as a whole pans, zooms or fades, so no block in it counts as still.
    pub is_moving: bool,
    pub noise_qp: Option<f64>,
}

impl SceneEstimate {
    /// Only a P picture measures motion. A slow pan shows in some pictures more than in others, so they are averaged.
    pub fn follow_motion(&mut self, measures: SceneMeasures) {
        self.moving_share += 0.3 * (measures.moving_share - self.moving_share);
        self.is_moving = self.moving_share > if self.is_moving { STOPS_MOVING } else { STARTS_MOVING };
    }

    /// Only a picture that is compared with the background measures noise. A sudden rise is more likely to be the
    /// start of a pan than a change in the camera, so the estimate rises slowly.
    pub fn follow_noise(&mut self, measures: SceneMeasures) {
        let follow = |known: f64| known + (0.2 * (measures.noise_qp - known)).min(0.2);
        self.noise_qp = Some(self.noise_qp.map_or(measures.noise_qp, follow));
    }
}
