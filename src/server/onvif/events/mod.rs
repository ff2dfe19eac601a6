//! The event service: pull points, from which recorders fetch motion. Views are measured while any exists.

mod motion;
mod topics;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use topics::properties;

use self::motion::{MotionEvent, MotionReporter};
use self::topics::Topic;
use super::context::{Answer, CallContext};
use super::endpoint::Endpoint;
use super::soap::Fault;
use super::time;
use super::xml::{Xml, xml};
use crate::base::limits::{MAX_PULL_POINT_LIFETIME, MAX_PULL_POINTS};
use crate::base::spec::integer;
use crate::base::sync::lock;
use crate::pipeline::MotionWatch;

pub const SUBSCRIPTION_PATH: &str = "/onvif/subscription/";
/// A subscription lasts this long if its client names no time.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(60);
/// A pull returns after this long even if its client would wait longer, since that may be gone. ONVIF would have a
/// fault, but a client that just pulls again loses nothing this way.
const MAX_PULL_WAIT: Duration = Duration::from_secs(120);
/// A pull that waits looks for news this often.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// When there is no room for a subscription, one that nobody has used for this long makes way.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

struct PullPoint {
    endpoint: Arc<Endpoint>,
    topics: Vec<Topic>,
    reporter: MotionReporter,
    /// The messages that did not fit into the last pull.
    waiting: VecDeque<Xml>,
    lifetime: Duration,
    expires: Instant,
    last_used: Instant,
    _measuring: MotionWatch,
}

impl PullPoint {
    /// Takes up to `limit` messages.
    fn take_messages(&mut self, context: &CallContext, limit: usize) -> Vec<Xml> {
        if self.waiting.is_empty() {
            let (pipeline, now, wall) = (&context.steering.pipeline, Instant::now(), time::now());
            let scene = pipeline.scene.get();
            let offered = scene.views.iter().filter(|view| self.endpoint.offers(&view.name));
            let moved_at = |view: &str| pipeline.reading(view).and_then(|reading| reading.moved_at);
            let views: Vec<_> = offered.map(|view| (view.name.clone(), moved_at(&view.name))).collect();
            for MotionEvent { view, has_motion, operation, at } in self.reporter.news(&views, now) {
                let at = wall.checked_sub(now.saturating_duration_since(at)).unwrap_or(wall);
                self.waiting.extend(self.topics.iter().map(|topic| topic.message(&view, has_motion, operation, at)));
            }
        }
        self.waiting.drain(..limit.min(self.waiting.len())).collect()
    }

    /// Returns the present time, and that at which the subscription ends.
    fn times(&self) -> [String; 2] {
        let now = time::now();
        [now, time::after(now, self.expires.saturating_duration_since(Instant::now()))].map(time::written)
    }
}

/// The subscriptions of all endpoints, by the last part of their addresses.
#[derive(Default)]
pub struct Subscriptions(Mutex<HashMap<String, PullPoint>>);

impl Subscriptions {
    pub fn create(&self, context: &CallContext) -> Answer {
        let (topics, lifetime) = (topics::chosen_by(&context.request)?, lifetime(context, "InitialTerminationTime")?);
        self.remove_expired();
        let (mut all, now) = (lock(&self.0), Instant::now());
        if all.len() >= MAX_PULL_POINTS {
            // A recorder that restarts leaves its subscriptions behind.
            let oldest = all.iter().min_by_key(|(_, one)| one.last_used);
            let abandoned = oldest.filter(|(_, one)| now - one.last_used > ABANDONED_AFTER).map(|(id, _)| id.clone());
            let reason = format!("all {MAX_PULL_POINTS} pull points are in use; unsubscribe one, or wait for a minute");
            all.remove(&abandoned.ok_or_else(|| Fault::failed("CapabilityViolated", reason))?);
        }
        let subscription = PullPoint {
            endpoint: context.endpoint.clone(),
            topics,
            reporter: MotionReporter::default(),
            waiting: VecDeque::new(),
            lifetime,
            expires: now + lifetime,
            last_used: now,
            _measuring: context.steering.pipeline.watch_motion(),
        };
        // The name is random, so that a client from before a restart cannot take another's messages.
        let (id, [current, termination]) = (format!("{:016x}", fastrand::u64(..)), subscription.times());
        let address = context.addresses.http(&format!("{SUBSCRIPTION_PATH}{id}"));
        all.insert(id, subscription);
        Ok(xml!(
            "<tev:SubscriptionReference><wsa:Address>{}</wsa:Address></tev:SubscriptionReference>\
             <wsnt:CurrentTime>{}</wsnt:CurrentTime><wsnt:TerminationTime>{}</wsnt:TerminationTime>",
            address,
            current,
            termination
        ))
    }

    /// Answers as soon as there are messages, or when the client's time-out has passed. Many clients never renew, so
    /// a pull keeps its subscription alive too.
    pub async fn pull(&self, id: &str, context: &CallContext) -> Answer {
        let request = &context.request;
        let timeout = request.value("Timeout").map(time::duration).transpose().map_err(Fault::about("Timeout"))?;
        let limit = request.value("MessageLimit").map(|text| integer(text, 0..=i64::from(i32::MAX))).transpose();
        let limit = limit.map_err(Fault::about("MessageLimit"))?.map_or(usize::MAX, |limit| limit.max(1) as usize);
        let timeout = timeout.unwrap_or_default();
        let deadline = Instant::now() + timeout.min(MAX_PULL_WAIT);
        loop {
            let (messages, [current, termination]) = self.with(id, context, |subscription| {
                // ONVIF asks that a subscription outlast each response by the pull's time-out.
                let kept_for = subscription.lifetime.clamp(10 * POLL_INTERVAL, DEFAULT_LIFETIME).max(timeout);
                let kept_until = Instant::now() + kept_for.min(MAX_PULL_POINT_LIFETIME);
                subscription.expires = subscription.expires.max(kept_until);
                (subscription.take_messages(context, limit), subscription.times())
            })?;
            let left = deadline.saturating_duration_since(Instant::now());
            if !messages.is_empty() || left.is_zero() {
                return Ok(xml!(
                    "<tev:CurrentTime>{}</tev:CurrentTime><tev:TerminationTime>{}</tev:TerminationTime>{}",
                    current,
                    termination,
                    Xml::from_iter(messages)
                ));
            }
            tokio::time::sleep(left.min(POLL_INTERVAL)).await;
        }
    }

    /// Makes the next pull tell the state of every view afresh.
    pub fn synchronize(&self, id: &str, context: &CallContext) -> Answer {
        self.with(id, context, |subscription| subscription.reporter = MotionReporter::default())?;
        Ok(Xml::default())
    }

    pub fn renew(&self, id: &str, context: &CallContext) -> Answer {
        let lifetime = lifetime(context, "TerminationTime")?;
        let [current, termination] = self.with(id, context, |subscription| {
            (subscription.lifetime, subscription.expires) = (lifetime, Instant::now() + lifetime);
            subscription.times()
        })?;
        Ok(xml!(
            "<wsnt:TerminationTime>{}</wsnt:TerminationTime><wsnt:CurrentTime>{}</wsnt:CurrentTime>",
            termination,
            current
        ))
    }

    pub fn unsubscribe(&self, id: &str, context: &CallContext) -> Answer {
        self.with(id, context, |_| {})?;
        lock(&self.0).remove(id);
        Ok(Xml::default())
    }

    pub fn remove_expired(&self) {
        lock(&self.0).retain(|_, subscription| subscription.expires > Instant::now());
    }

    fn with<T>(&self, id: &str, context: &CallContext, work: impl FnOnce(&mut PullPoint) -> T) -> Result<T, Fault> {
        let (mut all, now) = (lock(&self.0), Instant::now());
        let found = all.get_mut(id).filter(|one| one.expires > now && Arc::ptr_eq(&one.endpoint, &context.endpoint));
        let subscription = found.ok_or_else(|| {
            Fault::unknown_resource("there is no such subscription, or it has expired; create another")
        })?;
        subscription.last_used = now;
        Ok(work(subscription))
    }
}

/// Reads how long a subscription is to last, from a duration or from the time of its end.
fn lifetime(context: &CallContext, argument: &'static str) -> Result<Duration, Fault> {
    let Some(text) = context.request.value(argument) else { return Ok(DEFAULT_LIFETIME) };
    let asked = match text.starts_with('P') {
        true => time::duration(text).map(Some),
        false => time::date_time(text).map(|end| Duration::try_from(end.duration_since(time::now())).ok()),
    };
    // An end in the past comes from a wrong clock. The reply tells the client what it has got instead.
    let asked = asked.map_err(Fault::about(argument))?.filter(|lifetime| !lifetime.is_zero());
    Ok(asked.unwrap_or(DEFAULT_LIFETIME).min(MAX_PULL_POINT_LIFETIME))
}
