//! What the resolver may ask about hosts. It asks only for what a route needs, and only when it needs it.

use serde_json::Value;

use super::{AttachOptions, Escalation};
use crate::error::{Error, Result};
use crate::ssh::Login;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Host {
    pub name: String,
    /// The task's target also has play, role and task variables. Any other host has its inventory variables.
    pub is_target: bool,
}

pub trait Inventory {
    fn contains(&self, name: &str) -> Result<bool>;
    /// A variable's rendered value, or one `key` of it. `None` if it is not defined.
    fn variable(&self, host: &Host, name: &str, key: Option<&str>) -> Result<Option<Value>>;
    /// Here and in `escalation`, each option comes from the first of `hosts` that sets it.
    fn login(&self, hosts: &[Host]) -> Result<Login>;
    fn escalation(&self, hosts: &[Host], method: Option<&str>, user: &str) -> Result<Escalation>;
    fn attach_options(&self, host: &Host, plugin: &str) -> Result<AttachOptions>;
}

/// A value, and where it came from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Setting {
    pub value: String,
    pub origin: String,
}

pub(super) struct Variables<'a> {
    pub inventory: &'a dyn Inventory,
    pub host: Host,
}

impl Variables<'_> {
    pub fn origin(&self, name: &str) -> String {
        format!("{name} of {}", self.host.name)
    }

    /// The variable as trimmed text. A null or `false` is defined, and empty.
    pub fn defined(&self, name: &str, key: Option<&str>) -> Result<Option<Setting>> {
        let origin = self.origin(name);
        let value = match self.inventory.variable(&self.host, name, key)? {
            None => return Ok(None),
            Some(Value::Null | Value::Bool(false)) => String::new(),
            Some(Value::String(text)) => text.trim().to_owned(),
            Some(Value::Number(number)) => number.to_string(),
            Some(other) => return Err(Error::unreachable(format!("{origin} must be one name, and is {other}"))),
        };
        Ok(Some(Setting { value, origin }))
    }

    /// The first of `names` that is defined and not empty.
    pub fn first(&self, names: &[&str]) -> Result<Option<Setting>> {
        for name in names {
            if let Some(setting) = self.defined(name, None)?.filter(|setting| !setting.value.is_empty()) {
                return Ok(Some(setting));
            }
        }
        Ok(None)
    }

    /// As `first`, with the host's own name as the last resort.
    pub fn first_or_name(&self, names: &[&str]) -> Result<Setting> {
        let own_name = || Setting { value: self.host.name.clone(), origin: self.origin("ansible_host") };
        Ok(self.first(names)?.unwrap_or_else(own_name))
    }

    pub fn address(&self) -> Result<Setting> {
        self.first_or_name(&["ansible_ssh_host", "ansible_host"])
    }
}
