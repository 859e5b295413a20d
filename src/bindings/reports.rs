//! What is put in words for the user: the comparison, the profile and the doctor's tree.

use pyo3::prelude::*;
use pyo3::types::PyString;

use super::plain::{read, write};
use crate::compare::{Report, Run, Three, words};
use crate::profile::{Accounts, Timeline};
use crate::text::Text;
use crate::{doctor, profile};

type Object<'py> = Bound<'py, PyAny>;

/// The verdict, the report and its text.
#[pyfunction]
pub fn compare<'py>(runs: Object<'py>, apply: bool, mask: Object<'py>) -> PyResult<Object<'py>> {
    let (before, ours, after): (Run, Run, Run) = read(&runs)?;
    let mut report = Report::new(Three { before: &before, ours: &ours, after: &after }, apply);
    // Text that could not be masked is left out.
    report.mask(&|text| mask.call1((text,)).and_then(|masked| masked.extract()).unwrap_or_default());
    write(runs.py(), &(report.verdict, &report, words(&report, &is_printable(runs.py()))))
}

/// A name or a result can hold what a terminal would obey.
#[pyfunction]
pub fn printable(text: Object) -> PyResult<String> {
    Ok(read::<Text>(&text)?.printable(&is_printable(text.py())))
}

#[pyclass(frozen)]
pub struct Profile(Timeline);

#[pymethods]
impl Profile {
    #[new]
    fn new(run: Object) -> PyResult<Self> {
        read(&run).map(Self)
    }

    fn summary<'py>(&self, py: Python<'py>, rows: isize) -> PyResult<Object<'py>> {
        write(py, &profile::summary(&Accounts::new(&self.0), rows.try_into().unwrap_or(0)))
    }

    fn trace<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        write(py, &profile::trace(&self.0))
    }

    fn page(&self) -> String {
        profile::page(&Accounts::new(&self.0))
    }
}

#[pyfunction]
pub fn tree<'py>(hosts: Object<'py>) -> PyResult<Object<'py>> {
    write(hosts.py(), &doctor::tree(&read::<Vec<_>>(&hosts)?))
}

fn is_printable(py: Python) -> impl Fn(char) -> bool {
    move |letter| {
        let answer = PyString::new(py, letter.encode_utf8(&mut [0; 4])).call_method0("isprintable");
        answer.and_then(|answer| answer.is_truthy()).unwrap_or(false)
    }
}
