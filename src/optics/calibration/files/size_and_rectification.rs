//! Reads the frame size and the rectified view from a calibration file.

use super::super::rectified_keys::is_rotation;
use super::reader::CameraReader;
use crate::base::error::{Error, Result};
use crate::media::frame::Size;
use crate::optics::geometry::{Point, Projection, Rotation, Shape};

impl CameraReader<'_> {
    /// Returns the frame size at which the camera was calibrated, if the file states one.
    pub fn size(&mut self) -> Result<Option<Size>> {
        let fields = self.fields;
        if fields.is_surface() {
            return Ok(None);
        }
        let listed = match (fields.numbers("resolution")?.as_deref(), fields.numbers("shape")?.as_deref()) {
            (Some(&[width, height]), _) | (None, Some(&[height, width] | &[height, width, _])) => Some([width, height]),
            // This is a NumPy picture's shape, with its channels.
            (Some(&[height, width, 1.0 | 3.0 | 4.0]), _) => Some([width, height]),
            // Basalt lists one size for each camera.
            (Some(all), _) if all.len() == 2 * fields.cameras.len() => {
                Some([0, 1].map(|at| all[2 * fields.index + at]))
            }
            (Some(_), _) => return Err(fields.error("resolution", "it must be a width and a height")),
            (None, _) => None,
        };
        let sides = match (fields.number("width")?, fields.number("height")?, listed) {
            (Some(width), Some(height), Some([across, down])) if [width, height] != [across, down] => {
                self.notes
                    .push(format!("the size is given as {across}x{down}, which was used, and as {width}x{height}"));
                [across, down]
            }
            (_, _, Some(sides)) => sides,
            (Some(width), Some(height), None) => [width, height],
            (None, None, None) => return Ok(None),
            _ => {
                self.notes.push("only one of width and height is given, so neither was used; add size=WxH".into());
                return Ok(None);
            }
        };
        match sides {
            [0.0, 0.0] => Ok(None),
            [width, height] if sides.iter().any(|side| side.fract() != 0.0 || *side < 0.0) => {
                Err(Error::invalid(format!("the size {width}x{height} is not in whole pixels")))
            }
            [width, height] => Size::checked(width as u64, height as u64).map(Some),
        }
    }

    /// Returns ROS's projection matrix P and the inverse of its rectification matrix R. An invalid pair affects only
    /// the `rectified` view, so it gives a note and not an error.
    pub fn rectified(&mut self) -> Result<Option<(Projection, Rotation)>> {
        let fields = self.fields;
        // Beside `unprojection`, `projection` is a polynomial.
        let is_matrix = fields.owns("projection") && !fields.has("unprojection");
        let Some(matrix) = fields.numbers("projection")?.filter(|_| is_matrix) else { return Ok(None) };
        let rotation = match fields.numbers("rectification")?.filter(|_| fields.owns("rectification")) {
            Some(numbers) if numbers.iter().any(|value| *value != 0.0) => rotation(&numbers),
            _ => Some(Rotation::IDENTITY),
        };
        match (&matrix[..], rotation) {
            (
                &[fx, 0.0, cx, _, 0.0, fy, cy, _, 0.0, 0.0, 1.0, _] | &[fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0],
                Some(rotation),
            ) if fx.min(fy) >= 1.0 => {
                Ok(Some((Projection { shape: Shape::Flat, focal: [fx, fy], centre: [cx, cy] }, rotation.inverse())))
            }
            _ => {
                self.notes.push("R and P are not a rotation and a projection, so there is no rectified view".into());
                Ok(None)
            }
        }
    }
}

/// Returns whether a lens's centre shows that a size has its height first, as the shape of a NumPy picture has.
pub fn is_height_first(size: Size, centre: Point) -> bool {
    let [x, y] = size.centre();
    let off = |[x, y]: Point| (centre[0] - x).hypot(centre[1] - y);
    // The middles of a nearly square frame and of its transpose are too close to tell apart.
    x.max(y) > 1.15 * x.min(y) && off([y, x]) < 0.3 * off([x, y])
}

/// Converts nine numbers to a rotation, if they form an orthonormal matrix.
fn rotation(numbers: &[f64]) -> Option<Rotation> {
    let (rows, []) = numbers.as_chunks::<3>() else { return None };
    let matrix = Rotation(rows.try_into().ok()?);
    is_rotation(matrix).then_some(matrix)
}
