//! The outside world: processes, files, models, MCP servers and Temporal. Nothing here decides what follows a call.
