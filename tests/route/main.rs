//! The resolver, on inventories in memory.

mod properties;
mod rules;
mod table;
