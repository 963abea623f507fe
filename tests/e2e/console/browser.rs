//! Runs a script of `tests/python/console` in Chromium, and plays the world around it.
//!
//! The script prints a line of JSON where it needs something, and waits for a line in answer.

use std::{process::Stdio, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    time::timeout,
};

use crate::prelude::*;

const PATIENCE: Duration = Duration::from_secs(300);

pub(super) struct Browser {
    process: Child,
    requests: Lines<BufReader<ChildStdout>>,
    errors: Transcript,
}

impl Browser {
    pub(super) fn start(script: &str, arguments: &[&str]) -> Self {
        let mut command = Command::new(std::env::var("TEST_PYTHON").unwrap());
        command
            .arg("-B")
            .arg(repository().join("tests/python/console").join(script))
            .args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.env("NO_PROXY", "127.0.0.1").kill_on_drop(true).spawn().unwrap();
        let errors = Transcript::default();
        errors.follow(process.stderr.take().unwrap());
        Self { requests: BufReader::new(process.stdout.take().unwrap()).lines(), process, errors }
    }

    async fn next(&mut self) -> Option<Value> {
        let line = timeout(PATIENCE, self.requests.next_line()).await.unwrap().unwrap();
        if line.is_none() {
            assert!(self.process.wait().await.unwrap().success(), "{}", self.errors.text());
        }
        line.map(|line| serde_json::from_str(&line).unwrap())
    }

    /// Waits until the script asks for `what`, and gives the text that it has sent along.
    pub(super) async fn asks_for(&mut self, what: &str) -> String {
        let request = self.next().await.unwrap();
        assert_eq!(request[0], what);
        request[1].as_str().unwrap().to_owned()
    }

    pub(super) async fn answer(&mut self, text: &str) {
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(format!("{text}\n").as_bytes()).await.unwrap();
    }

    pub(super) async fn ends(mut self) {
        assert_eq!(self.next().await, None);
    }
}
