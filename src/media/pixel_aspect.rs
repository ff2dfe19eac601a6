//! Reads the shape of a still picture's pixels, as their width over their height, from the density in its header.

use super::jpeg::parse::{Segments, marker};

/// Returns the aspect in a JPEG's JFIF segment, or 1 if it has none.
pub fn jpeg_pixel_aspect(jpeg: &[u8]) -> f64 {
    // The JFIF standard puts its segment first in the file, so only the first segment is read.
    match Segments::new(jpeg).and_then(|mut segments| segments.read()) {
        Ok((marker::JFIF, &[b'J', b'F', b'I', b'F', 0, _, _, unit, x0, x1, y0, y1, ..])) => {
            from_density([[x0, x1], [y0, y1]].map(|bytes| u16::from_be_bytes(bytes).into()), unit != 0)
        }
        _ => 1.0,
    }
}

/// Returns the aspect in a PNG's pHYs chunk, or 1 if it has none.
pub fn png_pixel_aspect(png: &[u8]) -> f64 {
    let reader = png::Decoder::new(std::io::Cursor::new(png)).read_info().ok();
    let density = reader.and_then(|reader| reader.info().pixel_dims);
    density.map_or(1.0, |density| from_density([density.xppu, density.yppu], density.unit == png::Unit::Meter))
}

/// More pixels to the inch across make each one narrower. But without a unit, ffmpeg writes the aspect itself.
fn from_density(density: [u32; 2], has_unit: bool) -> f64 {
    let [across, down] = density.map(f64::from);
    Some(if has_unit { down / across } else { across / down }).filter(|aspect| aspect.is_normal()).unwrap_or(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_density_gives_the_aspect_unless_it_is_blank() {
        for (unit, across, down, aspect) in [(0, 3, 4, 0.75), (1, 200, 100, 0.5), (1, 72, 72, 1.0), (1, 0, 0, 1.0)] {
            let jpeg = [b"\xff\xd8\xff\xe0\0\x10JFIF\0\x01\x02", &[unit, 0, across, 0, down, 0, 0, 0xff, 0xd9][..]];
            assert_eq!(jpeg_pixel_aspect(&jpeg.concat()), aspect);
        }
    }
}
