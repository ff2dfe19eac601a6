//! Holds `src/` to its shape: few entries, imports that point one way, and the operating system behind `os/`.
#![allow(clippy::unwrap_used, clippy::panic, reason = "this is a test")]

mod modules;

use std::collections::{BTreeMap, BTreeSet};

use modules::{Modules, rust_files, src};

fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults = Vec::from_iter(BTreeSet::from_iter(faults));
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

/// Gives each top-level module the number of its group in `lib.rs`, from the top.
fn layers() -> BTreeMap<String, usize> {
    let text = std::fs::read_to_string(src().join("lib.rs")).unwrap();
    let name = |line: &str| Some(line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';')?.to_owned());
    let groups = text.split("\n\n").enumerate();
    groups.flat_map(|(layer, group)| group.lines().filter_map(name).map(move |name| (name, layer))).collect()
}

/// Describes each import that lies on a cycle among the entries of one folder.
fn cycles(modules: &Modules) -> Vec<String> {
    // Two modules meet in their nearest common folder, where each stands for the entry that holds it.
    let mut edges = BTreeMap::new();
    for (from, to) in modules.dependencies() {
        let depth = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let entry = |path: &[String]| path[..path.len().min(depth + 1)].join("/");
        let files = format!("{} imports from {}", modules.0[from].file.display(), modules.0[&to].file.display());
        edges.entry((depth, entry(from), entry(&to))).or_insert(files);
    }
    let leads_back = |(depth, from, to): &(usize, String, String)| {
        let mut reached = vec![to];
        let is_new = |reached: &[&String], edge: &(usize, String, String)| {
            edge.0 == *depth && reached.contains(&&edge.1) && !reached.contains(&&edge.2)
        };
        while let Some(edge) = edges.keys().find(|edge| is_new(&reached, edge)) {
            reached.push(&edge.2);
        }
        reached.contains(&from)
    };
    edges.iter().filter(|(edge, _)| leads_back(edge)).map(|(_, files)| files.clone()).collect()
}

#[test]
fn src_has_at_most_twenty_entries() {
    assert!(std::fs::read_dir(src()).unwrap().count() <= 20);
}

#[test]
fn a_module_imports_only_from_the_layers_below_it() {
    let (modules, layers) = (Modules::read(), layers());
    assert_none(modules.dependencies().into_iter().filter_map(|(from, to)| {
        let is_below = from[0] == to[0] || layers[&to[0]] > layers[&from[0]];
        (!is_below).then(|| format!("{} imports from {}", modules.0[from].file.display(), to.join("::")))
    }));
}

#[test]
fn imports_point_one_way_inside_each_folder() {
    assert_none(cycles(&Modules::read()));
}

#[test]
fn a_cycle_is_found_through_re_exports_and_subfolders() {
    let with_last = |last: &str| {
        let files = [
            ("a/mod.rs", "mod b; mod c; pub use b::B;"),
            ("a/b.rs", "use super::c::d::D; pub struct B;"),
            ("a/c/mod.rs", "pub mod d;"),
            ("a/c/d.rs", last),
        ];
        cycles(&Modules::parse(files.map(|(file, text)| (file.into(), text.to_owned()))))
    };
    assert_eq!(with_last("#[cfg(test)] mod tests { use crate::a::B; }"), [""; 0]);
    let both = ["a/b.rs imports from a/c/d.rs", "a/c/d.rs imports from a/b.rs"];
    assert_eq!(with_last("fn f() { println!(\"{}\", crate::a::B); }"), both);
}

#[test]
fn the_pipeline_and_what_is_below_it_reach_the_backends_only_through_the_trait() {
    let (modules, layers) = (Modules::read(), layers());
    let backend = |path: &[String]| {
        path.get(1).filter(|name| path[0] == "backend" && ["gpu", "cpu"].contains(&&***name)).cloned()
    };
    assert_none(modules.dependencies().into_iter().filter_map(|(from, to)| {
        let may_choose = layers[&from[0]] <= layers["service"] || from[0] == "settings";
        let is_wrong = backend(&to).is_some() && backend(&to) != backend(from) && !may_choose;
        is_wrong.then(|| format!("{} imports from {}", modules.0[from].file.display(), to.join("::")))
    }));
}

#[test]
fn only_os_depends_on_the_operating_system() {
    let modules = Modules::read();
    assert_none(modules.0.iter().filter(|(path, _)| path[0] != "os").flat_map(|(_, module)| {
        let paths = module.paths.iter().chain(module.imports.values()).map(|path| path.join("::"));
        let crates = ["std::os", "libc", "rustix", "signal_hook", "sd_notify", "libloading::os"];
        let paths = paths.filter(move |path| crates.iter().any(|name| path.starts_with(name)));
        let words = ["unix", "windows", "target_os", "target_family"];
        let conditions = module.conditions.iter().filter(move |text| words.iter().any(|word| text.contains(word)));
        paths.chain(conditions.cloned()).map(|what| format!("{} uses {what}", module.file.display()))
    }));
}

#[test]
fn every_module_opens_by_saying_what_it_is_for() {
    let silent =
        rust_files(&src()).into_iter().filter(|file| !std::fs::read_to_string(file).unwrap().starts_with("//! "));
    assert_none(silent.map(|file| file.display().to_string()));
}

#[test]
fn no_two_types_share_a_name() {
    let modules = Modules::read();
    let mut files = BTreeMap::<_, Vec<_>>::new();
    // The names of the public API are fixed, and each instruction set or operating system has a twin of one type.
    let twins = ["neon", "portable", "windows"];
    for (path, module) in modules.0.iter().filter(|(path, _)| !path.iter().any(|part| twins.contains(&&**part))) {
        let is_public = |name: &&String| {
            ["arrays", "vision"].contains(&&*path[0]) && modules.0[&path[..1]].imports.contains_key(*name)
        };
        for name in module.types.iter().filter(|name| !is_public(name)) {
            files.entry(name).or_default().push(module.file.display().to_string());
        }
    }
    assert_none(
        files.iter().filter(|(_, files)| files.len() > 1).map(|(name, files)| format!("{name}: {}", files.join(" "))),
    );
}
