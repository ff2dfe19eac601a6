//! Reads a request's URI, which names a view, perhaps its sub-stream, and perhaps a track.

use percent_encoding::percent_decode_str;

use super::response::{Outcome, Response, Status};
use crate::base::spec::unknown;
use crate::pipeline::{Scene, Subject};

/// The names of the video track and the sound track in the SDP. No view's name can have this form.
pub const TRACK_CONTROLS: [&str; 2] = ["trackID=0", "trackID=1"];
pub const VIDEO: usize = 0;
pub const SOUND: usize = 1;

pub struct StreamUri<'a> {
    /// The host and the port by which the client knows us, if the URI has them.
    pub authority: Option<&'a str>,
    path: &'a str,
    query: &'a str,
    /// The index of the track that the URI names.
    pub track: Option<usize>,
}

impl<'a> StreamUri<'a> {
    pub fn of(uri: &'a str) -> Self {
        // A client that ignores `Content-Base` appends the track to the URI that it was given, even after a query.
        let (uri, last_track) = split_track(uri);
        let (uri, query) = uri.split_once('?').unwrap_or((uri, ""));
        let (uri, track) = split_track(uri);
        let (authority, path) = match uri.split_once("://") {
            Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
            None => ("", uri.trim_start_matches('*')),
        };
        let authority = authority.rsplit('@').next().filter(|authority| !authority.is_empty());
        Self { authority, path, query, track: track.or(last_track) }
    }

    pub fn token(&self) -> Option<Vec<u8>> {
        let value = self.query.split('&').find_map(|pair| pair.strip_prefix("token="))?;
        (!value.is_empty()).then(|| percent_decode_str(value).collect())
    }

    /// Finds the stream that the path names. An empty path names the first view.
    pub fn subject(&self, scene: &Scene) -> Outcome<Subject> {
        let not_found = |reason: String| Response::refusal(Status::NOT_FOUND, reason);
        let path = percent_decode_str(self.path).decode_utf8_lossy();
        let mut segments = path.split('/').filter(|segment| !segment.is_empty());
        let name = segments.next();
        let Some(view) = name.map_or(scene.views.first(), |name| scene.view(name)) else {
            let names = scene.views.iter().map(|view| view.name.as_str());
            return Err(not_found(unknown("view", name.unwrap_or_default(), names).to_string()));
        };
        let name = view.name.clone();
        match (segments.next(), segments.next()) {
            (None, _) => Ok(Subject::View(name)),
            (Some("sub"), None) if view.sub.is_some() => Ok(Subject::Sub(name)),
            (Some("sub"), None) => Err(not_found(format!("view {name} has no sub-stream; give it sub=640x360"))),
            _ => Err(not_found(format!("nothing is served at this path; try /{name} or /{name}/sub"))),
        }
    }
}

/// Takes a track's name off the end of a URI.
fn split_track(uri: &str) -> (&str, Option<usize>) {
    let (before, last) = uri.trim_end_matches('/').rsplit_once('/').unwrap_or(("", uri));
    match TRACK_CONTROLS.iter().position(|control| control.eq_ignore_ascii_case(last)) {
        Some(track) => (before, Some(track)),
        None => (uri, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_track_and_the_token_are_found_wherever_clients_put_them() {
        for (uri, authority, path, track, token) in [
            ("rtsp://cam:8554", Some("cam:8554"), "", None, None),
            ("rtsp://me:a@b@[::1]:1/door/sub/", Some("[::1]:1"), "door/sub/", None, None),
            ("rtsp://cam/door/trackID=1?a=b&token=x%2By/", Some("cam"), "door", Some(SOUND), Some("x+y/")),
            ("rtsp://cam/door?token=x+y/trackid=0", Some("cam"), "door", Some(VIDEO), Some("x+y")),
            ("rtsp://cam?token=", Some("cam"), "", None, None),
            ("/door/trackID=0/", None, "/door", Some(VIDEO), None),
            ("*", None, "", None, None),
        ] {
            let read = StreamUri::of(uri);
            let found = (read.authority, read.path, read.track, read.token());
            assert_eq!(found, (authority, path, track, token.map(Vec::from)), "{uri}");
        }
    }
}
