//! Writes the log to standard error: as lines for a person, or as JSON.

use std::fmt::{self, Write as _};
use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use indicatif::ProgressBar;
use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Dispatch, Event, Level, Subscriber, dispatcher};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::spelling::as_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LogStyle {
    /// Each event's message, which must make sense without its fields.
    Plain,
    /// The same after the time, for a process that runs for long.
    Timed,
    Json,
}

static STYLE: OnceLock<LogStyle> = OnceLock::new();

/// The progress bar on the terminal, if any, which has to make way for each line.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Starts logging, unless the program has a subscriber already.
pub(crate) fn init(style: LogStyle) {
    init_from(Level::INFO, style);
}

/// The same, without events that matter less than `least`.
pub(crate) fn init_from(least: Level, style: LogStyle) {
    if dispatcher::set_global_default(subscriber(least, style, LogWriter::Stderr)).is_ok() {
        STYLE.get_or_init(|| style);
    }
}

fn subscriber(least: Level, style: LogStyle, sink: LogWriter) -> Dispatch {
    let filter = Targets::new().with_default(Level::WARN).with_target(env!("CARGO_CRATE_NAME"), least);
    let registry = tracing_subscriber::registry().with(filter);
    if style == LogStyle::Json {
        let json = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false);
        registry.with(json.with_writer(move || sink.clone()).log_internal_errors(false)).into()
    } else {
        // The journal keeps the time itself.
        let timed = style == LogStyle::Timed && std::env::var_os("JOURNAL_STREAM").is_none();
        registry.with(LineLayer { timed, sink }).into()
    }
}

pub(crate) fn is_json() -> bool {
    STYLE.get() == Some(&LogStyle::Json)
}

pub(crate) fn make_way_for(bar: Option<ProgressBar>) {
    *BAR.lock() = bar;
}

/// Holds back the warnings and errors of `work`, which may turn out to count for nothing. Other work logs as ever.
pub(crate) fn holding<T>(work: impl FnOnce() -> T) -> (T, HeldLog) {
    let (held, style) = (HeldLog::default(), STYLE.get().copied().unwrap_or(LogStyle::Plain));
    (dispatcher::with_default(&subscriber(Level::WARN, style, LogWriter::Held(held.clone())), work), held)
}

/// Has `work` log where this thread does, on whichever thread it runs.
pub(crate) fn inherited<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let subscriber = dispatcher::get_default(Dispatch::clone);
    move || dispatcher::with_default(&subscriber, work)
}

#[derive(Clone, Default)]
pub(crate) struct HeldLog(Arc<Mutex<Vec<u8>>>);

impl HeldLog {
    pub fn print(self) {
        _ = LogWriter::Stderr.write_all(&self.0.lock());
    }
}

#[derive(Clone)]
enum LogWriter {
    Stderr,
    Held(HeldLog),
}

impl Write for LogWriter {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        if let Self::Held(held) = self {
            return held.0.lock().write(text);
        }
        let write = || io::stderr().write_all(text).map(|()| text.len());
        match &*BAR.lock() {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct LineLayer {
    timed: bool,
    sink: LogWriter,
}

impl<S: Subscriber> Layer<S> for LineLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if field.name() == "message" {
                _ = write!(message, "{value:?}");
            }
        });
        let time = if self.timed { format!("{:.0} ", jiff::Timestamp::now()) } else { String::new() };
        let level = if *event.metadata().level() == Level::ERROR { "error: " } else { "" };
        // Further lines are indented, so that no text in a message can pass for an event of its own.
        let lines: Vec<_> = message.trim_end().split('\n').map(as_line).collect();
        let text = format!("{time}{level}{}\n", lines.join("\n  "));
        // A log that cannot be written is no reason to stop the work, and there is nowhere to say so.
        _ = self.sink.clone().write_all(text.as_bytes());
    }
}
