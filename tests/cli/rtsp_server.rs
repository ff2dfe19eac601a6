//! The built-in RTSP server, with real clients.
