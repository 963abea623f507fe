//! The tools for files and the web, and `/undo`.

use std::{
    fs,
    io::Write,
    os::unix::fs::{PermissionsExt, symlink},
};

use crate::prelude::*;

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("file_write", json!({ "path": path, "content": content }))
}

#[tokio::test]
async fn no_path_leaves_the_workspace_or_enters_the_config() {
    let (desk, outside) = (Desk::new(json!({})).await, tempfile::tempdir().unwrap());
    let secret = outside.path().join("secret.txt");
    fs::write(&secret, "classified").unwrap();
    desk.save("sub/a.txt", "a").home.save("AGENT.md", "classified");
    let links = [
        (outside.path(), "out"),
        ("../config".as_ref(), "sub/in"),
        ("config/scripts/new.js".as_ref(), "dangling"),
    ];
    links.iter().for_each(|(target, name)| symlink(target, desk.path(name)).unwrap());
    let beside = format!("../{}/secret.txt", outside.path().file_name().unwrap().display());
    let paths = [
        &beside,
        secret.to_str().unwrap(),
        "out/secret.txt",
        "no/../out/secret.txt",
        "config/AGENT.md",
        "sub/../config/AGENT.md",
        "sub/in/AGENT.md",
        "/workspace/config/AGENT.md",
    ];
    for path in paths {
        let only = json!({ "path": path });
        let steps = [
            ("file_read", only.clone()),
            write(path, "x"),
            ("file_list", only.clone()),
            ("read_document", only.clone()),
            ("file_delete", only),
        ];
        for result in desk.turn(&steps).await {
            assert!(
                result.contains("outside the workspace") || result.contains("own config"),
                "{path}: {result}"
            );
        }
    }
    let steps = [
        write("dangling", "x"),
        ("file_grep", json!({ "pattern": "classified|sk-test" })),
        ("file_list", json!({})),
        ("file_delete", json!({ "path": "." })),
    ];
    let results = desk.turn(&steps).await;
    assert_eq!(
        results[1..3],
        [
            "[nothing]",
            "dangling (a link)\nout (a link)\nsub/\nsub/a.txt (1 bytes)\nsub/in (a link)"
        ]
    );
    assert!(!desk.path("config/scripts/new.js").exists() && desk.path("sub/a.txt").exists());
    assert_eq!(
        [fs::read_to_string(secret).unwrap(), desk.read("config/AGENT.md")],
        ["classified"; 2]
    );
    assert!(
        desk.home
            .run(&["ask", "--workspace", "config/data", "hi"])
            .await
            .err
            .contains("config directory")
    );
}

#[tokio::test]
async fn files_are_read_in_ranges_searched_and_keep_their_line_ends() {
    let desk = Desk::new(json!({})).await;
    desk.save("src/a.txt", "\u{feff}一\r\ntwo\r\nthree\r\n")
        .save("node_modules/b.txt", "two")
        .save("gbk.txt", b"\xc4\xe3");
    let results = desk
        .turn(&[
            ("file_read", json!({ "path": "src/a.txt", "start_line": 2, "end_line": 2 })),
            ("file_grep", json!({ "pattern": "^t.o$", "glob": "*.txt" })),
            ("file_patch", json!({ "path": "gbk.txt", "old": "a", "new": "b" })),
            ("file_patch", json!({ "path": "src/a.txt", "old": "一\ntwo", "new": "1\n1.5\n2" })),
            ("file_write", json!({ "path": "src/a.txt", "content": "4\n", "append": true })),
        ])
        .await;
    assert_eq!(
        results[..2],
        [
            "[lines 2 to 2 of 3]\ntwo",
            "src/a.txt:2: two\n[files skipped as too large or not UTF-8: 1]"
        ]
    );
    assert!(results[2].contains("not UTF-8"));
    assert_eq!(desk.read("src/a.txt"), "\u{feff}1\r\n1.5\r\n2\r\nthree\r\n4\r\n");
    desk.turn(&[write("/workspace/src/a.txt", "x\ny\n")]).await;
    assert_eq!(desk.read("src/a.txt"), "\u{feff}x\r\ny\r\n");
}

#[tokio::test]
async fn undo_restores_a_whole_turn_and_never_overwrites_a_later_edit() {
    let desk = Desk::new(json!({})).await;
    desk.save("keep/run.sh", "old\r\n").save("keep/blob", b"\xff\x00").save("a.txt", "1");
    fs::set_permissions(desk.path("keep/run.sh"), fs::Permissions::from_mode(0o751)).unwrap();
    symlink("run.sh", desk.path("keep/link")).unwrap();
    fs::set_permissions(desk.path("keep"), fs::Permissions::from_mode(0o700)).unwrap();
    let delete = ("file_delete", json!({ "path": "keep" }));
    desk.turn(&[
        write("keep/run.sh", "new"),
        delete,
        write("new/deep/b.txt", "b"),
        write("a.txt", "2"),
        write("a.txt", "3"),
    ])
    .await;
    assert!(!desk.path("keep").exists());

    desk.save("a.txt", "mine");
    assert!(
        desk.asks("/undo")
            .await
            .out
            .starts_with("Nothing was undone, because this has been changed since: a.txt.")
    );
    assert!(desk.read("a.txt") == "mine" && desk.path("new/deep/b.txt").exists());
    desk.save("a.txt", "3");
    assert!(desk.asks("/undo").await.out.starts_with("Undone: "));
    assert_eq!([desk.read("a.txt"), desk.read("keep/link")], ["1", "old\r\n"]);
    assert_eq!(fs::read(desk.path("keep/blob")).unwrap(), b"\xff\x00");
    assert_eq!(fs::metadata(desk.path("keep/run.sh")).unwrap().permissions().mode() & 0o777, 0o751);
    assert!(desk.path("keep/link").is_symlink() && !desk.path("new").exists());
    assert_eq!(fs::metadata(desk.path("keep")).unwrap().permissions().mode() & 0o777, 0o700);
    desk.turn(&[write("a.txt", "4")]).await;
    desk.save("a.txt", "later").asks("/undo force").await;
    assert_eq!(desk.read("a.txt"), "1");
    assert_eq!(desk.asks("/undo").await.out, "There is nothing to undo.\n");
}

#[tokio::test]
async fn each_chat_has_its_own_folder_and_twenty_turns_to_undo_across_a_restart() {
    let mut world = World::start(json!({ "limits": { "enabled": false } }), &[]).await;
    for turn in 1..=22 {
        let diff = world
            .admin()
            .sees_from("file_write", json!({ "path": "n.txt", "content": format!("{turn}\n") }))
            .await;
        assert!(
            diff.starts_with("--- n.txt\n+++ n.txt\n@@") && diff.ends_with(&format!("\n+{turn}")),
            "{diff}"
        );
    }
    assert!(
        world.owner().uses("file_read", json!({ "path": "n.txt" })).await.contains("No such file")
    );
    assert!(!world.member().tells("hi").await.contains("file_read"));
    world.admin().tells_with_admin_tools("hi").await;
    assert!(
        !world.model.offered().contains(&"file_read".to_owned())
            && world.model.saw("system")[0].contains("\n- workspace: file_")
    );
    world.restart(Signal::KILL).await;
    world.member().says("/undo").hears_about("not allowed").await;
    for _ in 0..20 {
        world.admin().says("/undo").hears("Undone: n.txt").await;
    }
    world.admin().says("/undo").hears("There is nothing to undo.").await;
    assert_eq!(
        fs::read_to_string(world.home.path("data/workspace/group-300/n.txt")).unwrap(),
        "2\n"
    );
    assert_eq!(
        world.admin().uses("send_file", json!({ "path": "n.txt" })).await,
        "file:n.txt:base64://Mgo="
    );
}

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in files {
        let packing = zip::write::SimpleFileOptions::default().compression_level(Some(1));
        archive.start_file(*name, packing).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[tokio::test]
async fn an_archive_is_unpacked_whole_or_not_at_all() {
    let desk = Desk::new(json!({})).await;
    desk.save("out/mine.txt", "mine")
        .save("good.zip", zipped(&[("目录\\a.txt", b"a"), ("./b.txt", b"b")]));
    let names = Vec::from_iter((0..2001).map(|it| it.to_string()));
    let bad = [
        (zipped(&[("a", b""), ("../evil", b"")]), "out", "outside the folder"),
        (zipped(&[("a", b""), ("/evil", b"")]), "out", "outside the folder"),
        (zipped(&[("a", b""), (&format!("b/{}", "n".repeat(300)), b"")]), "out", "too long"),
        (zipped(&[(&("a/".repeat(150) + "x"), b"")]), "out", "32 deep"),
        (zipped(&[("a", b""), ("config/scripts/x.js", b"")]), ".", "own config"),
        (zipped(&[("a", b""), ("mine.txt/x", b"")]), "out", "Not a directory"),
        (
            zipped(&Vec::from_iter(names.iter().map(|it| (it.as_str(), &b""[..])))),
            "out",
            "more than 100 MB or 2000 files",
        ),
        (zipped(&[("a", &vec![0; 101 << 20])]), "out", "more than 100 MB"),
    ];
    for (archive, target, cause) in bad {
        let result = desk
            .save("bad.zip", archive)
            .uses("file_extract", json!({ "archivePath": "bad.zip", "targetDir": target }))
            .await;
        assert!(result.contains(cause), "{result}");
        assert!(fs::read_dir(desk.path("out")).unwrap().count() == 1 && !desk.path("a").exists());
    }
    desk.uses("file_extract", json!({ "archivePath": "good.zip" })).await;
    assert_eq!([desk.read("good/目录/a.txt"), desk.read("good/b.txt")], ["a", "b"]);

    symlink("/", desk.path("good/root")).unwrap();
    assert!(
        std::process::Command::new("tar")
            .args(["czf", "t.tar.gz", "good"])
            .current_dir(desk.path(""))
            .status()
            .unwrap()
            .success()
    );
    desk.uses("file_extract", json!({ "archivePath": "t.tar.gz" })).await;
    assert!(desk.read("t/good/b.txt") == "b" && !desk.path("t/good/root").is_symlink());
}

#[tokio::test]
async fn the_web_tools_reach_a_private_address_only_if_the_operator_names_it() {
    let (web, other) = (Web::start().await, Web::start().await);
    let github = json!({ "apiUrl": format!("http://{}", web.host), "token": "ghp_x" });
    let desk = Desk::new(json!({ "webHosts": [web.host], "github": github })).await;
    web.put("repos/a/b/contents/src/x.rs", "fn x() {}");
    let results = desk
        .turn(&[
            ("web_fetch", json!({ "url": web.put("page.html", "<h1>Hi</h1><script>no</script><p>a &amp; b</p>") })),
            ("github", json!({ "repo": "a/b", "path": "/src/x.rs", "ref": "main" })),
            ("web_download_file", json!({ "url": web.put("data.bin", "bytes") })),
            ("github", json!({ "repo": "a/b", "path": "../../../user" })),
            ("web_fetch", json!({ "url": other.put("a", "x") })),
            ("web_download_file", json!({ "url": other.url("a") })),
        ])
        .await;
    assert_eq!(results[..3], ["# Hi\n\na & b", "fn x() {}", "Saved as data.bin: 5 bytes."]);
    assert!(results[3..].iter().all(|it| it.starts_with("Error")), "{results:?}");
    assert_eq!(
        (desk.read("data.bin").as_str(), web.visits.lock().len(), other.visits.lock().len()),
        ("bytes", 3, 0)
    );
}

#[tokio::test]
async fn a_config_that_is_reached_through_a_link_in_the_workspace_is_refused() {
    let desk = Desk::new(json!({})).await;
    symlink("../config", desk.save("project/a", "").path("project/settings")).unwrap();
    let delete = "/tool file_delete settings";
    let done = desk
        .home
        .run(&["--config", "project/settings", "ask", "--workspace", "project", delete])
        .await;
    assert!(
        done.out.contains("through the link") && desk.path("project/settings").is_symlink(),
        "{done:?}"
    );
}

#[tokio::test]
async fn after_reading_a_file_only_an_address_from_a_person_is_fetched_unasked() {
    let web = Web::start().await;
    let (desk, url) = (Desk::new(json!({ "webHosts": [web.host] })).await, web.put("page", "hi"));
    let fetch = |url: &str| calls("web_fetch", json!({ "url": url }));
    desk.save(".env", "K=1").model.will([
        calls("file_read", json!({ "path": ".env" })),
        fetch(&url),
        fetch(&web.url("K=1")),
        says("ok"),
    ]);
    assert_eq!(
        desk.home
            .run(&["--config", "config", "ask", "--workspace", ".", &format!("read {url}")])
            .await
            .code,
        1
    );
    assert_eq!(*web.visits.lock(), ["/page"]);
}
