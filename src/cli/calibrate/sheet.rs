//! `warpline board` makes a checkerboard to print.

use std::path::PathBuf;

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use crate::base::error::{Error, Result};
use crate::base::spec::choose;
use crate::cli::stdout::print;
use crate::optics::fitting::board::BoardSize;
use crate::vision::calibrate::save::{check_writable, save};

/// Each paper's long and short side, in millimetres.
const PAPERS: [(&str, [f64; 2]); 3] = [("a4", [297.0, 210.0]), ("a3", [420.0, 297.0]), ("letter", [279.4, 215.9])];
/// Printers leave up to this many millimetres blank. The caption's baseline lies here.
const UNPRINTABLE: f64 = 8.0;
const CAPTION_HEIGHT: f64 = 3.2;
/// Smaller squares, in millimetres, would have to be held closer than a lens can focus.
const MIN_SQUARE: f64 = 4.0;
const PIXELS_PER_MILLIMETRE: f64 = 10.0;

#[derive(clap::Args, Debug)]
pub struct SheetFlags {
    /// The inner corners, where four squares meet
    #[arg(default_value = "9x6", value_name = "COLSxROWS")]
    size: String,

    /// The paper: a4, a3 or letter
    #[arg(long, default_value = "a4")]
    paper: String,

    /// The file to write: .pdf, .svg or .png
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

/// A board on a page that lies on its long side. Lengths are in millimetres, from the top left.
struct BoardSheet {
    page: [f64; 2],
    square: f64,
    /// The top left corner of each black square.
    black: Vec<[f64; 2]>,
    caption: String,
    caption_at: [f64; 2],
}

pub fn run(flags: &SheetFlags) -> Result<()> {
    let (size, path) = (flags.size.parse()?, &flags.output);
    let page = choose("paper", &flags.paper, &PAPERS).map_err(|error| error.about("--paper"))?;
    let sheet = BoardSheet::new(size, page)?;
    let bytes = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("pdf") => sheet.pdf().into_bytes(),
        Some("svg") => sheet.svg().into_bytes(),
        Some("png") => sheet.png().map_err(|error| Error::failed(format!("cannot make the PNG: {error}")))?,
        _ => return Err(Error::invalid(format!("-o: {} must end in .pdf, .svg or .png", path.display()))),
    };
    check_writable(path).and_then(|()| save(path, &bytes))?;
    print(&format!(
        "{} has {size} inner corners. Print it without stretching, and glue it to something flat and stiff.\n\
         Then take 10 to 20 photos of it, and run: warpline calibrate PHOTOS --board {size} -o lens.yaml\n",
        path.display()
    ))
}

impl BoardSheet {
    fn new(size: BoardSize, page: [f64; 2]) -> Result<Self> {
        let counts = size.sides().map(|corners| corners + 1);
        // A white margin of half a square lies between the board and the caption.
        let room = |axis: usize| (page[axis] - 2.0 * (UNPRINTABLE + CAPTION_HEIGHT)) / (counts[axis] + 1) as f64;
        let square = room(0).min(room(1)).floor();
        if square < MIN_SQUARE {
            return Err(Error::invalid(format!(
                "a {size} board would have squares under {MIN_SQUARE} mm on this paper; ask for fewer corners"
            )));
        }
        let first = [0, 1].map(|axis| ((page[axis] - counts[axis] as f64 * square) / 2.0).round());
        let cells = (0..counts[1]).flat_map(|row| (row % 2..counts[0]).step_by(2).map(move |column| [column, row]));
        let black = cells.map(|cell| [0, 1].map(|axis| first[axis] + cell[axis] as f64 * square)).collect();
        let caption = format!("warpline calibrate PHOTOS --board {size}    {square} mm squares; keep the sheet flat");
        Ok(Self { page, square, black, caption, caption_at: [first[0], page[1] - UNPRINTABLE] })
    }

    fn svg(&self) -> String {
        let Self { page: [width, height], square, caption, caption_at: [left, baseline], .. } = self;
        let path: String = self.black.iter().map(|[x, y]| format!("M{x} {y}h{square}v{square}h-{square}z")).collect();
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg"
 width="{width}mm" height="{height}mm" viewBox="0 0 {width} {height}">
<rect width="{width}" height="{height}" fill="white"/>
<path d="{path}"/>
<text x="{left}" y="{baseline}" font-family="monospace" font-size="{CAPTION_HEIGHT}">{caption}</text>
</svg>
"#
        )
    }

    fn pdf(&self) -> String {
        const POINTS: f64 = 72.0 / 25.4;
        let Self { page: [width, height], square, caption, caption_at: [left, baseline], .. } = self;
        // A PDF's y runs upwards.
        let squares = self.black.iter().map(|[x, y]| format!("{x} {:.2} {square} {square} re\n", height - y - square));
        let text = format!("BT /F {CAPTION_HEIGHT} Tf {left} {:.2} Td ({caption}) Tj ET", height - baseline);
        let drawing = format!("{POINTS:.6} 0 0 {POINTS:.6} 0 0 cm\n{}f\n{text}", String::from_iter(squares));
        let paper = format!("/MediaBox [0 0 {:.2} {:.2}]", width * POINTS, height * POINTS);
        let objects = [
            "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
            "<< /Type /Pages /Kids [3 0 R] /Count 1 >>".to_owned(),
            format!("<< /Type /Page /Parent 2 0 R {paper} /Contents 4 0 R /Resources << /Font << /F 5 0 R >> >> >>"),
            format!("<< /Length {} >>\nstream\n{drawing}\nendstream", drawing.len()),
            "<< /Type /Font /Subtype /Type1 /BaseFont /Courier >>".to_owned(),
        ];
        let (mut file, mut index) = ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
        for (number, object) in (1..).zip(objects) {
            index += &format!("{:010} 00000 n \n", file.len());
            file += &format!("{number} 0 obj\n{object}\nendobj\n");
        }
        format!("{file}{index}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len())
    }

    fn png(&self) -> Result<Vec<u8>, png::EncodingError> {
        let to_pixels = |length: f64| (length * PIXELS_PER_MILLIMETRE).round() as usize;
        let ([width, height], side) = (self.page.map(to_pixels), to_pixels(self.square));
        let mut pixels = vec![255; width * height];
        for [left, top] in self.black.iter().map(|corner| corner.map(to_pixels)) {
            (top..top + side).for_each(|y| pixels[y * width + left..][..side].fill(0));
        }
        let [mut left, baseline] = self.caption_at.map(to_pixels);
        for glyph in self.caption.chars().filter_map(|c| get_raster(c, FontWeight::Regular, RasterHeight::Size32)) {
            for (y, inks) in (baseline - 24..).zip(glyph.rows()) {
                pixels[y * width + left..].iter_mut().zip(inks).for_each(|(pixel, ink)| *pixel = 255 - ink);
            }
            left += get_raster_width(FontWeight::Regular, RasterHeight::Size32);
        }
        let (mut bytes, density) = (Vec::new(), to_pixels(1000.0) as u32);
        let mut encoder = png::Encoder::new(&mut bytes, width as u32, height as u32);
        encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: density, yppu: density, unit: png::Unit::Meter }));
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&pixels).and_then(|()| writer.finish())?;
        Ok(bytes)
    }
}
