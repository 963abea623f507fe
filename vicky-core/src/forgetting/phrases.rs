//! Recognises a sentence that repeats something a person has said.
//!
//! A model rarely repeats a sentence letter for letter. "My passport number is E1234567" comes back as
//! "Ann's passport number is E1234567", or as "It is E1234567". So a sentence counts as a repeat if:
//!
//! - it shares four words in a row with one of the person's, or six Chinese characters;
//! - it holds the whole of a shorter one, which may have lost a leading "I" or "my";
//! - it has a number, a code or a name that the person has used, and nobody else.
//!
//! A very short sentence, such as "lol", only counts where it stands alone.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use crate::text::fingerprint;

/// Runs of words are measured in these weights, because a Chinese character says less than a word.
const WORD_WEIGHT: usize = 3;
const CHARACTER_WEIGHT: usize = 2;
const RUN_WEIGHT: usize = 4 * WORD_WEIGHT;
/// A lighter sentence would turn up inside too many others by chance.
const MIN_CONTAINED_WEIGHT: usize = 4 * CHARACTER_WEIGHT;
const FIRST_PERSON: [&str; 5] = ["i", "my", "am", "我", "的"];
const MIN_NAME_CHARS: usize = 4;
/// Few everyday words are this long.
const RARE_WORD_CHARS: usize = 12;

struct Word {
    hash: u64,
    weight: usize,
    is_first_person: bool,
    /// Whether it looks like a number, a code or a name.
    is_distinctive: bool,
}

fn looks_distinctive(word: &str, opens_sentence: bool) -> bool {
    let length = word.chars().count();
    let is_year = word.parse::<u16>().is_ok_and(|number| (1900..2100).contains(&number));
    let has_capital = word.chars().skip(usize::from(opens_sentence)).any(char::is_uppercase);
    let has_other_signs = word.chars().any(|c| c.is_numeric() || matches!(c, '.' | '_'));
    length >= RARE_WORD_CHARS
        || (length >= MIN_NAME_CHARS && !is_year && (has_capital || has_other_signs))
}

fn words_of(sentence: &str) -> Vec<Word> {
    let words = sentence.unicode_words().flat_map(|word| word.split(['\'', '’']));
    let read = |(index, word): (usize, &str)| {
        let lowered = word.to_lowercase();
        let is_character = !word.is_ascii() && word.chars().count() == 1;
        Word {
            hash: fingerprint(&[&lowered]),
            weight: if is_character { CHARACTER_WEIGHT } else { WORD_WEIGHT },
            is_first_person: FIRST_PERSON.contains(&lowered.as_str()),
            is_distinctive: looks_distinctive(word, index == 0),
        }
    };
    words.enumerate().map(read).collect()
}

/// The hash and the weight of each run that starts with the first word, up to the first full one.
fn runs_from(words: &[Word]) -> impl Iterator<Item = (u64, usize)> {
    words.iter().scan((0_u64, 0), |(hash, weight), word| {
        (*weight < RUN_WEIGHT).then(|| {
            *hash = (hash.rotate_left(5) ^ word.hash).wrapping_mul(0x517c_c1b7_2722_0a95);
            *weight += word.weight;
            (*hash, *weight)
        })
    })
}

fn tails(words: &[Word]) -> impl Iterator<Item = &[Word]> {
    (0..words.len()).filter_map(|start| words.get(start..))
}

/// Whether `text` has each of the words that `wanted` lists, in any letter case. Chinese characters
/// that stand together in `wanted` must do so in `text`.
pub(super) fn has_words(text: &str, wanted: &str) -> bool {
    let hashes = |text| Vec::from_iter(words_of(text).iter().map(|word| word.hash));
    let found = hashes(text);
    let mut groups =
        wanted.split_whitespace().map(hashes).filter(|group| !group.is_empty()).peekable();
    groups.peek().is_some()
        && groups.all(|group| found.windows(group.len()).any(|window| window == group))
}

/// Hashes of what has been said, each with the time at which it was first said.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Phrases {
    runs: HashMap<u64, i64>,
    distinctive_words: HashMap<u64, i64>,
    /// The distinctive words that other people use too.
    #[serde(skip)]
    shared_words: HashSet<u64>,
}

fn keep_earliest(times: &mut HashMap<u64, i64>, hash: u64, said_ms: i64) {
    let earliest = times.entry(hash).or_insert(said_ms);
    *earliest = said_ms.min(*earliest);
}

impl Phrases {
    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub(super) fn add(&mut self, text: &str, said_ms: i64) {
        for words in text.split_sentence_bounds().map(words_of) {
            let pronouns = words.iter().take_while(|word| word.is_first_person).count();
            for (start, tail) in tails(&words).enumerate() {
                let Some((hash, weight)) = runs_from(tail).last() else { continue };
                let is_enough = match start {
                    0 => 0,
                    _ if start <= pronouns => MIN_CONTAINED_WEIGHT,
                    _ => RUN_WEIGHT,
                };
                if weight >= is_enough {
                    keep_earliest(&mut self.runs, hash, said_ms);
                }
            }
            for word in words.iter().filter(|word| word.is_distinctive) {
                keep_earliest(&mut self.distinctive_words, word.hash, said_ms);
            }
        }
    }

    /// Notes someone else's own words, so that a name which everyone uses identifies nobody.
    pub(super) fn add_of_others(&mut self, text: &str) {
        let distinctive = words_of(text).into_iter().filter(|word| word.is_distinctive);
        self.shared_words.extend(distinctive.map(|word| word.hash));
    }

    /// Whether a sentence repeats something that had been said when it was written.
    pub(super) fn is_repeated_by(&self, sentence: &str, written_ms: i64) -> bool {
        let was_said = |times: &HashMap<u64, i64>, hash: u64| {
            times.get(&hash).is_some_and(|said_ms| *said_ms <= written_ms)
        };
        let words = words_of(sentence);
        let is_identifying = |word: &Word| {
            was_said(&self.distinctive_words, word.hash) && !self.shared_words.contains(&word.hash)
        };
        let starts_with_run = |tail: &[Word]| {
            runs_from(tail)
                .any(|(hash, weight)| weight >= MIN_CONTAINED_WEIGHT && was_said(&self.runs, hash))
        };
        words.iter().any(is_identifying)
            || tails(&words).any(starts_with_run)
            || runs_from(&words).last().is_some_and(|(hash, _)| was_said(&self.runs, hash))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn phrases_of(text: &str) -> Phrases {
        let mut phrases = Phrases::default();
        phrases.add(text, 10);
        phrases
    }

    #[test]
    fn a_repeat_is_found_in_the_third_person_and_a_chance_likeness_is_not() {
        for (said, answer, is_repeat) in [
            ("my passport number is E1234567", "It is e1234567.", true),
            ("my passport number is E1234567", "Answer number 17.", false),
            ("we met at the old mill", "They met at the old mill, I hear.", true),
            ("I hide a ferret", "You hide a ferret, then?", true),
            ("I hide a ferret", "A ferret is a mustelid.", false),
            ("ask Doctor Finch", "Finch's hours are short.", true),
            ("我有抑郁症", "小明说他有抑郁症。", true),
            ("我住在幸福路八号院", "她住在幸福路八号。", true),
            ("今天天气怎么样", "今天是星期五。", false),
            ("我的护照号是E1234567", "号码是E1234567。", true),
            ("lol", "LOL!", true),
            ("lol", "lol, that is a good one", false),
            ("Happy 2027", "It is 2027 now.", false),
        ] {
            assert_eq!(phrases_of(said).is_repeated_by(answer, 10), is_repeat, "{said}: {answer}");
        }
    }

    #[test]
    fn copying_an_answer_does_not_make_it_ones_own() {
        let answer = "Water boils at 373.15 kelvin.";
        assert!(phrases_of(answer).is_repeated_by(answer, 10));
        assert!(!phrases_of(answer).is_repeated_by(answer, 9));
    }

    #[test]
    fn a_name_that_others_use_identifies_nobody() {
        let mut phrases = phrases_of("I like Python");
        assert!(phrases.is_repeated_by("Try Python for that.", 10));
        phrases.add_of_others("is Python slow?");
        assert!(!phrases.is_repeated_by("Try Python for that.", 10));
    }

    #[test]
    fn words_are_found_whole_and_in_any_order() {
        assert!(has_words("My PIN is 8812.", "8812 pin"));
        assert!(has_words("我的护照号是E12", "护照"));
        assert!(!has_words("照顾和保护", "护照"));
        assert!(!has_words("a spinning top", "pin") && !has_words("anything", " ！"));
    }
}
