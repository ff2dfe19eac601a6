//! The serial number, MAC address and UUID by which recorders tell one camera from another.

use std::net::SocketAddr;
use std::path::Path;

use sha1::{Digest, Sha1};

use crate::os;
use crate::os::root::Root;

/// An identity is derived and not stored, so it needs no disk and survives a reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CameraIdentity([u8; 20]);

impl CameraIdentity {
    pub fn of_machine(root: &Root) -> Self {
        // Boards that were flashed from one image share a machine ID, so a board's own serial number comes first.
        let ids = ["/proc/device-tree/serial-number", "/etc/machine-id"].map(|path| root.text(path));
        // A board without a serial number has only zeros, and an image that has not booted has only a word.
        let machine = ids.into_iter().flatten().find(|id| id.contains(|digit: char| ('1'..='9').contains(&digit)));
        Self([0; 20]).part(&machine.or_else(os::host::name).unwrap_or_default())
    }

    /// Returns the identity of a process on this machine. The path of its state file tells it from the others, so
    /// that its address may change. Without a state file, the address does.
    #[must_use]
    pub fn process(self, state_file: Option<&Path>, address: SocketAddr) -> Self {
        self.part(&state_file.map_or_else(|| address.to_string(), |path| path.display().to_string()))
    }

    pub fn random() -> Self {
        Self(std::array::from_fn(|_| fastrand::u8(..)))
    }

    /// Returns the identity of a part of this one, such as a view with an endpoint of its own.
    #[must_use]
    pub fn part(self, name: &str) -> Self {
        Self(Sha1::new().chain_update(self.0).chain_update(name).finalize().into())
    }

    pub fn serial_number(self) -> String {
        hex::encode_upper(&self.0[..8])
    }

    /// Returns a locally administered unicast address. The board's own would be the same for all its cameras.
    pub fn mac(self) -> String {
        self.0[..5].iter().fold("02".to_owned(), |text, byte| format!("{text}:{byte:02x}"))
    }

    /// Returns a UUID of version 5 (RFC 9562), which is the version for names hashed with SHA-1.
    pub fn urn(self) -> String {
        let mut bytes = self.0;
        (bytes[6], bytes[8]) = (0x50 | bytes[6] & 0x0f, 0x80 | bytes[8] & 0x3f);
        format!("urn:uuid:{}", [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&bytes[group])).join("-"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_identity_never_changes_and_differs_between_boards_processes_and_views() {
        let folder = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            std::fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
            std::fs::write(folder.path().join(path), text).unwrap();
        };
        let identity = |state: Option<&str>, address: &str| {
            CameraIdentity::of_machine(&Root::at(folder.path())).process(state.map(Path::new), address.parse().unwrap())
        };
        write("etc/machine-id", "0123456789abcdef\n");
        let first = identity(Some("/var/lib/warpline/state.json"), "0.0.0.0:8080");
        // Recorders have stored these, so they must be the same in every release.
        assert_eq!(
            (first.mac().as_str(), first.urn().as_str()),
            ("02:3e:e0:ed:c4:76", "urn:uuid:3ee0edc4-764b-54a0-9736-ed4e4c63a5e6")
        );
        assert_eq!(first, identity(Some("/var/lib/warpline/state.json"), "0.0.0.0:80"));
        let mut all = vec![first, first.part("door"), identity(Some("/var/lib/warpline/b.json"), "0.0.0.0:8080")];
        all.extend(["0.0.0.0:8080", "0.0.0.0:8081"].map(|address| identity(None, address)));
        write("proc/device-tree/serial-number", "1421219001234\0");
        all.push(identity(Some("/var/lib/warpline/state.json"), "0.0.0.0:8080"));
        assert_eq!(all.iter().map(|one| one.mac()).collect::<std::collections::HashSet<_>>().len(), 6);
    }
}
