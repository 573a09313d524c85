//! Holds the manual to the product. A page's `sh` blocks are run, in order. Its `bash` blocks need a server, an
//! account or the reader's own files, so their commands are only parsed, as are those of `console` blocks.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::sandbox::{BINARY, Ran, Sandbox, provided, shipped};

fn pages() -> Vec<(String, String)> {
    let docs = ["docs", "docs/guides", "docs/reference", "docs/internals"].into_iter().flat_map(|folder| {
        let files = fs::read_dir(shipped(folder)).unwrap();
        files.map(move |page| format!("{folder}/{}", page.unwrap().file_name().display()))
    });
    let names = docs.filter(|name| name.ends_with(".md")).chain(["README.md".to_owned()]);
    names.map(|name| (name.clone(), fs::read_to_string(shipped(&name)).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// A clone's examples, and the files that pages take for granted.
fn readers_folder() -> Sandbox {
    let sandbox = Sandbox::new();
    for folder in ["plans", "workloads"] {
        std::os::unix::fs::symlink(shipped(folder), sandbox.path(folder)).unwrap();
    }
    sandbox.write("plan.yaml", fs::read(shipped("plans/local.yaml")).unwrap());
    sandbox.write("workload.def", fs::read(shipped("workloads/original.def")).unwrap());
    sandbox
}

#[test]
#[ignore = "takes minutes in a debug build; run scripts/test"]
fn the_commands_of_every_page_run() {
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), provided("PATH"));
    for (name, page) in pages() {
        let script: String = blocks(&page, "sh").collect();
        let sandbox = readers_folder().with_env("PATH", &path);
        // A page marks each command that shows a failing verdict.
        let script = script.replace("# exits with 6", "&& exit 1 || test $? = 6 #");
        let ran = Ran::from(
            sandbox.prepare(Command::new("bash")).args(["-euxo", "pipefail", "-c", &script]).output().unwrap(),
        );
        assert_eq!(ran.code, Some(0), "{name}:\n{}", ran.stderr);
    }
}

#[test]
fn the_commands_that_need_a_server_parse() {
    let (sandbox, mut parsed) = (Sandbox::new(), 0);
    for (name, page) in pages() {
        let [scripts, sessions] =
            ["bash", "console"].map(|kind| blocks(&page, kind).collect::<String>().replace("\\\n", " "));
        for line in scripts.lines().chain(sessions.lines().filter_map(|line| line.strip_prefix("$ "))) {
            let words = shlex::split(line).unwrap_or_else(|| panic!("{name}: {line}"));
            let arguments = words.iter().skip_while(|word| *word != "epumgmt").skip(1);
            let arguments: Vec<_> =
                arguments.take_while(|word| !["|", ">", "&", "&&"].contains(&word.as_str())).collect();
            if !arguments.is_empty() {
                let ran = Ran::from(sandbox.command("").args(arguments).arg("--help").output().unwrap());
                assert_eq!(ran.code, Some(0), "{name}: {line}\n{}", ran.stderr);
                parsed += 1;
            }
        }
    }
    assert!(parsed > 10);
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let readme = fs::read_to_string(shipped("README.md")).unwrap();
    let anchor = |heading: &str| {
        heading
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
            .trim()
            .replace(' ', "-")
    };
    for (name, page) in pages() {
        assert!(name == "README.md" || readme.contains(&format!("({name})")), "the README has no link to {name}");
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let own = shipped(&name);
            let target = if file.is_empty() { own.into() } else { Path::new(&own).with_file_name(file) };
            assert!(target.exists(), "{name}: {link}");
            let has_section = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(section.is_empty() || has_section(), "{name}: {link}");
        }
    }
}

#[test]
fn help_completions_and_man_pages_cover_the_commands() {
    let sandbox = Sandbox::new();
    let help = sandbox.ok("--help").prints("Watch a Slurm cluster:").prints("whitespace").stdout;
    assert_eq!(help.lines().find(|line| line.len() > 110), None);
    for shell in ["bash", "zsh", "fish"] {
        sandbox.ok(&format!("completions {shell}")).prints("execute-workload-test").prints("workloadfilename");
    }
    sandbox.ok("man-pages man");
    assert!(sandbox.read("man/epumgmt-killrun.1").contains(r"\-\-no\-fetch"));
}
