//! Measures the median latency, the throughput and the CPU time of a piece of work.

use std::time::{Duration, Instant};

use crate::base::error::{Error, Result};
use crate::media::frame::{Frame, Size};
use crate::media::picture::{Encoding, Picture};
use crate::os::root::Root;

const MAX_REPEATS: usize = 300;
/// The time budget for one measurement. A slow machine runs fewer repeats instead of taking longer.
pub const TIME_BUDGET: Duration = Duration::from_secs(1);

/// Returns the median wall-clock time of `work`, in microseconds. The calls cycle through `frames`, and the first pass
/// over them is an untimed warm-up.
pub fn median_micros_over(
    frames: &mut [Frame],
    work: impl FnMut(usize, &mut Frame, &mut Vec<Picture>) -> Result<()>,
) -> Result<f64> {
    median_micros_within(TIME_BUDGET, frames, work)
}

/// Works like `median_micros_over`, with another time budget.
pub fn median_micros_within(
    budget: Duration,
    frames: &mut [Frame],
    mut work: impl FnMut(usize, &mut Frame, &mut Vec<Picture>) -> Result<()>,
) -> Result<f64> {
    let (mut times, mut pictures, begun) = (Vec::new(), Vec::new(), Instant::now());
    let warm_up = frames.len();
    for iteration in 0..warm_up + MAX_REPEATS {
        let start = Instant::now();
        work(iteration, &mut frames[iteration % warm_up], &mut pictures)?;
        times.extend((iteration >= warm_up).then(|| start.elapsed()));
        pictures.clear();
        if times.len() >= 3 && begun.elapsed() > budget {
            break;
        }
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() * 1e6)
}

/// Returns the median time, in microseconds, of work that needs no frame.
pub fn median_micros(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let unused = Frame::new(Encoding::Rgb.layout(Size::new(1, 1)), vec![0; 3].into());
    median_micros_over(&mut [unused], |_, _, _| work())
}

/// Calls `work` in a loop for each worker, on a thread each, and returns the combined number of items per second.
/// `work` returns how many items it has finished.
pub fn per_second<Worker: Send>(
    workers: &mut [Worker],
    work: impl Fn(&mut Worker) -> Result<usize> + Sync,
) -> Result<f64> {
    let start = Instant::now();
    let keep_busy = |worker: &mut Worker| {
        let mut done = 0;
        while start.elapsed() < TIME_BUDGET {
            done += work(worker)?;
        }
        Ok(done)
    };
    let done: Result<usize> = std::thread::scope(|scope| {
        let threads: Vec<_> = workers.iter_mut().map(|worker| scope.spawn(|| keep_busy(worker))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or(Err(Error::failed("a benchmark thread failed")))).sum()
    });
    Ok(done? as f64 / start.elapsed().as_secs_f64())
}

/// Returns the CPU time of this process's running threads, the driver's included, or `None` if the system does not tell.
pub fn cpu_time() -> Option<Duration> {
    // `stat` counts in steps of 10 ms, which is too coarse, whereas `schedstat` starts with nanoseconds.
    let (root, tasks) = (Root::live(), "/proc/self/task");
    let of_thread = |id: &String| root.text(format!("{tasks}/{id}/schedstat"))?.split(' ').next()?.parse::<u64>().ok();
    let nanoseconds: u64 = root.names(tasks).iter().filter_map(of_thread).sum();
    (nanoseconds > 0).then(|| Duration::from_nanos(nanoseconds))
}
