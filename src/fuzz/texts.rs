//! Fuzz targets for the text that users type and save. When warpline writes back what it has accepted, the result must
//! parse to the same value.

use std::fmt::{Debug, Display};
use std::path::Path;

use super::as_file;
use crate::base::element::Type;
use crate::base::error::{ErrorKind, Result};
use crate::base::simd::Level;
use crate::base::spec::Spec;
use crate::capture::Input;
use crate::formula::cpu::Evaluator;
use crate::formula::map::Map;
use crate::formula::ptx::PtxBuilder;
use crate::formula::ptx_loops::LoopGuard;
use crate::formula::{Context, Formula, integer};
use crate::media::frame::Size;
use crate::optics::calibration::{LensSpec, camera_spec};
use crate::optics::geometry::ray_at;
use crate::optics::view::{Mount, View};
use crate::output::Output;
use crate::settings::steering::{masks, saved};
use crate::settings::{self, Layer, Origin};

/// Returns the parsed value, if any. It asserts that a refusal is an invalid-input error, which gives exit status 2.
fn accepted<T>(read: Result<T>) -> Option<T> {
    read.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Invalid, "{error}")).ok()
}

/// Asserts that a parsed value survives being printed and parsed again. Returns whether `text` was accepted.
fn round_trips<T: Display + Debug + PartialEq>(text: &str, parse: fn(&str) -> Result<T>) -> bool {
    let Some(first) = accepted(parse(text)) else { return false };
    let written = first.to_string();
    // A URL's password is masked in print, so such a value cannot survive.
    if !text.contains("://") && !written.contains("***") {
        assert_eq!(parse(&written), Ok(first), "{written}");
    }
    true
}

pub fn specs(bytes: &[u8]) -> bool {
    let text = &String::from_utf8_lossy(bytes);
    let view = accepted(Spec::parse(text).and_then(|spec| View::from_spec(spec, Mount::default(), 0)));
    if let Some(view) = &view {
        let pairs = view.pairs().into_iter().map(|(key, value)| (key, value.to_string()));
        let spec = Spec::from_pairs("", pairs.chain([("name".to_owned(), view.name.clone())])).unwrap();
        assert_eq!(View::from_spec(spec, Mount::default(), 0).as_ref(), Ok(view));
    }
    view.is_some()
        | round_trips(text, Mount::parse)
        | round_trips(text, Input::parse)
        | round_trips(text, Output::parse)
}

pub fn settings(bytes: &[u8]) -> bool {
    let load = |bytes| as_file(bytes, |path| settings::load(Some(path), Layer::new(Origin::Flags)));
    let Some(first) = accepted(load(bytes)) else { return false };
    let written = first.to_toml(Path::new("/"));
    // Secrets are masked in print, so settings that hold one cannot survive being written and read again.
    if first.access.token.is_none() && !written.contains("://") && !written.contains("***") {
        let again = load(written.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{written}"));
        assert_eq!((again.views, again.mount, again.lens), (first.views, first.mount, first.lens), "{written}");
        assert_eq!(again.masks, first.masks, "{written}");
        assert_eq!((again.fps, again.frames, again.listen), (first.fps, first.frames, first.listen), "{written}");
    }
    true
}

pub fn calibrations(bytes: &[u8]) -> bool {
    let size = Size::new(800, 600);
    let read = as_file(bytes, |path| LensSpec::parse(&path.to_string_lossy()));
    let Some(camera) = accepted(read.and_then(|lens| lens.resolve(size))) else { return false };
    assert!(camera.lens.project_unclipped(ray_at(0.0, 0.0)).iter().all(|at| at.is_finite()), "{camera:?}");
    let typed = camera_spec(&camera);
    let again = LensSpec::parse(&typed).and_then(|lens| lens.resolve(size));
    assert!(again.is_ok(), "{typed}: {again:?}");
    true
}

pub fn formulas(bytes: &[u8]) -> bool {
    // The real limit would make each endless loop take the time of thousands of other inputs.
    const FUZZED_ITERATIONS: u32 = 100;
    let text = &String::from_utf8_lossy(bytes);
    let pictures =
        [Context::RENDER, Context::COLOR, Context::MAP].map(|context| accepted(Formula::parse(text, context)));
    for formula in pictures.iter().flatten() {
        let formula = &formula.clone().with_max_iterations(FUZZED_ITERATIONS);
        let mut evaluator = Evaluator::new(formula, Level::best(), &[], |_| None);
        let _ = evaluator.run(3, &|| false, |input, row| row.fill(input as f32 - 1.5));
        let code = PtxBuilder::default();
        assert_eq!(code.formula(formula, &LoopGuard::default(), |_| code.constant(1.0)).len(), formula.outputs.len());
    }
    let integers = accepted(Map::parse(text, 2, Type::I64, Type::I64));
    for (map, inputs) in integers.iter().cycle().zip([[0, 0, 0], [i64::MIN, -1, 1], [i64::MAX, 7, 2]]) {
        accepted(integer::explain(&map.formula.clone().with_max_iterations(FUZZED_ITERATIONS), &inputs));
    }
    integers.is_some() || pictures.iter().any(Option::is_some)
}

/// Reads the input as a state file, or as the file of masks that lies beside one.
pub fn state(bytes: &[u8]) -> bool {
    if let Ok(changes) = masks::parse(bytes) {
        assert_eq!(masks::parse(masks::to_json(&changes).to_string().as_bytes()), Ok(changes));
        return true;
    }
    let Ok((first, extra)) = saved::parse(bytes) else { return false };
    let again = saved::parse(&saved::to_json(&first, &extra).unwrap());
    assert_eq!(again.map(|(saved, _)| saved), Ok(first));
    true
}
