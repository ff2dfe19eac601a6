//! Lists every operation, with who may call it and what answers it.

use super::context::{Answer, CallContext};
use super::events::{self, Subscriptions};
use super::soap::Service;
use super::xml::Xml;
use super::{device, media, ptz, ptz_configuration};

/// What an operation needs of its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    /// Even a wrong login is let through, since a client needs this camera's time to make a right one.
    Clock,
    /// No login is needed, as ONVIF asks, but a wrong one is refused.
    Public,
    Watch,
    Steer,
    /// This is `Steer` for an operation that waits for the disk.
    Store,
}

#[derive(Clone, Copy)]
pub enum Handler {
    Plain(fn(&CallContext) -> Answer),
    /// The second argument names the subscription that the request was sent to.
    Subscription(fn(&Subscriptions, &str, &CallContext) -> Answer),
    /// `PullMessages` is the one operation that waits for something to happen.
    Pull,
}

/// Returns `None` for an operation that is not offered.
pub fn find(service: Service, name: &str) -> Option<(Permission, Handler)> {
    use Handler::{Plain, Pull, Subscription};
    use Permission::{Clock, Public, Steer, Store, Watch};
    use Service::{Device, Events, Media, Notification, Ptz};
    Some(match (service, name) {
        (Device, "GetSystemDateAndTime") => (Clock, Plain(device::date_and_time)),
        (Device, "GetCapabilities") => (Public, Plain(device::capabilities)),
        (Device, "GetServices") => (Public, Plain(device::services)),
        (Device, "GetServiceCapabilities") => (Public, Plain(|context| Ok(device::capabilities_of(Device, context)))),
        (Device, "GetEndpointReference") => (Public, Plain(device::endpoint_reference)),
        (Device, "GetDeviceInformation") => (Watch, Plain(device::information)),
        (Device, "GetNetworkInterfaces") => (Watch, Plain(device::network_interfaces)),
        (Device, "GetNetworkProtocols") => (Watch, Plain(device::network_protocols)),
        // ONVIF needs no login for this one, but the answer names the machine and the view.
        (Device, "GetHostname") => (Watch, Plain(device::hostname)),
        (Device, "GetScopes") => (Watch, Plain(device::scopes)),
        (Device, "GetDiscoveryMode") => (Watch, Plain(device::discovery_mode)),

        (Media, "GetServiceCapabilities") => (Public, Plain(|context| Ok(device::capabilities_of(Media, context)))),
        (Media, "GetProfiles") => (Watch, Plain(media::profiles)),
        (Media, "GetProfile") => (Watch, Plain(media::profile)),
        (Media, "GetVideoSources") => (Watch, Plain(media::video_sources)),
        (Media, "GetVideoSourceConfigurations") => (Watch, Plain(media::video_source_configurations)),
        (Media, "GetVideoSourceConfiguration") => (Watch, Plain(media::video_source_configuration)),
        (Media, "GetVideoEncoderConfigurations") => (Watch, Plain(media::video_encoder_configurations)),
        (Media, "GetVideoEncoderConfiguration") => (Watch, Plain(media::video_encoder_configuration)),
        (Media, "GetVideoEncoderConfigurationOptions") => (Watch, Plain(media::video_encoder_options)),
        (Media, "GetAudioSources") => (Watch, Plain(media::audio_sources)),
        (Media, "GetAudioSourceConfigurations") => (Watch, Plain(media::audio_source_configurations)),
        (Media, "GetAudioEncoderConfigurations") => (Watch, Plain(media::audio_encoder_configurations)),
        // There are none of these, and some recorders give up at a fault.
        (Media, "GetAudioOutputs" | "GetMetadataConfigurations") => (Watch, Plain(|_| Ok(Xml::default()))),
        (Media, "GetStreamUri") => (Watch, Plain(media::stream_uri)),
        (Media, "GetSnapshotUri") => (Watch, Plain(media::snapshot_uri)),
        (Media, "SetSynchronizationPoint") => (Steer, Plain(media::synchronize)),

        (Ptz, "GetServiceCapabilities") => (Public, Plain(|context| Ok(device::capabilities_of(Ptz, context)))),
        (Ptz, "GetNodes") => (Watch, Plain(ptz_configuration::nodes)),
        (Ptz, "GetNode") => (Watch, Plain(ptz_configuration::node)),
        (Ptz, "GetConfigurations") => (Watch, Plain(ptz_configuration::all)),
        (Ptz, "GetConfiguration") => (Watch, Plain(ptz_configuration::one)),
        (Ptz, "GetCompatibleConfigurations") => (Watch, Plain(ptz_configuration::compatible)),
        (Ptz, "GetConfigurationOptions") => (Watch, Plain(ptz_configuration::options)),
        (Ptz, "GetStatus") => (Watch, Plain(ptz::status)),
        (Ptz, "GetPresets") => (Watch, Plain(ptz::presets)),
        (Ptz, "AbsoluteMove") => (Steer, Plain(ptz::absolute_move)),
        (Ptz, "RelativeMove") => (Steer, Plain(ptz::relative_move)),
        (Ptz, "ContinuousMove") => (Steer, Plain(ptz::continuous_move)),
        (Ptz, "Stop") => (Steer, Plain(ptz::stop)),
        (Ptz, "GotoPreset") => (Steer, Plain(ptz::go_to_preset)),
        (Ptz, "GotoHomePosition") => (Steer, Plain(ptz::go_home)),
        (Ptz, "SetPreset") => (Store, Plain(ptz::set_preset)),
        (Ptz, "RemovePreset") => (Store, Plain(ptz::remove_preset)),
        (Ptz, "SetHomePosition") => (Store, Plain(ptz::set_home)),

        (Events, "GetServiceCapabilities") => (Public, Plain(|context| Ok(device::capabilities_of(Events, context)))),
        (Events, "GetEventProperties") => (Watch, Plain(|_| Ok(events::properties()))),
        (Events, "CreatePullPointSubscription") => (Watch, Subscription(|all, _, context| all.create(context))),
        (Events, "PullMessages") => (Watch, Pull),
        (Events, "SetSynchronizationPoint") => (Watch, Subscription(Subscriptions::synchronize)),
        (Notification, "Renew") => (Watch, Subscription(Subscriptions::renew)),
        (Notification, "Unsubscribe") => (Watch, Subscription(Subscriptions::unsubscribe)),
        _ => return None,
    })
}
