//! Compares the docs' tables of settings, keys and defaults with what the binary reports.

use crate::pages::{Page, code_spans, first_value, has_word, read_all};
use crate::problems::Problems;
use crate::program::{Program, stdout_of};

#[test]
fn the_settings_have_the_documented_flags_keys_and_defaults() {
    let (program, mut problems, table) =
        (Program::new(), Problems::default(), Page::named("reference/settings").table("Settings"));
    let flags: Vec<_> = program.flags("run").into_iter().flat_map(|flag| flag.names).collect();
    problems.require_same_names("flags", &table.spans_in_column(0), &flags);
    let keys: Vec<_> = table.spans_in_column(1).iter().map(|key| key.replace(".NAME]", "").replace('[', "")).collect();
    problems.require_same_names("keys", &keys, &program.known_settings());
    for row in &table.rows {
        let Some(key) = code_spans(&row[1]).into_iter().next().filter(|key| key != "view" && !key.starts_with('['))
        else {
            continue;
        };
        problems
            .require(first_value(&row[0]) == format!("--{}", key.replace('_', "-")), format!("{key} has another flag"));
        let (documented, input) = (first_value(&row[2]), if key == "input" { "" } else { "-i clip.y4m" });
        // `check` prints a key that is newer than the release only when it is not at its default.
        if let Some((_, other)) = [("audio", "on"), ("discovery", "false")].into_iter().find(|(new, _)| *new == key) {
            let printed = [documented, other].map(|value| program.setting(&format!("--{key} {value}"), &key));
            problems.require(
                printed == [None, Some(other.to_owned())],
                format!("the default of {key} is not {documented}"),
            );
            continue;
        }
        let agrees =
            program.setting(input, &key).map_or(["none", "all"].contains(&documented), |real| real == documented);
        problems.require(agrees, format!("the default of {key} is not {documented}"));
        if row[2].starts_with(|first: char| first == '`' || first.is_ascii_digit()) {
            let name = format!("WARPLINE_{}", key.to_uppercase());
            let printed = stdout_of(program.command(&["check"]).env(&name, documented));
            problems
                .require(printed.is_ok_and(|text| text.contains(&name)), format!("{name} does not take {documented}"));
        }
    }
}

#[test]
fn the_other_commands_have_the_documented_flags_and_defaults() {
    let (program, mut problems) = (Program::new(), Problems::default());
    for (command, table) in [
        ("render", Page::named("reference/settings").table("Render")),
        ("doctor", Page::named("guide/troubleshooting").table("The doctor")),
        ("accept", Page::named("guide/troubleshooting").table("Flags")),
    ] {
        let flags = program.flags(command);
        for (name, row) in
            table.rows.iter().flat_map(|row| code_spans(&row[0]).into_iter().map(move |name| (name, row)))
        {
            let flag = flags.iter().find(|flag| flag.names.iter().any(|known| known == first_value(&name)));
            problems.require(flag.is_some(), format!("{command} has no {name}"));
            let default = flag.and_then(|flag| flag.help.split("[default: ").nth(1)?.split([' ', ';', ']']).next());
            if let Some(default) = default.filter(|_| table.header[1] == "Default") {
                let agrees = first_value(&row[1]).trim_end_matches(':') == default;
                problems.require(agrees, format!("the default of {command} {name} is {default}"));
            }
        }
    }
}

#[test]
fn the_tables_of_keys_and_choices_are_complete() {
    let (program, mut problems) = (Program::new(), Problems::default());
    // Each probe makes the binary list the names that it knows. The last field has those that the table leaves out,
    // because the docs describe them elsewhere.
    for (page, heading, probe, elsewhere) in [
        ("reference/settings", "Views", "--view zz=1", ""),
        ("reference/settings", "Lenses", "--lens zz", "auto"),
        ("guide/cameras", "V4L2 cameras", "-i /dev/video0,zz=1", ""),
        ("reference/video", "Decoders", "-i a.mp4,decoder=zz", ""),
        ("guide/lenses", "Calibration files", "--lens camchain.yaml,zz=1", ""),
        ("guide/recording", "Keys", "-o a.mp4,zz=1", "format view fps motion"),
        ("guide/views", "Projections", "--view projection=zz", ""),
        ("guide/lenses", "Mounts", "--mount zz", ""),
        ("guide/views", "Layouts", "--layout zz", "none"),
        ("guide/streaming", "The H.264 encoder", "--encoder zz", "auto"),
        ("design/architecture", "Memory", "--memory zz", "auto"),
    ] {
        let listed = Page::named(page).table(heading).spans_in_column(0);
        let names = listed.iter().map(|name| name.split('=').next().unwrap()).chain(elsewhere.split_whitespace());
        problems.require_same_names(
            heading,
            &names.map(str::to_owned).collect::<Vec<_>>(),
            &program.known_names(&format!("check {probe}")),
        );
    }
}

#[test]
fn every_key_and_value_of_a_spec_is_documented() {
    let (program, mut problems) = (Program::new(), Problems::default());
    let text: String = ["reference/settings", "reference/video", "guide/cameras", "guide/recording"]
        .map(|name| code_spans(&Page::named(name).prose).join(" "))
        .join(" ");
    let inputs = ["demo", "csi://0", "rtsp://localhost/a", "http://localhost/a", "a.mp4"]
        .map(|input| format!("-i {input},zz=1"));
    let others = [
        "-o a.mp4,zz=1",
        "-o a,format=zz",
        "--mount wall,zz=1",
        "--lens auto,zz=1",
        "--view sampling=zz",
        "--backend zz",
    ];
    for probe in inputs.iter().map(String::as_str).chain(others) {
        for key in program.known_names(&format!("check {probe}")) {
            problems.require(has_word(&text, &key), format!("{probe}: `{key}` is undocumented"));
        }
    }
}

#[test]
fn each_lens_takes_the_documented_keys() {
    let (program, mut problems, page) = (Program::new(), Problems::default(), Page::named("reference/settings"));
    let table_with = |key: &str| {
        let mut keys = page.tables().into_iter().map(|table| table.spans_in_column(0));
        keys.find(|keys| keys.iter().any(|known| known == key)).unwrap()
    };
    let shared = table_with("skew");
    let models = page.table("Lenses");
    // The docs give a series of coefficients as `k1` to `k6`, so a key's final digits are ignored in one comparison.
    let stems = |keys: Vec<String>| {
        keys.iter().map(|key| key.trim_end_matches(char::is_numeric).to_owned()).collect::<Vec<_>>()
    };
    // Code in parentheses is a key's value and not a key.
    let own_keys = |cell: &str| code_spans(&cell.replace(cell.split(['(', ')']).nth(1).unwrap_or("\0"), ""));
    for row in &models.rows {
        let mut keys = [own_keys(&row[1]), shared.clone()].concat();
        if let Some(other) = models.rows.iter().find(|other| keys.contains(&first_value(&other[0]).to_owned())) {
            keys.retain(|key| key != first_value(&other[0]));
            keys.extend(own_keys(&other[1]));
        }
        if first_value(&row[0]) == "dual" {
            keys.extend(table_with("back_cx"));
        }
        for model in code_spans(&row[0]) {
            let mut known = program.known_names(&format!("check --lens {model},zz=1"));
            known.retain(|key| key != "fov");
            problems.require_all_exist(&model, &keys, &known);
            problems.require_all_exist(&model, &stems(known), &stems(keys.clone()));
        }
    }
}

#[test]
fn views_have_the_documented_defaults() {
    let (program, mut problems, views) = (Program::new(), Problems::default(), Page::named("guide/views"));
    let mut expect = |arguments: &str, key: &str, cell: &str| {
        let real = program.setting(arguments, key);
        let agrees = match (real.as_deref(), first_value(cell)) {
            (Some("true"), "on") | (None, "" | "none" | "off" | "false" | "the" | "The") => true,
            (real, documented) => real == Some(documented),
        };
        problems.require(agrees, format!("with `{arguments}`, {key} is {real:?} and not {cell}"));
    };
    for row in Page::named("reference/settings").table("Views").rows.iter().filter(|row| row[0] != "`name`") {
        expect("", first_value(&row[0]), &row[1]);
    }
    for row in views.table("Projections").rows.iter().filter(|row| !row[2].is_empty()) {
        for (key, cell) in [("fov", &row[2]), ("size", &row[3])] {
            let view = format!("--view projection={}", first_value(&row[0]));
            expect(&view, key, cell);
            expect(&format!("{view} --mount ceiling"), key, cell.split("else ").last().unwrap());
        }
    }
    for row in Page::named("guide/lenses").table("Mounts").rows {
        for (projection, cell) in [("flat", &row[2]), ("stereographic", &row[3]), ("fisheye", &row[3])] {
            expect(&format!("--mount {} --view projection={projection}", first_value(&row[0])), "pitch", cell);
        }
    }
    for row in views.table("Layouts").rows {
        for (mount, cell) in [("wall", &row[1]), ("ceiling", &row[2]), ("floor", &row[2])] {
            let (projection, fov) = cell.split_once(": ").unwrap().1.split_once(", ").unwrap();
            let arguments = format!("--mount {mount} --layout {}", first_value(&row[0]));
            expect(&arguments, "projection", projection);
            expect(&arguments, "fov", fov.trim_end_matches('°'));
        }
    }
}

#[test]
fn the_examples_of_inputs_and_outputs_are_accepted() {
    let (program, mut problems, settings) = (Program::new(), Problems::default(), Page::named("reference/settings"));
    let mut check = |flag: &str, spec: &str| problems.record(spec, program.run(&["check", flag, spec]).map(drop));
    settings.table("Inputs").spans_in_column(0).iter().for_each(|form| check("-i", &form.replace('…', "localhost")));
    settings.table("Outputs").spans_in_column(0).iter().for_each(|form| check("-o", form));
    for row in Page::named("guide/recording").table("Keys").rows {
        code_spans(&row[1])
            .iter()
            .for_each(|value| check("-o", &format!("/mnt/ssd/{{n}}.mp4,{}={value}", first_value(&row[0]))));
    }
}

#[test]
fn every_function_and_name_of_the_formulas_exists() {
    let (program, mut problems, page) = (Program::new(), Problems::default(), Page::named("reference/formulas"));
    let parses = |text: &str| program.run(&["check", "--view", &format!("color={text}")]).is_ok();
    let functions = page.tables().into_iter().find(|table| table.header == ["Functions", "Other names"]).unwrap();
    let names = [functions.spans_in_column(0), functions.spans_in_column(1)].concat();
    let names: Vec<_> = names.iter().map(|call| call.split('(').next().unwrap()).collect();
    for name in &names {
        let exists = ["x", "x, y", "x, y, w"].iter().any(|arguments| parses(&format!("{name}({arguments})")));
        problems.require(exists, format!("there is no function {name}"));
    }
    page.table("The language")
        .spans_in_column(0)
        .iter()
        .for_each(|name| problems.require(parses(name), format!("there is no {name}")));
    let is_name = |word: &&str| word.chars().all(char::is_alphanumeric) && word.len() > 1;
    for name in read_all(&["src/formula/functions.rs"]).split('"').skip(1).step_by(2).filter(is_name) {
        problems.require(has_word(&page.prose, name), format!("the function {name} is undocumented"));
    }
}
