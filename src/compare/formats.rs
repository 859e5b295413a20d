//! Numbers and JSON as Python writes them, so that the report's text agrees with its JSON, which Python prints.

use serde_json::Value;

/// `round`, which goes by the exact value. Scaling by a power of ten first would round twice.
pub fn round(number: f64, decimals: usize) -> f64 {
    format!("{number:.decimals$}").parse().unwrap_or(number)
}

/// `{:,}`.
pub fn thousands(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", thousands(number / 1000), number % 1000) }
}

/// `json.dumps` with `ensure_ascii=False`.
pub fn json(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(json).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{}: {}", Value::from(&key[..]), json(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        _ => value.as_f64().filter(|_| value.is_f64()).and_then(scientific).unwrap_or_else(|| value.to_string()),
    }
}

/// A float that `repr` gives an exponent, which has a sign and two digits or more. serde writes the others as it does.
fn scientific(number: f64) -> Option<String> {
    // Of two shortest forms that are equally near, Python takes the even one. Rust does only when given a precision.
    let shortest = format!("{number:e}");
    let decimals = shortest.split_once('.').and_then(|(_, rest)| rest.find('e')).unwrap_or(0);
    let even = format!("{number:.decimals$e}");
    let text = if even.parse() == Ok(number) { even } else { shortest };
    let (digits, exponent) = text.split_once('e')?;
    let exponent: i32 = exponent.parse().ok()?;
    (!(-4..16).contains(&exponent)).then(|| format!("{digits}e{exponent:+03}"))
}
