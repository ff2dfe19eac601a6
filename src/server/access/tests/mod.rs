//! Tests which connections the gate admits, evicts and closes.

mod logins;

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::*;
use crate::settings::{Access, Token};

fn access(token: &str, watch_token: &str) -> Access {
    Access { token: Token::new(token).ok(), watch_token: Token::new(watch_token).ok(), ..Access::default() }
}

fn showing(token: &str) -> Credentials {
    Credentials { tokens: vec![token.into()], ..Credentials::default() }
}

fn poll<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

impl Connection {
    /// Authorizes a request that must not wait.
    fn check(self: &Arc<Self>, credentials: Credentials, needed: Role) -> Result<Grant, Denial> {
        let Poll::Ready(outcome) = poll(self.authorize(credentials, needed)) else { panic!("the request waits") };
        outcome
    }
}

/// Acts as the server for one new connection: closes those that the gate evicts, and adds the new one to `open`.
/// Returns whether it was admitted.
fn connect(gate: &Arc<Gate>, host: u8, open: &mut Vec<Arc<Connection>>) -> bool {
    let mut admission = pin!(gate.admit(IpAddr::from([10, 0, 0, host])));
    let mut admitted = poll(&mut admission);
    if admitted.is_pending() {
        open.retain(|connection| poll(connection.must_close()).is_pending());
        admitted = poll(&mut admission);
    }
    let Poll::Ready(connection) = admitted else { panic!("a connection that had shown a token was to give way") };
    connection.map(|connection| open.push(connection)).is_some()
}

fn connected(gate: &Arc<Gate>, host: u8, open: &mut Vec<Arc<Connection>>) -> Arc<Connection> {
    assert!(connect(gate, host, open));
    open.pop().unwrap()
}

#[test]
fn a_new_rule_closes_just_what_it_would_not_have_allowed() {
    let by_name = Credentials { host: Some("proxy.example".into()), ..showing("steer") };
    let uses = [
        (showing("steer"), Role::Steer),
        (showing("steer"), Role::Watch),
        (showing("watch"), Role::Watch),
        (by_name, Role::Watch),
    ];
    for (new, closed) in [
        (access("steer", "watch"), [false, false, false, false]),
        (access("steer", "other"), [false, false, true, false]),
        (access("other", "steer"), [true, false, true, false]),
        (access("other", "watch"), [true, true, false, true]),
        (access("", ""), [false, false, false, true]),
    ] {
        let gate = Gate::with_limit(access("steer", "watch"), 8);
        let open = uses.clone().map(|(credentials, needed)| {
            let connection = connected(&gate, 1, &mut Vec::new());
            (connection.check(credentials, needed).unwrap(), connection)
        });
        let between_requests = connected(&gate, 1, &mut Vec::new());
        drop(between_requests.check(showing("watch"), Role::Watch));
        assert_eq!(gate.set_access(new), closed.iter().filter(|is_closed| **is_closed).count());
        assert_eq!(open.map(|(_, connection)| poll(connection.must_close()).is_ready()), closed);
        assert!(poll(between_requests.must_close()).is_pending());
    }
}

#[test]
fn a_flood_displaces_neither_a_token_nor_another_host() {
    let (gate, mut flood) = (Gate::with_limit(access("steer", ""), 8), Vec::new());
    let [holder, slow] = [1, 2].map(|host| connected(&gate, host, &mut flood));
    drop(holder.check(showing("steer"), Role::Watch).unwrap());
    for _ in 0..100 {
        assert!(connect(&gate, 1, &mut flood));
        assert_eq!(flood.last().unwrap().check(showing("wrong"), Role::Watch).err(), Some(Denial::NoValidToken));
    }
    assert_eq!((gate.connections(), gate.rejected_count()), (8, 94));
    assert!(poll(holder.must_close()).is_pending() && poll(slow.must_close()).is_pending());
}

#[test]
fn tokens_keep_their_places_only_while_they_are_valid() {
    let (gate, mut open) = (Gate::with_limit(access("old", ""), 4), Vec::new());
    for _ in 0..4 {
        assert!(connect(&gate, 1, &mut open));
        drop(open.last().unwrap().check(showing("old"), Role::Watch).unwrap());
    }
    assert!(!connect(&gate, 2, &mut open));
    gate.set_access(access("new", ""));
    assert!(connect(&gate, 2, &mut open));
}

#[test]
fn further_sockets_take_the_room_of_streams() {
    let gate = Gate::with_limit(Access::default(), 4);
    let [first, second] =
        [(); 2].map(|()| connected(&gate, 1, &mut Vec::new()).check(Credentials::default(), Role::Watch).unwrap());
    let sockets = first.start_stream().map(|()| first.reserve_sockets(2).unwrap());
    assert!(second.start_stream().is_err() && gate.connections() == 2);
    drop(sockets);
    assert!(second.start_stream().is_ok() && second.reserve_sockets(2).is_none());
}

#[test]
fn with_no_token_set_streams_stay_and_leave_room() {
    let (gate, mut idle) = (Gate::with_limit(Access::default(), 4), Vec::new());
    let stream = || {
        let grant = connected(&gate, 1, &mut Vec::new()).check(Credentials::default(), Role::Watch).unwrap();
        grant.start_stream().map(|()| grant)
    };
    let streams = [(); 3].map(|()| stream().unwrap());
    assert!(stream().is_err());
    assert!((0..10).all(|_| connect(&gate, 1, &mut idle)));
    assert_eq!(gate.streams(), 3);
    drop(streams);
    assert_eq!((gate.streams(), gate.connections()), (0, 1));
}
