//! The parser of module payloads.

use std::io::{Cursor, Write};

use base64::prelude::*;
use hopstack::payload::{Archives, Wrapper, imports};
use hopstack::wire::message::Unwrapped;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

/// The lines that the parser looks for, in the layout of ansible-core 2.18 or of later versions.
fn script(old: bool, params: &str, open_files: u64) -> Vec<u8> {
    let params = format!("'{}'", params.replace('\\', "\\\\").replace('\'', "\\'"));
    let body = match old {
        true => format!(
            "min(existing_hard, {open_files})\n    ZIPDATA = 'UEsF'\nrunpy.run_module(mod_name='a.b')\n    \
             ANSIBALLZ_PARAMS = {params}\n"
        ),
        false => format!(
            "    _ansiballz_main(\nansible_module='b',\nmodule_fqn='a.b',\nprofile='legacy',\ndate_time=0,\n\
             rlimit_nofile={open_files},\nparams={params},\nextensions={{}},\nzip_data='UEsF',\n)\n"
        ),
    };
    format!("#!/usr/bin/python3\n_ANSIBALLZ_WRAPPER = True\n{body}").into()
}

fn damaged(mut bytes: Vec<u8>, damage: &[(usize, Option<u8>)]) -> Vec<u8> {
    for &(position, byte) in damage {
        let position = position % bytes.len();
        bytes.splice(position..=position, byte);
    }
    bytes
}

fn changed(old: bool, from: &str, to: &str) -> Vec<u8> {
    String::from_utf8(script(old, "{}", 0)).unwrap().replace(from, to).into()
}

#[test]
fn a_script_with_an_argument_that_is_new_is_not_unwrapped() {
    let script = changed(false, "zip_data=", "novel=1,\nzip_data=");
    assert_eq!(Wrapper::parse(&script), Ok(Wrapper { name: "a.b".into(), archive: b"UEsF", contents: None }));
}

#[test]
fn secrets_pass_as_they_are_written() {
    let secrets = r#"frozenset({'a=b,', "é\n'"})"#;
    let script = changed(false, "zip_data=", &format!("secrets={secrets},\nzip_data="));
    assert_eq!(Wrapper::parse(&script).unwrap().contents.unwrap().0.secrets.unwrap(), secrets);
}

#[test]
fn the_zip_file_may_stand_in_three_quotes() {
    assert_eq!(Wrapper::parse(&changed(true, "'UEsF'", "\"\"\"UEsF\"\"\"")).unwrap().archive, b"UEsF");
}

#[test]
fn imports_are_found_outside_strings_and_comments() {
    let source =
        "'''\nimport a\n'''  # import b\nx = '\\'import'\nfrom c import (# )\nd,\ne)\ntry:\n\timport f,\\\n  g\n";
    assert_eq!(imports(source.as_bytes()).unwrap(), b"from c import (  d, e)\nif 1: import f, g\n");
    assert_eq!(imports(b"try: import a"), None);
    assert_eq!(imports(b"import a; b()"), None);
}

#[test]
fn an_import_in_a_match_is_left_to_the_parser() {
    let start = "def f():\n match(a):  # b\n  case 1:\n   match c:\n    case 2: pass\n# d\n\n";
    assert_eq!(imports(format!("{start}   import e").as_bytes()), None);
    assert_eq!(imports(format!("{start} if f:\n   import e").as_bytes()).unwrap(), b"if 1: import e\n");
    assert_eq!(imports(b"match = 1\nif match:\n import a").unwrap(), b"if 1: import a\n");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_source_is_scanned_to_its_end(source in r#"(['"\\#(\n )]|import |from a ){0,30}"#) {
        prop_assert!(imports(source.as_bytes()).is_none_or(|found| found.is_empty() || found.ends_with(b"\n")));
    }

    #[test]
    fn arguments_come_out_as_they_went_in(
        old: bool,
        params in r#"([ -~]|['"\\]|import coverage|min\(existing_hard, 1|\\n    ZIPDATA = 'x'){0,40}"#,
        open_files: u64,
    ) {
        let script = script(old, &params, open_files);
        let profile = (!old).then(|| "legacy".into());
        let contents = Some((Unwrapped { profile, open_files, secrets: None }, params));
        let expected = Wrapper { name: "a.b".into(), archive: b"UEsF", contents };
        prop_assert_eq!(Wrapper::parse(&script), Ok(expected));
    }

    #[test]
    fn a_truncated_script_is_refused(old: bool, missing in 2..150_usize) {
        let script = script(old, r#"{"a": "it's"}"#, 0);
        prop_assert!(Wrapper::parse(&script[..script.len() - missing]).is_err());
    }

    #[test]
    fn a_damaged_script_is_parsed_or_given_a_reason(old: bool, damage in vec(any::<(usize, Option<u8>)>(), 1..4)) {
        match Wrapper::parse(&damaged(script(old, "{}", 0), &damage)) {
            Ok(wrapper) => prop_assert!(wrapper.contents.is_none_or(|(found, _)| found.profile.is_none() == old)),
            Err(reason) => prop_assert!(reason.starts_with("the module")),
        }
    }

    #[test]
    fn an_archive_gives_its_files_or_a_reason(
        files in btree_map("[a-z]{1,9}\\.py", vec(any::<u8>(), 0..99), 1..5),
        damage in vec(any::<(usize, Option<u8>)>(), 1..6),
    ) {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in &files {
            zip.start_file(name, zip::write::SimpleFileOptions::default())?;
            zip.write_all(content)?;
        }
        let whole = zip.finish()?.into_inner();
        let read = |bytes: &[u8]| Archives::default().get("a.b", BASE64_STANDARD.encode(bytes).as_bytes());
        let archive = read(&whole).unwrap();
        prop_assert!(archive.files.iter().map(|file| &file.name).eq(files.keys().chain([&String::new()])));
        match read(&damaged(whole, &damage)) {
            Ok(other) => prop_assert!(other.files.len() <= archive.files.len()),
            Err(reason) => prop_assert!(reason.starts_with("the module's zip file cannot be read")),
        }
    }
}
