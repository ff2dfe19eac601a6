//! The demo source: a simulated fisheye camera in a furnished room. The room is ray-traced once, and each frame is a
//! copy of that picture with the moving objects drawn over it.

mod animation;
mod camera;
mod canvas;
mod ray_tracer;
mod room;
mod textures;
mod vector;

use std::fmt;

use self::camera::DemoCamera;
use self::canvas::Canvas;
use self::ray_tracer::RayTracer;
use self::vector::{Vector, vector};
use super::{Capture, POLL_INTERVAL, Source, SourceInfo};
use crate::base::error::{Error, Result};
use crate::base::spec::{RATES, Spec};
use crate::media::frame::{Allocator, Frame, Heap, Layout, Memory, PixelFormat, Pool, Size};

/// The lens spec that describes the demo camera.
pub const DEMO_LENS: &str = "equidistant,fov=190";

/// A position of the demo camera in the room, with its pitch in degrees.
#[derive(Clone, Copy, Debug, PartialEq)]
struct DemoMount {
    name: &'static str,
    position: Vector,
    pitch: f64,
}

const MOUNTS: [DemoMount; 3] = [
    DemoMount { name: "wall", position: vector(0.0, 1.45, 0.45), pitch: 0.0 },
    DemoMount { name: "ceiling", position: vector(0.0, 2.75, 1.6), pitch: -90.0 },
    DemoMount { name: "floor", position: vector(0.0, 0.1, 0.25), pitch: 90.0 },
];

/// The keys of the `demo` input.
#[derive(Clone, Debug, PartialEq)]
pub struct DemoSettings {
    pub size: Size,
    fps: f64,
    mount: DemoMount,
}

impl DemoSettings {
    const DEFAULT: Self = Self { size: Size::new(1440, 1440), fps: 30.0, mount: MOUNTS[0] };

    pub fn read(spec: &mut Spec) -> Result<Self> {
        Ok(Self {
            size: spec.parsed("size")?.unwrap_or(Self::DEFAULT.size),
            fps: spec.fps(RATES)?.unwrap_or(Self::DEFAULT.fps),
            mount: spec.choice("mount", &MOUNTS.map(|mount| (mount.name, mount)))?.unwrap_or(Self::DEFAULT.mount),
        })
    }

    pub fn mount(&self) -> &'static str {
        self.mount.name
    }
}

/// Prints only the keys that differ from the defaults.
impl fmt::Display for DemoSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.size != Self::DEFAULT.size {
            write!(f, ",size={}", self.size)?;
        }
        if self.fps != Self::DEFAULT.fps {
            write!(f, ",fps={}", self.fps)?;
        }
        if self.mount != Self::DEFAULT.mount {
            write!(f, ",mount={}", self.mount.name)?;
        }
        Ok(())
    }
}

/// The source of the demo's frames. Each frame depends only on its index, so runs are repeatable.
pub struct Demo {
    camera: DemoCamera,
    layout: Layout,
    /// The ray-traced picture of the room, without the moving objects.
    room: Box<dyn Memory>,
    fps: f64,
    index: u64,
}

impl Demo {
    pub fn new(&DemoSettings { size, fps, mount }: &DemoSettings) -> Result<Self> {
        let (camera, layout) =
            (DemoCamera::new(size, mount.position, mount.pitch), Layout::aligned(PixelFormat::Yuv420, size));
        let mut room = Heap.allocate(layout.byte_len())?;
        // Rayon's global pool would outlive a library's stream, and has no threads in a forked child.
        let threads = rayon::ThreadPoolBuilder::new().build().map_err(|error| {
            Error::failed(format!("cannot start the demo's threads: {error}; raise the limit on tasks or memory"))
        })?;
        threads.install(|| Canvas::new(&layout, room.bytes_mut()).fill(&camera, &RayTracer::new()));
        Ok(Self { camera, layout, room, fps, index: 0 })
    }
}

impl Source for Demo {
    fn info(&self) -> SourceInfo {
        SourceInfo { fps: Some(self.fps), ..SourceInfo::default() }
    }

    fn next(&mut self, pool: &Pool) -> Result<Capture> {
        let room = self.room.bytes();
        let Some(mut buffer) = pool.take(room.len(), POLL_INTERVAL)? else { return Ok(Capture::Idle) };
        buffer[..room.len()].copy_from_slice(room);
        animation::draw(&mut Canvas::new(&self.layout, &mut buffer), &self.camera, self.index as f64 / self.fps);
        self.index += 1;
        Ok(Capture::Raw(Frame::new(self.layout, buffer)))
    }

    fn skip(&mut self, _: &Pool) -> Result<Capture> {
        self.index += 1;
        Ok(Capture::Skipped)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::optics::geometry::{Lens, LensModel, Rotation};

    #[test]
    fn the_camera_is_the_lens_and_mount_that_it_claims_to_be() {
        let size = Size::new(1600, 1440);
        let lens = Lens::ideal(LensModel::EQUIDISTANT, 190f64.to_radians(), size.centre(), 720.0);
        for (mount, [x, y]) in
            MOUNTS.into_iter().flat_map(|mount| [[800.0, 3.0], [300.0, 1100.0]].map(|at| (mount, at)))
        {
            let ray = DemoCamera::new(size, mount.position, mount.pitch).ray(x, y).unwrap().0.map(f64::from);
            let ray = Rotation::from_degrees(0.0, mount.pitch, 0.0).inverse().apply([ray[0], -ray[1], ray[2]]);
            let [u, v] = lens.project(ray).unwrap();
            assert!((u - f64::from(x)).hypot(v - f64::from(y)) < 0.02);
        }
    }

    #[test]
    fn a_frame_depends_on_its_number_alone_and_differs_from_the_last() {
        let pool = Pool::new(Arc::new(Heap), 1);
        for (mount, size) in MOUNTS.into_iter().zip([Size::new(161, 97), Size::new(96, 145), Size::new(128, 128)]) {
            let mut demo = Demo::new(&DemoSettings { size, fps: 5.0, mount }).unwrap();
            let mut frame = |index| {
                demo.index = index;
                let Ok(Capture::Raw(frame)) = demo.next(&pool) else { panic!("no frame") };
                frame.buffer.to_vec()
            };
            let frames: Vec<_> = (0..40).map(&mut frame).collect();
            assert!(frames.windows(2).all(|pair| pair[0] != pair[1]) && frame(7) == frames[7], "{}", mount.name);
        }
    }
}
