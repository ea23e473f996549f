//! The cycles of clustered machines over those of pure ones.

use super::{Bench, DEFAULT, Variant, format_mean, format_ratio};
use crate::bench::print_row;
use crate::vliw::{self, CLUSTERED, PURE};

const METHODS: [Variant; 5] = [
    DEFAULT,
    Variant {
        name: "late-effort-0",
        flags: &["-ftakt-effort=0", "-ftakt-order=late"],
    },
    Variant {
        name: "topological-effort-0",
        flags: &["-ftakt-effort=0", "-ftakt-order=topological"],
    },
    Variant {
        name: "uas",
        flags: &["-ftakt-assign=uas"],
    },
    Variant {
        name: "bug",
        flags: &["-ftakt-assign=bug"],
    },
];

impl Bench<'_> {
    fn cycles(&self, machine: &'static str, variant: Variant) -> Vec<Option<u64>> {
        let column = self.measured[&(machine, variant)].iter();
        Vec::from_iter(column.map(|it| it.as_ref().map(|it| it.run.cycles)))
    }

    /// For each program, its cycles on `machine` over those of its default build for `pure`.
    fn ratios(
        &self,
        machine: &'static str,
        variant: Variant,
        pure: &'static str,
    ) -> Vec<Option<f64>> {
        let pairs = (self.cycles(machine, variant).into_iter()).zip(self.cycles(pure, DEFAULT));
        Vec::from_iter(pairs.map(|(cycles, pure)| Some(cycles? as f64 / pure? as f64)))
    }
}

pub fn by_program(bench: &mut Bench) {
    bench.measure(&vliw::built_in(), DEFAULT);
    let cycles = PURE.map(|pure| bench.cycles(pure, DEFAULT));
    let pairs = CLUSTERED.into_iter().zip(PURE).chain([(PURE[0], PURE[2])]);
    let ratios = Vec::from_iter(pairs.map(|(over, under)| bench.ratios(over, DEFAULT, under)));

    println!("Cycles on the pure machines, and ratios of cycles");
    print_row("", [&PURE[..], &CLUSTERED, &[PURE[0]]].concat());
    let under = PURE.iter().chain([&PURE[2]]).map(|it| format!("/{it}"));
    print_row("", PURE.map(|_| String::new()).into_iter().chain(under));
    for (index, subject) in bench.subjects.iter().enumerate() {
        let cycles = (cycles.iter()).map(|it| it[index].map_or("-".into(), |it| it.to_string()));
        let ratios = ratios.iter().map(|it| format_ratio(it[index]));
        print_row(&subject.name, cycles.chain(ratios));
    }
    let cycles = cycles.iter().map(|column| {
        let column = Vec::from_iter(column.iter().flatten().map(|&it| it as f64));
        crate::bench::geometric_mean(&column).map_or("-".into(), |it| format!("{it:.0}"))
    });
    let ratios = (ratios.into_iter()).map(|it| format_mean(it.into_iter().flatten()));
    print_row("geometric mean", cycles.chain(ratios));
}

pub fn by_method(bench: &mut Bench) {
    bench.measure(&PURE, DEFAULT);
    println!("Cycles over those of the default build for the pure machine, geometric mean");
    print_row("", CLUSTERED);
    for method in METHODS {
        bench.measure(&CLUSTERED, method);
        let means = CLUSTERED.into_iter().zip(PURE).map(|(clustered, pure)| {
            format_mean(bench.ratios(clustered, method, pure).into_iter().flatten())
        });
        print_row(method.name, means);
    }
}
