//! Tells formats apart, and hands a file to the parser of its own.

use std::{fs::File, io::Read, path::Path};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

use crate::{DocumentError, Section, docx, markdown, outline::Outline, pdf, xlsx};

const MAX_FILE_MB: u64 = 100;
const MAX_TEXT_MB: u64 = 20;
/// The encoding of a text is told from this much of its start.
const SAMPLE_BYTES: usize = 256 << 10;
/// How the container starts that holds old Office files, and new ones with a password.
pub(crate) const COMPOUND_FILE: [u8; 4] = [0xd0, 0xcf, 0x11, 0xe0];

/// A kind of file that can be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Format {
    /// `.txt`
    Text,
    /// `.md`, `.markdown`
    Markdown,
    /// `.html`, `.htm`
    Html,
    /// `.pdf`
    Pdf,
    /// `.docx`
    Docx,
    /// `.xlsx`
    Xlsx,
}

impl Format {
    /// Goes by the end of the name, in any letter case.
    pub fn of(path: &Path) -> Result<Self, DocumentError> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "txt" => Ok(Self::Text),
            "md" | "markdown" => Ok(Self::Markdown),
            "html" | "htm" => Ok(Self::Html),
            "pdf" => Ok(Self::Pdf),
            "docx" => Ok(Self::Docx),
            "xlsx" => Ok(Self::Xlsx),
            "doc" | "xls" => Err(DocumentError::OldFormat(format!(".{extension}x"))),
            _ => Err(DocumentError::UnknownFormat),
        }
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Markdown)
    }

    /// It blocks.
    pub(crate) fn load(self, path: &Path) -> Result<Vec<u8>, DocumentError> {
        read_at_most(path, if self.is_text() { MAX_TEXT_MB } else { MAX_FILE_MB })
    }

    pub(crate) fn parse(self, bytes: &[u8]) -> Result<Vec<Section>, DocumentError> {
        let sections = match self {
            Self::Text => {
                let mut outline = Outline::default();
                outline.paragraph(&decode(bytes)?);
                outline.finish()
            }
            Self::Markdown => markdown::sections(&decode(bytes)?),
            Self::Html => markdown::sections_of_html(&decode(bytes)?)?,
            Self::Pdf => pdf::sections(bytes)?,
            _ if bytes.starts_with(&COMPOUND_FILE) => return Err(DocumentError::Locked),
            Self::Docx => docx::sections(bytes)?,
            Self::Xlsx => xlsx::sections(bytes)?,
        };
        match sections.iter().map(|it| it.text.len() as u64).sum::<u64>() > MAX_TEXT_MB << 20 {
            true => Err(DocumentError::TooLarge(MAX_TEXT_MB)),
            false => Ok(sections),
        }
    }
}

fn read_at_most(path: &Path, megabytes: u64) -> Result<Vec<u8>, DocumentError> {
    let metadata = path.metadata()?;
    // Opening a pipe would wait for ever.
    if !metadata.is_file() {
        return Err(DocumentError::Io("it is not a regular file".to_owned()));
    }
    if metadata.len() > megabytes << 20 {
        return Err(DocumentError::TooLarge(megabytes));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(megabytes << 20).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A guess of an encoding with one byte for each character fits any bytes, and so proves nothing.
fn decode(bytes: &[u8]) -> Result<String, DocumentError> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes.get(..SAMPLE_BYTES).unwrap_or(bytes), bytes.len() <= SAMPLE_BYTES);
    match detector.guess(Some(b"cn"), Utf8Detection::Allow).decode(bytes) {
        (text, encoding, false) if !encoding.is_single_byte() && !text.contains('\0') => {
            Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
        }
        _ => Err(DocumentError::Encoding),
    }
}
