//! The PTZ service's moves, status and presets. A preset's token is its name, so presets are the same as the page's.

use std::time::Instant;

use super::context::{Answer, CallContext};
use super::ptz_configuration::{
    DEFAULT_TIMEOUT, PAN_TILT_SPACES, POSITION, TRANSLATION_IN_PICTURE, ZOOM_SPACES, steerable_view,
};
use super::soap::Fault;
use super::time;
use super::xml::{Xml, XmlElement, xml};
use crate::base::limits::MAX_CONTINUOUS_MOVE;
use crate::base::spec::number;
use crate::optics::view::{Ptz, PtzAxes, View};
use crate::settings::steering::{PtzMove, PtzStatus};

/// Clients work in single precision, so a value may pass the end of its range by this much.
const ROUNDING: f64 = 1e-5;

/// The argument of a move: a position, a translation or a velocity. Either part may be left out.
struct MoveArgument {
    pan_tilt: Option<[f64; 2]>,
    zoom: Option<f64>,
    is_in_picture: bool,
}

impl MoveArgument {
    /// Reads an argument whose zoom runs from `min_zoom` to 1. A value out of range gives a fault with this `code`.
    fn read(request: &XmlElement, argument: &'static str, min_zoom: f64, code: &'static str) -> Result<Self, Fault> {
        let vector = request.find(argument).ok_or_else(|| Fault::missing(argument))?;
        let [pan_tilt, zoom] = ["PanTilt", "Zoom"].map(|name| vector.find(name).filter(|part| has_values(part)));
        // Clients copy a position into a translation with its space, so the generic spaces stand for each other.
        let spaces = [pan_tilt, zoom].map(|part| part.map_or(POSITION, space_of));
        let is_picture = |name| name == TRANSLATION_IN_PICTURE && argument == "Translation";
        if let Some(name) = spaces.into_iter().find(|name| !name.contains("Generic") && !is_picture(*name)) {
            let reason = format!("{argument}: `{name:.80}` is not among the spaces that GetConfigurationOptions lists");
            return Err(Fault::invalid("SpaceNotSupported", reason));
        }
        let axis = |part: &XmlElement, name, min: f64| match coordinate(part, name).map_err(Fault::about(argument))? {
            value if (min - ROUNDING..=1.0 + ROUNDING).contains(&value) => Ok(value.clamp(min, 1.0)),
            value => Err(Fault::invalid(code, format!("{argument}: {} takes {min} to 1, not {value:?}", part.name))),
        };
        Ok(Self {
            pan_tilt: pan_tilt
                .map(|part| Ok::<_, Fault>([axis(part, "x", -1.0)?, axis(part, "y", -1.0)?]))
                .transpose()?,
            zoom: zoom.map(|part| axis(part, "x", min_zoom)).transpose()?,
            is_in_picture: is_picture(spaces[0]),
        })
    }

    fn or_zero(&self) -> Ptz {
        let [pan, tilt] = self.pan_tilt.unwrap_or_default();
        Ptz { pan, tilt, zoom: self.zoom.unwrap_or_default() }
    }
}

/// Returns the last part of the URI of a vector's space. The default spaces are all generic.
fn space_of(part: &XmlElement) -> &str {
    part.attribute("space").filter(|uri| !uri.is_empty()).and_then(|uri| uri.rsplit('/').next()).unwrap_or(POSITION)
}

fn has_values(part: &XmlElement) -> bool {
    part.attribute("x").or(part.attribute("y")).is_some()
}

fn coordinate(part: &XmlElement, name: &str) -> crate::base::error::Result<f64> {
    part.attribute(name).map_or(Ok(0.0), number)
}

/// Returns the highest speed that a request gives any axis. Without one, or with only zeros, the speed is full. One
/// that is out of range gets no `InvalidSpeed`, since the move is still clear.
fn speed(request: &XmlElement) -> Result<f64, Fault> {
    let mut highest = 0.0_f64;
    for part in request.find("Speed").iter().flat_map(|speed| &speed.children) {
        for name in ["x", "y"] {
            highest = highest.max(coordinate(part, name).map_err(Fault::about("Speed"))?.abs());
        }
    }
    Ok(if highest > 0.0 { highest } else { 1.0 })
}

fn view(context: &CallContext) -> Result<View, Fault> {
    steerable_view(context, "ProfileToken", "NoProfile")
}

fn start(context: &CallContext, command: &PtzMove) -> Answer {
    context.steering.move_view(&view(context)?.name, command)?;
    Ok(Xml::default())
}

pub fn absolute_move(context: &CallContext) -> Answer {
    let MoveArgument { pan_tilt, zoom, .. } = MoveArgument::read(&context.request, "Position", 0.0, "InvalidPosition")?;
    start(context, &PtzMove::Absolute { pan_tilt, zoom, speed: speed(&context.request)? })
}

pub fn relative_move(context: &CallContext) -> Answer {
    let vector = MoveArgument::read(&context.request, "Translation", -1.0, "InvalidTranslation")?;
    let (step, speed) = (vector.or_zero(), speed(&context.request)?);
    let axes = PtzAxes { pan_tilt: vector.pan_tilt.is_some(), zoom: vector.zoom.is_some() };
    // ONVIF makes a step of zero a way to stop.
    if step == Ptz::default() {
        return start(context, &PtzMove::Stop(axes));
    }
    start(context, &PtzMove::Relative { step, axes, is_in_picture: vector.is_in_picture, speed })
}

pub fn continuous_move(context: &CallContext) -> Answer {
    let MoveArgument { pan_tilt, zoom, .. } =
        MoveArgument::read(&context.request, "Velocity", -1.0, "InvalidVelocity")?;
    let timeout = context.request.value("Timeout").map(time::duration).transpose().map_err(Fault::about("Timeout"))?;
    // Some clients write 0 for no time-out. A long one is cut short, where `TimeoutNotSupported` would disable a joystick.
    let timeout = timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(DEFAULT_TIMEOUT).min(MAX_CONTINUOUS_MOVE);
    start(context, &PtzMove::Continuous { pan_tilt, zoom, timeout })
}

pub fn stop(context: &CallContext) -> Answer {
    let [pan_tilt, zoom] = ["PanTilt", "Zoom"].map(|axis| context.request.flag(axis).unwrap_or(true));
    start(context, &PtzMove::Stop(PtzAxes { pan_tilt, zoom }))
}

pub fn go_home(context: &CallContext) -> Answer {
    start(context, &PtzMove::Home { speed: speed(&context.request)? })
}

pub fn set_home(context: &CallContext) -> Answer {
    context.steering.save_preset(&view(context)?.name, None)?;
    Ok(Xml::default())
}

fn position(view: &View) -> Xml {
    let Ptz { pan, tilt, zoom } = view.ptz_position();
    xml!(
        "<tt:PanTilt x=\"{0}\" y=\"{1}\" space=\"{3}{5}\"/><tt:Zoom x=\"{2}\" space=\"{4}{5}\"/>",
        pan as f32,
        tilt as f32,
        zoom as f32,
        PAN_TILT_SPACES,
        ZOOM_SPACES,
        POSITION
    )
}

pub fn status(context: &CallContext) -> Answer {
    let (named, scene) = (view(context)?, context.steering.pipeline.scene.snapshot());
    // The target and the movement must come from one snapshot.
    let target = scene.scene.view(&named.name).unwrap_or(&named);
    let now = scene.view_at(target, Instant::now());
    let (moves, word) = (PtzStatus::of(&now, target), |is_moving| if is_moving { "MOVING" } else { "IDLE" });
    Ok(xml!(
        "<tptz:PTZStatus><tt:Position>{}</tt:Position>\
         <tt:MoveStatus><tt:PanTilt>{}</tt:PanTilt><tt:Zoom>{}</tt:Zoom></tt:MoveStatus>\
         <tt:UtcTime>{}</tt:UtcTime></tptz:PTZStatus>",
        position(&now),
        word(moves.is_turning),
        word(moves.is_zooming),
        time::written(time::now())
    ))
}

pub fn presets(context: &CallContext) -> Answer {
    let preset = |(name, aim): (String, View)| {
        xml!(
            "<tptz:Preset token=\"{0}\"><tt:Name>{0}</tt:Name><tt:PTZPosition>{1}</tt:PTZPosition></tptz:Preset>",
            name,
            position(&aim)
        )
    };
    Ok(context.steering.presets(&view(context)?.name)?.into_iter().map(preset).collect())
}

/// Returns the argument `PresetToken` untrimmed, since a preset's name may begin or end with a space.
fn preset_token(context: &CallContext) -> Option<&str> {
    context.request.value("PresetToken").and(context.request.find("PresetToken")).map(|token| token.text.as_str())
}

/// Stores a preset under the token that the recorder gives, which it will use again, or else under the name that it
/// gives, or else under the first free number. ONVIF would refuse an unknown token and a view that moves, but recorders
/// number their presets themselves, and a move's target is known.
pub fn set_preset(context: &CallContext) -> Answer {
    let view = view(context)?;
    let name = match preset_token(context).or(context.request.value("PresetName")) {
        Some(name) => name.to_owned(),
        None => {
            let taken = context.steering.presets(&view.name)?;
            let is_free = |name: &String| taken.iter().all(|(other, _)| other != name);
            (1_usize..).map(|number| number.to_string()).find(is_free).unwrap_or_default()
        }
    };
    // In the page's URLs, such a name would stand for the view itself.
    if [".", ".."].contains(&name.as_str()) {
        return Err(Fault::invalid(
            "InvalidPresetName",
            format!("a preset cannot be named `{name}`; choose another name"),
        ));
    }
    context.steering.save_preset(&view.name, name.as_str())?;
    Ok(xml!("<tptz:PresetToken>{}</tptz:PresetToken>", name))
}

pub fn remove_preset(context: &CallContext) -> Answer {
    let name = preset_token(context).ok_or_else(|| Fault::missing("PresetToken"))?;
    context.steering.remove_preset(&view(context)?.name, name)?;
    Ok(Xml::default())
}

pub fn go_to_preset(context: &CallContext) -> Answer {
    let name = preset_token(context).ok_or_else(|| Fault::missing("PresetToken"))?.to_owned();
    start(context, &PtzMove::Preset { name, speed: speed(&context.request)? })
}
