//! The binary, driven as a user drives it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod accept;
mod access;
mod calibrate;
mod calibrate_lines;
mod camera;
mod camera_keys;
mod clips;
mod doctor;
mod doctor_software;
mod dual;
mod flow;
mod formulas;
mod geometry;
mod gpu_video;
mod health;
mod http;
mod inputs;
mod inputs_network;
mod isolation;
mod labels;
mod lens;
mod levels;
mod library;
mod limits;
mod locate;
mod masks;
#[allow(dead_code, reason = "shared with the unit tests, which use the rest")]
#[path = "../../src/testing/outside.rs"]
mod outside;
mod photos;
mod recording;
mod reload;
mod retention;
mod rig;
mod rtsp;
mod rtsp_camera;
mod rtsp_server;
mod secrets;
mod served;
mod settings;
mod setup;
mod signals;
mod slow_clients;
mod steering;
mod supervision;
mod video_cameras;
mod video_files;
mod video_jetson;
mod video_nvdec;
mod video_sound;
mod video_stream;
mod xavier;
