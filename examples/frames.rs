//! Reads frames with `warpline::vision`, and pans a view by five degrees after each.
//!
//! Run it with `cargo run --release --example frames -- clip.mp4 lens.yaml`. With no arguments it reads the demo.

use warpline::vision::{Lens, OpenOptions, Result, View};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let input = arguments.next().unwrap_or_else(|| "demo".to_owned());
    let mut options = OpenOptions::new().view("sweep", View::new().fov(80.0).size([640, 480]));
    if let Some(lens) = arguments.next() {
        options = options.lens(Lens::parse(&lens)?);
    }

    let mut stream = options.open(input)?;
    for step in 1..=10 {
        let Some(frame) = stream.next().transpose()? else { break };
        for (name, picture) in frame.views() {
            let mean = picture.rgb().iter().map(|&value| f64::from(value)).sum::<f64>() / picture.rgb().len() as f64;
            let yaw = frame.locate(name, [319.5, 239.5])?.yaw;
            println!("{:.3} s: {name} looks {yaw:.0}° to the right, and its mean level is {mean:.0}", frame.time());
        }
        stream.steer("sweep", &View::new().yaw(5.0 * f64::from(step)))?;
    }
    Ok(())
}
