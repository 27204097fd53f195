//! The process's pool of threads. Work borrows one whole, and one that nobody borrows ends.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread, ThreadId};
use std::time::Duration;

use parking_lot::Mutex;

use crate::error::catch_panic;
use crate::{Error, Result, logging};

const KEEP_ALIVE: Duration = Duration::from_secs(1);

#[cfg(target_os = "linux")]
const LOW_PRIORITY: i32 = 10;

/// The most recently used come last.
static IDLE: Mutex<Vec<Idle>> = Mutex::new(Vec::new());

struct Idle {
    name: &'static str,
    priority: i32,
    id: ThreadId,
    inbox: mpsc::Sender<Task>,
}

struct Task {
    work: Box<dyn FnOnce() + Send>,
    _done: Box<dyn Send>,
}

/// Runs `work` at once, on a thread called `name`. `done` is dropped when that thread is free again, so that whoever
/// waits for it can borrow the same one.
pub fn spawn(name: &'static str, work: impl FnOnce() + Send + 'static, done: Box<dyn Send>) -> Result<()> {
    let task = Task { work: Box::new(logging::inherited(work)), _done: done };
    let (priority, mut idle) = (priority(), IDLE.lock());
    if let Some(place) = idle.iter().rposition(|thread| (thread.name, thread.priority) == (name, priority)) {
        idle.remove(place).inbox.send(task).expect("a thread ends only once it is off the list");
        return Ok(());
    }
    drop(idle);
    thread::Builder::new().name(name.into()).spawn(move || serve(name, task)).map(drop).map_err(cannot_start)
}

/// Has this thread, and those that it starts, give way to others from now on. Only Linux has priorities for threads.
pub fn give_way() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::setpriority_process(None, LOW_PRIORITY.max(priority()));
}

/// A thread cannot get its priority back, so it serves only those who have the one that it started with.
fn priority() -> i32 {
    rustix::process::getpriority_process(None).unwrap_or_default()
}

pub fn cannot_start(cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot start a thread: {cause}"))
}

fn serve(name: &'static str, first: Task) {
    let (id, (inbox, tasks)) = (thread::current().id(), mpsc::channel());
    let (first_priority, mut next) = (priority(), Some(first));
    while let Some(Task { work, _done }) = next {
        let _ = catch_panic(work);
        IDLE.lock().push(Idle { name, priority: first_priority, id, inbox: inbox.clone() });
        drop(_done);
        next = tasks.recv_timeout(KEEP_ALIVE).ok().or_else(|| {
            IDLE.lock().retain(|thread| thread.id != id);
            tasks.try_recv().ok()
        });
    }
}

/// Blocks this thread until `future` ends. Unlike the usual executors, it may be called from within a future that
/// it is running, as every handler that waits does.
pub fn block_on<F: Future>(future: F) -> F::Output {
    let alarm = Arc::new(Alarm { thread: thread::current(), has_rung: AtomicBool::new(false) });
    let waker = Waker::from(alarm.clone());
    // Within a runtime, tokio would otherwise ask the future to yield to a scheduler that cannot run.
    let mut future = pin!(tokio::task::coop::unconstrained(future));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        while !alarm.has_rung.swap(false, Ordering::Acquire) {
            thread::park();
        }
    }
}

struct Alarm {
    thread: Thread,
    has_rung: AtomicBool,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, Ordering::Release);
        self.thread.unpark();
    }
}
