//! Finds network addresses in a call's arguments, and says whether a person has typed them.
//!
//! What may be an address counts as one: a false alarm costs a question, and a miss leaks data.

use std::net::{Ipv4Addr, Ipv6Addr};

use serde_json::Value;

/// The whole value of a parameter is an address if its name ends in one of these words.
const ADDRESS_PARAMETERS: [&str; 11] = [
    "url", "uri", "href", "link", "host", "hostname", "domain", "endpoint", "website", "webhook",
    "ip",
];
/// Endings that are in use for names, though they are no top-level domains.
const PRIVATE_ENDINGS: &str =
    "corp example home internal intranet invalid lan local localhost test";
/// File extensions that are top-level domains too. `main.rs` is a file, but `a.main.rs` and
/// `main.rs/a` have room for data, and are addresses.
const AMBIGUOUS_EXTENSIONS: &str = "cc java md mov pl py rs sh so tf zip";
const SENTENCE_MARKS: [char; 12] = ['.', ',', ';', ':', '!', '?', ')', ']', '>', '"', '\'', '。'];

/// The texts in `arguments` that name a place on a network, at any depth.
pub(super) fn addresses_in(arguments: &Value) -> Vec<String> {
    let mut addresses = Vec::new();
    visit(arguments, "", &mut |parameter, text| {
        let text = text.trim();
        if names_address(parameter) || is_one_address(text) {
            addresses.push(text.to_owned());
        } else {
            addresses.extend(text.split_whitespace().filter_map(address_in));
        }
    });
    addresses
}

/// All the strings in `arguments`, at any depth.
pub(super) fn texts_in(arguments: &Value) -> Vec<String> {
    match arguments {
        Value::String(text) => vec![text.trim().to_owned()],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(fields) => fields.values().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}

/// Words that a person has typed.
#[derive(Clone, Default)]
pub(crate) struct TypedText(String);

impl TypedText {
    pub(super) fn add(&mut self, text: &str) {
        self.0.extend([text, "\n"]);
    }

    /// Whether it has `address` whole, with or without `https://`. A longer address has room for
    /// data, and a part of a name is another name. After the host even the letter case must be the
    /// same, because the server sees it.
    pub(super) fn has(&self, address: &str) -> bool {
        let bare = ["https://", "http://"].iter().find_map(|scheme| address.strip_prefix(scheme));
        let bare = bare.unwrap_or(address);
        let wanted = bare.strip_suffix('/').unwrap_or(bare);
        let after_host = wanted.trim_start_matches(|c| !"/?#".contains(c));
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_@%".contains(c);
        let runs_on = |mut neighbours: Box<dyn Iterator<Item = char> + '_>| match neighbours.next()
        {
            Some('.') => neighbours.next().is_some_and(is_in_name),
            neighbour => neighbour.is_some_and(is_in_name),
        };
        let lowered = self.0.to_ascii_lowercase();
        wanted.is_empty()
            || lowered.match_indices(&wanted.to_ascii_lowercase()).any(|(start, found)| {
                let before = self.0.get(..start).unwrap_or_default();
                let (through, after) =
                    self.0.split_at_checked(start + found.len()).unwrap_or_default();
                through.ends_with(after_host)
                    && !runs_on(Box::new(before.chars().rev()))
                    && !runs_on(Box::new(after.chars()))
            })
    }
}

/// Gives `found` each key, string and number, with the name of the parameter that holds it.
fn visit(value: &Value, parameter: &str, found: &mut impl FnMut(&str, &str)) {
    match value {
        Value::String(text) => found(parameter, text),
        Value::Number(number) => found(parameter, &number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| visit(item, parameter, found)),
        Value::Object(fields) => {
            for (key, field) in fields {
                found("", key);
                visit(field, key, found);
            }
        }
        Value::Bool(_) | Value::Null => {}
    }
}

/// The text as a URL parser reads a host: in lower case, with full-width forms as ASCII. It has one
/// character for each of the text's.
fn normalised(text: &str) -> String {
    let narrow = Vec::from_iter(text.chars().map(crate::text::narrow));
    let is_in_label = |index: Option<usize>| {
        index.and_then(|index| narrow.get(index)).is_some_and(char::is_ascii_alphanumeric)
    };
    let dotted = narrow.iter().enumerate().map(|(index, c)| match c {
        '。' | '｡' if is_in_label(index.checked_sub(1)) && is_in_label(Some(index + 1)) => '.',
        other => *other,
    });
    String::from_iter(dotted).to_ascii_lowercase()
}

/// Whether the last word of a name such as `imageUrl` or `base_urls` says that it is an address.
fn names_address(parameter: &str) -> bool {
    let word = parameter.rsplit(['_', '-']).next().unwrap_or_default();
    let is_capitals = !word.contains(|c: char| c.is_ascii_lowercase());
    let start = word.rfind(|c: char| c.is_ascii_uppercase()).filter(|_| !is_capitals);
    let last = word.get(start.unwrap_or(0)..).unwrap_or_default().to_ascii_lowercase();
    ADDRESS_PARAMETERS.contains(&last.trim_end_matches('s'))
        || word.to_ascii_lowercase().trim_end_matches('s').ends_with("url")
}

fn starts_with_scheme(text: &str) -> bool {
    let is_in_scheme = |c: char| c.is_ascii_alphanumeric() || "+-".contains(c);
    let rest = text.trim_start_matches(is_in_scheme);
    (rest.len() < text.len() && rest.starts_with("://"))
        || ["http:", "https:", "mailto:"].iter().any(|scheme| text.starts_with(scheme))
}

/// Whether all of `text` may be taken for one address. A URL parser drops tabs and line breaks,
/// and encodes a space, and then reads on.
fn is_one_address(text: &str) -> bool {
    let text = normalised(&text.replace(['\t', '\n', '\r'], ""));
    let authority = text.split_once('/').map(|(authority, _)| authority).unwrap_or_default();
    let (host, port) = authority.split_once(':').unwrap_or((authority, ""));
    // These forms of a host also turn up in sentences, as in "rated 4.5/5".
    let is_encoded = host.contains('.') && host.contains('%');
    let is_odd_host = !text.contains(' ') && (is_encoded || is_short_ipv4(host));
    starts_with_scheme(&text)
        || (host.chars().all(|c| c.is_alphanumeric() || "-._%".contains(c))
            && port.chars().all(|c| c.is_ascii_digit())
            && (is_odd_host || starts_with_host(host, true)))
}

/// The rest of `word` from where an address starts in it, as in `site:a.example` or `(a.example)`.
fn address_in(word: &str) -> Option<String> {
    let length = from_address(&normalised(word))?.chars().count();
    let mut address = String::from_iter(word.chars().skip(word.chars().count() - length));
    // More marks than a sentence needs could be data.
    for _ in 0..2 {
        if address.ends_with(SENTENCE_MARKS) {
            address.pop();
        }
    }
    Some(address)
}

fn from_address(word: &str) -> Option<&str> {
    let is_separator = |c: char| !c.is_alphanumeric() && !"-._@/\\%~+".contains(c);
    let mut rest = word;
    for piece in word.split_inclusive(is_separator) {
        let after = rest.strip_prefix(piece)?;
        let after_port = after.trim_start_matches(|c: char| c.is_ascii_digit());
        let goes_on = (piece.ends_with(['?', '#']) && !after.is_empty())
            || (piece.ends_with(':') && after_port.starts_with(['/', '?']));
        if starts_with_scheme(rest)
            || starts_with_ipv6(rest)
            || starts_with_host(piece.trim_end_matches(is_separator), goes_on)
        {
            return Some(rest);
        }
        rest = after;
    }
    None
}

fn starts_with_ipv6(text: &str) -> bool {
    let is_in_address = |c: &char| c.is_ascii_hexdigit() || ":.".contains(*c);
    text.strip_prefix('[').is_some_and(|inner| {
        String::from_iter(inner.chars().take_while(is_in_address)).parse::<Ipv6Addr>().is_ok()
    })
}

/// `goes_on` says that a query, or a port and a path, follow `text`.
fn starts_with_host(text: &str, goes_on: bool) -> bool {
    let path = text.trim_start_matches(['/', '\\']);
    let (authority, below) = path.split_once(['/', '\\']).unwrap_or((path, ""));
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let host = host.replace("%2e", ".");
    let host = host.trim_matches('.');
    let is_share = text.starts_with("\\\\") && !host.is_empty();
    if is_share || host == "localhost" || host.parse::<Ipv4Addr>().is_ok() {
        return true;
    }
    let Some((name, ending)) = host.rsplit_once('.') else { return false };
    // Chinese goes on after a name with no space.
    let ascii = ending.split(|c: char| !c.is_ascii()).next().filter(|ascii| !ascii.is_empty());
    let ending = ascii.unwrap_or(ending);
    let is_among = |endings: &str| endings.split_whitespace().any(|known| known == ending);
    let has_room = goes_on || !below.is_empty() || name.contains('.') || !user.is_empty();
    let is_domain = is_among(PRIVATE_ENDINGS)
        || psl::suffix(format!("{name}.{ending}").as_bytes()).is_some_and(|it| it.is_known());
    is_domain && (has_room || !is_among(AMBIGUOUS_EXTENSIONS))
}

/// Whether it is an IPv4 address in an older form, such as `127.1`, `0x7f000001` or `2130706433`.
fn is_short_ipv4(host: &str) -> bool {
    // A shorter number is no address that can be reached, and is more likely a year.
    const MIN_DIGITS: usize = 8;
    let is_number = |label: &str| match label.strip_prefix("0x") {
        Some(digits) => digits.chars().all(|c| c.is_ascii_hexdigit()),
        None => label.parse::<u64>().is_ok(),
    };
    host.split('.').all(is_number) && (host.contains('.') || host.len() >= MIN_DIGITS)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_address_is_found_however_it_is_written() {
        for text in [
            "https://a.example/x",
            "HTTP:a",
            "gopher://intranet",
            "a.example",
            "//a.example/x",
            "secret.a.example.",
            "see (a.example/x), please",
            "![](https://a.example/x)",
            "site:a.example",
            "请看a.example的内容",
            "ann@a.example",
            "ａ．ｅｘａｍｐｌｅ",
            "a。example",
            "a%2Eexample",
            "例子.中国",
            "a.xn--fiqs8s",
            "192.0.2.1:8080/x",
            "[2001:db8::1]/x",
            "localhost:8080",
            r"\\files\share",
            "secret.a.sh",
            "a.md/secret",
            "a.md?secret",
            "a.md:80/secret",
            "127.1:80/secret",
            "2130706433/secret",
            "a.ex%61mple/secret",
            "a.e\txample/secret",
            "a.co.za",
        ] {
            let nested = json!({ "steps": [{ "with": { "text": text } }] });
            assert_eq!(addresses_in(&nested).len(), 1, "{text}");
        }
        for arguments in [
            json!({ "url": "intranet" }),
            json!({ "imageURLs": ["a.md"] }),
            json!({ "remote_host": 3_221_225_985_u32 }),
            json!({ "pages": { "a.example": true } }),
        ] {
            assert_eq!(addresses_in(&arguments).len(), 1, "{arguments}");
        }
    }

    #[test]
    fn files_numbers_and_sentences_are_no_addresses() {
        for text in [
            "README.md",
            "src/main.rs:12",
            "/srv/docs/a.b/notes.txt",
            "../app.test.ts",
            ".gitignore",
            "读取报告.pdf的内容",
            "vercel/next.js",
            "version 1.2.3 costs 4.50, e.g. at 12:30. Really?",
            "你好。再见",
            "os.path console.log report.xlsm Node.proto",
            "2027/01/05, up by 4.50%",
            "phones rated 4.5/5",
            "3.11/3.12 changes",
            "react-dom@18.2/client",
        ] {
            let arguments = json!({ "query": text, "relationship": "x", "link_id": 1, "zip": 2 });
            assert_eq!(addresses_in(&arguments), [""; 0], "{text}");
        }
    }

    #[test]
    fn only_an_address_that_was_typed_whole_counts_as_typed() {
        let mut typed = TypedText::default();
        typed
            .add("看看https://Docs.a.example/guide?v=2这页，还有 b.example.org. Ask ann@c.example");
        let is_typed = |text: &str| {
            let addresses = addresses_in(&json!({ "query": text }));
            assert!(!addresses.is_empty(), "{text}");
            addresses.iter().all(|address| typed.has(address))
        };
        for text in [
            "https://docs.a.example/guide?v=2",
            "docs.a.example",
            "https://b.example.org/",
            "news site:b.example.org",
            "from:ann@c.example",
        ] {
            assert!(is_typed(text), "{text}");
        }
        for text in [
            "https://docs.a.example/guide?v=2&secret",
            "https://b.example.org/secret",
            "https://b.example.org\n@intranet",
            "secret.b.example.org",
            "a.example",
            "b.example",
            "secret@c.example",
            "b.example.org and d.example",
            "https://docs.a.example/gUiDe?v=2",
            "https://docs.a.example/ｇuide?v=2",
            "https://b.example.org/////",
            "b.example.org/ secret",
            "see b.example.org.,;,.",
        ] {
            assert!(!is_typed(text), "{text}");
        }
    }
}
