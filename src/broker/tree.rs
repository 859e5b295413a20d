//! The live hops, shared by every worker. Each is dialled once, by whoever needs it first.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tracing::{info, warn};

use crate::error::Error;
use crate::hop::{Failure, Interpreter, Node, Origin, Way};
use crate::lock;
use crate::route::Hop;
use crate::wire::Link;
use crate::wire::message::Stale;

/// How one place leads to the next.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Edge {
    /// The controller, for the workers that have this state.
    Origin(Origin),
    Hop(Hop),
    /// The agent that relays for a hop, and runs its commands.
    Relay,
    Interpreter(Interpreter),
    /// A fork of an agent, for the modules that import this package.
    ForkedAgent(&'static str),
}

impl Edge {
    /// For the log. An origin and an interpreter hold variables, and an interpreter a command.
    fn name(&self) -> String {
        match self {
            Self::Origin(_) => "origin".into(),
            Self::Hop(hop) => hop.to_string(),
            Self::Relay => "relay".into(),
            Self::Interpreter(_) => "interpreter".into(),
            Self::ForkedAgent(package) => format!("agent with {package}"),
        }
    }
}

/// A node and all that was reached through it. Retiring a place only takes it out of the tree:
/// requests that are running hold their own nodes, and finish there.
pub struct Place {
    pub node: Arc<Node>,
    pub notes: Mutex<Notes>,
    /// When a new login was last seen to be like this one. It is held while that is tried.
    pub verified: tokio::sync::Mutex<Instant>,
    children: Mutex<HashMap<Edge, Arc<Slot>>>,
}

/// What has been learnt about a place.
#[derive(Default)]
pub struct Notes {
    pub forwarding_forbidden: bool,
    /// Where a temporary directory has been made at once, so that the next is likely to be.
    pub writable: HashSet<String>,
    /// The interpreters that are wrappers, and so have to run for each task.
    pub wrappers: HashSet<Vec<u8>>,
    /// Whether each shell was like `/bin/sh`, and when.
    pub shells: HashMap<Vec<u8>, (bool, Instant)>,
    /// The third-party modules that each payload imported.
    pub libraries: HashMap<Arc<str>, Arc<[String]>>,
}

struct Slot {
    /// Held while dialling. It keeps the last failure for those who waited for that dial.
    dialling: tokio::sync::Mutex<Option<(Instant, Failure)>>,
    place: Mutex<Option<Arc<Place>>>,
    used: Mutex<Instant>,
    idle_timeout: Mutex<Duration>,
}

impl Slot {
    fn evict(&self, reason: &'static str) -> Option<Arc<Place>> {
        lock(&self.place).take().inspect(|place| info!(hop = place.node.label, node = place.node.id, reason, "evicted"))
    }
}

/// Keeps a place from being evicted.
pub struct Lease(Arc<Slot>);

pub struct Leases {
    pub held: Vec<Lease>,
    /// How long each place stays once it is no longer leased.
    pub idle_timeout: Duration,
}

/// A place in the tree that others may ask to leave.
#[derive(Clone)]
pub struct Resident(Weak<Slot>);

impl PartialEq for Resident {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Resident {
    pub fn is_there(&self) -> bool {
        self.0.strong_count() > 0
    }

    /// Takes the place out of the tree, if no request holds it.
    pub fn evict_if(&self, matches: impl Fn(&Node) -> bool) -> Option<Arc<Place>> {
        // The tree and this function hold one reference each.
        let slot = self.0.upgrade().filter(|slot| Arc::strong_count(slot) == 2)?;
        let place = lock(&slot.place).clone()?;
        let is_over = lock(&slot.used).elapsed() >= place.node.persistence();
        if is_over && matches(&place.node) { slot.evict("it is in a task's way") } else { None }
    }
}

impl Leases {
    /// The place that was reached last.
    pub fn last(&self) -> Resident {
        Resident(self.held.last().map_or_else(Weak::new, |lease| Arc::downgrade(&lease.0)))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        *lock(&self.0.used) = Instant::now();
    }
}

impl Place {
    pub fn new(node: Arc<Node>) -> Arc<Self> {
        Arc::new(Self { verified: node.born.into(), node, notes: Mutex::default(), children: Mutex::default() })
    }

    /// The place along `edge` as it is now, usable or not.
    pub fn child(&self, edge: &Edge) -> Option<Arc<Place>> {
        lock(&self.children).get(edge).and_then(|slot| lock(&slot.place).clone())
    }

    /// The place along `edge`, dialled if there is no usable one.
    pub async fn reach(
        &self,
        edge: &Edge,
        leases: &mut Leases,
        dial: impl Future<Output = Result<Arc<Node>, Failure>>,
    ) -> Result<Arc<Place>, Failure> {
        let arrived = Instant::now();
        let new_slot = || Slot {
            dialling: Default::default(),
            place: Mutex::default(),
            used: Mutex::new(arrived),
            idle_timeout: Mutex::default(),
        };
        let slot = lock(&self.children).entry(edge.clone()).or_insert_with(|| Arc::new(new_slot())).clone();
        *lock(&slot.idle_timeout) = leases.idle_timeout;
        // The tree and this function hold one reference each.
        let idle = if Arc::strong_count(&slot) == 2 { lock(&slot.used).elapsed() } else { Duration::ZERO };
        leases.held.push(Lease(slot.clone()));

        let mut last_failure = slot.dialling.lock().await;
        let tolerated = (*edge == Edge::Relay).then_some(Stale::Interpreter);
        // `ssh` would log in anew, and so get the account's present groups.
        let has_expired = |time: Duration| !time.is_zero() && idle > time;
        let held = lock(&slot.place).clone().filter(|place| !has_expired(place.node.persistence()));
        if let Some(place) = held.filter(|place| place.node.is_usable(tolerated) && !place.has_gone_quiet()) {
            return Ok(place);
        }
        if let Some((_, failure)) = last_failure.as_ref().filter(|(when, _)| *when > arrived) {
            info!(from = self.node.label, to = edge.name(), "the dial that it waited for has failed");
            return Err(failure.clone());
        }
        lock(&slot.place).take();
        let began = Instant::now();
        info!(from = self.node.label, to = edge.name(), "dialling");
        let node = dial.await.inspect_err(|failure| {
            let Error { cause, places, .. } = &failure.error;
            warn!(from = self.node.label, to = edge.name(), ?cause, at = ?places, elapsed = ?began.elapsed(), "dial failed");
            *last_failure = Some((Instant::now(), failure.clone()));
        })?;
        info!(hop = node.label, node = node.id, elapsed = ?began.elapsed(), "dialled");
        let place = Place::new(node);
        *lock(&slot.place) = Some(place.clone());
        Ok(place)
    }

    /// An SSH connection has no heartbeat of its own. The agents behind it show whether it still carries anything.
    fn has_gone_quiet(&self) -> bool {
        matches!(self.node.way, Way::Ssh(_)) && !self.leads_to(Link::is_answering) && self.leads_to(Link::fell_silent)
    }

    pub fn leads_to(&self, test: fn(&Link) -> bool) -> bool {
        self.node.link().is_some_and(|link| test(link)) || self.places().iter().any(|place| place.leads_to(test))
    }

    pub fn retire(&self, matches: impl Fn(&Edge) -> bool) {
        for (_, slot) in lock(&self.children).extract_if(|edge, _| matches(edge)) {
            if let Some(place) = &*lock(&slot.place) {
                info!(hop = place.node.label, node = place.node.id, reason = "a reset", "retired");
            }
        }
    }

    /// Ends its agent and those beneath it, the innermost first, and waits until they have gone.
    pub async fn end(&self) {
        for place in self.places() {
            Box::pin(place.end()).await;
        }
        if let Some(link) = self.node.link() {
            link.end().await;
        }
    }

    pub fn evict_idle(&self) {
        let has_expired = |slot: &Slot| {
            let kept = lock(&slot.place).as_ref().map(|place| place.node.persistence()).filter(|time| !time.is_zero());
            lock(&slot.used).elapsed() >= kept.unwrap_or(Duration::MAX).min(*lock(&slot.idle_timeout))
        };
        for (_, slot) in lock(&self.children).extract_if(|_, slot| Arc::strong_count(slot) == 1 && has_expired(slot)) {
            slot.evict("it is idle");
        }
        self.places().iter().for_each(|place| place.evict_idle());
    }

    /// Each `environment` may need an interpreter of its own, so only the last few idle ones are kept.
    pub fn trim_interpreters(&self) {
        const KEPT: usize = 8;
        let mut children = lock(&self.children);
        let is_idle = |edge: &Edge, slot: &Arc<Slot>| {
            matches!(edge, Edge::Interpreter(_) | Edge::Origin(_)) && Arc::strong_count(slot) == 1
        };
        let mut used: Vec<_> =
            children.iter().filter(|(edge, slot)| is_idle(edge, slot)).map(|(_, slot)| *lock(&slot.used)).collect();
        used.sort_by_key(|used| std::cmp::Reverse(*used));
        if let Some(too_old) = used.get(KEPT) {
            for (_, slot) in children.extract_if(|edge, slot| is_idle(edge, slot) && *lock(&slot.used) <= *too_old) {
                slot.evict("there are too many interpreters");
            }
        }
    }

    /// Evicts the idle hops that were used longest ago, until at most `limit` hold the broker's descriptors.
    pub fn make_room(&self, limit: usize) {
        let mut slots = Vec::new();
        self.logins(&mut slots);
        let excess = slots.len().saturating_sub(limit);
        // The tree and this list hold one reference each.
        slots.retain(|slot| Arc::strong_count(slot) == 2);
        slots.sort_by_key(|slot| *lock(&slot.used));
        slots.iter().take(excess).for_each(|slot| drop(slot.evict("there are too many logins")));
    }

    fn logins(&self, found: &mut Vec<Arc<Slot>>) {
        for (edge, slot) in lock(&self.children).iter() {
            let Some(place) = lock(&slot.place).clone() else { continue };
            if matches!(self.node.way, Way::Local(Some(_))) || matches!(edge, Edge::Hop(Hop::Ssh(_))) {
                found.push(slot.clone());
            }
            place.logins(found);
        }
    }

    pub fn places(&self) -> Vec<Arc<Place>> {
        lock(&self.children).values().filter_map(|slot| lock(&slot.place).clone()).collect()
    }

    pub fn find(self: &Arc<Self>, id: u64) -> Option<Arc<Node>> {
        if self.node.id == id {
            return Some(self.node.clone());
        }
        self.places().iter().find_map(|place| place.find(id))
    }
}
