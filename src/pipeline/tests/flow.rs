//! Tests which frames reach outputs and viewers, in what order, and how a run ends.

use super::rig::*;
use crate::media::frame::{Size, Timestamp};
use crate::media::picture::FrameInfo;
use crate::pipeline::{Movement, Subject};

#[test]
fn a_finite_input_keeps_every_good_frame_in_order_whatever_its_size_or_form() {
    let mut rig = Rig::new();
    let logs = [rig.output(None, |_| Ok(())), rig.output(None, |index| pause(index % 3))];
    let script = |index| match (index, index % 10) {
        (200.., _) => Ok(Capture::End),
        (_, 0) => Ok(Capture::Bad(Error::failed("torn"))),
        (_, 1) => Ok(Capture::Packet(vec![0xff, 0xd8, 0xff].into())),
        (_, 2..=3) => raw(index),
        _ => jpeg(index, if index % 2 == 0 { 600 } else { 1 }),
    };
    assert_eq!(rig.run(script), Ok(()));
    let good: Vec<_> = (0..200).filter(|index| index % 10 > 1).map(|index| (index, index as u8)).collect();
    assert!(logs.iter().all(|log| *log.frames.lock().unwrap() == good));
    assert_eq!(
        [rig.shared.stats.frames.get(), rig.shared.stats.bad.get(), rig.shared.stats.dropped.get()],
        [160, 40, 0]
    );
    assert!(rig.renders.lock().unwrap().iter().all(|(_, jobs)| jobs.len() == 1), "two outputs share one picture");
}

#[test]
fn frames_that_no_output_is_due_are_not_decoded() {
    let mut rig = Rig::new();
    rig.info = SourceInfo { fps: Some(30.0), ..SourceInfo::default() };
    rig.flow.frames = Some(60);
    let log = rig.output(Some(2.0), |_| Ok(()));
    let script =
        |index| if index < 15 || index % 15 == 0 { jpeg(8, 8) } else { Ok(Capture::Packet(Vec::new().into())) };
    assert_eq!(rig.run(script), Ok(()));
    assert_eq!((log.indices(), rig.shared.stats.bad.get()), (vec![0, 15, 30, 45], 0));
}

#[test]
fn a_repeated_still_is_read_and_decoded_once() {
    let mut rig = Rig::new();
    rig.info = SourceInfo { still: true, ..SourceInfo::default() };
    rig.flow = Flow { looped: true, frames: Some(20), ..Flow::default() };
    let log = rig.output(None, |_| Ok(()));
    assert_eq!(rig.run(|index| if index == 0 { jpeg(8, 8) } else { Err(Error::failed("read again")) }), Ok(()));
    assert_eq!(log.indices(), (0..20).collect::<Vec<_>>());
    let renders = rig.renders.lock().unwrap();
    assert!(renders.iter().all(|render| render.0 == renders[0].0));
}

#[test]
fn with_a_live_input_the_newest_frame_wins_and_drops_are_counted() {
    let mut rig = Rig::new().live();
    let log = rig.output(None, |_| pause(40));
    assert_eq!(rig.run(|index| if index < 100 { pause(1).and(raw(8)) } else { Ok(Capture::End) }), Ok(()));
    let seen = log.indices();
    assert!(seen.len() < 100 && seen.is_sorted() && seen.last() == Some(&99), "{seen:?}");
    assert_eq!(rig.shared.stats.dropped.get(), 100 - seen.len() as u64);
    assert!((1..=100 - seen.len() as u64).contains(&log.lost()), "the output is told of its own losses");
}

#[test]
fn stalled_outputs_neither_delay_a_live_one_nor_use_up_the_backend_s_pictures() {
    let mut rig = Rig::new();
    rig.flow = Flow { live: true, fps: Some(500.0), frames: Some(80), ..Flow::default() };
    let (release, released) = crossbeam_channel::bounded::<()>(0);
    for stall_at in [0, 10, 20] {
        let released = released.clone();
        rig.output(None, move |index| Ok(_ = (index >= stall_at).then(|| released.recv())));
    }
    let (mut release, mut count) = (Some(release), 0);
    rig.output(None, move |_| {
        count += 1;
        release.take_if(|_| count == 50);
        Ok(())
    });
    assert_eq!(rig.run(|_| raw(8)), Ok(()));
    assert!(rig.shared.stats.dropped.get() >= 20);
}

#[test]
fn frames_before_a_source_s_failure_are_written() {
    let mut rig = Rig::new();
    let log = rig.output(None, |_| pause(2));
    assert_eq!(
        rig.run(|index| if index < 9 { jpeg(8, 8) } else { Err(Error::failed("gone")) }),
        Err(Error::failed("gone"))
    );
    assert_eq!(log.indices().len(), 9);
}

#[test]
fn an_input_with_no_good_frame_fails_even_if_it_loops() {
    for looped in [false, true] {
        let mut rig = Rig::new();
        rig.flow = Flow { looped, ..Flow::default() };
        rig.output(None, |_| Ok(()));
        let result = rig
            .run(move |index| Ok(if looped || index < 3 { Capture::Packet(Vec::new().into()) } else { Capture::End }));
        assert!(result.unwrap_err().to_string().contains("no good frame"));
    }
}

#[test]
fn a_failure_or_a_panic_ends_the_run_even_while_another_output_is_stuck() {
    let mut rig = Rig::new();
    rig.output(None, |_| pause(60_000));
    rig.output(None, |_| Err(Error::failed("disk full")));
    assert_eq!(rig.run(|_| raw(8)), Err(Error::failed("disk full")));

    let mut rig = Rig::new();
    rig.output(None, |_| panic!("on purpose"));
    assert!(rig.run(|_| raw(8)).unwrap_err().to_string().contains("output stage crashed"));

    let mut rig = Rig::new();
    rig.output(None, |_| Ok(()));
    let result = rig.run(|index| if index < 3 { raw(8) } else { panic!("on purpose") });
    assert!(result.unwrap_err().to_string().contains("capture stage crashed"));
}

#[test]
fn capture_rendering_and_output_overlap() {
    let mut rig = Rig::new();
    let (captured, renders) = (Log::default(), rig.renders.clone());
    let seen = captured.clone();
    // The first picture is not written until the next has been made and a third frame captured.
    let log = rig.output(None, move |_| {
        while renders.lock().unwrap().len() < 2 || seen.lock().unwrap().len() < 3 {
            pause(1)?;
        }
        Ok(())
    });
    let script = move |index| {
        captured.lock().unwrap().push(index);
        if index < 3 { raw(1) } else { Ok(Capture::End) }
    };
    rig.run(script).unwrap();
    assert_eq!(log.indices(), [0, 1, 2]);
}

#[test]
fn viewers_share_one_picture_and_are_told_of_an_outage() {
    let mut rig = Rig::new().live();
    let (shared, renders) = (rig.shared.clone(), rig.renders.clone());
    let (orders, ordered) = crossbeam_channel::unbounded();
    let mut order = "frames";
    let script = move |_| {
        order = ordered.recv_timeout(Duration::from_millis(2)).unwrap_or(order);
        match order {
            "frames" => raw(8),
            "outage" => Ok(Capture::Absent(Error::failed("unplugged"))),
            _ => Ok(Capture::End),
        }
    };
    let run = std::thread::spawn(move || rig.run(script));
    while shared.stats.frames.get() < 5 {
        pause(1).unwrap();
    }
    assert!(shared.health.status().online && renders.lock().unwrap().is_empty(), "nobody watches, so nothing is made");

    let join = || watch(&shared, "view1");
    let (viewer, _stalled) = (join(), join());
    let wait_for = |signal| std::iter::from_fn(|| next_picture(&viewer)).find(|view| view.signal == signal).unwrap();
    let size = wait_for(true).picture.size;
    orders.send("outage").unwrap();
    assert_eq!(wait_for(false).picture.size, size);
    assert_eq!(shared.health.status().trouble.as_deref(), Some("unplugged"));
    orders.send("frames").unwrap();
    wait_for(true);
    assert_eq!(shared.stats.reconnects.get(), 1);
    assert!(renders.lock().unwrap().iter().all(|(_, jobs)| jobs.len() == 1));

    orders.send("end").unwrap();
    assert_eq!(run.join().unwrap(), Ok(()));
    assert!(std::iter::from_fn(|| next_picture(&viewer)).count() <= 1);
}

#[test]
fn exit_after_ends_an_outage_with_its_cause() {
    let mut rig = Rig::new();
    rig.flow = Flow { exit_after: Some(Duration::from_millis(200)), ..Flow::default() };
    let message = rig.run(|_| pause(5).map(|()| Capture::Absent(Error::failed("unplugged")))).unwrap_err().to_string();
    assert!(message.contains("exit_after") && message.contains("unplugged"), "{message}");
}

#[test]
fn a_glide_goes_the_short_way_and_arrives() {
    let shared = Rig::new().shared;
    let aim = |yaw, seconds| {
        let mut scene = (*shared.scene.get()).clone();
        scene.views[0].yaw = yaw;
        shared.set_scene(scene, Movement::glide(Duration::from_secs(seconds)), None);
    };
    aim(170.0, 0);
    aim(-170.0, 1000);
    let camera = shared.scene.get().lens.resolve(Size::new(99, 99)).unwrap();
    let frame = FrameInfo::untimed(0, Timestamp::now(), 30.0);
    let snapshot = shared.scene.snapshot();
    let yaws = [0, 250, 500, 1000, 2000].map(|seconds| {
        let then = Instant::now() + Duration::from_secs(seconds);
        let (mapping, _) = snapshot.plan(&Subject::View("view1".into()), &camera, then, frame);
        let [x, _, z] = mapping.ray(mapping.size.centre());
        x.atan2(z).to_degrees().rem_euclid(360.0).round()
    });
    assert_eq!(yaws, [170.0, 173.0, 180.0, 190.0, 190.0]);
}

#[test]
fn exit_after_leaves_a_thinned_camera_alone() {
    let flow = Flow {
        live: true,
        fps: Some(1.0),
        frames: Some(2),
        exit_after: Some(Duration::from_millis(700)),
        ..Flow::default()
    };
    let mut rig = Rig::new().live();
    rig.flow = flow;
    assert_eq!(rig.run(|_| pause(5).and(raw(8))), Ok(()));
}

#[test]
fn a_stalled_sole_output_is_not_taken_for_a_dead_camera() {
    let mut rig = Rig::new();
    (rig.info.live, rig.flow.live, rig.flow.frames) = (true, true, Some(30));
    let shared = rig.shared.clone();
    rig.output(None, move |_| {
        while shared.stats.frames.get() < 30 {
            pause(5)?;
        }
        Ok(())
    });
    assert_eq!(rig.run(|_| pause(1).and(raw(8))), Ok(()));
}
