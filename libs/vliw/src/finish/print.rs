//! The assembly, as `docs/vliw-assembly.md` describes it.

use std::fmt::{self, Display, Formatter, from_fn};

use cranelift_entity::{EntityRef, PrimaryMap};
use takt_vliw_machine::{ClusterId, Machine, Shape};

use crate::allocate::Registers;
use crate::ir::{BlockId, Data, Function, Immediate, Operand, Operation, Piece, Symbol, Value};

const FORMAT: u32 = 1;

#[derive(Clone, Copy)]
pub struct Printer<'a> {
    pub machine: &'a Machine,
    pub names: &'a PrimaryMap<Symbol, String>,
}

struct Listing<'a> {
    printer: Printer<'a>,
    function: &'a Function,
    registers: &'a Registers,
}

impl Printer<'_> {
    pub fn head(self, entry: Symbol, data: &[Data]) -> String {
        let (machine, entry) = (self.machine.to_toml(), &self.names[entry]);
        let data = from_fn(|out| data.iter().try_for_each(|it| self.data(it, out)));
        format!(
            ".format {FORMAT}\n.machine\n{}\n.end\n.entry {entry}\n{data}\n.text\n",
            machine.trim_end()
        )
    }

    pub fn function(self, function: &Function, order: &[BlockId], registers: &Registers) -> String {
        let listing = Listing {
            printer: self,
            function,
            registers,
        };
        format!(
            "\n{}",
            from_fn(|out| order.iter().try_for_each(|&it| listing.block(it, out)))
        )
    }

    fn immediate(self, Immediate { symbol, offset }: Immediate) -> impl Display {
        from_fn(move |out| match symbol.map(|it| &self.names[it]) {
            None if offset.unsigned_abs() > 0xf_ffff => write!(out, "{offset:#x}"),
            None => write!(out, "{offset}"),
            Some(name) if offset == 0 => write!(out, "{name}"),
            Some(name) => write!(out, "{name}{offset:+}"),
        })
    }

    fn data(self, data: &Data, out: &mut Formatter) -> fmt::Result {
        let section = if data.is_constant { "rodata" } else { "data" };
        writeln!(
            out,
            "\n.{section}\n.align {}\n{}:",
            data.alignment, self.names[data.symbol]
        )?;
        data.pieces.iter().try_for_each(|piece| match piece {
            Piece::Zeros(count) => writeln!(out, "  .zero {count}"),
            Piece::Word(word) => writeln!(out, "  .word {}", self.immediate(*word)),
            Piece::Bytes(bytes) => bytes.chunks(32).try_for_each(|line| {
                writeln!(
                    out,
                    "  .bytes{}",
                    from_fn(|out| line.iter().try_for_each(|it| write!(out, " {it:02x}")))
                )
            }),
        })
    }
}

impl Listing<'_> {
    fn label(&self, block: BlockId) -> String {
        let name = &self.printer.names[self.function.symbol];
        if block == Function::ENTRY {
            name.clone()
        } else {
            format!("{name}${}", block.index())
        }
    }

    fn register(&self, register: Value, site: ClusterId) -> String {
        match self.function.values[register] {
            None => "sp".to_owned(),
            Some(home) if home == site => format!("r{}", self.registers.number_in(register, home)),
            Some(home) => format!(
                "{}.{}",
                self.printer.machine.clusters[home].name,
                self.register(register, home)
            ),
        }
    }

    fn operation(&self, operation: &Operation) -> String {
        let site = operation.site();
        let operands = Vec::from_iter(operation.operands.iter().enumerate().map(
            |(position, &operand)| match operand {
                Operand::Value(register) => self.register(register, site),
                Operand::Stack => "sp".to_owned(),
                Operand::ZERO
                    if position != 1
                        || operation.access.is_none()
                            && operation.operands[0] != Operand::Stack =>
                {
                    "zero".to_owned()
                }
                Operand::Immediate(immediate) => self.printer.immediate(immediate).to_string(),
            },
        ));
        let mut words = Vec::from_iter(operation.result.map(|it| self.register(it, site)));
        match operation.opcode.shape() {
            Shape::Load(_) | Shape::Store(_) => words.extend(
                operands
                    .get(2)
                    .cloned()
                    .into_iter()
                    .chain([format!("{}({})", operands[1], operands[0])]),
            ),
            _ => words.extend(
                operands
                    .into_iter()
                    .chain(operation.exit.iter().map(|it| self.label(it.target))),
            ),
        }
        let guard = operation.guard.map(|it| {
            format!(
                "({}{}) ",
                if it.is_negated { "!" } else { "" },
                self.register(it.value, site)
            )
        });
        let (cluster, mnemonic) = (
            &self.printer.machine.clusters[site].name,
            operation.opcode.mnemonic(),
        );
        format!(
            "{cluster}: {}{mnemonic} {}",
            guard.unwrap_or_default(),
            words.join(", ")
        )
        .trim_end()
        .to_owned()
    }

    fn block(&self, id: BlockId, out: &mut Formatter) -> fmt::Result {
        let block = &self.function.blocks[id];
        writeln!(out, "{}:", self.label(id))?;
        let spilled = match block.as_pipelined.zip(block.length) {
            Some(((interval, planned), length)) if length > planned => format!(
                ", with spill code {}",
                (interval * length).div_ceil(planned)
            ),
            _ => String::new(),
        };
        if let Some(note) = &block.note {
            writeln!(out, "  ; {}{spilled}", note.replace(char::is_control, " "))?;
        }
        let mut bundles = vec![Vec::new(); block.length.unwrap_or(0) as usize];
        block
            .operations
            .iter()
            .for_each(|it| bundles[it.cycle.expect("it is scheduled") as usize].push(it));
        bundles.into_iter().try_for_each(|mut bundle| {
            bundle.sort_by_key(|it| it.cluster);
            let operations = Vec::from_iter(bundle.iter().map(|it| self.operation(it)));
            writeln!(
                out,
                "  {}",
                if bundle.is_empty() {
                    "nop".to_owned()
                } else {
                    operations.join(" | ")
                }
            )
        })
    }
}
