//! A thread that answers one request at a time.

use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender, bounded};

use crate::error::{Error, Result};

pub(super) struct Worker<Request, Answer> {
    /// `None` only while it is dropped.
    thread: Option<(Sender<Request>, JoinHandle<()>)>,
    answers: Receiver<Result<Answer>>,
}

impl<Request: Send + 'static, Answer: Send + 'static> Worker<Request, Answer> {
    pub fn spawn(name: &str, work: impl FnMut(Request) -> Result<Answer> + Send + 'static) -> Result<Self> {
        let ((requests, inbox), (outbox, answers)) = (bounded(1), bounded(1));
        let serve = move || drop(inbox.into_iter().map(work).try_for_each(|answer| outbox.send(answer)));
        let handle = std::thread::Builder::new().name(name.into()).spawn(serve);
        let handle =
            handle.map_err(|error| Error::Device(format!("cannot start the thread {name}: {error}")))?;
        Ok(Self { thread: Some((requests, handle)), answers })
    }

    /// [`Worker::wait`] must come before the next request, and tells of any failure.
    pub fn start(&self, request: Request) {
        if let Some((requests, _)) = &self.thread {
            requests.send(request).ok();
        }
    }

    /// Whether [`Worker::wait`] would return at once.
    pub fn is_done(&self) -> bool {
        !self.answers.is_empty() || self.thread.as_ref().is_none_or(|(_, handle)| handle.is_finished())
    }

    pub fn wait(&self) -> Result<Answer> {
        self.answers.recv().unwrap_or_else(|_| Err(Error::panicked()))
    }
}

/// It waits, since no thread may be in the driver when the program ends.
impl<Request, Answer> Drop for Worker<Request, Answer> {
    fn drop(&mut self) {
        if let Some((requests, handle)) = self.thread.take() {
            drop(requests);
            // A panic there has been its request's error.
            handle.join().ok();
        }
    }
}
