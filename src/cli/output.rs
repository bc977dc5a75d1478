//! Checking an output file before the work that fills it, and keeping other commands from replacing it meanwhile.

use crate::console::Console;
use std::{
    fs::{self, File, TryLockError},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};
use tmlp::{Error, Result, ensure};

/// Fails if `out` can't be written or is one of the `inputs`, so that no long run is wasted.
pub fn check_output<'a>(out: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let shown = out.display();
    ensure!(!out.is_dir(), InvalidArgument, "{shown}: this is a folder; name a file to write");
    if out.is_file() {
        let is_an_input = inputs.into_iter().any(|input| device_and_inode(input) == device_and_inode(out));
        ensure!(!is_an_input, InvalidArgument, "{shown}: writing this would overwrite an input");
    } else if !out.exists() {
        // Only making a file there shows for sure that the folder can be written to.
        tempfile::tempfile_in(folder_of(out)).map_err(|cause| Error::from(cause).in_file(out))?;
    }
    Ok(())
}

/// Waits until no other command is replacing the model at `out`, and keeps them waiting until the result is dropped.
/// A file that isn't there yet has nothing to lose, and one that can't be read or locked can't be guarded.
pub fn lock(out: &Path, console: &Console) -> Result<Option<File>> {
    while out.is_file() {
        let Ok(file) = File::open(out) else { break };
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                console.note(&format!("{}: waiting for another command to finish with it", out.display()));
                file.lock()?;
            }
            Err(TryLockError::Error(_)) => break,
        }
        // The command before may have put another file in its place, which then is the one to lock.
        let locked = file.metadata()?;
        if device_and_inode(out) == Some((locked.dev(), locked.ino())) {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

/// What identifies a file, by whichever path or link it is reached.
fn device_and_inode(path: &Path) -> Option<(u64, u64)> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.dev(), metadata.ino()))
}

fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        // The parent of a bare file name is the empty path.
        Some(folder) if folder != Path::new("") => folder,
        _ => Path::new("."),
    }
}
