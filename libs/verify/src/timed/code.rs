//! The instructions of a timed function: what each costs, where it leads, and which values matter there.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use takt_avr::{
    Address, Core, Device, Effects, Flag, ImmediateOp, Instruction, Locations, Port, Reg, Space,
    Target, UnaryOp, decode, relative_target,
};
use takt_elf::{Image, Symbol};
use takt_record::timed::{Function, Mark, Site};

use super::budget::Charge;
use super::report::Flaw;

/// An index into [`Code::nodes`].
pub type NodeId = usize;

pub const ENTRY: NodeId = 1;
/// Stands for everything after the function. It has no exits.
pub const END: NodeId = 0;

pub struct Code<'a> {
    pub nodes: Vec<Node<'a>>,
}

pub struct Node<'a> {
    pub address: u64,
    /// A direct load or store of an I/O register is given as `in` or `out`.
    pub action: Instruction,
    pub effects: Effects,
    /// As it is in the file.
    pub instruction: Option<Instruction>,
    /// `None` for a call, and wherever else the time is not fixed.
    pub cycles: Option<i64>,
    pub sites: Vec<&'a Site>,
    /// For a branch or a skip, first the way on which it is not taken.
    pub exits: Vec<Exit>,
    /// Where the thread that it suspends goes on.
    pub resumed_at: Option<NodeId>,
    pub flaw: Option<Flaw>,
    /// Its time is right only if it loads from internal RAM.
    pub expects_ram: bool,
    /// A stretch ends before it, whatever the marks. Every loop has one.
    pub is_stop: bool,
    /// What may yet decide a branch, as it starts.
    pub live: Locations,
    pub countdown: Option<Countdown>,
    pub charge: Option<Charge>,
    pub shortcut: Option<Shortcut>,
}

/// Leads past a branch whose ways meet again after the same cycles, and compute nothing that is followed.
pub struct Shortcut {
    pub exit: Exit,
    pub writes: Locations,
}

#[derive(Clone, Copy)]
pub struct Exit {
    pub to: NodeId,
    /// Beyond the instruction's own.
    pub cycles: i64,
}

/// Followed instructions that take one from a counter, and leave in Z whether it ran out.
pub struct Countdown {
    /// Least significant first.
    pub counter: Vec<Reg>,
    pub cycles: i64,
    pub next: NodeId,
    /// The loop holds nothing else.
    pub is_delay: bool,
}

impl Node<'_> {
    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        self.sites.iter().map(|site| site.mark)
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.marks().any(|it| it == mark)
    }

    /// Whether other code runs before it comes back. `rcall .` only makes room on the stack.
    pub fn is_real_call(&self) -> bool {
        matches!(self.action, Instruction::Call(target) if target != Target::Relative(0))
            && !self.has(Mark::Suspend)
    }

    pub fn writes(&self) -> Locations {
        let writes = self.effects.writes;
        if !self.is_real_call() {
            return writes;
        }
        let is_clobbered = |reg: &Reg| !matches!(reg.index(), 2..=17 | 28 | 29);
        Locations::from_iter(Reg::all().filter(is_clobbered)) | (Locations::FLAGS - Flag::I)
    }

    /// What it needs to know, for `after` to be known when it ends.
    fn needs(&self, after: Locations) -> Locations {
        use Instruction::*;
        let (reads, writes) = (self.effects.reads, self.writes());
        let is_needed = match self.action {
            Branch { .. } | Skip(_) | Push(_) => true,
            In { .. } | Out { .. } => after.overlaps(writes),
            _ => self.charge.is_some() || after.overlaps(writes) && self.has(Mark::Follow),
        };
        (after - writes) | if is_needed { reads } else { Locations::NONE }
    }
}

impl<'a> Code<'a> {
    pub fn read(image: &Image, device: Device, symbol: &Symbol, function: &'a Function) -> Self {
        let mut reader = Reader {
            image,
            device,
            symbol,
            function,
            sites: FxHashMap::default(),
            ids: FxHashMap::default(),
            addresses: vec![symbol.address],
        };
        for site in &function.sites {
            reader.sites.entry(site.address).or_default().push(site);
        }
        reader.id(symbol.address);
        let mut nodes = vec![Node::at(symbol.address)];
        while let Some(&address) = reader.addresses.get(nodes.len()) {
            nodes.push(reader.node(address));
        }
        for node in nodes.iter_mut().filter(|node| node.has(Mark::Suspend)) {
            let next = (node.instruction).map(|it| node.address + u64::from(it.size()));
            node.resumed_at = next.and_then(|it| reader.ids.get(&it).copied());
        }
        let mut code = Self { nodes };
        let mut entries = vec![Vec::new(); code.nodes.len()];
        for (id, node) in code.nodes.iter().enumerate() {
            node.exits.iter().for_each(|exit| entries[exit.to].push(id));
        }
        code.find_live(&entries, function.is_masked);
        for (id, entries) in entries.iter().enumerate() {
            code.nodes[id].countdown = code.countdown_at(id);
            code.nodes[id].is_stop = code.is_stop(id, entries);
        }
        for id in 0..code.nodes.len() {
            code.nodes[id].shortcut = code.shortcut_at(id);
        }
        code
    }

    fn find_live(&mut self, entries: &[Vec<NodeId>], is_masked: bool) {
        let always = Locations::from_iter(is_masked.then_some(Flag::I));
        let mut work = Vec::from_iter(0..self.nodes.len());
        while let Some(id) = work.pop() {
            let exits = self.nodes[id].exits.iter();
            let after = exits.fold(always, |live, exit| live | self.nodes[exit.to].live);
            let live = self.nodes[id].needs(after) | always;
            if std::mem::replace(&mut self.nodes[id].live, live) != live {
                work.extend(&entries[id]);
            }
        }
    }

    fn countdown_at(&self, id: NodeId) -> Option<Countdown> {
        use ImmediateOp::{Sbci, Subi};
        use Instruction::*;
        let node = Some(&self.nodes[id]).filter(|node| node.has(Mark::Follow))?;
        let mut counter = match node.action {
            Unary {
                op: UnaryOp::Dec,
                d,
            } => vec![d],
            Immediate { op: Subi, d, k: 1 } => vec![d],
            Sbiw { d, k: 1 } => vec![d.low(), d.high()],
            _ => return None,
        };
        let (mut cycles, mut next) = (node.cycles?, node.exits.first()?.to);
        while node.writes().contains(Flag::C)
            && let higher = &self.nodes[next]
            && let Immediate { op: Sbci, d, k: 0 } = higher.action
            && higher.marks().eq([Mark::Follow])
            && counter.len() < 4
            && !counter.contains(&d)
        {
            counter.push(d);
            (cycles, next) = (cycles + higher.cycles?, higher.exits.first()?.to);
        }
        let test = &self.nodes[next];
        let is_delay = matches!(test.action, Branch { flag, set: false, .. } if flag == Flag::Z)
            && test.exits.last().is_some_and(|exit| exit.to == id);
        test.live.contains(Flag::Z).then_some(Countdown {
            counter,
            cycles,
            next,
            is_delay,
        })
    }

    fn is_stop(&self, id: NodeId, entries: &[NodeId]) -> bool {
        let node = &self.nodes[id];
        let stands_alone = |node: &Node| node.cycles.is_none() || node.writes().contains(Flag::I);
        let mut entries = entries.iter().map(|&before| &self.nodes[before]);
        entries.any(|before| before.address >= node.address || stands_alone(before))
            || stands_alone(node)
            || node.exits.len() > 2
            || node.flaw.is_some()
            || node.countdown.is_some()
    }

    fn shortcut_at(&self, id: NodeId) -> Option<Shortcut> {
        use Instruction::*;
        const MOST_INSTRUCTIONS: usize = 200;
        let forks = |node: &&Node| matches!(node.action, Branch { .. } | Skip(_));
        let mut node = Some(&self.nodes[id]).filter(forks)?;
        // By address, since only a stop is entered from behind.
        let mut ahead = BTreeMap::new();
        let (mut start, mut writes) = (-node.cycles?, Locations::NONE);
        for _ in 0..MOST_INSTRUCTIONS {
            for &Exit { to, cycles } in &node.exits {
                let cycles = start + node.cycles? + cycles;
                let other = ahead.insert((self.nodes[to].address, to), cycles);
                if other.is_some_and(|other| other != cycles) {
                    return None;
                }
            }
            let ((_, to), cycles) = ahead.pop_first()?;
            if ahead.is_empty() {
                let exit = Exit { to, cycles };
                return Some(Shortcut { exit, writes });
            }
            (node, start) = (&self.nodes[to], cycles);
            let moves_stack = matches!(node.action, Push(_) | Pop(_) | Call(_) | Ret)
                || matches!(node.action, In { port, .. } | Out { port, .. } if port.0 >= Port::SPL.0);
            if node.is_stop || moves_stack || !node.sites.is_empty() {
                return None;
            }
            writes |= node.writes();
        }
        None
    }
}

impl Node<'_> {
    fn at(address: u64) -> Self {
        Node {
            address,
            action: Instruction::Nop,
            effects: Effects::default(),
            instruction: None,
            cycles: None,
            sites: Vec::new(),
            exits: Vec::new(),
            resumed_at: None,
            flaw: None,
            expects_ram: false,
            is_stop: true,
            live: Locations::NONE,
            countdown: None,
            charge: None,
            shortcut: None,
        }
    }
}

struct Reader<'r, 'a> {
    image: &'r Image<'r>,
    device: Device,
    symbol: &'r Symbol,
    function: &'a Function,
    sites: FxHashMap<u64, Vec<&'a Site>>,
    ids: FxHashMap<u64, NodeId>,
    addresses: Vec<u64>,
}

impl<'a> Reader<'_, 'a> {
    fn id(&mut self, address: u64) -> NodeId {
        *self.ids.entry(address).or_insert_with(|| {
            self.addresses.push(address);
            self.addresses.len() - 1
        })
    }

    fn decode(&self, address: u64) -> Option<Instruction> {
        decode(self.image.code(address)?, self.device.core)
    }

    fn exit(&mut self, address: u64, cycles: i64) -> Result<Exit, Flaw> {
        let Symbol { size, .. } = *self.symbol;
        let other = self.image.symbols.around(address);
        let to = if size == 0 || self.symbol.covers(address) {
            self.id(address)
        } else if address.wrapping_sub(self.symbol.address) == size
            || other.is_some_and(|it| it.address == address)
        {
            // What follows a call that does not return, or a tail call.
            END
        } else {
            return Err(Flaw::LeavesFunction);
        };
        Ok(Exit { to, cycles })
    }

    fn node(&mut self, address: u64) -> Node<'a> {
        let mut node = Node::at(address);
        node.sites = self.sites.remove(&address).unwrap_or_default();
        node.instruction = self.decode(address);
        let Some(instruction) = node.instruction else {
            node.flaw = Some(Flaw::NoInstruction);
            return node;
        };
        node.action = action_of(instruction, self.device.core);
        node.effects = node.action.effects();
        node.charge = Charge::of(&node);
        if !node.is_real_call() {
            (node.cycles, node.expects_ram) = cost_of(instruction, self.device);
        }
        match check_marks(&node, instruction).and_then(|()| self.exits(&node, instruction)) {
            Ok(exits) => node.exits = exits,
            Err(flaw) => node.flaw = Some(flaw),
        }
        node
    }

    fn exits(&mut self, node: &Node, instruction: Instruction) -> Result<Vec<Exit>, Flaw> {
        use Instruction::*;
        let next = node.address + u64::from(instruction.size());
        let relative = |offset| relative_target(next, offset, |it| self.image.code(it).is_some());
        let direct = |target| match target {
            Target::Relative(offset) => Ok(relative(offset)),
            Target::Absolute(address) => Ok(address.into()),
            Target::Indirect | Target::ExtendedIndirect => Err(Flaw::UnknownTarget),
        };
        let ways = match instruction {
            Branch { offset, .. } => vec![(next, 0), (relative(offset), 1)],
            Skip(_) => {
                let size = self.decode(next).ok_or(Flaw::NoInstruction)?.size();
                vec![(next, 0), (next + u64::from(size), i64::from(size / 2))]
            }
            Jump(target) => vec![(direct(target)?, 0)],
            Call(target) if node.has(Mark::Suspend) => vec![(direct(target)?, 0)],
            Ret if node.has(Mark::Resume) => {
                let sites = self.function.sites.iter();
                let after = |site: &Site| {
                    let call = self.decode(site.address)?;
                    Some((site.address + u64::from(call.size()), 0))
                };
                let suspends = sites.filter(|site| site.mark == Mark::Suspend);
                let ways: Option<Vec<_>> = suspends.map(after).collect();
                ways.filter(|it| !it.is_empty())
                    .ok_or(Flaw::UnknownTarget)?
            }
            Ret | Reti => return Ok(vec![Exit { to: END, cycles: 0 }]),
            _ => vec![(next, 0)],
        };
        let exits = ways.into_iter().map(|(to, cycles)| self.exit(to, cycles));
        exits.collect()
    }
}

fn check_marks(node: &Node, instruction: Instruction) -> Result<(), Flaw> {
    use Instruction::*;
    let is_access = |mark: &Mark| matches!(mark, Mark::Access { .. });
    let fits = |mark| match mark {
        Mark::Access { .. } => {
            let reaches_memory = matches!(
                instruction,
                Load { .. }
                    | Store { .. }
                    | LoadProgram { .. }
                    | Atomic { .. }
                    | In { .. }
                    | Out { .. }
                    | SetPortBit { .. }
                    | Skip(takt_avr::Test::PortBit { .. })
            );
            reaches_memory && node.cycles.is_some() && node.marks().filter(is_access).count() == 1
        }
        Mark::Suspend => matches!(instruction, Call(_)),
        Mark::Resume => instruction == Ret,
        _ => true,
    };
    match node.marks().find(|&mark| !fits(mark)) {
        Some(Mark::Access { .. }) => Err(Flaw::NoAccess),
        Some(_) => Err(Flaw::NoSwitch),
        None => Ok(()),
    }
}

fn direct_address(address: Address) -> Option<u16> {
    match address {
        Address::Direct(address) => Some(address),
        Address::Short(address) => Some(address.into()),
        _ => None,
    }
}

/// The data space also holds the I/O registers and, on the classic core, r0 to r31.
fn action_of(instruction: Instruction, core: Core) -> Instruction {
    use Instruction::*;
    let first_port = if core == Core::Classic { 32 } else { 0 };
    let (Load { address, .. } | Store { address, .. }) = instruction else {
        return instruction;
    };
    let Some(address) = direct_address(address).filter(|&it| it < first_port + 64) else {
        return instruction;
    };
    let port = address.checked_sub(first_port).map(|it| Port(it as u8));
    match (instruction, port, Reg::new(address as u8)) {
        (Load { d, .. }, Some(port), _) => In { d, port },
        (Store { r, .. }, Some(port), _) => Out { port, r },
        (Store { r, .. }, None, Some(d)) => Instruction::binary(takt_avr::BinaryOp::Mov, d, r),
        _ => instruction,
    }
}

/// The cycles, and whether they rest on a guess that a load is from internal RAM.
fn cost_of(instruction: Instruction, device: Device) -> (Option<i64>, bool) {
    let (cycles, core) = (instruction.cycles(device).map(i64::from), device.core);
    let address = match instruction {
        Instruction::Load { address, .. } if core != Core::Classic => address,
        _ => return (cycles, false),
    };
    let Some(address) = direct_address(address) else {
        return (cycles, true);
    };
    let spaces = Vec::from_iter(core.spaces(address.into(), address.into()));
    // The time of mapped flash and EEPROM is left to the device, except on the reduced core.
    let is_fixed = |space: &&Space| **space != Space::NonVolatile || core == Core::Reduced;
    let extra = spaces.iter().find(is_fixed);
    let extra = extra.map(|&space| i64::from(core.load_difference(space)));
    (cycles.zip(extra).map(|(a, b)| a + b), spaces.len() > 1)
}
