//! Writes documents.

mod docx;
mod picture;
mod sheet;

use pulldown_cmark::{Event, Options, Parser, Tag};

#[cfg(feature = "render")]
pub(crate) use self::picture::{read_svg, read_svg_with};
pub use self::{picture::Picture, sheet::SheetEdit};
use crate::{DocumentError, Format};

/// XML has no way to hold most control characters.
pub(crate) fn printable(text: &str) -> String {
    text.replace(
        |c: char| (c.is_control() && !"\n\t".contains(c)) || "\u{fffe}\u{ffff}".contains(c),
        "",
    )
}

/// HTML is taken as text, and a link that would run a script leads nowhere.
fn events(markdown: &str) -> impl Iterator<Item = Event<'_>> {
    let is_safe = |url: &str| {
        !url.contains(':') || ["http:", "https:", "mailto:"].iter().any(|it| url.starts_with(it))
    };
    Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).map(
        move |event| match event {
            Event::Html(html) | Event::InlineHtml(html) => Event::Text(html),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(end) if end == Tag::HtmlBlock.to_end() => {
                Event::End(Tag::Paragraph.to_end())
            }
            Event::Start(Tag::Link { link_type, dest_url, title, id }) if !is_safe(&dest_url) => {
                Event::Start(Tag::Link { link_type, dest_url: "#".into(), title, id })
            }
            // People mean a line break as one.
            Event::SoftBreak => Event::HardBreak,
            other => other,
        },
    )
}

pub(crate) fn compose(format: Format, markdown: &str) -> Result<Vec<u8>, DocumentError> {
    let markdown = printable(markdown);
    match format {
        Format::Docx => docx::compose(events(&markdown)),
        Format::Html => {
            let mut page = "<!doctype html>\n<meta charset=\"utf-8\">\n".to_owned();
            pulldown_cmark::html::push_html(&mut page, events(&markdown));
            Ok(page.into_bytes())
        }
        _ => Err(DocumentError::Unfit(
            "only docx, html, md and txt can be written from text".to_owned(),
        )),
    }
}
