//! The terminal beside a bot, on the same stored data.

use std::{process::Stdio, time::Duration};

use tokio::{io::AsyncWriteExt, process::ChildStdin};

use crate::prelude::*;

const GAME: (&str, &str) = (
    "scripts/game.js",
    "vicky.kv.incr('tops');
     let players = [];
     onLoad = async () => {
         await vicky.kv.set('score', 0);
         players = (await vicky.kv.get('players')) ?? [];
         console.log('onLoad ran');
     };
     onUnload = () => vicky.kv.incr('unloads');
     setInterval(() => console.log('tick'), 20);
     (async () => { for (;;) { await vicky.sleep(20); console.log('tick') } })();
     const command = (name, execute) => vicky.command({ name, execute });
     command('add', () => vicky.kv.incr('score'));
     command('join', (ctx, name) => (players.push(name), vicky.kv.set('players', players).then(() => 'joined', (e) => e.message)));
     command('wait', (ctx, text) => new Promise((done) => setTimeout(done, 300, text)));
     command('show', async () => (await vicky.kv.list('')).map(({ key, value }) => `${key}=${value}`).join(' '));",
);

struct Terminal {
    process: Process,
    keyboard: ChildStdin,
}

impl Terminal {
    fn open(home: &Home) -> Self {
        let (input, keyboard) = std::io::pipe().unwrap();
        let process = Process::start(home.command(&["chat"]).stdin(Stdio::from(input)));
        let keyboard = std::process::ChildStdin::from(std::os::fd::OwnedFd::from(keyboard));
        Self { process, keyboard: ChildStdin::from_std(keyboard).unwrap() }
    }

    /// Has a call that takes as long as fifteen ticks.
    async fn waits(&mut self, word: &str) {
        self.keyboard.write_all(format!("/wait {word}\n").as_bytes()).await.unwrap();
        self.process.log.shows(word).await;
    }

    fn ticks(&self) -> usize {
        self.process.log.text().matches("] tick").count()
    }

    async fn close(mut self) -> String {
        drop(self.keyboard);
        assert!(self.process.end().await.success());
        self.process.log.text()
    }
}

async fn assert_only_the_bot_runs_the_script(world: &World) {
    world.member().says("/add").hears("1").await.says("/join alice").hears("joined").await;
    let mut terminal = Terminal::open(&world.home);
    terminal.waits("waited").await;
    // What `/show` reads does not fill the list that `/join` writes back.
    terminal.keyboard.write_all(b"/show\n/join eve\n").await.unwrap();
    terminal.process.log.shows("is not replaced unread").await;
    let shown = terminal.close().await;
    assert!(shown.contains("onLoad is not run"), "{shown}");
    assert!(!shown.contains("] tick") && !shown.contains("onLoad ran"), "{shown}");

    assert_eq!(world.home.does("ask /add").await, "2\n");
    let refusal = world.home.does("ask /join bob").await;
    assert!(refusal.contains("`players` is not replaced unread"), "{refusal}");
    world.home.run(&["mcp"]).await;
    world.member().says("/show").hears("players=alice score=2 tops=1").await;
}

async fn assert_a_terminal_gives_way_to_a_later_bot(world: &mut World) {
    world.bot.signal(Signal::TERM);
    world.bot.end().await;
    let mut terminal = Terminal::open(&world.home);
    terminal.process.log.has("onLoad ran").await;
    terminal.process.log.has("] tick").await;
    // A second terminal gives way to the first.
    assert_eq!(world.home.does("ask /show").await, "players=alice score=0 tops=2 unloads=1\n");

    world.bot = Process::start(&mut world.home.command(&["run"]));
    world.log().shows("onLoad ran").await;
    terminal.waits("first").await;
    // The log and the answers come by different pipes.
    tokio::time::sleep(Duration::from_millis(100)).await;
    let ticks = terminal.ticks();
    terminal.waits("second").await;
    assert_eq!(terminal.ticks(), ticks);
    terminal.close().await;
    world.peer.connection(2).await;
    world.member().says("/show").hears("players=alice score=0 tops=3 unloads=1").await;
}

#[tokio::test]
async fn beside_a_bot_the_terminal_runs_no_timer_and_no_on_load() {
    let mut world = World::start(json!({}), &[GAME]).await;
    assert_only_the_bot_runs_the_script(&world).await;
    assert_a_terminal_gives_way_to_a_later_bot(&mut world).await;
}

#[tokio::test]
async fn the_terminal_starts_without_a_mode_that_on_load_defines() {
    let script = "onLoad = () => vicky.mode({ name: 'poet', instructions: 'Rhyme.' });
        vicky.command({ name: 'ping', execute: () => 'pong' })";
    let world = World::start(json!({ "mode": "poet" }), &[("scripts/a.js", script)]).await;
    world.member().says("/ping").hears("pong").await;
    assert_eq!(world.home.does("ask /ping").await, "pong\n");
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn beside_a_node_the_terminal_runs_no_timer_and_no_on_load() {
    let database = Database::start().await;
    let mut world = World::start(json!({ "database": database.url }), &[GAME]).await;
    assert_only_the_bot_runs_the_script(&world).await;
    assert_a_terminal_gives_way_to_a_later_bot(&mut world).await;
}
