//! TCP socket options that not every operating system has.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io;
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::time::Duration;

use rustix::ioctl::{Getter, Opcode, ioctl};
use socket2::Socket;

/// This request from `linux/sockios.h` reads the number of bytes that a socket has not yet sent.
const SIOCOUTQNSD: Opcode = 0x894b;

/// Lets a listener take its port while the last run's connections linger, but never while another listens on it.
pub fn prepare_listener(socket: &Socket) -> io::Result<()> {
    socket.set_reuse_address(true)
}

/// Makes the connection fail once sent data has gone unacknowledged for `timeout` (`TCP_USER_TIMEOUT`).
pub fn set_ack_timeout(socket: &TcpStream, timeout: Duration) -> io::Result<()> {
    socket2::SockRef::from(socket).set_tcp_user_timeout(Some(timeout))
}

/// Makes writes wait while more than `bytes` are unsent. Where the kernel lacks that option, it gets a small buffer.
pub fn limit_unsent_bytes(socket: &Socket, bytes: u32) {
    let _ = socket.set_tcp_notsent_lowat(bytes).or_else(|_| socket.set_send_buffer_size(2 * bytes as usize));
}

/// Returns how many written bytes the kernel has not yet sent, or 0 if it cannot tell. Bytes that are on their way
/// and not yet acknowledged do not count.
pub fn unsent_bytes(socket: &Socket) -> usize {
    // SAFETY: this request writes one `int`, and changes nothing else.
    unsafe { ioctl(socket, Getter::<SIOCOUTQNSD, c_int>::new()) }.map_or(0, |bytes| bytes as usize)
}

/// Returns how many more bytes the peer last said that it could buffer. Linux tells that from version 5.4 on.
pub fn peer_window(socket: &Socket) -> Option<u32> {
    // `struct tcp_info` in `linux/tcp.h` only ever grows, and `tcpi_snd_wnd` is its 58th word.
    let mut info = [0_u32; 58];
    let mut len = size_of_val(&info) as libc::socklen_t;
    // SAFETY: the call writes at most `len` bytes to `info`, and their number to `len`.
    let status = unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, info.as_mut_ptr().cast(), &mut len)
    };
    (status == 0 && len as usize == size_of_val(&info)).then_some(info[57])
}
