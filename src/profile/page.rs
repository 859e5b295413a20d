//! A run as one HTML page, which loads nothing else.

use std::collections::BTreeMap;

use serde_json::json;

use super::accounts::Entry;
use super::tables::{self, Table};
use super::{Accounts, Part};
use crate::text::Text;

const ROWS: usize = 200;

pub fn page(accounts: &Accounts) -> String {
    let first = [tables::changes(accounts), tables::shares(accounts)];
    let html = |tables: &[Table]| String::from_iter(tables.iter().map(section));
    // In a script, only `<` can end the element or open a comment.
    let timeline = timeline(accounts).to_string().replace('<', "\\u003c");
    format!(
        include_str!("page/page.html"),
        style = include_str!("page/page.css"),
        script = include_str!("page/timeline.js"),
        first = html(&first),
        details = html(&tables::details(accounts, ROWS)),
        timeline = timeline,
    )
}

fn plain(text: &Text) -> String {
    text.printable(&|letter| !letter.is_control())
}

/// For an element's content, and never for an attribute.
fn escaped(text: &Text) -> String {
    plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn section(table: &Table) -> String {
    let title = escaped(&table.title);
    if table.rows.is_empty() {
        return format!("<p>{title}</p>\n");
    }
    let rows = String::from_iter(table.rows.iter().map(|row| {
        let figures = String::from_iter(row.figures.iter().map(|figure| format!("<td>{figure}</td>")));
        let class = if row.is_inner { " class=\"inner\"" } else { "" };
        format!("<tr{class}>{figures}<th>{}</th></tr>\n", escaped(&row.name))
    }));
    format!("<section><h2>{}</h2><div><table>\n{rows}</table></div></section>\n", title.trim_end_matches(':'))
}

/// Each host has a flat list of whole numbers, so that the page stays small. `timeline.js` reads them.
fn timeline(accounts: &Accounts) -> serde_json::Value {
    let milliseconds = |seconds: f64| (seconds * 1000.0).round() as i64;
    let mut hosts: BTreeMap<&Text, Vec<i64>> = BTreeMap::new();
    for Entry { span, own, .. } in &accounts.entries {
        let [connecting, network, module] = Part::CALL.map(|part| own[part]);
        let seconds = [span.start - accounts.run.start, own.work(), own[Part::Waiting], connecting, network, module];
        hosts.entry(&span.host).or_default().extend([span.task as i64].into_iter().chain(seconds.map(milliseconds)));
    }
    json!({
        "length": milliseconds(accounts.seconds()),
        "tasks": Vec::from_iter(accounts.run.tasks.iter().map(|task| plain(&task.name))),
        "hosts": Vec::from_iter(hosts.into_iter().map(|(host, spans)| (plain(host), spans))),
    })
}
