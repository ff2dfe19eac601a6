//! Fuzz targets for the code that works on pixels: rendering views and decoding JPEGs. Each returns whether its input
//! was accepted.

use std::cell::RefCell;

use crate::backend::cpu::CpuBackend;
use crate::backend::gpu::{GpuBackend, GpuOptions};
use crate::backend::{Backend, BoundFormula, Effects, Job, JpegDecoder};
use crate::base::error::Result;
use crate::base::simd::Level;
use crate::base::spec::Spec;
use crate::media::frame::{Frame, Layout, PixelFormat, Size};
use crate::media::jpeg::decode::prepare;
use crate::media::picture::Encoding;
use crate::optics::calibration::LensSpec;
use crate::optics::view::{Mount, View};

/// The largest picture that is tried. A larger one would only slow the fuzzer down.
const MAX_PIXELS: usize = 1 << 16;
const FRAME: Size = Size::new(64, 48);

thread_local! {
    static CPU: RefCell<CpuBackend> = RefCell::new(CpuBackend::new().unwrap());
    static GPU: RefCell<GpuBackend> = RefCell::new(GpuBackend::open(&GpuOptions::default()).unwrap());
    static DECODER: RefCell<Box<dyn JpegDecoder>> =
        RefCell::new(GPU.with_borrow(|gpu| gpu.jpeg_decoders(1)).unwrap().remove(0));
}

/// Renders a view on the CPU.
pub fn views(bytes: &[u8]) -> bool {
    CPU.with_borrow_mut(|cpu| draw(cpu, bytes, true))
}

/// Renders a view on the GPU. It leaves out formulas, which the simulated Xavier cannot compile.
pub fn gpu_views(bytes: &[u8]) -> bool {
    GPU.with_borrow_mut(|gpu| draw(gpu, bytes, false))
}

/// Renders the view that `LENS|MOUNT|VIEW` describes. If the specs are accepted, the result must be a valid JPEG of the
/// right size.
fn draw(backend: &mut dyn Backend, bytes: &[u8], with_formulas: bool) -> bool {
    let Ok(Some((job, effects))) = parse_job(&String::from_utf8_lossy(bytes)) else { return false };
    let layout = Layout::aligned([PixelFormat::Yuv420, PixelFormat::Rgb][bytes.len() % 2], FRAME);
    let mut frame = Frame::new(layout, (0..layout.byte_len()).map(|at| at as u8).collect::<Vec<_>>().into());
    let mut pictures = Vec::new();
    match with_formulas && effects != Effects::default() {
        true => pictures.push(backend.render_with_effects(&mut frame, &job, &effects).unwrap()),
        false => backend.render(&mut frame, &[job], &mut pictures).unwrap(),
    }
    assert_eq!(decode_on_cpu(pictures[0].bytes()).unwrap().layout.size, job.mapping.size);
    true
}

/// Parses `LENS|MOUNT|VIEW` into a job. Returns `None` for text that this target skips.
fn parse_job(text: &str) -> Result<Option<(Job, Effects)>> {
    let [lens, mount, view] = text.splitn(3, '|').collect::<Vec<_>>()[..] else { return Ok(None) };
    // A lens that names a file is left to the `calibrations` target.
    if lens.contains('/') {
        return Ok(None);
    }
    let (camera, mount) = (LensSpec::parse(lens)?.resolve(FRAME)?, Mount::parse(mount)?);
    let view = View::from_spec(Spec::parse(view)?, mount, 0)?;
    let (mapping, formulas) = (view.mapping(mount, &camera), &view.formulas);
    let [map, color] = [&formulas.map, &formulas.color].map(|formula| {
        Some(BoundFormula::new(formula.clone()?, formulas.arguments(formula.as_ref()?), &mapping, 1.0, 1))
    });
    let job = Job { mapping, encoding: Encoding::Jpeg { quality: 85 } };
    Ok((mapping.size.pixels() <= MAX_PIXELS / 16).then_some((job, Effects { map, color, ..Effects::default() })))
}

fn decode_on_cpu(jpeg: &[u8]) -> Option<Frame> {
    let decoder = prepare(jpeg).ok().filter(|decoder| decoder.layout().size.pixels() <= MAX_PIXELS)?;
    let (layout, mut out) = (decoder.layout(), vec![0; decoder.layout().byte_len()]);
    decoder.decode_into(&mut out).ok().map(|()| Frame::new(layout, out.into()))
}

pub fn jpeg(bytes: &[u8]) -> bool {
    decode_on_cpu(bytes).is_some()
}

/// Checks that any JPEG that the GPU decodes is also decoded by the CPU, to the same samples.
pub fn gpu_jpeg(bytes: &[u8]) -> bool {
    let Ok(decoder) = prepare(bytes) else { return false };
    let Some(scan) = decoder.scan().filter(|scan| scan.layout.size.pixels() <= MAX_PIXELS) else { return false };
    let Some(mut found) = DECODER.with_borrow_mut(|gpu| gpu.decode(scan)).unwrap() else { return false };
    found.buffer.fetch().unwrap();
    let expected = decode_on_cpu(bytes).expect("the CPU refuses it");
    // Without fused multiply-add, the CPU rounds a few samples the other way.
    let tolerance = u8::from(!Level::best().has_fused_multiply_add());
    for at in expected.layout.rows().flatten() {
        assert!(found.buffer[at].abs_diff(expected.buffer[at]) <= tolerance, "byte {at} of {:?}", expected.layout);
    }
    true
}
