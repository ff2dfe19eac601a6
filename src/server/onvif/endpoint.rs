//! An endpoint is what a recorder takes for one camera: the whole service, or one view that has `onvif_listen`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::identity::CameraIdentity;
use crate::os;
use crate::os::board::Board;
use crate::os::root::Root;
use crate::settings::Settings;

pub const MODEL: &str = "warpline";

pub struct Endpoint {
    /// The one view that this endpoint offers, or `None` if it offers all.
    pub view: Option<String>,
    /// The address that the settings give.
    pub listen: SocketAddr,
    /// The address that is in use, once the port is open.
    pub bound: OnceLock<SocketAddr>,
    /// Whether the endpoint answers WS-Discovery.
    pub is_discoverable: bool,
    /// The board's model, or else the kind of processor.
    pub hardware: String,
    machine: CameraIdentity,
    state_file: Option<PathBuf>,
}

impl Endpoint {
    /// Lists the endpoints that the settings ask for. That of the HTTP port comes first.
    pub fn all(settings: &Settings) -> Vec<Arc<Self>> {
        // The files are read now, so that no request waits for the disk.
        let machine = CameraIdentity::of_machine(&Root::live());
        let hardware = Board::read(&Root::live()).model.unwrap_or_else(|| std::env::consts::ARCH.to_owned());
        let state_file = settings.state_file.as_ref().and_then(|path| std::path::absolute(path).ok());
        let own = settings.views.iter().filter_map(|view| Some((Some(view.name.clone()), view.onvif_listen?)));
        let endpoint = |(view, listen): (Option<String>, SocketAddr)| {
            let is_discoverable = settings.discovery && !listen.ip().to_canonical().is_loopback();
            Arc::new(Self {
                view,
                listen,
                bound: OnceLock::new(),
                is_discoverable,
                hardware: hardware.clone(),
                machine,
                state_file: state_file.clone(),
            })
        };
        settings.listen.map(|address| (None, address)).into_iter().chain(own).map(endpoint).collect()
    }

    pub fn address(&self) -> SocketAddr {
        self.bound.get().copied().unwrap_or(self.listen)
    }

    pub fn identity(&self) -> CameraIdentity {
        let process = self.machine.process(self.state_file.as_deref(), self.address());
        self.view.as_ref().map_or(process, |view| process.part(view))
    }

    pub fn offers(&self, view: &str) -> bool {
        self.view.as_ref().is_none_or(|own| own == view)
    }

    /// Returns the name that a recorder shows in its list of cameras.
    pub fn name(&self) -> String {
        let host = os::host::name().unwrap_or_else(|| MODEL.to_owned());
        self.view.as_ref().map_or_else(|| host.clone(), |view| format!("{host}-{view}"))
    }

    /// Returns the URIs that describe the endpoint to a recorder that searches. Recorders search for the scope of
    /// the streaming profile.
    pub fn scopes(&self) -> [String; 6] {
        const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
        let name = format!("name/{}", utf8_percent_encode(&self.name(), ESCAPED));
        let (hardware, mac) = (format!("hardware/{MODEL}"), format!("MAC/{}", self.identity().mac()));
        ["Profile/Streaming", "type/video_encoder", "type/ptz", &name, &hardware, &mac]
            .map(|scope| format!("onvif://www.onvif.org/{scope}"))
    }
}
