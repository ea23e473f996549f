//! Anneals an assignment toward the least use of the busiest resource, transfers included.
//!
//! That is all that bounds a pipelined loop without recurrences, and most of what bounds a wide block.

use cranelift_entity::EntityRef;
use fastrand::Rng;
use smallvec::SmallVec;
use takt_vliw_machine::{ClusterId, Opcode, PathKind};

use crate::fabric::{ClusterSet, Fabric};
use crate::table::Demand;

#[derive(Clone, Default)]
pub struct Task {
    pub opcode: Option<Opcode>,
    pub able: ClusterSet,
    /// These are positions among the supplies.
    pub reads: SmallVec<[usize; 3]>,
    pub result: Option<usize>,
    /// Its cluster matters to [`Latency`].
    pub is_critical: bool,
}

/// What it takes to have a value in a cluster.
#[derive(Clone, Copy)]
pub enum Supply {
    /// A transfer from the cluster of this task.
    Made(usize),
    Held(ClusterId),
    /// An operation there.
    Repeated,
    /// A register there, all the time.
    Resident,
}

/// The cycles that an assignment needs on account of its latencies.
pub type Latency<'a> = &'a mut dyn FnMut(&[ClusterId]) -> f32;

pub struct Problem {
    tasks: Vec<Task>,
    supplies: Vec<Supply>,
    /// Values that must reach a cluster, whatever reads them.
    wanted: Vec<(usize, ClusterId)>,
    pub neighbours: Neighbours,
}

/// For each task, those that it exchanges a value with.
pub struct Neighbours(Vec<SmallVec<[usize; 4]>>);

impl Neighbours {
    /// A cluster that the task might gain from.
    pub fn attractive(
        &self,
        task: usize,
        sites: &[ClusterId],
        able: ClusterSet,
        random: &mut Rng,
    ) -> Option<ClusterId> {
        let near = self.0[task]
            .get(random.usize(..=self.0[task].len()))
            .map(|&it| sites[it]);
        let any = || able.iter().nth(random.usize(..able.len().max(1)));
        near.filter(|&it| it != sites[task] && able.contains(it))
            .or_else(any)
            .filter(|&it| it != sites[task])
    }

    /// The task, and some that are connected to it within its cluster.
    pub fn group(
        &self,
        task: usize,
        sites: &[ClusterId],
        may_join: impl Fn(usize) -> bool,
        random: &mut Rng,
    ) -> SmallVec<[usize; 32]> {
        let size = [1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 10, 24][random.usize(..12)];
        let (mut group, mut next) = (SmallVec::<[usize; 32]>::from_slice(&[task]), 0);
        while let Some(&member) = group.get(next) {
            let near = &self.0[member];
            let first = random.usize(..near.len().max(1));
            for &other in near[first..].iter().chain(&near[..first]).take(8) {
                if group.len() < size
                    && sites[other] == sites[task]
                    && may_join(other)
                    && !group.contains(&other)
                {
                    group.push(other);
                }
            }
            next += 1;
        }
        group
    }
}

impl Problem {
    pub fn new(tasks: Vec<Task>, supplies: Vec<Supply>, wanted: Vec<(usize, ClusterId)>) -> Self {
        let mut neighbours = vec![SmallVec::new(); tasks.len()];
        for (user, task) in tasks.iter().enumerate() {
            for &item in &task.reads {
                if let Supply::Made(maker) = supplies[item] {
                    neighbours[user].push(maker);
                    neighbours[maker].push(user);
                }
            }
        }
        Self {
            tasks,
            supplies,
            wanted,
            neighbours: Neighbours(neighbours),
        }
    }

    /// Cuts the program's order into runs, `rounds` for each cluster. Copies of a loop's body thus stay whole.
    pub fn in_runs(&self, fabric: &Fabric, rounds: usize) -> Vec<ClusterId> {
        let clusters = fabric.clusters();
        let run =
            |index: usize| ClusterId::new(index * clusters * rounds / self.tasks.len() % clusters);
        self.tasks
            .iter()
            .enumerate()
            .map(|(index, task)| task.able.nearest(run(index)))
            .collect()
    }

    pub fn anneal(
        &self,
        fabric: &Fabric,
        start: Vec<ClusterId>,
        steps: usize,
        heat: f32,
        latency: Latency,
        random: &mut Rng,
    ) -> (Cost, Vec<ClusterId>) {
        let mut state = State::new(self, fabric, start);
        let mut delay = latency(&state.sites);
        let mut cost = state.cost(delay);
        let mut best = (cost, state.sites.clone());
        for step in 0..steps {
            let task = random.usize(..self.tasks.len());
            let Some(to) =
                self.neighbours
                    .attractive(task, &state.sites, self.tasks[task].able, random)
            else {
                continue;
            };
            let group = self.neighbours.group(
                task,
                &state.sites,
                |it| self.tasks[it].able.contains(to),
                random,
            );
            let from = state.sites[task];
            group.iter().for_each(|&it| state.shift(it, to));
            let temperature = heat * (1.0 - step as f32 / steps as f32).powi(2) + 0.004;
            let allowed = cost.smooth - temperature * random.f32().ln();
            let is_critical = group.iter().any(|&it| self.tasks[it].is_critical);
            let new_delay = if is_critical && state.cost(0.0).smooth <= allowed {
                latency(&state.sites)
            } else {
                delay
            };
            let new = state.cost(new_delay);
            if new.smooth <= allowed {
                (cost, delay) = (new, new_delay);
                if cost < best.0 {
                    best.0 = cost;
                    best.1.copy_from_slice(&state.sites);
                }
            } else {
                group.iter().for_each(|&it| state.shift(it, from));
            }
        }
        best
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Cost {
    pub cycles: u32,
    /// A little more than that, and also falls when the second busiest resource is relieved.
    smooth: f32,
}

struct State<'a> {
    problem: &'a Problem,
    fabric: &'a Fabric<'a>,
    sites: Vec<ClusterId>,
    /// For each value, in each cluster.
    users: Vec<i32>,
    usage: Vec<f32>,
    /// Of one operation in each resource, in cycles.
    shares: Vec<f32>,
    transfers: f32,
    /// For each cluster, the resident values past those that leave room for the rest.
    crowding: Vec<f32>,
}

impl<'a> State<'a> {
    fn new(problem: &'a Problem, fabric: &'a Fabric, sites: Vec<ClusterId>) -> Self {
        let mut state = Self {
            problem,
            fabric,
            sites,
            users: vec![0; problem.supplies.len() * fabric.clusters()],
            usage: vec![0.0; fabric.capacity.len()],
            shares: fabric
                .capacity
                .iter()
                .map(|&it| 1.0 / f32::from(it.max(1)))
                .collect(),
            transfers: 0.0,
            crowding: fabric
                .all
                .iter()
                .map(|it| -0.7 * fabric.spare_registers(it) as f32)
                .collect(),
        };
        (0..problem.tasks.len()).for_each(|it| state.count(it, 1));
        problem
            .wanted
            .iter()
            .for_each(|&(item, cluster)| state.want(item, cluster, 1));
        state
    }

    fn charge(&mut self, demand: &Demand, sign: f32) {
        demand.resources().for_each(|it| self.usage[it] += sign);
    }

    fn supply(&mut self, item: usize, to: ClusterId, sign: f32) {
        let from = match self.problem.supplies[item] {
            Supply::Made(task) => self.sites[task],
            Supply::Held(home) => home,
            Supply::Repeated => {
                return self.charge(&self.fabric.local_demand(Opcode::Mv, to), sign);
            }
            Supply::Resident => return self.crowding[to.index()] += sign,
        };
        if let Some(port) = self.fabric.port(PathKind::Read, from, to) {
            return self.usage[usize::from(port.resource)] += sign;
        }
        for hop in self.fabric.route(from, to) {
            self.charge(&hop.demand, sign);
            self.transfers += sign;
        }
    }

    fn want(&mut self, item: usize, cluster: ClusterId, sign: i32) {
        let users = &mut self.users[item * self.fabric.clusters() + cluster.index()];
        *users += sign;
        if *users == sign.max(0) {
            self.supply(item, cluster, sign as f32);
        }
    }

    fn count(&mut self, index: usize, sign: i32) {
        let (task, site) = (&self.problem.tasks[index], self.sites[index]);
        task.opcode
            .inspect(|&it| self.charge(&self.fabric.local_demand(it, site), sign as f32));
        task.reads.iter().for_each(|&it| self.want(it, site, sign));
    }

    fn send_result(&mut self, task: usize, sign: f32) {
        for (item, cluster) in self.problem.tasks[task]
            .result
            .into_iter()
            .flat_map(|item| self.fabric.all.iter().map(move |it| (item, it)))
        {
            if self.users[item * self.fabric.clusters() + cluster.index()] > 0 {
                self.supply(item, cluster, sign);
            }
        }
    }

    fn shift(&mut self, task: usize, to: ClusterId) {
        self.count(task, -1);
        self.send_result(task, -1.0);
        self.sites[task] = to;
        self.send_result(task, 1.0);
        self.count(task, 1);
    }

    fn cost(&self, delay: f32) -> Cost {
        let loads = self
            .usage
            .iter()
            .zip(&self.shares)
            .map(|(usage, share)| usage * share);
        let busiest = loads.clone().fold(delay.max(1.0), f32::max);
        let power = |load: f32| (0..4).fold(load / busiest, |it, _| it * it);
        let norm = (0..4).fold(
            loads.map(power).sum::<f32>() + 4.0 * power(delay),
            |it, _| it.sqrt(),
        ) * busiest;
        let crowding = self.crowding.iter().map(|it| it.max(0.0)).sum::<f32>() / 4.0;
        Cost {
            cycles: (busiest + crowding).ceil() as u32,
            smooth: norm + crowding + 0.03 * self.transfers,
        }
    }
}
