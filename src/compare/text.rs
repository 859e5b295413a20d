//! Text in which some words change from run to run. The others must still be the same.

use super::Three;
use super::known::without_logs;

/// By what share a number may be off, in text where other numbers move: free memory stands still now and then.
const DRIFT: f64 = 0.1;

pub fn agrees(text: Three<&str>) -> bool {
    let text = text.map(without_logs);
    if text.is_matched() {
        return true;
    }
    let lines = text.each_ref().map(|text| text.split('\n').collect::<Vec<_>>());
    if lines.is_shuffled() {
        return true;
    }
    let counts = lines.each_ref().map(Vec::len);
    if !counts.is_steady() {
        return lines.keeps_the_shared();
    }
    let numbers = text.each_ref().map(|text| words(text).into_iter().filter_map(number).collect::<Vec<_>>());
    let drift = if numbers.is_steady() { 0.0 } else { DRIFT };
    counts.is_matched() && (0..counts.ours).all(|index| line_agrees(lines.each_ref().map(|lines| lines[index]), drift))
}

fn line_agrees(line: Three<&str>, drift: f64) -> bool {
    let spaced = line.map(|line| line.split_whitespace().count());
    let has_return = line.map(|line| line.ends_with('\r'));
    if line.is_matched() || !has_return.is_matched() || (spaced.is_steady() && !spaced.is_matched()) {
        return line.is_matched();
    }
    let words = line.map(words);
    let counts = words.each_ref().map(Vec::len);
    if words.is_shuffled() {
        return true;
    }
    // A random name may hold separators of its own.
    if !(counts.is_steady() && counts.is_matched()) {
        return !line.is_steady() && words.keeps_the_shared();
    }
    // With the same words throughout, the difference is in what stands between them.
    let is_respelt = line.is_steady() && words.is_matched();
    !is_respelt && (0..counts.ours).all(|index| word_agrees(words.each_ref().map(|words| words[index]), drift))
}

fn word_agrees(word: Three<&str>, drift: f64) -> bool {
    let is_near = |numbers: Three<f64>| (numbers.ours - numbers.after).abs() < drift * numbers.after.abs();
    word.is_matched() || !word.is_steady() || word.map(number).all().is_some_and(is_near)
}

/// A time, an address and one name in a path are each a word.
fn words(text: &str) -> Vec<&str> {
    let separates = |letter: char| letter.is_whitespace() || "/=,;\"'`()[]{}<>".contains(letter);
    text.split(separates).filter(|word| !word.is_empty()).collect()
}

pub fn number(word: &str) -> Option<f64> {
    word.parse().ok().filter(|number: &f64| number.is_finite())
}
