//! Asynchronous software thread integration.
//!
//! The primary is scheduled alone, which shows its [`idle`] time. The secondary is [`flatten`]ed and cut
//! into [`segments`] that follow a [`pattern`]: either a length between coroutine [`calls`], or the
//! rhythm of the primary's busiest loop, whose code it then hosts ([`trace`]). [`search`] tries
//! patterns for the most progress within a limit of size.

mod assemble;
mod calls;
mod flatten;
mod idle;
mod pattern;
mod positions;
mod search;
mod segments;
mod sharing;
mod trace;

use takt_avr::{BinaryOp, Flag, Instruction, Port, Test, UnaryOp};
use takt_flow::Graph;
use takt_record::timed;

use crate::Loader;
use crate::code::{Code, Condition, Exit};
use crate::error::Error;
use crate::op::{Mark, NO_LINE, Op, Role};
use crate::schedule::{Schedule, motion};
use positions::Thread;
use sharing::{Sharing, Storage, load, store};

/// The primary, with its own work fitted into its gaps.
#[derive(Clone)]
pub struct Primary(pub Schedule);

#[derive(Clone)]
pub struct Secondary(Code);

pub struct Integration {
    pub schedule: Schedule,
    /// The size of the variable that the code needs.
    pub storage_bytes: u32,
    /// Of the cycles in the primary's gaps, the share that the secondary is expected to turn into work.
    pub share: f64,
}

impl Loader<'_> {
    /// From the open file. It may be late.
    pub fn primary(&mut self, name: &str) -> Result<Primary, Error> {
        let mut code = self.with_known_gaps(name, self.machine.zero().into())?;
        code.drop_saves();
        let spare = code.own_registers();
        code.tighten(spare);
        motion::fit(code, spare | self.machine.scratch()).map(Primary)
    }

    /// From the open file.
    pub fn secondary(&mut self, name: &str) -> Result<Secondary, Error> {
        let mut code = self.flat_thread(name)?;
        code.tighten(code.own_registers());
        Ok(Secondary(code))
    }

    /// `storage` names a variable for the code's own use.
    pub fn integrate(
        &mut self,
        primary: &Primary,
        secondary: &Secondary,
        is_masked: bool,
        storage: &str,
    ) -> Result<Integration, Error> {
        let mut storage = Storage {
            names: &mut self.names,
            symbol: storage,
            bytes: 0,
        };
        let (mut primary, mut secondary) = (primary.0.code.clone(), secondary.0.clone());
        let running = (primary.returns() && secondary.returns()).then(|| storage.byte());
        end_in_idling(&mut secondary, running);
        let thread = Thread::of(&secondary, is_masked)?;
        let sharing = Sharing::between(&mut primary, &thread, &mut storage)?;
        primary.split_after(|op| op.is_border() || op.role == Role::Mark(Mark::Join));
        let mut waits = idle::mark_waits(&mut primary)?;
        waits.extend(join(&mut primary, &sharing, running));
        let enclose = |code: &mut Code| enclose(code, &sharing, is_masked);
        let (schedule, share) = search::best(
            Schedule::of(primary)?.on_time()?,
            &waits,
            &thread,
            &sharing,
            &enclose,
        )?;
        Ok(Integration {
            schedule,
            storage_bytes: storage.bytes,
            share,
        })
    }
}

/// A secondary that has ended goes on taking its turns.
fn end_in_idling(code: &mut Code, running: Option<takt_avr::code::Symbol>) {
    let idling = code.add(Vec::new(), Exit::Stop, NO_LINE);
    let zero = code.machine.zero();
    let mut servers = 0..;
    for block in code.blocks.values_mut() {
        if let Exit::Return { .. } = block.exit {
            block
                .ops
                .extend(running.map(|it| store(it, zero, block.line)));
            block.exit = Exit::Jump(idling);
        }
        for op in &mut block.ops {
            if let Role::Mark(Mark::Latency(max)) = op.role {
                op.role = Role::Mark(Mark::Promise(timed::Mark::Serve {
                    server: servers.next().unwrap_or_default(),
                    max,
                }));
            }
        }
    }
    code.drop_unreachable();
}

/// Has the primary wait for the secondary before it returns. Without `running`, that is for ever.
fn join(
    code: &mut Code,
    sharing: &Sharing,
    running: Option<takt_avr::code::Symbol>,
) -> Vec<idle::Wait> {
    let spare = sharing.count;
    for block in code.blocks.values_mut() {
        if let (Some(index), Some(running)) = (
            block
                .ops
                .iter()
                .position(|it| it.role == Role::Mark(Mark::Spawn)),
            running,
        ) {
            let set = [
                Instruction::binary(BinaryOp::Eor, spare, spare),
                Instruction::unary(UnaryOp::Inc, spare),
            ];
            block.ops.splice(
                index..index,
                set.map(|it| Op::new(it, NO_LINE))
                    .into_iter()
                    .chain([store(running, spare, NO_LINE)]),
            );
        }
    }
    let ends = Vec::from_iter(code.blocks.keys().filter(|&it| {
        code[it]
            .ops
            .last()
            .is_some_and(|op| op.role == Role::Mark(Mark::Join))
    }));
    let wait = |end| {
        let [test, turn, rest] = [(); 3].map(|()| code.split(end, code[end].ops.len()));
        // Each split comes before the earlier ones.
        let (test, rest) = (rest, test);
        code[turn].exit = Exit::Jump(test);
        if let Some(running) = running {
            code[test].ops = vec![load(spare, running, NO_LINE)];
            code[test].exit = Exit::Branch {
                condition: Condition::Test(Test::Bit {
                    r: spare,
                    bit: 0,
                    set: true,
                }),
                yes: turn,
                no: rest,
            };
            code[rest].ops = vec![
                Op::new(Instruction::Pop(spare), NO_LINE);
                code.machine.return_address_bytes()
            ];
        }
        idle::Wait {
            node: turn,
            stated: None,
            reads_device: false,
        }
    };
    ends.into_iter().map(wait).collect()
}

/// Makes it a function that keeps the calling convention.
fn enclose(code: &mut Code, sharing: &Sharing, is_masked: bool) {
    let (machine, spare, port) = (code.machine, sharing.count, Port::SREG);
    let saved = Vec::from_iter(
        ((code.written() | spare) & machine.preserved())
            .registers()
            .filter(|_| code.returns()),
    );
    let mut opening = Vec::from_iter(saved.iter().map(|&it| Instruction::Push(it)));
    let mut closing = Vec::from_iter(saved.iter().rev().map(|&it| Instruction::Pop(it)));
    if is_masked {
        opening.extend([
            Instruction::In { d: spare, port },
            Instruction::Push(spare),
            Instruction::SetFlag {
                flag: Flag::I,
                value: false,
            },
        ]);
        closing.splice(
            ..0,
            [Instruction::Pop(spare), Instruction::Out { port, r: spare }],
        );
    }
    code[Graph::ENTRY]
        .ops
        .splice(..0, opening.into_iter().map(|it| Op::new(it, NO_LINE)));
    for block in code.blocks.values_mut() {
        if let Exit::Return { live, .. } = &mut block.exit {
            *live = machine.preserved() | machine.zero();
            block
                .ops
                .extend(closing.iter().map(|&it| Op::new(it, NO_LINE)));
        }
    }
}
