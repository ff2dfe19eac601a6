//! Tests that a video file's frames come out as ffmpeg decodes them, each at its own time.

use crate::clips::{AS_IT_IS, PATTERN, assert_times, child_decoders, rig_with_ffmpeg};
use crate::rig::{Outcome, Rig};

fn run(rig: &Rig, arguments: &str) -> Outcome {
    rig.run(&format!("--backend cpu {AS_IT_IS} {arguments}"))
}

#[test]
fn frames_equal_those_of_ffmpeg() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    for (name, options) in [
        ("b-frames.mp4", ""),
        ("fragments.mp4", "-g 5 -movflags frag_keyframe+empty_moov"),
        ("h265.mov", "-c:v libx265 -x265-params log-level=0"),
        ("422.mp4", "-pix_fmt yuv422p"),
        ("444.mp4", "-pix_fmt yuv444p"),
        ("cropped.h264", "-x264-params crop-rect=8,4,8,0"),
        ("a.mkv", "-c:v libx264"),
        ("a.ts", "-c:v libx264"),
        ("a.avi", "-c:v libx264"),
        ("mpeg4.mp4", "-c:v mpeg4"),
    ] {
        rig.ffmpeg(&format!("{PATTERN} -frames:v 20 {options} {name}"));
        for decoder in child_decoders() {
            run(&rig, &format!("-i {name},decoder={decoder} -o out.y4m")).expect(0, "20 frames, 0 dropped, 0 bad");
            assert_eq!(rig.luma_digests("out.y4m"), rig.luma_digests(name), "{name} {decoder}");
        }
    }
}

#[test]
fn ten_bits_rgb_and_the_full_range_keep_their_colour_and_hdr_is_warned_of() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    for (options, words) in [
        ("-pix_fmt yuv420p10le", ""),
        ("-pix_fmt yuvj420p", ""),
        ("-c:v libx264rgb -colorspace rgb", ""),
        ("-pix_fmt yuv420p10le -color_trc arib-std-b67", "HDR"),
    ] {
        rig.ffmpeg(&format!(
            "-f lavfi -i color=0xc03020:s=64x64:d=0.1,format=rgb24 -colorspace smpte170m {options} a.mp4"
        ));
        for decoder in child_decoders() {
            run(&rig, &format!("-i a.mp4,decoder={decoder} -o a.png")).expect(0, words);
            let seen = rig.picture("a.png").get_pixel(9, 9).0;
            assert!(seen.iter().zip([192, 48, 32]).all(|(a, b)| a.abs_diff(b) <= 4), "{options} {decoder}: {seen:?}");
        }
    }
}

#[test]
fn each_frame_keeps_its_time_through_pauses_and_b_frames() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    rig.ffmpeg(&format!(
        "{PATTERN} -vf select=lt(n\\,10)+not(mod(n\\,7))*lt(n\\,40)+gt(n\\,200) -frames:v 20 -vsync vfr in.mp4"
    ));
    rig.ffmpeg("-i in.mp4 -c copy in.mkv");
    let wanted = rig.frame_times("in.mp4");
    assert!(wanted[19] > 20.0);
    for decoder in child_decoders() {
        for input in ["in.mp4", "in.mkv"] {
            run(&rig, &format!("-i {input},decoder={decoder} -o out.mp4 -o out.ts")).expect(0, "");
            assert_times(&rig.frame_times("out.mp4"), &wanted, decoder);
            assert_times(&rig.frame_times("out.ts"), &wanted, decoder);
        }
    }
    run(&rig, "-i out.ts -o again.mp4").expect(0, " 0 bad");
    assert_times(&rig.frame_times("again.mp4"), &wanted, "TS");
    for input in ["in.mp4", "in.mkv"] {
        run(&rig, &format!("-i {input} -o out.y4m")).expect(0, "not evenly spaced, but Y4M plays them all at 10.000");
    }
}

#[test]
fn the_time_in_a_name_follows_the_recordings_date() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    rig.ffmpeg(&format!("{PATTERN} -frames:v 2 -metadata creation_time=2021-03-04T05:06:07Z in.mp4"));
    run(&rig, "-i in.mp4 -o out/{time}.jpg -o out.mp4").expect(0, "");
    assert_eq!(rig.list("out"), ["20210304T050607.000Z.jpg", "20210304T050607.100Z.jpg"]);
    assert_eq!(rig.probe("out.mp4", "v", "format_tags=creation_time"), ["2021-03-04T05:06:07.000000Z"]);
}

#[test]
fn an_edit_list_hides_frames_and_a_damaged_or_cut_file_gives_its_whole_ones() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    rig.ffmpeg(&format!("{PATTERN} -frames:v 30 -g 20 -bf 0 -movflags faststart whole.mp4"));
    rig.ffmpeg("-ss 1.5 -i whole.mp4 -c copy edited.mp4");
    rig.ffmpeg("-i whole.mp4 -c copy -movflags frag_keyframe+empty_moov fragments.mp4");
    let all = rig.luma_digests("whole.mp4");
    run(&rig, "-i edited.mp4 -o out.y4m").expect(0, " 0 bad");
    assert_eq!(rig.luma_digests("out.y4m"), all[15..]);
    let places: Vec<usize> = rig.probe("whole.mp4", "v", "packet=pos").iter().map(|pos| pos.parse().unwrap()).collect();
    let mut zeroed = rig.read("whole.mp4");
    zeroed[places[17]..places[18]].fill(0);
    rig.write("zeroed.mp4", zeroed);
    run(&rig, "-i zeroed.mp4 -o out.y4m").expect(0, "frame 17 is skipped").expect(0, " 3 bad");
    for name in ["whole.mp4", "fragments.mp4"] {
        let place: usize = rig.probe(name, "v", "packet=pos")[25].parse().unwrap();
        rig.write("cut.mp4", &rig.read(name)[..place + 9]);
        run(&rig, "-i cut.mp4 -o out.y4m").expect(0, "frame 25 is skipped: cut.mp4: the file is cut off");
        assert_eq!(rig.luma_digests("out.y4m"), all[..25], "{name}");
    }
}

#[test]
fn tracks_are_picked_or_joined() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    rig.ffmpeg(&format!("{PATTERN} -filter_complex split[a][b];[b]negate[c] -map [a] -map [c] -t 0.5 two.mp4"));
    rig.ffmpeg("-i two.mp4 -map 0 -c copy two.mkv");
    rig.ffmpeg("-i two.mp4 -map 0:1 second.y4m -filter_complex hstack[both] -map [both] both.y4m");
    for name in ["two.mp4", "two.mkv"] {
        for (track, wanted) in [("1", "second.y4m"), ("both", "both.y4m")] {
            run(&rig, &format!("-i {name},track={track} -o out.y4m")).expect(0, "");
            assert_eq!(rig.luma_digests("out.y4m"), rig.luma_digests(wanted), "{name} {track}");
        }
        run(&rig, &format!("-i {name},track=2 -o out.y4m")).expect(1, "no track 2");
    }
}

#[test]
fn a_rotation_tag_and_pixels_that_are_not_square_are_warned_of() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    rig.ffmpeg(&format!("{PATTERN} -frames:v 2 plain.mp4 -frames:v 2 -vf setsar=4/3 wide.mp4"));
    rig.ffmpeg("-i plain.mp4 -c copy -metadata:s:v rotate=180 turned.mp4");
    run(&rig, "-i turned.mp4 -o out.y4m").expect(0, "rotation tag");
    assert_eq!(rig.luma_digests("out.y4m"), rig.luma_digests("turned.mp4"));
    run(&rig, "-i turned.mp4,rotate=false -o out.y4m").expect(0, "");
    assert_eq!(rig.luma_digests("out.y4m"), rig.luma_digests("plain.mp4"));
    run(&rig, "-i wide.mp4 -o out.y4m").expect(0, "1.333 times as wide");
}

#[test]
fn a_raw_stream_without_a_rate_takes_the_stated_one_and_runs_flat_out() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    rig.ffmpeg(&format!("{PATTERN} -frames:v 3 -x265-params log-level=0:vui-timing-info=0 raw.h265"));
    run(&rig, "-i raw.h265 -o out.mp4").expect(0, "30 a second is assumed");
    let start = std::time::Instant::now();
    run(&rig, "-i raw.h265 --fps 0.05 -o out.mp4").expect(0, "");
    assert!(start.elapsed().as_secs() < 30);
    assert_times(&rig.frame_times("out.mp4"), &[0.0, 20.0, 40.0], "--fps");
}

#[test]
fn a_folder_may_mix_every_kind_of_picture() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    rig.write("in/notes.txt", "");
    for name in ["1.jpg", "2.bmp", "3.webp", "4.tiff"] {
        rig.ffmpeg(&format!("{PATTERN} -frames:v 1 in/{name}"));
    }
    run(&rig, "-i in -o out.mjpeg").expect(0, "4 frames, 0 dropped, 0 bad");
}
