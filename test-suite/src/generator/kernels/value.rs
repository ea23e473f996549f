//! Expressions. They have no side effects, so their order of evaluation does not matter.

use super::{Element, Kernel, Node, POINTERS, Scope};

impl Kernel<'_> {
    /// Declares `t` and `u`, which statements compute with.
    pub(super) fn temporaries(&mut self, scope: Scope) -> Vec<Node> {
        let mut lines = vec!["u64 t = i, u = width;".into()];
        for name in ["t", "u"] {
            lines.push(Node::simple(format!("{name} += {};", self.load(scope))));
        }
        if self.one_in(3) {
            lines.push(Node::simple(format!(
                "t = churn(t, {});",
                self.rng.u8(1..60)
            )));
        }
        lines
    }

    /// From -8 to `8 * MOST + 40`.
    fn index(&mut self, scope: Scope) -> String {
        let (home, small) = (self.home.clone(), self.rng.u8(1..=8));
        if scope.loops > 0 && !self.one_in(4) {
            let j = self.counter(scope);
            return match self.rng.u8(..8) {
                0 | 1 => j,
                2 => format!("i + 31 - {j}"),
                3 => format!("index[(i + {j}) % MOST]"),
                _ => format!("{home} + {j}"),
            };
        }
        match self.rng.u8(..30) {
            0 => format!("{home} + {small}"),
            1 => format!("(long)({home}) - {small}"),
            2 => format!("{small} * i"),
            3 => "n - 1 - i".into(),
            4 => "index[index[i]]".into(),
            5 => "index[i]".into(),
            6 => format!("t % {}", self.pick(&[16, 251, 4096])),
            7 => format!("i / {small}"),
            8 => small.to_string(),
            _ => home,
        }
    }

    fn counter(&mut self, scope: Scope) -> String {
        format!("j{}", self.rng.u32(1..=scope.loops))
    }

    /// An element. Most writes go through one pointer, and most reads through the others.
    pub(super) fn place(&mut self, is_written: bool, scope: Scope) -> (String, Element) {
        let pointer = self.pointer(is_written);
        let place = format!("{}[{}]", POINTERS[pointer], self.index(scope));
        (place, self.elements[pointer])
    }

    pub(super) fn pointer(&mut self, is_written: bool) -> usize {
        self.pick(match is_written {
            true => &[0, 0, 0, 0, 0, 0, 1, 2],
            false => &[0, 1, 1, 1, 1, 2, 2, 2],
        })
    }

    fn load(&mut self, scope: Scope) -> String {
        match self.place(false, scope) {
            (place, element) if element.is_float() => format!("bits(tame({place}))"),
            (place, _) => format!("(u64){place}"),
        }
    }

    /// A `u64`.
    pub(super) fn integer(&mut self, scope: Scope) -> String {
        let depth = self.rng.u32(..=2);
        self.integer_of_depth(depth, scope)
    }

    fn integer_of_depth(&mut self, depth: u32, scope: Scope) -> String {
        if depth == 0 {
            return match self.rng.u8(..12) {
                0 => "(u64)i".into(),
                1 if scope.loops > 0 => format!("(u64){}", self.counter(scope)),
                2 if scope.has_node => "(u64)node->value".into(),
                3..=5 => "t".into(),
                6 => "u".into(),
                _ => self.load(scope),
            };
        }
        let [x, y] = [(); 2].map(|()| self.integer_of_depth(depth - 1, scope));
        match self.rng.u8(..12) {
            0 => format!("scramble({x})"),
            1 => format!("({x} >> {y} % 24)"),
            2 => format!("({x} / ({y} % 999 + 1))"),
            3 => format!("(u64)((u32){x} * (u32){y})"),
            4 => format!(
                "(u64)({}){x}",
                self.pick(&["i8", "u8", "i16", "u32", "i32"])
            ),
            5 => format!("({x} & 4 ? {y} : u)"),
            _ => format!("({x} {} {y})", self.pick(&["+", "-", "^", "*"])),
        }
    }

    /// A finite `float` or `double`.
    pub(super) fn float(&mut self, scope: Scope) -> String {
        let [x, y] = [(); 2].map(|()| match self.place(false, scope) {
            (place, element) if element.is_float() => format!("tame({place})"),
            _ => format!("((i16){} / 7.0f)", self.integer(scope)),
        });
        match self.rng.u8(..10) {
            0 => format!("({x} * {y} + 0.1f)"),
            1 => format!("({x} / (fabs({y}) + 1))"),
            2 => format!("sqrt(fabs({x}))"),
            3 => format!("sin({x})"),
            // A few of these set `errno`, and all in the same way.
            4 => format!("tame({}({x} + 4500))", self.pick(&["sqrt", "log"])),
            5 | 6 => format!("({x} - {y})"),
            _ => x,
        }
    }

    pub(super) fn value_for(&mut self, element: Element, scope: Scope) -> String {
        match element.is_float() {
            true => self.float(scope),
            false => self.integer(scope),
        }
    }

    pub(super) fn condition(&mut self, scope: Scope) -> String {
        let one_in = self.pick(&[2, 3, 10, 90]);
        format!("{} % {one_in} == 1", self.integer(scope))
    }

    /// It holds about once in a call.
    pub(super) fn rare(&mut self) -> String {
        match self.one_in(3) {
            true => format!("i == {}", self.rng.u32(..super::MOST_TRIPS)),
            false => "scramble(t + i) % 307 == 0".into(),
        }
    }
}
