//! What the manual of a release shows, and what that release has stored, must keep working.
//!
//! The files in `tests/promised/` keep the wording of the release, so that rewriting the manual
//! cannot drop a promise.

mod calls;
mod settings;
pub(crate) mod stored_data;
mod unfinished_runs;

use crate::prelude::*;

const EXAMPLES: &str = "examples.md";

pub(crate) fn promised(file: &str) -> String {
    std::fs::read_to_string(repository().join("tests/promised").join(file)).unwrap()
}

/// Each heading of a page in `tests/promised/`, with the fenced block below it.
fn sections(file: &str) -> Vec<(String, String)> {
    let section = |text: &str| {
        let (_language, block) = text.split("```").nth(1).unwrap().split_once('\n').unwrap();
        (text.lines().next().unwrap().to_owned(), block.to_owned())
    };
    promised(file).split("\n## ").skip(1).map(section).collect()
}

#[tokio::test]
async fn the_script_examples_pass_their_transcripts() {
    let home = Home::new();
    for (file, text) in sections(EXAMPLES) {
        home.save(&file, text);
    }
    let report = home.does("test").await;
    assert!(report.ends_with("\n9 passed, 0 failed\n"), "{report}");
}
