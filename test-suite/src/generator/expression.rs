//! Expressions without side effects. Each is a C unary expression whose value is in the range of
//! the type asked for, so it can be an operand anywhere.

use super::types::{Integer, Type};
use super::{Feature, Generator, POINTEE_LENGTH, Variable};

const COMPARISONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];

impl Generator {
    pub(super) fn value(&mut self, ty: Type, depth: u32) -> String {
        match ty {
            Type::Integer(ty) => self.integer(ty, depth),
            Type::Float => self.float(depth),
        }
    }

    pub(super) fn integer(&mut self, ty: Integer, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.integer_leaf(ty);
        };
        let wrapping = ty.wrapping();
        let inner = match self.rng.u32(..20) {
            0..=6 => {
                let operator = self.pick(&["+", "+", "-", "-", "*", "&", "|", "^"]);
                let (a, b) = (self.integer(ty, depth), self.operand(ty, depth));
                format!("({wrapping}){a} {operator} {b}")
            }
            7 => {
                let condition = self.condition(depth);
                let (a, b) = (self.operand(ty, depth), self.operand(ty, depth));
                format!("{condition} ? {a} : {b}")
            }
            8 => self.condition(depth),
            9 => {
                let other = self.integer_type();
                self.integer(other, depth)
            }
            10 | 11 => self.shift(ty, depth),
            12 | 13 if self.has(Feature::Division) => self.division(ty, depth),
            14 if self.has(Feature::Shifts) => self.bit_count(),
            15 if self.has(Feature::Float) => {
                let (x, limit) = (self.float_leaf(), ty.max().min(1 << 31) / 2);
                let low = if ty.is_signed { -(limit as i64) } else { 0 };
                format!("{x} > {low}.0f && {x} < {limit}.0f ? ({ty}){x} : 1")
            }
            16 => self.idiom(ty),
            17 => self.guarded_load(),
            _ => return self.integer_leaf(ty),
        };
        format!("({ty})({inner})")
    }

    /// As `integer`, but often a constant.
    fn operand(&mut self, ty: Integer, depth: u32) -> String {
        match self.one_in(3) {
            true => self.constant(ty),
            false => self.integer(ty, depth),
        }
    }

    pub(super) fn constant(&mut self, ty: Integer) -> String {
        let all = Integer::unsigned(ty.bits).max();
        let value = match self.rng.u32(..6) {
            0 => self.rng.u64(..=all),
            1 => 1 << self.rng.u32(..ty.bits),
            2 => all >> self.rng.u32(..ty.bits),
            _ => self.rng.u64(..10),
        };
        match value {
            0..128 => format!("({ty}){value}"),
            _ => format!("({ty}){value:#x}u"),
        }
    }

    fn integer_leaf(&mut self, ty: Integer) -> String {
        let place = match self.rng.choice(&self.scope.counters).cloned() {
            Some(counter) if self.one_in(5) => counter.name,
            _ => self.place(|variable| variable.ty != Type::Float).0,
        };
        format!("({ty}){place}")
    }

    /// A valid lvalue and its type. Some variable in scope must be acceptable.
    pub(super) fn place(&mut self, accept: impl Fn(&Variable) -> bool) -> (String, Type) {
        let through_pointer = self.rng.choice(&self.scope.pointers).map(|name| Variable {
            name: name.clone(),
            ty: Type::Integer(self.pointee),
            length: Some(POINTEE_LENGTH),
            is_writable: true,
        });
        let variable = through_pointer
            .filter(|variable| accept(variable) && self.one_in(5))
            .or_else(|| self.variable(&accept))
            .expect("the globals include one of each kind");
        match variable.length {
            Some(length) => {
                let index = self.index(length);
                (format!("{}[{index}]", variable.name), variable.ty)
            }
            None => (variable.name, variable.ty),
        }
    }

    pub(super) fn index(&mut self, length: u32) -> String {
        match self.rng.choice(&self.scope.counters).cloned() {
            Some(counter) if counter.limit <= length && !self.one_in(3) => counter.name,
            _ if !self.has(Feature::InputIndices) || self.one_in(3) => {
                self.rng.u32(..length).to_string()
            }
            _ => format!("{} & {}", self.scalar(), length - 1),
        }
    }

    fn scalar(&mut self) -> String {
        self.place(|v| v.length.is_none() && v.ty != Type::Float).0
    }

    /// A test, and an lvalue that is valid only if the test holds.
    pub(super) fn guarded_place(&mut self, must_be_writable: bool) -> (String, String) {
        if let Some(pointer) = self.rng.choice(&self.scope.optional_pointers).cloned()
            && self.rng.bool()
        {
            let index = self.index(POINTEE_LENGTH);
            return (pointer.clone(), format!("{pointer}[{index}]"));
        }
        let is_fit = |v: &Variable| v.ty != Type::Float && (v.is_writable || !must_be_writable);
        let array = self.variable(|v| v.length.is_some() && is_fit(v));
        let Some(Variable {
            name,
            length: Some(length),
            ..
        }) = array
        else {
            unreachable!("the globals include a writable array of integers");
        };
        let index = format!("(unsigned){}", self.scalar());
        let test = format!("{index} < {length}");
        match self.has(Feature::InputIndices) {
            true => (test, format!("{name}[{index}]")),
            false => (test, format!("{name}[{}]", self.index(length))),
        }
    }

    fn guarded_load(&mut self) -> String {
        let (test, place) = self.guarded_place(false);
        format!("{test} ? {place} : 3")
    }

    fn shift(&mut self, ty: Integer, depth: u32) -> String {
        let (value, bits) = (self.integer(ty, depth), ty.bits);
        let shifted = match self.rng.bool() {
            true => format!("({}){value} <<", ty.wrapping()),
            false => format!("{value} >>"),
        };
        if !self.has(Feature::Shifts) || self.one_in(4) {
            return format!("{shifted} {}", self.rng.u32(1..bits));
        }
        let amount = self.integer_leaf(Integer::BYTE);
        match self.rng.bool() {
            true => format!("{shifted} ({amount} & {})", bits - 1),
            false => format!("{amount} < {bits} ? {shifted} {amount} : 0"),
        }
    }

    fn division(&mut self, ty: Integer, depth: u32) -> String {
        let (dividend, operator) = (self.integer(ty, depth), self.pick(&["/", "%"]));
        if self.one_in(3) {
            return format!("{dividend} {operator} {}", self.rng.u32(2..120));
        }
        let divisor = self.integer_leaf(ty);
        let test = match ty.is_signed {
            true => format!("{divisor} && {divisor} != -1"),
            false => divisor.clone(),
        };
        format!("{test} ? {dividend} {operator} {divisor} : 7")
    }

    fn bit_count(&mut self) -> String {
        let ty = Integer::unsigned(self.integer_type().bits);
        let x = self.integer_leaf(ty);
        let count = self.pick(&["clz", "ctz", "popcount"]);
        format!("{x} ? __builtin_{count}g({x}) : 9")
    }

    /// Forms that LLVM recognises and replaces with an intrinsic or a wider operation.
    fn idiom(&mut self, ty: Integer) -> String {
        let (a, b) = (self.integer_leaf(ty), self.integer_leaf(ty));
        let (wrapping, max) = (ty.wrapping(), ty.max());
        match self.rng.u32(..7) {
            0 => format!("{a} < {b} ? {a} : {b}"),
            1 => format!("{a} > {b} ? ({wrapping}){a} - {b} : 0"),
            2 => format!("{a} < 0 ? -({wrapping}){a} : {a}"),
            3 => format!("{a} < ({ty}){max}u ? {a} + 1 : {a}"),
            4 => format!("({a} > {b}) - ({a} < {b})"),
            5 if ty.bits <= 16 || (ty.bits == 32 && self.has(Feature::Wide)) => {
                let bits = 2 * ty.bits;
                format!("({}){a} * {b} >> {}", Integer { bits, ..ty }, ty.bits)
            }
            _ => {
                let left = self.rng.u32(1..ty.bits);
                let a = format!("({wrapping})({}){a}", Integer::unsigned(ty.bits));
                format!("{a} << {left} | {a} >> {}", ty.bits - left)
            }
        }
    }

    fn float(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.float_leaf();
        };
        match self.rng.u32(..8) {
            0..=3 => {
                let operator = self.pick(&["+", "-", "*", "/"]);
                format!("({} {operator} {})", self.float(depth), self.float(depth))
            }
            4 => {
                let ty = self.pick(&Integer::NARROW);
                format!("(float){}", self.integer(ty, depth))
            }
            5 => {
                let (condition, a) = (self.condition(depth), self.float(depth));
                format!("({condition} ? -{a} : {})", self.float(depth))
            }
            6 => format!("{:?}f", self.rng.u8(..) as f32 / 10.0),
            _ => self.float_leaf(),
        }
    }

    fn float_leaf(&mut self) -> String {
        self.place(|variable| variable.ty == Type::Float).0
    }

    /// In parentheses.
    pub(super) fn condition(&mut self, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match self.rng.u32(..10) {
            0..=2 if depth > 0 => {
                let operator = self.pick(&["&&", "||", "&& !"]);
                let (a, b) = (self.condition(inner), self.condition(inner));
                format!("({a} {operator} {b})")
            }
            3 | 4 => format!("({} & {})", self.scalar(), 1 << self.rng.u32(..8)),
            _ => {
                let (ty, comparison) = (self.any_type(), self.pick(&COMPARISONS));
                let a = self.value(ty, inner);
                let b = match ty {
                    Type::Integer(ty) => self.operand(ty, 0),
                    Type::Float => self.float(inner),
                };
                format!("({a} {comparison} {b})")
            }
        }
    }

    /// Points to at least `POINTEE_LENGTH` writable elements.
    pub(super) fn pointer(&mut self) -> String {
        if let Some(pointer) = self.rng.choice(&self.scope.pointers).cloned()
            && self.one_in(3)
        {
            return pointer;
        }
        let pointee = Type::Integer(self.pointee);
        let array = self.variable(|v| v.is_writable && v.ty == pointee && v.length.is_some());
        let array = array.expect("the globals include an array of the pointee");
        match array.length {
            Some(length) if length > POINTEE_LENGTH => {
                format!("({} + ({}))", array.name, self.index(POINTEE_LENGTH))
            }
            _ => array.name,
        }
    }
}
