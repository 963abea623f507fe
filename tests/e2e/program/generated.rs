//! Files that are made from the code. `UPDATE=1 cargo test -p vicky-bot generated` rewrites them.

use std::{fs, path::Path};

use crate::prelude::*;

fn assert_current(file: &str, expected: &str) {
    let path = repository().join(file);
    if std::env::var_os("UPDATE").is_some() {
        fs::create_dir_all(path.parent().unwrap())
            .and_then(|()| fs::write(&path, expected))
            .unwrap();
    }
    assert!(
        fs::read_to_string(path).is_ok_and(|it| it == expected),
        "{file} is out of date; run with UPDATE=1"
    );
}

fn files_in(directory: &Path) -> Vec<String> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        match entry.path().is_dir() {
            _ if ["data", "config.local.json"].contains(&name.as_str()) => {}
            true => {
                files.extend(files_in(&entry.path()).iter().map(|file| format!("{name}/{file}")))
            }
            false => files.push(name),
        }
    }
    files.sort();
    files
}

#[tokio::test]
async fn the_config_directory_is_the_embedded_starter() {
    let home = Home::new();
    home.run(&["init"]).await;
    let written = files_in(&home.path(""));
    for file in &written {
        assert_current(&format!("config/{file}"), &fs::read_to_string(home.path(file)).unwrap());
    }
    assert!(files_in(&repository().join("bot/starter")).iter().all(|file| written.contains(file)));
    // A script of the developer's own may lie there, so only what git tracks counts.
    let tracked = std::process::Command::new("git")
        .arg("ls-files")
        .current_dir(repository().join("config"))
        .output();
    for file in String::from_utf8(tracked.map(|it| it.stdout).unwrap_or_default()).unwrap().lines()
    {
        assert!(written.iter().any(|it| it == file), "config/{file} is not in the starter");
    }
}

fn add_rows(prefix: &str, schema: &Value, page: &mut String) {
    for (key, field) in schema["properties"].as_object().into_iter().flatten() {
        let kind = |schema: &Value| {
            schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or("any").to_owned()
        };
        let shown = match kind(field).as_str() {
            "array" => format!("list of {}s", kind(&field["items"])),
            other => other.to_owned(),
        };
        let default =
            Some(&field["default"]).filter(|it| !it.is_null() && field["properties"].is_null());
        let default = default.map(|it| format!("`{it}`")).unwrap_or_default();
        let meaning = field["description"].as_str().unwrap().replace('\n', " ");
        page.push_str(&format!("| `{prefix}{key}` | {shown} | {default} | {meaning} |\n"));
        add_rows(&format!("{prefix}{key}."), field, page);
        add_rows(&format!("{prefix}{key}[]."), &field["items"], page);
        let entry = if key == "groups" { "ID" } else { "NAME" };
        add_rows(&format!("{prefix}{key}.{entry}."), &field["additionalProperties"], page);
    }
}

#[tokio::test]
async fn the_config_reference_comes_from_the_types() {
    let schema = serde_json::from_str(&Home::new().run(&["config", "--schema"]).await.out).unwrap();
    let mut page =
        "# Configuration keys\n\nThis page is generated from `bot/src/config/types.rs`. \
                    [Configuration](configuration.md) explains files and layers.\n\n\
                    | Key | Type | Default | Meaning |\n|---|---|---|---|\n"
            .to_owned();
    add_rows("", &schema, &mut page);
    assert_current("docs/configuration-keys.md", &page);
}

#[test]
fn the_script_reference_comes_from_the_host_api() {
    let lead = "# Script API\n\nThis page is generated from `vicky-script/src/api/functions/`. [Scripts](scripts.md) explains how to use it.\n\n\
                Names are the same in JS, TS and Lua. In JS, a call with a `Promise` takes effect whether or not you await it. \
                In Lua it waits and gives the value, and null is `nil`.\n\n";
    assert_current("docs/script-api.md", &(lead.to_owned() + &vicky_script::api_reference()));
}

#[tokio::test]
async fn the_list_of_routes_comes_from_the_openapi_document() {
    let (_world, api) = World::serving(json!({}), &[]).await;
    let document = api.get("/openapi.json").await;
    let mut page = "# HTTP routes\n\nThis page is generated from `GET /openapi.json`, which also has the fields of each answer. \
[HTTP API](api.md) explains them. A field in bold is required.\n\n| Route | Key | Does | Takes |\n|---|---|---|---|\n".to_owned();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, it) in methods.as_object().unwrap() {
            let mark = |name: &str, is_required| {
                if is_required { format!("**`{name}`**") } else { format!("`{name}`") }
            };
            let query =
                it["parameters"].as_array().unwrap().iter().filter(|it| it["in"] == "query");
            let mut fields = Vec::from_iter(
                query.map(|it| mark(it["name"].as_str().unwrap(), it["required"] == true)),
            );
            for body in it["requestBody"]["content"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|it| &it.1["schema"])
            {
                let is_required = |name: &str| {
                    body["required"].as_array().is_some_and(|all| all.contains(&name.into()))
                };
                fields.extend(
                    body["properties"]
                        .as_object()
                        .into_iter()
                        .flatten()
                        .map(|(name, _)| mark(name, is_required(name))),
                );
            }
            let key = it["description"]
                .as_str()
                .unwrap()
                .rsplit(' ')
                .nth(1)
                .unwrap()
                .replace("no", "none");
            let (method, summary) = (method.to_uppercase(), it["summary"].as_str().unwrap());
            page += &format!("| `{method} {path}` | {key} | {summary} | {} |\n", fields.join(" "));
        }
    }
    assert_current("docs/api-routes.md", &page);
}
