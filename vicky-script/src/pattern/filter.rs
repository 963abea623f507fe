//! The host's quick look at whether a message can match a pattern.
//!
//! It runs for every line of chatter, on the thread that serves all chats, and on patterns that a
//! stranger may have written. So it is a lazy DFA that gives up when its cache is full, which bounds the
//! work for any pattern and any text. What it cannot rule out goes to the script's VM, which pays for
//! the exact match under its own limits.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use regex_automata::{
    Input,
    hybrid::dfa::{Cache, DFA},
    nfa::thompson::{self, WhichCaptures},
};

use super::{
    PatternSource,
    syntax::{Target, translate},
};

/// The room for new states, beside what the engine needs for itself.
const CACHE_BYTES: usize = 128 << 10;
/// A state can take long to build and little room to keep, which the cache's size does not bound.
const SLOW: Duration = Duration::from_millis(50);
/// A pause of the whole process can make a quick search look slow, but not many times.
const MAX_SLOW_SEARCHES: u32 = 3;

pub(crate) struct Filter {
    /// None if the pattern is too large for one.
    search: Option<Mutex<Search>>,
    /// About the most memory that it takes.
    pub(crate) bytes: usize,
}

struct Search {
    dfa: DFA,
    cache: Cache,
    slow_searches: u32,
}

impl Filter {
    /// One that passes every text that the pattern matches, and perhaps others. It takes a while.
    pub(crate) fn widened(pattern: &PatternSource, max_bytes: usize) -> Self {
        Self::build(pattern, Target::Widened, max_bytes).unwrap_or(Self { search: None, bytes: 0 })
    }

    /// Gives none for a pattern that has a look-around or a back-reference, or is too large.
    pub(crate) fn exact(pattern: &PatternSource, max_bytes: usize) -> Option<Self> {
        Self::build(pattern, Target::Linear, max_bytes)
    }

    fn build(
        PatternSource { source, flags }: &PatternSource,
        target: Target,
        max_bytes: usize,
    ) -> Option<Self> {
        let max_nfa_bytes = max_bytes.checked_sub(CACHE_BYTES)? / 3;
        let config = thompson::Config::new()
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(max_nfa_bytes));
        let nfa = thompson::Compiler::new()
            .configure(config)
            .build(&translate(source, flags, target))
            .ok()?;
        let (capacity, nfa_bytes) = (CACHE_BYTES + 2 * nfa.memory_usage(), nfa.memory_usage());
        let config = DFA::config().cache_capacity(capacity).minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa).ok()?;
        let search = Search { cache: dfa.create_cache(), dfa, slow_searches: 0 };
        Some(Self { search: Some(Mutex::new(search)), bytes: capacity + nfa_bytes })
    }

    /// Gives none if finding out would take too long.
    pub(crate) fn passes(&self, text: &str) -> Option<bool> {
        let Search { dfa, cache, slow_searches } = &mut *self.search.as_ref()?.lock();
        if *slow_searches >= MAX_SLOW_SEARCHES {
            return None;
        }
        let (input, start) = (Input::new(text).earliest(true), Instant::now());
        // Earlier texts may have filled the cache.
        let found = dfa.try_search_fwd(cache, &input).or_else(|_| {
            cache.reset(dfa);
            dfa.try_search_fwd(cache, &input)
        });
        *slow_searches += u32::from(start.elapsed() > SLOW);
        found.ok().map(|found| found.is_some())
    }
}
