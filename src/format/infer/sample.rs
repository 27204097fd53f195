//! Takes the start of some files of an input.

use std::sync::Arc;

use crate::Result;
use crate::error::At;
use crate::format::reading::Field;
use crate::format::stream::{Charset, Opening, ReadError, TextStream};
use crate::format::text::lines;
use crate::source::{FileSet, Found, InOrder, Object};

/// So many of the first files by name, and of the last, since later ones may have more columns.
const FILES_AT_EACH_END: usize = 8;
/// The text of all the samples together. A row that is longer than a file's share is still taken, up to this.
const BYTES: usize = 2 << 20;
const WINDOW_BYTES: usize = 128 << 20;

pub(super) struct Sample {
    pub name: Vec<u8>,
    shown: String,
    pub content: Content,
}

pub(super) enum Content {
    Text(String),
    /// Those of a format that declares them.
    #[cfg_attr(not(feature = "parquet"), expect(dead_code))]
    Fields(Vec<Field>),
}

pub(super) struct Text<'a> {
    pub shown: &'a str,
    pub text: &'a str,
}

impl Text<'_> {
    pub fn is_csv(&self) -> bool {
        extensions(self.shown).any(|extension| extension.eq_ignore_ascii_case("csv"))
    }
}

fn extensions(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit('/').take(1).flat_map(|name| name.split('.').skip(1))
}

impl Sample {
    /// A file that is left out gets a note. The first is of the commonest kind, and no `README` if it can be helped.
    pub fn take(files: &FileSet, notes: &mut Vec<String>) -> Result<Vec<Self>> {
        let mut chosen: Vec<Found> = Vec::new();
        files.clone().refusing_tables().scan(&mut |found| {
            if found.stamp.size > 0 {
                chosen.insert(chosen.partition_point(|it| it.name < found.name), found);
            }
            if chosen.len() > 2 * FILES_AT_EACH_END {
                chosen.remove(FILES_AT_EACH_END);
            }
        })?;
        let (share, mut samples) = (BYTES / chosen.len().max(1), Vec::new());
        for Found { path, name, stamp } in chosen {
            let Some(object) = files.open(&path, &stamp)? else { continue };
            let shown = files.display(&name);
            match content(object, &name, share) {
                Ok((Content::Text(text), _)) if text.trim().is_empty() => {}
                Ok((content, decodes)) => {
                    let cure = "set encoding to the file's, such as \"windows-1252\" or \"gbk\"";
                    notes.extend((!decodes).then(|| format!("{shown} is not UTF-8; {cure}")));
                    samples.push(Self { name, shown, content });
                }
                Err(ReadError::Rejected(cause)) => notes.push(format!("{shown}: {cause}")),
                Err(ReadError::Io(error)) => return Err(error).at(&path),
            }
        }
        let merit = |sample: &Self| {
            let is_alike = |it: &&Self| extensions(&it.shown).last() == extensions(&sample.shown).last();
            (!sample.shown.to_lowercase().contains("readme"), samples.iter().filter(is_alike).count())
        };
        if let Some(best) = (0..samples.len()).rev().max_by_key(|&place| merit(&samples[place])) {
            samples[..=best].rotate_right(1);
        }
        Ok(samples)
    }

    pub fn text(&self) -> Option<Text<'_>> {
        if let Content::Text(text) = &self.content { Some(Text { shown: &self.shown, text }) } else { None }
    }

    pub fn fields(&self) -> Option<&[Field]> {
        if let Content::Fields(fields) = &self.content { Some(fields) } else { None }
    }
}

/// Also tells whether it decodes.
fn content(object: Arc<dyn Object>, name: &[u8], share: usize) -> Result<(Content, bool), ReadError> {
    #[cfg(feature = "parquet")]
    if is_parquet(&*object) {
        return Ok((
            Content::Fields(crate::format::parquet::RowGroups::open(object, WINDOW_BYTES)?.fields()),
            true,
        ));
    }
    let mut file = InOrder::new(object);
    let mut stream = TextStream::open(&mut file, name, (Charset::UTF_8, Opening::Heeded), WINDOW_BYTES)?;
    let (mut text, mut block) = (Vec::new(), vec![0; 64 << 10]);
    while let len @ 1.. = stream.read(&mut block)? {
        text.extend_from_slice(&block[..len]);
        if text.len() >= share && lines::terminated_len(&text) > text.len() / 2 {
            text.truncate(lines::terminated_len(&text));
            break;
        } else if text.len() >= BYTES {
            text.truncate(text.iter().rposition(u8::is_ascii).unwrap_or(0));
            break;
        }
    }
    Ok((Content::Text(String::from_utf8_lossy(&text).into_owned()), str::from_utf8(&text).is_ok()))
}

#[cfg(feature = "parquet")]
fn is_parquet(object: &dyn Object) -> bool {
    let mut start = [0; 4];
    object.read_exact_at(&mut start, 0).is_ok() && start == *b"PAR1"
}
