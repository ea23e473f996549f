//! Finds the functions and loops of a source file, and the pragmas that belong to them.

mod markers;

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use takt_pragma::{Kind, Pragma};

use super::tokens::{Token, Tokens};
use markers::{Marker, Restriction};

const HIDDEN: &str = "a macro hides its keyword";

type Lines = RangeInclusive<u32>;

/// A pragma's count, or why it cannot be used.
pub type Count = Result<u32, String>;

#[derive(Debug, Default)]
pub struct Outline {
    /// In the order of their lines.
    pub functions: Vec<Function>,
}

#[derive(Debug)]
pub struct Function {
    /// The words before a bracket in its head. A macro may stand there beside its name.
    pub names: Vec<String>,
    pub lines: Lines,
    /// Up to its opening brace.
    pub head: Lines,
    pub calls: BTreeSet<String>,
    /// Outer ones first.
    pub loops: Vec<Loop>,
    /// What a `goto` or a call of itself may repeat.
    pub repeated: Vec<Lines>,
    pub is_entry_point: bool,
    pub depth: Option<Count>,
    pub markers: Vec<Marker>,
    pub restrictions: Vec<Restriction>,
}

#[derive(Debug)]
pub struct Loop {
    tokens: Range<usize>,
    pub lines: Lines,
    /// Those of its test, unless that is always true.
    pub test: Option<Lines>,
    /// Also without a test: TACLeBench does not count a last run that only leaves.
    pub tests_first: bool,
    /// Its test is one branch, and no other statement or branch comes before it on its lines.
    pub has_lone_test: bool,
    /// The line of each way to end it other than by the last part of its test.
    pub side_exits: Vec<u32>,
    /// Something else on the lines of its test may become a loop: a shift, a macro, assembly.
    pub may_hide_loop: bool,
    /// The preprocessor decides where it ends.
    pub is_unclear: bool,
    pub calls: BTreeSet<String>,
    /// The most runs of its body.
    pub bound: Option<Count>,
    /// Those that every run of its body passes.
    pub markers: Vec<String>,
    /// The words on the lines of its test, and those in its head that a bracket follows.
    pub test_words: BTreeSet<String>,
    pub test_calls: BTreeSet<String>,
}

impl Function {
    pub fn is_among(&self, calls: &BTreeSet<String>) -> bool {
        self.names.iter().any(|name| calls.contains(name))
    }

    /// Takes a demangled symbol, or that of a copy which the compiler made, such as `f.part.0`.
    pub fn is_named(&self, symbol: &str) -> bool {
        self.names.iter().any(|it| it == plain_name(symbol))
    }
}

/// Without scope, parameters, or the suffix of a compiler's copy.
pub fn plain_name(symbol: &str) -> &str {
    let name = symbol.split(['(', '.', '<']).next().unwrap_or_default();
    name.rsplit([':', ' ']).next().unwrap_or_default()
}

impl Outline {
    /// `expand` replaces the macros in a pragma.
    pub fn of(file: &Tokens, expand: &dyn Fn(&str) -> String) -> Self {
        let parser = Parser::new(file, expand);
        let (mut functions, mut head, mut at) = (Vec::new(), 0, 0);
        while at < file.tokens.len() {
            if parser.text(at) == "{"
                && let Some(function) = parser.function(head, at)
            {
                functions.push(function);
                at = parser.partner[at];
            }
            match parser.text(at) {
                // What opens no function is a namespace or a class, and may hold some.
                ";" | "{" | "}" => (head, at) = (at + 1, at + 1),
                _ => at = parser.partner[at] + 1,
            }
        }
        Self { functions }
    }

    pub fn function_at(&self, line: u32) -> Option<&Function> {
        let after = self.functions.partition_point(|it| *it.lines.end() < line);
        self.functions
            .get(after)
            .filter(|it| it.lines.contains(&line))
    }
}

struct Parser<'a> {
    tokens: &'a [Token],
    unclear: &'a [Lines],
    expand: &'a dyn Fn(&str) -> String,
    /// For an opening bracket the position of the closing one, and for all else its own.
    partner: Vec<usize>,
}

impl<'a> Parser<'a> {
    fn new(file: &'a Tokens, expand: &'a dyn Fn(&str) -> String) -> Self {
        let (mut partner, mut open) = (Vec::from_iter(0..file.tokens.len()), Vec::new());
        for (at, token) in file.tokens.iter().enumerate() {
            match token.text.as_str() {
                "(" | "[" | "{" => open.push(at),
                ")" | "]" | "}" => open.pop().into_iter().for_each(|start| partner[start] = at),
                _ => {}
            }
        }
        Self {
            tokens: &file.tokens,
            unclear: &file.unclear,
            expand,
            partner,
        }
    }

    /// Empty for a pragma, and past the end.
    fn text(&self, at: usize) -> &'a str {
        let token = self.tokens.get(at).filter(|it| !it.is_pragma);
        token.map_or("", |it| &it.text)
    }

    fn lines(&self, first: usize, last: usize) -> Lines {
        self.tokens[first].line..=self.tokens[last].line
    }

    /// The positions in `range` that no bracket encloses.
    fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let next = |&at: &usize| Some(self.partner.get(at)? + 1);
        std::iter::successors(Some(range.start), next).take_while(move |&at| at < range.end)
    }

    fn is_call(&self, at: usize) -> bool {
        let is_keyword = matches!(
            self.text(at),
            "if" | "for" | "while" | "switch" | "return" | "sizeof"
        );
        self.tokens[at].is_word() && !is_keyword && self.text(at + 1) == "("
    }

    fn calls(&self, range: impl Iterator<Item = usize>) -> BTreeSet<String> {
        let calls = range.filter(|&at| self.is_call(at));
        calls.map(|at| self.text(at).to_owned()).collect()
    }

    fn function(&self, head: usize, brace: usize) -> Option<Function> {
        let mut words = self.outermost(head..brace).map(|at| self.text(at));
        let is_initialiser = brace > head && self.text(brace - 1) == "=";
        let is_type = self.text(brace.checked_sub(1)?) != ")"
            && words.any(|it| matches!(it, "struct" | "class" | "union" | "enum" | "namespace"));
        if is_initialiser || is_type || !self.outermost(head..brace).any(|at| self.text(at) == "(")
        {
            return None;
        }
        let (end, names) = (self.partner[brace], self.calls(self.outermost(head..brace)));
        let (calls, lines) = (self.calls(brace..end), self.lines(head, end));
        let mut repeated = self.backward_jumps(brace..end);
        repeated.extend((!names.is_disjoint(&calls)).then(|| lines.clone()));
        let (mut loops, mut tails) = (Vec::new(), BTreeSet::new());
        for at in brace..end {
            if matches!(self.text(at), "for" | "while" | "do") && !tails.contains(&at) {
                loops.extend(self.cycle(at, &mut tails));
            }
            loops.extend(self.macro_loop(at));
        }
        Some(Function {
            is_entry_point: self.pragmas(head..end, Kind::EntryPoint).next().is_some(),
            depth: self.count(self.pragmas(brace..end, Kind::Takt), brace),
            markers: self.markers(brace..end, &mut loops),
            restrictions: self.restrictions(brace..end),
            names: names.into_iter().collect(),
            head: self.lines(head, brace),
            lines,
            calls,
            loops,
            repeated,
        })
    }

    fn backward_jumps(&self, body: Range<usize>) -> Vec<Lines> {
        let (mut labels, mut jumps) = (rustc_hash::FxHashMap::default(), Vec::new());
        for at in body.clone() {
            if self.text(at) == "goto" {
                let label = labels.get(self.text(at + 1));
                let computed = (self.text(at + 1) == "*").then_some(&body.start);
                jumps.extend(label.or(computed).map(|&label| self.lines(label, at)));
            } else if self.tokens[at].is_word() && self.text(at + 1) == ":" {
                labels.entry(self.text(at)).or_insert(at);
            }
        }
        jumps
    }

    /// The loop whose keyword is at `start`. The `while` of a `do` goes into `tails`.
    fn cycle(&self, start: usize, tails: &mut BTreeSet<usize>) -> Option<Loop> {
        let (end, tests_first) = (self.statement_end(start, 0)?, self.text(start) != "do");
        let keyword = match tests_first {
            true => start,
            false => self.statement_end(start + 1, 0)? + 1,
        };
        tails.insert(keyword);
        let close = self.partner[keyword + 1];
        let head = keyword + 2..close;
        let semicolons = Vec::from_iter(
            self.outermost(head.clone())
                .filter(|&at| self.text(at) == ";"),
        );
        let condition = match semicolons[..] {
            [first, second] => first + 1..second,
            _ => head.clone(),
        };
        let texts = Vec::from_iter(condition.clone().map(|at| self.text(at)));
        let is_endless = matches!(texts[..], [] | ["1" | "true"]);
        // clang gives the branch of a `do` the line of the body's closing brace.
        let opens_test = keyword - usize::from(!tests_first && self.text(keyword - 1) == "}");
        let test = self.lines(opens_test, close);
        let on_test_lines = self.tokens.partition_point(|it| it.line < *test.start())
            ..self.tokens.partition_point(|it| it.line <= *test.end());
        let branches = |at: usize| matches!(self.text(at), "&&" | "||" | "?");
        let may_hide_loop = on_test_lines.clone().any(|at| {
            let next = self.text(at + 1 + usize::from(self.text(at + 1) == "="));
            let is_alone =
                self.text(at + 1) == ";" && at > 0 && matches!(self.text(at - 1), ")" | "{" | ";");
            let may_be_macro = self.is_call(at) || self.tokens[at].is_word() && is_alone;
            match self.text(at) {
                "<<" | ">>" => {
                    !next.starts_with(|it: char| it.is_ascii_digit() || it.is_uppercase())
                }
                "break" | "continue" | "return" => false,
                _ => may_be_macro && !head.contains(&at),
            }
        });
        let lines = self.lines(start, end);
        let before = (0..start)
            .rev()
            .take_while(|&at| self.tokens[at].is_pragma)
            .count();
        let words = on_test_lines
            .clone()
            .filter(|&at| self.tokens[at].is_word());
        Some(Loop {
            tokens: start..end + 1,
            markers: Vec::new(),
            test_words: words.map(|at| self.text(at).to_owned()).collect(),
            test_calls: self.calls(head.clone()),
            test: (!is_endless).then_some(test),
            tests_first,
            has_lone_test: on_test_lines.start + before >= start
                && !head.clone().any(|at| branches(at) || self.is_call(at)),
            side_exits: self.side_exits(start..end, condition),
            may_hide_loop,
            is_unclear: self.unclear.iter().any(|it| overlap(it, &lines)),
            calls: self.calls(start..end),
            bound: self.count(self.pragmas(start - before..start, Kind::LoopBound), start),
            lines,
        })
    }

    /// The position of the last token before `at` that is no pragma.
    fn before(&self, at: usize) -> usize {
        (0..at).rfind(|&it| !self.tokens[it].is_pragma).unwrap_or(0)
    }

    /// A macro that takes a statement, as in `FOR_EACH(x) { … }`, may be any number of loops.
    fn macro_loop(&self, start: usize) -> Option<Loop> {
        let is_call = self.is_call(start);
        let last = if is_call {
            self.partner[start + 1]
        } else {
            start
        };
        let next = self.tokens.get(last + 1)?;
        let takes_statement = next.is_pragma
            || matches!(self.text(last + 1), "{" | "if" | "for" | "while" | "do")
            || is_call && next.is_word();
        let is_macro = takes_statement
            && self.tokens[start].is_word()
            && !matches!(self.text(start), "do" | "else" | "try" | "__attribute__")
            && matches!(
                self.text(self.before(start)),
                ";" | "{" | "}" | ")" | ":" | "else" | "do"
            );
        let end = is_macro.then(|| self.statement_end(last + 1, 0))??;
        Some(Loop {
            tokens: start..end + 1,
            lines: self.lines(start, end),
            test: Some(self.lines(start, last)),
            tests_first: true,
            has_lone_test: false,
            side_exits: Vec::new(),
            may_hide_loop: true,
            is_unclear: true,
            calls: self.calls(start..end),
            bound: None,
            markers: Vec::new(),
            test_words: BTreeSet::new(),
            test_calls: BTreeSet::new(),
        })
    }

    fn side_exits(&self, whole: Range<usize>, condition: Range<usize>) -> Vec<u32> {
        let (mut lines, mut inner_end) = (Vec::new(), 0);
        for at in whole.skip(1) {
            let leaves = match self.text(at) {
                "for" | "while" | "do" | "switch" if at > inner_end => {
                    inner_end = self.statement_end(at, 0).unwrap_or(at);
                    false
                }
                "break" => at > inner_end,
                "return" | "goto" => true,
                "&&" | "?" => condition.contains(&at),
                _ => false,
            };
            lines.extend(leaves.then_some(self.tokens[at].line));
        }
        lines
    }

    /// The position of the last token of the statement that starts at `at`.
    fn statement_end(&self, mut at: usize, depth: u32) -> Option<usize> {
        const DEEPEST: u32 = 200;
        let inner = |at| (depth < DEEPEST).then(|| self.statement_end(at, depth + 1))?;
        let past_brackets = |at: usize| (self.text(at) == "(").then(|| self.partner[at] + 1);
        loop {
            let token = self.tokens.get(at)?;
            at = match self.text(at) {
                _ if token.is_pragma => at + 1,
                "{" => return Some(self.partner[at]),
                "for" | "while" | "switch" => past_brackets(at + 1)?,
                "if" => match inner(past_brackets(at + 1)?)? {
                    end if self.text(end + 1) == "else" => end + 2,
                    end => return Some(end),
                },
                "do" => {
                    let tail = Some(inner(at + 1)? + 1).filter(|&it| self.text(it) == "while")?;
                    return past_brackets(tail + 1).filter(|&end| self.text(end) == ";");
                }
                _ if token.is_word() && self.text(at + 1) == ":" => at + 2,
                // A macro that takes a block, such as `ATOMIC_BLOCK`.
                _ if self.is_call(at) && self.text(self.partner[at + 1] + 1) == "{" => {
                    self.partner[at + 1] + 1
                }
                _ => {
                    let mut rest = self.outermost(at..self.tokens.len());
                    return rest.find(|&at| matches!(self.text(at), ";" | "}"));
                }
            };
        }
    }

    fn pragmas(&self, range: Range<usize>, kind: Kind) -> impl Iterator<Item = usize> {
        range.filter(move |&at| {
            let token = &self.tokens[at];
            token.is_pragma && Kind::named(&token.text) == Some(kind)
        })
    }

    /// The one at `at`, which belongs to the token at `owner`.
    fn pragma(&self, at: usize, owner: usize) -> Result<Pragma, String> {
        let token = &self.tokens[at];
        if token.branch != self.tokens[owner].branch {
            return Err("an #if decides whether it applies".to_owned());
        }
        let parsed = takt_pragma::parse(&(self.expand)(&token.text)).ok_or(HIDDEN)?;
        parsed.map_err(|malformed| malformed.to_string())
    }

    /// What the pragmas for the token at `owner` state. Of several, the largest counts.
    fn count(&self, pragmas: impl Iterator<Item = usize>, owner: usize) -> Option<Count> {
        let counts = pragmas.map(|at| match self.pragma(at, owner)? {
            Pragma::LoopBound { max: count, .. } | Pragma::Depth(count) => Ok(count),
            _ => Err(HIDDEN.to_owned()),
        });
        counts.reduce(|a, b| Ok(a?.max(b?)))
    }
}

pub fn overlap(a: &Lines, b: &Lines) -> bool {
    a.start() <= b.end() && b.start() <= a.end()
}
