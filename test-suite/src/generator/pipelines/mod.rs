//! Programs of random inner loops, for unrolling and software pipelining.
//!
//! Each *kernel* is a function with a loop or two over `i` below `n`, and three pointers. `main` calls
//! it with several trip counts, and prints a checksum of its memory and variables after each call.
//!
//! Nothing is undefined, and nothing depends on the target: arithmetic is unsigned or cannot overflow,
//! every index stays in its pointer's reach, and the bits of a NaN are never seen.

mod statement;
mod value;

use super::tree::block;
use super::{Node, standalone};
use fastrand::Rng;

const SUPPORT: &str = include_str!("../../../support/pipelines.h");
/// `MOST` of the support code.
const MOST_TRIPS: u32 = 70;
const KERNELS: usize = 3;
const POINTERS: [&str; 3] = ["a", "b", "c"];

/// The name of a type of the support code.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Type(&'static str);

impl Type {
    const WORD: Type = Type("u32");

    fn is_float(self) -> bool {
        self.0.starts_with('f')
    }

    /// The type in which its values are computed.
    fn promoted(self) -> Type {
        match self.0 {
            "f32" | "f64" => self,
            "u64" | "i64" => Type("u64"),
            _ => Type::WORD,
        }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

/// How a kernel gets its pointers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Passing {
    /// Parameters, which may overlap.
    Plain,
    Restricted,
    /// It names the arrays itself.
    Global,
}

/// What a statement may rely on.
#[derive(Clone, Copy, Default)]
struct Scope {
    /// Whether `pa`, `pb` and `pc` move along the three pointers.
    has_walkers: bool,
    /// Whether an inner loop counts `j` below 8.
    has_j: bool,
    depth: u32,
}

struct Kernel<'a> {
    rng: &'a mut Rng,
    name: String,
    /// The few that it uses, so that one does not always hide another.
    types: Vec<Type>,
    elements: [Type; 3],
    passing: Passing,
    /// They outlive the loops, and start from `constants`.
    variables: Vec<(Type, String)>,
    /// Whether its loops have no exits, calls or inner loops, which may keep them from being pipelined.
    is_simple: bool,
}

pub fn pipelines(seed: u64) -> Node {
    let mut rng = Rng::with_seed(seed);
    let mut parts = vec![standalone::SUPPORT.into(), SUPPORT.into()];
    let (mut calls, mut definitions) = (Vec::new(), Vec::new());
    for number in 0..KERNELS {
        let mut kernel = Kernel::new(&mut rng, number);
        let head = kernel.head();
        parts.push(Node::Statement(kernel.declarations(&head)));
        definitions.push(block(format!("\n{head} {{"), kernel.body(), "}"));
        calls.push(Node::Statement((0..3).map(|_| kernel.calls()).collect()));
    }
    // With `main` first, reduction takes a kernel's calls away and then the whole kernel.
    parts.push("\nint main(void) {".into());
    parts.extend(calls);
    parts.extend(["return checksum & 63;", "}"].map(Node::from));
    parts.extend(definitions);
    Node::Statement(parts)
}

impl<'a> Kernel<'a> {
    fn new(rng: &'a mut Rng, number: usize) -> Self {
        let all = [
            "u8", "i8", "u16", "i16", "i16", "u32", "u32", "u32", "i32", "i32", "u64", "i64",
            "f32", "f32", "f64",
        ];
        let types = Vec::from_iter((0..rng.u8(1..=3)).map(|_| Type(all[rng.usize(..all.len())])));
        let passings = [Passing::Plain, Passing::Restricted, Passing::Global];
        Kernel {
            name: format!("kernel{number}"),
            elements: POINTERS.map(|_| types[rng.usize(..types.len())]),
            types,
            passing: passings[rng.usize(..passings.len())],
            variables: Vec::new(),
            is_simple: rng.bool(),
            rng,
        }
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn any_type(&mut self) -> Type {
        self.types[self.rng.usize(..self.types.len())]
    }

    fn add_variable(&mut self, ty: Type) -> String {
        let name = format!("v{}", self.variables.len());
        self.variables.push((ty, name.clone()));
        name
    }

    fn array(&self, pointer: usize) -> String {
        format!("{}_{}", self.name, POINTERS[pointer])
    }

    fn trip_count(&mut self) -> u32 {
        let most = self.pick(&[4, 12, MOST_TRIPS, MOST_TRIPS]);
        self.rng.u32(..=most)
    }

    /// `step` is from 1 to 3, and `gap` from 0 to 5.
    fn head(&mut self) -> String {
        let mut parameters = "int n, int step, int gap".to_owned();
        for (element, name) in self.elements.iter().zip(POINTERS) {
            match self.passing {
                Passing::Plain => parameters += &format!(", {element} *{name}"),
                Passing::Restricted => parameters += &format!(", {element} *restrict {name}"),
                Passing::Global => {}
            }
        }
        let linkage = self.pick(&["NOINLINE", "NOINLINE", "static NOINLINE", "static"]);
        format!("{linkage} void {}({parameters})", self.name)
    }

    fn declarations(&self, head: &str) -> Vec<Node> {
        let arrays = (self.elements.iter().enumerate())
            .map(|(pointer, element)| format!("{element} {}[LENGTH];", self.array(pointer)));
        Vec::from_iter(arrays.chain([format!("{head};")]).map(Node::from))
    }

    fn body(&mut self) -> Vec<Node> {
        for _ in 0..self.pick(&[1, 2, 3, 4, 12]) {
            let ty = self.any_type();
            self.add_variable(ty);
        }
        let loops = Vec::from_iter((0..self.pick(&[1, 1, 1, 2])).map(|_| self.main_loop()));

        let (mut body, mut results) = (Vec::new(), vec!["done:;".into()]);
        if self.passing == Passing::Global {
            for (pointer, element) in self.elements.iter().enumerate() {
                let (name, array) = (POINTERS[pointer], self.array(pointer));
                body.push(format!("{element} *{name} = {array} + MARGIN;").into());
            }
        }
        for (index, (ty, name)) in self.variables.iter().enumerate() {
            let start = match self.rng.u8(..3) {
                0 => self.rng.u8(..3).to_string(),
                _ if ty.is_float() => format!("(i8)constants[{}] / 64.0f", index % 64),
                _ => format!("constants[{}]", index % 64),
            };
            body.push(Node::simple(format!("{ty} {name} = {start};")));
            let check = match ty.promoted() {
                Type::WORD => "check",
                Type("u64") => "check_wide",
                _ => "check_float",
            };
            if self.rng.u8(..8) != 0 {
                results.push(Node::simple(format!("{check}({name});")));
            }
        }
        [body, loops, results].concat()
    }

    /// In its body `i` is from 0 to `MOST - 1`.
    fn main_loop(&mut self) -> Node {
        let ty = self.pick(&["int", "int", "int", "int", "u32", "u8", "i16", "i64"]);
        let n = match self.one_in(3) {
            true => self.trip_count().to_string(),
            false => "n".into(),
        };
        let mut lines = vec![format!("{ty} i = 0;")];
        let scope = Scope {
            has_walkers: self.one_in(4),
            ..Scope::default()
        };
        let (mut rewind, mut advance) = (String::new(), String::new());
        for (element, name) in self.elements.into_iter().zip(POINTERS) {
            if scope.has_walkers {
                let stride = self.pick(&["1", "1", "1", "2", "step", "-1", "-3", "-step"]);
                let start = if stride.starts_with('-') {
                    "3 * MOST"
                } else {
                    "0"
                };
                lines.push(format!("{element} *p{name} = {name};"));
                rewind += &format!(", p{name} = {name} + {start}");
                advance += &format!(", p{name} += {stride}");
            }
        }

        let (start, test, step): (String, String, &str) = match self.rng.u8(..24) {
            0 | 1 => (format!("i = {n}"), "i-- > 0".into(), "(void)0"),
            2 if !ty.starts_with('u') => (format!("i = {n} - 1"), "i >= 0".into(), "i--"),
            3 => ("i = gap".into(), format!("i < {n}"), "i++"),
            4 => ("i = 0".into(), format!("i != {n}"), "i++"),
            5 | 6 => {
                let step = self.pick(&["i += 2", "i += 3", "i += step", "i += 1 + text[i] % 2"]);
                ("i = 0".into(), format!("i < {n}"), step)
            }
            7 => {
                lines.push("unsigned left;".into());
                (format!("i = 0, left = {n}"), "left--".into(), "i++")
            }
            8 => {
                lines.push("u8 *at;".into());
                let test = format!("at != text + {n}");
                ("i = 0, at = text".into(), test, "i = ++at - text")
            }
            9 => ("i = 0".into(), "text[i]".into(), "i++"),
            10 => {
                let test = "rows[i] && (total ^= *rows[i]) % 97";
                ("i = 0".into(), test.into(), "i++")
            }
            11 => {
                lines.push("struct node *node;".into());
                let test = "node && (i = node->position, 1)";
                ("node = list".into(), test.into(), "node = node->next")
            }
            12 => {
                let test = format!("i < {n} && !{}", self.rare(scope));
                ("i = 0".into(), test, "i++")
            }
            13 => ("i = 0".into(), format!("i == 0 || i < {n}"), "i++"),
            _ => ("i = 0".into(), format!("i < {n}"), "i++"),
        };
        if self.one_in(6) {
            let passes = self.pick(&["step", "gap", "2"]);
            lines.push(format!("for (int pass = 0; pass < {passes}; pass++)"));
        }
        lines.push(format!("for ({start}{rewind}; {test}; {step}{advance}) {{"));

        let mut parts = Vec::from_iter(lines.into_iter().map(Node::from));
        for _ in 0..self.pick(&[1, 1, 2, 2, 3, 4, 7]) {
            parts.push(self.statement(scope));
        }
        parts.push("}".into());
        if self.rng.bool() {
            parts.push(Node::simple("check(i);"));
        }
        if scope.has_walkers && self.rng.bool() {
            parts.push(Node::simple("check(pa - a);"));
        }
        block("{", parts, "}")
    }

    /// One call, or one for each of a few trip counts in a row.
    fn calls(&mut self) -> Node {
        let mut numbers = [
            "n".into(),
            self.rng.u8(1..=3).to_string(),
            self.rng.u8(..=5).to_string(),
        ];
        if !self.one_in(4) {
            numbers = numbers.map(|it| format!("at_run_time({it})"));
        }
        let mut arguments = numbers.join(", ");
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (pointer, element) in self.elements.into_iter().enumerate() {
            let array = self.array(pointer);
            let (fill, check) = match element.is_float() {
                true => (
                    format!("fill_{element}({array});"),
                    format!("check_{element}({array});"),
                ),
                false => (
                    format!("fill({array}, sizeof {array}, 0);"),
                    format!("check_bytes({array}, sizeof {array});"),
                ),
            };
            before.push(Node::simple(fill));
            after.push(Node::simple(check));

            let alike = self.elements.iter().position(|&it| it == element);
            let shared = alike.filter(|_| self.passing == Passing::Plain && !self.one_in(3));
            if self.passing != Passing::Global {
                let array = self.array(shared.unwrap_or(pointer));
                arguments += &format!(", {array} + MARGIN + {}", self.rng.u8(..=5));
            }
        }
        let first = self.trip_count();
        let last = MOST_TRIPS.min(first + self.pick(&[0, 0, 3, 9]));
        let call = [
            "prepare(n);".into(),
            format!("{}({arguments});", self.name).into(),
            Node::simple("check(total + port);"),
        ];
        block(
            format!("for (int n = {first}; n <= {last}; n++) {{"),
            [before, call.into(), after, vec!["report();".into()]].concat(),
            "}",
        )
    }
}
