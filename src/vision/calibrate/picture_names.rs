//! Tells pictures from other files by their names.

use std::path::Path;

const PICTURE_EXTENSIONS: [&str; 16] = [
    "jpg", "jpeg", "jpe", "jfif", "png", "bmp", "webp", "tif", "tiff", "gif", "pgm", "ppm", "pnm", "tga", "jp2", "avif",
];

pub fn has_picture_name(path: &Path) -> bool {
    path.extension().is_some_and(|given| PICTURE_EXTENSIONS.iter().any(|known| given.eq_ignore_ascii_case(known)))
}
