//! The messages that a case's comments expect at its lines, and those that the compiler printed.

use anyhow::{Context, Result, ensure};

/// A line, and the message or a part of it.
pub type Diagnostic<'a> = (usize, &'a str);

/// As clang spells it. A comment has it in capitals.
pub struct Severity(&'static str);

pub const ERROR: Severity = Severity("error");
pub const REMARK: Severity = Severity("remark");

pub fn matches(expected: &Diagnostic, actual: &Diagnostic) -> bool {
    expected.0 == actual.0 && actual.1.contains(expected.1)
}

impl Severity {
    /// `ERROR: text` expects one on its own line, and `ERROR@+2: text` two lines below.
    pub fn expected<'a>(&self, source: &'a str) -> Result<Vec<Diagnostic<'a>>> {
        let (word, mut expected) = (self.0.to_uppercase(), Vec::new());
        for (line, text) in (1usize..).zip(source.lines()) {
            let comment = text.split_once(&format!("// {word}"));
            let Some((place, message)) = comment.and_then(|(_, it)| it.split_once(':')) else {
                continue;
            };
            let offset = match place {
                "" => Some(0),
                _ => place.strip_prefix('@').and_then(|n| n.parse().ok()),
            };
            let place = offset.and_then(|offset| line.checked_add_signed(offset));
            let place =
                place.with_context(|| format!("line {line}: write `{word}:` or `{word}@+1:`"))?;
            expected.push((place, message.trim()));
        }
        Ok(expected)
    }

    /// Each must be at a line of the case, but for the remarks on its headers.
    pub fn printed<'a>(&self, printed: &'a str, case: &str) -> Result<Vec<Diagnostic<'a>>> {
        let label = format!("{}: ", self.0);
        let found = printed.lines().filter_map(|it| it.split_once(&label));
        // clang quotes source lines after a bar.
        found
            .filter(|(place, _)| !place.contains(" | "))
            .filter(|(place, _)| self.0 != REMARK.0 || !place.contains(".h:"))
            .map(|(place, message)| {
                // Debug information makes a path relative to the working directory.
                let mut parts = place.split(':');
                let is_here = parts.next().is_some_and(|file| case.ends_with(file));
                let line = parts.next().and_then(|line| line.parse().ok());
                let line = line.filter(|_| is_here);
                let line = line.with_context(|| format!("not at a line: {label}{message}"))?;
                Ok((line, message))
            })
            .collect()
    }

    pub fn all_occur(&self, expected: &[Diagnostic], actual: &[Diagnostic]) -> Result<()> {
        for wanted @ (line, text) in expected {
            let occurs = actual.iter().any(|actual| matches(wanted, actual));
            ensure!(occurs, "line {line} has no {} with `{text}`", self.0);
        }
        Ok(())
    }
}
