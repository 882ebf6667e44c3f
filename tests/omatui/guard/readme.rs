//! The README's own workflow and commands, with a compiler to build and a folder to take the upload.

use crate::support::Sandbox;

const README: &str = include_str!("../../../README.md");

const BUILD: &str = r#"#!/bin/sh -e
mkdir -p dist
echo 'int puts(const char *); int main(void) { return puts(VERSION) < 0; }' | cc -DVERSION="\"$1\"" -x c -o app -
tar -cf dist/app.tar app
echo built >> builds
"#;
const PUBLISH: &str = "#!/bin/sh -e\ncp \"$1\" registyr/app.tar\necho uploaded >> uploads\n";
const IS_PUBLISHED: &str = "#!/bin/sh\ntest -e registry/app.tar || exit 10\n";

fn block(language: &str, holding: &str) -> &'static str {
    let blocks = README.split("```").filter_map(|block| block.strip_prefix(language));
    blocks.into_iter().find(|block| block.contains(holding)).unwrap()
}

/// A project whose `publish.sh` has a slip of the pen.
fn release() -> Sandbox {
    let sandbox = Sandbox::new();
    let files = [("build.sh", BUILD), ("publish.sh", PUBLISH), ("is-published.sh", IS_PUBLISHED)];
    files
        .into_iter()
        .chain([("release.yaml", block("yaml", "name: release"))])
        .for_each(|(name, text)| sandbox.write(name, text));
    sandbox.shell("chmod +x *.sh; mkdir registry").exits(0);
    sandbox
}

#[test]
fn the_readmes_release_goes_as_it_says() {
    let sandbox = release();
    let mut commands = block("sh", "omatui run").lines().filter(|line| line.starts_with("omatui"));
    let run = commands.next().unwrap();
    sandbox.shell(run).exits(3).says("publish");
    sandbox.edit("publish.sh", "registyr", "registry");
    sandbox.shell(run).exits(3).says("next: omatui repair release.yaml");
    commands.for_each(|line| drop(sandbox.shell(line).exits(0)));

    assert_eq!((sandbox.count("builds"), sandbox.count("uploads")), (1, 1));
    assert_eq!(sandbox.task("last", "build")["disposition"], "reused");
    sandbox.shell("cd registry; tar -xf app.tar; ./app").says("1.4.2");
}

#[test]
fn the_command_that_the_failed_run_suggests_is_the_readmes_repair() {
    let sandbox = release();
    let failed = sandbox.shell("omatui run release.yaml").exits(3);
    sandbox.edit("publish.sh", "registyr", "registry");
    sandbox.next(&failed).exits(0);
    assert_eq!((sandbox.count("builds"), sandbox.count("uploads")), (1, 1));
}
