//! One subscriber's queue: what happens when it is full, and how many items it has lost.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::blocking::block_on;
use crate::base::error::Error;
use crate::base::sync::lock;

/// Something that can be delivered. All subscribers share its bytes, so a clone is cheap.
pub trait Deliverable: Clone {
    /// What a subscriber tells the producer about the items that it wants.
    type Request;

    fn byte_len(&self) -> usize;

    /// Returns the item's place on its stream's clock.
    fn time(&self) -> Duration;

    /// Returns whether the item can be used without those before it.
    fn is_keyframe(&self) -> bool;
}

/// What happens when a subscriber is slower than its producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// The producer waits for room. A live input cannot wait for long, so then the new item is lost.
    Wait,
    /// The oldest items make room for the new one.
    NewestOnly,
    /// The queue is emptied, and delivery resumes with the next keyframe. That also happens if the oldest item is
    /// more than `max_lag` behind a new keyframe.
    FromKeyframe { max_lag: Duration },
}

/// A queue is full once it holds this many items or bytes. An empty queue takes an item of any size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub items: usize,
    pub bytes: usize,
}

/// What a subscriber receives.
#[derive(Clone, Debug)]
pub enum Event<T> {
    Item(T),
    /// The view or its encoder has failed. In a live run it is tried again, so items may follow.
    Failed(Error),
    /// The view is gone, or the run has ended.
    End,
}

struct Inbox<T> {
    items: VecDeque<T>,
    bytes: usize,
    /// The number of items that were lost since the consumer last asked.
    lost: u64,
    has_started: bool,
    /// The queue has had every item since a keyframe.
    is_continuous: bool,
    /// The consumer has asked for a keyframe, and none has come since.
    wants_keyframe: bool,
    error: Option<Error>,
    consumer: Option<Waker>,
    producer: Option<Waker>,
}

impl<T: Deliverable> Inbox<T> {
    fn is_full(&self, capacity: Capacity) -> bool {
        self.items.len() >= capacity.items || self.bytes >= capacity.bytes
    }

    fn pop(&mut self) -> Option<T> {
        self.items.pop_front().inspect(|item| self.bytes -= item.byte_len())
    }

    /// Empties the queue, and returns how many items it held.
    fn clear(&mut self) -> u64 {
        self.bytes = 0;
        self.items.drain(..).count() as u64
    }
}

/// The producer's end of a subscription.
pub struct Subscriber<T: Deliverable> {
    pub request: T::Request,
    pub policy: Policy,
    pub(super) capacity: Capacity,
    inbox: Mutex<Inbox<T>>,
    /// Either side has ended the subscription, so nothing more is queued.
    has_ended: AtomicBool,
}

impl<T: Deliverable> Subscriber<T> {
    /// Queues an item as the policy says, and returns how many items that has cost the subscriber.
    pub fn offer(&self, item: T) -> u64 {
        self.update(|inbox| {
            if self.has_ended() {
                return 0;
            }
            let (mut lost, mut is_taken) = (0, true);
            match self.policy {
                Policy::Wait => is_taken = !inbox.is_full(self.capacity),
                Policy::NewestOnly => {
                    while inbox.is_full(self.capacity) && inbox.pop().is_some() {
                        lost += 1;
                    }
                }
                Policy::FromKeyframe { max_lag } => {
                    let lags =
                        inbox.items.front().is_some_and(|first| item.time().saturating_sub(first.time()) > max_lag);
                    if inbox.is_full(self.capacity) || (lags && item.is_keyframe()) {
                        (lost, inbox.is_continuous) = (inbox.clear(), false);
                    }
                    inbox.is_continuous |= item.is_keyframe();
                    is_taken = inbox.is_continuous;
                }
            }
            if is_taken {
                inbox.wants_keyframe &= !item.is_keyframe();
                inbox.bytes += item.byte_len();
                inbox.items.push_back(item);
                (inbox.has_started, inbox.error) = (true, None);
            } else {
                lost += u64::from(inbox.has_started);
            }
            inbox.lost += lost;
            lost
        })
    }

    /// Drops the oldest item if it is stale, and returns how many items that has cost the subscriber.
    pub(super) fn discard_oldest_if(&self, is_stale: impl FnOnce(&T) -> bool) -> u64 {
        let mut inbox = lock(&self.inbox);
        let lost = u64::from(inbox.items.front().is_some_and(is_stale) && inbox.pop().is_some());
        inbox.lost += lost;
        lost
    }

    /// Counts items that were due but never made. Those before the first delivery only delay the start.
    pub fn add_losses(&self, count: u64) {
        let mut inbox = lock(&self.inbox);
        inbox.lost += if inbox.has_started { count } else { 0 };
    }

    /// Returns whether any item has been queued for the subscriber.
    pub fn has_started(&self) -> bool {
        lock(&self.inbox).has_started
    }

    /// Returns whether the subscriber can use nothing until a keyframe comes.
    pub fn awaits_keyframe(&self) -> bool {
        let inbox = lock(&self.inbox);
        inbox.wants_keyframe || (matches!(self.policy, Policy::FromKeyframe { .. }) && !inbox.is_continuous)
    }

    /// Returns whether the producer may offer an item without waiting.
    pub fn has_room(&self) -> bool {
        self.policy != Policy::Wait || !lock(&self.inbox).is_full(self.capacity)
    }

    /// Returns the same as `has_room`. If there is none, the producer is woken when an item has been taken.
    pub fn poll_room(&self, context: &Context<'_>) -> bool {
        if self.has_room() {
            return true;
        }
        let mut inbox = lock(&self.inbox);
        inbox.producer = Some(context.waker().clone());
        !inbox.is_full(self.capacity)
    }

    /// Tells the consumer of a failure, after the items that are queued. A later item cancels the news.
    pub fn fail(&self, error: &Error) {
        self.update(|inbox| inbox.error = Some(error.clone()));
    }

    /// Ends the subscription. The consumer still gets the items that are queued.
    pub fn end(&self) {
        self.update(|_| self.has_ended.store(true, Ordering::Release));
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Acquire)
    }

    /// Changes the inbox, and wakes the consumer once the lock is free.
    fn update<R>(&self, change: impl FnOnce(&mut Inbox<T>) -> R) -> R {
        let mut inbox = lock(&self.inbox);
        let (result, consumer) = (change(&mut inbox), inbox.consumer.take());
        drop(inbox);
        consumer.into_iter().for_each(Waker::wake);
        result
    }
}

/// The consumer's end of a subscription. Dropping it unsubscribes, and releases what is queued.
pub struct Subscription<T: Deliverable>(pub(super) Arc<Subscriber<T>>);

impl<T: Deliverable> Subscription<T> {
    pub(super) fn new(request: T::Request, policy: Policy, capacity: Capacity) -> Self {
        let inbox = Mutex::new(Inbox {
            items: VecDeque::new(),
            bytes: 0,
            lost: 0,
            has_started: false,
            is_continuous: false,
            wants_keyframe: false,
            error: None,
            consumer: None,
            producer: None,
        });
        Self(Arc::new(Subscriber { request, policy, capacity, inbox, has_ended: AtomicBool::new(false) }))
    }

    pub fn poll_next(&self, context: &Context<'_>) -> Poll<Event<T>> {
        let mut inbox = lock(&self.0.inbox);
        if let Some(item) = inbox.pop() {
            inbox.producer.take().into_iter().for_each(Waker::wake);
            return Poll::Ready(Event::Item(item));
        }
        if let Some(error) = inbox.error.take() {
            return Poll::Ready(Event::Failed(error));
        }
        if self.0.has_ended() {
            return Poll::Ready(Event::End);
        }
        inbox.consumer = Some(context.waker().clone());
        Poll::Pending
    }

    pub async fn next(&self) -> Event<T> {
        std::future::poll_fn(|context| self.poll_next(context)).await
    }

    /// Blocks the thread until there is an event, and returns `None` if `timeout` passes first.
    pub fn next_within(&self, timeout: Duration) -> Option<Event<T>> {
        block_on(timeout, |context| self.poll_next(context))
    }

    /// Returns how many items this subscriber has lost since the last call.
    pub fn take_losses(&self) -> u64 {
        std::mem::take(&mut lock(&self.0.inbox).lost)
    }

    /// Asks the producer for a keyframe, unless one is already queued.
    pub fn request_keyframe(&self) {
        let mut inbox = lock(&self.0.inbox);
        inbox.wants_keyframe = !inbox.items.iter().any(T::is_keyframe);
    }

    pub fn request(&self) -> &T::Request {
        &self.0.request
    }

    pub fn policy(&self) -> Policy {
        self.0.policy
    }

    /// Queues an item for this subscriber alone, such as one from before it subscribed.
    pub fn replay(&self, item: T) {
        self.0.offer(item);
    }
}

impl<T: Deliverable> Drop for Subscription<T> {
    fn drop(&mut self) {
        self.0.end();
        let mut inbox = lock(&self.0.inbox);
        inbox.clear();
        inbox.producer.take().into_iter().for_each(Waker::wake);
    }
}
