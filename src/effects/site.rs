//! Where effects happen, and what it means for a path to lie inside a folder there.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::workflow::Plan;
use crate::workflow::schema::{EnvFile, Policy, Secret};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Site {
    /// The folder that every path of a call starts from. A worker has its own.
    #[serde(skip)]
    pub workspace: PathBuf,
    /// The workflow's file and the ledger's database, which agents are kept from.
    #[serde(skip)]
    pub workflow: PathBuf,
    #[serde(skip)]
    pub ledger: PathBuf,
    /// The only folders that secret files may be in; `None` allows any.
    pub secret_roots: Option<Vec<String>>,
    /// Where requests may go, and how. A worker makes none.
    #[serde(skip)]
    pub policy: Policy,
    /// Any effect may come across any of these.
    pub secrets: BTreeSet<Secret>,
    pub env_file: Option<EnvFile>,
    /// Those of earlier runs, whose values are masked and not inherited.
    pub former_env_files: Vec<EnvFile>,
}

/// The most links that one path may go through, as on Linux.
const LINKS: usize = 40;

impl Site {
    pub fn of(plan: &Plan, workspace: PathBuf) -> Self {
        let (secret_roots, env_file) = (plan.policy.secret_file_roots.clone(), plan.env_file.clone());
        Self {
            workspace,
            secret_roots,
            policy: plan.policy.clone(),
            secrets: plan.secrets(),
            env_file,
            ..Self::default()
        }
    }

    /// Where `path` really leads. Unlike `fs::canonicalize`, this also follows a path that does not exist yet.
    pub(super) fn resolve(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let mut links_left = LINKS;
        follow(PathBuf::new(), &std::path::absolute(self.workspace.join(path))?, &mut links_left)
    }

    /// Whether a resolved path lies in one of `folders`.
    pub(super) fn encloses(&self, folders: &[String], resolved: &Path) -> bool {
        folders.iter().any(|folder| self.resolve(folder).is_ok_and(|folder| resolved.starts_with(folder)))
    }
}

fn follow(mut at: PathBuf, path: &Path, links_left: &mut usize) -> io::Result<PathBuf> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(at.pop()),
            Component::RootDir | Component::Prefix(_) => at.push(component),
            Component::Normal(name) => match fs::read_link(at.join(name)) {
                Ok(target) => {
                    *links_left = links_left.checked_sub(1).ok_or(rustix::io::Errno::LOOP)?;
                    at = follow(at, &target, links_left)?;
                }
                Err(_) => at.push(name),
            },
        }
    }
    Ok(at)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_even_to_what_does_not_exist() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let site = Site { workspace: root.join("work"), ..Site::default() };
        fs::create_dir(&site.workspace).unwrap();
        symlink("../outside/new", root.join("work/dangling")).unwrap();
        symlink("circle", root.join("work/circle")).unwrap();

        assert_eq!(site.resolve("a/./b/../c").unwrap(), root.join("work/a/c"));
        assert_eq!(site.resolve("absent/../dangling/x").unwrap(), root.join("outside/new/x"));
        assert_eq!(site.resolve("dangling/..").unwrap(), root.join("outside"));
        assert!(site.resolve("circle").is_err());
    }
}
