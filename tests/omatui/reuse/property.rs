//! Random workflows whose commands read files and variables that nothing declares. After a random edit, a repair gives
//! what a run from scratch gives, or is blocked and names what changed.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::helpers::{COMMIT, REPAIR, way_on};
use crate::support::{Reply, Sandbox};

const SEEDS: u64 = 20;
const REPAIRS: usize = 3;
const FILES: [&str; 5] = ["a.txt", "src/b.txt", "src/deep/c.txt", "ignored.txt", "cache/d.txt"];
const VARIABLES: [&str; 3] = ["STAGE", "PGHOST", "TOKEN"];

/// All that tasks can read. The last task always fails.
struct World {
    files: BTreeMap<String, String>,
    variables: BTreeMap<&'static str, String>,
    tasks: Vec<Value>,
}

impl World {
    fn random(rng: &mut Rng) -> Self {
        let mut files: BTreeMap<_, _> = FILES.map(|name| (name.to_owned(), rng.u8(..).to_string())).into();
        files.insert(".gitignore".to_owned(), "ignored.txt\ncache/\n".to_owned());
        let mut tasks = Vec::new();
        for number in 0..rng.usize(2..6) {
            let needs = Vec::from_iter((0..number).filter(|_| rng.u8(..3) == 0).map(|need| format!("t{need}")));
            let mut task = json!({ "id": format!("t{number}"), "needs": needs, "env": {} });
            let reading = reading(rng, &mut task, &mut files);
            // What tasks hand on goes through files that they create.
            let handed = needs.iter().map(|need| format!("cat {need}.out; ")).collect::<String>();
            task["run"] = format!("{{ {handed}{reading}; }} 2>&1 | cksum > t{number}.out; cat t{number}.out").into();
            task["effect"] = rng.choice([json!(null), json!("none"), json!("idempotent")]).unwrap();
            tasks.push(task);
        }
        let needs = Vec::from_iter(tasks.iter().map(|task| task["id"].clone()));
        tasks.push(json!({ "id": "last", "needs": needs, "run": "cat t*.out; false" }));
        Self { files, variables: VARIABLES.map(|name| (name, format!("{name}-as-it-was"))).into(), tasks }
    }

    /// Gives the name of what it has changed.
    fn edit(&mut self, rng: &mut Rng) -> String {
        let (value, file) = (format!("value-{}", rng.u64(..)), rng.choice(self.files.keys()).unwrap().clone());
        match rng.u8(..6) {
            0 => {
                let name = rng.choice(VARIABLES).unwrap();
                self.variables.insert(name, value);
                name.to_owned()
            }
            1 => {
                let new = format!("src/{value}.txt");
                self.files.insert(new.clone(), value);
                new
            }
            2 if file.ends_with(".txt") && file != FILES[0] => self.files.remove_entry(&file).unwrap().0,
            _ => {
                let line = if file.ends_with(".txt") { value } else { format!("\necho {value}\n") };
                self.files.get_mut(&file).unwrap().push_str(&line);
                file
            }
        }
    }

    fn write(&self, sandbox: &Sandbox, before: &BTreeMap<String, String>) {
        sandbox.write("flow.yaml", json!({ "tasks": self.tasks }).to_string());
        self.files
            .iter()
            .filter(|(name, text)| before.get(*name) != Some(text))
            .for_each(|(name, text)| sandbox.write(name, text));
        before
            .keys()
            .filter(|name| !self.files.contains_key(*name))
            .for_each(|name| std::fs::remove_file(sandbox.path(name)).unwrap());
    }

    fn command(&self, sandbox: &Sandbox, line: &str) -> Reply {
        sandbox.command(line).envs(&self.variables).output().unwrap().into()
    }
}

/// A command that prints something of the world, in one of the ways in which commands come by things.
fn reading(rng: &mut Rng, task: &mut Value, files: &mut BTreeMap<String, String>) -> String {
    // What lies in a folder that git ignores is seen only if it is named.
    let (any, seen) = (rng.choice(FILES).unwrap(), rng.choice(&FILES[..4]).unwrap());
    let script = format!("{}.sh", task["id"].as_str().unwrap());
    match rng.u8(..8) {
        0 => format!("cat {any} || true"),
        1 => {
            task["reads"] = json!([]);
            format!("timeout 9 cat {any} || true")
        }
        2 => format!("cat $(echo {} | rev) || true", seen.chars().rev().collect::<String>()),
        3 => "find . -name '*.txt' -path '*/s?c/*' | sort | xargs cat /dev/null".to_owned(),
        4 => "echo $STAGE".to_owned(),
        5 => "env | grep '^PGH.ST='".to_owned(),
        6 => {
            task["env"]["T"] = json!({ "env": "TOKEN" });
            "echo $T".to_owned()
        }
        _ => {
            files.insert(script.clone(), format!("cat {seen}; echo $STAGE"));
            format!("true && sh {script}")
        }
    }
}

fn results(sandbox: &Sandbox) -> Vec<Value> {
    let tasks = sandbox.inspect("last")["tasks"].clone();
    tasks.as_array().unwrap().iter().map(|task| json!([task["taskId"], task["state"], task["output"]])).collect()
}

/// Gives how often the repair was blocked, and how many tasks it reused.
fn repair_after_edits(seed: u64) -> (usize, usize) {
    let mut rng = Rng::with_seed(seed);
    let (mut world, sandbox) = (World::random(&mut rng), Sandbox::new());
    world.write(&sandbox, &BTreeMap::new());
    sandbox.shell(if rng.bool() { COMMIT } else { "true" }).exits(0);
    world.command(&sandbox, "run flow.yaml").exits(4);
    let (mut blocked, mut reused) = (0, 0);
    for round in 0..REPAIRS {
        let before = world.files.clone();
        let changed = world.edit(&mut rng);
        world.write(&sandbox, &before);
        let mut repair = world.command(&sandbox, REPAIR);
        if repair.code == Some(3) {
            blocked += 1;
            repair = world.command(&sandbox, &way_on(&repair.says(&changed), "run them again"));
        }
        reused += repair.exits(4).stdout.matches(" reused ").count();
        let scratch = Sandbox::new();
        world.write(&scratch, &BTreeMap::new());
        world.command(&scratch, "run flow.yaml").exits(4);
        assert_eq!(results(&sandbox), results(&scratch), "seed {seed}, repair {round}, {changed}: {:?}", world.tasks);
    }
    (blocked, reused)
}

#[test]
fn a_repair_equals_a_run_from_scratch_or_is_blocked_and_names_what_changed() {
    let seeds = std::env::var("OMATUI_TEST_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let (blocked, reused) = (0..seeds).map(repair_after_edits).fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    assert!((1..seeds as usize * REPAIRS).contains(&blocked) && reused > 0, "{blocked} blocked, {reused} reused");
}
