//! A scripted camera for the tests. It shows the faults and quirks that the kernel's test camera cannot.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use smallvec::smallvec;

use super::controls::PREFERRED_STRIDE;
use super::device::{CameraDevice, Control, Identity};
use super::find::VideoNodes;
use super::format::{DriverFormat, Fourcc, MemoryPlane};
use super::modes::CameraMode;
use crate::media::frame::{Buffer, Size};
use crate::os::v4l2::{FilledSlot, IoMethod, StreamingDevice, UserBuffers};

/// What the fake driver does at one dequeue.
pub enum ScriptStep {
    Frame(Vec<u8>),
    Damaged,
    Fault(i32),
}

/// The fake's behaviour, which a test sets, and its records, which the test reads.
#[derive(Default)]
pub struct FakeState {
    pub modes: Vec<CameraMode>,
    pub controls: Vec<Control>,
    pub values: BTreeMap<u32, i64>,
    /// The control with the first id is refused until the one with the second id has been set.
    pub locked: Option<(u32, u32)>,
    pub script: VecDeque<ScriptStep>,
    /// The name of the call that refuses our memory: `allocate`, `lend` or `start`.
    pub refuses: &'static str,
    /// The error number with which starting the stream fails.
    pub start_fault: Option<i32>,
    /// The frame rate, if the driver reports one. Setting the format resets it.
    pub rate: Option<f64>,
    pub field: u32,
    /// The controls' values when the format was last set.
    pub values_at_format: BTreeMap<u32, i64>,
    /// The number of bytes in each buffer that come before the picture.
    pub data_offset: usize,
    pub time: Duration,
    /// The largest number of buffers that have been queued at once.
    pub max_lent: usize,
    /// The number of times that a slot was given other memory than before, which makes a real kernel pin pages.
    pub pinnings: usize,
    /// The error with which STREAMOFF fails.
    pub stream_off_fault: Option<i32>,
    /// Another process has the device open, so closing it does not stop the driver.
    pub is_shared: bool,
    /// This is called with the name of each call that could stop the driver, just before the call takes effect.
    pub on_stop: Option<Box<dyn Fn(&'static str) + Send>>,
}

/// A camera, which can be opened many times. All its clones and open devices share one state.
#[derive(Clone, Default)]
pub struct FakeCamera {
    pub identity: Identity,
    state: Arc<Mutex<FakeState>>,
}

pub fn mode(code: &[u8; 4], size: &str, rates: &[f64]) -> CameraMode {
    let (fourcc, size, rates) = (Fourcc::new(code), size.parse().unwrap(), rates.to_vec());
    CameraMode { fourcc, is_bayer: fourcc.is_bayer(), size, smallest: None, rates, any_rate_between: false }
}

impl FakeCamera {
    pub fn new(bus: &str, modes: Vec<CameraMode>) -> Self {
        let identity = Identity { card: "Fake".into(), bus: bus.into(), ..Identity::default() };
        Self { identity, state: Arc::new(Mutex::new(FakeState { modes, ..FakeState::default() })) }
    }

    pub fn state(&self) -> MutexGuard<'_, FakeState> {
        self.state.lock().unwrap()
    }

    pub fn open(&self) -> Box<dyn CameraDevice> {
        let (queued, slots) = (VecDeque::new(), Vec::new());
        let user_buffers = UserBuffers::new(self.clone());
        Box::new(FakeDevice {
            fake: self.clone(),
            user_buffers,
            mode: None,
            io: IoMethod::Mmap,
            queued,
            slots,
            streaming: false,
        })
    }
}

impl StreamingDevice for FakeCamera {
    fn stream_off(&mut self) -> io::Result<()> {
        let state = self.state();
        state.on_stop.iter().for_each(|report| report("stream_off"));
        state.stream_off_fault.map_or(Ok(()), |code| Err(io::Error::from_raw_os_error(code)))
    }

    fn close(self) -> bool {
        let state = self.state();
        state.on_stop.iter().for_each(|report| report("close"));
        !state.is_shared
    }
}

/// A fake `/dev`, which says which camera is at which path.
#[derive(Clone, Default)]
pub struct FakeNodes(Arc<Mutex<Vec<(PathBuf, FakeCamera)>>>);

impl FakeNodes {
    pub fn plug(&self, cameras: &[(&str, &FakeCamera)]) {
        *self.0.lock().unwrap() = cameras.iter().map(|&(path, fake)| (path.into(), fake.clone())).collect();
    }
}

impl VideoNodes for FakeNodes {
    fn paths(&self) -> Vec<PathBuf> {
        self.0.lock().unwrap().iter().map(|(path, _)| path.clone()).collect()
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn CameraDevice>> {
        let found = self.0.lock().unwrap().iter().find(|(at, _)| at == path).map(|(_, fake)| fake.open());
        found.ok_or(io::Error::from_raw_os_error(libc::ENOENT))
    }
}

struct FakeDevice {
    fake: FakeCamera,
    mode: Option<(Fourcc, Size)>,
    io: IoMethod,
    /// This is the same type that holds a real device's buffers.
    user_buffers: UserBuffers<FakeCamera, Buffer>,
    queued: VecDeque<usize>,
    /// For each slot, the driver's own memory and the address of the buffer that was last lent in it.
    slots: Vec<(Vec<u8>, usize)>,
    streaming: bool,
}

impl FakeDevice {
    fn allows(&self, call: &str) -> io::Result<()> {
        let refused = self.io == IoMethod::Userptr && self.fake.state().refuses == call;
        if refused { Err(io::Error::from_raw_os_error(libc::EFAULT)) } else { Ok(()) }
    }
}

impl CameraDevice for FakeDevice {
    fn identity(&self) -> &Identity {
        &self.fake.identity
    }

    fn modes(&self) -> Vec<CameraMode> {
        self.fake.state().modes.clone()
    }

    fn format(&self) -> io::Result<DriverFormat> {
        let (fourcc, size) = self.mode.ok_or(io::ErrorKind::InvalidInput)?;
        let mut plane = MemoryPlane { stride: 0, len: 1 << 16 };
        if let Some((pixels, size)) = fourcc.encoding().and_then(|encoding| encoding.as_stored(size)) {
            let preferred = self.fake.state().values.get(&PREFERRED_STRIDE).map(|stride| *stride as usize);
            plane.stride = preferred.unwrap_or(pixels.plane_shape(0, size).0);
            plane.len = plane.stride * size.height as usize;
        }
        let field = self.fake.state().field;
        plane.len += self.fake.state().data_offset;
        Ok(DriverFormat { fourcc, size, planes: vec![plane], field, colourspace: 0, encoding: 0, quantisation: 0 })
    }

    fn set_format(&mut self, fourcc: Fourcc, size: Size) -> io::Result<()> {
        self.mode = Some((fourcc, Size::new(size.width & !1, size.height)));
        let mut state = self.fake.state();
        (state.values_at_format, state.rate) = (state.values.clone(), state.rate.and(Some(30.0)));
        Ok(())
    }

    fn rate(&self) -> Option<f64> {
        self.fake.state().rate
    }

    fn set_rate(&mut self, fps: f64) -> io::Result<()> {
        self.fake.state().rate.as_mut().map(|rate| *rate = fps).ok_or(io::Error::from_raw_os_error(libc::ENOTTY))
    }

    fn controls(&self) -> Vec<Control> {
        self.fake.state().controls.clone()
    }

    fn set_control(&mut self, control: &Control, value: i64) -> io::Result<()> {
        let mut state = self.fake.state();
        if state.locked.is_some_and(|(id, key)| id == control.id && !state.values.contains_key(&key)) {
            return Err(io::Error::from_raw_os_error(libc::EACCES));
        }
        state.values.insert(control.id, value);
        Ok(())
    }

    fn allocate(&mut self, io: IoMethod, count: usize) -> io::Result<usize> {
        if !self.slots.is_empty() {
            self.user_buffers.stop()?;
        }
        (self.io, self.streaming, self.slots) = (io, false, vec![(Vec::new(), 0); count]);
        self.queued.clear();
        self.allows("allocate").map(|()| count)
    }

    fn queue(&mut self, slot: usize) -> io::Result<()> {
        assert!(self.io == IoMethod::Mmap && !self.queued.contains(&slot));
        self.queued.push_back(slot);
        Ok(())
    }

    fn lend(&mut self, slot: usize, buffer: Buffer, planes: &[Range<usize>]) -> io::Result<()> {
        assert!(self.io == IoMethod::Userptr && planes[0].end <= buffer.len());
        let address = self.user_buffers.lend(slot, buffer).unwrap().as_ptr().addr();
        self.allows("lend")?;
        let mut state = self.fake.state();
        state.pinnings += usize::from(std::mem::replace(&mut self.slots[slot].1, address) != address);
        self.queued.push_back(slot);
        state.max_lent = state.max_lent.max(self.queued.len());
        Ok(())
    }

    fn start(&mut self) -> io::Result<()> {
        self.streaming = true;
        let fault = self.fake.state().start_fault;
        fault.map_or_else(|| self.allows("start"), |code| Err(io::Error::from_raw_os_error(code)))
    }

    fn dequeue(&mut self, _: Duration) -> io::Result<Option<FilledSlot<Buffer>>> {
        assert!(self.streaming);
        let mut state = self.fake.state();
        let (bytes, damaged) = match state.script.pop_front() {
            None => return Ok(None),
            Some(ScriptStep::Fault(code)) => return Err(io::Error::from_raw_os_error(code)),
            Some(ScriptStep::Damaged) => (Vec::new(), true),
            Some(ScriptStep::Frame(bytes)) => (bytes, false),
        };
        let (slot, used) = (self.queued.pop_front().unwrap(), state.data_offset..bytes.len());
        let mut buffer = self.user_buffers.take_back(slot);
        match &mut buffer {
            Some(buffer) => buffer[..used.end].copy_from_slice(&bytes),
            None => self.slots[slot].0 = bytes,
        }
        Ok(Some(FilledSlot { slot, buffer, used: smallvec![used], damaged, time: state.time }))
    }

    fn mapped(&self, slot: usize, _: usize) -> &[u8] {
        &self.slots[slot].0
    }
}
