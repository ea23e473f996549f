//! Programs of small, regular loop nests, for unroll-and-jam and for run-time tests of overlap.
//!
//! Every index is linear in the counters `r` and `i`, so whether two accesses meet depends on the sizes, strides and
//! pointers that `main` passes, which lie close together.

use super::tree::block;
use super::{Node, standalone};
use fastrand::Rng;

const KERNELS: usize = 5;
const SUPPORT: &str = "volatile int hidden;
static inline int at_run_time(int x) { return hidden = x, hidden; }
// Sizes and strides are at most 20, so an index is from -500 to 900.
u32 memory[3][1500];";

const ALONG_ROW: [&str; 9] = [
    "i",
    "i",
    "i + 1",
    "2 * i",
    "n - i",
    "i + w",
    "i * w",
    "-i * w",
    "i * w + 1",
];
const ACROSS_ROWS: [&str; 4] = ["r", "r + 1", "r * w", "0"];
const BOTH: [&str; 7] = [
    "r * n + i",
    "r * w + i",
    "r * 8 + i",
    "r * 20 + i",
    "r + i",
    "i * w + r",
    "r * (n - 1) + i",
];

struct Kernel<'a> {
    rng: &'a mut Rng,
    /// Those that it has used, since many nests come back to one.
    places: Vec<String>,
}

impl Kernel<'_> {
    fn pick<'a>(&mut self, items: &[&'a str]) -> &'a str {
        items[self.rng.usize(..items.len())]
    }

    fn place(&mut self, is_inner: bool) -> String {
        let known = self
            .rng
            .choice(&self.places)
            .filter(|it| is_inner || !it.contains('i'))
            .cloned();
        known.filter(|_| self.rng.u8(..3) == 0).unwrap_or_else(|| {
            let indices = if is_inner {
                [&ALONG_ROW[..], &BOTH, &ACROSS_ROWS].concat()
            } else {
                ACROSS_ROWS.into()
            };
            let place = format!("{}[{}]", self.pick(&["a", "b", "c"]), self.pick(&indices));
            self.places.push(place.clone());
            place
        })
    }

    fn statement(&mut self, is_inner: bool) -> Node {
        let [one, other, target] = [(); 3].map(|()| self.place(is_inner));
        Node::simple(match self.rng.u8(..7) {
            0 | 1 => format!("s += {one} * {other};"),
            2 => format!("s = s * 3 ^ {one};"),
            3 => format!("{target} = s + r;"),
            4 => format!("{target} = {target} * 5 + {one};"),
            5 => format!("if ({one} & 1) {target} = {other} + 1;"),
            _ => format!("{target} = {one} * 3 - {other};"),
        })
    }

    fn statements(&mut self, count: std::ops::RangeInclusive<u8>, is_inner: bool) -> Vec<Node> {
        (0..self.rng.u8(count))
            .map(|_| self.statement(is_inner))
            .collect()
    }

    fn body(&mut self) -> Vec<Node> {
        let inner = block(
            format!(
                "for (int i = 0; i < {}; i++) {{",
                self.pick(&["n", "n", "n", "9", "20"])
            ),
            self.statements(1..=2, true),
            "}",
        );
        let result = format!("{} = s;", self.place(false));
        let lines = [
            vec!["u32 s = r;".into()],
            self.statements(0..=1, false),
            vec![inner, Node::simple(result)],
        ];
        vec![block(
            format!(
                "for (int r = 0; r < {}; r++) {{",
                self.pick(&["m", "m", "8", "11"])
            ),
            lines.concat(),
            "}",
        )]
    }

    fn call(&mut self, name: &str, may_overlap: bool) -> Node {
        let numbers =
            [0..=9, 0..=20, -2..=20].map(|it| format!("at_run_time({})", self.rng.i32(it)));
        let pointers = [0, 1, 2].map(|own| {
            let (array, most) = (
                if may_overlap && self.rng.bool() {
                    0
                } else {
                    own
                },
                [2, 24, 90][self.rng.usize(..3)],
            );
            format!("memory[{array}] + 500 + {}", self.rng.u8(..most))
        });
        Node::simple(format!(
            "{name}({}, {});",
            numbers.join(", "),
            pointers.join(", ")
        ))
    }
}

pub fn nests(seed: u64) -> Node {
    let (mut rng, mut definitions) = (Rng::with_seed(seed), Vec::new());
    let mut main = vec![Node::from("fill(memory, sizeof memory, 0);")];
    for number in 0..KERNELS {
        let (name, may_overlap) = (format!("kernel{number}"), rng.bool());
        let mut kernel = Kernel {
            rng: &mut rng,
            places: Vec::new(),
        };
        definitions.push(block(
            format!("NOINLINE void {name}(int m, int n, int w, u32 *a, u32 *b, u32 *c) {{"),
            kernel.body(),
            "}",
        ));
        for _ in 0..4 {
            main.extend((0..3).map(|_| kernel.call(&name, may_overlap)));
            main.extend(["check_bytes(memory, sizeof memory);", "report();"].map(Node::from));
        }
    }
    let parts = [
        vec![standalone::SUPPORT.into(), SUPPORT.into()],
        definitions,
        vec![block("int main(void) {", main, "}")],
    ];
    Node::Statement(parts.concat())
}
