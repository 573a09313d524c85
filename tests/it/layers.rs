//! Holds the source to the layers that docs/internals/architecture.md gives.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::sandbox::shipped;

/// Each file's path inside `src`, and its code without comments and tests.
fn sources() -> Vec<(String, String)> {
    fn walk(path: &Path, found: &mut Vec<(String, String)>) {
        if path.file_stem().is_some_and(|name| name == "tests") {
            return;
        }
        if let Ok(entries) = fs::read_dir(path) {
            entries.for_each(|entry| walk(&entry.unwrap().path(), found));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let (name, text) = (path.strip_prefix(shipped("src")).unwrap(), fs::read_to_string(path).unwrap());
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code: Vec<&str> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            found.push((name.to_str().unwrap().trim_end_matches(".rs").to_owned(), code.join("\n")));
        }
    }
    let mut found = Vec::new();
    walk(Path::new(&shipped("src")), &mut found);
    found.retain(|(name, _)| name != "main");
    found
}

/// The manual's table: each group, and the groups that it may import.
fn groups() -> Vec<(String, Vec<String>)> {
    let page = fs::read_to_string(shipped("docs/internals/architecture.md")).unwrap();
    let table = page.split("\n\n").find(|block| block.starts_with("| Group")).unwrap();
    let names = |cell: &str| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>();
    let row = |row: &str| {
        let cells: Vec<&str> = row.split('|').collect();
        (names(cells[1]).remove(0), names(cells[3]))
    };
    table.lines().skip(2).map(row).collect()
}

fn is_inside(path: &str, group: &str) -> bool {
    path.strip_prefix(group).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The paths from the crate's root that the code names, with `/` between their parts.
fn imports(file: &str, code: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (start, root) in ["crate::", "super::"].into_iter().flat_map(|root| code.match_indices(root)) {
        if code[..start].ends_with("::") {
            continue;
        }
        let rest = &code[start..];
        let (path, after) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && !"_:".contains(c)).unwrap());
        let listed = after.strip_prefix('{').filter(|_| path.ends_with("::"));
        for last in listed.map_or("", |list| list.split('}').next().unwrap()).split(',') {
            let mut parts = Vec::from_iter(file.trim_end_matches("/mod").split('/').filter(|_| root == "super::"));
            for part in path.split("::").chain(last.trim().split("::")).filter(|part| !["crate", ""].contains(part)) {
                if part == "super" { _ = parts.pop() } else { parts.push(part) }
            }
            found.extend((listed.is_none() || !last.trim().is_empty()).then(|| parts.join("/")));
        }
    }
    found
}

#[test]
fn each_group_imports_only_what_its_row_names() {
    let (groups, mut breaches) = (groups(), Vec::new());
    for (place, (group, allowed)) in groups.iter().enumerate() {
        let is_below = |name: &String| groups[place + 1..].iter().any(|(later, _)| is_inside(later, name));
        assert!(allowed.iter().all(is_below), "{group} may import a group that is not below it");
    }
    for (file, code) in sources().into_iter().filter(|(file, _)| file != "engine/mod") {
        let (group, allowed) = groups.iter().find(|(group, _)| is_inside(&file, group)).expect(&file);
        let is_allowed = |path: &String| allowed.iter().chain([group]).any(|group| is_inside(path, group));
        let forbidden = imports(&file, &code).into_iter().filter(|path| !is_allowed(path));
        breaches.extend(forbidden.map(|path| format!("{file} imports {path}")));
    }
    assert!(breaches.is_empty(), "{}", breaches.join("\n"));
}

#[test]
fn the_engine_has_no_clock_no_input_or_output_and_no_unseeded_randomness() {
    let impure = "tokio clap rayon tracing rustix async std::fs std::io std::net std::process std::env std::thread Instant \
                  SystemTime ::now( rand::rng( std::collections::HashMap RandomState println! uuid";
    let mut breaches = Vec::new();
    for (file, code) in sources().into_iter().filter(|(file, _)| is_inside(file, "engine")) {
        let used = impure.split(' ').filter(|word| code.contains(word));
        breaches.extend(used.map(|word| format!("{file} uses {word}")));
    }
    assert!(breaches.is_empty(), "{}", breaches.join("\n"));
}

/// A module and its own parts may use each other.
#[test]
fn no_files_import_each_other_in_a_circle() {
    let sources = sources();
    let modules: Vec<&str> = sources.iter().map(|(file, _)| file.trim_end_matches("/mod")).collect();
    let mut edges = BTreeSet::new();
    for ((file, code), &from) in sources.iter().zip(&modules) {
        let owner =
            |path: String| modules.iter().filter(|module| is_inside(&path, module)).max_by_key(|name| name.len());
        let used = imports(file, code).into_iter().filter_map(owner);
        edges.extend(used.filter(|to| !is_inside(from, to) && !is_inside(to, from)).map(|&to| (from, to)));
    }
    // What is left, once every edge with a loose end is gone, lies on a circle or between two.
    loop {
        let (froms, tos): (BTreeSet<_>, BTreeSet<_>) = edges.iter().copied().unzip();
        let before = edges.len();
        edges.retain(|(from, to)| tos.contains(from) && froms.contains(to));
        if edges.len() == before {
            break;
        }
    }
    assert!(edges.is_empty(), "{edges:#?}");
}
