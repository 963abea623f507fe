//! Embedding and rerank models.

use crate::{memory::recall::remembering, prelude::*};

const SEARCH: &str = "memory search --conversation group:300";

#[tokio::test]
async fn meaning_is_found_and_a_new_model_embeds_everything_again() {
    let server = Embeddings::start().await;
    server.state.lock().largest_batch = 3;
    let world = remembering(json!({})).await;
    let fillers = Vec::from_iter((0..12).map(|it| format!("filler {it}")));
    let notes =
        ["unembeddable", "I drink espresso"].into_iter().chain(fillers.iter().map(String::as_str));
    world.home.import("group:300", &Vec::from_iter(notes.map(|it| (STRANGER, it)))).await;
    for model in ["first", "second"] {
        world
            .configure(
                json!({ "memory": { "enabled": true }, "embedding": server.settings(model) }),
            )
            .await;
        server.has_embedded(model, "filler 11").await;
        world
            .admin()
            .polls("/tool memory_search {\"query\": \"caffeine\"}", "I drink espresso")
            .await;
    }
    world.member().tells("谁喝咖啡").await;
    assert_eq!(world.model.recalled(), ["I drink espresso"]);
    server.has_embedded("second", "谁喝咖啡").await;
    assert_eq!(world.home.finds(&format!("{SEARCH} unembeddable"), "text").await, ["unembeddable"]);
}

#[tokio::test]
async fn a_turn_goes_on_when_a_model_is_slow_or_refuses() {
    let server = Embeddings::start().await;
    let rerank =
        json!({ "enabled": true, "baseUrl": server.url, "apiKey": EMBEDDING_KEY, "model": "r" });
    let settings =
        json!({ "embedding": server.settings("m"), "rerank": rerank, "searchTimeoutMs": 300 });
    let world = remembering(settings).await;
    let notes = ["plum one", "plum two", "pear one", "pear two"];
    world.home.import("group:300", &notes.map(|it| (STRANGER, it))).await;
    server.is_open.send_replace(false);
    world.member().tells("plums?").await;
    assert_eq!(world.model.recalled(), notes[..2]);
    world.log().has("the search by meaning is left out: it took more than").await;
    server.state.lock().is_down = true;
    server.is_open.send_replace(true);
    world.member().tells("pears?").await;
    assert_eq!(world.model.recalled(), notes[2..]);
    world.log().has("401 Unauthorized: wrong key: Bearer ***").await;
    assert!(!world.log().text().contains(EMBEDDING_KEY));
}

#[tokio::test]
async fn what_is_forgotten_while_a_model_is_asked_stays_forgotten() {
    let server = Embeddings::start().await;
    let world =
        remembering(json!({ "embedding": server.settings("m"), "searchTimeoutMs": 60_000 })).await;
    world.home.import("group:300", &[(MEMBER, "my kitten is Mochi")]).await;
    server.is_open.send_replace(false);
    let before = *server.waiting.borrow();
    world.model.will([says("ok")]);
    world.admin().asks("any kitten here?");
    server.waiting.subscribe().wait_for(|it| *it > before).await.unwrap();
    world.member().says("/forget all");
    world.home.comes_to_forget("Mochi").await;
    server.is_open.send_replace(true);
    world.admin().hears("ok").await.hears_about("Forgotten").await;
    assert!(!world.model.last_request().to_string().contains("Mochi"));
}

#[tokio::test]
async fn each_kind_of_rerank_decides_the_order() {
    let (home, server, model) = (Home::new(), Embeddings::start().await, Model::start().await);
    let notes = ["fig", "a fig tree", "the fig tree in the yard"];
    home.import("group:300", &notes.map(|it| (STRANGER, it))).await;
    let found = async || home.finds(&format!("{SEARCH} fig"), "text").await;
    assert_eq!(found().await, notes);
    for (api, url) in
        [("cohere", server.url.as_str()), ("dashscope", server.url.trim_end_matches("/v1"))]
    {
        let rerank = json!({ "enabled": true, "api": api, "baseUrl": url, "apiKey": EMBEDDING_KEY, "model": "r" });
        home.save("config.local.json", json!({ "rerank": rerank }).to_string());
        assert_eq!(found().await, [notes[2], notes[1], notes[0]], "{api}");
    }
    let settings = json!({ "baseUrl": model.url, "apiKey": KEY, "rerank": { "enabled": true, "api": "chat" } });
    home.save("config.local.json", settings.to_string());
    model.will([says("{\"best\": [1, 99, 1]}"), says("no idea")]);
    assert_eq!(found().await, [notes[1], notes[0], notes[2]]);
    assert_eq!(found().await, notes);
}

#[tokio::test]
async fn settings_that_cannot_work_name_their_key() {
    let faults = [
        (
            json!({ "embedding": { "enabled": true, "baseUrl": "", "model": "" } }),
            "embedding.enabled: it needs `baseUrl`",
        ),
        (
            json!({ "memory": { "distillationSchedule": "nightly" } }),
            "memory.distillationSchedule: ",
        ),
        (json!({ "knowledge": { "chunkSize": 0 } }), "knowledge.chunkSize: expected"),
    ];
    for (settings, fault) in faults {
        let done = Home::new().save("config.json", settings.to_string()).run(&["check"]).await;
        assert!(done.code == 1 && done.err.contains(fault), "{done:?}");
    }
}

#[cfg(feature = "local-embeddings")]
#[tokio::test]
#[ignore = "downloads 91 MB from Hugging Face"]
async fn a_local_model_is_fetched_once_and_also_read_from_a_folder() {
    let (home, model) = (Home::new(), "sentence-transformers/all-MiniLM-L6-v2");
    home.import("group:300", &[(1, "My puppy chews shoes"), (2, "The invoice is overdue")]).await;
    let folder = home.path("data/models").join(model.replace('/', "--"));
    for (model, is_online) in [(json!(model), true), (json!(model), false), (json!(folder), false)]
    {
        home.save(
            "config.local.json",
            json!({ "embedding": { "enabled": true, "local": true, "model": model } }).to_string(),
        );
        let mut search =
            home.command(&["memory", "search", "dog", "--conversation", "group:300", "--top", "1"]);
        match is_online {
            true => search.envs(std::env::vars().filter(|(name, _)| !name.starts_with("VICKY_"))),
            false => search.env("HTTPS_PROXY", Web::start().await.url("")),
        };
        let done = search.output().await.unwrap();
        assert!(String::from_utf8_lossy(&done.stdout).contains("My puppy"), "{done:?}");
    }
}
