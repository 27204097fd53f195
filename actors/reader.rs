//! Takes one file after another, and sends its new bytes to mappers in chunks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use actix::{Actor, Context, Handler};
use parking_lot::Mutex;

use super::Mode;
use super::credit::Inlet;
use super::crew::Desk;
use super::mapper::Mapper;
use super::messages::{Chunk, Lull, Split, replies};
use super::pipeline::Work;
use crate::Result;
use crate::catalog::{FileReader, Opened, ReadOutcome, Totals};
use crate::error::At;
use crate::format;
use crate::format::{Chunker, ReadError, Resume};
use crate::plan::{Feed, Reject};

type Lane = Arc<Inlet<Mapper>>;

pub(super) struct Reader {
    desk: Desk,
    work: Arc<Work>,
    lanes: Lanes,
}

/// A reader has its lanes to itself. When it has no files left, it leaves them to those that do.
struct Lanes {
    own: Vec<Lane>,
    spare: Arc<Mutex<Vec<Lane>>>,
}

pub(super) struct Read;
replies!(Read => ());

impl Actor for Reader {
    type Context = Context<Self>;
}

impl Handler<Read> for Reader {
    type Result = ();

    fn handle(&mut self, _: Read, _: &mut Self::Context) {
        let Self { desk, work, lanes } = self;
        desk.work(|| {
            let places = std::iter::repeat_with(|| work.next_task.fetch_add(1, Relaxed));
            for task in places.take_while(|&task| task < work.tasks.len()) {
                desk.kill.check()?;
                let reading = Feeder { desk, work, lanes, task }.read()?;
                work.ledger.lock().end_task(task, reading);
                let mut status = work.site.telemetry.status();
                status.pending_files = status.pending_files.saturating_sub(1);
            }
            Ok(())
        });
        lanes.own.iter().for_each(|lane| lane.send(Lull));
        lanes.spare.lock().append(&mut lanes.own);
    }
}

impl Reader {
    pub fn new(desk: Desk, work: Arc<Work>, lane: Lane, spare: Arc<Mutex<Vec<Lane>>>) -> Self {
        Self { desk, work, lanes: Lanes { own: vec![lane], spare } }
    }
}

impl Lanes {
    /// The lane with most room, or a spare one if that is less than `bytes`.
    fn choose(&mut self, bytes: usize) -> Lane {
        if self.own.iter().all(|lane| lane.room() < bytes) {
            self.own.extend(self.spare.lock().pop());
        }
        self.own.iter().max_by_key(|lane| lane.room()).expect("a reader has a lane").clone()
    }
}

/// Feeds one file to the lanes.
struct Feeder<'a> {
    desk: &'a Desk,
    work: &'a Work,
    lanes: &'a mut Lanes,
    task: usize,
}

impl Feeder<'_> {
    fn read(mut self) -> Result<ReadOutcome> {
        let task = &self.work.tasks[self.task];
        let (mut file, resume) = match FileReader::open(&self.work.site.job, task)? {
            Opened::Done(reading) => return Ok(reading),
            Opened::New(file, resume) => (file, resume),
        };
        match self.feed(&mut file, resume) {
            Ok((resume, has_tail)) => self.desk.kill.check().and_then(|()| file.finish(resume, has_tail)),
            Err(ReadError::Io(error)) => Err(error).at(&task.path),
            Err(ReadError::Rejected(cause)) => {
                let (version, reading) = file.reject(self.work.sizes.chunk.window_bytes);
                let mut ledger = self.work.ledger.lock();
                ledger.count(version, &Totals { rejected: 1, ..Totals::default() });
                ledger.reject(version, &Reject { line: 0, cause, text: Vec::new() })?;
                Ok(reading)
            }
        }
    }

    /// Returns how to go on when the file grows, and whether its last row got a version of its own.
    fn feed(
        &mut self,
        file: &mut FileReader,
        resume: Option<Resume>,
    ) -> Result<(Option<Resume>, bool), ReadError> {
        let (site, task, limits) = (&self.work.site, &self.work.tasks[self.task], self.work.sizes.chunk);
        let ([body, tail], feed) = (file.versions(), site.job.program.shape().feed);
        // In a single run nothing waits to settle, and a script expects the last line with the others.
        let parts_tail = site.mode == Mode::Watch || feed == Feed::Spread;
        let mut split = Split { task: self.task, version: body, number: 0 };
        let (mut lane, mut split_bytes, mut is_terminated) = (None, 0, true);
        let is_fresh = resume.is_none();

        let mut chunker =
            Chunker::new(file, &task.name, &site.job.inputs[task.input].reading, resume, limits)?;
        loop {
            let (buffer, mut flush) = (self.work.chunk_buffers.take(), None);
            let mut admit = || _ = flush.get_or_insert_with(|| self.work.long_rows.admit(self.desk));
            let Some(chunk) = chunker.next_or_ask(buffer, self.work.sizes.long_row, &mut admit)? else {
                break;
            };
            if self.desk.kill.check().is_err() || self.work.ledger.lock().has_failed(self.task) {
                break;
            }
            is_terminated = !chunk.is_unterminated();
            let wanted = match feed {
                Feed::Spread => Some(chunk.len()),
                Feed::Splits(bytes) if is_terminated && split_bytes >= bytes => {
                    (split.number, split_bytes) = (split.number + 1, 0);
                    Some(self.work.sizes.chunks)
                }
                Feed::Splits(_) => lane.is_none().then_some(self.work.sizes.chunks),
            };
            lane = wanted.map(|bytes| self.lanes.choose(bytes)).or(lane);
            split.version = if is_terminated || !parts_tail { body } else { tail };
            split_bytes += chunk.len() as u64;
            let lane = lane.as_ref().expect("the first chunk chooses one");
            self.send(lane, split, Some(chunk));
            flush.into_iter().for_each(|flush| lane.send(flush));
        }
        if lane.is_none() && is_fresh && feed != Feed::Spread {
            let lane = self.lanes.choose(0);
            self.send(&lane, split, None);
        }
        Ok((chunker.finish().filter(|_| is_terminated || parts_tail), split.version == tail))
    }

    fn send(&self, lane: &Lane, split: Split, rows: Option<format::Chunk>) {
        let (lines, bytes, held) =
            rows.as_ref().map_or((0, 0, 0), |it| (it.lines(), it.len(), it.capacity()));
        let permit = lane.reserve(held, self.desk);
        lane.send(Chunk { split, rows, _permit: permit });
        self.desk.meter.count(lines, bytes);
        let mut status = self.work.site.telemetry.status();
        status.pending_bytes = status.pending_bytes.saturating_sub(bytes as u64);
    }
}
