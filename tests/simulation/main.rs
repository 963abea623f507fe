//! Runs the agent through thousands of random schedules, on paused time and in memory.
//!
//! A seed decides what people send, how long hooks, tools and the model take, which reads and writes
//! fail, and when the process ends. The journal of each run is then held against the rules in `checks`.
//!
//! `VICKY_SEED=17` replays one schedule and prints its journal. `VICKY_SCHEDULES` sets their number.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, clippy::print_stderr)]

mod actors;
mod channel;
mod checks;
mod journal;
mod process;
mod schedule;
mod stores;
mod world;

use std::{collections::BTreeMap, panic::catch_unwind, thread};

use crate::{journal::Journal, schedule::Schedule, world::World};

const SCHEDULES: u64 = 2000;

fn number_from_environment(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|value| value.parse().unwrap())
}

fn simulate(seed: u64) -> (Schedule, Journal) {
    // Everything runs on this thread, so this one generator decides every delay and every fault.
    fastrand::seed(seed);
    let schedule = Schedule::random();
    let world = World::new(schedule.clone());
    for ending in &schedule.endings {
        process::live(&world, Some(*ending));
    }
    process::live(&world, None);
    (schedule, world.take_journal())
}

/// What a number of schedules have led to.
#[derive(Default)]
struct Results {
    /// Each seed with a rule that it has broken.
    violations: Vec<(u64, String)>,
    /// How often each kind of situation has come up.
    coverage: BTreeMap<&'static str, usize>,
}

fn simulate_all(seeds: impl Iterator<Item = u64>) -> Results {
    let mut results = Results::default();
    for seed in seeds {
        let Ok((schedule, journal)) = catch_unwind(|| simulate(seed)) else {
            results.violations.push((seed, "the simulation panicked".to_owned()));
            continue;
        };
        let violations = checks::violations(&schedule, &journal);
        results.violations.extend(violations.into_iter().take(1).map(|rule| (seed, rule)));
        for (situation, count) in checks::situations(&journal) {
            *results.coverage.entry(situation).or_default() += count;
        }
    }
    results
}

fn replay(seed: u64) {
    let (schedule, journal) = simulate(seed);
    eprintln!("{schedule}\n{journal}");
    assert_eq!(checks::violations(&schedule, &journal), [""; 0]);
}

#[test]
fn every_schedule_keeps_the_order_answers_once_and_obeys_stop() {
    if let Some(seed) = number_from_environment("VICKY_SEED") {
        return replay(seed);
    }
    let schedules = number_from_environment("VICKY_SCHEDULES").unwrap_or(SCHEDULES);
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let workers = Vec::from_iter(
        (0..threads as u64)
            .map(|first| thread::spawn(move || simulate_all((first..schedules).step_by(threads)))),
    );
    let Results { mut violations, mut coverage } = Results::default();
    for results in workers.into_iter().map(|worker| worker.join().unwrap()) {
        violations.extend(results.violations);
        for (situation, count) in results.coverage {
            *coverage.entry(situation).or_default() += count;
        }
    }
    eprintln!("{schedules} schedules: {coverage:#?}");
    violations.sort();
    let lines = violations.iter().take(30).map(|(seed, rule)| format!("VICKY_SEED={seed}: {rule}"));
    assert!(
        violations.is_empty(),
        "{} of {schedules} schedules break a rule:\n{}",
        violations.len(),
        Vec::from_iter(lines).join("\n")
    );
    assert!(coverage.values().all(|count| *count > 0), "a situation has never come up");
}

#[test]
fn a_seed_gives_the_same_journal_each_time() {
    for seed in 0..50 {
        assert_eq!(simulate(seed).1.to_string(), simulate(seed).1.to_string(), "seed {seed}");
    }
}
