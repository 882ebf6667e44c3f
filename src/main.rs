//! The `omatui` binary.

fn main() -> color_eyre::Result<std::process::ExitCode> {
    color_eyre::config::HookBuilder::default()
        .panic_section("This is a bug in omatui. All that was recorded is safe, and the run can be resumed.")
        .install()?;
    Ok(omatui::main())
}
