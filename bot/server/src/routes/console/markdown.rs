//! Parses what a model has written, for the console to show.

use pulldown_cmark::{Event, Options, Parser, Tag};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    error::ApiError,
    route::{Call, Reply, Route},
};

const MAX_DEPTH: usize = 32;

pub(super) fn routes() -> Vec<Route> {
    vec![Route::new(
        "POST /api/console/markdown",
        "Parse Markdown into harmless elements",
        markdown,
    )]
}

#[derive(Deserialize, JsonSchema)]
struct Texts {
    texts: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Parsed {
    texts: Vec<Vec<Token>>,
}

/// The page builds its elements from these, so no markup ever travels as a string.
#[derive(Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Token {
    Open {
        tag: &'static str,
        href: Option<String>,
        /// The number of a list's first item.
        start: Option<u64>,
    },
    Text {
        text: String,
    },
    Close,
}

async fn markdown(_: Call, Texts { texts }: Texts) -> Reply<Parsed> {
    let parse = move || Parsed { texts: texts.iter().map(|it| tokens(it)).collect() };
    tokio::task::spawn_blocking(parse)
        .await
        .map_err(|error| ApiError::unavailable("the text cannot be parsed", error))
}

fn open(tag: Tag<'_>) -> Token {
    let tag = match tag {
        // A picture would tell its server who is reading, so it is a link too.
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            let url = url::Url::parse(&dest_url)
                .ok()
                .filter(|it| matches!(it.scheme(), "http" | "https" | "mailto"));
            return Token::Open {
                tag: if url.is_some() { "a" } else { "span" },
                href: url.map(Into::into),
                start: None,
            };
        }
        Tag::List(start @ Some(_)) => return Token::Open { tag: "ol", href: None, start },
        Tag::Paragraph | Tag::HtmlBlock => "p",
        Tag::Heading { .. } => "h4",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) => "pre",
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => "span",
    };
    Token::Open { tag, href: None, start: None }
}

fn tokens(markdown: &str) -> Vec<Token> {
    let (mut tokens, mut depth) = (Vec::new(), 0usize);
    let (element, text) = (
        |tag| Token::Open { tag, href: None, start: None },
        |text: &str| Token::Text { text: text.to_owned() },
    );
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Start(tag) => {
                depth += 1;
                tokens.extend((depth <= MAX_DEPTH).then(|| open(tag)));
            }
            Event::End(_) => {
                tokens.extend((depth <= MAX_DEPTH).then_some(Token::Close));
                depth = depth.saturating_sub(1);
            }
            Event::Code(code) => tokens.extend([element("code"), text(&code), Token::Close]),
            Event::Rule => tokens.extend([element("hr"), Token::Close]),
            Event::SoftBreak | Event::HardBreak => tokens.push(text("\n")),
            Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => {
                tokens.push(text(&words))
            }
            _ => {}
        }
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text_and_only_web_links_are_links() {
        let tokens = tokens("<b>x</b> [a](javascript:alert(1)) ![b](https://example.com/b.png)");
        let opened = tokens.iter().filter_map(|it| match it {
            Token::Open { tag, href, .. } => Some((*tag, href.as_deref())),
            _ => None,
        });
        assert_eq!(
            Vec::from_iter(opened),
            [("p", None), ("span", None), ("a", Some("https://example.com/b.png"))]
        );
        assert!(tokens.contains(&Token::Text { text: "<b>".to_owned() }));
    }
}
