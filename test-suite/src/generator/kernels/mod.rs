//! Programs of random loops over memory that aliases at random, for speculation.
//!
//! Each *kernel* is a function with one loop over `i` below `n`, and three pointers. `main` calls it
//! with them apart, equal and overlapping, and prints hashes of all memory after each call.
//!
//! Nothing is undefined: arithmetic is unsigned, every index stays in its pointer's reach, floats are
//! tamed when they are loaded, and pointers overlap only where their types allow it.

mod statement;
mod value;

use super::Node;
use super::tree::block;
use fastrand::Rng;

pub const KERNELS: usize = 6;
const SUPPORT: &str = include_str!("../../../support/kernels.h");
/// `MOST` of the support code.
const MOST_TRIPS: u32 = 512;
const POINTERS: [&str; 3] = ["a", "b", "c"];
const ARGUMENTS: &str = "n, width, index, a, b, c, scratch";

#[derive(Clone, Copy)]
struct Element {
    /// `u`, `i` or `f`.
    kind: char,
    bits: u32,
    /// Whether it has no alignment and may overlay any type.
    is_loose: bool,
}

impl Element {
    fn random(rng: &mut Rng) -> Self {
        let kind = ['u', 'u', 'u', 'i', 'f'][rng.usize(..5)];
        Element {
            kind,
            bits: 8 << rng.u32(if kind == 'f' { 2..4 } else { 0..4 }),
            is_loose: rng.u8(..3) == 0,
        }
    }

    fn is_float(self) -> bool {
        self.kind == 'f'
    }

    fn name(self) -> String {
        format!("{}{}", self.kind, self.bits)
    }

    fn arena(self) -> String {
        let prefix = if self.is_float() { "f" } else { "" };
        format!("arena_{prefix}{}", self.bits)
    }

    fn may_point_into(self, arena: &str) -> bool {
        self.is_loose || self.name() == "u8" || self.arena() == arena
    }
}

/// What a statement may rely on.
#[derive(Clone, Copy, Default)]
struct Scope {
    /// In the kernel, whose variables outlive an iteration. Otherwise in a function that it calls.
    is_kernel: bool,
    has_node: bool,
    /// The inner loops around it. Their counters are `j1`, `j2` and so on, from 0 to 31.
    loops: u32,
    depth: u32,
}

struct Kernel<'a> {
    rng: &'a mut Rng,
    name: String,
    elements: [Element; 3],
    /// The index of most accesses, so that many iterations are independent.
    home: String,
    /// Types and names of the variables that iterations hand on.
    carried: Vec<(String, String)>,
    callees: Vec<Node>,
}

pub fn kernels(seed: u64) -> Node {
    let mut rng = Rng::with_seed(seed);
    let (mut declarations, mut calls, mut definitions) = (Vec::new(), Vec::new(), Vec::new());
    for number in 0..KERNELS {
        let mut kernel = Kernel::new(&mut rng, number);
        let is_restricted = kernel.one_in(10);
        let head = kernel.head(is_restricted);
        let definition = block(format!("{head} {{"), kernel.body(), "}");
        let own_calls = (0..5).map(|call| kernel.call(call > 1 && !is_restricted));
        calls.push(Node::Statement(own_calls.collect()));
        declarations.push(format!("{head};").into());
        kernel.callees.push(definition);
        definitions.push(Node::Statement(kernel.callees));
    }
    // With `main` first, reduction takes a kernel's calls away and then the whole kernel.
    let main = [vec!["int main(void) {".into()], calls, vec!["}".into()]].concat();
    Node::Statement([vec![SUPPORT.into()], declarations, main, definitions].concat())
}

impl<'a> Kernel<'a> {
    fn new(rng: &'a mut Rng, number: usize) -> Self {
        let usual = Element::random(rng);
        let elements = POINTERS.map(|_| match rng.u8(..3) {
            0 => Element::random(rng),
            _ => usual,
        });
        let mut kernel = Kernel {
            rng,
            name: format!("kernel{number}"),
            elements,
            home: String::new(),
            carried: Vec::new(),
            callees: Vec::new(),
        };
        let homes = [
            "i",
            "i",
            "i",
            "index[i]",
            "index[i]",
            "n - i",
            "8 * i",
            "width * i",
        ];
        kernel.home = kernel.pick(&homes).into();
        kernel
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn carry(&mut self, ty: &str) -> String {
        let name = format!("v{}", self.carried.len());
        self.carried.push((ty.into(), name.clone()));
        name
    }

    fn parameters(&self, qualifier: &str) -> String {
        let pointers = self.elements.iter().zip(POINTERS).map(|(element, name)| {
            let prefix = if element.is_loose { "loose_" } else { "" };
            format!("{prefix}{} *{qualifier}{name}, ", element.name())
        });
        let pointers = String::from_iter(pointers);
        format!("int n, int width, const int *index, {pointers}u32 *scratch")
    }

    fn head(&mut self, is_restricted: bool) -> String {
        let linkage = if self.one_in(10) {
            "static"
        } else {
            "NOINLINE"
        };
        let parameters = self.parameters(if is_restricted { "restrict " } else { "" });
        format!("{linkage} u64 {}({parameters})", self.name)
    }

    fn body(&mut self) -> Vec<Node> {
        let loops = Vec::from_iter((0..self.pick(&[1, 1, 1, 1, 2])).map(|_| self.main_loop()));
        let mut body = vec![Node::from("u64 result = 0;"), "u32 table[64] = {0};".into()];
        let mut results = vec!["done:;".into()];
        for (ty, name) in &self.carried {
            body.push(format!("{ty} {name} = {};", self.rng.u8(..8)).into());
            let value = if ty.starts_with('f') { "bits" } else { "" };
            results.push(Node::simple(format!(
                "result = scramble(result + {value}({name}));"
            )));
        }
        body.extend(loops.into_iter().chain(results));
        body.push(Node::simple("result += hash(table, sizeof table);"));
        body.push("return result;".into());
        body
    }

    fn main_loop(&mut self) -> Node {
        let ty = self.pick(&["int", "int", "long", "unsigned", "size_t", "u16"]);
        // The head, the first line of the body, and whether `i` takes every value upward.
        let (head, first, is_upward) = match self.rng.u8(..20) {
            0 => ("for (int i = n - 1; i >= 0; i--) {".into(), "", false),
            1 => (format!("for ({ty} i = n; i-- > 0;) {{"), "", false),
            2 => (format!("for ({ty} i = 0; i < n; i += width) {{"), "", false),
            3 => (
                format!("for ({ty} i = 0; i < n; i += 1 + index[i] % 2) {{"),
                "",
                false,
            ),
            4 => (
                "for (const int *at = index; at != index + n; at++) {".into(),
                "long i = at - index;",
                true,
            ),
            5 | 6 => (
                format!("for ({ty} i = 0; rows[i]; i++) {{"),
                "result ^= *rows[i];",
                true,
            ),
            7 | 8 => (
                "for (struct node *node = list; node; node = node->next) {".into(),
                "int i = node->position;",
                false,
            ),
            9 => (format!("for ({ty} i = 0; i < limit; i++) {{"), "", true),
            10 => (
                format!("for ({ty} y = 0; y < n / width; y++) for (int x = 0; x < width; x++) {{"),
                "int i = y * width + x;",
                true,
            ),
            11 => (
                format!(
                    "for (int pass = 0; pass < width % 3 + 1; pass++) for ({ty} i = 0; i < n; i++) {{"
                ),
                "",
                true,
            ),
            _ => (format!("for ({ty} i = 0; i < n; i++) {{"), "", true),
        };
        let scope = Scope {
            is_kernel: true,
            has_node: head.contains("node"),
            ..Scope::default()
        };
        let mut body = Vec::from_iter((!first.is_empty()).then(|| Node::from(first)));
        body.extend(self.temporaries(scope));
        if is_upward && self.one_in(6) {
            body.push(self.trap_for_early_reader());
        }
        let count = self.rng.u32(1..=4);
        body.extend(self.statements(count, scope));
        body.push(self.sink(scope));
        block(head, body, "}")
    }

    /// A function with statements of its own, which may call itself. Returns its name.
    fn callee(&mut self) -> String {
        let scope = Scope {
            depth: 1,
            ..Scope::default()
        };
        let name = format!("{}_callee{}", self.name, self.callees.len());
        let mut body = self.temporaries(scope);
        body.push("t += x;".into());
        let count = self.rng.u32(..=2);
        body.extend(self.statements(count, scope));
        for _ in 0..self.pick(&[0, 0, 1, 2]) {
            let call = format!("t ^= {name}({ARGUMENTS}, i, t, depth - 1) * 3;");
            body.push(block("if (depth) {", vec![Node::simple(call)], "}"));
        }
        body.push("return t + u;".into());
        let linkage = self.pick(&["NOINLINE", "static NOINLINE", "static"]);
        let parameters = self.parameters("");
        let head = format!("{linkage} u64 {name}({parameters}, int i, u64 x, int depth) {{");
        self.callees.push(block(head, body, "}"));
        name
    }

    fn call(&mut self, may_overlap: bool) -> Node {
        let n = match self.rng.u8(..8) {
            0 => self.rng.u32(..6),
            _ => self.rng.u32(MOST_TRIPS / 4..=MOST_TRIPS),
        };
        let shared = self.pick(&self.elements.clone()).arena();
        let spread = self.pick(&[0, 3, 12, 40, 400, 4000]);
        let mut arguments = format!("{n}, {}, indices", self.rng.u8(1..=8));
        for (slot, element) in self.elements.into_iter().enumerate() {
            let overlaps = may_overlap && element.may_point_into(&shared) && !self.one_in(5);
            let (arena, slot) = match overlaps {
                true => (shared.clone(), 0),
                false => (element.arena(), slot + 1),
            };
            let alignment = if element.is_loose {
                1
            } else {
                element.bits / 8
            };
            let offset = self.rng.u32(..=spread) / alignment * alignment;
            arguments += &format!(", AT({arena}, {slot}, {offset})");
        }
        let scratch = match may_overlap && self.one_in(4) {
            true => format!("AT(arena_32, 0, {})", 4 * self.rng.u32(..n + 1)),
            false => "heap_scratch".into(),
        };
        let (seed, is_shuffled) = (self.rng.u32(..), self.rng.u8(..2));
        let collisions = self.pick(&[0, 0, 200, 40, 3]);
        let name = &self.name;
        Node::Statement(vec![
            format!("prepare({seed}, {n}, {is_shuffled}, {collisions});").into(),
            format!("report(\"{name}\", {name}({arguments}, {scratch}));").into(),
        ])
    }
}
