//! Logs the warnings about each view's formulas once, however the view came by them.

use crate::optics::view::View;
use crate::pipeline::state::scene::Scene;

/// Logs the warnings of the views whose formulas are new since the `former` scene.
pub fn log_new(scene: &Scene, former: Option<&Scene>) {
    let is_known = |view: &&View| {
        let known = former.and_then(|former| former.view(&view.name)).map(|known| &known.formulas);
        known.is_some_and(|known| (&known.map, &known.color) == (&view.formulas.map, &view.formulas.color))
    };
    scene.views.iter().filter(|view| !is_known(view)).for_each(View::log_warnings);
}
