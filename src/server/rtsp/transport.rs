//! Reads the ways of delivery that a client offers in its `Transport` header.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// Packets go on the RTSP connection, in these channels for RTP and RTCP if the client names any.
    Tcp(Option<[u8; 2]>),
    /// Packets go to these ports for RTP and RTCP. A `destination` is ignored, so that nobody can aim them at another.
    Udp([u16; 2]),
}

impl Transport {
    /// Reads one offer. Returns `None` for any that we cannot serve, such as multicast or encrypted RTP.
    pub fn parse(offer: &str) -> Option<Self> {
        let offer = offer.to_ascii_lowercase();
        let mut parts = offer.split(';').map(str::trim);
        let protocol = parts.next()?;
        let value = |key: &str| parts.clone().find_map(|part| part.strip_prefix(key)?.trim_start().strip_prefix('='));
        if parts.clone().any(|part| part == "multicast") || value("mode").is_some_and(|mode| !mode.contains("play")) {
            return None;
        }
        let channels = value("interleaved").and_then(pair);
        match (protocol, value("client_port")) {
            ("rtp/avp/tcp", _) => Some(Self::Tcp(channels)),
            ("rtp/avp", None) if channels.is_some() => Some(Self::Tcp(channels)),
            ("rtp/avp" | "rtp/avp/udp", Some(ports)) => pair(ports).filter(|ports| !ports.contains(&0)).map(Self::Udp),
            _ => None,
        }
    }
}

/// Parses `RTP-RTCP`, or one number whose successor is for RTCP.
fn pair<T: FromStr + Copy + Into<u32> + TryFrom<u32>>(text: &str) -> Option<[T; 2]> {
    let mut numbers = text.split('-').map(|number| number.trim().parse::<T>().ok());
    let first = numbers.next()??;
    Some([first, numbers.next().unwrap_or_else(|| T::try_from(first.into() + 1).ok())?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offers_are_read_as_clients_write_them() {
        for (offer, expected) in [
            ("RTP/AVP/TCP;unicast;interleaved=2-3", Some(Transport::Tcp(Some([2, 3])))),
            ("rtp/avp/tcp; interleaved = 4; mode=\"PLAY\"", Some(Transport::Tcp(Some([4, 5])))),
            ("RTP/AVP/TCP;unicast", Some(Transport::Tcp(None))),
            ("RTP/AVP/TCP;interleaved=255", Some(Transport::Tcp(None))),
            ("RTP/AVP;unicast;interleaved=0-1", Some(Transport::Tcp(Some([0, 1])))),
            ("RTP/AVP;unicast;destination=192.0.2.1;client_port=5000-5001", Some(Transport::Udp([5000, 5001]))),
            ("RTP/AVP/UDP;client_port=5000", Some(Transport::Udp([5000, 5001]))),
            ("RTP/AVP;multicast;client_port=5000-5001", None),
            ("RTP/AVP;unicast;client_port=0-1", None),
            ("RTP/AVP;unicast;client_port=65535", None),
            ("RTP/AVP;unicast", None),
            ("RTP/SAVP;unicast;client_port=5000-5001", None),
            ("RTP/AVP/TCP;unicast;mode=record", None),
        ] {
            assert_eq!(Transport::parse(offer), expected, "{offer}");
        }
    }
}
