//! A case is one source file whose comments say how to test it. See docs/testing.md.

mod diagnostics;
mod like_gcc;
mod options;
mod reject;
mod shell;
pub mod single_path;
mod speculate;
pub mod timed;
mod vliw;
pub mod wcet;

pub use options::Options;

use anyhow::{Context, Result, anyhow, ensure};
use std::path::Path;

/// The text after `KEYWORD:` in a comment, joined with the next such line after a backslash.
struct Directive {
    keyword: Keyword,
    line: usize,
    text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Keyword {
    Run,
    LikeGcc,
    SinglePath,
    Reject,
    Speculate,
    Timed,
    Vliw,
    Wcet,
}

const KEYWORDS: [(&str, Keyword); 8] = [
    ("LIKE-GCC:", Keyword::LikeGcc),
    ("RUN:", Keyword::Run),
    ("SINGLE-PATH:", Keyword::SinglePath),
    ("REJECT:", Keyword::Reject),
    ("SPECULATE:", Keyword::Speculate),
    ("TIMED:", Keyword::Timed),
    ("VLIW:", Keyword::Vliw),
    ("WCET:", Keyword::Wcet),
];

fn directives(source: &str) -> Vec<Directive> {
    let mut directives: Vec<Directive> = Vec::new();
    for (line, text) in (1..).zip(source.lines()) {
        let comment = text.trim_start_matches(['/', ';', '#', ' ']);
        let found = KEYWORDS
            .iter()
            .find_map(|&(word, keyword)| Some((keyword, comment.strip_prefix(word)?.trim())));
        let Some((keyword, text)) = found else {
            continue;
        };
        match directives.last_mut() {
            Some(last) if last.keyword == keyword && last.text.ends_with('\\') => {
                last.text.pop();
                last.text.push_str(text);
            }
            _ => directives.push(Directive {
                keyword,
                line,
                text: text.to_owned(),
            }),
        }
    }
    directives
}

pub fn run(path: &Path) -> Result<()> {
    let path = path.canonicalize()?;
    let source = std::fs::read_to_string(&path)?;
    let directives = directives(&source);
    ensure!(
        !directives.is_empty(),
        "the file has no directive; files that cases read belong in a folder named Inputs"
    );
    let scratch = tempfile::tempdir()?;
    for directive in directives {
        let mut words = directive.text.split_whitespace();
        match directive.keyword {
            Keyword::Run => shell::run(&directive.text, &path, scratch.path()),
            Keyword::LikeGcc => Options::parse(&path, words)
                .and_then(|options| like_gcc::check(&options, scratch.path())),
            Keyword::Reject => Options::parse(&path, words)
                .and_then(|options| reject::check(&options, &source, scratch.path())),
            Keyword::Speculate => speculate::check(&path, &source, words, scratch.path()),
            Keyword::Timed => Options::parse(&path, words)
                .and_then(|options| timed::check(&options, scratch.path())),
            Keyword::Vliw => vliw::check(&path, words, scratch.path()),
            Keyword::Wcet => words
                .next()
                .ok_or_else(|| anyhow!("name the function to measure"))
                .and_then(|function| {
                    wcet::check(function, &Options::parse(&path, words)?, scratch.path())
                }),
            Keyword::SinglePath => words
                .next()
                .ok_or_else(|| anyhow!("name the function to measure"))
                .and_then(|function| {
                    single_path::check(function, &Options::parse(&path, words)?, scratch.path())
                }),
        }
        .with_context(|| format!("{}:{}", path.display(), directive.line))?;
    }
    Ok(())
}
