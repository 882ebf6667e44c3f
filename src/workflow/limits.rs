//! The stated limits on what omatui reads. Each is far above real use, and input past it is refused quickly.

/// Bytes in a workflow, team, patch, result or prompt file.
pub const FILE_BYTES: u64 = 32 << 20;
/// Bytes that a file may come to once its aliases are written out.
pub const DOCUMENT_BYTES: usize = 128 << 20;
/// Tasks in a plan, after fan-outs, loops and sub-workflows are expanded.
pub const TASKS: usize = 200_000;
/// Dependencies in a plan, after expansion.
pub const EDGES: usize = 5_000_000;
/// Bytes of definitions that fan-outs, loops and sub-workflows copy.
pub const EXPANDED_BYTES: usize = 256 << 20;
/// Sub-workflows that call one another, one inside the next.
pub const NESTING: usize = 16;
/// Characters in a task id as it is written.
pub const ID_CHARS: usize = 128;
/// Tasks that run at the same time.
pub const CONCURRENCY: u32 = 1024;
/// Seconds in a timeout: ten years.
pub const TIMEOUT_SECONDS: f64 = 315_360_000.0;
/// Bytes between one `${{` and its `}}`.
pub const EXPRESSION_BYTES: usize = 2048;
/// Steps that one expression may take. Handling 64 bytes of text counts as a step.
pub const EXPRESSION_STEPS: u64 = 1_000_000;
/// Bytes that one expression may produce.
pub const EXPRESSION_RESULT_BYTES: usize = 64 << 20;
/// Lists and objects within one another in what an expression produces. A loop that wraps its last output gets there.
pub const VALUE_DEPTH: usize = 256;
/// Bytes of each of a command's streams that a task's output can hold. The log keeps everything.
pub const OUTPUT_BYTES: u64 = 32 << 20;
/// Bytes of each stream that are recorded where it is no task's output, or is too long for one.
pub const CAPTURE_BYTES: u64 = 1 << 20;
/// Bytes of one dependency's structured payload in an agent's prompt.
pub const PAYLOAD_BYTES: usize = 64 << 10;
