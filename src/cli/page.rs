//! Human output. Text from tasks, models and files is data, so no control character of theirs gets through.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::ops::{LineChange, Store, line_changes};
use crate::run::Hint;
use crate::view::{Description, Phrase, RunView, Statement, local_time};

/// Characters of a table's cell.
const CELL_CHARS: usize = 100;

/// Text with its control and direction characters spelled out. Line breaks and tabs stay.
pub fn safe(text: &str) -> String {
    let is_hazard = |c: char| {
        (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars().fold(String::with_capacity(text.len()), |mut shown, c| {
        if is_hazard(c) {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
        shown
    })
}

/// The colour of a word that names a state.
fn style_of(word: &str) -> Style {
    match word {
        "succeeded" | "reused" | "reuse" | "replayed" | "applied" | "ok" => AnsiColor::Green.on_default(),
        "failed" | "blocked" => AnsiColor::Red.on_default(),
        "fresh" | "execute" | "running" | "started" => AnsiColor::Yellow.on_default(),
        "waiting" | "paused" | "interrupted" | "uncertain" => AnsiColor::Magenta.on_default(),
        "skipped" | "skip" | "cancelled" | "removed" => Style::new().dimmed(),
        _ => Style::new(),
    }
}

pub struct Printout<'a> {
    pub store: &'a Store,
    pub text: String,
}

impl Printout<'_> {
    pub fn line(&mut self, text: impl Display) {
        self.styled(Style::new(), text);
    }

    pub fn heading(&mut self, text: impl Display) {
        self.gap();
        self.styled(Style::new().bold(), text);
    }

    /// Each line of `text`, indented.
    pub fn quote(&mut self, text: impl Display) {
        text.to_string().lines().for_each(|line| self.line(format_args!("    {line}")));
    }

    pub fn describe(&mut self, description: &Description) {
        let words = |phrase: &Phrase| match phrase {
            Phrase::Text(_, text) => text.clone(),
            Phrase::Moment(at) => local_time(*at),
            Phrase::Key(..) => String::new(),
        };
        for statement in &description.0 {
            match statement {
                Statement::Heading(text) if text.is_empty() => self.gap(),
                Statement::Heading(text) => self.heading(text),
                Statement::Fact(label, phrases) => {
                    let label = label.as_ref().map(|label| format!("{label:<10} ")).unwrap_or_default();
                    let text = String::from_iter(phrases.iter().map(words));
                    self.quote(format_args!(
                        "{label}{}",
                        text.trim_end().replace('\n', &format!("\n{:1$}", "", label.width()))
                    ));
                }
                Statement::Warning(text) | Statement::Error(text) => self.quote(text),
                Statement::Change(before, after) => self.diff(before, after),
            }
        }
    }

    fn diff(&mut self, before: &str, after: &str) {
        for change in line_changes(before, after) {
            let style = match change {
                LineChange::Removed(_) => AnsiColor::Red.on_default(),
                LineChange::Added(_) => AnsiColor::Green.on_default(),
                LineChange::Same(_) | LineChange::Gap => Style::new(),
            };
            let (mark, text) = change.parts();
            self.styled(style, format_args!("    {mark}{text}"));
        }
    }

    pub fn table<const N: usize>(&mut self, head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let cell = |(column, text): (usize, String)| {
            let line = safe(&text.replace(['\n', '\t'], " "));
            // Ids and names come first, and must stay whole to be typed.
            let cut = line.char_indices().nth(CELL_CHARS).filter(|_| column + 1 == N);
            cut.map_or(line.clone(), |(end, _)| format!("{}…", &line[..end]))
        };
        let rows: Vec<Vec<String>> =
            rows.into_iter().map(|row| row.into_iter().enumerate().map(cell).collect()).collect();
        let widths: Vec<usize> =
            (0..N).map(|at| rows.iter().map(|row| row[at].width()).fold(head[at].len(), usize::max)).collect();
        self.gap();
        self.row(head.iter().map(|title| (*title, Style::new().bold())), &widths);
        for row in &rows {
            self.row(row.iter().map(|text| (text.as_str(), style_of(text))), &widths);
        }
    }

    /// Ends the page with what to type next.
    pub fn next(&mut self, hint: impl Into<Hint>) {
        self.gap();
        self.styled(AnsiColor::Cyan.on_default(), format_args!("Next: {}", self.store.spell(&hint.into())));
    }

    /// The same, after a run.
    pub fn next_for(&mut self, run: RunView<'_>) {
        self.next(run.next_step(self.store));
    }

    fn row<'a>(&mut self, cells: impl Iterator<Item = (&'a str, Style)>, widths: &[usize]) {
        let mut owed = 0;
        for ((text, style), width) in cells.zip(widths) {
            if !text.is_empty() {
                let _ = write!(self.text, "{:owed$}{style}{text}{style:#}", "");
                owed = 0;
            }
            owed += width + 2 - text.width();
        }
        self.text.push('\n');
    }

    fn styled(&mut self, style: Style, text: impl Display) {
        let _ = writeln!(self.text, "{style}{}{style:#}", safe(&text.to_string()));
    }

    fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }
}
