//! Gathers the jobs that several threads submit for one frame, and runs them in one call.
//!
//! There is no thread of its own: the last submitter of a frame runs the batch, and the others sleep until it is done.
//! If one does not come in time, the rest go without it. It then waits for nobody until it has caught up.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::base::error::Result;
use crate::base::sync::lock;
use crate::media::codec::BatchHint;

/// Runs one batch, and leaves its jobs in their order.
type RunBatch<J> = Box<dyn FnMut(&mut [J]) -> Result<()> + Send>;

pub struct Batcher<J> {
    queue: Mutex<BatchQueue<J>>,
    batch_done: Condvar,
    /// Only the thread that has set `BatchQueue::running_since` locks this.
    runner: Mutex<BatchRunner<J>>,
}

/// Each job has a ticket, by which its submitter finds its result.
struct BatchQueue<J> {
    waiting: Vec<(u64, BatchHint, J)>,
    finished: Vec<(u64, Result<J>)>,
    next_ticket: u64,
    /// Jobs of this frame and of earlier ones wait for no others.
    released_frame: u64,
    running_since: Option<Instant>,
}

/// The lists are empty between batches but keep their memory, so that a batch allocates nothing.
struct BatchRunner<J> {
    run: RunBatch<J>,
    tickets: Vec<u64>,
    jobs: Vec<J>,
}

impl<J> Batcher<J> {
    pub fn new(run: RunBatch<J>) -> Self {
        let (waiting, finished) = (Vec::new(), Vec::new());
        Self {
            queue: Mutex::new(BatchQueue { waiting, finished, next_ticket: 0, released_frame: 0, running_since: None }),
            batch_done: Condvar::new(),
            runner: Mutex::new(BatchRunner { run, tickets: Vec::new(), jobs: Vec::new() }),
        }
    }

    /// Returns the job once it has run. If its batch fails, every job of that batch gets the error.
    pub fn submit(&self, job: J, hint: BatchHint) -> Result<J> {
        let mut queue = lock(&self.queue);
        let ticket = queue.next_ticket;
        queue.next_ticket += 1;
        queue.waiting.push((ticket, hint, job));
        let arrived = queue.waiting.iter().filter(|(_, other, _)| other.frame == hint.frame).count();
        let mut may_go = arrived >= hint.pictures;
        loop {
            if let Some(index) = queue.finished.iter().position(|(finished, _)| *finished == ticket) {
                return queue.finished.swap_remove(index).1;
            }
            if may_go {
                queue.released_frame = queue.released_frame.max(hint.frame);
            }
            queue = if queue.running_since.is_some() {
                self.batch_done.wait(queue).unwrap_or_else(PoisonError::into_inner)
            } else if hint.frame <= queue.released_frame {
                self.run_released(queue)
            } else {
                // The wait starts afresh after each batch, since the missing threads may have been in that one.
                let waited = self.batch_done.wait_timeout(queue, hint.max_wait);
                let (queue, wait) = waited.unwrap_or_else(PoisonError::into_inner);
                may_go = wait.timed_out() && queue.running_since.is_none();
                queue
            };
        }
    }

    /// Returns how long the present batch has been running.
    pub fn busy_for(&self) -> Duration {
        lock(&self.queue).running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Runs all jobs that wait for no others. The queue is unlocked meanwhile, so that more can be submitted.
    fn run_released<'a>(&'a self, mut queue: MutexGuard<'a, BatchQueue<J>>) -> MutexGuard<'a, BatchQueue<J>> {
        let mut runner = lock(&self.runner);
        let (BatchRunner { run, tickets, jobs }, released) = (&mut *runner, queue.released_frame);
        for (ticket, _, job) in queue.waiting.extract_if(.., |(_, hint, _)| hint.frame <= released) {
            tickets.push(ticket);
            jobs.push(job);
        }
        queue.running_since = Some(Instant::now());
        drop(queue);
        let result = run(jobs);
        if result.is_err() {
            // Dropping a job calls the driver, which must not happen while the queue is locked.
            jobs.clear();
        }
        let mut queue = lock(&self.queue);
        match result {
            Ok(()) => queue.finished.extend(tickets.drain(..).zip(jobs.drain(..).map(Ok))),
            Err(error) => queue.finished.extend(tickets.drain(..).map(|ticket| (ticket, Err(error.clone())))),
        }
        queue.running_since = None;
        self.batch_done.notify_all();
        queue
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::base::error::Error;

    const FOR_EVER: Duration = Duration::from_secs(600);
    const FAILING_JOB: u64 = 1 << 20;

    /// Returns a batcher that adds 1 to each job, and the list of its batches' lengths.
    fn batcher() -> (Batcher<u64>, Arc<Mutex<Vec<usize>>>) {
        let lengths = Arc::new(Mutex::new(Vec::new()));
        let log = lengths.clone();
        let run = move |jobs: &mut [u64]| {
            lock(&log).push(jobs.len());
            if jobs.contains(&FAILING_JOB) {
                return Err(Error::failed("broken"));
            }
            jobs.iter_mut().for_each(|job| *job += 1);
            Ok(())
        };
        (Batcher::new(Box::new(run)), lengths)
    }

    #[test]
    fn each_frame_is_one_batch_and_each_thread_gets_its_own_job_back() {
        let (batcher, lengths) = &batcher();
        std::thread::scope(|scope| {
            for view in 0..5 {
                // The last view takes only every second frame.
                let frames = (1..=200).filter(move |frame| view < 4 || frame % 2 == 0);
                scope.spawn(move || {
                    for frame in frames {
                        let hint = BatchHint { frame, pictures: 5 - frame as usize % 2, max_wait: FOR_EVER };
                        assert_eq!(batcher.submit(1000 * view + frame, hint), Ok(1000 * view + frame + 1));
                    }
                });
            }
        });
        assert_eq!(*lock(lengths), [4, 5].repeat(100));
    }

    #[test]
    fn a_late_thread_is_left_behind_and_catches_up_without_waiting() {
        let (batcher, lengths) = batcher();
        let submit = |frame, max_wait| batcher.submit(0, BatchHint { frame, pictures: 2, max_wait }).unwrap();
        assert_eq!([1, 2].map(|frame| submit(frame, Duration::from_millis(1))), [1, 1]);
        std::thread::scope(|scope| {
            scope.spawn(|| submit(3, FOR_EVER));
            assert_eq!([1, 2, 3].map(|frame| submit(frame, FOR_EVER)), [1, 1, 1]);
        });
        assert_eq!(*lock(&lengths), [1, 1, 1, 1, 2]);
    }

    #[test]
    fn a_failure_reaches_every_job_of_its_batch_and_no_later_one() {
        let (batcher, _) = batcher();
        let submit = |job| batcher.submit(job, BatchHint { frame: 1, pictures: 2, max_wait: FOR_EVER });
        std::thread::scope(|scope| {
            let other = scope.spawn(|| submit(7));
            assert_eq!([submit(FAILING_JOB), other.join().unwrap()], [(); 2].map(|()| Err(Error::failed("broken"))));
        });
        assert_eq!((batcher.submit(7, BatchHint::ALONE), batcher.busy_for()), (Ok(8), Duration::ZERO));
    }
}
