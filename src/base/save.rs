//! Writing a file so that a crash or a full disk leaves the previous one whole.

use crate::Result;
use std::{
    fs::{self, File, Metadata, Permissions},
    io::{BufWriter, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::Path,
};

/// Eight times `BufWriter`'s default, so that a large table takes fewer system calls.
const BUFFER_BYTES: usize = 1 << 16;
/// The mode that `File::create` asks for, which the umask then narrows. A temporary file's own default is private.
const NEW_FILE_MODE: u32 = 0o666;

/// Runs `write` on a temporary file beside `path`, syncs it, and renames it into place.
pub fn atomically(path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    replace(path, write).map_err(|error| error.in_file(path))
}

fn replace(path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    let existing = fs::metadata(path).ok();
    let target = match &existing {
        // A pipe or a device such as /dev/stdout can't be replaced, only written to.
        Some(metadata) if !metadata.is_file() => return write_buffered(&File::create(path)?, write),
        // A symbolic link stays, and the file that it points to is replaced.
        Some(_) => fs::canonicalize(path)?,
        None => std::path::absolute(path)?,
    };
    let folder = target.parent().unwrap_or(&target);

    let permissions = Permissions::from_mode(NEW_FILE_MODE);
    let temporary = tempfile::Builder::new().prefix(".tmlp-").permissions(permissions).tempfile_in(folder)?;
    if let Some(metadata) = existing {
        keep_owner(temporary.as_file(), &metadata);
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    write_buffered(temporary.as_file(), write)?;
    temporary.as_file().sync_all()?;

    temporary.persist(&target).map_err(|failure| failure.error)?;
    // The rename is a change to the folder, and survives a crash only once that is synced too.
    File::open(folder)?.sync_all()?;
    Ok(())
}

/// A service that could read the old file must be able to read the new one. Only root may give a file away, and others
/// may choose only among their own groups, so as much is kept as the system allows.
fn keep_owner(file: &File, old: &Metadata) {
    if fchown(file, Some(old.uid()), Some(old.gid())).is_err() {
        fchown(file, None, Some(old.gid())).ok();
    }
}

fn write_buffered(file: &File, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    let mut writer = BufWriter::with_capacity(BUFFER_BYTES, file);
    write(&mut writer)?;
    writer.flush()?;
    Ok(())
}
