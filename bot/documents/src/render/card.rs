//! Draws the cards of scripts.

use std::{collections::BTreeSet, sync::Arc};

use parking_lot::Mutex;
use takumi::prelude::{FromHtmlOptions, ImageSource, StyleSheet, Viewport};

use super::{Images, MAX_WIDTH, SCALE, draw, fonts::ChosenFonts, markdown_png};
use crate::{
    Card, DocumentError, Markup, Page, Picture,
    write::{printable, read_svg_with},
};

const DEFAULT_WIDTH: u32 = 600;
/// A browser has a white page behind the card. A chat may have a dark one.
const BASE_STYLE: &str = "html { background: #fff; color: #000 } body { margin: 0 }";

/// Members choose their names and words, so one rare character must not spoil a card. But without a
/// font for common Chinese or for Latin letters, nobody could read it.
fn is_common(character: &char) -> bool {
    matches!(character, 'A'..='z' | '\u{4e00}'..='\u{9fa5}')
}

pub(crate) fn card(card: &Card) -> Result<Vec<u8>, DocumentError> {
    let width = card.width.unwrap_or(DEFAULT_WIDTH);
    if !(1..=MAX_WIDTH).contains(&width) {
        return Err(DocumentError::unfit(format!("`width` must be from 1 to {MAX_WIDTH}")));
    }
    match card.markup {
        Markup::Html => html(card, width),
        Markup::Svg => svg(card),
        Markup::Markdown => {
            let (markdown, font_folder) = (card.source.clone(), card.font_folder.clone());
            markdown_png(&Page { markdown, max_width: width, font_folder }, is_common)
        }
    }
}

fn html(card: &Card, width: u32) -> Result<Vec<u8>, DocumentError> {
    // With a doctype before it, a fragment too gets `html` and `body`.
    let source = format!("<!doctype html>{}", printable(&card.source));
    let parsed = takumi_core::html::parse_html(&source, FromHtmlOptions::default())
        .map_err(DocumentError::unfit)?;
    let fonts = ChosenFonts::for_text(&source, &card.font_folder, is_common)?;
    let styles = [BASE_STYLE.to_owned(), fonts.css()].into_iter().chain(parsed.css);
    let stylesheet = StyleSheet::parse_owned_list_loosy(styles.collect());
    let mut names = BTreeSet::from_iter(parsed.node.image_urls().chain(stylesheet.image_urls()));
    names.retain(|name| !name.is_empty() && !name.starts_with("data:"));
    let missing = Vec::from_iter(names.iter().filter(|name| !card.pictures.contains_key(**name)));
    if !missing.is_empty() {
        return Err(DocumentError::NeedsPictures(
            missing.into_iter().map(|it| (*it).to_owned()).collect(),
        ));
    }
    // As in a browser, a picture that cannot be read leaves a gap.
    let images = Images::from_iter(card.pictures.iter().filter_map(|(name, bytes)| {
        Some((Arc::from(name.as_str()), ImageSource::from_bytes(bytes).ok()?))
    }));
    draw(&parsed.node, stylesheet, &fonts, &images, Viewport::new((Some(width * SCALE), None)))
}

fn svg(card: &Card) -> Result<Vec<u8>, DocumentError> {
    let missing = Mutex::new(BTreeSet::new());
    let picture = |name: &str| {
        let bytes = card.pictures.get(name).cloned();
        if bytes.is_none() {
            missing.lock().insert(name.to_owned());
        }
        bytes
    };
    let tree =
        read_svg_with(printable(&card.source).as_bytes(), Some(&card.font_folder), &picture)?;
    let missing = missing.into_inner();
    if !missing.is_empty() {
        return Err(DocumentError::NeedsPictures(missing.into_iter().collect()));
    }
    let size = tree.size();
    let longer_side = card
        .width
        .map(|width| (width as f32 * (size.height() / size.width()).max(1.0)).round() as u32);
    Picture::Png(longer_side).of_tree(&tree)
}
