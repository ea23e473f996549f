//! Orders of the blocks in memory that spare a path a jump or a taken branch.

use takt_flow::Node;

use crate::code::Code;

/// Each brings the ends of one such edge together, with some of the blocks after its end or before its start.
pub fn straighter(code: &Code, path: &[Node]) -> Vec<Vec<Node>> {
    let mut orders = Vec::new();
    for (step, pair) in path.windows(2).enumerate() {
        let (from, to) = (code.place(pair[0]), code.place(pair[1]));
        if to == from + 1 || to == from {
            continue;
        }
        let falls_on =
            |it: &&[Node]| it[1] != pair[0] && code[it[0]].exit.targets().any(|next| next == it[1]);
        let run = || code.order[to..].windows(2).take_while(falls_on);
        let on_path = run().take_while(|it| path[step + 1..].contains(&it[1]));
        let mut lengths = vec![1 + on_path.count(), 1 + run().count()];
        lengths.dedup();
        for length in lengths {
            let mut order = code.order.clone();
            match from < to {
                true => order[from + 1..to + length].rotate_right(length),
                false => order[to..=from].rotate_left(length),
            }
            orders.push(order);
        }
        let earlier = path[..=step]
            .iter()
            .rev()
            .zip(code.order[1..=from].iter().rev());
        let longest = earlier
            .take_while(|(a, b)| a == b && **a != pair[1])
            .count();
        for length in [1, longest].into_iter().take(longest.min(2)) {
            let mut order = code.order.clone();
            match from < to {
                true => order[from + 1 - length..to].rotate_left(length),
                false => order[to..=from].rotate_right(length),
            }
            orders.push(order);
        }
    }
    orders
}
