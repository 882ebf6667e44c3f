//! What commands print reaches their logs whole, and a silent command costs no file.

use crate::support::Sandbox;

#[test]
fn only_a_stream_that_was_printed_to_has_a_log() {
    let sandbox = Sandbox::with("tasks: [{ id: quiet, run: 'true' }, { id: loud, run: seq 20000 }]");
    sandbox.json("run flow.yaml").exits(0);
    assert_eq!(sandbox.shell("cd .omatui/*.files/runs/*; ls *.out *.err").stdout, "e2.out\n");
    sandbox.human("logs last quiet").exits(0);
    sandbox.human("logs last loud").exits(0).says("20000");
}

#[test]
fn printing_to_dev_stdout_keeps_what_came_before() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: 'echo one; echo two > /dev/stdout; echo three' }]");
    sandbox.json("run flow.yaml").exits(0);
    assert_eq!(sandbox.task("last", "a")["output"]["stdout"], "one\ntwo\nthree\n");
}
