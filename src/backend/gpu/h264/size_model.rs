//! Predicts the size of a coded picture from its QP.

/// A picture halves in size when its QP rises by this much.
pub const QP_PER_HALVING: f64 = 6.5;

/// The model for one type of picture.
#[derive(Clone, Copy, Default)]
pub struct SizeModel {
    bits_at_qp_0: f64,
}

impl SizeModel {
    /// Returns the model that predicts `bits` at `qp`.
    pub fn through(qp: f64, bits: f64) -> Self {
        Self { bits_at_qp_0: bits * (qp / QP_PER_HALVING).exp2() }
    }

    pub fn bits(self, qp: f64) -> f64 {
        self.bits_at_qp_0 / (qp / QP_PER_HALVING).exp2()
    }

    pub fn qp(self, bits: f64) -> f64 {
        QP_PER_HALVING * (self.bits_at_qp_0 / bits.max(1.0)).log2()
    }

    /// Moves the model part of the way towards a picture's true size. A scene cut says little about the pictures
    /// after it, so a size counts only up to a few times the prediction or `usual_bits`.
    pub fn learn(&mut self, qp: f64, bits: f64, usual_bits: f64) {
        const WEIGHT: f64 = 0.3;
        let measured = Self::through(qp, bits.min(4.0 * self.bits(qp).max(usual_bits)));
        self.bits_at_qp_0 += WEIGHT * (measured.bits_at_qp_0 - self.bits_at_qp_0);
    }
}
