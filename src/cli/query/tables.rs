//! The tables of the paths that a query names. Each is guessed from a sample, until its files demand more.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::scratch::Scratch;
use crate::cli::infer;
use crate::error::At;
use crate::format::{Basis, Inference, Proposal};
use crate::frontend::toml::PathTable;
use crate::plan::Settings;
use crate::{Error, Result};

/// The name of its copy, and of its table.
pub(super) const STANDARD_INPUT: &str = "stdin";

pub(super) struct Tables<'a> {
    has_config: bool,
    /// Where standard input is copied to, if it may be read.
    scratch: Option<&'a Scratch>,
    by_path: BTreeMap<String, InferredTable>,
}

struct InferredTable {
    name: String,
    input: String,
    /// What messages call it.
    shown: String,
    /// Neither for standard input that is empty.
    inferred: Option<(Inference, Proposal)>,
}

impl<'a> Tables<'a> {
    pub fn new(config: Option<&Path>, scratch: Option<&'a Scratch>) -> Self {
        Self { has_config: config.is_some(), scratch, by_path: BTreeMap::new() }
    }

    /// The table of `path`, as far as it is known.
    pub fn get(&mut self, path: &str, memory: usize) -> Result<PathTable> {
        if !self.by_path.contains_key(path) {
            let table = if matches!(path, "-" | "/dev/stdin") {
                self.standard_input(memory)
            } else {
                self.files(path, memory)
            };
            self.by_path.insert(path.into(), table?);
        }
        let InferredTable { name, input, inferred, .. } = &self.by_path[path];
        let (keys, basis) =
            inferred.as_ref().map(|(_, it)| (it.to_string(), it.basis.clone())).unwrap_or_default();
        Ok(PathTable { name: name.clone(), input: input.clone(), keys, basis })
    }

    fn files(&self, path: &str, memory: usize) -> Result<InferredTable> {
        // A path in a query is relative to the working directory, and one in a config to that file.
        let input = if self.has_config && !path.contains("://") && !path.starts_with('/') {
            let here = std::env::current_dir().at(Path::new("."))?;
            format!("{}/{path}", globset::escape(&here.to_string_lossy()))
        } else {
            path.into()
        };
        let inferred = Some(sample(path, path, path, memory)?);
        Ok(InferredTable { name: infer::table_name(path), input, shown: path.into(), inferred })
    }

    /// It may be read more than once, so it must be a file.
    fn standard_input(&self, memory: usize) -> Result<InferredTable> {
        let cure = "a config cannot read standard input; save it as a file, and name that";
        let scratch = self.scratch.ok_or_else(|| Error::usage(cure))?;
        let (path, shown) = (scratch.path().join(STANDARD_INPUT), "standard input");
        let mut file = scratch
            .writing(|| File::options().write(true).create_new(true).mode(0o600).open(&path))
            .at(&path)?;
        let is_empty = io::copy(&mut io::stdin().lock(), &mut file).at(&path)? == 0;
        let input = globset::escape(&path.to_string_lossy());
        let inferred = (!is_empty).then(|| sample(&input, "", shown, memory)).transpose()?;
        Ok(InferredTable { name: STANDARD_INPUT.into(), input, shown: shown.into(), inferred })
    }

    /// Whether some files have turned out to hold what their sample did not show.
    pub fn are_in_doubt(&self) -> bool {
        self.by_path.values().flat_map(|table| &table.inferred).any(|(_, it)| it.basis.is_in_doubt())
    }

    /// Reads all the files of the tables that are in doubt or, if none is, of all that are guessed. Tells whether
    /// a run would now go differently.
    pub fn settle(&mut self, settings: &Settings) -> Result<bool> {
        let were_in_doubt = self.are_in_doubt();
        let mut has_changed = were_in_doubt;
        for InferredTable { shown, inferred, .. } in self.by_path.values_mut() {
            if let Some((inference, proposal @ Proposal { basis: Basis::Guessed(_), .. })) = inferred
                && proposal.basis.is_in_doubt() == were_in_doubt
            {
                let settled = infer::read_on(inference, None, settings.threads)
                    .map_err(|error| error.within(&shown))?;
                has_changed |= !settled.reads_as(proposal);
                *proposal = settled;
            }
        }
        Ok(has_changed)
    }

    /// Nobody reads these keys before they are used.
    pub fn log_notes(&self) {
        for InferredTable { shown, inferred, .. } in self.by_path.values() {
            for note in inferred.iter().flat_map(|(_, proposal)| &proposal.notes) {
                let place = if note.starts_with(shown) { String::new() } else { format!("{shown}: ") };
                tracing::warn!("{place}{note}");
            }
        }
    }
}

fn sample(pattern: &str, as_written: &str, shown: &str, memory: usize) -> Result<(Inference, Proposal)> {
    let inference = Inference::begin(&infer::files(pattern)?, as_written, Inference::SAMPLE_BYTES, memory);
    inference
        .and_then(|it| it.of_sample().map(|proposal| (it, proposal)))
        .map_err(|error| error.within(shown))
}
