//! Describes what a view's pan, tilt and zoom can do. Each view is a PTZ node with one configuration.

use std::time::Duration;

use super::context::{Answer, CallContext};
use super::soap::Fault;
use super::xml::{Xml, xml};
use crate::base::limits::{MAX_CONTINUOUS_MOVE, MAX_PRESETS};
use crate::optics::view::View;

pub const PAN_TILT_SPACES: &str = "http://www.onvif.org/ver10/tptz/PanTiltSpaces/";
pub const ZOOM_SPACES: &str = "http://www.onvif.org/ver10/tptz/ZoomSpaces/";
pub const POSITION: &str = "PositionGenericSpace";
const TRANSLATION: &str = "TranslationGenericSpace";
pub const TRANSLATION_IN_PICTURE: &str = "TranslationSpaceFov";
const VELOCITY: &str = "VelocityGenericSpace";
const PAN_TILT_SPEED: &str = "GenericSpeedSpace";
const ZOOM_SPEED: &str = "ZoomGenericSpeedSpace";
/// A continuous move that names no time-out ends after this long.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Describes a space of one axis, as the element `tag`. Its values run from `min` to 1.
fn line(tag: &str, family: &str, space: &str, min: i8) -> Xml {
    xml!(
        "<tt:{0}><tt:URI>{1}{2}</tt:URI><tt:XRange><tt:Min>{3}</tt:Min><tt:Max>1</tt:Max></tt:XRange></tt:{0}>",
        tag,
        family,
        space,
        min
    )
}

/// Describes a space of pan and tilt, as the element `tag`.
fn plane(tag: &str, space: &str) -> Xml {
    let range = xml!("<tt:Min>-1</tt:Min><tt:Max>1</tt:Max>");
    xml!(
        "<tt:{0}><tt:URI>{1}{2}</tt:URI><tt:XRange>{3}</tt:XRange><tt:YRange>{3}</tt:YRange></tt:{0}>",
        tag,
        PAN_TILT_SPACES,
        space,
        range
    )
}

fn spaces() -> Xml {
    Xml::from_iter([
        plane("AbsolutePanTiltPositionSpace", POSITION),
        line("AbsoluteZoomPositionSpace", ZOOM_SPACES, POSITION, 0),
        plane("RelativePanTiltTranslationSpace", TRANSLATION),
        plane("RelativePanTiltTranslationSpace", TRANSLATION_IN_PICTURE),
        line("RelativeZoomTranslationSpace", ZOOM_SPACES, TRANSLATION, -1),
        plane("ContinuousPanTiltVelocitySpace", VELOCITY),
        line("ContinuousZoomVelocitySpace", ZOOM_SPACES, VELOCITY, -1),
        line("PanTiltSpeedSpace", PAN_TILT_SPACES, PAN_TILT_SPEED, 0),
        line("ZoomSpeedSpace", ZOOM_SPACES, ZOOM_SPEED, 0),
    ])
}

/// Writes a view's PTZ configuration as the element `tag`.
pub fn describe(tag: &str, view: &View) -> Xml {
    let defaults = [
        // The schema itself has this misspelling.
        ("AbsolutePantTiltPosition", PAN_TILT_SPACES, POSITION),
        ("AbsoluteZoomPosition", ZOOM_SPACES, POSITION),
        ("RelativePanTiltTranslation", PAN_TILT_SPACES, TRANSLATION),
        ("RelativeZoomTranslation", ZOOM_SPACES, TRANSLATION),
        ("ContinuousPanTiltVelocity", PAN_TILT_SPACES, VELOCITY),
        ("ContinuousZoomVelocity", ZOOM_SPACES, VELOCITY),
    ];
    let default = |(kind, family, space)| xml!("<tt:Default{0}Space>{1}{2}</tt:Default{0}Space>", kind, family, space);
    let speed = xml!(
        "<tt:PanTilt x=\"1\" y=\"1\" space=\"{}{}\"/><tt:Zoom x=\"1\" space=\"{}{}\"/>",
        PAN_TILT_SPACES,
        PAN_TILT_SPEED,
        ZOOM_SPACES,
        ZOOM_SPEED
    );
    xml!(
        "<{0} token=\"{1}\"><tt:Name>{1}</tt:Name><tt:UseCount>{2}</tt:UseCount><tt:NodeToken>{1}</tt:NodeToken>{3}\
         <tt:DefaultPTZSpeed>{4}</tt:DefaultPTZSpeed><tt:DefaultPTZTimeout>PT{5}S</tt:DefaultPTZTimeout>\
         <tt:PanTiltLimits>{6}</tt:PanTiltLimits><tt:ZoomLimits>{7}</tt:ZoomLimits></{0}>",
        tag,
        view.name,
        1 + u32::from(view.sub.is_some()),
        Xml::from_iter(defaults.map(default)),
        speed,
        DEFAULT_TIMEOUT.as_secs(),
        plane("Range", POSITION),
        line("Range", ZOOM_SPACES, POSITION, 0)
    )
}

fn describe_node(view: &View) -> Xml {
    xml!(
        "<tptz:PTZNode token=\"{0}\" FixedHomePosition=\"false\"><tt:Name>{0}</tt:Name>\
         <tt:SupportedPTZSpaces>{1}</tt:SupportedPTZSpaces><tt:MaximumNumberOfPresets>{2}</tt:MaximumNumberOfPresets>\
         <tt:HomeSupported>true</tt:HomeSupported></tptz:PTZNode>",
        view.name,
        spaces(),
        MAX_PRESETS
    )
}

/// Finds the view that an argument names, which must be one that can be steered.
pub fn steerable_view(context: &CallContext, argument: &str, code: &'static str) -> Result<View, Fault> {
    match context.find_profile(argument, code)?.view {
        view if view.has_ptz() => Ok(view),
        View { name, .. } => Err(Fault::invalid(
            if code == "NoProfile" { "NoPTZProfile" } else { code },
            format!("view {name} cannot pan, tilt or zoom; give it a projection with a field of view, and no map"),
        )),
    }
}

pub fn nodes(context: &CallContext) -> Answer {
    Ok(context.views().iter().filter(|view| view.has_ptz()).map(describe_node).collect())
}

pub fn node(context: &CallContext) -> Answer {
    Ok(describe_node(&steerable_view(context, "NodeToken", "NoEntity")?))
}

pub fn all(context: &CallContext) -> Answer {
    Ok(context
        .views()
        .iter()
        .filter(|view| view.has_ptz())
        .map(|view| describe("tptz:PTZConfiguration", view))
        .collect())
}

pub fn one(context: &CallContext) -> Answer {
    Ok(describe("tptz:PTZConfiguration", &steerable_view(context, "PTZConfigurationToken", "NoConfig")?))
}

pub fn compatible(context: &CallContext) -> Answer {
    let view = context.profile()?.view;
    Ok(if view.has_ptz() { describe("tptz:PTZConfiguration", &view) } else { Xml::default() })
}

pub fn options(context: &CallContext) -> Answer {
    steerable_view(context, "ConfigurationToken", "NoConfig")?;
    Ok(xml!(
        "<tptz:PTZConfigurationOptions><tt:Spaces>{}</tt:Spaces>\
         <tt:PTZTimeout><tt:Min>PT0S</tt:Min><tt:Max>PT{}S</tt:Max></tt:PTZTimeout></tptz:PTZConfigurationOptions>",
        spaces(),
        MAX_CONTINUOUS_MOVE.as_secs()
    ))
}
