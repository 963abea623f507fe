//! `vicky kb`

use std::{collections::BTreeSet, path::PathBuf, process::ExitCode};

use anyhow::ensure;
use clap::{Args, Subcommand};
use serde_json::json;
use vicky_core::{ConversationId, notes::Scope};
use vicky_memory::{FileStatus, Hit, Indexing, Progress};

use super::recall::{Desk, Search, bar};
use crate::{
    config::{DEFAULT_COLLECTION, Loaded, check_collection_name},
    terminal::Screen,
};

#[derive(Args)]
pub(super) struct Among {
    /// Only this collection
    #[arg(long, value_name = "NAME")]
    collection: Option<String>,
}

#[derive(Subcommand)]
pub(super) enum KbCommand {
    /// Index files and folders, and follow their changes from now on
    Add {
        /// Folders, or txt, md, html, pdf, docx and xlsx files
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// The collection to put them in
        #[arg(long, value_name = "NAME", default_value = DEFAULT_COLLECTION, value_parser = check_collection_name)]
        collection: String,
    },
    /// Search the documents as file_search does
    Search {
        #[command(flatten)]
        search: Search,
        #[command(flatten)]
        among: Among,
    },
    /// List the files, with the cause for any that cannot be read
    List(Among),
    /// Take paths that were added out again; the files themselves stay
    Remove {
        /// As they were added
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        among: Among,
    },
    /// Read new and changed files now, and drop deleted ones
    Reindex {
        /// Read every file, and make all indexes and vectors anew, also those of memory
        #[arg(long)]
        full: bool,
    },
}

pub(super) async fn run(
    loaded: Loaded,
    command: KbCommand,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let desk = Desk::open(loaded, screen).await?;
    let went_well = match command {
        KbCommand::Add { paths, collection } => add(&desk, &paths, collection).await,
        KbCommand::Search { search: wanted, among } => {
            search(&desk, wanted, among).await.map(|()| true)
        }
        KbCommand::List(among) => list(&desk, among).await.map(|()| true),
        KbCommand::Remove { paths, among } => remove(&desk, &paths, among).await,
        KbCommand::Reindex { full } => reindex(&desk, full).await,
    };
    desk.close().await;
    Ok(if went_well? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn collections(desk: &Desk<'_>, among: Among) -> anyhow::Result<Vec<String>> {
    let all = Vec::from_iter(desk.recall.knowledge.collections());
    if all.is_empty() {
        desk.screen.remark("warning: there are no documents yet; `vicky kb add PATH` adds some");
    }
    let Some(name) = among.collection else { return Ok(all) };
    ensure!(all.contains(&name), "there is no collection `{name}`, only: {}", all.join(", "));
    Ok(vec![name])
}

/// Says whether every file could be read.
async fn index(desk: &Desk<'_>, collection: &str, all: bool) -> anyhow::Result<bool> {
    let bar = bar("reading", Some(0));
    let show = |Progress { done, total, .. }| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    };
    let Indexing { read, unchanged, removed, faults, .. } =
        desk.recall.knowledge.index(collection, all, &show).await?;
    bar.finish_and_clear();
    desk.embed([Scope::Collection(collection.to_owned())]).await;
    faults
        .iter()
        .for_each(|(path, cause)| desk.screen.remark(format!("{}: {cause}", path.display())));
    desk.screen.line(format!(
        "{collection}: files read {read}, unchanged {unchanged}, removed {removed}, unreadable {}",
        faults.len()
    ));
    Ok(faults.is_empty())
}

async fn add(desk: &Desk<'_>, paths: &[PathBuf], collection: String) -> anyhow::Result<bool> {
    let knowledge = &desk.recall.knowledge;
    let (is_new, mut added) = (!knowledge.collections().contains(&collection), 0);
    for path in paths {
        match knowledge.add(&collection, path).await {
            Ok(()) => added += 1,
            Err(error) => desk.screen.remark(error.to_string()),
        }
    }
    let went_well = added > 0 && index(desk, &collection, false).await?;
    if is_new && added > 0 {
        desk.screen.remark(format!("note: admins can search it in private; for a group, say `/group knowledge.{collection} on` there"));
    }
    Ok(went_well && added == paths.len())
}

async fn search(desk: &Desk<'_>, search: Search, among: Among) -> anyhow::Result<()> {
    let (knowledge, collections) = (&desk.recall.knowledge, collections(desk, among)?);
    for collection in &collections {
        if knowledge.files(collection).await?.is_empty() {
            desk.screen.remark(format!(
                "warning: nothing of `{collection}` is indexed; `vicky kb reindex` reads its files"
            ));
        }
    }
    desk.embed(collections.iter().cloned().map(Scope::Collection)).await;
    let show = |hit: &Hit| {
        let (note, place) = (&hit.note, hit.place());
        let shown = format!(
            "{}\n    {}\n",
            format!("{}  {place}", note.key).trim_end(),
            note.text.replace('\n', "\n    ")
        );
        (
            json!({ "id": note.id, "source": note.key, "text": note.text, "score": hit.score, "place": place }),
            shown,
        )
    };
    let find = async |query| knowledge.search(&collections, &query).await;
    desk.answer(search, ConversationId::console("knowledge"), find, show).await
}

async fn list(desk: &Desk<'_>, among: Among) -> anyhow::Result<()> {
    for collection in collections(desk, among)? {
        let files = desk.recall.knowledge.files(&collection).await?;
        desk.screen.line(format!("{collection}: files {}", files.len()));
        for FileStatus { path, passages, fault, .. } in files {
            let fault = fault.map(|cause| format!("; unreadable: {cause}")).unwrap_or_default();
            desk.screen.line(format!("  {}  passages {passages}{fault}", path.display()));
        }
    }
    Ok(())
}

async fn remove(desk: &Desk<'_>, paths: &[PathBuf], among: Among) -> anyhow::Result<bool> {
    let (knowledge, collections) = (&desk.recall.knowledge, collections(desk, among)?);
    let (mut changed, mut went_well) = (BTreeSet::new(), true);
    for path in paths {
        let mut was_added = false;
        for collection in &collections {
            if knowledge.remove(collection, path).await? {
                changed.insert(collection);
                was_added = true;
            }
        }
        if !was_added {
            went_well = false;
            desk.screen.remark(format!(
                "{}: it was not added under this path. If it lies in a folder that was, or that the settings name, \
                 put it in knowledge.ignore",
                path.display()
            ));
        }
    }
    for collection in changed {
        index(desk, collection, false).await?;
    }
    Ok(went_well)
}

async fn reindex(desk: &Desk<'_>, full: bool) -> anyhow::Result<bool> {
    if full {
        let bar = bar("rebuilding", None);
        desk.recall.retriever.rebuild(&|count| bar.inc(count)).await?;
    }
    if let dropped @ 1.. = desk.recall.knowledge.drop_unnamed().await? {
        desk.screen.line(format!(
            "Files removed with collections that the settings no longer name: {dropped}."
        ));
    }
    let mut went_well = true;
    for collection in desk.recall.knowledge.collections() {
        went_well &= index(desk, &collection, full).await?;
    }
    Ok(went_well)
}
