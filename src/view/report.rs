//! A lineage on one page of Markdown, for the review of an incident.

use indexmap::IndexMap;

use super::decision::DecisionView;
use super::description::{count, duration, local_time, some_of};
use super::run::{RunView, spending};
use super::tally::Tally;
use crate::ops::{self, NoteKind, RunNote, Store};
use crate::run::{
    EffectOutcome, EffectStatus, Intervention, NextStep, Refusal, RunId, RunState, RunStatus, Subject, Time,
};
use crate::workflow::template::as_text;

pub struct Report {
    pub title: String,
    pub opening: String,
    pub tables: [ReportTable; 5],
}

pub struct ReportTable {
    pub title: &'static str,
    head: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

/// A run with all that the report says of it.
struct Chapter<'a> {
    run: RunView<'a>,
    is_deleted: bool,
    decisions: Vec<DecisionView>,
}

/// It has every mutation and every decision, however many there are.
pub fn report(store: &Store, run: &RunId) -> ops::Result<Report> {
    let (deleted, notes) = (store.deleted_of_lineage(run)?, store.notes(run)?);
    let ids = store.lineage_of(run)?.into_iter().map(|it| it.id).chain(deleted.clone());
    let mut states = ids.map(|run| store.load(&run)).collect::<ops::Result<Vec<RunState>>>()?;
    states.sort_by_key(|state| state.header.created_at);
    let chapter = |state| {
        let run = RunView::of(store, state)?;
        let mut decisions = run.decisions(&notes);
        for (at, signed, names) in store.excused_on_resume(&state.header.id)? {
            let deed = format!("said that these changes do not matter: {}", some_of(names));
            decisions.push(DecisionView { at, signed, deed, task: None });
        }
        Ok(Chapter { run, is_deleted: deleted.contains(&state.header.id), decisions })
    };
    let chapters = states.iter().map(chapter).collect::<ops::Result<Vec<_>>>()?;
    let (Some(first), Some(last)) = (chapters.first(), chapters.last()) else {
        return Err(Refusal::unknown("run", run, NextStep::ListRuns).into());
    };
    let (state, runs) = (first.run.state, count(chapters.len(), "run"));
    let (began, latest) = (local_time(state.header.created_at), last.run.title().0);
    let gone = if deleted.is_empty() { "" } else { " Of a deleted run, only mutations, verdicts and notes are left." };
    let of_runs = ["Run", "State", "Started", "Took", "Tasks done", "Inputs", "Cost"];
    let of_mutations = ["Time", "Effect", "Task", "Call", "Declared", "Outcome", "Idempotency key"];
    Ok(Report {
        title: format!("{}, run {}", state.plan.name, state.header.id),
        opening: format!("It began at {began}, and has {runs}. The latest is {latest}: {}.{gone}", last.run.status),
        tables: [
            table("Runs", of_runs, chapters.iter().map(run_row)),
            by_time("Timeline", ["Time", "Run", "What happened"], chapters.iter().flat_map(timeline)),
            by_time("Mutations", of_mutations, chapters.iter().flat_map(mutations)),
            by_time("Decisions", ["Time", "Run", "Actor", "Decision", "Reason"], chapters.iter().flat_map(decisions)),
            by_time("Notes", ["Time", "Run", "Actor", "Task", "Note"], notes.iter().filter_map(note_row)),
        ],
    })
}

impl Report {
    pub fn markdown(&self) -> String {
        let line =
            |row: &Vec<String>| format!("| {} |\n", Vec::from_iter(row.iter().map(|cell| text(cell))).join(" | "));
        let section = |ReportTable { title, head, rows }: &ReportTable| match String::from_iter(rows.iter().map(line)) {
            rows if rows.is_empty() => format!("\n## {title}\n\nThere are none.\n"),
            rows => format!("\n## {title}\n\n| {} |\n|{}\n{rows}", head.join(" | "), "---|".repeat(head.len())),
        };
        format!("# {}\n\n{}\n{}", text(&self.title), self.opening, String::from_iter(self.tables.iter().map(section)))
    }
}

type Timed<const N: usize> = (Time, [String; N]);

fn run_row(Chapter { run, is_deleted, .. }: &Chapter<'_>) -> [String; 7] {
    let (state, (title, source)) = (run.state, run.title());
    let slot = state.header.slot.map(|slot| format!("slot {}", local_time(slot)));
    let inputs = state.plan.inputs.iter().map(|(name, value)| format!("{name}={}", as_text(value))).chain(slot);
    let unless_deleted = |text: String| if *is_deleted { "deleted".to_owned() } else { text };
    [
        title + &source,
        run.status.to_string(),
        local_time(state.header.created_at),
        unless_deleted(duration(run.millis())),
        unless_deleted(format!("{} of {}", state.counts.succeeded, state.counts.total)),
        Vec::from_iter(inputs).join(", "),
        if state.spent.provider_requests > 0 { spending(&state.spent.usage) } else { String::new() },
    ]
}

/// Failures that are alike share a row, at the time of the first.
fn timeline(Chapter { run, .. }: &Chapter<'_>) -> Vec<Timed<3>> {
    let (state, mut troubles) = (run.state, IndexMap::<_, (Time, Tally, String)>::new());
    let failed = state.tasks().filter_map(|(task, _, it)| Some((task, it.ended_at?, it.failure()?.clone(), "failed")));
    let doubtful = state
        .effects()
        .filter(|(_, it)| it.status() == EffectStatus::Uncertain)
        .filter_map(|(_, it)| Some((it.request.task, it.ended_at?, it.failure()?, "ended in doubt")));
    for (task, at, failure, how) in failed.chain(doubtful) {
        let definition = &state.plan.tasks[task];
        let cause = (state.plan.tasks.step(definition), state.likeness(task, &failure), how);
        let (first, tally, _) =
            troubles.entry(cause).or_insert_with(|| (at, Tally::default(), format!("{how}: {failure}")));
        *first = at.min(*first);
        tally.add_task(&state.plan.tasks, definition);
    }
    let troubles = troubles
        .into_values()
        .map(|(at, tally, how)| (at, format!("{} {how}", tally.in_full()).trim_start().to_owned()));
    let asked =
        state.approvals().filter(|(_, it)| matches!(it.subject, Subject::Question { .. } | Subject::Patch { .. }));
    let asked = asked.map(|(_, it)| (it.requested_at, format!("asked: {}", state.question(&it.subject))));
    let steered = state.interventions.iter().filter_map(|(at, it)| match it {
        Intervention::Resume { .. } => Some((*at, "resumed".to_owned())),
        Intervention::Cancel(_) => Some((*at, "told to stop".to_owned())),
        Intervention::Kill { .. } => None,
    });
    let end = match (run.status, &state.error) {
        (RunStatus::Interrupted, _) => "last heard of, before its process died".to_owned(),
        (RunStatus::Running, _) => "still running".to_owned(),
        (status, Some(error)) => format!("{status}: {error}"),
        (status, None) => status.to_string(),
    };
    let start = (state.header.created_at, format!("the {} began", state.header.kind));
    let all = [start].into_iter().chain(troubles).chain(asked).chain(steered);
    let all = all.chain([(state.ended_at.unwrap_or(state.updated_at), end)]);
    all.map(|(at, what)| (at, [local_time(at), state.header.id.to_string(), what])).collect()
}

fn mutations<'a>(Chapter { run, .. }: &'a Chapter<'_>) -> impl Iterator<Item = Timed<7>> + 'a {
    let made = run.state.effects().filter(|(_, it)| it.is_mutation() && it.request.continues.is_none());
    made.filter_map(|(number, effect)| {
        let (at, request) = (effect.started_at.or(effect.verdicts.first().map(|(at, _)| *at))?, &effect.request);
        let outcome = match (effect.outcome(), effect.status_in(run.status), effect.verdicts.last()) {
            (.., Some((_, said))) => format!("{}, says {}", said.verdict, said.actor),
            (EffectOutcome::Unknown, EffectStatus::Started, _) => "under way".to_owned(),
            (EffectOutcome::Unknown, ..) => "in doubt".to_owned(),
            (outcome, ..) => outcome.to_string().replace('_', "-"),
        };
        let (id, task) = (run.state.effect_id(number), run.state.plan.tasks[request.task].name());
        let row = [
            &local_time(at) as &dyn ToString,
            &id,
            &task,
            &request.call,
            &request.safety,
            &outcome,
            &request.idempotency_key,
        ];
        Some((at, row.map(ToString::to_string)))
    })
}

fn decisions<'a>(Chapter { run, decisions, .. }: &'a Chapter<'_>) -> impl Iterator<Item = Timed<5>> + 'a {
    decisions.iter().map(|DecisionView { at, signed, deed, task }| {
        let task = task.map(|task| format!(" {}", run.state.plan.tasks[task].name())).unwrap_or_default();
        let reason = signed.stated_reason().unwrap_or("none given").to_owned();
        (*at, [local_time(*at), run.state.header.id.to_string(), signed.actor.clone(), format!("{deed}{task}"), reason])
    })
}

fn note_row(note: &RunNote) -> Option<Timed<5>> {
    let RunNote { kind, run_id, task, at, actor, text } = note.clone();
    (kind == NoteKind::Note).then(|| (at, [local_time(at), run_id.to_string(), actor, task.unwrap_or_default(), text]))
}

fn by_time<const N: usize>(
    title: &'static str,
    head: [&'static str; N],
    rows: impl Iterator<Item = Timed<N>>,
) -> ReportTable {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(at, _)| *at);
    table(title, head, rows.into_iter().map(|(_, row)| row))
}

fn table<const N: usize>(
    title: &'static str,
    head: [&'static str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> ReportTable {
    ReportTable { title, head: head.into(), rows: rows.map(Vec::from).collect() }
}

/// Text that Markdown leaves as it is, within one cell of a table. Brackets stay bare unless they could make a link.
fn text(raw: &str) -> String {
    let (mut plain, mut letters) = (String::new(), raw.trim().chars().peekable());
    while let Some(letter) = letters.next() {
        let is_in_a_word =
            plain.ends_with(char::is_alphanumeric) && letters.peek().is_some_and(|it| it.is_alphanumeric());
        match letter {
            '\n' => plain.push_str("<br>"),
            '(' if !plain.ends_with(']') => plain.push(letter),
            '_' if is_in_a_word => plain.push(letter),
            '\\' | '|' | '`' | '*' | '_' | '<' | '&' | '~' | '$' | '(' => plain.extend(['\\', letter]),
            control if control.is_control() => plain.extend(control.escape_default()),
            _ => plain.push(letter),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_text() {
        assert_eq!(super::text("charge[inv_1] (eu)"), "charge[inv_1] (eu)");
        assert_eq!(super::text("a | *b* <img> [c](d)\ne\x1b"), r"a \| \*b\* \<img> [c]\(d)<br>e\u{1b}");
    }
}
