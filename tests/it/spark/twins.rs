//! Compares what Spark publishes with what one machine does.

use crate::sandbox::Sandbox;

/// The same config and files twice: for Spark, and for one machine.
pub struct Twins {
    pub spark: Sandbox,
    pub local: Sandbox,
}

impl Twins {
    pub fn new() -> Self {
        Self { spark: Sandbox::new(), local: Sandbox::new() }
    }

    pub fn both(&self, change: impl Fn(&Sandbox) -> &Sandbox) {
        change(&self.spark);
        change(&self.local);
    }

    /// Runs the local twin, and compares them.
    #[track_caller]
    pub fn agree(&self, code: i32) {
        self.local.once().exits(code);
        self.compare();
    }

    /// Compares every file of every output but the marker.
    #[track_caller]
    pub fn compare(&self) {
        assert_eq!(self.spark.list("out"), self.local.list("out"));
        for dir in self.local.list("out").iter().map(|job| format!("out/{job}")) {
            assert_eq!(self.spark.list(&dir), self.local.list(&dir), "{dir}");
            for name in self.local.list(&dir).iter().filter(|name| *name != "_MRSTREAM") {
                let read = |twin: &Sandbox| std::fs::read(twin.path(&dir).join(name)).unwrap();
                assert!(read(&self.spark) == read(&self.local), "{dir}/{name} differs");
            }
        }
        assert_eq!(leftovers(&self.spark), [""; 0]);
    }
}

/// The directories of stages and attempts.
pub fn leftovers(sandbox: &Sandbox) -> Vec<String> {
    let entries = walkdir::WalkDir::new(sandbox.root()).into_iter().flatten();
    entries.map(|entry| entry.path().display().to_string()).filter(|path| path.contains("/stage-")).collect()
}
