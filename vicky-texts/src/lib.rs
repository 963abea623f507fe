//! Vicky's own messages, with one catalogue for each language in `locales/`.
//!
//! Each key of a catalogue becomes a method of [`Texts`], so the compiler finds a key that does not
//! exist. The method takes the key's `{placeholders}` **in alphabetical order**:
//!
//! ```
//! // "script_loaded_all": "Loaded {live} of {all} scripts."
//! let (all, live) = (5, 4);
//! assert_eq!(vicky_texts::Texts::En.script_loaded_all(all, live), "Loaded 4 of 5 scripts.");
//! ```
//!
//! Its items serve Vicky's other crates alone, which pin this version.

#[allow(missing_docs, reason = "each method's text is in the catalogues")]
mod generated {
    rosetta_i18n::include_translations!();
}

pub use generated::Texts;

/// A message without placeholders, before its language is chosen.
pub type Text = fn(&Texts) -> &'static str;

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value};

    /// The build checks the placeholders, but lets English stand in for a missing text.
    #[test]
    fn both_catalogues_have_the_same_keys() {
        let keys = |json| {
            let catalogue: Map<String, Value> = serde_json::from_str(json).unwrap();
            Vec::from_iter(catalogue.into_iter().map(|(key, _)| key))
        };
        assert_eq!(
            keys(include_str!("../locales/en.json")),
            keys(include_str!("../locales/zh-CN.json"))
        );
    }
}
