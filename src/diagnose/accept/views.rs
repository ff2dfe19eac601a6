//! The steps that hold kinds of view to the CPU's: `views`, `masks` and `vision`.

use std::path::Path;

use super::clips::{self, DecodedClip, MIN_RENDERED_PSNR};
use super::{AcceptOptions, Verdict};
use crate::backend::cpu::CpuBackend;
use crate::backend::gpu::GpuBackend;
use crate::backend::label::LabelPainter;
use crate::backend::{Backend, Job};
use crate::base::error::{Error, Result};
use crate::base::spec::Spec;
use crate::capture::{DEMO_LENS, Input};
use crate::diagnose::doctor::picture_check;
use crate::media::frame::MASK_GREY;
use crate::media::picture::{Encoding, Picture};
use crate::optics::calibration::LensSpec;
use crate::optics::mask::Mask;
use crate::optics::view::{Mount, View};
use crate::vision;

/// Each view takes a path of its own through a backend. It has its name in the report, its keys and its label.
const VIEWS: [(&str, &str, Option<&str>); 5] = [
    ("a ground view", "projection=ground,extent=6,size=320x320", None),
    ("a panorama", "projection=cylindrical,size=640x160", None),
    ("a sub-stream's small view", "pitch=-60,fov=120,size=160x90", None),
    ("a bicubic view", "yaw=40,pitch=-50,fov=40,sampling=bicubic,size=322x182", None),
    ("a labelled view", "pitch=-45,size=320x180", Some("Door Ωж 12:00")),
];

pub fn check(options: &AcceptOptions) -> Result<Verdict> {
    Ok(Verdict::of_parts(compare_backends(&mut GpuBackend::open(&options.gpu)?, &mut CpuBackend::new()?)?))
}

/// Renders every view with both backends, as JPEG and as RGB. Returns each view's name with how well they agree.
pub fn compare_backends(
    tested: &mut dyn Backend,
    reference: &mut dyn Backend,
) -> Result<Vec<(&'static str, Result<String>)>> {
    let mut frame = Input::parse("demo,size=1024x1024,mount=ceiling")?.first_frame()?;
    let (mount, camera) =
        (Mount::parse("ceiling,height=2.8")?, LensSpec::parse(DEMO_LENS)?.resolve(frame.layout.size)?);
    let mut compare = |keys, label: Option<&str>| {
        let mapping = View::from_spec(Spec::parse(keys)?, mount, 0)?.mapping(mount, &camera);
        let label = label.map(|text| LabelPainter::new(text, mapping.size)).transpose()?;
        let jobs = [Encoding::Jpeg { quality: 95 }, Encoding::Rgb].map(|encoding| Job { mapping, encoding });
        let labels = jobs.map(|_| label.as_ref().map(|label| label.image().clone()));
        let mut render = |backend: &mut dyn Backend| {
            let mut pictures = Vec::new();
            backend.render_labelled(&mut frame, &jobs, &labels, &mut pictures)?;
            pictures.iter().map(rgb).collect::<Result<Vec<_>>>()
        };
        Ok(clips::compare(&render(tested)?, &render(reference)?, MIN_RENDERED_PSNR)?.to_string())
    };
    Ok(VIEWS.map(|(name, keys, label)| (name, compare(keys, label))).into())
}

fn rgb(picture: &Picture) -> Result<Vec<u8>> {
    if picture.encoding == Encoding::Rgb {
        Ok(picture.bytes().to_vec())
    } else {
        picture_check::decode(picture, "backend")
    }
}

/// Runs the service with a privacy mask, which on a Jetson the GPU paints into memory that it shares with the CPU.
pub fn masks(options: &AcceptOptions, folder: &Path) -> Result<Verdict> {
    let render = |backend: &str, view: &str| {
        let (file, points) = (folder.join("masked.y4m"), vec![[0.35, 0.3], [0.7, 0.4], [0.6, 0.7], [0.3, 0.6]]);
        let mut settings = clips::settings(options, backend, &[], view, &[&file])?;
        settings.masks = vec![Mask { name: "middle".to_owned(), points }];
        clips::run(settings)?;
        Ok(DecodedClip::of_file(&file, None)?.frames)
    };
    let hidden = render("cuda", "fov=20,size=160x90").and_then(|frames: Vec<Vec<u8>>| {
        // The frame's range decides which shade of RGB the grey becomes.
        let shown = frames.iter().flatten().filter(|sample| sample.abs_diff(MASK_GREY) > 4).count();
        if shown == 0 && frames.len() == clips::FRAMES {
            return Ok("nothing shows".to_owned());
        }
        Err(Error::failed(format!("{shown} samples of {} frames show what it should hide", frames.len())))
    });
    let view = "fov=120,size=320x180,label=\"{view}\",levels=auto";
    let around = render("cuda", view)
        .and_then(|on_gpu| Ok(clips::compare(&on_gpu, &render("cpu", view)?, MIN_RENDERED_PSNR)?.to_string()));
    Ok(Verdict::of_parts(vec![("under the mask", hidden), ("around it, with a label and auto levels", around)]))
}

/// Reads and steers a stream of the `vision` API on the GPU, and does the same on the CPU.
pub fn vision(options: &AcceptOptions, folder: &Path) -> Result<Verdict> {
    let clip = folder.join("camera.y4m");
    clips::write(options, "cpu", &[], "projection=source", &[&clip])?;
    let read = |target| -> vision::Result<Vec<Vec<u8>>> {
        let (lens, view) = (vision::Lens::parse(DEMO_LENS)?, vision::View::new().size([320, 180]));
        let mut stream = vision::OpenOptions::new().lens(lens).view("door", view).target(target).open(&clip)?;
        let mut pictures = Vec::new();
        while let Some(frame) = stream.next().transpose()? {
            pictures.extend(frame.view("door").map(|picture| picture.rgb().to_vec()));
            stream.steer("door", &vision::View::new().yaw(5.0 * pictures.len() as f64))?;
        }
        Ok(pictures)
    };
    let read = |target| read(target).map_err(|error| Error::failed(error.to_string()));
    let on_gpu = read(vision::Target::Cuda(options.gpu.device))?;
    let difference = clips::compare(&on_gpu, &read(vision::Target::Cpu)?, MIN_RENDERED_PSNR)?;
    Ok(Verdict::Passed(format!("{} steered frames match the CPU's: {difference}", on_gpu.len())))
}
