//! The kernels' arguments. These structs mirror those in `kernels/params.cuh`, which explains each field.

use std::array::from_fn;
use std::f64::consts::PI;

use bytemuck::{Pod, Zeroable};

use super::atlas::LentAtlas;
use super::driver::LentFrame;
use crate::backend::colour::ColourConversion;
use crate::backend::stats::LevelsTable;
use crate::media::frame::{Colour, ColourTransform, Component, Size};
use crate::media::jpeg::tables::{AC_TABLES, DC_TABLES, HuffmanCode, ZIGZAG, aan_multipliers};
use crate::optics::geometry::{Distortion, LensModel, MAX_LEVEL, MAX_OCAM_TERMS, Mapping, Rotation, SingleLens};

/// The side of a tile in pixels. A tile is also one MCU (minimum coded unit) of a 4:2:0 JPEG.
pub const TILE: u32 = 16;
/// The size of one pixel's position in a coordinate buffer.
pub const COORDINATE_BYTES: usize = size_of::<[f32; 2]>();
/// The number of tiles in a run. One block of threads renders one run, which in a JPEG is one restart segment.
pub const RUN_TILES: u32 = 16;
/// The number of tiles in a run of a view for which `SmallViews::has_short_runs` is true.
pub const SHORT_RUN_TILES: u32 = 4;
/// The number of threads in a block: one for each of the six 8x8 sample blocks of each tile.
pub const THREADS: u32 = 6 * RUN_TILES;
/// A launch with few runs has a second team of `THREADS` threads in each block, which shares the sampling.
pub const MAX_THREADS: u32 = 2 * THREADS;
/// The most views that one launch renders.
pub const BATCH_VIEWS: usize = 8;

pub fn tiles_in(size: Size) -> u32 {
    size.width.div_ceil(TILE) * size.height.div_ceil(TILE)
}

/// Returns the number of runs of the usual length that cover a view.
pub fn runs_in(size: Size) -> u32 {
    tiles_in(size).div_ceil(RUN_TILES)
}

/// Returns the size of a view in `Form::Blocks`.
pub fn block_bytes(size: Size) -> usize {
    tiles_in(size) as usize * (TILE * TILE * 3 / 2) as usize
}

/// How the kernel for 4:2:0 samples writes a view.
#[derive(Clone, Copy)]
pub enum Form {
    Planes,
    Nv12,
    Blocks,
}

fn narrow<const N: usize>(values: [f64; N]) -> [f32; N] {
    values.map(|value| value as f32)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PlaneParams {
    samples: u64,
    stride: u32,
    step: u32,
    size: [u32; 2],
}

impl PlaneParams {
    /// `part` must lie within `frame`.
    pub fn new(frame: &LentFrame, part: &Component) -> Self {
        let (stride, step, size) = (part.stride as u32, part.step as u32, [part.size.width, part.size.height]);
        Self { samples: frame.address() + part.offset as u64, stride, step, size }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ComponentParams {
    plane: PlaneParams,
    texture: u64,
    channel: u32,
    origins: [[u16; 2]; MAX_LEVEL + 1],
    scale: [f32; 2],
    shift: [f32; 2],
    gain: f32,
    offset: f32,
    black: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ColourParams {
    conversion: u32,
    matrix: [[f32; 4]; 3],
    from_rgb: [[i32; 4]; 3],
    levels: LevelsTable,
    finish: u32,
}

/// The bits of `ColourParams::finish`.
const FINISH_CONVERSION: u32 = 1;
const FINISH_LABELS: u32 = 2;

/// Returns the rows of a transform, scaled so that its results run from 0 to 1.
pub fn unit_rows(transform: ColourTransform) -> [[f32; 4]; 3] {
    transform.rows.map(|row| narrow(row.map(|term| term / 255.0)))
}

impl ColourParams {
    fn new(conversion: ColourConversion) -> Self {
        match conversion {
            // The kernel for RGB applies the matrix in any case.
            ColourConversion::Nothing => {
                Self { matrix: unit_rows(ColourTransform::between(Colour::Rgb, Colour::Rgb)), ..Self::zeroed() }
            }
            ColourConversion::Matrix(transform) => {
                Self { conversion: 1, matrix: unit_rows(transform), finish: FINISH_CONVERSION, ..Self::zeroed() }
            }
            ColourConversion::Levels { to_rgb, table, from_rgb } => {
                let fixed =
                    |[a, b, c, offset]: [f64; 4]| [a, b, c, offset + 0.5].map(|term| (term * 65536.0).round() as i32);
                Self {
                    conversion: 2,
                    matrix: unit_rows(to_rgb),
                    from_rgb: from_rgb.rows.map(fixed),
                    levels: *table,
                    finish: FINISH_CONVERSION,
                }
            }
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SourceParams {
    components: [ComponentParams; 3],
    atlas: u64,
    colour: ColourParams,
}

impl SourceParams {
    /// Describes only the frame's size, for a kernel that needs its edges but reads no samples.
    pub fn bounds_only(size: Size) -> Self {
        let mut source = Self::zeroed();
        source.components[0].plane.size = [size.width, size.height];
        source
    }

    /// Describes only where the frame's samples lie, for a kernel that uses no texture.
    pub fn planes_only(frame: &LentFrame) -> Self {
        let mut source = Self::zeroed();
        for (params, part) in source.components.iter_mut().zip(frame.layout().components()) {
            params.plane = PlaneParams::new(frame, &part);
        }
        source
    }

    /// Describes a frame that has textures, the atlas of its further levels, and the way to the colour space `output`.
    /// The frame must not be RGB unless the output is.
    pub fn new(frame: &LentFrame, atlas: Option<&LentAtlas>, output: Colour, levels: Option<&LevelsTable>) -> Self {
        let layout = frame.layout();
        let (sampled, conversion) = match output {
            // The kernels read one component at a time, so they cannot mix RGB while they sample.
            Colour::Rgb => (layout.colour, ColourConversion::between(layout.colour, output, levels)),
            Colour::Ycc(..) => ColourConversion::plan(layout.colour, output, levels),
        };
        let mut source = Self { colour: ColourParams::new(conversion), ..Self::zeroed() };
        source.atlas = atlas.map_or(0, |atlas| atlas.memory.textures()[0].handle);
        let rows = ColourTransform::between(layout.colour, sampled).rows;
        for (index, (part, texture)) in layout.components().zip(frame.textures()).enumerate() {
            source.components[index] = ComponentParams {
                plane: PlaneParams::new(frame, &part),
                texture: texture.handle,
                channel: texture.channel,
                origins: atlas.map_or(Zeroable::zeroed(), |atlas| atlas.layout.origins[index]),
                scale: narrow(part.scale),
                // Texel centres lie on halves.
                shift: narrow(part.shift.map(|shift| shift + 0.5)),
                gain: rows[index][index] as f32,
                offset: (rows[index][3] / 255.0) as f32,
                black: sampled.black()[index].into(),
            };
        }
        if layout.component(1).is_none() {
            // A grey frame has no chroma, so its luma is read in that place and ignored.
            let neutral = ComponentParams { gain: 0.0, offset: 128.0 / 255.0, black: 128, ..source.components[0] };
            source.components[1..].fill(neutral);
        }
        source
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct LensParams {
    kind: u32,
    terms: [f32; MAX_OCAM_TERMS],
    focal: [f32; 2],
    skew: [f32; 2],
    centre: [f32; 2],
    max_angle: f32,
    circle: f32,
    sole_angle: f32,
    fade: f32,
    has_back: u32,
    back_centre: [f32; 2],
    back_rotation: [[f32; 3]; 3],
    back_scale: f32,
    back_gain: f32,
    wraps: u32,
}

impl LensParams {
    pub fn new(mapping: &Mapping) -> Self {
        let (lens, (first, second)) = (&mapping.lens, SingleLens::both(mapping));
        let padded = |terms: &[f64]| from_fn(|index| terms.get(index).map_or(0.0, |term| *term as f32));
        let spheres = |shape: [f64; 3], distortion: Distortion| {
            let distortion = distortion.to_opencv();
            (1, padded(&from_fn::<_, 15, _>(|i| if i < 3 { shape[i] } else { distortion[i - 3] })))
        };
        let none = Distortion::default();
        let (kind, terms) = match lens.model {
            LensModel::KannalaBrandt(k) => (0, padded(&k)),
            LensModel::Pinhole => spheres([0.0, 0.0, 1.0], none),
            // These terms give sin(θ/2), which `gain` doubles below.
            LensModel::Equisolid => spheres([1.0, 1.0, 1.0], none),
            LensModel::Stereographic => spheres([0.0, 0.5, 1.0], none),
            LensModel::Orthographic => spheres([0.0, 1.0, 1.0], none),
            LensModel::Brown(distortion) => spheres([0.0, 0.0, 1.0], distortion),
            LensModel::Omni { xi, distortion } => spheres([xi, 0.0, 1.0], distortion),
            LensModel::DoubleSphere { xi, alpha } => spheres([xi, alpha, 1.0], none),
            LensModel::Eucm { alpha, beta } => spheres([0.0, alpha, beta], none),
            LensModel::Ocam(terms) => (2, padded(&terms)),
            LensModel::Equirect => (3, padded(&[])),
        };
        let gain = if lens.model == LensModel::Equisolid { 2.0 } else { 1.0 };
        // A lens that sees all round has no edge for tiles to keep clear of.
        let limit = |angle: f64| if angle >= PI && lens.model == LensModel::Equirect { f32::MAX } else { angle as f32 };
        Self {
            kind,
            terms,
            focal: narrow(lens.focal.map(|focal| focal * gain)),
            skew: narrow(lens.skew.map(|skew| skew * gain)),
            centre: narrow(lens.centre),
            max_angle: limit(first.mapping.lens.max_angle),
            circle: lens.circle.unwrap_or(f64::INFINITY) as f32,
            sole_angle: limit(first.sole_angle),
            fade: second.unwrap_or(first).fade as f32,
            has_back: lens.back.is_some().into(),
            back_centre: narrow(lens.back.map_or(lens.centre, |back| back.centre)),
            back_rotation: lens.back.map_or(Rotation::IDENTITY, |back| back.rotation).0.map(narrow),
            back_scale: lens.back.map_or(1.0, |back| back.adjustment.scale) as f32,
            back_gain: first.gain as f32,
            wraps: mapping.wraps().into(),
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ViewParams {
    pub output: u64,
    pub coordinates: u64,
    pub sampled: u64,
    pub capacity: u32,
    pub end_run: u32,
    size: [u32; 2],
    rotation: [[f32; 3]; 3],
    inverse_focal: [f32; 2],
    centre: [f32; 2],
    node_reach: f32,
    shape: u32,
    bicubic: u32,
    antialias: u32,
    pub form: u32,
    pub depth: u32,
    pub has_short_runs: u32,
}

impl ViewParams {
    /// Fills in the view's geometry and sampling. The launch fills in its buffers.
    pub fn new(mapping: &Mapping) -> Self {
        // No pixel of a tile is further than this from one of its nine nodes.
        const NODE_REACH_PIXELS: f64 = 6.0;
        let inverse_focal = mapping.projection.focal.map(f64::recip);
        Self {
            size: [mapping.size.width, mapping.size.height],
            rotation: mapping.rotation.0.map(narrow),
            inverse_focal: narrow(inverse_focal),
            centre: narrow(mapping.projection.centre),
            node_reach: (NODE_REACH_PIXELS * inverse_focal[0].max(inverse_focal[1])) as f32,
            shape: mapping.projection.shape as u32,
            bicubic: mapping.sampling.bicubic.into(),
            antialias: mapping.sampling.antialias.into(),
            ..Self::zeroed()
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct LabelParams {
    pub ink: u64,
    pub size: [u16; 2],
    pub black: u16,
    pub gain: u16,
}

/// The Huffman codes and quantisation multipliers for one JPEG quality.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct JpegTables {
    codes: [[[u32; 16]; 12]; 2],
    multipliers: [[f32; 64]; 2],
}

impl JpegTables {
    pub fn new(quality: u8) -> Self {
        const DC_ROW: usize = 11;
        let entry =
            |code: HuffmanCode, size: usize| u32::from(code.bits) << size << 5 | (u32::from(code.len) + size as u32);
        let codes = [0, 1].map(|table| {
            let (dc, ac) = (DC_TABLES[table].codes(), AC_TABLES[table].codes());
            from_fn(|row| from_fn(|i| if row == DC_ROW { entry(dc[i], i) } else { entry(ac[16 * i + row], row) }))
        });
        Self { codes, multipliers: aan_multipliers(quality).map(|table| ZIGZAG.map(|i| table[usize::from(i)])) }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct JpegParams {
    pub tables: u64,
    pub progress: u64,
    pub lengths: u64,
    pub epoch: u32,
    pub padding: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tickets {
    pub counter: u64,
    pub runs: u32,
    pub first: u32,
}

/// The one argument of every warping kernel: views of one frame that share a lens and an encoding.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BatchParams {
    pub source: SourceParams,
    pub lens: LensParams,
    pub jpeg: JpegParams,
    pub tickets: Tickets,
    pub views: [ViewParams; BATCH_VIEWS],
    labels: [LabelParams; BATCH_VIEWS],
}

impl BatchParams {
    /// Describes views without labels, and leaves what only some kernels need at zero.
    pub fn new(source: SourceParams, lens: LensParams, views: [ViewParams; BATCH_VIEWS]) -> Self {
        Self { source, lens, views, ..Self::zeroed() }
    }

    pub fn set_labels(&mut self, labels: [LabelParams; BATCH_VIEWS]) {
        self.labels = labels;
        self.source.colour.finish |= FINISH_LABELS;
    }
}
