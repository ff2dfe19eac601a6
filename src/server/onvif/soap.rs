//! SOAP 1.2 envelopes and faults, and the namespaces of ONVIF's services.

use super::time;
use super::xml::{Xml, XmlElement, xml};
use crate::base::error::Error;
use crate::settings::steering::ChangeError;

pub const CONTENT_TYPE: &str = "application/soap+xml; charset=utf-8";
const FAULT_ACTION: &str = "http://www.w3.org/2005/08/addressing/soap/fault";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Device,
    Media,
    Ptz,
    Events,
    /// WS-BaseNotification renews and ends the event service's subscriptions.
    Notification,
}

impl Service {
    /// The services that have an address of their own.
    pub const LISTED: [Self; 4] = [Self::Device, Self::Media, Self::Ptz, Self::Events];

    pub fn of_namespace(namespace: &str) -> Option<Self> {
        Self::LISTED.into_iter().chain([Self::Notification]).find(|service| service.namespace() == namespace)
    }

    pub fn namespace(self) -> &'static str {
        match self {
            Self::Device => "http://www.onvif.org/ver10/device/wsdl",
            Self::Media => "http://www.onvif.org/ver10/media/wsdl",
            Self::Ptz => "http://www.onvif.org/ver20/ptz/wsdl",
            Self::Events => "http://www.onvif.org/ver10/events/wsdl",
            Self::Notification => "http://docs.oasis-open.org/wsn/b-2",
        }
    }

    /// Returns the usual prefix of the namespace. Some recorders search a reply's text for it.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Device => "tds",
            Self::Media => "trt",
            Self::Ptz => "tptz",
            Self::Events => "tev",
            Self::Notification => "wsnt",
        }
    }

    /// Returns the path that is advertised. Any path under `/onvif/` serves every service.
    pub fn path(self) -> &'static str {
        match self {
            Self::Device => "/onvif/device_service",
            Self::Media => "/onvif/media_service",
            Self::Ptz => "/onvif/ptz_service",
            Self::Events | Self::Notification => "/onvif/event_service",
        }
    }
}

/// Wraps a reply's headers and body, and declares every prefix that they may use.
pub fn envelope(headers: Option<Xml>, body: &Xml) -> String {
    let services = Service::LISTED.into_iter().chain([Service::Notification]);
    let prefixes: Xml =
        services.map(|service| xml!(" xmlns:{}=\"{}\"", service.prefix(), service.namespace())).collect();
    let envelope = xml!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <s:Envelope xmlns:s=\"http://www.w3.org/2003/05/soap-envelope\" xmlns:tt=\"http://www.onvif.org/ver10/schema\" \
         xmlns:ter=\"http://www.onvif.org/ver10/error\" xmlns:tns1=\"http://www.onvif.org/ver10/topics\" \
         xmlns:wsa=\"http://www.w3.org/2005/08/addressing\" xmlns:wstop=\"http://docs.oasis-open.org/wsn/t-1\" \
         xmlns:xs=\"http://www.w3.org/2001/XMLSchema\"{}>{}<s:Body>{}</s:Body></s:Envelope>\n",
        prefixes,
        headers.map(|headers| xml!("<s:Header>{}</s:Header>", headers)),
        body
    );
    envelope.into_string()
}

/// Splits a message into its header, which may be empty, and the first element of its body. The envelope's version and
/// `mustUnderstand` are not checked, since refusing a request that can be answered would help no recorder.
pub fn open(bytes: &[u8]) -> Result<(XmlElement, XmlElement), Fault> {
    let mut root = XmlElement::parse(bytes).map_err(Fault::malformed)?;
    let mut take = |name: &str| {
        let index = root.children.iter().position(|child| root.name == "Envelope" && child.name == name)?;
        Some(root.children.swap_remove(index))
    };
    let (header, request) = (take("Header"), take("Body").and_then(|body| body.children.into_iter().next()));
    Ok((
        header.unwrap_or_default(),
        request.ok_or_else(|| Fault::malformed("this is not a SOAP envelope with a request"))?,
    ))
}

/// A refusal, with ONVIF's codes for programs and a reason for people.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The request is to blame, and not the state of this device.
    pub is_senders: bool,
    /// The subcodes, from the general to the particular.
    codes: Vec<&'static str>,
    reason: String,
    /// The namespace and the name of the element by which the event service's WSDL knows this fault.
    detail: Option<(&'static str, &'static str)>,
    /// WS-Addressing's headers, if the request had any.
    headers: Option<Xml>,
}

impl Fault {
    fn new(is_senders: bool, codes: &[&'static str], reason: impl ToString) -> Self {
        Self { is_senders, codes: codes.to_vec(), reason: reason.to_string(), detail: None, headers: None }
    }

    pub fn malformed(reason: impl ToString) -> Self {
        Self::new(true, &["WellFormed"], reason)
    }

    pub fn not_authorized(reason: impl ToString) -> Self {
        Self::new(true, &["NotAuthorized"], format!("not authorized: {}", reason.to_string()))
    }

    pub fn invalid(code: &'static str, reason: impl ToString) -> Self {
        Self::new(true, &["InvalidArgVal", code], reason)
    }

    pub fn missing(argument: &str) -> Self {
        Self::new(true, &["InvalidArgs"], format!("the request needs {argument}"))
    }

    pub fn unsupported(code: &'static str, reason: impl ToString) -> Self {
        Self::new(false, &["ActionNotSupported", code], reason)
    }

    pub fn failed(code: &'static str, reason: impl ToString) -> Self {
        Self::new(false, &["Action", code], reason)
    }

    /// Makes one of WS-BaseNotification's faults, which a client recognises by its detail.
    pub fn of_notification(name: &'static str, reason: impl ToString) -> Self {
        Self { detail: Some((Service::Notification.namespace(), name)), ..Self::new(true, &["InvalidArgVal"], reason) }
    }

    pub fn unknown_resource(reason: impl ToString) -> Self {
        let detail = Some(("http://docs.oasis-open.org/wsrf/r-2", "ResourceUnknownFault"));
        Self { detail, ..Self::new(true, &["InvalidArgVal"], reason) }
    }

    /// Adds WS-Addressing's headers. `relation` is the one that names the request.
    #[must_use]
    pub fn addressed(self, relation: Option<&Xml>) -> Self {
        Self { headers: Some(xml!("<wsa:Action>{}</wsa:Action>{}", FAULT_ACTION, relation)), ..self }
    }

    /// Names the argument that a parser has refused.
    pub fn about(argument: &'static str) -> impl Fn(Error) -> Self {
        move |error| Self::new(true, &["InvalidArgVal"], error.about(argument))
    }

    pub fn to_envelope(&self) -> String {
        let nest = |inner, code| xml!("<s:Subcode><s:Value>ter:{}</s:Value>{}</s:Subcode>", code, inner);
        let detail = self.detail.map(|(namespace, name)| {
            xml!(
                "<s:Detail><f:{0} xmlns:f=\"{1}\" xmlns:bf=\"http://docs.oasis-open.org/wsrf/bf-2\">\
                 <bf:Timestamp>{2}</bf:Timestamp></f:{0}></s:Detail>",
                name,
                namespace,
                time::written(time::now())
            )
        });
        let fault = xml!(
            "<s:Fault><s:Code><s:Value>s:{}</s:Value>{}</s:Code>\
             <s:Reason><s:Text xml:lang=\"en\">{}</s:Text></s:Reason>{}</s:Fault>",
            if self.is_senders { "Sender" } else { "Receiver" },
            self.codes.iter().rev().fold(Xml::default(), nest),
            self.reason,
            detail
        );
        envelope(self.headers.clone(), &fault)
    }
}

/// The view has been looked up before any change, so what is missing or wrong is a preset.
impl From<ChangeError> for Fault {
    fn from(error: ChangeError) -> Self {
        match error {
            ChangeError::Missing(error) => Self::invalid("NoToken", error),
            ChangeError::Invalid(error) | ChangeError::Unsuitable(error) => Self::invalid("InvalidPresetName", error),
            ChangeError::Conflict(error) => Self::failed("TooManyPresets", error),
        }
    }
}
