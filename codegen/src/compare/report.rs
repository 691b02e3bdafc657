//! What a comparison found, and how it is shown.

use std::fmt;

/// How the schemas and a vendor's document differ. Displayed, it is safe for a terminal.
#[derive(Debug, Default)]
pub struct Report {
    pub(super) compared: Vec<Compared>,
    /// Each kind that was not compared, and why.
    pub(super) uncovered: Vec<(String, String)>,
}

#[derive(Debug)]
pub(super) struct Compared {
    pub kind: String,
    /// As the document spells it.
    pub path: String,
    pub differences: Vec<Difference>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Difference {
    pub mismatch: Mismatch,
    /// Into a notification's body, with `*` for an array index.
    pub pointer: String,
    pub types: String,
}

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mismatch {
    SchemasLack,
    Type,
    DocumentLacks,
}

impl Report {
    /// How many of the document's fields the schemas lack.
    pub fn lacking(&self) -> usize {
        let differences = self.compared.iter().flat_map(|each| &each.differences);
        differences.filter(|difference| difference.mismatch == Mismatch::SchemasLack).count()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Compared { kind, path, differences } in &self.compared {
            writeln!(f, "{kind}, from {}", path.escape_debug())?;
            if differences.is_empty() {
                writeln!(f, "  no differences")?;
            }
            for Difference { mismatch, pointer, types } in differences {
                let label = match mismatch {
                    Mismatch::SchemasLack => "schemas lack",
                    Mismatch::Type => "type differs",
                    Mismatch::DocumentLacks => "document lacks",
                };
                writeln!(f, "  {label:<14}  {}: {}", pointer.escape_debug(), types.escape_debug())?;
            }
        }
        self.uncovered.iter().try_for_each(|(kind, why)| writeln!(f, "{kind} is not covered: {why}"))
    }
}
