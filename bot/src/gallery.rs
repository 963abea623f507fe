//! The scripts that `vicky script add NAME` installs, each with its transcript.

macro_rules! embedded {
    ($($name:literal $extension:literal),* $(,)?) => {
        &[$(
            (concat!($name, $extension), include_str!(concat!("../gallery/", $name, $extension))),
            (concat!($name, ".test.txt"), include_str!(concat!("../gallery/", $name, ".test.txt"))),
        )*]
    };
}

pub(crate) const FILES: &[(&str, &str)] = embedded![
    "draw" ".ts",
    "github" ".ts",
    "keywords" ".ts",
    "meme" ".ts",
    "preview" ".ts",
    "rss" ".ts",
    "search" ".ts",
    "speak" ".lua",
    "stickers" ".lua",
    "summary" ".ts",
    "verify" ".ts",
];
