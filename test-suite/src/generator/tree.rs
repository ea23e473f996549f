//! A program as lines of text, grouped so that a failing one can be made smaller.

use std::fmt;

#[derive(Clone)]
pub enum Node {
    Line(String),
    /// Lines that stand or fall together. Removing a statement, or replacing it with one that it
    /// holds, may give a program that does not compile but never one with undefined behaviour.
    Statement(Vec<Node>),
}

impl<T: Into<String>> From<T> for Node {
    fn from(line: T) -> Self {
        Node::Line(line.into())
    }
}

pub fn block(head: impl Into<String>, body: Vec<Node>, tail: &str) -> Node {
    Node::Statement([vec![Node::Line(head.into())], body, vec![tail.into()]].concat())
}

impl Node {
    pub fn simple(line: impl Into<String>) -> Self {
        Node::Statement(vec![line.into().into()])
    }

    /// Takes away all that it can while `still_fails` holds, largest pieces first.
    pub fn reduce(&mut self, still_fails: &mut impl FnMut(&Node) -> bool) {
        let mut index = 1;
        while let Some(statement) = self.statement_mut(&mut { index }) {
            let mut replacements = vec![Node::Statement(Vec::new())];
            if let Node::Statement(parts) = statement {
                let inner = parts.iter().filter(|part| part.is_statement());
                replacements.extend(inner.cloned());
            }
            let smaller = replacements.into_iter().find_map(|replacement| {
                let mut candidate = self.clone();
                *candidate.statement_mut(&mut { index })? = replacement;
                still_fails(&candidate).then_some(candidate)
            });
            match smaller {
                Some(smaller) => *self = smaller,
                None => index += 1,
            }
        }
    }

    fn is_statement(&self) -> bool {
        matches!(self, Node::Statement(parts) if !parts.is_empty())
    }

    /// The statement that comes after `skip` others, in the order of the text.
    fn statement_mut(&mut self, skip: &mut usize) -> Option<&mut Node> {
        if !self.is_statement() {
            return None;
        }
        if *skip == 0 {
            return Some(self);
        }
        *skip -= 1;
        match self {
            Node::Statement(parts) => parts.iter_mut().find_map(|part| part.statement_mut(skip)),
            Node::Line(_) => None,
        }
    }

    fn write(&self, f: &mut fmt::Formatter, depth: &mut usize) -> fmt::Result {
        match self {
            Node::Statement(parts) => parts.iter().try_for_each(|part| part.write(f, depth)),
            Node::Line(line) => {
                *depth -= usize::from(line.starts_with('}'));
                writeln!(f, "{}{line}", "  ".repeat(*depth))?;
                *depth += usize::from(line.ends_with('{'));
                Ok(())
            }
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.write(f, &mut 0)
    }
}

#[cfg(test)]
mod tests {
    use super::Node;

    #[test]
    fn reduction_keeps_only_what_the_failure_needs() {
        let nested = vec![
            "{".into(),
            Node::simple("b;"),
            Node::simple("c;"),
            "}".into(),
        ];
        let mut program = Node::Statement(vec![
            "fixed;".into(),
            Node::simple("a;"),
            Node::Statement(nested),
        ]);
        program.reduce(&mut |candidate| candidate.to_string().contains("c;"));
        assert_eq!(program.to_string(), "fixed;\nc;\n");
    }
}
