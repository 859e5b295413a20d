//! The text that ends a run.

use super::{Accounts, tables};
use crate::text::{Text, text};

/// Of the seconds, the percentage and the two counts.
const WIDTHS: [usize; 4] = [10, 4, 11, 12];

pub fn summary(accounts: &Accounts, limit: usize) -> Text {
    let figures = |row: &tables::Row| {
        Vec::from_iter(row.figures.iter().zip(WIDTHS).map(|(figure, width)| format!("{figure:>width$}"))).join(" ")
    };
    let shares = tables::shares(accounts);
    let mut lines = vec![shares.title];
    for row in &shares.rows {
        let name = format!("{}{}", if row.is_inner { "  " } else { "" }, row.name.printable(&|_| true));
        lines.push(text!(format!("  {name:<12} {}", figures(row))));
    }
    for table in tables::details(accounts, limit).into_iter().chain([tables::changes(accounts)]) {
        lines.push(table.title);
        for row in &table.rows {
            lines.push(text!("  ", figures(row), if row.figures.is_empty() { "" } else { "  " }, row.name));
        }
    }
    Text::join(&lines, "\n")
}
