//! Scripts that import data files and packages.

use crate::prelude::*;

#[tokio::test]
async fn a_script_imports_the_data_beside_it_and_follows_its_edits() {
    let words =
        |last: &str| format!("\u{feff}{}", json!([&vec!["成语"; 100_000][..], &[last]].concat()));
    let script = "import words from './words.json'; import note from './note.txt';
        vicky.command({ name: 'last', execute: () => `${words.at(-1)} ${note}` })";
    let files = [
        ("scripts/a.ts", script),
        ("scripts/words.json", &words("one")),
        ("scripts/note.txt", "ok"),
        (
            "scripts/c.lua",
            "local words = require('./words.json') vicky.command { name = 'count', execute = function() return #words end }",
        ),
    ];
    let world = World::start(json!({ "limits": { "enabled": false } }), &files).await;
    world.member().says("/last").hears("one ok").await;
    world.member().says("/count").hears("100001").await;
    world.home.save("scripts/words.json", words("two"));
    world.member().polls("/last", "two ok").await;
    // The files beside a confined script are not its own.
    let theft = "/script create b.js import words from './words.json'; console.log(words)";
    world.owner().says(theft).hears_about("Not saved").await;
}

#[tokio::test]
async fn a_folder_imports_packages_of_both_kinds_but_nothing_outside_it() {
    let home = Home::new();
    home.save("config.json", "{}")
        .save("scripts/a/node_modules/old/package.json", r#"{"main": "lib/main"}"#)
        .save("scripts/a/node_modules/old/lib/main.js", "exports.twice = (n) => n * require('../two.json')")
        .save("scripts/a/node_modules/old/two.json", "2")
        .save("scripts/a/node_modules/new/package.json", r#"{"type": "module", "exports": {"import": "./a.js"}}"#)
        .save("scripts/a/node_modules/new/a.js", "export default 21")
        .save("scripts/a/index.ts", "import { twice } from 'old'; import n from 'new'; vicky.command({ name: 'a', execute: () => twice(n) })")
        .save("scripts/a.test.txt", "bob: /a\nbot: 42");
    home.does("test").await;
    for (code, fault) in [
        ("import settings from '../../config.json'; console.log(settings)", "config.json"),
        ("import dayjs from 'dayjs'; dayjs()", "npm install"),
        ("import fs from 'node:fs'; fs.x", "vicky.fs"),
    ] {
        let tested = home.save("scripts/a/index.ts", code).run(&["test"]).await;
        assert!(
            tested.code == 1 && tested.out.contains(fault) && tested.out.contains("a/index.ts"),
            "{}",
            tested.out
        );
    }
}

#[tokio::test]
#[ignore = "needs the packages of .ci/package.json"]
async fn popular_packages_from_npm_work() {
    let script = r#"
        import dayjs from "dayjs";
        import "dayjs/locale/zh-cn";
        import { z } from "zod";
        import _ from "lodash";
        import * as cheerio from "cheerio";
        vicky.command({ name: "dayjs", execute: () => dayjs("2026-12-30").locale("zh-cn").add(1, "day").format("M月D日 dddd") });
        vicky.command({ name: "zod", execute: () => z.object({ a: z.number() }).safeParse({ a: "1" }).error.issues[0].code });
        vicky.command({ name: "lodash", execute: () => _.chunk([1, 2, 3], 2).join(";") });
        vicky.command({ name: "cheerio", execute: () => cheerio.load("<ul><li>a<li>b &amp; c</ul>")("li").last().text() });"#;
    let home = Home::new();
    home.save("config.json", "{}").save("scripts/a/index.ts", script).save(
        "scripts/a.test.txt",
        "a: /dayjs\nbot: 12月31日 星期四\na: /zod\nbot: invalid_type\na: /lodash\nbot: 1,2;3\na: /cheerio\nbot: b & c",
    );
    let mut copy = tokio::process::Command::new("cp");
    copy.arg("-R").arg(repository().join(".ci/node_modules")).arg(home.path("scripts/a"));
    assert!(copy.status().await.unwrap().success());
    assert!(home.does("test").await.ends_with("1 passed, 0 failed\n"));
}
