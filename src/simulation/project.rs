//! A random workflow, and the edits that people make to one.
//!
//! Every command tells the world what it is: `[VERB, WORK, SAFETY, JOB, ..]`. `WORK` outlives a rename, and `JOB` holds
//! the item and each input that the task or anything upstream of it reads.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::world::NOT_APPLIED_EXIT_CODE;

pub struct Project {
    steps: Vec<WrittenTask>,
    made: usize,
    mode: OnOutcome,
    concurrency: u32,
    undoes_failures: bool,
    is_job: bool,
    has_lock: bool,
}

struct WrittenTask {
    work: String,
    id: String,
    renamed_from: Option<String>,
    doer: Doer,
    safety: &'static str,
    needs: Vec<usize>,
    reads_order: bool,
    reads_list: bool,
    fans_out: bool,
    /// The keys of its fan-out over what a task of its own lists.
    lists: Option<Value>,
    has_undo: bool,
    version: u32,
    /// Keys that bear on nothing else.
    extra: Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Doer {
    Command,
    Model,
    Backend,
    Request,
    Ask,
    Pause,
    Signal,
}

enum OnOutcome {
    Plain,
    Gated(&'static str),
    Recovering,
    /// The first two tasks have a patch each: on which outcome, and how safe the added task is.
    Patched {
        approval: &'static str,
        rules: [(&'static str, &'static str); 2],
    },
}

pub fn pick<T: Copy>(rng: &mut Rng, among: &[T]) -> T {
    among[rng.usize(..among.len())]
}

/// Mostly the same ones, so that runs meet.
pub fn inputs(rng: &mut Rng) -> BTreeMap<String, String> {
    let (order, list) = (pick(rng, &["a", "a", "a", "b"]), pick(rng, &["[1,2]", "[1,2]", "[2,3,1]"]));
    [("order", order), ("list", list)].map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

impl Project {
    pub fn random(rng: &mut Rng, is_job: bool) -> Self {
        let mode = match rng.u8(..8) {
            0 | 1 => OnOutcome::Patched {
                approval: pick(rng, &["auto", "operator"]),
                rules: [(); 2].map(|()| (pick(rng, &["failure", "success"]), pick(rng, &["once", "none"]))),
            },
            2 | 3 => OnOutcome::Recovering,
            4 => OnOutcome::Gated(pick(rng, &["dispatch", "round"])),
            _ => OnOutcome::Plain,
        };
        let (concurrency, undoes_failures) = (rng.u32(1..7), rng.u8(..8) == 0);
        let has_lock = is_job && rng.u8(..3) == 0;
        let mut project = Self { steps: Vec::new(), made: 0, mode, concurrency, undoes_failures, is_job, has_lock };
        let most = pick(rng, &[3, 3, 3, 3, 3, 3, 5, 5, 5, 8, 12, 40]);
        (0..rng.usize(2..=most)).for_each(|_| project.add(rng));
        project
    }

    fn add(&mut self, rng: &mut Rng) {
        let (before, work) = (self.steps.len(), format!("w{}", self.made));
        let needs: Vec<_> = (0..before).filter(|_| rng.usize(..before + 1) < 1 + usize::from(before > 3)).collect();
        let doer = [Doer::Model, Doer::Model, Doer::Backend].get(rng.usize(..14)).copied().unwrap_or(Doer::Command);
        let safety = match doer {
            Doer::Command => pick(rng, &["none", "idempotent", "undeclared", "undeclared", "once", "once", "keyed"]),
            Doer::Model => pick(rng, &["once", "once", "keyed"]),
            _ => "once",
        };
        let extra = match rng.u8(..12) {
            0..4 => json!({ "retry": { "maxAttempts": 2, "backoffMs": 0 } }),
            4 => json!({ "approval": "always" }),
            5 => json!({ "failure": "stop" }),
            6 if doer == Doer::Command => json!({ "reads": ["in"] }),
            8 => json!({ "trigger": "always" }),
            _ => json!({}),
        };
        let upstream = || needs.iter().map(|need| &self.steps[*need]);
        let mut step = WrittenTask {
            id: work.clone(),
            lists: None,
            renamed_from: None,
            reads_order: rng.u8(..3) == 0 || upstream().any(|it| it.reads_order),
            reads_list: upstream().any(|it| it.reads_list || it.fans_out),
            fans_out: before >= 2 && rng.u8(..5) == 0,
            has_undo: doer == Doer::Command && matches!(safety, "once" | "keyed" | "undeclared") && rng.bool(),
            version: 0,
            work,
            doer,
            safety,
            needs,
            extra,
        };
        if self.is_job {
            step.make_part_of_a_job(rng, before >= 2);
        }
        self.steps.push(step);
        self.made += 1;
    }

    /// Half of those who rename a task forget `renamedFrom`.
    pub fn edit(&mut self, rng: &mut Rng) {
        let (count, chosen) = (self.steps.len(), rng.usize(..self.steps.len()));
        let step = &mut self.steps[chosen];
        match rng.u8(..7) {
            0 | 1 if step.id == step.work => {
                step.id = format!("{}-renamed", step.work);
                step.renamed_from = rng.bool().then(|| step.work.clone());
            }
            2 if matches!(step.safety, "none" | "undeclared") => step.safety = "once",
            3 if count > 2 => drop(self.steps.pop()),
            4 if count < 40 => self.add(rng),
            _ => step.version += 1,
        }
    }

    /// Says that a task is the one that had this name, if any is.
    pub fn own_up_to(&mut self, name: &str) -> bool {
        let step = self.steps.iter_mut().find(|step| step.work == name && step.id != name);
        step.map(|step| step.renamed_from = Some(name.to_owned())).is_some()
    }

    /// Whether the work of a task of this name is still done, under any name.
    pub fn still_does(&self, name: &str) -> bool {
        self.steps.iter().any(|step| step.work == name || step.id == name)
    }

    pub fn has_task(&self, id: &str) -> bool {
        self.steps.iter().any(|step| step.id == id)
    }

    pub fn is_small(&self) -> bool {
        self.steps.len() <= 5
    }

    pub fn is_once(&self, work: &str) -> bool {
        self.steps.iter().any(|step| step.work == work && step.safety == "once")
    }

    pub fn any_task(&self, rng: &mut Rng) -> String {
        let step = &self.steps[rng.usize(..self.steps.len())];
        if step.lists.is_some() && rng.u8(..4) > 0 { format!("list-{}", step.work) } else { step.id.clone() }
    }

    pub fn text(&self) -> String {
        let tool = |safety: &str| {
            declared(
                json!({ "run": ["pay", safety], "description": "Pays." }),
                safety,
                "${{ args.work }} ${{ args.job }}",
            )
        };
        let schema = json!({ "type": "object" });
        let clerk = |tool| json!({ "provider": "fake", "model": "m", "tools": [tool], "structuredOutput": schema });
        let mut workflow = json!({
                    "inputs": { "order": "a", "list": [1, 2] },
                    "runtime": { "maxConcurrency": self.concurrency },
                    "providers": { "fake": { "kind": "fake" } },
                    "tools": { "once": tool("once"), "keyed": tool("keyed") },
                    "agents": { "once": clerk("once"), "keyed": clerk("keyed") },
                    "tasks": Vec::from_iter(self.steps.iter().flat_map(|step| [step.lister(), Some(self.task(step))]).flatten()),
        });
        if self.is_job {
            workflow["hooks"] =
                json!({ "failed": { "run": "page" }, "paused": { "run": "page" }, "interrupted": { "run": "page" } });
        }
        if self.has_lock {
            workflow["lock"] = json!("all");
        }
        for WrittenTask { work, .. } in self.steps.iter().filter(|step| step.doer == Doer::Backend) {
            let backend = json!({ "kind": "process", "command": "answer", "args": [work, "once"], "input": "argument", "effect": "once" });
            workflow["agents"][work] = json!({ "backend": backend, "structuredOutput": schema });
        }
        if self.undoes_failures {
            workflow["compensation"] = json!({ "onFailure": "automatic" });
        }
        match &self.mode {
            OnOutcome::Plain => {}
            OnOutcome::Gated(gate) => workflow["gate"] = json!(gate),
            OnOutcome::Recovering => {
                let action = json!({ "run": ["mend"], "validate": ["check"], "effect": "once", "maxAttempts": 2 });
                let diagnostics = json!([{ "match": { "kind": "exit" }, "action": "mend" }]);
                workflow["recovery"] = json!({ "actions": { "mend": action }, "diagnostics": diagnostics });
            }
            OnOutcome::Patched { approval, rules } => {
                let rules = [0, 1].map(|trigger| self.rule(trigger, rules[trigger]));
                workflow["recovery"] =
                    json!({ "mode": "repairable", "approval": approval, "replanner": { "rules": rules } });
            }
        }
        workflow.to_string()
    }

    fn task(&self, step: &WrittenTask) -> Value {
        let (WrittenTask { work, safety, version, .. }, job) = (step, step.job());
        let mut task = step.extra.clone();
        task["id"] = json!(step.id);
        let needs = step.needs.iter().map(|need| json!(self.steps[*need].id));
        task["needs"] = needs.chain(step.lister().map(|lister| lister["id"].clone())).collect();
        if let Some(name) = &step.renamed_from {
            task["renamedFrom"] = json!(name);
        }
        if step.fans_out {
            task["foreach"] = json!({ "items": "${{ inputs.list }}" });
        }
        if let Some(keys) = &step.lists {
            task["foreach"] = keys.clone();
            task["foreach"]["items"] = json!(format!("${{{{ tasks.list-{work}.output }}}}"));
        }
        if step.has_undo {
            task["compensate"] = json!({ "run": ["undo", work, "once", job] });
        }
        match step.doer {
            Doer::Command => {
                task["run"] = json!(["do", work, safety, job, version.to_string()]);
                return declared(task, safety, &job);
            }
            Doer::Model => {
                (task["agent"], task["prompt"]) = (json!(safety), json!(format!("{safety} {work} {job} {version}")))
            }
            Doer::Backend => (task["agent"], task["prompt"]) = (json!(work), json!(job)),
            Doer::Request => {
                let url = format!("http://bank.test/do/{work}/{safety}/{job}/{version}");
                (task["uses"], task["with"]) = (json!("http"), json!({ "method": "POST", "url": url }));
                task = declared(task, safety, &job);
                task.as_object_mut().unwrap().remove("notAppliedExitCodes");
            }
            Doer::Ask => {
                (task["uses"], task["with"]) = (json!("ask"), json!({ "message": format!("{job} {version}?") }))
            }
            Doer::Pause => (task["uses"], task["with"]) = (json!("wait"), json!({ "seconds": 0.002 })),
            Doer::Signal => (task["uses"], task["with"]) = (json!("wait"), json!({ "signal": work })),
        }
        task
    }

    /// Replaces a task's dependents with one added task.
    fn rule(&self, trigger: usize, (outcome, safety): (&str, &str)) -> Value {
        let dependents = self.steps.iter().filter(|step| step.needs.contains(&trigger));
        let (key, job) = (format!("added{trigger}"), self.steps[trigger].job());
        let patch = json!({
            "reason": "replace",
            "supersedePending": Vec::from_iter(dependents.map(|step| &step.id)),
            "addTasks": [declared(json!({ "id": key, "run": ["do", key, safety, job] }), safety, "")],
        });
        json!({ "task": self.steps[trigger].id, "outcome": outcome, "patch": patch })
    }
}

impl WrittenTask {
    fn make_part_of_a_job(&mut self, rng: &mut Rng, may_fan_out: bool) {
        let doer = [Doer::Request, Doer::Request, Doer::Ask, Doer::Pause, Doer::Signal].get(rng.usize(..10));
        match doer.filter(|_| self.doer == Doer::Command && self.safety != "undeclared") {
            Some(Doer::Request) => (self.doer, self.extra["reads"]) = (Doer::Request, Value::Null),
            Some(waits) => {
                (self.doer, self.safety, self.has_undo) = (*waits, "none", false);
                self.extra = if rng.u8(..8) == 0 { json!({ "timeoutSeconds": 0.001 }) } else { json!({}) };
            }
            None => {}
        }
        if matches!(self.doer, Doer::Command | Doer::Request) && rng.u8(..4) == 0 {
            self.extra["lock"] = json!("one");
        }
        if may_fan_out && !self.fans_out && rng.bool() {
            let paces = [json!({}), json!({ "maxParallel": 1 }), json!({ "maxParallel": 2, "maxFailures": 1 })];
            self.lists = rng.choice(paces);
            self.extra["failure"] = json!((rng.u8(..3) == 0).then_some("continue"));
        }
        self.extra.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    }

    fn lister(&self) -> Option<Value> {
        let id = format!("list-{}", self.work);
        self.lists.as_ref().map(|_| json!({ "id": id, "run": ["list"], "output": "json", "effect": "none" }))
    }

    fn job(&self) -> String {
        let parts = [
            (true, "job"),
            (self.reads_order, "-${{ inputs.order }}"),
            (self.reads_list, "-${{ inputs.list | join }}"),
            (self.fans_out || self.lists.is_some(), "-item${{ vars.item }}"),
        ];
        parts.into_iter().filter(|(is_read, _)| *is_read).map(|(_, part)| part).collect()
    }
}

fn declared(mut command: Value, safety: &str, key: &str) -> Value {
    match safety {
        "undeclared" => {}
        "keyed" => command["oncePer"] = json!(key),
        effect => command["effect"] = json!(effect),
    }
    if matches!(safety, "once" | "keyed") {
        command["notAppliedExitCodes"] = json!([NOT_APPLIED_EXIT_CODE]);
    }
    command
}
