//! Reads a machine from TOML, and refuses one that no program could be compiled for.

use std::ops::{Range, RangeInclusive};

use cranelift_entity::PrimaryMap;
use serde::Deserialize;
use toml::Spanned;

use crate::machine::{MOST_SLOTS, default_cluster_name};
use crate::{Buses, Cluster, ClusterId, Error, Latencies, MOST_CLUSTERS, Machine};
use crate::{Path, PathKind, Unit};

pub(crate) const FORMAT: i64 = 1;
const MOST_CYCLES: u32 = 64;
const REGISTERS: RangeInclusive<u32> = 8..=1024;

type Number = Option<Spanned<i64>>;

/// Read first, since another format may have other keys.
#[derive(Deserialize)]
struct Version {
    format: Number,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    #[serde(rename = "format")]
    _format: Number,
    name: Option<String>,
    #[serde(default)]
    latency: LatencyTable,
    buses: Option<BusTable>,
    #[serde(default)]
    cluster: Vec<Spanned<ClusterTable>>,
    #[serde(default)]
    link: Vec<PathTable>,
    #[serde(default)]
    read: Vec<PathTable>,
    #[serde(default)]
    write: Vec<PathTable>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [latency]")]
struct LatencyTable {
    integer: Number,
    multiply: Number,
    divide: Number,
    load: Number,
    float: Number,
    float_divide: Number,
    branch: Number,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table [buses] with a `count`")]
struct BusTable {
    count: Spanned<i64>,
    latency: Number,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table [[cluster]]")]
struct ClusterTable {
    name: Option<Spanned<String>>,
    int: Number,
    mem: Number,
    float: Number,
    branch: Number,
    r#move: Number,
    issue: Number,
    registers: Spanned<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `from` and `to`")]
struct PathTable {
    from: Spanned<String>,
    to: Spanned<String>,
    #[serde(default)]
    both_ways: bool,
    ports: Number,
    latency: Number,
}

struct Problem {
    span: Range<usize>,
    message: String,
}

type Result<T> = std::result::Result<T, Problem>;
type Clusters = PrimaryMap<ClusterId, Cluster>;

fn refuse<T>(span: Range<usize>, message: impl Into<String>) -> Result<T> {
    Err(Problem {
        span,
        message: message.into(),
    })
}

impl From<toml::de::Error> for Problem {
    fn from(error: toml::de::Error) -> Self {
        // Serde's words are those of Rust, not of TOML.
        let message = (error.message().replace(" field `", " key `"))
            .replace("expected i64", "expected a whole number")
            .replace("invalid type: map", "invalid type: table")
            .replace("a sequence", "tables in double brackets, as in [[cluster]]");
        Self {
            span: error.span().unwrap_or_default(),
            message,
        }
    }
}

impl Machine {
    /// Errors name `origin`, and so does a machine that has no name.
    pub fn parse(text: &str, origin: &str) -> std::result::Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}');
        read(text, origin).map_err(|Problem { span, message }| {
            let before = &text[..text.floor_char_boundary(span.start)];
            let column = before.chars().rev().take_while(|&it| it != '\n').count();
            Error {
                position: Some((before.matches('\n').count() + 1, column + 1)),
                ..Error::new(origin, message)
            }
        })
    }
}

fn read(text: &str, origin: &str) -> Result<Machine> {
    if let Some(format) = toml::from_str::<Version>(text)?.format
        && *format.get_ref() != FORMAT
    {
        let message = format!("this Takt reads only format {FORMAT}, not {format}");
        return refuse(format.span(), message);
    }
    let description: Description = toml::from_str(text)?;
    let clusters = clusters(&description.cluster)?;
    let machine = Machine {
        name: description.name(origin),
        latencies: description.latency.read()?,
        buses: description.buses()?,
        paths: description.paths(&clusters)?,
        clusters,
    };
    match unreachable_pair(&machine) {
        None => Ok(machine),
        Some((from, to)) => refuse(
            description.cluster[to.as_u32() as usize].span(),
            format!(
                "no value can get from cluster `{}` to cluster `{}`; \
                 add [buses], or a [[link]], [[read]] or [[write]] in that direction",
                machine.clusters[from].name, machine.clusters[to].name
            ),
        ),
    }
}

fn within(number: &Spanned<i64>, key: &str, range: RangeInclusive<u32>) -> Result<u32> {
    match u32::try_from(*number.get_ref()) {
        Ok(value) if range.contains(&value) => Ok(value),
        _ => {
            let (least, most) = range.into_inner();
            let message = format!("`{key}` must be {least} to {most}, not {number}");
            refuse(number.span(), message)
        }
    }
}

fn within_or(number: &Number, key: &str, range: RangeInclusive<u32>, default: u32) -> Result<u32> {
    (number.as_ref()).map_or(Ok(default), |number| within(number, key, range))
}

impl Description {
    fn name(&self, origin: &str) -> String {
        let stem = std::path::Path::new(origin).file_stem();
        let stem = stem.and_then(|it| it.to_str()).unwrap_or(origin);
        let name = self.name.as_deref().unwrap_or(stem);
        name.replace(char::is_control, " ")
    }

    fn buses(&self) -> Result<Buses> {
        let (count, latency) = match &self.buses {
            None => (0, 1),
            Some(table) => (
                within(&table.count, "count", 0..=MOST_SLOTS)?,
                within_or(&table.latency, "latency", 1..=MOST_CYCLES, 1)?,
            ),
        };
        Ok(Buses { count, latency })
    }

    fn paths(&self, clusters: &Clusters) -> Result<Vec<Path>> {
        let mut paths = Vec::new();
        for (kind, tables) in PathKind::ALL
            .into_iter()
            .zip([&self.link, &self.read, &self.write])
        {
            for table in tables {
                table.add_to(&mut paths, kind, clusters)?;
            }
        }
        Ok(paths)
    }
}

impl LatencyTable {
    fn read(&self) -> Result<Latencies> {
        let usual = Latencies::default();
        let cycles = |number, key, default| within_or(number, key, 1..=MOST_CYCLES, default);
        let multiply = cycles(&self.multiply, "multiply", usual.multiply)?;
        let float = cycles(&self.float, "float", usual.float)?;
        Ok(Latencies {
            integer: cycles(&self.integer, "integer", usual.integer)?,
            multiply,
            divide: cycles(&self.divide, "divide", multiply)?,
            load: cycles(&self.load, "load", usual.load)?,
            float,
            float_divide: cycles(&self.float_divide, "float_divide", float)?,
            branch: cycles(&self.branch, "branch", usual.branch)?,
        })
    }
}

fn clusters(tables: &[Spanned<ClusterTable>]) -> Result<Clusters> {
    let Some(first) = tables.first() else {
        return refuse(0..0, "the machine has no cluster; add a [[cluster]] table");
    };
    if let Some(excess) = tables.get(MOST_CLUSTERS) {
        let message = format!("a machine has at most {MOST_CLUSTERS} clusters");
        return refuse(excess.span(), message);
    }
    let mut clusters = Clusters::new();
    for table in tables {
        clusters.push(cluster(table, &clusters)?);
    }
    for unit in Unit::ALL {
        if clusters.values().all(|it| it.count(unit) == 0) {
            let key = unit.name().to_lowercase();
            let message = format!("no cluster has a unit of kind `{key}`; give one `{key} = 1`");
            return refuse(first.span(), message);
        }
    }
    Ok(clusters)
}

fn cluster(table: &Spanned<ClusterTable>, earlier: &Clusters) -> Result<Cluster> {
    let (span, table) = (table.span(), table.get_ref());
    let unnamed = || Spanned::new(span.clone(), default_cluster_name(earlier.len()));
    let name = table.name.clone().unwrap_or_else(unnamed);
    check_name(&name, earlier)?;
    let count = |number, key| within_or(number, key, 0..=MOST_SLOTS, 0);
    let units = [
        count(&table.int, "int")?,
        count(&table.mem, "mem")?,
        count(&table.float, "float")?,
        count(&table.branch, "branch")?,
    ];
    let total = units.iter().sum();
    let issue = within_or(&table.issue, "issue", 1..=MOST_SLOTS, total)?;
    if !(1..=MOST_SLOTS).contains(&issue) {
        let message = format!(
            "cluster `{name}` has {total} units, and would issue as many operations; \
             give it an `issue` of 1 to {MOST_SLOTS}"
        );
        return refuse(span, message);
    }
    Ok(Cluster {
        name: name.into_inner(),
        units,
        move_units: count(&table.r#move, "move")?,
        issue,
        registers: within(&table.registers, "registers", REGISTERS)?,
    })
}

fn check_name(name: &Spanned<String>, earlier: &Clusters) -> Result<()> {
    let text = name.get_ref();
    let is_word = text.starts_with(|it: char| !it.is_ascii_digit())
        && (text.bytes()).all(|it| it.is_ascii_alphanumeric() || it == b'_');
    let is_numbered = |it: &str| it.parse::<u32>().is_ok();
    let message = if !is_word {
        format!(
            "the assembly could not name a cluster {text:?}; \
             use ASCII letters, digits and `_`, and start with no digit"
        )
    } else if text == "zero" || text == "sp" || text.strip_prefix('r').is_some_and(is_numbered) {
        format!("`{text}` is a register in the assembly; give the cluster another name")
    } else if earlier.values().any(|it| it.name == *text) {
        format!("two clusters are named `{text}`; give each its own `name`")
    } else {
        return Ok(());
    };
    refuse(name.span(), message)
}

impl PathTable {
    fn add_to(&self, paths: &mut Vec<Path>, kind: PathKind, clusters: &Clusters) -> Result<()> {
        let (from, to) = (find(&self.from, clusters)?, find(&self.to, clusters)?);
        let key = kind.name();
        if from == to {
            let message = format!(
                "a [[{key}]] joins two clusters, but both ends are `{}`",
                self.to
            );
            return refuse(self.to.span(), message);
        }
        let least = u32::from(kind == PathKind::Link);
        let ports = within_or(&self.ports, "ports", 1..=MOST_SLOTS, 1)?;
        let latency = within_or(&self.latency, "latency", least..=MOST_CYCLES, least)?;
        let back = self.both_ways.then_some((to, from));
        for (from, to) in [(from, to)].into_iter().chain(back) {
            if (paths.iter()).any(|it| (it.kind, it.from, it.to) == (kind, from, to)) {
                let message = format!(
                    "there is already a [[{key}]] from `{}` to `{}`; raise its `ports` instead",
                    clusters[from].name, clusters[to].name
                );
                return refuse(self.from.span(), message);
            }
            paths.push(Path {
                kind,
                from,
                to,
                ports,
                latency,
            });
        }
        Ok(())
    }
}

fn find(name: &Spanned<String>, clusters: &Clusters) -> Result<ClusterId> {
    if let Some((id, _)) = clusters.iter().find(|it| it.1.name == *name.get_ref()) {
        return Ok(id);
    }
    let names = Vec::from_iter(clusters.values().map(|it| it.name.as_str())).join(", ");
    let message = format!("no cluster is named `{name}`; the clusters are {names}");
    refuse(name.span(), message)
}

fn unreachable_pair(machine: &Machine) -> Option<(ClusterId, ClusterId)> {
    if machine.buses.count > 0 {
        return None;
    }
    machine.clusters.keys().find_map(|from| {
        let mut reached = vec![from];
        while let Some(path) = (machine.paths.iter())
            .find(|it| reached.contains(&it.from) && !reached.contains(&it.to))
        {
            reached.push(path.to);
        }
        let missed = machine.clusters.keys().find(|to| !reached.contains(to));
        missed.map(|to| (from, to))
    })
}
