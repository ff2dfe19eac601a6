//! A view's checked keys, as far as they apply to a picture of any channels and type.

use crate::backend::raster::Interpolation;
use crate::optics::geometry::{Camera, Mapping};
use crate::optics::view;
use crate::vision::error::{Error, Result};
use crate::vision::mount::Mount;
use crate::vision::view::View;

pub struct DewarpView {
    view: view::View,
    mount: Mount,
    pub interpolation: Interpolation,
}

impl DewarpView {
    pub fn new(view: &View, mount: &Mount) -> Result<Self> {
        let (mut rest, mut interpolation) = (View::new(), Interpolation::Filtered);
        for (key, value) in view.checked_keys()? {
            match (key.trim().to_lowercase().as_str(), value.trim().to_lowercase().as_str()) {
                ("sampling", "nearest") => interpolation = Interpolation::Nearest,
                ("sampling", word) if !["bilinear", "bicubic"].contains(&word) => {
                    return Err(Error::invalid(format!("sampling: `{word:.80}` is not nearest, bilinear or bicubic")));
                }
                _ => rest = rest.set(&key, value),
            }
        }
        let view = rest.resolve(*mount)?;
        let effects = [
            ("map", view.formulas.map.is_some()),
            ("color", view.formulas.color.is_some()),
            ("levels", view.levels),
            ("label", view.label.is_some()),
        ];
        match effects.into_iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) => Err(Error::invalid(format!(
                "{key}: dewarping a picture applies only a view's geometry; open the picture's file for this effect"
            ))),
            None => Ok(Self { view, mount: *mount, interpolation }),
        }
    }

    pub fn mapping(&self, camera: &Camera) -> Mapping {
        self.view.mapping(self.mount.0, camera)
    }
}
