//! One suite that every registry must pass. `.ci/postgres` runs the PostgreSQL half against a real server.

use std::net::TcpListener;
use std::{env, fs, thread};

use tempfile::TempDir;
use tokio_postgres::NoTls;

use super::archive::Registry;
use super::error::RegistryError;
use super::folder::Folder;
use super::policy::{ChangeKind, RecoveryPolicy, Version};
use super::postgres::Postgres;
use crate::run::{Citation, Promotion, Signature, Signed, Time};
use crate::workflow::Digest;

/// An empty place for a registry.
trait EmptyPlace: Sync {
    fn new() -> Self;
    fn open(&self) -> Box<dyn Registry>;
    /// Replaces text in a stored version, behind the registry's back.
    fn edit(&self, version: u32, from: &str, to: &str);
}

impl EmptyPlace for TempDir {
    fn new() -> Self {
        TempDir::new().unwrap()
    }

    fn open(&self) -> Box<dyn Registry> {
        Box::new(Folder::new(&self.path().join("policies")))
    }

    fn edit(&self, version: u32, from: &str, to: &str) {
        let path = self.path().join(format!("policies/versions/v{version}.json"));
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(from, to)).unwrap();
    }
}

/// A schema of its own on the test server.
struct Schema(String);

impl Schema {
    fn server() -> String {
        env::var("OMATUI_TEST_POSTGRES").expect("OMATUI_TEST_POSTGRES is the URL of a test server")
    }

    fn execute(sql: &str) {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let (client, connection) = tokio_postgres::connect(&Self::server(), NoTls).await.unwrap();
            tokio::spawn(connection);
            client.batch_execute(sql).await.unwrap();
        });
    }

    fn open_with(&self, parameters: &str) -> Postgres {
        let url = format!("{}?options=-csearch_path%3D{}&{parameters}", Self::server(), self.0);
        Postgres::new(&url.parse().unwrap()).unwrap()
    }
}

impl EmptyPlace for Schema {
    fn new() -> Self {
        let name = format!("test_{}", fastrand::u64(..));
        Self::execute(&format!("CREATE SCHEMA {name}"));
        Self(name)
    }

    fn open(&self) -> Box<dyn Registry> {
        Box::new(self.open_with("sslmode=disable"))
    }

    fn edit(&self, version: u32, from: &str, to: &str) {
        Self::execute(&format!(
            "UPDATE {}.omatui_policy_versions SET policy = replace(policy::text, '{from}', '{to}')::json \
             WHERE version = {version}",
            self.0
        ));
    }
}

fn rule(signature: &str, action: &str) -> Promotion {
    Promotion {
        signature: Signature { id: signature.to_owned(), text: "it's \"odd\"; --\0".to_owned() },
        action: action.to_owned(),
        evidence: ["a-r1", "b-r1"].map(|id| Citation { id: id.to_owned(), digest: Digest::of_bytes(id) }).into(),
    }
}

fn because(reason: &str) -> Signed {
    Signed { actor: "operator".to_owned(), reason: Some(reason.to_owned()) }
}

fn promote(registry: &dyn Registry, signature: &str, action: &str) -> Version {
    registry.promote(&rule(signature, action), &because("it works"), Time(1)).unwrap().version
}

/// Makes each function a test of both registries.
macro_rules! contract {
    ($(fn $name:ident($place:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn check($place: impl EmptyPlace) $body

            #[test]
            fn in_a_folder() {
                check(<TempDir as EmptyPlace>::new());
            }

            #[test]
            #[ignore = "needs a PostgreSQL server: run .ci/postgres"]
            fn in_postgres() {
                check(Schema::new());
            }
        }
    )*};
}

contract! {
    fn a_new_registry_is_the_empty_v0(place) {
        assert_eq!(place.open().active(), Ok(RecoveryPolicy::default()));
        assert_eq!(place.open().history(), Ok(Vec::new()));
    }

    fn a_reader_sees_a_promotion_and_its_evidence_without_reopening(place) {
        let reader = place.open();
        reader.active().unwrap();
        promote(&*place.open(), "aaa", "reindex");
        promote(&*place.open(), "bbb", "resume");
        let rules = [("aaa", "reindex"), ("bbb", "resume")].map(|(id, action)| (id.to_owned(), rule(id, action)));
        assert_eq!(reader.active(), Ok(RecoveryPolicy { version: Version(2), rules: rules.into() }));
    }

    fn promoting_the_active_rule_again_makes_no_version(place) {
        let registry = place.open();
        promote(&*registry, "aaa", "reindex");
        let again = registry.promote(&rule("aaa", "reindex"), &because("twice"), Time(2));
        assert_eq!(again.unwrap_err().code(), "already_promoted");
        assert_eq!(registry.history().unwrap().len(), 1);
    }

    fn rollback_appends_history_and_leaves_every_version_as_it_was(place) {
        let registry = place.open();
        promote(&*registry, "aaa", "reindex");
        let first = registry.active().unwrap();
        registry.rollback(Version(0), &because("it hides a bug"), Time(2)).unwrap();
        assert_eq!(registry.active(), Ok(RecoveryPolicy::default()));
        assert_eq!(promote(&*registry, "bbb", "resume"), Version(2));
        assert_eq!(registry.active().unwrap().action("aaa"), None);
        registry.rollback(Version(1), &because("it did not"), Time(3)).unwrap();
        assert_eq!(registry.active(), Ok(first));

        let history = registry.history().unwrap();
        let steps: Vec<_> = history.iter().map(|change| (change.kind, change.previous.0, change.version.0)).collect();
        let (up, back) = (ChangeKind::Promotion, ChangeKind::Rollback);
        assert_eq!(steps, [(up, 0, 1), (back, 1, 0), (up, 0, 2), (back, 2, 1)]);
        assert_eq!(history[1].signed, because("it hides a bug"));
    }

    fn rollback_needs_a_reason_and_a_version_that_exists(place) {
        let registry = place.open();
        promote(&*registry, "aaa", "reindex");
        assert_eq!(registry.rollback(Version(0), &because(" "), Time(2)), Err(RegistryError::NoReason));
        assert_eq!(registry.rollback(Version(7), &because("why not"), Time(2)).unwrap_err().code(), "unknown_version");
        assert_eq!(registry.active().unwrap().version, Version(1));
    }

    fn racing_promotions_lose_nothing(place) {
        thread::scope(|scope| {
            for number in 0..8 {
                let registry = place.open();
                scope.spawn(move || promote(&*registry, &format!("signature{number}"), "reindex"));
            }
        });
        let active = place.open().active().unwrap();
        assert_eq!((active.version, active.rules.len()), (Version(8), 8));
    }

    fn an_edited_version_gives_no_action_until_it_is_rolled_back(place) {
        let registry = place.open();
        promote(&*registry, "aaa", "reindex");
        promote(&*registry, "bbb", "resume");
        place.edit(2, "resume", "wipe");
        assert_eq!(registry.active().unwrap_err().code(), "registry_corrupt");
        assert_eq!(registry.rollback(Version(2), &because("no"), Time(2)).unwrap_err().code(), "registry_corrupt");
        registry.rollback(Version(1), &because("v2 is damaged"), Time(2)).unwrap();
        assert_eq!(registry.active().unwrap().action("aaa"), Some("reindex"));
    }
}

#[test]
fn reading_creates_no_folder() {
    let place = <TempDir as EmptyPlace>::new();
    place.open().active().unwrap();
    assert_eq!(fs::read_dir(&place).unwrap().count(), 0);
}

#[test]
fn a_damaged_active_file_is_an_error_that_a_rollback_clears() {
    let place = <TempDir as EmptyPlace>::new();
    let (registry, path) = (place.open(), place.path().join("policies/active_policy.json"));
    promote(&*registry, "aaa", "reindex");
    for damaged in ["{".to_owned(), "{}".to_owned(), fs::read_to_string(&path).unwrap().replace("reindex", "wipe")] {
        fs::write(&path, damaged).unwrap();
        assert!(registry.active().unwrap_err().to_string().contains("active_policy.json"));
        registry.rollback(Version(1), &because("restore the file"), Time(2)).unwrap();
        assert_eq!(registry.active().unwrap().action("aaa"), Some("reindex"));
    }
}

#[test]
fn a_crash_between_the_files_leaves_the_old_policy_or_the_new() {
    for (unwritten, survivor) in
        [(&["active_policy.json"][..], 2), (&["active_policy.json", "policy_history.jsonl"], 1)]
    {
        let place = <TempDir as EmptyPlace>::new();
        let registry = place.open();
        promote(&*registry, "aaa", "reindex");
        let paths = unwritten.iter().map(|name| place.path().join("policies").join(name));
        let before: Vec<_> = paths.map(|path| (fs::read(&path).unwrap(), path)).collect();
        promote(&*registry, "bbb", "resume");
        for (content, path) in &before {
            fs::write(path, content).unwrap();
        }
        assert_eq!(registry.active().unwrap().version, Version(survivor));
        assert_eq!(promote(&*registry, "ccc", "resume"), Version(3));
    }
}

#[test]
fn a_server_that_hangs_up_is_named_without_its_password() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || drop(listener.accept()));
    let registry = Postgres::new(&format!("postgres://ops:hunter2@{address}/omatui").parse().unwrap()).unwrap();
    let error = registry.active().unwrap_err();
    assert_eq!(error.code(), "registry_unreachable");
    assert!(error.to_string().contains(&format!("postgres://ops@{address}/omatui")), "{error}");
}

#[test]
#[ignore = "needs a PostgreSQL server: run .ci/postgres"]
fn tls_in_postgres_checks_a_certificate_as_far_as_its_mode_says() {
    let authority = env::var("OMATUI_TEST_POSTGRES_CA").expect("OMATUI_TEST_POSTGRES_CA is the server's authority");
    let place = Schema::new();
    assert_eq!(
        promote(&place.open_with(&format!("sslmode=verify-full&sslrootcert={authority}")), "a", "b"),
        Version(1)
    );
    let stranger = authority.replace("ca.crt", "stranger.crt");
    for checked in ["verify-full", "verify-ca", &format!("require&sslrootcert={stranger}")] {
        let error = place.open_with(&format!("sslmode={checked}")).active().unwrap_err().to_string();
        assert!(error.contains("certificate"), "{error}");
    }
    for taken in ["prefer", "require", &format!("verify-ca&sslrootcert={authority}")] {
        place.open_with(&format!("sslmode={taken}")).active().unwrap();
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: run .ci/postgres"]
fn a_socket_in_postgres_is_named_in_any_of_libpqs_ways() {
    let (folder, port) = (
        env::var("OMATUI_TEST_POSTGRES_SOCKETS").unwrap(),
        Schema::server().parse::<url::Url>().unwrap().port().unwrap(),
    );
    for url in [
        format!("postgres:///postgres?user=postgres&host={folder}&port={port}"),
        format!("postgres://postgres@/postgres?host={folder}&port={port}"),
        format!("postgres://postgres@{}:{port}/postgres", folder.replace('/', "%2F")),
    ] {
        super::open(&url.parse().unwrap()).unwrap().active().unwrap();
    }
}
