//! Makes a pipeline fail when any of its stages does.
//!
//! `pipefail` would also fail `yes | head -1`, whose first stage dies of SIGPIPE, and would turn the condition of
//! `if produce | grep -q x` false. So each pipeline is followed by a check of its stages instead. Nothing is taken out
//! of the script and no line is added, so bash's own messages keep their line numbers.

use std::ops::Range;

use brush_parser::ast::{
    AndOr, AndOrList, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList, CompoundListItem,
    IoFileRedirectTarget, IoRedirect, Pipeline, Program, SeparatorOperator, SimpleCommand, SourceLocation,
};
use brush_parser::word::{WordPiece, WordPieceWithSource};
use brush_parser::{ParserOptions, SourceSpan, Token};
use regex::{Captures, Regex};

/// How the line starts by which a check says which stage failed.
pub const STAGE_NOTE: &str = "omatui: a pipeline failed at ";
/// `sh -e` stops inside `$(…)` too, and bash only when it is told to. Its versions before 4.4 cannot be told.
const PRELUDE: &str = "shopt -s inherit_errexit 2>/dev/null || :; ";
/// The variable that is set while a function runs as a condition.
const IN_CONDITION: &str = "__omatui_condition";

/// The text to give `bash -ec`. A script that sees to its own pipelines, or that does not parse, gets `pipefail`.
pub fn for_bash(script: &str) -> String {
    let prelude = if script.contains(['`', '(']) { PRELUDE } else { "" };
    if !script.contains('|') {
        return format!("{prelude}{script}");
    }
    match checked(script).filter(|checked| parse(checked).is_some()) {
        Some(checked) => format!("{prelude}{checked}"),
        None => format!("{prelude}set -o pipefail; {script}"),
    }
}

fn parse(script: &str) -> Option<(Vec<Token>, Program)> {
    let tokens = super::tokens(script)?;
    let program = brush_parser::parse_tokens(&tokens, &ParserOptions::default()).ok()?;
    Some((tokens, program))
}

/// The script with a check after each of its pipelines, unless it sees to them itself.
fn checked(script: &str) -> Option<String> {
    let is_its_own = |token: &Token| ["pipefail", "PIPESTATUS"].iter().any(|word| token.to_str().contains(word));
    let (tokens, program) = parse(script).filter(|(tokens, _)| !tokens.iter().any(is_its_own))?;
    let offsets = script.char_indices().map(|(offset, _)| offset).chain([script.len()]).collect();
    let mut editor = Editor { script, offsets, tokens, edits: Vec::new() };
    program.complete_commands.iter().try_for_each(|list| editor.list(list, Role::Step))?;
    editor.edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut text, mut done) = (String::new(), 0);
    for (range, replacement) in &editor.edits {
        text.extend([script.get(done..range.start)?, replacement]);
        done = range.end;
    }
    Some(text + &script[done..])
}

/// What becomes of a pipeline's status.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// A failure ends the script.
    Step,
    /// `&&` or `||` follows it.
    Tested,
    /// It is judged by its last stage.
    Condition,
}

/// Each method gives `None` where the parser does not say where something is.
struct Editor<'a> {
    script: &'a str,
    /// The byte at which each character starts, since the parser counts characters.
    offsets: Vec<usize>,
    tokens: Vec<Token>,
    edits: Vec<(Range<usize>, String)>,
}

impl Editor<'_> {
    fn list(&mut self, list: &CompoundList, role: Role) -> Option<()> {
        for CompoundListItem(AndOrList { first, additional }, separator) in &list.0 {
            let is_job = matches!(separator, SeparatorOperator::Async) && additional.is_empty();
            let others = additional.iter().map(|next| {
                let (AndOr::And(pipeline) | AndOr::Or(pipeline)) = next;
                pipeline
            });
            for (position, pipeline) in [first].into_iter().chain(others).enumerate() {
                let role = match role {
                    _ if pipeline.bang || (is_job && !self.is_only_waited_for(pipeline)?) => Role::Condition,
                    Role::Step if position < additional.len() => Role::Tested,
                    role => role,
                };
                self.pipeline(pipeline, role)?;
            }
        }
        Some(())
    }

    /// A check puts a background pipeline in a subshell, which `$!` then names. That suits `wait`, but not `kill`.
    fn is_only_waited_for(&self, pipeline: &Pipeline) -> Option<bool> {
        if pipeline.seq.len() < 2 {
            return Some(true);
        }
        let after = &self.script[self.place(pipeline.seq.last()?)?.end..];
        let kept = r#"(\w+)\+?=\(?"?\$!"#;
        let name =
            Regex::new(&format!(r"^\s*&\s*{kept}")).ok()?.captures(after).map_or("!", |it| it.extract::<1>().1[0]);
        let jobs = Vec::from_iter(Regex::new(kept).ok()?.captures_iter(self.script).map(|it| it.extract::<1>().1[0]));
        let names = |words: &str, name: &str| words.replace("${", "$").contains(&format!("${name}"));
        let waits = Vec::from_iter(Regex::new(r#"\bwait +["$-][^;\n]*"#).ok()?.find_iter(after).map(|it| it.as_str()));
        // A trap that kills what the script has waited for only acts when the script has failed anyway.
        let spares_it = |kill: Captures<'_>| {
            let (is_trap, words) = (kill.get(1).is_some(), &kill[2]);
            words.trim_start().starts_with("-0")
                || (is_trap && waits.iter().any(|wait| names(wait, name)))
                || (!names(words, name) && jobs.iter().any(|other| names(words, other)))
        };
        let kills = Regex::new(r#"(\btrap +['"][^'"\n]*)?\bkill\b([^;\n]*)"#).ok()?;
        Some(!waits.is_empty() && kills.captures_iter(self.script).all(spares_it))
    }

    fn pipeline(&mut self, pipeline: &Pipeline, role: Role) -> Option<()> {
        if pipeline.seq.len() > 1 && role != Role::Condition {
            let stages: Vec<_> = pipeline.seq.iter().map(|stage| self.place(stage)).collect::<Option<_>>()?;
            let timed = pipeline.timed.as_ref().and_then(|timed| self.bytes(&timed.location()?));
            let (start, end) = (timed.unwrap_or(stages[0].clone()).start, stages.last()?.end);
            let names: Vec<_> = stages.into_iter().map(|stage| name_of(&self.script[stage])).collect();
            self.edits.push((start..start, "{ ".to_owned()));
            self.edits.push((end..end, format!("; {}; }}", check(&names, role))));
        }
        pipeline.seq.iter().try_for_each(|command| match command {
            Command::Simple(simple) if role == Role::Condition => self.function_call(simple),
            Command::Simple(simple) => self.assignments(simple),
            Command::Compound(compound, _) => self.compound(compound, role),
            Command::Function(function) => self.compound(&function.body.0, Role::Step),
            Command::ExtendedTest(..) => Some(()),
        })
    }

    fn compound(&mut self, compound: &CompoundCommand, role: Role) -> Option<()> {
        match compound {
            CompoundCommand::BraceGroup(it) => self.list(&it.list, role),
            CompoundCommand::Subshell(it) => self.list(&it.list, role),
            CompoundCommand::ForClause(it) => self.list(&it.body.list, role),
            CompoundCommand::ArithmeticForClause(it) => self.list(&it.body.list, role),
            CompoundCommand::CaseClause(it) => {
                it.cases.iter().flat_map(|case| &case.cmd).try_for_each(|list| self.list(list, role))
            }
            CompoundCommand::IfClause(it) => {
                let elses = it.elses.iter().flatten().map(|branch| (branch.condition.as_ref(), &branch.body));
                [(Some(&it.condition), &it.then)].into_iter().chain(elses).try_for_each(|(condition, body)| {
                    condition.into_iter().try_for_each(|condition| self.list(condition, Role::Condition))?;
                    self.list(body, role)
                })
            }
            CompoundCommand::WhileClause(it) | CompoundCommand::UntilClause(it) => {
                self.list(&it.0, Role::Condition)?;
                self.list(&it.1.list, role)
            }
            CompoundCommand::Arithmetic(_) | CompoundCommand::Coprocess(_) => Some(()),
        }
    }

    /// Tells a function that it is called as a condition.
    fn function_call(&mut self, command: &SimpleCommand) -> Option<()> {
        let Some(name) = &command.word_or_name else { return self.assignments(command) };
        let defines = |pair: &[Token]| {
            [pair[0].to_str(), pair[1].to_str()] == [&name.value, "("]
                || [pair[0].to_str(), pair[1].to_str()] == ["function", &name.value]
        };
        if self.tokens.windows(2).any(defines) {
            let start = self.bytes(&name.location()?)?.start;
            self.edits.push((start..start, format!("{IN_CONDITION}=1 ")));
        }
        Some(())
    }

    /// Only in a bare assignment does the status of `$(…)` count.
    fn assignments(&mut self, command: &SimpleCommand) -> Option<()> {
        let items = command.prefix.iter().filter(|_| command.word_or_name.is_none()).flat_map(|prefix| &prefix.0);
        for item in items {
            let Item::AssignmentWord(assignment, _) = item else { continue };
            let place = self.bytes(&assignment.loc)?;
            if self.script[place.clone()].contains('|') {
                let pieces = brush_parser::word::parse(&self.script[place.clone()], &ParserOptions::default()).ok()?;
                self.substitutions(&pieces, place.start)?;
            }
        }
        Some(())
    }

    fn substitutions(&mut self, pieces: &[WordPieceWithSource], base: usize) -> Option<()> {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let opening = match piece {
                WordPiece::CommandSubstitution(_) => "$(",
                // A backslash means something else between backquotes.
                WordPiece::BackquotedCommandSubstitution(_)
                    if !self.script.get(base + start_index..base + end_index)?.contains('\\') =>
                {
                    "`"
                }
                WordPiece::DoubleQuotedSequence(inner) => {
                    self.substitutions(inner, base)?;
                    continue;
                }
                _ => continue,
            };
            let inside = base + start_index + opening.len()..base + end_index - 1;
            self.edits.push((inside.clone(), checked(self.script.get(inside)?)?));
        }
        Some(())
    }

    /// The bytes of a command, with its redirections but without the text of its here-documents.
    fn place(&self, command: &Command) -> Option<Range<usize>> {
        let (mut spans, mut redirects) = (Vec::new(), Vec::new());
        match command {
            Command::Simple(it) => {
                spans.extend(it.word_or_name.iter().map(SourceLocation::location));
                for item in it.prefix.iter().flat_map(|it| &it.0).chain(it.suffix.iter().flat_map(|it| &it.0)) {
                    match item {
                        Item::IoRedirect(redirect) => redirects.push(redirect),
                        other => spans.push(other.location()),
                    }
                }
            }
            Command::Compound(it, list) => {
                spans.push(it.location());
                redirects.extend(list.iter().flat_map(|list| &list.0));
            }
            Command::ExtendedTest(it, list) => {
                spans.push(it.location());
                redirects.extend(list.iter().flat_map(|list| &list.0));
            }
            Command::Function(_) => return None,
        }
        let mut places: Vec<_> = spans.into_iter().map(|span| self.bytes(&span?)).collect::<Option<_>>()?;
        // The parser adds a redirection of its own for `|&`.
        for redirect in
            redirects.into_iter().filter(|it| !matches!(it, IoRedirect::File(.., IoFileRedirectTarget::Fd(_))))
        {
            places.push(self.redirection(redirect)?);
        }
        Some(places.iter().map(|it| it.start).min()?..places.iter().map(|it| it.end).max()?)
    }

    /// The parser places only a redirection's target. Its operator, and any number before that, are the tokens before.
    fn redirection(&self, redirect: &IoRedirect) -> Option<Range<usize>> {
        let (number, target) = match redirect {
            IoRedirect::File(
                number,
                _,
                IoFileRedirectTarget::Filename(word) | IoFileRedirectTarget::Duplicate(word),
            )
            | IoRedirect::HereString(number, word) => (*number, word.location()?),
            IoRedirect::File(number, _, IoFileRedirectTarget::ProcessSubstitution(_, it)) => (*number, it.loc.clone()),
            IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => return None,
            IoRedirect::HereDocument(number, document) => (*number, document.here_end.location()?),
            IoRedirect::OutputAndError(word, _) => (None, word.location()?),
        };
        let at = self.tokens.iter().position(|token| token.location().start.index == target.start.index)?;
        let is_substitution = matches!(redirect, IoRedirect::File(.., IoFileRedirectTarget::ProcessSubstitution(..)));
        let first = &self.tokens[at.checked_sub(1 + usize::from(is_substitution) + usize::from(number.is_some()))?];
        Some(self.bytes(first.location())?.start..self.bytes(&target)?.end)
    }

    /// The parser may count the blanks around a token, and the end of its line, as part of it.
    fn bytes(&self, span: &SourceSpan) -> Option<Range<usize>> {
        let (start, end) = (*self.offsets.get(span.start.index)?, *self.offsets.get(span.end.index)?);
        let text = self.script.get(start..end)?;
        Some(end - text.trim_start().len()..start + text.trim_end_matches('\n').len())
    }
}

/// A stage's first word, as far as it can stand in the script without quoting.
fn name_of(stage: &str) -> &str {
    stage.split(|c: char| !(c.is_ascii_alphanumeric() || "_./-".contains(c))).next().unwrap_or_default()
}

/// Gives the status of the last stage that failed, other than by SIGPIPE. It calls no function of ours, so it still
/// works in a function that the script exports. An assignment carries the status, since bash 3 lets `(exit 1)` pass.
///
/// With shorter names, and no note, the check of `a | b` is:
///
/// ```text
/// stage=$((PIPESTATUS[1] || condition ? 1 : PIPESTATUS[0] && PIPESTATUS[0] != 141 ? 0 : 1)) status=${PIPESTATUS[stage]}
/// [[ $status = 0 ]] || { status=$(exit "$status"); }
/// ```
fn check(names: &[&str], role: Role) -> String {
    const SIGPIPE: i32 = 128 + 13;
    let last = names.len() - 1;
    let earlier = (0..last).rev().map(|at| format!("PIPESTATUS[{at}] && PIPESTATUS[{at}] != {SIGPIPE} ? {at} : "));
    let stage =
        format!("$((PIPESTATUS[{last}] || ${{{IN_CONDITION}:-0}} ? {last} : {}{last}))", earlier.collect::<String>());
    let label = |(at, name): (usize, &&str)| match *name {
        "" => format!("({at}) echo '{STAGE_NOTE}stage {}';; ", at + 1),
        name => format!("({at}) echo '{STAGE_NOTE}stage {}, {name}';; ", at + 1),
    };
    let labels = names[..last].iter().enumerate().map(label).collect::<String>();
    let note = (role == Role::Step).then(|| format!("[[ $- != *e* ]] || case $__omatui_stage in {labels}esac >&2; "));
    let note = note.unwrap_or_default();
    format!(
        "__omatui_stage={stage} __omatui_status=${{PIPESTATUS[__omatui_stage]}}; \
         [[ $__omatui_status = 0 ]] || {{ {note}__omatui_status=$(exit \"$__omatui_status\"); }}"
    )
}
