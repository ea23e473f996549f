//! Respells assembly that was written for avr-as, so that LLVM's assembler reads it to the same code.
//!
//! LLVM takes an operand that starts with a sign for a pointer's decrement, takes every `lo8(-` for the
//! start of `lo8(-(…))`, and knows the modifiers of code addresses only by their joined names.

const BYTE_MODIFIERS: [&str; 8] = [
    "lo8", "hi8", "hh8", "hlo8", "hhi8", "pm_lo8", "pm_hi8", "pm_hh8",
];
/// Their operands may be pointers with a sign.
const POINTER_USERS: [&str; 5] = ["ld", "st", "lpm", "elpm", "spm"];

/// `has_stubs` says that the linker reaches code above 128 KB through stubs. `$` parts statements.
pub fn respell(text: &str, has_stubs: bool) -> String {
    let lines = text.split('\n').map(|line| {
        let code = split_outside(line, ';', false)[0];
        let statements = split_outside(code, '$', false).into_iter();
        let statements = Vec::from_iter(statements.map(|it| statement(it, has_stubs)));
        statements.join("$") + &line[code.len()..]
    });
    Vec::from_iter(lines).join("\n")
}

/// Splits outside quotes and block comments, and with `by_depth` outside parentheses too.
fn split_outside(text: &str, separator: char, by_depth: bool) -> Vec<&str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0);
    let mut characters = text.char_indices().peekable();
    while let Some((index, character)) = characters.next() {
        match character {
            '"' => {
                while let Some((_, inner)) = characters.next().filter(|it| it.1 != '"') {
                    characters.next_if(|_| inner == '\\');
                }
            }
            '\'' => {
                characters.next_if(|it| it.1 == '\\');
                characters.next();
                characters.next_if(|it| it.1 == '\'');
            }
            '/' if let Some(length) = text[index..]
                .strip_prefix("/*")
                .and_then(|it| it.find("*/")) =>
            {
                while characters.next_if(|it| it.0 < index + length + 4).is_some() {}
            }
            '(' if by_depth => depth += 1,
            ')' if by_depth => depth -= 1,
            _ if character == separator && depth == 0 => {
                parts.push(&text[start..index]);
                start = index + 1;
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

fn statement(text: &str, has_stubs: bool) -> String {
    let mut rest = text.trim_start();
    while let Some((label, after)) = rest.split_once(':')
        && !label
            .trim_end()
            .contains(|it: char| it.is_whitespace() || "\"'".contains(it))
    {
        rest = after.trim_start();
    }
    let labels = &text[..text.len() - rest.len()];
    let (name, operands) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let mnemonic = name.to_lowercase();
    if matches!(&*mnemonic, ".func" | ".endfunc") {
        return labels.to_owned();
    }
    let is_data = matches!(&*mnemonic, ".byte" | ".word" | ".short");
    let is_instruction =
        name.starts_with(char::is_alphabetic) && !operands.trim_start().starts_with('=');
    if !(is_data || is_instruction)
        || text.contains("/*")
        || text.contains("*/")
        || text.contains("//")
    {
        return text.to_owned();
    }
    let old = Vec::from_iter(
        split_outside(operands, ',', true)
            .into_iter()
            .map(str::trim),
    );
    if is_data {
        // LLVM reads one value to a line if the first has a modifier.
        let is_modified = |it: &&str| it.starts_with(char::is_alphabetic) && it.contains('(');
        if !old.iter().any(is_modified) {
            return text.to_owned();
        }
        let lines = Vec::from_iter(old.iter().map(|it| format!("{name} {}", datum(it))));
        return format!("{labels}{}", lines.join("\n"));
    }
    let new = Vec::from_iter(old.iter().map(|it| operand(&mnemonic, it, has_stubs)));
    match new == old {
        true => text.to_owned(),
        false => format!("{labels}{name} {}", new.join(", ")),
    }
}

/// LLVM drops the modifier of a code address that starts a line of data.
fn datum(text: &str) -> String {
    match applied(text, "pm").or(applied(text, "gs")) {
        Some(address) => format!("0\n.reloc .-2, R_AVR_16_PM, {address}"),
        None => text.to_owned(),
    }
}

fn operand(mnemonic: &str, text: &str, has_stubs: bool) -> String {
    let modified = BYTE_MODIFIERS
        .into_iter()
        .find_map(|it| Some((it, applied(text, it)?)));
    match modified {
        Some((modifier, inner)) => byte_of(modifier, inner, has_stubs),
        None if POINTER_USERS.contains(&mnemonic) => text.to_owned(),
        None if matches!(mnemonic, "ldd" | "std") && matches!(text, "Y" | "y" | "Z" | "z") => {
            format!("{text}+0")
        }
        None if text.starts_with(['~', '!', '-', '+']) && text.parse::<i64>().is_err() => {
            format!("({text})")
        }
        None => text.to_owned(),
    }
}

fn byte_of(modifier: &str, inner: &str, has_stubs: bool) -> String {
    let negated = inner
        .strip_prefix('-')
        .and_then(|it| applied(it.trim_start(), ""));
    let mut value = negated.unwrap_or(inner);
    while let Some(inside) = applied(value, "") {
        value = inside;
    }
    let (modifier, value) = match (applied(value, "pm"), applied(value, "gs")) {
        (_, Some(code)) if has_stubs && negated.is_none() && matches!(modifier, "lo8" | "hi8") => {
            return format!("{modifier}(gs({code}))");
        }
        (Some(code), _) | (_, Some(code)) => (format!("pm_{modifier}"), code),
        (None, None) => (modifier.to_owned(), value),
    };
    match negated {
        Some(_) => format!("{modifier}(-({value}))"),
        None if value.starts_with(['-', '+']) => format!("{modifier}(({value}))"),
        None => format!("{modifier}({value})"),
    }
}

/// The argument, if the whole text is `function(argument)`.
fn applied<'t>(text: &'t str, function: &str) -> Option<&'t str> {
    let inner = text
        .strip_prefix(function)?
        .trim_start()
        .strip_prefix('(')?
        .strip_suffix(')')?;
    let mut depths = inner.chars().scan(0, |depth, it| {
        *depth += i32::from(it == '(') - i32::from(it == ')');
        Some(*depth)
    });
    depths.all(|depth| depth >= 0).then(|| inner.trim())
}

#[cfg(test)]
mod tests {
    use super::respell;

    #[test]
    fn what_llvm_misreads_is_respelled() {
        for (written, expected) in [
            ("1: andi r18, ~0x80 ; ~", "1: andi r18, (~0x80); ~"),
            (
                "subi r24,-(4-1) $ ldd r0,Z",
                "subi r24, (-(4-1))$ ldd r0, Z+0",
            ),
            ("ldi r24, hi8(-5)", "ldi r24, hi8((-5))"),
            ("ldi r24, lo8(-(1)+(2))", "ldi r24, lo8((-(1)+(2)))"),
            ("subi r30, lo8(-(gs(f)))", "subi r30, pm_lo8(-(f))"),
            (".byte lo8(a), 2", ".byte lo8(a)\n.byte 2"),
            ("a: .func f", "a: "),
        ] {
            assert_eq!(respell(written, false), expected);
        }
    }

    #[test]
    fn all_else_stays_as_it_is() {
        let text = "\tld r0, -Z\n.ascii \"a$b ~c; \\\" x -y\"\nldi r16, ';' $ x = -y\nldi r16,-3 /* $ a -b */\n";
        assert_eq!(respell(text, false), text);
    }
}
