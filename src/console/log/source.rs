//! Reads the sections of a log a line at a time, forwards or backwards from any offset, and searches them.

use std::ops::Range;

use regex::bytes::Regex;

use crate::ops::{LogBytes, LogForm, LogSection};

/// A line is cut at the end of each aligned block of this size that it covers whole. So a line of any length is read
/// in bounded pieces, and the cuts are the same from whichever side they are reached.
const BLOCK: u64 = 2048;
const SEARCH_STEP: u64 = 1 << 20;
/// Steps of a search overlap by this much, so that a match on the seam is found.
const SEARCH_OVERLAP: u64 = 4096;

/// A section that has something in it, as long as it was when it was opened.
pub struct LogSource<'a> {
    /// Its place among all the sections, which holds when an empty one before it starts to fill.
    pub index: usize,
    pub title: &'a str,
    pub form: &'a LogForm,
    pub length: u64,
    bytes: LogBytes<'a>,
}

pub fn open(sections: &[LogSection]) -> Vec<LogSource<'_>> {
    let sources = sections.iter().enumerate().map(|(index, section)| {
        let bytes = section.open();
        LogSource { index, title: &section.title, form: &section.form, length: bytes.length, bytes }
    });
    sources.filter(|source| source.length > 0).collect()
}

impl LogSource<'_> {
    pub fn read(&self, range: Range<u64>) -> Vec<u8> {
        self.bytes.read(range)
    }

    /// The line, or the piece of a long line, that holds the byte at `offset`. It includes its newline.
    pub fn line_at(&self, offset: u64) -> Range<u64> {
        let base = (offset / BLOCK).saturating_sub(2) * BLOCK;
        let window = self.read(base..(offset / BLOCK + 3) * BLOCK);
        let after_newlines = memchr::memchr_iter(b'\n', &window).map(|at| at + 1);
        let whole_blocks = window.chunks_exact(BLOCK as usize).enumerate().filter(|(_, block)| !block.contains(&b'\n'));
        let after_blocks = whole_blocks.map(|(number, _)| {
            let end = (number + 1) * BLOCK as usize;
            let rest_of_character = window[end..].iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count();
            end + rest_of_character
        });
        let cuts = after_newlines.chain(after_blocks).map(|at| base + at as u64);
        cuts.fold(0..self.length, |line, cut| {
            if cut <= offset { line.start.max(cut)..line.end } else { line.start..line.end.min(cut) }
        })
    }

    /// Where the first match within `range` starts.
    pub fn find_first(&self, pattern: &Regex, range: Range<u64>, is_wanted: &impl Fn() -> bool) -> Option<u64> {
        steps(range).take_while(|_| is_wanted()).find_map(|step| self.matches(pattern, step).first().copied())
    }

    /// Where the last match within `range` starts.
    pub fn find_last(&self, pattern: &Regex, range: Range<u64>, is_wanted: &impl Fn() -> bool) -> Option<u64> {
        steps(range).rev().take_while(|_| is_wanted()).find_map(|step| self.matches(pattern, step).pop())
    }

    fn matches(&self, pattern: &Regex, step: Range<u64>) -> Vec<u64> {
        let bytes = self.read(step.start..step.end + SEARCH_OVERLAP);
        let starts = pattern.find_iter(&bytes).map(|found| step.start + found.start() as u64);
        starts.take_while(|start| *start < step.end).collect()
    }
}

fn steps(range: Range<u64>) -> impl DoubleEndedIterator<Item = Range<u64>> {
    (0..range.end.saturating_sub(range.start).div_ceil(SEARCH_STEP)).map(move |number| {
        let start = range.start + number * SEARCH_STEP;
        start..range.end.min(start + SEARCH_STEP)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sections(text: &str) -> [LogSection; 1] {
        [LogSection::text("", text)]
    }

    #[test]
    fn lines_are_bounded_whole_characters_and_the_same_from_both_sides() {
        let mut random = fastrand::Rng::with_seed(7);
        let line = |_| "é日x".repeat([0, 3, 341, 700, 3000][random.usize(..5)]) + "\n";
        let sections = sections(&((0..60).map(line).collect::<String>() + "unfinished"));
        let source = &open(&sections)[0];
        let mut offset = 0;
        while offset < source.length {
            let line = source.line_at(offset);
            assert_eq!(line.start, offset);
            assert_eq!(source.line_at(line.end - 1), line);
            assert!(line.end - line.start <= 2 * BLOCK + 3);
            assert!(String::from_utf8(source.read(line.clone())).is_ok());
            offset = line.end;
        }
    }

    #[test]
    fn a_match_on_the_seam_of_two_steps_is_found() {
        let at = SEARCH_STEP - 3;
        let sections = sections(&(".".repeat(at as usize) + "needle..."));
        let (source, pattern) = (&open(&sections)[0], Regex::new("needle").unwrap());
        assert_eq!(source.find_first(&pattern, 0..source.length, &|| true), Some(at));
        assert_eq!(source.find_last(&pattern, 0..source.length, &|| true), Some(at));
        assert_eq!(source.find_first(&pattern, 0..source.length, &|| false), None);
    }
}
