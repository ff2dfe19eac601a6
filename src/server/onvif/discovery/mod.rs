//! Lets recorders find the endpoints by WS-Discovery, over IPv4 multicast on the networks that they listen on.

pub mod messages;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::Arc;
use std::time::{Duration, Instant};

use if_addrs::{IfAddr, Ifv4Addr};
use socket2::{Domain, SockRef, Socket, Type};
use tokio::net::UdpSocket;

use self::messages::{MessageWriter, Search};
use super::endpoint::Endpoint;
use super::time;

const GROUP: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(239, 255, 255, 250), 3702);
/// Cables are plugged in and addresses change, so the interfaces are listed again this often.
const SURVEY_INTERVAL: Duration = Duration::from_secs(2);
/// A reply is larger than its search, whose sender may be forged. So only this many searches are answered in each
/// `SURVEY_INTERVAL`.
const MAX_SEARCHES: usize = 40;
const MAX_DATAGRAM: usize = 8 << 10;

/// Answers WS-Discovery's Probe and Resolve messages. When this future is dropped, each endpoint sends a Bye message.
pub async fn serve(endpoints: Vec<Arc<Endpoint>>) {
    let mut has_warned = false;
    let socket = loop {
        match bind() {
            Ok(socket) => break socket,
            Err(error) if !std::mem::replace(&mut has_warned, true) => log::warn!(
                "recorders cannot discover this camera yet, since UDP port {} cannot be shared: {error}; type its \
                 address into them, or set discovery = false",
                GROUP.port()
            ),
            Err(_) => {}
        }
        tokio::time::sleep(SURVEY_INTERVAL).await;
    };
    let writer = MessageWriter { instance: time::now().as_second() as u32, count: 0 };
    let mut responder = Responder { socket, endpoints, writer, networks: Vec::new(), announced: Vec::new() };
    let mut datagram = vec![0; MAX_DATAGRAM];
    loop {
        responder.survey();
        let (deadline, mut searches) = (Instant::now() + SURVEY_INTERVAL, 0);
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Ok(received) = tokio::time::timeout(left, responder.socket.recv_from(&mut datagram)).await
        {
            if let Ok((len, SocketAddr::V4(sender))) = received
                && let sender = reply_address(sender)
                && searches < MAX_SEARCHES
                && responder.is_near(*sender.ip())
                && let Some(search) = Search::parse(&datagram[..len])
            {
                searches += usize::from(responder.answer(&search, sender));
            }
            // A flood of datagrams must not starve the streams on this thread.
            tokio::task::yield_now().await;
        }
    }
}

/// Returns where the replies to a search go. Multicast over loopback alone has no source address, and Linux takes
/// such a datagram from no other interface.
fn reply_address(sender: SocketAddrV4) -> SocketAddrV4 {
    if sender.ip().is_unspecified() { SocketAddrV4::new(Ipv4Addr::LOCALHOST, sender.port()) } else { sender }
}

/// Opens the port in such a way that other processes can share it, and each get every multicast search.
fn bind() -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, GROUP.port()).into())?;
    UdpSocket::from_std(socket.into())
}

struct Responder {
    socket: UdpSocket,
    endpoints: Vec<Arc<Endpoint>>,
    writer: MessageWriter,
    /// This machine's addresses, each with its network.
    networks: Vec<Ifv4Addr>,
    /// Each endpoint's index, with an address from which it has sent a Hello message.
    announced: Vec<(usize, Ipv4Addr)>,
}

impl Responder {
    /// Joins the group on each network that has an endpoint, and sends a Hello message wherever an endpoint is new.
    fn survey(&mut self) {
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
        self.networks = interfaces
            .filter_map(|one| if let IfAddr::V4(network) = one.addr { Some(network) } else { None })
            .collect();
        let mut announced = Vec::new();
        for (index, endpoint) in self.endpoints.iter().enumerate() {
            for own in self.networks.iter().map(|network| network.ip).filter(|own| listens_on(endpoint, *own)) {
                // Joining again fails harmlessly, and mends the membership of an interface that was made anew.
                let _ = self.socket.join_multicast_v4(*GROUP.ip(), own);
                let is_known = self.announced.contains(&(index, own));
                if is_known || multicast(&self.socket, own, &self.writer.hello(endpoint, own.into())).is_ok() {
                    announced.push((index, own));
                }
            }
        }
        self.announced = announced;
    }

    /// Returns whether an address is on a local or private network. Nobody further away gets an answer.
    fn is_near(&self, sender: Ipv4Addr) -> bool {
        sender.is_private() || sender.is_link_local() || self.networks.iter().any(|network| contains(network, sender))
    }

    /// Sends a reply for each endpoint that is sought and in the sender's reach, and returns whether there was any.
    fn answer(&mut self, search: &Search, sender: SocketAddrV4) -> bool {
        let Ok(IpAddr::V4(routed)) = own_address_towards(sender) else { return false };
        let near = self.networks.iter().filter(|network| contains(network, *sender.ip())).map(|network| network.ip);
        let own: Vec<Ipv4Addr> = [routed].into_iter().chain(near).collect();
        let mut has_answered = false;
        for endpoint in self.endpoints.iter().filter(|endpoint| search.finds(endpoint)) {
            if let Some(address) = own.iter().find(|own| listens_on(endpoint, **own)) {
                let reply = self.writer.reply(search, endpoint, (*address).into());
                // A client repeats its search, since any datagram may be lost, so repeats are answered too. The standard's
                // random wait of up to 0.5 s is left out, because a client may listen for less than that.
                has_answered |= SockRef::from(&self.socket).send_to(reply.as_bytes(), &sender.into()).is_ok();
            }
        }
        has_answered
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        for (index, own) in &self.announced {
            let _ = multicast(&self.socket, *own, &self.writer.bye(&self.endpoints[*index]));
        }
    }
}

fn listens_on(endpoint: &Endpoint, own: Ipv4Addr) -> bool {
    endpoint.bound.get().is_some_and(|bound| bound.ip().is_unspecified() || bound.ip().to_canonical() == own)
}

fn contains(network: &Ifv4Addr, address: Ipv4Addr) -> bool {
    network.ip & network.netmask == address & network.netmask
}

/// Asks the routing table which of our addresses a client would see. Connecting a UDP socket sends nothing.
fn own_address_towards(client: SocketAddrV4) -> io::Result<IpAddr> {
    let socket = std::net::UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    socket.connect(client)?;
    Ok(socket.local_addr()?.ip())
}

fn multicast(socket: &UdpSocket, from: Ipv4Addr, message: &str) -> io::Result<usize> {
    let socket = SockRef::from(socket);
    socket.set_multicast_if_v4(&from)?;
    socket.send_to(message.as_bytes(), &GROUP.into())
}
