//! The keys with which an inline spec carries a calibration's rectified view, which is ROS's R and P.

use crate::base::error::{Error, Result};
use crate::base::spec::Spec;
use crate::optics::geometry::{Projection, Rotation, Shape};

/// The keys of P's fx, fy, cx and cy.
const PROJECTION_KEYS: [&str; 4] = ["rect_fx", "rect_fy", "rect_cx", "rect_cy"];
/// The keys of R, row by row. One that is left out has its value in the identity matrix.
const ROTATION_KEYS: [&str; 9] = ["r11", "r12", "r13", "r21", "r22", "r23", "r31", "r32", "r33"];

/// A rectified view as `Camera` holds it: P, and the inverse of R.
pub type Rectified = (Projection, Rotation);

pub fn parse(spec: &mut Spec) -> Result<Option<Rectified>> {
    let given: Vec<Option<f64>> = PROJECTION_KEYS.iter().map(|key| spec.number(key)).collect::<Result<_>>()?;
    let mut matrix = Rotation::IDENTITY;
    for (value, key) in matrix.0.as_flattened_mut().iter_mut().zip(ROTATION_KEYS) {
        *value = spec.number(key)?.unwrap_or(*value);
    }
    match given[..] {
        [None, None, None, None] if matrix == Rotation::IDENTITY => Ok(None),
        _ if !is_rotation(matrix) => Err(Error::invalid("`r11` to `r33` are not a rotation; check them")),
        [Some(fx), Some(fy), Some(cx), Some(cy)] => {
            if fx.min(fy) < 1.0 || [fx, fy, cx, cy].iter().any(|value| value.abs() > 1e15) {
                return Err(Error::invalid("`rect_fx`, `rect_fy`, `rect_cx` and `rect_cy` must be in pixels"));
            }
            Ok(Some((Projection { shape: Shape::Flat, focal: [fx, fy], centre: [cx, cy] }, matrix.inverse())))
        }
        _ => Err(Error::invalid("a rectified view needs all of `rect_fx`, `rect_fy`, `rect_cx` and `rect_cy`")),
    }
}

/// Returns the keys and values that `parse` turns into this view.
pub fn pairs((projection, rotation): Rectified) -> Vec<(&'static str, f64)> {
    let turned = ROTATION_KEYS.into_iter().zip(rotation.inverse().0.concat()).zip(Rotation::IDENTITY.0.concat());
    let turned = turned.filter(|((_, value), usual)| value != usual).map(|(pair, _)| pair);
    PROJECTION_KEYS.into_iter().zip([projection.focal, projection.centre].concat()).chain(turned).collect()
}

/// Returns whether a matrix is orthonormal, as nearly as the few digits in a file allow.
pub fn is_rotation(matrix: Rotation) -> bool {
    let (product, identity) = ((matrix * matrix.inverse()).0, Rotation::IDENTITY.0);
    product.as_flattened().iter().zip(identity.as_flattened()).all(|(a, b)| (a - b).abs() < 0.01)
}
