//! The only module that knows PyO3: the resolver, the blocking client, the broker's entry point and the reports.

mod client;
mod dictionaries;
mod error;
mod plain;
mod reports;
mod route;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::client::Client;
    #[pymodule_export]
    use super::dictionaries::are_identical;
    #[pymodule_export]
    use super::error::{BecomeRefused, Failed, HostKeyRefused, LoginRefused, NoShell, PasswordRefused, Unreachable};
    #[pymodule_export]
    use super::reports::{Profile, compare, printable, tree};
    #[pymodule_export]
    use super::route::{Route, plugin_for, resolve};
    use crate::payload::{Bytecode, File};

    #[pyfunction]
    fn serve(
        py: Python<'_>,
        directory: std::path::PathBuf,
        controller: i32,
        helper: String,
        packages: std::path::PathBuf,
        compiler: (String, Py<PyAny>),
        log: Option<std::path::PathBuf>,
    ) -> PyResult<()> {
        let (archives, (dialect, compile)) = (crate::payload::Archives::new(packages), compiler);
        // The agent meets any error again, and raises it in the module's process.
        let compile = move |file: &File| {
            let arguments = (&file.name, file.deflated, &file.stored[..]);
            Python::attach(|py| Ok::<_, PyErr>(compile.call1(py, arguments)?.extract::<&[u8]>(py)?.to_vec()))
                .unwrap_or_default()
        };
        let bytecode = Bytecode::new(dialect, std::sync::Arc::new(compile));
        Ok(py.detach(|| crate::broker::serve(directory, controller, helper, archives, bytecode, log))?)
    }

    #[pyfunction]
    fn imports(source: &[u8]) -> Option<Vec<u8>> {
        crate::payload::imports(source)
    }

    /// Makes this process the parent of its orphaned descendants, where the system can, so that it learns their CPU time.
    #[pyfunction]
    fn adopt_orphans() {
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_child_subreaper(true);
    }

    /// Has the kernel send this process SIGTERM when its parent ends, where the system can.
    #[pyfunction]
    fn end_with_parent() {
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGTERM);
    }
}
