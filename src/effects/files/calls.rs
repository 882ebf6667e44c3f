//! Reads, writes, edits and searches files, within the fences of the call.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::find::{leads_nowhere, split, unignored};
use super::{edit, protected};
use crate::effects::site::Site;
use crate::run::{Answer, Captured, Ending, Failure, FileCall, FileOperation, MASK};
use crate::workflow::schema::FailureKind;
use crate::workflow::{OWN_FOLDER, limits};

/// Bytes in the answer of a search, which goes into a prompt.
const LISTING_BYTES: usize = 64 << 10;
/// Bytes shown of one matching line.
const LINE_BYTES: usize = 500;

/// Blocks. A write or an edit answers with no text.
pub fn perform(site: &Site, call: &FileCall) -> Ending {
    let fenced = Fenced { site, call };
    let answer = match &call.operation {
        FileOperation::Read => fenced.read(),
        FileOperation::Write { content } => return fenced.write(content),
        FileOperation::Edit { old, new, all } => match fenced.edited(old, new, *all) {
            Ok(text) => return fenced.write(&text),
            Err(failure) => Err(failure),
        },
        FileOperation::Grep { pattern } => return fenced.grep(pattern).map_or_else(Ending::Failed, answered),
        FileOperation::Glob { pattern } => fenced.glob(pattern).map(Some),
    };
    match answer.map(|text| text.map(|text| site.redactor().captured(&text))) {
        Ok(text) => text.map_or(Ending::Answered(Answer::Text(None)), answered),
        Err(failure) => Ending::Failed(failure),
    }
}

fn answered(text: Captured) -> Ending {
    Ending::Answered(if text.altered.is_some() { Answer::MaskedText(text) } else { Answer::Text(Some(text.text)) })
}

struct Fenced<'a> {
    site: &'a Site,
    call: &'a FileCall,
}

impl Fenced<'_> {
    fn read(&self) -> Result<Option<String>, Failure> {
        match read_whole(&self.admit(self.call.path.as_ref())?) {
            Err(error) if leads_nowhere(&error) => Ok(None),
            text => text.map(Some).map_err(|error| self.cannot("read", &error)),
        }
    }

    fn edited(&self, old: &str, new: &str, all: bool) -> Result<String, Failure> {
        let text = self.read()?.ok_or_else(|| self.unsuitable("does not exist"))?;
        // A complaint quotes part of a line, in which part of a secret would not be recognised.
        let complain = |_| edit::replace(&self.site.redactor().text(&text), old, new, all).err();
        let why = |why| complain(why).unwrap_or_else(|| "has a secret there, so edit another part of it".to_owned());
        edit::replace(&text, old, new, all).map_err(|it| self.unsuitable(&why(it)))
    }

    fn write(&self, content: &str) -> Ending {
        let replace = |path: PathBuf| replace(&path, content).map_err(|error| self.cannot("write", &error));
        match self.admit(self.call.path.as_ref()).and_then(replace).map(|folder| folder.sync_all()) {
            Ok(Ok(())) => Ending::Answered(Answer::Text(None)),
            // It is in place, but may not outlast a power cut.
            Ok(Err(error)) => Ending::Unknown(self.cannot("sync", &error)),
            Err(failure) => Ending::Failed(failure),
        }
    }

    /// Each file is masked before it is searched, since a line that is cut may hold only part of a secret.
    fn grep(&self, pattern: &str) -> Result<Captured, Failure> {
        let (redactor, mut altered) = (self.site.redactor(), None);
        let regex = Regex::new(pattern).map_err(|error| Failure::new(FailureKind::Validation, error.to_string()))?;
        let matches_in = |path: PathBuf| {
            // What is binary, too large or not to be read is not searched.
            let text = self.admit(&path).ok().and_then(|path| read_whole(&path).ok()).unwrap_or_default();
            let Captured { text, altered: masked, .. } = redactor.captured(&text);
            altered = altered.take().or(masked);
            let lines = text.lines().zip(1..).filter(|(line, _)| regex.is_match(line)).take(LISTING_BYTES);
            let show = |(line, number): (&str, u64)| {
                format!("{}:{number}:{}", path.display(), &line[..line.floor_char_boundary(LINE_BYTES)])
            };
            lines.map(show).collect::<Vec<_>>()
        };
        let found = listing(self.files(".")?.into_iter().flat_map(matches_in));
        Ok(Captured { altered: altered.filter(|_| found.contains(MASK)), ..found.into() })
    }

    /// A pattern with no folder in it matches at any depth, as in `.gitignore`.
    fn glob(&self, pattern: &str) -> Result<String, Failure> {
        let pattern = if pattern.contains('/') { pattern.to_owned() } else { format!("**/{pattern}") };
        Ok(listing(self.files(&pattern)?.into_iter().map(|path| path.display().to_string())))
    }

    fn files(&self, glob: &str) -> Result<Vec<PathBuf>, Failure> {
        let folder = self.admit(self.call.path.as_ref())?;
        if !folder.exists() {
            return Err(self.unsuitable("does not exist"));
        }
        let (start, rest) = split(&folder, glob);
        let start = Path::new(&self.call.path).join(start);
        let start = start.strip_prefix(".").unwrap_or(&start);
        self.admit(start)?;
        let (site, call) = (self.site.clone(), self.call.clone());
        unignored(&self.site.workspace, start, &rest, move |link| {
            Fenced { site: &site, call: &call }.admit(link).is_ok()
        })
    }

    /// Where `path` really leads, if that is allowed. The ledger never is: it is the record of what tasks did.
    fn admit(&self, path: &Path) -> Result<PathBuf, Failure> {
        let resolve = |path| self.site.resolve(path).map_err(|error| self.cannot("find", &error));
        let refuse = |why: String| Err(Failure::new(FailureKind::Policy, format!("{} is {why}", path.display())));
        let (resolved, workspace) = (resolve(path)?, resolve(Path::new("."))?);
        if let Some(fence) = self.call.fences.iter().find(|fence| !self.site.encloses(fence, &resolved)) {
            let folders = fence.join(", ");
            let keys = "`policy.workspaceRoot`, `policy.writableRoots` or an agent's `cwd`";
            return refuse(format!("outside the folders that may be used: [{folders}]; they come from {keys}"));
        }
        if resolved.strip_prefix(workspace).is_ok_and(|inner| inner.iter().any(|part| part == OWN_FOLDER)) {
            return refuse(format!("in {OWN_FOLDER}, which only omatui uses"));
        }
        match protected::reason(self.site, path, &resolved, self.call.operation.writes()).filter(|_| self.call.by_agent)
        {
            Some(what) => refuse(format!("{what}; `policy.agentPaths` can allow it")),
            None => Ok(resolved),
        }
    }

    fn cannot(&self, verb: &str, error: &io::Error) -> Failure {
        Failure::new(FailureKind::Io, format!("cannot {verb} {}: {error}", self.call.path))
    }

    fn unsuitable(&self, why: &str) -> Failure {
        Failure::new(FailureKind::Validation, format!("{} {why}", self.call.path))
    }
}

/// The text exactly as it is stored, so that an edit changes nothing else.
fn read_whole(path: &Path) -> io::Result<String> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limits::FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limits::FILE_BYTES >> 20)));
    }
    io::read_to_string(File::open(path)?.take(limits::FILE_BYTES))
}

/// Readers see the old content or the new, never a part. Returns the folder, which is yet to be synced.
fn replace(path: &Path, content: &str) -> io::Result<File> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent)?;
    let folder = File::open(parent)?;
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(parent)?;
    if let Some(old) = old {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(content.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(folder)
}

fn listing(lines: impl Iterator<Item = String>) -> String {
    let mut text = String::new();
    for line in lines {
        if text.len() + line.len() >= LISTING_BYTES {
            return text + "(more are left out; narrow the search)\n";
        }
        text.extend([&line, "\n"]);
    }
    text
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// A workspace with a link to a folder outside it.
    struct Fixture(tempfile::TempDir);

    impl Fixture {
        fn new() -> Self {
            let fixture = Self(tempfile::tempdir().unwrap());
            fs::create_dir_all(fixture.path("../outside")).unwrap();
            fs::write(fixture.path("../outside/private.txt"), "one private line").unwrap();
            symlink("../outside", fixture.path("door")).unwrap();
            fixture
        }

        fn path(&self, path: &str) -> PathBuf {
            self.0.path().join("work").join(path)
        }

        fn call(&self, path: &str, operation: FileOperation) -> Result<Option<String>, FailureKind> {
            let site = Site { workspace: self.path(""), ..Site::default() };
            match perform(
                &site,
                &FileCall { operation, path: path.into(), fences: vec![vec![".".into()]], by_agent: false },
            ) {
                Ending::Answered(Answer::Text(text)) => Ok(text),
                Ending::Failed(failure) => Err(failure.kind),
                other => panic!("{other:?}"),
            }
        }
    }

    fn write(content: &str) -> FileOperation {
        FileOperation::Write { content: content.into() }
    }

    #[test]
    fn a_write_creates_folders_and_keeps_the_mode() {
        let work = Fixture::new();
        assert_eq!(work.call("a/b/go.sh", FileOperation::Read), Ok(None));
        work.call("a/b/go.sh", write("one")).unwrap();
        fs::set_permissions(work.path("a/b/go.sh"), Permissions::from_mode(0o775)).unwrap();
        work.call("a/b/go.sh", write("two")).unwrap();
        assert_eq!(work.call("a/b/go.sh", FileOperation::Read), Ok(Some("two".into())));
        assert_eq!(fs::metadata(work.path("a/b/go.sh")).unwrap().permissions().mode() & 0o777, 0o775);
    }

    #[test]
    fn an_edit_needs_exactly_one_match_unless_it_replaces_all() {
        let work = Fixture::new();
        work.call("f", write("a b a")).unwrap();
        let edit = |old: &str, all| work.call("f", FileOperation::Edit { old: old.into(), new: "x".into(), all });
        for refused in [edit("a", false), edit("c", true), edit("", true)] {
            assert_eq!(refused, Err(FailureKind::Validation));
        }
        assert_eq!([edit("b", false), edit("a", true)], [Ok(None), Ok(None)]);
        assert_eq!(fs::read_to_string(work.path("f")).unwrap(), "x x x");
    }

    #[test]
    fn no_path_leads_through_a_fence_or_into_the_ledger() {
        let work = Fixture::new();
        symlink("../outside/new.txt", work.path("dangling")).unwrap();
        for path in ["../outside/new.txt", "door/a/new.txt", "dangling", "new/../door/new.txt", ".omatui/ledger.db"] {
            assert_eq!(work.call(path, write("x")), Err(FailureKind::Policy), "{path}");
        }
        assert_eq!(work.call("door/private.txt", FileOperation::Read), Err(FailureKind::Policy));
        assert_eq!(work.call(".", FileOperation::Glob { pattern: "../*/*".into() }), Err(FailureKind::Policy));
        assert_eq!(fs::read_dir(work.path("../outside")).unwrap().count(), 1);
    }

    #[test]
    fn a_search_stays_inside_the_fence_and_says_when_it_is_cut() {
        let work = Fixture::new();
        work.call("src/a.txt", write("first\nsecond line")).unwrap();
        let grep = |path| work.call(path, FileOperation::Grep { pattern: "l.ne".into() }).unwrap().unwrap();
        assert_eq!([grep("."), grep("src/a.txt")], ["src/a.txt:2:second line\n"; 2]);
        assert_eq!(work.call(".", FileOperation::Glob { pattern: "*.txt".into() }), Ok(Some("src/a.txt\n".into())));
        work.call("big", write(&"line\n".repeat(100_000))).unwrap();
        assert!(grep("big").len() < LISTING_BYTES + 100 && grep("big").ends_with("narrow the search)\n"));
    }
}
