//! Runs or validates every fenced code block and every inline command in the docs.
//!
//! Requests go only to a service that the test has started on loopback.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::pages::{Block, Page, code_spans, has_word, read_all, repo};
use crate::problems::Problems;
use crate::program::{Program, stdout_of};
use crate::rig::Outcome;
use crate::served::{CLIP, Served};
use crate::{exempt, outside};

/// The address that the docs' examples use. The test replaces it with the address of its own service.
const DOCUMENTED_ADDRESS: &str = "http://127.0.0.1:8080/";

type CheckResult = Result<(), String>;

fn require(condition: bool, problem: impl Into<String>) -> CheckResult {
    if condition { Ok(()) } else { Err(problem.into()) }
}

/// Runs the lines of one code block. They share a working folder, and the service that was most recently started.
struct Shell {
    program: Program,
    service: Option<Served>,
}

impl Shell {
    fn new() -> Self {
        Self { program: Program::new(), service: None }
    }

    /// Checks a block according to its language. Shell lines that are in `seen` have been checked and are skipped.
    fn check_block(
        &mut self,
        page: &str,
        Block { language, text }: &Block,
        seen: &mut BTreeSet<String>,
    ) -> CheckResult {
        match language.as_str() {
            _ if exempt::BLOCKS.iter().any(|(path, start, _)| *path == page && text.starts_with(start)) => Ok(()),
            "sh" => text.replace("\\\n", " ").lines().try_for_each(|line| {
                let is_new = seen.insert(line.split(" #").next().unwrap().trim().to_owned());
                if is_new { self.check_line(line).map_err(|problem| format!("{line}: {problem}")) } else { Ok(()) }
            }),
            "console" => {
                let (line, expected) = text.trim_start_matches("$ ").split_once('\n').unwrap();
                require(line.starts_with("warpline check "), "only `warpline check` is run in a console block")?;
                let printed =
                    self.bash(&format!("warpline() {{ '{}' \"$@\"; }}; {line}", env!("CARGO_BIN_EXE_warpline")))?;
                require(printed == expected, format!("it prints {printed}"))
            }
            "python" => require(read_all(&["python/tests/test_docs.py"]).contains(page), "test_docs.py must run it"),
            "toml" => {
                self.program.rig.write("block.toml", text);
                self.program.run(&["check", "-c", "block.toml"]).map(drop)
            }
            "text" if page == "docs/reference/formulas.md" => {
                self.program.run(&["render", text, "--size", "8x8", "-o", "a.png"]).map(drop)
            }
            _ => Err(format!("nothing checks this `{language}` block: see tests/docs/exempt.rs")),
        }
    }

    /// Checks one shell command. A command that this test cannot check fails unless it is exempt.
    fn check_line(&mut self, line: &str) -> CheckResult {
        let words = shlex::split(line).ok_or("a shell cannot read it")?;
        let substitute =
            |word: String| exempt::SUBSTITUTIONS.iter().find(|pair| pair.0 == word).map_or(word, |pair| pair.1.into());
        let words: Vec<String> = words.into_iter().skip_while(|word| word.contains('=')).map(substitute).collect();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words.as_slice() {
            [] => Ok(()),
            ["warpline", rest @ ..] | ["sudo", "-u", "warpline", "warpline", rest @ ..] => self.check_warpline(rest),
            ["cargo", rest @ ..] => self.check_cargo(rest),
            ["curl", ..] => self.check_curl(line),
            ["ffplay", .., url] => {
                let path = url.strip_prefix(DOCUMENTED_ADDRESS).ok_or("it names another host")?;
                let can_be_served = !path.ends_with(".ts") || outside::ffmpeg().is_some();
                require(!can_be_served || self.service().get(&format!("/{path}")).status == 200, "it is not served")
            }
            [path, rest @ ..] if is_script(path) => check_script(path, rest),
            _ => require(
                exempt::COMMANDS.iter().any(|(start, _)| line.trim().starts_with(start)),
                "nothing checks this command: see tests/docs/exempt.rs",
            ),
        }
    }

    /// Runs a warpline command. If it names a device, a URL or a path outside the folder, it is only validated.
    fn check_warpline(&mut self, words: &[&str]) -> CheckResult {
        let (command, flags) = match words {
            [command, flags @ ..] if !command.starts_with('-') => (*command, flags),
            flags => ("run", flags),
        };
        let values = |names: [&str; 2]| -> Vec<&str> {
            flags.windows(2).filter(|pair| names.contains(&pair[0])).map(|pair| pair[1]).collect()
        };
        let (inputs, outputs) = (values(["-i", "--input"]), values(["-o", "--output"]));
        let run_with = |before: &[&str], after: &[&str]| self.program.run(&[before, flags, after].concat());
        match command {
            _ if exempt::PARSE_ONLY.iter().any(|(name, _)| *name == command) => {
                inputs.iter().try_for_each(|input| self.program.run(&["check", "-i", input]).map(drop))?;
                run_with(&[command], &["--help"]).map(drop)
            }
            "render" | "lens" | "board" if flags.is_empty() => run_with(&[command], &["--help"]).map(drop),
            "doctor" => {
                let Outcome { status, stdout, stderr } = Outcome::of(&mut self.program.command(words));
                require(matches!(status, Some(0 | 1)) && !stdout.is_empty(), stderr)
            }
            "run" | "render" => {
                if command == "run" {
                    run_with(&["check"], &[])?;
                }
                let is_external = |place: &&str| place.starts_with(['/', '~']) || place.contains(':');
                if inputs.iter().chain(&outputs).any(is_external) {
                    return require(command == "run", "it writes outside its folder");
                }
                self.run_on_cpu(command, flags, !outputs.is_empty())
            }
            _ => run_with(&[command], &[]).map(drop),
        }
    }

    /// Runs `run` or `render`, which must write a file if it has outputs, and must otherwise serve a snapshot.
    fn run_on_cpu(&mut self, command: &str, flags: &[&str], has_outputs: bool) -> CheckResult {
        let mut words = [&[command], flags, &["--backend", "cpu"]].concat();
        if let Some(at) = words.iter().position(|word| *word == "--listen") {
            words.drain(at..at + 2);
        }
        if words.contains(&"clip.mp4") {
            let Some(mut ffmpeg) = outside::ffmpeg() else { return Ok(()) };
            stdout_of(ffmpeg.args(["-y", "-i", "clip.y4m", "clip.mp4"]).current_dir(self.program.rig.path(".")))?;
        }
        if has_outputs {
            let count = || crate::pages::files(self.program.rig.path(".")).len();
            let before = count();
            self.program.run(&words)?;
            return require(count() > before, "it wrote nothing");
        }
        let service = Served::spawn(self.program.command(&words).args(["--listen", "127.0.0.1:0"])).listening();
        self.service.insert(service).get("/snapshot?token=0123456789abcdef").picture();
        Ok(())
    }

    /// Has Cargo parse its own arguments without building, and runs warpline with the arguments after `--`.
    fn check_cargo(&mut self, words: &[&str]) -> CheckResult {
        let mut parts = words.split(|word| *word == "--");
        let (own, passed_on) = (parts.next().unwrap(), parts.next().unwrap_or_default());
        stdout_of(Command::new(env!("CARGO")).args(own).arg("--help").current_dir(repo()))?;
        for (folder, name) in own.windows(2).filter_map(|pair| match pair {
            ["--example", name] => Some(("examples", name)),
            ["--test", name] => Some(("tests", name)),
            _ => None,
        }) {
            let path = repo().join(folder).join(name);
            require(path.is_dir() || path.with_extension("rs").exists(), format!("{folder} has no {name}"))?;
        }
        if own[0] == "run" && !own.contains(&"--example") { self.check_warpline(passed_on) } else { Ok(()) }
    }

    fn check_curl(&mut self, line: &str) -> CheckResult {
        require(line.matches("://").count() == 1 && line.contains(DOCUMENTED_ADDRESS), "it names another host")?;
        if outside::need("curl", Command::new("curl").arg("--version").output().ok()).is_none() {
            return Ok(());
        }
        let line = line.replace(DOCUMENTED_ADDRESS, &format!("http://{}/", self.service().address));
        self.bash(&line.replacen("curl", "curl -q -fsS --noproxy '*' --max-time 30", 1)).map(drop)
    }

    /// Returns the block's service. If the block has started none, this starts one with a single view.
    fn service(&mut self) -> &Served {
        self.service
            .get_or_insert_with(|| Served::start(&self.program.rig, &format!("{CLIP} --view size=64x64 --backend cpu")))
    }

    fn bash(&self, line: &str) -> Result<String, String> {
        stdout_of(Command::new("bash").args(["-o", "pipefail", "-c", line]).current_dir(self.program.rig.path(".")))
    }
}

fn is_script(word: &str) -> bool {
    ["scripts/", "benches/"].iter().any(|folder| word.starts_with(folder))
        && (word.ends_with(".sh") || word.ends_with(".py"))
}

/// Checks that a script's source mentions the flags that it is given.
///
/// Scripts are not run, because they build, flash and connect to other machines.
fn check_script(path: &str, arguments: &[&str]) -> CheckResult {
    let mode = repo().join(path).metadata().map_err(|error| error.to_string())?.permissions().mode();
    require(mode & 0o111 != 0 || arguments.is_empty(), "it is not executable")?;
    let text = match path {
        "scripts/soak.sh" => read_all(&[path, "tests/soak/__main__.py"]),
        _ if path.starts_with("benches/") => read_all(&[path, "benches/rig.py"]),
        _ => read_all(&[path]),
    };
    arguments.iter().try_for_each(|word| match word {
        flag if flag.starts_with("--") => {
            require(has_word(&text, flag.split('=').next().unwrap()), format!("it has no {flag}"))
        }
        suite if path == "scripts/test.sh" => require(
            read_all(&["scripts/suites"]).contains(&format!("suite_{suite}()")),
            format!("there is no suite {suite}"),
        ),
        _ => Ok(()),
    })
}

#[test]
fn every_fenced_block_works() {
    let (mut problems, mut seen) = (Problems::default(), BTreeSet::new());
    for page in Page::all() {
        for block in &page.blocks {
            problems.record(&page.path, Shell::new().check_block(&page.path, block, &mut seen));
        }
    }
    assert!(seen.len() > 50);
}

#[test]
fn every_inline_command_works() {
    let is_command = |span: &String| {
        let first = span.split(' ').next().unwrap();
        (["warpline", "cargo", "curl"].contains(&first) && span.contains(' ')) || is_script(first)
    };
    let all = Page::all().into_iter().flat_map(|page| code_spans(&page.prose)).filter(is_command);
    let commands: BTreeSet<_> = all.filter(|span| exempt::SPANS.iter().all(|(text, _)| text != span)).collect();
    let mut problems = Problems::default();
    commands.iter().for_each(|command| problems.record(command, Shell::new().check_line(command)));
    assert!(commands.len() > 20);
}

#[test]
fn the_packaged_settings_load_with_every_example_switched_on() {
    let example = |line: &str| Some(format!("{}\n", line.strip_prefix('#').filter(|rest| !rest.starts_with(' '))?));
    let text: String = read_all(&["packaging/warpline.toml"]).lines().filter_map(example).collect();
    assert!(text.contains("[views."));
    Shell::new().check_block("", &Block { language: "toml".into(), text }, &mut BTreeSet::new()).unwrap();
}

#[test]
fn wrong_docs_are_noticed() {
    for (language, text) in [
        ("sh", "warpline run -i /dev/video0 --veiw yaw=1"),
        ("sh", "warpline run -i /dev/video0,formt=yuyv"),
        ("sh", "warpline run -i missing.y4m -o a.jpg"),
        ("sh", "warpline bench --array"),
        ("sh", "warpline doctor --jsn"),
        ("sh", "warpline licens"),
        ("sh", "scripts/flash-and-run.sh --roll-back ada@gate"),
        ("sh", "scripts/test.sh lnit"),
        ("sh", "scripts/missing.sh"),
        ("sh", "cargo build --relase"),
        ("sh", "cargo test --test missing"),
        ("sh", "ffplay http://127.0.0.1:8080/views/missing/stream"),
        ("sh", "make install"),
        ("toml", "qualty = 3"),
        ("console", "$ warpline check | grep ^quality\nquality = 1\n"),
        ("json", "{}"),
    ] {
        let block = Block { language: language.into(), text: text.into() };
        assert!(Shell::new().check_block("", &block, &mut BTreeSet::new()).is_err(), "{text}");
    }
}
