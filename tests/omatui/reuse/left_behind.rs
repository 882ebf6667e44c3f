//! The files that a reused task left come back as they were, and are never written over.

use super::helpers::{REPAIR, asks_nothing, broken};
use crate::repair::helpers::{blocked, executes};

const LISTING: &str = "find dist latest -printf '%p %y %m %l\\n' | sort";

#[test]
fn an_artifact_comes_back_with_its_mode_its_links_and_its_empty_folders() {
    let make = "mkdir -p dist/empty dist/keys; echo k > dist/keys/id; chmod 600 dist/keys/id; chmod 700 dist/keys; \
                ln -s keys/id dist/link; ln -s nowhere dist/broken; ln -s dist latest";
    let sandbox = broken("true", &format!("{{ id: build, run: {make}, artifacts: [dist, latest] }}"));
    let before = sandbox.shell(LISTING).says("dist/keys/id f 600").stdout;
    asks_nothing(&sandbox);
    sandbox.shell("omatui artifacts verify last; omatui artifacts export last .omatui/out; rm -r dist latest").exits(0);
    executes(&sandbox, REPAIR, &["check"]);
    assert_eq!(sandbox.shell(LISTING).stdout, before);
    assert_eq!(sandbox.shell(&format!("cd .omatui/out; {LISTING}")).stdout, before);
    sandbox.shell("ln -sfn elsewhere latest").exits(0);
    blocked(&sandbox, REPAIR, "build", "artifact_integrity");
}

const WRITE: &str = "{ id: build, uses: builtin.write, with: { path: out/config, content: written } }";

#[test]
fn a_file_that_a_file_action_wrote_is_checked_as_an_artifact_is() {
    let sandbox = broken("true", WRITE);
    sandbox.write("out/config", "edited");
    blocked(&sandbox, REPAIR, "build", "artifact_integrity");
    sandbox.json(&format!("{REPAIR} --waive build --plan")).exits(0);
    sandbox.shell("rm -r out; omatui gc --older-than 9d").exits(0);
    executes(&sandbox, REPAIR, &["check"]);
    assert_eq!(sandbox.read("out/config"), "written");
}

#[test]
fn a_later_task_may_go_on_with_a_file_that_was_written() {
    asks_nothing(&broken("true", &format!("{WRITE}, {{ id: format, needs: build, run: echo more >> out/config }}")));
}
