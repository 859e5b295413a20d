//! Takes apart the script (AnsiballZ) in which ansible-core wraps a Python module.

use memchr::memmem;

#[derive(Debug, PartialEq)]
pub struct Wrapper<'a> {
    /// The module's import name.
    pub name: String,
    /// The serialization profile, from ansible-core 2.19 on.
    pub profile: Option<String>,
    pub open_files: u64,
    pub params: String,
    /// The zip file, in base64.
    pub archive: &'a [u8],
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
        let mut argument = |name: &str| {
            let (line, following) = rest.split_at(memchr::memchr(b'\n', rest)?);
            rest = &following[1..];
            line.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?.strip_suffix(b",")
        };
        let names = [
            "ansible_module",
            "module_fqn",
            "profile",
            "date_time",
            "rlimit_nofile",
            "params",
            "extensions",
            "zip_data",
        ];
        let [
            Some(_),
            Some(name),
            Some(profile),
            Some(_),
            Some(open_files),
            Some(params),
            Some(extensions),
            Some(archive),
        ] = names.map(&mut argument)
        else {
            return Err(UNKNOWN);
        };
        if extensions != b"{}" {
            return Err(INSTRUMENTED);
        }
        let parts = || {
            Some(Self {
                name: literal(name)?,
                profile: Some(literal(profile)?),
                open_files: number(open_files)?,
                params: literal(params)?,
                archive: base64_literal(archive)?,
            })
        };
        parts().filter(|_| rest.trim_ascii() == b")").ok_or(UNKNOWN)
    }

    /// In 2.18 the values are written into the script's body.
    fn from_assignments(script: &'a [u8]) -> Result<Self, &'static str> {
        let params = after(script, "\n    ANSIBALLZ_PARAMS = ").ok_or(UNKNOWN)?;
        let code = &script[..script.len() - params.len()];
        if after(code, "import coverage").or(after(code, "('coverage')")).is_some() {
            return Err(INSTRUMENTED);
        }
        let parts = || {
            Some(Self {
                name: literal(after(code, "runpy.run_module(mod_name=")?)?,
                profile: None,
                open_files: after(code, "min(existing_hard, ").map_or(Some(0), number)?,
                params: literal(params)?,
                archive: base64_literal(after(code, "\n    ZIPDATA = ")?)?,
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

fn base64_literal(text: &[u8]) -> Option<&[u8]> {
    let text = text.strip_prefix(b"'")?;
    Some(&text[..memchr::memchr(b'\'', text)?])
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
