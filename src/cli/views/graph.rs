//! A workflow's graph, as text for a terminal or as Mermaid for a page.

use std::fmt::Write;

use renderdag::{Ancestor, GraphRowRenderer, Renderer};

use crate::ops::{Outline, OutlineStep};

/// Past this many lanes the rails would hide the text, so each task only lists its needs.
const LANES: u64 = 24;

pub fn text(outline: &Outline) -> String {
    rails(outline).unwrap_or_else(|| {
        let line = |step: &OutlineStep| {
            let needs: Vec<&str> = outline.needs(step).map(|need| need.label.as_str()).collect();
            let arrow = if needs.is_empty() { "" } else { "  <- " };
            format!("{}{arrow}{}\n", caption(step), needs.join(", "))
        };
        outline.steps.iter().map(line).collect()
    })
}

fn caption(step: &OutlineStep) -> String {
    format!("{}  ({})", step.label, step.summary)
}

fn rails(outline: &Outline) -> Option<String> {
    // The library draws histories, whose edges lead down to parents. Here they lead down to dependents.
    let mut dependents: Vec<Vec<Ancestor<usize>>> = outline.steps.iter().map(|_| Vec::new()).collect();
    for (position, step) in outline.steps.iter().enumerate() {
        for need in &step.needs {
            dependents[*need].push(Ancestor::Parent(position));
        }
    }
    let mut renderer = GraphRowRenderer::new().output().with_min_row_height(1).build_box_drawing();
    let rows = outline.steps.iter().zip(dependents).enumerate().map(|(position, (step, below))| {
        let fits = below.len() as u64 <= LANES && renderer.width(Some(&position), Some(&below)) <= 2 * LANES + 1;
        fits.then(|| renderer.next_row(position, below, "●".to_owned(), caption(step)))
    });
    rows.collect()
}

/// Nodes are numbered, because an id such as `end` or `a--b` means something to Mermaid.
pub fn mermaid(outline: &Outline) -> String {
    let mut chart = String::from("flowchart TD\n");
    for (position, step) in outline.steps.iter().enumerate() {
        let _ = writeln!(chart, "    t{position}[\"{}\"]", escaped(&step.label));
        for need in &step.needs {
            let _ = writeln!(chart, "    t{need} --> t{position}");
        }
    }
    chart
}

fn escaped(label: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || " -_.,/[]".contains(c);
    label.chars().map(|c| if plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}
