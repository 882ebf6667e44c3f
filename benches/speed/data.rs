//! Real data: large outputs, long lists, long conversations, many patches, and a busy neighbour.

use std::fmt::Write;

use crate::measure::{Cost, OMATUI, Scratch, quantile};

const RUN: &str = "run flow.yaml --output json";

/// Each prints `bytes` of text that no other does.
fn printing(tasks: usize, bytes: usize) -> Scratch {
    let task = |n| format!("  - {{ id: t{n}, effect: none, run: 'seq {n}00000 {n}99999999 | head -c {bytes}' }}\n");
    Scratch::with("flow.yaml", &format!("tasks:\n{}", (1..=tasks).map(task).collect::<String>()))
}

pub fn large_outputs() {
    let scratch = printing(40, 1 << 20);
    let Cost { peak_megabytes, .. } = scratch.cost(OMATUI, RUN);
    let stored = scratch.stored(".omatui") as f64 / f64::from(40 << 20);
    println!("  40 tasks that each print 1 MiB: {peak_megabytes:.0} MB of memory, {stored:.2} times the output stored");

    let scratch = printing(3_000, 100_000);
    scratch.cost(OMATUI, RUN);
    let Cost { seconds, peak_megabytes } = scratch.cost(OMATUI, "repair flow.yaml last --plan --output json");
    println!("  planning a repair over 3,000 outputs of 100 KB: {peak_megabytes:.0} MB of memory, {seconds:.1} s");
}

/// Prints the median time of a small workflow and of one ten times its size.
fn growth(what: &str, small: usize, workflow: impl Fn(usize) -> String) {
    let once = |size| Scratch::with("flow.yaml", &workflow(size)).cost(OMATUI, RUN).seconds;
    let rounds: Vec<_> = (0..3).map(|_| (once(small), once(small * 10))).collect();
    let (few, many) = (quantile(rounds.iter().map(|it| it.0), 0.5), quantile(rounds.iter().map(|it| it.1), 0.5));
    println!("  {small} {what}: {few:.2} s; ten times as many: {many:.2} s, {:.1} times as long", many / few);
}

pub fn indexing() {
    let reader = |n, list| {
        format!("  - {{ id: t{n}, needs: [list], effect: none, run: [/bin/true, '${{{{ {list}[{n}].name }}}}'] }}\n")
    };
    let items = |count| {
        (0..count)
            .map(|n| serde_json::json!({ "id": n, "name": format!("customer {n}") }))
            .collect::<serde_json::Value>()
    };
    growth("tasks that each index a task's list", 300, |count| {
        let readers: String = (0..count).map(|n| reader(n, "tasks.list.output")).collect();
        let list = format!(
            "seq {count} | sed ''s/.*/{{\"id\":&,\"name\":\"customer &\"}}/'' | paste -sd, - | sed ''s/.*/[&]/''"
        );
        format!("outputs: {{}}\ntasks:\n  - {{ id: list, effect: none, output: json, run: '{list}' }}\n{readers}")
    });
    growth("tasks that each index an input's list", 300, |count| {
        let readers: String = (0..count).map(|n| reader(n, "inputs.all")).collect();
        format!(
            "inputs: {{ all: {} }}\noutputs: {{}}\ntasks:\n  - {{ id: list, run: [/bin/true] }}\n{readers}",
            items(count)
        )
    });
}

pub fn conversation() {
    growth("tool turns", 60, |turns| {
        format!(
            "providers: {{ fake: {{ kind: fake }} }}
tools:
  look:
    description: Gives a new count each time, since an agent that goes round in circles is stopped.
    run: echo >> calls; count=$(wc -l < calls); echo $count; test $count -lt {turns} || echo enough
agents:
  looker:
    model: m
    tools: [look]
    maxTurns: {}
    maxToolCalls: {turns}
    providerOptions: {{ replies: [{{ toolCalls: [{{ name: look }}] }}, {{ when: enough, text: Done. }}] }}
tasks: [{{ id: a, prompt: Look. }}]",
            turns + 1
        )
    });
}

pub fn patches() {
    const IN_A_PATCH: usize = 100;
    growth("mutations that patches add", 1_000, |count| {
        let (mut rules, mut tasks) = (String::new(), String::new());
        for patch in 0..count / IN_A_PATCH {
            let task = |n| format!("{{ key: m{patch}x{n}, run: [/bin/true, '{patch} {n}'], effect: once }}");
            let added = (0..IN_A_PATCH).map(task).collect::<Vec<_>>().join(", ");
            writeln!(
                rules,
                "      - {{ task: t{patch}, outcome: success, patch: {{ reason: more, addTasks: [{added}] }} }}"
            )
            .unwrap();
            writeln!(tasks, "  - {{ id: t{patch}, effect: none, run: [/bin/true] }}").unwrap();
        }
        let limits = format!("maxPlanRevisions: {count}\n  maxAddedTasks: {count}");
        format!(
            "outputs: {{}}\nrecovery:\n  mode: repairable\n  approval: auto\n  {limits}\n  replanner:\n    rules:\n{rules}tasks:\n{tasks}"
        )
    });
}

pub fn busy_neighbour() {
    let scratch =
        Scratch::with("flow.yaml", "tasks: [{ id: a, run: [/bin/true] }, { id: b, needs: [a], run: [/bin/true] }]");
    let small = || scratch.cost(OMATUI, RUN).seconds;
    let alone = quantile((0..11).map(|_| small()), 0.5);
    let sum = "${{ ('1,' * 30000) | split(',') | map('length') | sum }}";
    let task = |n| format!("  - {{ id: t{n}, needs: [begun], uses: builtin.assign, with: {{ sum: \"{sum}\" }} }}\n");
    let heavy = format!("tasks:\n  - {{ id: begun, run: touch begun }}\n{}", (0..400).map(task).collect::<String>());
    std::fs::write(scratch.path().join("heavy.yaml"), heavy).unwrap();
    let mut neighbour = scratch.command(OMATUI, "run heavy.yaml").spawn().unwrap();
    let mut beside = Vec::new();
    while neighbour.try_wait().unwrap().is_none() {
        beside.extend(scratch.path().join("begun").exists().then(small));
    }
    assert!(neighbour.wait().unwrap().success());
    let (runs, median, worst) = (beside.len(), quantile(beside.clone(), 0.5), quantile(beside, 1.0));
    println!(
        "  a small run: {alone:.3} s alone; beside heavy templates, median {median:.3} s and worst {worst:.3} s of {runs}"
    );
}
