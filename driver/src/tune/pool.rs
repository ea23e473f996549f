//! The workers, as the tuner sees them. One that dies or takes too long is replaced.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use rustix::process::{Pid, Signal, kill_process_group};

use super::worker::{Line, Reply, Request};
use crate::{Error, Result};

struct Worker {
    serial: u64,
    process: Child,
    line: Line,
    folder: PathBuf,
    /// The ticket of what it works on, and since when.
    job: Option<(u64, Instant)>,
}

impl Drop for Worker {
    fn drop(&mut self) {
        // The group is the worker's own, and holds its compilers and its linker.
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        let _ = self.process.wait();
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// A worker's serial, and `None` if it has died.
type Event = (u64, Option<Reply>);

pub struct Pool {
    command: Vec<OsString>,
    folder: PathBuf,
    pub jobs: usize,
    /// For one request.
    pub patience: Duration,
    workers: Vec<Worker>,
    waiting: VecDeque<(u64, Request)>,
    events: (Sender<Event>, Receiver<Event>),
    /// For tickets and serials.
    last_number: u64,
}

impl Pool {
    pub fn new(command: Vec<OsString>, folder: PathBuf, jobs: usize) -> Self {
        Self {
            command,
            folder,
            jobs,
            patience: Duration::MAX,
            workers: Vec::new(),
            waiting: VecDeque::new(),
            events: mpsc::channel(),
            last_number: 0,
        }
    }

    /// Gives a ticket, which rises with each request.
    pub fn submit(&mut self, request: Request) -> u64 {
        self.last_number += 1;
        self.waiting.push_back((self.last_number, request));
        self.last_number
    }

    /// Forgets all requests.
    pub fn cancel(&mut self) {
        self.waiting.clear();
        self.workers.retain(|it| it.job.is_none());
    }

    /// A ticket and its reply, if one comes within a moment.
    pub fn poll(&mut self) -> Result<Option<(u64, Reply)>> {
        self.dispatch()
            .map_err(|cause| Error::Failed(format!("cannot start a worker: {cause}")))?;
        let is_late = |it: &Worker| it.job.is_some_and(|job| job.1.elapsed() > self.patience);
        let (index, reply) = match self.events.1.recv_timeout(Duration::from_millis(50)) {
            Ok((serial, reply)) => (
                self.workers.iter().position(|it| it.serial == serial),
                reply.ok_or("the worker died"),
            ),
            Err(_) => (
                self.workers.iter().position(is_late),
                Err("it takes too long to build and analyse"),
            ),
        };
        let Some(index) = index else {
            return Ok(None);
        };
        let job = self.workers[index].job.take();
        let reply = reply.unwrap_or_else(|cause| {
            self.workers.swap_remove(index);
            Reply::Failed(cause.to_owned())
        });
        Ok(job.map(|(ticket, _)| (ticket, reply)))
    }

    /// Waits for one request, with none other under way.
    pub fn ask(&mut self, request: Request) -> Result<Reply> {
        self.submit(request);
        loop {
            if let Some((_, reply)) = self.poll()? {
                return Ok(reply);
            }
        }
    }

    fn dispatch(&mut self) -> io::Result<()> {
        while !self.waiting.is_empty() {
            let has_room = self.workers.len() < self.jobs;
            match self.workers.iter_mut().find(|it| it.job.is_none()) {
                Some(worker) => {
                    let (ticket, request) = self.waiting.pop_front().expect("one waits");
                    worker.job = Some((ticket, Instant::now()));
                    // If it has died, an event will say so.
                    let _ = worker.line.send(&request);
                }
                None if has_room => self.start_worker()?,
                None => break,
            }
        }
        Ok(())
    }

    fn start_worker(&mut self) -> io::Result<()> {
        self.last_number += 1;
        let serial = self.last_number;
        let folder = self.folder.join(format!("worker-{serial}"));
        fs::create_dir(&folder)?;
        let (ours, theirs) = UnixStream::pair()?;
        let (mut replies, events) = (Line::new(ours.try_clone()?), self.events.0.clone());
        let process = Command::new(env::current_exe()?)
            .args(["tune", "--worker"])
            .arg(&folder)
            .arg("--")
            .args(&self.command)
            .env("TMPDIR", &folder)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        thread::spawn(move || {
            while let Ok(reply) = replies.receive() {
                let _ = events.send((serial, Some(reply)));
            }
            let _ = events.send((serial, None));
        });
        self.workers.push(Worker {
            serial,
            process,
            line: Line::new(ours),
            folder,
            job: None,
        });
        Ok(())
    }
}
