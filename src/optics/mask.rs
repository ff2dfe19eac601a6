//! Privacy masks: polygons on the camera's frame that no picture may show.

use serde_json::Value;

use super::geometry::Point;
use super::view::check_name;
use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_MASK_POINTS, MAX_MASKS};
use crate::base::spec::{number, unknown};

const EXAMPLE: &str = "[[0.1, 0.2], [0.4, 0.2], [0.4, 0.6]]";

#[derive(Clone, Debug, PartialEq)]
pub struct Mask {
    pub name: String,
    /// The corners in order, each from 0 to 1 across and down the frame, from edge to edge.
    pub points: Vec<Point>,
}

impl Mask {
    /// Reads a mask from the keys of its table or object. A `name` among them is one that a client has sent back.
    pub fn from_keys(name: &str, keys: impl IntoIterator<Item = (String, Value)>) -> Result<Self> {
        check_name(name)?;
        let mut points = None;
        for (key, value) in keys {
            match key.trim().to_lowercase().as_str() {
                "points" if points.is_some() => return Err(Error::invalid("`points` is given twice; keep one")),
                "points" => points = Some(polygon(&value).map_err(|error| error.about("points"))?),
                "name" if value == name => {}
                "name" => return Err(Error::invalid(format!("the mask is already named `{name}`; remove `name`"))),
                _ => {
                    let error = unknown("key", &key, ["points"]);
                    return Err(Error::invalid(format!("{error}. A general setting goes above the first [table]")));
                }
            }
        }
        let points = points.ok_or_else(|| Error::invalid(format!("a mask needs `points`, as in {EXAMPLE}")))?;
        Ok(Self { name: name.to_owned(), points })
    }
}

fn polygon(value: &Value) -> Result<Vec<Point>> {
    let malformed = || Error::invalid(format!("takes a list of [x, y] corners, as in {EXAMPLE}"));
    let corners = value.as_array().ok_or_else(malformed)?;
    if corners.len() > MAX_MASK_POINTS {
        return Err(Error::invalid(format!("{} corners are too many; the limit is {MAX_MASK_POINTS}", corners.len())));
    }
    let point = |corner: &Value| match corner.as_array().map(Vec::as_slice) {
        Some([x, y]) => Ok([coordinate(x)?, coordinate(y)?]),
        _ => Err(malformed()),
    };
    let points: Vec<Point> = corners.iter().map(point).collect::<Result<_>>()?;
    // Such a mask would hide nothing, although its owner would think that it did.
    if !has_area(&points) {
        return Err(Error::invalid("a mask needs at least 3 corners that are not on one line"));
    }
    Ok(points)
}

fn coordinate(value: &Value) -> Result<f64> {
    match number(&value.to_string())? {
        // Adding 0.0 turns -0.0 into 0.0.
        share @ 0.0..=1.0 => Ok(share + 0.0),
        other => Err(Error::invalid(format!(
            "{other:?} is not from 0 to 1; divide a pixel's position by the frame's width or height"
        ))),
    }
}

fn has_area(points: &[Point]) -> bool {
    let [[x, y], rest @ ..] = points else { return false };
    rest.iter().any(|a| rest.iter().any(|b| ((a[0] - x) * (b[1] - y) - (a[1] - y) * (b[0] - x)).abs() > 1e-12))
}

/// Refuses a further mask if there are too many, or if its name differs from another's only in letter case.
pub fn check_new_mask(masks: &[Mask], name: &str) -> Result<()> {
    if masks.len() >= MAX_MASKS {
        return Err(Error::invalid(format!("there are too many masks; the limit is {MAX_MASKS}")));
    }
    if masks.iter().any(|mask| mask.name.eq_ignore_ascii_case(name)) {
        return Err(Error::invalid(format!("two masks are named `{name}`; give one another name")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_polygon_that_would_not_hide_what_was_meant_is_refused() {
        let read = |points| Mask::from_keys("a", [("Points".to_owned(), points)]).map(|mask| mask.points);
        assert_eq!(read(json!([[0, "0"], [1.0, 0], ["1.0", 0.5]])), Ok(vec![[0.0, 0.0], [1.0, 0.0], [1.0, 0.5]]));
        for (points, words) in [
            (json!([[0, 0], [640, 0], [640, 480]]), "divide"),
            (json!([[0, 0], [0.5, 0.5], [1, 1], [0, 0]]), "one line"),
            (json!([[0, 0], [1, 1]]), "3 corners"),
            (json!([0, 0, 1, 0, 1, 1]), "[x, y]"),
            (json!([[0, 0], [0, 5, 0, 5], [1, 0]]), "[x, y]"),
            (json!([[0, 0], [1, null], [1, 0]]), "not a number"),
            (json!(vec![[0, 0]; MAX_MASK_POINTS + 1]), "too many"),
        ] {
            assert!(read(points).unwrap_err().to_string().contains(words), "{words}");
        }
    }
}
