//! Every message is answered once and in order, whatever fails.

mod backlogs;
mod crashes;
mod endurance;
mod endurance_elsewhere;
mod filters;
mod interrupted_work;
mod leases;
mod locked_database;
mod mutes;
mod nodes;
mod ordering;
mod outages;
mod refused_sends;
mod restarts;
mod slow_hooks;
mod stores;
mod waiting_sends;

use crate::{
    prelude::*,
    support::workload::{Tables, answer_with, question},
};

/// Adds the default pace to `settings`, which a `World` otherwise turns off.
fn paced(mut settings: Value) -> Value {
    settings["oneBot"]["sendIntervalMs"] = 500.into();
    settings
}

/// The built-in mode at the default pace.
fn paced_and_silent() -> Value {
    paced(json!({ "mode": "SILENT" }))
}

/// A model that answers each question with the question's own words.
fn echo(request: &Value) -> Move {
    answer_with(request, question(request))
}

/// One of any number of members of `GROUP`.
fn member_number(world: &World, number: i64) -> Person<'_> {
    world.person(50_000 + number, GROUP)
}

fn tables(world: &World) -> Tables<'static> {
    Tables::Sqlite(world.home.path("data/vicky.db"))
}

/// Reads `GROUP` until each fragment has come once, in any order. Gives the messages' texts.
async fn hears_each(world: &World, fragments: &[impl AsRef<str>]) -> Vec<String> {
    let mut missing = Vec::from_iter(fragments.iter().map(AsRef::as_ref));
    let mut heard = Vec::new();
    while !missing.is_empty() {
        let Some(sent) = world.peer.next_sent().await else {
            let (lost, all) = (missing.len(), fragments.len());
            panic!("{lost} of {all} never came: {missing:?}. The log:\n{}", world.log().text());
        };
        assert_eq!(sent.chat, GROUP, "{sent:?}");
        missing.retain(|fragment| !sent.text.contains(fragment));
        heard.push(sent.text);
    }
    let all = heard.join("\n");
    for fragment in fragments.iter().map(AsRef::as_ref) {
        assert_eq!(all.matches(fragment).count(), 1, "{fragment:?} in {heard:?}");
    }
    heard
}

/// Waits until the bot has nothing left to do, and checks that it has sent nothing more.
async fn sends_nothing_more(world: &World) {
    assert_eq!(tables(world).drain().await, [""; 0], "the log:\n{}", world.log().text());
    let more = world.peer.unread();
    assert!(more.is_empty(), "{more:?}");
}

/// Kills the bot at `moment` of the send that follows `sends_before` others, and starts it again.
/// `cause` leads to those sends.
async fn kill_at_send(
    world: &mut World,
    sends_before: usize,
    moment: Moment,
    cause: impl FnOnce(&World),
) {
    let kill = world.bot.killer();
    world.peer.interrupt_send(sends_before, moment, |_| kill());
    cause(world);
    let connections = world.peer.state.lock().connections;
    world.bot.end().await;
    world.bot = Process::start(&mut world.home.command(&["run"]));
    world.peer.connection(connections + 1).await;
}
