//! Writes a machine as TOML, with a line for each cluster and path.

use crate::description::FORMAT;
use crate::{Buses, Cluster, Latencies, Machine, Path, PathKind};

impl Machine {
    /// A description that reads back as this machine. Its last line is ended.
    pub fn to_toml(&self) -> String {
        let Latencies {
            integer,
            multiply,
            divide,
            load,
            float,
            float_divide,
            branch,
        } = self.latencies;
        let Buses { count, latency } = self.buses;
        let name = self.name.replace('\\', "\\\\").replace('"', "\\\"");
        let mut text = format!(
            "format = {FORMAT}\n\
             name = \"{name}\"\n\
             latency = {{ integer = {integer}, multiply = {multiply}, divide = {divide}, \
             load = {load}, float = {float}, float_divide = {float_divide}, branch = {branch} }}\n\
             buses = {{ count = {count}, latency = {latency} }}\n"
        );
        text += &list("cluster", self.clusters.values().map(cluster).collect());
        for kind in PathKind::ALL {
            text += &list(kind.name(), self.path_rows(kind));
        }
        text
    }

    fn path_rows(&self, kind: PathKind) -> Vec<String> {
        let mut paths = self.paths.iter().filter(|it| it.kind == kind).peekable();
        let mut rows = Vec::new();
        while let Some(&path) = paths.next() {
            let (from, to) = (path.to, path.from);
            let both_ways = match paths.next_if_eq(&&Path { from, to, ..path }) {
                Some(_) => ", both_ways = true",
                None => "",
            };
            rows.push(format!(
                "from = \"{}\", to = \"{}\"{both_ways}, ports = {}, latency = {}",
                self.clusters[path.from].name,
                self.clusters[path.to].name,
                path.ports,
                path.latency
            ));
        }
        rows
    }
}

fn cluster(cluster: &Cluster) -> String {
    let [int, mem, float, branch] = cluster.units;
    format!(
        "name = \"{}\", int = {int}, mem = {mem}, float = {float}, branch = {branch}, move = {}, \
         issue = {}, registers = {}",
        cluster.name, cluster.move_units, cluster.issue, cluster.registers
    )
}

fn list(key: &str, rows: Vec<String>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let rows = String::from_iter(rows.iter().map(|row| format!("  {{ {row} }},\n")));
    format!("{key} = [\n{rows}]\n")
}
