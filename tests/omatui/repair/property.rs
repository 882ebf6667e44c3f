//! Random edits to random deterministic workflows: a repair gives what a run from scratch gives, and executes what it
//! planned.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::helpers::texts;
use crate::support::Sandbox;

const SEEDS: u64 = 12;
const REPAIRS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Command,
    /// Its salt is in the script that it runs.
    Script,
    ReadsInput,
    /// It runs only for one value of the input.
    Conditional,
    FanOut,
    /// Its salt goes to memory, where the tasks that need it read it.
    WritesMemory,
}

const KINDS: [Kind; 6] =
    [Kind::Command, Kind::Script, Kind::ReadsInput, Kind::Conditional, Kind::FanOut, Kind::WritesMemory];

struct Step {
    id: String,
    kind: Kind,
    needs: Vec<String>,
    salt: u8,
    broken: bool,
}

/// Every command prints a checksum of all that it is given, so a stale result anywhere shows in the outputs.
struct Flow {
    steps: Vec<Step>,
    input: bool,
    ids: usize,
}

impl Flow {
    fn random(rng: &mut Rng) -> Self {
        let mut flow = Self { steps: Vec::new(), input: false, ids: 0 };
        (0..rng.usize(4..9)).for_each(|place| flow.insert(rng, place));
        flow.edit(rng);
        flow
    }

    fn insert(&mut self, rng: &mut Rng, place: usize) {
        let (id, needs) = (format!("t{}", self.ids), self.some_before(rng, place));
        self.ids += 1;
        self.steps.insert(place, Step { id, kind: rng.choice(KINDS).unwrap(), needs, salt: rng.u8(..), broken: false });
    }

    fn some_before(&self, rng: &mut Rng, place: usize) -> Vec<String> {
        self.steps[..place].iter().filter(|_| rng.u8(..3) == 0).map(|step| step.id.clone()).collect()
    }

    fn edit(&mut self, rng: &mut Rng) {
        let place = rng.usize(..self.steps.len());
        match rng.u8(..7) {
            0 => self.steps[place].salt ^= 1,
            1 => self.steps[place].kind = rng.choice(KINDS).unwrap(),
            2 => self.steps[place].needs = self.some_before(rng, place),
            3 => self.input = !self.input,
            4 => self.insert(rng, place),
            5 if self.steps.len() > 2 => {
                let gone = self.steps.remove(place).id;
                self.steps.iter_mut().for_each(|step| step.needs.retain(|need| *need != gone));
            }
            _ => self.steps[place].broken = true,
        }
    }

    fn task(&self, step: &Step) -> Value {
        let read = |need: &String| match self.steps.iter().find(|it| it.id == *need).unwrap().kind {
            Kind::WritesMemory => format!("${{{{ memory.{need} }}}}"),
            _ => format!("${{{{ tasks.{need}.output }}}}"),
        };
        let given: String = step.needs.iter().map(read).collect();
        let mut task = json!({ "id": step.id, "needs": step.needs, "trigger": "none-failed" });
        if step.kind == Kind::WritesMemory {
            task["uses"] = json!("builtin.memory.write");
            task["with"] = json!({ "key": step.id, "value": format!("{}{given}", step.salt) });
            return task;
        }
        (task["run"], task["effect"], task["env"]) = (json!(step.shell()), json!("none"), json!({ "GIVEN": given }));
        task["reads"] = json!([]);
        match step.kind {
            Kind::Script => task["run"] = json!(format!("sh {}.sh", step.id)),
            Kind::ReadsInput => task["env"]["OWN"] = json!("${{ inputs.flag }}"),
            Kind::Conditional => task["when"] = json!("inputs.flag"),
            Kind::FanOut => {
                task["foreach"] = json!({ "items": [0, 1] });
                task["env"]["OWN"] = json!("${{ vars.item }}");
            }
            Kind::Command | Kind::WritesMemory => {}
        }
        task
    }

    /// Writes the workflow and its scripts, and gives the flag that sets its input.
    fn write(&self, sandbox: &Sandbox) -> String {
        let tasks: Value = self.steps.iter().map(|step| self.task(step)).collect();
        sandbox.write("flow.yaml", json!({ "inputs": { "flag": false }, "tasks": tasks }).to_string());
        self.steps.iter().for_each(|step| sandbox.write(&format!("{}.sh", step.id), step.shell()));
        format!("--input flag={}", self.input)
    }
}

impl Step {
    fn shell(&self) -> String {
        let (salt, code) = (self.salt, u8::from(self.broken));
        format!("echo $OMATUI_TASK_ID >> ran; echo \"{salt} $GIVEN $OWN\" | cksum; exit {code}")
    }
}

fn tasks(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.inspect("last")["tasks"].as_array().unwrap().clone()
}

fn ids(tasks: &[Value], keep: impl Fn(&Value) -> bool) -> BTreeSet<&str> {
    tasks.iter().filter(|task| keep(task)).map(|task| task["taskId"].as_str().unwrap()).collect()
}

/// Gives how many tasks were reused, and how many executed.
fn repair_after_edits(seed: u64) -> (usize, usize) {
    let mut rng = Rng::with_seed(seed);
    let (mut flow, sandbox, scratch) = (Flow::random(&mut rng), Sandbox::new(), Sandbox::new());
    sandbox.json(&format!("run flow.yaml {}", flow.write(&sandbox))).run_id();
    let (mut reused, mut executed) = (0, 0);
    for round in 0..REPAIRS {
        flow.steps.iter_mut().for_each(|step| step.broken &= rng.u8(..4) == 0);
        (0..rng.usize(1..3)).for_each(|_| flow.edit(&mut rng));
        let repair = format!("repair flow.yaml last --restart-successful {}", flow.write(&sandbox));
        let case = format!("seed {seed}, repair {round}: {}", sandbox.read("flow.yaml"));
        sandbox.write("ran", "");
        let plan = sandbox.json(&format!("{repair} --plan")).exits(0);
        let (repaired, fresh) =
            (sandbox.json(&repair), scratch.json(&format!("run flow.yaml {}", flow.write(&scratch))));
        assert_eq!((repaired.code, &repaired.data()["output"]), (fresh.code, &fresh.data()["output"]), "{case}");
        let (ours, theirs) = (tasks(&sandbox), tasks(&scratch));
        let results =
            |all: &[Value]| all.iter().map(|it| json!([it["taskId"], it["state"], it["output"]])).collect::<Value>();
        assert_eq!(results(&ours), results(&theirs), "{case}");

        // A planned task may yet be skipped, for a failure or a condition that only running could show.
        let planned = |key: &str| BTreeSet::from_iter(texts(&plan.data()[key]));
        let expected = &planned("rerunTasks") - &ids(&theirs, |task| task["state"] == "skipped");
        assert_eq!(ids(&ours, |task| task["attempt"] != 0), expected, "{case}");
        assert_eq!(ids(&ours, |task| task["disposition"] == "reused"), planned("reusedTasks"), "{case}");
        let commands = ids(&theirs, |task| task["state"] == "failed" || task["output"]["exitCode"] == 0);
        let ran = sandbox.read("ran");
        let mut ran: Vec<&str> = ran.lines().collect();
        ran.sort_unstable();
        assert_eq!(ran, Vec::from_iter(&expected & &commands), "{case}");
        (reused, executed) = (reused + planned("reusedTasks").len(), executed + expected.len());
    }
    (reused, executed)
}

#[test]
fn a_repair_equals_a_run_from_scratch_and_executes_exactly_its_plan() {
    let seeds = std::env::var("OMATUI_TEST_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let (reused, executed) = (0..seeds).map(repair_after_edits).fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    assert!(reused > executed && executed > 0, "{reused} tasks were reused, and {executed} executed");
}
