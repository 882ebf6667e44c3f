//! Real commands, run as an owner runs them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use rustix::process::Pid;

use super::command::{CommandToRun, Custody};
use super::group::{GRACE, within};
use super::logs::LogPaths;
use super::survivor::{GroupJournal, Survivor, survivor};
use super::table;
use crate::effects::kill::{Kill, KillSwitch};
use crate::effects::site::Site;
use crate::run::{Answer, EffectId, EffectNo, Ending, Exited, Invocation, RunId};
use crate::workflow::TextOr;
use crate::workflow::schema::{FailureKind, Secret};

struct Bench {
    dir: tempfile::TempDir,
    effect: EffectId,
    logs: LogPaths,
}

impl Bench {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let effect = EffectId { run: RunId::from_random(fastrand::u64(..)), number: EffectNo(3) };
        Self { logs: LogPaths::scratch(dir.path()), dir, effect }
    }

    async fn run(&self, invocation: Invocation, kill: Kill) -> Ending {
        let site = Site { workspace: self.dir.path().to_owned(), ..Site::default() };
        let job =
            CommandToRun { effect: &self.effect, task: &"pay".into(), idempotency_key: "key", invocation: &invocation };
        job.run(&site, Custody::Effect(&GroupJournal::new(self.dir.path().join("journal"))), &self.logs, kill).await
    }

    async fn exited(&self, invocation: Invocation) -> Exited {
        match self.run(invocation, Kill::never()).await {
            Ending::Answered(Answer::Exited(exited)) => exited,
            other => panic!("{other:?}"),
        }
    }

    /// The pid that the command wrote to `name`, once it has.
    async fn pid(&self, name: &str) -> Pid {
        loop {
            match fs::read_to_string(self.dir.path().join(name)).ok().and_then(|text| text.trim().parse().ok()) {
                Some(pid) => return Pid::from_raw(pid).unwrap(),
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    }

    /// Starts a script and lets go of it, as an owner does by dying.
    async fn abandon(&self, script: &str) -> Pid {
        tokio::select! {
            ending = self.run(shell(script), Kill::never()) => panic!("{ending:?}"),
            pid = self.pid("pid") => pid,
        }
    }

    fn survivor(&self) -> Option<Survivor> {
        survivor(&self.dir.path().join("journal"), &self.effect, &self.logs)
    }
}

fn shell(script: &str) -> Invocation {
    Invocation::new(TextOr::Text(script.into()))
}

fn words(words: &[&str]) -> Invocation {
    Invocation::new(TextOr::Other(words.iter().map(|word| word.to_string()).collect()))
}

fn lives(pid: Pid) -> bool {
    table::living().unwrap().iter().any(|process| process.pid == pid)
}

#[tokio::test]
async fn a_command_gets_its_names_and_only_what_it_may_inherit() {
    let bench = Bench::new();
    let env = [("GIVEN".into(), TextOr::Text("$HOME".into()))].into();
    let exited = bench.exited(Invocation { env, inherit: Some(vec![]), ..words(&["env"]) }).await;
    let (effect, run) = (&bench.effect, &bench.effect.run);
    let names =
        format!("OMATUI_EFFECT_ID={effect}\nOMATUI_IDEMPOTENCY_KEY=key\nOMATUI_RUN_ID={run}\nOMATUI_TASK_ID=pay");
    assert_eq!(exited.stdout.text, format!("GIVEN=$HOME\n{names}\nPWD={}\n", bench.dir.path().display()));
}

#[tokio::test]
async fn a_relative_program_is_found_from_its_cwd_and_reads_its_stdin() {
    let bench = Bench::new();
    fs::create_dir(bench.dir.path().join("sub")).unwrap();
    std::os::unix::fs::symlink("/bin/cat", bench.dir.path().join("sub/cat")).unwrap();
    let invocation = Invocation { cwd: Some("sub".into()), stdin: Some("hello".into()), ..words(&["./cat"]) };
    assert_eq!(bench.exited(invocation).await.stdout.text, "hello");
    assert_eq!(fs::metadata(&bench.logs.stdout).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!bench.logs.stderr.exists());
}

#[tokio::test]
async fn a_result_holds_the_start_of_stdout_and_the_end_of_stderr() {
    let script = "printf 0123456789; printf 0123456789 >&2; exit 7";
    let exited = Bench::new().exited(Invocation { capture_bytes: Some(4), ..shell(script) }).await;
    assert_eq!((exited.exit_code, &*exited.stdout.text, &*exited.stderr.text), (7, "0123", "6789"));
    assert_eq!((exited.stdout.cut_from, exited.stderr.cut_from), (Some(10), Some(10)));
}

#[tokio::test]
async fn what_never_started_is_a_plain_failure_with_a_hint() {
    let bench = Bench::new();
    fs::write(bench.dir.path().join("plain.sh"), "true").unwrap();
    let secret = [("TOKEN".into(), TextOr::Other(Secret::Env("OMATUI_UNSET".into())))].into();
    let cases = [
        (words(&["no-such-program"]), "PATH"),
        (words(&["./plain.sh"]), "chmod +x"),
        (words(&["echo", "a\0b"]), "NUL"),
        (words(&["echo", &"x".repeat(4 << 20)]), "in a file"),
        (Invocation { cwd: Some("absent".into()), ..shell("true") }, "`cwd`"),
        (Invocation { env: secret, ..shell("true") }, "OMATUI_UNSET"),
    ];
    for (invocation, hint) in cases {
        let ending = bench.run(invocation, Kill::never()).await;
        assert!(matches!(&ending, Ending::Failed(failure) if failure.message.contains(hint)), "{hint}: {ending:?}");
        assert!(within(GRACE, || !bench.logs.stdout.exists()));
    }
}

#[tokio::test]
async fn a_timeout_or_a_signal_is_an_unknown_outcome() {
    let timed = Invocation { timeout_seconds: Some(0.05), ..shell("sleep 60") };
    let ending = Bench::new().run(timed, Kill::never()).await;
    assert!(matches!(ending, Ending::Unknown(failure) if failure.kind == FailureKind::Timeout));

    let bench = Bench::new();
    let ending = bench.run(shell("sleep 60 & echo $! >pid; echo oh >&2; kill -9 $$"), Kill::never()).await;
    let Ending::Unknown(failure) = ending else { panic!("{ending:?}") };
    assert_eq!((&*failure.message, failure.stderr.as_deref()), ("killed by SIGKILL", Some("oh\n")));
    assert!(!lives(bench.pid("pid").await));
}

#[tokio::test]
async fn a_kill_reaches_processes_that_left_the_group() {
    let (bench, switch) = (Bench::new(), KillSwitch::default());
    let script = "set -m; sleep 60 & echo $! >pid; wait";
    let (ending, pid) = tokio::join!(bench.run(words(&["bash", "-c", script]), switch.signal()), async {
        let pid = bench.pid("pid").await;
        switch.trip();
        pid
    });
    assert!(matches!(ending, Ending::Unknown(failure) if failure.kind == FailureKind::Cancelled));
    assert!(!lives(pid));
    assert!(matches!(bench.run(shell("true"), switch.signal()).await, Ending::Failed(_)));
}

#[tokio::test]
async fn a_group_survives_while_any_member_does() {
    let bench = Bench::new();
    let leader = bench.abandon("exec >/dev/null 2>&1; sleep 60 & echo $$ >pid; wait").await;
    rustix::process::kill_process(leader, rustix::process::Signal::KILL).unwrap();
    assert!(within(GRACE, || !lives(leader)));
    let survivor = bench.survivor().unwrap();
    assert_eq!(survivor.group, Some(leader.as_raw_pid()));
    survivor.kill().unwrap();
    assert!(bench.survivor().is_none());
}

#[tokio::test]
async fn a_command_that_was_never_journalled_is_still_found() {
    let bench = Bench::new();
    let leader = bench.abandon("echo $$ >pid; sleep 60").await;
    fs::remove_file(bench.dir.path().join("journal")).unwrap();
    bench.survivor().unwrap().kill().unwrap();
    assert!(!lives(leader) && bench.survivor().is_none());
}
