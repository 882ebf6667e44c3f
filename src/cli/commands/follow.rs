//! `logs` and `events`, which can follow a live run.

use std::io::{IsTerminal, Write};
use std::time::Duration;
use std::{io, thread};

use serde_json::{Value, json};

use crate::cli::output::{CommandContext, Exit};
use crate::cli::page::safe;
use crate::ops::{LogSection, Result, find_task};
use crate::run::{RunState, RunStatus};
use crate::view::{EventView, local_time};

const POLL: Duration = Duration::from_millis(100);
const CHUNK_BYTES: u64 = 1 << 16;
/// Bytes from the end of each stream that JSON holds.
const JSON_BYTES: u64 = 8 << 20;

/// Waits a moment if more is to be expected, and says whether it is.
fn expects_more(cx: &CommandContext, state: &RunState, follow: bool) -> Result<bool> {
    let more = follow && cx.store.status(&state.header.id, state.status)? == RunStatus::Running;
    if more {
        thread::sleep(POLL);
    }
    Ok(more)
}

pub fn events(cx: &CommandContext, run: &str, follow: bool) -> Result<Exit> {
    let mut state = cx.run(run)?;
    let (id, mut views, mut seen) = (state.header.id.clone(), Vec::new(), 0);
    loop {
        cx.store.catch_up(&mut state)?;
        let events = cx.store.events_after(&id, std::mem::replace(&mut seen, state.seq))?;
        views.extend(events.iter().take_while(|it| it.seq <= seen).map(|recorded| EventView::new(&state, recorded)));
        let line = |it: EventView| {
            let task = it.task_name.map(|task| format!("{task}: ")).unwrap_or_default();
            format!(
                "{:>5}  {:<24}  {:<18}  {task}{}",
                it.seq,
                local_time(it.at),
                it.kind,
                it.message.replace('\n', " ")
            )
        };
        let unread = !cx.wants_json() && cx.page(|page| views.drain(..).for_each(|it| page.line(line(it)))).is_err();
        if unread || !expects_more(cx, &state, follow)? {
            break;
        }
    }
    cx.report("EventList", json!({ "runId": id, "events": views }), |_| {})
}

pub fn logs(cx: &CommandContext, run: &str, task: &str, follow: bool) -> Result<Exit> {
    let mut state = cx.run(run)?;
    let task = find_task(&state, task)?;
    let mut printer = Printer::default();
    let sections = loop {
        let sections = cx.store.log(&state, task);
        let unread = !cx.wants_json() && printer.print(cx, &sections).is_err();
        if unread || state.task(task).outcome().is_some() || !expects_more(cx, &state, follow)? {
            break sections;
        }
        cx.store.catch_up(&mut state)?;
    };
    let (id, run) = (&state.plan.tasks[task].id, state.task(task));
    let view = |section: &LogSection| {
        let bytes = section.open();
        let size = bytes.length;
        let text = String::from_utf8_lossy(&bytes.read(size.saturating_sub(JSON_BYTES)..size)).into_owned();
        json!({ "title": section.title, "text": text, "bytes": size, "cut": size > JSON_BYTES })
    };
    let logs: Value = sections.iter().filter(|_| cx.wants_json()).map(view).collect();
    let data = json!({ "runId": state.header.id, "taskId": id, "state": run.status(), "logs": logs });
    cx.report("Log", data, |_| {
        if printer.last.is_none() {
            cx.out.note(format_args!("{} is {}, and has printed nothing", state.plan.tasks[task].name(), run.status()));
        }
    })
}

/// Prints what is new in each section. Titles go to standard error, so that a pipe gets the raw bytes alone.
#[derive(Default)]
struct Printer {
    offsets: Vec<u64>,
    last: Option<usize>,
}

impl Printer {
    fn print(&mut self, cx: &CommandContext, sections: &[LogSection]) -> io::Result<()> {
        self.offsets.resize(sections.len(), 0);
        let mut stdout = io::stdout().lock();
        let on_terminal = stdout.is_terminal();
        for (position, (section, offset)) in sections.iter().zip(&mut self.offsets).enumerate() {
            let opened = section.open();
            while let mut bytes @ [_, ..] = &opened.read(*offset..*offset + CHUNK_BYTES)[..] {
                if self.last.replace(position) != Some(position) && section.title != "stdout" {
                    stdout.flush()?;
                    cx.out.note(format_args!("── {}", section.title));
                }
                if on_terminal {
                    // A character that the chunk cuts in two waits for the next chunk.
                    let whole = bytes.utf8_chunks().last().map_or(0, |last| bytes.len() - last.invalid().len());
                    bytes = if whole > 0 { &bytes[..whole] } else { bytes };
                    let plain =
                        anstream::adapter::strip_str(&String::from_utf8_lossy(bytes).replace("\r\n", "\n")).to_string();
                    stdout.write_all(safe(&plain.replace('\r', "\n")).as_bytes())?;
                } else {
                    stdout.write_all(bytes)?;
                }
                *offset += bytes.len() as u64;
                if section.file.is_none() && *offset == opened.length && !bytes.ends_with(b"\n") {
                    stdout.write_all(b"\n")?;
                }
            }
        }
        stdout.flush()
    }
}
