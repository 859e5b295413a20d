//! Takes secrets out of the report. The runs were compared with them, and the words have not yet escaped or cut one.

use serde_json::Value;

use super::{Place, Report};

type Mask<'a> = &'a dyn Fn(&str) -> String;

impl Report {
    pub fn mask(&mut self, mask: Mask) {
        for difference in self.differences.iter_mut().chain(&mut self.unexplained) {
            place(&mut difference.place, mask);
            difference.error = difference.error.as_deref().map(mask);
            for field in &mut difference.fields {
                field.field = mask(&field.field);
                field.without = field.without.take().map(|found| value(found, mask));
                field.with = field.with.take().map(|found| value(found, mask));
            }
        }
        let lists = [&mut self.changed_by_first_run, &mut self.changed_by_every_run, &mut self.ended_early];
        lists.into_iter().flatten().for_each(|found| place(found, mask));
    }
}

fn place(Place { play, task, host, source }: &mut Place, mask: Mask) {
    for text in [play, task, host, source] {
        *text = mask(text);
    }
}

fn value(found: Value, mask: Mask) -> Value {
    match found {
        Value::String(text) => mask(&text).into(),
        Value::Number(number) if mask(&number.to_string()) != number.to_string() => mask(&number.to_string()).into(),
        Value::Array(items) => items.into_iter().map(|item| value(item, mask)).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, item)| (mask(&key), value(item, mask))).collect(),
        other => other,
    }
}
