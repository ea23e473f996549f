//! Reads the files that users name, up to a limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::{Error, Result};

const MOST_BYTES: u64 = 256 << 20;

pub fn bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::unreadable(path, cause))?;
    if bytes.len() as u64 > MOST_BYTES {
        let cause = format!("it passes the limit of {} MB", MOST_BYTES >> 20);
        return Err(Error::unreadable(path, cause));
    }
    Ok(bytes)
}
