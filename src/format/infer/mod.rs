//! Proposes reading keys from a sample of files. Jobs never do so: a person, or `mrstream query`, asks for it.

mod access_log;
mod delimited;
mod header;
mod objects;
mod proposal;
mod sample;
mod table;
mod types;

use self::proposal::Proposal;
use self::sample::{Content, Sample};
use self::table::{Column, Spelt, Table};
use super::file::folders;
use super::reading::{Field, Format};
use crate::source::FileSet;
use crate::{Error, Result};

pub(crate) fn infer(files: &FileSet) -> Result<Proposal> {
    let mut proposal = Proposal::default();
    let samples = Sample::take(files, &mut proposal.notes)?;
    if samples.is_empty() {
        let why = proposal.notes.first().map_or("there is no file with anything in it", |note| note);
        return Err(Error::failed(format!("cannot tell how to read the input: {why}")));
    }
    let fields = propose(&samples, &mut proposal);
    let folder_fields = folder_fields(&samples, &fields);
    proposal.set_fields(fields, folder_fields);
    Ok(proposal)
}

/// The first file decides between Parquet and text.
fn propose(samples: &[Sample], proposal: &mut Proposal) -> Vec<Field> {
    if let Content::Fields(_) = samples[0].content {
        proposal.keys.format = Format::Parquet;
        return types::union(samples.iter().filter_map(Sample::fields));
    }
    let files: Vec<_> = samples.iter().filter_map(Sample::text).collect();
    let texts: Vec<_> = files.iter().map(|file| file.text).collect();
    if let Some(fields) = access_log::propose(texts[0], proposal) {
        return fields;
    }
    let table = objects::table(&texts, proposal).unwrap_or_else(|| delimited::table(&files, proposal));
    types::fields(&table, proposal)
}

fn folder_fields(samples: &[Sample], fields: &[Field]) -> Vec<Field> {
    let mut table = Table::default();
    for sample in samples {
        let is_new =
            |name: &str| !fields.iter().any(|field| field.name.to_lowercase() == name.to_lowercase());
        let column = |(name, value): (String, Option<Vec<u8>>)| {
            let values = value.iter().map(|value| Spelt::quoted(value)).collect();
            Column { name, values, files: 0 }
        };
        table.add_file(folders(&sample.name).filter(|(name, _)| is_new(name)).map(column));
    }
    table.columns.iter().map(|column| table.field(column, types::plain_kind(column))).collect()
}
