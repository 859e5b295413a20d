//! Loops over dictionaries of variables, which run for every template.

use pyo3::prelude::*;
use pyo3::types::PyDict;

/// Whether both have the very same keys and values, in one order. To `==`, 1 is `True`, and a tag is nothing.
#[pyfunction]
pub fn are_identical(one: &Bound<'_, PyDict>, other: &Bound<'_, PyDict>) -> bool {
    one.len() == other.len() && one.iter().zip(other.iter()).all(|(a, b)| a.0.is(&b.0) && a.1.is(&b.1))
}
