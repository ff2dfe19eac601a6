//! Tests of how external inputs are parsed and shown.

use super::*;
use crate::capture::Input;

#[test]
fn specs_are_shown_with_their_keys_and_without_passwords() {
    for (text, shown) in [
        (" RTSP://me:p@s:s/w#rd@cam:554/a,b, Timeout=2", "rtsp://me:***@cam:554/a,b,timeout=2"),
        // Here `ss` can be a host, so it is the one that is contacted and named.
        ("rtsp://me:p@ss/w#rd@cam:554/a,b,timeout=2", "rtsp://me:***@ss/***,timeout=2"),
        ("http://[::1]:80/a b?pwd=x,y=z,fps=2,range=full", "http://[::1]:80/a%20b?pwd=***,fps=2,range=full"),
        ("csi://1,fps=30,size=640x480", "csi://1,size=640x480,fps=30"),
        ("gst:a user-pw=x ! video/x-raw,width=8,live=no", "gst:a user-pw=*** ! video/x-raw,width=8,live=false"),
    ] {
        assert_eq!(Input::parse(text).unwrap().to_string(), shown);
    }
    let input = Input::parse("rtsp://me:hunter2@cam").unwrap();
    assert!(!format!("{input:?}").contains("hunter2"));
}

#[test]
fn mistakes_are_named_and_passwords_are_not() {
    for (text, advice) in [
        ("rstp://me:hunter2@cam/a", "did you mean `rtsp`"),
        ("rtsp:/me:hunter2@cam/a", "write a URL"),
        ("me:hunter2@cam/a", "write a URL"),
        ("rtsp://me:hunter2@cam:99999/a", "port"),
        ("rtsp://me:hunter2/a", "port"),
        ("rtsp://me:hunter2@cam/a,timout=3", "did you mean `timeout`"),
        ("rtsp://me:hunter2@cam/a,timeout=0", "from 0.001"),
        ("gst:rtspsrc user-pw=\"hunter2", "quote"),
        ("gst:--help", "option"),
        ("csi://front", "csi://0"),
        ("csi://0,fps=0.5", "use --fps"),
    ] {
        let message = Input::parse(text).unwrap_err().to_string();
        assert!(message.contains(advice) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_pipeline_is_split_as_a_shell_would() {
    let words = split_pipeline("a b=\"c d\" ! 'e(f), g=$h' ! appsink drop=1").unwrap();
    assert_eq!(words, ["a", "b=\"c d\"", "!", "e(f), g=$h"]);
}
