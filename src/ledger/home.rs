//! A project that was moved or copied with its ledger goes on in its new folder.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};

use super::database::Ledger;
use super::error::Result;
use super::layout::Layout;
use crate::run::{Header, RunId};

/// The folder that was moved, and where it is now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move<'a> {
    from: &'a Path,
    to: &'a Path,
}

impl<'a> Move<'a> {
    /// A ledger may lie below its project's root, so as much is taken to have moved as the two homes have in common.
    pub fn between(then: &'a Path, now: &'a Path) -> Self {
        let mut pairs = then.ancestors().zip(now.ancestors());
        let (from, to) = pairs.find(|(from, to)| from.file_name() != to.file_name()).unwrap_or((then, now));
        Self { from, to }
    }

    pub fn of(self, path: &Path) -> PathBuf {
        path.strip_prefix(self.from).map_or_else(|_| path.to_owned(), |within| self.to.iter().chain(within).collect())
    }
}

impl Ledger {
    /// Points a run's paths to where its project is now. A ledger that moved alone leaves them as they are.
    pub(super) fn follow_move(&self, header: &mut Header) -> Result<()> {
        let Some(then) = self.former_home(&header.id)? else { return Ok(()) };
        let moved = Move::between(&then, self.layout().home());
        // The copy's file may have been renamed since, but then the original has kept a ledger of its own.
        // A backup, which lies in no `.omatui` folder, is no project.
        let is_in_project = self.layout().database() == Layout::database_in(self.layout().home());
        let is_copy =
            is_in_project && header.file.starts_with(&then) && has_run(&Layout::database_in(&then), &header.id);
        if is_copy || moved.of(&header.file).exists() {
            let paths = [&mut header.file, &mut header.workspace]
                .into_iter()
                .chain(&mut header.team)
                .chain(&mut header.registry);
            for path in paths {
                let is_copied = is_copy && path.starts_with(&then);
                *path =
                    Some(moved.of(path)).filter(|there| is_copied || there.exists()).unwrap_or_else(|| path.clone());
            }
        }
        Ok(())
    }

    /// The ledgers that this one may be a backup of: those of the projects in which its runs were made.
    pub(super) fn originals(&self) -> Result<Vec<PathBuf>> {
        let is_in_project = self.layout().database() == Layout::database_in(self.layout().home());
        let query = "SELECT DISTINCT home FROM workflows WHERE NOT ?";
        self.rows(query, [is_in_project], |row| Ok(Layout::database_in(row.get::<_, String>(0)?.as_ref())))
    }

    fn former_home(&self, run: &RunId) -> Result<Option<PathBuf>> {
        let query = "SELECT home FROM runs JOIN workflows ON workflow = workflows.key WHERE id = ?";
        let home = self.row(query, [run.as_str()], |row| Ok(PathBuf::from(row.get::<_, String>(0)?)))?;
        Ok(home.filter(|home| home != self.layout().home()))
    }

    /// Where the ledger was when it recorded a run that does not say so, as far as the files tell.
    pub(super) fn infer_home<'a>(&'a self, header: &'a Header) -> &'a Path {
        let here = self.layout().home();
        let was_home = |folder: &&Path| {
            let is_moved = !header.file.exists() && Move { from: folder, to: here }.of(&header.file).exists();
            is_moved || (*folder != here && has_run(&Layout::database_in(folder), &header.id))
        };
        header.file.ancestors().skip(1).find(was_home).filter(|_| !header.file.starts_with(here)).unwrap_or(here)
    }
}

fn has_run(database: &Path, run: &RunId) -> bool {
    let other = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY);
    other.and_then(|other| other.query_row("SELECT 1 FROM runs WHERE id = ?", [run.as_str()], |_| Ok(()))).is_ok()
}
