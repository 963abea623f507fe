//! Under a steady load of every kind of message, kills and outages lose nothing and double nothing.

use std::time::{Duration, Instant};

use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use super::{paced, tables};
use crate::{
    prelude::*,
    support::{
        PATIENCE,
        workload::{Request, SCRIPT, Tables, Workload, habit},
    },
};

const FIRST_GROUP: i64 = 1000;
pub(super) const REQUESTS_PER_KILL: usize = 3;
/// One kill in this many is aimed at a send.
pub(super) const KILLS_PER_AIMED_KILL: u64 = 4;

pub(super) fn number_from_environment(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |value| value.parse().expect(variable))
}

fn settings_for(workload: &Workload) -> Value {
    let mut settings = paced(workload.settings());
    settings["oneBot"]["groupWhitelist"] = json!(["*"]);
    settings
}

/// Posts a workload on QQ.
struct Traffic {
    workload: Workload,
    peer: Peer,
    events: Vec<Value>,
}

impl Traffic {
    fn new(workload: Workload, world: &World) -> Self {
        world.model.always(habit);
        Self { workload, peer: world.peer.clone(), events: Vec::new() }
    }

    async fn on_sqlite(mode: &'static str) -> (Self, World) {
        let workload = Workload::new(mode);
        let world = World::start(settings_for(&workload), &[SCRIPT]).await;
        (Self::new(workload, &world), world)
    }

    fn post(&mut self, requests: usize) {
        let mut post = |request: Request| {
            let group = FIRST_GROUP + request.chat as i64;
            if !self.peer.state.lock().qq.groups.contains(&group) {
                self.peer.state.lock().qq.groups.push(group);
            }
            let mention = request.mentions_bot.then(|| at(BOT));
            let message = mention.into_iter().chain([text(&request.text)]).collect();
            let user = MEMBER + request.person as i64;
            let event = self.peer.message_event(Chat::Group(group), user, message);
            self.peer.emit(&event);
            let id = event["message_id"].to_string();
            self.events.push(event);
            id
        };
        for _ in 0..requests {
            self.workload.post_next(&mut post);
        }
    }

    /// Delivers about half of the latest events again. The bot may or may not have stored them.
    fn redeliver(&self, latest: usize) {
        let start = self.events.len().saturating_sub(latest);
        for event in self.events[start..].iter().filter(|_| fastrand::bool()) {
            self.peer.emit(event);
        }
    }

    /// Lets the bot finish, prints the counts, and checks them.
    async fn settle(self, title: &str, tables: &Tables<'_>) {
        let mut received = Vec::new();
        // An empty inbox proves nothing until the bot has read the last events.
        self.peer.post(GROUP, ADMIN, json!([text("/reminders")]));
        while let Some(sent) = self.peer.next_sent().await.filter(|sent| sent.chat != GROUP) {
            received.push(sent);
        }
        let unfinished = tables.drain().await;
        received.extend(self.peer.unread());
        let received = Vec::from_iter(received.into_iter().map(|sent| match sent.chat {
            Chat::Group(group @ FIRST_GROUP..) => ((group - FIRST_GROUP) as usize, sent.text),
            _ => panic!("no request came from there: {sent:?}"),
        }));
        let tally = self.workload.tally(tables, &received).await;
        tally.print(title);
        for chat in &tally.faulty_chats {
            tables.print_rows_of(&format!("group:{}", FIRST_GROUP + *chat as i64)).await;
        }
        assert_eq!(unfinished, [""; 0], "the bot has not finished these");
        tally.assert_exactly_once();
        let unsent = "SELECT state || ': ' || conversation FROM outbox WHERE state <> 'sent'";
        assert_eq!(tables.rows(unsent).await, [""; 0]);
    }
}

/// A process that is killed and started again.
struct Target<'a> {
    process: &'a mut Process,
    home: &'a Home,
    /// The number of its connection to the peer.
    connection: usize,
}

impl<'a> Target<'a> {
    fn new(process: &'a mut Process, home: &'a Home) -> Self {
        Self { process, home, connection: 0 }
    }

    async fn restart(&mut self, peer: &Peer) {
        self.process.signal(Signal::KILL);
        let status = self.process.end().await;
        let log = self.process.log.text();
        assert!(status.code().is_none() && !log.contains("panicked"), "{status}:\n{log}");
        self.connection = peer.state.lock().connections + 1;
        *self.process = Process::start(&mut self.home.command(&["run"]));
        peer.connection(self.connection).await;
    }
}

/// Kills the process that makes one of the next sends, at `moment` of it. Gives that one's index.
async fn kill_a_sender(traffic: &mut Traffic, targets: &[Target<'_>], moment: Moment) -> usize {
    let mut killers = Vec::from_iter(targets.iter().map(|it| (it.connection, it.process.killer())));
    let (report, mut killed) = oneshot::channel();
    traffic.post(REQUESTS_PER_KILL);
    traffic.peer.interrupt_send(fastrand::usize(..3), moment, move |connection| {
        // A process that has dialled again by itself is not known by its connection.
        let index = killers.iter().position(|(known, _)| *known == connection).unwrap_or(0);
        let (_, kill) = killers.swap_remove(index);
        kill();
        report.send(index).ok();
    });
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Ok(index) = timeout(Duration::from_secs(1), &mut killed).await {
            return index.unwrap();
        }
        assert!(Instant::now() < deadline, "nothing is sent:\n{}", targets[0].process.log.text());
        if let Ok(index) = killed.try_recv() {
            return index;
        }
        traffic.post(1);
    }
}

/// No kill waits for the work that the earlier ones have left, unless a turn is near its limit of
/// restarts. Gives the title for the counts.
async fn kill_under_load(
    traffic: &mut Traffic,
    tables: &Tables<'_>,
    targets: &mut [Target<'_>],
    kills: u64,
    longest_pause: Duration,
) -> String {
    // Starting the processes one by one shows which connection is whose.
    for target in &mut *targets {
        target.restart(&traffic.peer).await;
    }
    for kill in 1..=kills {
        tables.let_last_attempts_finish().await;
        let index = if kill % KILLS_PER_AIMED_KILL == 0 {
            let moments = [Moment::BeforeDelivery, Moment::AfterDelivery];
            let moment = moments[(kill / KILLS_PER_AIMED_KILL % 2) as usize];
            kill_a_sender(traffic, targets, moment).await
        } else {
            for _ in 0..REQUESTS_PER_KILL {
                traffic.post(1);
                sleep(longest_pause.mul_f64(fastrand::f64())).await;
            }
            fastrand::usize(..targets.len())
        };
        targets[index].restart(&traffic.peer).await;
        traffic.redeliver(2 * REQUESTS_PER_KILL);
    }
    format!("{kills} kills, {} of them aimed at a send", kills / KILLS_PER_AIMED_KILL)
}

/// `VICKY_KILLS` sets another number of kills.
async fn outlasts_two_hundred_kills(mode: &'static str) {
    let kills = number_from_environment("VICKY_KILLS", 200);
    let (mut traffic, mut world) = Traffic::on_sqlite(mode).await;
    let (tables, pause) = (tables(&world), Duration::from_millis(120));
    let targets = &mut [Target::new(&mut world.bot, &world.home)];
    let kills = kill_under_load(&mut traffic, &tables, targets, kills, pause).await;
    traffic.settle(&format!("{mode}, {kills}"), &tables).await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn two_hundred_kills_lose_and_double_nothing_in_silent() {
    outlasts_two_hundred_kills("SILENT").await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn two_hundred_kills_lose_and_double_nothing_in_verbose() {
    outlasts_two_hundred_kills("VERBOSE").await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn two_hundred_kills_lose_and_double_nothing_in_chat() {
    outlasts_two_hundred_kills("CHAT").await;
}

/// `VICKY_KILLS` sets the number of kills.
#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn kills_among_three_nodes_lose_and_double_nothing() {
    let workload = Workload::new("SILENT");
    let mut cluster = Cluster::start(3, settings_for(&workload), &[SCRIPT]).await;
    let mut traffic = Traffic::new(workload, &cluster.world);
    let mut targets = vec![Target::new(&mut cluster.world.bot, &cluster.world.home)];
    targets
        .extend(cluster.others.iter_mut().map(|node| Target::new(&mut node.process, &node.home)));
    let kills = number_from_environment("VICKY_KILLS", 32);
    let (tables, pause) = (Tables::Postgres(&cluster.database), Duration::from_millis(400));
    let kills = kill_under_load(&mut traffic, &tables, &mut targets, kills, pause).await;
    traffic.settle(&format!("Three nodes, {kills}"), &tables).await;
}

/// QQ is away for the first half of the outage, and logged out for the second.
/// `VICKY_OUTAGE_SECONDS` sets the length of both together.
#[tokio::test]
#[ignore = "takes a minute, or as long as VICKY_OUTAGE_SECONDS says"]
async fn an_outage_of_qq_loses_and_doubles_nothing() {
    let seconds = number_from_environment("VICKY_OUTAGE_SECONDS", 20);
    let half = Duration::from_secs(seconds) / 2;
    let (mut traffic, world) = Traffic::on_sqlite("SILENT").await;
    let peer = world.peer.clone();
    world
        .peer
        .interrupt_send(20, Moment::AfterDelivery, move |_| peer.state.lock().refuses_all = true);
    traffic.post(80);
    eventually(|| "the end of the link".into(), || world.peer.state.lock().refuses_all).await;
    sleep(half).await;

    world.peer.log_out();
    world.peer.accept_connections_again().await;
    sleep(half).await;
    let waiting = "SELECT conversation FROM outbox WHERE state = 'queued'";
    assert!(!tables(&world).rows(waiting).await.is_empty(), "nothing waits for the outage's end");

    world.peer.log_in();
    traffic.redeliver(usize::MAX);
    traffic.post(20);
    traffic.settle(&format!("An outage of {seconds} s"), &tables(&world)).await;
}
