//! The settings as one string that PyTorch accepts.

use super::keys::{IntegerKey, KEYS, Kind};
use super::numbers::{MIB, spell_float};
use super::parse::spell_bool;
use super::values::Values;

/// The entries that turn the defaults into `values`, in a fixed order.
pub(super) fn spell(values: &Values) -> String {
    let mut unsaid = Values::default();
    let mut entries = Vec::new();
    for key in &KEYS {
        let value = spell_value(key.kind, values);
        if value != spell_value(key.kind, &unsaid) {
            entries.push(format!("{}:{value}", key.name));
        }
        if key.goes_first {
            unsaid[IntegerKey::LargeSegmentSize] = values[IntegerKey::LargeSegmentSize];
            unsaid.reset_unkept();
        }
    }
    entries.join(",")
}

/// Empty for "no limit" and "not set", which only the defaults can be.
fn spell_value(kind: Kind, values: &Values) -> String {
    match kind {
        Kind::Size(key, _) if values[key] == u64::MAX => String::new(),
        Kind::Size(key, _) => (values[key] / MIB).to_string(),
        Kind::Threads => values[IntegerKey::PinnedNumRegisterThreads].to_string(),
        Kind::Bool(key) => spell_bool(values[key] != 0).to_owned(),
        Kind::Share(key, _) => spell_float(f64::from_bits(values[key])),
        Kind::Divisions => spell_divisions(values.divisions()),
        Kind::Backend => values.backend().name().to_owned(),
        Kind::Reserve => values
            .reserve_of(None)
            .map_or(String::new(), |reserve| reserve.to_string()),
        Kind::ClassReserves => format!("[{}]", values.class_reserves),
    }
}

fn spell_divisions(table: &[u64]) -> String {
    let (low, high) = (table[0], table[table.len() - 1]);
    let Some(after_low) = table.iter().position(|&divisions| divisions != low) else {
        return low.to_string();
    };
    let before_high = table.iter().rposition(|&divisions| divisions != high);
    let (first, last) = (after_low - 1, before_high.unwrap_or_default());
    // The first bound covers the slots below it and `>` those above the last; gaps read 0.
    let mut items: Vec<_> = (first..=last)
        .filter(|&slot| slot == first || table[slot] != 0 || (slot == last && high != 0))
        .map(|slot| format!("{}:{}", 1 << slot, table[slot]))
        .collect();
    if high != 0 {
        items.push(format!(">:{high}"));
    }
    format!("[{}]", items.join(","))
}
