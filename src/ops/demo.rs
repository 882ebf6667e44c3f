//! The demo: the examples in `workflows/`, really run, and left at the moments where they need an operator.
//! Those that need Python are only written, to be launched from the console.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use super::error::Result;
use super::lifecycle::Starting;
use super::owned::Owned;
use super::store::Store;
use crate::engine::Signals;
use crate::ledger::{Layout, LedgerError};
use crate::run::{Refusal, RunId};
use crate::workflow::{self, Given};

macro_rules! examples {
    ($($path:literal,)*) => { &[$(($path, include_str!(concat!("../../workflows/", $path))),)*] };
}

const EXAMPLES: &[(&str, &str)] = examples![
    "billing/bank.sh",
    "billing/billing.yaml",
    "coding/coding.yaml",
    "coding/stats.py",
    "coding/test_stats.py",
    "deploy/deploy.yaml",
    "deploy/fleet.sh",
    "invoices/bank.env",
    "invoices/bank.py",
    "invoices/due.sh",
    "invoices/invoices.csv",
    "invoices/invoices.yaml",
    "invoices/page.sh",
    "invoices/was-charged.sh",
    "reindex/graphs.py",
    "reindex/reindex.yaml",
    "release/build.sh",
    "release/publish.sh",
    "release/release.yaml",
    "report/report.yaml",
    "report/status.txt",
    "research/research.yaml",
    "swarm/swarm.py",
    "swarm/swarm.yaml",
];

const RELEASE: &str = "release/release.yaml";
/// The slip that the release first runs with, and its correction.
const SLIP: (&str, &str) = ("publish.sh relaeses", "publish.sh releases");

pub struct Demo {
    pub folder: PathBuf,
    pub store: Store,
    /// The failed run whose workflow file has been corrected since.
    pub release: RunId,
}

impl Demo {
    /// Starts the bank that `invoices` charges, if Python is there. It closes when the child that this gives is dropped.
    pub fn open_bank(&self) -> Option<Child> {
        let mut bank = Command::new("python3");
        bank.arg(self.folder.join("invoices/bank.py")).arg("--until-eof");
        bank.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
    }
}

impl Store {
    /// Stages the demo in `folder`, which must be empty, or else in a new scratch folder.
    pub fn demo(&self, folder: Option<&Path>) -> Result<Demo> {
        let folder = empty_folder(folder)?;
        let write = |path: &str, text: &str| {
            let path = folder.join(path);
            path.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&path, text))
                .map_err(LedgerError::at(&path))
        };
        for (path, text) in EXAMPLES {
            write(path, &text.replace(SLIP.1, SLIP.0))?;
        }
        let store = self.on(Layout::database_in(&folder));
        store.create()?;
        // An earlier demo in a folder of this name is no loss.
        store.ledger()?.accept_loss();
        let start =
            |file: &str| store.start(workflow::load(&folder.join(file), &Given::default())?, Starting::default());
        let run = |file: &str| start(file)?.drive(&store, Signals::Ignore, &mut |_, _| {}).map(|driven| driven.state);
        crash(&store, start("billing/billing.yaml")?, &folder.join("billing/out/bank.log"))?;
        run("invoices/invoices.yaml")?;
        run("research/research.yaml")?;
        run("report/report.yaml")?;
        let release = run(RELEASE)?.header.id;
        EXAMPLES.iter().filter(|(path, _)| *path == RELEASE).try_for_each(|(path, text)| write(path, text))?;
        Ok(Demo { folder, store, release })
    }
}

fn empty_folder(wanted: Option<&Path>) -> Result<PathBuf> {
    let Some(folder) = wanted else {
        let scratch = tempfile::Builder::new().prefix("omatui-demo-").tempdir();
        return Ok(scratch.map_err(LedgerError::at(std::env::temp_dir()))?.keep());
    };
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        let hint = "name a new or empty folder, or go there and type `omatui` to open a demo that is already in it";
        return Err(Refusal::input("folder_not_empty", format!("{} is not empty", folder.display()), hint).into());
    }
    Ok(fs::create_dir_all(folder).and_then(|()| folder.canonicalize()).map_err(LedgerError::at(folder))?)
}

/// Kills the run's owner and its commands as soon as the bank has the charge.
fn crash(store: &Store, run: Owned, bank: &Path) -> Result<()> {
    let id = run.id().clone();
    let mut owner = run.hand_over(store)?;
    let deadline = Instant::now() + Duration::from_secs(30);
    while !bank.metadata().is_ok_and(|bank| bank.len() > 0)
        && Instant::now() < deadline
        && matches!(owner.try_wait(), Ok(None))
    {
        thread::sleep(Duration::from_millis(5));
    }
    let killed: io::Result<_> = owner.kill().and_then(|()| owner.wait());
    killed.map_err(LedgerError::at(store.layout().run(&id)))?;
    store.kill_survivors(&store.load(&id)?).map(drop)
}
