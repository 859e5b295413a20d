//! The report in words.

use indexmap::IndexMap;

use super::formats::{json, thousands};
use super::{Difference, Field, Place, Report, Status, Verdict};
use crate::text::{IsPrintable, Text};

const MAX_FIELDS: usize = 10;
const MAX_NAMES: usize = 5;
const MAX_WIDTH: usize = 200;

pub fn words(report: &Report, is_printable: IsPrintable) -> String {
    let mut page = Page { lines: Vec::new(), is_printable };
    page.differences(report.differences.iter().chain(&report.unexplained));
    page.say("");
    page.costs(report);
    page.say("");
    page.places("The playbook fails without hopstack too, so nothing was compared after:", &report.ended_early);
    page.places("These report a change in every run:", &report.changed_by_every_run);
    page.places("The site was not converged. The first run changed:", &report.changed_by_first_run);
    page.say(verdict(report));
    page.lines.join("\n")
}

fn verdict(report: &Report) -> String {
    let results = count(report.results, "result");
    match report.verdict {
        Verdict::NotCompared => {
            "Could not compare: the site changed between the runs, so the cause of the above is unknown.".into()
        }
        Verdict::Different => format!("{} in {results}.", count(report.differences.len(), "difference")),
        Verdict::Same => {
            let mode = if report.check_mode { ", in check mode" } else { "" };
            let extent = if report.ended_early.is_empty() { "" } else { ", as far as the playbook ran" };
            format!("No difference in {results}{mode}{extent}.")
        }
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(number), if number == 1 { "" } else { "s" })
}

struct Page<'a> {
    lines: Vec<String>,
    is_printable: IsPrintable<'a>,
}

impl Page<'_> {
    fn say(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    fn printable(&self, text: &str) -> String {
        Text::from(text).printable(self.is_printable)
    }

    fn name(&self, place: &Place) -> String {
        self.printable(&format!("{} on {}", place.task, place.host))
    }

    fn costs(&mut self, report: &Report) {
        self.say(format!("{:18}{:>10}{:>18}", "", "Time", "Controller CPU"));
        for (side, costs) in [("Without hopstack", &report.without), ("With hopstack", &report.with)] {
            self.say(format!("{side:18}{:8.1} s{:16.1} s", costs.seconds, costs.cpu_seconds));
        }
        self.say(format!("hopstack is {:.1} times as fast.", report.speedup));
        if let Some(share) = report.fast_path_share {
            // Rounded down, so that 100% means all.
            let percent = (share * 1000.0).floor() / 10.0;
            self.say(format!("Fast path: {percent}% of {}.", count(report.module_calls, "module call")));
        } else {
            self.say("No module call went through hopstack.");
        }
        for (reason, times) in &report.fallbacks {
            self.say(format!("  {} at stock speed: {}", count(*times, "call"), reason.printable(self.is_printable)));
        }
    }

    fn places(&mut self, title: &str, places: &[Place]) {
        if !places.is_empty() {
            self.say(title);
            for place in places.iter().take(MAX_NAMES) {
                self.say(format!("  {}", self.name(place)));
            }
            self.more(places.len().saturating_sub(MAX_NAMES));
        }
    }

    fn more(&mut self, number: usize) {
        if number > 0 {
            self.say(format!("  and {} more, which --json lists", thousands(number)));
        }
    }

    fn differences<'a>(&mut self, differences: impl Iterator<Item = &'a Difference>) {
        // After a failure, all of a host's tasks are missing from one run.
        let mut missing: IndexMap<_, Vec<Place>> = IndexMap::new();
        for difference @ Difference { place, status, .. } in differences {
            match (status.with, status.without) {
                (Status::NotRun, _) => missing.entry((&place.host, "with")).or_default().push(place.clone()),
                (_, Status::NotRun) => missing.entry((&place.host, "without")).or_default().push(place.clone()),
                _ => self.difference(difference),
            }
        }
        for ((_, side), places) in missing {
            self.say("");
            self.places(&format!("Not run {side} hopstack:"), &places);
        }
    }

    fn difference(&mut self, Difference { place, status, fields, no_log, error }: &Difference) {
        let title = format!("{} ({})", self.name(place), self.printable(&place.source));
        self.say("");
        self.say(title.strip_suffix(" ()").unwrap_or(&title));
        let has_other_status = status.with != status.without;
        if has_other_status {
            self.say(format!("  status: {} without hopstack, {} with it", status.without.name(), status.with.name()));
        } else if *no_log {
            self.say("  The result differs, and no_log hides it.");
        }
        // A task that fails has other fields altogether, and its message is what explains that.
        let messages: Vec<_> = fields.iter().filter(|field| has_other_status && field.field == "msg").collect();
        let shown = if messages.is_empty() { fields.iter().take(MAX_FIELDS).collect() } else { messages };
        for field in &shown {
            self.field(field);
        }
        self.more(fields.len() - shown.len());
        for line in error.iter().flat_map(|error| error.lines()) {
            self.say(format!("  {line}"));
        }
    }

    fn field(&mut self, field: &Field) {
        self.say(format!("  {}", self.printable(if field.field.is_empty() { "the result" } else { &field.field })));
        let [without, with] = [&field.without, &field.with]
            .map(|value| value.as_ref().map_or_else(|| "(absent)".into(), |value| self.printable(&json(value))));
        // Long values are shown from just before where they part.
        let shared = without.chars().zip(with.chars()).take_while(|(one, other)| one == other).count();
        let start = if without != with && shared > MAX_WIDTH * 3 / 4 { shared - MAX_WIDTH / 4 } else { 0 };
        let dots = |is_cut| if is_cut { "..." } else { "" };
        for (side, text) in [("without:", without), ("with:", with)] {
            let mut letters = text.chars().skip(start);
            let shown: String = letters.by_ref().take(MAX_WIDTH).collect();
            self.say(format!("    {side:9}{}{shown}{}", dots(start > 0), dots(letters.next().is_some())));
        }
    }
}
