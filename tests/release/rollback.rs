//! An upgrade can be rolled back, so efc3bff must open what the current binary stores.
//!
//! That release sets a whole state file aside if a view has one unknown key. New data must therefore go under
//! new top-level keys, or in new files.

use serde_json::{Value, json};

use crate::lists::{fixture_text, includes, parse_toml};
use crate::program::{Program, install_settings, with_inputs};
use crate::recording::{Format, LARGE_LIMIT, Recording};
use crate::rig::Rig;
use crate::steering::{assert_steered, rename_hall, send, serve, set_aside, steer};
use crate::{outside, reading_rules};

/// Returns a folder with a state file from the current binary. The view `hall` is renamed to the given name.
fn steered(hall: &str) -> Rig {
    let rig = with_inputs();
    let served = serve(&Program::Current, &rig);
    steer(&served);
    if hall != "hall" {
        rename_hall(&served, &rig);
    }
    rig
}

/// Returns a folder with an edited copy of the fixtures' state file.
fn edited(edit: impl FnOnce(&mut Value)) -> Rig {
    let (rig, mut state) = (with_inputs(), serde_json::from_str(&fixture_text("state.json")).unwrap());
    edit(&mut state);
    rig.write("state.json", state.to_string());
    rig
}

fn with_unknown_key_in_a_view() -> Rig {
    edited(|state| state["views"][0]["current"]["planted"] = json!(1))
}

fn with_unknown_top_level_key() -> Rig {
    edited(|state| state["planted"] = json!([{"name": "door"}]))
}

fn formats() -> impl Iterator<Item = Format> {
    [Format::Jpeg].into_iter().chain(outside::ffmpeg().map(|_| Format::Mp4))
}

#[test]
fn our_state_file_follows_the_release_s_rules() {
    for hall in ["hall", "lobby"] {
        reading_rules::state_file(&steered(hall).read("state.json")).unwrap();
    }
}

#[test]
fn a_live_set_up_and_a_ground_view_follow_the_release_s_rules() {
    let rig = with_inputs();
    let served = serve(&Program::Current, &rig);
    send(&served, "PATCH /api/setup", r#"{"lens": "equisolid,fov=170", "mount": "ceiling,yaw=5,height=3"}"#);
    send(&served, "POST /api/views", r#"{"name": "plan", "projection": "ground", "extent": 4, "size": "16x16"}"#);
    send(&served, "PUT /api/views/plan/presets/there", "");
    drop(served);
    reading_rules::state_file(&rig.read("state.json")).unwrap();
    if let Some(released) = Program::released() {
        includes(&serve(&released, &rig).get("/api/views/plan").json(), &json!({"presets": ["there"]})).unwrap();
    }
}

#[test]
fn our_fullest_state_file_follows_the_release_s_rules() {
    let rig = with_inputs();
    let served = serve(&Program::Current, &rig);
    // Both loops go past the release's limits, unless the current binary refuses first.
    let add_preset =
        |index: &u32| served.request("PUT", &format!("/api/views/door/presets/{index}"), &[], "").status == 200;
    let add_view = |_: &u32| served.request("POST", "/api/views", &[], r#"{"size": "16x16"}"#).status == 201;
    let (presets, views) = ((0..257).take_while(add_preset).count(), (0..65).take_while(add_view).count());
    assert!(presets >= 256 && views >= 61, "a limit has shrunk: {presets} presets, and {views} more views");
    reading_rules::state_file(&rig.read("state.json")).unwrap();
}

#[test]
fn our_journal_follows_the_release_s_rules() {
    for mut recording in formats().map(Recording::new) {
        recording.record(&Program::Current, 4, LARGE_LIMIT);
        reading_rules::journal(&recording).unwrap();
        assert!(recording.record(&Program::Current, 2, recording.bytes_of_newest(4)) > 0);
        reading_rules::journal(&recording).unwrap();
    }
}

#[test]
fn the_rules_refuse_a_state_file_that_the_release_would_not_open() {
    let verdict = |rig: Rig| reading_rules::state_file(&rig.read("state.json"));
    assert_eq!(verdict(with_unknown_top_level_key()), Ok(()));
    let presets: Value = (0..257).map(|index| (index.to_string(), json!({"yaw": 0}))).collect();
    for (rig, words) in [
        (with_unknown_key_in_a_view(), "`planted`"),
        (edited(|state| state["version"] = json!(2)), "version 2"),
        (edited(|state| state["views"][0]["current"]["projection"] = json!("planted")), "`projection`"),
        (edited(|state| state["views"][0]["presets"]["step"]["planted"] = json!(1)), "`planted`"),
        (edited(|state| state["views"][0]["presets"] = presets), "257 presets"),
        (edited(|state| state["views"] = json!(vec![json!({"name": "a"}); 129])), "129 views"),
    ] {
        let why = verdict(rig).unwrap_err();
        assert!(why.contains(words), "{why}");
    }
}

#[test]
fn the_rules_refuse_a_journal_that_the_release_would_not_open() {
    let recording = Recording::from_fixture();
    assert_eq!(reading_rules::journal(&recording), Ok(()));
    let path = reading_rules::journal_path(&recording);
    let text = String::from_utf8(recording.rig.read(&path)).unwrap();
    for (old, new, words) in [
        ("journal 1", "journal 2", "first line"),
        ("\"wall\"", "\"time\"", "listed"),
        ("\"head\":", "\"head\":1,\"was\":", "hash"),
    ] {
        recording.rig.write(&path, text.replacen(old, new, 1));
        let why = reading_rules::journal(&recording).unwrap_err();
        assert!(why.contains(words), "{why}");
    }
}

#[test]
fn the_release_minds_an_unknown_key_in_a_view_but_not_at_the_top() {
    let Some(released) = Program::released() else { return };
    let rig = with_unknown_key_in_a_view();
    let views = serve(&released, &rig).get("/api/views").json();
    includes(&views, &json!([{"name": "door", "presets": []}, {"name": "hall"}, {"name": "desk"}])).unwrap();
    assert_eq!(set_aside(&rig), ["state.json.aside-1"]);

    let rig = with_unknown_top_level_key();
    assert_steered(&serve(&released, &rig), &rig, "hall");
}

#[test]
fn the_state_file_survives_a_rollback_and_the_next_upgrade() {
    let Some(released) = Program::released() else { return };
    for hall in ["hall", "lobby"] {
        let rig = steered(hall);
        let served = serve(&released, &rig);
        assert_steered(&served, &rig, hall);
        send(&served, "POST /api/views", r#"{"name": "later", "yaw": 12, "size": "16x16", "color": "1 - r"}"#);
        send(&served, "PUT /api/views/later/presets/there", "");
        drop(served);

        let served = serve(&Program::Current, &rig);
        let later = json!({"yaw": 12, "color": "1 - r", "presets": ["there"]});
        includes(&served.get("/api/views/later").json(), &later).unwrap();
        send(&served, "DELETE /api/views/later", "");
        assert_steered(&served, &rig, hall);
    }
}

#[test]
fn the_journal_survives_a_rollback_and_the_next_upgrade() {
    let Some(released) = Program::released() else { return };
    for mut recording in formats().map(Recording::new) {
        recording.record(&Program::Current, 6, LARGE_LIMIT);
        assert_eq!(recording.record(&released, 2, LARGE_LIMIT), 0);
        let deleted = recording.record(&released, 2, recording.bytes_of_newest(8));
        assert!((1..6).contains(&deleted), "the release deleted {deleted} of our 6 files");

        // This limit deletes the rest of the current binary's files, and then some of the release's.
        let ours = 6 - deleted;
        assert!(recording.record(&Program::Current, 1, recording.bytes_of_newest(3)) > ours);
    }
}

#[test]
fn the_release_loads_the_text_of_check() {
    let Some(released) = Program::released() else { return };
    let rig = with_inputs();
    install_settings(&rig);
    for arguments in ["check", "check -c settings.toml"] {
        rig.write("printed.toml", Program::Current.stdout(&rig, arguments));
        let [loaded, own] = ["check -c printed.toml", arguments].map(|arguments| released.stdout(&rig, arguments));
        assert_eq!(parse_toml(&loaded).unwrap(), parse_toml(&own).unwrap());

        rig.write("printed-again.toml", &loaded);
        let again = Program::Current.stdout(&rig, "check -c printed-again.toml");
        includes(&parse_toml(&again).unwrap(), &parse_toml(&loaded).unwrap()).unwrap();
    }
}

#[test]
fn the_text_of_check_has_only_the_release_s_keys() {
    let rig = with_inputs();
    install_settings(&rig);
    // The fixture has every key that the release prints, and the release refuses any other.
    let printed = Program::Current.stdout(&rig, "check -c settings.toml");
    let fixture = String::from_utf8(rig.read("settings.toml")).unwrap();
    assert_eq!(parse_toml(&printed).unwrap(), parse_toml(&fixture).unwrap());
}
