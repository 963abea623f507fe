//! The web console: its routes, and its pages in a browser.

mod browser;
mod chats;
mod pages;
mod people;
mod scripts;
mod settings;
mod test_group;

use std::time::{Duration, Instant};

use crate::{prelude::*, support::PATIENCE};

/// A link for the server that `log` tells of.
async fn sign_in_link(home: &Home, log: &Transcript) -> String {
    let url = Api::of(log).await.url;
    let printed = home.does("console").await;
    format!("{url}/#{}", printed.trim().split_once('#').unwrap().1)
}

impl World {
    /// A client that has signed in as the console.
    async fn console(&self) -> Api {
        let link = sign_in_link(&self.home, self.log()).await;
        let (api, token) = (Api::of(self.log()).await, link.split_once("#token=").unwrap().1);
        let signed_in = api.with("").post("/api/console/sign-in", json!({ "token": token })).await;
        api.with(signed_in["key"].as_str().unwrap())
    }

    async fn with_console(settings: Value, files: &[(&str, &str)]) -> (Self, Api) {
        let (world, _) = Self::serving(settings, files).await;
        let console = world.console().await;
        (world, console)
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path(name)).unwrap()
    }
}

impl Api {
    /// Asks again until the answer is the one that is awaited.
    async fn comes_to(&self, path: &str, is_so: impl Fn(&Value) -> bool) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let answer = self.get(path).await;
            if is_so(&answer) {
                return answer;
            }
            assert!(Instant::now() < deadline, "{path}: {answer}");
            tokio::time::sleep(Duration::from_millis(30)).await;
        }
    }

    /// Changes the settings from what they are now. The keys of a path are joined by `/`.
    async fn change(&self, changes: &[(&str, Value)]) -> (u16, Value) {
        let values = self.get("/api/console/settings").await["values"].take();
        let changes = Vec::from_iter(changes.iter().map(|(path, value)| {
            let seen = values.pointer(&format!("/{path}"));
            json!({ "path": Vec::from_iter(path.split('/')), "value": value, "seen": seen })
        }));
        self.call("POST /api/console/settings", json!({ "changes": changes })).await
    }

    /// Gives the settings as they are afterwards.
    async fn saves(&self, changes: &[(&str, Value)]) -> Value {
        let (status, view) = self.change(changes).await;
        assert_eq!(status, 200, "{view}");
        view
    }

    /// Gives the reason.
    async fn cannot_save(&self, changes: &[(&str, Value)]) -> String {
        let (status, answer) = self.change(changes).await;
        assert_eq!(status, 422, "{answer}");
        answer["error"]["message"].as_str().unwrap().to_owned()
    }
}
