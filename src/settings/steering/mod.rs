//! Live changes to the lens, mount, views and masks of a running service, and the state file that keeps them over a restart.
//!
//! Between a live change and the settings, the later edit wins: a change stays until that view's settings are edited.

mod disk;
mod file;
mod mask_file;
pub mod masks;
mod presets;
mod ptz;
mod restore;
mod save_schedule;
pub mod saved;
mod setup;
mod snapshot;
mod state;
#[cfg(test)]
mod tests;
mod tours;
mod writer;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub use ptz::{PtzMove, PtzStatus, resting_view};
pub use saved::Pairs;
pub use setup::SetupPatch;
pub use snapshot::Snapshot;
pub use state::ChangeError;

use self::state::{HOME_PRESET, SteeringState, refuse_new_endpoint};
use self::writer::{Revision, StateWriter};
use crate::base::spec::{Spec, unknown};
use crate::base::sync::lock;
use crate::optics::mask::{Mask, check_new_mask};
use crate::optics::view::{View, read_preset};
use crate::pipeline::{Movement, Scene, SharedState, Steered};
use crate::settings::Settings;

/// How long a reload or a stop waits for its write. That suits a healthy disk, and the caller's thread must feed the
/// watchdog.
const BRIEF_SAVE_TIMEOUT: Duration = Duration::from_millis(200);
/// How long a change of lens waits for a frame on which the lens can be placed, and how often it looks.
const PLACEMENT_TIMEOUT: Duration = Duration::from_secs(1);
const PLACEMENT_POLL: Duration = Duration::from_millis(5);

/// Applies changes to the views, hands the result to the pipeline, and saves it in the state file.
///
/// No lock is held across a disk call, so readers never wait for the disk. A method that makes a change waits
/// until that is saved, for at most `writer::SAVE_TIMEOUT`. If it is not saved, it still takes effect, and
/// `Snapshot::unsaved` says why.
pub struct Steering {
    pub pipeline: Arc<SharedState>,
    state: Mutex<SteeringState>,
    /// States are submitted while `state` is locked, so that they reach the disk in the order of their changes.
    writer: Option<Arc<StateWriter>>,
}

impl Steering {
    /// Reads the state file, applies its changes on top of the settings, and puts the result into effect.
    pub fn new(pipeline: Arc<SharedState>, settings: &Settings) -> Self {
        let (writer, saved) = settings.state_file.as_deref().map(StateWriter::open).unzip();
        let steering = Self { pipeline, state: Mutex::new(SteeringState::new(settings)), writer };
        let revision = steering.restore(&mut steering.lock(), saved.unwrap_or_default());
        steering.confirm(revision);
        steering
    }

    /// Takes new settings as a restart would: each live change stays unless the settings of its view were edited.
    pub fn reload(&self, mut settings: Settings) {
        let mut state = self.lock();
        let (saved, former_masks) = (state.saved(), state.masks.clone());
        // The file that is written changes only at a restart.
        settings.state_file.clone_from(&state.settings.state_file);
        state.configured = settings;
        let revision = self.restore(&mut state, saved);
        for Mask { name, .. } in former_masks.iter().filter(|old| state.masks.iter().all(|new| new.name != old.name)) {
            log::warn!("mask {name} is no longer in the settings, so what it covered is shown again");
        }
        drop(state);
        self.wait_briefly(revision);
    }

    /// Applies `saved` on top of the settings, and submits the result to the writer if it differs from `saved`.
    fn restore(&self, state: &mut SteeringState, saved: saved::Saved) -> Option<Revision> {
        state.restore(saved.clone());
        self.publish(state, Movement::JUMP, None);
        if state.saved() == saved { None } else { self.submit(state) }
    }

    pub fn snapshot(&self) -> Snapshot {
        let state = self.lock();
        let presets = |view: &View| state.presets.get(&view.name).cloned().unwrap_or_default();
        let views = state
            .running_views()
            .map(|view| (view.clone(), presets(&view), state.output_sizes.contains_key(&view.name)));
        let unsaved = self.writer.as_ref().and_then(|writer| writer.unsaved());
        let (settings, setup) = (state.settings.clone(), state.setup.in_effect(&state.configured));
        Snapshot { settings, setup, views: views.collect(), masks: state.masks.clone(), unsaved }
    }

    /// Returns the settings as they were loaded, without any live change.
    pub fn configured(&self) -> Settings {
        self.lock().configured.clone()
    }

    /// Changes the lens and the mount. It then waits briefly for a frame, since a lens such as `auto` depends on one.
    pub fn change_setup(&self, patch: &SetupPatch) -> Result<(), ChangeError> {
        let (health, start) = (&self.pipeline.health, Instant::now());
        let frame_size = health.status().camera.map(|camera| camera.frame_size);
        self.change(Duration::ZERO, |state| state.change_setup(patch, frame_size))?;
        while health.awaits_lens() && health.status().online && start.elapsed() < PLACEMENT_TIMEOUT {
            std::thread::sleep(PLACEMENT_POLL);
        }
        Ok(())
    }

    /// Adds a view, and returns its name, which is generated if `pairs` gives none.
    pub fn add(&self, pairs: Pairs) -> Result<String, ChangeError> {
        self.change(Duration::ZERO, |state| {
            // A generated name avoids those of waiting views, or the new view would take over their presets.
            let names = state.views.iter().map(|view| &view.name).chain(state.waiting.iter().map(|entry| &entry.name));
            let taken = |name: &str| names.clone().any(|other| other.eq_ignore_ascii_case(name));
            let index = (state.views.len()..).find(|index| !taken(&format!("view{}", index + 1))).unwrap_or(0);
            let spec = Spec::from_pairs("", pairs.into_iter().filter(|(_, value)| !value.is_empty()))?;
            let view = View::from_spec(spec, state.settings.mount, index)?;
            // A view that was removed may come back with the endpoint that the settings give it.
            refuse_new_endpoint(&view, view.onvif_listen.and(state.settings.view(&view.name)))?;
            let name = view.name.clone();
            // A view of the settings goes back to its place among them, as it would at a restart.
            let mut views = [state.views.as_slice(), &[view]].concat();
            let place = |view: &View| state.settings.views.iter().position(|configured| configured.name == view.name);
            views.sort_by_key(|view| place(view).unwrap_or(usize::MAX));
            state.replace_views(views)?;
            state.claim_waiting_presets();
            Ok(name)
        })
    }

    /// Removes a view, with its presets and with anything saved that waits under its name.
    pub fn remove(&self, name: &str) -> Result<(), ChangeError> {
        self.change(Duration::ZERO, |state| {
            let mut views = state.views.clone();
            views.remove(state.index_of(name)?);
            state.replace_views(views)?;
            state.presets.remove(name);
            state.waiting.retain(|entry| entry.name != name);
            Ok(())
        })
    }

    /// Changes some keys of a view, which moves to its new aim over the time `glide`.
    pub fn patch(&self, name: &str, pairs: Pairs, glide: Duration) -> Result<(), ChangeError> {
        self.change_view(name, glide, |state| state.patch(name, pairs))
    }

    /// Stores a view's aim as a preset, in the place of any of the same name. A view that glides gives its target.
    /// Without a name, this stores the view's home position.
    pub fn save_preset<'a>(&self, name: &str, preset: impl Into<Option<&'a str>>) -> Result<(), ChangeError> {
        self.change(Duration::ZERO, |state| {
            let (view, scene, now) =
                (state.views[state.index_of(name)?].clone(), self.pipeline.scene.snapshot(), Instant::now());
            let home = state.home_preset(name).cloned().unwrap_or_else(|| HOME_PRESET.to_owned());
            state.save_preset(name, preset.into().unwrap_or(&home), resting_view(&scene, &view, now).preset())?;
            state.tours.pause(&view, now);
            Ok(())
        })
    }

    /// Stores the given keys as a preset, and leaves the view where it is.
    pub fn write_preset(&self, name: &str, preset: &str, keys: Pairs) -> Result<(), ChangeError> {
        self.change(Duration::ZERO, |state| {
            let (view, keys, mount) = (&state.views[state.index_of(name)?], read_preset(keys)?, state.settings.mount);
            view.patched(view.keys_for_preset(&keys, mount), mount, false)?;
            state.save_preset(name, preset, keys)
        })
    }

    /// Returns the names of a view's presets, each with the view as that preset aims it.
    pub fn presets(&self, name: &str) -> Result<Vec<(String, View)>, ChangeError> {
        let state = self.lock();
        // Formulas are left out, since each patch would parse them again.
        let view = View { formulas: Default::default(), ..state.views[state.index_of(name)?].clone() };
        let aimed = |(preset, angles): (&String, &Pairs)| {
            let angles = view.keys_for_preset(angles, state.settings.mount);
            (preset.clone(), view.patched(angles, state.settings.mount, false).unwrap_or_else(|_| view.clone()))
        };
        Ok(state.presets.get(name).into_iter().flatten().map(aimed).collect())
    }

    pub fn remove_preset(&self, name: &str, preset: &str) -> Result<(), ChangeError> {
        self.change(Duration::ZERO, |state| {
            state.preset(name, preset)?;
            state.presets.entry(name.to_owned()).or_default().remove(preset);
            Ok(())
        })
    }

    pub fn go_to_preset(&self, name: &str, preset: &str, glide: Duration) -> Result<(), ChangeError> {
        self.change_view(name, glide, |state| {
            state.go_to_preset(name, preset)?;
            // Even the preset at which a tour stands is somebody's choice.
            let index = state.index_of(name)?;
            state.tours.pause(&state.views[index], Instant::now() + glide);
            Ok(())
        })
    }

    /// Adds a mask, or replaces the one of the same name.
    pub fn set_mask(&self, Mask { name, points }: Mask) -> Result<(), ChangeError> {
        self.change(Duration::ZERO, |state| {
            if state.masks.iter().all(|mask| mask.name != name) {
                check_new_mask(&state.masks, &name).map_err(ChangeError::Conflict)?;
            }
            masks::replace(&mut state.masks, &name, Some(points));
            Ok(())
        })
    }

    pub fn remove_mask(&self, name: &str) -> Result<(), ChangeError> {
        self.change(Duration::ZERO, |state| {
            let names = state.masks.iter().map(|mask| mask.name.as_str());
            if !names.clone().any(|known| known == name) {
                return Err(ChangeError::Missing(unknown("mask", name, names)));
            }
            masks::replace(&mut state.masks, name, None);
            Ok(())
        })
    }

    /// Carries out a recorder's command. It returns at once, and the new aim is saved later, by `tick`.
    pub fn move_view(&self, name: &str, command: &PtzMove) -> Result<(), ChangeError> {
        let (mut state, now) = (self.lock(), Instant::now());
        let (index, scene) = (state.index_of(name)?, self.pipeline.scene.snapshot());
        let movement = ptz::apply(&mut state, index, command, &scene, now)?;
        let SteeringState { views, tours, save_schedule, .. } = &mut *state;
        tours.pause(&views[index], now + movement.duration());
        save_schedule.moved(now + movement.duration());
        self.publish(&state, movement, Some(Steered { view: name, at: now }));
        Ok(())
    }

    /// Undoes every live change to the views, but keeps the lens, the mount, the presets and the masks.
    pub fn reset(&self) -> Result<(), ChangeError> {
        self.change(Duration::ZERO, |state| {
            state.reset();
            Ok(())
        })
    }

    fn lock(&self) -> MutexGuard<'_, SteeringState> {
        lock(&self.state)
    }

    /// Makes one change, puts it into effect with a transition of `glide`, and waits for it to be saved.
    fn change<T>(
        &self,
        glide: Duration,
        change: impl FnOnce(&mut SteeringState) -> Result<T, ChangeError>,
    ) -> Result<T, ChangeError> {
        let mut state = self.lock();
        let result = change(&mut state)?;
        self.publish(&state, Movement::glide(glide), None);
        let revision = self.submit(&state);
        drop(state);
        self.confirm(revision);
        Ok(result)
    }

    /// Does the same as `change` for one view. That ends a recorder's continuous move, and a new aim pauses the tour.
    fn change_view(
        &self,
        name: &str,
        glide: Duration,
        change: impl FnOnce(&mut SteeringState) -> Result<(), ChangeError>,
    ) -> Result<(), ChangeError> {
        self.change(glide, |state| {
            let (index, now) = (state.index_of(name)?, Instant::now());
            let resting = resting_view(&self.pipeline.scene.snapshot(), &state.views[index], now);
            let former = std::mem::replace(&mut state.views[index], resting);
            change(state).inspect_err(|_| state.views[index] = former.clone())?;
            if state.views[index].preset() != former.preset() {
                state.tours.pause(&state.views[index], now + glide);
            }
            Ok(())
        })
    }

    /// Hands the current views and masks to the pipeline.
    fn publish(&self, state: &SteeringState, movement: Movement, steered: Option<Steered>) {
        let scene =
            Scene { views: state.running_views().collect(), masks: state.masks.clone(), ..state.settings.scene() };
        self.pipeline.set_scene(scene, movement, steered);
    }

    /// Moves touring views on, saves a recorder's moves when that is due, and tries a failed write again. The service
    /// calls this often. It waits neither for the disk nor for a change in progress.
    pub fn tick(&self) {
        let Ok(mut guard) = self.state.try_lock() else { return };
        let (state, now) = (&mut *guard, Instant::now());
        // A tour's moves are not saved, since the tour starts again after a restart.
        while let Some(step) = state.tours.next_step(&state.views, &state.presets, now) {
            match state.go_to_preset(&step.view, &step.preset) {
                Ok(()) => self.publish(state, Movement::glide(step.glide), None),
                Err(error) if step.is_first_round => {
                    log::warn!("view {}: its tour skips the preset {}: {}", step.view, step.preset, error.into_error());
                }
                Err(_) => {}
            }
        }
        if state.save_schedule.take_due(now) || self.writer.as_ref().is_some_and(|writer| writer.is_retry_due()) {
            self.submit(state);
        }
    }

    /// Saves a recorder's last moves before the service ends.
    pub fn finish(&self) {
        let mut state = self.lock();
        let revision = if state.save_schedule.take_unsaved() { self.submit(&state) } else { None };
        drop(state);
        self.wait_briefly(revision);
    }

    fn wait_briefly(&self, revision: Option<Revision>) {
        if let Some((writer, revision)) = self.writer.as_ref().zip(revision) {
            writer.wait(revision, BRIEF_SAVE_TIMEOUT);
        }
    }

    /// Queues the state to be saved. Returns `None` if there is no state file.
    fn submit(&self, state: &SteeringState) -> Option<Revision> {
        let (writer, mut saved, scene) = (self.writer.as_ref()?, state.saved(), self.pipeline.scene.snapshot());
        // A view in a continuous move is saved where it is, since it may never reach its target.
        for view in saved.views.iter_mut().filter_map(|entry| entry.current.as_mut()) {
            *view = resting_view(&scene, view, Instant::now());
        }
        Some(writer.submit(saved))
    }

    /// Waits for a submitted state to be saved. The caller must not hold the lock on `state`.
    fn confirm(&self, revision: Option<Revision>) {
        if let Some((writer, revision)) = self.writer.as_ref().zip(revision) {
            writer.confirm(revision);
        }
    }
}
