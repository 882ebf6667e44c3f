//! The `omatui` binary.

use std::panic;
use std::process::ExitCode;

fn main() -> ExitCode {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        report(info);
        eprintln!("This is a bug in omatui. All that was recorded is safe, and the run can be resumed.");
    }));
    omatui::main()
}
