//! Plain data to and from Python, with what pythonize refuses: dataclasses, and texts with lone surrogates.
//!
//! Such a text crosses serde as bytes, which is how [`crate::text::Text`] takes and gives it.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};
use serde::Serialize;
use serde::de::DeserializeOwned;

type Object<'py> = Bound<'py, PyAny>;

const CODEC: (&str, &str) = ("utf-8", "surrogatepass");

pub fn read<T: DeserializeOwned>(object: &Object) -> PyResult<T> {
    Ok(pythonize::depythonize(&encode(object)?)?)
}

pub fn write<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Object<'py>> {
    decode(&pythonize::pythonize(py, value)?)
}

fn encode<'py>(object: &Object<'py>) -> PyResult<Object<'py>> {
    if let Ok(text) = object.cast::<PyString>() {
        if text.to_str().is_ok() { Ok(object.clone()) } else { text.call_method1("encode", CODEC) }
    } else if object.hasattr(intern!(object.py(), "__dataclass_fields__"))? {
        encode(&object.getattr("__dict__")?)
    } else {
        map_members(object, encode)
    }
}

fn decode<'py>(object: &Object<'py>) -> PyResult<Object<'py>> {
    if object.is_instance_of::<PyBytes>() { object.call_method1("decode", CODEC) } else { map_members(object, decode) }
}

fn map_members<'py>(object: &Object<'py>, change: fn(&Object<'py>) -> PyResult<Object<'py>>) -> PyResult<Object<'py>> {
    let items = || object.try_iter()?.map(|item| change(&item?)).collect::<PyResult<Vec<_>>>();
    if let Ok(fields) = object.cast::<PyDict>() {
        let changed = PyDict::new(object.py());
        for (key, value) in fields {
            changed.set_item(change(&key)?, change(&value)?)?;
        }
        Ok(changed.into_any())
    } else if object.is_instance_of::<PyList>() {
        Ok(PyList::new(object.py(), items()?)?.into_any())
    } else if object.is_instance_of::<PyTuple>() {
        Ok(PyTuple::new(object.py(), items()?)?.into_any())
    } else {
        Ok(object.clone())
    }
}
