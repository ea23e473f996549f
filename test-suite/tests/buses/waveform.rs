//! The levels of some lines over time, and what sigrok makes of them.

use anyhow::Result;
use std::process::Command;
use takt_test_suite::tools;

#[derive(Clone, Debug, Default)]
pub struct Waveform {
    first: u8,
    /// Each with its cycle, in order.
    pub edges: Vec<(u64, u8)>,
}

impl Waveform {
    pub fn resting_at(first: u8) -> Self {
        let edges = Vec::new();
        Waveform { first, edges }
    }

    /// No edge so far is later than `cycle`.
    pub fn set(&mut self, cycle: u64, level: u8) {
        if level != self.at(cycle) {
            self.edges.push((cycle, level));
        }
    }

    pub fn at(&self, cycle: u64) -> u8 {
        let passed = self.edges.partition_point(|edge| edge.0 <= cycle);
        self.edges[..passed].last().map_or(self.first, |it| it.1)
    }

    pub fn end(&self) -> u64 {
        self.edges.last().map_or(0, |edge| edge.0)
    }

    /// The runs of edges that are less than `pause` cycles apart.
    pub fn bursts(&self, pause: u64) -> impl Iterator<Item = &[(u64, u8)]> {
        self.edges.chunk_by(move |a, b| b.0 - a.0 < pause)
    }

    /// The annotations of a decoder, given the lowest line at every `step`th cycle.
    pub fn sigrok(&self, hertz: u64, step: u64, decoder: &str, rows: &str) -> Result<Vec<String>> {
        let cycles = (0..self.end() + hertz / 2000).step_by(step as usize);
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, Vec::from_iter(cycles.map(|it| self.at(it) & 1)))?;
        let format = format!("binary:numchannels=1:samplerate={}", hertz / step);
        let mut command = Command::new("sigrok-cli");
        command.args(["-I", &format, "-P", decoder, "-A", rows, "-i"]);
        let text = tools::run(command.arg(file.path()))?;
        let annotations = text.lines().filter_map(|line| line.split_once(": "));
        Ok(annotations.map(|(_, text)| text.to_owned()).collect())
    }
}
