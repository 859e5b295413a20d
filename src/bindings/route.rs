//! Routes, resolved from a Python object that reads Ansible's variables.

use pyo3::prelude::*;
use pythonize::{depythonize, pythonize};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::Raised;
use crate::error::{Error, Result};
use crate::route::{self, AttachOptions, Connection, Escalation, Host, Inventory, Target};
use crate::ssh::Login;

/// Opaque, because it holds login passwords.
#[pyclass(frozen, module = "hopstack._core")]
pub struct Route(pub route::Route);

#[pymethods]
impl Route {
    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __str__(&self) -> String {
        let hops: Vec<_> = self.0.iter().map(|step| step.hop.to_string()).collect();
        if hops.is_empty() { "local".into() } else { hops.join(" -> ") }
    }

    /// The route as far as its first `length` hops.
    fn prefix(&self, length: usize) -> Self {
        Self(self.0.iter().take(length).cloned().collect())
    }

    /// The user that the last hop runs as, where the route says.
    #[getter]
    fn user(&self) -> Option<&str> {
        self.0.last()?.hop.user()
    }

    fn hops<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let describe = |step: &route::Step| {
            let (address, port) = match &step.hop {
                route::Hop::Ssh(login) => (Some(&login.host), login.port),
                route::Hop::Attach(attach) => (Some(&attach.name), None),
                route::Hop::Become(_) => (None, None),
            };
            json!({
                "kind": step.hop.kind(), "host": step.host, "address": address, "port": port, "user": step.hop.user(),
                "text": step.hop.to_string(), "decided_by": step.decided_by, "named_by": step.named_by,
                "unless_root": step.unless_root,
            })
        };
        Ok(pythonize(py, &self.0.iter().map(describe).collect::<Vec<_>>())?)
    }
}

struct PyInventory<'py> {
    object: Bound<'py, PyAny>,
    raised: Raised,
}

/// To Python, the target is `None`.
fn name(host: &Host) -> Option<&str> {
    (!host.is_target).then_some(&host.name)
}

impl<'py> PyInventory<'py> {
    fn read<T: DeserializeOwned>(&self, found: PyResult<Bound<'py, PyAny>>, what: impl Fn() -> String) -> Result<T> {
        depythonize(&self.raised.keep(found)?).map_err(|error| Error::unreachable(format!("{}: {error}", what())))
    }
}

impl Inventory for PyInventory<'_> {
    fn contains(&self, name: &str) -> Result<bool> {
        self.raised.keep(self.object.contains(name))
    }

    fn variable(&self, host: &Host, variable: &str, key: Option<&str>) -> Result<Option<Value>> {
        let found = self.object.call_method1(pyo3::intern!(self.object.py(), "variable"), (name(host), variable, key));
        Ok(self.read::<Vec<Value>>(found, || format!("{variable} of {}", host.name))?.pop())
    }

    fn login(&self, hosts: &[Host]) -> Result<Login> {
        let found = self.object.call_method1("login", (hosts.iter().map(name).collect::<Vec<_>>(),));
        self.read(found, || format!("ansible_port or another SSH option of {} is out of range", hosts[0].name))
    }

    fn escalation(&self, hosts: &[Host], method: Option<&str>, user: &str) -> Result<Escalation> {
        let found = self.object.call_method1("escalation", (hosts.iter().map(name).collect::<Vec<_>>(), method, user));
        self.read(found, || format!("the become options of {}", hosts[0].name))
    }

    fn attach_options(&self, host: &Host, plugin: &str) -> Result<AttachOptions> {
        let found = self.object.call_method1("attach_options", (name(host), plugin));
        self.read(found, || format!("the {plugin} options of {}", host.name))
    }
}

#[pyfunction]
pub fn resolve(name: &str, connection: &str, default_connection: &str, inventory: Bound<'_, PyAny>) -> PyResult<Route> {
    let inventory = PyInventory { object: inventory, raised: Raised::default() };
    let route = route::resolve(&Target { name, connection, default_connection }, &inventory);
    inventory.raised.restore(route).map(Route)
}

/// Our plugin that stands in for the connection of this name, if there is one.
#[pyfunction]
pub fn plugin_for(connection: &str) -> Option<&'static str> {
    Connection::from_name(connection).map(Connection::plugin)
}
