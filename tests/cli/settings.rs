//! Tests the layering of settings, `warpline check`, and exit status 2 for wrong settings.

use crate::rig::{Outcome, Rig, grey_clip};

#[test]
fn check_warns_when_a_folder_s_name_would_be_misread_in_its_text() {
    let rig = Rig::new();
    for (folder, is_misread) in [("a{n}", true), ("{view}", true), ("a,b=c", true), ("a%d", true), ("a, é", false)] {
        std::fs::create_dir(rig.path(folder)).unwrap();
        let mut check = rig.command("check -i demo -o {view}/{n}.jpg,fps=2");
        let stderr = Outcome::of(check.current_dir(rig.path(folder))).expect(0, "").stderr;
        assert_eq!(stderr.contains("will not load again"), is_misread, "{folder}: {stderr}");
    }
}

#[test]
fn a_list_of_views_names_those_that_it_drops() {
    let rig = Rig::new();
    rig.write("cam.toml", "[views.door]\nyaw = 1\n[views.desk]\nyaw = 2\n");
    rig.run("check -c cam.toml --view name=door").expect(0, "--view replaces the views desk;");
    assert!(!rig.run("check -c cam.toml --view name=door --view name=desk").expect(0, "").stderr.contains("replaces"));
}

#[test]
fn check_names_each_origin_and_its_output_runs_from_anywhere() {
    let rig = Rig::new();
    rig.write("site é/clip.y4m", grey_clip(2));
    rig.write(
        "site é/cam.toml",
        "input = 'clip.y4m'\noutput = '{view}.png'\nquality = 1\n[views.door]\nsize = '8x6'\nyaw = 1\n",
    );
    let mut command = rig.command("check --quality 70");
    command.envs([
        ("WARPLINE_CONFIG", "site é/cam.toml"),
        ("WARPLINE_QUALITY", "60"),
        ("WARPLINE_VIEWS__DOOR__YAW", "-5"),
    ]);
    let report = String::from_utf8(Outcome::of(&mut command).expect(0, "").stdout).unwrap();
    for (setting, origin) in [
        ("quality = 70 ", "# --quality"),
        ("yaw = -5.0 ", "# WARPLINE_VIEWS__DOOR__YAW"),
        ("size = \"8x6\" ", "cam.toml: views.door.size"),
        ("fov = 90.0 ", "# default"),
    ] {
        assert!(report.lines().any(|line| line.starts_with(setting) && line.ends_with(origin)), "{setting}: {report}");
    }
    assert_eq!(rig.list("site é"), ["cam.toml", "clip.y4m"]);
    rig.write("elsewhere/again.toml", report);
    rig.run("run -c elsewhere/again.toml").expect(0, "2 frames");
    assert_eq!(rig.picture("site é/door.png").dimensions(), (8, 6));
}

#[test]
fn wrong_settings_have_status_2_and_write_nothing() {
    let rig = Rig::new();
    rig.write("cam.toml", "qualty = 3");
    rig.write("clip.y4m", grey_clip(1));
    for (arguments, words) in [
        ("--qualty 3", "--quality"),
        ("-c cam.toml", "cam.toml: unknown key `qualty`; did you mean `quality`"),
        ("-c missing.toml", "missing.toml"),
        ("--fps -1", "--fps: `-1` must be above 0"),
        ("--fps -inf", "--fps: `-inf` is not a finite"),
        ("--fps 1,5", "decimal point"),
        ("--frames 0", "--frames"),
        ("--quality 101", "--quality"),
        ("--backend cdua", "did you mean `cuda`"),
        ("--mount celing", "did you mean `ceiling`"),
        ("--view yaw=NaN", "yaw"),
        ("--view name=a --view name=b -o one.jpg", "{view}"),
        ("--view name=door -o one.jpg,view=dor", "did you mean `door`"),
        ("-i clip.y4m -o ./clip.y4m", "overwrite"),
    ] {
        for command in ["run", "check"] {
            assert!(rig.run(&format!("{command} {arguments}")).expect(2, words).stdout.is_empty());
        }
    }
    Outcome::of(rig.command("").env("WARPLINE_LENSE", "x").env("RUST_LOG", "off")).expect(2, "`WARPLINE_LENS`");
    assert_eq!(rig.list("."), ["cam.toml", "clip.y4m"]);
}

#[test]
fn the_manual_s_settings_file_loads_and_its_table_has_every_flag() {
    let (rig, manual) = (Rig::new(), include_str!("../../docs/reference/settings.md"));
    rig.write("cam.toml", manual.split("```toml").nth(1).unwrap().split("```").next().unwrap());
    rig.run("check -c cam.toml").expect(0, "");
    let help = String::from_utf8(rig.run("run --help").expect(0, "").stdout).unwrap();
    let flags: Vec<_> =
        help.split([' ', '[', '\n']).filter(|word| word.starts_with("--") && *word != "--help").collect();
    assert!(flags.len() > 10);
    flags.iter().for_each(|flag| assert!(manual.contains(&format!("`{flag}")), "{flag} is not in the manual"));
}

#[test]
fn variables_keep_what_an_environment_file_leaves_on_them() {
    let variables = [("\u{feff}WARPLINE_QUALITY", "\"60\"\r"), ("warpline_fps ", " 12.5"), ("WARPLINE_LOOP", "'Yes'")];
    let report =
        String::from_utf8(Outcome::of(Rig::new().command("check").envs(variables)).expect(0, "").stdout).unwrap();
    assert!(["quality = 60 ", "fps = 12.5 ", "loop = true "].iter().all(|line| report.contains(line)), "{report}");
}

#[test]
fn variables_of_the_scripts_and_of_kubernetes_are_not_settings() {
    let rig = Rig::new();
    let check = |name: &str, value| Outcome::of(rig.command("check").env(format!("WARPLINE_{name}"), value));
    for name in ["TOOLS", "SERVICE_HOST", "SERVICE_PORT_HTTP", "PORT", "PORT_8080_TCP_ADDR"] {
        check(name, "tcp://127.0.0.1:8080").expect(0, "");
    }
    check("PORT", "8080").expect(2, "WARPLINE_PORT");
}
