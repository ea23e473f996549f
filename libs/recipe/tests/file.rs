use takt_recipe::{Goal, Recipe, Unroll};

const SAMPLE: &str = r#"# Written by `takt tune`. Build with -ftakt-recipe=FILE.
version = 1

[function."a.b"]
machine-phases = []

[function.crc]
calls = "keep"
level = "speed"
loops = [
  { number = 1, unroll = 4 },
  { number = 2, unroll = "full" },
]
phases = ["gvn", "sink"]
skip = ["licm"]

[search]
baseline = { size = 200, wcet = 900 }
candidates = 50
function = "crc"
goal = "wcet"
method = "genetic"
progress = [{ candidate = 7, size = 260, wcet = 700 }]
result = { size = 260, wcet = 700 }
seed = 0
"#;

#[test]
fn a_recipe_is_written_as_it_was_read() {
    let recipe = Recipe::parse(SAMPLE, "r").unwrap();
    assert_eq!(recipe.functions["crc"].loops[1].unroll, Unroll::Full);
    assert_eq!(recipe.search.as_ref().unwrap().goal, Goal::Wcet);
    assert_eq!(recipe.to_toml(), SAMPLE);
}

#[test]
fn windows_may_have_saved_it() {
    let saved = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    assert_eq!(Recipe::parse(&saved, "r"), Recipe::parse(SAMPLE, "r"));
}

#[test]
fn a_fault_is_told_at_its_line() {
    for (good, bad, start) in [
        ("version = 1", "", "r:1: this is no recipe"),
        ("version = 1", "version = 2", "r:2: this Takt reads"),
        ("level =", "levle =", "r:9: unknown field `levle`"),
        ("\"speed\"", "\"fast\"", "r:9: `fast` is unknown here"),
        ("unroll = 4", "unroll = 0", "r:11: `unroll` is"),
        ("\"sink\"", "\"sunk\"", "r:14: `phases` takes no `sunk`"),
        ("\"licm\"", "\"isel\"", "r:15: `skip` takes no `isel`"),
        ("[search]", "[search", "r:17: "),
    ] {
        let error = Recipe::parse(&SAMPLE.replace(good, bad), "r").unwrap_err();
        assert!(error.to_string().starts_with(start), "{error}");
    }
}
