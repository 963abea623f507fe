//! `vicky db copy`

use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use tokio::sync::{mpsc, oneshot};
use vicky_core::SqliteStore;
use vicky_postgres::{Import, Postgres};

use crate::{
    cli::recall::bar,
    config::{DATABASE, DatabaseUrl, Loaded},
    storage,
    terminal::Screen,
};

pub(super) async fn run(loaded: Loaded, to: String, screen: &Screen) -> anyhow::Result<ExitCode> {
    let url = DatabaseUrl::try_from(to)
        .map_err(|_| anyhow!("--to takes postgres://USER:PASSWORD@HOST/DATABASE"))?;
    let file = loaded.data_directory().join(DATABASE);
    ensure!(tokio::fs::try_exists(&file).await?, "there is no {} to copy", file.display());
    let _lock = storage::lock(&loaded.data_directory()).await.context("stop the bot first")?;
    let target = Postgres::connect(&url.0).await.with_context(|| format!("cannot use {url}"))?;
    let import = target.import().await?.with_context(|| {
        format!("{url} is in use, or holds Vicky's data already; nothing was copied")
    })?;
    let source = storage::open_sqlite(&loaded).await?;
    let counts = copy(&source, import).await.context("nothing was copied");
    source.close().await;
    counts?
        .iter()
        .for_each(|(table, count)| screen.line(format!("{table}: {count} rows, verified")));
    screen.remark(format!(
        "Now set \"database\" to that address in config.local.json. {} is left as it was; delete it once the bot works, because /forget no longer reaches it.",
        file.display()
    ));
    Ok(ExitCode::SUCCESS)
}

async fn copy(source: &SqliteStore, import: Import) -> anyhow::Result<Vec<(&'static str, u64)>> {
    let ((tell_counts, counts), (send_rows, mut rows)) = (oneshot::channel(), mpsc::channel(2));
    let write = async {
        let counts: Vec<(&str, u64)> = counts.await.unwrap_or_default();
        let bar = bar("copying", Some(counts.iter().map(|(_, count)| count).sum()));
        while let Some((table, batch)) = rows.recv().await {
            bar.inc(Vec::len(&batch) as u64);
            import.add(table, batch).await.inspect_err(|_| rows.close())?;
        }
        Ok(counts)
    };
    let ((), counts) = tokio::try_join!(source.export(tell_counts, send_rows), write)?;
    for (table, count) in &counts {
        let arrived = import.count(table).await?;
        ensure!(arrived == *count, "{table} has {count} rows, and {arrived} arrived");
    }
    import.commit().await?;
    Ok(counts)
}
