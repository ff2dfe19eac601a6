//! Outputs used as the pipeline uses them, and read back by ffmpeg.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use super::*;
use crate::base::error::{ErrorKind, Result};
use crate::media::frame::{Size, Timestamp};
use crate::media::picture::Picture;
use crate::testing::{outside, pictures};

fn output(folder: &Path, text: &str) -> Output {
    Output::parse(text).unwrap().relative_to(folder)
}

/// Writes frames that were all captured in one millisecond, and returns their bytes.
fn write(output: &Output, frames: u64) -> Result<Vec<u8>> {
    write_in(&Run::default(), output, frames)
}

fn write_in(run: &Run, output: &Output, frames: u64) -> Result<Vec<u8>> {
    let Opened::Pictures(mut sink) = output.open("door", run)? else { unreachable!() };
    let (encoding, size) = (output.encoding(85), Size::new(33, 17));
    let captured = Timestamp { wall: UNIX_EPOCH + Duration::from_millis(1_709_210_096_007), ..Timestamp::now() };
    let mut written = Vec::new();
    for index in 0..frames {
        let buffer = pictures::noise(encoding.layout(size), index).buffer;
        let picture = Picture::new(size, encoding, buffer, usize::MAX);
        sink.write(&picture, &FrameInfo::untimed(index, captured, 29.97))?;
        written.extend(picture.bytes());
    }
    sink.finish().map(|()| written)
}

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn specs_print_as_they_parse_and_wrong_ones_say_why() {
    for text in ["-", "-,format=y4m,view=a,fps=0.5", "out/{view}-{n}.JPG", "{time}.png", "raw,format=y4m"] {
        assert_eq!(Output::parse(text).unwrap().to_string(), text);
    }
    assert_eq!(
        Output::parse("{n}.TS,interval=4 S,segment=5min,max_bytes=1.5 GB,max_age=7d,min_free=1KiB,mount=/a")
            .unwrap()
            .to_string(),
        "{n}.TS,fps=0.25,segment=300,max_bytes=1500000000,max_age=604800,min_free=1024,mount=/a"
    );
    let single = ["a.jpg", "{view}.png", "{n}.jpg", "{time}.jpg", "a.y4m", "-"]
        .map(|text| Output::parse(text).unwrap().is_single_picture());
    assert_eq!(single, [true, true, false, false, false, false]);
    for (text, advice) in [
        ("{veiw}.jpg", "mean `view`"),
        ("{n.jpg", "not closed"),
        ("a.mkv", ".mp4"),
        ("a.mp4,motion=true", "H.264"),
        ("a.gif", ".png"),
        ("{n}.y4m", "one file"),
        ("out/", "folder"),
        ("a.mp4,segment=5", "{time}"),
        ("{time}.y4m,max_age=1d", ".mp4"),
        ("{n}.jpg,max_bytes=50", "500MB"),
        ("{n}.jpg,max_age=1y", "7d"),
        ("{n}.jpg,interval=1,fps=1", "keep one"),
        ("{n}.jpg,mount=yes", "in full"),
        ("a.jpg,fps=0", "above 0"),
    ] {
        assert!(Output::parse(text).unwrap_err().to_string().contains(advice), "{text}");
    }
}

#[test]
fn templates_make_their_folders_and_give_each_frame_its_own_name() {
    let folder = tempfile::Builder::new().prefix("{n}").tempdir().unwrap();
    write(&output(folder.path(), "a/{view}/{n}.jpg"), 2).unwrap();
    write(&output(folder.path(), "b/{time}.jpg"), 2).unwrap();
    assert_eq!(names(&folder.path().join("a/door")), ["000000.jpg", "000001.jpg"]);
    assert_eq!(names(&folder.path().join("b")), ["20240229T123456.007Z.jpg", "20240229T123456.008Z.jpg"]);
}

#[test]
fn a_live_input_replaces_no_earlier_picture_though_the_time_repeats() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a/{n}.jpg", "b/{time}.jpg", "a/{n}.jpg", "b/{time}.jpg"] {
        write_in(&Run { live: true, ..Run::default() }, &output(folder.path(), name), 2).unwrap();
        let _ = fs::remove_file(folder.path().join("a/000000.jpg"));
    }
    assert_eq!(names(&folder.path().join("a")), ["000001.jpg", "000002.jpg", "000003.jpg"]);
    assert_eq!(names(&folder.path().join("b")).len(), 4);
}

#[test]
fn ffmpeg_reads_back_what_was_written() {
    let folder = tempfile::tempdir().unwrap();
    for (name, pattern) in [("a.y4m", "a.y4m"), ("{n}.png", "%06d.png")] {
        let written = write(&output(folder.path(), name), 3).unwrap();
        let Some(mut ffmpeg) = outside::ffmpeg() else { return };
        let read = ffmpeg.arg("-i").arg(folder.path().join(pattern)).args(["-f", "rawvideo", "-"]).output().unwrap();
        let log = String::from_utf8_lossy(&read.stderr);
        assert!(read.stdout == written, "{log}");
        assert!(name != "a.y4m" || log.contains("yuv420p(tv") && log.contains("29.97 fps"), "{log}");
    }
}

#[test]
fn a_file_is_replaced_only_once_there_is_a_picture_and_a_link_stays() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a.mjpeg", "a.jpg"] {
        let real = folder.path().join("real");
        fs::write(&real, [7; 9999]).unwrap();
        symlink("real", folder.path().join(name)).unwrap();
        write(&output(folder.path(), name), 0).unwrap();
        assert_eq!(fs::read(&real).unwrap().len(), 9999);
        assert!(write(&output(folder.path(), name), 1).unwrap() == fs::read(&real).unwrap());
    }
}

#[test]
fn failures_are_named_and_leave_no_litter() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("taken.jpg")).unwrap();
    assert!(write(&output(folder.path(), "taken.jpg"), 1).unwrap_err().to_string().contains("taken.jpg"));
    assert_eq!(names(folder.path()), ["taken.jpg"]);
    assert!(write(&output(folder.path(), "/dev/full"), 1).unwrap_err().to_string().contains("disk is full"));
}

#[test]
fn a_fifo_is_written_until_its_reader_leaves() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fifo.jpg");
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| fs::read(&path).unwrap());
        assert!(write(&output(folder.path(), "fifo.jpg"), 3).unwrap() == reader.join().unwrap());
        scope.spawn(|| drop(fs::File::open(&path)));
        assert!(write(&output(folder.path(), "fifo.jpg"), 9999).unwrap_err().to_string().contains("closed the pipe"));
    });
}

fn planned(folder: &Path, outputs: &[&str], views: &[&str], input: &str) -> Result<Vec<(usize, usize)>> {
    let outputs: Vec<_> = outputs.iter().map(|text| output(folder, text)).collect();
    plan(&outputs, views, Some(&folder.join(input))).inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Invalid))
}

#[test]
fn views_go_to_outputs_unless_their_names_could_meet() {
    let folder = tempfile::tempdir().unwrap();
    let plan = |outputs: &[&str]| planned(folder.path(), outputs, &["door", "door1"], "in.jpg");
    assert_eq!(
        plan(&["o/{view}-{n}.jpg", "-,view=door1", "/dev/null"]),
        Ok(vec![(0, 0), (0, 1), (1, 1), (2, 0), (2, 1)])
    );
    for (outputs, advice) in [
        (&["a.jpg,view=dor"][..], "mean `door`"),
        (&["{n}.jpg"], "{view}"),
        // Frame 1000000 of one view would replace frame 0 of the other.
        (&["{view}{n}.jpg"], "{view}-{n}"),
        (&["-"], "view=NAME"),
        (&["-,view=door", "/dev/stdout,view=door1"], "same place"),
        (&["{view}.jpg", "new/../door.jpg,view=door1"], "same place"),
        (&["{n}.jpg,view=door", "000007.jpg,view=door"], "same place"),
    ] {
        assert!(plan(outputs).unwrap_err().to_string().contains(advice), "{outputs:?}");
    }
    assert!(names(folder.path()).is_empty());
}

#[test]
fn no_output_may_reach_the_input_by_any_path() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at("in")).unwrap();
    fs::write(at("in/000004.jpg"), "").unwrap();
    fs::write(at("in/old.y4m"), "").unwrap();
    fs::hard_link(at("in/000004.jpg"), at("hard000001.jpg")).unwrap();
    symlink("in/000004.jpg", at("door.jpg")).unwrap();
    symlink("in", at("linked")).unwrap();
    for input in ["in", "in/000004.jpg", "door.jpg"] {
        for name in [
            "in/../in/000004.jpg",
            "hard000001.jpg",
            "hard{n}.jpg",
            "{view}.jpg",
            "linked/{n}.jpg",
            "door.jpg,format=y4m",
        ] {
            assert!(
                planned(folder.path(), &[name], &["door"], input).unwrap_err().to_string().contains("overwrite"),
                "{name}"
            );
        }
        assert!(planned(folder.path(), &["in/{n}.png", "in/x{n}.jpg", "in/old.y4m"], &["door"], input).is_ok());
    }
}
