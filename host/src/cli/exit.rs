//! The exit codes, which scripts rely on.

/// How a command ended. A command that returns an error ends as `Unusable`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Held,
    Failed,
    Unusable,
    Trapped,
    /// A WASI command's own status.
    Status(u8),
}

impl Exit {
    pub(crate) fn code(self) -> u8 {
        match self {
            Exit::Held => 0,
            Exit::Failed => 1,
            Exit::Unusable => 2,
            Exit::Trapped => 3,
            Exit::Status(status) => status,
        }
    }
}
