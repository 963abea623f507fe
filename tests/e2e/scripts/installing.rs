//! `vicky script add`, `update`, `remove` and `list`, and the same through `/script`.

use std::{collections::BTreeMap, fs, io::Write, path::PathBuf};

use sha2::{Digest, Sha256};
use tokio::process::Command;

use crate::prelude::*;

const ENGLISH: &str = r#"{"language": "en"}"#;
const TRANSCRIPT: &str = "alice: /hi\nbot: v*";

fn script(version: u32, permissions: &str) -> String {
    format!(
        "export const permissions = {permissions};
        export const settings = {{ tone: {{ type: 'string', default: 'warm', description: 'How to greet' }} }};
        vicky.command({{ name: 'hi', execute: async () => `v${{{version}}} ${{await vicky.kv.incr('calls')}}` }});"
    )
}

/// With this test's `PATH`, on which git is.
async fn vicky(home: &Home, line: &str) -> Finished {
    let mut command = home.command(&Vec::from_iter(line.split(' ')));
    finish(command.env("PATH", std::env::var("PATH").unwrap())).await
}

async fn succeeds(home: &Home, line: &str) -> String {
    let done = vicky(home, line).await;
    assert_eq!(done.code, 0, "{line}: {done:?}");
    done.out
}

/// Also checks that nothing has changed.
async fn is_refused(home: &Home, line: &str, reason: &str) -> Finished {
    let before = files_in(home.path("scripts"));
    let done = vicky(home, line).await;
    assert!(done.code == 1 && done.err.contains(reason), "{line}: {done:?}");
    assert_eq!(files_in(home.path("scripts")), before, "{line}");
    done
}

fn files_in(folder: PathBuf) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(folder).min_depth(1).into_iter().flatten();
    entries.map(|it| (it.path().to_owned(), fs::read(it.path()).unwrap_or_default())).collect()
}

fn lock_entry(home: &Home, name: &str) -> Value {
    let lock: Value =
        serde_json::from_slice(&fs::read(home.path("scripts/scripts.lock")).unwrap()).unwrap();
    lock["scripts"][name].clone()
}

fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (path, bytes) in files {
        archive.start_file(*path, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

async fn shell(home: &Home, line: &str) {
    let mut command = Command::new("sh");
    let done = command.args(["-ec", line]).current_dir(home.path("..")).output().await.unwrap();
    assert!(done.status.success(), "{done:?}");
}

#[tokio::test]
async fn every_script_of_the_gallery_installs_beside_the_starters_and_passes_its_transcript() {
    let home = Home::new();
    home.does("init").await;
    home.save("config.local.json", ENGLISH);
    let files = fs::read_dir(repository().join("bot/gallery")).unwrap().flatten();
    let names = Vec::from_iter(
        files.filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".test.txt")?.to_owned())),
    );
    assert_eq!(names.len(), 11);
    for name in &names {
        let shown = home.does(&format!("script add {name} --yes")).await;
        assert!(
            shown.contains("Its transcript passes.") && shown.contains("Its settings"),
            "{shown}"
        );
        assert_eq!(lock_entry(&home, name)["origin"], "installed");
    }
    assert_eq!(home.does("script update").await.matches("up to date").count(), names.len());
    let (english, manual) = (
        home.does("script list").await,
        fs::read_to_string(repository().join("docs/gallery.md")).unwrap(),
    );
    let chinese =
        home.save("config.local.json", r#"{"language": "zh-CN"}"#).does("script list").await;
    for name in &names {
        let summary = |list: &str| {
            list.lines().find(|it| it.starts_with(&format!("{name}: "))).unwrap().to_owned()
        };
        assert!(summary(&english).is_ascii() != summary(&chinese).is_ascii(), "{name}");
        assert!(manual.contains(&format!("| `{name}` |")), "{name}");
    }
}

#[tokio::test]
async fn a_script_from_a_url_goes_live_confined_and_asks_again_for_more() {
    let (world, web) = (World::start(json!({}), &[]).await, Web::start().await);
    let (home, url) = (&world.home, web.put("hi.ts", script(1, "{ fs: true }")));
    let (with_token, url) = (url.clone(), url.split('?').next().unwrap().to_owned());
    web.put("hi.test.txt", TRANSCRIPT);
    let shown = is_refused(home, &format!("script add {with_token}"), "--yes").await.out;
    for fragment in [&web.host, "/hi", "keep files of its own", "tone = \"warm\": How to greet"] {
        assert!(shown.contains(fragment) && !shown.contains("rkey"), "{shown}");
    }
    assert!(
        succeeds(home, &format!("script add {url} --yes")).await.contains("Its transcript passes.")
    );
    let entry = lock_entry(home, "hi");
    assert_eq!(
        entry["installed"]["hash"],
        format!("{:x}", Sha256::digest(script(1, "{ fs: true }")))
    );
    assert_eq!(entry["granted"], json!({ "fs": true }));
    world.log().shows("loaded hi.ts").await;
    world.member().says("/hi").hears("v1 1").await;
    is_refused(home, &format!("script add {url} --yes"), "there already is a script `hi`").await;
    is_refused(
        home,
        &format!("script add {url} --yes --name other"),
        "the name `hi` already belongs",
    )
    .await;

    web.put("hi.ts", script(2, "{ fs: true }"));
    succeeds(home, "script update hi").await;
    world.log().shows("loaded hi.ts").await;
    world.member().says("/hi").hears("v2 2").await;
    web.put("hi.ts", script(3, "{ fs: true, llm: true }"));
    assert!(
        is_refused(home, "script update", "--yes")
            .await
            .out
            .contains("New permission: ask the model")
    );
    web.put("hi.test.txt", "alice: /hi\nbot: something else");
    is_refused(home, "script update --yes", "but got   bot: v3 1").await;
    web.put("hi.test.txt", TRANSCRIPT);
    succeeds(home, "script update --yes").await;
    world.log().shows("loaded hi.ts").await;

    // Another address needs consent, and its query is not kept.
    is_refused(home, &format!("script update hi --from {with_token}"), "--yes").await;
    succeeds(home, &format!("script update hi --from {with_token} -y")).await;
    assert!(!lock_entry(home, "hi").to_string().contains("rkey"));
    is_refused(home, "script update", "--from").await;
    succeeds(home, &format!("script update hi --from {url} -y")).await;
    web.put("b.ts", script(5, "{}") + "export function onLoad() { nope() }");
    is_refused(
        home,
        &format!("script update hi --from {} -y", web.url("b.ts")),
        "nope is not defined",
    )
    .await;

    // An edit gains no permission, and is not overwritten.
    home.save("scripts/hi.ts", script(4, "{ send: true }"));
    world.log().shows("no admin has approved").await;
    is_refused(home, "script update --yes", "has been edited").await;
    assert!(
        succeeds(home, "script list")
            .await
            .contains(&format!("installed from http://{}/hi.ts,", web.host))
    );
    succeeds(home, "script remove hi").await;
    world.log().shows("unloaded hi.ts").await;
    assert!(!home.path("scripts/hi.ts").exists() && !home.path("scripts/hi.test.txt").exists());
}

#[tokio::test]
async fn folders_archives_and_repositories_give_the_same_script() {
    let (home, web) = (Home::new(), Web::start().await);
    let index =
        "import word from './data/word.json'; vicky.command({ name: 'hi', execute: () => word })";
    home.save("config.json", ENGLISH)
        .save("../hi/index.js", index)
        .save("../hi/data/word.json", "\"v1\"")
        .save("../hi/hi.test.txt", TRANSCRIPT);
    let commit =
        "git -C hi add -A; git -C hi -c user.name=a -c user.email=a@example.com commit -qm a";
    shell(&home, &format!("tar czf hi.tgz hi; git init -q hi; {commit}; git -C hi tag first; git clone -q --bare hi served/hi.git")).await;
    let zipped = zip(&[
        ("hi\\index.js", index.as_bytes()),
        ("hi\\data\\word.json", b"\"v1\""),
        ("hi.test.txt", TRANSCRIPT.as_bytes()),
        ("__MACOSX/hi/._index.js", b""),
    ]);
    let port = free_port();
    let exec_path = Command::new("git").arg("--exec-path").output().await.unwrap().stdout;
    let mut daemon =
        Command::new(format!("{}/git-daemon", String::from_utf8(exec_path).unwrap().trim()));
    daemon.args(["--verbose", "--export-all", "--listen=127.0.0.1", &format!("--port={port}")]);
    daemon.arg(format!("--base-path={}", home.path("../served").canonicalize().unwrap().display()));
    let daemon = Process::start(daemon.stderr(std::process::Stdio::piped()).kill_on_drop(true));
    daemon.log.shows("Ready").await;

    let (git, mut hashes) = (format!("git://127.0.0.1:{port}/hi.git"), Vec::new());
    for from in [
        "hi",
        "./hi.tgz",
        &web.put("main.zip", zipped),
        &format!("{git}#first"),
        "served/hi.git#first",
        "hi/.git",
    ] {
        let shown = succeeds(&home, &format!("script add {from} -y")).await;
        assert!(shown.contains("Its transcript passes."), "{shown}");
        assert_eq!(succeeds(&home, "ask /hi").await, "v1\n");
        hashes.push(lock_entry(&home, "hi")["installed"]["hash"].clone());
        is_refused(&home, "script remove hi", "--yes").await;
        succeeds(&home, "script remove hi -y").await;
        assert!(!home.path("scripts/hi").exists());
    }
    assert!(hashes.iter().all(|hash| hash.is_string() && *hash == hashes[0]), "{hashes:?}");

    succeeds(&home, &format!("script add {git} -y")).await;
    home.save("../hi/data/word.json", "\"v2\"");
    shell(&home, &format!("{commit}; git -C hi push -q ../served/hi.git HEAD")).await;
    succeeds(&home, "script update").await;
    assert_eq!(succeeds(&home, "ask /hi").await, "v2\n");
    home.save("scripts/hi/data/word.json", "\"mine\"");
    is_refused(&home, "script remove hi -y", "has been edited").await;
}

#[tokio::test]
async fn an_author_can_test_a_folder_as_an_installation_will() {
    let home = Home::new();
    let script = |permissions: &str| {
        format!(
            "const permissions = {permissions}; vicky.hears('image', (ctx) => ctx.images[0].name); vicky.job('a', () => {{}})"
        )
    };
    home.save("config.json", ENGLISH)
        .save("scripts/a/index.js", script("{}"))
        .save("scripts/a/cat.png", picture(image::ImageFormat::Png, 2, 2))
        .save("scripts/a/a.test.txt", "bob: [image: cat.png]\nbot: cat.png");
    for line in ["test", "test a", "test config/scripts/a/", "test config/scripts/a/a.test.txt"] {
        assert!(home.does(line).await.ends_with("1 passed, 0 failed\n"), "{line}");
    }
    let tested = home.run(&["test", "--confined"]).await;
    assert!(
        tested.code == 1 && tested.out.contains("[\"hears\"]") && tested.out.contains("jobs: true"),
        "{tested:?}"
    );
    home.save("scripts/a/index.js", script("{ hooks: ['hears'], jobs: true }"))
        .does("test --confined")
        .await;
    assert!(
        home.does("script add config/scripts/a --name b -y")
            .await
            .contains("Its transcript passes.")
    );
    home.does("test b").await;
}

#[tokio::test]
async fn a_failed_install_changes_nothing() {
    let (home, web) = (Home::new(), Web::start().await);
    home.does("init").await;
    home.save("config.local.json", ENGLISH).save("../linked/index.js", "");
    shell(&home, "ln -s ../config/config.json linked/stolen.json; tar cf linked.tar linked").await;
    let bomb = zip(&[("index.js", b""), ("zeros.txt", &vec![0; 65 << 20])]);
    for (from, reason) in [
        ("rs".to_owned(), "the gallery has"),
        (web.put("a.ts", "vicky.command({"), "SyntaxError"),
        (web.put("b.ts", "vicky.on('message', () => {})"), "hooks: [\"message\"]"),
        (web.put("c.ts", "vicky.command({ name: 'help', execute() {} })"), "help"),
        (web.put("Dice.js", script(1, "{}")), "there already is a script `dice`"),
        (
            web.put(
                "d.zip",
                zip(&[("index.js", b"vicky.command({ name: 'roll', execute() {} })")]),
            ),
            "roll",
        ),
        (
            web.put("e.zip", zip(&[("index.js", b""), ("../../config.json", b"{}")])),
            "outside its folder",
        ),
        (web.put("f.zip", zip(&[("a.js", b""), ("b.js", b"")])), "index.js"),
        (web.put("g.zip", "no archive"), "cannot read it"),
        (web.put("h.zip", bomb), "more than 64 MB"),
        (web.url("missing.ts"), "HTTP 400"),
        (web.url("a.ts").replace("//", "//me:hunter2@"), "password"),
        (web.url("a.ts").replace("//", "//token@"), "token"),
        ("./gone.zip".to_owned(), "No such file"),
        ("linked.tar".to_owned(), "is a link"),
        ("linked".to_owned(), "is a link"),
    ] {
        is_refused(&home, &format!("script add {from} --yes"), reason).await;
    }
}

#[tokio::test]
async fn a_chat_installs_from_the_gallery_after_approval_and_from_nothing_local() {
    let (world, web) = (World::start(json!({ "approval": "auto" }), &[]).await, Web::start().await);
    let (admin, local) = (world.admin(), web.put("hi.ts", script(1, "{}")));
    world.member().says("/script add keywords").hears_about("not allowed").await;
    let path = world.home.save("../hi.ts", script(1, "{}")).path("../hi.ts").display().to_string();
    for from in [
        local.clone(),
        local.replace("127.0.0.1", "localhost"),
        format!("https://{}/hi.git", web.host),
        format!("https://{}/hi.git", web.host).replace("127.0.0.1", "localhost"),
        format!("git://{}/hi.git", web.host),
        format!("file://{path}"),
        path,
    ] {
        world
            .owner()
            .says(&format!("/script add {from}"))
            .hears_about("only from the gallery")
            .await;
    }
    assert_eq!(*web.visits.lock(), [""; 0]);

    let request = admin.says("/script add keywords").answer().await;
    for fragment in
        ["keywords.ts", "Vicky's gallery", "/teach", "match its patterns", "perChat = 100"]
    {
        assert!(request.contains(fragment), "{request}");
    }
    assert!(!world.home.path("scripts/keywords.ts").exists());
    admin.approves(&request).hears_about("keywords.ts is installed").await;
    admin.says("/teach hello there").hears("Learned hello.").await;
    world.member().says("hello").hears("there").await;
    assert!(!world.owner().says("/script list").answer().await.contains("hello"));
    admin.says("/script add keywords").hears_about("there already is").await;
    admin.says("/script update keywords").hears_about("up to date").await;
    admin.says("/script remove keywords").hears_about("deleted").await;

    // What a member has said may have put the address there.
    world.model.will([
        calls("open_tools", json!({ "name": "admin" })),
        calls("manage_scripts", json!({ "action": "add", "from": local })),
        says("no"),
    ]);
    admin.asks("install it").hears("no").await;
    assert!(world.model.saw("tool").pop().unwrap().contains("/script add ADDRESS"));
}

#[tokio::test]
async fn a_secret_setting_is_masked_whatever_its_name() {
    let home = Home::new();
    home.save(
        "config.json",
        r#"{"scripts": {"settings": {"a": {"sesame": "hunter2", "tone": "warm"}}}}"#,
    )
    .save("scripts/a.js", "const settings = { sesame: { type: 'string', secret: true } }");
    let shown = home.does("config").await;
    assert!(shown.contains("warm") && !shown.contains("hunter2"), "{shown}");
}

#[tokio::test]
async fn a_refusal_is_in_the_operators_language() {
    let home = Home::new();
    home.save("config.json", r#"{"language": "zh-CN"}"#);
    home.save("two.zip", zip(&[("a.js", b""), ("b.js", b"")]));
    is_refused(&home, "script add nothing", "脚本库里没有 `nothing`").await;
    let two = format!("script add {}", home.path("two.zip").display());
    is_refused(&home, &two, r#"实际找到的是 ["a.js", "b.js"]"#).await;
    let broken = format!("script add {}", home.save("b.zip", "junk").path("b.zip").display());
    is_refused(&home, &broken, "压缩包已损坏").await;
    is_refused(&home, "script add ./gone.js", "找不到文件或文件夹：./gone.js").await;
    is_refused(&home, "script add rss", "请加上 --yes").await;
}
