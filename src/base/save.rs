//! Writing a file so that a crash or a full disk leaves the previous one whole.

use crate::{Error, Result};
use std::{
    fs::{self, File, Permissions},
    io::{BufWriter, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

/// Runs `write` on a temporary file beside `path`, syncs it, and renames it into place.
pub fn atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let buffered = |file: &File| {
        let mut writer = BufWriter::with_capacity(1 << 16, file);
        write(&mut writer)?;
        Ok::<_, Error>(writer.flush()?)
    };
    let attempt = || {
        let existing = fs::metadata(path).ok();
        // A pipe or a device such as /dev/stdout can't be replaced, only written to.
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            return buffered(&File::create(path)?);
        }
        let target = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        let folder = target.parent().unwrap_or(&target);
        let temporary =
            tempfile::Builder::new().prefix(".tmlp-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        if let Some(found) = existing {
            temporary.as_file().set_permissions(found.permissions())?;
        }
        buffered(temporary.as_file())?;
        temporary.as_file().sync_all()?;
        temporary.persist(&target).map_err(|failure| failure.error)?;
        Ok(File::open(folder)?.sync_all()?)
    };
    attempt().map_err(|error| error.in_file(path))
}
