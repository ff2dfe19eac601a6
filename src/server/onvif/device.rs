//! The device service: who this camera is, what time it has, and where its other services are.

use std::net::IpAddr;

use jiff::tz::Offset;

use super::context::{Answer, CallContext};
use super::endpoint::MODEL;
use super::soap::{Fault, Service};
use super::time;
use super::xml::{Xml, xml};
use crate::base::limits::{MAX_PULL_POINTS, MAX_VIEWS};

/// The version of ONVIF's specifications that the replies follow.
fn version() -> Xml {
    xml!("<tt:Major>2</tt:Major><tt:Minor>60</tt:Minor>")
}

pub fn date_and_time(_: &CallContext) -> Answer {
    let now = Offset::UTC.to_datetime(time::now());
    let time = xml!(
        "<tt:Time><tt:Hour>{}</tt:Hour><tt:Minute>{}</tt:Minute><tt:Second>{}</tt:Second></tt:Time>\
         <tt:Date><tt:Year>{}</tt:Year><tt:Month>{}</tt:Month><tt:Day>{}</tt:Day></tt:Date>",
        now.hour(),
        now.minute(),
        now.second(),
        now.year(),
        now.month(),
        now.day()
    );
    // The system keeps the clock. A recorder that saw `Manual` would try to set it.
    Ok(xml!(
        "<tds:SystemDateAndTime><tt:DateTimeType>NTP</tt:DateTimeType><tt:DaylightSavings>false</tt:DaylightSavings>\
         <tt:TimeZone><tt:TZ>UTC0</tt:TZ></tt:TimeZone>\
         <tt:UTCDateTime>{0}</tt:UTCDateTime><tt:LocalDateTime>{0}</tt:LocalDateTime></tds:SystemDateAndTime>",
        time
    ))
}

pub fn information(context: &CallContext) -> Answer {
    Ok(xml!(
        "<tds:Manufacturer>{0}</tds:Manufacturer><tds:Model>{0}</tds:Model><tds:FirmwareVersion>{1}</tds:FirmwareVersion>\
         <tds:SerialNumber>{2}</tds:SerialNumber><tds:HardwareId>{3}</tds:HardwareId>",
        MODEL,
        env!("CARGO_PKG_VERSION"),
        context.endpoint.identity().serial_number(),
        context.endpoint.hardware
    ))
}

/// Writes elements of ONVIF's schema that each hold a boolean.
fn flags(flags: &[(&str, bool)]) -> Xml {
    flags.iter().map(|(name, is_set)| xml!("<tt:{0}>{1}</tt:{0}>", name, is_set)).collect()
}

/// Answers `GetCapabilities`, which older recorders call in the place of `GetServices`.
pub fn capabilities(context: &CallContext) -> Answer {
    let is_discoverable = context.endpoint.is_discoverable;
    let absent = |names: &str| flags(&names.split(' ').map(|name| (name, false)).collect::<Vec<_>>());
    let device = xml!(
        "<tt:System>{}{}<tt:SupportedVersions>{}</tt:SupportedVersions></tt:System>",
        flags(&[("DiscoveryResolve", is_discoverable), ("DiscoveryBye", is_discoverable)]),
        absent("RemoteDiscovery SystemBackup SystemLogging FirmwareUpgrade"),
        version()
    );
    let events = flags(&[
        ("WSSubscriptionPolicySupport", false),
        ("WSPullPointSupport", true),
        ("WSPausableSubscriptionManagerInterfaceSupport", false),
    ]);
    // `RTP_TCP` would be RTP on a TCP connection of its own (RFC 4571).
    let streaming = flags(&[("RTPMulticast", false), ("RTP_TCP", false), ("RTP_RTSP_TCP", true)]);
    let sections = [
        ("Device", Service::Device, device),
        ("Events", Service::Events, events),
        ("Media", Service::Media, xml!("<tt:StreamingCapabilities>{}</tt:StreamingCapabilities>", streaming)),
        ("PTZ", Service::Ptz, Xml::default()),
    ];
    let categories: Vec<&str> = context.request.children.iter().map(|category| category.text.trim()).collect();
    let is_wanted = |name: &str| categories.is_empty() || categories.iter().any(|one| [name, "All", ""].contains(one));
    let section = |(name, service, details)| {
        xml!("<tt:{0}><tt:XAddr>{1}</tt:XAddr>{2}</tt:{0}>", name, context.url(service), details)
    };
    let wanted: Xml = sections.into_iter().filter(|(name, ..)| is_wanted(name)).map(section).collect();
    if wanted == Xml::default() {
        return Err(Fault::unsupported(
            "NoSuchService",
            "that category is not offered; ask for Device, Events, Media or PTZ",
        ));
    }
    Ok(xml!("<tds:Capabilities>{}</tds:Capabilities>", wanted))
}

pub fn services(context: &CallContext) -> Answer {
    let with_capabilities = context.request.flag("IncludeCapability").unwrap_or(false);
    let service = |service: Service| {
        xml!(
            "<tds:Service><tds:Namespace>{}</tds:Namespace><tds:XAddr>{}</tds:XAddr>{}<tds:Version>{}</tds:Version></tds:Service>",
            service.namespace(),
            context.url(service),
            with_capabilities
                .then(|| xml!("<tds:Capabilities>{}</tds:Capabilities>", capabilities_of(service, context))),
            version()
        )
    };
    Ok(Service::LISTED.into_iter().map(service).collect())
}

/// Returns what a service's `GetServiceCapabilities` answers.
pub fn capabilities_of(service: Service, context: &CallContext) -> Xml {
    match service {
        Service::Device => xml!(
            "<tds:Capabilities><tds:Network/><tds:Security UsernameToken=\"true\" HttpDigest=\"true\"/>\
             <tds:System DiscoveryResolve=\"{0}\" DiscoveryBye=\"{0}\"/></tds:Capabilities>",
            context.endpoint.is_discoverable
        ),
        Service::Media => xml!(
            "<trt:Capabilities SnapshotUri=\"true\" Rotation=\"false\" OSD=\"false\">\
             <trt:ProfileCapabilities MaximumNumberOfProfiles=\"{}\"/>\
             <trt:StreamingCapabilities RTPMulticast=\"false\" RTP_TCP=\"false\" RTP_RTSP_TCP=\"true\"/></trt:Capabilities>",
            2 * MAX_VIEWS
        ),
        Service::Ptz => xml!(
            "<tptz:Capabilities EFlip=\"false\" Reverse=\"false\" GetCompatibleConfigurations=\"true\" \
             MoveStatus=\"true\" StatusPosition=\"true\"/>"
        ),
        Service::Events | Service::Notification => xml!(
            "<tev:Capabilities WSSubscriptionPolicySupport=\"false\" WSPullPointSupport=\"true\" \
             WSPausableSubscriptionManagerInterfaceSupport=\"false\" MaxNotificationProducers=\"0\" MaxPullPoints=\"{}\"/>",
            MAX_PULL_POINTS
        ),
    }
}

/// Describes one interface, with the address that the client has reached and the endpoint's own MAC address.
pub fn network_interfaces(context: &CallContext) -> Answer {
    let address = context.addresses.local.ip();
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let interface = interfaces.iter().find(|interface| interface.ip() == address);
    let prefix_length = match (interface.map(|interface| &interface.addr), address) {
        (Some(if_addrs::IfAddr::V4(known)), _) => u32::from(known.prefixlen),
        (Some(if_addrs::IfAddr::V6(known)), _) => u32::from(known.prefixlen),
        (None, IpAddr::V4(_)) => 32,
        (None, IpAddr::V6(_)) => 128,
    };
    let manual = xml!(
        "<tt:Manual><tt:Address>{}</tt:Address><tt:PrefixLength>{}</tt:PrefixLength></tt:Manual>",
        address.to_string(),
        prefix_length
    );
    let (family, configuration) = match address {
        IpAddr::V4(_) => ("IPv4", xml!("{}<tt:DHCP>false</tt:DHCP>", manual)),
        IpAddr::V6(_) => ("IPv6", xml!("<tt:DHCP>Off</tt:DHCP>{}", manual)),
    };
    Ok(xml!(
        "<tds:NetworkInterfaces token=\"{0}\"><tt:Enabled>true</tt:Enabled>\
         <tt:Info><tt:Name>{0}</tt:Name><tt:HwAddress>{1}</tt:HwAddress></tt:Info>\
         <tt:{2}><tt:Enabled>true</tt:Enabled><tt:Config>{3}</tt:Config></tt:{2}></tds:NetworkInterfaces>",
        interface.map_or("net0", |interface| &interface.name),
        context.endpoint.identity().mac(),
        family,
        configuration
    ))
}

pub fn network_protocols(context: &CallContext) -> Answer {
    let protocol = |(name, port): (&str, Option<u16>)| {
        Some(xml!(
            "<tds:NetworkProtocols><tt:Name>{}</tt:Name><tt:Enabled>true</tt:Enabled><tt:Port>{}</tt:Port></tds:NetworkProtocols>",
            name,
            port?
        ))
    };
    let addresses = &context.addresses;
    let ports = [("HTTP", Some(addresses.local.port())), ("RTSP", addresses.rtsp_server.map(|address| address.port()))];
    Ok(ports.into_iter().filter_map(protocol).collect())
}

pub fn hostname(context: &CallContext) -> Answer {
    Ok(xml!(
        "<tds:HostnameInformation><tt:FromDHCP>false</tt:FromDHCP><tt:Name>{}</tt:Name></tds:HostnameInformation>",
        context.endpoint.name()
    ))
}

pub fn scopes(context: &CallContext) -> Answer {
    let scope =
        |uri| xml!("<tds:Scopes><tt:ScopeDef>Fixed</tt:ScopeDef><tt:ScopeItem>{}</tt:ScopeItem></tds:Scopes>", uri);
    Ok(context.endpoint.scopes().into_iter().map(scope).collect())
}

pub fn discovery_mode(context: &CallContext) -> Answer {
    let mode = if context.endpoint.is_discoverable { "Discoverable" } else { "NonDiscoverable" };
    Ok(xml!("<tds:DiscoveryMode>{}</tds:DiscoveryMode>", mode))
}

pub fn endpoint_reference(context: &CallContext) -> Answer {
    Ok(xml!("<tds:GUID>{}</tds:GUID>", context.endpoint.identity().urn()))
}
