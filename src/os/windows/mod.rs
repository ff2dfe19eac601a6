//! The twins of the modules in `unix`, which document each item. What Windows cannot do returns an error.

pub mod clock;
pub mod fork;
pub mod frame_pipe;
pub mod fs;
pub mod heap;
pub mod helper;
pub mod host;
pub mod mounts;
pub mod pipe;
pub mod process;
pub mod signals;
mod status;
pub mod systemd;
pub mod tcp;
pub mod video_node;
