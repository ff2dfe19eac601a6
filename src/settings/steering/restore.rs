//! Applies the saved live changes on top of the settings, at the start and at each reload.
//!
//! A change ends only when a user deletes it or edits that view in the settings. Any other change that does not
//! fit the current settings goes on the waiting list, and is tried again at the next start or reload.

use super::saved::{Saved, SavedEntry};
use super::setup::SetupPatch;
use super::state::{ChangeError, SteeringState};
use super::{masks, presets};
use crate::base::error::Error;
use crate::base::limits::{MAX_PRESETS, MAX_WAITING_VIEWS};
use crate::media::frame::Size;
use crate::optics::view::View;

impl SteeringState {
    /// Starts from the settings' views, and applies each saved change that is still valid.
    pub(super) fn restore(&mut self, Saved { views, waiting, masks, setup }: Saved) {
        self.setup = setup;
        self.settings = self.setup.restore(&self.configured);
        self.masks = masks::apply(&self.settings.masks, &masks);
        self.restored_masks = masks;
        self.views = self.settings.views.clone();
        self.presets.clear();
        let newest = views.len();
        // The newest entries come first, since only the first change that fits a view is applied.
        let mut entries: Vec<SavedEntry> = views.into_iter().chain(waiting.into_iter().rev()).collect();
        let mut changed = Vec::new();
        // The search starts again after each success, since one change can make another valid: removing a view makes
        // room to add one.
        while let Some(entry) = entries.iter_mut().find_map(|entry| self.try_change(entry, &changed).then_some(entry)) {
            log::info!("view {}: the change made while running is kept, over the settings", entry.name);
            changed.push(entry.name.clone());
            entry.forget_change();
        }
        self.waiting.clear();
        for (index, mut entry) in entries.into_iter().enumerate() {
            if !entry.has_change() || self.is_superseded(&entry, &changed) {
                entry.forget_change();
            }
            self.take_presets(&mut entry);
            if entry.has_change() || !entry.presets.is_empty() {
                let level = if index < newest { log::Level::Warn } else { log::Level::Info };
                log::log!(
                    level,
                    "view {}: what was saved for it waits, because {}",
                    entry.name,
                    self.reason_for_waiting(&entry)
                );
                self.waiting.insert(0, entry);
            }
        }
        self.limit_waiting();
        for view in &self.views {
            let saved = self.presets.entry(view.name.clone()).or_default();
            presets::add_configured(&view.name, &self.settings.presets(&view.name), saved);
        }
    }

    /// Changes the lens and the mount, or neither. `frame_size` is `None` until the first frame has come.
    pub(super) fn change_setup(&mut self, patch: &SetupPatch, frame_size: Option<Size>) -> Result<(), ChangeError> {
        let setup = self.setup.patched(patch, &self.configured);
        let settings = setup.apply(&self.configured)?;
        match frame_size.filter(|_| patch.lens.is_some()) {
            Some(size) => _ = settings.lens.resolve(size).map_err(|error| error.about("lens"))?,
            None if patch.lens.as_ref().is_none_or(String::is_empty) || settings.lens.suits_any_size() => {}
            None => {
                let message =
                    "lens: it suits only some frame sizes, and no frame has come yet; try again after one has";
                return Err(ChangeError::Conflict(Error::invalid(message)));
            }
        }
        self.views.iter().try_for_each(|view| view.check_mount(settings.mount)).map_err(ChangeError::Conflict)?;
        if settings.views == self.settings.views {
            (self.setup, self.settings) = (setup, settings);
            return Ok(());
        }
        // The settings' views have taken the defaults of another surface. What was changed in them carries over.
        let mut saved = Saved { setup, ..self.saved() };
        for entry in &mut saved.views {
            if let Some((before, after)) = entry.configured.as_ref().zip(settings.view(&entry.name)) {
                entry.current =
                    entry.current.as_ref().map(|view| view.rebased(before, after, settings.mount)).transpose()?;
                entry.configured = Some(after.clone());
            }
        }
        self.restore(saved);
        Ok(())
    }

    /// Goes back to the settings' views. The presets of a view that this removes wait for a view of the same name.
    pub(super) fn reset(&mut self) {
        self.views = self.settings.views.clone();
        // A change that waits only because of a conflict is dropped too, or the next reload would apply it.
        for entry in &mut self.waiting {
            if entry.configured.is_some() && self.settings.view(&entry.name) == entry.configured.as_ref() {
                entry.forget_change();
            }
        }
        for view in &self.views {
            self.presets.entry(view.name.clone()).or_insert_with(|| self.settings.presets(&view.name));
        }
        let orphans = self.presets.extract_if(.., |name, _| self.settings.view(name).is_none());
        self.waiting.extend(orphans.map(|(name, presets)| SavedEntry {
            name,
            configured: None,
            current: None,
            presets,
        }));
        self.claim_waiting_presets();
        self.limit_waiting();
    }

    /// Deletes the oldest waiting entries beyond the limit.
    fn limit_waiting(&mut self) {
        for SavedEntry { name, .. } in self.waiting.drain(..self.waiting.len().saturating_sub(MAX_WAITING_VIEWS)) {
            log::warn!(
                "view {name}: what was saved for it is deleted, since at most {MAX_WAITING_VIEWS} views can wait"
            );
        }
    }

    /// Moves the presets of waiting entries to the existing views of the same names, as after a view is added.
    pub(super) fn claim_waiting_presets(&mut self) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.iter_mut().rev().for_each(|entry| self.take_presets(entry));
        self.presets.values_mut().for_each(presets::drop_deleted);
        waiting.retain(|entry| entry.has_change() || !entry.presets.is_empty());
        self.waiting = waiting;
    }

    /// Moves an entry's presets to the view of its name, if that exists. The view's own presets win.
    fn take_presets(&mut self, entry: &mut SavedEntry) {
        if self.index_of(&entry.name).is_ok() {
            let presets = self.presets.entry(entry.name.clone()).or_default();
            while presets.len() < MAX_PRESETS
                && let Some((name, aim)) = entry.presets.pop_first()
            {
                presets.entry(name).or_insert(aim);
            }
        }
    }

    /// Applies the entry's change if it fits, and returns whether it did. `changed` names the views that have one.
    fn try_change(&mut self, entry: &SavedEntry, changed: &[String]) -> bool {
        entry.has_change()
            && !changed.contains(&entry.name)
            && self.settings.view(&entry.name) == entry.configured.as_ref()
            && self.replace_views(self.views_with(entry)).is_ok()
    }

    /// Returns the current views with the entry's change made: its view replaced, added or removed.
    fn views_with(&self, entry: &SavedEntry) -> Vec<View> {
        let (mut views, index) = (self.views.clone(), self.index_of(&entry.name).ok());
        views.splice(index.map_or(views.len()..views.len(), |index| index..index + 1), entry.current.clone());
        views
    }

    /// Returns whether a newer change, or an edit of the same view in the settings, has replaced the entry's change.
    fn is_superseded(&self, entry: &SavedEntry, changed: &[String]) -> bool {
        let configured = self.settings.view(&entry.name);
        if configured == entry.configured.as_ref() {
            return changed.contains(&entry.name);
        }
        // A view that was added while running is unrelated to a view that the settings later give that name.
        let is_edited = entry.configured.as_ref().zip(configured).is_some_and(|(old, new)| self.is_edit(old, new));
        let is_adopted = configured.is_some() && configured == entry.current.as_ref();
        if is_edited && !is_adopted {
            log::warn!("view {}: the settings have changed, so they replace the change made while running", entry.name);
        }
        is_edited || is_adopted
    }

    /// Returns whether the user has written a new value for one of the view's keys. A view also differs when the
    /// mount changes or the settings file is briefly empty, and a live change must survive that.
    fn is_edit(&self, old: &View, new: &View) -> bool {
        let (before, after) = (old.pairs(), new.pairs());
        let mut differing = before.iter().chain(&after).filter(|pair| !(before.contains(pair) && after.contains(pair)));
        differing.any(|(key, _)| self.settings.gives_view_key(&new.name, key))
    }

    /// Explains, for the log, why an entry cannot be applied.
    fn reason_for_waiting(&self, entry: &SavedEntry) -> String {
        let applies = entry.has_change() && self.settings.view(&entry.name) == entry.configured.as_ref();
        match self.check_views(&self.views_with(entry)) {
            Err(conflict) if applies => conflict.to_string(),
            _ if self.settings.names_view(&entry.name) => {
                "the settings' view of that name is a different one".to_owned()
            }
            _ => "the settings do not name it".to_owned(),
        }
    }
}
