//! Several nodes on one PostgreSQL, one peer and one model. Each has a config directory of its own.

use std::{fs, time::Duration};

use serde_json::Value;

use super::{
    PATIENCE,
    api::{Api, with_server},
    peer::Peer,
    postgres::Database,
    program::{Home, Process},
    world::World,
};

pub(crate) struct Node {
    pub(crate) process: Process,
    pub(crate) home: Home,
    pub(crate) api: Api,
}

pub(crate) struct Cluster {
    /// Its bot is the first node.
    pub(crate) world: World,
    pub(crate) api: Api,
    pub(crate) others: Vec<Node>,
    pub(crate) database: Database,
}

impl Cluster {
    /// All start together, on an empty database.
    pub(crate) async fn start(nodes: usize, mut settings: Value, files: &[(&str, &str)]) -> Self {
        let database = Database::start().await;
        settings["database"] = database.url.as_str().into();
        let world =
            World::start_unconnected(Peer::start().await, with_server(settings), files).await;
        let started = Vec::from_iter((1..nodes).map(|_| Self::launch(&world, files)));
        let mut cluster =
            Self { api: Api::of(world.log()).await, world, others: Vec::new(), database };
        for (process, home) in started {
            cluster.others.push(Node { api: Api::of(&process.log).await, process, home });
        }
        cluster.has_on_qq(nodes).await;
        cluster
    }

    fn launch(world: &World, files: &[(&str, &str)]) -> (Process, Home) {
        let home = Home::new();
        for file in ["config.json", "config.local.json"] {
            home.save(file, fs::read(world.home.path(file)).unwrap());
        }
        files.iter().for_each(|(file, text)| _ = home.save(file, text));
        (Process::start(&mut home.command(&["run"])), home)
    }

    pub(crate) async fn add_node(&mut self) -> &Node {
        let (process, home) = Self::launch(&self.world, &[]);
        self.others.push(Node { api: Api::of(&process.log).await, process, home });
        self.others.last().unwrap()
    }

    pub(crate) async fn has_on_qq(&self, nodes: usize) {
        self.comes_to(
            "SELECT count(*) FROM vicky.nodes \
             WHERE 'api' = ANY(routes) AND array_to_string(routes, ' ') LIKE '%qq:%'",
            &nodes.to_string(),
        )
        .await;
        // Each node learns of the others with its next heartbeat.
        let now = self.database.sql("SELECT now()").await;
        self.comes_to(&format!("SELECT bool_and(seen > '{now}') FROM vicky.nodes"), "t").await;
    }

    pub(crate) async fn comes_to(&self, sql: &str, rows: &str) {
        let deadline = std::time::Instant::now() + PATIENCE;
        while self.database.sql(sql).await != rows {
            assert!(std::time::Instant::now() < deadline, "{sql} is not {rows}:\n{}", self.logs());
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    pub(crate) fn logs(&self) -> String {
        let others = self.others.iter().map(|it| it.process.log.text());
        Vec::from_iter(others.chain([self.world.log().text()])).join("\n----\n")
    }
}
