//! What an operation can see: its request, the endpoint that it came to, and the running service.

use std::sync::Arc;

use super::endpoint::Endpoint;
use super::soap::{Fault, Service};
use super::xml::{Xml, XmlElement};
use crate::base::spec::unknown;
use crate::optics::view::View;
use crate::pipeline::{Encoders, Subject};
use crate::server::addresses::Addresses;
use crate::settings::steering::Steering;

/// A sub-stream's profile has its view's name and this ending. No view's name has a dot.
const SUB_SUFFIX: &str = ".sub";

/// The content of an operation's response element, or its fault.
pub type Answer = Result<Xml, Fault>;

pub struct CallContext {
    /// The operation's element, whose children are its arguments.
    pub request: XmlElement,
    pub endpoint: Arc<Endpoint>,
    pub addresses: Addresses,
    pub steering: Arc<Steering>,
    pub encoders: Arc<Encoders>,
}

/// A view or its sub-stream, as a recorder chooses one.
pub struct Profile {
    pub token: String,
    pub subject: Subject,
    pub view: View,
}

/// Returns what a profile's token names, whether or not that exists.
pub fn subject_of(token: &str) -> Subject {
    token.strip_suffix(SUB_SUFFIX).map_or_else(|| Subject::View(token.to_owned()), |view| Subject::Sub(view.to_owned()))
}

impl CallContext {
    pub fn url(&self, service: Service) -> String {
        self.addresses.http(service.path())
    }

    /// Returns the views that the endpoint offers.
    pub fn views(&self) -> Vec<View> {
        self.steering
            .pipeline
            .scene
            .get()
            .views
            .iter()
            .filter(|view| self.endpoint.offers(&view.name))
            .cloned()
            .collect()
    }

    pub fn profiles(&self) -> Vec<Profile> {
        let of_view = |view: View| {
            let tokens = [Some(view.name.clone()), view.sub.map(|_| format!("{}{SUB_SUFFIX}", view.name))];
            tokens.into_iter().flatten().map(move |token| Profile {
                subject: subject_of(&token),
                token,
                view: view.clone(),
            })
        };
        self.views().into_iter().flat_map(of_view).collect()
    }

    /// Finds the profile that the argument `ProfileToken` names.
    pub fn profile(&self) -> Result<Profile, Fault> {
        self.find_profile("ProfileToken", "NoProfile")
    }

    /// Finds the profile whose configuration the argument `ConfigurationToken` names. A configuration has the same
    /// token as its profile, or as its view if the sub-stream shares it.
    pub fn configured_profile(&self) -> Result<Profile, Fault> {
        self.find_profile("ConfigurationToken", "NoConfig")
    }

    /// Finds the profile whose token an argument gives. If there is none, the fault has this `code`.
    pub fn find_profile(&self, argument: &str, code: &'static str) -> Result<Profile, Fault> {
        let (token, mut all) = (self.request.value(argument).ok_or_else(|| Fault::missing(argument))?, self.profiles());
        match all.iter().position(|profile| profile.token == token) {
            Some(index) => Ok(all.swap_remove(index)),
            None => {
                Err(Fault::invalid(code, unknown(argument, token, all.iter().map(|profile| profile.token.as_str()))))
            }
        }
    }
}
