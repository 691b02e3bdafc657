//! JSON Pointers, by which mistakes and differences say where they are.

/// `pointer`, one step further.
pub(crate) fn below(pointer: &str, step: &str) -> String {
    format!("{pointer}/{}", step.replace('~', "~0").replace('/', "~1"))
}
