//! Columns of text for a terminal.

use std::ops::Range;

/// A column of names, and then columns of numbers.
pub fn figures<const N: usize>(
    titles: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = [titles.map(String::from)].into_iter().chain(rows);
    table(&Vec::from_iter(rows.map(Vec::from)), 1..N)
}

/// After an empty line. The columns of `numbers` are set flush right.
pub fn table(rows: &[Vec<String>], numbers: Range<usize>) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = Vec::from_iter((0..rows[0].len()).filter_map(width));
    let mut text = "\n".to_owned();
    for row in rows {
        let cells = row.iter().zip(&widths).enumerate();
        let cells = cells.map(|(column, (cell, &width))| match numbers.contains(&column) {
            true => format!("{cell:>width$}"),
            false => format!("{cell:width$}"),
        });
        text += Vec::from_iter(cells).join("  ").trim_end();
        text.push('\n');
    }
    text
}
