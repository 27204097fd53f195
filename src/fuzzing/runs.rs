use std::fs;
use std::sync::Arc;

use super::choices::Choices;
use crate::Result;
use crate::error::Kind;
use crate::shuffle::{Cursor, Framer, KeyRange, Run, RunDir, RunWriter, Sizes, Version, View};

/// Any key range of a run reads back exactly. Once the file is harmed, it still does, or is called damaged.
pub fn runs(data: &[u8]) {
    let mut choices = Choices(data);
    let sizes = Sizes { frame: 1 + choices.byte(), slice: 1 + 4 * choices.byte(), read: 8 + choices.byte() };
    // Long enough, at most, for the keys in the index to be cut short.
    let common = vec![b'k'; choices.among(&[0, 0, 254, 300])];
    let owners = choices.among(&[1, 2, 300]);
    let (harm, place, len) = (choices.byte(), choices.byte() << 8 | choices.byte(), 1 + choices.byte());
    let mut keys = choices.0.split(|&byte| byte == b'\n').map(|rest| [&common, rest].concat());
    let start = keys.next().unwrap_or_default();
    let range = KeyRange { end: keys.next().filter(|end| *end > start), start };
    let mut keys: Vec<_> = keys.chain([common.clone()]).collect();
    keys.sort();

    let root = tempfile::tempdir().expect("a directory");
    let dir = RunDir::new(root.path().into(), 0);
    let run = write(&dir, &keys, owners, sizes).expect("a run");
    keys.retain(|key| *key >= range.start && range.end.as_ref().is_none_or(|end| key < end));
    assert_eq!(read(&dir, &range, sizes).expect("the run is sound"), keys);

    let mut bytes = fs::read(run.path()).expect("the run's file");
    let at = bytes.len() - 1 - place % bytes.len();
    let span = at..bytes.len().min(at + len);
    match harm % 5 {
        0 => bytes.truncate(at),
        1 => bytes[at] ^= len as u8,
        2 => bytes[span].fill(0),
        3 => _ = bytes.splice(span, choices.0.iter().copied()),
        _ => bytes[span].iter_mut().zip(choices.0).for_each(|(old, new)| *old = *new),
    }
    fs::write(run.path(), bytes).expect("the run's file");
    match read(&dir, &range, sizes) {
        Ok(read) => assert_eq!(read, keys),
        Err(error) => assert_eq!(error.kind(), Kind::Damaged, "{error}"),
    }
}

fn write(dir: &RunDir, keys: &[Vec<u8>], owners: u64, sizes: Sizes) -> Result<Arc<Run>> {
    let mut writer = RunWriter::create(dir)?;
    let mut append = |slice| writer.append(slice);
    let owners: Vec<_> = (0..owners).map(Version).collect();
    let mut framer = Framer::new(&owners, sizes, &mut append);
    for (key, owner) in keys.iter().zip((0..owners.len()).cycle()) {
        framer.push(key, key.len(), 0, owner)?;
    }
    let owners = framer.finish()?;
    Ok(writer.finish(&owners)?.run)
}

fn read(dir: &RunDir, range: &KeyRange, sizes: Sizes) -> Result<Vec<Vec<u8>>> {
    let mut cursor = Cursor::open(&View::whole(Arc::new(Run::open(dir, 0)?)), range, sizes.read)?;
    let mut keys = Vec::new();
    while cursor.advance()? {
        keys.push(cursor.record().key.to_vec());
    }
    Ok(keys)
}
