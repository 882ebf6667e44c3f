//! The defaults for shells, line ends and numbers have changed since format 1, and that is no change of definition.

use serde_json::json;

use super::Frozen;
use super::unfinished::assert_sent_twice_with_one_key;
use crate::agents::team::assert_failed;

pub const FOLDER: &str = "1-values";

#[test]
fn a_stored_plan_keeps_sh_a_repair_takes_the_files_shell_and_both_keep_the_key() {
    for (head, line, got) in [
        ("", "retry last", "sh <prod> 9.9\n"),
        ("", "retry values.yaml last", "bash <prod> 9.90\n"),
        ("", "repair values.yaml last", "bash <prod> 9.90\n"),
        ("shell: sh\n", "repair values.yaml last", "sh <prod> 9.90\n"),
    ] {
        let Frozen { sandbox, .. } = Frozen::thaw(FOLDER);
        sandbox.write("up", "");
        sandbox.write("values.yaml", head.to_owned() + &sandbox.read("values.yaml"));
        assert_eq!(sandbox.json(line).exits(4).data()["reusedTasks"], json!(["stage", "leak", "latin"]));
        assert_eq!(sandbox.read("got"), got, "{line}");
        assert_sent_twice_with_one_key(&sandbox, "values");
        assert_failed(&sandbox, "keep", "template", "held a secret");
        assert_failed(&sandbox, "show", "template", "not UTF-8");
    }
}
