//! A scratch folder, and what a process costs.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use tempfile::TempDir;
use wait4::Wait4;

pub const OMATUI: &str = env!("CARGO_BIN_EXE_omatui");

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub peak_megabytes: f64,
}

/// It lies under `target`, because a temporary folder may be in memory, where a sync costs nothing.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn with(name: &str, content: &str) -> Self {
        let scratch = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        fs::write(scratch.path().join(name), content).unwrap();
        scratch
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn command(&self, program: impl AsRef<OsStr>, words: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(words.split_whitespace())
            .current_dir(self.path())
            .env("XDG_STATE_HOME", self.path().join(".state"))
            .env("OMATUI_DB", self.path().join(".omatui/ledger.db"));
        // Cargo's library path would send every `/bin/true` searching, which slows all contenders and hides the rest.
        command
            .env_remove("LD_LIBRARY_PATH")
            .env_remove("MAKEFLAGS")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }

    pub fn cost(&self, program: impl AsRef<OsStr>, words: &str) -> Cost {
        cost_of(&mut self.command(program, words))
    }

    pub fn seconds_to_exit(&self, words: &str, code: i32) -> f64 {
        let start = Instant::now();
        assert_eq!(self.command(OMATUI, words).status().unwrap().code(), Some(code), "{words}");
        start.elapsed().as_secs_f64()
    }

    /// The disk blocks that a folder in it takes, in bytes.
    pub fn stored(&self, folder: &str) -> u64 {
        let entries = walkdir::WalkDir::new(self.path().join(folder)).into_iter();
        entries.map(|entry| entry.unwrap().path().symlink_metadata().unwrap().blocks() * 512).sum()
    }
}

pub fn cost_of(command: &mut Command) -> Cost {
    let start = Instant::now();
    let used = command.spawn().unwrap().wait4().unwrap();
    assert!(used.status.success(), "{command:?}: {}", used.status);
    Cost { seconds: start.elapsed().as_secs_f64(), peak_megabytes: used.rusage.maxrss as f64 / 1e6 }
}

/// The value below which `share` of the samples lie.
pub fn quantile(samples: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}

/// The processor time of all of a process's threads.
pub fn busy_seconds(pid: impl std::fmt::Display) -> f64 {
    let nanos = |thread: std::io::Result<fs::DirEntry>| {
        fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    fs::read_dir(format!("/proc/{pid}/task")).unwrap().filter_map(nanos).sum::<f64>() / 1e9
}
