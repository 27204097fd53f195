//! Builds each job from its keys, passing on to those that read it how its output is written.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::chain::{Layout, Side};
use super::document::{Mistake, Place};
use super::hints;
use super::keys::{JobKeys, Script};
use super::reading_keys::MaxLine;
use super::scripted::plan;
use super::values::{List, OrScript};
use crate::format::{Encoder, Format, Reading, ReadingOptions, Upstream};
use crate::frontend::toml::keyed::{JoinOptions, PlanOptions, ScriptOptions};
use crate::plan::{Input, Job, OnDelete, Origin, Output};
use crate::value::Counters;

const MAX_NAME_BYTES: usize = 100;

/// A job's name becomes a file's.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    let is_safe = name.chars().all(|it| it.is_alphanumeric() || "_-.".contains(it));
    if !is_safe || name.starts_with(['.', '-']) || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Err(format!(
            "a job's name is up to {MAX_NAME_BYTES} bytes of letters, digits, `_`, `-` and `.`, \
             and does not start with `-` or `.`"
        ));
    }
    Ok(())
}

/// Some file systems ignore letter case.
pub(super) fn check_names<'a>(names: impl Iterator<Item = &'a str>) -> Result<(), Mistake> {
    let mut seen = HashMap::new();
    for name in names {
        check_name(name).map_err(|why| Place::job(name).mistake(why))?;
        if let Some(twin) = seen.insert(name.to_lowercase(), name) {
            let message = format!("the name differs from `{twin}` only in letter case; rename one");
            return Err(Place::job(name).mistake(message));
        }
    }
    Ok(())
}

pub(super) fn build_all(
    layout: &Layout,
    script_dir: &Path,
    max_line: Option<MaxLine>,
) -> Result<Vec<Job>, Mistake> {
    let mut builder = Builder { layout, script_dir, max_line, written: HashMap::new() };
    layout.order.iter().map(|&index| builder.job(index)).collect()
}

struct Builder<'a> {
    layout: &'a Layout<'a>,
    script_dir: &'a Path,
    max_line: Option<MaxLine>,
    /// How each job built so far writes its parts.
    written: HashMap<usize, Upstream>,
}

impl Builder<'_> {
    fn job(&mut self, index: usize) -> Result<Job, Mistake> {
        let placed = &self.layout.jobs[index];
        let (keys, table) = (placed.keys, Place::job(placed.name));
        let mut inputs = vec![self.input(&placed.sides[0], keys.reading(self.max_line))?];
        if let Some(join) = &keys.join {
            if let Some(side) = placed.sides.get(1) {
                inputs.push(self.input(side, join.reading(keys.max_line.or(self.max_line)))?);
            } else if let Some(key) = join.first_reading_key() {
                let message = "a self-join reads both sides alike; move this key to the job, or give the join \
                               an `input`";
                return Err(table.key("join").key(key).mistake(message));
            }
        }

        let mut options = self.plan_options(keys, &table, inputs.get(1))?;
        options.chained = self.layout.is_read(index);
        let planned = plan(&options, inputs[0].reading.clone()).map_err(|error| {
            let place = error.key.splitn(2, '.').fold(table.clone(), |place, key| place.key(key));
            let hint =
                keys.partition.as_deref().filter(|_| error.key == "partition").and_then(hints::partition);
            place.item(error.item).mistake(hint.unwrap_or(error.message))
        })?;
        self.written.insert(index, planned.upstream);

        let mut upstream: Vec<_> = placed.upstream().map(|it| self.layout.jobs[it].name.to_owned()).collect();
        upstream.sort();
        upstream.dedup();
        let on_delete = keys.on_delete.map(Into::into).unwrap_or_default();
        if let (OnDelete::Keep, [first, ..]) = (on_delete, &upstream[..]) {
            return Err(Place::job(placed.name).key("on_delete").mistake(format!(
                "every generation of `{first}` replaces its files, and would be counted again; set \
                 on_delete = \"keep\" on the job that reads the original files instead"
            )));
        }
        Ok(Job {
            name: placed.name.to_owned(),
            inputs,
            program: planned.program,
            output: Output {
                encoder: Encoder::Delimited(planned.format),
                header: planned.header,
                ..Output::new(placed.output.clone(), planned.parts)
            },
            on_bad_record: keys.on_bad_record.map(Into::into).unwrap_or_default(),
            on_delete,
            upstream,
        })
    }

    fn input(&self, side: &Side, mut options: ReadingOptions) -> Result<Input, Mistake> {
        options.upstream =
            self.upstream(side, &options).map_err(|why| side.table.key("input").mistake(why))?;
        let reading = Reading::new(&options)
            .map_err(|error| side.table.key(error.key).item(error.item).mistake(error.message))?;
        Ok(Input { files: side.files.clone(), reading: Arc::new(reading), origin: Origin::Files })
    }

    /// All files of an input are read one way: as other jobs wrote them or, where plain files are mixed in,
    /// by the reading keys.
    fn upstream(&self, side: &Side, options: &ReadingOptions) -> Result<Option<Upstream>, String> {
        let mut writers = side.upstream.iter().map(|it| (self.layout.jobs[*it].name, &self.written[it]));
        if side.has_plain_files {
            return match writers.find(|(_, written)| !reads_as_plain(written, options)) {
                None => Ok(None),
                Some((name, _)) => Err(format!(
                    "this mixes the output of job `{name}` with other files, so that job must write their \
                     separator and no header; or list only outputs"
                )),
            };
        }
        let Some((first, written)) = writers.next() else { return Ok(None) };
        let mut common = written.clone();
        for (name, other) in writers {
            if (&other.separator, other.quoted, other.header)
                != (&common.separator, common.quoted, common.header)
            {
                return Err(format!(
                    "jobs `{first}` and `{name}` write their outputs differently; give them the same \
                     `output_separator` and `output_header`, and let both or neither write whole lines"
                ));
            }
            if other.columns != common.columns {
                common.columns.clear();
            }
        }
        Ok(Some(common))
    }

    fn plan_options(
        &self,
        keys: &JobKeys,
        table: &Place,
        other: Option<&Input>,
    ) -> Result<PlanOptions, Mistake> {
        if keys.counters.as_ref().is_some_and(|counters| counters.len() > Counters::MAX) {
            return Err(table.key("counters").mistake(format!("a job may have {} counters", Counters::MAX)));
        }
        if keys.output_separator.as_deref() == Some(r"\t") {
            let message = r#"this is a backslash and a t; a tab is "\t", in double quotes"#;
            return Err(table.key("output_separator").mistake(message));
        }
        let list = |list: &Option<List>| list.clone().map(|it| it.0);
        let script =
            |key, script: Option<&Script>| script.map(|it| self.script(it, table.key(key))).transpose();
        let (combine, reduce) = (keys.combine.as_ref(), keys.reduce.as_ref());
        Ok(PlanOptions {
            explode: keys.explode.clone(),
            filter: keys.filter.clone(),
            counters: keys.counters.clone().into_iter().flatten().collect(),
            key: list(&keys.key),
            order: list(&keys.order).unwrap_or_default(),
            reduce: reduce.and_then(OrScript::built_in).map(Into::into).unwrap_or_default(),
            no_combine: combine.and_then(OrScript::built_in) == Some(false),
            limit: keys.limit.map(|it| it.0),
            join: keys.join.as_ref().map(|join| JoinOptions {
                key: join.key.0.clone(),
                kind: join.kind.map(Into::into).unwrap_or_default(),
                reading: other.map(|input| input.reading.clone()),
            }),
            having: keys.having.clone(),
            emit: list(&keys.emit),
            reducers: keys.reducers.map(|it| it.0 as usize),
            partition: keys.partition.clone(),
            output_separator: keys.output_separator.clone(),
            output_header: keys.output_header.unwrap_or_default(),
            chained: false,
            map_script: script("map", keys.map.as_ref())?,
            combine_script: script("combine", combine.and_then(OrScript::script))?,
            reduce_script: script("reduce", reduce.and_then(OrScript::script))?,
        })
    }

    fn script(&self, script: &Script, table: Place) -> Result<ScriptOptions, Mistake> {
        if script.command.first().is_none_or(String::is_empty) {
            return Err(table.key("command").mistake(r#"name a program, such as ["python3", "x.py"]"#));
        }
        Ok(ScriptOptions {
            command: script.command.clone(),
            dir: self.script_dir.to_owned(),
            timeout: script.timeout.map(|it| it.0),
            retries: script.retries.map(|it| it.0 as u32),
        })
    }
}

/// Whether the reading keys alone find the columns of these parts.
fn reads_as_plain(written: &Upstream, options: &ReadingOptions) -> bool {
    let same_separator = match (options.separator, options.format) {
        (Some(separator), _) => written.separator == separator.to_string(),
        (None, Format::Csv) => written.separator == ",",
        (None, _) => written.separator.trim().is_empty(),
    };
    same_separator && !written.header
}
