//! Tests the letters, the layout and the redrawing of labels.

use super::LabelPainter;
use super::font::{cell_size, draw_letter};
use super::grid::Grid;
use crate::media::frame::Size;
use crate::optics::view::Label;

const USUAL: &str = "door 2024-02-29 12:34:56 +01:00";

fn letters(text: &str) -> Vec<char> {
    text.chars().collect()
}

#[test]
fn every_character_that_a_label_takes_has_a_letter_of_its_own_in_the_font() {
    let cell = cell_size(24);
    let missing = draw_letter('玄', cell).unwrap();
    for letter in Label::CHARACTERS.into_iter().flatten().filter(|letter| !letter.is_whitespace()) {
        let pixels = draw_letter(letter, cell).unwrap();
        assert!(pixels != missing && pixels.iter().any(|&ink| ink > 100), "{letter:?}");
    }
    // These differ only in an accent that lies above the usual top of a cell.
    assert_ne!(draw_letter('Ấ', cell), draw_letter('Ầ', cell));
}

#[test]
fn letters_grow_with_the_view() {
    for (width, height, line, lines) in [
        (160, 90, 12, 2),
        (320, 180, 16, 1),
        (640, 360, 16, 1),
        (1280, 720, 32, 1),
        (1920, 1080, 48, 1),
        (7680, 4320, 192, 1),
    ] {
        let grid = Grid::new(&letters(USUAL), Size::new(width, height));
        assert_eq!((grid.cell.height, grid.lines.len(), grid.is_cut), (line, lines, false), "{width}x{height}");
    }
}

#[test]
fn any_text_is_whole_within_any_view_or_is_reported_as_cut() {
    let mut random = fastrand::Rng::with_seed(1);
    let extremes = [(1, 1), (32768, 1), (1, 32768), (4, 9), (16, 16)];
    let sizes: Vec<_> = (0..200).map(|_| (random.u32(1..700), random.u32(1..400))).chain(extremes).collect();
    for view in sizes.into_iter().map(|(width, height)| Size::new(width, height)) {
        let text: String = (0..random.usize(..300)).map(|_| ['x', 'Ж', '7', 'j', ' '][random.usize(..5)]).collect();
        let (all, painter) = (letters(&text), LabelPainter::new(&text, view).unwrap());
        let grid = Grid::new(&all, view);
        if painter.is_cut() {
            assert!(
                view.width < 60 || view.height < 10 || 100 * all.len() > view.pixels(),
                "{view} has room for {text}"
            );
            continue;
        }
        let shown = grid.lines.iter().flat_map(|line| &all[line.clone()]);
        assert!(shown.filter(|letter| **letter != ' ').eq(all.iter().filter(|letter| **letter != ' ')));
        let ink_of = |pixels: &[u8]| pixels.iter().map(|&ink| u64::from(ink)).sum::<u64>();
        let rows = painter.image().ink().chunks(painter.image().size().width as usize).take(view.height as usize);
        let visible: u64 = rows.map(|row| ink_of(&row[..row.len().min(view.width as usize)])).sum();
        let of_letter = |letter| text.matches(letter).count() as u64 * ink_of(&draw_letter(letter, grid.cell).unwrap());
        assert_eq!(visible, "xЖ7j".chars().map(of_letter).sum::<u64>(), "{view}: {text}");
    }
}

#[test]
fn a_changed_text_gives_the_image_that_a_new_painter_would() {
    let view = Size::new(200, 120);
    let mut painter = LabelPainter::new(USUAL, view).unwrap();
    for (text, is_same_image) in [
        ("door 2024-02-29 12:34:57 +01:00", true),
        ("door 2031-10-08 09:00:00 +02:00", true),
        ("door 2031-10-08 09:00:00 UTC", false),
        ("door_2031-10-08 09:00:00 UTC", false),
    ] {
        let (id, content) = (painter.image().id(), painter.image().content());
        painter.set_text(text).unwrap();
        assert!(painter.image().ink() == LabelPainter::new(text, view).unwrap().image().ink(), "{text}");
        assert!(painter.image().content() != content && (painter.image().id() == id) == is_same_image, "{text}");
    }
    let held = painter.image().clone();
    painter.set_text("door_2031-10-08 09:00:01 UTC").unwrap();
    assert!(held.ink() != painter.image().ink(), "an image that is still in use has changed");
}
