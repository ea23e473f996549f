//! Splits C or C++ into tokens, without running the preprocessor: its options are not known.

use std::ops::RangeInclusive;

#[derive(Clone, Debug)]
pub struct Token {
    /// Of a pragma, what follows `#pragma`.
    pub text: String,
    pub is_pragma: bool,
    pub line: u32,
    /// Tokens with the same number are in the same branch of each `#if`.
    pub branch: u32,
}

#[derive(Debug, Default)]
pub struct Tokens {
    pub tokens: Vec<Token>,
    /// Each `#define` and `#undef`, with its replacement and whether that holds in every build.
    pub macros: Vec<(String, Vec<String>, bool)>,
    /// The names in `#include "…"`.
    pub includes: Vec<String>,
    /// Conditionals with brackets that do not pair up. Only their first branches are kept.
    pub unclear: Vec<RangeInclusive<u32>>,
}

struct Conditional {
    line: u32,
    /// The position of the first token of each branch so far.
    starts: Vec<usize>,
    outer_branch: u32,
    is_dead: bool,
    /// The name that an `#ifndef` at the start of the file tests.
    guard: Option<String>,
}

impl Token {
    pub fn is_word(&self) -> bool {
        !self.is_pragma && self.text.starts_with(is_word_letter)
    }
}

impl Tokens {
    pub fn of(text: &str) -> Self {
        let (mut all, mut open, mut branch) = (Self::default(), Vec::<Conditional>::new(), 0);
        // As compilers read it.
        let text = text
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            .replace('\0', " ");
        let mut scanner = Scanner::new(&text);
        while let Some(words) = scanner.logical_line() {
            let Some(&(first, line)) = words.first() else {
                continue;
            };
            let is_dead = open.iter().any(|it| it.is_dead);
            let texts = Vec::from_iter(words.iter().map(|it| it.0));
            let token = |text: String, is_pragma, line| Token {
                text,
                is_pragma,
                line,
                branch,
            };
            match texts[..] {
                ["#", "if" | "ifdef" | "ifndef", ref condition @ ..] => {
                    let may_guard =
                        texts[1] == "ifndef" && all.tokens.is_empty() && open.is_empty();
                    open.push(Conditional {
                        line,
                        starts: vec![all.tokens.len()],
                        outer_branch: branch,
                        is_dead: condition == ["0"],
                        guard: may_guard.then(|| condition.concat()),
                    });
                    branch = line;
                }
                ["#", "else" | "elif" | "elifdef" | "elifndef", ..] => {
                    if let Some(conditional) = open.last_mut() {
                        conditional.starts.push(all.tokens.len());
                        (conditional.is_dead, conditional.guard, branch) = (false, None, line);
                    }
                }
                ["#", "endif", ..] => {
                    if let Some(conditional) = open.pop() {
                        branch = conditional.outer_branch;
                        all.close(conditional, line);
                    }
                }
                _ if is_dead => {}
                // The lines that the debugging information gives are then not those of this file.
                ["#", "line", ..] => return Self::default(),
                ["#", "pragma", ref rest @ ..] => {
                    all.tokens.push(token(rest.join(" "), true, line))
                }
                ["#", "include", name] if name.starts_with('"') => {
                    all.includes.push(name.trim_matches('"').to_owned());
                }
                ["#", directive @ ("define" | "undef"), name, ref body @ ..] => {
                    let is_guard =
                        |it: &Conditional| it.guard.as_ref().is_some_and(|it| it != name);
                    let is_sure = directive == "define" && open.iter().all(is_guard);
                    let body = body.iter().map(|&it| it.to_owned()).collect();
                    all.macros.push((name.to_owned(), body, is_sure));
                    // `#ifndef N` before `#define N 8` gives a default, and guards nothing.
                    for conditional in open.iter_mut().filter(|_| texts.len() > 3) {
                        conditional.guard.take_if(|guard| guard == name);
                    }
                }
                _ if first == "#" => {}
                _ => {
                    for (text, line) in words {
                        all.push(token(text.to_owned(), false, line));
                    }
                }
            }
        }
        all
    }

    /// Turns `_Pragma("…")` into one token.
    fn push(&mut self, token: Token) {
        if let [.., operator, bracket, string] = &self.tokens[..]
            && (operator.text == "_Pragma" && bracket.text == "(" && token.text == ")")
        {
            let words = Scanner::new(string.text.trim_matches('"')).logical_line();
            let words = Vec::from_iter(words.into_iter().flatten().map(|it| it.0));
            let pragma = Token {
                text: words.join(" "),
                is_pragma: true,
                ..operator.clone()
            };
            self.tokens.truncate(self.tokens.len() - 3);
            return self.tokens.push(pragma);
        }
        self.tokens.push(token);
    }

    fn close(&mut self, mut conditional: Conditional, line: u32) {
        conditional.starts.push(self.tokens.len());
        let is_balanced = |ends: &[usize]| {
            let tokens = self.tokens.get(ends[0]..ends[1]).unwrap_or_default();
            let depths = tokens.iter().map(|token| match token.text.as_str() {
                "(" | "[" | "{" => 1,
                ")" | "]" | "}" => -1,
                _ => 0,
            });
            depths.sum::<i64>() == 0
        };
        if !conditional.starts.windows(2).all(is_balanced) {
            let first_end = conditional
                .starts
                .iter()
                .find(|&&it| it > conditional.starts[0]);
            self.tokens
                .truncate(first_end.copied().unwrap_or(usize::MAX));
            self.unclear.push(conditional.line..=line);
        }
    }
}

fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

struct Scanner<'t> {
    rest: &'t str,
    line: u32,
}

impl<'t> Scanner<'t> {
    fn new(text: &'t str) -> Self {
        let rest = text.trim_start_matches('\u{feff}');
        Self { rest, line: 1 }
    }

    /// The words up to the next line break that no backslash or comment hides, each with its line.
    fn logical_line(&mut self) -> Option<Vec<(&'t str, u32)>> {
        self.rest.chars().next()?;
        let mut words = Vec::new();
        while let Some(first) = self.rest.chars().next() {
            let (length, is_word) = self.next_piece(first);
            let (piece, rest) = self.rest.split_at(length);
            words.extend(is_word.then_some((piece, self.line)));
            (self.rest, self.line) = (rest, self.line + piece.matches('\n').count() as u32);
            if first == '\n' {
                break;
            }
        }
        Some(words)
    }

    /// Its length, and whether it is a token.
    fn next_piece(&self, first: char) -> (usize, bool) {
        const PAIRS: [&str; 9] = ["<<", ">>", "&&", "||", "<=", ">=", "==", "!=", "::"];
        let rest = self.rest;
        let through = |end: &str| {
            rest[2..]
                .find(end)
                .map_or(rest.len(), |at| 2 + at + end.len())
        };
        match first {
            '/' if rest.starts_with("/*") => (through("*/"), false),
            '/' if rest.starts_with("//") => (self.escaped_until('\n'), false),
            '\\' if rest.starts_with("\\\n") => (2, false),
            'R' if rest.starts_with("R\"") => {
                let delimiter = rest[2..].split('(').next().unwrap_or_default();
                (through(&format!("){delimiter}\"")), true)
            }
            '"' | '\'' => {
                let end = self.escaped_until(first);
                (end + usize::from(rest[end..].starts_with(first)), true)
            }
            _ if is_word_letter(first) => {
                let is_part = |it| is_word_letter(it) || it == '\'' && first.is_ascii_digit();
                (rest.find(|it| !is_part(it)).unwrap_or(rest.len()), true)
            }
            _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (2, true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        }
    }

    /// The position of the next `end` or line break that no backslash escapes.
    fn escaped_until(&self, end: char) -> usize {
        let mut is_escaped = false;
        for (at, letter) in self.rest.char_indices().skip(1) {
            if !is_escaped && (letter == end || letter == '\n') {
                return at;
            }
            is_escaped = !is_escaped && letter == '\\';
        }
        self.rest.len()
    }
}
