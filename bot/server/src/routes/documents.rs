//! The knowledge base. Each namespace has a collection of its own.

use std::{borrow::Cow, time::Duration};

use axum::extract::{FromRequest, Multipart, Request, multipart::MultipartError};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

use crate::{
    error::ApiError,
    host::{Document, Passage, collection_of, owner_of},
    route::{Call, Input, Nothing, Reply, Route},
};

pub(crate) const MAX_BYTES: usize = 20 << 20;
const MAX_FIELDS: usize = 16;
const MAX_DOCUMENTS: usize = 1000;
const MAX_HITS: usize = 50;
pub(super) const TIMEOUT: Duration = Duration::from_secs(300);

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(
            "POST /api/documents",
            "Upload a document, or replace the one of that name",
            upload,
        ),
        Route::new("GET /api/documents", "List the documents", list),
        Route::new("DELETE /api/documents/{name}", "Remove a document that was uploaded", remove),
        Route::new("POST /api/search", "Search the documents as `file_search` does", search),
    ]
}

impl Call {
    /// The one that the caller may change.
    fn collection(&self, named: Option<String>) -> Reply<String> {
        let own = collection_of(&self.caller.namespace);
        match named.filter(|it| !it.is_empty() && *it != own) {
            None => Ok(own),
            Some(name) if self.caller.is_admin() && owner_of(&name).is_none() => Ok(name),
            Some(_) => Err(ApiError::no_such("collection")),
        }
    }
}

struct Upload {
    file: Option<(String, Vec<u8>)>,
    collection: Option<String>,
    may_replace: bool,
    _place: OwnedSemaphorePermit,
}

impl JsonSchema for Upload {
    fn schema_name() -> Cow<'static, str> {
        "Upload".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({
            "type": "object",
            "properties": {
                "file": { "type": "string", "format": "binary", "description": "txt, md, html, pdf, docx or xlsx, up to 20 MB." },
                "collection": { "type": "string", "description": "For admins: one of the operator's collections." },
                "replace": { "type": "string", "enum": ["true", "false"], "description": "With `false`, a document of the same name stays, and the answer is 409." },
            },
            "required": ["file"],
        })
    }
}

impl Input for Upload {
    const MEDIA_TYPE: &str = "multipart/form-data";

    async fn read(call: &Call, request: Request) -> Reply<Self> {
        let upload = Self {
            file: None,
            collection: None,
            may_replace: true,
            _place: call.hub.allowances.upload(&call.caller)?,
        };
        let form = Multipart::from_request(request, &()).await;
        let form = form.map_err(|_| {
            ApiError::invalid("send multipart/form-data, with the document as `file`")
        })?;
        let filled = tokio::time::timeout(TIMEOUT, upload.fill(form)).await;
        filled.map_err(|_| ApiError::new(408, "timeout", "the upload took too long"))?
    }
}

impl Upload {
    async fn fill(mut self, mut form: Multipart) -> Reply<Self> {
        for _ in 0..MAX_FIELDS {
            let Some(field) = form.next_field().await.map_err(broken)? else { return Ok(self) };
            match (field.name(), field.file_name().map(str::to_owned)) {
                (Some("file"), _) if self.file.is_some() => {
                    return Err(ApiError::invalid("send one file at a time"));
                }
                (Some("file"), Some(name)) => {
                    self.file = Some((name, field.bytes().await.map_err(broken)?.into()))
                }
                (Some("collection"), _) => {
                    self.collection = Some(field.text().await.map_err(broken)?)
                }
                (Some("replace"), _) => {
                    self.may_replace = field.text().await.map_err(broken)?.trim() != "false"
                }
                _ => {}
            }
        }
        Err(ApiError::invalid("the form has too many fields"))
    }
}

pub(super) fn broken(error: MultipartError) -> ApiError {
    match error.status().as_u16() {
        413 => ApiError::too_large(format!("an upload may have {} MB", MAX_BYTES >> 20)),
        _ => ApiError::invalid(error.body_text()),
    }
}

async fn upload(
    call: Call,
    Upload { file, collection, may_replace, _place }: Upload,
) -> Reply<Document> {
    let (path, bytes) =
        file.ok_or_else(|| ApiError::invalid("missing field `file`, with a file name"))?;
    // Some clients send the whole path.
    let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
    let collection = call.collection(collection)?;
    // No chat could ever search the console's own collection.
    if call.caller.is_console() && owner_of(&collection).is_some() {
        return Err(ApiError::invalid("collection: name one, such as `default`"));
    }
    let known = call.host.recall.documents(&collection).await?;
    if !may_replace && known.iter().any(|it| it.uploaded && it.name == name) {
        return Err(ApiError::conflict(call.language()?.texts().console_upload_exists()));
    }
    if known.iter().filter(|it| it.uploaded && it.name != name).count() >= MAX_DOCUMENTS {
        return Err(ApiError::refused(format!(
            "a collection may have {MAX_DOCUMENTS} uploads; remove some"
        )));
    }
    call.host.recall.upload(&collection, name, bytes).await
}

#[derive(Serialize, JsonSchema)]
struct Documents {
    documents: Vec<Document>,
}

/// A path is no business of a member's, so theirs are only the namespace's own.
async fn list(call: Call, _: Nothing) -> Reply<Documents> {
    let mut documents = Vec::new();
    for collection in call.host.recall.collections(&call.visitor()?) {
        if call.collection(Some(collection.clone())).is_ok() {
            documents.extend(call.host.recall.documents(&collection).await?);
        }
    }
    Ok(Documents { documents })
}

#[derive(Deserialize, JsonSchema)]
struct Within {
    /// For admins: one of the operator's collections.
    collection: Option<String>,
}

async fn remove(call: Call, Within { collection }: Within) -> Reply<Nothing> {
    let was_there = call.host.recall.remove_upload(&call.collection(collection)?, &call.id).await?;
    was_there.then_some(Nothing {}).ok_or_else(|| ApiError::no_such("upload"))
}

#[derive(Deserialize, JsonSchema)]
struct DocumentQuery {
    query: String,
    /// Up to 50. Without it, 5.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Passages {
    passages: Vec<Passage>,
}

async fn search(call: Call, DocumentQuery { query, limit }: DocumentQuery) -> Reply<Passages> {
    let (visitor, recall) = (call.visitor()?, &call.host.recall);
    let (collections, top) = (recall.collections(&visitor), limit.unwrap_or(5).clamp(1, MAX_HITS));
    Ok(Passages {
        passages: recall.search(&call.context(visitor), &collections, &query, top).await?,
    })
}
