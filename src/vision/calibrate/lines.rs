//! Fits a lens to the straight edges in ordinary pictures.

use serde_json::json;

use super::findings::FitFindings;
use super::inputs::Footage;
use super::pictures::{NamedPictures, read_pictures};
use crate::base::error::Result;
use crate::media::frame::Size;
use crate::optics::fitting::board::BoardModel;
use crate::optics::fitting::lines::{LineFit, LineOptions, MAX_PICTURES, STATED_FIELD, ScaleSource, fit_lines};
use crate::optics::geometry::{Camera, Distortion, LensModel, MAX_OCAM_TERMS, Point};
use crate::optics::view::{Mount, Surface};

/// The frames that are taken from each clip or camera.
const FRAMES: u64 = 4;

/// Checks the options of a fit. `mount` says roughly how the camera hangs.
pub fn options(
    model: BoardModel,
    fov: Option<f64>,
    traces: Vec<Vec<Point>>,
    mount: Option<Mount>,
) -> Result<LineOptions> {
    let down = mount.unwrap_or_default().down();
    let options = LineOptions { model: model_like(model), fov, traces, down, ..LineOptions::default() };
    options.check().map(|()| options)
}

pub fn fit(footage: Footage, options: &LineOptions, mount: Option<Mount>) -> Result<FitFindings> {
    let NamedPictures { mut pictures, mut names, mut notes } = read_pictures(footage, MAX_PICTURES, FRAMES)?;
    if pictures.len() > MAX_PICTURES {
        notes.push(format!("the first {MAX_PICTURES} of the {} pictures are used", pictures.len()));
        pictures.truncate(MAX_PICTURES);
        names.truncate(MAX_PICTURES);
    }
    let subject = if names.len() == 1 { names[0].clone() } else { format!("{} pictures", names.len()) };
    let fit = fit_lines(&pictures, options).map_err(|error| error.about(&subject))?;
    notes.extend(fit.notes.iter().cloned());
    let levelled = level(&fit, mount, &mut notes).map(|mount| mount.to_string());

    let uncertainty = fit.uncertainty;
    let mut rows = vec![
        ("edges", format!("{} straight ones in {subject}", fit.edge_count)),
        ("uncertainty", format!("{uncertainty:.1}° (95% sure), out to {STATED_FIELD}° off the axis")),
    ];
    rows.extend(levelled.iter().map(|mount| ("mount", format!("--mount {mount} levels {}", names[0]))));
    let scale = match fit.scale {
        ScaleSource::RightAngles => "right_angles",
        ScaleSource::StatedFov => "stated_fov",
        ScaleSource::UsualLens => "usual_lens",
    };
    let json = json!({
        "method": "lines", "pictures": names, "edges": fit.edge_count,
        "uncertainty": uncertainty, "scale": scale, "mount": levelled,
    });
    let size = Size::checked(pictures[0].width as u64, pictures[0].height as u64)?;
    let (camera, picture_angle) = (Camera::new(fit.lens, size), fit.lens.max_angle);
    Ok(FitFindings { camera, picture_angle, preface: String::new(), rows, json, notes })
}

/// Returns the mount that makes the scene's vertical edges upright. Without one to start from, it guesses the surface.
fn level(fit: &LineFit, given: Option<Mount>, notes: &mut Vec<String>) -> Option<Mount> {
    let Some(down) = (if given.is_some() { fit.down } else { fit.likeliest_down() }) else {
        notes.push("no mount is suggested, since too few edges are upright".to_owned());
        return None;
    };
    let mount = given.unwrap_or_else(|| {
        notes.push(
            "edges cannot show that a camera is upside down, nor surely tell a wall from a ceiling; if the mount is \
             wrong, give a rough one, such as --mount ceiling or --mount wall,roll=180"
                .to_owned(),
        );
        let surface = if down[2] > 60f64.to_radians().sin() { Surface::Ceiling } else { Surface::Wall };
        Mount { surface, ..Mount::default() }
    });
    Some(mount.levelled(down))
}

/// Returns a lens model of a kind, for `LineOptions`.
fn model_like(kind: BoardModel) -> LensModel {
    match kind {
        BoardModel::KannalaBrandt => LineOptions::default().model,
        BoardModel::Equidistant => LensModel::EQUIDISTANT,
        BoardModel::Equisolid => LensModel::Equisolid,
        BoardModel::Stereographic => LensModel::Stereographic,
        BoardModel::Orthographic => LensModel::Orthographic,
        BoardModel::Pinhole => LensModel::Pinhole,
        BoardModel::Radtan => LensModel::Brown(Distortion::default()),
        BoardModel::Omni => LensModel::Omni { xi: 0.0, distortion: Distortion::default() },
        BoardModel::DoubleSphere => LensModel::DoubleSphere { xi: 0.0, alpha: 0.0 },
        BoardModel::Eucm => LensModel::Eucm { alpha: 0.0, beta: 1.0 },
        BoardModel::Ocam => LensModel::Ocam([0.0; MAX_OCAM_TERMS]),
    }
}
