//! `warpline render` draws a formula. It runs the ordinary service on a blank input, with one view whose `color`
//! formula ignores the frame. A picture that is too large for a view is rendered in tiles instead.

mod tiled;

use std::path::Path;
use std::sync::Mutex;

use super::settings_flags::AccessFlags;
use crate::base::error::{Error, Result};
use crate::base::spec::{Spec, unquoted};
use crate::base::sync::lock;
use crate::capture::Input;
use crate::formula::{Context, Formula};
use crate::media::frame::Size;
use crate::optics::view::PARAMETER_PREFIX;
use crate::service;
use crate::settings::{self, Layer, Origin, Settings, ViewTable};

pub const AFTER_HELP: &str = "\
Examples:
  warpline render '0.5 + 0.5*sin(hypot(x-w/2, y-h/2)/16)' -o rings.png
  warpline render 'param k = 8; hsv(x/w + t, 1, sin(k*y/h))' --param k=3 --frames 90 -o bands.y4m
  warpline render @spiral.txt";

const VIEW_NAME: &str = "main";

#[derive(clap::Args, Debug)]
pub struct RenderFlags {
    /// A grey from 0 to 1, `rgb(r, g, b)` or `hsv(h, s, v)`, from x, y, w, h, t and n; or `@FILE`, or a file's name
    #[arg(allow_hyphen_values = true)]
    formula: String,

    /// In pixels; a PNG may be far larger than a view
    #[arg(long, value_name = "WxH", default_value = "1920x1080", allow_hyphen_values = true)]
    size: String,

    /// Sets a parameter that the formula declares, as in `param k = 8`; may repeat
    #[arg(long, value_name = "NAME=VALUE")]
    param: Vec<String>,

    /// A picture, a stream, or `-` for stdout, as for `run`; repeat for more outputs [default: none; serve HTTP]
    #[arg(short, long, allow_hyphen_values = true)]
    output: Vec<String>,

    /// Stop after this many frames [default: 1 if every output is a single picture, else no end]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    frames: Option<String>,

    /// Frames for each second of `t` [default: 30]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    fps: Option<String>,

    /// JPEG quality [default: 85]
    #[arg(long, value_name = "1..100", allow_hyphen_values = true)]
    quality: Option<String>,

    /// `auto`, `cuda` or `cpu` [default: auto]
    #[arg(long)]
    backend: Option<String>,

    /// Which GPU, counted from 0 [default: 0]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    device: Option<String>,

    /// How pictures leave the GPU: `auto`, `managed`, `mapped` or `device` [default: auto]
    #[arg(long, value_name = "KIND")]
    memory: Option<String>,

    #[command(flatten)]
    access: AccessFlags,
}

pub fn run(flags: RenderFlags) -> Result<()> {
    let (width, height) = Size::parse_sides(&flags.size).map_err(|error| error.about("--size"))?;
    let size_error = match Size::checked(width, height) {
        Ok(size) => return run_service(flags, size),
        Err(error) => error.about("--size"),
    };
    match (u32::try_from(width), u32::try_from(height)) {
        (Ok(width @ 1..), Ok(height @ 1..)) => write_in_tiles(&flags, Size::new(width, height)),
        _ => Err(size_error),
    }
}

fn run_service(flags: RenderFlags, size: Size) -> Result<()> {
    let settings = flags.settings(size)?;
    let stream_output = settings.outputs.iter().find(|output| !output.is_single_picture());
    if let Some(output) = stream_output.filter(|_| settings.frames.is_none()) {
        log::warn!("output `{output}` is written in real time until Ctrl-C; --frames N gives it an end");
    }
    // The formula may come from a pipe, which can be read only once. So the service starts with the settings that are
    // already loaded, and loads them again only for a reload.
    let first = Mutex::new(Some(settings));
    service::run(move || {
        let first = lock(&first).take();
        first.map_or_else(|| flags.settings(size), Ok)
    })
}

fn write_in_tiles(flags: &RenderFlags, size: Size) -> Result<()> {
    let settings = flags.settings(Size::new(1, 1))?;
    tiled::check(size, &settings.outputs)?;
    if flags.access.listens() || settings.frames.is_some_and(|frames| frames > 1) {
        return Err(Error::invalid(format!(
            "size {size} is made in tiles, as one still; leave out --frames and --listen, or lower the size"
        )));
    }
    let formulas = &settings.views[0].formulas;
    let formula = formulas.color.clone().ok_or_else(|| Error::invalid("the formula is empty"))?;
    formulas.warnings(size).iter().for_each(|warning| log::warn!("{warning}"));
    let (stop, _reloads) = service::signals::watch()?;
    let mut backend = service::backend::open(settings.backend, &settings.gpu)?;
    let parameters = formulas.arguments(&formula).collect();
    tiled::write(backend.as_mut(), formula, parameters, size, &settings.outputs, &stop)
}

impl RenderFlags {
    /// Builds the service's settings, with a blank input and one view that draws the formula.
    fn settings(&self, size: Size) -> Result<Settings> {
        // The rate goes to the blank input and not to the `fps` setting. That way it paces only live output, and a
        // fixed number of frames is rendered at full speed.
        let fps = self.fps.as_deref().map(settings::rate).transpose().map_err(|error| error.about("--fps"))?;
        let flags = Layer::new(Origin::Flags)
            .with("output", &self.output)
            .with("frames", &self.frames)
            .with("quality", &self.quality)
            .with("backend", &self.backend)
            .with("device", &self.device)
            .with("memory", &self.memory);
        let view = |label: &str, pairs| Layer {
            views: vec![ViewTable { name: VIEW_NAME.to_owned(), pairs }],
            ..Layer::new(Origin::Named(label.to_owned()))
        };
        let keys = [("projection", "source".to_owned()), ("size", size.to_string()), ("color", self.formula()?)];
        let keys = keys.map(|(key, text)| (key.to_owned(), text)).to_vec();
        let parameters = self.parameters().map_err(|error| error.about("--param"))?;
        let layers = [self.access.add_to(flags), view("formula", keys), view("--param", parameters)];
        let mut settings = settings::load_without_camera(layers)?;
        settings.input = Input::blank(fps);
        Ok(settings)
    }

    /// Returns the formula's text, from the argument or from the file that it names. Fails if the formula is invalid or
    /// reads a camera frame.
    fn formula(&self) -> Result<String> {
        // Some shells pass single quotes through as part of the argument.
        let typed = unquoted(self.formula.trim());
        let file = typed.strip_prefix('@').or(names_a_file(typed).then_some(typed));
        let text = file.map_or_else(
            || Ok(typed.to_owned()),
            |name| settings::read_formula(Path::new(&settings::expand_home(name))),
        )?;
        Formula::parse(&text, Context::RENDER).map_err(|error| error.about(file.unwrap_or("formula")))?;
        Ok(text)
    }

    /// Converts the `--param` flags to a view's `param.NAME` keys.
    fn parameters(&self) -> Result<Vec<(String, String)>> {
        let mut pairs = Vec::new();
        for text in &self.param {
            let spec = Spec::parse(text)?;
            if !spec.value.is_empty() {
                return Err(Error::invalid(format!("`{}` has no value; write NAME=VALUE", spec.value)));
            }
            pairs.extend(
                spec.into_pairs().into_iter().map(|(name, value)| (format!("{PARAMETER_PREFIX}{name}"), value)),
            );
        }
        Ok(Spec::from_pairs("", pairs)?.into_pairs())
    }
}

/// Returns whether `text` names an existing file, or looks like a file name and is not a valid formula.
fn names_a_file(text: &str) -> bool {
    let path = Path::new(text);
    if path.exists() {
        return !path.is_dir();
    }
    let is_plain = text.chars().all(|letter| letter.is_alphanumeric() || "./_-".contains(letter));
    let has_extension =
        path.extension().is_some_and(|suffix| suffix.as_encoded_bytes().iter().all(u8::is_ascii_alphabetic));
    is_plain && has_extension && Formula::parse(text, Context::RENDER).is_err()
}
