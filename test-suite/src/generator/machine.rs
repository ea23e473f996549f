//! Random descriptions of VLIW machines. Each is valid: it has every kind of unit, and every cluster
//! reaches every other.

use fastrand::Rng;
use std::collections::BTreeSet;

const UNITS: [&str; 4] = ["int", "mem", "float", "branch"];
const PATHS: [&str; 3] = ["link", "read", "write"];

pub fn machine(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let clusters = [1, 2, 2, 2, 3, 3, 4, 4, 5, 6][rng.usize(..10)];
    let mut lines = vec!["format = 1".to_owned()];
    lines.extend(latencies(&mut rng));
    let has_buses = rng.u8(..3) == 0;
    if has_buses {
        lines.push("\n[buses]".into());
        lines.push(format!("count = {}", rng.usize(1..=clusters)));
        lines.push(format!("latency = {}", mostly_least(&mut rng, 1, 3)));
    }
    let most_registers = [8, 12, 24, 64][rng.usize(..4)];
    for (index, units) in units(&mut rng, clusters).into_iter().enumerate() {
        lines.push(format!("\n[[cluster]]\nname = \"{}\"", name(index)));
        let present = UNITS.iter().zip(units).filter(|&(_, count)| count > 0);
        lines.extend(present.map(|(unit, count)| format!("{unit} = {count}")));
        if rng.u8(..4) == 0 {
            lines.push(format!("move = {}", rng.u8(1..=2)));
        }
        if rng.bool() {
            lines.push(format!("issue = {}", rng.u32(1..=units.iter().sum())));
        }
        let registers = rng.u32(8.max(most_registers / 2)..=most_registers);
        lines.push(format!("registers = {registers}"));
    }
    lines.extend(paths(&mut rng, clusters, has_buses));
    lines.join("\n") + "\n"
}

fn name(cluster: usize) -> char {
    char::from(b'A' + cluster as u8)
}

fn mostly_least(rng: &mut Rng, least: u32, most: u32) -> u32 {
    match rng.bool() {
        true => least,
        false => rng.u32(least..=most),
    }
}

fn latencies(rng: &mut Rng) -> Vec<String> {
    let longest = [
        ("integer", 3),
        ("multiply", 5),
        ("divide", 20),
        ("load", 6),
        ("float", 7),
        ("float_divide", 24),
        ("branch", 6),
    ];
    let mut lines = vec!["\n[latency]".to_owned()];
    for (name, most) in longest {
        if rng.bool() {
            lines.push(format!("{name} = {}", rng.u32(1..=most)));
        }
    }
    lines
}

/// For each cluster, in the order of [`UNITS`].
fn units(rng: &mut Rng, clusters: usize) -> Vec<[u32; 4]> {
    let lacks_one_in = [2, 4, 100][rng.usize(..3)];
    let mut all = Vec::from_iter((0..clusters).map(|_| {
        let mut units = [4, 2, 2, 1].map(|most| match rng.u8(..lacks_one_in) {
            0 => 0,
            _ => mostly_least(rng, 1, most),
        });
        units[3] *= u32::from(rng.u8(..3) == 0);
        if units == [0; 4] {
            units[rng.usize(..4)] = 1;
        }
        units
    }));
    for unit in 0..UNITS.len() {
        if all.iter().all(|units| units[unit] == 0) {
            all[rng.usize(..clusters)][unit] = 1;
        }
    }
    all
}

fn paths(rng: &mut Rng, clusters: usize, has_buses: bool) -> Vec<String> {
    let others = 1..clusters;
    // From, to, and whether it goes both ways: a ring either way, a line, a star, or all pairs.
    let mut edges: Vec<_> = match rng.u8(..5) {
        _ if has_buses && rng.bool() => Vec::new(),
        shape @ (0 | 1) => (0..clusters)
            .map(|it| (it, (it + 1) % clusters, shape == 1))
            .collect(),
        2 => others.map(|it| (it - 1, it, true)).collect(),
        3 => others.map(|it| (0, it, true)).collect(),
        _ => others
            .flat_map(|to| (0..to).map(move |from| (from, to, true)))
            .collect(),
    };
    for _ in 0..mostly_least(rng, 0, 4) {
        edges.push((rng.usize(..clusters), rng.usize(..clusters), false));
    }

    let only_kind = rng.choice(PATHS).filter(|_| rng.u8(..3) != 0);
    let (mut lines, mut described) = (Vec::new(), BTreeSet::new());
    for (from, to, both_ways) in edges {
        let kind = only_kind.unwrap_or_else(|| PATHS[rng.usize(..PATHS.len())]);
        if from == to || !described.insert((kind, from, to)) {
            continue;
        }
        lines.push(format!("\n[[{kind}]]"));
        lines.push(format!("from = \"{}\"\nto = \"{}\"", name(from), name(to)));
        if both_ways && described.insert((kind, to, from)) {
            lines.push("both_ways = true".into());
        }
        let least = u32::from(kind == "link");
        lines.push(format!("ports = {}", mostly_least(rng, 1, 3)));
        lines.push(format!("latency = {}", mostly_least(rng, least, least + 2)));
    }
    lines
}
