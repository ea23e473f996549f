//! `@FILE` arguments, with the quoting that clang and the GNU tools share.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

const MOST_FILES: usize = 1000;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Replaces each `@FILE` by the words in it. One that names no file stays, as it does in clang.
pub fn expand(words: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>> {
    let (mut expanded, mut files) = (Vec::new(), 0);
    for word in words {
        expand_word(word, &mut Vec::new(), &mut files, &mut expanded)?;
    }
    Ok(expanded)
}

fn expand_word(
    word: OsString,
    open: &mut Vec<PathBuf>,
    files: &mut usize,
    into: &mut Vec<OsString>,
) -> Result<()> {
    let name = word.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
    let Some(path) = name.map(Path::new).filter(|path| path.exists()) else {
        into.push(word);
        return Ok(());
    };
    if open.iter().any(|outer| outer == path) {
        return Err(Error::unreadable(path, "the response file includes itself"));
    }
    *files += 1;
    if *files > MOST_FILES {
        return Err(Error::unreadable(
            path,
            format!("a command may read at most {MOST_FILES} response files; join them"),
        ));
    }
    let text = crate::input::bytes(path)?;
    open.push(path.to_owned());
    for inner in split(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&text)) {
        expand_word(inner, open, files, into)?;
    }
    open.pop();
    Ok(())
}

pub fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.get_or_insert_default().extend(bytes.next()),
            (_, Some(open)) if byte == open => quote = None,
            (b'"' | b'\'', None) => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (_, None) if byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    words.into_iter().map(OsString::from_vec).collect()
}

/// The text of a response file that holds these words.
pub fn quote(words: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        text.push(b'"');
        for &byte in word.as_bytes() {
            if matches!(byte, b'"' | b'\\') {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.extend(b"\"\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_group_words() {
        let words = split(br#" -DA="b c"  'd "e'  f\ g "" h"#);
        assert_eq!(words, ["-DA=b c", "d \"e", "f g", "", "h"]);
    }

    #[test]
    fn every_byte_survives_quoting() {
        let words: Vec<_> = (1..=u8::MAX)
            .map(|byte| OsString::from_vec(vec![byte, b'a', byte]))
            .collect();
        assert_eq!(split(&quote(&words)), words);
    }
}
