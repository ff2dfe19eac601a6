//! Tests that a view fails alone, that formulas compile off the frame's path, and that a frame sees one scene.

use std::sync::atomic::{AtomicBool, Ordering};

use super::rig::*;
use crate::pipeline::Movement;

const FORMULA: &str = "size=8x8,color=x/w";

/// Views that fail in a shared call to the backend, in a call of their own, while measured and while compiled.
fn failing_views() -> [(String, &'static str); 4] {
    [
        (format!("size={TOO_WIDE}x8"), "view view2: out of memory"),
        (format!("size={TOO_WIDE}x8,color=1-g"), "view view2: out of memory"),
        ("size=8x8,levels=auto".to_owned(), "view view2: no memory for statistics"),
        (FORMULA.to_owned(), "view view2: refused"),
    ]
}

fn rig_with(failing: &str) -> Rig {
    let mut rig = Rig::with_views(&["size=8x8", failing, "size=16x8"]);
    if failing == FORMULA {
        rig.on_compile = Arc::new(|()| Err(Error::failed("refused")));
    }
    rig
}

#[test]
fn a_job_finishes_its_other_views_and_then_fails_with_the_broken_one_s_error() {
    for (view, message) in failing_views() {
        let mut rig = rig_with(&view);
        let [first, broken, last] = ["view1", "view2", "view3"].map(|view| rig.output_of(view));
        let recordings = ["view2", "view3"].map(|view| rig.recording(view, |_| Ok(())));
        let error = rig.run(clip(30)).unwrap_err().to_string();
        assert!(error.ends_with(message), "{error}");
        let all: Vec<u64> = (0..30).collect();
        assert_eq!([first.indices(), last.indices(), recordings[1].indices()], [all.clone(), all.clone(), all]);
        assert_eq!([broken.len(), recordings[0].len()], [0, 0]);
    }
}

#[test]
fn a_job_whose_only_view_fails_ends_at_once() {
    let mut rig = Rig::with_views(&[&format!("size={TOO_WIDE}x8")]);
    rig.output_of("view1");
    assert_eq!(rig.run(|_| raw(8)), Err(Error::failed("view view1: out of memory")));
}

#[test]
fn in_a_service_a_failed_view_is_reported_rarely_retried_and_mended_by_a_change() {
    for (view, message) in failing_views() {
        let mut rig = rig_with(&view).live();
        let (healthy, broken, renders) = (rig.output_of("view1"), rig.output_of("view2"), rig.renders.clone());
        let result = rig.run_during(|shared| {
            let event = watch(shared, "view2").next_within(Duration::from_secs(30));
            assert!(matches!(event, Some(Event::Failed(error)) if error.to_string() == message));
            let (start, written) = (Instant::now(), healthy.len());
            wait_until(|| healthy.len() > written + 100);
            assert_eq!(["view1", "view2"].map(|view| shared.view_error(view)), [None, Some(Error::failed(message))]);
            assert!(shared.stats.view_failures.get() as f64 <= 2.0 + 2.0 * start.elapsed().as_secs_f64());
            assert!(!shared.has_every_view_failed() && broken.len() == 0);

            shared.set_scene(scene(&["size=8x8", "size=24x8"]), Movement::JUMP, None);
            wait_until(|| broken.len() > 0);
            assert_eq!(shared.view_error("view2"), None);
        });
        assert_eq!(result, Ok(()));
        assert!(renders.lock().unwrap().iter().any(|(_, jobs)| jobs.len() == 2), "the mended view shares a call again");
    }
}

#[test]
fn a_fatal_error_of_one_view_ends_the_run() {
    let mut rig = Rig::with_views(&["size=8x8", FORMULA]).live();
    rig.on_compile = Arc::new(|()| Err(Error::failed("poisoned").into_fatal()));
    assert_eq!(rig.run(|_| pause(1).and(raw(8))), Err(Error::failed("poisoned").into_fatal()));
}

#[test]
fn other_views_flow_while_a_formula_compiles() {
    let mut rig = Rig::with_views(&["size=8x8", "size=8x8"]).live();
    let (finish, finished) = crossbeam_channel::bounded::<()>(0);
    rig.on_compile = Arc::new(move |()| Ok(_ = finished.recv()));
    let (healthy, edited) = (rig.output_of("view1"), rig.output_of("view2"));
    let result = rig.run_during(|shared| {
        wait_until(|| edited.len() > 0);
        shared.set_scene(scene(&["size=8x8", FORMULA]), Movement::JUMP, None);
        let written = healthy.len();
        wait_until(|| healthy.len() > written + 50 && edited.lost() >= 20);
        let written = edited.len();
        drop(finish);
        wait_until(|| edited.len() > written);
        assert_eq!(shared.stats.view_failures.get(), 0);
    });
    assert_eq!(result, Ok(()));
}

#[test]
fn a_job_waits_for_its_formula_and_compiles_it_once() {
    let (mut rig, compiled) = (Rig::with_views(&[FORMULA, FORMULA]), Log::default());
    let log = compiled.clone();
    rig.on_compile = Arc::new(move |()| pause(100).map(|()| log.lock().unwrap().push(())));
    let written = rig.output_of("view2");
    assert_eq!(rig.run(clip(10)), Ok(()));
    assert_eq!((written.indices(), compiled.lock().unwrap().len()), ((0..10).collect(), 1));
}

#[test]
fn no_frame_mixes_two_scenes() {
    // In both scenes the two views have one width, and the lens that goes with it.
    let scenes = [(8, "equidistant,fov=100"), (16, "equidistant,fov=200")].map(|(width, lens)| {
        let mut scene = scene(&[&format!("size={width}x8"), &format!("size={width}x8,yaw=9")]);
        scene.lens = crate::optics::calibration::LensSpec::parse(lens).unwrap();
        scene
    });
    let mut rig = Rig::with_views(&["yaw=0", "yaw=9"]);
    rig.shared.set_scene(scenes[0].clone(), Movement::JUMP, None);
    let (shared, is_done) = (rig.shared.clone(), AtomicBool::new(false));
    let _outputs = ["view1", "view2"].map(|view| rig.output_of(view));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for scene in scenes.iter().cycle().take_while(|_| !is_done.load(Ordering::Relaxed)) {
                shared.set_scene(scene.clone(), Movement::JUMP, None);
                std::thread::sleep(Duration::from_micros(20));
            }
        });
        let result = rig.run(clip(2000));
        is_done.store(true, Ordering::Relaxed);
        assert_eq!(result, Ok(()));
    });
    let mut kinds = Vec::new();
    for (_, jobs) in rig.renders.lock().unwrap().iter() {
        let kind: Vec<_> = jobs.iter().map(|job| (job.mapping.size, job.mapping.lens)).collect();
        assert_eq!(kind[0], kind[1]);
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    assert_eq!(kinds.len(), 2);
}

#[test]
fn a_file_that_is_served_in_a_loop_outlives_a_view_s_failure_and_waits_for_no_later_formula() {
    let mut rig = Rig::with_views(&["size=8x8", "size=8x8"]);
    rig.flow = Flow { looped: true, served: true, ..Flow::default() };
    let (refuse, refused) = crossbeam_channel::bounded::<()>(0);
    rig.on_compile = Arc::new(move |()| refused.recv().map_err(|_| Error::failed("refused")));
    let written = rig.output_of("view2");
    let result = rig.run_during(|shared| {
        wait_until(|| written.len() > 0);
        shared.set_scene(scene(&["size=8x8", FORMULA]), Movement::JUMP, None);
        let viewer = watch(shared, "view1");
        assert!((0..20).all(|_| next_picture(&viewer).is_some()));
        drop(refuse);
        wait_until(|| shared.alarms() == ["view view2: refused"]);
        let before = written.len();
        shared.set_scene(scene(&["size=8x8", "size=8x8"]), Movement::JUMP, None);
        wait_until(|| written.len() > before && written.lost() > 0);
    });
    assert_eq!(result, Ok(()));
}

#[test]
fn a_failure_counts_against_health_only_while_the_view_is_asked_for() {
    let mut rig = Rig::with_views(&[&format!("size={TOO_WIDE}x8")]).live();
    let result = rig.run_during(|shared| assert!(next_picture(&watch(shared, "view1")).is_none()));
    assert!(result.is_ok() && rig.shared.has_every_view_failed());
    *rig.shared.views.last_refusal.lock().unwrap() = Instant::now().checked_sub(Duration::from_secs(11));
    assert!(!rig.shared.has_every_view_failed() && rig.shared.view_error("view1").is_some());
}

#[test]
fn a_frame_that_cannot_be_masked_never_reaches_the_backend() {
    use crate::media::frame::{Frame, Layout, PixelFormat, Plane, Size};

    let mut rig = Rig::with_views(&["size=8x8", "size=8x8,measure=true"]);
    let mask = crate::optics::mask::Mask { name: "a".to_owned(), points: vec![[0.0, 0.0], [1.0, 0.0], [1.0, 1.0]] };
    let masked = crate::pipeline::Scene { masks: vec![mask], ..(*rig.shared.scene.get()).clone() };
    rig.shared.set_scene(masked, Movement::JUMP, None);
    let written = ["view1", "view2"].map(|view| rig.output_of(view));
    let overlapping =
        Layout::with_planes(PixelFormat::Nv12, Size::new(4, 4), &[Plane { offset: 0, stride: 4 }; 2]).unwrap();
    let error = rig.run(move |_| Ok(Capture::Raw(Frame::new(overlapping, vec![0; 16].into())))).unwrap_err();
    assert!(error.to_string().contains("cannot apply the masks: the frame's planes overlap"), "{error}");
    assert!(written.iter().all(|output| output.len() == 0) && rig.renders.lock().unwrap().is_empty());
}
