//! Real SIGKILLs at random moments, to real runs, which are then recovered as a tired operator would: by typing `run`
//! again, often twice at once, and doing whatever omatui says next.
//!
//! `OMATUI_SOAK_RUNS=200 cargo test --test omatui soak -- --nocapture` runs it at length.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::support::{Reply, Sandbox};

const SHORT_RUNS: u64 = 6;
const MOST_KILLS: usize = 5;
/// A job that takes more commands than this once the kills have stopped is stuck.
const MOST_COMMANDS: usize = 12;
const RUN: &str = "run flow.yaml";

/// Each task checks that its needs were done, and then appends its one line to `world`, a moment into its life.
const STEP: &str = r#"
touch "live/$$"
for need in $NEEDS; do grep -q "^$need " world || echo "$WORK before $need" >> early; done
sleep "$PAUSE"
echo "$WORK $OMATUI_EFFECT_ID" >> world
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
    let span = Trial::of_a_job(0).time_undisturbed();
    for seed in 0..runs {
        Trial::of_a_job(seed).see_job_through(span, &mut tally);
        Trial::of_keys(seed).race_for_keys(span, &mut tally);
    }
    println!(
        "{runs} jobs and {runs} races: no duplicate, no loss, nothing stuck, no task before its needs, integrity_check ok"
    );
    tally.0.iter().for_each(|(what, count)| println!("{count:6} {what}"));
}

struct Trial {
    seed: u64,
    random: Rng,
    sandbox: Sandbox,
    /// The work that must be done, and whether twice does no harm.
    work: BTreeMap<String, bool>,
    /// The tasks that an owner has reported as succeeded, with their runs.
    acknowledged: BTreeSet<(String, String)>,
}

impl Trial {
    fn new(seed: u64, random: Rng, workflow: &Value, work: BTreeMap<String, bool>) -> Self {
        let sandbox = Sandbox::with(&workflow.to_string());
        sandbox.write("world", "");
        fs::create_dir(sandbox.path("live")).unwrap();
        Self { seed, random, sandbox, work, acknowledged: BTreeSet::new() }
    }

    /// A random graph. Its last task waits for an approval, so that no `run` meets a job that has succeeded.
    fn of_a_job(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let task = |number: usize| {
            let id = format!("t{number}");
            let needs: Vec<String> =
                (0..number).filter(|_| random.u8(..4) == 0).map(|need| format!("t{need}")).collect();
            let mut task = json!({ "id": id, "needs": needs, "run": STEP, "probe": PROBE, "settleSeconds": 0 });
            task["env"] = json!({ "WORK": id, "NEEDS": needs.join(" "), "PAUSE": random.choice(["0", "0.01", "0.02", "0.03", "0.2"]) });
            if random.u8(..4) == 0 {
                task["env"]["TOKEN"] = json!({ "env": "USER" });
            }
            match random.choice(["once", "once", "keyed", "idempotent", "undeclared", "none"]).unwrap() {
                _ if number == 0 => task["effect"] = "once".into(),
                "undeclared" => {}
                "keyed" => task["oncePer"] = "order".into(),
                "none" => {
                    (task["effect"], task["probe"], task["settleSeconds"]) = ("none".into(), Value::Null, Value::Null)
                }
                effect => task["effect"] = effect.into(),
            }
            task.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            task
        };
        let mut tasks: Vec<Value> = (0..10).map(task).collect();
        let work: BTreeMap<_, _> =
            tasks.iter().map(|it| (it["id"].as_str().unwrap().to_owned(), it["effect"] == "none")).collect();
        tasks.push(json!({ "id": "end", "needs": work.keys().collect::<Vec<_>>(), "run": "true", "effect": "none", "approval": "always" }));
        Self::new(seed, random, &json!({ "runtime": { "maxConcurrency": 3 }, "tasks": tasks }), work)
    }

    /// Twelve invoices, which each run takes in an order of its own.
    fn of_keys(seed: u64) -> Self {
        let charge = json!({
            "id": "charge", "foreach": { "items": "${{ inputs.invoices }}" }, "oncePer": "${{ vars.item }}", "run": STEP,
            "env": { "WORK": "${{ vars.item }}", "NEEDS": "", "PAUSE": "0.03" },
            "probe": PROBE, "reconcile": "probe", "settleSeconds": 0, "retry": { "maxAttempts": 9, "backoffMs": 1 },
        });
        let workflow =
            json!({ "inputs": { "invoices": ["i0"] }, "runtime": { "maxConcurrency": 2 }, "tasks": [charge] });
        Self::new(seed, Rng::with_seed(seed), &workflow, (0..12).map(|n| (format!("i{n}"), false)).collect())
    }

    /// How long a run takes on this machine, so that kills fall all over one.
    fn time_undisturbed(self) -> Duration {
        let start = Instant::now();
        self.sandbox.json(RUN).exits(3);
        start.elapsed()
    }

    fn see_job_through(mut self, span: Duration, tally: &mut Tally) {
        for round in 0.. {
            assert!(round < MOST_KILLS + MOST_COMMANDS, "seed {}: it is stuck", self.seed);
            let line = match self.runs().first() {
                None => RUN.to_owned(),
                Some(_) if self.sandbox.task("last", "end")["state"] == "waiting" => break,
                Some(_) => self.way_on(tally),
            };
            if round < MOST_KILLS {
                let beside = self.random.choice([None, Some(RUN), Some(line.as_str())]).unwrap();
                let lines: Vec<_> = [line.as_str()].into_iter().chain(beside).collect();
                self.kill_at_random(&lines, span / (round as u32 + 1), tally);
            } else {
                self.sandbox.json(&line).exits(3);
            }
        }
        self.sandbox.json("approvals approve last").exits(0);
        self.sandbox.json("resume last").exits(0);
        let lineages: BTreeSet<_> =
            self.runs().iter().map(|run| self.sandbox.inspect(run)["run"]["lineage"].to_string()).collect();
        assert_eq!(lineages.len(), 1, "seed {}: a second run of the job got in", self.seed);
        self.check();
    }

    /// Types `run` again, and gives one of the commands that its refusal offers.
    fn way_on(&mut self, tally: &mut Tally) -> String {
        let refusal = self.sandbox.json(RUN).refused("unfinished_run");
        tally.add("runs typed again, and refused");
        let way = self.random.choice(["resume", "repair_instead"]).unwrap();
        self.settle(way == "resume", tally);
        let offered = refusal.error()["remedies"].as_array().unwrap().iter().find(|it| it["kind"] == way).unwrap();
        offered["command"].as_str().unwrap().trim_start_matches("omatui ").to_owned()
    }

    fn race_for_keys(mut self, span: Duration, tally: &mut Tally) {
        for _ in 0..2 {
            let lines = [(); 3].map(|()| self.run_of_invoices());
            self.kill_at_random(&lines.each_ref().map(String::as_str), span, tally);
        }
        let racers = [(); 2].map(|()| self.run_of_invoices()).map(|line| self.sandbox.spawn(&line));
        racers.into_iter().for_each(|racer| drop(Reply::of(racer).exits(0)));
        for run in self.runs().iter().filter(|run| self.sandbox.inspect(run)["run"]["state"] != "succeeded") {
            self.sandbox.json(&format!("resume {run}")).exits(0);
            tally.add("runs resumed after others had used their keys");
        }
        self.check();
    }

    fn run_of_invoices(&mut self) -> String {
        let mut invoices: Vec<_> = self.work.keys().collect();
        self.random.shuffle(&mut invoices);
        format!("{RUN} --input 'invoices={}'", json!(invoices))
    }

    /// Newest first. There are none if every owner was killed before it had recorded one.
    fn runs(&self) -> Vec<String> {
        let reply = self.sandbox.json("runs");
        assert!(reply.code == Some(0) || reply.error()["code"] == "ledger_missing", "{reply:?}");
        let runs = reply.data()["runs"].as_array().into_iter().flatten();
        runs.map(|run| run["runId"].as_str().unwrap().to_owned()).collect()
    }

    /// Starts these commands side by side, and kills each at a moment of its own.
    fn kill_at_random(&mut self, lines: &[&str], within: Duration, tally: &mut Tally) {
        let start = |(number, line): (usize, &&str)| {
            let progress = fs::File::create(self.sandbox.path(&format!("progress{number}"))).unwrap();
            self.sandbox.command(line).stdout(Stdio::null()).stderr(progress).spawn().unwrap()
        };
        let mut owners: Vec<Child> = lines.iter().enumerate().map(start).collect();
        for owner in &mut owners {
            thread::sleep(within.mul_f64(self.random.f64() / lines.len() as f64));
            owner.kill().unwrap();
        }
        let commands_too = self.random.bool();
        for entry in fs::read_dir(self.sandbox.path("live")).unwrap().map(Result::unwrap).filter(|_| commands_too) {
            let group = Pid::from_raw(entry.file_name().to_str().unwrap().parse().unwrap()).unwrap();
            // A command takes its name out of `live` as it ends, so no stranger can have that pid yet.
            let _ = (kill_process_group(group, Signal::KILL), fs::remove_file(entry.path()));
        }
        for (number, owner) in owners.into_iter().enumerate() {
            let (code, progress) = (Reply::of(owner).code, self.sandbox.read(&format!("progress{number}")));
            match code {
                None if commands_too => tally.add("kills of an owner and its commands"),
                None => tally.add("kills of an owner alone"),
                Some(code) => assert!([0, 3].contains(&code), "seed {}: {progress}", self.seed),
            }
            let announced =
                progress.lines().find(|line| line.ends_with(" of flow")).and_then(|line| line.split(' ').nth(1));
            for (task, _) in progress.lines().filter_map(|line| line.split_once(": succeeded")) {
                self.acknowledged.insert((announced.unwrap().to_owned(), task.to_owned()));
                tally.add("acknowledged results checked");
            }
        }
    }

    /// Waits for survivors or kills them. Only a resume needs verdicts first, since a repair asks the probes itself.
    fn settle(&mut self, gives_verdicts: bool, tally: &mut Tally) {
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
            match (effect["status"] == "uncertain", gives_verdicts) {
                (true, true) => {
                    let probe = self.sandbox.json(&format!("effects probe {id}")).exits(0);
                    let verdict = probe.data()["status"].as_str().unwrap();
                    self.sandbox.reconcile(id, verdict).exits(0);
                    tally.add(if verdict == "applied" { "verdicts: applied" } else { "verdicts: not applied" });
                }
                (true, false) => tally.add("effects in doubt left to a repair"),
                (false, _) => {}
            }
        }
        fs::remove_dir_all(self.sandbox.path("live")).unwrap();
        fs::create_dir(self.sandbox.path("live")).unwrap();
    }

    fn check(&self) {
        let (seed, world, runs) = (self.seed, self.sandbox.read("world"), self.runs());
        let lines: Vec<(&str, &str)> = world.lines().map(|line| line.split_once(' ').unwrap()).collect();
        for (work, is_harmless) in &self.work {
            let times = lines.iter().filter(|(done, _)| done == work).count();
            assert!(times == 1 || (times > 1 && *is_harmless), "seed {seed}: {work} in\n{world}");
        }
        let effects: Vec<_> = runs.iter().flat_map(|run| self.sandbox.effects(run)).collect();
        for (_, id) in lines {
            assert!(effects.iter().any(|effect| effect["id"] == id), "seed {seed}: {id} started unrecorded");
        }
        let inspections: BTreeMap<_, _> = runs.iter().map(|run| (run, self.sandbox.inspect(run))).collect();
        for (run, id) in &self.acknowledged {
            let mut tasks = inspections[run]["tasks"].as_array().unwrap().iter();
            assert!(
                tasks.any(|it| it["name"] == **id && it["state"] == "succeeded"),
                "seed {seed}: {id} was acknowledged, and then lost"
            );
        }
        assert_eq!(self.sandbox.read("early"), "", "seed {seed}");
        self.sandbox.assert_sound();
    }
}
