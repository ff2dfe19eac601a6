//! Runs the service on loopback beside a step, and asks it how it is doing.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::clips;
use crate::base::error::{Error, Result};
use crate::base::sync::spawn;
use crate::diagnose::client;
use crate::settings::Settings;

/// The service is never stopped. It ends with the child process that runs the step.
pub struct RunningService {
    ending: crossbeam_channel::Receiver<Result<()>>,
    pub http: SocketAddr,
    pub rtsp: Option<SocketAddr>,
    /// How long the service may take to start, or to answer.
    pub timeout: Duration,
}

pub fn unreachable(error: io::Error) -> Error {
    Error::failed(format!("cannot reach the service on loopback: {error}"))
}

impl RunningService {
    /// Starts the service on free ports, and waits until it reports its first frame.
    pub fn start(mut settings: Settings, serves_rtsp: bool, timeout: Duration) -> Result<Self> {
        // Both ports are held at once, so that they differ.
        let held = [(); 2]
            .map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|port| Ok((port.local_addr()?, port))));
        let [http, rtsp] = held.map(|port| port.map(|(address, _)| address).map_err(unreachable));
        let (http, rtsp) = (http?, serves_rtsp.then_some(rtsp?));
        (settings.listen, settings.rtsp_listen) = (Some(http), rtsp);
        let (sender, ending) = crossbeam_channel::bounded(1);
        spawn("service", move || _ = sender.send(clips::run(settings)))?;
        let service = Self { ending, http, rtsp, timeout };

        let (start, mut input_error) = (Instant::now(), None);
        while start.elapsed() < timeout {
            service.check_running()?;
            match service.state() {
                Ok(state) if state["online"] == true && state["frames"] != 0 => return Ok(service),
                Ok(state) => input_error = state["trouble"].as_str().map(str::to_owned),
                Err(_) => {}
            }
            thread::sleep(Duration::from_millis(100));
        }
        let cause = input_error.map(|input_error| format!(": {input_error}")).unwrap_or_default();
        Err(Error::failed(format!("no frame came in {} s{cause}", timeout.as_secs())))
    }

    /// Fails if the service has ended, with its own error if it gave one.
    pub fn check_running(&self) -> Result<()> {
        match self.ending.try_recv() {
            Err(crossbeam_channel::TryRecvError::Empty) => Ok(()),
            Ok(Err(error)) => Err(error),
            _ => Err(Error::failed("the service ended early")),
        }
    }

    /// Fetches the `warpline` object from the `/state` route.
    pub fn state(&self) -> io::Result<Value> {
        let mut state: Value = serde_json::from_str(&client::fetch(self.http, "/state", None, self.timeout)?.1)?;
        Ok(state.get_mut("warpline").map(Value::take).unwrap_or_default())
    }
}
