//! An inventory that notes which hosts are read.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use hopstack::error::Result;
use hopstack::route::{AttachOptions, Escalation, Host, Inventory, Route, Target, resolve};
use hopstack::ssh::Login;
use serde_json::Value;

pub struct Table {
    hosts: HashMap<String, HashMap<String, Value>>,
    pub read: RefCell<BTreeSet<String>>,
}

impl Table {
    /// Rows of `host name=value ...`, separated by semicolons. A value is JSON, or else text.
    pub fn new(rows: &str) -> Self {
        let variable = |word: &str| {
            let (name, value) = word.split_once('=').unwrap();
            (name.into(), serde_json::from_str(value).unwrap_or(value.into()))
        };
        let host = |row: &str| {
            let mut words = row.split_whitespace();
            (words.next().unwrap().into(), words.map(variable).collect())
        };
        Self { hosts: rows.split(';').map(host).collect(), read: RefCell::default() }
    }

    pub fn resolve(&self, name: &str) -> Result<Route> {
        resolve(&Target { name, connection: "ssh", default_connection: "ssh" }, self)
    }

    fn first(&self, hosts: &[Host], name: &str) -> Option<String> {
        hosts.iter().find_map(|host| Some(self.variable(host, name, None).unwrap()?.as_str()?.into()))
    }
}

impl Inventory for Table {
    fn contains(&self, name: &str) -> Result<bool> {
        Ok(self.hosts.contains_key(name))
    }

    fn variable(&self, host: &Host, name: &str, key: Option<&str>) -> Result<Option<Value>> {
        self.read.borrow_mut().insert(host.name.clone());
        let value = self.hosts.get(&host.name).and_then(|variables| variables.get(name));
        Ok(value.and_then(|value| key.map_or(Some(value), |key| value.get(key))).cloned())
    }

    fn login(&self, hosts: &[Host]) -> Result<Login> {
        Ok(Login { remote_user: self.first(hosts, "ansible_user"), ..Login::default() })
    }

    fn escalation(&self, hosts: &[Host], method: Option<&str>, user: &str) -> Result<Escalation> {
        let method = method.map(String::from).or(self.first(hosts, "ansible_become_method")).unwrap_or("sudo".into());
        Ok(Escalation {
            id: String::new(),
            method,
            user: user.into(),
            needs_terminal: false,
            listing: None,
            timeout: 1,
        })
    }

    fn attach_options(&self, _: &Host, _: &str) -> Result<AttachOptions> {
        Ok(AttachOptions::default())
    }
}

pub fn text(route: &Route) -> String {
    route.iter().map(|step| step.hop.to_string()).collect::<Vec<_>>().join(", ")
}
