//! Sees which files a process opens.

#![cfg(target_os = "linux")]

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::sandbox::Sandbox;

/// Records which files of a directory are opened.
pub struct Opens(OwnedFd);

impl Opens {
    pub fn of(sandbox: &Sandbox, dir: &str) -> Self {
        let events = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).unwrap();
        inotify::add_watch(&events, sandbox.path(dir), WatchFlags::OPEN).unwrap();
        Self(events)
    }

    /// How often a watched file was opened since the last call. Opens in a row count once.
    pub fn count(&self) -> usize {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.0, &mut buffer);
        std::iter::from_fn(|| reader.next().ok().map(drop)).count()
    }

    /// Their names, since the last call.
    pub fn files(&self) -> Vec<String> {
        let (mut buffer, mut names) = ([MaybeUninit::uninit(); 4096], Vec::new());
        let mut reader = inotify::Reader::new(&self.0, &mut buffer);
        while let Ok(event) = reader.next() {
            let name = event.file_name().filter(|_| !event.events().contains(ReadFlags::ISDIR));
            names.extend(name.map(|name| name.to_string_lossy().into_owned()));
        }
        names.sort();
        names.dedup();
        names
    }
}
