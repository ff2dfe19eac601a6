//! The `speed` step runs the benchmarks, and compares them with the times that were projected for a Xavier.

use super::{AcceptOptions, Verdict};
use crate::backend::gpu::GpuBackend;
use crate::base::error::{Error, Result};
use crate::diagnose::bench;
use crate::diagnose::bench::report::BenchReport;
use crate::settings::BackendChoice;

/// Each entry holds a benchmark row's id, its name in the report, and the projected time in milliseconds: first the
/// best case in the MAXN power mode, then the worst case at 15 W.
const PROJECTED: [(&str, &str, f64, f64); 4] = [
    ("one_view", "a view", 0.12, 0.62),
    ("mjpeg_decode", "decoding a frame", 0.6, 3.1),
    ("ceiling", "the ceiling job", 0.4, 2.0),
    ("fixed_latency_median", "making four H.264 views", 2.3, 11.8),
];
/// The time that one frame may take at 30 frames a second.
const FRAME_BUDGET_MS: f64 = 1000.0 / 30.0;

pub fn measure(options: &AcceptOptions) -> Result<Verdict> {
    // Opening the GPU first makes its failure an error. The benchmark alone would fall back to the CPU.
    drop(GpuBackend::open(&options.gpu)?);
    let mut report = bench::views::run(None, BackendChoice::Auto, options.gpu)?;
    println!("{}", report.table());
    let h264 = bench::h264::run(None, BackendChoice::Cuda, options.gpu)?;
    println!("{}", h264.table());
    report.rows.extend(h264.rows);
    judge(&report)
}

/// Fails only if a frame exceeds its time budget. The projection leaves out kernel launches and host work, so missing
/// it is reported but is not a failure.
fn judge(report: &BenchReport) -> Result<Verdict> {
    let milliseconds = |id: &str| {
        let row = report.rows.iter().find(|row| row.id == id);
        row.map(|row| row.value / 1000.0).ok_or_else(|| Error::failed(format!("the benchmark did not time `{id}`")))
    };
    let mut text = String::new();
    for (id, work, best, worst) in PROJECTED {
        let time = milliseconds(id)?;
        let miss = if time > worst { format!(", missed {:.1}-fold", time / worst) } else { String::new() };
        text += &format!("{work} takes {time:.2} ms (projected for a Xavier: {best:?} to {worst:?}{miss}); ");
    }
    let frame = milliseconds("mjpeg_decode")? + milliseconds("four_views")?;
    text += &format!("a 4K MJPEG frame to four views takes {frame:.1} ms of the {FRAME_BUDGET_MS:.1} that it may");
    Ok(if frame <= FRAME_BUDGET_MS { Verdict::Passed(text) } else { Verdict::Failed(text) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::bench::report::Measurement;

    #[test]
    fn only_a_gpu_that_cannot_keep_up_fails() {
        let judged = |one: f64| {
            let row = |(id, value): (&str, f64)| Measurement { id: id.into(), work: String::new(), value, unit: "us" };
            let rows = [
                ("one_view", one),
                ("four_views", 4.0 * one),
                ("mjpeg_decode", 2000.0),
                ("ceiling", 1000.0),
                ("fixed_latency_median", 9000.0),
            ]
            .map(row)
            .into();
            judge(&BenchReport { rows, ..BenchReport::default() }).unwrap()
        };
        assert!(matches!(judged(500.0), Verdict::Passed(text) if !text.contains("missed")));
        assert!(matches!(judged(1260.0), Verdict::Passed(text) if text.contains("missed 2.0-fold")));
        assert!(matches!(judged(8000.0), Verdict::Failed(text) if text.contains("34.0 ms")));
    }

    #[test]
    fn the_projection_is_the_documented_one() {
        for (_, work, best, worst) in PROJECTED {
            let states =
                |line: &str| line.contains(&format!("| {best:?} to ")) && line.ends_with(&format!(" {worst:?} ms |"));
            assert!(include_str!("../../../docs/reference/performance.md").lines().any(states), "{work}");
        }
    }
}
