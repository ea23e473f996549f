//! Holds the cycles of Takt's build against the marks that the ordinary build reported.

use super::observe::{Access, Mark, Run};
use anyhow::{Context, Result, anyhow, ensure};
use takt_simulator::{Direction, Program, Transfer};

/// The timed accesses since an origin.
struct Sequence {
    last: Transfer,
    /// The cycles by which the last access came after its exact time.
    drift: f64,
}

/// The two runs have the same accesses. Gives the number of gaps.
pub fn check(ordinary: &Run, timed: &Run, program: &Program) -> Result<usize> {
    let place = |index: usize| {
        let Access { effect, transfer } = &timed.accesses[index];
        let instruction = program.describe(transfer.pc);
        format!("at access {index}, to {} by {instruction}", effect.place)
    };
    let (mut depth, mut is_masked, mut gaps) = (0, false, 0);
    let mut sequence: Option<Sequence> = None;
    let mut last_poll: Option<(usize, u64)> = None;
    let first_mark = ordinary.marks.first();
    same_interrupts(ordinary, timed, 0..first_mark.map_or(0, |it| it.0), place)?;

    for (position, &(first, mark)) in ordinary.marks.iter().enumerate() {
        let next_mark = ordinary.marks.get(position + 1);
        let until_next = first..next_mark.map_or(timed.accesses.len(), |it| it.0);
        let poll = last_poll.take();
        match mark {
            Mark::Enter { is_masked: masks } => {
                if depth == 0 {
                    (is_masked, sequence) = (masks, None);
                }
                depth += 1;
            }
            Mark::Leave => depth -= 1,
            // A secondary's loop, which has no access to measure.
            Mark::Latency(_) if until_next.is_empty() => {}
            Mark::Latency(most) => {
                let pc = |index: usize| ordinary.accesses[index].transfer.pc;
                let cycle = |index: usize| timed.accesses[index].transfer.cycle;
                if let Some((before, most)) = poll.filter(|poll| pc(poll.0) == pc(first)) {
                    let latency = cycle(first) - cycle(before);
                    ensure!(
                        latency <= most,
                        "the loop comes round after {latency} cycles, not within {most}\n{}",
                        place(first)
                    );
                }
                last_poll = Some((first, most));
            }
            Mark::Start | Mark::Ratio { .. } | Mark::Window { .. } => {
                let writes = |&at: &usize| timed.accesses[at].effect.direction == Direction::Write;
                let index = (until_next.clone().find(writes)).or(until_next.clone().next());
                let index = index.context("no access to a port or `io_*` follows a mark")?;
                let last = timed.accesses[index].transfer;
                match &mut sequence {
                    Some(sequence) if mark != Mark::Start => {
                        let kept = sequence.extend(mark, last, is_masked);
                        kept.map_err(|error| anyhow!("{error}\n{}", place(index)))?;
                        gaps += 1;
                    }
                    _ => sequence = Some(Sequence { last, drift: 0.0 }),
                }
            }
        }
        if depth == 0 || !is_masked {
            same_interrupts(ordinary, timed, until_next, place)?;
        }
    }
    Ok(gaps)
}

impl Sequence {
    fn extend(&mut self, mark: Mark, access: Transfer, is_masked: bool) -> Result<()> {
        let gap = access.cycle - self.last.cycle;
        let promised = match mark {
            Mark::Ratio { cycles, over } => {
                self.drift += gap as f64 - cycles as f64 / over as f64;
                cycles / over..=cycles.div_ceil(over)
            }
            Mark::Window { min, max } => min..=max,
            _ => unreachable!("only those two promise a gap"),
        };
        ensure!(
            promised.contains(&gap),
            "the gap has {gap} cycles, not {promised:?}"
        );
        let drift = self.drift;
        ensure!(
            drift.abs() < 1.000_001,
            "the gaps have drifted by {drift:.2} cycles"
        );
        ensure!(
            !is_masked || access.interruptible_at < Some(self.last.cycle),
            "interrupts are on in the gap"
        );
        self.last = access;
        Ok(())
    }
}

fn same_interrupts(
    ordinary: &Run,
    timed: &Run,
    accesses: std::ops::Range<usize>,
    place: impl Fn(usize) -> String,
) -> Result<()> {
    for index in accesses {
        let [expected, actual] = [ordinary, timed].map(|run| {
            let transfer = run.accesses[index].transfer;
            transfer.interruptible_at == Some(transfer.cycle)
        });
        ensure!(
            expected == actual,
            "interrupts are not as the program left them\n{}",
            place(index)
        );
    }
    Ok(())
}
