//! Chooses the fonts for a text among those of the system. The program has none of its own for text,
//! because a Chinese one is larger than all the rest of it.

use std::{collections::BTreeSet, path::Path};

use resvg::usvg::fontdb::{Database, FaceInfo, Source, Style, Weight};
use skrifa::{FontRef, MetadataProvider};
use takumi::prelude::{FontResource, Fonts, GenericFamily};

use crate::DocumentError;

/// Parts of family names, the better first. Any other font serves for what these lack.
const PREFERRED: [&str; 9] = [
    "Noto Sans CJK SC",
    "Noto Sans SC",
    "Source Han Sans",
    "PingFang SC",
    "Microsoft YaHei",
    "WenQuanYi",
    "Emoji",
    "DejaVu Sans",
    "Sans",
];

pub(super) struct ChosenFonts {
    pub(super) loaded: Fonts,
    /// The families that together have every character, the better first.
    families: Vec<String>,
    monospace: Option<String>,
}

fn family(face: &FaceInfo) -> &str {
    face.families.first().map_or("", |(name, _)| name)
}

/// White space, joiners and variation selectors need no glyph.
fn is_drawn(c: &char) -> bool {
    !c.is_whitespace() && !matches!(c, '\u{200b}'..='\u{200f}' | '\u{fe00}'..='\u{fe0f}')
}

impl ChosenFonts {
    /// It fails if no font has a character that `is_needed`.
    pub(super) fn for_text(
        text: &str,
        folder: &Path,
        is_needed: fn(&char) -> bool,
    ) -> Result<Self, DocumentError> {
        let mut database = Database::new();
        database.load_fonts_dir(folder);
        database.load_system_fonts();
        let mut faces = Vec::from_iter(database.faces());
        faces.sort_by_key(|face| {
            let name = family(face);
            let rank = PREFERRED.iter().position(|part| name.contains(part));
            let is_special = face.style != Style::Normal || face.weight != Weight::NORMAL;
            (is_special, rank.unwrap_or(usize::MAX), face.monospaced, name.len(), name)
        });
        // The bullet is for lists.
        let mut missing = BTreeSet::from_iter(text.chars().filter(is_drawn).chain(['•']));
        let mut chosen = Vec::new();
        for face in &faces {
            if missing.is_empty() {
                break;
            }
            let before = missing.len();
            database.with_face_data(face.id, |data, index| {
                if let Ok(font) = FontRef::from_index(data, index) {
                    let glyphs = font.charmap();
                    missing.retain(|c| glyphs.map(*c).is_none());
                }
            });
            chosen.extend((missing.len() < before).then_some(*face));
        }
        if let Some(character) = missing.iter().rfind(|character| is_needed(character)) {
            return Err(DocumentError::NoFont(*character));
        }
        let monospace =
            faces.iter().copied().find(|face| face.monospaced && !family(face).contains("Emoji"));
        let loaded = load(&chosen, monospace)?;
        let families = chosen.into_iter().map(|face| family(face).to_owned()).collect();
        let monospace = monospace.map(|face| family(face).to_owned());
        Ok(Self { loaded, families, monospace })
    }

    pub(super) fn css(&self) -> String {
        let list = |first: Option<&String>| {
            let quoted = first.into_iter().chain(&self.families).map(|name| format!("{name:?}"));
            Vec::from_iter(quoted).join(",")
        };
        let (text, code) = (list(None), list(self.monospace.as_ref()));
        format!(":root, .page {{ font-family: {text} }}\npre, code {{ font-family: {code} }}")
    }
}

/// The renderer tries the fonts in this order for a `font-family` that it does not have.
fn load(for_text: &[&FaceInfo], monospace: Option<&FaceInfo>) -> Result<Fonts, DocumentError> {
    let (mut fonts, mut loaded) = (Fonts::default(), BTreeSet::new());
    let faces = for_text
        .iter()
        .map(|face| (*face, None))
        .chain(monospace.map(|face| (face, Some(GenericFamily::MONOSPACE))));
    for (face, generic) in faces {
        if let Source::File(path) = &face.source
            && loaded.insert(path)
        {
            let font = generic
                .into_iter()
                .fold(FontResource::new(std::fs::read(path)?), FontResource::generic_family);
            fonts.register(font).map_err(DocumentError::unfit)?;
        }
    }
    Ok(fonts)
}
