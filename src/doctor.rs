//! Draws the hosts that `hopstack doctor` examined as one tree, in which a shared hop appears once.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::text::{Text, text};

/// `_cli/findings.py` describes the fields.
#[derive(Deserialize)]
pub struct Host {
    name: Text,
    status: Status,
    reason: Option<Text>,
    hops: Vec<Hop>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Fast,
    Slow,
    Failed,
    Unreachable,
    #[serde(rename = "left alone")]
    LeftAlone,
}

#[derive(Deserialize)]
struct Hop {
    host: Text,
    text: Text,
    reached: Option<bool>,
    transport: Option<Text>,
    python: Option<Text>,
    connect_seconds: Option<f64>,
    round_trip_seconds: Option<f64>,
}

/// Its plain text, and then the verdict of each host that ends there, with Ansible's name for its colour.
pub type Line = (Text, Vec<(Text, &'static str)>);

#[derive(Default)]
struct Node<'a> {
    /// This hop, as each host that passes through it saw it.
    views: Vec<&'a Hop>,
    ends: Vec<&'a Host>,
    children: IndexMap<Text, Node<'a>>,
}

pub fn tree(hosts: &[Host]) -> Vec<Line> {
    let mut root = Node::default();
    for host in hosts {
        let mut node = &mut root;
        for hop in &host.hops {
            node = node.children.entry(text!(hop.host, " (", hop.text, ")")).or_default();
            node.views.push(hop);
        }
        if host.hops.is_empty() {
            node = node.children.entry(host.name.clone()).or_default();
        }
        node.ends.push(host);
    }
    let mut lines = vec![("controller".into(), Vec::new())];
    branches(&root, "", &mut lines);
    lines
}

fn branches(parent: &Node, indent: &str, lines: &mut Vec<Line>) {
    for (position, (label, node)) in parent.children.iter().enumerate() {
        let (branch, below) =
            if position + 1 == parent.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        let measures = Text::join(&measures(&node.views), ", ");
        let gap = if measures.is_empty() { "" } else { "  " };
        lines.push((text!(indent, branch, label, gap, measures), node.ends.iter().copied().map(verdict).collect()));
        branches(node, &format!("{indent}{below}"), lines);
    }
}

fn measures(views: &[&Hop]) -> Vec<Text> {
    // The host that came first waited for the whole of the dialling.
    let wait = |hop: &Hop| hop.connect_seconds.unwrap_or_default();
    let Some(hop) = views.iter().min_by(|one, other| wait(other).total_cmp(&wait(one))) else { return Vec::new() };
    let Some(seconds) = hop.connect_seconds else {
        return Vec::from_iter(hop.reached.map(|reached| if reached { "forwards only" } else { "fails here" }.into()));
    };
    let known = |name: &Option<Text>| name.clone().filter(|name| !name.is_empty());
    let trip = views.iter().filter_map(|view| view.round_trip_seconds).reduce(f64::min);
    let measures = [
        known(&hop.transport),
        known(&hop.python).or_else(|| Some("no Python".into())),
        Some(text!(format!("connect {:.0} ms", seconds * 1000.0))),
        trip.map(|seconds| text!(format!("round trip {:.1} ms", seconds * 1000.0))),
    ];
    measures.into_iter().flatten().collect()
}

fn verdict(host: &Host) -> (Text, &'static str) {
    let reason = host.reason.clone().unwrap_or_else(|| "None".into());
    match host.status {
        Status::Fast => ("[fast path]".into(), "green"),
        Status::Slow => (text!("[slow path: ", reason, "]"), "yellow"),
        Status::Failed => ("[failed]".into(), "red"),
        Status::Unreachable => ("[unreachable]".into(), "red"),
        Status::LeftAlone => (text!("[", reason, "]"), "cyan"),
    }
}
