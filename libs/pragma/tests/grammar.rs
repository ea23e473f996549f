use takt_pragma::{LIMIT, Pragma, Term, ends_with_keyword, parse};

fn accepted(text: &str) -> Pragma {
    parse(text).expect("ours").expect("well formed")
}

fn term(factor: u32, name: &str) -> Term {
    let name = name.to_owned();
    Term { factor, name }
}

#[test]
fn counts_are_c_expressions() {
    for (count, max) in [
        ("16u", 16),
        ("0x1FUL", 31),
        ("010", 8),
        ("0b101", 5),
        ("1'000", 1000),
        ("( 4 + 1 ) * 3 - 1", 14),
        ("20 - 5 - 3", 12),
        ("1 << 2 + 1 | 1", 9),
        ("- 7 / 2 + 10 % 6", 1),
        ("( 1 << 30 ) - 1", LIMIT - 1),
    ] {
        let pragma = accepted(&format!("LoopBound MIN 0 Max {count}"));
        assert_eq!(pragma, Pragma::LoopBound { min: 0, max }, "{count}");
    }
}

#[test]
fn a_restriction_is_turned_to_read_at_most() {
    assert_eq!(
        accepted("flowrestriction ( 1 + 2 ) * 2 * outer - marker + b >= 1 * ns :: f"),
        Pragma::FlowRestriction {
            left: vec![term(1, "ns::f")],
            right: vec![term(6, "outer-marker"), term(1, "b")],
        }
    );
}

#[test]
fn a_fault_is_named() {
    for (text, fault) in [
        ("loopbound", "expected 'min'"),
        ("loopbound max 3", "expected 'min', found 'max'"),
        ("loopbound min 1", "then 'max'"),
        ("loopbound min 1 max", "expected a count"),
        ("loopbound min 4 max 3", "min 4 is greater than max 3"),
        ("loopbound min - 1 max 3", "-1 is out of range"),
        ("loopbound min 0 max 1073741824", "out of range"),
        ("loopbound min 0 max 1 << 200", "overflows"),
        ("loopbound min 0 max 1 / 0", "divides by zero"),
        ("loopbound min 0 max 2.5", "'2.5' is neither"),
        ("loopbound min 0 max ( 2", "expected ')'"),
        ("loopbound min 0 max 2 3", "found '3'"),
        ("entrypoint main", "found 'main'"),
        ("marker a -", "expected a name"),
        ("flowrestriction 1 * f < 2 * g", "expected '<='"),
        ("takt depth 0", "at least 1"),
        ("takt deep 3", "write '#pragma takt depth N'"),
        ("takt", "'#pragma takt speculate' or"),
        ("takt Sequential 4", "'4'; write '#pragma takt sequential'"),
    ] {
        let message = parse(text).expect("ours").expect_err(text).to_string();
        assert!(message.contains(fault), "{text}: {message}");
    }
    let deep = format!("takt depth {}1", "( ".repeat(100_000));
    assert!(parse(&deep).expect("ours").is_err());
}

#[test]
fn other_pragmas_are_left_alone() {
    assert_eq!(parse("REGISTERBANK ( 1 )"), None);
    assert_eq!(parse(""), None);
}

#[test]
fn max_is_a_keyword_only_in_its_place() {
    let tokens: Vec<&str> = "loopbound MIN MAX - MAX MAX MAX".split(' ').collect();
    let keywords: Vec<usize> = (0..tokens.len())
        .filter(|&last| ends_with_keyword(&tokens[..=last].join(" ")))
        .collect();
    assert_eq!(keywords, [0, 1, 5]);
}
