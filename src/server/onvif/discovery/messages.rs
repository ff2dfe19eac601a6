//! The messages of WS-Discovery (April 2005), which is the version that ONVIF uses.

use std::net::{IpAddr, SocketAddr};

use percent_encoding::percent_decode_str;

use crate::server::onvif::endpoint::Endpoint;
use crate::server::onvif::identity::CameraIdentity;
use crate::server::onvif::soap::{self, Service};
use crate::server::onvif::xml::{Xml, XmlElement, qualified_names, xml};

const DISCOVERY: &str = "http://schemas.xmlsoap.org/ws/2005/04/discovery";
const TO_ALL: &str = "urn:schemas-xmlsoap-org:ws:2005:04:discovery";
const TO_SENDER: &str = "http://schemas.xmlsoap.org/ws/2004/08/addressing/role/anonymous";
const TYPES: [&str; 2] = ["NetworkVideoTransmitter", "Device"];
/// A reply repeats the ID of its request, and must stay small enough for one datagram.
const MAX_MESSAGE_ID: usize = 256;

/// A search for cameras, or for one that a recorder already knows.
pub struct Search {
    id: String,
    request: XmlElement,
    /// The search names no type of device but ours.
    wants_cameras: bool,
}

impl Search {
    /// Returns `None` for anything but a well-formed Probe or Resolve. Other devices' announcements come here too.
    pub fn parse(datagram: &[u8]) -> Option<Self> {
        let (header, request) = soap::open(datagram).ok()?;
        let id = header.value("MessageID").filter(|id| id.len() <= MAX_MESSAGE_ID)?.to_owned();
        let is_search = request.namespace == DISCOVERY && ["Probe", "Resolve"].contains(&request.name.as_str());
        is_search.then_some(())?;
        // Windows searches for another standard's `Device`. The other name is ONVIF's alone, whatever its namespace.
        let is_ours = |(namespace, name): &(Option<String>, String)| {
            *name == TYPES[0] || (*name == TYPES[1] && namespace.as_ref().is_none_or(|uri| uri.contains("onvif.org")))
        };
        Some(Self { id, request, wants_cameras: qualified_names(datagram, "Types").ok()?.iter().all(is_ours) })
    }

    pub fn finds(&self, endpoint: &Endpoint) -> bool {
        if self.request.name == "Resolve" {
            return self.request.value("EndpointReference/Address") == Some(&endpoint.identity().urn());
        }
        let rule = self.request.find("Scopes").and_then(|scopes| scopes.attribute("MatchBy")).unwrap_or_default();
        let (scopes, mut wanted) =
            (endpoint.scopes(), self.request.value("Scopes").unwrap_or_default().split_whitespace());
        self.wants_cameras && wanted.all(|wanted| scopes.iter().any(|scope| scope_matches(rule, wanted, scope)))
    }
}

/// Compares a probe's scope with one of ours, by the rule that the probe names (WS-Discovery, 5.1).
fn scope_matches(rule: &str, wanted: &str, scope: &str) -> bool {
    // The first three parts hold the scheme and the host, whose case does not count.
    let parts = |uri: &str| -> Vec<Vec<u8>> {
        let decode = |(index, part): (usize, &str)| match index {
            0..3 => part.to_ascii_lowercase().into_bytes(),
            _ => percent_decode_str(part).collect(),
        };
        uri.trim_end_matches('/').split('/').enumerate().map(decode).collect()
    };
    match rule.rsplit('/').next() {
        Some("" | "rfc2396" | "rfc3986") => parts(scope).starts_with(&parts(wanted)),
        Some("strcmp0") => wanted == scope,
        _ => false,
    }
}

/// Writes messages, and numbers them so that a client can put them in order.
pub struct MessageWriter {
    /// The time of this process's start, in seconds, which is higher after each restart. It is also the version of
    /// the scopes and the addresses, which a restart may change.
    pub instance: u32,
    pub count: u32,
}

impl MessageWriter {
    /// Answers a search. `address` is the one by which its sender reaches the endpoint.
    pub fn reply(&mut self, search: &Search, endpoint: &Endpoint, address: IpAddr) -> String {
        let kind = &search.request.name;
        let body = xml!("<d:{0}Match>{1}</d:{0}Match>", kind, description(endpoint, address, self.instance));
        self.message(&format!("{kind}Matches"), Some(&search.id), &body)
    }

    pub fn hello(&mut self, endpoint: &Endpoint, address: IpAddr) -> String {
        self.message("Hello", None, &description(endpoint, address, self.instance))
    }

    pub fn bye(&mut self, endpoint: &Endpoint) -> String {
        self.message("Bye", None, &reference(endpoint))
    }

    fn message(&mut self, kind: &str, relates_to: Option<&str>, content: &Xml) -> String {
        self.count = self.count.wrapping_add(1);
        let message = xml!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?><s:Envelope xmlns:s=\"http://www.w3.org/2003/05/soap-envelope\" \
             xmlns:wsa=\"http://schemas.xmlsoap.org/ws/2004/08/addressing\" xmlns:d=\"{0}\" \
             xmlns:dn=\"http://www.onvif.org/ver10/network/wsdl\" xmlns:tds=\"{1}\">\
             <s:Header><wsa:MessageID>{2}</wsa:MessageID>{3}<wsa:To>{4}</wsa:To><wsa:Action>{0}/{5}</wsa:Action>\
             <d:AppSequence InstanceId=\"{6}\" MessageNumber=\"{7}\"/></s:Header><s:Body><d:{5}>{8}</d:{5}></s:Body></s:Envelope>",
            DISCOVERY,
            Service::Device.namespace(),
            CameraIdentity::random().urn(),
            relates_to.map(|id| xml!("<wsa:RelatesTo>{}</wsa:RelatesTo>", id)),
            if relates_to.is_some() { TO_SENDER } else { TO_ALL },
            kind,
            self.instance,
            self.count,
            content
        );
        message.into_string()
    }
}

fn reference(endpoint: &Endpoint) -> Xml {
    xml!("<wsa:EndpointReference><wsa:Address>{}</wsa:Address></wsa:EndpointReference>", endpoint.identity().urn())
}

fn description(endpoint: &Endpoint, address: IpAddr, version: u32) -> Xml {
    xml!(
        "{}<d:Types>dn:{} tds:{}</d:Types><d:Scopes>{}</d:Scopes><d:XAddrs>http://{}{}</d:XAddrs>\
         <d:MetadataVersion>{}</d:MetadataVersion>",
        reference(endpoint),
        TYPES[0],
        TYPES[1],
        endpoint.scopes().join(" "),
        SocketAddr::new(address, endpoint.address().port()).to_string(),
        Service::Device.path(),
        version
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scopes_are_compared_by_the_rule_that_a_probe_names() {
        for (rule, wanted, expected) in [
            ("", "onvif://www.onvif.org", true),
            ("", "ONVIF://WWW.Onvif.org/name/", true),
            ("", "onvif://www.onvif.org/Name", false),
            ("rfc3986", "onvif://www.onvif.org/name/%61%2db", true),
            ("rfc3986", "onvif://www.onvif.org/name/a", false),
            ("strcmp0", "onvif://www.onvif.org/name", false),
            ("strcmp0", "onvif://www.onvif.org/name/a-b", true),
            ("ldap", "onvif://www.onvif.org/name/a-b", false),
        ] {
            let rule = if rule.is_empty() { String::new() } else { format!("{DISCOVERY}/{rule}") };
            assert_eq!(scope_matches(&rule, wanted, "onvif://www.onvif.org/name/a-b"), expected, "{rule} {wanted}");
        }
    }
}
