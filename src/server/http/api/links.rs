//! Lists the URLs at which a recorder finds a view.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::optics::view::View;
use crate::pipeline::Subject;
use crate::server::addresses::Addresses;
use crate::server::onvif::{Endpoint, Service};

pub struct Links {
    pub addresses: Addresses,
    pub endpoints: Vec<Arc<Endpoint>>,
}

impl Links {
    pub fn of(&self, view: &View) -> Value {
        let rtsp = |subject| self.addresses.rtsp(&subject).ok();
        // A view's own endpoint comes after that of all views, and is the one to show.
        let url = |endpoint: &Arc<Endpoint>| match *endpoint.bound.get()? {
            bound if bound.port() == self.addresses.local.port() && self.addresses.is_reached_at(bound) => {
                Some(self.addresses.http(Service::Device.path()))
            }
            bound => self.addresses.elsewhere("http", bound, Service::Device.path()),
        };
        json!({
            "rtsp": rtsp(Subject::View(view.name.clone())),
            "rtsp_sub": view.sub.and_then(|_| rtsp(Subject::Sub(view.name.clone()))),
            "onvif": self.endpoints.iter().rev().filter(|endpoint| endpoint.offers(&view.name)).find_map(url),
        })
    }
}
