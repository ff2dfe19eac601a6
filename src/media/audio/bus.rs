//! Hands the input's sound to each output that can hold it, converted where it must be.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::time::{Duration, Instant};

use log::Level;

use super::converter::AacConverter;
use super::format::{AudioFormat, AudioPacket};
use crate::base::error::{Error, Result};
use crate::base::sync::lock;

/// A packet that is within this many seconds of the end of the one before follows it without a gap. Containers round
/// their timestamps, and a player would otherwise click at each packet.
const MAX_JITTER: f64 = 0.02;
/// At most this much sound waits for one output. That is a quarter of an hour at 128 kbit/s.
const MAX_QUEUED_BYTES: usize = 16 << 20;
/// A converter that has failed is started again after this long.
const CONVERTER_RETRY_DELAY: Duration = Duration::from_secs(10);
/// A converter holds back less than this many samples. Once it has been given more, the rest is sure to come out.
const CONVERTER_DELAY_SAMPLES: f64 = 6144.0;
/// Sound that has not come for this long is no longer waited for.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(1);

/// A new client begins at a past keyframe, so the history reaches this many seconds back from the latest frame.
const HISTORY_SECONDS: f64 = 4.0;
/// This bounds the history while no frame comes, and for a file that is read far ahead of its frames.
const MAX_HISTORY_PACKETS: usize = 16_384;
/// A packet or two overlap at the seam of a loop and at a camera's start. More seconds than this are a fault.
const MAX_USUAL_OVERLAP: f64 = 0.25;

/// The codecs that an output can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AudioCodecs {
    Aac,
    AacAndG711,
}

impl AudioCodecs {
    fn takes(self, packet: &AudioPacket, is_converted: bool) -> bool {
        if self == Self::Aac { packet.format.aac_config().is_some() } else { !is_converted }
    }
}

#[derive(Default)]
struct QueueState {
    packets: VecDeque<AudioPacket>,
    bytes: usize,
    /// The time of the newest packet that has been queued.
    latest: Option<f64>,
    has_overflowed: bool,
}

struct SharedQueue {
    codecs: AudioCodecs,
    state: Mutex<QueueState>,
    changed: Condvar,
}

impl SharedQueue {
    /// Adds a packet, unless the queue has had it. A new converter starts with the history, and so repeats some.
    fn push(&self, packet: &AudioPacket) {
        let mut state = lock(&self.state);
        if state.latest.is_some_and(|latest| packet.time <= latest) {
            return;
        }
        (state.bytes, state.latest) = (state.bytes + packet.data.len(), Some(packet.time));
        state.packets.push_back(packet.clone());
        while state.bytes > MAX_QUEUED_BYTES && state.pop_before(f64::INFINITY).is_some() {
            state.has_overflowed = true;
        }
        self.changed.notify_all();
    }
}

#[derive(Default)]
struct Listeners {
    queues: Vec<Weak<SharedQueue>>,
    /// The latest packets, each with whether a converter has made it.
    history: VecDeque<(AudioPacket, bool)>,
}

impl Listeners {
    /// Puts a packet into each queue that takes it, and returns the number of the other queues.
    fn offer(&mut self, packet: AudioPacket, is_converted: bool) -> usize {
        let mut others = 0;
        for queue in self.queues.iter().filter_map(Weak::upgrade) {
            if queue.codecs.takes(&packet, is_converted) { queue.push(&packet) } else { others += 1 }
        }
        if self.history.len() >= MAX_HISTORY_PACKETS {
            self.history.pop_front();
        }
        self.history.push_back((packet, is_converted));
        others
    }
}

/// What is known of the input's sound.
#[derive(Default)]
struct InputSound {
    format: Option<AudioFormat>,
    /// The start and the end of the latest packet, and when it was published.
    latest: Option<(f64, f64, Instant)>,
    /// The input has been closed, and all of its sound is in the queues.
    is_complete: bool,
    is_muted: bool,
    /// The messages that have been logged, each of which is logged once.
    logged: Vec<String>,
}

#[derive(Default)]
struct Conversion {
    converter: Option<AacConverter>,
    failed_at: Option<Instant>,
}

#[derive(Default)]
pub struct AudioBus {
    input: Mutex<InputSound>,
    conversion: Mutex<Conversion>,
    listeners: Arc<Mutex<Listeners>>,
}

impl AudioBus {
    /// Returns the format in which the input's sound comes, if it has any.
    pub fn format(&self) -> Option<AudioFormat> {
        lock(&self.input).format
    }

    /// Returns a queue that gets the history, and every packet from now on.
    pub fn subscribe(self: &Arc<Self>, codecs: AudioCodecs) -> AudioQueue {
        let queue = Arc::new(SharedQueue { codecs, state: Mutex::default(), changed: Condvar::new() });
        let Listeners { queues, history } = &mut *lock(&self.listeners);
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(&queue));
        let wanted = history.iter().filter(|(packet, is_converted)| codecs.takes(packet, *is_converted));
        wanted.for_each(|(packet, _)| queue.push(packet));
        AudioQueue { bus: self.clone(), queue }
    }

    /// Announces the sound that will come, or that none will. Outputs need this before the first picture.
    pub fn set_format(&self, format: Option<AudioFormat>) {
        let mut input = lock(&self.input);
        input.format = format.filter(|_| !input.is_muted);
    }

    /// Discards all sound from now on, and returns whether there would have been any.
    pub fn mute(&self) -> bool {
        let mut input = lock(&self.input);
        input.is_muted = true;
        input.format.take().is_some()
    }

    /// Takes a packet from the source.
    pub fn publish(&self, mut packet: AudioPacket) {
        let mut input = lock(&self.input);
        if input.is_muted || packet.data.is_empty() {
            return;
        }
        if let Some((start, end, _)) = input.latest {
            if (packet.time - end).abs() <= MAX_JITTER {
                packet.time = end;
            } else if packet.time <= start {
                drop(input);
                return if start - packet.time > MAX_USUAL_OVERLAP {
                    self.warn_once("some sound is left out, because it overlaps the sound before it".to_owned())
                } else {
                    self.log_once(
                        Level::Info,
                        "a moment of sound that overlaps the sound before it is trimmed".to_owned(),
                    )
                };
            }
        }
        input.latest = Some((packet.time, packet.end(), Instant::now()));
        drop(input);
        let wanting_aac = lock(&self.listeners).offer(packet.clone(), false);
        let mut conversion = lock(&self.conversion);
        conversion.converter.take_if(|converter| wanting_aac == 0 || converter.input != packet.format);
        if wanting_aac > 0 && conversion.failed_at.is_none_or(|at| at.elapsed() > CONVERTER_RETRY_DELAY) {
            let converted = match conversion.converter.take() {
                Some(mut converter) => converter.send(&packet).map(|()| converter),
                None => self.start_converter(packet.format),
            };
            match converted {
                Ok(converter) => conversion.converter = Some(converter),
                Err(error) => {
                    conversion.failed_at = Some(Instant::now());
                    self.warn_of_conversion(&error);
                }
            }
        }
    }

    /// Takes the time of the input's latest frame, and forgets the sound that no new client will need.
    pub fn note_frame(&self, time: f64) {
        let history = &mut lock(&self.listeners).history;
        while history.pop_front_if(|(oldest, _)| oldest.time < time - HISTORY_SECONDS).is_some() {}
    }

    /// Starts a converter, and gives it the history, which ends with the newest packet.
    fn start_converter(&self, format: AudioFormat) -> Result<AacConverter> {
        let (listeners, history) = (self.listeners.clone(), lock(&self.listeners).history.clone());
        let mut converter = AacConverter::start(format, move |aac| _ = lock(&listeners).offer(aac, true))?;
        let mut packets = history.iter().filter(|(packet, _)| packet.format == format);
        packets.try_for_each(|(packet, _)| converter.send(packet)).map(|()| converter)
    }

    /// Records that the input has been closed, once its last sound has reached the queues.
    pub fn finish(&self) {
        let converter = lock(&self.conversion).converter.take();
        if let Some(Err(error)) = converter.map(AacConverter::finish) {
            self.warn_of_conversion(&error);
        }
        lock(&self.input).is_complete = true;
    }

    fn warn_of_conversion(&self, error: &Error) {
        self.warn_once(format!(
            "MP4 and TS cannot hold G.711 sound, so it is left out until it can be converted: {error}"
        ));
    }

    fn warn_once(&self, warning: String) {
        self.log_once(Level::Warn, warning);
    }

    fn log_once(&self, level: Level, message: String) {
        let mut input = lock(&self.input);
        if !input.logged.contains(&message) {
            log::log!(level, "{message}");
            input.logged.push(message);
        }
    }
}

impl QueueState {
    fn pop_before(&mut self, time: f64) -> Option<AudioPacket> {
        self.packets.pop_front_if(|packet| packet.time < time).inspect(|packet| self.bytes -= packet.data.len())
    }
}

/// One output's share of the sound. Dropping it unsubscribes.
pub struct AudioQueue {
    bus: Arc<AudioBus>,
    queue: Arc<SharedQueue>,
}

impl AudioQueue {
    /// Returns the format of the packets that this queue will get, or `None` if it will get none.
    pub fn format(&self) -> Option<AudioFormat> {
        let format = lock(&self.bus.input).format?;
        if !self.needs_conversion(format) {
            return Some(format);
        }
        AacConverter::program().and(AacConverter::output_format(format))
    }

    fn needs_conversion(&self, format: AudioFormat) -> bool {
        self.queue.codecs == AudioCodecs::Aac && format.aac_config().is_none()
    }

    /// Takes the oldest packet, if it starts before `time`.
    pub fn pop_before(&self, time: f64) -> Option<AudioPacket> {
        let mut state = lock(&self.queue.state);
        let (packet, has_overflowed) = (state.pop_before(time), std::mem::take(&mut state.has_overflowed));
        drop(state);
        if has_overflowed {
            self.warn_once("some sound is left out, because an output has taken no picture for too long");
        }
        packet
    }

    pub fn warn_once(&self, warning: &str) {
        self.bus.warn_once(warning.to_owned());
    }

    /// Waits until every packet that starts before `time` is in the queue, as far as more can be expected. A camera may
    /// still send them. A file has been read past `time` already, so only its converter can be late.
    pub fn wait_for(&self, time: f64, is_live: bool) {
        let deadline = Instant::now() + if is_live { SILENCE_TIMEOUT } else { CONVERTER_RETRY_DELAY };
        while Instant::now() < deadline && self.expects_more(time, is_live) {
            let state = lock(&self.queue.state);
            if state.latest.is_some_and(|latest| latest >= time) {
                return;
            }
            drop(self.queue.changed.wait_timeout(state, Duration::from_millis(50)));
        }
    }

    fn expects_more(&self, time: f64, is_live: bool) -> bool {
        let input = lock(&self.bus.input);
        let (Some(format), Some((_, end, published)), false) = (input.format, input.latest, input.is_complete) else {
            return false;
        };
        drop(input);
        if self.needs_conversion(format) && self.bus.conversion.try_lock().is_ok_and(|state| state.converter.is_none())
        {
            return false;
        }
        if is_live {
            return published.elapsed() < SILENCE_TIMEOUT && end > time - SILENCE_TIMEOUT.as_secs_f64();
        }
        self.needs_conversion(format) && end > time + CONVERTER_DELAY_SAMPLES / f64::from(format.sample_rate)
    }
}
