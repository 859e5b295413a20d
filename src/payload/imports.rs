//! Finds the imports of a Python file without parsing the rest of it.

/// The import statements of valid source, one a line, with `if 1: ` before each that is indented.
/// `None` if one shares its line with another statement, or is in a `match`, where ansible-core 2.21 overlooks it.
pub fn imports(mut source: &[u8]) -> Option<Vec<u8>> {
    let (mut found, mut line) = (Vec::new(), Vec::new());
    let mut match_indent = None;
    while !source.is_empty() {
        source = logical_line(source, &mut line);
        let statement = line.trim_ascii_start();
        let indent = line.len() - statement.len();
        if statement.is_empty() {
            continue;
        }
        let opens_match = words(statement).next() == Some(b"match") && statement.trim_ascii_end().ends_with(b":");
        match_indent = match_indent.filter(|outer| indent > *outer).or(opens_match.then_some(indent));
        if !words(statement).any(|word| word == b"import") {
            continue;
        }
        let is_alone =
            (statement.starts_with(b"import ") || statement.starts_with(b"from ")) && !statement.contains(&b';');
        if !is_alone || match_indent.is_some() {
            return None;
        }
        let nesting: &[u8] = if indent > 0 { b"if 1: " } else { b"" };
        found.extend([nesting, statement, b"\n"].concat());
    }
    Some(found)
}

fn words(statement: &[u8]) -> impl Iterator<Item = &[u8]> {
    statement.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
}

/// Fills `line` with the first logical line, less its comments and strings, and returns what follows.
fn logical_line<'a>(mut source: &'a [u8], line: &mut Vec<u8>) -> &'a [u8] {
    line.clear();
    let mut depth = 0_usize;
    while let [byte, rest @ ..] = source {
        source = match byte {
            b'\n' if depth == 0 => return rest,
            b'#' => &rest[memchr::memchr(b'\n', rest).unwrap_or(rest.len())..],
            b'"' | b'\'' => after_string(source),
            b'\\' => rest.trim_ascii_start(),
            _ => rest,
        };
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        line.push(if b"\n\r#\"'\\".contains(byte) { b' ' } else { *byte });
    }
    source
}

fn after_string(source: &[u8]) -> &[u8] {
    let (quote, mut rest) = source.split_at(if source.starts_with(&[source[0]; 3]) { 3 } else { 1 });
    while let Some(position) = memchr::memchr2(quote[0], b'\\', rest) {
        if let Some(after) = rest[position..].strip_prefix(quote) {
            return after;
        }
        rest = rest.get(position + 1 + usize::from(rest[position] == b'\\')..).unwrap_or_default();
    }
    &[]
}
