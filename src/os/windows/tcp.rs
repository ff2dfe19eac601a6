//! TCP socket options that not every operating system has.

use std::io;
use std::net::TcpStream;
use std::time::Duration;

use socket2::Socket;

/// A lingering connection blocks no listener here, and `SO_REUSEADDR` would let two programs listen on one port.
pub fn prepare_listener(socket: &Socket) -> io::Result<()> {
    // With this, `[::]` takes IPv4 too, as on Linux. It fails harmlessly on an IPv4 socket.
    let _ = socket.set_only_v6(false);
    Ok(())
}

/// Windows lacks `TCP_USER_TIMEOUT`, so its own limit on retransmissions applies.
pub fn set_ack_timeout(_socket: &TcpStream, _timeout: Duration) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Windows has no limit on unsent bytes, so the socket gets a small send buffer.
pub fn limit_unsent_bytes(socket: &Socket, bytes: u32) {
    let _ = socket.set_send_buffer_size(2 * bytes as usize);
}

/// Windows does not tell how many bytes are unsent, so the queue counts as empty.
pub fn unsent_bytes(_socket: &Socket) -> usize {
    0
}

/// The peer's window is not read on Windows.
pub fn peer_window(_socket: &Socket) -> Option<u32> {
    None
}
