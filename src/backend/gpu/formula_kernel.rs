//! Generates, compiles and launches the kernel that evaluates a formula for each pixel of a view.
#![allow(unsafe_code)]

use std::mem::offset_of;
use std::sync::Arc;

use super::driver::{Device, Function, GpuWork, LaunchShape, Module, Span};
use super::formula_loops::{self, LoopArguments, LoopSlice};
use crate::backend::{BoundFormula, FormulaOutput};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_FORMULA_PARAMETERS;
use crate::formula::maths::Real;
use crate::formula::ptx::PtxBuilder;
use crate::formula::ptx_loops::LoopGuard;
use crate::formula::{Formula, Node, input};
use crate::media::frame::Size;

const THREADS: u32 = 128;

/// Returns the number of pixels, all in one row, that one block of threads computes. A pixel with loops may take long,
/// so each then has a thread of its own.
fn pixels_per_block(formula: &Formula) -> u32 {
    if formula.has_loops() { THREADS } else { 8 * THREADS }
}

/// The kernel's one argument. The simulated Xavier mirrors its first five fields.
#[repr(C)]
struct FormulaLaunch {
    output: u64,
    /// The address of the view in packed RGB, or 0 if the formula reads no pixels.
    pixels: u64,
    width: u32,
    /// The distance between the output's rows, in bytes.
    output_stride: u32,
    blocks_per_row: u32,
    origin: [f32; 2],
    uniforms: [f32; input::UNIFORMS],
    parameters: [f32; MAX_FORMULA_PARAMETERS],
}

/// The argument of a kernel that has loops.
#[repr(C)]
struct LoopingLaunch {
    launch: FormulaLaunch,
    loops: LoopArguments,
}

/// Returns the PTX of a kernel named `paint` that computes `formula`.
pub fn ptx(formula: &Formula, form: FormulaOutput) -> String {
    let code = PtxBuilder::default();
    let [output, pixels, width, stride, blocks_per_row, origin, uniforms, parameters] = [
        offset_of!(FormulaLaunch, output),
        offset_of!(FormulaLaunch, pixels),
        offset_of!(FormulaLaunch, width),
        offset_of!(FormulaLaunch, output_stride),
        offset_of!(FormulaLaunch, blocks_per_row),
        offset_of!(FormulaLaunch, origin),
        offset_of!(FormulaLaunch, uniforms),
        offset_of!(FormulaLaunch, parameters),
    ];
    let (mut block, mut guard, mut launch_bytes) = ("%ctaid.x", LoopGuard::default(), size_of::<FormulaLaunch>());
    if formula.has_loops() {
        let offset = offset_of!(LoopingLaunch, loops);
        code.line(format_args!("{}", formula_loops::prologue(offset)));
        (block, guard, launch_bytes) = ("%block", formula_loops::guard(offset), size_of::<LoopingLaunch>());
    }
    let block_pixels = pixels_per_block(formula);
    code.line(format_args!(
        ".reg .b64 %out, %in, %to, %from;
        .reg .b32 %x, %y, %end, %width, %word, %thread;
        .reg .pred %more;
        ld.param.u32 %word, [launch+{blocks_per_row}];
        mov.u32 %x, {block};
        div.u32 %y, %x, %word;
        rem.u32 %x, %x, %word;
        ld.param.u32 %width, [launch+{width}];
        mad.lo.u32 %end, %x, {block_pixels}, {block_pixels};
        min.u32 %end, %end, %width;
        mov.u32 %thread, %tid.x;
        mad.lo.u32 %x, %x, {block_pixels}, %thread;
        ld.param.u64 %out, [launch+{output}];
        ld.param.u32 %word, [launch+{stride}];
        mad.wide.u32 %out, %y, %word, %out;
        ld.param.u64 %in, [launch+{pixels}];
        mul.lo.u32 %word, %width, 3;
        mad.wide.u32 %in, %y, %word, %in;
        setp.lt.u32 %more, %x, %end;
        @!%more ret;
        next:
        .pragma \"nounroll\";
        mad.wide.u32 %to, %x, {}, %out;
        mad.wide.u32 %from, %x, 3, %in;",
        form.bytes_per_pixel()
    ));
    let field =
        |offset: usize, index: usize| code.number("ld.param.f32", format_args!("[launch+{}]", offset + 4 * index));
    let results = code.formula(formula, &guard, |node| match node {
        Node::Input(axis @ (input::X | input::Y)) => {
            code.number("cvt.rn.f32.u32", format_args!("{}", ["%x", "%y"][axis])) + field(origin, axis)
        }
        Node::Input(index @ input::FIRST_UNIFORM..) => field(uniforms, index - input::FIRST_UNIFORM),
        Node::Input(channel) => {
            code.line(format_args!("ld.global.u8 %word, [%from+{}];", channel - input::RED));
            code.number("cvt.rn.f32.u32", format_args!("%word")) * code.constant(1.0 / 255.0)
        }
        Node::Parameter(index) => field(parameters, index),
        _ => code.constant(f32::NAN),
    });
    for (place, result) in results.iter().cycle().take(form.components()).enumerate() {
        if matches!(form, FormulaOutput::Positions | FormulaOutput::Rays) {
            code.line(format_args!("st.global.f32 [%to+{}], {result};", 4 * place));
        } else {
            // Saturation turns NaN into 0. Adding 1.5 * 2^23 leaves the rounded sample in the float's lowest byte.
            let unit = code.number("cvt.sat.f32.f32", format_args!("{result}"));
            let sample = unit.fused(code.constant(255.0), code.constant(12_582_912.0));
            code.line(format_args!("mov.b32 %word, {sample};\nst.global.u8 [%to+{place}], %word;"));
        }
    }
    code.line(format_args!("add.u32 %x, %x, {THREADS};\nsetp.lt.u32 %more, %x, %end;\n@%more bra next;"));
    code.module("paint", launch_bytes)
}

/// A formula that is compiled for one form of output and loaded on the GPU.
pub struct FormulaKernel {
    formula: Arc<Formula>,
    form: FormulaOutput,
    function: Function,
}

/// The buffer that a formula's kernel writes, with the picture's size and its row stride in bytes.
pub struct FormulaTarget<'work> {
    pub span: Span<'work>,
    pub size: Size,
    pub stride: usize,
}

impl FormulaKernel {
    /// Has the driver compile the kernel, which can take seconds.
    pub fn compile(device: &Arc<Device>, formula: &Arc<Formula>, form: FormulaOutput) -> Result<Self> {
        let module = Module::load(device, ptx(formula, form).as_bytes());
        let function = module.and_then(|module| module.function(c"paint"));
        let function = function.map_err(|error| error.about("the driver cannot compile a formula"))?;
        Ok(Self { formula: formula.clone(), form, function })
    }

    /// Returns whether this kernel computes `formula` in the form `form`.
    pub fn computes(&self, formula: &Arc<Formula>, form: FormulaOutput) -> bool {
        self.form == form && (Arc::ptr_eq(&self.formula, formula) || self.formula == *formula)
    }

    /// Queues the kernel. `pixels` is the view in packed RGB, which is needed only if the formula reads it. `loops` is
    /// needed only if the formula has loops.
    pub fn launch<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        bound: &BoundFormula,
        target: FormulaTarget<'w>,
        pixels: Option<Span<'w>>,
        loops: Option<LoopSlice<'w>>,
    ) -> Result<()> {
        let FormulaTarget { span, size, stride } = target;
        let row_bytes = size.width as usize * self.form.bytes_per_pixel();
        let pixels = match pixels {
            Some(span) => span.address_for(3 * size.pixels(), "a formula's pixels")?,
            None if self.formula.reads_pixels() => return Err(Error::failed("this formula needs a picture to read")),
            None => 0,
        };
        let launch = FormulaLaunch {
            output: span.address_for(stride * (size.height as usize - 1) + row_bytes, "a formula's result")?,
            pixels,
            width: size.width,
            output_stride: stride as u32,
            blocks_per_row: size.width.div_ceil(pixels_per_block(&self.formula)),
            origin: bound.origin,
            uniforms: bound.uniforms,
            parameters: bound.parameters,
        };
        let shape = LaunchShape { blocks: u64::from(launch.blocks_per_row) * u64::from(size.height), threads: THREADS };
        if !self.formula.has_loops() {
            // SAFETY: the kernel touches one element for each pixel of `size`, and both buffers hold that many.
            return unsafe { work.launch(&self.function, shape, &launch) };
        }
        let slice = loops.ok_or_else(|| Error::failed("this formula has loops, and needs their limits"))?;
        let loops = slice.arguments(work)?;
        let shape = LaunchShape { blocks: shape.blocks.saturating_sub(loops.first_block.into()), ..shape };
        // SAFETY: the blocks are the last of those above, and the kernel also touches the status that was just lent.
        unsafe { work.launch(&self.function, shape, &LoopingLaunch { launch, loops }) }
    }
}
