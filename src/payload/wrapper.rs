//! Takes apart the script (AnsiballZ) in which ansible-core wraps a Python module.

use std::collections::BTreeMap;

use memchr::memmem;

use crate::wire::message::Unwrapped;

#[derive(Debug, PartialEq)]
pub struct Wrapper<'a> {
    /// The module's import name.
    pub name: String,
    /// The zip file, in base64.
    pub archive: &'a [u8],
    /// With the module's arguments. A script that has anything else must run as it is.
    pub contents: Option<(Unwrapped, String)>,
}

const UNKNOWN: &str = "the module's wrapper is not one that hopstack knows";
const INSTRUMENTED: &str = "the module runs under a debugger or coverage";

impl<'a> Wrapper<'a> {
    /// The error is the reason why the script has to run as an ordinary command.
    pub fn parse(script: &'a [u8]) -> Result<Self, &'static str> {
        if memmem::find(&script[..script.len().min(1024)], b"\n_ANSIBALLZ_WRAPPER = True").is_none() {
            return Err("the module is not a new-style Python module");
        }
        match after(script, "\n    _ansiballz_main(\n") {
            Some(arguments) => Self::from_call(arguments),
            None => Self::from_assignments(script),
        }
    }

    /// From 2.19 on, the script ends in a call with one argument a line.
    fn from_call(mut rest: &'a [u8]) -> Result<Self, &'static str> {
        let mut arguments = BTreeMap::new();
        while rest.trim_ascii() != b")" {
            let (line, following) = rest.split_at(memchr::memchr(b'\n', rest).ok_or(UNKNOWN)?);
            let (name, value) = line.split_at(memchr::memchr(b'=', line).ok_or(UNKNOWN)?);
            arguments.insert(name, value[1..].strip_suffix(b",").ok_or(UNKNOWN)?);
            rest = &following[1..];
        }
        let mut take = |name: &str| arguments.remove(name.as_bytes());
        if take("extensions").is_some_and(|extensions| extensions != b"{}") {
            return Err(INSTRUMENTED);
        }
        let name = take("module_fqn").and_then(literal).ok_or(UNKNOWN)?;
        let archive = take("zip_data").and_then(base64_literal).ok_or(UNKNOWN)?;
        let mut contents = || {
            // These only name and date the script's temporary files.
            take("ansible_module").and(take("date_time"))?;
            let unwrapped = Unwrapped {
                profile: Some(literal(take("profile")?)?),
                open_files: number(take("rlimit_nofile")?)?,
                secrets: take("secrets").map(|secrets| String::from_utf8_lossy(secrets).into()),
            };
            Some((unwrapped, literal(take("params")?)?))
        };
        Ok(Self { name, archive, contents: contents().filter(|_| arguments.is_empty()) })
    }

    /// Up to 2.18, the values are written into the script's body.
    fn from_assignments(script: &'a [u8]) -> Result<Self, &'static str> {
        let params = after(script, "\n    ANSIBALLZ_PARAMS = ").ok_or(UNKNOWN)?;
        let code = &script[..script.len() - params.len()];
        if after(code, "import coverage").or(after(code, "('coverage')")).is_some() {
            return Err(INSTRUMENTED);
        }
        let parts = || {
            let open_files = after(code, "min(existing_hard, ").map_or(Some(0), number)?;
            Some(Self {
                name: literal(after(code, "runpy.run_module(mod_name=")?)?,
                archive: base64_literal(after(code, "\n    ZIPDATA = ")?)?,
                contents: Some((Unwrapped { profile: None, open_files, secrets: None }, literal(params)?)),
            })
        };
        parts().ok_or(UNKNOWN)
    }
}

fn after<'a>(text: &'a [u8], start: &str) -> Option<&'a [u8]> {
    memmem::find(text, start.as_bytes()).map(|position| &text[position + start.len()..])
}

fn number(text: &[u8]) -> Option<u64> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(&text[..digits]).ok()?.parse().ok()
}

/// The first releases of 2.16 have three quotes around it.
fn base64_literal(text: &[u8]) -> Option<&[u8]> {
    let text = text.strip_prefix(b"'").or(text.strip_prefix(b"\"\"\""))?;
    Some(&text[..memchr::memchr2(b'\'', b'"', text)?])
}

/// The Python string literal at the start of `text`. Ansible's JSON is ASCII, so few escapes occur.
fn literal(text: &[u8]) -> Option<String> {
    let (&quote, mut rest) = text.split_first().filter(|(quote, _)| matches!(quote, b'\'' | b'"'))?;
    let mut value = Vec::new();
    loop {
        let stop = memchr::memchr2(quote, b'\\', rest)?;
        value.extend_from_slice(&rest[..stop]);
        if rest[stop] == quote {
            return String::from_utf8(value).ok();
        }
        match *rest.get(stop + 1)? {
            byte @ (b'\\' | b'\'' | b'"') => value.push(byte),
            _ => return None,
        }
        rest = &rest[stop + 2..];
    }
}
