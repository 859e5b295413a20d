//! A script's archive, given as a part of a file on the controller: `@start,length,path`, with the path in base64.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;

use base64::prelude::*;
use bytes::Bytes;
use memchr::{memchr, memmem};

fn parts(reference: &[u8]) -> Option<(u64, u32, OsString)> {
    let mut parts = str::from_utf8(reference).ok()?.split(',');
    let (start, length) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some((start, length, OsString::from_vec(BASE64_STANDARD.decode(parts.next()?).ok()?)))
}

/// The archive in base64, from what stands in a script.
pub(super) fn follow(archive: &[u8]) -> io::Result<Cow<'_, [u8]>> {
    let Some(reference) = archive.strip_prefix(b"@") else { return Ok(archive.into()) };
    let (start, length, path) = parts(reference).ok_or(io::ErrorKind::InvalidData)?;
    let mut encoded = vec![0; length as usize];
    std::fs::File::open(path)?.read_exact_at(&mut encoded, start)?;
    Ok(encoded.into())
}

/// The script as ansible-core would have made it.
pub fn restore(script: Bytes) -> io::Result<Bytes> {
    const LINE: &[u8] = b"\nzip_data='";
    let Some(line) = memmem::rfind(&script, LINE) else { return Ok(script) };
    let (before, rest) = script.split_at(line + LINE.len());
    let (archive, after) = rest.split_at(memchr(b'\'', rest).unwrap_or(0));
    Ok([before, &follow(archive)?, after].concat().into())
}
