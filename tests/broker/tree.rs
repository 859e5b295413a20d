//! The tree of live hops: one dial for all, leases and eviction.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hopstack::broker::tree::{Edge, Leases, Place};
use hopstack::error::Error;
use hopstack::hop::{Failure, Node, Way};
use hopstack::route::Hop;
use hopstack::ssh::Login;

const LONG: Duration = Duration::from_secs(3600);

fn root() -> Arc<Place> {
    crate::log::start();
    Place::new(Node::controller(None))
}

fn edge(host: &str) -> Edge {
    Edge::Hop(Hop::Ssh(Box::new(Login { host: host.into(), ..Login::default() })))
}

fn leases(idle_timeout: Duration) -> Leases {
    Leases { held: Vec::new(), idle_timeout }
}

/// The id of the node that was reached. The dial yields, so that others can arrive meanwhile.
async fn dial(root: &Place, host: &str, leases: &mut Leases, failure: Option<&str>) -> Result<u64, String> {
    let dial = async {
        tokio::task::yield_now().await;
        match failure {
            Some(text) => Err(Failure::from(Error::unreachable(text))),
            None => Ok(Node::new(Way::Shell(hopstack::hop::Lack::Python), host.into(), None, None, Instant::now())),
        }
    };
    let place = root.reach(&edge(host), leases, dial).await;
    place.map(|place| place.node.id).map_err(|failure| failure.error.to_string())
}

async fn reach(root: &Place, host: &str, leases: &mut Leases) -> u64 {
    dial(root, host, leases, None).await.unwrap()
}

#[tokio::test]
async fn equal_hops_share_a_dial_until_it_is_retired() {
    let (root, [mut a, mut b, mut c]) = (root(), [LONG; 3].map(leases));
    let (first, same, other) =
        tokio::join!(reach(&root, "a", &mut a), reach(&root, "a", &mut b), reach(&root, "b", &mut c));
    assert!(first == same && first != other);

    root.child(&edge("a")).unwrap().node.retire("a test");
    let second = reach(&root, "a", &mut a).await;
    root.retire(|found| *found == edge("a"));
    let third = reach(&root, "a", &mut a).await;
    assert!(first != second && second != third);
    assert_eq!(reach(&root, "b", &mut c).await, other);
}

#[tokio::test]
async fn a_failure_is_shared_by_those_who_waited_and_by_no_one_later() {
    let (root, [mut a, mut b]) = (root(), [LONG; 2].map(leases));
    let both = tokio::join!(dial(&root, "a", &mut a, Some("down")), dial(&root, "a", &mut b, None));
    assert_eq!(both, (Err("down".into()), Err("down".into())));
    assert!(dial(&root, "a", &mut b, None).await.is_ok());
}

#[tokio::test]
async fn a_waiter_dials_for_itself_when_the_first_has_left() {
    let (root, [mut a, mut b], edge) = (root(), [LONG; 2].map(leases), edge("a"));
    let leaving = async {
        tokio::select! {
            biased;
            _ = root.reach(&edge, &mut a, std::future::pending()) => unreachable!(),
            () = tokio::task::yield_now() => {}
        }
    };
    let ((), reached) = tokio::join!(leaving, crate::agent::soon(reach(&root, "a", &mut b)));
    assert_eq!(root.child(&edge).unwrap().node.id, reached);
}

#[tokio::test]
async fn a_hop_is_evicted_once_it_has_no_lease_and_its_time_is_up() {
    let (root, mut held) = (root(), leases(Duration::ZERO));
    reach(&root, "leased", &mut held).await;
    reach(&root, "recent", &mut leases(LONG)).await;
    root.evict_idle();
    assert_eq!(root.places().len(), 2);

    let resident = held.last();
    assert!(resident.evict_if(|_| true).is_none());
    drop(held);
    root.evict_idle();
    assert!(!resident.is_there() && root.child(&edge("recent")).is_some());
}

#[tokio::test]
async fn room_is_made_by_the_idle_logins_that_were_used_longest_ago() {
    let (root, mut held) = (root(), leases(LONG));
    reach(&root, "leased", &mut held).await;
    for host in ["again", "old", "new", "again"] {
        reach(&root, host, &mut leases(LONG)).await;
    }
    let present = || ["leased", "old", "new", "again"].map(|host| root.child(&edge(host)).is_some());
    root.make_room(3);
    assert_eq!(present(), [true, false, true, true]);
    root.make_room(0);
    assert_eq!(present(), [true, false, false, false]);
}
