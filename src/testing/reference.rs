//! The reference renderer, in plain f64, against which both backends are tested. It does exactly what the opening
//! comment of `backend/mod.rs` specifies.

use crate::backend::Job;
use crate::backend::colour::ColourConversion;
use crate::backend::stats::LevelsTable;
use crate::media::frame::{ColourTransform, Component, Frame, Layout};
use crate::optics::geometry::{Footprint, HALVING_WEIGHTS, Point, SingleLens, TILE};

/// Renders a job, and returns its samples in the layout of its encoding. For a JPEG, they are the samples before
/// compression.
pub fn render(frame: &Frame, job: &Job) -> Vec<u8> {
    render_with_levels(frame, job, None)
}

/// Works like `render`. Only a 4:2:0 job takes `levels`.
pub fn render_with_levels(frame: &Frame, job: &Job, levels: Option<&LevelsTable>) -> Vec<u8> {
    let (size, depth) = (job.mapping.size, job.mapping.pyramid_depth());
    let layout = job.encoding.layout(size);
    let (sampled, conversion) = ColourConversion::plan(frame.layout.colour, layout.colour, levels);
    let colour = ColourTransform::between(frame.layout.colour, sampled);
    let pyramids: Vec<Vec<Plane>> = frame.layout.components().map(|part| pyramid(frame, part, depth)).collect();
    let corners = |side: u32| (0..side as usize).step_by(TILE);
    let lenses = SingleLens::each(&job.mapping).map(|lens| {
        let row = |y| corners(size.width).map(|x| lens.mapping.footprint([x, y], depth)).collect();
        (lens, corners(size.height).map(row).collect())
    });
    let lenses: Vec<(SingleLens, Vec<Vec<Footprint>>)> = lenses.collect();
    let mut out = vec![0; layout.byte_len()];
    for (index, part) in layout.components().enumerate() {
        for (x, y) in samples(&part) {
            let place = |axis: usize, at: u32, side: u32| {
                ((f64::from(at) - part.shift[axis]) / part.scale[axis]).min(f64::from(side - 1))
            };
            let pixel = [place(0, x, size.width), place(1, y, size.height)];
            let black = f64::from(sampled.black()[index]);
            let mut value = black;
            for (lens, footprints) in &lenses {
                let Some((point, share)) = lens.source(pixel) else { continue };
                let footprint = &footprints[pixel[1] as usize / TILE][pixel[0] as usize / TILE];
                let component = |component: usize| {
                    let Some(pyramid) = pyramids.get(component) else { return 128.0 };
                    let is_upsampled = pyramid[0].part.is_subsampled() && !part.is_subsampled();
                    let footprint = if is_upsampled { footprint.for_upsampled_chroma() } else { *footprint };
                    let at = |point| pyramid[footprint.level].filtered(point, &footprint, 1.0 / part.scale[0]);
                    let wrapped = lens.mapping.wrapped_source(point);
                    wrapped.map_or_else(|| at(point), |(other, weight)| at(point) * (1.0 - weight) + at(other) * weight)
                };
                let sample = colour.apply([0, 1, 2].map(component))[index].clamp(0.0, 255.0);
                value += share * ((black + lens.gain * (sample - black)).clamp(0.0, 255.0) - value);
            }
            out[offset(&part, x, y)] = value.round() as u8;
        }
    }
    converted(out, &layout, conversion)
}

fn samples(part: &Component) -> impl Iterator<Item = (u32, u32)> + use<> {
    let size = part.size;
    (0..size.height).flat_map(move |y| (0..size.width).map(move |x| (x, y)))
}

/// Returns where a sample lies, with the edge repeated.
fn offset(part: &Component, x: impl Into<i64>, y: impl Into<i64>) -> usize {
    let inside = |at: i64, side: u32| at.clamp(0, i64::from(side) - 1) as usize;
    part.offset + inside(y.into(), part.size.height) * part.stride + inside(x.into(), part.size.width) * part.step
}

/// Applies the conversion to a 4:2:0 picture.
fn converted(picture: Vec<u8>, layout: &Layout, conversion: ColourConversion) -> Vec<u8> {
    let convert = |pixel: [f64; 3]| match conversion {
        ColourConversion::Nothing => pixel,
        ColourConversion::Matrix(transform) => transform.apply(pixel),
        ColourConversion::Levels { to_rgb, table, from_rgb } => from_rgb.apply(
            to_rgb.apply(pixel).map(|value| f64::from(table[usize::from(value.abs().round() as u8)]).copysign(value)),
        ),
    };
    if matches!(conversion, ColourConversion::Nothing) {
        return picture;
    }
    let ([luma, cb, cr], mut out) = ([0, 1, 2].map(|index| layout.component(index).unwrap()), picture.clone());
    for (x, y) in samples(&cb) {
        let mut sums = [0.0; 2];
        for (right, down) in [(0, 0), (1, 0), (0, 1), (1, 1)] {
            let places = [offset(&luma, 2 * x + right, 2 * y + down), offset(&cb, x, y), offset(&cr, x, y)];
            let pixel = convert(places.map(|place| picture[place].into()));
            (out[places[0]], sums) = (pixel[0].round() as u8, [sums[0] + pixel[1], sums[1] + pixel[2]]);
        }
        [out[offset(&cb, x, y)], out[offset(&cr, x, y)]] = sums.map(|sum| (sum / 4.0).round() as u8);
    }
    out
}

/// One level of one component.
struct Plane {
    part: Component,
    bytes: Vec<u8>,
}

/// Returns levels 0 to `depth` of a component.
fn pyramid(frame: &Frame, part: Component, depth: usize) -> Vec<Plane> {
    let mut levels = vec![Plane { part, bytes: frame.buffer.to_vec() }];
    (0..depth).for_each(|level| levels.push(levels[level].halved()));
    levels
}

impl Plane {
    fn at(&self, x: i64, y: i64) -> f64 {
        self.bytes[offset(&self.part, x, y)].into()
    }

    fn halved(&self) -> Self {
        let part = self.part.halved(0, self.part.size.width.div_ceil(2) as usize);
        let taps = |at: u32| (2 * i64::from(at) - 3..).zip(HALVING_WEIGHTS.map(|weight| f64::from(weight) / 64.0));
        let row = |x: u32, y: i64| taps(x).map(|(x, weight)| weight * self.at(x, y)).sum::<f64>();
        let sample = |(x, y)| taps(y).map(|(y, weight)| weight * row(x, y)).sum::<f64>().round() as u8;
        Self { part, bytes: samples(&part).map(sample).collect() }
    }

    /// Takes a footprint's taps round a position in the frame. `spread` scales their distance, for subsampled chroma.
    fn filtered(&self, [x, y]: Point, footprint: &Footprint, spread: f64) -> f64 {
        let mut sum = 0.0;
        for (across, first) in footprint.tents[0].weighted_offsets() {
            for (down, second) in footprint.tents[1].weighted_offsets() {
                let point = [x + spread * (across[0] + down[0]), y + spread * (across[1] + down[1])];
                sum += first * second * self.interpolated(point, footprint.sharpness);
            }
        }
        sum
    }

    /// Interpolates at a position in the frame, with a blend from bilinear (`sharpness` 0) to Catmull-Rom (1).
    fn interpolated(&self, point: Point, sharpness: f64) -> f64 {
        let weight = |distance: f64| {
            let catmull_rom = match distance {
                d if d < 1.0 => (1.5 * d - 2.5) * d * d + 1.0,
                d => ((-0.5 * d + 2.5) * d - 4.0) * d + 2.0,
            };
            sharpness * catmull_rom + (1.0 - sharpness) * (1.0 - distance).max(0.0)
        };
        let taps = |axis: usize| {
            let at = point[axis] * self.part.scale[axis] + self.part.shift[axis];
            let steps: &[f64] = if sharpness > 0.0 { &[-1.0, 0.0, 1.0, 2.0] } else { &[0.0, 1.0] };
            steps.iter().map(move |step| ((at.floor() + step) as i64, weight((at.floor() + step - at).abs())))
        };
        let row = |y: i64| taps(0).map(|(x, weight)| weight * self.at(x, y)).sum::<f64>();
        taps(1).map(|(y, weight)| weight * row(y)).sum()
    }
}
