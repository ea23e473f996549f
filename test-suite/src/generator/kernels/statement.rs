//! The statements of a loop's body. Any of them may be taken out, or replaced by one that it holds.

use super::{ARGUMENTS, Kernel, Node, POINTERS, Scope, block};

const INTEGERS: [&str; 8] = ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"];

impl Kernel<'_> {
    pub(super) fn statements(&mut self, count: u32, scope: Scope) -> Vec<Node> {
        Vec::from_iter((0..count).map(|_| self.statement(scope)))
    }

    fn statement(&mut self, scope: Scope) -> Node {
        let may_nest = scope.depth < 3;
        let may_carry = scope.is_kernel;
        Node::simple(match self.rng.u8(..40) {
            0..=3 if may_nest => return self.branch(scope),
            4..=8 if may_nest && scope.loops < 2 => return self.inner_loop(scope),
            9..=11 if scope.loops == 0 => return self.scratch(scope),
            12..=16 => self.update(scope),
            17..=20 if may_carry => self.reduction(scope),
            21..=23 if may_carry => self.recurrence(scope),
            24..=26 => self.library_call(scope),
            27..=29 => self.function_call(scope),
            30 | 31 if may_carry => self.jump(scope),
            32 => self.effect(scope),
            33 | 34 => format!("{} ^= {};", self.pick(&["t", "u"]), self.integer(scope)),
            _ => self.store(scope),
        })
    }

    /// Ends a body, so that what it has computed in `t` counts.
    pub(super) fn sink(&mut self, scope: Scope) -> Node {
        let (place, element) = self.place(true, scope);
        Node::simple(match self.rng.u8(..3) {
            0 => format!("{} += t ^ u;", self.carry("u64")),
            _ if element.is_float() => format!("{place} = (i16)scramble(t ^ u);"),
            _ => format!("{place} = scramble(t ^ u);"),
        })
    }

    /// An iteration that runs too early faults, divides by zero or never ends.
    pub(super) fn trap_for_early_reader(&mut self) -> Node {
        let repair = "if (!divisors[i + 1]) divisors[i + 1] = 1 + t % 5;";
        let (usage, repair) = match self.rng.u8(..3) {
            0 => (
                "t += *links[i];",
                "if (!links[i + 1]) links[i + 1] = &cells[t % MOST];",
            ),
            1 => ("t /= divisors[i];", repair),
            _ => (
                "for (u32 j = 0; j < 9; j += divisors[i]) t = scramble(t);",
                repair,
            ),
        };
        Node::Statement(vec![usage.into(), repair.into()])
    }

    fn nested(&mut self, mut scope: Scope) -> Vec<Node> {
        scope.depth += 1;
        let count = self.rng.u32(1..=2);
        self.statements(count, scope)
    }

    fn branch(&mut self, scope: Scope) -> Node {
        if self.one_in(5) {
            let cases = (0..3).map(|case| {
                let tail = self.pick(&["}", "} break;"]);
                let body = [vec![format!("case {case}: {{").into()], self.nested(scope)];
                [body.concat(), vec![tail.into()]].concat()
            });
            let cases = Vec::from_iter(cases.flatten());
            return block("switch (t % 5) {", cases, "}");
        }
        let (head, mut body) = (
            format!("if ({}) {{", self.condition(scope)),
            self.nested(scope),
        );
        if self.one_in(2) {
            body.push("} else {".into());
            body.extend(self.nested(scope));
        }
        block(head, body, "}")
    }

    fn inner_loop(&mut self, mut scope: Scope) -> Node {
        scope.loops += 1;
        let j = format!("j{}", scope.loops);
        let ends = [
            "width",
            "width",
            "8",
            "3",
            "i % 32",
            "index[i] % 20",
            "i / 16",
        ];
        let end = self.pick(&ends);
        let head = match self.rng.u8(..6) {
            0 => format!("for (int {j} = (int)({end}) - 1; {j} >= 0; {j}--) {{"),
            1 => format!("for (int {j} = 0; {j} < 32 && scramble(u + {j}) % 7; {j}++) {{"),
            2 if scope.loops > 1 => format!("for (int {j} = 0; {j} < j1; {j}++) {{"),
            _ => format!("for (int {j} = 0; {j} < {end}; {j}++) {{"),
        };
        block(head, self.nested(scope), "}")
    }

    /// Fills a buffer and reads it. One that outlives the iteration may keep an old element.
    fn scratch(&mut self, scope: Scope) -> Node {
        let length = self.pick(&["width", "16", "(i % 31 + 1)"]);
        let (declaration, buffer) = match self.rng.u8(..6) {
            0 => (format!("u32 local[{length}];"), "local"),
            1 => ("u32 local[32];".into(), "local"),
            2 => (String::new(), "global_scratch"),
            3 if scope.is_kernel => (String::new(), "table"),
            _ => (String::new(), "scratch"),
        };
        let value = self.integer(Scope { loops: 1, ..scope });
        let each = format!("for (int j1 = 0; j1 < {length}; j1++)");
        let fill = match self.rng.u8(..4) {
            0 => format!("memset({buffer}, (u8)t, 4 * {length});"),
            1 => format!("memmove({buffer}, b + i, 4 * {length});"),
            _ => format!("{each} {buffer}[j1] = {value};"),
        };
        let mut body = Vec::from_iter((!declaration.is_empty()).then(|| declaration.into()));
        body.push(match buffer != "local" && self.one_in(4) {
            true => format!("if (!({})) {fill}", self.rare()).into(),
            false => fill.into(),
        });
        body.push(format!("{each} {buffer}[(t + j1 * j1) % {length}] += j1 ^ u;").into());
        body.push(format!("{each} t = t * 3 + {buffer}[j1];").into());
        block("{", body, "}")
    }

    fn store(&mut self, scope: Scope) -> String {
        if scope.has_node && self.one_in(2) {
            return match self.one_in(4) {
                true => format!(
                    "if ({} && node->next) node->next = node->next->next;",
                    self.rare()
                ),
                false => format!("node->value = {};", self.integer(scope)),
            };
        }
        let (place, element) = self.place(true, scope);
        format!("{place} = {};", self.value_for(element, scope))
    }

    /// A reduction in memory.
    fn update(&mut self, scope: Scope) -> String {
        let (mut place, element) = self.place(true, scope);
        if element.is_float() {
            return format!("{place} = tame({place}) + {};", self.float(scope));
        }
        let mut ty = element.name();
        match self.rng.u8(..8) {
            0 => (place, ty) = ("global_total".into(), "u64".into()),
            1 if scope.is_kernel => (place, ty) = ("table[t % 64]".into(), "u32".into()),
            2 | 3 => place = format!("a[scramble(t) % {}]", self.pick(&[8, 256])),
            _ => {}
        }
        if place.starts_with("a[") && self.elements[0].is_float() {
            return format!("{place} = tame({place}) + 1;");
        }
        self.combine(&place, &ty, scope)
    }

    fn combine(&mut self, place: &str, ty: &str, scope: Scope) -> String {
        let (value, order) = (self.integer(scope), self.pick(&["<", ">"]));
        match self.rng.u8(..8) {
            0 => format!("{{ {ty} w = {value}; if (w {order} {place}) {place} = w; }}"),
            1 => format!("{{ {ty} w = {value}; {place} = w {order} {place} ? w : {place}; }}"),
            2 => format!("{place} += (u64)1;"),
            _ => {
                let operator = self.pick(&["+", "+", "+", "-", "^", "^", "|", "&", "*"]);
                format!("{place} {operator}= {value};")
            }
        }
    }

    /// A reduction in a variable. Now and then it is one that another statement also changes.
    fn reduction(&mut self, scope: Scope) -> String {
        let ty = self.pick(&INTEGERS);
        match self.rng.u8(..10) {
            0 | 1 => {
                let ty = self.pick(&["f32", "f64"]);
                format!("{} += {};", self.carry(ty), self.float(scope))
            }
            2 => {
                let (ty, value) = match self.one_in(2) {
                    true => (ty, self.integer(scope)),
                    false => ("f64", self.float(scope)),
                };
                let (best, at) = (self.carry(ty), self.carry("int"));
                let order = self.pick(&["<", ">", ">="]);
                format!("{{ {ty} w = {value}; if (w {order} {best}) {best} = w, {at} = i; }}")
            }
            3 => format!("if ({}) {} = t;", self.condition(scope), self.carry(ty)),
            4 => self.combine("result", "u64", scope),
            _ => {
                let name = self.carry(ty);
                self.combine(&name, ty, scope)
            }
        }
    }

    /// A variable whose value an iteration needs from the one before.
    fn recurrence(&mut self, scope: Scope) -> String {
        let (value, condition) = (self.integer(scope), self.condition(scope));
        let ty = self.pick(&["u64", "u32", "u16"]);
        let v = self.carry(ty);
        match self.rng.u8(..8) {
            0 | 1 => format!("{v} = {v} * 31u + {value};"),
            2 => format!("{v} = {v} * 1664525u + 12345; t ^= {v} >> 5;"),
            3 => format!("u += {v}; {v} = {value};"),
            4 => format!("if ({condition}) {v}++; t += {v};"),
            5 => format!("if ({}) {v} = t; u ^= {v};", self.rare()),
            // Outside inner loops, this runs at most three times for each `i`.
            _ if scope.loops == 0 => {
                let pointer = self.pointer(true);
                let value = self.value_for(self.elements[pointer], scope);
                format!("if ({condition}) {}[{v}++] = {value};", POINTERS[pointer])
            }
            _ => format!("{v} += {value}; t ^= {v};"),
        }
    }

    fn library_call(&mut self, scope: Scope) -> String {
        let [to, from] = [true, false].map(|is_written| self.place(is_written, scope).0);
        let fixed = self.rng.u8(1..=40).to_string();
        let bytes = self.pick(&["sizeof *a", "sizeof *a", "width", "t % 41", &fixed]);
        match self.rng.u8(..7) {
            0 => format!("memset(&{to}, (u8)t, {bytes});"),
            1 | 2 => format!("memmove(&{to}, &{from}, {bytes});"),
            3 => format!("{{ u8 w[40]; memcpy(w, &{from}, {bytes}); memcpy(&{to}, w, {bytes}); }}"),
            4 => format!("t += sign(memcmp(&{to}, &{from}, {bytes}));"),
            5 => format!("t += memchr(&{from}, (u8)u, {bytes}) != NULL;"),
            _ => format!("t += strlen((const char *)&{from});"),
        }
    }

    fn function_call(&mut self, scope: Scope) -> String {
        let value = self.integer(scope);
        match self.rng.u8(..8) {
            0 => format!("t += rotate((struct triple){{t, u, {value}}}).z;"),
            1 if scope.is_kernel => format!("accumulate(&{}, {value});", self.carry("u64")),
            2 => format!("t = actions[{} ? 2 : u % 2]({value});", self.rare()),
            3.. if scope.is_kernel && scope.loops < 2 => {
                format!("t += {}({ARGUMENTS}, i, {value}, u % 3);", self.callee())
            }
            _ => format!("accumulate(&u, {value});"),
        }
    }

    fn jump(&mut self, scope: Scope) -> String {
        let rare = self.rare();
        match self.rng.u8(..6) {
            0 => format!("if ({}) continue;", self.condition(scope)),
            1 => format!("if ({rare}) return t;"),
            2 => format!("if ({rare}) {{ result += t; goto done; }}"),
            3 => format!("if ({rare}) limit -= limit / 4;"),
            _ => format!("if ({rare}) break;"),
        }
    }

    /// Something that must happen in order.
    fn effect(&mut self, scope: Scope) -> String {
        let (rare, value) = (self.rare(), self.integer(scope));
        let effect = match self.rng.u8(..5) {
            0 => "port = port * 3 + t;".into(),
            1 => "t += __atomic_fetch_add(&global_total, u, __ATOMIC_RELAXED);".into(),
            2 => "{ u64 *w = calloc(1, 8); accumulate(w, t); u ^= *w; free(w); }".into(),
            _ => format!("printf(\"%d %lx\\n\", (int)i, {value});"),
        };
        format!("if ({rare}) {effect}")
    }
}
