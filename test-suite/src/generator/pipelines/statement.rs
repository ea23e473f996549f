//! The statements of a loop's body. Any of them may be taken out, or replaced by one that it holds.

use super::{Kernel, Node, POINTERS, Scope, Type, block};

impl Kernel<'_> {
    pub(super) fn statement(&mut self, scope: Scope) -> Node {
        let may_nest = scope.depth < 2;
        Node::simple(match self.rng.u8(..40) {
            0..=5 if may_nest => return self.branch(scope),
            6 | 7 if may_nest && !scope.has_j => return self.inner_loop(scope),
            8 if scope.depth == 0 => return self.many_sums(scope),
            9..=13 => self.reduction(scope),
            14 => self.extreme(scope),
            15..=17 => self.delay_line(scope),
            18..=21 => self.memory_recurrence(scope),
            22..=24 => {
                let (ty, name) = self.pick(&self.variables.clone());
                format!("{name} = {};", self.value(ty, scope))
            }
            25 => self.scatter(scope),
            26..=30 if !self.is_simple => self.jump(scope),
            31..=33 if !self.is_simple => self.effect(scope),
            _ => {
                let (place, ty) = self.place(true, scope);
                format!("{place} = {};", self.value(ty, scope))
            }
        })
    }

    fn nested(&mut self, mut scope: Scope) -> Vec<Node> {
        scope.depth += 1;
        Vec::from_iter((0..self.rng.u8(1..=2)).map(|_| self.statement(scope)))
    }

    fn branch(&mut self, scope: Scope) -> Node {
        if !self.is_simple && self.one_in(5) {
            let head = format!("switch ({} % 5) {{", self.value(Type::WORD, scope));
            let mut cases = Vec::new();
            for case in 0..4 {
                cases.push(format!("case {case}: {{").into());
                cases.extend(self.nested(scope));
                cases.push(self.pick(&["}", "} break;", "} break;"]).into());
            }
            return block(head, cases, "}");
        }
        let head = format!("if {} {{", self.condition(scope));
        let mut body = self.nested(scope);
        if self.rng.bool() {
            body.push("} else {".into());
            body.extend(self.nested(scope));
        }
        block(head, body, "}")
    }

    fn inner_loop(&mut self, mut scope: Scope) -> Node {
        scope.has_j = true;
        let end = match self.is_simple {
            true => self.pick(&["2", "3", "4"]),
            false => self.pick(&["8", "step", "gap", "(int)i % 8"]),
        };
        let head = format!("for (int j = 0; j < {end}; j++) {{");
        block(head, self.nested(scope), "}")
    }

    /// More values at once than many machines have registers.
    fn many_sums(&mut self, scope: Scope) -> Node {
        let sums = (0..self.rng.u8(6..28)).map(|_| Node::simple(self.reduction(scope)));
        block("{", sums.collect(), "}")
    }

    fn reduction(&mut self, scope: Scope) -> String {
        let ty = self.any_type();
        let value = self.value(ty, scope);
        let operator = match ty.is_float() {
            true => self.pick(&["+", "+", "-"]),
            false => self.pick(&["+", "+", "+", "-", "^", "|", "&", "* 3 +"]),
        };
        let (name, promoted) = (self.add_variable(ty), ty.promoted());
        format!("{name} = ({promoted}){name} {operator} {value};")
    }

    /// The least or greatest value, and where it was.
    fn extreme(&mut self, scope: Scope) -> String {
        let ty = self.any_type();
        let (value, order) = (self.value(ty, scope), self.pick(&["<", ">", ">="]));
        let (best, at) = (self.add_variable(ty), self.add_variable(Type::WORD));
        format!("{{ {ty} w = {value}; if (w {order} {best}) {best} = w, {at} = i; }}")
    }

    /// Variables that each take the value of the next. The last takes a new one, or that of the first.
    fn delay_line(&mut self, scope: Scope) -> String {
        let ty = self.any_type();
        let taps = Vec::from_iter((0..self.rng.u8(2..=6)).map(|_| self.add_variable(ty)));
        let newest = match self.one_in(4) {
            true => taps[0].clone(),
            false => self.value(ty, scope),
        };
        let sources = taps[1..].iter().map(String::as_str).chain(["w"]);
        let shifts = (taps.iter().zip(sources)).map(|(tap, next)| format!("{tap} = {next}; "));
        format!("{{ {ty} w = {newest}; {}}}", String::from_iter(shifts))
    }

    fn memory_recurrence(&mut self, scope: Scope) -> String {
        let pointer = self.rng.usize(..POINTERS.len());
        let (name, ty) = (POINTERS[pointer], self.elements[pointer]);
        let (index, sign) = (self.index(scope), self.pick(&["-", "-", "+"]));
        let distance = self.pick(&["0", "1", "1", "2", "3", "4", "5", "gap"]);
        let (promoted, value) = (ty.promoted(), self.value(ty, scope));
        format!("{name}[{index}] = ({promoted}){name}[{index} {sign} {distance}] + {value};")
    }

    /// Stores at places that depend on data: a histogram, or the values that pass a test.
    fn scatter(&mut self, scope: Scope) -> String {
        let ty = self.elements[0];
        if self.rng.bool() {
            let (bin, promoted) = (self.value(Type::WORD, scope), ty.promoted());
            return format!("{{ u32 w = {bin} % 8; a[w] = ({promoted})a[w] + 1; }}");
        }
        let (condition, value) = (self.condition(scope), self.value(ty, scope));
        let count = self.add_variable(Type("u8"));
        format!("if {condition} a[{count}] = {value}, {count}++;")
    }

    fn jump(&mut self, scope: Scope) -> String {
        let rare = self.rare(scope);
        match self.rng.u8(..6) {
            0 => format!("if {} continue;", self.condition(scope)),
            1 => format!("if {rare} return;"),
            2 => format!("if {rare} {{ total += i; goto done; }}"),
            _ => format!("if {rare} break;"),
        }
    }

    /// A call, or something else that must happen in order.
    fn effect(&mut self, scope: Scope) -> String {
        let value = self.value(Type::WORD, scope);
        match self.rng.u8(..6) {
            0 => format!("port = port * 3 + {value};"),
            1 => format!("if {} putchar('a' + {value} % 26);", self.condition(scope)),
            2 => {
                let name = self.add_variable(Type::WORD);
                format!("{name} = mix({name}, {value});")
            }
            3 => {
                let [x, y] = ["f32", "u64"].map(|ty| self.value(Type(ty), scope));
                let name = self.add_variable(Type("f64"));
                format!("{name} = blend({x}, {y}, {name});")
            }
            4 => format!("if {} tally({value});", self.rare(scope)),
            _ => format!("tally({value});"),
        }
    }
}
