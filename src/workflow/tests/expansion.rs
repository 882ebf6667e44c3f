//! The tasks that fan-outs, loops, routers, sub-workflows and patches come to.

use serde_json::json;

use super::helpers::{children, ids, load_with, needs, plan, refused, task};
use crate::workflow::problem::Code;
use crate::workflow::schema::{Payload, Safety, TaskSpec, Trigger};
use crate::workflow::{Given, Plan, Source, Task, Work, compile_added};

fn labels<'a>(tasks: &[&'a Task]) -> Vec<&'a str> {
    tasks.iter().map(|task| task.origin.as_ref().unwrap().label.as_str()).collect()
}

#[test]
fn tasks_are_in_topological_order_with_ties_by_declaration() {
    let plan = plan("tasks: [{id: d, needs: c, run: x}, {id: b, run: x}, {id: c, run: x}, {id: a, run: x}]");
    assert_eq!(ids(&plan), ["b", "c", "d", "a"]);
}

#[test]
fn a_childs_id_is_its_index_and_the_hash_of_its_bindings() {
    let plan = plan("tasks: [{ id: each, run: x, foreach: { items: [true] } }]");
    assert_eq!(ids(&plan), ["each--0000-a899367a004c", "each"]);
}

#[test]
fn children_copy_their_parent_and_the_parent_gathers_them() {
    let plan = plan(
        "tasks:
  - { id: first, run: x }
  - { id: each, needs: first, run: x, when: 'vars.os != 1', foreach: { items: [linux, { a: 1 }], as: os } }
  - { id: last, needs: each, run: x }",
    );
    let (parent, children) = (task(&plan, "each"), children(&plan, "each"));
    assert_eq!(labels(&children), ["linux", r#"{"a":1}"#]);
    assert_eq!(json!(children[1].bindings), json!({ "os": { "a": 1 }, "foreachIndex": 1 }));
    assert!(children.iter().all(|child| needs(&plan, child) == ["first"] && child.when.is_some()));
    assert_eq!(needs(&plan, parent), Vec::from_iter(children.iter().map(|child| child.id.as_str())));
    assert_eq!((&parent.work, parent.trigger, &parent.when), (&Work::Gather, Some(Trigger::NoneFailed), &None));
    assert_eq!(needs(&plan, task(&plan, "last")), ["each"]);
}

#[test]
fn a_matrix_sorts_its_axes_and_varies_the_last_fastest() {
    let plan = plan("tasks: [{ id: m, run: x, failure: continue, matrix: { axes: { os: [l, m], arch: [1, 2] } } }]");
    assert_eq!(labels(&children(&plan, "m")), ["1, l", "1, m", "2, l", "2, m"]);
    assert_eq!(task(&plan, "m").trigger, Some(Trigger::Always));
}

#[test]
fn items_from_an_input_are_data_and_items_in_the_file_are_templates() {
    let text = "inputs: { list: [] }
tasks:
  - { id: given, run: x, foreach: { items: '${{ inputs.list }}' } }
  - { id: written, run: x, foreach: { items: ['${{ inputs.list }}'] } }";
    let inputs = [("list".to_owned(), r#"["${{ 1 + 1 }}"]"#.to_owned())].into();
    let plan = load_with(text, &Given { inputs, ..Given::default() }).unwrap().plan;
    let (given, written) = (children(&plan, "given")[0], children(&plan, "written")[0]);
    assert_eq!((&given.bindings.get("item").unwrap(), given.vars.len()), (&json!("${{ 1 + 1 }}"), 0));
    assert_eq!(written.vars["item"], "${{ inputs.list }}");
}

#[test]
fn a_fan_out_over_nothing_still_comes_after_its_needs() {
    let plan = plan("tasks: [{ id: first, run: x }, { id: each, needs: first, run: x, foreach: { items: [] } }]");
    assert_eq!(needs(&plan, task(&plan, "each")), ["first"]);
}

#[test]
fn each_iteration_needs_the_one_before() {
    let plan = plan("tasks: [{ id: l, run: x, loop: { maxIterations: 3, while: 'vars.loopIndex < 2', initial: 7 } }]");
    let rounds = children(&plan, "l");
    assert_eq!(json!(rounds[0].bindings), json!({ "loopIndex": 0, "loopPrevious": 7 }));
    assert_eq!((json!(rounds[2].bindings), rounds[2].vars.len()), (json!({ "loopIndex": 2 }), 0));
    assert_eq!(rounds[2].previous, plan.tasks.find(rounds[1].id.as_str()));
    assert_eq!(needs(&plan, rounds[2]), [rounds[1].id.as_str()]);
    assert!(matches!(task(&plan, "l").work, Work::Loop(_)));
}

const LIBRARY: &str = "subworkflows:
  inner:
    inputs: { file: inputs.txt }
    tasks:
      - { id: pick, uses: router, route: { select: '${{ inputs.file }}', cases: [{ equals: a, tasks: go }] } }
      - { id: go, needs: pick, run: [cat, inputs.txt] }
  outer:
    tasks: [{ id: in-it, uses: 'workflow:inner' }]
";

#[test]
fn a_nested_call_is_unrolled_without_rewriting_any_text() {
    let plan = plan(&format!("{LIBRARY}tasks: [{{ id: c, uses: 'workflow:outer' }}]"));
    assert_eq!(labels(&children(&plan, "c--in-it")), ["inputs", "pick", "go"]);
    let go = task(&plan, "c--in-it--go");
    let namespace = go.namespace.as_ref().unwrap();
    assert_eq!((namespace.task_prefix.as_str(), namespace.memory_prefix.as_str()), ("c--in-it--", "c__in_it__"));
    assert_eq!(needs(&plan, go), ["c--in-it--pick", namespace.inputs.as_str()]);
    assert_eq!((go.routed_by[0].router, go.routed_by[0].name.as_str()), (go.needs[0], "go"));
    assert!(matches!(&go.work, Work::Command(command) if command.program.to_string() == "cat inputs.txt"));
    assert_eq!(task(&plan, namespace.inputs.as_str()).namespace, task(&plan, "c").namespace);
}

#[test]
fn a_call_passes_only_inputs_that_are_declared() {
    refused(
        &format!("{LIBRARY}tasks: [{{ id: c, uses: 'workflow:inner', with: {{ fiel: a }} }}]"),
        "did you mean `file`?",
    );
}

#[test]
fn an_expanded_id_may_not_collide_with_a_written_one() {
    let tasks = "tasks: [{ id: c, uses: 'workflow:inner' }, { id: c--go, run: x }]";
    refused(&format!("{LIBRARY}{tasks}"), "already a task `c--go`");
}

#[test]
fn a_checkpoint_makes_a_task_idempotent_unless_it_says_otherwise() {
    let safety = |keys: &str| match &task(&plan(&format!("tasks: [{{ id: a, run: x, {keys} }}]")), "a").work {
        Work::Command(command) => command.safety,
        other => panic!("{other:?}"),
    };
    assert_eq!(safety(""), Safety::Undeclared);
    assert_eq!(safety("checkpoint: { path: c, iteration: /i }"), Safety::Idempotent);
    assert_eq!(safety("checkpoint: { path: c, iteration: /i }, effect: once"), Safety::Once);
}

#[test]
fn grants_are_the_preset_narrowed_by_both_lists() {
    let plan = plan(
        "providers: { p: { kind: fake } }
tools: { mine: { run: x }, unused: { run: x } }
agents:
  none: { model: m }
  preset: { model: m, toolPreset: readwrite, disallowedTools: [glob, file_edit] }
  narrowed: { model: m, toolPreset: readonly, tools: [grep, bash, mine, delegate_to_agent] }
tasks: [{ id: a, prompt: x }, { id: b, uses: 'agent:none' }]",
    );
    let grants: Vec<String> = plan.agents.values().map(|agent| agent.grants().join(" ")).collect();
    assert_eq!(grants, ["", "file_read grep file_write", "grep mine delegate_to_agent"]);
    assert!(plan.tools.keys().eq(["delegate_to_agent", "file_read", "file_write", "grep", "mine"]));
    let payload = |id: &str| if let Work::Agent(ask) = &task(&plan, id).work { Some(ask.payload) } else { None };
    assert_eq!((payload("a"), payload("b")), (Some(Payload::Output), Some(Payload::None)));
}

fn add(plan: &Plan, tasks: &str) -> Result<Vec<Task>, Vec<Code>> {
    let specs: Vec<TaskSpec> = Source::named("patch", tasks).value().unwrap();
    compile_added(plan, &specs).map_err(|problems| problems.iter().map(|problem| problem.code).collect())
}

#[test]
fn a_patchs_tasks_follow_the_plans_and_are_checked_like_them() {
    let mut plan = plan(&format!("{LIBRARY}tasks: [{{ id: a, run: x }}]"));
    assert_eq!(add(&plan, "[{ key: a, run: x }]"), Err(vec![Code::DuplicateKey]));
    assert_eq!(add(&plan, "[{ key: b, needs: c, run: x }, { key: c, needs: b, run: x }]"), Err(vec![Code::Cycle]));
    assert_eq!(add(&plan, "[{ key: b, run: [x, '${{ tasks.a.output }}'] }]"), Err(vec![Code::UnknownReference]));
    assert_eq!(add(&plan, "[{ key: b, description: x }]"), Err(vec![Code::NoEligibleAgent]));
    for task in add(&plan, "[{ key: c, needs: [a, b], run: x }, { key: b, uses: 'workflow:inner' }]").unwrap() {
        plan.tasks.push(task);
    }
    assert_eq!(needs(&plan, task(&plan, "c")), ["a", "b"]);
    assert_eq!(ids(&plan).len(), 6);
}
