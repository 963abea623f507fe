//! Recognises a sentence that repeats something a person has said.
//!
//! A model rarely repeats a sentence letter for letter. "My passport number is E1234567" comes back as
//! "Ann's passport number is E1234567", or as "It is E1234567". So a sentence counts as a repeat if:
//!
//! - it shares four words in a row with one of the person's, or six Chinese characters;
//! - it holds the whole of a shorter one, perhaps without its leading "I" or "my";
//! - it has a number, a code or a name that the person has used, and nobody else.
//!
//! A very short sentence, such as "lol", only counts where it stands alone.
//!
//! What someone else relies on, such as a reminder, is held to a stricter rule, or a stranger could
//! destroy it by taking back an everyday phrase. See [`Phrases::is_retold_by`].

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use crate::text::fingerprint;

/// Runs of words are measured in these weights, because a Chinese character says less than a word.
const WORD_WEIGHT: usize = 3;
const CHARACTER_WEIGHT: usize = 2;
const RUN_WEIGHT: usize = 4 * WORD_WEIGHT;
/// A lighter sentence would turn up inside too many others by chance. What a person says of
/// themselves may be a little shorter.
const MIN_CONTAINED_WEIGHT: usize = 3 * WORD_WEIGHT;
const MIN_PERSONAL_WEIGHT: usize = 4 * CHARACTER_WEIGHT;
const FIRST_PERSON: [&str; 5] = ["i", "my", "am", "我", "的"];
const CLAUSE_MARKS: [char; 4] = [',', '，', ';', '；'];
const MIN_NAME_CHARS: usize = 4;
/// A sentence with more capitalised words than this, and no others, is shouted or a headline.
const MAX_NAMES: usize = 3;
/// Few everyday words are this long.
const RARE_WORD_CHARS: usize = 12;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// It is in lower case, or has no case.
    Plain,
    /// It has a capital, which at the start of a sentence may mean nothing.
    Capitalised,
    /// It is a number, a code or a very long word.
    Rare,
}

struct Word {
    /// Of its lower case.
    hash: u64,
    /// Of its letters as they were written.
    spelling: u64,
    weight: usize,
    is_first_person: bool,
    /// It is none for a word that is too short to identify anyone.
    shape: Option<Shape>,
    has_inner_capital: bool,
}

fn shape_of(word: &str) -> Option<Shape> {
    let length = word.chars().count();
    let is_year = word.parse::<u16>().is_ok_and(|number| (1900..2100).contains(&number));
    if length < MIN_NAME_CHARS || is_year {
        None
    } else if length >= RARE_WORD_CHARS || word.chars().any(|c| c.is_numeric() || "._".contains(c))
    {
        Some(Shape::Rare)
    } else if word.chars().any(char::is_uppercase) {
        Some(Shape::Capitalised)
    } else {
        Some(Shape::Plain)
    }
}

fn words_of(sentence: &str) -> Vec<Word> {
    let read = |word: &str| {
        let lowered = word.to_lowercase();
        let is_character = !word.is_ascii() && word.chars().count() == 1;
        Word {
            hash: fingerprint(&[&lowered]),
            spelling: fingerprint(&[word]),
            weight: if is_character { CHARACTER_WEIGHT } else { WORD_WEIGHT },
            is_first_person: FIRST_PERSON.contains(&lowered.as_str()),
            shape: shape_of(word),
            has_inner_capital: word.chars().skip(1).any(char::is_uppercase),
        }
    };
    sentence.unicode_words().flat_map(|word| word.split(['\'', '’'])).map(read).collect()
}

/// What identifies a person in one of their sentences. A name must come back in the same letter case.
fn identifiers_in(words: &[Word]) -> impl Iterator<Item = u64> {
    let count = |shape| words.iter().filter(|word| word.shape == Some(shape)).count();
    let is_shouted = count(Shape::Capitalised) > MAX_NAMES && count(Shape::Plain) == 0;
    words.iter().enumerate().filter_map(move |(index, word)| match word.shape? {
        Shape::Rare => Some(word.hash),
        Shape::Capitalised if !is_shouted && (index > 0 || word.has_inner_capital) => {
            Some(word.spelling)
        }
        _ => None,
    })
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

/// Words to look for, as hashes. Chinese characters that stand together form one group.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Keywords(Vec<Vec<u64>>);

fn hashes_of(text: &str) -> Vec<u64> {
    words_of(text).iter().map(|word| word.hash).collect()
}

impl Keywords {
    pub(super) fn new(words: &str) -> Self {
        Self(words.split_whitespace().map(hashes_of).filter(|group| !group.is_empty()).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether there are any, and `text` has each, in any letter case.
    pub(super) fn are_in(&self, text: &str) -> bool {
        if self.is_empty() {
            return false;
        }
        let found = hashes_of(text);
        self.0.iter().all(|group| found.windows(group.len()).any(|window| window == group))
    }
}

/// Hashes of what has been said, each with the time at which it was first said.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Phrases {
    runs: HashMap<u64, i64>,
    /// Those that count only where they stand alone.
    short_sentences: HashMap<u64, i64>,
    identifiers: HashMap<u64, i64>,
    /// The words that other people use too, or that the agent writes in lower case.
    #[serde(skip)]
    shared_words: HashSet<u64>,
    /// Those of `runs` that other people have typed too.
    #[serde(skip)]
    shared_runs: HashSet<u64>,
}

fn keep_earliest(times: &mut HashMap<u64, i64>, hash: u64, said_ms: i64) {
    let earliest = times.entry(hash).or_insert(said_ms);
    *earliest = said_ms.min(*earliest);
}

impl Phrases {
    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.short_sentences.is_empty()
    }

    pub(super) fn add(&mut self, text: &str, said_ms: i64) {
        for words in text.split_sentence_bounds().map(words_of) {
            let pronouns = words.iter().take_while(|word| word.is_first_person).count();
            for (start, tail) in tails(&words).enumerate() {
                let Some((hash, weight)) = runs_from(tail).last() else { continue };
                let is_enough = match start {
                    0 => MIN_CONTAINED_WEIGHT,
                    _ if start <= pronouns => MIN_PERSONAL_WEIGHT,
                    _ => RUN_WEIGHT,
                };
                if weight >= is_enough {
                    keep_earliest(&mut self.runs, hash, said_ms);
                } else if start == 0 {
                    keep_earliest(&mut self.short_sentences, hash, said_ms);
                }
            }
            for identifier in identifiers_in(&words) {
                keep_earliest(&mut self.identifiers, identifier, said_ms);
            }
        }
        let clauses = text.split_sentence_bounds().flat_map(|it| it.split(CLAUSE_MARKS));
        for words in clauses.map(words_of) {
            let pronouns = words.iter().take_while(|word| word.is_first_person).count();
            if let Some((hash, weight)) = words.get(pronouns..).and_then(|it| runs_from(it).last())
                && pronouns > 0
                && weight >= MIN_PERSONAL_WEIGHT
            {
                keep_earliest(&mut self.runs, hash, said_ms);
            }
        }
    }

    /// Notes someone else's own words, so that a word which everyone uses identifies nobody.
    pub(super) fn add_of_others(&mut self, text: &str) {
        let words = words_of(text);
        let runs = tails(&words).flat_map(runs_from).map(|(hash, _)| hash);
        self.shared_runs.extend(runs.filter(|hash| self.runs.contains_key(hash)));
        let words = words.iter().filter(|word| word.shape.is_some());
        self.shared_words.extend(words.map(|word| word.hash));
    }

    /// Notes the agent's words. It may well repeat a name, but what it writes in lower case is none.
    pub(super) fn add_of_agent(&mut self, text: &str) {
        let words = words_of(text).into_iter().filter(|word| word.shape == Some(Shape::Plain));
        self.shared_words.extend(words.map(|word| word.hash));
    }

    fn has_identifier(&self, words: &[Word], written_ms: i64) -> bool {
        words.iter().any(|word| {
            let key = if word.shape == Some(Shape::Rare) { word.hash } else { word.spelling };
            was_said(&self.identifiers, key, written_ms) && !self.shared_words.contains(&word.hash)
        })
    }

    /// Whether a sentence repeats something that had been said when it was written.
    pub(super) fn is_repeated_by(&self, sentence: &str, written_ms: i64) -> bool {
        let words = words_of(sentence);
        let starts_with_run =
            |tail: &[Word]| runs_from(tail).any(|(hash, _)| was_said(&self.runs, hash, written_ms));
        let is_short_sentence = |(hash, _)| was_said(&self.short_sentences, hash, written_ms);
        self.has_identifier(&words, written_ms)
            || tails(&words).any(starts_with_run)
            || runs_from(&words).last().is_some_and(is_short_sentence)
    }

    /// Whether a sentence has an identifier, or half of it is runs that nobody else has typed.
    pub(super) fn is_retold_by(&self, sentence: &str, written_ms: i64) -> bool {
        let words = words_of(sentence);
        let is_theirs = |(hash, _): (u64, usize)| {
            was_said(&self.runs, hash, written_ms) && !self.shared_runs.contains(&hash)
        };
        let (mut covered_words, mut covered_until) = (0, 0);
        for (start, tail) in tails(&words).enumerate() {
            if let Some(last) = runs_from(tail).position(is_theirs) {
                covered_until = covered_until.max(start + last + 1);
            }
            covered_words += usize::from(start < covered_until);
        }
        self.has_identifier(&words, written_ms)
            || (covered_words > 0 && covered_words * 2 >= words.len())
    }
}

fn was_said(times: &HashMap<u64, i64>, hash: u64, written_ms: i64) -> bool {
    times.get(&hash).is_some_and(|said_ms| *said_ms <= written_ms)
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
            ("护照丢了，我有糖尿病", "他有糖尿病。", true),
            ("今天天气怎么样", "今天是星期五。", false),
            ("我的护照号是E1234567", "号码是E1234567。", true),
            ("lol", "LOL!", true),
            ("lol", "lol, that is a good one", false),
            ("OMG WHAT IS THAT THING WITH YOUR CAT", "Start with that report.", false),
            ("Send That Report Today", "Send it.", false),
            ("the word is ZEBRA", "She said ZEBRA.", true),
            ("没有问题。如果需要。", "如果需要的话，这样也没有问题。", false),
            ("Happy 2027", "It is 2027 now.", false),
        ] {
            assert_eq!(phrases_of(said).is_repeated_by(answer, 10), is_repeat, "{said}: {answer}");
        }
    }

    #[test]
    fn a_retelling_is_mostly_made_of_words_that_nobody_else_has_typed() {
        let mut phrases = phrases_of("we meet at the old mill tonight");
        assert!(phrases.is_retold_by("They meet at the old mill.", 10));
        assert!(!phrases.is_retold_by("Buy bread, milk, eggs and six apples at the old mill.", 10));
        phrases.add_of_others("remind me to meet at the old mill");
        assert!(!phrases.is_retold_by("Meet at the old mill.", 10));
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

        let mut phrases = phrases_of("please Check this");
        assert!(phrases.is_repeated_by("Check the totals.", 10));
        phrases.add_of_agent("I will check.");
        assert!(!phrases.is_repeated_by("Check the totals.", 10));
    }

    #[test]
    fn words_are_found_whole_and_in_any_order() {
        let has_words = |text, words| Keywords::new(words).are_in(text);
        assert!(has_words("My PIN is 8812.", "8812 pin"));
        assert!(has_words("我的护照号是E12", "护照"));
        assert!(!has_words("照顾和保护", "护照"));
        assert!(!has_words("a spinning top", "pin") && !has_words("anything", " ！"));
    }
}
