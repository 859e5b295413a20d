//! Walks from the target towards the controller, one host at a time. `docs/routes.md` has the rules.

use std::collections::HashSet;

use super::inventory::{Setting, Variables};
use super::{Attach, AttachOptions, Connection, Hop, Host, Inventory, Refused, Route, Runtime, Step};
use crate::error::{Error, Result};

pub const MAX_HOPS: usize = 16;

pub struct Target<'a> {
    /// The delegate, under `delegate_to`. The host that delegates is no part of a route.
    pub name: &'a str,
    /// The connection that Ansible chose for the task.
    pub connection: &'a str,
    pub default_connection: &'a str,
}

pub fn resolve(target: &Target, inventory: &dyn Inventory) -> Result<Route> {
    let mut walk = Walk { target, inventory, steps: Vec::new() };
    let mut next = Some(Visit::new(Host { name: target.name.into(), is_target: true }, String::new()));
    let (mut path, mut seen) = (Vec::new(), HashSet::new());
    while let Some(visit) = next {
        path.push(visit.host.name.clone());
        // Where a walk goes on from here depends on nothing else, so only a repeat of all this is a loop.
        let values = [&visit.address, &visit.via].map(|setting| setting.as_ref().map(|setting| setting.value.clone()));
        if !seen.insert((visit.host.clone(), values)) {
            return Err(loop_error(path, &visit.reason));
        }
        next = walk.visit(visit)?;
    }
    let mut route = walk.steps;
    route.reverse();
    if route.len() > MAX_HOPS {
        let (count, path) = (route.len(), path.join(" -> "));
        let text = format!("the route has {count} hops, and the limit is {MAX_HOPS}: {path}");
        return Err(Error::unreachable(text).with_advice("change hopstack_via or mitogen_via of one of those"));
    }
    Ok(route)
}

fn loop_error(mut path: Vec<String>, reason: &str) -> Error {
    // The target is seen twice, as itself and as an inventory host, before the walk repeats.
    if path.len() > 2 && path[..2] == path[path.len() - 2..] {
        path.pop();
    }
    Error::unreachable(format!("the route is a loop: {}. Change {reason}", path.join(" -> ")))
}

/// A host to be reached, and what the hosts behind it have said about how.
struct Visit {
    host: Host,
    /// The variable that named this host.
    reason: String,
    /// The `[method:]user` to become once there, and whether a root login makes that needless.
    then_become: Option<(Setting, bool)>,
    /// The OpenStack-Ansible containers on this host, whose options come before its own.
    guests: Vec<Host>,
    address: Option<Setting>,
    via: Option<Setting>,
}

impl Visit {
    fn new(host: Host, reason: String) -> Self {
        Self { host, reason, then_become: None, guests: Vec::new(), address: None, via: None }
    }

    fn decided_by(&self, otherwise: String) -> String {
        if self.host.is_target { otherwise } else { self.reason.clone() }
    }
}

struct Walk<'a> {
    target: &'a Target<'a>,
    inventory: &'a dyn Inventory,
    /// From the target outwards.
    steps: Vec<Step>,
}

impl<'a> Walk<'a> {
    fn variables(&self, host: &Host) -> Variables<'a> {
        Variables { inventory: self.inventory, host: host.clone() }
    }

    fn push(&mut self, host: &Host, hop: Hop, decided_by: String, named_by: String, unless_root: bool) {
        let user_named_by = self.variables(host).origin("ansible_user");
        let (host, when_refused) = (host.name.clone(), Refused::Unreachable);
        self.steps.push(Step { hop, host, decided_by, named_by, user_named_by, unless_root, when_refused });
    }

    /// Of the hop that was pushed last.
    fn refuse_as(&mut self, manner: Refused) {
        self.steps.last_mut().into_iter().for_each(|step| step.when_refused = manner);
    }

    fn visit(&mut self, mut visit: Visit) -> Result<Option<Visit>> {
        visit.guests.push(visit.host.clone());
        let (position, host, guests) = (self.steps.len(), visit.host.name.clone(), visit.guests.clone());
        let then_become = visit.then_become.take();
        let next = self.reach(visit)?;
        let is_root = self.steps.get(position).is_some_and(|step| step.hop.user() == Some("root"));
        if let Some((user, unless_root)) = then_become.filter(|(_, unless_root)| !(*unless_root && is_root)) {
            let (method, name) = split_last(&user.value, ':');
            let hop = Hop::Become(self.inventory.escalation(&guests, method, name)?);
            let (named_by, user_named_by) = ("ansible_become_method".into(), String::new());
            // OpenStack-Ansible's plugin has `sudo` and `lxc-attach` in one command.
            let behind = self.steps[..position].last();
            let when_refused = behind.map_or(Refused::Unreachable, |step| step.when_refused);
            let step = Step { hop, host, decided_by: user.origin, named_by, user_named_by, unless_root, when_refused };
            self.steps.insert(position, step);
        }
        Ok(next)
    }

    fn reach(&mut self, visit: Visit) -> Result<Option<Visit>> {
        let variables = self.variables(&visit.host);
        let (connection, origin) = self.connection(&variables)?;
        match connection {
            Connection::Local => Ok(None),
            Connection::Setns => self.attach(visit, connection, setns_runtime(&variables)?, origin),
            Connection::Container(runtime) => self.attach(visit, connection, runtime, origin),
            Connection::OsaSsh => match self.osa_container(&variables)? {
                Some(container) => self.enter_osa_container(visit, container).map(Some),
                None => self.ssh(visit, origin),
            },
            Connection::Ssh => self.ssh(visit, origin),
        }
    }

    fn connection(&self, variables: &Variables) -> Result<(Connection, String)> {
        let Target { connection, default_connection, .. } = *self.target;
        let own = variables.first(&["ansible_connection"])?;
        // Not by name: in a loop, ansible-core 2.21 replaces the task's keyword with the plugin's full name.
        let is_default = own.is_none() && (!variables.host.is_target || named(connection) == named(default_connection));
        let Setting { value, origin } = own.unwrap_or_else(|| match is_default {
            true => Setting { value: default_connection.into(), origin: "the default transport".into() },
            false => Setting { value: connection.into(), origin: "the connection keyword".into() },
        });
        match named(&value) {
            Some(Connection::Ssh) if is_default => Ok((Connection::OsaSsh, origin)),
            Some(connection) => Ok((connection, origin)),
            None => {
                let host = &variables.host.name;
                Err(Error::unreachable(format!("a route cannot pass through {host}: {origin} is {value}")))
            }
        }
    }

    fn ssh(&mut self, visit: Visit, origin: String) -> Result<Option<Visit>> {
        let variables = self.variables(&visit.host);
        let address = visit.address.clone().map_or_else(|| variables.address(), Ok)?;
        let mut login = self.inventory.login(&visit.guests)?;
        login.host = address.value;
        self.push(&visit.host, Hop::Ssh(Box::new(login)), visit.decided_by(origin), address.origin, false);
        let via = visit.via.map_or_else(|| via(&variables), |via| Ok(Some(via)))?;
        via.map(|via| self.follow(via)).transpose()
    }

    fn attach(
        &mut self,
        visit: Visit,
        connection: Connection,
        runtime: Runtime,
        origin: String,
    ) -> Result<Option<Visit>> {
        let variables = self.variables(&visit.host);
        let own_host =
            format!("ansible_{}_{}", runtime.name(), if runtime == Runtime::Kubectl { "pod" } else { "host" });
        let name = match variables.first(&["hopstack_container_name", "mitogen_container_name"])? {
            Some(name) => name,
            None => {
                let mut name = variables.first_or_name(&[&own_host, "ansible_host"])?;
                if matches!(connection, Connection::Container(Runtime::Lxd | Runtime::Incus)) {
                    name.value.truncate(name.value.find('.').unwrap_or(name.value.len()));
                }
                name
            }
        };
        let mut options = self.inventory.attach_options(&visit.host, connection.plugin())?;
        options.tool = tool(&variables, runtime)?.or(options.tool);
        let login = connection == Connection::Setns || matches!(runtime, Runtime::Lxc | Runtime::Machinectl);
        let hop = Hop::Attach(Box::new(Attach { runtime, name: name.value, login, options }));
        self.push(&visit.host, hop, visit.decided_by(origin.clone()), name.origin, false);

        let as_root = (Setting { value: "root".into(), origin }, true);
        let via = via(&variables)?.or(visit.via);
        // The runtimes' own plugins know no via, and `lxd` and `incus` take a refusal for an unreachable host.
        match connection {
            _ if via.is_some() || !visit.host.is_target => {}
            Connection::Container(Runtime::Docker | Runtime::Podman | Runtime::Buildah | Runtime::Kubectl) => {
                self.refuse_as(Refused::Result)
            }
            Connection::Container(Runtime::Lxc | Runtime::Chroot) => self.refuse_as(Refused::Failed),
            _ => {}
        }
        let mut next = match via {
            Some(via) => self.follow(via)?,
            // A local LXC container may be the user's own, which root would not find.
            None if !login || connection == Connection::Container(Runtime::Lxc) => return Ok(None),
            None => {
                let hop = Hop::Become(self.inventory.escalation(&visit.guests, None, "root")?);
                let controller = Host { name: "localhost".into(), is_target: false };
                self.push(&controller, hop, as_root.0.origin, "ansible_become_method".into(), true);
                return Ok(None);
            }
        };
        if login || runtime == Runtime::Chroot {
            next.then_become.get_or_insert(as_root);
        }
        Ok(Some(next))
    }

    fn osa_container(&self, variables: &Variables) -> Result<Option<OsaContainer>> {
        // `container_name` is a common name for other things, so it is rendered only beside a `physical_host`.
        let Some(physical) = variables.first(&["physical_host"])? else { return Ok(None) };
        if physical.value == variables.host.name {
            return Ok(None);
        }
        let Some(name) = variables.first(&["container_name"])? else { return Ok(None) };
        let own_address = variables.address()?.value;
        if name.value == physical.value || name.value == own_address {
            return Ok(None);
        }
        let host = Host { name: physical.value.clone(), is_target: false };
        let address = match variables.first(&["physical_host_addr"])? {
            Some(address) => address,
            None => match variables.defined("physical_host_addrs", Some(&host.name))? {
                Some(address) if !address.value.is_empty() => address,
                _ => self.variables(&host).address()?,
            },
        };
        Ok((address.value != own_address).then_some(OsaContainer { name, host, reason: physical.origin, address }))
    }

    fn enter_osa_container(&mut self, visit: Visit, container: OsaContainer) -> Result<Visit> {
        let OsaContainer { name, host, reason, address } = container;
        let variables = self.variables(&visit.host);
        let options = AttachOptions {
            remote_user: Some(variables.first(&["container_user"])?.map_or("root".into(), |user| user.value)),
            tool: tool(&variables, Runtime::Lxc)?,
            ..AttachOptions::default()
        };
        let hop = Hop::Attach(Box::new(Attach { runtime: Runtime::Lxc, name: name.value, login: true, options }));
        self.push(&visit.host, hop, visit.decided_by(name.origin.clone()), name.origin, false);
        self.steps.last_mut().into_iter().for_each(|step| step.user_named_by = variables.origin("container_user"));
        if visit.host.is_target {
            self.refuse_as(Refused::Result);
        }
        let via = via(&variables)?.or(visit.via).filter(|via| split_last(&via.value, '@').1 != host.name);
        let then_become = Some((Setting { value: "root".into(), origin: reason.clone() }, true));
        Ok(Visit { host, reason, then_become, guests: visit.guests, address: Some(address), via })
    }

    fn follow(&self, via: Setting) -> Result<Visit> {
        let (user, name) = split_last(&via.value, '@');
        if !self.inventory.contains(name)? {
            return Err(Error::unreachable(format!("{} names {name:?}, which is not in the inventory", via.origin)));
        }
        let mut visit = Visit::new(Host { name: name.into(), is_target: false }, via.origin.clone());
        visit.then_become = user.filter(|user| !user.ends_with(':')).map(|user| {
            (Setting { value: user.into(), origin: via.origin.clone() }, split_last(user, ':').1 == "root")
        });
        Ok(visit)
    }
}

struct OsaContainer {
    name: Setting,
    host: Host,
    reason: String,
    address: Setting,
}

/// `hopstack_via` wins even when it is empty, so that it can turn `mitogen_via` off.
fn via(variables: &Variables) -> Result<Option<Setting>> {
    let via = match variables.defined("hopstack_via", None)? {
        None => variables.defined("mitogen_via", None)?,
        via => via,
    };
    Ok(via.filter(|via| !["", "none", "false"].iter().any(|direct| via.value.eq_ignore_ascii_case(direct))))
}

/// A via is `[[method:]user@]host`.
fn split_last(text: &str, mark: char) -> (Option<&str>, &str) {
    text.rsplit_once(mark).map_or((None, text), |(first, last)| (Some(first).filter(|first| !first.is_empty()), last))
}

/// Up to 2.20, Ansible takes `smart` for `ssh`.
fn named(connection: &str) -> Option<Connection> {
    Connection::from_name(if connection == "smart" { "ssh" } else { connection })
}

fn setns_runtime(variables: &Variables) -> Result<Runtime> {
    let kind = variables.first(&["mitogen_kind"])?.map(|kind| kind.value.to_ascii_lowercase());
    Runtime::ALL.into_iter().find(|runtime| Some(runtime.name()) == kind.as_deref()).ok_or_else(|| {
        let found = kind.map_or("not set".into(), |kind| format!("{kind:?}"));
        let known = Runtime::ALL.map(Runtime::name).join(", ");
        Error::unreachable(format!("{} is {found}, and setns needs one of {known}", variables.origin("mitogen_kind")))
    })
}

fn tool(variables: &Variables, runtime: Runtime) -> Result<Option<String>> {
    let name = match runtime {
        Runtime::Lxc => "mitogen_lxc_attach_path".into(),
        Runtime::Lxd => "mitogen_lxc_path".into(),
        other => format!("mitogen_{}_path", other.name()),
    };
    Ok(variables.first(&["hopstack_runtime_path", &name])?.map(|tool| tool.value))
}
