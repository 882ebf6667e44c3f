//! Every figure in docs/performance.md, measured on the release binary.
//!
//! `cargo bench` runs the quick sections, and `cargo bench --bench speed -- NAME…` runs those named.

#![allow(clippy::unwrap_used, reason = "a benchmark may panic")]

mod console;
mod data;
mod engine;
mod graph;
mod guard;
mod jobs;
mod measure;
#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../../tests/omatui/console/terminal.rs"]
mod terminal;
mod workspace;

/// Its name, whether it is quick, and the section.
type Section = (&'static str, bool, fn());

const SECTIONS: &[Section] = &[
    ("make", true, engine::beside_make),
    ("agentctl", true, engine::beside_agentctl),
    ("planning", true, engine::planning),
    ("outputs", true, data::large_outputs),
    ("indexing", true, data::indexing),
    ("conversation", true, data::conversation),
    ("patches", true, data::patches),
    ("neighbour", true, data::busy_neighbour),
    ("keys", true, console::keys),
    ("opening", true, console::opening),
    ("search", true, console::search),
    ("log", true, console::long_log),
    ("idle", false, console::idle),
    ("guard", false, guard::long_history),
    ("workspace", false, workspace::beside_git_status),
    ("scaling", false, engine::scaling),
    ("fan-out", false, jobs::fan_out),
    ("scheduler", false, jobs::idle_scheduler),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, quick, section) in SECTIONS {
        if wanted.iter().any(|it| it == name || it == "all") || (wanted.is_empty() && *quick) {
            println!("\n{name}");
            section();
        }
    }
}
