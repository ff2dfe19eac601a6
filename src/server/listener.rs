//! Binds a TCP address for any protocol, and admits its connections through the gate.

use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::access::{Connection, Gate};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_CONNECTIONS;
use crate::os;

const BIND_RETRY_DELAY: Duration = Duration::from_millis(500);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub struct Listener {
    pub address: SocketAddr,
    /// The flag or key that chooses the address, for messages.
    pub setting: &'static str,
    pub gate: Arc<Gate>,
    /// The response to a client for whom the gate has no place.
    pub refusal: &'static [u8],
}

impl Listener {
    /// Listens in a task of the present runtime, which keeps trying an address that is in use or not there yet.
    /// `on_bound` gets the address with its real port, and is called before this returns if the port is free.
    pub fn spawn(
        self,
        on_bound: impl Fn(SocketAddr) + Send + 'static,
        on_connection: impl Fn(TcpStream, Arc<Connection>) + Send + 'static,
    ) -> Result<JoinHandle<()>> {
        let address = self.address;
        let bind_and_tell = move || -> io::Result<TcpListener> {
            let listener = bind(address)?;
            on_bound(listener.local_addr()?);
            Ok(listener)
        };
        let mut bound = match bind_and_tell() {
            Ok(listener) => Some(listener),
            Err(error) => self.warn_or_fail(&error).map(|()| None)?,
        };
        Ok(tokio::spawn(async move {
            let listener = loop {
                if let Some(listener) = bound {
                    break listener;
                }
                sleep(BIND_RETRY_DELAY).await;
                bound = bind_and_tell().ok();
            };
            self.accept(listener, on_connection).await;
        }))
    }

    /// Warns of an address that may be available later, and fails for any other.
    fn warn_or_fail(&self, error: &io::Error) -> Result<()> {
        let Self { address, setting, .. } = self;
        let fail = |remedy: &str| Err(Error::failed(format!("cannot listen on {address}: {error}; {remedy}")));
        let cause = match error.kind() {
            ErrorKind::AddrInUse => {
                format!("another program has the port; stop that one, or choose another port with {setting}")
            }
            ErrorKind::AddrNotAvailable => "no network interface has that address now".to_owned(),
            ErrorKind::PermissionDenied if !os::IS_WINDOWS => return fail("choose a port above 1023"),
            _ => return fail(&format!("choose another with {setting}")),
        };
        log::warn!("cannot listen on {address} yet, and will keep trying: {cause}");
        Ok(())
    }

    async fn accept(self, listener: TcpListener, on_connection: impl Fn(TcpStream, Arc<Connection>)) {
        let mut failures = 0_u64;
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    match self.gate.admit(peer.ip()).await {
                        Some(connection) => on_connection(stream, connection),
                        None => _ = stream.into_std().and_then(|mut stream| stream.write(self.refusal)),
                    }
                    // In a flood of connections, those that are already open must still be read.
                    tokio::task::yield_now().await;
                }
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                // The usual cause is a lack of file descriptors. The client waits in the backlog meanwhile.
                Err(error) => {
                    failures += 1;
                    if failures.is_power_of_two() {
                        log::warn!("cannot accept a client: {error}; raise the limit on open files");
                    }
                    sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    os::tcp::prepare_listener(&SockRef::from(&socket))?;
    socket.bind(address)?;
    socket.listen(MAX_CONNECTIONS as u32)
}
