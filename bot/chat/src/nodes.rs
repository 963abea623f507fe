//! Chooses the node that sends to a chat and takes its chatter, without asking the database.
//!
//! All nodes work that out alike from the list of nodes, by rendezvous hashing. So when a node comes
//! or goes, only its own share moves.

use vicky_core::{Agent, ConversationId, coordination::NodeId, text::fingerprint};

use crate::ids::Ids;

/// The node for `subject`, among those with a route that fits.
fn chosen(agent: &Agent, subject: &str, fits: impl Fn(&str) -> bool) -> Option<NodeId> {
    let (members, _) = agent.cluster()?.members();
    let able = members.iter().filter(|member| member.routes.iter().any(|route| fits(route)));
    let rank = |node: &NodeId| {
        fastrand::Rng::with_seed(fingerprint(&[subject, &node.to_string()])).u64(..)
    };
    able.map(|member| member.node).max_by_key(rank)
}

/// The node that sends to a chat and takes its chatter. Gives none if this process is alone, or if
/// no node has the account. An empty account stands for any.
pub(crate) fn node_for(
    agent: &Agent,
    ids: &Ids,
    chat: &ConversationId,
    account: &str,
) -> Option<NodeId> {
    agent.cluster()?;
    let has_account =
        |route: &str| ids.account_in(route).is_some_and(|id| account.is_empty() || id == account);
    chosen(agent, &chat.to_string(), has_account)
}

/// Whether the other nodes cannot have taken this one for dead.
pub(crate) fn is_surely_alive(agent: &Agent) -> bool {
    agent.cluster().is_none_or(|cluster| cluster.members().1)
}

/// Whether this node is the [one for a chat](node_for).
pub(crate) fn is_responsible(
    agent: &Agent,
    ids: &Ids,
    chat: &ConversationId,
    account: &str,
) -> bool {
    // Only the node whose console has posted a message in the test group hears it.
    ids.is_test()
        || is_surely_alive(agent)
            && node_for(agent, ids, chat, account).is_none_or(|node| node == agent.node())
}

/// Whether some node has an account of this platform for which `fits` holds.
pub(crate) fn has_account(agent: &Agent, ids: &Ids, fits: impl Fn(&str) -> bool) -> bool {
    agent.cluster().is_some_and(|cluster| {
        let (members, _) = cluster.members();
        let mut routes = members.iter().flat_map(|member| &member.routes);
        routes.any(|route| ids.account_in(route).is_some_and(&fits))
    })
}

/// The route with which a node offers to run an adapter that allows only one connection.
pub(crate) fn offer_to_connect(ids: &Ids) -> String {
    format!("connect {}", ids.platform)
}

/// Whether this node is the one that runs such an adapter.
pub(crate) fn may_connect(agent: &Agent, ids: &Ids) -> bool {
    let offer = offer_to_connect(ids);
    is_surely_alive(agent) && chosen(agent, &offer, |route| route == offer) == Some(agent.node())
}
