//! A directory that knows what a power loss would leave of it, and whose steps can be made to fail.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use rustix::io::Errno;

use crate::disk::probe::{self, Attached, Probe};
use crate::disk::{DiskChange, Lock};

/// What a crash takes with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// As when only the process dies.
    Nothing,
    /// What was written to a file since it was synced.
    Data,
    /// That, and what was done to a directory's names since it was synced.
    DataAndNames,
}

pub const LOSSES: [Loss; 3] = [Loss::Nothing, Loss::Data, Loss::DataAndNames];

/// What happens at the steps to come, which are counted from 0.
#[derive(Clone, Copy, Debug)]
pub enum Fate {
    Calm,
    /// An image is taken before each step, for each of these losses.
    CrashAtEach(&'static [Loss]),
    CrashAt(usize, Loss),
    FailAt(usize),
    /// From this step on, nothing works but removing.
    FullFrom(usize),
}

/// A tree of files, by their paths from its root. A directory has no content.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Image(BTreeMap<PathBuf, Option<Content>>);

#[derive(Clone, PartialEq, Eq)]
struct Content {
    bytes: Arc<Vec<u8>>,
    modified: SystemTime,
}

impl Image {
    /// Replaces all that is at `root`.
    pub fn restore(&self, root: &Path) {
        fs::remove_dir_all(root).unwrap();
        fs::create_dir(root).unwrap();
        for (path, content) in &self.0 {
            let Some(Content { bytes, modified }) = content else {
                fs::create_dir(root.join(path)).unwrap();
                continue;
            };
            let mut file = File::create(root.join(path)).unwrap();
            file.write_all(bytes).and_then(|()| file.set_modified(*modified)).unwrap();
        }
    }
}

/// An inode, and how often it has been used for a new file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    inode: u64,
    uses: u32,
    is_dir: bool,
}

type Names = Vec<(OsString, Node)>;

struct State {
    root: PathBuf,
    uses: HashMap<u64, u32>,
    synced_files: HashMap<Node, Content>,
    synced_dirs: HashMap<Node, Names>,
    ignores_sync: fn(&Path) -> bool,
    fate: Fate,
    steps: usize,
    crashes: Vec<(String, Image)>,
}

pub struct Volatile {
    state: Arc<Mutex<State>>,
    _attached: Attached,
}

impl Volatile {
    /// All that is at `root` now is durable.
    pub fn new(root: &Path, fate: Fate) -> Self {
        let mut state = State {
            root: root.to_owned(),
            uses: HashMap::new(),
            synced_files: HashMap::new(),
            synced_dirs: HashMap::new(),
            ignores_sync: |_| false,
            fate,
            steps: 0,
            crashes: Vec::new(),
        };
        for entry in walkdir::WalkDir::new(root) {
            let path = entry.unwrap().into_path();
            state.make_durable(&File::open(&path).unwrap(), &path);
        }
        let state = Arc::new(Mutex::new(state));
        Self { _attached: probe::attach(root, state.clone()), state }
    }

    pub fn ignore_syncs(&self, of: fn(&Path) -> bool) {
        self.state.lock().ignores_sync = of;
    }

    /// Returns how many steps were taken under the last fate.
    pub fn turn(&self, fate: Fate) -> usize {
        let mut state = self.state.lock();
        state.fate = fate;
        std::mem::take(&mut state.steps)
    }

    /// The different images that the fate has taken, each with its moment.
    pub fn crashes(&self) -> Vec<(String, Image)> {
        std::mem::take(&mut self.state.lock().crashes)
    }

    pub fn image(&self, loss: Loss) -> Image {
        self.state.lock().image(loss)
    }
}

impl Probe for Mutex<State> {
    fn step(&self, step: DiskChange, path: &Path, change: probe::Change) -> io::Result<()> {
        let mut state = self.lock();
        state.reach(Some(step), path)?;
        change()?;
        if step == DiskChange::Create {
            *state.uses.entry(path.metadata()?.ino()).or_default() += 1;
        }
        Ok(())
    }

    fn sync(&self, file: &File, path: &Path) -> io::Result<()> {
        let mut state = self.lock();
        state.reach(None, path)?;
        if !(state.ignores_sync)(path) {
            state.make_durable(file, path);
        }
        Ok(())
    }
}

impl State {
    /// Without a `step`, it is a sync.
    fn reach(&mut self, step: Option<DiskChange>, path: &Path) -> io::Result<()> {
        let number = self.steps;
        self.steps += 1;
        let losses = match self.fate {
            Fate::CrashAtEach(losses) => losses.to_vec(),
            Fate::CrashAt(at, loss) if at == number => vec![loss],
            Fate::FailAt(at) if at == number => return Err(Errno::IO.into()),
            Fate::FullFrom(at) if at <= number && step != Some(DiskChange::Remove) => {
                return Err(Errno::NOSPC.into());
            }
            _ => return Ok(()),
        };
        for loss in losses {
            let image = self.image(loss);
            if self.crashes.iter().all(|(_, taken)| *taken != image) {
                self.crashes
                    .push((format!("losing {loss:?} before step {number}, {step:?} {path:?}"), image));
            }
        }
        Ok(())
    }

    fn node(&self, metadata: &Metadata) -> Node {
        let inode = metadata.ino();
        Node { inode, uses: self.uses.get(&inode).copied().unwrap_or(0), is_dir: metadata.is_dir() }
    }

    /// Locks come and go without a step.
    fn names(&self, dir: &Path) -> Names {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let named = |entry: fs::DirEntry| Some((entry.file_name(), self.node(&entry.metadata().ok()?)));
        entries.filter_map(named).filter(|(name, _)| name != Lock::FILE).collect()
    }

    fn make_durable(&mut self, file: &File, path: &Path) {
        let node = self.node(&file.metadata().unwrap());
        if node.is_dir {
            self.synced_dirs.insert(node, self.names(path));
        } else {
            self.synced_files.insert(node, content(file));
        }
    }

    fn image(&self, loss: Loss) -> Image {
        let mut image = Image::default();
        let mut dirs = vec![(PathBuf::new(), self.node(&self.root.metadata().unwrap()))];
        while let Some((dir, node)) = dirs.pop() {
            let names = match loss {
                Loss::DataAndNames => self.synced_dirs.get(&node).cloned().unwrap_or_default(),
                _ => self.names(&self.root.join(&dir)),
            };
            for (path, node) in names.into_iter().map(|(name, node)| (dir.join(name), node)) {
                let empty = || Content { bytes: Arc::default(), modified: SystemTime::UNIX_EPOCH };
                let content = (!node.is_dir).then(|| match loss {
                    Loss::Nothing => content(&File::open(self.root.join(&path)).unwrap()),
                    _ => self.synced_files.get(&node).cloned().unwrap_or_else(empty),
                });
                dirs.extend(node.is_dir.then(|| (path.clone(), node)));
                image.0.insert(path, content);
            }
        }
        image
    }
}

fn content(file: &File) -> Content {
    let metadata = file.metadata().unwrap();
    let mut bytes = vec![0; metadata.len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    Content { bytes: Arc::new(bytes), modified: metadata.modified().unwrap() }
}
