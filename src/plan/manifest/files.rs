//! A manifest's text: one file, or a folder of them as `kubectl apply -f` takes it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::engine::model::wording::printable;
use crate::sys::exit::Exit;
use crate::sys::textfile;

const MAX_SIZE_MIB: u64 = 4;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// Beside one of these, the files are not yet what the cluster gets.
const TEMPLATES: [(&str, &str); 4] = [
    ("kustomization.yaml", "kubectl kustomize"),
    ("kustomization.yml", "kubectl kustomize"),
    ("Kustomization", "kubectl kustomize"),
    ("Chart.yaml", "helm template"),
];
/// Begins each of a folder's files in their joined text, before its name.
const FILE_MARK: &str = "--- # epumgmt read this from ";

pub fn read_text(path: &Path) -> Result<String> {
    if !path.is_dir() {
        return read_file(path);
    }
    let refuse = |cause: String| Err(Exit::Input.because(format!("the folder {} {cause}", path.display())));
    if let Some((file, command)) = TEMPLATES.iter().find(|(file, _)| path.join(file).exists()) {
        return refuse(format!("has a {file}; save what `{command}` prints, and name that file"));
    }
    let mut text = String::new();
    for file in manifests_in(path).with_context(|| format!("cannot read {}", path.display()))? {
        let name = printable(&file.file_name().unwrap_or_default().to_string_lossy()).replace('\n', " ");
        text += &format!("{FILE_MARK}{name}\n{}\n", read_file(&file)?);
        if text.len() as u64 > MAX_SIZE_MIB << 20 {
            return refuse(format!("has more than the limit of {MAX_SIZE_MIB} MiB of manifests"));
        }
    }
    if text.is_empty() { refuse("has no .yaml, .yml or .json file".to_owned()) } else { Ok(text) }
}

/// YAML ends a line with a CR alone too, and `documents` goes by lines.
fn read_file(path: &Path) -> Result<String> {
    Ok(textfile::read(path, MAX_SIZE_MIB)?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// By name. Hidden files are an editor's or a file manager's.
fn manifests_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| {
        let is_hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !is_hidden
            && !file.is_dir()
            && EXTENSIONS.iter().any(|known| file.extension().is_some_and(|own| own.eq_ignore_ascii_case(known)))
    });
    files.sort_unstable();
    Ok(files)
}

/// One document of a stream.
pub struct Part<'a> {
    pub origin: String,
    /// In its file.
    pub lines_before: usize,
    pub text: &'a str,
}

pub fn documents<'a>(text: &'a str, origin: &str) -> Vec<Part<'a>> {
    let (mut parts, mut start, mut offset) = (Vec::new(), 0, 0);
    let (mut file, mut lines_before, mut lines) = (origin.to_owned(), 0, 0);
    for line in text.split_inclusive('\n') {
        if line.strip_prefix("---").is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace)) {
            parts.push(Part { origin: file.clone(), lines_before, text: &text[start..offset] });
            (start, lines_before) = (offset, lines);
        }
        (offset, lines) = (offset + line.len(), lines + 1);
        if let Some(name) = line.strip_prefix(FILE_MARK) {
            file = Path::new(origin).join(textfile::excerpt(name.trim_end(), 255)).display().to_string();
            (start, lines_before, lines) = (offset, 0, 0);
        }
    }
    parts.push(Part { origin: file, lines_before, text: &text[start..] });
    parts.retain(|part| !part.text.starts_with('%'));
    parts
}
