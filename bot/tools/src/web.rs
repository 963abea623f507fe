//! Pages, downloads and GitHub.

use std::time::Duration;

use serde_json::Value;
use vicky_core::{
    Texts, ToolContext, ToolError, ToolResult,
    net::{FetchRequest, FetchResponse},
    tool_group,
};
use vicky_documents::{Format, Section};

use crate::{
    Workbench,
    files::page,
    foreign, start_of,
    workspace::{MAX_FILE_BYTES, State},
};

const MAX_PAGE_BYTES: usize = 5 << 20;
const DOWNLOAD_TIME: Duration = Duration::from_secs(300);

pub(crate) struct Web(pub(crate) Workbench);

/// As Markdown, so that the model sees the outline.
pub(crate) fn as_text(sections: &[Section]) -> String {
    let (mut text, mut above) = (String::new(), &[][..]);
    for section in sections {
        let same = above.iter().zip(&section.headings).take_while(|(a, b)| a == b).count();
        let headings = (1..)
            .zip(&section.headings)
            .skip(same)
            .map(|(level, it)| format!("{} {it}\n\n", "#".repeat(level)));
        text.extend(section.page.map(|it| format!("[page {it}]\n")).into_iter().chain(headings));
        text.extend([&section.text, "\n\n"]);
        above = &section.headings;
    }
    text.trim_end().to_owned()
}

fn content_type(response: &FetchResponse) -> String {
    response
        .headers
        .iter()
        .find(|(name, _)| name == "content-type")
        .map(|(_, it)| it.to_lowercase())
        .unwrap_or_default()
}

impl Web {
    async fn get(&self, request: FetchRequest) -> Result<FetchResponse, ToolError> {
        let response = self
            .0
            .0
            .client
            .fetch(request, &self.0.settings().hosts)
            .await
            .map_err(ToolError::new)?;
        match response.status {
            200..300 => Ok(response),
            status => Err(ToolError::new(format!("the server answered with {status}"))),
        }
    }
}

#[tool_group(name = "workspace", fold = "workspace", role = "admin")]
impl Web {
    /// Read a web page as text.
    #[tool(egress = "as_url", title(Texts::title_read_web_page))]
    async fn web_fetch(
        &self,
        url: &str,
        start_line: Option<usize>,
    ) -> Result<ToolResult, ToolError> {
        let mut request = FetchRequest::get(url);
        request.max_bytes = MAX_PAGE_BYTES;
        let response = self.get(request).await?;
        let kind = content_type(&response);
        let charset = kind
            .split_once("charset=")
            .and_then(|(_, it)| encoding_rs::Encoding::for_label(it.trim_matches('"').as_bytes()));
        let (text, _, is_garbled) = charset.unwrap_or(encoding_rs::UTF_8).decode(&response.body);
        let text = match text.into_owned() {
            text if text.contains('\0') || kind.contains("pdf") => {
                return Err(ToolError::new("it is not text; use `web_download_file`"));
            }
            html if kind.contains("html") => as_text(
                &self
                    .0
                    .0
                    .worker
                    .parse(Format::Html, html.into_bytes())
                    .await
                    .map_err(ToolError::new)?,
            ),
            text => text,
        };
        let note = if is_garbled {
            "[parts are garbled: the server did not name the page's real encoding]\n"
        } else {
            ""
        };
        Ok(foreign(note.to_owned() + &page(&text, start_line, None)))
    }

    /// Download a file of up to 100 MB into the workspace.
    #[tool(risky, alone, timeout_ms = 330_000, title(Texts::title_download_file))]
    async fn web_download_file(
        &self,
        context: &ToolContext,
        url: &str,
        /// Default: the name in the address.
        #[param(name = "savePath")]
        path: Option<String>,
    ) -> Result<ToolResult, ToolError> {
        let named = || Some(url::Url::parse(url).ok()?.path_segments()?.next_back()?.to_owned());
        let decoded = |it: String| {
            percent_encoding::percent_decode_str(&it).decode_utf8_lossy().replace(['/', '\\'], "_")
        };
        let path = path
            .or_else(|| named().map(decoded))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| "download".to_owned());
        let mut request = FetchRequest::get(url);
        (request.max_bytes, request.timeout) = (MAX_FILE_BYTES as usize, DOWNLOAD_TIME);
        let body = self.get(request).await?.body;
        let saved = format!("Saved as {path}: {} bytes.", body.len());
        let mut result = self
            .0
            .change(context, move |it| Ok(vec![(it.resolve(path)?, State::file(body))]))
            .await?;
        result.to_agent = saved;
        Ok(result)
    }

    /// Read a file or list a folder of a GitHub repository.
    #[tool(egress = "as_address", title(Texts::title_read_from_github))]
    async fn github(
        &self,
        /// owner/name
        repo: &str,
        #[param(default)] path: String,
        /// A branch, tag or commit.
        #[param(name = "ref")]
        reference: Option<String>,
        start_line: Option<usize>,
    ) -> Result<ToolResult, ToolError> {
        let repo = Vec::from_iter(
            repo.trim()
                .trim_start_matches("https://github.com/")
                .trim_end_matches('/')
                .trim_end_matches(".git")
                .split('/'),
        );
        let below = path.split('/').filter(|it| !it.is_empty());
        let segments = Vec::from_iter(
            ["repos"].into_iter().chain(repo.iter().copied()).chain(["contents"]).chain(below),
        );
        // Otherwise the token would serve for any of the API's addresses.
        if repo.len() != 2 || segments.iter().any(|it| ["", ".", ".."].contains(it)) {
            return Err(ToolError::new(
                "give `repo` as owner/name, and a `path` with no dots for folders",
            ));
        }
        let server = &self.0.settings().github;
        let mut request = server
            .request(segments, &Vec::from_iter(reference.as_deref().map(|it| ("ref", it))))?;
        request.headers.push(("accept".to_owned(), "application/vnd.github.raw+json".to_owned()));
        let response = server.fetch(&self.0, request).await?;
        let (text, json) = (
            String::from_utf8_lossy(&response.body),
            serde_json::from_slice::<Value>(&response.body).unwrap_or_default(),
        );
        let field =
            |it: &Value, key| it.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
        match json.as_array().filter(|_| content_type(&response).starts_with("application/json")) {
            _ if response.status != 200 => Err(ToolError::new(format!(
                "GitHub answered with {}: {}",
                response.status,
                start_of(&field(&json, "message"), 200)
            ))),
            Some(entries) => {
                let line =
                    |it| field(it, "path") + if field(it, "type") == "dir" { "/" } else { "" };
                Ok(foreign(Vec::from_iter(entries.iter().map(line)).join("\n")))
            }
            None => Ok(foreign(page(&text, start_line, None))),
        }
    }
}
