//! The frame of a program: its globals, its functions and `main`.

use super::loops::{HIDDEN_LIMIT, PUBLIC_LENGTH};
use super::types::{Integer, Type};
use super::{ENTRY, Feature, Function, Generator, Node, Scope, Signature, Variable};

const NESTING: u32 = 3;

impl Generator {
    /// `promise` goes before the entry, and `head` opens the function that calls it.
    pub(super) fn program(&mut self, promise: &str, head: &str) -> Node {
        let mut parts: Vec<Node> = vec!["#include <stdint.h>".into(), "#include <takt.h>".into()];
        let globals = self.globals(&mut parts);
        let callees = match self.has(Feature::Calls) || self.has(Feature::IndirectCalls) {
            true => self.rng.u32(1..=3),
            false => 0,
        };
        for index in 0..callees {
            let signature = match self.functions.last() {
                Some(last) if self.has(Feature::IndirectCalls) => last.signature.clone(),
                _ => self.signature(),
            };
            let prefix = self.pick(&["", "static ", "__attribute__((noinline)) static "]);
            let name = format!("callee{index}");
            parts.push(Node::Statement(
                self.function(prefix, name, signature, &globals),
            ));
        }
        let signature = self.signature();
        parts.extend(self.function(promise, ENTRY.into(), signature.clone(), &globals));
        parts.extend(caller(head, &signature, &globals));
        Node::Statement(parts)
    }

    fn globals(&mut self, parts: &mut Vec<Node>) -> Vec<Variable> {
        let pointee = Type::Integer(self.pointee);
        let mut shapes = vec![
            ("in_", pointee, Some(8)),
            ("in_", pointee, Some(4)),
            ("in_", self.any_type(), Some(4)),
            ("ro_", Type::Integer(self.integer_type()), Some(4)),
            ("in_", Type::Integer(self.integer_type()), None),
            ("in_", self.any_type(), None),
            ("ro_", self.any_type(), None),
        ];
        if self.has(Feature::Float) {
            shapes.push(("in_", Type::Float, None));
        }
        let mut globals = Vec::new();
        for (index, (prefix, ty, length)) in shapes.into_iter().enumerate() {
            let name = format!("{prefix}g{index}");
            let dimension = length.map_or(String::new(), |length| format!("[{length}]"));
            parts.push(format!("{ty} {name}{dimension};").into());
            globals.push(Variable {
                name,
                ty,
                length,
                is_writable: prefix == "in_",
            });
        }

        let ty = self.integer_type();
        let entries: Vec<_> = (0..8).map(|_| self.constant(ty)).collect();
        parts.push(
            format!(
                "static const {ty} constants[8] = {{{}}};",
                entries.join(", ")
            )
            .into(),
        );
        globals.push(Variable {
            name: "constants".into(),
            ty: Type::Integer(ty),
            length: Some(8),
            is_writable: false,
        });

        if self.has(Feature::Memory) {
            // It has no padding, whose contents two builds need not agree on.
            let fields = "uint32_t total; int16_t count; uint8_t tag, low : 3, high : 5;";
            parts.push(format!("struct {{ {fields} }} in_records[2];").into());
            let fields = [("total", 32), ("tag", 8), ("low", 8), ("high", 8)];
            let (field, bits) = self.pick(&fields);
            globals.push(Variable {
                name: format!("in_records[1].{field}"),
                ty: Type::Integer(Integer::unsigned(bits)),
                length: None,
                is_writable: true,
            });
        }
        parts.extend([
            "volatile uint8_t io_ports[2];".into(),
            format!("uint8_t in_limit, in_text[{}];", HIDDEN_LIMIT + 1).into(),
            format!("uint8_t public_length = {PUBLIC_LENGTH};").into(),
        ]);
        globals
    }

    fn signature(&mut self) -> Signature {
        Signature {
            result: self.any_type(),
            parameters: (0..self.rng.u32(1..=4)).map(|_| self.any_type()).collect(),
            takes_pointer: self.has(Feature::Pointers) && self.rng.bool(),
        }
    }

    fn function(
        &mut self,
        prefix: &str,
        name: String,
        signature: Signature,
        globals: &[Variable],
    ) -> Vec<Node> {
        let is_entry = name == ENTRY;
        self.scope = Scope {
            variables: globals.to_vec(),
            result: Some(signature.result),
            is_entry,
            repeats: 1,
            statements_left: self.rng.u32(if is_entry { 6..24 } else { 2..8 }),
            ..Scope::default()
        };
        let mut parameters = Vec::new();
        for &ty in &signature.parameters {
            parameters.push(format!("{ty} {}", self.add_variable(ty, None)));
        }
        if signature.takes_pointer {
            parameters.push(format!("{} *given", self.pointee));
            self.scope.pointers.push("given".into());
        }
        self.locals();

        let mut body = Vec::new();
        while self.scope.statements_left > 0 {
            body.push(self.statement(NESTING));
        }
        body.push(self.final_return(signature.result, globals.len()).into());

        let head = format!("{} {name}({}) {{", signature.result, parameters.join(", "));
        let mut parts = vec![format!("\n{prefix}{head}").into()];
        parts.extend(self.scope.declarations.drain(..).map(Node::simple));
        parts.extend(body);
        parts.push("}".into());
        self.functions.push(Function {
            name,
            signature,
            work: self.scope.work,
        });
        parts
    }

    pub(super) fn add_variable(&mut self, ty: Type, length: Option<u32>) -> String {
        let name = self.fresh_name("v");
        self.scope.variables.push(Variable {
            name: name.clone(),
            ty,
            length,
            is_writable: true,
        });
        name
    }

    fn locals(&mut self) {
        let mut declarations = Vec::new();
        for _ in 0..self.rng.u32(1..=4) {
            let ty = self.any_type();
            let value = self.value(ty, 0);
            declarations.push(format!("{ty} {} = {value};", self.add_variable(ty, None)));
        }
        let pointee = self.pointee;
        if self.one_in(3) {
            let values = [0; 3].map(|depth| self.integer(pointee, depth)).join(", ");
            let name = self.add_variable(Type::Integer(pointee), Some(4));
            declarations.push(format!("{pointee} {name}[4] = {{{values}}};"));
        }
        if self.has(Feature::Pointers) {
            let (sure, maybe, test) = (self.pointer(), self.pointer(), self.condition(0));
            declarations.push(format!("{pointee} *sure = {sure};"));
            declarations.push(format!("{pointee} *maybe = {test} ? {maybe} : 0;"));
            self.scope.pointers.push("sure".into());
            self.scope.optional_pointers.push("maybe".into());
        }
        if self.scope.is_entry && self.has(Feature::PublicBounds) {
            declarations.push("uint8_t length = takt_public(public_length);".into());
        }
        self.scope.declarations = declarations;
    }

    /// Depends on every local scalar that can be converted safely, so few assignments are dead.
    fn final_return(&self, result: Type, first_local: usize) -> String {
        let locals = self.scope.variables[first_local..].iter();
        let terms = locals
            .filter(|v| v.length.is_none())
            .map(|v| match (v.ty, result) {
                (_, Type::Float) => format!("(float){} + ", v.name),
                (Type::Float, _) => format!("({} > 1) ^ ", v.name),
                _ => format!("{} ^ ", v.name),
            });
        format!("return {}1;", terms.collect::<String>())
    }
}

fn caller(head: &str, entry: &Signature, globals: &[Variable]) -> Vec<Node> {
    let mut lines = vec![format!("\n{} result;", entry.result)];
    let mut arguments = Vec::new();
    for (index, ty) in entry.parameters.iter().enumerate() {
        lines.push(format!("{ty} in_argument{index};"));
        arguments.push(format!("in_argument{index}"));
    }
    arguments.extend(entry.takes_pointer.then(|| globals[0].name.clone()));
    lines.extend([
        head.to_owned(),
        format!("in_limit %= {};", HIDDEN_LIMIT + 1),
        format!("in_text[{HIDDEN_LIMIT}] = 0;"),
        format!("result = {ENTRY}({});", arguments.join(", ")),
    ]);

    // Two correct builds may give NaNs with different bits.
    let mut floats = Vec::from_iter((entry.result == Type::Float).then(|| "result".to_owned()));
    for global in globals
        .iter()
        .filter(|v| v.ty == Type::Float && v.is_writable)
    {
        match global.length {
            Some(length) => floats.extend((0..length).map(|i| format!("{}[{i}]", global.name))),
            None => floats.push(global.name.clone()),
        }
    }
    lines.extend(floats.iter().map(|x| format!("if ({x} != {x}) {x} = 0;")));
    lines.extend(head.starts_with("int").then(|| "return 0;".to_owned()));
    lines.push("}".to_owned());
    lines.into_iter().map(Node::from).collect()
}
