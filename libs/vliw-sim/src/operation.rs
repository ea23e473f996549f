//! One operation as it is written, such as `c1: (!r5) lw r3, table+8(r4)`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use takt_vliw_machine::{ClusterId, Machine, Opcode, Shape};

use crate::error::{Problem, quoted, syntax, violation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    Zero,
    Stack,
    Of(ClusterId, u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Immediate<'a> {
    pub label: Option<&'a str>,
    pub number: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    Register(Register),
    Immediate(Immediate<'a>),
}

#[derive(Clone, Copy, Debug)]
pub struct Guard {
    pub register: Register,
    pub is_negated: bool,
}

#[derive(Debug)]
pub struct Operation<'a> {
    pub cluster: ClusterId,
    pub guard: Option<Guard>,
    pub opcode: Opcode,
    pub destination: Option<Register>,
    /// The base of a load or store is the first.
    pub sources: Vec<Source<'a>>,
    /// Of a load or store.
    pub offset: Immediate<'a>,
    /// Of a branch, or of a jump that does not go through a register.
    pub target: Option<&'a str>,
}

#[derive(Clone, Copy)]
enum Field {
    Destination,
    Source,
    Address,
    Label,
    Target,
}

static OPCODES: LazyLock<FxHashMap<&str, Opcode>> =
    LazyLock::new(|| Opcode::ALL.iter().map(|&it| (it.mnemonic(), it)).collect());

impl Register {
    pub fn name(self, machine: &Machine) -> String {
        match self {
            Self::Zero => "zero".to_owned(),
            Self::Stack => "sp".to_owned(),
            Self::Of(cluster, number) => format!("{}.r{number}", machine.clusters[cluster].name),
        }
    }

    /// Its cluster, if that is another than `here`.
    pub fn remote_from(self, here: ClusterId) -> Option<ClusterId> {
        match self {
            Self::Of(cluster, _) if cluster != here => Some(cluster),
            _ => None,
        }
    }

    fn parse(text: &str, here: ClusterId, machine: &Machine) -> Result<Self, Problem> {
        let (cluster, digits) = match (text, numbered_register(text)) {
            ("zero", _) => return Ok(Self::Zero),
            ("sp", _) => return Ok(Self::Stack),
            (_, Some((None, digits))) => (here, digits),
            (_, Some((Some(name), digits))) => (cluster_named(name, machine)?, digits),
            (_, None) => return Err(syntax(format!("expected a register, not {}", quoted(text)))),
        };
        let owner = &machine.clusters[cluster];
        match digits.parse() {
            Ok(number) if number < owner.registers => Ok(Self::Of(cluster, number)),
            _ => Err(violation(format!(
                "there is no register {}: cluster `{}` has r0 to r{}",
                quoted(text),
                owner.name,
                owner.registers - 1
            ))),
        }
    }
}

/// The cluster and the digits of `c0.r12` or `r12`.
fn numbered_register(text: &str) -> Option<(Option<&str>, &str)> {
    let (cluster, rest) = match text.split_once('.') {
        Some(("", _)) => return None,
        Some((cluster, rest)) => (Some(cluster), rest),
        None => (None, text),
    };
    let digits = rest.strip_prefix('r')?;
    let is_number = !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit());
    is_number.then_some((cluster, digits))
}

fn is_register(text: &str) -> bool {
    matches!(text, "zero" | "sp") || numbered_register(text).is_some()
}

fn cluster_named(name: &str, machine: &Machine) -> Result<ClusterId, Problem> {
    let found = machine.clusters.iter().find(|it| it.1.name == name);
    found.map(|it| it.0).ok_or_else(|| {
        let names = Vec::from_iter(machine.clusters.values().map(|it| it.name.as_str()));
        violation(format!(
            "there is no cluster {}: the machine has {}",
            quoted(name),
            names.join(", ")
        ))
    })
}

pub fn label(text: &str) -> Result<&str, Problem> {
    let is_letter = |it: char| it.is_ascii_alphabetic() || matches!(it, '_' | '.');
    let is_word = text.starts_with(is_letter)
        && (text.chars()).all(|it| is_letter(it) || it.is_ascii_digit() || it == '$');
    match (is_word, is_register(text)) {
        (true, false) => Ok(text),
        (true, true) => Err(syntax(format!(
            "{} is a register, not a label",
            quoted(text)
        ))),
        (false, _) => Err(syntax(format!(
            "expected a label of letters, digits, `_`, `.` and `$`, not {}",
            quoted(text)
        ))),
    }
}

/// Decimal or hexadecimal, signed or unsigned.
pub fn number(text: &str) -> Result<u32, Problem> {
    let (sign, digits) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest.trim_start()),
        None => (1, text),
    };
    let magnitude = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => digits.parse(),
    };
    match magnitude.map(|it| sign * i64::from(it)) {
        Ok(value) if value >= i32::MIN.into() => Ok(value as u32),
        _ => Err(syntax(format!(
            "expected a whole number of 32 bits, not {}",
            quoted(text)
        ))),
    }
}

impl<'a> Immediate<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Problem> {
        if text.starts_with(|it: char| it.is_ascii_digit() || it == '-') {
            let (label, number) = (None, number(text)?);
            return Ok(Self { label, number });
        }
        let (name, rest) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
        Ok(Self {
            label: Some(label(name.trim_end())?),
            number: match rest {
                "" => 0,
                _ => number(rest.strip_prefix('+').unwrap_or(rest).trim_start())?,
            },
        })
    }
}

/// The first word, and the rest.
pub fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

/// The operands of an opcode, and how they look.
fn form(opcode: Opcode) -> (&'static [Field], &'static str) {
    use Field::{Address, Destination, Label, Source, Target};
    match opcode.shape() {
        Shape::Compute(1) => (&[Destination, Source], " rd, a"),
        Shape::Compute(2) => (&[Destination, Source, Source], " rd, a, b"),
        Shape::Compute(_) => (&[Destination, Source, Source, Source], " rd, a, b, c"),
        Shape::Load(_) => (&[Destination, Address], " rd, offset(base)"),
        Shape::Store(_) => (&[Source, Address], " value, offset(base)"),
        Shape::Branch => (&[Source, Source, Label], " a, b, label"),
        Shape::Jump => (&[Target], " target"),
        Shape::Call => (&[Destination, Target], " rd, target"),
        Shape::System if opcode == Opcode::Trap => (&[], ""),
        Shape::System => (&[Source], " a"),
        Shape::Transfer => (&[Destination, Source], " cluster.rd, a"),
    }
}

impl<'a> Operation<'a> {
    pub fn parse(text: &'a str, machine: &Machine) -> Result<Self, Problem> {
        let Some((cluster, rest)) = text.split_once(':') else {
            return Err(syntax(format!(
                "expected a cluster and an operation, such as `c0: add r1, r2, 4`, not {}",
                quoted(text)
            )));
        };
        let rest = rest.trim_start();
        if rest.starts_with('.') || rest.contains(':') {
            return Err(syntax(
                "a label needs a line of its own, and two operations need a `|` between them",
            ));
        }
        let cluster = cluster_named(cluster.trim_end(), machine)?;
        let (guard, rest) = split_guard(rest, cluster, machine)?;
        let (mnemonic, operands) = split_word(rest);
        let &opcode = OPCODES.get(mnemonic).ok_or_else(|| unknown(mnemonic))?;
        let (fields, look) = form(opcode);
        let operands = || {
            operands
                .split(',')
                .map(str::trim)
                .filter(|_| !operands.is_empty())
        };
        if operands().count() != fields.len() || operands().any(str::is_empty) {
            return Err(syntax(format!(
                "expected `{mnemonic}{look}`, not {}",
                quoted(rest)
            )));
        }
        let mut operation = Self {
            cluster,
            guard,
            opcode,
            destination: None,
            sources: Vec::new(),
            offset: Immediate::default(),
            target: None,
        };
        for (&field, text) in fields.iter().zip(operands()) {
            operation.add(field, text, machine)?;
        }
        Ok(operation)
    }

    fn add(&mut self, field: Field, text: &'a str, machine: &Machine) -> Result<(), Problem> {
        let register = |text| Register::parse(text, self.cluster, machine);
        match field {
            Field::Destination => self.destination = Some(register(text)?),
            Field::Source | Field::Target if is_register(text) => {
                self.sources.push(Source::Register(register(text)?));
            }
            Field::Source => (self.sources).push(Source::Immediate(Immediate::parse(text)?)),
            Field::Label | Field::Target => self.target = Some(label(text)?),
            Field::Address => {
                let parts = text.strip_suffix(')').and_then(|it| it.split_once('('));
                let (offset, base) = parts.ok_or_else(|| {
                    let text = quoted(text);
                    syntax(format!(
                        "expected an address such as `8(r1)` or `table(zero)`, not {text}"
                    ))
                })?;
                (self.sources).insert(0, Source::Register(register(base.trim())?));
                if !offset.is_empty() {
                    self.offset = Immediate::parse(offset.trim_end())?;
                }
            }
        }
        Ok(())
    }

    /// With its guard.
    pub fn registers_read(&self) -> impl Iterator<Item = Register> {
        let sources = self.sources.iter().filter_map(|source| match source {
            Source::Register(register) => Some(*register),
            Source::Immediate(_) => None,
        });
        sources.chain(self.guard.map(|it| it.register))
    }

    pub fn is_branch_or_jump(&self) -> bool {
        matches!(
            self.opcode.shape(),
            Shape::Branch | Shape::Jump | Shape::Call
        )
    }
}

fn split_guard<'a>(
    text: &'a str,
    here: ClusterId,
    machine: &Machine,
) -> Result<(Option<Guard>, &'a str), Problem> {
    let Some(text) = text.strip_prefix('(') else {
        return Ok((None, text));
    };
    let (inside, rest) = (text.split_once(')'))
        .ok_or_else(|| syntax("expected a guard such as `(r5)` or `(!r5)`, but it has no `)`"))?;
    let negated = inside.trim().strip_prefix('!');
    let guard = Guard {
        register: Register::parse(negated.unwrap_or(inside).trim(), here, machine)?,
        is_negated: negated.is_some(),
    };
    Ok((Some(guard), rest.trim_start()))
}

fn unknown(mnemonic: &str) -> Problem {
    let lower = mnemonic.to_ascii_lowercase();
    let advice = match &*lower {
        "nop" => "an empty bundle is `nop` alone on its line".to_owned(),
        // RISC-V's own names for the forms with an immediate.
        _ => match [lower.clone(), lower.replacen('i', "", 1)]
            .iter()
            .find(|it| OPCODES.contains_key(it.as_str()))
        {
            Some(known) => format!("write `{known}`"),
            None => "docs/vliw-assembly.md lists them".to_owned(),
        },
    };
    syntax(format!("unknown operation {}; {advice}", quoted(mnemonic)))
}
