//! Expressions. They have no side effects, and each can be an operand anywhere.

use super::{Kernel, MOST_TRIPS, POINTERS, Scope, Type};

impl Kernel<'_> {
    /// From -5 to 255.
    pub(super) fn index(&mut self, scope: Scope) -> String {
        let small = self.rng.u8(1..=5);
        match self.rng.u8(..24) {
            0..=11 if scope.has_j => self.pick(&["j", "(int)i + j", "(int)i + 7 - j"]).into(),
            0..=2 => format!("(int)i + {small}"),
            3 | 4 => format!("(int)i - {small}"),
            5 => "(int)i + gap".into(),
            6 | 7 => format!("{} * (int)i + {}", self.rng.u8(2..=3), small - 1),
            8 => "step * (int)i".into(),
            9 => format!("{} * (MOST - (int)i)", self.rng.u8(1..=3)),
            10 => self.pick(&["text[i]", "(int)i / 2", "(int)i % 4"]).into(),
            11 => self.pick(&["0", "3", "gap"]).into(),
            _ => "(int)i".into(),
        }
    }

    /// An element. Most writes go through one pointer, and most reads through the others.
    pub(super) fn place(&mut self, is_written: bool, scope: Scope) -> (String, Type) {
        let pointer = self.pick(match is_written {
            true => &[0, 0, 0, 0, 1, 2],
            false => &[0, 1, 1, 1, 2, 2],
        });
        let name = POINTERS[pointer];
        let place = match scope.has_walkers && !self.one_in(5) {
            true => format!("p{name}[{}]", self.pick(&[0, 0, 0, 1, -1, 2])),
            false => format!("{name}[{}]", self.index(scope)),
        };
        (place, self.elements[pointer])
    }

    /// It has the promoted type.
    pub(super) fn value(&mut self, ty: Type, scope: Scope) -> String {
        let depth = self.pick(&[0, 1, 1, 1, 2, 2, 3]);
        self.value_of_depth(ty.promoted(), depth, scope)
    }

    fn value_of_depth(&mut self, ty: Type, depth: u32, scope: Scope) -> String {
        if depth == 0 {
            return self.leaf(ty, scope);
        }
        let x = self.value_of_depth(ty, depth - 1, scope);
        let other_depth = self.rng.u32(..depth);
        let y = self.value_of_depth(ty, other_depth, scope);
        let operation = match self.rng.u8(..12) {
            0 => format!("{} ? {x} : {y}", self.condition(scope)),
            _ if ty.is_float() => self.float_operation(ty, &x, &y),
            _ => self.integer_operation(ty, &x, &y),
        };
        format!("({ty})({operation})")
    }

    fn integer_operation(&mut self, ty: Type, x: &str, y: &str) -> String {
        let bits = if ty == Type::WORD { 32 } else { 64 };
        let (shift, direction) = (self.rng.u8(1..bits), self.pick(&["<<", ">>"]));
        match self.rng.u8(..24) {
            0 | 1 => format!("{x} {direction} {shift}"),
            2 => format!("(i{bits}){x} >> {shift}"),
            3 => format!("{x} {direction} {y} % {bits}"),
            4 => format!("{x} << {shift} | {y} >> {}", bits - shift),
            5 => format!("(i16){x} * (i16){y}"),
            6 => format!("(i64)(i32){x} * (i32){y} >> {}", self.rng.u8(15..=32)),
            7 => format!("({}){x}", self.pick(&["i8", "u8", "i16", "u16", "i32"])),
            8 => format!("clamp({x}, -128, {})", self.pick(&[127, 255, 32767])),
            9 => format!("{x} {} {}", self.pick(&["/", "%"]), self.rng.u8(3..100)),
            10 => format!("(u8){y} ? (i32){x} / (u8){y} : 1"),
            11 => format!("(i{bits}){x} < (i{bits}){y}"),
            _ => format!(
                "{x} {} {y}",
                self.pick(&["+", "+", "+", "-", "*", "*", "^", "&", "|"])
            ),
        }
    }

    fn float_operation(&mut self, ty: Type, x: &str, y: &str) -> String {
        match self.rng.u8(..16) {
            0 => format!("{x} / {y}"),
            1 => format!("-{x}"),
            2 => format!("__builtin_fabs({x})"),
            3 => format!("{x} < {y} ? {x} : {y}"),
            4 => format!("{x} * ({ty})0.3 + {y}"),
            _ => format!("{x} {} {y}", self.pick(&["+", "-", "*"])),
        }
    }

    fn leaf(&mut self, ty: Type, scope: Scope) -> String {
        let (leaf, own) = match self.rng.u8(..20) {
            0 => ("i".into(), Type::WORD),
            1 => (self.rng.u16(..).to_string(), Type("u16")),
            2 if self.one_in(3) => ("(maybe[i] ? *maybe[i] : 5)".into(), Type::WORD),
            2..=7 => {
                let (own, name) = self.pick(&self.variables.clone());
                (name, own)
            }
            _ => self.place(false, scope),
        };
        match (own.is_float(), ty.is_float()) {
            (true, false) => format!("({ty})whole({leaf} * 100)"),
            (false, true) if !self.one_in(4) => format!("({ty})(i8){leaf}"),
            _ => format!("({ty}){leaf}"),
        }
    }

    /// In parentheses.
    pub(super) fn condition(&mut self, scope: Scope) -> String {
        let ty = self.any_type().promoted();
        match self.rng.u8(..10) {
            0 => {
                let operator = self.pick(&["&&", "||"]);
                let [x, y] = [(); 2].map(|()| self.condition(scope));
                format!("({x} {operator} {y})")
            }
            1 => format!("({})", self.pick(&["i & 1", "i < 5", "i > gap", "gap & 1"])),
            2..=4 => format!(
                "({} & {})",
                self.leaf(Type::WORD, scope),
                1 << self.rng.u8(..8)
            ),
            _ => {
                let [x, y] = [(); 2].map(|()| self.leaf(ty, scope));
                format!("({x} {} {y})", self.pick(&["<", ">", "<=", ">=", "!="]))
            }
        }
    }

    /// It holds about once in a call. In parentheses.
    pub(super) fn rare(&mut self, scope: Scope) -> String {
        match self.one_in(4) {
            true => format!("(i == {})", self.rng.u32(..MOST_TRIPS)),
            false => format!("({} % 32 == 9)", self.leaf(Type::WORD, scope)),
        }
    }
}
