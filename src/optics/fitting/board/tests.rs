//! Detects and fits rendered boards, whose corners and lenses are known.

use fastrand::Rng;

use super::models::BOARD_MODELS;
use super::rendering::{BoardStudio, Flaws, Placement};
use super::*;
use crate::base::statistics::{quantile, root_mean_square};
use crate::media::frame::Size;
use crate::media::grey::GreyImage;
use crate::optics::calibration::{LensSpec, inline_spec, model_name};
use crate::optics::geometry::points::distance;
use crate::optics::geometry::{Rotation, angle_of, ray_at};

const BOARD: BoardSize = BoardSize([9, 6]);
const VGA: Size = Size::new(640, 480);
const USUAL: Flaws = Flaws { blur: 0.9, noise: 3.0, contrast: 180.0 };
/// Lenses for VGA frames, from 60° to 220°, with centres off the middle and pixels that are not square.
const LENSES: [&str; 6] = [
    "pinhole,fov=60,cx=325,cy=233",
    "radtan,fx=380,fy=382,cx=310,cy=246,k1=-0.25,k2=0.07",
    "stereographic,fx=210,fy=190,cx=322,cy=238",
    "kb,fx=170,fy=171,cx=300,cy=250,k1=-0.034,k2=0.003,k3=-0.003,k4=0.0002,limit=95",
    "equisolid,fov=190,radius=235,cx=350,cy=240",
    "equidistant,fov=220,radius=238,cx=316,cy=241",
];

/// Sets up a lens whose spec is for VGA frames, on frames that are `zoom` times as large.
fn studio(spec: &str, zoom: u32) -> BoardStudio {
    let mut lens = LensSpec::parse(spec).unwrap().resolve(VGA).unwrap().lens;
    [lens.focal, lens.centre] = [lens.focal, lens.centre].map(|pair| pair.map(|value| value * f64::from(zoom)));
    BoardStudio::new(lens, Size::new(VGA.width * zoom, VGA.height * zoom))
}

/// Returns the distance from each corner that was found to the nearest true one.
fn misplacements(found: &Sighting, truth: &Sighting) -> Vec<f64> {
    let nearest = |at| truth.corners.iter().map(|corner| distance(corner.at, at)).fold(f64::MAX, f64::min);
    found.corners.iter().map(|corner| nearest(corner.at)).collect()
}

/// Returns noisy corners without rendering, for the tests of the fit alone.
fn sightings(studio: &BoardStudio, placements: &[Placement]) -> Vec<Sighting> {
    let mut random = Rng::with_seed(3);
    placements.iter().map(|placement| studio.sighting(placement, 0.1, &mut random)).collect()
}

fn varied(studio: &BoardStudio, count: usize) -> Vec<Sighting> {
    sightings(studio, &studio.placements(BOARD, count, &mut Rng::with_seed(2)))
}

/// Returns the largest error in degrees where the board was seen, and the largest in the whole picture.
fn worst_errors(studio: &BoardStudio, fit: &BoardFit) -> [f64; 2] {
    let covered = studio.errors(&fit.lens, fit.misses.iter().map(|(at, _)| *at));
    let everywhere = studio.errors(&fit.lens, fit.coverage.picture().map(|(at, _)| at));
    [covered, everywhere].map(|errors| quantile(errors, 1.0))
}

/// Renders boards, finds them and fits the lens. Returns the share of the corners found, their RMS error, and the fit.
fn calibrate(studio: &BoardStudio, count: usize, flaws: Flaws, seed: u64) -> (f64, f64, Result<BoardFit, String>) {
    let (mut random, mut found, mut errors, mut visible) = (Rng::with_seed(seed), Vec::new(), Vec::new(), 0);
    for placement in studio.placements(BOARD, count, &mut random) {
        let truth = studio.sighting(&placement, 0.0, &mut random);
        let sighting = find_board(&studio.render(&placement, flaws, &mut random), BOARD);
        // The list of true corners leaves out those at the very edge of the frame.
        errors.extend(sighting.iter().flat_map(|found| misplacements(found, &truth)).filter(|&error| error < 3.0));
        found.extend(sighting);
        visible += truth.corners.len();
    }
    let fit = fit_board(&found, &studio.backdrop(), BoardModel::KannalaBrandt).map_err(|error| error.to_string());
    (errors.len() as f64 / visible as f64, root_mean_square(errors), fit)
}

#[test]
fn rendered_boards_give_back_lenses_from_60_to_220_degrees() {
    for spec in [LENSES[0], LENSES[5]] {
        let studio = studio(spec, 1);
        let (share, error, fit) = calibrate(&studio, 8, USUAL, 1);
        let [covered, everywhere] = worst_errors(&studio, &fit.unwrap());
        assert!(share > 0.9 && error < 0.1, "{spec}: {share} of the corners, to {error} px");
        assert!(covered < 0.2 && everywhere < 1.0, "{spec}: {covered}°, {everywhere}°");
    }
}

#[test]
#[ignore = "a long sweep, which prints a table"]
fn sweep_of_lenses_sizes_and_flaws() {
    let (poor, dim) = (Flaws { blur: 2.0, noise: 8.0, ..USUAL }, Flaws { contrast: 30.0, ..USUAL });
    for (zoom, flaws) in [(1, USUAL), (2, USUAL), (2, poor), (2, dim)] {
        for (seed, spec) in (0..).zip(LENSES) {
            let studio = studio(spec, zoom);
            let (share, error, fit) = calibrate(&studio, 12, flaws, seed);
            let fit = fit.unwrap();
            let ([covered, everywhere], uncertainty) = (worst_errors(&studio, &fit), fit.uncertainty);
            println!(
                "{} {flaws:?} {spec:.14}: {share:.3} found, to {error:.3} px; {covered:.3}° (said {:.3}°) where \
                 covered, {everywhere:.3}° (said {:.3}°) anywhere",
                studio.size, uncertainty.covered, uncertainty.edge
            );
            assert!(share > 0.95 && covered < 0.1 && everywhere < 0.6);
        }
    }
}

#[test]
fn hard_boards_are_found_whole() {
    let (studio, mut random) = (studio(LENSES[5], 1), Rng::with_seed(5));
    let ahead = |size, spread, turns| Placement::new(size, ray_at(0.2, 1.0), spread, turns);
    for (name, placement, flaws, within) in [
        ("bent", ahead(BOARD, 2.4, [10.0, 0.0, 20.0]), USUAL, 0.12),
        ("small", ahead(BOARD, 0.5, [0.0, 10.0, 70.0]), USUAL, 0.15),
        ("slanted", ahead(BOARD, 1.2, [58.0, 0.0, 30.0]), USUAL, 0.2),
        ("behind", Placement::new(BOARD, ray_at(1.55, 3.0), 0.9, [0.0, 0.0, 90.0]), USUAL, 0.15),
        ("square", ahead(BoardSize([5, 5]), 1.2, [20.0, 20.0, 45.0]), USUAL, 0.1),
        ("blurred", ahead(BOARD, 1.6, [20.0, 0.0, 0.0]), Flaws { blur: 3.0, ..USUAL }, 0.3),
        ("noisy", ahead(BOARD, 1.6, [0.0, 20.0, 10.0]), Flaws { noise: 20.0, ..USUAL }, 0.35),
        ("faint", ahead(BOARD, 1.6, [0.0, 20.0, 10.0]), Flaws { contrast: 16.0, noise: 1.0, ..USUAL }, 0.25),
    ] {
        let found = find_board(&studio.render(&placement, flaws, &mut random), placement.size).expect(name);
        let error = root_mean_square(misplacements(&found, &studio.sighting(&placement, 0.0, &mut random)));
        assert_eq!((found.span, found.corners.len()), (placement.size, placement.size.corners()), "{name}");
        assert!(error < within, "{name}: {error} px");
    }
}

#[test]
fn noise_and_tiny_pictures_show_no_board() {
    let mut random = Rng::with_seed(6);
    for (width, height) in [(1, 1), (2, 300), (300, 3), (9, 9), (200, 150)] {
        let noise = GreyImage { width, height, values: (0..width * height).map(|_| random.u8(..).into()).collect() };
        assert_eq!(find_board(&noise, BOARD), None);
        assert_eq!(Backdrop::of(&noise).size.width as usize, width);
    }
}

#[test]
fn a_wrong_size_is_named_and_never_matches_a_part_of_the_board() {
    let studio = studio(LENSES[3], 1);
    let picture = studio.render(&Placement::new(BOARD, ray_at(0.1, 0.0), 1.3, [9.0; 3]), USUAL, &mut Rng::with_seed(7));
    let verdict = |size| check_size(&find_board(&picture, BoardSize(size)), BoardSize(size)).map_err(|e| e.to_string());
    assert_eq!([verdict([9, 6]), verdict([6, 9])], [Ok(()), Ok(())]);
    assert!(verdict([10, 7]).unwrap_err().ends_with("and not the squares: give --board 9x6"));
    for size in [[8, 6], [4, 3], [7, 7], [12, 9]] {
        assert!(verdict(size).unwrap_err().contains("has 9x6 inner corners"), "{size:?}");
    }
}

#[test]
fn each_model_gives_back_a_lens_of_its_own_kind() {
    let own = [
        LENSES[3],
        LENSES[5],
        LENSES[4],
        LENSES[2],
        "orthographic,fov=160,radius=235",
        LENSES[0],
        LENSES[1],
        "omni,fx=400,fy=401,xi=1.6,k1=-0.1,k2=0.05,limit=100",
        "ds,fx=120,fy=121,xi=-0.2,alpha=0.6,limit=100",
        "eucm,fx=150,fy=151,alpha=0.62,beta=1.1,limit=100",
        LENSES[3],
    ];
    for ((name, model), spec) in BOARD_MODELS.into_iter().zip(own) {
        let studio = studio(spec, 1);
        let fit = fit_board(&varied(&studio, 8), &studio.backdrop(), model).expect(name);
        let [covered, _] = worst_errors(&studio, &fit);
        assert!(
            fit.rms < 0.15 && covered < 0.35 && fit.notes.is_empty(),
            "{name}: {covered}° {} {:?}",
            fit.rms,
            fit.notes
        );
        let read = LensSpec::parse(&inline_spec(&fit.lens)).unwrap().resolve(VGA).unwrap().lens;
        assert_eq!((model_name(&read), read), (name, fit.lens));
    }
}

#[test]
fn a_model_that_does_not_suit_the_lens_is_called_out_or_refused() {
    let fit = |lens, model| {
        let studio = studio(lens, 1);
        fit_board(&varied(&studio, 8), &studio.backdrop(), model)
    };
    let poor = fit(LENSES[4], BoardModel::Equidistant).unwrap();
    assert!(poor.notes[0].contains("much worse than `kb`") && poor.uncertainty.covered > 1.0, "{:?}", poor.notes);
    assert!(fit(LENSES[5], BoardModel::Stereographic).unwrap_err().to_string().contains("from where they are"));
    assert!(fit(LENSES[5], BoardModel::Radtan).unwrap_err().to_string().contains("cannot describe this lens"));
}

#[test]
fn bent_boards_stray_corners_and_repeats_are_dropped() {
    let studio = studio(LENSES[3], 1);
    let mut boards = varied(&studio, 10);
    boards[4].corners.iter_mut().for_each(|corner| corner.at[1] += 3.0 * corner.on_board[0].sin());
    boards[1].corners[7].at[0] += 4.0;
    boards.push(boards[2].clone());
    let fit = fit_board(&boards, &studio.backdrop(), BoardModel::KannalaBrandt).unwrap();
    assert_eq!(fit.outcomes.iter().filter(|outcome| matches!(outcome, SightingOutcome::Used { .. })).count(), 9);
    assert!(matches!(fit.outcomes[4], SightingOutcome::Outlier { error } if error > 1.0));
    assert_eq!((fit.outcomes[10], fit.dropped_corners), (SightingOutcome::Repeat(2), 1));
    assert!(worst_errors(&studio, &fit)[0] < 0.2);
}

#[test]
fn a_stretched_print_is_measured_and_allowed_for() {
    let studio = studio(LENSES[3], 1);
    let mut boards = varied(&studio, 8);
    for (number, board) in boards.iter_mut().enumerate() {
        for corner in &mut board.corners {
            // Some boards are counted from another side, as the detector may do.
            let [column, row] = corner.on_board;
            corner.on_board = if number % 2 == 0 { [column, row / 1.03] } else { [5.0 - row / 1.03, column] };
        }
    }
    let fit = fit_board(&boards, &studio.backdrop(), BoardModel::KannalaBrandt).unwrap();
    assert!(fit.notes.concat().contains("3.0% longer") && fit.rms < 0.15, "{} {:?}", fit.rms, fit.notes);
    assert!(worst_errors(&studio, &fit)[0] < 0.3);
}

#[test]
fn only_a_clear_image_circle_is_taken_for_one() {
    for (spec, has_circle) in [(LENSES[1], false), (LENSES[5], true)] {
        let studio = studio(spec, 1);
        assert_eq!(BoardCoverage::new(&studio.backdrop(), &[]).rounded(&studio.lens).has_circle, has_circle, "{spec}");
    }
}

#[test]
fn boards_that_cannot_fix_the_lens_are_refused() {
    for spec in [LENSES[0], LENSES[3]] {
        let studio = studio(spec, 1);
        let all = studio.placements(BOARD, 8, &mut Rng::with_seed(8));
        let reach = if spec == LENSES[0] { 0.3 } else { 0.9 };
        let parallel = all.iter().map(|at| Placement { rotation: Rotation::IDENTITY, ..*at });
        let cornered = (0..8).map(f64::from).map(|step| {
            Placement::new(BOARD, ray_at(reach, 0.5 + 0.04 * step), 0.7 * reach, [8.0 * step - 30.0, 20.0, 40.0 * step])
        });
        for (placements, words) in [
            (all[..2].to_vec(), "too few"),
            (vec![all[0]; 8], "only 1 differ"),
            (parallel.collect(), "too alike"),
            (cornered.collect(), "stays in one part"),
        ] {
            let fit = fit_board(&sightings(&studio, &placements), &studio.backdrop(), BoardModel::KannalaBrandt);
            let message = fit.map(|fit| fit.uncertainty).expect_err(words).to_string();
            assert!(message.contains(words) && message.contains("add pictures"), "{spec}: {message}");
        }
    }
}

#[test]
fn beyond_the_covered_field_the_lens_stays_near_the_truth_and_owns_up_to_its_uncertainty() {
    for spec in [LENSES[1], LENSES[3], LENSES[5]] {
        let (studio, mut random) = (studio(spec, 1), Rng::with_seed(9));
        let reach = angle_of(studio.lens.unproject([320.0, 130.0]).unwrap());
        let central = (0..10).map(|step| {
            let turns = [70.0, 70.0, 360.0].map(|range| range * (random.f64() - 0.5));
            Placement::new(BOARD, ray_at(0.6 * reach, f64::from(step) * 2.4), 1.5 * reach, turns)
        });
        let boards = sightings(&studio, &Vec::from_iter(central));
        let fit = fit_board(&boards, &studio.backdrop(), BoardModel::KannalaBrandt).expect(spec);
        let [_, everywhere] = worst_errors(&studio, &fit);
        assert!(fit.covered_angle < 0.75 * fit.picture_angle, "{spec}");
        assert!(
            everywhere < 3.0 * fit.uncertainty.edge && everywhere < 5.0,
            "{spec}: {everywhere}° {:?}",
            fit.uncertainty
        );
        assert!([[0.0, 0.0], [639.0, 479.0]].iter().all(|&corner| fit.lens.unproject(corner).is_some()), "{spec}");
    }
}

#[test]
fn sharp_and_varied_views_are_chosen_and_the_bare_part_is_named() {
    let studio = studio(LENSES[3], 1);
    let (mut boards, backdrop) = (varied(&studio, 6), studio.backdrop());
    boards[1].blur = 4.0;
    boards.push(Sighting { blur: 0.8, ..boards[2].clone() });
    assert_eq!(choose_views(&Vec::from_iter(&boards), &backdrop, 10), [0, 3, 4, 5, 6]);
    assert_eq!(choose_views(&Vec::from_iter(&boards), &backdrop, 2).len(), 2);
    let upper = varied(&studio, 60).into_iter().filter(|board| board.corners.iter().all(|corner| corner.at[1] < 330.0));
    let bare = BoardCoverage::new(&backdrop, &Vec::from_iter(upper)).bare_zones();
    assert!(bare.len() == 3 && bare.iter().all(|zone| zone.starts_with("bottom")), "{bare:?}");
}
