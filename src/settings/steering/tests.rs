//! Tests of live changes: what survives a restart or a reload, and what a bad disk does to them.

use std::path::Path;
use std::time::Instant;

use super::*;
use crate::optics::view::{Ptz, PtzAxes};
use crate::settings::{self, Layer, Origin};

/// A state file as the first release wrote it.
const VERSION_1: &str = include_str!("../../../tests/seeds/state/version-1.json");

fn settings(file: &Path, views: &[&str], outputs: &[&str]) -> Settings {
    let flags = Layer::new(Origin::Flags).with("view", views.to_vec()).with("output", outputs.to_vec());
    settings::load(None, flags.with("state_file", [file.to_str().unwrap()])).unwrap()
}

fn start(file: &Path, views: &[&str], outputs: &[&str]) -> Steering {
    let settings = settings(file, views, outputs);
    Steering::new(Arc::new(SharedState::new(settings.scene(), None)), &settings)
}

/// Reloads, and waits for the write however slow the disk is, so that the next `start` reads its result.
fn reload(steering: &Steering, settings: Settings) {
    steering.reload(settings);
    let revision = steering.submit(&steering.lock());
    steering.confirm(revision);
}

fn pairs(text: &str) -> Pairs {
    Spec::parse(text).unwrap().into_pairs()
}

fn yaws(steering: &Steering) -> String {
    steering.pipeline.scene.get().views.iter().map(|view| format!("{}={} ", view.name, view.yaw)).collect()
}

#[test]
fn changes_survive_a_restart_until_the_settings_of_that_view_are_edited() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("new/state.json");
    let views = ["name=a", "name=b", "name=c"];
    let steering = start(&file, &views, &[]);
    steering.patch("a", pairs("yaw=0.1"), Duration::ZERO).unwrap();
    steering.save_preset("a", "Front door").unwrap();
    steering.patch("b", pairs("yaw=20"), Duration::ZERO).unwrap();
    steering.remove("c").unwrap();
    assert_eq!(steering.add(pairs("yaw=7")), Ok("view3".to_owned()));
    assert_eq!(yaws(&start(&file, &views, &[])), "a=0.1 b=20 view3=7 ");

    let edited = start(&file, &["name=a,yaw=5", "name=b", "name=c,fov=50"], &[]);
    assert_eq!(yaws(&edited), "a=5 b=20 c=0 view3=7 ");
    // Undoing the edit does not bring the older change back.
    reload(&edited, settings(&file, &views, &[]));
    assert_eq!(yaws(&edited), "a=0 b=20 c=0 view3=7 ");
    edited.go_to_preset("a", "Front door", Duration::ZERO).unwrap();
    assert_eq!(yaws(&edited), "a=0.1 b=20 c=0 view3=7 ");
    edited.reset().unwrap();
    assert_eq!(yaws(&start(&file, &views, &[])), "a=0 b=0 c=0 ");
}

#[test]
fn a_file_of_version_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("state.json");
    std::fs::write(&file, format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"))).unwrap();
    let steering = start(&file, &["name=a"], &[]);
    assert_eq!(yaws(&steering), "a=33 new=0 ");
    steering.go_to_preset("a", "door", Duration::ZERO).unwrap();
    let views = &steering.pipeline.scene.get().views;
    assert_eq!((views[0].yaw, views[0].fov, views[0].sampling.bicubic, views[1].size), (-12.5, 40.0, true, None));
}

#[test]
fn an_edited_file_reads_as_the_one_that_we_wrote() {
    let mut edited = VERSION_1.replacen('1', "\"1.0\"", 1);
    for key in ["version", "views", "name", "configured", "current", "presets", "yaw"].map(|key| format!("\"{key}\"")) {
        assert!(edited.contains(&key), "{key}");
        edited = edited.replace(&key, &key.to_uppercase());
    }
    assert_eq!(saved::parse(edited.as_bytes()).unwrap(), saved::parse(VERSION_1.as_bytes()).unwrap());
}

#[test]
fn a_damaged_or_newer_file_is_set_aside_whole() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("state.json");
    let texts = ["", &VERSION_1[..200], &VERSION_1.replacen('1', "2", 1), &VERSION_1.replace("90.0", "900")];
    for (number, text) in (1..).zip(texts) {
        std::fs::write(&file, text).unwrap();
        assert_eq!(yaws(&start(&file, &["name=a"], &[])), "a=0 ");
        assert_eq!(std::fs::read_to_string(folder.path().join(format!("state.json.aside-{number}"))).unwrap(), text);
    }
}

#[test]
fn a_refused_change_changes_nothing_and_an_unsaved_one_is_reported() {
    let steering = start(Path::new("/proc/none/state.json"), &["name=a", "name=b"], &["a.y4m,view=a"]);
    let patch = |name, text| steering.patch(name, pairs(text), Duration::ZERO);
    assert!(matches!(patch("a", "yaw=1,size=8x8"), Err(ChangeError::Conflict(_))));
    assert!(matches!(steering.remove("a"), Err(ChangeError::Conflict(_))));
    assert!(matches!(patch("b", "yaw=1,size=16000x16000"), Err(ChangeError::Conflict(_))));
    assert!(matches!(steering.add(pairs("name=B")), Err(ChangeError::Conflict(_))));
    assert!(matches!(patch("b", "yaw=1,fov=200"), Err(ChangeError::Invalid(_))));
    assert!(matches!(patch("b", "name=z"), Err(ChangeError::Invalid(_))));
    assert!(matches!(patch("z", "yaw=1"), Err(ChangeError::Missing(_))));
    assert_eq!((yaws(&steering).as_str(), steering.snapshot().unsaved), ("a=0 b=0 ", None));
    assert_eq!(patch("a", "yaw=2,projection=cylindrical"), Ok(()));
    assert!(yaws(&steering) == "a=2 b=0 " && steering.snapshot().unsaved.is_some());
}

fn presets(steering: &Steering) -> String {
    steering
        .snapshot()
        .views
        .iter()
        .map(|(view, presets, _)| format!("{}:{} ", view.name, presets.keys().cloned().collect::<Vec<_>>().join(",")))
        .collect()
}

#[test]
fn what_does_not_fit_the_settings_waits_until_it_does() {
    let views = ["name=view1,yaw=1", "name=b", "name=c"];
    let many: Vec<_> = (0..64).map(|at| format!("name=v{at}")).collect();
    for (other_views, outputs) in [
        // Empty settings get a default view, whose name `view1` clashes with the saved one's.
        (vec![], vec![]),
        (vec!["name=renamed"], vec![]),
        (vec!["name=B", "name=MADE"], vec![]),
        (vec!["name=made,yaw=5"], vec![]),
        (many.iter().map(String::as_str).collect(), vec![]),
        (views.to_vec(), vec!["{view}.jpg"]),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("state.json");
        let steering = start(&file, &views, &[]);
        steering.add(pairs("name=made,yaw=4")).unwrap();
        steering.patch("view1", pairs("yaw=2"), Duration::ZERO).unwrap();
        steering.patch("b", pairs("yaw=3,size=8x8"), Duration::ZERO).unwrap();
        steering.remove("c").unwrap();
        ["view1", "b", "made"].iter().for_each(|name| steering.save_preset(name, "door").unwrap());

        let other = start(&file, &other_views, &outputs);
        let first = other.snapshot().views.remove(0).0.name;
        other.save_preset(&first, "door").unwrap();
        reload(&steering, settings(&folder.path().join("unused"), &other_views, &[]));
        reload(&steering, settings(&file, &views, &[]));
        drop(start(&file, &other_views, &outputs));
        for back in [steering, start(&file, &views, &[])] {
            assert_eq!(yaws(&back), "view1=2 b=3 made=4 ", "{other_views:?}");
            assert_eq!(presets(&back), "view1:door b:door made:door ", "{other_views:?}");
        }
    }
}

#[test]
fn a_view_that_took_a_removed_one_s_place_comes_back_with_the_most_views() {
    let folder = tempfile::tempdir().unwrap();
    let (file, many) = (folder.path().join("state.json"), Vec::from_iter((0..64).map(|at| format!("name=v{at}"))));
    let many: Vec<_> = many.iter().map(String::as_str).collect();
    let steering = start(&file, &many, &[]);
    steering.remove("v0").unwrap();
    steering.add(pairs("name=made")).unwrap();
    assert_eq!(yaws(&start(&file, &many, &[])), yaws(&steering));
}

#[test]
fn only_the_user_deletes_what_waits() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("state.json");
    let steering = start(&file, &["name=a", "name=view2"], &[]);
    steering.save_preset("view2", "door").unwrap();
    reload(&steering, settings(&file, &["name=a"], &[]));
    steering.reset().unwrap();
    assert_eq!(steering.add(Pairs::new()), Ok("view3".to_owned()));
    steering.add(pairs("name=view2")).unwrap();
    assert_eq!(presets(&steering), "a: view3: view2:door ");
    steering.reset().unwrap();
    ["name=view3", "name=view2"].iter().for_each(|view| drop(steering.add(pairs(view))));
    assert_eq!(presets(&steering), "a: view3: view2:door ");
    steering.remove("view2").unwrap();
    assert_eq!(presets(&start(&file, &["name=a", "name=view2"], &[])), "a: view2: view3: ");

    // A view that was copied into the settings now belongs to them.
    reload(&steering, settings(&file, &["name=a", "name=view3"], &[]));
    reload(&steering, settings(&file, &["name=a"], &[]));
    assert_eq!(yaws(&steering), "a=0 ");
}

#[test]
fn a_file_that_came_late_and_a_later_release_s_keys_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("state.json");
    let steering = start(&file, &["name=a"], &[]);
    let later = VERSION_1.replacen('{', r#"{"later": {"Key": [1]},"#, 1);
    std::fs::write(&file, &later).unwrap();
    steering.save_preset("a", "x").unwrap();
    std::fs::rename(folder.path().join("state.json.aside-1"), &file).unwrap();
    assert_eq!(std::fs::read_to_string(&file).unwrap(), later);

    start(&file, &["name=a"], &[]).save_preset("a", "x").unwrap();
    let written: serde_json::Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    assert_eq!((&written["later"]["Key"][0], &written["views"][0]["presets"]["x"]["yaw"]), (&1.into(), &33.0.into()));
}

#[test]
fn a_stalled_disk_holds_up_no_reader_and_gets_the_newest_change_when_it_recovers() {
    let folder = tempfile::tempdir().unwrap();
    let (file, pipe) = (folder.path().join("state.json"), folder.path().join("state.json.new"));
    let views = ["name=a", "name=b"];
    let steering = start(&file, &views, &[]);
    // Opening a named pipe blocks until it has a reader, so a save hangs as it would on a stalled disk.
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let wait_until = |is_done: &dyn Fn() -> bool| {
        let start = Instant::now();
        while !is_done() {
            assert!(start.elapsed() < Duration::from_secs(30));
            std::thread::sleep(Duration::from_millis(5));
        }
    };
    std::thread::scope(|scope| {
        let first = scope.spawn(|| steering.patch("a", pairs("yaw=1"), Duration::ZERO));
        wait_until(&|| steering.snapshot().views[0].0.yaw == 1.0);
        steering.tick();
        let second = scope.spawn(|| steering.patch("b", pairs("yaw=2"), Duration::ZERO));
        wait_until(&|| yaws(&steering) == "a=1 b=2 ");
        steering.reload(settings(&file, &["name=a", "name=b,yaw=3"], &[]));
        assert!(yaws(&steering) == "a=1 b=3 " && !first.is_finished());
        assert_eq!([first, second].map(|patch| patch.join().unwrap()), [Ok(()), Ok(())]);
    });
    assert!(steering.snapshot().unsaved.unwrap().to_string().contains("the disk has not answered"));
    let known_stalled = Instant::now();
    steering.patch("a", pairs("yaw=4"), Duration::ZERO).unwrap();
    assert!(known_stalled.elapsed() < writer::SAVE_TIMEOUT && steering.snapshot().unsaved.is_some());

    // The blocked save gets through to the pipe, and fails to sync it. The newest state is written after it.
    let blocked: serde_json::Value = serde_json::from_slice(&std::fs::read(&pipe).unwrap()).unwrap();
    assert_eq!(blocked["views"][0]["current"]["yaw"], 1.0);
    wait_until(&|| steering.snapshot().unsaved.is_none());
    assert_eq!(yaws(&start(&file, &views, &[])), "a=4 b=0 ");
}

#[test]
fn a_failed_save_is_tried_again() {
    let folder = tempfile::tempdir().unwrap();
    let (file, obstacle) = (folder.path().join("state.json"), folder.path().join("state.json.new"));
    let steering = start(&file, &["name=a"], &[]);
    std::fs::create_dir(&obstacle).unwrap();
    steering.patch("a", pairs("yaw=1"), Duration::ZERO).unwrap();
    assert!(steering.snapshot().unsaved.is_some());
    std::fs::remove_dir(&obstacle).unwrap();
    let failed = Instant::now();
    while steering.snapshot().unsaved.is_some() {
        assert!(failed.elapsed() < Duration::from_secs(30));
        steering.tick();
        std::thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(yaws(&start(&file, &["name=a"], &[])), "a=1 ");
}

fn triangle(name: &str, corner: f64) -> Mask {
    Mask { name: name.to_owned(), points: vec![[0.0, 0.0], [corner, 0.0], [0.0, corner]] }
}

fn start_with_masks(file: &Path, masks: &[Mask]) -> Steering {
    let mut settings = settings(file, &["name=a"], &[]);
    settings.masks = masks.to_vec();
    Steering::new(Arc::new(SharedState::new(settings.scene(), None)), &settings)
}

fn masks_of(steering: &Steering) -> Vec<Mask> {
    steering.pipeline.scene.get().masks.clone()
}

#[test]
fn masks_outlast_a_reset_and_a_lost_state_file_but_follow_an_edit_of_the_settings() {
    let folder = tempfile::tempdir().unwrap();
    let (file, configured) =
        (folder.path().join("state.json"), ["kept", "moved", "gone"].map(|name| triangle(name, 0.1)));
    let steering = start_with_masks(&file, &configured);
    steering.set_mask(triangle("moved", 0.2)).unwrap();
    steering.set_mask(triangle("added", 0.3)).unwrap();
    steering.remove_mask("gone").unwrap();
    assert!(matches!(steering.set_mask(triangle("Added", 0.3)), Err(ChangeError::Conflict(_))));
    assert!(matches!(steering.remove_mask("gone"), Err(ChangeError::Missing(_))));
    steering.reset().unwrap();
    std::fs::write(&file, "{").unwrap();
    let live = [triangle("kept", 0.1), triangle("moved", 0.2), triangle("added", 0.3)];
    assert_eq!(masks_of(&start_with_masks(&file, &configured)), live);

    // Settings that are empty for a moment undo no change.
    assert_eq!(masks_of(&start_with_masks(&file, &[])), live[1..]);
    assert!(masks_of(&start_with_masks(&file, &configured)).contains(&live[1]));

    // The settings drop `moved`, which stays, and edit `gone`, which comes back.
    let edited = [triangle("gone", 0.5)];
    assert_eq!(masks_of(&start_with_masks(&file, &edited)), [&edited[..], &live[1..]].concat());
}

#[test]
fn masks_that_cannot_be_read_hide_the_whole_frame_and_their_file_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let (file, masks_file) = (folder.path().join("state.json"), folder.path().join("state.json.masks"));
    start_with_masks(&file, &[]).set_mask(triangle("door", 0.5)).unwrap();
    let whole = std::fs::read_to_string(&masks_file).unwrap();
    for damaged in
        ["", &whole[..20], &whole.replace("current", "currant"), &whole.replace("0.5", "5"), "{\"version\":2}"]
    {
        std::fs::write(&masks_file, damaged).unwrap();
        let steering = start_with_masks(&file, &[]);
        steering.patch("a", pairs("yaw=1"), Duration::ZERO).unwrap();
        assert_eq!(masks_of(&steering)[0].points, [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]], "{damaged}");
        assert_eq!(std::fs::read_to_string(&masks_file).unwrap(), damaged);
    }
    start_with_masks(&file, &[]).set_mask(triangle("again", 0.5)).unwrap();
    assert_eq!(std::fs::read_to_string(folder.path().join("state.json.masks.aside-1")).unwrap(), "{\"version\":2}");
    let steering = start_with_masks(&file, &[]);
    steering.remove_mask(masks::COVER_NAME).unwrap();
    assert_eq!(masks_of(&start_with_masks(&file, &[])), [triangle("again", 0.5)]);
}

#[test]
fn a_camera_s_keys_survive_a_restart_outside_the_tables_that_the_first_release_reads() {
    let folder = tempfile::tempdir().unwrap();
    let (file, views) = (folder.path().join("state.json"), ["name=a,sub=64x32,onvif_listen=8081"]);
    let steering = start(&file, &views, &[]);
    steering.patch("a", pairs("projection=fisheye,label='{view}, é',tour=2min"), Duration::ZERO).unwrap();
    steering.add(pairs("name=b,bitrate=2M")).unwrap();
    assert!(steering.patch("a", pairs("onvif_listen=8082"), Duration::ZERO).is_err());
    assert!(steering.add(pairs("onvif_listen=8082")).is_err());
    assert_eq!(start(&file, &views, &[]).pipeline.scene.get(), steering.pipeline.scene.get());
    assert!(steering.pipeline.scene.get().views[0].sub.is_some());
    let stored: serde_json::Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    assert!(crate::optics::view::CAMERA_KEYS.iter().all(|key| !stored["views"].to_string().contains(key)), "{stored}");
}

#[test]
fn a_continuous_move_is_saved_only_where_it_stops_and_a_change_ends_it() {
    let folder = tempfile::tempdir().unwrap();
    let (file, views) = (folder.path().join("state.json"), ["name=a,fov=1"]);
    let steering = start(&file, &views, &[]);
    let pan = || {
        steering
            .move_view(
                "a",
                &PtzMove::Continuous { pan_tilt: Some([1.0, 0.0]), zoom: None, timeout: Duration::from_secs(170) },
            )
            .unwrap()
    };
    let yaw = |steering: &Steering| steering.pipeline.scene.get().views[0].yaw;
    pan();
    std::thread::sleep(Duration::from_millis(20));
    steering.tick();
    assert!(yaw(&steering) == 170.0 && !file.exists());
    steering.patch("a", pairs("pitch=5"), Duration::ZERO).unwrap();
    let stopped = yaw(&steering);
    assert!(
        (0.02..60.0).contains(&stopped) && steering.pipeline.scene.snapshot().movement("a", Instant::now()).is_none()
    );

    pan();
    std::thread::sleep(Duration::from_millis(20));
    steering.finish();
    steering.confirm(Some(2));
    assert!((stopped + 0.019..120.0).contains(&yaw(&start(&file, &views, &[]))));
}

#[test]
fn a_move_leaves_the_axes_that_it_omits_as_they_were_going() {
    let (seconds, only_zoom) = (Duration::from_secs, PtzAxes { pan_tilt: false, zoom: true });
    let slow_turn = PtzMove::Absolute { pan_tilt: Some([0.5, 0.0]), zoom: None, speed: 0.01 };
    let slow_zoom = PtzMove::Absolute { pan_tilt: None, zoom: Some(1.0), speed: 0.01 };
    let run_turn = PtzMove::Continuous { pan_tilt: Some([0.01, 0.0]), zoom: None, timeout: seconds(50) };
    let run_zoom = PtzMove::Continuous { pan_tilt: None, zoom: Some(0.04), timeout: seconds(50) };
    let step = Ptz { zoom: 1.0, ..Ptz::default() };
    let step_zoom = PtzMove::Relative { step, axes: only_zoom, is_in_picture: false, speed: 0.01 };
    let stop_turn = PtzMove::Stop(PtzAxes { pan_tilt: true, zoom: false });
    let cases = [
        (vec![&slow_turn, &run_zoom], [90.0, 10.0]),
        (vec![&run_zoom, &slow_turn], [90.0, 10.0]),
        (vec![&run_turn, &slow_zoom], [45.0, 10.0]),
        (vec![&slow_zoom, &run_turn], [45.0, 10.0]),
        (vec![&run_turn, &step_zoom], [45.0, 10.0]),
        (vec![&slow_turn, &run_zoom, &PtzMove::Stop(PtzAxes { pan_tilt: false, zoom: true })], [90.0, 120.0]),
        (vec![&slow_turn, &run_zoom, &stop_turn], [0.0, 10.0]),
    ];
    for (commands, [yaw, fov]) in cases {
        let settings = settings::load(None, Layer::new(Origin::Flags).with("view", ["name=a,fov=120"])).unwrap();
        let steering = Steering::new(Arc::new(SharedState::new(settings.scene(), None)), &settings);
        commands.iter().for_each(|command| steering.move_view("a", command).unwrap());
        let scene = steering.pipeline.scene.snapshot();
        let after = |time| scene.view_at(&scene.scene.views[0], Instant::now() + seconds(time)).into_owned();
        let (midway, end) = (after(6), after(100));
        for (start, midway, end, wanted) in [(0.0, midway.yaw, end.yaw, yaw), (120.0, midway.fov, end.fov, fov)] {
            let is_on_its_way = (midway - start).abs() > 1.0 && (midway - wanted).abs() > 5.0;
            assert!((end - wanted).abs() < 5.0 && (is_on_its_way || wanted == start), "{commands:?}: {midway}, {end}");
        }
    }
}

#[test]
fn a_sub_stream_needs_a_name_that_fits_in_its_token() {
    let load = |len| {
        settings::load(None, Layer::new(Origin::Flags).with("view", [format!("name={},sub=64x64", "a".repeat(len))]))
    };
    assert!(load(60).is_ok());
    assert!(load(61).unwrap_err().to_string().contains("shorten it to 60 characters"));
}

#[test]
fn a_glide_goes_on_through_a_change_that_does_not_aim_and_a_reload_adds_no_state_file() {
    let without_file = settings::load(None, Layer::new(Origin::Flags).with("view", ["name=a"])).unwrap();
    let steering = Steering::new(Arc::new(SharedState::new(without_file.scene(), None)), &without_file);
    steering.patch("a", pairs("yaw=90"), Duration::from_secs(600)).unwrap();
    steering.patch("a", pairs("label=x"), Duration::ZERO).unwrap();
    assert!(steering.pipeline.scene.snapshot().movement("a", Instant::now()).is_some());
    steering.reload(settings(Path::new("state.json"), &["name=a"], &[]));
    assert_eq!(steering.snapshot().settings.state_file, None);
}
