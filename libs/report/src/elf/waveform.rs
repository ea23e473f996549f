//! Timed accesses as a waveform: a trace for each port, above what the processor does meanwhile.

use std::collections::BTreeSet;

use maud::{Markup, html};
use takt_avr::{Address, Instruction, Test};
use takt_verify::timed::trace::{Access, Gap};

use super::gaps::{look, place_of, totals};
use crate::page::{grouped, left_out, share};

const MOST_ROWS: usize = 5;
const MOST_LANES: usize = 6;
/// How many accesses are drawn from the start, and from each line that is reached later.
const AT_START: usize = 12;
const AT_NEW_LINE: usize = 5;
const LEFT: f64 = 116.0;
const RIGHT: f64 = 1140.0;
/// The mean width of a gap, and the least and the most of any.
const USUAL: f64 = 84.0;
const NARROWEST: f64 = 24.0;
const WIDEST: f64 = 340.0;
/// Before an origin, whose time is not fixed.
const PAUSE: f64 = 30.0;
const TOP: f64 = 22.0;
const LANE: f64 = 26.0;
const SWING: f64 = 16.0;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Port(u8),
    Memory(u16),
    Pointer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lane {
    Reads(Target),
    Writes(Target),
    /// Of a port, whose level the instruction tells.
    Bit(u8, u8),
}

impl Lane {
    /// With the level that the access leaves there.
    fn of(access: &Access) -> (Self, Option<bool>) {
        let memory = |address| match address {
            Address::Direct(address) => Target::Memory(address),
            Address::Short(address) => Target::Memory(address.into()),
            _ => Target::Pointer,
        };
        let lane = match access.instruction {
            Instruction::SetPortBit { port, bit, value } => {
                return (Self::Bit(port.0, bit), Some(value));
            }
            Instruction::Out { port, .. } => Self::Writes(Target::Port(port.0)),
            Instruction::In { port, .. } | Instruction::Skip(Test::PortBit { port, .. }) => {
                Self::Reads(Target::Port(port.0))
            }
            Instruction::Store { address, .. } => Self::Writes(memory(address)),
            Instruction::Atomic { .. } => Self::Writes(Target::Pointer),
            Instruction::Load { address, .. } => Self::Reads(memory(address)),
            _ => Self::Reads(Target::Pointer),
        };
        (lane, None)
    }

    fn name(self) -> String {
        let name = |target| match target {
            Target::Port(port) => format!("I/O {port:#04x}"),
            Target::Memory(address) => format!("{address:#06x}"),
            Target::Pointer => "by pointer".to_owned(),
        };
        match self {
            Self::Reads(target) => format!("read {}", name(target)),
            Self::Writes(target) => format!("write {}", name(target)),
            Self::Bit(port, bit) => format!("{} bit {bit}", name(Target::Port(port))),
        }
    }

    /// Whether an access of `other` may change it.
    fn is_changed_by(self, other: Self) -> bool {
        match (self, other) {
            (Self::Bit(port, _), Self::Writes(Target::Port(whole)))
            | (Self::Writes(Target::Port(whole)), Self::Bit(port, _)) => port == whole,
            _ => self == other,
        }
    }
}

/// An access, with the stretch of a row that leads up to it.
struct Slot<'a> {
    access: &'a Access,
    /// `None` for an origin, and where accesses before it are left out.
    gap: Option<&'a Gap>,
    start: f64,
    end: f64,
}

fn cycles(gap: &Gap) -> u64 {
    gap.pieces.iter().map(|it| it.cycles).sum()
}

/// The indices of those that show something new.
fn worth_drawing(accesses: &[Access]) -> BTreeSet<usize> {
    let mut seen = BTreeSet::new();
    let new = (0..accesses.len()).filter(|&it| seen.insert(place_of(&accesses[it])));
    let around = new.flat_map(|it| it.saturating_sub(1)..it + AT_NEW_LINE);
    (0..AT_START)
        .chain(around)
        .filter(|&it| it < accesses.len())
        .collect()
}

pub fn of(accesses: &[Access]) -> Markup {
    let wanted = worth_drawing(accesses);
    let gaps = wanted.iter().filter_map(|&it| accesses[it].gap.as_ref());
    let mut lengths = Vec::from_iter(gaps.map(cycles));
    lengths.sort_unstable();
    // One pause of a protocol must not squeeze all its bits.
    let longest = 8 * lengths.get(lengths.len() / 2).copied().unwrap_or(0);
    let total: u64 = lengths.iter().map(|&it| it.min(longest)).sum();
    let scale = USUAL * share(lengths.len() as u64, total);
    let (mut rows, mut x, mut is_to_scale) = (vec![Vec::new()], LEFT, true);

    for &index in &wanted {
        let access = &accesses[index];
        let gap = access
            .gap
            .as_ref()
            .filter(|_| wanted.contains(&(index - 1)));
        let exact = gap.map_or(PAUSE, |it| scale * cycles(it) as f64);
        let width = exact.clamp(NARROWEST, WIDEST);
        if x + width > RIGHT {
            if rows.len() == MOST_ROWS {
                break;
            }
            rows.push(Vec::new());
            x = LEFT;
        }
        is_to_scale &= width == exact;
        let (start, end, last) = (x, x + width.round(), rows.len() - 1);
        rows[last].push(Slot {
            access,
            gap,
            start,
            end,
        });
        x = end;
    }
    let drawn = rows.iter().map(Vec::len).sum();
    let mut lanes = Vec::new();
    for (lane, _) in rows.iter().flatten().map(|it| Lane::of(it.access)) {
        lanes.extend((!lanes.contains(&lane)).then_some(lane));
    }
    let all_lanes = lanes.len();
    let mut lanes = Vec::from_iter(lanes.into_iter().take(MOST_LANES).map(|it| (it, None)));
    html! {
        @for slots in rows.iter().filter(|it| !it.is_empty()) { (row(slots, &mut lanes)) }
        p.legend { span { "⋯ any time may pass" } span { "≈ accesses are left out" } span { "↓ a read" } }
        @if !is_to_scale { p.note { "The shortest and the longest gaps are not to scale." } }
        (left_out(drawn, accesses.len(), "accesses on this way are drawn; the table counts all"))
        (left_out(MOST_LANES, all_lanes, "signals are drawn"))
    }
}

/// Each lane comes with its level, which the next row goes on from.
fn row(slots: &[Slot], lanes: &mut [(Lane, Option<bool>)]) -> Markup {
    let bar = TOP + LANE * lanes.len() as f64;
    let (width, height) = (RIGHT + 20.0, bar + 40.0);
    html! {
        svg.wave width=(width) height=(height) viewBox=(format!("0 0 {width} {height}")) {
            text y=(TOP - 10.0) { "line" }
            text y=(bar + 12.0) { "processor" }
            text y=(bar + 29.0) { "cycles" }
            @for slot in slots {
                path.tick d=(format!("M{} {}V{}", slot.end, TOP - 7.0, bar + 20.0)) {}
                @if let Some(source) = &slot.access.source { text.middle x=(slot.end) y=(TOP - 10.0) { (source.line) } }
                (activity(slot, bar))
            }
            @for (index, (lane, level)) in lanes.iter_mut().enumerate() {
                @let top = TOP + LANE * index as f64;
                text y=(top + 12.0) { (lane.name()) }
                path.signal d=(signal(slots, *lane, level, top)) {}
            }
        }
    }
}

/// A value that is not known is drawn as both levels, which cross where it is written.
fn signal(slots: &[Slot], lane: Lane, level: &mut Option<bool>, top: f64) -> String {
    const SLOPE: f64 = 3.0;
    let (mut path, bottom, middle) = (String::new(), top + SWING, top + SWING / 2.0);
    let mut lead = 0.0;
    for &Slot {
        access,
        gap,
        start,
        end,
    } in slots
    {
        if gap.is_none() {
            *level = None;
        }
        let (other, new_level) = Lane::of(access);
        let is_changed = lane.is_changed_by(other);
        if let Lane::Reads(_) = lane {
            path += &format!("M{start} {bottom}H{end}");
            if is_changed {
                path += &format!(
                    "V{top}M{} {middle}L{end} {bottom}l4 -{}",
                    end - 4.0,
                    SWING / 2.0
                );
            }
            continue;
        }
        let is_bus = matches!(lane, Lane::Writes(_));
        let tail = if is_changed && is_bus { SLOPE } else { 0.0 };
        for (y, is_high) in [(top, true), (bottom, false)] {
            if level.is_none_or(|it| it == is_high) {
                path += &format!("M{} {y}H{}", start + lead, end - tail);
            }
        }
        lead = tail;
        if is_changed && is_bus {
            let (before, after) = (end - SLOPE, end + SLOPE);
            path += &format!("M{before} {top}L{after} {bottom}M{before} {bottom}L{after} {top}");
        } else if is_changed && (level.is_none() || *level != new_level) {
            path += &format!("M{end} {top}V{bottom}");
            *level = new_level;
        }
    }
    path
}

fn activity(
    &Slot {
        access,
        gap,
        start,
        end,
    }: &Slot,
    y: f64,
) -> Markup {
    let middle = (start + end) / 2.0;
    let Some(gap) = gap else {
        let (sign, meaning) = match access.gap {
            Some(_) => ("≈", "accesses before it are left out"),
            None => ("⋯", "an origin, which may come at any time"),
        };
        return html! {
            g { title { (place_of(access)) ": " (meaning) } text.middle x=(middle) y=(y + 12.0) { (sign) } }
        };
    };
    let (totals, length) = (totals(&gap.pieces), cycles(gap));
    let runs = gap.pieces.chunk_by(|a, b| a.activity == b.activity);
    let mut runs =
        Vec::from_iter(runs.map(|it| (it[0].activity, it.iter().map(|it| it.cycles).sum::<u64>())));
    // Finer stripes could not be seen.
    if runs.len() as f64 > (end - start) / 3.0 {
        runs = Vec::from_iter(totals.clone());
    }
    let scale = (end - start - 1.0) / length.max(1) as f64;
    let stripes = runs.iter().scan(0, |done, &(activity, cycles)| {
        *done += cycles;
        Some((activity, *done - cycles, cycles))
    });
    let parts = totals
        .iter()
        .map(|(&it, &part)| format!("{} {}", grouped(part), look(it).1));
    html! {
        g {
            title { (place_of(access)) " after " (grouped(length)) ": " (Vec::from_iter(parts).join(", ")) }
            @for (activity, before, cycles) in stripes {
                rect class=(look(activity).0) x=(format!("{:.1}", start + 0.5 + scale * before as f64)) y=(y)
                    width=(format!("{:.1}", scale * cycles as f64)) height="16" {}
            }
            text.middle x=(middle) y=(y + 29.0) { (grouped(length)) }
        }
    }
}
