//! Both sides of working in a child process. They share a temporary folder.

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{Card, DocumentError, Format, Page, Section};

const TIME_LIMIT: Duration = Duration::from_secs(120);
const MEMORY_LIMIT: u64 = 2 << 30;
const JOB: &str = "job.json";
const INPUT: &str = "input";
const OUTPUT: &str = "output";
const FAULT: &str = "fault.json";

#[derive(Serialize, Deserialize)]
enum Job {
    Read(Format),
    #[cfg(feature = "write")]
    Edit(crate::SheetEdit),
    #[cfg(feature = "write")]
    Draw(crate::Picture),
    #[cfg(feature = "write")]
    Compose(Format),
    #[cfg(feature = "render")]
    Render(Page),
    /// With the name and the size of each of its pictures, which follow each other in the input.
    #[cfg(feature = "render")]
    Card(Card, Vec<(String, usize)>),
}

/// What a child may use.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Bounds {
    time: Duration,
    memory_bytes: u64,
}

/// Works on documents without blocking, and with no risk to its own process.
#[derive(Debug, Clone)]
pub struct Worker {
    program: PathBuf,
    argument: OsString,
    bounds: Bounds,
}

impl Worker {
    /// `program`, started with `argument` and a path, must hand that path to [`serve_child`].
    pub fn new(program: impl Into<PathBuf>, argument: impl Into<OsString>) -> Self {
        let bounds = Bounds { time: TIME_LIMIT, memory_bytes: MEMORY_LIMIT };
        Self { program: program.into(), argument: argument.into(), bounds }
    }

    /// The same worker with other limits for each job than two minutes and 2 GB.
    #[must_use]
    pub fn within(self, time: Duration, memory_bytes: u64) -> Self {
        Self { bounds: Bounds { time, memory_bytes }, ..self }
    }

    /// The sections of a file. An empty file has none.
    pub async fn read(&self, path: &Path) -> Result<Vec<Section>, DocumentError> {
        let (format, path) = (Format::of(path)?, path.to_owned());
        self.parse(format, unblocked(move || format.load(&path)).await?).await
    }

    /// The same for a file's bytes.
    pub async fn parse(
        &self,
        format: Format,
        bytes: Vec<u8>,
    ) -> Result<Vec<Section>, DocumentError> {
        if format.is_text() {
            return unblocked(move || format.parse(&bytes)).await;
        }
        let output = self.run(Job::Read(format), bytes).await?;
        unblocked(move || serde_json::from_slice(&output).map_err(|_| DocumentError::GaveUp)).await
    }

    /// A workbook after an edit. Empty bytes stand for a new one.
    #[cfg(feature = "write")]
    pub async fn edit_sheet(
        &self,
        workbook: Vec<u8>,
        edit: crate::SheetEdit,
    ) -> Result<Vec<u8>, DocumentError> {
        self.run(Job::Edit(edit), workbook).await
    }

    /// A picture of an SVG file. Files and addresses that it refers to are left out.
    #[cfg(feature = "write")]
    pub async fn draw(
        &self,
        svg: Vec<u8>,
        picture: crate::Picture,
    ) -> Result<Vec<u8>, DocumentError> {
        self.run(Job::Draw(picture), svg).await
    }

    /// A DOCX, HTML, Markdown or text file from Markdown. HTML in it stays text.
    #[cfg(feature = "write")]
    pub async fn compose(
        &self,
        format: Format,
        markdown: String,
    ) -> Result<Vec<u8>, DocumentError> {
        match format.is_text() {
            true => Ok(markdown.into_bytes()),
            false => self.run(Job::Compose(format), markdown.into_bytes()).await,
        }
    }

    /// A PNG picture of a page. It fails rather than leave out a character that no font has.
    pub async fn render(&self, page: Page) -> Result<Vec<u8>, DocumentError> {
        #[cfg(feature = "render")]
        return self.run(Job::Render(page), Vec::new()).await;
        #[cfg(not(feature = "render"))]
        {
            drop(page);
            Err(DocumentError::Unfit("this program was built without `documents`".to_owned()))
        }
    }

    /// A PNG picture of a card. A rare character that no font has is left out.
    pub async fn render_card(&self, card: Card) -> Result<Vec<u8>, DocumentError> {
        #[cfg(feature = "render")]
        {
            let mut card = card;
            let pictures = std::mem::take(&mut card.pictures);
            let sizes = pictures.iter().map(|(name, bytes)| (name.clone(), bytes.len())).collect();
            self.run(Job::Card(card, sizes), Vec::from_iter(pictures.into_values()).concat()).await
        }
        #[cfg(not(feature = "render"))]
        {
            drop(card);
            Err(DocumentError::Unfit("this program was built without `documents`".to_owned()))
        }
    }

    async fn run(&self, job: Job, input: Vec<u8>) -> Result<Vec<u8>, DocumentError> {
        let job = (job, self.bounds);
        let folder = unblocked(move || {
            let folder = tempfile::tempdir()?;
            fs::write(folder.path().join(JOB), serde_json::to_vec(&job).map_err(io::Error::from)?)?;
            Ok(fs::write(folder.path().join(INPUT), input).map(|()| folder)?)
        });
        let (folder, mut child) = (folder.await?, tokio::process::Command::new(&self.program));
        child.arg(&self.argument).arg(folder.path()).env_clear().kill_on_drop(true);
        // At its start, that allocator would reserve 1 GB, which counts against the limit on memory.
        child.env("MIMALLOC_ARENA_RESERVE", "32MiB");
        // Parts of Windows do not load without it.
        child.envs(std::env::var_os("SYSTEMROOT").map(|it| ("SYSTEMROOT", it)));
        child.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let status = tokio::time::timeout(self.bounds.time, child.status()).await;
        if !status.map_err(|_| DocumentError::GaveUp)??.success() {
            return Err(DocumentError::GaveUp);
        }
        unblocked(move || match fs::read(folder.path().join(FAULT)) {
            Ok(fault) => Err(serde_json::from_slice(&fault).unwrap_or(DocumentError::GaveUp)),
            Err(_) => Ok(fs::read(folder.path().join(OUTPUT))?),
        })
        .await
    }
}

async fn unblocked<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, DocumentError> + Send + 'static,
) -> Result<T, DocumentError> {
    tokio::task::spawn_blocking(work).await.unwrap_or(Err(DocumentError::GaveUp))
}

/// The whole work of a [`Worker`]'s child. It lowers the limits of the process that calls it.
pub fn serve_child(folder: &Path) -> io::Result<()> {
    #[cfg_attr(not(unix), expect(unused_variables))]
    let (job, bounds): (Job, Bounds) = serde_json::from_slice(&fs::read(folder.join(JOB))?)?;
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, setrlimit};
        // The time is for a child whose parent has been killed.
        let limits = [
            (Resource::Data, bounds.memory_bytes),
            (Resource::Core, 0),
            (Resource::Cpu, bounds.time.as_secs()),
        ];
        for (resource, most) in limits {
            // It fails only where the limit is lower already.
            setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) }).ok();
        }
    }
    let input = fs::read(folder.join(INPUT))?;
    let output = match job {
        Job::Read(format) => format
            .parse(&input)
            .and_then(|it| serde_json::to_vec(&it).map_err(DocumentError::damaged)),
        #[cfg(feature = "write")]
        Job::Edit(edit) => edit.apply(&input),
        #[cfg(feature = "write")]
        Job::Draw(picture) => picture.of(&input),
        #[cfg(feature = "write")]
        Job::Compose(format) => crate::write::compose(format, &String::from_utf8_lossy(&input)),
        #[cfg(feature = "render")]
        Job::Render(page) => crate::render::png(&page),
        #[cfg(feature = "render")]
        Job::Card(mut card, sizes) => {
            let mut bytes = input.into_iter();
            for (name, size) in sizes {
                card.pictures.insert(name, bytes.by_ref().take(size).collect());
            }
            crate::render::card(&card)
        }
    };
    match output {
        Ok(bytes) => fs::write(folder.join(OUTPUT), bytes),
        Err(fault) => fs::write(folder.join(FAULT), serde_json::to_vec(&fault)?),
    }
}
