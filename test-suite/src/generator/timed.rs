//! A random timed function, in the form of a `TIMED:` case.

use super::types::{Integer, Type};
use super::{Feature, Generator, Node, Program, Scope, Variable};

const NESTING: u32 = 3;
const HEADERS: [&str; 3] = [
    "#include <avr/io.h>",
    "#include <stdint.h>",
    "#include <takt.h>",
];

/// A function whose timed accesses stand among branches, loops, calls and other work.
pub fn timed(seed: u64, without: &[Feature]) -> Program {
    let mut generator = Generator::new(seed, without);
    let kept = [
        Feature::Division,
        Feature::Shifts,
        Feature::Switch,
        Feature::Calls,
    ];
    (generator.features).retain(|it| kept.contains(it) || *it == Feature::InputIndices);
    let is_slow = generator.has(Feature::Division) && generator.one_in(2);
    generator
        .features
        .retain(|&it| is_slow || it != Feature::Division);
    let mut writer = Writer {
        shortest: match is_slow {
            true => 4000,
            false => generator.pick(&[40, 100, 300, 1000]),
        },
        over: generator.pick(&[2, 3, 7, 100, 9600]),
        is_uneven: seed % 3 == 2,
        callees: Vec::new(),
        generator,
    };
    Program {
        root: writer.program(),
        may_overrun: false,
    }
}

struct Writer {
    generator: Generator,
    /// Whether a few gaps are so short that their work must move into others.
    is_uneven: bool,
    /// No other gap is shorter. Some programs have more work than fits, and must be refused.
    shortest: u32,
    /// The denominator of the fractions.
    over: u32,
    callees: Vec<String>,
}

impl Writer {
    fn program(&mut self) -> Node {
        let mut parts = Vec::from(HEADERS.map(Node::from));
        parts.push("volatile uint8_t io_byte;".into());
        parts.push("volatile uint16_t io_wide;".into());
        let mut globals = Vec::new();
        for (index, length) in [Some(4), None, None].into_iter().enumerate() {
            let (name, ty) = (format!("in_g{index}"), self.small_type());
            let dimension = length.map_or(String::new(), |length| format!("[{length}]"));
            parts.push(format!("{ty} {name}{dimension};").into());
            globals.push(Variable {
                name,
                ty: Type::Integer(ty),
                length,
                is_writable: true,
            });
        }
        for index in 0..2 * u32::from(self.generator.has(Feature::Calls)) {
            let prefixes = [
                "static",
                "TAKT_TIMED static",
                "__attribute__((noinline)) static",
            ];
            let (prefix, name) = (self.generator.pick(&prefixes), format!("callee{index}"));
            parts.push(self.function(prefix, &name, &globals, 4));
            self.callees.push(name);
        }
        let prefix = self
            .generator
            .pick(&["TAKT_TIMED", "TAKT_TIMED", "TAKT_TIMED_UNMASKED"]);
        parts.push(self.function(prefix, "entry", &globals, 16));
        parts.push("int main(void) { return entry(entry(in_g1)); }".into());
        Node::Statement(parts)
    }

    fn small_type(&mut self) -> Integer {
        let types = [
            Integer::BYTE,
            Integer::BYTE,
            Integer::signed(8),
            Integer::unsigned(16),
        ];
        self.generator.pick(&types)
    }

    fn function(&mut self, prefix: &str, name: &str, globals: &[Variable], size: u32) -> Node {
        self.generator.scope = Scope {
            variables: globals.to_vec(),
            statements_left: self.generator.rng.u32(size / 4..=size),
            ..Scope::default()
        };
        let given = (self.generator).add_variable(Type::Integer(Integer::BYTE), None);
        let mut parts = vec![format!("\n{prefix} uint8_t {name}(uint8_t {given}) {{").into()];
        for _ in 0..2 {
            let ty = self.small_type();
            let value = self.generator.integer(ty, 0);
            let name = self.generator.add_variable(Type::Integer(ty), None);
            parts.push(format!("{ty} {name} = {value};").into());
        }
        parts.push(self.access());
        while self.generator.scope.statements_left > 0 {
            parts.push(self.statement(NESTING));
        }
        parts.extend([format!("return {};", self.byte()).into(), "}".into()]);
        Node::Statement(parts)
    }

    fn byte(&mut self) -> String {
        let depth = self.generator.rng.u32(..2);
        self.generator.integer(Integer::BYTE, depth)
    }

    fn place(&mut self) -> String {
        self.generator.place(|variable| variable.is_writable).0
    }

    fn block(&mut self, head: String, depth: u32) -> Vec<Node> {
        let count = self.generator.rng.u32(1..=3);
        let statements = (0..count).map(|_| self.statement(depth));
        [head.into()].into_iter().chain(statements).collect()
    }

    fn statement(&mut self, depth: u32) -> Node {
        let left = &mut self.generator.scope.statements_left;
        *left = left.saturating_sub(1);
        let nested = depth.checked_sub(1).filter(|_| *left > 0);
        match (self.generator.rng.u32(..20), nested) {
            (0..=2, Some(depth)) => self.conditional(depth),
            (3..=5, Some(depth)) => self.timed_loop(depth),
            (6, Some(depth)) if self.generator.has(Feature::Switch) => self.switch(depth),
            (7 | 8, _) => self.jump(),
            (9 | 10, _) if !self.callees.is_empty() => {
                let (callee, argument) = (self.generator.pick(&self.callees), self.byte());
                Node::simple(format!("v1 = {callee}({argument});"))
            }
            (11, _) => {
                let (place, count) = (self.place(), self.generator.rng.u32(2..6));
                let head = format!("for (uint8_t k = 0; k < {count}; k++)");
                Node::simple(format!("{head} {place} ^= {} + k;", self.byte()))
            }
            (12, _) => Node::Statement(vec![
                "while (PINB & 3) {}".into(),
                "takt_start();".into(),
                self.transfer().into(),
            ]),
            (13..=15, _) => {
                let (place, ty) = (self.place(), self.small_type());
                Node::simple(format!("{place} ^= {};", self.generator.integer(ty, 1)))
            }
            _ => self.access(),
        }
    }

    fn conditional(&mut self, depth: u32) -> Node {
        let head = format!("if {} {{", self.generator.condition(0));
        let mut parts = self.block(head, depth);
        if self.generator.rng.bool() {
            parts.extend(self.block("} else {".into(), depth));
        }
        parts.push("}".into());
        Node::Statement(parts)
    }

    fn switch(&mut self, depth: u32) -> Node {
        let mut parts = vec![format!("switch ({} & 7) {{", self.byte()).into()];
        for case in 0..self.generator.rng.u32(2..7) {
            parts.extend([format!("case {case}:;").into(), self.statement(depth)]);
            parts.extend((!self.generator.one_in(4)).then(|| "break;".into()));
        }
        parts.push("}".into());
        Node::Statement(parts)
    }

    /// Each round has a timed access, so the loop needs no bound.
    fn timed_loop(&mut self, depth: u32) -> Node {
        let counter = self.generator.fresh_name("i");
        let count = match self.generator.rng.bool() {
            true => self.generator.rng.u32(1..=8).to_string(),
            false => format!("{} & 7", self.byte()),
        };
        let head = format!("for (uint8_t {counter} = {count}; {counter}; {counter}--) {{");
        let was_in_loop = std::mem::replace(&mut self.generator.scope.can_continue, true);
        let mut parts = self.block(head, depth);
        self.generator.scope.can_continue = was_in_loop;
        parts.splice(1..1, [self.gap().into(), self.transfer().into()]);
        parts.push("}".into());
        Node::Statement(parts)
    }

    fn jump(&mut self) -> Node {
        let jump = match self.generator.scope.can_continue {
            true => self.generator.pick(&["break", "continue", "return v1"]),
            false => "return v1",
        };
        let [a, b] = [0; 2].map(|depth| self.generator.condition(depth));
        Node::simple(format!("if ({a} && {b}) {jump};"))
    }

    fn access(&mut self) -> Node {
        Node::Statement(vec![self.gap().into(), self.transfer().into()])
    }

    fn gap(&mut self) -> String {
        let [a, b] = [(); 2].map(|()| self.generator.rng.u32(self.shortest..2 * self.shortest));
        if self.is_uneven && self.generator.one_in(3) {
            return format!("takt_after({});", 10 + a % 16);
        }
        let over = self.over;
        match self.generator.rng.u32(..10) {
            0 => format!("takt_within({a}, {});", a + self.generator.rng.u32(..20)),
            1 => format!("takt_after({} ? {a} : {b});", self.generator.condition(0)),
            2 => format!("takt_after({a} + ({} & 15));", self.byte()),
            3 => format!("takt_after_ratio({}, {over});", a * over + b % over),
            _ => format!("takt_after({a});"),
        }
    }

    fn transfer(&mut self) -> String {
        let (place, byte, mask) = (self.place(), self.byte(), 1 << self.generator.rng.u32(..6));
        match self.generator.rng.u32(..10) {
            0 => format!("PORTB |= {mask};"),
            1 => format!("PORTB &= ~{mask};"),
            2 => format!("io_byte = {byte};"),
            3 => format!(
                "io_wide = {};",
                self.generator.integer(Integer::unsigned(16), 1)
            ),
            4 => format!("{place} = PINB;"),
            5 => format!("{place} ^= (PINB & {mask}) != 0;"),
            6 => format!(
                "{place} = {};",
                self.generator.pick(&["io_byte", "io_wide"])
            ),
            _ => format!("PORTB = {byte};"),
        }
    }
}
