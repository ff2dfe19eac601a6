//! Keeps the kernel of a formula with loops from occupying the GPU for long.
//!
//! The threads share a `LoopStatus`. One that exceeds the limit on iterations or on time notes that there, and all
//! others end when they next look. A block that starts after the launch's slice of time does nothing, and the host
//! launches the kernel again from that block on. Between launches, the host can stop, and other work gets its turn.

use std::mem::offset_of;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::driver::{Device, DeviceMemory, GpuWork, Stream};
use super::growing_buffer::GrowingBuffer;
use crate::backend::LoopLimits;
use crate::base::error::Result;
use crate::base::limits::MAX_GPU_LOOP_TIME;
use crate::formula::Formula;
use crate::formula::ptx_loops::LoopGuard;

/// A launch starts no more blocks after this long.
const SLICE: Duration = Duration::from_millis(100);
/// The values of `LoopStatus::failure`. An overrun adds the index of the loop to blame.
const OUT_OF_TIME: u32 = 1;
const OVERRUN: u32 = 2;

/// What the threads of one launch share. It starts as zeros.
#[repr(C)]
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
struct LoopStatus {
    failure: u32,
    /// The complement of the first block that has been left for the next launch, or 0.
    resume: u32,
    /// The GPU's time in nanoseconds when the first threads began.
    start: u64,
}

/// The part of a kernel's argument that only a formula with loops has.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LoopArguments {
    /// The address of the `LoopStatus`.
    status: u64,
    allowed_nanoseconds: u64,
    pub first_block: u32,
}

/// Returns the instructions that open the kernel. They end a thread that must not run, and set `%block` to the index of
/// its block in the whole picture. The `LoopArguments` lie at `offset` in the kernel's argument.
pub fn prologue(offset: usize) -> String {
    let [status, first_block] =
        [offset_of!(LoopArguments, status), offset_of!(LoopArguments, first_block)].map(|field| offset + field);
    let [failure, resume, start] =
        [offset_of!(LoopStatus, failure), offset_of!(LoopStatus, resume), offset_of!(LoopStatus, start)];
    // The launch's first block always runs, so every launch makes progress.
    format!(
        ".reg .b64 %status, %start, %now, %allowed;
        .reg .b32 %block, %failure, %resume, %index;
        .reg .pred %quit, %notes;
        ld.param.u64 %status, [launch+{status}];
        ld.volatile.global.v2.u32 {{%failure, %resume}}, [%status+{failure}];
        ld.volatile.global.u64 %start, [%status+{start}];
        setp.ne.u32 %quit, %failure, 0;
        @%quit ret;
        mov.u64 %now, %globaltimer;
        setp.eq.u64 %notes, %start, 0;
        @%notes mov.u64 %start, %now;
        mov.u32 %index, %tid.x;
        setp.eq.and.u32 %notes, %index, 0, %notes;
        @%notes red.global.max.u64 [%status+{start}], %now;
        mov.u32 %index, %ctaid.x;
        ld.param.u32 %block, [launch+{first_block}];
        add.u32 %block, %block, %index;
        sub.s64 %now, %now, %start;
        setp.gt.s64 %quit, %now, {};
        setp.ne.and.u32 %quit, %index, 0, %quit;
        not.b32 %index, %block;
        setp.gt.and.u32 %notes, %index, %resume, %quit;
        @%notes red.global.max.u32 [%status+{resume}], %index;
        @%quit ret;",
        SLICE.as_nanos()
    )
}

/// Returns the instructions for the loops of a kernel that opens with `prologue`.
pub fn guard(offset: usize) -> LoopGuard {
    let (allowed, failure) = (offset + offset_of!(LoopArguments, allowed_nanoseconds), offset_of!(LoopStatus, failure));
    let poll = format!(
        "ld.volatile.global.u32 %failure, [%status+{failure}];
        setp.ne.u32 %quit, %failure, 0;
        @%quit ret;
        mov.u64 %now, %globaltimer;
        sub.s64 %now, %now, %start;
        ld.param.u64 %allowed, [launch+{allowed}];
        setp.gt.s64 %quit, %now, %allowed;
        @%quit red.global.max.u32 [%status+{failure}], {OUT_OF_TIME};
        @%quit ret;"
    );
    let overrun = format!("add.u32 %failure, %culprit, {OVERRUN};\nred.global.max.u32 [%status+{failure}], %failure;");
    LoopGuard { poll, overrun }
}

/// One launch's share of a picture.
pub struct LoopSlice<'a> {
    status: &'a mut DeviceMemory,
    allowed: Duration,
    first_block: u32,
}

impl<'a> LoopSlice<'a> {
    /// Lends the status to the work and clears it, and returns the arguments for the launch.
    pub fn arguments(self, work: &mut GpuWork<'a, '_>) -> Result<LoopArguments> {
        let span = work.lend_device(self.status);
        work.clear(span)?;
        let status = span.address_for(size_of::<LoopStatus>(), "a formula's loops")?;
        Ok(LoopArguments { status, allowed_nanoseconds: self.allowed.as_nanos() as u64, first_block: self.first_block })
    }
}

/// Launches the kernels of formulas with loops, a slice at a time.
#[derive(Default)]
pub struct LoopSupervisor {
    pub limits: LoopLimits,
    status: GrowingBuffer,
}

impl LoopSupervisor {
    /// Calls `launch` until the picture is whole, or a limit is exceeded. `launch` must wait for its kernel. A
    /// formula without loops needs one call, with no slice.
    pub fn run(
        &mut self,
        (device, stream): (&Arc<Device>, &mut Stream),
        formula: &Formula,
        mut launch: impl FnMut(&mut Stream, Option<LoopSlice>) -> Result<()>,
    ) -> Result<()> {
        if !formula.has_loops() {
            return launch(stream, None);
        }
        let memory = self.status.at_least(device, size_of::<LoopStatus>(), "a formula's loops")?;
        let (start, mut first_block) = (Instant::now(), 0);
        loop {
            let allowed = self.limits.time.map_or(MAX_GPU_LOOP_TIME, |limit| limit.saturating_sub(start.elapsed()));
            launch(stream, Some(LoopSlice { status: memory, allowed, first_block }))?;
            let mut status = LoopStatus::default();
            stream.run(|work| {
                let span = work.lend_device(memory);
                work.download(span, bytemuck::bytes_of_mut(&mut status))
            })?;
            match (status.failure, self.limits.time) {
                (0, _) if status.resume == 0 => return Ok(()),
                (0, _) => first_block = !status.resume,
                (OUT_OF_TIME, Some(limit)) => return Err(LoopLimits::late_error(formula, limit)),
                (OUT_OF_TIME, None) => {
                    let message = format!(
                        "the loops occupy the GPU for longer than the limit of {MAX_GPU_LOOP_TIME:?} for one pixel; \
                         check their conditions, shorten them, or use the CPU backend"
                    );
                    return Err(formula.loop_error(0, &message));
                }
                (overrun, _) => return Err(formula.overrun_error((overrun - OVERRUN) as usize, "pixel")),
            }
            self.limits.check(formula, start)?;
        }
    }
}
