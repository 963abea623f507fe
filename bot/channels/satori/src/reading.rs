//! Reads a message's content, which is text with elements such as `<at id="42"/>`.
//!
//! The syntax is close to XHTML, but has attributes without values and tags without partners, so an
//! HTML tokenizer reads it. No tree is built, so the depth of nesting costs nothing.

use html5gum::{StartTag, Token, Tokenizer};
use vicky_chat::{Message, Part, push_text, words};

use crate::{config::PLATFORM, login::Login, media::file_ref};

/// An element whose content is not simply more of the sender's words.
enum Inner {
    Quote(Message),
    Forward(Vec<Part>),
    /// An emoji, whose content is only a picture of it.
    Face(Vec<Part>),
}

/// An open element, with its name, and how many elements of that name are open in all.
struct Open {
    name: String,
    depth: usize,
    inner: Inner,
}

struct Reader<'a> {
    login: &'a Login,
    parts: Vec<Part>,
    quoted: Option<Message>,
    open: Option<Open>,
    /// The address of the link that is open.
    link: Option<String>,
}

/// Gives the parts of a message, and the message that it quotes if the content has that too.
/// The quoted one has no sender, because a stranger may have typed the element.
pub(crate) fn read(content: &str, login: &Login) -> (Vec<Part>, Option<Message>) {
    let mut reader = Reader { login, parts: Vec::new(), quoted: None, open: None, link: None };
    for Ok(token) in Tokenizer::new(content) {
        match token {
            Token::String(text) => reader.write(&String::from_utf8_lossy(&text)),
            Token::StartTag(tag) => reader.start(&tag),
            Token::EndTag(tag) => reader.end(&String::from_utf8_lossy(&tag.name)),
            _ => {}
        }
    }
    reader.close();
    (reader.parts, reader.quoted)
}

fn attribute(tag: &StartTag<()>, name: &str) -> Option<String> {
    tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value).into_owned())
}

impl Reader<'_> {
    /// Where text and parts go now.
    fn target(&mut self) -> &mut Vec<Part> {
        match self.open.as_mut().map(|open| &mut open.inner) {
            None => &mut self.parts,
            Some(
                Inner::Quote(Message { parts, .. }) | Inner::Forward(parts) | Inner::Face(parts),
            ) => parts,
        }
    }

    fn write(&mut self, text: &str) {
        push_text(self.target(), text);
    }

    fn ends_with(&mut self, end: &str) -> bool {
        matches!(self.target().last(), Some(Part::Text(text)) if text.ends_with(end))
    }

    fn end_line(&mut self) {
        if !self.target().is_empty() && !self.ends_with("\n") {
            self.write("\n");
        }
    }

    fn start(&mut self, tag: &StartTag<()>) {
        let name = String::from_utf8_lossy(&tag.name).into_owned();
        let inner = match name.as_str() {
            "quote" => {
                Some(Inner::Quote(Message { id: attribute(tag, "id"), ..Message::default() }))
            }
            "message" if attribute(tag, "forward").is_some() => Some(Inner::Forward(Vec::new())),
            "emoji" | "face" => Some(Inner::Face(Vec::new())),
            _ => None,
        };
        self.read_element(&name, tag);
        match (&mut self.open, inner) {
            (Some(open), _) if open.name == name => open.depth += 1,
            (None, Some(inner)) => self.open = Some(Open { name: name.clone(), depth: 1, inner }),
            _ => {}
        }
        if tag.self_closing {
            self.end(&name);
        }
    }

    fn read_element(&mut self, name: &str, tag: &StartTag<()>) {
        let label =
            || ["name", "type", "role", "id"].into_iter().find_map(|key| attribute(tag, key));
        let file = || {
            file_ref(
                attribute(tag, "src").or_else(|| attribute(tag, "url")),
                attribute(tag, "title"),
                name,
            )
        };
        let part = match name {
            "at" if let Some(id) = attribute(tag, "id") => Part::Mention(self.login.qualified(&id)),
            "at" => return self.write(&format!("@{}", label().unwrap_or_default())),
            "sharp" => return self.write(&format!("#{}", label().unwrap_or_default())),
            "img" | "image" => Part::Image(file()),
            "audio" | "record" => Part::Voice { kind: "voice".to_owned(), file: file() },
            "video" => Part::Other { kind: name.to_owned(), file: Some(file()) },
            "file" => Part::File(file()),
            "emoji" | "face" => {
                Part::Labelled { kind: "face".to_owned(), text: label().unwrap_or_default() }
            }
            "author" | "user" => return self.note_author(tag),
            "a" => return self.link = attribute(tag, "href"),
            "br" => return self.write("\n"),
            "p" | "message" => return self.end_line(),
            _ => return,
        };
        self.target().push(part);
    }

    /// Some adapters read a person's text as elements, so an author is only a name in foreign text.
    fn note_author(&mut self, tag: &StartTag<()>) {
        if let Some(Open { inner: Inner::Forward(parts), .. }) = &mut self.open {
            let name =
                attribute(tag, "nick").or_else(|| attribute(tag, "name")).unwrap_or_default();
            push_text(parts, &format!("{name}: "));
        }
    }

    fn end(&mut self, name: &str) {
        if name == "p" {
            self.end_line();
        }
        if let Some(address) = self.link.take_if(|_| name == "a")
            && !self.ends_with(&address)
        {
            self.write(&format!(" ({address})"));
        }
        if let Some(open) = self.open.as_mut().filter(|open| open.name == name) {
            open.depth -= 1;
            if open.depth == 0 {
                self.close();
            }
        }
    }

    fn close(&mut self) {
        match self.open.take().map(|open| open.inner) {
            Some(Inner::Quote(quoted)) => match quoted.id.clone() {
                Some(id) if !matches!(self.parts.first(), Some(Part::Quote(_))) => {
                    self.parts.insert(0, Part::Quote(id));
                    self.quoted = Some(quoted).filter(|quoted| !quoted.parts.is_empty());
                }
                // Without an id, this is a block of quoted text.
                _ => self.pass_on("Quoted", &quoted.parts),
            },
            Some(Inner::Forward(parts)) => self.pass_on("Forwarded messages", &parts),
            Some(Inner::Face(_)) | None => {}
        }
    }

    /// Someone else's words are never a command, and an @ in them calls nobody.
    fn pass_on(&mut self, source: &str, parts: &[Part]) {
        let text = words(parts, &format!("{PLATFORM}:"));
        self.parts.push(Part::Foreign { source: source.to_owned(), text });
    }
}
