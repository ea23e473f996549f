//! A random program that makes its own inputs and prints checksums, so that it needs no harness.

use super::{Feature, Generator, Node};

pub(super) const SUPPORT: &str = include_str!("../../support/standalone.h");
const RUNS: u32 = 12;

pub fn standalone(seed: u64, without: &[Feature]) -> Node {
    let without = [without, &[Feature::PublicBounds, Feature::WrongBounds]].concat();
    let mut generator = Generator::new(seed, &without);
    let linkage = generator.pick(&["", "NOINLINE ", "static NOINLINE "]);
    let program = generator.program(linkage, "void run(void) {");

    let variables = generator.scope.variables.iter().map(|it| it.name.clone());
    let mut objects = Vec::from_iter(variables.filter(|it| it.contains("_g")));
    objects.extend(["io_ports", "in_limit", "in_text"].map(String::from));
    objects.extend(generator.has(Feature::Memory).then(|| "in_records".into()));
    let entry = generator.functions.last().expect("the entry is made last");
    let arguments = (0..entry.signature.parameters.len()).map(|it| format!("in_argument{it}"));
    objects.extend(arguments.chain(["result".into()]));

    let each = |call: &'static str, rest: &'static str| {
        let objects = objects.iter();
        objects.map(move |it| Node::simple(format!("{call}(&{it}, sizeof {it}{rest});")))
    };
    let mut parts = vec![SUPPORT.into(), program, "\nint main(void) {".into()];
    parts.push(format!("for (int round = 0; round < {RUNS}; round++) {{").into());
    parts.extend(each("fill", ", 1"));
    parts.push("run();".into());
    parts.extend(each("check_bytes", ""));
    parts.extend(["report();", "}", "return checksum & 63;", "}"].map(Node::from));
    Node::Statement(parts)
}
