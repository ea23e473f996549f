//! Source lines by address.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use takt_record::Source;

use crate::debug::{Sections, Stab, Unit};

pub struct Lines<'s> {
    sections: &'s Sections<'s>,
    /// Sorted. Each holds up to the next.
    rows: OnceLock<Vec<Row>>,
}

struct Row {
    address: u64,
    /// `None` past the end of some code.
    file: Option<Arc<str>>,
    line: u32,
}

impl<'s> Lines<'s> {
    pub fn new(sections: &'s Sections) -> Self {
        let rows = OnceLock::new();
        Self { sections, rows }
    }

    /// An instruction that the compiler merged from several lines has none, and gets that of one
    /// shortly before it in the function at `start`. A prologue without a row gets the function's first.
    pub fn at(&self, address: u64, start: u64) -> Option<Source> {
        let (rows, from) = (self.rows(), start.max(address.saturating_sub(128)));
        let (before, after) = rows.split_at(rows.partition_point(|row| row.address <= address));
        let ends_search = |row: &&Row| row.line != 0 || row.file.is_none() || row.address <= from;
        let row = before.iter().rfind(ends_search).filter(|it| it.line != 0)?;
        let row = match row.address < start {
            true => after.first().filter(|it| it.line != 0).unwrap_or(row),
            false => row,
        };
        Some(Source {
            file: row.file.as_deref()?.to_owned(),
            line: row.line,
        })
    }

    /// Every file that some instruction comes from, sorted.
    pub fn files(&self) -> Vec<&str> {
        let mut files = Vec::from_iter(self.rows().iter().filter_map(|row| row.file.as_deref()));
        files.dedup();
        files.sort_unstable();
        files.dedup();
        files
    }

    fn rows(&self) -> &[Row] {
        self.rows.get_or_init(|| {
            let mut rows = stabs_rows(self.sections);
            let keeps_zero = self.sections.has_function_at_zero;
            self.sections.for_each_unit(|unit| {
                add_dwarf_rows(unit, keeps_zero, &mut rows);
            });
            // Of the rows at one address the last counts, and an end gives way to a start.
            rows.sort_by_key(|row| (row.address, row.file.is_some()));
            rows
        })
    }
}

impl Row {
    fn end(address: u64) -> Self {
        let (file, line) = (None, 0);
        Self {
            address,
            file,
            line,
        }
    }
}

fn add_dwarf_rows(unit: Unit, keeps_zero: bool, rows: &mut Vec<Row>) -> Option<()> {
    let mut program = unit.line_program.clone()?.rows();
    let mut files = FxHashMap::<u64, Option<Arc<str>>>::default();
    let mut sequence = Vec::<Row>::new();
    while let Some((header, row)) = program.next_row().ok()? {
        if row.end_sequence() {
            sequence.retain(|it| it.address < row.address());
            if sequence
                .first()
                .is_some_and(|it| it.address != 0 || keeps_zero)
            {
                rows.extend(sequence.drain(..).chain([Row::end(row.address())]));
            }
            sequence.clear();
            continue;
        }
        let file = files.entry(row.file_index()).or_insert_with(|| {
            let text = |value| Some(unit.attr_string(value).ok()?.to_string_lossy().into_owned());
            let file = row.file(header)?;
            let folder = file
                .directory(header)
                .filter(|_| file.directory_index() != 0);
            let root = unit.comp_dir.map(|it| it.to_string_lossy().into_owned());
            let parts = [root, folder.and_then(text), Some(text(file.path_name())?)];
            Some(
                PathBuf::from_iter(parts.iter().flatten())
                    .to_string_lossy()
                    .into(),
            )
        });
        sequence.push(Row {
            address: row.address(),
            file: file.clone(),
            line: row.line().map_or(0, |line| line.get() as u32),
        });
    }
    Some(())
}

fn stabs_rows(sections: &Sections) -> Vec<Row> {
    let (mut rows, mut folder, mut file, mut function) = (Vec::new(), "", None, 0);
    for Stab {
        kind,
        text,
        detail,
        value,
    } in sections.stabs()
    {
        match kind {
            Stab::SOURCE_FILE if text.is_empty() || text.ends_with('/') => {
                (folder, function) = (text, 0);
            }
            Stab::SOURCE_FILE | Stab::INCLUDED_FILE => {
                file = Some(Path::new(folder).join(text).to_string_lossy().into());
            }
            // Without a name it gives the size of the function before.
            Stab::FUNCTION if text.is_empty() => rows.push(Row::end(function + value)),
            Stab::FUNCTION => function = value,
            Stab::LINE => rows.push(Row {
                address: function + value,
                file: file.clone(),
                line: detail.into(),
            }),
            _ => {}
        }
    }
    rows
}
