//! Saving a file while the bot runs.

use std::fs;

use crate::prelude::*;

fn version(extension: &str, reply: &str) -> String {
    match extension {
        "lua" => {
            format!("vicky.command({{ name = 'v', execute = function() return '{reply}' end }})")
        }
        _ => format!("vicky.command({{ name: 'v', execute: () => '{reply}' }})"),
    }
}

#[tokio::test]
async fn a_save_is_live_a_broken_one_keeps_the_old_and_a_delete_unloads() {
    let world = World::start(json!({}), &[]).await;
    for extension in ["js", "ts", "lua"] {
        let (name, file) = (format!("v.{extension}"), format!("scripts/v.{extension}"));
        for reply in ["one", "two"] {
            world.home.save(&file, version(extension, reply));
            world.log().shows(&format!("loaded {name} [/v]")).await;
            world.member().says("/v").hears(reply).await;
        }
        world.home.save(&file, format!("{}\n\n)(", version(extension, "three")));
        world.log().shows(&format!("the old version stays: {name}:3: ")).await;
        world
            .person(ADMIN, Chat::Private(ADMIN))
            .hears_about(&format!("the old version stays.\n{name}:3: "))
            .await;
        world.member().says("/v").hears("two").await;

        fs::remove_file(world.home.path(&file)).unwrap();
        world.log().shows(&format!("unloaded {name}")).await;
        world.member().asks("/v").hears_about("no command").await;
    }
}

#[tokio::test]
async fn every_way_of_saving_works() {
    let world = World::start(json!({}), &[("scripts/v.js", &version("js", "0"))]).await;
    let (home, path) = (&world.home, |file: &str| world.home.path(file));
    let is_live = async |reply| {
        world.log().shows("loaded v.js").await;
        world.member().says("/v").hears(reply).await;
    };
    is_live("0").await;

    home.save("scripts/v.js.tmp", version("js", "renamed over"));
    fs::rename(path("scripts/v.js.tmp"), path("scripts/v.js")).unwrap();
    is_live("renamed over").await;

    home.save("scripts/.v.js.swp", "\0")
        .save("scripts/.#v.js", "lock")
        .save("scripts/types.d.ts", "declare let x: 1");
    fs::rename(path("scripts/v.js"), path("scripts/v.js~")).unwrap();
    home.save(
        "scripts/v.js",
        format!("\u{feff}// Notepad\r\n{}\r\n", version("js", "after a backup")),
    );
    is_live("after a backup").await;

    home.save("scripts/v.js", "");
    world.log().shows("v.js is empty").await;
    world.member().says("/v").hears("after a backup").await;
    home.save("scripts/v.js", version("js", "slowly copied"));
    is_live("slowly copied").await;

    home.save("new/v.js", version("js", "deployed"));
    fs::rename(path("scripts"), path("old")).unwrap();
    fs::rename(path("new"), path("scripts")).unwrap();
    is_live("deployed").await;
    home.save("scripts/v.js", version("js", "edited there"));
    is_live("edited there").await;
    assert!(!world.log().text().contains("ERROR"), "{}", world.log().text());
}

#[tokio::test]
async fn a_renamed_script_gets_its_names_back() {
    let world = World::start(json!({}), &[("scripts/a.js", &version("js", "same"))]).await;
    fs::rename(world.home.path("scripts/a.js"), world.home.path("scripts/b.js")).unwrap();
    world.log().shows("loaded b.js").await;
    world.member().says("/v").hears("same").await;
}

#[tokio::test]
async fn broken_scripts_do_not_stop_the_start_or_the_others() {
    let boom = "vicky.command({ name: 'boom', execute() {\n throw new Error('my secret') } })";
    let files = [
        ("scripts/a.ts", "let x: = 1"),
        ("scripts/boom.js", boom),
        ("scripts/v.lua", &version("lua", "fine")),
    ];
    let world = World::start(json!({}), &files).await;
    world.log().shows("not loaded: a.ts:1: SyntaxError").await;
    world.person(ADMIN, Chat::Private(ADMIN)).hears_about("A script did not load.\na.ts:1: ").await;
    let line = world.member().says("/boom").hears_about("The command failed. (error ").await;
    assert!(!line.contains("secret"));
    world.log().shows("boom.js:2: Error: my secret").await;
    world.member().says("/v").hears("fine").await;
}

#[tokio::test]
async fn edited_settings_apply_and_a_broken_edit_keeps_the_old() {
    let city = "vicky.command({ name: 'city', execute: () => vicky.config.city ?? 'nowhere' })";
    let world = World::start(json!({}), &[("scripts/weather.js", city)]).await;
    world.log().shows("loaded weather.js").await;
    let edit = json!({ "oneBot": { "groupWhitelist": "*" }, "scripts": { "settings": { "weather": { "city": "上海" } } } });
    world.home.save("config.local.json", edit.to_string());
    world.log().shows("loaded weather.js").await;
    let elsewhere = world.person(MEMBER, Chat::Group(999));
    elsewhere.says("/city").hears("上海").await;

    for (broken, fault) in
        [("{\n\"maxSteps\": \"many\"}", "config.local.json:2: maxSteps: "), ("", "is empty")]
    {
        world.home.save("config.local.json", broken);
        world.log().shows(fault).await;
        elsewhere.says("/city").hears("上海").await;
    }
    world.home.save("AGENT.md", "You are new.").save("config.local.json", "{}");
    world.log().shows("the new settings are in force").await;
    world.model.will([says("hi")]);
    world.member().asks("hi").hears("hi").await;
    assert!(world.model.saw("system")[0].starts_with("You are new."));
    assert_eq!(world.peer.state.lock().connections, 1);
}

#[tokio::test]
async fn a_contested_name_goes_to_the_first_in_the_alphabet_and_near_misses_are_named() {
    let home = Home::new();
    home.save("scripts/v.js", version("js", "original") + "; onLoad = () => vicky.sleep(100)")
        .save("scripts/v - Copy.js", version("js", "copy"));
    home.save("scripts/w.js.txt", "1").save("scripts/x.luau", "").save("scripts/y/main.js", "1");
    let asked = home.run(&["ask", "/v"]).await;
    assert_eq!(asked.out, "original\n");
    for advice in ["rename it to w.js", "rename it to x.lua", "y/ is not loaded"] {
        assert!(asked.err.contains(advice), "{}", asked.err);
    }
}
