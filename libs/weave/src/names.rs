//! What the numbers in the code stand for.

use indexmap::IndexSet;
use takt_avr::code::{Origin, Symbol};

use crate::op::Line;

/// A line in the file that has this number in the host's list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceLine {
    pub file: u32,
    pub line: u32,
}

/// A number that the linker computes from a symbol's address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expression {
    pub name: String,
    pub addend: i64,
    /// What an assembler wants before and after the address, such as `lo8(` and `)`.
    pub form: (&'static str, &'static str),
}

impl Expression {
    pub fn address(name: &str, addend: i64) -> Self {
        Self {
            name: name.to_owned(),
            addend,
            form: ("", ""),
        }
    }
}

impl std::fmt::Display for Expression {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self {
            name,
            addend,
            form: (before, after),
        } = self;
        // Quotes keep a name from being read as a register or as several tokens.
        let name = name.replace('\\', "\\\\").replace('"', "\\\"");
        write!(f, "{before}(\"{name}\"{addend:+}){after}")
    }
}

#[derive(Clone, Debug)]
pub struct Names {
    lines: IndexSet<SourceLine>,
    expressions: IndexSet<Expression>,
}

impl Default for Names {
    fn default() -> Self {
        Self {
            lines: IndexSet::from([SourceLine::default()]),
            expressions: IndexSet::new(),
        }
    }
}

impl Names {
    pub fn number_line(&mut self, line: SourceLine) -> Line {
        Origin(self.lines.insert_full(line).0 as u32)
    }

    pub fn line(&self, line: Line) -> Option<SourceLine> {
        Some(self.lines[line.0 as usize]).filter(|it| it.line > 0)
    }

    pub fn number_expression(&mut self, expression: Expression) -> Symbol {
        Symbol(self.expressions.insert_full(expression).0 as u32)
    }

    pub fn expression(&self, symbol: Symbol) -> &Expression {
        &self.expressions[symbol.0 as usize]
    }
}
