//! Graphs of `/bin/true`, written the same way for each contender.

use std::fmt::Write;

const LAYER: usize = 20;
pub const AT_ONCE: usize = 8;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Layers of twenty, each task needing two of the layer before.
    Layers,
    Chain,
    /// One task, then all but one side by side, then one that needs them all.
    Fan,
}

/// Each task's needs.
pub struct Graph(Vec<Vec<usize>>);

impl Graph {
    pub fn new(shape: Shape, tasks: usize) -> Self {
        let needs = |task: usize| match shape {
            Shape::Layers if task < LAYER => Vec::new(),
            Shape::Layers => vec![task - LAYER, task - LAYER - task % LAYER + (task + 1) % LAYER],
            Shape::Chain | Shape::Fan if task == 0 => Vec::new(),
            Shape::Chain => vec![task - 1],
            Shape::Fan if task + 1 < tasks => vec![0],
            Shape::Fan => (1..task).collect(),
        };
        Self((0..tasks).map(needs).collect())
    }

    pub fn omatui(&self) -> String {
        self.running("[/bin/true]")
    }

    pub fn running(&self, program: &str) -> String {
        let head = format!("name: bench\nruntime: {{ maxConcurrency: {AT_ONCE} }}\ntasks:\n");
        self.lines(head, ", ", |task, needs| format!("  - {{ id: t{task}, needs: [{needs}], run: {program} }}"))
    }

    pub fn agentctl(&self) -> String {
        let head = format!(
            "apiVersion: agentctl.dev/v1\nkind: Workflow\nmetadata: {{ name: bench }}\nspec:
  runtime: {{ maxConcurrency: {AT_ONCE} }}
  policy: {{ approval: never, processAllowlist: ['true'] }}
  actions: {{ go: {{ kind: builtin.shell.exec, command: /bin/true }} }}
  tasks:\n"
        );
        self.lines(head, ", ", |task, needs| format!("    - {{ id: t{task}, needs: [{needs}], uses: 'action:go' }}"))
    }

    /// The recipe has no shell syntax, so make starts it without a shell, as omatui does an argument list.
    pub fn makefile(&self) -> String {
        let all: String = (0..self.0.len()).map(|task| format!(" t{task}")).collect();
        self.lines(format!(".PHONY: all{all}\nall:{all}\n"), " ", |task, needs| {
            format!("t{task}: {needs}\n\t@/bin/true")
        })
    }

    /// ninja starts every command through a shell.
    pub fn ninja(&self) -> String {
        self.lines("rule go\n  command = /bin/true\n".to_owned(), " ", |task, needs| {
            format!("build t{task}: go {needs}")
        })
    }

    fn lines(&self, mut text: String, separator: &str, line: impl Fn(usize, String) -> String) -> String {
        for (task, needs) in self.0.iter().enumerate() {
            let needs: Vec<String> = needs.iter().map(|need| format!("t{need}")).collect();
            writeln!(text, "{}", line(task, needs.join(separator))).unwrap();
        }
        text
    }
}
