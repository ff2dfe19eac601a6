//! Tests the encode stage through the `Encoder` trait, with pictures that never leave the fake device.

use super::rig::*;

#[test]
fn a_job_s_recordings_share_one_encoder_and_get_every_frame_however_slow_they_are() {
    let (mut rig, encoded) = (Rig::new(), Log::default());
    let log = encoded.clone();
    rig.on_encode = Arc::new(move |index| pause(index as u64 % 2).map(|()| log.lock().unwrap().push(index)));
    let recordings = [0, 3].map(|delay| rig.recording("view1", move |_| pause(delay)));
    assert_eq!(rig.run(clip(60)), Ok(()));
    assert!(recordings.iter().all(|written| written.indices() == Vec::from_iter(0..60) && written.lost() == 0));
    assert_eq!(encoded.lock().unwrap().len(), 60);
}

#[test]
fn a_failure_of_a_job_s_encoder_or_recording_ends_the_run() {
    let mut rig = Rig::new();
    rig.recording("view1", |index| if index < 5 { Ok(()) } else { Err(Error::failed("disk full")) });
    assert_eq!(rig.run(|_| raw(8)), Err(Error::failed("disk full")));

    let mut rig = Rig::new();
    rig.on_encode = Arc::new(|index| if index < 5 { Ok(()) } else { Err(Error::failed("crashed")) });
    let written = rig.recording("view1", |_| Ok(()));
    assert_eq!((rig.run(|_| raw(8)), written.len()), (Err(Error::failed("view view1: crashed")), 5));
}

#[test]
fn a_stalled_live_encoder_holds_nobody_up_and_its_recording_is_told_of_every_lost_picture() {
    let mut rig = Rig::new().live();
    let (resume, resumed) = crossbeam_channel::bounded::<()>(0);
    rig.on_encode = Arc::new(move |index| Ok(_ = (index == 5).then(|| resumed.recv())));
    let (recording, other) = (rig.recording("view1", |_| Ok(())), rig.output_of("view1"));
    let result = rig.run_during(|_| {
        wait_until(|| recording.len() == 5);
        let written = other.len();
        wait_until(|| other.len() > written + 60);
        drop(resume);
        wait_until(|| recording.len() > 20);
    });
    assert_eq!(result, Ok(()));
    // Each skipped picture was lost to the recording, unless it was skipped while the first was being encoded.
    assert!((50..=rig.shared.stats.skipped.get()).contains(&recording.lost()), "{}", recording.lost());
}

#[test]
fn a_fatal_error_of_a_live_encoder_ends_the_run() {
    let mut rig = Rig::new().live();
    rig.on_encode = Arc::new(|index| if index < 5 { Ok(()) } else { Err(Error::failed("poisoned").into_fatal()) });
    rig.recording("view1", |_| Ok(()));
    assert_eq!(rig.run(|_| pause(2).and_then(|()| raw(8))), Err(Error::failed("view view1: poisoned").into_fatal()));
}
