//! Stored data belongs to a script, and not to its name.

use std::fs;

use crate::{origins::Managed, rig::*};

/// `/go TEXT` stores a text in both places, and a bare `/go` shows them.
fn notes(version: usize) -> String {
    let body = "if (text) { await vicky.kv.set('k', text); await vicky.fs.write('f', text) }
                return `${await vicky.kv.get('k')} ${await vicky.fs.read('f')}`";
    go("notes.js", &format!("permissions = {{ fs: true }}; version = {version};"), body)
}

async fn with_a_secret() -> Managed {
    let managed = Managed::new().await;
    managed.script(&format!("create notes.js {}", notes(1))).await;
    assert_eq!(managed.rig.say("/go secret").await, "secret secret");
    managed
}

#[tokio::test]
async fn a_new_script_starts_empty_and_a_rollback_gets_its_own_data_back() {
    let managed = with_a_secret().await;
    for (command, stored) in [
        (format!("update notes {}", notes(2)), "secret secret"),
        ("rollback notes 1".to_owned(), "secret secret"),
    ] {
        managed.script(&command).await;
        assert_eq!(managed.rig.say("/go").await, stored);
    }
    managed.script("delete notes").await;
    assert!(managed.script("create notes.js onLoad = () => null.x").await.contains("Not saved"));
    managed.script("rollback notes").await;
    assert_eq!(managed.rig.say("/go").await, "secret secret");

    managed.script("delete notes").await;
    managed.script(&format!("create notes.js {}", notes(1))).await;
    assert_eq!(managed.rig.say("/go").await, "null null");
    managed.rig.say("/go second").await;
    for stored in ["secret secret", "second second"] {
        managed.script("rollback notes").await;
        assert_eq!(managed.rig.say("/go").await, stored);
    }
}

#[tokio::test]
async fn a_new_script_starts_empty_if_either_step_was_taken_in_the_folder() {
    let mut managed = with_a_secret().await;
    managed.script("delete notes").await;
    managed.write("notes.js", &notes(2));
    managed.folder.sync().await.unwrap();
    assert_eq!(managed.rig.say("/go").await, "null null");

    // This one has no history, since the operator wrote it and removed it.
    let mut managed = Managed::new().await;
    managed.write("notes.js", &notes(1));
    managed.folder.sync().await.unwrap();
    managed.rig.say("/go secret").await;
    fs::remove_file(managed.path("notes.js")).unwrap();
    managed.script(&format!("update notes.js {}", notes(2))).await;
    assert_eq!(managed.rig.say("/go").await, "null null");
}

#[tokio::test]
async fn a_file_that_leaves_the_folder_for_a_while_keeps_its_data() {
    let mut managed = with_a_secret().await;
    fs::remove_file(managed.path("notes.js")).unwrap();
    managed.folder.sync().await.unwrap();
    managed.write("notes.js", &notes(2));
    managed.folder.sync().await.unwrap();
    assert_eq!(managed.rig.say("/go").await, "secret secret");
}

#[tokio::test]
async fn a_deleted_scripts_data_goes_with_the_last_version_that_could_bring_it_back() {
    let managed = with_a_secret().await;
    let old_file = managed.rig.files.path().join("notes/f");
    managed.script("delete notes").await;
    for version in 2..=21 {
        assert!(old_file.exists(), "{version}");
        managed.script(&format!("update notes.js {}", notes(version))).await;
        if version == 2 {
            managed.rig.say("/go second").await;
        }
    }
    assert!(!old_file.exists());
    assert_eq!(managed.rig.say("/go").await, "second second");
}

#[tokio::test]
async fn a_script_that_was_away_gets_its_data_back_after_another_has_had_its_name() {
    let mut managed = Managed::new().await;
    managed.write("notes.js", &notes(1));
    managed.folder.sync().await.unwrap();
    managed.rig.say("/go secret").await;
    fs::remove_file(managed.path("notes.js")).unwrap();
    managed.folder.sync().await.unwrap();
    for _ in 0..2 {
        managed.script(&format!("create notes.js {}", notes(2))).await;
        assert_eq!(managed.rig.say("/go").await, "null null");
        managed.script("delete notes").await;
    }
    managed.write("notes.js", &notes(1));
    managed.folder.sync().await.unwrap();
    assert_eq!(managed.rig.say("/go").await, "secret secret");
}

#[tokio::test]
async fn a_second_value_of_a_lua_call_is_no_owner() {
    let rig = Rig::new();
    let body = "vicky.kv.set('k', ('a  b'):gsub(' +', ' ')) return vicky.kv.get('k')";
    rig.load("a.lua", &go("a.lua", "", body)).await;
    assert_eq!(rig.say("/go").await, "a b");
}

#[tokio::test]
async fn expired_entries_are_erased_though_the_script_writes_no_more() {
    let store = std::sync::Arc::new(InMemoryStore::default());
    let agent = Agent::builder(ScriptedModel::default()).build().unwrap();
    let scripts = Scripts::builder(&agent).state(store.clone()).build();
    let code = "async function onLoad() {
        await vicky.kv.set('stays', 1);
        for (let i = 0; i < 600; i++) await vicky.kv.set(i, 'words', { ttlMs: 1 });
        await vicky.sleep(5);
    }";
    scripts.load(Source::new("a.js", code).unwrap()).await.unwrap();
    assert_eq!(store.keys("script/a").await.unwrap().len(), 601);
    tokio::time::pause();
    tokio::time::sleep(std::time::Duration::from_secs(601)).await;
    assert_eq!(store.keys("script/a").await.unwrap(), ["stays"]);
}
