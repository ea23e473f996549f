//! Finds the machine that a command line names.

use std::fs::File;
use std::io::{self, Read};

use crate::{Error, Machine, built_in};

const MOST_BYTES: u64 = 1 << 20;

impl Machine {
    /// A built-in name, in any letter case, or else a TOML file.
    pub fn load(name_or_file: &str) -> Result<Self, Error> {
        let error = |message| Error::new(name_or_file, message);
        if let Some(machine) = built_in::named(name_or_file) {
            return machine.map_err(error);
        }
        match read(name_or_file) {
            Ok(text) => Self::parse(&text, name_or_file),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Err(error(format!(
                "no such machine or file; {}",
                built_in::PATTERNS
            ))),
            Err(cause) => Err(error(format!("cannot read the machine: {cause}"))),
        }
    }
}

fn read(file: &str) -> io::Result<String> {
    let mut bytes = Vec::new();
    (File::open(file)?.take(MOST_BYTES + 1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(io::Error::other("a description has at most 1 MB"));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not text; save it as UTF-8"))
}
