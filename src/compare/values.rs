//! One task's result, field by field.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Three, known, text};

/// A value that hopstack changed. It is `None` in a run whose result lacks the field.
#[derive(Debug, PartialEq, Serialize)]
pub struct Field {
    /// Such as `results[2].stat.mode`.
    pub field: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub without: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub with: Option<Value>,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// The fields, by their keys alone, whose number has been seen to move by itself on some host or loop item of a task.
pub type Moving = HashSet<String>;

pub struct Walk<'a> {
    path: Vec<Step<'a>>,
    moving: &'a mut Moving,
    is_rendered: bool,
    /// Each with the keys that lead to it, if it is a number. A later host may show that the number moves.
    pub found: Vec<(Field, Option<String>)>,
}

impl<'a> Walk<'a> {
    pub fn new(moving: &'a mut Moving, is_rendered: bool) -> Self {
        Self { path: Vec::new(), moving, is_rendered, found: Vec::new() }
    }

    pub fn visit(&mut self, value: Three<Option<&'a Value>>) {
        let kinds = value.map(|value| value.map(std::mem::discriminant));
        if value.is_steady() && value.is_matched() {
            return;
        }
        // A value that only one run without hopstack has cannot be told from one that always changes.
        let Some(all) = value.all().filter(|_| kinds.is_steady() && kinds.is_matched()) else {
            return self.require(kinds.is_matched(), value, None);
        };
        if let Some(objects) = all.map(Value::as_object).all() {
            self.visit_objects(objects);
        } else if let Some(lists) = all.map(Value::as_array).all() {
            self.visit_lists(lists, value);
        } else {
            self.visit_scalars(all, value);
        }
    }

    fn visit_objects(&mut self, object: Three<&'a Map<String, Value>>) {
        let parent = if let Some(Step::Key(key)) = self.path.last() { key } else { "" };
        let keys = object.map(|object| {
            let is_compared = |key: &&str| !known::is_left_out(parent, key, |other| object.contains_key(other));
            object.keys().map(String::as_str).filter(is_compared).collect::<BTreeSet<_>>()
        });
        // Keys that are process ids or temporary names are new in each run.
        let is_renamed = !keys.before.is_subset(&keys.after) && !keys.after.is_subset(&keys.before);
        for key in if is_renamed { keys.after } else { &keys.ours | &keys.after } {
            self.descend(Step::Key(key), object.map(|object| object.get(key)));
        }
    }

    fn visit_lists(&mut self, list: Three<&'a Vec<Value>>, value: Three<Option<&'a Value>>) {
        let lengths = list.map(Vec::len);
        let items = || list.map(|list| list.iter().map(Value::to_string).collect::<Vec<_>>());
        let is_names = list.after.first().is_some_and(Value::is_string);
        let is_ordered = is_names && known::is_ordered(self.keys().last().unwrap_or_default(), self.is_rendered);
        if !lengths.is_steady() {
            self.require(items().keeps_the_shared(), value, None);
        } else if !lengths.is_matched() {
            self.require(false, value, None);
        } else if let Some(named) =
            list.map(|list| by_name(list)).all().filter(|named| !is_ordered && has_same_names(named))
        {
            for (index, name) in list.after.iter().filter_map(name).enumerate() {
                self.descend(Step::Index(index), named.each_ref().map(|named| named.get(&name).copied()));
            }
        } else if list.is_steady() || !items().is_shuffled() {
            (0..lengths.ours).for_each(|index| self.descend(Step::Index(index), list.map(|list| list.get(index))));
        }
    }

    fn visit_scalars(&mut self, all: Three<&Value>, value: Three<Option<&'a Value>>) {
        let text = all.map(|value| value.as_str().map_or_else(|| value.to_string(), String::from));
        let text = text.each_ref().map(String::as_str);
        let numbers = text.map(|text| text::number(text.trim())).all();
        if numbers.is_some_and(|numbers| !numbers.is_steady()) {
            self.moving.insert(self.keys().collect::<Vec<_>>().join("."));
        }
        let same_but_for_digits = || text.map(|text| text.replace(char::is_numeric, "")).is_matched();
        let is_same_set = || text.map(|text| text.split(' ').collect::<BTreeSet<_>>()).is_matched();
        let agrees = text::agrees(text)
            || (self.keys().any(known::holds_sets) && is_same_set())
            || (self.keys().any(known::is_gauge) && same_but_for_digits());
        self.require(agrees, value, numbers.map(|_| self.keys().collect::<Vec<_>>().join(".")));
    }

    fn descend(&mut self, step: Step<'a>, value: Three<Option<&'a Value>>) {
        self.path.push(step);
        self.visit(value);
        self.path.pop();
    }

    fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.path.iter().filter_map(|step| if let Step::Key(key) = step { Some(*key) } else { None })
    }

    fn require(&mut self, agrees: bool, value: Three<Option<&Value>>, number: Option<String>) {
        if !agrees {
            let name = |step: &Step| match step {
                Step::Key(key) => format!(".{key}"),
                Step::Index(index) => format!("[{index}]"),
            };
            let path: String = self.path.iter().map(name).collect();
            let field = path.strip_prefix('.').unwrap_or(&path).into();
            self.found.push((Field { field, without: value.after.cloned(), with: value.ours.cloned() }, number));
        }
    }
}

/// A text, the text that a loop's result is for, or the texts of any other dictionary.
fn name(item: &Value) -> Option<Vec<&str>> {
    let Value::Object(fields) = item else { return Some(vec![item.as_str()?]) };
    let own_item = || fields.get(fields.get("ansible_loop_var")?.as_str()?)?.as_str();
    Some(own_item().map_or_else(|| fields.values().filter_map(Value::as_str).collect(), |item| vec![item]))
}

/// A list whose names all differ may have come from a set or from threads, as the facts `interfaces` and `mounts` do.
/// Two runs agree on the order of a short one too often for the second to show that.
fn by_name(list: &[Value]) -> Option<Named<'_>> {
    let named: Named = list.iter().map(|item| Some((name(item)?, item))).collect::<Option<_>>()?;
    (named.len() == list.len()).then_some(named)
}

type Named<'a> = BTreeMap<Vec<&'a str>, &'a Value>;

fn has_same_names(named: &Three<Named>) -> bool {
    named.before.keys().eq(named.after.keys()) && named.ours.keys().eq(named.after.keys())
}
