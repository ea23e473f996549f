//! The template and the constraints of inline assembly, as clang writes them into IR.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    /// `%=`
    Unique,
    Operand {
        number: usize,
        modifier: Option<char>,
    },
}

pub fn pieces(template: &str) -> Vec<Piece> {
    let (mut pieces, mut rest) = (Vec::new(), template);
    while let Some((text, after)) = rest.split_once('$') {
        pieces.push(Piece::Text(text.into()));
        let digits = after
            .find(|it: char| !it.is_ascii_digit())
            .unwrap_or(after.len());
        let (inner, after) = match after.strip_prefix('{').and_then(|it| it.split_once('}')) {
            Some(braced) => braced,
            None => after.split_at(digits.max(1)),
        };
        let (number, modifier) = inner.split_once(':').unwrap_or((inner, ""));
        pieces.push(match (number.parse(), inner) {
            (Ok(number), _) => Piece::Operand {
                number,
                modifier: modifier.chars().next(),
            },
            (_, ":uid") => Piece::Unique,
            (_, "(") => Piece::Text("{".into()),
            (_, ")") => Piece::Text("}".into()),
            (_, escaped) => Piece::Text(escaped.into()),
        });
        rest = after;
    }
    pieces.push(Piece::Text(rest.into()));
    pieces
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint {
    pub is_output: bool,
    pub is_early: bool,
    /// Its argument is the address of the operand.
    pub is_indirect: bool,
    /// The letters, the number of the output that it is tied to, or `{register}`.
    pub codes: String,
}

/// Those of the operands, labels included, and the names of what is clobbered.
pub fn constraints(list: &str) -> (Vec<Constraint>, Vec<String>) {
    let (mut operands, mut clobbers) = (Vec::new(), Vec::new());
    for entry in list.split(',').filter(|it| !it.is_empty()) {
        let codes = entry.trim_start_matches(['=', '&', '*', '%']);
        let has = |mark| entry[..entry.len() - codes.len()].contains(mark);
        match entry.strip_prefix('~') {
            Some(name) => clobbers.push(name.trim_matches(['{', '}']).to_owned()),
            None => operands.push(Constraint {
                is_output: has('='),
                is_early: has('&'),
                is_indirect: has('*'),
                // gcc chooses among alternatives, and any one is right.
                codes: codes.split('|').next().unwrap_or_default().to_owned(),
            }),
        }
    }
    (operands, clobbers)
}

impl Constraint {
    pub fn is_label(&self) -> bool {
        self.codes.starts_with('!')
    }

    pub fn takes_argument(&self) -> bool {
        !self.is_label() && (self.is_indirect || !self.is_output)
    }

    pub fn tied_to(&self) -> Option<usize> {
        self.codes.parse().ok()
    }

    pub fn register_name(&self) -> Option<&str> {
        self.codes.strip_prefix('{')?.strip_suffix('}')
    }

    /// The first class of registers that it allows.
    pub fn class(&self) -> Option<char> {
        let letters = self.register_name().map_or(&*self.codes, |_| "");
        let class = letters.chars().find(|&it| "abdelrtwxyzX".contains(it))?;
        // To gcc `X` is anything at all, and to LLVM the pointer.
        Some(if class == 'X' { 'r' } else { class })
    }

    pub fn allows_any_constant(&self) -> bool {
        self.register_name().is_none() && self.codes.contains(['i', 'n', 's', 'X'])
    }

    pub fn is_immediate(&self) -> bool {
        self.takes_argument() && self.codes.chars().all(|it| "insGIJKLMNOPR".contains(it))
    }
}
