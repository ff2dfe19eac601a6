//! Puts another lens or mount into validated settings, with the result that writing it in the settings would have.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Settings, views};
use crate::base::error::Result;
use crate::optics::calibration::LensSpec;
use crate::optics::view::{Mount, check_view_list};

impl Settings {
    /// Copies the lens and the mount from other settings, for a reload that must not change them yet.
    pub fn take_lens_and_mount(&mut self, other: &Self) -> Result<()> {
        (self.lens, self.mount) = (other.lens.clone(), other.mount);
        (self.lens_text, self.lens_folder) = (other.lens_text.clone(), other.lens_folder.clone());
        self.views.iter().try_for_each(|view| view.check_mount(self.mount))
    }

    /// Replaces the lens by a typed one. The text may come from the network, so it is never taken as a path.
    pub(super) fn set_typed_lens(&mut self, text: &str) -> Result<()> {
        (self.lens, self.lens_text, self.lens_folder) = (LensSpec::parse_typed(text)?, text.to_owned(), PathBuf::new());
        Ok(())
    }

    /// Replaces the mount. On another surface, the layout's views and the views' default angles are others too.
    pub(super) fn set_mount(&mut self, mount: Mount) -> Result<()> {
        if mount.surface != self.mount.surface {
            let mut layers = (*self.given_layers).clone();
            let mut views = views::read(&mut layers, self.layout, mount)?;
            // An open output keeps its view, even if the layout has none of that name on this surface.
            let is_lost = |name: &&String| views.iter().all(|view| view.name != **name);
            let lost: Vec<_> = self.written_views.iter().filter(is_lost).filter_map(|name| self.view(name)).collect();
            views.extend(lost.into_iter().cloned());
            check_view_list(&views)?;
            (self.views, self.layers) = (views, Arc::new(layers));
        }
        self.mount = mount;
        self.views.iter().try_for_each(|view| view.check_mount(mount))
    }
}
