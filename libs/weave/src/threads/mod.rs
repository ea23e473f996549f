//! Asynchronous software thread integration.
//!
//! The primary is scheduled alone, which shows its [`idle`] time. The secondary is [`flatten`]ed and cut
//! into [`segments`] that follow a [`pattern`]: either a length between coroutine [`calls`], or the
//! rhythm of a region of the primary, whose code it then hosts ([`trace`]). [`search`] tries
//! patterns for the most progress within a limit of size.

mod assemble;
mod borrow;
mod builds;
mod calls;
mod candidates;
mod colour;
mod confine;
mod copies;
mod dispatch;
mod effort;
mod fit;
mod flatten;
mod idle;
mod meter;
mod partition;
mod pattern;
mod pauses;
mod positions;
mod search;
mod segments;
mod servers;
mod sharing;
mod storage;
mod trace;
mod yields;

use takt_avr::{BinaryOp, Flag, Instruction, Locations, Port, Test, UnaryOp};
use takt_flow::Graph;

use crate::Loader;
use crate::code::{Code, Condition, Exit};
use crate::error::Error;
use crate::gaps::closure;
use crate::op::{Line, Mark, NO_LINE, Op, Role};
use crate::schedule::{Schedule, motion};
pub use builds::Compiler;
use effort::Effort;
pub use partition::Partitioner;
use positions::Thread;
use sharing::{Sharing, Usage};
pub use storage::Storage;
use storage::{load, store};

/// Whoever states less expects no coroutine call.
const SHORTEST_LATENCY: u32 = 24;

/// The primary, with its own work fitted into its gaps.
#[derive(Clone)]
pub struct Primary {
    pub schedule: Schedule,
    /// Its size over that of an ordinary build, from which the integration may grow.
    inflation: f64,
    effort: Effort,
    storage: Storage,
}

/// One thread or several.
#[derive(Clone)]
pub struct Secondary {
    threads: Vec<Code>,
    /// Their size as ordinary code, from which the integration may grow.
    pub ordinary_bytes: u32,
    storage: Storage,
}

/// The secondaries as one thread.
struct Merged {
    code: Code,
    ordinary_bytes: u32,
    effort: Effort,
    storage: Storage,
}

pub struct Integration {
    pub schedule: Schedule,
    pub storage: [Storage; 3],
    /// Of the cycles in the primary's gaps, the share that the secondary is expected to turn into work.
    pub share: f64,
    /// The loops that wait for a device and never call the secondary, unless their latency rules it out.
    pub deaf_waits: Vec<Line>,
}

impl Loader<'_> {
    fn thread(&mut self, name: &str, storage: &mut Storage) -> Result<Code, Error> {
        let mut code = self.root(name, self.machine.zero().into())?;
        code.drop_saves();
        Ok(code.without_frame(storage, &mut self.names).unwrap_or(code))
    }

    /// From the open file, in which it leaves `reserved` alone. It may be late.
    pub fn primary(
        &mut self,
        name: &str,
        reserved: Locations,
        inflation: f64,
        mut storage: Storage,
    ) -> Result<Primary, Error> {
        let code = self.thread(name, &mut storage)?;
        let mut code = self.with_known_gaps(code)?;
        let spare = code.own_registers();
        code.tighten(spare);
        let effort = Effort::of(&code);
        Ok(Primary {
            schedule: motion::fit(code, spare | (self.machine.scratch() - reserved))?,
            inflation,
            effort,
            storage,
        })
    }

    /// From the open file.
    pub fn secondary(
        &mut self,
        names: &[String],
        mut storage: Storage,
    ) -> Result<Secondary, Error> {
        let mut threads = Vec::new();
        for name in names {
            let code = self.thread(name, &mut storage)?;
            let mut code = self.flat_thread(code, &mut storage)?;
            code.tighten(code.own_registers());
            threads.push(code);
        }
        Ok(Secondary {
            ordinary_bytes: threads.iter().map(Code::bytes).sum(),
            threads,
            storage,
        })
    }

    fn integrate(
        &mut self,
        primary: &Primary,
        secondary: &Merged,
        is_masked: bool,
        storage: &str,
    ) -> Result<Integration, Error> {
        self.weave(primary, secondary, is_masked, storage)
            .or_else(|error| {
                let is_cramped = matches!(error, Error::NoRoom { .. });
                let gathered = is_cramped
                    .then(|| idle::gathered(&primary.schedule))
                    .flatten();
                let primary = Primary {
                    schedule: gathered.ok_or(error)?,
                    ..primary.clone()
                };
                self.weave(&primary, secondary, is_masked, storage)
            })
    }

    fn weave(
        &mut self,
        primary: &Primary,
        secondary: &Merged,
        is_masked: bool,
        storage: &str,
    ) -> Result<Integration, Error> {
        let (mut storage, others) = (
            Storage::new(storage.to_owned()),
            [primary.storage.clone(), secondary.storage.clone()],
        );
        let (ordinary_bytes, inflation) = (secondary.ordinary_bytes, primary.inflation);
        let (mut primary, mut secondary) = (primary.schedule.code.clone(), secondary.code.clone());
        let running =
            (primary.returns() && secondary.returns()).then(|| storage.byte(&mut self.names));
        end_in_idling(&mut secondary, running);
        let spared = Locations::from(Flag::T) - primary.written();
        let thread = Thread::of(&secondary, ordinary_bytes, is_masked, spared)?;
        let sharing = Sharing::between(
            &primary,
            Usage::of(&secondary),
            &mut storage,
            &mut self.names,
        )?;
        primary.split_after(|op| op.is_border() || op.role == Role::Mark(Mark::Join));
        let mut waits = idle::mark_waits(&mut primary, thread.serves)?;
        waits.extend(join(&mut primary, &sharing, running));
        let enclose = |code: &mut Code| enclose(code, &sharing, is_masked);
        let (schedule, share) = search::best(
            Schedule::of(primary)?.on_time()?,
            inflation,
            &waits,
            &thread,
            &sharing,
            &enclose,
        )?;
        let ([first, second], code) = (others, &schedule.code);
        let calls = |node| matches!(code[node].exit, Exit::Resume { .. });
        let is_deaf = |wait: &&idle::Wait| {
            let onward = |it| code[it].exit.targets().filter(|&to| to != wait.header);
            wait.reads_device
                && wait.stated.is_none_or(|it| it.0 >= SHORTEST_LATENCY)
                && !closure([wait.node], onward).iter().any(calls)
        };
        Ok(Integration {
            deaf_waits: waits
                .iter()
                .filter(is_deaf)
                .map(|it| code[it.header].line)
                .collect(),
            schedule,
            storage: [storage, first, second],
            share,
        })
    }
}

/// A secondary that has ended goes on taking its turns.
fn end_in_idling(code: &mut Code, running: Option<takt_avr::code::Symbol>) {
    let idling = code.add(Vec::new(), Exit::Stop, NO_LINE);
    let zero = code.machine.zero();
    for block in code.blocks.values_mut() {
        if let Exit::Return { .. } = block.exit {
            block
                .ops
                .extend(running.map(|it| store(it, zero, block.line)));
            block.exit = Exit::Jump(idling);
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
            header: test,
            stated: None,
            reads_device: false,
            is_last: true,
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
