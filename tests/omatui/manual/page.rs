//! Reads a page of the manual as the steps that its reader takes.

use std::path::{Path, PathBuf};

pub struct Block {
    pub language: String,
    pub text: String,
}

/// A line to type, with the exit code that its comment gives, and the lines that are shown under it.
pub struct Typed<'a> {
    pub line: &'a str,
    pub exit: i32,
    pub shown: Vec<&'a str>,
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn pages() -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(root().join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    files.chain([root().join("README.md")]).filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

pub fn blocks(page: &Path) -> Vec<Block> {
    let text = std::fs::read_to_string(page).unwrap();
    let fenced = text.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    fenced.map(|(language, text)| Block { language: language.to_owned(), text: format!("{text}\n") }).collect()
}

impl Block {
    /// The file that it is to be saved as.
    pub fn name(&self) -> Option<&str> {
        let first = self.text.lines().find(|line| !line.starts_with("#!"))?;
        first.strip_prefix("# ").filter(|name| !name.contains([' ', '/']))
    }

    pub fn is_workflow(&self) -> bool {
        ["yaml", "json"].contains(&&*self.language)
            && (self.text.contains("tasks:") || self.text.contains("\"tasks\":"))
    }

    pub fn typed(&self) -> Vec<Typed<'_>> {
        let mut typed: Vec<Typed<'_>> = Vec::new();
        for line in self.text.lines() {
            match line.strip_prefix("$ ") {
                Some(line) => {
                    let exit = line.split_once("# exits ").map_or(0, |(_, code)| code.parse().unwrap());
                    typed.push(Typed { line, exit, shown: Vec::new() });
                }
                None => typed.last_mut().unwrap().shown.push(line),
            }
        }
        typed
    }
}
