//! Which resources are taken in each cycle.

/// The issue slots or one kind of unit of a cluster, the buses, or the ports of a path.
pub type Resource = u16;

/// What one operation takes, all in the cycle of its issue. A resource may stand several times.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    count: u8,
    resources: [Resource; 7],
}

impl Demand {
    pub fn with(mut self, resource: Resource) -> Self {
        self.resources[usize::from(self.count)] = resource;
        self.count += 1;
        self
    }

    pub fn resources(&self) -> impl Iterator<Item = usize> + Clone {
        self.resources[..self.count.into()]
            .iter()
            .map(|&it| it.into())
    }

    pub fn times(&self, resource: usize) -> u8 {
        self.resources().filter(|&it| it == resource).count() as u8
    }
}

pub struct Table<'a> {
    capacity: &'a [u8],
    /// For each cycle, of each resource.
    used: Vec<u8>,
    /// For each 64 cycles, of each resource: those in which none of it is left.
    full: Vec<u64>,
}

impl<'a> Table<'a> {
    pub fn new(capacity: &'a [u8]) -> Self {
        Self {
            capacity,
            used: Vec::new(),
            full: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.used.clear();
        self.full.clear();
    }

    pub fn used(&self, cycle: i32, resource: usize) -> u8 {
        self.used
            .get(cycle as usize * self.capacity.len() + resource)
            .copied()
            .unwrap_or(0)
    }

    /// One that the cycle has too little of.
    pub fn lacking(&self, cycle: i32, demand: &Demand) -> Option<usize> {
        demand
            .resources()
            .find(|&it| self.used(cycle, it) + demand.times(it) > self.capacity[it])
    }

    pub fn earliest(&self, from: i32, demand: &Demand) -> i32 {
        let (width, mut cycle) = (self.capacity.len(), from.max(0) as usize);
        while let Some(words) = self
            .full
            .get(cycle / 64 * width..)
            .filter(|it| !it.is_empty())
        {
            let free = !demand.resources().fold(0, |all, it| all | words[it]) >> (cycle % 64);
            if free == 0 {
                cycle = (cycle | 63) + 1;
                continue;
            }
            cycle += free.trailing_zeros() as usize;
            // Only ports are ever wanted twice, and they follow a slot and a unit.
            if demand.count <= 2 || self.lacking(cycle as i32, demand).is_none() {
                break;
            }
            cycle += 1;
        }
        cycle as i32
    }

    pub fn take(&mut self, cycle: i32, demand: &Demand) {
        let (width, cycle) = (self.capacity.len(), cycle as usize);
        if cycle * width >= self.used.len() {
            self.used.resize((cycle / 64 + 1) * 64 * width, 0);
            self.full.resize((cycle / 64 + 1) * width, 0);
        }
        for resource in demand.resources() {
            let used = &mut self.used[cycle * width + resource];
            *used += 1;
            self.full[cycle / 64 * width + resource] |=
                u64::from(*used >= self.capacity[resource]) << (cycle % 64);
        }
    }

    pub fn take_earliest(&mut self, from: i32, demand: &Demand) -> i32 {
        let cycle = self.earliest(from, demand);
        self.take(cycle, demand);
        cycle
    }

    pub fn release(&mut self, cycle: i32, demand: &Demand) {
        let (width, cycle) = (self.capacity.len(), cycle as usize);
        for resource in demand.resources() {
            self.used[cycle * width + resource] -= 1;
            self.full[cycle / 64 * width + resource] &= !(1 << (cycle % 64));
        }
    }
}
