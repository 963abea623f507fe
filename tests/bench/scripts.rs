//! What scripts cost: the time from a save to its effect, memory, and one call.

use std::time::{Duration, Instant};

use serde_json::json;
use vicky_core::{Agent, ConversationId, Event, Inbound, Speaker, testing::ScriptedModel};
use vicky_script::{ChildCommand, ScriptSettings, Scripts, Source};

use crate::{
    Figure,
    Target::AtMost,
    support::{meter, program::repository, world::World},
    workloads,
};

const SAVES: usize = 60;
const SCRIPTS: usize = 200;
const CALLS: u32 = 50_000;
const LINES: i64 = 20_000;
const EXTENSIONS: [&str; 3] = ["js", "ts", "lua"];

fn command(extension: &str, name: &str, reply: &str) -> String {
    match extension {
        "lua" => format!(
            "vicky.command {{ name = '{name}', execute = function() return '{reply}' end }}"
        ),
        _ => format!("vicky.command({{ name: '{name}', execute: () => '{reply}' }})"),
    }
}

/// The median and the slowest, from the start of the write to the first answer of the new version.
async fn save_to_live(world: &World) -> (f64, f64) {
    let mut times = Vec::new();
    for (save, extension) in EXTENSIONS.iter().cycle().take(SAVES).enumerate() {
        let (name, reply, start) =
            (format!("v{extension}"), format!("save {save}"), Instant::now());
        world.home.save(&format!("scripts/{name}.{extension}"), command(extension, &name, &reply));
        while world.member().asks(&format!("/{name}")).answer().await != reply {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        times.push(start.elapsed().as_secs_f64() * 1000.0);
    }
    times.sort_by(f64::total_cmp);
    (times[SAVES / 2], times[SAVES - 1])
}

async fn memory_per_script(world: &World) -> f64 {
    let before = meter::private_memory(world.bot.id());
    let names = || (0..SCRIPTS).map(|number| format!("s{number}"));
    for (name, extension) in names().zip(EXTENSIONS.iter().cycle()) {
        world.home.save(&format!("scripts/{name}.{extension}"), command(extension, &name, "here"));
    }
    for name in names() {
        while world.member().asks(&format!("/{name}")).answer().await != "here" {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
    (meter::private_memory(world.bot.id()) - before) / SCRIPTS as f64
}

async fn starter_memory() -> f64 {
    let folder = std::fs::read_dir(repository().join("bot/starter/scripts")).unwrap();
    let files = Vec::from_iter(folder.flatten().map(|entry| {
        let name = format!("scripts/{}", entry.file_name().display());
        (name, std::fs::read_to_string(entry.path()).unwrap())
    }));
    let files = Vec::from_iter(files.iter().map(|(name, text)| (name.as_str(), text.as_str())));
    let world = World::start(json!({}), &files).await;
    world.member().says("/roll").answer().await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    meter::private_memory(world.bot.id())
}

/// A tool with arguments and a result, through the gate, one call at a time, in this process.
async fn call_cost(file: &str, code: &str, isolate: bool) -> f64 {
    let agent = Agent::builder(ScriptedModel::default()).build().unwrap();
    let child = ChildCommand::new(env!("CARGO_BIN_EXE_vicky"), ["--script-child"]);
    let scripts = Scripts::builder(&agent).child_command(child).settings(move |_| {
        let mut settings = ScriptSettings::default();
        settings.isolate = isolate;
        settings
    });
    let scripts = scripts.build();
    scripts.load(Source::new(file, code).unwrap()).await.unwrap();
    let context = agent.context(
        Inbound::new(ConversationId::group("300"), Speaker::member("2"), "add"),
        |_: Event| {},
    );
    let before = meter::cpu(std::process::id());
    for _ in 0..CALLS {
        assert_eq!(
            context.call_tool("add", json!({ "a": 40, "b": 2 })).await.unwrap().to_agent,
            "42"
        );
    }
    let spent = meter::cpu(std::process::id()) - before;
    scripts.shutdown().await;
    spent.as_secs_f64() * 1e6 / f64::from(CALLS)
}

/// The CPU for a line of chatter, with `count` scripts that each listen for a phrase of their own.
async fn chatter_ms(count: usize) -> f64 {
    let files =
        Vec::from_iter((0..count).zip(EXTENSIONS.iter().cycle()).map(|(number, extension)| {
            let pattern = format!("(^| )(点歌|play){number} +(.+)$");
            let code = match *extension {
                "lua" => format!("vicky.hears('{pattern}', function() return 'heard' end)"),
                _ => format!("vicky.hears(/{pattern}/i, () => 'heard')"),
            };
            (format!("scripts/h{number}.{extension}"), code)
        }));
    let mut files = Vec::from_iter(files.iter().map(|(name, code)| (&**name, &**code)));
    files.push(("scripts/plugin.js", workloads::PLUGIN));
    let world = World::start(workloads::settings(), &files).await;
    workloads::ping(&world, 0).await;
    for number in 0..count {
        world.member().says(&format!("play{number} something")).hears("heard").await;
    }
    workloads::cpu_ms_each(&world, LINES, workloads::chatter(&world, LINES)).await
}

pub(crate) async fn hearing() -> Vec<Figure> {
    let (without, with) = (chatter_ms(0).await, chatter_ms(50).await);
    vec![
        ("CPU per chatter message, with 50 `hears` scripts", with, "ms", None),
        ("The same, against none", with / without, "times", Some(AtMost(2.0))),
    ]
}

pub(crate) async fn run() -> Vec<Figure> {
    let world = World::start(json!({ "limits": { "enabled": false } }), &[]).await;
    let (median, slowest) = save_to_live(&world).await;
    let memory = memory_per_script(&world).await;
    drop(world);
    tokio::time::sleep(Duration::from_secs(1)).await;
    let (js, lua) = (
        "execute = (ctx, { a, b }) => a + b",
        "function execute(ctx, args) return args.a + args.b end",
    );
    vec![
        ("Save to live, median", median, "ms", Some(AtMost(100.0))),
        ("Save to live, slowest", slowest, "ms", Some(AtMost(100.0))),
        ("Private memory per script", memory, "MB", Some(AtMost(1.0))),
        ("CPU per JS call", call_cost("add.js", js, true).await, "µs", Some(AtMost(50.0))),
        ("CPU per Lua call", call_cost("add.lua", lua, true).await, "µs", Some(AtMost(50.0))),
        ("CPU per JS call, on a thread", call_cost("add.js", js, false).await, "µs", None),
        ("Private memory idle, with the starter's scripts", starter_memory().await, "MB", None),
    ]
}
