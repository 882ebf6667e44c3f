//! What a run may touch, and what it must ask about.

use super::form::{choice, section};

section! {
    /// A list restricts only if it is written.
    #[derive(Default)]
    pub struct Policy {
        /// Where tasks run and file tools may reach, from the workflow file's folder.
        pub workspace_root: Option<String>,
        /// The folders that file actions and tools may write in.
        pub writable_roots: Option<Vec<String>>,
        /// The `.env` files, secret files, workflow files and folders of git that agents' file tools may use all the same.
        pub agent_paths: Vec<String>,
        /// The programs that may be started, by base name. `sh` admits a shell string.
        pub process_allowlist: Option<Vec<String>>,
        /// The variables that commands inherit or may take secrets from.
        pub environment_allowlist: Option<Vec<String>>,
        /// The hosts that providers and MCP servers may be on. `*.example.com` covers subdomains.
        pub network_allowlist: Option<Vec<String>>,
        /// The folders that secret files may be in.
        pub secret_file_roots: Option<Vec<String>>,
        /// agentctl's files may have it. It allows nothing, since a secret from a process is refused.
        #[schemars(skip)]
        pub secret_process_allowlist: Vec<String>,
        /// The providers that may be called. Empty allows all.
        pub providers: Vec<String>,
        /// The tools, or capabilities such as `process.exec`, that may be used. Empty allows all.
        pub tools_allow: Vec<String>,
        /// Wins over `toolsAllow`.
        pub tools_deny: Vec<String>,
        #[serde(default)]
        pub approval: ApprovalMode,
        #[serde(default)]
        pub non_interactive: NonInteractive,
        #[serde(default)]
        pub network: Network,
    }

    #[derive(Default)]
    pub struct Network {
        /// Empty allows `http` and `https`.
        pub allowed_schemes: Vec<String>,
        /// Empty allows all.
        pub allowed_ports: Vec<u16>,
        /// False refuses endpoints that are written as loopback or private addresses.
        pub allow_private: Option<bool>,
        /// False ignores the proxy variables of the environment.
        pub allow_proxy: Option<bool>,
        pub connect_timeout_seconds: Option<u64>,
        pub max_response_bytes: Option<u64>,
    }
}

choice! {
    /// Which effects wait for an operator.
    #[derive(Default)]
    pub enum ApprovalMode in "snake_case" {
        #[default]
        Never,
        /// File writes, commands and tools that change something.
        Mutations,
        /// Commands, and tools of high or critical risk.
        HighRisk,
        /// Every effect, model calls and reads too.
        Always,
    }

    /// What becomes of an effect that the policy wants approved.
    #[derive(Default)]
    pub enum NonInteractive in "snake_case" {
        #[default]
        Pause,
        DenyApproval,
        Fail,
    }

    /// Whether one task or tool waits for approval, whatever the policy says.
    #[derive(Default)]
    pub enum Asking in "snake_case" {
        #[default]
        Policy,
        Never,
        Always,
    }
}
