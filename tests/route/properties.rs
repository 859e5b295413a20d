//! Random inventories, against a model that knows a site as a graph and nothing of variables.

use std::collections::BTreeSet;

use hopstack::route::{Hop, MAX_HOPS};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::table::Table;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Local,
    Ssh,
    Docker,
    Osa { on: usize },
}

#[derive(Clone, Copy, Debug)]
struct Machine {
    kind: Kind,
    via: Option<usize>,
}

fn sites() -> impl Strategy<Value = Vec<Machine>> {
    prop_oneof![1..6usize, 1..80usize].prop_flat_map(|size| {
        let osa = (0..size).prop_map(|on| Kind::Osa { on });
        let kind = prop_oneof![1 => Just(Kind::Local), 12 => Just(Kind::Ssh), 4 => Just(Kind::Docker), 8 => osa];
        let machine = (kind, prop::option::weighted(0.85, 0..size)).prop_map(|(kind, via)| Machine { kind, via });
        prop::collection::vec(machine, size)
    })
}

fn inventory(site: &[Machine]) -> Table {
    let row = |(number, machine): (usize, &Machine)| {
        let kind = match machine.kind {
            Kind::Local => "ansible_connection=local".into(),
            Kind::Ssh => String::new(),
            Kind::Docker => "ansible_connection=docker".into(),
            Kind::Osa { on } => format!("container_name=box physical_host=h{on}"),
        };
        let via = machine.via.map(|via| format!("mitogen_via=h{via}")).unwrap_or_default();
        format!("h{number} ansible_user=root {kind} {via}")
    };
    Table::new(&site.iter().enumerate().map(row).collect::<Vec<_>>().join(";"))
}

/// The hosts from the target outwards. Only a loop fills the whole budget, which exceeds the number of states.
fn model(site: &[Machine]) -> (Vec<String>, bool) {
    let budget = site.len() * (site.len() + 1) + 2;
    let step = |&(here, carried): &(usize, Option<usize>)| match site[here] {
        Machine { kind: Kind::Local, .. } => None,
        Machine { kind: Kind::Osa { on }, via } if on != here => Some((on, via.or(carried).filter(|via| *via != on))),
        Machine { kind: Kind::Docker, via } => Some((via.or(carried)?, None)),
        Machine { via, .. } => Some((carried.or(via)?, None)),
    };
    let path: Vec<_> = std::iter::successors(Some((0, None)), step).take(budget).collect();
    (path.iter().take(1000).map(|(host, _)| format!("h{host}")).collect(), path.len() == budget)
}

fn any_row() -> impl Strategy<Value = String> {
    let names = "ansible_connection ansible_host hopstack_via mitogen_via mitogen_kind mitogen_container_name \
        container_name container_user physical_host physical_host_addr physical_host_addrs";
    let values = r#"h0 h1 h2 h3 h1 h2 root@h0 app@h1 @ @h2 setns lxc docker local ssh é null true 7 [] "" {"h1":"h0"}"#;
    let words = |text: &'static str| select(text.split_whitespace().collect::<Vec<_>>());
    prop::collection::vec((words(names), words(values)), 0..7)
        .prop_map(|pairs| pairs.iter().map(|(name, value)| format!(" {name}={value}")).collect())
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn routes_and_loops_are_the_models(site in sites()) {
        let (table, (path, is_loop)) = (inventory(&site), model(&site));
        let ends_here = path.last().is_some_and(|last| site[last[1..].parse::<usize>().unwrap()].kind == Kind::Local);
        let hosts = &path[..path.len() - usize::from(ends_here)];
        match table.resolve("h0") {
            Ok(route) => {
                prop_assert!(!is_loop && route.len() <= MAX_HOPS);
                let hops = route.iter().rev().filter(|step| !matches!(step.hop, Hop::Become(_)));
                prop_assert_eq!(hops.map(|step| step.host.clone()).collect::<Vec<_>>(), hosts);
            }
            Err(error) if is_loop => {
                let message = error.to_string();
                let named = message.strip_prefix("the route is a loop: ").expect(&message);
                let named: Vec<_> = named.split_once('.').unwrap().0.split(" -> ").collect();
                prop_assert_eq!(&named[..], &path[..named.len()]);
                prop_assert!(named[..named.len() - 1].contains(named.last().unwrap()));
            }
            Err(error) => {
                prop_assert!(error.to_string().contains(&format!("the limit is 16: {}; change", path.join(" -> "))), "{}", error);
                // Each host adds its own hop, and at most one become.
                prop_assert!(hosts.len() * 2 > MAX_HOPS);
            }
        }
        prop_assert_eq!(table.read.into_inner(), BTreeSet::from_iter(path), "only hosts on the route are read");
    }

    #[test]
    fn any_inventory_ends_in_a_route_or_a_message(rows in prop::collection::vec(any_row(), 4)) {
        let rows: Vec<_> = rows.iter().enumerate().map(|(number, row)| format!("h{number}{row}")).collect();
        match Table::new(&rows.join(";")).resolve("h0") {
            Ok(route) => prop_assert!(route.len() <= MAX_HOPS && route.last().is_none_or(|step| step.host == "h0")),
            Err(error) => prop_assert!(error.to_string().contains(" of ") || error.to_string().contains("limit"), "{}", error),
        }
    }
}
