//! The two examples in `workflows/` do what their first lines say.

use crate::support::Sandbox;

#[test]
fn the_swarm_ends_on_the_same_result_as_an_undisturbed_one() {
    let sandbox = Sandbox::example("swarm");
    let disturbed = sandbox.json("run swarm.yaml").exits(0);
    let episodes = sandbox.episodes();
    assert_eq!((episodes.len(), &episodes[0]["detail"]), (1, &"the checkpoint went from iteration 2 to 3".into()));

    let undisturbed = sandbox.json("run swarm.yaml --input hangAt=0").exits(0);
    assert_eq!(sandbox.episodes().len(), 1);
    assert_eq!(disturbed.data()["output"]["best"]["iteration"], 6);
    assert_eq!(disturbed.data()["output"], undisturbed.data()["output"]);
}

#[test]
fn the_batch_of_graphs_is_compacted_confirmed_and_ready_to_promote() {
    let sandbox = Sandbox::example("reindex");
    for _ in 0..2 {
        let run = sandbox.json("run reindex.yaml").exits(0);
        assert_eq!(run.data()["output"]["degrees"]["star"], serde_json::json!([1, 1, 3, 1]));
    }
    sandbox.human("policy episodes").says("3 graphs are compact, with their edges intact");
    sandbox.human("policy show").says("can be promoted");
}
