//! Why a module has to run as an ordinary command.

#[derive(Debug, thiserror::Error)]
pub enum Fallback {
    /// The script, or the task's `environment`, is not of a form that a fork can take.
    #[error("{0}")]
    Form(&'static str),
    #[error("{0}")]
    Archive(String),
    #[error("{interpreter} is a wrapper, which has to run for each task")]
    Wrapper { interpreter: String },
    #[error("{interpreter} did not start as Python 3.8 or later")]
    NoPython { interpreter: String },
    #[error("{}", self.summary())]
    TimeLimit,
    #[error("{}", self.summary())]
    Shell,
    /// In the agent's words.
    #[error("{0}")]
    Declined(String),
}

impl Fallback {
    /// The reason without the interpreter's command or a target's words, which may hold a secret.
    pub fn summary(&self) -> &'static str {
        match self {
            Self::Form(reason) => reason,
            Self::Archive(_) => "the module's zip file cannot be read",
            Self::Wrapper { .. } => "the interpreter is a wrapper",
            Self::NoPython { .. } => "the interpreter did not start as Python 3.8 or later",
            Self::TimeLimit => "sudo limits the time of each command, so no agent can stay under it",
            Self::Shell => "the shell that runs each module is missing there, or sets up what /bin/sh does not",
            Self::Declined(_) => "the agent declined the module",
        }
    }

    pub fn fix(&self) -> Option<&'static str> {
        match self {
            Self::Wrapper { .. } => Some("Point ansible_python_interpreter at Python itself."),
            Self::NoPython { .. } => {
                Some("Install Python 3.8 or later there, or point ansible_python_interpreter at one.")
            }
            Self::TimeLimit => Some("Take the time limit out of sudoers or ansible_become_flags."),
            Self::Shell => Some("Remove ansible_shell_executable, or set it to /bin/sh."),
            Self::Form(_) | Self::Archive(_) | Self::Declined(_) => None,
        }
    }
}
