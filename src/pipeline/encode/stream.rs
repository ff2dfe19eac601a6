//! One encoder's H.264, shared among its subscribers. A late subscriber starts at once, from the last keyframe.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Instant;

use crate::base::error::Error;
use crate::base::sync::lock;
use crate::media::h264::AccessUnit;
use crate::pipeline::deliver::{MAX_VIDEO_BYTES, Policy, Subscribers, Subscription, block_on};
use crate::pipeline::state::scene::Subject;
use crate::pipeline::state::stats::Counter;
use crate::pipeline::threads::POLL_INTERVAL;

/// The access units from the last keyframe on, which are the present group of pictures.
#[derive(Default)]
struct GopCache {
    units: Vec<Arc<AccessUnit>>,
    bytes: usize,
    /// The latest change to the masks that a subscriber has come after.
    masks_changed: Option<Instant>,
}

impl GopCache {
    fn clear(&mut self) {
        self.units.clear();
        self.bytes = 0;
    }

    /// Returns whether a unit may show what the masks now hide.
    fn is_outdated(&self, unit: &AccessUnit) -> bool {
        Some(unit.meta.captured.monotonic) < self.masks_changed
    }
}

pub struct EncodedStream {
    pub subject: Subject,
    pub fps: Option<f64>,
    /// The pipeline waits for this stream's encoder, so it has every frame.
    pub is_lossless: bool,
    /// The number of access units that have been published.
    pub published: Counter,
    /// This is false while the stream's encoder is one that cannot be asked for a keyframe.
    pub takes_keyframe_requests: AtomicBool,
    /// Somebody who is not a subscriber has asked for a keyframe, and none has come since.
    is_keyframe_requested: AtomicBool,
    subscribers: Subscribers<Arc<AccessUnit>>,
    /// This lock is also held to subscribe, to publish and to end, so that a new subscriber misses no unit.
    cache: Mutex<GopCache>,
}

impl EncodedStream {
    pub fn with_first_subscriber(
        subject: Subject,
        fps: Option<f64>,
        policy: Policy,
    ) -> (Arc<Self>, Subscription<Arc<AccessUnit>>) {
        let (published, subscribers, cache) = Default::default();
        let stream = Self {
            subject,
            fps,
            is_lossless: policy == Policy::Wait,
            published,
            takes_keyframe_requests: AtomicBool::new(true),
            is_keyframe_requested: AtomicBool::new(false),
            subscribers,
            cache,
        };
        let subscription = stream.subscribers.subscribe_video(policy);
        (Arc::new(stream), subscription)
    }

    /// Returns `None` if the stream has ended. Pictures from before `masks_changed` are not given to anybody new.
    pub fn subscribe(&self, policy: Policy, masks_changed: Option<Instant>) -> Option<Subscription<Arc<AccessUnit>>> {
        let mut cache = lock(&self.cache);
        cache.masks_changed = masks_changed;
        if cache.units.first().is_some_and(|first| cache.is_outdated(first)) {
            cache.clear();
        }
        let subscription = (!self.subscribers.has_ended()).then(|| self.subscribers.subscribe_video(policy))?;
        cache.units.iter().for_each(|unit| subscription.replay(unit.clone()));
        Some(subscription)
    }

    /// Delivers an access unit. It first waits for room in each queue whose policy is `Wait`.
    pub fn publish(&self, unit: &Arc<AccessUnit>) {
        let poll_room = |context: &Context| match self.subscribers.count(|subscriber| !subscriber.poll_room(context)) {
            0 => Poll::Ready(()),
            _ => Poll::Pending,
        };
        while self.is_lossless && block_on(POLL_INTERVAL, poll_room).is_none() {}
        self.published.add(1);
        self.is_keyframe_requested.fetch_and(!unit.is_key, Ordering::Relaxed);
        let mut cache = lock(&self.cache);
        // A picture that was still in the encoder when the masks changed must not be a live reader's first.
        let is_outdated = cache.is_outdated(unit);
        self.subscribers.for_each(|subscriber| {
            if !is_outdated || subscriber.has_started() || subscriber.policy == Policy::Wait {
                subscriber.offer(unit.clone());
            }
        });
        if unit.is_key || cache.bytes > MAX_VIDEO_BYTES {
            cache.clear();
        }
        if (unit.is_key && !is_outdated) || !cache.units.is_empty() {
            cache.bytes += unit.byte_len();
            cache.units.push(unit.clone());
        }
    }

    pub fn request_keyframe(&self) {
        self.is_keyframe_requested.store(true, Ordering::Relaxed);
    }

    /// Returns whether a user has requested a keyframe, or a subscriber needs one before it can resume.
    pub fn is_keyframe_wanted(&self) -> bool {
        self.is_keyframe_requested.load(Ordering::Relaxed) || self.subscribers.count(|one| one.awaits_keyframe()) > 0
    }

    /// Counts pictures that never reached the encoder as lost to every subscriber.
    pub fn add_losses(&self, count: u64) {
        if count > 0 {
            self.subscribers.for_each(|subscriber| subscriber.add_losses(count));
        }
    }

    /// Tells the subscribers why no units come. The cached ones are then too old to start from.
    pub fn fail(&self, error: &Error) {
        lock(&self.cache).clear();
        self.subscribers.for_each(|subscriber| subscriber.fail(error));
    }

    /// Ends the stream if it has no subscriber, and returns whether it has ended.
    pub fn end_if_unused(&self) -> bool {
        let _cache = lock(&self.cache);
        let is_unused = self.subscribers.is_empty();
        if is_unused {
            self.subscribers.end();
        }
        is_unused
    }

    pub fn end(&self) {
        self.subscribers.end();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::media::frame::Size;
    use crate::media::h264::FrameMeta;
    use crate::pipeline::deliver::Event;

    fn unit(second: u64, is_key: bool, nals: Vec<bytes::Bytes>) -> Arc<AccessUnit> {
        let time = Duration::from_secs(second);
        let meta = FrameMeta::generated(time, Size::new(16, 16), 1.0);
        Arc::new(AccessUnit { nals, is_key, meta })
    }

    #[test]
    fn a_keyframe_is_wanted_from_when_somebody_is_without_one_until_it_comes() {
        let policy = Policy::FromKeyframe { max_lag: Duration::from_secs(5) };
        let (stream, first) = EncodedStream::with_first_subscriber(Subject::View("door".into()), None, policy);
        let is_wanted_until_it_comes = || {
            stream.publish(&unit(0, false, Vec::new()));
            let was_wanted = stream.is_keyframe_wanted();
            stream.publish(&unit(0, true, Vec::new()));
            was_wanted && !stream.is_keyframe_wanted()
        };
        assert!(is_wanted_until_it_comes(), "at the start");
        first.request_keyframe();
        assert!(!stream.is_keyframe_wanted(), "one is in its queue");
        while first.next_within(Duration::ZERO).is_some() {}
        first.request_keyframe();
        assert!(is_wanted_until_it_comes(), "a subscriber asks");
        stream.request_keyframe();
        assert!(is_wanted_until_it_comes(), "a user asks");
        stream.publish(&unit(0, false, vec![vec![0; MAX_VIDEO_BYTES].into()]));
        assert!(is_wanted_until_it_comes(), "a backlog is dropped");
        stream.fail(&Error::failed("the cache is emptied"));
        let _late = stream.subscribe(policy, None);
        assert!(is_wanted_until_it_comes(), "nothing is cached for a new subscriber");
    }

    #[test]
    fn a_late_subscriber_starts_at_the_last_keyframe_and_the_last_to_leave_ends_the_stream() {
        let policy = Policy::FromKeyframe { max_lag: Duration::from_secs(5) };
        let (stream, first) = EncodedStream::with_first_subscriber(Subject::View("door".into()), None, policy);
        for index in 0..6 {
            stream.publish(&unit(index, index % 4 == 0, Vec::new()));
        }
        let late = stream.subscribe(policy, None).unwrap();
        let seconds = |event| {
            if let Event::<Arc<AccessUnit>>::Item(unit) = event { Some(unit.meta.time.as_secs()) } else { None }
        };
        assert_eq!(
            std::iter::from_fn(|| late.next_within(Duration::ZERO)).map_while(seconds).collect::<Vec<_>>(),
            [4, 5]
        );
        let after_a_new_mask = stream.subscribe(policy, Some(Instant::now() + Duration::from_secs(600))).unwrap();
        stream.publish(&unit(6, true, Vec::new()));
        assert_eq!(late.next_within(Duration::ZERO).and_then(seconds), Some(6));
        assert!(after_a_new_mask.next_within(Duration::ZERO).is_none() && stream.is_keyframe_wanted());
        drop((first, after_a_new_mask));
        assert!(!stream.end_if_unused());
        drop(late);
        assert!(stream.end_if_unused() && stream.subscribe(policy, None).is_none());
    }
}
