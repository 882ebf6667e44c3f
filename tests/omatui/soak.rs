//! Real SIGKILLs at random moments, to real runs, which are then recovered as an operator would.
//!
//! `OMATUI_SOAK_RUNS=200 cargo test --test omatui soak -- --nocapture` runs it at length.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::support::{Reply, Sandbox};

const SHORT_RUNS: u64 = 6;
const MOST_KILLS: usize = 4;

/// Each task checks that its needs were done, and then appends its one line to `world`, a moment into its life.
const STEP: &str = r#"
touch "live/$$"
for need in $NEEDS; do grep -q "^$need " world || echo "$OMATUI_TASK_ID before $need" >> early; done
sleep "$PAUSE"
echo "$OMATUI_TASK_ID $OMATUI_EFFECT_ID" >> world
sleep "$PAUSE"
rm -f "live/$$"
"#;
const PROBE: &str = r#"grep -q " $OMATUI_EFFECT_ID$" world || exit 10"#;

#[derive(Default)]
struct Tally(BTreeMap<&'static str, usize>);

impl Tally {
    fn add(&mut self, what: &'static str) {
        *self.0.entry(what).or_default() += 1;
    }
}

#[test]
fn no_kill_repeats_a_mutation_or_loses_what_was_acknowledged() {
    let runs = std::env::var("OMATUI_SOAK_RUNS").map_or(SHORT_RUNS, |runs| runs.parse().unwrap());
    let mut tally = Tally::default();
    let span = Trial::new(0).time_undisturbed();
    for seed in 0..runs {
        Trial::new(seed).run(span, &mut tally);
    }
    println!("{runs} runs: no duplicate, no loss, no task before its needs, integrity_check ok");
    tally.0.iter().for_each(|(what, count)| println!("{count:6} {what}"));
}

struct Trial {
    seed: u64,
    random: Rng,
    sandbox: Sandbox,
    tasks: Vec<Value>,
    /// The tasks that an owner has reported as succeeded.
    acknowledged: BTreeSet<String>,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let task = |number: usize| {
            let needs: Vec<String> =
                (0..number).filter(|_| random.u8(..4) == 0).map(|need| format!("t{need}")).collect();
            let mut task = json!({ "id": format!("t{number}"), "needs": needs, "run": STEP, "probe": PROBE });
            task["env"] = json!({ "NEEDS": needs.join(" "), "PAUSE": format!("0.0{}", random.u8(..4)) });
            if random.u8(..4) == 0 {
                task["env"]["TOKEN"] = json!({ "env": "USER" });
            }
            match random.choice(["once", "once", "idempotent", "undeclared", "none"]).unwrap() {
                "undeclared" => {}
                "none" => (task["effect"], task["probe"]) = ("none".into(), Value::Null),
                effect => task["effect"] = effect.into(),
            }
            task.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            task
        };
        let tasks: Vec<Value> = (0..10).map(task).collect();
        let sandbox = Sandbox::with(&json!({ "runtime": { "maxConcurrency": 3 }, "tasks": tasks }).to_string());
        sandbox.write("world", "");
        fs::create_dir(sandbox.path("live")).unwrap();
        Self { seed, random, sandbox, tasks, acknowledged: BTreeSet::new() }
    }

    /// How long a run takes on this machine, so that kills fall all over one.
    fn time_undisturbed(self) -> Duration {
        let start = Instant::now();
        self.sandbox.json("run flow.yaml").exits(0);
        start.elapsed()
    }

    fn run(mut self, span: Duration, tally: &mut Tally) {
        for round in 0.. {
            let line = match self.state().as_deref() {
                None => "run flow.yaml",
                Some("succeeded") => break,
                Some(_) => {
                    self.settle(tally);
                    "resume last"
                }
            };
            if round < MOST_KILLS {
                self.kill_at_random(line, span / (round as u32 + 1), tally);
            } else {
                self.sandbox.json(line).exits(0);
            }
        }
        self.check();
    }

    /// `None` if the owner was killed before it had recorded a run.
    fn state(&self) -> Option<String> {
        let reply = self.sandbox.json("inspect last");
        if reply.code != Some(0) {
            assert!(matches!(reply.error()["code"].as_str(), Some("ledger_missing" | "unknown_id")), "{reply:?}");
            assert!(self.sandbox.read("world").is_empty() && self.acknowledged.is_empty(), "seed {}", self.seed);
            return None;
        }
        let tasks = reply.data()["tasks"].as_array().unwrap();
        for id in &self.acknowledged {
            let kept = tasks.iter().any(|task| task["taskId"] == **id && task["state"] == "succeeded");
            assert!(kept, "seed {}: {id} was acknowledged, and then lost", self.seed);
        }
        reply.data()["run"]["state"].as_str().map(str::to_owned)
    }

    fn kill_at_random(&mut self, line: &str, within: Duration, tally: &mut Tally) {
        let progress = fs::File::create(self.sandbox.path("progress")).unwrap();
        let mut owner =
            self.sandbox.command(line).stdout(std::process::Stdio::null()).stderr(progress).spawn().unwrap();
        thread::sleep(within.mul_f64(self.random.f64()));
        owner.kill().unwrap();
        let commands_too = self.random.bool();
        for entry in fs::read_dir(self.sandbox.path("live")).unwrap().map(Result::unwrap).filter(|_| commands_too) {
            let group = Pid::from_raw(entry.file_name().to_str().unwrap().parse().unwrap()).unwrap();
            // A command takes its name out of `live` as it ends, so no stranger can have that pid yet.
            let _ = (kill_process_group(group, Signal::KILL), fs::remove_file(entry.path()));
        }
        let reply = Reply::of(owner);
        match reply.code {
            None if commands_too => tally.add("kills of the owner and its commands"),
            None => tally.add("kills of the owner alone"),
            Some(code) => assert_eq!(code, 0, "seed {}: {}", self.seed, self.sandbox.read("progress")),
        }
        for line in self.sandbox.read("progress").lines() {
            if let Some((task, _)) = line.split_once(": succeeded") {
                self.acknowledged.insert(task.to_owned());
                tally.add("acknowledged results checked after a kill or an end");
            }
        }
    }

    /// Waits for survivors or kills them, and gives each uncertain effect the verdict of its probe.
    fn settle(&mut self, tally: &mut Tally) {
        let unsettled = self.sandbox.effects("last").into_iter().filter(|effect| effect["standing"] == "unknown");
        for effect in unsettled {
            let id = effect["id"].as_str().unwrap();
            if self.sandbox.is_alive(id) {
                tally.add("survivors seen");
                if self.random.bool() {
                    self.sandbox.json(&format!("effects kill {id}")).exits(0);
                }
                self.sandbox.wait_until_dead(id);
            }
            if effect["status"] == "uncertain" {
                let probe = self.sandbox.json(&format!("effects probe {id}")).exits(0);
                let verdict = probe.data()["status"].as_str().unwrap();
                self.sandbox.reconcile(id, verdict).exits(0);
                tally.add(if verdict == "applied" { "verdicts: applied" } else { "verdicts: not applied" });
            }
        }
        fs::remove_dir_all(self.sandbox.path("live")).unwrap();
        fs::create_dir(self.sandbox.path("live")).unwrap();
    }

    fn check(&self) {
        let (seed, world, effects) = (self.seed, self.sandbox.read("world"), self.sandbox.effects("last"));
        let lines: Vec<(&str, &str)> = world.lines().map(|line| line.split_once(' ').unwrap()).collect();
        for task in &self.tasks {
            let times = lines.iter().filter(|(id, _)| task["id"] == *id).count();
            assert!(times == 1 || (times > 1 && task["effect"] == "none"), "seed {seed}: {} in\n{world}", task["id"]);
        }
        for (_, id) in lines {
            assert!(effects.iter().any(|effect| effect["id"] == id), "seed {seed}: {id} started unrecorded");
        }
        assert_eq!(self.sandbox.read("early"), "", "seed {seed}");
        self.sandbox.assert_sound();
    }
}
