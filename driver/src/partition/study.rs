//! What the exploration of one `TAKT_INTEGRATE` found, as text and as JSON.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use takt_record::partition::{Class, Event, Partition, Slowdown};

use crate::invocation::PARTITION_FLAG;
use crate::table::table;

const BEST_SHOWN: usize = 5;

pub struct Study {
    threads: Vec<String>,
    partitions: usize,
    ratings: Vec<(Partition, Option<Slowdown>)>,
    /// For a thread and a class, the slowdown by the number of registers lost.
    sensitivities: Vec<(String, Class, BTreeMap<u8, Option<Slowdown>>)>,
    chosen: Option<(Partition, Slowdown)>,
}

impl Study {
    pub fn new(threads: Vec<String>, partitions: usize) -> Self {
        Self {
            threads,
            partitions,
            ratings: Vec::new(),
            sensitivities: Vec::new(),
            chosen: None,
        }
    }

    pub fn add(&mut self, event: Event) {
        match event {
            Event::Start { .. } => {}
            Event::Rated {
                partition,
                slowdown,
            } => self.ratings.push((partition, slowdown)),
            Event::Sensitivity {
                function,
                class,
                lost,
                slowdown,
            } => {
                let rows = &mut self.sensitivities;
                match rows.iter_mut().find(|it| it.0 == function && it.1 == class) {
                    Some(row) => _ = row.2.insert(lost, slowdown),
                    None => rows.push((function, class, [(lost, slowdown)].into())),
                }
            }
            Event::Chosen {
                partition,
                slowdown,
            } => self.chosen = Some((partition, slowdown)),
        }
    }

    pub fn rated(&self) -> usize {
        self.ratings.len()
    }

    pub fn is_complete(&self) -> bool {
        self.rated() >= self.partitions
    }

    /// Those that can be scheduled, by their worst slowdown and then their best.
    fn ranking(&self) -> Vec<(Partition, Slowdown)> {
        let feasible = self.ratings.iter().filter_map(|it| Some((it.0, it.1?)));
        let mut ranking = Vec::from_iter(feasible);
        let swapped = |it: &Partition| it.0.iter().map(|share| share.swapped).sum::<u8>();
        ranking.sort_by(|(p, a), (q, b)| {
            let by_time = a.worst.total_cmp(&b.worst).then(a.best.total_cmp(&b.best));
            by_time.then((swapped(p), p).cmp(&(swapped(q), q)))
        });
        ranking
    }

    /// The ranking, and then those that cannot be scheduled.
    fn all(&self) -> impl Iterator<Item = (Partition, Option<Slowdown>)> {
        let feasible = self.ranking().into_iter().map(|it| (it.0, Some(it.1)));
        feasible.chain(self.ratings.iter().copied().filter(|it| it.1.is_none()))
    }

    fn average(&self) -> Option<Slowdown> {
        let all = Vec::from_iter(self.ratings.iter().filter_map(|it| it.1));
        let mean = |of: fn(&Slowdown) -> f64| all.iter().map(of).sum::<f64>() / all.len() as f64;
        (!all.is_empty()).then(|| Slowdown {
            best: mean(|it| it.best),
            worst: mean(|it| it.worst),
        })
    }

    /// How much longer the secondary takes at worst with the quick search's choice than with the best.
    fn distance(&self) -> Option<f64> {
        Some((1.0 + self.chosen?.1.worst) / (1.0 + self.ranking().first()?.1.worst) - 1.0)
    }

    pub fn to_text(&self, lists_all: bool) -> String {
        let feasible = self.ranking().len();
        let (threads, partitions) = (self.threads.join(", "), self.rated());
        let mut text =
            format!("{threads}: {feasible} of {partitions} partitions can be scheduled\n");
        let row = |name: &str, slowdown: Option<Slowdown>, partition: Option<Partition>| {
            vec![
                name.to_owned(),
                percent(slowdown.map(|it| it.best)),
                percent(slowdown.map(|it| it.worst)),
                partition.map(flag).unwrap_or_default(),
            ]
        };
        let heading = ["Secondary's slowdown", "best", "worst", ""];
        let mut rows = vec![Vec::from(heading.map(str::to_owned))];
        let shown = if lists_all {
            partitions
        } else {
            feasible.min(BEST_SHOWN)
        };
        for ((partition, slowdown), rank) in self.all().take(shown).zip(1..) {
            let name =
                slowdown.map_or("cannot be scheduled".to_owned(), |_| format!("rank {rank}"));
            rows.push(row(&name, slowdown, Some(partition)));
        }
        rows.extend((self.chosen).map(|it| row("quick search", Some(it.1), Some(it.0))));
        rows.extend(self.average().map(|it| row("average", Some(it), None)));
        if rows.len() > 1 {
            text += &table(&rows, 1..3);
        }
        if let distance @ Some(_) = self.distance() {
            text += &format!(
                "\nThe quick search is {} from the best.\n",
                percent(distance)
            );
        }
        text + &self.sensitivity_table()
    }

    fn sensitivity_table(&self) -> String {
        let losses = self.sensitivities.iter().flat_map(|it| it.2.keys());
        let losses = BTreeSet::from_iter(losses);
        if losses.is_empty() {
            return String::new();
        }
        let heading = ["Worst slowdown", "on losing"]
            .map(str::to_owned)
            .into_iter();
        let heading = heading.chain(losses.iter().map(ToString::to_string));
        let mut rows = vec![Vec::from_iter(heading)];
        for (function, class, slowdowns) in &self.sensitivities {
            let cells = losses.iter().map(|lost| match slowdowns.get(lost) {
                Some(slowdown) => percent(slowdown.map(|it| it.worst)),
                None => String::new(),
            });
            let names = [function.clone(), class.name().to_owned()];
            rows.push(names.into_iter().chain(cells).collect());
        }
        table(&rows, 2..usize::MAX)
    }

    fn to_json(&self) -> Value {
        let rating = |(partition, slowdown): (Partition, Option<Slowdown>)| json!({"partition": partition.to_string(), "flag": flag(partition), "slowdown": slowdown});
        let sensitivities = self
            .sensitivities
            .iter()
            .flat_map(|(function, class, all)| {
                all.iter().map(move |(lost, slowdown)| {
                json!({"function": function, "class": class, "lost": lost, "slowdown": slowdown})
            })
            });
        let ranking = self.ranking();
        json!({
            "threads": self.threads,
            "feasible": ranking.len(),
            "best": ranking.first().map(|it| rating((it.0, Some(it.1)))),
            "chosen": self.chosen.map(|it| rating((it.0, Some(it.1)))),
            "chosen_distance": self.distance(),
            "average": self.average(),
            "partitions": Vec::from_iter(self.all().map(rating)),
            "sensitivities": Vec::from_iter(sensitivities),
        })
    }
}

pub fn to_json(studies: &[Study]) -> String {
    let all = Vec::from_iter(studies.iter().map(Study::to_json));
    format!("{:#}", json!({"integrations": all}))
}

fn flag(partition: Partition) -> String {
    format!("{PARTITION_FLAG}{partition}")
}

fn percent(fraction: Option<f64>) -> String {
    fraction.map_or("-".to_owned(), |it| format!("{:.2}%", 100.0 * it))
}
