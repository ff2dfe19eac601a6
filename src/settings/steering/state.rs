//! The views, presets and masks of a running service, and the rules that every change must keep.

use std::collections::BTreeMap;

use super::masks::{self, MaskChange};
use super::presets;
use super::save_schedule::SaveSchedule;
use super::saved::{Pairs, Presets, Saved, SavedEntry};
use super::setup::SetupChanges;
use super::tours::Tours;
use crate::base::error::Error;
use crate::base::limits::{MAX_LIVE_PIXELS, MAX_PRESETS};
use crate::base::spec::unknown;
use crate::media::frame::Size;
use crate::optics::mask::Mask;
use crate::optics::view::{PRESET_KEYS, View, check_preset_name, check_view_list};
use crate::settings::Settings;

/// The preset of this name, in any letter case, is a view's home position.
pub const HOME_PRESET: &str = "home";

/// The reason why a change was refused, from which the HTTP API chooses its status.
#[derive(Debug, PartialEq, Eq)]
pub enum ChangeError {
    /// There is no view, preset or mask of that name.
    Missing(Error),
    /// The change is valid alone, but clashes with another view, an output or a limit.
    Conflict(Error),
    /// A key or a value is wrong.
    Invalid(Error),
    /// The request is valid, but the camera's picture does not hold what it needs.
    Unsuitable(Error),
}

impl ChangeError {
    pub fn into_error(self) -> Error {
        let (Self::Missing(error) | Self::Conflict(error) | Self::Invalid(error) | Self::Unsuitable(error)) = self;
        error
    }
}

impl From<Error> for ChangeError {
    fn from(error: Error) -> Self {
        Self::Invalid(error)
    }
}

/// The settings, and the views and presets that live changes have made of them.
pub struct SteeringState {
    /// The settings as they were loaded.
    pub configured: Settings,
    pub setup: SetupChanges,
    /// The settings with the lens and the mount that `setup` gives.
    pub settings: Settings,
    /// The views that outputs write, each with the size that it keeps until a restart.
    pub output_sizes: BTreeMap<String, Option<Size>>,
    /// The views as a restart would have them. Until then, `output_sizes` overrides the sizes of some.
    pub views: Vec<View>,
    /// The presets, by the name of the view and then by their own.
    pub presets: BTreeMap<String, Presets>,
    /// Saved entries that do not fit the current settings, oldest first. They are kept in case a later reload fits.
    pub waiting: Vec<SavedEntry>,
    pub masks: Vec<Mask>,
    /// The changes to the masks as they were at the last start or reload.
    pub restored_masks: Vec<MaskChange>,
    pub tours: Tours,
    pub save_schedule: SaveSchedule,
}

fn find_view<'a>(views: &'a [View], name: &str) -> Option<&'a View> {
    views.iter().find(|view| view.name == name)
}

/// Refuses a live change of `onvif_listen`, since a request must not open or close a port.
pub fn refuse_new_endpoint(view: &View, former: Option<&View>) -> Result<(), Error> {
    if view.onvif_listen == former.and_then(|former| former.onvif_listen) {
        return Ok(());
    }
    Err(Error::invalid("onvif_listen: only the settings can open or close a port; set it there, and restart"))
}

impl SteeringState {
    pub fn new(settings: &Settings) -> Self {
        let written = settings.written_views();
        let output_sizes = settings.views.iter().filter(|view| written.contains(&view.name));
        let (output_sizes, views) =
            (output_sizes.map(|view| (view.name.clone(), view.size)).collect(), settings.views.clone());
        Self {
            configured: settings.clone(),
            setup: SetupChanges::default(),
            settings: settings.clone(),
            output_sizes,
            views,
            presets: BTreeMap::new(),
            waiting: Vec::new(),
            masks: settings.masks.clone(),
            restored_masks: Vec::new(),
            tours: Tours::default(),
            save_schedule: SaveSchedule::default(),
        }
    }

    /// Returns the views as they are rendered, which for a view that an output writes is at its original size.
    pub fn running_views(&self) -> impl Iterator<Item = View> {
        self.views
            .iter()
            .map(|view| View { size: self.output_sizes.get(&view.name).copied().unwrap_or(view.size), ..view.clone() })
    }

    pub fn index_of(&self, name: &str) -> Result<usize, ChangeError> {
        let missing = || ChangeError::Missing(unknown("view", name, self.views.iter().map(|view| view.name.as_str())));
        self.views.iter().position(|view| view.name == name).ok_or_else(missing)
    }

    pub fn preset(&self, name: &str, preset: &str) -> Result<&Pairs, ChangeError> {
        self.index_of(name)?;
        let presets = self.presets.get(name);
        let known = presets.into_iter().flat_map(BTreeMap::keys).map(String::as_str);
        presets
            .and_then(|presets| presets.get(preset))
            .ok_or_else(|| ChangeError::Missing(unknown("preset", preset, known)))
    }

    pub fn patch(&mut self, name: &str, pairs: Pairs) -> Result<(), ChangeError> {
        let (index, mut views) = (self.index_of(name)?, self.views.clone());
        let fixed_size = self.output_sizes.get(name);
        views[index] = views[index].patched(pairs, self.settings.mount, fixed_size.is_some())?;
        refuse_new_endpoint(&views[index], Some(&self.views[index]))?;
        // A client that sends a whole view back repeats its present size. That must not undo a new size that
        // waits for a restart.
        if fixed_size == Some(&views[index].size) {
            views[index].size = self.views[index].size;
        }
        self.replace_views(views)
    }

    pub fn go_to_preset(&mut self, name: &str, preset: &str) -> Result<(), ChangeError> {
        let keys = self.views[self.index_of(name)?].keys_for_preset(self.preset(name, preset)?, self.settings.mount);
        self.patch(name, keys)
    }

    /// Aims a view at its preset `home` or, without one, as the settings do. A view that they lack gets its defaults.
    pub fn go_home(&mut self, name: &str) -> Result<(), ChangeError> {
        if let Some(home) = self.home_preset(name).cloned() {
            return self.go_to_preset(name, &home);
        }
        let projection = self.views[self.index_of(name)?].projection;
        let configured = self.settings.view(name).filter(|view| view.projection == projection).map(View::preset);
        let defaults = || PRESET_KEYS.map(|key| (key.to_owned(), String::new())).to_vec();
        self.patch(name, configured.unwrap_or_else(defaults))
    }

    /// Returns the name of a view's home preset as it is spelt, if there is one.
    pub fn home_preset(&self, name: &str) -> Option<&String> {
        self.presets.get(name)?.keys().find(|preset| preset.eq_ignore_ascii_case(HOME_PRESET))
    }

    /// Stores an aim as one of a view's presets, in the place of any of the same name.
    pub fn save_preset(&mut self, name: &str, preset: &str, keys: Pairs) -> Result<(), ChangeError> {
        check_preset_name(preset)?;
        let presets = self.presets.entry(name.to_owned()).or_default();
        if presets.len() >= MAX_PRESETS && !presets.contains_key(preset) {
            return Err(ChangeError::Conflict(Error::invalid(format!("a view has at most {MAX_PRESETS} presets"))));
        }
        presets.insert(preset.to_owned(), keys);
        Ok(())
    }

    pub fn replace_views(&mut self, views: Vec<View>) -> Result<(), ChangeError> {
        self.check_views(&views).map_err(ChangeError::Conflict)?;
        self.views = views;
        Ok(())
    }

    /// Checks that `views` may replace the current views.
    pub fn check_views(&self, views: &[View]) -> Result<(), Error> {
        check_view_list(views)?;
        views.iter().try_for_each(|view| view.check_mount(self.settings.mount))?;
        let size_in = |views: &[View], name: &str| find_view(views, name).map(|view| view.size);
        if let Some(name) = self.output_sizes.keys().find(|name| size_in(views, name) != size_in(&self.views, name)) {
            return Err(Error::invalid(format!(
                "an output writes `{name}`, so only the settings can remove or resize it"
            )));
        }
        if views.is_empty() {
            return Err(Error::invalid("the last view cannot be removed; add another first"));
        }
        // A request must not exhaust the memory, since the state file would repeat that at every start.
        let pixels = |views: &[View]| {
            views.iter().flat_map(|view| [view.size, view.sub]).flatten().map(|size| size.pixels()).sum::<usize>()
        };
        if pixels(views) > MAX_LIVE_PIXELS.max(pixels(&self.views)) {
            return Err(Error::invalid(format!(
                "the views would have more than {MAX_LIVE_PIXELS} pixels in all; use a smaller size"
            )));
        }
        Ok(())
    }

    /// Returns what the state file must hold: each view that differs from the settings or has presets.
    pub fn saved(&self) -> Saved {
        let removed = self.settings.views.iter().filter(|view| find_view(&self.views, &view.name).is_none());
        let entry = |view: &View| SavedEntry {
            name: view.name.clone(),
            configured: self.settings.view(&view.name).cloned(),
            current: find_view(&self.views, &view.name).cloned(),
            presets: self
                .presets
                .get(&view.name)
                .map_or_else(Presets::new, |current| presets::changes(&self.settings.presets(&view.name), current)),
        };
        let differs = |entry: &SavedEntry| entry.has_change() || !entry.presets.is_empty();
        let views = self.views.iter().chain(removed).map(entry).filter(differs).collect();
        Saved {
            views,
            waiting: self.waiting.clone(),
            setup: self.setup.clone(),
            masks: masks::changes(&self.settings.masks, &self.masks, &self.restored_masks),
        }
    }
}
