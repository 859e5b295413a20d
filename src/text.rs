//! Python's `str`, which unlike Rust's may hold lone surrogates: names and reasons that were not UTF-8 arrive so.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// UTF-8 as `surrogatepass` writes it, which sorts as Python's texts do. Serde sees bytes only if there is a surrogate.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(pub Vec<u8>);

/// Whether a terminal shows a character as it is. The answer depends on the Unicode version of the running Python.
pub type IsPrintable<'a> = &'a dyn Fn(char) -> bool;

/// Joins `str`s and [`Text`]s into a [`Text`], which `format!` cannot.
macro_rules! text {
    ($($part:expr),+) => { $crate::text::Text([$($part.as_bytes()),+].concat()) };
}
pub(crate) use text;

impl Text {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn join<'a>(parts: impl IntoIterator<Item = &'a Text>, separator: &str) -> Text {
        Text(parts.into_iter().map(Text::as_bytes).collect::<Vec<_>>().join(separator.as_bytes()))
    }

    /// With the escapes of Python's `ascii` in place of what a terminal would obey.
    pub fn printable(&self, is_printable: IsPrintable) -> String {
        let show = |point: u32| match char::from_u32(point) {
            Some(letter @ ' '..='~') => letter.to_string(),
            Some(letter @ ('\t' | '\n' | '\r')) => letter.escape_default().to_string(),
            Some(letter) if !letter.is_ascii() && is_printable(letter) => letter.to_string(),
            _ if point <= 0xff => format!("\\x{point:02x}"),
            _ if point <= 0xffff => format!("\\u{point:04x}"),
            _ => format!("\\U{point:08x}"),
        };
        self.code_points().map(show).collect()
    }

    fn code_points(&self) -> impl Iterator<Item = u32> {
        self.0.chunk_by(|_, next| next.leading_ones() == 1).map(|bytes| {
            let first = u32::from(bytes[0]) & (0x7f >> bytes[0].leading_ones());
            bytes[1..].iter().fold(first, |point, byte| point << 6 | u32::from(byte & 0x3f))
        })
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(&self.0) {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => serializer.serialize_bytes(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Visitor)
    }
}

struct Visitor;

impl de::Visitor<'_> for Visitor {
    type Value = Text;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a text")
    }

    fn visit_str<E>(self, text: &str) -> Result<Text, E> {
        Ok(text.into())
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text, E> {
        Ok(Text(bytes.into()))
    }
}
