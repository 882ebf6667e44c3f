//! Finds the files that this process's own output goes to, as with `> run.log` or `| tee run.log`.

use std::fs::{self, DirEntry};
use std::io;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{FileType, fstat};

/// Their inodes. What is at the other end of a pipe can be told only where there is a `/proc`.
pub fn own_output() -> Vec<u64> {
    let streams = Vec::from_iter([fstat(io::stdout()), fstat(io::stderr())].into_iter().flatten());
    let of_type =
        |wanted| streams.iter().filter(move |it| FileType::from_raw_mode(it.st_mode) == wanted).map(|it| it.st_ino);
    let pipes = Vec::from_iter(of_type(FileType::Fifo).map(|inode| format!("pipe:[{inode}]")));
    let reads_ours = |process: &DirEntry| {
        fs::read_link(process.path().join("fd/0")).is_ok_and(|it| pipes.iter().any(|pipe| it == **pipe))
    };
    let readers =
        (!pipes.is_empty()).then(|| fs::read_dir("/proc")).into_iter().flatten().flatten().flatten().filter(reads_ours);
    let open = readers.flat_map(|reader| fs::read_dir(reader.path().join("fd"))).flatten().flatten();
    let written = open.filter(|link| link.metadata().is_ok_and(|it| it.mode() & 0o200 != 0));
    let of_readers =
        written.filter_map(|link| link.path().metadata().ok()).filter(|it| it.is_file()).map(|it| it.ino());
    of_type(FileType::RegularFile).chain(of_readers).collect()
}
