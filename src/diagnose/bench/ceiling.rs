//! The ceiling job: the quad of small views and the panorama that a ceiling camera is usually asked for.
//!
//! `benches/peers/ceiling.py` describes the same job for the peers.

use super::report::BenchReport;
use super::timing::median_micros_over;
use super::workload::InputFrames;
use crate::backend::{Backend, Job};
use crate::base::error::Result;
use crate::base::spec::Spec;
use crate::media::frame::Size;
use crate::media::picture::Encoding;
use crate::optics::calibration::LensSpec;
use crate::optics::view::{Mount, View};
use crate::settings::DEFAULT_QUALITY;

/// The size of the demo's frames for this job.
pub const FRAME_SIZE: Size = Size::new(2560, 2560);
const LENS: &str = "equidistant,fov=190";
const VIEWS: [&str; 5] = [
    "yaw=0,pitch=-45,fov=90,size=960x540",
    "yaw=90,pitch=-45,fov=90,size=960x540",
    "yaw=180,pitch=-45,fov=90,size=960x540",
    "yaw=270,pitch=-45,fov=90,size=960x540",
    "projection=cylindrical,size=1920x480",
];

/// Adds the job's row. `id` starts the row's id, and `label` starts its description.
pub fn time(
    backend: &mut dyn Backend,
    input_frames: &InputFrames,
    [id, label]: [&str; 2],
    report: &mut BenchReport,
) -> Result<()> {
    let mut frames = input_frames.frames_for(backend)?;
    let size = frames[0].layout.size;
    let jobs = jobs(size)?;
    let time = median_micros_over(&mut frames, |_, frame, pictures| backend.render(frame, &jobs, pictures))?;
    report.add_time(&format!("{id}ceiling"), &format!("{label}, the ceiling job from {size}"), time);
    Ok(())
}

fn jobs(frame_size: Size) -> Result<Vec<Job>> {
    let (mount, camera) = (Mount::parse("ceiling")?, LensSpec::parse(LENS)?.resolve(frame_size)?);
    let job = |spec| {
        let mapping = View::from_spec(Spec::parse(spec)?, mount, 0)?.mapping(mount, &camera);
        Ok(Job { mapping, encoding: Encoding::Jpeg { quality: DEFAULT_QUALITY } })
    };
    VIEWS.into_iter().map(job).collect()
}
