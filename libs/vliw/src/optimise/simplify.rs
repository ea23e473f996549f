//! Folds constants, numbers the values of each block, and removes what nothing needs. Scheduled blocks keep their form.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use takt_vliw_machine::Opcode::{self, *};

use super::branches;
use crate::ir::{Block, End, Function, Immediate, Operand, Operation, Value};

/// Leaves the blocks in reverse postorder.
pub fn simplify(function: &mut Function) {
    loop {
        function.renumber();
        let mut has_changed = replace_known_values(function);
        function.renumber();
        remove_dead(function);
        has_changed |= branches::skip_empty_blocks(function);
        function.renumber();
        has_changed |= branches::join(function, |function, block, _| {
            function.blocks[block].last_branch().is_none()
        });
        if !has_changed {
            return;
        }
    }
}

struct Known(SecondaryMap<Value, Option<Operand>>);

impl Known {
    fn resolve(&self, mut operand: Operand) -> Operand {
        while let Some(other) = operand.value().and_then(|it| self.0[it]) {
            operand = other;
        }
        operand
    }
}

/// Says whether a parameter or a branch has gone, after which more may be known.
fn replace_known_values(function: &mut Function) -> bool {
    let mut known = Known(SecondaryMap::new());
    let mut incoming = SecondaryMap::<Value, Vec<Operand>>::new();
    for edge in function.blocks.values().flat_map(Block::edges) {
        let pairs = function.blocks[edge.target]
            .parameters
            .iter()
            .zip(&edge.arguments);
        pairs.for_each(|(&parameter, &argument)| incoming[parameter].push(argument));
    }
    let mut has_changed = false;
    for block in function
        .blocks
        .values_mut()
        .filter(|it| it.length.is_none())
    {
        for &parameter in &block.parameters {
            let mut others = incoming[parameter]
                .iter()
                .map(|&it| known.resolve(it))
                .filter(|&it| it != parameter.into());
            let only = others.next().filter(|&first| others.all(|it| it == first));
            known.0[parameter] = only;
            has_changed |= only.is_some();
        }
        has_changed |= number_values(block, &mut known);
    }
    function
        .blocks
        .values_mut()
        .for_each(|it| it.rename(|it| known.resolve(it.into())));
    has_changed
}

fn number_values(block: &mut Block, known: &mut Known) -> bool {
    let mut computed = FxHashMap::<(Opcode, SmallVec<[Operand; 3]>), Value>::default();
    let mut sums = FxHashMap::<Value, (Operand, Immediate)>::default();
    let mut has_lost_branch = false;
    for mut operation in std::mem::take(&mut block.operations) {
        operation.rename(|it| known.resolve(it.into()));
        normalise(&mut operation, &sums);
        if let Some(is_taken) = outcome(&operation) {
            has_lost_branch = true;
            match operation.exit.filter(|_| is_taken) {
                Some(edge) => {
                    block.end = End::Jump(edge);
                    break;
                }
                None => continue,
            }
        }
        if let Some(result) = operation.result.filter(|_| operation.access.is_none()) {
            let key = (operation.opcode, operation.operands.clone());
            known.0[result] = fold(&operation).or(computed.get(&key).map(|&it| it.into()));
            if known.0[result].is_some() {
                continue;
            }
            computed.insert(key, result);
            if let (Add, &[base, Operand::Immediate(constant)]) =
                (operation.opcode, &operation.operands[..])
            {
                sums.insert(result, (base, constant));
            }
        }
        block.operations.push(operation);
    }
    has_lost_branch
}

/// Puts a constant second, and takes in the constants that were added to the first operand.
fn normalise(operation: &mut Operation, sums: &FxHashMap<Value, (Operand, Immediate)>) {
    let (is_access, operands) = (operation.access.is_some(), &mut operation.operands);
    if let (Sub, Some(number)) = (
        operation.opcode,
        operands.get(1).and_then(|it| it.as_number()),
    ) {
        (operation.opcode, operands[1]) = (Add, Operand::number(number.wrapping_neg()));
    }
    if matches!(operation.opcode, Add | Mul | And | Or | Xor | Beq | Bne)
        && operands[0].immediate().is_some()
    {
        operands.swap(0, 1);
    }
    if is_access || operation.opcode == Add {
        let parts = match operands[0] {
            Operand::Immediate(constant) => Some((Operand::ZERO, constant)),
            other => other.value().and_then(|it| sums.get(&it).copied()),
        };
        if let Some((base, constant)) = parts
            && let Some(total) = operands[1].immediate().and_then(|it| it.plus(constant))
        {
            (operands[0], operands[1]) = (base, Operand::Immediate(total));
        }
    }
}

/// Whether a branch is taken, if that is always the same.
fn outcome(operation: &Operation) -> Option<bool> {
    operation.exit.as_ref()?;
    let (left, right) = (
        operation.operands[0].as_number()?,
        operation.operands[1].as_number()?,
    );
    Some(match operation.opcode {
        Beq | Bne => (left == right) == (operation.opcode == Beq),
        Blt | Bge => (left < right) == (operation.opcode == Blt),
        _ => ((left as u32) < right as u32) == (operation.opcode == Bltu),
    })
}

/// What the result is equal to. LLVM has done the rest; this is for what the back end itself makes constant.
fn fold(operation: &Operation) -> Option<Operand> {
    let operands = &operation.operands[..];
    let number = |position: usize| operands.get(position).and_then(|it| it.as_number());
    Some(match (operation.opcode, number(0), number(1)) {
        (Mv, ..) => operands[0],
        (Sel, Some(condition), _) => operands[if condition != 0 { 1 } else { 2 }],
        (Sel, ..) if operands[1] == operands[2] => operands[1],
        (Add | Or | Xor | Sll | Srl | Sra, _, Some(0)) | (Mul, _, Some(1)) | (And, _, Some(-1)) => {
            operands[0]
        }
        (Add | Or | Xor, Some(0), _) => operands[1],
        (Mul | And, _, Some(0)) | (Sll | Srl | Sra, Some(0), _) => Operand::ZERO,
        (opcode, Some(left), Some(right)) => Operand::number(match opcode {
            Mul => left.wrapping_mul(right),
            And => left & right,
            Or => left | right,
            Xor => left ^ right,
            Sll => left.wrapping_shl(right as u32),
            Sra => left.wrapping_shr(right as u32),
            Srl => (left as u32).wrapping_shr(right as u32) as i32,
            Slt => (left < right).into(),
            Sltu => ((left as u32) < right as u32).into(),
            _ => return None,
        }),
        _ => return None,
    })
}

fn remove_dead(function: &mut Function) {
    let (mut needs, mut pending) = (
        SecondaryMap::<Value, SmallVec<[Value; 4]>>::new(),
        Vec::new(),
    );
    pending.extend(&function.blocks[Function::ENTRY].parameters);
    for block in function.blocks.values() {
        for operation in &block.operations {
            match operation.result {
                _ if operation.has_effect() => pending.extend(operation.reads()),
                Some(result) => needs[result].extend(operation.reads()),
                None => {}
            }
        }
        for edge in block.edges() {
            let pairs = function.blocks[edge.target]
                .parameters
                .iter()
                .zip(&edge.arguments);
            pairs.for_each(|(&parameter, argument)| needs[parameter].extend(argument.value()));
        }
        if block.end.edge().is_none() {
            pending.extend(block.end.operands().filter_map(Operand::value));
            pending.extend(
                block
                    .end
                    .successor()
                    .iter()
                    .flat_map(|&it| &function.blocks[it].parameters),
            );
        }
    }
    let mut live = EntitySet::new();
    while let Some(value) = pending.pop() {
        if live.insert(value) {
            pending.extend(needs[value].iter().copied());
        }
    }
    let mut kept = SecondaryMap::<_, Vec<bool>>::new();
    for (id, block) in &mut function.blocks {
        kept[id] = block
            .parameters
            .iter()
            .map(|&it| live.contains(it))
            .collect();
        block.parameters.retain(|&it| live.contains(it));
        block
            .operations
            .retain(|it| it.has_effect() || it.result.is_some_and(|it| live.contains(it)));
    }
    for edge in function.blocks.values_mut().flat_map(Block::edges_mut) {
        let mut is_kept = kept[edge.target].iter();
        edge.arguments.retain(|_| is_kept.next() == Some(&true));
    }
}
