//! Draws Markdown and HTML: `pulldown-cmark` makes HTML of Markdown, and `takumi` lays that out.

mod card;
mod fonts;
mod formula;

use std::{collections::HashMap, path::Path, sync::Arc};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use takumi::prelude::{
    FromHtmlOptions, ImageSource, Node, OutputFormat, RenderOptions, StyleSheet, Viewport,
};

pub(crate) use self::card::card;
use self::{fonts::ChosenFonts, formula::Formula};
use crate::{DocumentError, Page, write::printable};

const STYLE: &str = include_str!("page.css");
/// Pixels for each CSS pixel. Phones have at least as many.
const SCALE: u32 = 2;
const MAX_CHARS: usize = 20_000;
const MAX_WIDTH: u32 = 2000;
/// Chat apps shrink a taller picture until nobody can read it.
const MAX_HEIGHT: f32 = 12_000.0;

type Images = HashMap<Arc<str>, ImageSource>;

pub(crate) fn png(page: &Page) -> Result<Vec<u8>, DocumentError> {
    markdown_png(page, |_| true)
}

/// It fails if no font has a character that `is_needed`.
fn markdown_png(page: &Page, is_needed: fn(&char) -> bool) -> Result<Vec<u8>, DocumentError> {
    if page.markdown.chars().nth(MAX_CHARS).is_some() {
        return Err(DocumentError::unfit(format!("it has more than {MAX_CHARS} characters")));
    }
    let markdown = printable(&page.markdown);
    let fonts = ChosenFonts::for_text(&markdown, &page.font_folder, is_needed)?;
    let (html, images) = to_html(&markdown, &page.font_folder)?;
    let node =
        takumi::from_html(&html, FromHtmlOptions::default()).map_err(DocumentError::unfit)?;
    let max_width = page.max_width.clamp(100, MAX_WIDTH);
    let css = format!("{STYLE}\n{}\n.page {{ max-width: {max_width}px }}", fonts.css());
    draw(
        &node,
        StyleSheet::parse(&css).map_err(DocumentError::unfit)?,
        &fonts,
        &images,
        Viewport::default(),
    )
}

fn draw(
    node: &Node,
    stylesheet: StyleSheet,
    fonts: &ChosenFonts,
    images: &Images,
    viewport: Viewport,
) -> Result<Vec<u8>, DocumentError> {
    let (stylesheet, viewport) =
        (Arc::new(stylesheet), Viewport { device_pixel_ratio: SCALE as f32, ..viewport });
    let options = || {
        let options = RenderOptions::builder().viewport(viewport).node(node.clone());
        options
            .fonts(&fonts.loaded)
            .images(images.clone())
            .stylesheet(Arc::clone(&stylesheet))
            .build()
    };
    if takumi::measure(options()).map_err(DocumentError::unfit)?.height > MAX_HEIGHT {
        return Err(DocumentError::unfit("it is too long for one picture"));
    }
    let (bitmap, mut png) = (takumi::render(options()).map_err(DocumentError::unfit)?, Vec::new());
    takumi::write_image(&bitmap, &mut png, OutputFormat::Png).map_err(DocumentError::unfit)?;
    Ok(png)
}

fn has_content(cells: &str) -> bool {
    cells.contains(|c: char| c != '|' && !c.is_whitespace())
}

/// The HTML, and the pictures of its formulas by their `src`.
fn to_html(markdown: &str, font_folder: &Path) -> Result<(String, Images), DocumentError> {
    let (mut events, mut images) = (Vec::new(), HashMap::new());
    let mut formula = |tex: &str, is_display: bool| {
        let Formula { png, width, height, depth } = Formula::draw(tex, is_display, font_folder)?;
        let name = format!("formula-{}", images.len());
        let style =
            format!("width:{width}px;vertical-align:-{depth}px;aspect-ratio:{width}/{height}");
        let class = if is_display { "display" } else { "inline" };
        let html = format!(r#"<img class="{class}" src="{name}" style="{style}">"#);
        images.insert(name.into(), ImageSource::from_bytes(&png).map_err(DocumentError::unfit)?);
        Ok::<_, DocumentError>(Event::InlineHtml(html.into()))
    };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
    let (mut cell_end, mut fault) = (0, None);
    let mut as_code = |tex, error| {
        fault = Some(error);
        Event::Code(tex)
    };
    for (event, range) in Parser::new_ext(markdown, options).into_offset_iter() {
        match event {
            Event::End(TagEnd::TableCell) => cell_end = range.end,
            // The parser drops the cells that a row has more than the header.
            Event::End(TagEnd::TableRow)
                if markdown.get(cell_end..range.end).is_some_and(has_content) =>
            {
                return Err(DocumentError::unfit("a row of a table has too many cells"));
            }
            _ => {}
        }
        events.push(match event {
            Event::InlineMath(tex) => {
                formula(&tex, false).unwrap_or_else(|error| as_code(tex, error))
            }
            Event::DisplayMath(tex) => {
                formula(&tex, true).unwrap_or_else(|error| as_code(tex, error))
            }
            // A table's cell has no other way to break a line.
            Event::InlineHtml(tag) if ["<br>", "<br/>", "<br />"].contains(&&*tag) => {
                Event::HardBreak
            }
            Event::Html(html) | Event::InlineHtml(html) => Event::Text(html),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => continue,
            Event::SoftBreak => Event::HardBreak,
            other => other,
        });
    }
    // A faulty formula shows as its source beside the others. Alone, that is no reason for a picture.
    if let Some(error) = fault.filter(|_| images.is_empty()) {
        return Err(error);
    }
    let mut html = r#"<div class="page">"#.to_owned();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    Ok((html + "</div>", images))
}
