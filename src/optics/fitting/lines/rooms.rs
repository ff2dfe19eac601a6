//! Draws made-up rooms through any lens, for tests. It uses nothing else of the crate, so that the command's tests can
//! include it too.

/// A box-shaped room whose faces are patchworks of panels, with some round things on them.
pub struct PanelledRoom {
    pub seed: u64,
    /// The rows of the rotation from the camera's axes to the room's, in which y points down.
    pub rotation: [[f64; 3]; 3],
    /// The width and depth of the floor's tiles, if it has any.
    pub tiles: Option<[f64; 2]>,
}

impl PanelledRoom {
    /// Returns the brightness of each pixel, row by row. `ray_at` gives a pixel's ray, or `None` outside the image.
    pub fn draw(&self, [width, height]: [usize; 2], ray_at: &dyn Fn([f64; 2]) -> Option<[f64; 3]>) -> Vec<f32> {
        const SHIFTS: [[f64; 2]; 5] = [[-0.4, -0.2], [-0.2, 0.2], [0.0, -0.4], [0.2, 0.0], [0.4, 0.4]];
        let mut random = fastrand::Rng::with_seed(self.seed);
        let pixel = |index: usize| {
            let (x, y) = ((index % width) as f64, (index / width) as f64);
            let shades = SHIFTS.iter().filter_map(|[across, down]| Some(self.shade(ray_at([x + across, y + down])?)));
            (shades.sum::<f64>() / 5.0 + 6.0 * random.f64()) as f32
        };
        (0..width * height).map(pixel).collect()
    }

    fn shade(&self, ray: [f64; 3]) -> f64 {
        const WALLS: [[f64; 2]; 3] = [[-2.6, 3.4], [-1.3, 2.0], [-3.0, 3.1]];
        let ray = self.rotation.map(|row| row[0] * ray[0] + row[1] * ray[1] + row[2] * ray[2]);
        let reach = |axis: usize| (WALLS[axis][usize::from(ray[axis] > 0.0)] / ray[axis]).abs();
        let axis = (1..3).fold(0, |nearest, axis| if reach(axis) < reach(nearest) { axis } else { nearest });
        let [u, v] = [2, 1].map(|step| ray[(axis + step) % 3] * reach(axis) + 20.0);
        let face = 2 * axis as u64 + u64::from(ray[axis] > 0.0);
        if let (3, Some([across, deep])) = (face, self.tiles) {
            return if ((u / across) as u64 + (v / deep) as u64).is_multiple_of(2) { 60.0 } else { 190.0 };
        }
        // A cubic ripple makes the panels uneven, so that they are not taken for tiles.
        let uneven = |at: f64, period: f64| {
            let phase = (at / period).fract();
            1.1 * at + 2.5 * phase * (phase - 0.5) * (phase - 1.0) * period
        };
        let (u, v) = (uneven(u + 0.37 * self.seed as f64, 2.3), uneven(v + 0.61 * face as f64, 3.1));
        let mix = |a: u64, b: u64| fastrand::Rng::with_seed((a << 40) + (b << 20) + (face << 16) + self.seed).f64();
        let panel = mix(u as u64, v as u64);
        let is_disc = panel < 0.2 && (u.fract() - 0.5).powi(2) + (v.fract() - 0.5).powi(2) < 0.1;
        if is_disc { 230.0 } else { 40.0 + 170.0 * panel }
    }
}
