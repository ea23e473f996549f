//! The functions of a linked file, by address and by the names that people use.

use cpp_demangle::DemangleOptions;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    pub address: u64,
    /// Zero when the assembler source did not state it.
    pub size: u64,
    pub section_end: u64,
    pub name: String,
}

impl Symbol {
    pub fn covers(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size
    }

    pub fn source_name(&self) -> String {
        let demangled = self.demangle(&DemangleOptions::new());
        demangled.unwrap_or_else(|| self.name.clone())
    }

    fn demangle(&self, options: &DemangleOptions) -> Option<String> {
        let mangled = self.name.starts_with("_Z").then_some(&self.name)?;
        let symbol = cpp_demangle::Symbol::new(mangled.as_bytes()).ok()?;
        symbol.demangle_with_options(options).ok()
    }

    /// `f`, `ns::f`, `ns::f<int>` and `ns::f<int>(char)` all name the same C++ function.
    fn answers_to(&self, name: &str) -> bool {
        // ThinLTO renames the static functions that it exports.
        if let Some((original, _)) = self.name.split_once(".llvm.") {
            let mut symbol = self.clone();
            symbol.name.truncate(original.len());
            return symbol.answers_to(name);
        }
        let short = self.demangle(&DemangleOptions::new().no_params().no_return_type());
        let Some(short) = short.filter(|_| !self.name.contains('.')) else {
            return self.name == name;
        };
        let full = self.demangle(&DemangleOptions::new().no_return_type());
        let spellings = [Some(without_templates(&short)), Some(short), full];
        spellings.iter().flatten().any(|spelling| {
            let scope = spelling.strip_suffix(name);
            scope.is_some_and(|scope| scope.is_empty() || scope.ends_with("::"))
        })
    }
}

fn without_templates(name: &str) -> String {
    let mut depth = 0;
    let outside = |letter: &char| {
        let before = depth;
        depth += i32::from(*letter == '<') - i32::from(*letter == '>');
        before == 0 && depth == 0
    };
    name.chars().filter(outside).collect()
}

/// Sorted by address.
pub struct Symbols {
    functions: Vec<Symbol>,
    /// Those inside a function.
    labels: Vec<Symbol>,
}

impl Symbols {
    pub fn new(mut symbols: Vec<Symbol>) -> Self {
        symbols.sort();
        // A label inside a function is no function.
        let mut end = 0;
        let (functions, labels) = symbols.into_iter().partition(|symbol| {
            let inside = symbol.size == 0 && symbol.address < end;
            end = end.max(symbol.address.saturating_add(symbol.size));
            !inside
        });
        Self { functions, labels }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Symbol> {
        self.functions.iter()
    }

    /// The function that holds `address`, or else the last label before it.
    pub fn around(&self, address: u64) -> Option<&Symbol> {
        let after = self
            .functions
            .partition_point(|symbol| symbol.address <= address);
        let symbol = self.functions[..after].last()?;
        (symbol.size == 0 && address < symbol.section_end || symbol.covers(address))
            .then_some(symbol)
    }

    /// A second entry of a library's routine, as `__addsf3` is one of `__subsf3`.
    pub fn entry_at(&self, address: u64) -> Option<&Symbol> {
        let first = self.labels.partition_point(|it| it.address < address);
        let mut here = self.labels[first..]
            .iter()
            .take_while(|it| it.address == address);
        here.find(|it| it.name.starts_with("__"))
    }

    pub fn at(&self, address: u64, name: &str) -> Option<&Symbol> {
        let first = self
            .functions
            .partition_point(|symbol| symbol.address < address);
        let rest = self.functions[first..].iter();
        rest.take_while(|symbol| symbol.address == address)
            .find(|symbol| symbol.name == name)
    }

    /// Overloads and static functions can share a name, so there may be several.
    pub fn named(&self, name: &str) -> Vec<&Symbol> {
        let exact: Vec<_> = self
            .functions
            .iter()
            .filter(|symbol| symbol.name == name)
            .collect();
        match exact.is_empty() {
            true => self
                .functions
                .iter()
                .filter(|s| s.answers_to(name))
                .collect(),
            false => exact,
        }
    }
}

/// Whether `symbol` is that of a variable which the source calls `name`. For a static one in a
/// function, gcc writes `name.12` and clang `function.name`.
pub fn is_variable_named(symbol: &str, name: &str) -> bool {
    let symbol = Symbol {
        address: 0,
        size: 0,
        section_end: 0,
        name: symbol.to_owned(),
    };
    symbol.answers_to(name) || symbol.name.split('.').take(2).any(|part| part == name)
}
