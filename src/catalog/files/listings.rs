//! Lists the files that several inputs take once, for all the surveys that are taken together.

use std::path::{Path, PathBuf};

use super::digest::ListingDigest;
use super::queue::{Drain, Queue};
use crate::Result;
use crate::cancel::KillSwitch;
use crate::source::{FileSet, Found, Mounts, Scope};

/// A listing that fails is not kept, so each of its readers meets the error for itself.
#[derive(Default)]
pub(crate) struct Listings(Vec<SharedFiles>);

struct SharedFiles {
    files: FileSet,
    digest: Option<(ListingDigest, Mounts)>,
    listings: Vec<Listing>,
}

struct Listing {
    /// `None` for all plain files.
    places: Option<Vec<PathBuf>>,
    found: Drain<Found>,
    mounts: Mounts,
}

impl Listings {
    /// For the files of these inputs. Nothing is kept of those that only one takes.
    pub fn of<'a>(inputs: impl Iterator<Item = &'a FileSet>) -> Self {
        let (mut seen, mut shared) = (Vec::new(), Vec::<SharedFiles>::new());
        for files in inputs {
            if !seen.contains(&files) {
                seen.push(files);
            } else if shared.iter().all(|known| known.files != *files) {
                shared.push(SharedFiles { files: files.clone(), digest: None, listings: Vec::new() });
            }
        }
        Self(shared)
    }

    /// Of all plain files. Most often it shows that nothing has changed, so their names are not kept.
    pub(super) fn digest(&mut self, files: &FileSet, mounts: &mut Mounts) -> Result<ListingDigest> {
        let shared = self.0.iter_mut().find(|shared| shared.files == *files);
        if let Some((digest, met)) = shared.as_ref().and_then(|shared| shared.digest.as_ref()) {
            mounts.add_all(met);
            return Ok(digest.clone());
        }
        let (mut digest, mut met) = (ListingDigest::default(), Mounts::default());
        files.scan_in(Scope::Plain, &mut met, &mut |found| {
            digest.add(&found.name, found.stamp, false, 1);
            KillSwitch::check_current()
        })?;
        mounts.add_all(&met);
        if let Some(shared) = shared {
            shared.digest = Some((digest.clone(), met));
        }
        Ok(digest)
    }

    /// Visits the files at or below the `places`, or else all plain ones.
    pub(super) fn scan(
        &mut self,
        files: &FileSet,
        places: Option<&[PathBuf]>,
        scratch: &Path,
        mounts: &mut Mounts,
        visit: &mut dyn FnMut(Found) -> Result<()>,
    ) -> Result<()> {
        let scan = |mounts: &mut Mounts, visit: &mut dyn FnMut(Found) -> Result<()>| match places {
            Some(places) => places.iter().try_for_each(|path| files.scan_in(Scope::At(path), mounts, visit)),
            None => files.scan_in(Scope::Plain, mounts, visit),
        };
        let shared = self.0.iter_mut().find(|shared| shared.files == *files);
        let Some(SharedFiles { listings, .. }) = shared else { return scan(mounts, visit) };
        let listing = match listings.iter().position(|listing| listing.places.as_deref() == places) {
            Some(known) => &mut listings[known],
            None => {
                let (mut found, mut mounts) = (Queue::new(scratch), Mounts::default());
                scan(&mut mounts, &mut |file| KillSwitch::check_current().and_then(|()| found.push(&file)))?;
                listings.push_mut(Listing { places: places.map(Vec::from), found: found.drain()?, mounts })
            }
        };
        mounts.add_all(&listing.mounts);
        listing.found.rewind()?;
        listing.found.try_for_each(|found| visit(found?))
    }
}
