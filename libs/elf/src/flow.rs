//! The plugin's record for the timing analysis, without what the linker discarded.

use object::{Object, ObjectSection};
use takt_record::Source;
use takt_record::flow::{self, Record};

use crate::{Error, Image};

#[derive(Default)]
pub struct Flow {
    /// Its functions are sorted by address, and each deadline has one.
    pub record: Record,
    /// Whether any deadline was recorded, be it that of a discarded function.
    pub had_deadlines: bool,
}

impl Flow {
    pub(crate) fn of(image: &Image) -> Result<Self, Error> {
        let Some(section) = image.file.section_by_name(flow::SECTION) else {
            return Ok(Self::default());
        };
        let mut record = Record::parse(&section.uncompressed_data()?)?;
        let had_deadlines = !record.deadlines.is_empty();
        // The linker may also have dropped a local symbol and kept the code.
        let is_kept = |address: u64, name: &str| {
            image.symbols.at(address, name).is_some()
                || address != 0 && image.code(address).is_some()
        };
        record
            .functions
            .retain(|it| is_kept(it.address, &it.symbol));
        record.functions.sort_by_key(|it| it.address);
        record.functions.dedup_by_key(|it| it.address);
        record.deadlines.retain_mut(|it| {
            // The code of a weak function stays when another takes its name, and its deadline.
            let is_named = |&address: &u64| image.symbols.at(address, &it.symbol).is_some();
            let is_replaced = |address: &u64| {
                let own = image.symbols.around(*address);
                !is_named(address)
                    && image.code(*address).is_some()
                    && own.is_none_or(|it| it.address != *address || it.size == 0)
            };
            let global = || global_function(image, &it.symbol);
            it.address = it
                .address
                .filter(is_replaced)
                .and_then(|_| global())
                .or(it.address)
                .or_else(global);
            it.address
                .is_some_and(|address| is_kept(address, &it.symbol))
        });
        record.deadlines.sort_by_key(|it| (it.address, it.cycles));
        record.deadlines.dedup_by_key(|it| it.address);
        Ok(Self {
            record,
            had_deadlines,
        })
    }

    pub fn function(&self, address: u64) -> Option<&flow::Function> {
        let functions = &self.record.functions;
        let index = functions.binary_search_by_key(&address, |it| it.address);
        Some(&functions[index.ok()?])
    }

    /// The line of `address`, in the function at `start`.
    pub fn line(&self, address: u64, start: u64) -> Option<Source> {
        let function = self.function(start)?;
        let line =
            function.lines[..function.lines.partition_point(|it| it.address <= address)].last()?;
        Some(Source {
            file: function.files[line.file].clone(),
            line: line.line,
        })
    }
}

/// The function that other files know by `name`. LTO may have made it local.
pub fn global_function(image: &Image, name: &str) -> Option<u64> {
    use object::ObjectSymbol;
    let named = image
        .file
        .symbols()
        .filter(|it| it.name() == Ok(name) && !it.is_undefined());
    let symbol = named.max_by_key(|it| it.is_global())?;
    Some(image.machine.code_address(symbol.address()))
}
