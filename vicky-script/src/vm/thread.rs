//! A VM on a thread of its own. The thread ends with its queue, once the running step is over.

use std::{io, sync::mpsc, thread};

use tokio::sync::oneshot;

use crate::{
    engine::{STACK_BYTES, Session},
    protocol::{Input, Step},
};

pub(super) struct Thread {
    jobs: mpsc::Sender<(Input, oneshot::Sender<Step>)>,
    #[cfg(target_os = "linux")]
    id: std::sync::Arc<std::sync::OnceLock<rustix::process::Pid>>,
}

impl Thread {
    pub(super) fn start() -> io::Result<Self> {
        let (jobs, inbox) = mpsc::channel();
        let started = Self {
            jobs,
            #[cfg(target_os = "linux")]
            id: Default::default(),
        };
        #[cfg(target_os = "linux")]
        let id = started.id.clone();
        thread::Builder::new().name("script".into()).stack_size(STACK_BYTES).spawn(move || {
            #[cfg(target_os = "linux")]
            id.get_or_init(rustix::thread::gettid);
            let mut session = Session::default();
            for (input, done) in inbox {
                done.send(session.step(input)).ok();
            }
        })?;
        Ok(started)
    }

    pub(super) async fn step(&self, input: Input) -> io::Result<Step> {
        let (done, step) = oneshot::channel();
        self.jobs.send((input, done)).ok();
        step.await.map_err(io::Error::other)
    }

    /// A thread cannot be killed, but it can be made to take only the time that nobody else wants.
    pub(super) fn abandon(&self) {
        #[cfg(target_os = "linux")]
        if let Some(id) = self.id.get() {
            const LOWEST_PRIORITY: i32 = 19;
            rustix::process::setpriority_process(Some(*id), LOWEST_PRIORITY).ok();
        }
    }
}
