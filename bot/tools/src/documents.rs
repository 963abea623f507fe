//! PDF, DOCX, XLSX and SVG files in the workspace.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;
use vicky_core::{Texts, ToolContext, ToolError, ToolResult, tool_group};
use vicky_documents::{DocumentError, Format, Picture, SheetEdit};

use crate::{
    Workbench,
    files::page,
    foreign,
    web::as_text,
    workspace::{FileError, State, Workspace},
};

const ICON_SIDES: [u32; 4] = [16, 32, 48, 256];
const MAX_SIZES: usize = 12;

pub(crate) struct Documents(pub(crate) Workbench);

fn about(path: &str) -> impl Fn(DocumentError) -> ToolError {
    move |error| ToolError::public(format!("`{path}`: {error}"))
}

impl Documents {
    async fn bytes(&self, context: &ToolContext, path: &str) -> Result<Vec<u8>, ToolError> {
        let path = path.to_owned();
        self.0.in_workspace(context, |it| it.read(path)).await
    }

    async fn save(
        &self,
        context: &ToolContext,
        files: Vec<(PathBuf, Vec<u8>)>,
    ) -> Result<ToolResult, ToolError> {
        let plan = |it: &Workspace| {
            files
                .into_iter()
                .map(|(path, bytes)| Ok((it.resolve(path)?, State::file(bytes))))
                .collect()
        };
        self.0.change(context, plan).await
    }
}

#[tool_group(
    name = "documents",
    fold = "documents",
    role = "admin",
    timeout_ms = 300_000,
    egress = "none"
)]
impl Documents {
    /// Read the text of a PDF, DOCX, XLSX or HTML file.
    #[tool]
    async fn read_document(
        &self,
        context: &ToolContext,
        path: &str,
        start_line: Option<usize>,
    ) -> Result<ToolResult, ToolError> {
        let format = Format::of(Path::new(path)).map_err(about(path))?;
        let sections = self
            .0
            .0
            .worker
            .parse(format, self.bytes(context, path).await?)
            .await
            .map_err(about(path))?;
        Ok(foreign(page(&as_text(&sections), start_line, None)))
    }

    /// Write a .docx, .html, .md or .txt file.
    #[tool(risky, alone, title(Texts::title_write_document))]
    async fn write_document(
        &self,
        context: &ToolContext,
        path: &str,
        /// Markdown, with headings, lists and tables.
        content: String,
    ) -> Result<ToolResult, ToolError> {
        let format = Format::of(Path::new(path)).map_err(about(path))?;
        let bytes = self.0.0.worker.compose(format, content).await.map_err(about(path))?;
        self.save(context, vec![(path.into(), bytes)]).await
    }

    /// Create or change a sheet of an .xlsx file. A string is always text, never a formula.
    #[tool(risky, alone, title(Texts::title_change_spreadsheet))]
    #[allow(clippy::too_many_arguments, reason = "they are the model's")]
    async fn update_spreadsheet(
        &self,
        context: &ToolContext,
        path: String,
        /// Replaces row 1. Without it, an existing row 1 stays; [] means that there are none.
        headers: Option<Vec<Value>>,
        /// Replaces all rows below the headers.
        rows: Option<Vec<Vec<Value>>>,
        /// Rows to add at the end.
        #[param(default)]
        append: Vec<Vec<Value>>,
        /// Such as {"B2": 5}. Null empties a cell.
        #[param(default)]
        cells: BTreeMap<String, Value>,
        /// Default: the first. A new name adds one.
        sheet: Option<String>,
    ) -> Result<ToolResult, ToolError> {
        if Format::of(Path::new(&path)) != Ok(Format::Xlsx) {
            return Err(ToolError::new("the path must end in .xlsx"));
        }
        let (mut edit, name) = (SheetEdit::default(), path.clone());
        (edit.sheet, edit.headers, edit.rows, edit.append, edit.cells) =
            (sheet, headers, rows, append, cells);
        let old = self.0.in_workspace(context, move |it| it.read_if_there(&name)).await?;
        let new = self
            .0
            .0
            .worker
            .edit_sheet(old.clone().unwrap_or_default(), edit)
            .await
            .map_err(about(&path))?;
        let plan = move |it: &Workspace| match it.read_if_there(&path)? == old {
            true => Ok(vec![(it.resolve(&path)?, State::file(new))]),
            false => {
                Err(FileError::Other("someone has just changed the file; try again".to_owned()))
            }
        };
        self.0.change(context, plan).await
    }

    /// Draw an SVG file as PNG pictures and as an ICO icon, beside it.
    #[tool(risky, alone, title(Texts::title_save_svg_file_as_pictures))]
    async fn export_svg_assets(
        &self,
        context: &ToolContext,
        path: &str,
        /// Pixels of the longer side. Default: its own size, and the usual ones for the icon.
        #[param(default)]
        sizes: Vec<u32>,
        /// png, ico. Default: both.
        #[param(default)]
        formats: Vec<String>,
    ) -> Result<ToolResult, ToolError> {
        let wants =
            |format| formats.is_empty() || formats.iter().any(|it| it.eq_ignore_ascii_case(format));
        if sizes.len() > MAX_SIZES || !(wants("png") || wants("ico")) {
            return Err(ToolError::new(format!(
                "give up to {MAX_SIZES} sizes, and png or ico as formats"
            )));
        }
        let (stem, mut pictures) =
            (Path::new(path).with_extension("").display().to_string(), Vec::new());
        if wants("png") {
            pictures.extend(sizes.is_empty().then(|| (format!("{stem}.png"), Picture::Png(None))));
            pictures.extend(
                sizes.iter().map(|it| (format!("{stem}-{it}.png"), Picture::Png(Some(*it)))),
            );
        }
        if wants("ico") {
            let fitting = Vec::from_iter(sizes.iter().copied().filter(|it| *it <= 256));
            pictures.push((
                format!("{stem}.ico"),
                Picture::Ico(if fitting.is_empty() { ICON_SIDES.into() } else { fitting }),
            ));
        }
        let (svg, mut files) = (self.bytes(context, path).await?, Vec::new());
        for (name, picture) in pictures {
            files.push((
                name.into(),
                self.0.0.worker.draw(svg.clone(), picture).await.map_err(about(path))?,
            ));
        }
        self.save(context, files).await
    }
}
