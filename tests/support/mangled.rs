//! Input for the parsers' seeded tests. Each crate that has such a test includes this file.

/// Damaged forms of the samples, for a parser to survive. `VICKY_FUZZ` sets their number.
pub(crate) fn mangled<'a>(samples: &'a [&'a str], usual: u64) -> impl Iterator<Item = String> + 'a {
    const ODD: [&str; 16] = [
        "\n",
        "\r\n",
        "\t",
        " ",
        "\0",
        "\u{feff}",
        "你",
        "😀",
        ":",
        "\"",
        "[",
        "]",
        "{",
        "-",
        "null",
        "99999999999999999999",
    ];
    let count = std::env::var("VICKY_FUZZ").ok().and_then(|it| it.parse().ok()).unwrap_or(usual);
    (0..count).map(move |seed| {
        let mut dice = fastrand::Rng::with_seed(seed);
        let mut text = Vec::from_iter(dice.choice(samples).into_iter().flat_map(|it| it.chars()));
        for _ in 0..dice.u8(1..6) {
            let start = dice.usize(..=text.len());
            let end = text.len().min(start + dice.usize(..8));
            let other = dice.choice(samples).copied().unwrap_or_default();
            let new: Vec<char> = match dice.u8(..3) {
                0 => Vec::new(),
                1 => dice.choice(ODD).unwrap_or_default().chars().collect(),
                _ => {
                    other.chars().skip(dice.usize(..=other.len())).take(dice.usize(..40)).collect()
                }
            };
            text.splice(start..end, new);
        }
        text.into_iter().collect()
    })
}
