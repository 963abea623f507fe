//! What the release binary costs to run: `cargo bench -p vicky-bot --bench cost [-- requests | hears | scale | nodes]`, or
//! beside its peers, `tests/peers/run`. Linux only.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::print_stdout
)]

mod nodes;
mod peers;
mod requests;
mod scale;
mod scripts;
#[path = "../support/mod.rs"]
mod support;
mod workloads;

const RUNS: usize = 3;

/// What was measured, its value, its unit, and what it should be.
type Figure = (&'static str, f64, &'static str, Option<Target>);

#[derive(Clone, Copy)]
enum Target {
    AtMost(f64),
    AtLeast(f64),
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|it| it != "--bench"));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => {
            report(RUNS, async || {
                [
                    workloads::run().await,
                    scripts::run().await,
                    scripts::hearing().await,
                    requests::run().await,
                ]
                .concat()
            })
            .await
        }
        ["requests"] => report(1, requests::run).await,
        ["hears"] => report(RUNS, scripts::hearing).await,
        ["scale"] => report(1, scale::run).await,
        ["nodes"] => report(RUNS, nodes::run).await,
        ["peers", folder, ref names @ ..] => peers::compare(folder.as_ref(), names).await,
        _ => {
            panic!("give nothing, `requests`, `hears`, `scale`, `nodes` or `peers FOLDER [NAME…]`")
        }
    }
}

async fn report(count: usize, run: impl AsyncFn() -> Vec<Figure>) {
    let mut runs = Vec::new();
    for _ in 0..count {
        runs.push(run().await);
    }
    println!("| Measure | Median of {count} | Range | Target |\n|---|---|---|---|");
    for (row, (name, _, unit, target)) in runs[0].iter().enumerate() {
        let mut values: Vec<_> = runs.iter().map(|run| run[row].1).collect();
        values.sort_by(f64::total_cmp);
        let (low, median, high) = (values[0], values[count / 2], values[count - 1]);
        let target = target.map(|target| {
            let (bound, is_missed) = match target {
                Target::AtMost(most) => (format!("{most}"), median > most),
                Target::AtLeast(least) => (format!("at least {least}"), median < least),
            };
            format!("{bound} {unit}{}", if is_missed { ", MISSED" } else { "" })
        });
        let digits = if median < 2.0 { 3 } else { 1 };
        println!(
            "| {name} | {median:.digits$} {unit} | {low:.digits$} to {high:.digits$} | {} |",
            target.unwrap_or_default()
        );
    }
}
