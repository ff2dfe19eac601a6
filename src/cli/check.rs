//! `warpline check` validates the settings and prints them. It opens no camera, output or GPU, so it is safe beside a
//! running service.

use super::settings_flags::SettingsFlags;
use super::stdout::print;
use crate::base::error::Result;
use crate::optics::view::View;
use crate::settings::Settings;

pub fn run(flags: &SettingsFlags) -> Result<()> {
    let settings = flags.settings()?;
    settings.log_assumptions();
    settings.views.iter().for_each(View::log_warnings);
    if let Some(path) = settings.input.path().filter(|path| !path.exists()) {
        log::warn!("the input {} is not there now", path.display());
    }
    check_lens(&settings)?;
    let working_dir = std::env::current_dir().unwrap_or_default();
    for output in settings.outputs.iter().map(|output| output.clone().relative_to(&working_dir)) {
        if !output.survives_as_text() {
            log::warn!(
                "output `{output}` works, but will not load again as printed: a folder's name looks like a \
                 placeholder or a key. If you save this text, make that path relative to the file"
            );
        }
    }
    print(&settings.to_toml(&working_dir))
}

/// Checks a lens that is valid only for some frame sizes. If the input is a file or a folder, its first frame gives the
/// size. Any other input gets a warning, since it must not be opened.
fn check_lens(settings: &Settings) -> Result<()> {
    if settings.lens.suits_any_size() || settings.input.stated_size().is_some() {
        return Ok(());
    }
    let is_stored = settings.input.path().is_some_and(|path| path.is_file() || path.is_dir());
    match is_stored.then(|| settings.input.first_frame_for(settings.lens.is_dual()).ok()).flatten() {
        Some(frame) => settings.lens.resolve(frame.layout.size).map(drop).map_err(|error| error.about("lens")),
        None => {
            log::warn!("the lens suits only some frame sizes; try it with `warpline lens LENS --size WxH`");
            Ok(())
        }
    }
}
