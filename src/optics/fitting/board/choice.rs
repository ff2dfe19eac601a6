//! Chooses among sightings: those that belong to the user's board, and the sharp and varied ones of a video.

use super::coverage::{Backdrop, BoardCoverage};
use super::detect::Sighting;
use super::size::BoardSize;
use crate::base::error::{Error, Result};
use crate::base::statistics::quantile;

/// A board must lie this share of the frame's longer side from all others to count as a new view.
const NEW_VIEW: f64 = 0.015;

/// Fails if the sightings show that the board has another size than `wanted`. Some sighting must span the whole board,
/// since any board would otherwise pass for a part of a larger one.
pub fn check_size<'a>(sightings: impl IntoIterator<Item = &'a Sighting>, wanted: BoardSize) -> Result<()> {
    let spans = Vec::from_iter(sightings.into_iter().map(|sighting| sighting.span));
    let count = |size: BoardSize| spans.iter().filter(|span| span.sides() == size.sides()).count();
    // Parts of the board are smaller than it, and a chance pattern is seldom seen twice.
    let is_recurring = |span: &BoardSize| count(*span) > 1 && count(*span) * 10 >= spans.len();
    let Some(seen) = spans.iter().copied().max_by_key(|span| (is_recurring(span), span.corners())) else {
        return Ok(());
    };
    if count(wanted) > 0 && (wanted.holds(seen) || count(wanted) > 2 * count(seen)) {
        return Ok(());
    }
    let is_squares = wanted.sides() == seen.sides().map(|side| side + 1);
    let hint = if is_squares { "count the inner corners, where four squares meet, and not the squares: " } else { "" };
    let unless = if wanted.holds(seen) && !is_squares { ", or add a picture that shows the whole board" } else { "" };
    Err(Error::failed(format!(
        "--board is {wanted}, but the board that was seen has {seen} inner corners; {hint}give --board {seen}{unless}"
    )))
}

/// Returns whether a board stands clearly elsewhere than another, in frames like `backdrop`.
pub fn is_new_view(board: &Sighting, other: &Sighting, backdrop: &Backdrop) -> bool {
    board.separation_from(other) > NEW_VIEW * f64::from(backdrop.size.width.max(backdrop.size.height))
}

/// Returns the numbers of at most `limit` sightings, in order. It leaves out the blurred ones, and then takes one by
/// one those that cover new ground or lie furthest from the ones already taken.
pub fn choose_views(sightings: &[&Sighting], backdrop: &Backdrop, limit: usize) -> Vec<usize> {
    let sharp = quantile(sightings.iter().map(|sighting| sighting.blur), 0.25) + 0.7;
    let sharpness = |number: usize| (sharp / (sightings[number].blur + 0.7)).min(1.2);
    let mut left = Vec::from_iter((0..sightings.len()).filter(|&number| sharpness(number) > 0.55));
    let (mut coverage, mut chosen) = (BoardCoverage::new(backdrop, []), Vec::new());
    let cell = f64::from(backdrop.size.width) / coverage.columns as f64;
    let mut apart = vec![10.0 * cell; sightings.len()];
    while chosen.len() < limit {
        let worth = |number: usize| {
            let (board, gained) = (sightings[number], coverage.clone().add(sightings[number]));
            let wholeness = board.corners.len() as f64;
            ((gained as f64).sqrt() + apart[number] / cell) * sharpness(number).powi(2) * wholeness.sqrt()
        };
        let best = left.iter().map(|&number| (worth(number), number)).max_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, best)) = best else { break };
        coverage.add(sightings[best]);
        chosen.push(best);
        left.retain(|&number| is_new_view(sightings[number], sightings[best], backdrop));
        for &number in &left {
            apart[number] = apart[number].min(sightings[number].separation_from(sightings[best]));
        }
    }
    chosen.sort_unstable();
    chosen
}
