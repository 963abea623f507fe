//! A script's origin, through all that can happen to its file.

use std::{fs, path::PathBuf};

use vicky_script::Folder;

use crate::rig::*;

const NOTES: &str = "vicky.command({ name: 'notes', execute: () => 'from chat' })";
const OWN: &str = "vicky.command({ name: 'own', execute: () => 'by hand' })";

/// A folder with the operator's `own.js`, which an admin manages from a chat.
pub(crate) struct Managed {
    pub(crate) rig: Rig,
    pub(crate) folder: Folder,
    directory: tempfile::TempDir,
}

impl Managed {
    pub(crate) async fn new() -> Self {
        let (rig, directory) = (Rig::new(), tempfile::tempdir().unwrap());
        let folder = Folder::new(&rig.scripts, directory.path());
        rig.agent.registry().register_all(folder.management_tools()).unwrap();
        let mut managed = Self { rig, folder, directory };
        managed.write("own.js", OWN);
        managed.folder.sync().await.unwrap();
        managed
    }

    async fn with_notes() -> Self {
        let managed = Self::new().await;
        managed.script(&format!("create notes.js {NOTES}")).await;
        managed
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.directory.path().join(file)
    }

    pub(crate) fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    /// Sends `/script …`, and approves it if that is asked for.
    pub(crate) async fn script(&self, command: &str) -> String {
        let said = self.rig.say_as(Speaker::admin("1"), &format!("/script {command}")).await;
        match said.split_once("/approve ") {
            Some((_, rest)) => {
                let code: String = rest.chars().take_while(char::is_ascii_alphanumeric).collect();
                self.rig.say_as(Speaker::admin("1"), &format!("/approve {code}")).await
            }
            None => said,
        }
    }

    /// Carries out steps such as `mv a.js b.js; scan`.
    async fn change(&mut self, steps: &str) {
        for step in steps.split("; ") {
            match Vec::from_iter(step.split(' '))[..] {
                ["scan"] => self.folder.sync().await.unwrap(),
                ["rm", file] => fs::remove_file(self.path(file)).unwrap(),
                ["new", file] => self.write(file, &format!("// {file}")),
                ["edit", file] => self.write(file, &(self.read(file) + ";1")),
                ["newline", file] => self.write(file, &(self.read(file) + "\n")),
                ["notepad", file] => self.write(file, &format!("\u{feff}{}\r\n", self.read(file))),
                ["cp", from, to] => self.write(to, &self.read(from)),
                ["mv", from, to] => {
                    self.write(to, &self.read(from));
                    fs::remove_file(self.path(from)).unwrap();
                }
                ["trust", name] => drop(self.folder.trust(&[name]).await.unwrap()),
                ["delete", name] => {
                    assert!(self.script(&format!("delete {name}")).await.contains("deleted"))
                }
                _ => panic!("{step}"),
            }
        }
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    async fn confined(&mut self) -> String {
        self.folder.sync().await.unwrap();
        let sources = self.folder.sources().await.unwrap().into_values().map(Result::unwrap);
        let confined = sources.filter(|source| source.granted().is_some());
        Vec::from_iter(confined.map(|source| source.name().to_owned())).join(" ")
    }
}

#[tokio::test]
async fn a_script_keeps_its_origin_whatever_happens_to_its_file() {
    for (steps, confined) in [
        ("newline notes.js", "notes"),
        ("edit notes.js", "notes"),
        ("mv notes.js memo.js", "memo"),
        ("mv notes.js notes.ts; edit notes.ts", "notes"),
        ("mv notes.js memo.ts", "memo"),
        ("edit notes.js; scan; mv notes.js memo.js", "memo"),
        ("mv notes.js memo.js; scan; edit memo.js", "memo"),
        ("mv notes.js memo.js; edit memo.js", "memo"),
        ("cp notes.js copy.js", "copy notes"),
        ("cp notes.js copy.js; notepad copy.js", "copy notes"),
        ("cp notes.js copy.js; scan; edit copy.js; rm notes.js", "copy"),
        ("cp notes.js old.bak; edit notes.js; scan; mv old.bak old.js", "notes old"),
        ("mv notes.js notes/index.js; edit notes/index.js", "notes"),
        ("mv notes.js memo/index.js", "memo"),
        ("cp notes.js kit/notes.js; new kit/index.js", "kit notes"),
        ("mv notes.js own.js", "own"),
        ("mv notes.js x; mv own.js notes.js; mv x own.js", "notes own"),
        ("mv notes.js notes.bak; scan; edit notes.bak; mv notes.bak notes.js", "notes"),
        ("cp notes.js notes.bak; delete notes; mv notes.bak memo.js", "memo"),
        // The operator's own scripts stay theirs.
        ("new more.js; edit own.js", "notes"),
        ("mv own.js mine.js; rm notes.js", ""),
        ("mv notes.js memo.js; new more.js", "memo"),
        ("mv notes.js memo.js; scan; new notes.js", "memo"),
        ("rm notes.js; scan; new more.js", ""),
        ("delete notes; new notes.js", ""),
        ("mv notes.js notes/index.js; cp own.js notes/own.js; scan; edit own.js", "notes"),
        ("trust notes", ""),
        ("trust notes; edit notes.js; mv notes.js memo.js", ""),
        ("cp notes.js copy.js; trust notes", "copy"),
        ("cp notes.js copy.js; scan; rm notes.js; trust copy; mv copy.js memo.js", ""),
    ] {
        let mut managed = Managed::with_notes().await;
        managed.change(steps).await;
        for scan in ["first", "second"] {
            assert_eq!(managed.confined().await, confined, "at the {scan} scan after {steps}");
        }
    }
}

#[tokio::test]
async fn saving_the_operators_text_through_chat_confines_only_the_copy() {
    let mut managed = Managed::new().await;
    managed.write("plain.js", "1 + 1");
    assert!(!managed.path("scripts.lock").exists());
    assert!(managed.script("create copy.js 1 + 1").await.contains("is live"));
    assert_eq!(managed.confined().await, "copy");
    managed.change("mv plain.js plain.bak; scan; mv plain.bak plain.js").await;
    assert_eq!(managed.confined().await, "copy");
}

#[tokio::test]
async fn a_grant_follows_the_script_and_no_edit_on_disk_widens_it() {
    let mut managed = Managed::new().await;
    managed.script(&format!("create notes.js permissions = {{ fs: true }}; {NOTES}")).await;
    managed.change("mv notes.js memo.js").await;
    managed.folder.sync().await.unwrap();
    assert_eq!(managed.rig.say("/notes").await, "from chat");

    let wider =
        format!("permissions = {{ fs: true, llm: true }}; {}", NOTES.replace("chat", "disk"));
    managed.write("memo.js", &wider);
    managed.folder.sync().await.unwrap();
    let error = managed.rig.scripts.list().remove(0).error.unwrap().to_string();
    assert!(error.contains(r#"permissions {"llm":true}"#), "{error}");
    assert!(error.contains("vicky script trust memo"), "{error}");
    assert_eq!(managed.rig.say("/notes").await, "from chat");

    assert_eq!(managed.folder.trust(&["memo", "own"]).await.unwrap(), [true, false]);
    managed.folder.sync().await.unwrap();
    assert_eq!(managed.rig.say("/notes").await, "from disk");
}

#[tokio::test]
async fn a_damaged_lock_file_trusts_nothing_and_loses_nothing() {
    let mut managed = Managed::with_notes().await;
    let whole = managed.read("scripts.lock");
    let damaged = [
        String::new(),
        "{}".to_owned(),
        whole.chars().take(whole.len() / 2).collect(),
        format!("<<<<<<< HEAD\n{whole}"),
        whole.replace("chat", "caht"),
        whole.replace("\"version\": 1", "\"version\": 2"),
    ];
    for text in damaged.iter().map(Some).chain([None]) {
        match text {
            Some(text) => managed.write("scripts.lock", text),
            None => managed.change("rm scripts.lock").await,
        }
        for source in managed.folder.sources().await.unwrap().into_values() {
            assert!(source.unwrap_err().message().starts_with("scripts.lock cannot be used"));
        }
        assert!(managed.script("create other.js 1").await.contains("scripts.lock cannot be used"));
        assert_eq!(fs::read_to_string(managed.path("scripts.lock")).ok().as_ref(), text);
        managed.folder.sync().await.unwrap();
        let running = managed.rig.scripts.list();
        let running =
            running.iter().map(|script| (&*script.name, script.is_live, script.is_isolated));
        assert_eq!(Vec::from_iter(running), [("notes", true, true), ("own", true, false)]);
    }
    managed.write("scripts.lock", &format!("\u{feff}{}", whole.replace('\n', "\r\n")));
    assert_eq!(managed.confined().await, "notes");

    managed.write("scripts.lock", "{");
    managed.change("new more.js; trust own").await;
    assert_eq!(managed.confined().await, "more notes");
    assert_eq!(managed.read("scripts.lock.damaged"), "{");
}

#[tokio::test]
async fn an_installed_script_is_confined_and_its_entry_is_kept_whole() {
    let mut managed = Managed::with_notes().await;
    let installed = r#""installed", "from": "the gallery""#;
    managed.write("scripts.lock", &managed.read("scripts.lock").replace(r#""chat""#, installed));
    managed.change("mv notes.js memo.js").await;
    assert_eq!(managed.confined().await, "memo");
    let lock: Value = serde_json::from_str(&managed.read("scripts.lock")).unwrap();
    let entry = &lock["scripts"]["memo"];
    assert_eq!([&entry["origin"], &entry["from"]], ["installed", "the gallery"]);
}

#[tokio::test]
async fn an_older_lock_file_does_not_trust_what_was_saved_since() {
    let mut managed = Managed::with_notes().await;
    let older = managed.read("scripts.lock");
    managed.script("create later.js vicky.command({ name: 'later', execute() {} })").await;
    managed.write("scripts.lock", &older);
    assert_eq!(managed.confined().await, "later notes");
    managed.change("trust later; mv later.js later.off; scan; mv later.off later.js").await;
    managed.change("scan; mv later.js other.js; scan; mv other.js later.js").await;
    assert_eq!(managed.confined().await, "notes");
}

#[tokio::test]
async fn the_notes_of_the_first_release_become_entries() {
    let release = include_str!("../promised/from-chat.md");
    for (steps, confined) in [
        ("scan", "note"),
        ("newline note.js", "note"),
        ("mv note.js memo.ts", "memo"),
        ("mv note.js note.bak; scan; mv note.bak note.js", "note"),
        ("scan; edit note.js", "note"),
        // In that release, an edit was the way to make a script one's own.
        ("edit note.js", ""),
    ] {
        let mut managed = Managed::new().await;
        for section in release.split("\n## scripts/").skip(1) {
            let (_, text) = section.split("```").nth(1).unwrap().split_once('\n').unwrap();
            managed.write(section.lines().next().unwrap(), text);
        }
        managed.change(steps).await;
        assert_eq!(managed.confined().await, confined, "{steps}");
        assert!(!managed.path(".from-chat").exists());
        for source in managed.folder.sources().await.unwrap().into_values().flatten() {
            assert!(source.granted().is_none_or(|granted| granted.fs), "{steps}");
        }
    }
}

#[tokio::test]
async fn a_scan_notices_what_has_undone_a_change_from_chat() {
    let mut managed = Managed::with_notes().await;
    managed.change("rm notes.js; new late.js").await;
    managed.script("load late").await;
    managed.script(&format!("update own {}", OWN.replace("by hand", "by chat"))).await;
    managed.change("rm late.js").await;
    managed.write("own.js", OWN);
    managed.folder.sync().await.unwrap();
    assert_eq!(
        Vec::from_iter(managed.rig.scripts.list().into_iter().map(|script| script.name)),
        ["own"]
    );
    assert_eq!(managed.rig.say("/own").await, "by hand");

    managed.change("trust own").await;
    managed.folder.sync().await.unwrap();
    managed.change("delete own").await;
    managed.write("own.js", OWN);
    managed.folder.sync().await.unwrap();
    assert_eq!(managed.rig.say("/own").await, "by hand");
}
