//! Checks the flags, environment variables and other names that the docs mention anywhere.

use std::collections::BTreeSet;

use crate::exempt;
use crate::pages::{Page, code_spans, first_value, has_word, read_all};
use crate::problems::Problems;
use crate::program::{Program, stdout_of};

/// The folders whose code may read an environment variable. These tests are left out, since they name variables too.
const CODE_FOLDERS: &[&str] = &[
    "src",
    "scripts",
    "systemd",
    "packaging",
    "benches",
    "tests/soak",
    ".ci",
    "tests/cli",
    "tests/vm",
    "tests/page",
    "tests/flash",
    "tests/xavier",
];

/// Returns every inline code span in the docs that is not exempt.
fn inline_code() -> BTreeSet<String> {
    let all = Page::all().into_iter().flat_map(|page| code_spans(&page.prose));
    all.filter(|span| exempt::SPANS.iter().all(|(text, _)| text != span)).collect()
}

#[test]
fn every_mentioned_flag_exists_and_takes_its_value() {
    let (program, mut problems) = (Program::new(), Problems::default());
    let names = |command: &str| program.flags(command).into_iter().flat_map(|flag| flag.names).collect::<Vec<_>>();
    let (ours, settings) =
        (program.commands().iter().flat_map(|command| names(command)).collect::<Vec<_>>(), names("run"));
    let scripts = read_all(&["scripts", "benches", "tests/soak/__main__.py"]);
    for span in inline_code().iter().filter(|span| span.starts_with("--")) {
        let flag = span.split([' ', '=']).next().unwrap().to_owned();
        problems.require(ours.contains(&flag) || has_word(&scripts, &flag), format!("there is no {flag}"));
        if settings.contains(&flag) && span[flag.len()..].contains(|letter: char| letter.is_lowercase()) {
            problems.record(span, program.run(&[vec!["check".into()], shlex::split(span).unwrap()].concat()).map(drop));
        }
    }
}

#[test]
fn every_command_and_flag_is_documented() {
    let (program, mut problems) = (Program::new(), Problems::default());
    let table = Page::named("reference/settings").table("Commands");
    let documented: Vec<_> =
        table.spans_in_column(0).iter().filter_map(|span| Some(span.split(' ').nth(1)?.to_owned())).collect();
    problems.require_same_names("commands", &documented, &program.commands());
    for command in program.commands() {
        let text = match command.as_str() {
            "run" | "check" => Page::named("reference/settings").table("Settings").spans_in_column(0).join(" "),
            "render" => Page::named("reference/settings").section("Render"),
            "doctor" => Page::named("guide/troubleshooting").section("The doctor"),
            "accept" => Page::named("guide/troubleshooting").section("The acceptance test"),
            _ => table.rows.iter().filter(|row| has_word(&row[0], &command)).map(|row| row.join(" ")).collect(),
        };
        for flag in program.flags(&command) {
            let is_documented = flag.names.iter().any(|name| has_word(&text, name));
            problems.require(is_documented, format!("warpline {command} {} is undocumented", flag.names[0]));
        }
    }
    let (script, page) = (read_all(&["scripts/flash-and-run.sh"]), read_all(&["docs/guide/deploy.md"]));
    let help = script.split("\n\n").next().unwrap();
    for flag in help.split([' ', ',', ':', '\n']).filter(|word| word.starts_with("--")) {
        problems.require(has_word(&page, flag), format!("flash-and-run.sh {flag} is undocumented"));
    }
}

#[test]
fn every_mentioned_variable_is_read_by_something() {
    let (program, mut problems, code) = (Program::new(), Problems::default(), read_all(CODE_FOLDERS));
    let keys = program.known_settings();
    let blocks = Page::all().into_iter().flat_map(|page| page.blocks).filter(|block| block.language == "sh");
    let assignments = blocks.flat_map(|block| shlex::split(&block.text).unwrap()).filter(|word| word.contains('='));
    let mut count = 0;
    for span in inline_code().into_iter().chain(assignments) {
        let (name, value) = span.split_once('=').unwrap_or((&span, ""));
        let is_plain = name.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_');
        let has_prefix =
            ["WARPLINE_", "XAVIER_", "VM_", "TEST_", "FLASH_", "DEB"].iter().any(|start| name.starts_with(start));
        if !is_plain || name.ends_with('_') || !(has_prefix || (name.contains('_') && !value.is_empty())) {
            continue;
        }
        count += 1;
        let key = name.strip_prefix("WARPLINE_").unwrap_or_default().to_lowercase();
        if keys.contains(&key) || key.starts_with("views__") {
            let value = shlex::split(value).unwrap().concat();
            problems.record(&span, stdout_of(program.command(&["check"]).env(name, value)).map(drop));
        } else {
            let in_simulator =
                name.strip_prefix("XAVIER_SIM_").is_some_and(|rest| code.contains(&format!("setting(\"{rest}\")")));
            problems.require(in_simulator || code.contains(name), format!("nothing reads {name}"));
        }
    }
    assert!(count > 20);
}

#[test]
fn the_scripts_variables_have_the_documented_defaults() {
    let (mut problems, code) = (Problems::default(), read_all(&["scripts", "systemd", "tests/vm"]));
    for table in
        [Page::named("design/testing").table("The virtual machine"), Page::named("guide/deploy").table("Recovery")]
    {
        for row in &table.rows {
            let values =
                if row[1].starts_with('`') { code_spans(&row[1]) } else { vec![first_value(&row[1]).to_owned()] };
            for (name, value) in code_spans(&row[0]).iter().zip(values) {
                let agrees = |line: &str| line.contains(name) && (value == "none" || line.contains(&value));
                problems.require(code.lines().any(agrees), format!("no script gives {name} the default {value}"));
            }
        }
    }
}

/// Returns each piece of `text` that follows `before`, up to the next `after`.
fn between(text: &str, before: &str, after: char) -> Vec<String> {
    text.split(before).skip(1).map(|rest| rest.split(after).next().unwrap().to_owned()).collect()
}

#[test]
fn the_suites_steps_checks_and_faults_are_the_documented_ones() {
    let (program, mut problems) = (Program::new(), Problems::default());
    let troubleshooting = Page::named("guide/troubleshooting");
    let suites = between(&read_all(&["scripts/suites"]), "\nsuite_", '(');
    let listed =
        ["Test suites", "Slow suites"].map(|heading| Page::named("design/testing").table(heading).spans_in_column(0));
    problems.require_same_names("suites", &listed.concat(), &suites);

    let only = program.flags("accept").into_iter().find(|flag| flag.names == ["--only"]).unwrap();
    let steps: Vec<_> = between(&only.help, "possible values: ", ']')[0].split(", ").map(str::to_owned).collect();
    problems.require_same_names("steps", &troubleshooting.table("Steps").spans_in_column(0), &steps);

    let simulator = Page::named("design/testing").table("The simulated Xavier");
    let injected = code_spans(&simulator.rows.iter().find(|row| row[0] == "`XAVIER_SIM_FAULT`").unwrap()[1]);
    problems.require_same_names(
        "simulator faults",
        &injected,
        &between(&read_all(&["tests/xavier"]), "has_fault(\"", '"'),
    );

    let (doctor, other) = (read_all(&["src/diagnose/doctor"]), troubleshooting.table("Errors and their fixes"));
    let checks = [troubleshooting.table("Checks").spans_in_column(0), other.spans_in_column(1)].concat();
    checks.iter().for_each(|name| {
        problems.require(doctor.contains(&format!("\"{name}\"")), format!("no check is named {name}"))
    });
    let sections = troubleshooting.section("The doctor") + &troubleshooting.section("Other CUDA software");
    for name in ["ok", "warn", "fail"].iter().flat_map(|kind| between(&doctor, &format!("Check::{kind}(\""), '"')) {
        problems.require(sections.contains(&format!("`{name}`")), format!("the check {name} is undocumented"));
    }
}
