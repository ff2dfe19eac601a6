//! The control page: its HTML, CSS and JavaScript, embedded in the binary. The files are static, and reveal
//! nothing about the camera or its settings. `main.js` is the page's entry point.

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Builds the table of files from lines of the form `content type => file names;`.
macro_rules! files {
    ($($kind:expr => $($name:literal)+;)+) => {
        &[$($((concat!("/page/", $name), $kind, include_bytes!($name)),)+)+]
    };
}

/// The URL path, content type and contents of each file under `/page/`.
const FILES: &[(&str, &str, &[u8])] = files! {
    "text/css; charset=utf-8" => "bench.css" "layout.css" "masks.css" "page.css";
    "image/svg+xml" => "icon.svg";
    SCRIPT => "add-view.js" "addresses.js" "aim.js" "api.js" "dom.js" "edits.js" "fields.js" "gestures.js";
    SCRIPT => "height.js" "history.js" "inspector.js" "main.js" "mask-gestures.js" "mask-store.js" "masks.js";
    SCRIPT => "measure.js" "messages.js" "mount.js" "pictures.js" "point-at.js" "polygon.js" "presets.js";
    SCRIPT => "projections.js" "setup-circle.js" "setup-edits.js" "setup-level.js" "setup-lines.js" "setup-mount.js";
    SCRIPT => "setup-text.js" "setup.js" "source.js" "stage.js" "status.js" "store.js" "tiles.js" "viewport.js";
};

/// Returns the content type and contents of the file at a URL path, which is `/` or lies under `/page/`.
pub fn asset(path: &str) -> Option<(&'static str, &'static [u8])> {
    if path == "/" {
        return Some(("text/html; charset=utf-8", include_bytes!("index.html")));
    }
    FILES.iter().find(|(name, ..)| *name == path).map(|&(_, kind, bytes)| (kind, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_that_the_page_names_is_embedded() {
        let text = |path| str::from_utf8(asset(path).unwrap().1).unwrap();
        let linked = text("/").split("\"page/").skip(1).map(|rest| rest.split('"').next());
        let imports = FILES.iter().flat_map(|(path, ..)| text(path).split("from './").skip(1));
        let named: Vec<_> = linked.chain(imports.map(|rest| rest.split('\'').next())).flatten().collect();
        for name in &named {
            assert!(asset(&format!("/page/{name}")).is_some(), "{name} is missing");
        }
        for (path, ..) in FILES {
            assert!(named.contains(&&path["/page/".len()..]), "nothing uses {path}");
        }
        assert_eq!(asset("/page/mod.rs"), None);
    }
}
