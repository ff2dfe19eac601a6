//! Follows a pixel of a view to the fisheye's frame and to the floor, with `warpline::vision`.
//!
//! Run it with `cargo run --release --example locate`.

use warpline::vision::{Lens, Mount, Result, View};

fn main() -> Result<()> {
    let (lens, mount) = (Lens::parse("equidistant,fov=190")?, Mount::parse("ceiling,height=2.8")?);
    let (door, frame_size) = (View::new().yaw(30.0).pitch(-40.0).size([1280, 720]), [2048, 2048]);

    // A detector has found somebody's feet at this pixel of the view.
    let feet = door.locate([700.0, 650.0], &lens, &mount, frame_size)?;
    println!("bearing: yaw {:.1}°, pitch {:.1}°", feet.yaw, feet.pitch);
    if let Some([right, forward]) = feet.floor {
        println!("floor:   {right:.2} m to the right, {forward:.2} m forward");
    }
    if let Some(point) = feet.frame {
        println!("frame:   {point:.1?}, where the camera's own ray is {:.3?}", lens.unproject(point, frame_size)?);
    }
    Ok(())
}
