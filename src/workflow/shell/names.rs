//! The paths that a command names. Any word may be one, and whoever asks knows which of them are files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use brush_parser::Token;
use indexmap::IndexSet;
use regex::{Captures, Regex};

use super::{base_name, tokens};
use crate::workflow::document::TextOr;
use crate::workflow::paths::{from_workspace, is_whole_workspace};
use crate::workflow::schema::{Env, Program};

/// Programs whose first argument is the script that really runs. A version after the name is ignored.
const INTERPRETERS: [&str; 15] = [
    "sh", "bash", "dash", "zsh", "ksh", "fish", "python", "node", "ruby", "perl", "php", "lua", "Rscript", "pwsh", ".",
];
/// The same, for those whose script only a repair looks for.
const RUNNERS: [&str; 6] = ["source", "tsx", "ts-node", "deno", "bun", "uv"];
/// Programs that start the tests which they are given, or else all that they find.
const TEST_RUNNERS: [&str; 2] = ["pytest", "unittest"];
/// Words after which the name of the program is still to come.
const WRAPPERS: [&str; 20] = [
    "!", "{", "if", "then", "elif", "else", "while", "until", "do", "time", "exec", "env", "timeout", "nice", "nohup",
    "sudo", "xargs", "stdbuf", "npx", "poetry",
];
/// The script that a program reads without being told to.
const RECIPES: [(&str, &str); 4] =
    [("make", "Makefile"), ("make", "makefile"), ("make", "GNUmakefile"), ("just", "justfile")];
/// How deep a quoted word is read as a script of its own, as in `sh -c '…'`.
const NESTING: usize = 3;
const MOST_FOLDERS: usize = 8;
const LONGEST_PATH: usize = 1024;

/// Each is a path from the workspace, or a glob.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Named {
    pub read: BTreeSet<String>,
    /// The targets of `>` and `>>`.
    pub written: BTreeSet<String>,
    /// Those of them that it replaces.
    pub replaced: BTreeSet<String>,
    /// Those of `read` that it starts.
    pub scripts: BTreeSet<String>,
}

impl Named {
    pub fn by(program: &Program, env: &Env, cwd: Option<&str>, workspace: &Path) -> Self {
        let folders = vec![PathBuf::from(cwd.unwrap_or_default())];
        let mut reader = Reader { env, workspace, folders, depth: 0, named: Self::default() };
        for value in env.values() {
            if let TextOr::Text(text) = value {
                text.split(':').chain([text.as_str()]).for_each(|path| reader.add(path, Use::Read));
            }
        }
        match program {
            TextOr::Text(script) => reader.script(script),
            TextOr::Other(words) => reader.command(words),
        }
        reader.named
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Read,
    Append,
    Replace,
    Start,
}

struct Reader<'a> {
    env: &'a Env,
    workspace: &'a Path,
    /// The folder that it starts in, and then those that it may be in, the likeliest first. A subshell or a branch may
    /// have taken a `cd` back.
    folders: Vec<PathBuf>,
    depth: usize,
    named: Named,
}

impl Reader<'_> {
    fn script(&mut self, script: &str) {
        let Some(tokens) = tokens(script).filter(|_| self.depth < NESTING) else { return self.loosely(script) };
        let (mut words, mut tokens) = (Vec::new(), tokens.iter().peekable());
        while let Some(token) = tokens.next() {
            match token {
                Token::Word(word, _) => words.push(self.expanded(word)),
                Token::Operator(sign, _) if sign.contains(['<', '>']) => {
                    let target = tokens.next_if(|next| matches!(next, Token::Word(..)));
                    let target = target.map(|target| self.expanded(target.to_str())).unwrap_or_default();
                    let writing = if sign.ends_with(">>") { Use::Append } else { Use::Replace };
                    self.add(&target, if sign.starts_with('<') { Use::Read } else { writing });
                }
                Token::Operator(..) => self.command(&std::mem::take(&mut words)),
            }
        }
        self.command(&words);
    }

    /// A word without its quotes. What cannot be known of it becomes `*`.
    fn expanded(&mut self, word: &str) -> String {
        static EXPANSION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?s)\$\((.*)\)|`([^`]*)`|\$(\w+)|\$\{(\w+)\}|\$\{\w+:?[-=]([^}]*)\}|\$\{[^}]*\}")
                .expect("it is valid")
        });
        let unquoted = shlex::split(word).and_then(|words| <[String; 1]>::try_from(words).ok());
        let text = unquoted.map_or_else(|| word.to_owned(), |[only]| only);
        let expand = |found: &Captures<'_>| {
            let either = |one, other| found.get(one).or(found.get(other)).map(|it| it.as_str());
            either(1, 2).into_iter().for_each(|script| self.nested(script));
            found.get(5).into_iter().for_each(|default| self.add(default.as_str(), Use::Read));
            match either(3, 4).map(|name| (name, self.env.get(name))) {
                Some((_, Some(TextOr::Text(value)))) => value.clone(),
                Some(("PWD", _)) => ".".to_owned(),
                _ => "*".to_owned(),
            }
        };
        let text = EXPANSION.replace_all(&text, expand).into_owned();
        // Only a wildcard that the shell itself expands is a name with no letter in it.
        let is_name = !text.contains('*') || text.contains(char::is_alphanumeric) || (text == word && self.depth == 0);
        if is_name { text } else { String::new() }
    }

    fn command(&mut self, words: &[String]) {
        let is_aside =
            |word: &str| word.contains('=') || word.starts_with(|first: char| first == '-' || first.is_numeric());
        let is_before = |word: &String| is_aside(word) || word == "run" || WRAPPERS.contains(&word.as_str());
        let at = words.iter().position(|word| !is_before(word)).unwrap_or(words.len());
        let program = words.get(at).map_or("", String::as_str);
        let arguments = words.get(at + 1..).unwrap_or_default();
        if let ("cd" | "pushd", [.., folder]) = (program, arguments) {
            return self.enter(folder);
        }
        // Without a slash, a program is looked up on the PATH.
        if program.contains('/') {
            self.add(program, Use::Start);
        }
        RECIPES.iter().filter(|(reader, _)| *reader == program).for_each(|(_, file)| self.add(file, Use::Start));
        if is_interpreter(program) || RUNNERS.contains(&base_name(program)) {
            let mut rest = arguments
                .iter()
                .skip_while(|word| (word.starts_with('-') && *word != "-m") || *word == "run" || is_interpreter(word));
            match (rest.next().map(String::as_str), rest.next()) {
                (Some("-m"), Some(module)) => self.add(&format!("{}.py", module.replace('.', "/")), Use::Start),
                (Some(script), _) => self.add(script, Use::Start),
                (None, _) => {}
            }
        }
        if let Some(runner) = words.iter().position(|word| TEST_RUNNERS.contains(&base_name(word))) {
            self.tests(&words[runner + 1..]);
        }
        let is_filter = |word: &&String| *word == "." && ["jq", "yq", "tr"].contains(&program);
        for word in words[..at].iter().chain(arguments).filter(|word| !is_filter(word)) {
            self.add(word, Use::Read);
            if word.contains(char::is_whitespace) {
                self.nested(word);
            }
            self.loosely(word);
        }
        // The text of a here-document may stand where a program would.
        self.loosely(program);
    }

    fn enter(&mut self, folder: &str) {
        let (first, mut latest) = (self.folders[0].clone(), self.folders.split_off(1));
        let entered =
            latest.iter().take(2).chain([&first]).map(|from| from_workspace(self.workspace, from.join(folder)).into());
        latest.splice(..0, Vec::from_iter(entered));
        self.folders.extend(IndexSet::<PathBuf>::from_iter(latest).into_iter().take(MOST_FOLDERS));
    }

    fn tests(&mut self, arguments: &[String]) {
        let mut given = arguments.iter().filter(|word| !word.starts_with('-') && *word != "discover").peekable();
        let all = given.peek().is_none().then_some(".");
        for test in given.filter_map(|word| word.split("::").next()).chain(all) {
            if test.ends_with(".py") {
                self.add(test, Use::Start);
            } else {
                self.add(&format!("{}.py", test.replace('.', "/")), Use::Start);
                self.add(&format!("{test}/**/test_*.py"), Use::Start);
            }
        }
    }

    fn nested(&mut self, script: &str) {
        self.depth += 1;
        self.script(script);
        self.depth -= 1;
    }

    /// Finds the paths in `--config=a.toml`, `-d @body.json` and `open('data.csv')`.
    fn loosely(&mut self, text: &str) {
        let is_between = |sign: char| !(sign.is_alphanumeric() || "._-/+*".contains(sign));
        let parts =
            text.split(is_between).filter(|part| part.len() < text.len() && part.contains(char::is_alphanumeric));
        for part in parts {
            if !self.named.written.contains(&from_workspace(self.workspace, self.folders[0].join(part))) {
                self.add(part, Use::Read);
            }
        }
    }

    fn add(&mut self, word: &str, used: Use) {
        if word.is_empty() || word.len() > LONGEST_PATH || word.contains(['\n', '\0']) || word.starts_with('-') {
            return;
        }
        for path in self.folders.iter().map(|folder| from_workspace(self.workspace, folder.join(word))) {
            // Whoever writes `/` or `/tmp` does not mean the workspace that happens to lie there.
            if word.starts_with('/') && !path.is_empty() && is_whole_workspace(&path) {
                continue;
            }
            self.named.scripts.extend((used == Use::Start).then(|| path.clone()));
            self.named.replaced.extend((used == Use::Replace).then(|| path.clone()));
            match used {
                Use::Append | Use::Replace => self.named.written.insert(path),
                Use::Read | Use::Start => self.named.read.insert(path),
            };
        }
    }
}

fn is_interpreter(program: &str) -> bool {
    let name = base_name(program);
    INTERPRETERS.contains(&name)
        || INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}

/// The script that is digested as a command starts: its first word, or an interpreter's first argument. Stored results
/// and unfinished attempts rest on exactly this rule.
pub fn first_script(program: &Program) -> Option<String> {
    let words: Vec<String> = match program {
        TextOr::Text(text) => shlex::Shlex::new(&text.replace([';', '|', '&', '>', '<'], " ")).take(16).collect(),
        TextOr::Other(words) => words.clone(),
    };
    let mut words = words.into_iter().skip_while(|word| word.contains('=') || word == "exec" || word == "env");
    let first = words.next()?;
    if is_interpreter(&first) {
        // After `-c` comes code, and after `-m` a module, rather than a file.
        let mut before_code = words.take_while(|word| !["-c", "-ec", "-m"].contains(&word.as_str()));
        return before_code.find(|word| !word.starts_with('-'));
    }
    first.contains('/').then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(script: &str) -> Named {
        let env = Env::from([("IN".to_owned(), TextOr::Text("given".to_owned()))]);
        Named::by(&TextOr::Text(script.to_owned()), &env, None, "/repo/ci".as_ref())
    }

    #[test]
    fn a_path_is_named_wherever_it_stands() {
        for (script, path) in [
            ("true && cat a.txt", "a.txt"),
            ("true\nsort < 'my file' > out", "my file"),
            ("cd sub && (cd deep; cat a.txt)", "sub/deep/a.txt"),
            ("cd a && cd b && cd c && cd d && cat f", "a/b/c/d/f"),
            ("(cd a; true); cd b; cd c; cat f", "b/c/f"),
            ("tool --config=conf/a.toml", "conf/a.toml"),
            ("curl -d @body.json host", "body.json"),
            ("echo \"v$(cat VERSION)\"", "VERSION"),
            ("sh -c 'wc -l \"my file\"'", "my file"),
            ("python3 - <<EOF\nopen('data.csv')\nEOF", "data.csv"),
            ("cat data/$IN.csv", "data/given.csv"),
            ("cat \"data/${day}.csv\"", "data/*.csv"),
            ("cat ${FILE:-plain.txt}", "plain.txt"),
            ("cat $PWD/a /repo/src/b", "../src/b"),
            ("for f in *; do wc $f; done", "*"),
            ("docker build .", ""),
            ("cat a.txt; echo 'unclosed", "a.txt"),
            ("true", "given"),
        ] {
            assert!(named(script).read.contains(path), "{script}: {:?}", named(script));
        }
    }

    #[test]
    fn a_target_a_program_and_a_stray_sign_name_nothing() {
        for (script, path) in [
            ("echo a > out 2>> out", "out"),
            ("sh -c 'echo a >> out'", "out"),
            ("test -e x", "test"),
            ("cd sub; true", "sub"),
            ("psql -c 'select * from t' $db", "*"),
            ("jq . x; . ./env", ""),
            ("df /repo", ".."),
        ] {
            assert!(!named(script).read.contains(path), "{script}: {:?}", named(script));
        }
    }

    #[test]
    fn a_script_is_started_behind_other_commands_and_wrappers() {
        for (script, started) in [
            ("true && timeout 5 ./go.sh a.txt", "go.sh"),
            ("if MODE=1 python3.12 -u go.py a.txt; then :; fi", "go.py"),
            ("uv run python go.py", "go.py"),
            ("pytest -q tests/test_a.py::test_it", "tests/test_a.py"),
            ("python3 -m jobs.load a.txt", "jobs/load.py"),
        ] {
            assert_eq!(Vec::from_iter(named(script).scripts), [started], "{script}");
        }
    }

    #[test]
    fn the_first_script_is_the_first_word_or_an_interpreters_first_argument() {
        let cases = [
            ("./build.sh --fast", Some("./build.sh")),
            ("MODE=1 './my build.sh'>out", Some("./my build.sh")),
            ("# first\npython3.11 -u step.py; echo done", Some("step.py")),
            ("/bin/sh -e go.sh", Some("go.sh")),
            ("python3 -m pytest", None),
            ("make all", None),
        ];
        for (text, expected) in cases {
            assert_eq!(first_script(&TextOr::Text(text.to_owned())).as_deref(), expected, "{text}");
        }
    }
}
