//! Calls to the broker, with the interpreter released while they wait.

use pyo3::exceptions::{PyKeyboardInterrupt, PySystemExit};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pythonize::{depythonize, pythonize};
use serde::Deserialize;

use super::error::{Raised, failure};
use super::route::Route;
use crate::broker::protocol::{Action, Call, Limits};
use crate::client::{self, BrokerAddress, Host};
use crate::error::Result;
use crate::hop::{Question, Reply};
use crate::route::{Escalation, Hop, Refused, Step};
use crate::wire::message::FileStep;

#[pyclass(module = "hopstack._core")]
pub struct Client(client::Client);

#[derive(Deserialize)]
struct Request {
    action: Action,
    limits: Limits,
    #[serde(default)]
    steps: Vec<FileStep>,
    /// The host's name, and the task's own become.
    #[serde(default)]
    escalation: Option<(String, Escalation)>,
    #[serde(default)]
    secrets: Vec<String>,
}

fn call(route: Option<&Route>, request: &Bound<'_, PyAny>) -> PyResult<Call> {
    let Request { action, limits, steps, escalation, secrets } = depythonize(request)?;
    let escalation = escalation.map(|(host, escalation)| Step {
        hop: Hop::Become(escalation),
        host,
        decided_by: "become".into(),
        named_by: "ansible_become_method".into(),
        user_named_by: String::new(),
        unless_root: false,
        when_refused: Refused::Result,
    });
    let is_local = route.is_some_and(|route| !matches!(route.0.first(), Some(Step { hop: Hop::Ssh(_), .. })));
    Ok(Call {
        route: route.map(|route| route.0.clone()).unwrap_or_default(),
        origin: is_local.then(client::origin),
        escalation,
        steps,
        action,
        limits,
        can_prompt: client::can_prompt(),
        secrets,
    })
}

struct PyHost {
    escalations: Py<PyAny>,
    raised: Raised,
    has_timed_out: bool,
}

impl Host for PyHost {
    fn answer(&mut self, question: Question) -> Result<Reply> {
        Python::attach(|py| {
            let escalations = self.escalations.bind(py);
            let answer = match question {
                Question::Command { id, script } => escalations.call_method1("command", (id, script)),
                Question::Prompt { id, printed, unfinished, answered } => {
                    escalations.call_method1("prompt", (id, printed, unfinished, answered))
                }
            };
            let answer = answer.and_then(|answer| answer.extract());
            match answer.as_ref().err().and_then(|exception| failure(py, exception)) {
                // The broker passes this on to all who wait for the same hop, so a wrong password is tried once.
                Some(error) => Ok(Err(error)),
                None => self.raised.keep(answer).map(Ok),
            }
        })
    }

    fn interrupted(&mut self) -> Result<()> {
        Python::attach(|py| {
            let signalled = py.check_signals();
            let ends_the_run = |error: &PyErr| {
                error.is_instance_of::<PyKeyboardInterrupt>(py) || error.is_instance_of::<PySystemExit>(py)
            };
            self.has_timed_out = signalled.as_ref().is_err_and(|error| !ends_the_run(error));
            self.raised.keep(signalled)
        })
    }

    fn has_timed_out(&self) -> bool {
        self.has_timed_out
    }

    fn notice(&mut self, text: &str) {
        let _ = Python::attach(|py| self.escalations.call_method1(py, "notice", (text,)).map(drop));
    }
}

impl Client {
    fn detached<T: Send>(
        &mut self,
        escalations: Bound<'_, PyAny>,
        run: impl FnOnce(&mut client::Client, &mut PyHost) -> Result<T> + Send,
    ) -> PyResult<T> {
        let py = escalations.py();
        let mut host = PyHost { escalations: escalations.unbind(), raised: Raised::default(), has_timed_out: false };
        let result = py.detach(|| run(&mut self.0, &mut host));
        host.raised.restore(result)
    }
}

type Finished<'py> = (Bound<'py, PyAny>, Bound<'py, PyBytes>, Bound<'py, PyBytes>);

#[pymethods]
impl Client {
    #[new]
    fn new(directory: std::path::PathBuf, command: Vec<String>) -> Self {
        Self(client::Client::new(BrokerAddress { directory, command }))
    }

    fn call<'py>(
        &mut self,
        route: Option<&Route>,
        request: &Bound<'py, PyAny>,
        contents: &[u8],
        input: &[u8],
        escalations: Bound<'py, PyAny>,
    ) -> PyResult<Finished<'py>> {
        let (py, call) = (request.py(), call(route, request)?);
        let (outcome, output) =
            self.detached(escalations, |client, host| client.call(&call, &[contents, input], host))?;
        Ok((pythonize(py, &outcome)?, PyBytes::new(py, &output.stdout), PyBytes::new(py, &output.stderr)))
    }

    fn stream(
        &mut self,
        route: Option<&Route>,
        request: &Bound<'_, PyAny>,
        escalations: Bound<'_, PyAny>,
    ) -> PyResult<i32> {
        let call = call(route, request)?;
        Ok(self.detached(escalations, |client, host| client.stream(&call, host))?.code)
    }
}
