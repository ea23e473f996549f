//! The program's symbols and its initial memory.

use rustc_hash::{FxHashMap, FxHashSet};
use takt_vliw::ir::{Data, Immediate, Piece, Program, Symbol};

use crate::bridge::ir::{Global, Module, Opcode, Value};

/// The most bytes of variables that a program may have.
pub const MOST_BYTES: u64 = 256 << 20;

/// A constant of 32 bits as a function or variable, if any, and a number that is added.
pub fn as_address<'m>(module: Module<'m>, constant: Value<'m>) -> Option<(Option<Value<'m>>, i32)> {
    if module.size_of(constant.ty()) != 4 {
        return None;
    }
    let part = |index| as_address(module, constant.operand(index));
    match constant.expression_opcode() {
        Some(Opcode::PtrToInt | Opcode::PtrToAddr | Opcode::IntToPtr | Opcode::BitCast) => part(0),
        Some(Opcode::Add) => match (part(0)?, part(1)?) {
            ((base, a), (None, b)) | ((None, a), (base, b)) => Some((base, a.wrapping_add(b))),
            _ => None,
        },
        Some(Opcode::Sub) => match (part(0)?, part(1)?) {
            ((base, a), (None, b)) => Some((base, a.wrapping_sub(b))),
            ((one, a), (other, b)) => (one == other).then(|| (None, a.wrapping_sub(b))),
        },
        _ if constant.is_undefined() || constant.is_zero() || constant.is_weak_reference() => {
            Some((None, 0))
        }
        _ if constant.as_global().is_some() || constant.as_function().is_some() => {
            Some((Some(constant), 0))
        }
        _ if constant.ty().address_space().is_some() => {
            let (base, offset) = module.base_and_offset(constant);
            let (base, more) = as_address(module, Some(base).filter(|&it| it != constant)?)?;
            Some((base, more.wrapping_add(offset as i32)))
        }
        _ => Some((None, constant.constant_word(0)? as i32)),
    }
}

pub struct Symbols<'m> {
    module: Module<'m>,
    pub program: Program,
    labels: FxHashSet<String>,
    of_value: FxHashMap<Value<'m>, Symbol>,
    sizes: FxHashMap<Symbol, u64>,
    doubles: FxHashMap<u64, Symbol>,
}

impl<'m> Symbols<'m> {
    pub fn new(module: Module<'m>) -> Self {
        Self {
            module,
            program: Program::default(),
            labels: FxHashSet::default(),
            of_value: FxHashMap::default(),
            sizes: FxHashMap::default(),
            doubles: FxHashMap::default(),
        }
    }

    /// Of a function or a variable.
    pub fn of(&mut self, value: Value<'m>) -> Symbol {
        if let Some(&symbol) = self.of_value.get(&value) {
            return symbol;
        }
        let symbol = self.add_label(&value.name());
        self.of_value.insert(value, symbol);
        symbol
    }

    pub fn immediate(&mut self, constant: Value<'m>) -> Option<Immediate> {
        let (base, offset) = as_address(self.module, constant)?;
        Some(Immediate {
            symbol: base.map(|it| self.of(it)),
            offset,
        })
    }

    /// The bytes of a piece of data.
    pub fn size(&self, symbol: Symbol) -> u64 {
        self.sizes.get(&symbol).copied().unwrap_or(0)
    }

    pub fn check_size(&self, more: u64) -> Result<(), String> {
        let total = self.sizes.values().sum::<u64>().saturating_add(more);
        if total > MOST_BYTES {
            return Err(format!(
                "the program's variables take {total} bytes or more, and the limit is {} MB; make its arrays smaller",
                MOST_BYTES >> 20
            ));
        }
        Ok(())
    }

    pub fn add_variable(&mut self, global: Global<'m>) -> Result<(), String> {
        let (value, Some(initial)) = (global.value(), global.initializer()) else {
            return Ok(());
        };
        let (symbol, size) = (self.of(value), self.module.stride_of(initial.ty()));
        if size > MOST_BYTES {
            self.check_size(size)?;
        }
        let mut content = Content::default();
        self.write(initial, 0, &mut content).ok_or_else(|| {
            format!(
                "the initial value of `{}` computes with addresses in a way that assembly cannot; \
                 assign it in `main`",
                value.name()
            )
        })?;
        content.skip_to(size.max(1));
        self.define(
            symbol,
            value.alignment().max(1),
            global.is_read_only(),
            content,
        );
        Ok(())
    }

    pub fn add_zeros(&mut self, name: &str, bytes: u64, alignment: u32) -> Immediate {
        let mut content = Content::default();
        content.skip_to(bytes.max(1));
        let symbol = self.add_label(name);
        self.define(symbol, alignment, false, content);
        Immediate {
            symbol: Some(symbol),
            offset: 0,
        }
    }

    /// Where a constant `double` with these bits is.
    pub fn double(&mut self, bits: u64) -> Immediate {
        if !self.doubles.contains_key(&bits) {
            let mut content = Content::default();
            content.add_bytes(&bits.to_le_bytes());
            let symbol = self.add_label(&format!(".double.{bits:016x}"));
            self.define(symbol, 8, true, content);
            self.doubles.insert(bits, symbol);
        }
        Immediate {
            symbol: Some(self.doubles[&bits]),
            offset: 0,
        }
    }

    fn define(&mut self, symbol: Symbol, alignment: u32, is_constant: bool, content: Content) {
        self.sizes.insert(symbol, content.length);
        self.program.data.push(Data {
            symbol,
            alignment,
            is_constant,
            pieces: content.pieces,
        });
    }

    fn add_label(&mut self, name: &str) -> Symbol {
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || it == '_' || it == '.';
        let mut label = name
            .trim_start_matches('\x01')
            .replace(|it| !is_allowed(it), "_");
        if label.chars().next().is_none_or(|it| it.is_ascii_digit()) {
            label.insert(0, '_');
        }
        if looks_like_register(&label) {
            label.push('_');
        }
        while !self.labels.insert(label.clone()) {
            label = format!("{label}.{}", self.labels.len());
        }
        self.program.names.push(label)
    }

    fn write(&mut self, constant: Value<'m>, offset: u64, content: &mut Content) -> Option<()> {
        if constant.is_zero() || constant.is_undefined() {
            return Some(());
        }
        let members = self.module.members_of(constant.ty());
        if !members.is_empty() {
            let mut members = members.into_iter().enumerate();
            return members.try_for_each(|(index, (_, at))| {
                self.write(constant.element(index)?, offset + at, content)
            });
        }
        content.skip_to(offset);
        let size = self.module.size_of(constant.ty()) as usize;
        if constant.constant_word(0).is_some() {
            let words = (0..).map_while(|index| constant.constant_word(index));
            content.add_bytes(&Vec::from_iter(words.flat_map(u32::to_le_bytes).take(size)));
        } else {
            content.pieces.push(Piece::Word(self.immediate(constant)?));
            content.length += 4;
        }
        Some(())
    }
}

fn looks_like_register(label: &str) -> bool {
    let last = label.rsplit('.').next().unwrap_or(label);
    let digits = last.strip_prefix(['r', 'R']).unwrap_or_default();
    ["zero", "sp"]
        .iter()
        .any(|it| it.eq_ignore_ascii_case(label))
        || !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit())
}

#[derive(Default)]
struct Content {
    pieces: Vec<Piece>,
    length: u64,
}

impl Content {
    /// Fewer zeros than this stay among the bytes around them.
    const SHORTEST_GAP: u64 = 32;

    fn add_bytes(&mut self, bytes: &[u8]) {
        match self.pieces.last_mut() {
            Some(Piece::Bytes(last)) => last.extend(bytes),
            _ => self.pieces.push(Piece::Bytes(bytes.to_vec())),
        }
        self.length += bytes.len() as u64;
    }

    fn skip_to(&mut self, offset: u64) {
        match offset.saturating_sub(self.length) {
            0 => {}
            gap @ ..Self::SHORTEST_GAP => self.add_bytes(&vec![0; gap as usize]),
            gap => {
                self.pieces.push(Piece::Zeros(gap as u32));
                self.length = offset;
            }
        }
    }
}
