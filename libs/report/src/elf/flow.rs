//! A function's flow graph, with its worst path.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::code::{Code, Instruction, cycles_of};
use crate::graph::lay_out;
use crate::page::{counted, grouped, heat, legend};

const MOST_BLOCKS: usize = 150;
const MOST_EDGES: usize = 2 * MOST_BLOCKS;
/// The layout gives an edge a point at each level that it passes, and its time grows with their square.
const MOST_LEVELS_PASSED: usize = 1500;
const MOST_IN_TOOLTIP: usize = 12;
const HEIGHT: f64 = 36.0;
const LETTER_WIDTH: f64 = 6.6;

type Block<'a> = Vec<&'a Instruction<'a>>;

/// Nothing for straight code.
pub fn of(code: &Code) -> Markup {
    let mut blocks = in_flow_order(code.blocks(), code.entry);
    let (all, mut edges) = (blocks.len(), edges_of(&blocks));
    if edges.is_empty() {
        return html! {};
    }
    let counts = Vec::from_iter(blocks.iter().map(|it| it[0].count));
    let taken = edges.iter().zip(edge_counts(&counts, &edges));
    let taken = taken.filter(|it| it.1 != Some(0));
    let address = |block: &Block| block[0].address;
    let taken = BTreeMap::from_iter(
        taken.map(|(&(from, to), count)| ((address(&blocks[from]), address(&blocks[to])), count)),
    );
    if !fits(&blocks, &edges) {
        blocks.retain(|it| it[0].count > 0);
        edges = edges_of(&blocks);
        edges.retain(|&(from, to)| {
            taken.contains_key(&(address(&blocks[from]), address(&blocks[to])))
        });
    }
    let size = counted(all as u64, "block");
    if blocks.is_empty() || !fits(&blocks, &edges) {
        return html! { p.note { "The flow graph has " (size) ", and is too large to draw." } };
    }
    let labels = Vec::from_iter(blocks.iter().map(label));
    let width = |label: &[String; 2]| {
        let letters = label.iter().map(|it| it.chars().count()).max();
        (16.0 + LETTER_WIDTH * letters.unwrap_or(0) as f64).round()
    };
    let sizes = Vec::from_iter(labels.iter().map(|it| [width(it), HEIGHT]));
    let layout = lay_out(&sizes, &edges);
    let [left, top, width, height] = layout.view.map(f64::round);
    let hottest = blocks.iter().map(|it| cycles_of(it)).max().unwrap_or(0);
    html! {
        h3 { "Flow graph" }
        @if code.worst.is_some() { (legend([("red", "worst path"), ("h6", "most cycles")])) }
        @if blocks.len() < all { p.note { "The whole has " (size) ", so only the worst path is drawn." } }
        // A wide graph shrinks as far as its text stays readable, and then scrolls.
        .flow { svg style={ "min-width:" ((0.7 * width).round()) "px" } width=(width) height=(height) viewBox=(format!("{left} {top} {width} {height}")) {
            @for (&(from, to), curve) in edges.iter().zip(&layout.curves) {
                @let count = taken.get(&(address(&blocks[from]), address(&blocks[to])));
                g.worst[count.is_some()] {
                    @if let Some(Some(count)) = count { title { "taken " (counted(*count, "time")) } }
                    path.edge d=(curve.line) {} path.tip d=(curve.tip) {}
                }
            }
            @for (index, block) in blocks.iter().enumerate() {
                @let ([x, y], [width, _]) = (layout.centres[index].map(f64::round), sizes[index]);
                g.worst[block[0].count > 0] transform=(format!("translate({x} {y})")) {
                    title { (tooltip(block)) }
                    rect class=(heat(cycles_of(block), code.full_shade(hottest))) x=(-width / 2.0) y=(-HEIGHT / 2.0) width=(width) height=(HEIGHT) rx="5" {}
                    text y="-3" font-weight="600" { (labels[index][0]) }
                    text y="11" { (labels[index][1]) }
                }
            }
        } }
    }
}

fn fits(blocks: &[Block], edges: &[(usize, usize)]) -> bool {
    let mut downward = Vec::from_iter(edges.iter().map(|&(a, b)| (a.min(b), a.max(b))));
    downward.retain(|it| it.0 < it.1);
    downward.sort_unstable();
    let mut levels = vec![0_usize; blocks.len()];
    for &(from, to) in &downward {
        levels[to] = levels[to].max(levels[from] + 1);
    }
    let passed: usize = downward
        .iter()
        .map(|it| levels[it.1] - levels[it.0] - 1)
        .sum();
    blocks.len() <= MOST_BLOCKS && edges.len() <= MOST_EDGES && passed <= MOST_LEVELS_PASSED
}

fn edges_of(blocks: &[Block]) -> Vec<(usize, usize)> {
    let indices = BTreeMap::from_iter(
        blocks
            .iter()
            .enumerate()
            .map(|(at, it)| (it[0].address, at)),
    );
    let mut edges = Vec::new();
    for (from, block) in blocks.iter().enumerate() {
        let targets = block[block.len() - 1].successors.iter();
        edges.extend(targets.filter_map(|it| Some((from, *indices.get(it)?))));
    }
    edges
}

/// Reverse postorder, so that only the edges of loops lead up.
fn in_flow_order(mut blocks: Vec<Block>, entry: u64) -> Vec<Block> {
    let mut successors = vec![Vec::new(); blocks.len()];
    for (from, to) in edges_of(&blocks) {
        successors[from].push(to);
    }
    let mut stack = Vec::from_iter(blocks.iter().position(|it| it[0].address == entry));
    let (mut seen, mut finished) = (BTreeSet::from_iter(stack.clone()), Vec::new());
    while let Some(&block) = stack.last() {
        match successors[block].pop() {
            Some(next) => stack.extend(seen.insert(next).then_some(next)),
            None => finished.extend(stack.pop()),
        }
    }
    let order = finished.into_iter().rev();
    order.map(|it| std::mem::take(&mut blocks[it])).collect()
}

/// How often a path takes each edge, from how often it runs each block. `None` where that leaves a choice.
/// What enters a block also leaves it, so the last unknown edge on either side has what is left.
fn edge_counts(blocks: &[u64], edges: &[(usize, usize)]) -> Vec<Option<u64>> {
    // Side `2 * b` is the way into block `b`, and the next is the way out.
    let sides_of = |edge: usize| [2 * edges[edge].0 + 1, 2 * edges[edge].1];
    let mut sides = vec![Vec::new(); 2 * blocks.len()];
    for edge in 0..edges.len() {
        sides_of(edge)
            .into_iter()
            .for_each(|it| sides[it].push(edge));
    }
    let mut counts: Vec<Option<u64>> = vec![None; edges.len()];
    let mut pending = Vec::from_iter(0..sides.len());
    while let Some(side) = pending.pop() {
        let known = sides[side].iter().filter_map(|&it| counts[it]);
        let from_caller = u64::from(side == 0);
        let left = blocks[side / 2].saturating_sub(known.fold(from_caller, u64::saturating_add));
        let unknown = Vec::from_iter(sides[side].iter().filter(|&&it| counts[it].is_none()));
        if left == 0 || unknown.len() == 1 {
            for &edge in unknown {
                let (from, to) = edges[edge];
                counts[edge] = Some(left.min(blocks[from]).min(blocks[to]));
                pending.extend(sides_of(edge));
            }
        }
    }
    counts
}

fn label(block: &Block) -> [String; 2] {
    let mut sources = block.iter().filter_map(|it| it.source.as_ref()).peekable();
    let file = sources.peek().map(|it| it.file.clone());
    let lines = BTreeSet::from_iter(
        sources
            .filter(|it| Some(&it.file) == file.as_ref())
            .map(|it| it.line),
    );
    let place = match lines.first().zip(lines.last()) {
        Some((first, last)) if first < last => format!(" · lines {first}–{last}"),
        Some((only, _)) => format!(" · line {only}"),
        None => String::new(),
    };
    let work = match block[0].count {
        0 => counted(block.len() as u64, "instruction"),
        count => format!(
            "{}× · {}",
            grouped(count),
            counted(cycles_of(block), "cycle")
        ),
    };
    [format!("{:x}{place}", block[0].address), work]
}

fn tooltip(block: &Block) -> String {
    let mut lines = Vec::from_iter(block.iter().map(|it| it.text.as_str()));
    if lines.len() > MOST_IN_TOOLTIP {
        lines.splice(MOST_IN_TOOLTIP - 2..lines.len() - 1, ["…"]);
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::edge_counts;

    #[test]
    fn an_edge_between_blocks_of_the_worst_path_may_be_off_it() {
        // A loop of ten rounds, each of which takes the longer way through an `if`.
        let edges = [(0, 1), (0, 2), (1, 2), (2, 0), (2, 3)];
        assert_eq!(
            edge_counts(&[10, 10, 10, 1], &edges),
            [10, 0, 10, 9, 1].map(Some)
        );
    }
}
