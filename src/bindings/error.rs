//! The core's errors as Python's exceptions, and back.

use pyo3::create_exception;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::error::{Cause, Error, Kind, Result};

create_exception!(hopstack._core, Unreachable, PyException, "A hop could not be reached, or was lost.");
create_exception!(hopstack._core, HostKeyRefused, Unreachable, "A server's host key is unknown, changed or revoked.");
create_exception!(hopstack._core, LoginRefused, Unreachable, "A server accepted none of the credentials.");
create_exception!(hopstack._core, BecomeRefused, Unreachable, "A become hop of the route could not switch user.");
create_exception!(hopstack._core, NoShell, Unreachable, "A login takes none of hopstack's commands. Nothing has run.");
create_exception!(hopstack._core, Failed, PyException, "The hop is fine, and the request failed.");
create_exception!(hopstack._core, PasswordRefused, Failed, "The become password is missing or wrong.");

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match (error.kind, error.cause) {
            (Kind::Failed, Cause::Password) => PasswordRefused::new_err(message),
            (Kind::Failed, _) => Failed::new_err(message),
            (_, Cause::HostKey) => HostKeyRefused::new_err(message),
            (_, Cause::Credentials) => LoginRefused::new_err(message),
            (_, Cause::Become) => BecomeRefused::new_err(message),
            (_, Cause::NoShell) => NoShell::new_err(message),
            _ => Unreachable::new_err(message),
        }
    }
}

/// The error that turns into this exception again, if it is a `Failed`.
pub fn failure(py: Python<'_>, exception: &PyErr) -> Option<Error> {
    let cause = if exception.is_instance_of::<PasswordRefused>(py) { Cause::Password } else { Cause::Other };
    exception.is_instance_of::<Failed>(py).then(|| Error::failed(exception.value(py).to_string()).because(cause))
}

/// Carries an exception that Python code raised past the core, which knows only its own errors.
#[derive(Default)]
pub struct Raised(std::cell::Cell<Option<PyErr>>);

impl Raised {
    pub fn keep<T>(&self, result: PyResult<T>) -> Result<T> {
        result.map_err(|exception| {
            self.0.set(Some(exception));
            Error::failed("Python raised an exception")
        })
    }

    pub fn restore<T>(self, result: Result<T>) -> PyResult<T> {
        result.map_err(|error| self.0.into_inner().unwrap_or_else(|| error.into()))
    }
}
