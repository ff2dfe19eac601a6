//! Fits a lens to pictures of a checkerboard, and reports on each picture.

use serde_json::{Value, json};

use super::drawing::coverage_map;
use super::findings::FitFindings;
use super::inputs::{Footage, name_some};
use super::progress::CalibrationProgress;
use super::survey::{BoardSurvey, Finding};
use super::video::ViewCollector;
use crate::base::error::Result;
use crate::optics::fitting::board::{BoardCoverage, BoardFit, BoardModel, BoardSize, SightingOutcome, fit_board};
use crate::optics::geometry::Camera;

/// What became of one picture. The fields are the JSON keys.
#[derive(serde::Serialize)]
struct PhotoReport {
    name: String,
    status: &'static str,
    used: bool,
    corners: usize,
    rms: Option<f64>,
    /// Why the picture was not used.
    reason: Option<String>,
}

pub fn fit(
    Footage { photos, videos, notes }: Footage,
    board: BoardSize,
    model: BoardModel,
    progress: &dyn CalibrationProgress,
) -> Result<(BoardFit, FitFindings)> {
    let mut survey = BoardSurvey::default();
    survey.notes = notes;
    survey.add_photos(&photos, board, progress)?;
    if !videos.is_empty() {
        let stop = progress.stop_for_videos()?;
        videos.iter().try_for_each(|video| ViewCollector::new(&mut survey, board).collect(video, &stop, progress))?;
    }
    progress.check()?;
    let backdrop = survey.sift(board).inspect_err(|_| explain_failure(&survey, None))?;
    let sightings = Vec::from_iter(survey.sightings().map(|(_, sighting, _)| sighting.clone()));
    let fit = fit_board(&sightings, &backdrop, model)
        .inspect_err(|_| explain_failure(&survey, Some(&BoardCoverage::new(&backdrop, &sightings))))?;
    let mut findings = findings(&survey, &fit, board, Camera::new(fit.lens, backdrop.size));
    // The circle is found on a coarse grid, so it is rounded outwards.
    let rim = fit.picture_angle.ceil();
    if fit.coverage.has_circle && rim.to_radians() < fit.lens.max_angle {
        (findings.picture_angle, findings.camera.lens.max_angle) = (rim.to_radians(), rim.to_radians());
        findings.notes.push(format!("the lens ends at the image circle, {rim}° off the axis"));
    }
    Ok((fit, findings))
}

/// Logs what was seen, which helps the user to act on the error that follows.
fn explain_failure(survey: &BoardSurvey, coverage: Option<&BoardCoverage>) {
    let map = coverage.map(coverage_map).unwrap_or_default();
    for line in table(&photo_reports(survey, &[])).lines().chain(map.lines()).chain(survey.notes.iter().map(|n| &**n)) {
        log::info!("{line}");
    }
}

/// Describes each picture. `outcomes` has an entry for each sighting, or none if there is no fit.
fn photo_reports(survey: &BoardSurvey, outcomes: &[SightingOutcome]) -> Vec<PhotoReport> {
    let (names, mut outcomes) = (Vec::from_iter(survey.sightings().map(|(name, ..)| name)), outcomes.iter());
    let reports = survey.entries.iter().map(|(name, finding)| {
        let (status, corners, rms, reason) = match finding {
            Finding::Unusable(status, reason) => (*status, 0, None, Some(reason.clone())),
            Finding::Board(sighting, _) => match (outcomes.next(), sighting.corners.len()) {
                (Some(&SightingOutcome::Used { error, corners }), _) => ("used", corners, Some(error), None),
                (Some(&SightingOutcome::Outlier { error }), seen) => {
                    let reason = "an outlier; was the board bent or moving, or is this another camera?";
                    ("outlier", seen, Some(error), Some(reason.to_owned()))
                }
                (Some(&SightingOutcome::Repeat(twin)), seen) => {
                    ("duplicate", seen, None, Some(format!("the same view as {}", names[twin])))
                }
                (None, seen) => ("found", seen, None, None),
            },
        };
        PhotoReport { name: name.clone(), status, used: status == "used", corners, rms: rms.map(rounded), reason }
    });
    reports.collect()
}

fn table(reports: &[PhotoReport]) -> String {
    let width = reports.iter().map(|report| report.name.chars().count()).max().unwrap_or(0);
    let line = |report: &PhotoReport| {
        let corners = (report.corners > 0).then(|| format!("{:3} corners", report.corners));
        let error = report.rms.map(|rms| format!("{rms:.2} px"));
        let reason = report.reason.as_ref().map(|reason| format!("left out: {reason}"));
        format!(
            "{:width$}  {}\n",
            report.name,
            Vec::from_iter([corners, error, reason].into_iter().flatten()).join("  ")
        )
    };
    reports.iter().map(line).collect()
}

fn findings(survey: &BoardSurvey, fit: &BoardFit, board: BoardSize, camera: Camera) -> FitFindings {
    let (photos, mut notes) = (photo_reports(survey, &fit.outcomes), [&*survey.notes, &*fit.notes].concat());
    let outliers = Vec::from_iter(photos.iter().filter(|photo| photo.status == "outlier").map(|p| p.name.clone()));
    notes.extend((!outliers.is_empty()).then(|| format!("dropped as outliers: {}", name_some(&outliers))));
    notes.extend(
        (fit.dropped_corners > 0).then(|| format!("single corners dropped as outliers: {}", fit.dropped_corners)),
    );
    let BoardFit { rms, covered_angle, picture_angle, uncertainty, coverage, .. } = fit;
    let (used, corners) = (photos.iter().filter(|photo| photo.used).count(), fit.misses.len());
    let percent = 100.0 * coverage.share();
    let is_lacking = !coverage.bare_zones().is_empty() || uncertainty.covered > 0.3;
    let next = is_lacking.then(|| format!("for a surer lens, add pictures with the board {}", coverage.advice()));
    let mut rows = vec![
        ("error", format!("{rms:.3} px RMS, over {corners} corners in {used} of {} pictures", photos.len())),
        (
            "covered",
            format!("{percent:.0}% of the picture, and {covered_angle:.0}° of its {picture_angle:.0}° off axis"),
        ),
        (
            "uncertainty",
            format!(
                "{:.2}° where the board was seen, {:.2}° at the picture's edge",
                uncertainty.covered, uncertainty.edge
            ),
        ),
    ];
    rows.extend(next.clone().map(|next| ("next", next)));
    let json: Value = json!({
        "method": "board", "board": board.to_string(), "rms": rounded(*rms), "corners": corners, "used": used,
        "photos": photos, "outliers": outliers, "next": next,
        "uncertainty": rounded(uncertainty.covered), "edge_uncertainty": rounded(uncertainty.edge),
        "coverage": {
            "share": rounded(coverage.share()), "angle": rounded(*covered_angle),
            "picture_angle": rounded(*picture_angle), "missing": coverage.bare_zones(),
        },
    });
    let preface = format!("{}\n{}\n", table(&photos), coverage_map(coverage));
    FitFindings { camera, picture_angle: picture_angle.to_radians(), preface, rows, json, notes }
}

fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}
