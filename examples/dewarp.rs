//! Dewarps one photo: `cargo run --example dewarp -- fisheye.jpg view.png "yaw=30,fov=80,size=1280x720"`.

use warpline::vision::{Dewarper, Image, Lens, Mount, Target, View};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, output, view] = &arguments[..] else { return Err("usage: dewarp INPUT OUTPUT VIEW".into()) };
    let photo = image::open(input)?.into_rgb8();

    let mut dewarper = Dewarper::new(&Lens::parse("auto")?, &Mount::parse("wall")?, &View::parse(view)?, Target::Cpu)?;
    let (pixels, [width, height]) = dewarper.dewarp(Image::new(&photo, [photo.width(), photo.height()], 3)?)?;

    Ok(image::save_buffer(output, &pixels, width, height, image::ColorType::Rgb8)?)
}
