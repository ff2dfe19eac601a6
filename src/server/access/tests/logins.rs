//! Tests Digest logins against the `http-auth` crate's client, and the slowing of failed logins on a paused clock.

use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, advance};

use super::*;
use crate::base::url::Login;
use crate::server::access::digest::{MAX_USED_RESPONSES, NONCE_LIFETIME};
use crate::server::access::rule::{Secret, check_access};
use crate::server::access::throttle::{FREE_FAILURES, MAX_ADDRESSES, MAX_LOGIN_WAIT, Throttle};

const GET: DigestScope = DigestScope::Http { method: "GET", target: "/a?b=%20" };
const PLAY: DigestScope = DigestScope::Rtsp { method: "PLAY" };

fn login(password: &str, challenge: &str) -> Login {
    Login::new(format!("any \"one\":{password}").into(), challenge).unwrap()
}

fn read(gate: &Gate, header: &str, scope: DigestScope) -> Credentials {
    let mut credentials = Credentials::default();
    credentials.add_authorization(header.as_bytes(), &gate.digest, scope);
    credentials
}

fn role(gate: &Gate, header: &str, scope: DigestScope) -> Result<Role, Denial> {
    check_access(&access("steer", "watch"), &read(gate, header, scope), Role::Watch)
}

async fn attempt(gate: Arc<Gate>, address: &str, credentials: Credentials) -> Result<Role, Denial> {
    let connection = gate.admit(address.parse().unwrap()).await.unwrap();
    connection.authorize(credentials, Role::Watch).await.map(|grant| grant.role)
}

async fn use_up_free_failures(gate: &Arc<Gate>, address: &str) {
    for guess in 0..FREE_FAILURES {
        assert_eq!(attempt(gate.clone(), address, showing(&guess.to_string())).await, Err(Denial::NoValidToken));
    }
}

#[tokio::test(start_paused = true)]
async fn a_digest_proves_either_token_with_and_without_qop_until_its_nonce_expires() {
    let gate = Gate::with_limit(access("steer", "watch"), 8);
    for challenge in [gate.digest.http_challenge(false), gate.digest.rtsp_challenge(true)] {
        for (password, expected) in
            [("steer", Ok(Role::Steer)), ("watch", Ok(Role::Watch)), ("other", Err(Denial::NoValidToken))]
        {
            let mut login = login(password, &challenge);
            assert_eq!(role(&gate, &login.authorize("GET", "/a?b=%20").unwrap(), GET), expected);
            let header = login.authorize("PLAY", "rtsp://camera/door").unwrap();
            assert_eq!([(); 2].map(|()| role(&gate, &header, PLAY)), [expected; 2]);
            assert_eq!(role(&gate, &header, DigestScope::Rtsp { method: "SETUP" }), Err(Denial::NoValidToken));
        }
    }
    let header = login("steer", &gate.digest.rtsp_challenge(false)).authorize("PLAY", "*").unwrap();
    assert_eq!(role(&Gate::with_limit(Access::default(), 8), &header, PLAY), Err(Denial::StaleNonce));
    advance(NONCE_LIFETIME + Duration::from_secs(1)).await;
    assert_eq!(role(&gate, &header, PLAY), Err(Denial::StaleNonce));
}

#[test]
fn over_http_a_digest_works_once_and_only_for_its_own_target() {
    let gate = Gate::with_limit(access("steer", "watch"), 8);
    let mut client = login("steer", &gate.digest.http_challenge(false));
    assert_eq!(role(&gate, &client.authorize("GET", "/other").unwrap(), GET), Err(Denial::NoValidToken));
    let first = client.authorize("GET", "http://camera:80/a?b=%20").unwrap();
    let [original, racing_copy] = [(); 2].map(|()| read(&gate, &first, GET));
    let connection = connected(&gate, 1, &mut Vec::new());
    let _grant = connection.check(original, Role::Steer).unwrap();
    assert_eq!(connection.check(racing_copy, Role::Steer).err(), Some(Denial::NoValidToken));
    assert_eq!(role(&gate, &first, GET), Err(Denial::StaleNonce));
    assert_eq!([access("steer", "new"), access("new", "steer")].map(|new| gate.set_access(new)), [0, 1]);

    // A response that has been forgotten must not work again.
    for _ in 0..MAX_USED_RESPONSES {
        let header = login("steer", &gate.digest.http_challenge(false)).authorize("GET", "/a?b=%20").unwrap();
        assert_eq!(role(&gate, &header, GET), Ok(Role::Steer));
    }
    assert_eq!(role(&gate, &first, GET), Err(Denial::StaleNonce));
}

#[tokio::test(start_paused = true)]
async fn parallel_guesses_are_checked_once_a_second_and_the_rest_are_refused() {
    let (gate, start, mut guesses) = (Gate::with_limit(access("steer", ""), 200), Instant::now(), JoinSet::new());
    for guess in 0..100 {
        let gate = gate.clone();
        guesses.spawn(async move { attempt(gate, &format!("fd00::{guess}"), showing(&guess.to_string())).await });
    }
    let outcomes = guesses.join_all().await;
    let count = |denial| outcomes.iter().filter(|outcome| **outcome == Err(denial)).count() as u64;
    assert!((14..=15).contains(&count(Denial::NoValidToken)) && gate.failed_logins() == count(Denial::NoValidToken));
    assert_eq!(count(Denial::NoValidToken) + count(Denial::TooManyFailures), 100);
    assert_eq!(start.elapsed().as_secs(), MAX_LOGIN_WAIT.as_secs());
}

#[tokio::test(start_paused = true)]
async fn only_guesses_from_the_failing_address_wait() {
    let (gate, start) = (Gate::with_limit(access("steer", "watch"), 8), Instant::now());
    let watcher = connected(&gate, 1, &mut Vec::new());
    drop(watcher.check(showing("watch"), Role::Watch).unwrap());
    use_up_free_failures(&gate, "::ffff:10.0.0.1").await;
    let stale = Credentials { has_stale_nonce: true, ..Credentials::default() };
    for (address, credentials, expected) in [
        ("10.0.0.2", showing("steer"), Ok(Role::Steer)),
        ("10.0.0.1", Credentials::default(), Err(Denial::NoValidToken)),
        ("10.0.0.1", stale, Err(Denial::StaleNonce)),
        ("10.0.0.1", showing("9"), Err(Denial::NoValidToken)),
    ] {
        assert_eq!(attempt(gate.clone(), address, credentials).await, expected);
    }
    assert!(watcher.check(showing("watch"), Role::Watch).is_ok());
    assert_eq!((start.elapsed(), gate.failed_logins()), (Duration::ZERO, FREE_FAILURES.into()));

    // A guess cannot hide before a valid token, and the right token waits like a wrong one.
    let hidden = Credentials { tokens: vec!["guess".into(), "watch".into()], ..Credentials::default() };
    assert!(watcher.authorize(hidden, Role::Watch).await.is_ok());
    assert_eq!(start.elapsed().as_secs(), 1);
    assert!(watcher.authorize(showing("steer"), Role::Steer).await.is_ok());
    assert_eq!(start.elapsed().as_secs(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_addresses_displaces_those_with_the_fewest_failures() {
    let (mut throttle, guesser) = (Throttle::default(), IpAddr::from([10, 0, 0, 1]));
    (0..FREE_FAILURES).for_each(|guess| _ = throttle.count_failure(guesser, Secret::Token(&guess.to_be_bytes())));
    let flood = || (0..MAX_ADDRESSES as u32 + 9).map(|index| IpAddr::from(index.to_be_bytes()));
    flood().for_each(|address| _ = throttle.count_failure(address, Secret::Token(b"a")));
    let remembered = flood().filter(|address| throttle.is_known_wrong(*address, Secret::Token(b"a"))).count();
    assert_eq!((remembered, throttle.delay(guesser)), (MAX_ADDRESSES - 1, Duration::from_secs(1)));
}
