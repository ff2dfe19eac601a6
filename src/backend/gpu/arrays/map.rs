//! Generates, compiles and launches the kernel that evaluates a formula for each element of an array.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::mem::offset_of;
use std::sync::Arc;

use crate::backend::gpu::array_kernels::Elements;
use crate::backend::gpu::driver::{Device, Function, GpuWork, LaunchShape, Module, Span};
use crate::base::element::Type;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_GPU_LOOP_TIME;
use crate::formula::map::{INDEX, Map};
use crate::formula::ptx::PtxBuilder;
use crate::formula::ptx_loops::LoopGuard;
use crate::formula::{Node, integer};

const THREADS: usize = 256;
const MAX_CACHED_KERNELS: usize = 64;
/// A formula with loops is launched for this many elements at a time, so that other work on the GPU gets its turn.
const LOOPING_LAUNCH_LEN: usize = 1 << 18;

#[repr(C)]
#[derive(Clone, Copy)]
struct MapLaunch {
    inputs: [u64; 2],
    output: u64,
    /// Receives the complement of the first index that has no result.
    fault: u64,
    length: u64,
}

/// The argument of a kernel that has loops.
#[repr(C)]
struct LoopingMapLaunch {
    launch: MapLaunch,
    /// The index of the launch's first element.
    first: u64,
}

/// A short formula is limited by memory latency, so each thread then keeps several loads in flight.
fn elements_per_thread(map: &Map) -> usize {
    if map.formula.nodes.len() <= 16 && !map.formula.has_loops() { 4 } else { 1 }
}

/// Returns the PTX of a kernel named `map` that computes the formula.
pub fn ptx(map: &Map) -> String {
    let (code, per_thread) = (PtxBuilder::default(), elements_per_thread(map));
    let [inputs, output, fault, length] = [
        offset_of!(MapLaunch, inputs),
        offset_of!(MapLaunch, output),
        offset_of!(MapLaunch, fault),
        offset_of!(MapLaunch, length),
    ];
    let name = |element: Type| ["u8", "s32", "s64", "f32"][element as usize];
    let (from, to, register) = (name(map.from), name(map.to), if map.from == Type::F32 { "f32" } else { "b64" });
    code.line(format_args!(
        ".reg .b64 %i<{per_thread}>, %length, %at, %integer;
        .reg .{register} %a<{per_thread}>, %b<{per_thread}>;
        .reg .pred %inside<{per_thread}>, %invalid;
        ld.param.u64 %length, [launch+{length}];
        mov.u32 %bits, %tid.x;
        cvt.u64.u32 %at, %bits;
        mov.u32 %bits, %ctaid.x;
        mad.wide.u32 %integer, %bits, {}, %at;",
        per_thread * THREADS
    ));
    let guard = if map.formula.has_loops() { prepare_loops(&code) } else { LoopGuard::default() };
    let address = |field: usize, slot: usize, element: Type| {
        format!("ld.param.u64 %at, [launch+{field}];\nmad.lo.u64 %at, %i{slot}, {}, %at;", element.bytes())
    };
    for slot in 0..per_thread {
        code.line(format_args!(
            "add.u64 %i{slot}, %integer, {};\nsetp.lt.u64 %inside{slot}, %i{slot}, %length;",
            slot * THREADS
        ));
        for (input, array) in ["a", "b"].iter().enumerate().filter(|(input, _)| map.formula.uses(*input)) {
            let address = address(inputs + 8 * input, slot, map.from);
            code.line(format_args!("{address}\n@%inside{slot} ld.global.{from} %{array}{slot}, [%at];"));
        }
    }
    for slot in 0..per_thread {
        code.line(format_args!("@!%inside{slot} ret;"));
        let result = evaluate(&code, map, &guard, &["a", "b", "i"].map(|input| format!("%{input}{slot}")));
        code.line(format_args!(
            "{}
            st.global.{to} [%at], {result};
            ld.param.u64 %at, [launch+{fault}];
            not.b64 %integer, %i{slot};
            @%invalid red.global.max.u64 [%at], %integer;",
            address(output, slot, map.to)
        ));
    }
    code.module("map", if map.formula.has_loops() { size_of::<LoopingMapLaunch>() } else { size_of::<MapLaunch>() })
}

/// Adds the launch's first index to the thread's in `%integer`, and returns the instructions for the loops. A thread
/// gives up once an earlier element has failed. Those before it go on, so the first failure is the one reported.
fn prepare_loops(code: &PtxBuilder) -> LoopGuard {
    let give_up = "ld.volatile.global.u64 %seen, [%fault];\nsetp.gt.u64 %quit, %seen, %mine;\n@%quit ret;";
    code.line(format_args!(
        ".reg .b64 %fault, %mine, %seen, %start;
        .reg .pred %quit;
        ld.param.u64 %at, [launch+{}];
        add.u64 %integer, %integer, %at;
        not.b64 %mine, %integer;
        ld.param.u64 %fault, [launch+{}];
        {give_up}
        mov.u64 %start, %globaltimer;",
        offset_of!(LoopingMapLaunch, first),
        offset_of!(MapLaunch, fault)
    ));
    let overrun = "red.global.max.u64 [%fault], %mine;".to_owned();
    let poll = format!(
        "{give_up}
        mov.u64 %seen, %globaltimer;
        sub.s64 %seen, %seen, %start;
        setp.gt.s64 %quit, %seen, {};
        @%quit {overrun}
        @%quit ret;",
        MAX_GPU_LOOP_TIME.as_nanos()
    );
    LoopGuard { poll, overrun }
}

/// Emits the code for one element, and returns the register that holds its result. The code sets the predicate
/// `%invalid` if the element has no valid result.
fn evaluate(code: &PtxBuilder, map: &Map, guard: &LoopGuard, inputs: &[String]) -> String {
    if map.from == Type::F32 {
        let load = |node| match node {
            Node::Input(INDEX) => code.number("cvt.rn.f32.u64", format_args!("{}", inputs[INDEX])),
            Node::Input(input) => code.number("mov.f32", format_args!("{}", inputs[input])),
            Node::Parameter(index) => code.constant(map.parameters()[index]),
            _ => code.constant(f32::NAN),
        };
        let real = code.formula(&map.formula, guard, load)[0];
        if map.to == Type::F32 {
            code.line(format_args!("mov.pred %invalid, 0;"));
            return real.to_string();
        }
        // The conversion saturates, and i64::MAX rounds back up to 2^63.
        code.line(format_args!("cvt.rzi.s64.f32 %integer, {real};\nsetp.eq.s64 %invalid, %integer, {};", i64::MAX));
        let back = code.number("cvt.rn.f32.s64", format_args!("%integer"));
        code.line(format_args!("setp.neu.or.f32 %invalid, {back}, {real}, %invalid;"));
    } else {
        integer::ptx::emit(code, &map.formula, inputs, guard);
    }
    let (low, high) = match map.to {
        Type::F32 => return code.number("cvt.rn.f32.s64", format_args!("%integer")).to_string(),
        Type::I64 => return "%integer".to_owned(),
        Type::I32 => (i32::MIN, i32::MAX),
        Type::U8 => (0, 255),
    };
    code.line(format_args!(
        "setp.lt.or.s64 %invalid, %integer, {low}, %invalid;\nsetp.gt.or.s64 %invalid, %integer, {high}, %invalid;"
    ));
    "%integer".to_owned()
}

/// A map that is compiled and loaded on the GPU.
pub struct MapKernel {
    map: Map,
    function: Function,
}

impl MapKernel {
    /// Queues the kernel for `len` elements, which must not be 0. If the word in `fault` was 0, it receives the
    /// complement of the first index that has no valid result.
    pub fn run<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        inputs: &[Span<'w>],
        len: usize,
        output: Span<'w>,
        fault: Span<'w>,
    ) -> Result<()> {
        let input = |index: usize| match inputs.get(index) {
            Some(&span) => Elements { span, element: self.map.from, len }.address("an array"),
            None if self.map.formula.uses(index) => Err(Error::failed("this formula needs another array")),
            None => Ok(0),
        };
        let launch = MapLaunch {
            inputs: [input(0)?, input(1)?],
            output: Elements { span: output, element: self.map.to, len }.address("a formula's result")?,
            fault: fault.address_for(size_of::<u64>(), "a formula's fault")?,
            length: len as u64,
        };
        if self.map.formula.has_loops() {
            return (0..len).step_by(LOOPING_LAUNCH_LEN).try_for_each(|first| {
                let blocks = (len - first).min(LOOPING_LAUNCH_LEN).div_ceil(THREADS) as u64;
                let launch = LoopingMapLaunch { launch, first: first as u64 };
                // SAFETY: the kernel touches the fault and some of the first `len` elements of each array.
                unsafe { work.launch(&self.function, LaunchShape { blocks, threads: THREADS as u32 }, &launch) }
            });
        }
        let blocks = len.div_ceil(elements_per_thread(&self.map) * THREADS) as u64;
        // SAFETY: the kernel touches the fault and the first `len` elements of each array, all checked above.
        unsafe { work.launch(&self.function, LaunchShape { blocks, threads: THREADS as u32 }, &launch) }
    }
}

/// A cache of compiled maps, with the least recently used first.
#[derive(Default)]
pub struct MapKernelCache(VecDeque<MapKernel>);

impl MapKernelCache {
    pub fn get(&mut self, device: &Arc<Device>, map: &Map) -> Result<&MapKernel> {
        let kernel = match self.0.iter().position(|known| known.map == *map).and_then(|place| self.0.remove(place)) {
            Some(known) => known,
            None => {
                let function = Module::load(device, ptx(map).as_bytes()).and_then(|module| module.function(c"map"));
                let function = function.map_err(|error| error.about("the driver cannot compile a formula"))?;
                MapKernel { map: map.clone(), function }
            }
        };
        self.0.drain(..(self.0.len() + 1).saturating_sub(MAX_CACHED_KERNELS));
        self.0.push_back(kernel);
        Ok(&self.0[self.0.len() - 1])
    }
}
