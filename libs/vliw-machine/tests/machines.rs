//! Built-in names, descriptions, and what is refused in each.

use std::fs;

use takt_vliw_machine::{Latencies, Machine, PathKind, STANDARD_MACHINES};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/machines");
/// Six lines.
const WHOLE: &str = "[[cluster]]\nint = 1\nmem = 1\nfloat = 1\nbranch = 1\nregisters = 8\n";
/// Three lines.
const SECOND: &str = "[[cluster]]\nint = 1\nregisters = 8\n";

fn parse(text: &str) -> Machine {
    Machine::parse(text, "folder/m.toml").unwrap()
}

#[track_caller]
fn refused(text: &str, expected: &str) {
    let message = Machine::parse(text, "m").unwrap_err().to_string();
    assert!(message.starts_with(expected), "{message}");
}

#[test]
fn a_name_divides_the_totals_among_its_clusters() {
    let machine = Machine::load("cl_3_123_6").unwrap();
    assert_eq!(machine.name, "Cl_3_123_6");
    assert_eq!((machine.buses.count, machine.buses.latency), (3, 1));
    let clusters = machine.clusters.values();
    assert_eq!(
        Vec::from_iter(clusters.map(|it| (&*it.name, it.units, it.issue, it.registers))),
        [
            ("c0", [1, 2, 3, 1], 2, 42),
            ("c1", [1, 2, 3, 0], 2, 42),
            ("c2", [1, 2, 3, 0], 2, 42)
        ]
    );
    let pure = Machine::load("PV_444_8").unwrap();
    let clusters = pure.clusters.values();
    assert_eq!(
        Vec::from_iter(clusters.map(|it| (it.units, it.issue, it.registers))),
        [([4, 4, 4, 1], 8, 128)]
    );
}

#[test]
fn bad_names_are_explained() {
    for (name, expected) in [
        (
            "Cl_4_111_6",
            "cannot share an issue width of 6 evenly; use 8",
        ),
        ("Cl_17_111_17", "1 to 16 clusters"),
        ("Cl_0_111_4", "1 to 16 clusters"),
        ("Cl_99999999999_111_4", "1 to 16 clusters"),
        ("PV_220_4", "one FLOAT unit"),
        ("PV_222_0", "must be 1 to 64"),
        ("PV_222_65", "must be 1 to 64"),
        ("PV_22_4", "no such machine or file; a built-in name is"),
        (EXAMPLES, "cannot read the machine"),
    ] {
        let message = Machine::load(name).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn machines_read_back_from_their_descriptions() {
    let files = fs::read_dir(EXAMPLES).unwrap();
    let names = files.map(|it| it.unwrap().path().to_str().unwrap().to_owned());
    let names = names.chain(STANDARD_MACHINES.map(String::from));
    let odd = parse(&format!("name = \"a \\\"b\\\\ \\n; é\"\n{WHOLE}"));
    for machine in names.map(|it| Machine::load(&it).unwrap()).chain([odd]) {
        assert_eq!(parse(&machine.to_toml()), machine);
    }
}

#[test]
fn what_is_left_out_has_its_default() {
    let machine = parse(&format!(
        "latency = {{ multiply = 3, float = 5 }}\n{WHOLE}{SECOND}\
         [[read]]\nfrom = 'c0'\nto = 'c1'\n[[link]]\nfrom = 'c1'\nto = 'c0'"
    ));
    let expected = Latencies {
        integer: 1,
        multiply: 3,
        divide: 3,
        load: 2,
        float: 5,
        float_divide: 5,
        branch: 1,
    };
    assert_eq!(machine.latencies, expected);
    assert_eq!((&*machine.name, machine.buses.count), ("m", 0));
    assert!(machine.clusters.values().map(|it| it.issue).eq([4, 1]));
    assert_eq!(
        Vec::from_iter((machine.paths.iter()).map(|it| (it.kind, it.ports, it.latency))),
        [(PathKind::Link, 1, 1), (PathKind::Read, 1, 0)]
    );
}

#[test]
fn files_from_windows_read_the_same() {
    let saved = format!("\u{feff}{}", WHOLE.replace('\n', "\r\n"));
    assert_eq!(parse(&saved), parse(WHOLE));
    refused(&(saved + "issue = 0"), "m:7:9: `issue` must be 1 to 64");
}

#[test]
fn bad_keys_and_numbers_are_refused_at_their_place() {
    refused("", "m:1:1: the machine has no cluster");
    refused(
        "format = 2\nnew = 1",
        "m:1:10: this Takt reads only format 1",
    );
    refused("[[clusters]]", "m:1:3: unknown key `clusters`, expected");
    refused("[cluster]", "m:1:1: invalid type: table, expected tables");
    refused("\n[[cluster]]", "m:2:1: missing key `registers`");
    for (more, expected) in [
        (
            "alu = 1",
            "m:7:1: unknown key `alu`, expected one of `name`",
        ),
        ("int = 2", "m:7:1: duplicate key"),
        ("move = 1.5", "m:7:8: invalid type: floating point `1.5`"),
        ("move = -1", "m:7:8: `move` must be 0 to 64, not -1"),
        ("issue = 65", "m:7:9: `issue` must be 1 to 64, not 65"),
        ("[latency]\nload = 0", "m:8:8: `load` must be 1 to 64"),
        ("[buses]\ncount = 65", "m:8:9: `count` must be 0 to 64"),
        ("[[cluster]]\nregisters = 8", "m:7:1: cluster `c1` has 0"),
    ] {
        refused(&format!("{WHOLE}{more}"), expected);
    }
    refused(&WHOLE.replace('8', "7"), "m:6:13: `registers` must be 8 to");
    refused(&WHOLE.repeat(17), "m:97:1: a machine has at most 16");
    refused(SECOND, "m:1:1: no cluster has a unit of kind `mem`");
}

#[test]
fn names_must_suit_the_assembly() {
    for name in ["", "1a", "a.b", "a b", "é"] {
        let text = format!("{WHOLE}name = '{name}'");
        refused(&text, "m:7:8: the assembly could not name");
    }
    for name in ["r12", "sp", "zero"] {
        let expected = format!("m:7:8: `{name}` is a register");
        refused(&format!("{WHOLE}name = '{name}'"), &expected);
    }
    let text = format!("{WHOLE}name = 'c1'\n{SECOND}");
    refused(&text, "m:8:1: two clusters are named `c1`");
}

#[test]
fn paths_must_join_all_clusters() {
    let one_way = "[[link]]\nfrom = 'c0'\nto = 'c1'\n";
    for (paths, expected) in [
        (
            "",
            "m:7:1: no value can get from cluster `c0` to cluster `c1`",
        ),
        (one_way, "m:1:1: no value can get from cluster `c1`"),
        (&one_way.repeat(2), "m:14:8: there is already a [[link]]"),
        (&one_way.replace("c1", "c0"), "m:12:6: a [[link]] joins two"),
        (
            &one_way.replace("c1", "B"),
            "m:12:6: no cluster is named `B`",
        ),
        (&format!("{one_way}latency = 0"), "m:13:11: `latency` must"),
    ] {
        refused(&format!("{WHOLE}{SECOND}{paths}"), expected);
    }
    let round = "[[read]]\nfrom = 'c1'\nto = 'c2'\n[[write]]\nfrom = 'c2'\nto = 'c0'";
    let machine = parse(&format!("{WHOLE}{SECOND}{SECOND}{one_way}{round}"));
    assert_eq!(machine.paths.len(), 3);
}
