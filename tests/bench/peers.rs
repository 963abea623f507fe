//! Vicky beside Koishi, NoneBot2 and AstrBot, under the same workloads.

use std::{
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use tokio::{process::Command, time::sleep};

use crate::{
    RUNS,
    support::{
        free_port, meter,
        model::{KEY, Model},
        peer::{BOT, Peer, TOKEN},
        program::{Home, Process, repository},
        world::World,
    },
    workloads::{self, chatter, commands, cpu_ms_each, ping, turns},
};

/// The factors by which Vicky must and should be below Koishi.
type Factors = Option<(f64, f64)>;

/// Each with its unit.
const MEASURES: [(&str, &str, Factors); 8] = [
    ("Start to first reply", "ms", Some((4.0, 10.0))),
    ("Private memory idle", "MB", Some((3.0, 4.0))),
    ("RSS idle", "MB", None),
    ("CPU per chatter message", "ms", Some((20.0, 40.0))),
    ("CPU per command", "ms", Some((10.0, 30.0))),
    ("CPU per turn", "ms", Some((4.0, 10.0))),
    ("Private memory after the run", "MB", Some((3.0, 4.0))),
    ("RSS after the run", "MB", None),
];
const BOTS: [&str; 4] = ["Vicky", "Koishi", "NoneBot2", "AstrBot"];

async fn start(bot: &str, folder: &Path) -> World {
    let (program, script) = match bot {
        "Vicky" => return workloads::started().await,
        "Koishi" => ("node".into(), "koishi_bot.js"),
        "NoneBot2" => (folder.join("nonebot/bin/python"), "nonebot_bot.py"),
        _ => (folder.join("astrbot/bin/python"), "astrbot_bot.py"),
    };
    let (peer, model, home) = (Peer::start().await, Model::start().await, Home::new());
    model.always(workloads::model);
    model.be_lenient();
    // AstrBot asks for the name of each member that is mentioned.
    peer.state.lock().qq.groups.extend(2000..2200);
    // AstrBot only listens.
    let port = free_port();
    let link =
        if bot == "AstrBot" { format!("ws://127.0.0.1:{port}/ws") } else { peer.url.clone() };
    let mut command = Command::new(program);
    command.arg(repository().join("tests/peers").join(script)).args([
        &link,
        TOKEN,
        &model.url,
        KEY,
        &BOT.to_string(),
    ]);
    command
        .env_clear()
        .envs(std::env::var("PATH").map(|it| ("PATH", it)))
        .env("NODE_PATH", folder.join("node_modules"));
    command
        .current_dir(home.save("empty", "").path(""))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let world = World { bot: Process::start(command.kill_on_drop(true)), home, peer, model };
    if bot == "AstrBot" {
        let began = Instant::now();
        while tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_err() {
            assert!(began.elapsed().as_secs() < 120, "{}", world.log().text());
            sleep(Duration::from_millis(10)).await;
        }
        let headers = [
            ("x-self-id", &*BOT.to_string()),
            ("x-client-role", "Universal"),
            ("authorization", &format!("Bearer {TOKEN}")),
        ];
        world.peer.dial(&link, &headers).await.unwrap();
    } else {
        world.log().has("ready for messages").await;
    }
    world
}

async fn measure(bot: &str, folder: &Path) -> [f64; MEASURES.len()] {
    let began = Instant::now();
    let world = start(bot, folder).await;
    ping(&world, 0).await;
    let first_reply = began.elapsed().as_secs_f64() * 1000.0;
    sleep(Duration::from_secs(1)).await;
    let (private_idle, idle) =
        (meter::private_memory(world.bot.id()), meter::memory(world.bot.id()));
    // What is loaded on first use is no cost of each turn.
    world.member().asks("what is 40 + 2?").hears(workloads::ANSWER).await;
    // The Python bots get a tenth, or they would take most of an hour.
    let turn_count = if BOTS[..2].contains(&bot) { 1000 } else { 100 };
    let figures = [
        first_reply,
        private_idle,
        idle,
        cpu_ms_each(&world, turn_count * 10, chatter(&world, turn_count * 10)).await,
        cpu_ms_each(&world, turn_count * 3, commands(&world, turn_count * 3, 20)).await,
        cpu_ms_each(&world, turn_count, turns(&world, turn_count)).await,
        meter::private_memory(world.bot.id()),
        meter::memory(world.bot.id()),
    ];
    // Koishi asks for QQ's guilds, which the peer does not have.
    world.peer.state.lock().complaints.retain(|it| !it.contains("guild"));
    figures
}

pub(crate) async fn compare(folder: &Path, only: &[&str]) {
    if let [bot] = only {
        return println!("{:?}", measure(bot, folder).await);
    }
    let mut runs = BOTS.map(|_| Vec::new());
    for _ in 0..RUNS {
        for (bot, runs) in BOTS.iter().zip(&mut runs) {
            runs.push(measure(bot, folder).await);
        }
    }
    println!(
        "| Median of {RUNS} | {} | Against Koishi | Must, goal |\n|---|---|---|---|---|---|---|",
        BOTS.join(" | ")
    );
    for (row, (name, unit, factors)) in MEASURES.into_iter().enumerate() {
        let medians = runs.each_ref().map(|runs| {
            let mut values = Vec::from_iter(runs.iter().map(|it| it[row]));
            values.sort_by(f64::total_cmp);
            values[RUNS / 2]
        });
        let cells =
            medians.map(|it| format!("{it:.0$} {unit}", if it < 2.0 { 3 } else { 1 })).join(" | ");
        let factor = medians[1] / medians[0];
        let target = factors.map(|(must, goal)| {
            format!("{must}, {goal}{}", if factor < must { ", MISSED" } else { "" })
        });
        println!("| {name} | {cells} | {factor:.1} times less | {} |", target.unwrap_or_default());
    }
}
