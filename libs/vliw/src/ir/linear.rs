//! Integers as sums of multiples of other values.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use takt_vliw_machine::Opcode;

use super::{Function, Immediate, Operand, Operation, Value};

/// Sorted, with no factor zero.
pub type Terms = SmallVec<[(Operand, i32); 3]>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    pub terms: Terms,
    pub constant: Immediate,
}

impl Linear {
    pub fn as_number(&self) -> Option<i32> {
        Operand::Immediate(self.constant)
            .as_number()
            .filter(|_| self.terms.is_empty())
    }

    pub fn plus(mut self, other: &Self) -> Option<Self> {
        const MOST_TERMS: usize = 5;
        self.constant = self.constant.plus(other.constant)?;
        for &(operand, factor) in &other.terms {
            match self.terms.binary_search_by_key(&operand, |it| it.0) {
                Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(factor),
                Err(at) => self.terms.insert(at, (operand, factor)),
            }
        }
        self.terms.retain(|it| it.1 != 0);
        (self.terms.len() <= MOST_TERMS).then_some(self)
    }

    pub fn times(mut self, factor: i32) -> Option<Self> {
        self.terms
            .iter_mut()
            .for_each(|it| it.1 = it.1.wrapping_mul(factor));
        self.terms.retain(|it| it.1 != 0);
        self.constant.offset = self.constant.offset.wrapping_mul(factor);
        (self.constant.symbol.is_none() || factor == 1).then_some(self)
    }
}

#[derive(Default)]
pub struct Forms(FxHashMap<Value, Linear>);

impl Forms {
    /// The blocks must be in reverse postorder.
    pub fn of(function: &Function) -> Self {
        let mut forms = Self::default();
        function
            .blocks
            .values()
            .for_each(|it| forms.learn(&it.operations));
        forms
    }

    pub fn learn(&mut self, operations: &[Operation]) {
        for operation in operations {
            if let (Some(result), Some(form)) = (operation.result, self.evaluate(operation)) {
                self.0.insert(result, form);
            }
        }
    }

    fn evaluate(&self, operation: &Operation) -> Option<Linear> {
        let &[left, right] = &operation.operands[..] else {
            return None;
        };
        match (operation.opcode, left.as_number(), right.as_number()) {
            (Opcode::Add, ..) => self.form(left).plus(&self.form(right)),
            (Opcode::Sub, ..) => self.form(left).plus(&self.form(right).times(-1)?),
            (Opcode::Sll, _, Some(bits)) => self.form(left).times(1 << (bits & 31)),
            (Opcode::Mul, _, Some(factor)) => self.form(left).times(factor),
            (Opcode::Mul, Some(factor), _) => self.form(right).times(factor),
            _ => None,
        }
    }

    pub fn form(&self, operand: Operand) -> Linear {
        match (
            operand.immediate(),
            operand.value().and_then(|it| self.0.get(&it)),
        ) {
            (Some(constant), _) => Linear {
                constant,
                ..Linear::default()
            },
            (_, Some(form)) => form.clone(),
            _ => Linear {
                terms: smallvec![(operand, 1)],
                ..Linear::default()
            },
        }
    }

    /// Of a load or a store.
    pub fn address(&self, access: &Operation) -> Option<Linear> {
        access.access?;
        self.form(access.operands[0])
            .plus(&self.form(access.operands[1]))
    }
}
