//! Reads the schema files into a [`Model`], going on after a mistake so that one run reports them all.

mod events;
mod inquiries;
mod node;
mod rules;
mod shapes;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{Mistakes, Model, Place, Sources};

const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

struct Reader<'a> {
    /// `None` for a file that is not JSON.
    documents: &'a BTreeMap<String, Option<Value>>,
    annotations: jsonschema::Validator,
    used_files: BTreeSet<String>,
    /// The schemas being read, outermost first. Meeting one again is a cycle.
    open: Vec<Place>,
    model: Model,
    mistakes: Mistakes,
}

impl Model {
    pub fn read(sources: &Sources) -> Result<Self, Mistakes> {
        let mut mistakes = Mistakes::default();
        let documents =
            sources.0.iter().map(|(file, text)| (file.clone(), parse(file, text, &mut mistakes))).collect();
        let annotations = serde_json::from_str(include_str!("../../../schemas/annotations.json"))
            .expect("annotations.json is JSON");
        let mut reader = Reader {
            documents: &documents,
            annotations: jsonschema::validator_for(&annotations).expect("annotations.json is a schema"),
            used_files: BTreeSet::new(),
            open: Vec::new(),
            model: Model { sources: sources.clone(), ..Model::default() },
            mistakes,
        };
        reader.events();

        let Reader { model, mut mistakes, used_files, .. } = reader;
        for (file, document) in &documents {
            if document.is_some() && !used_files.contains(file) {
                mistakes.add(&Place::root(file), "no event refers to this file; events belong in `events/`");
            }
        }
        rules::check(&model, &mut mistakes);
        inquiries::check(&model, &mut mistakes);
        mistakes.or(model)
    }
}

fn parse(file: &str, text: &str, mistakes: &mut Mistakes) -> Option<Value> {
    let root = Place::root(file);
    let document: Value =
        serde_json::from_str(text).map_err(|error| mistakes.add(&root, format!("not JSON: {error}"))).ok()?;
    if document["$schema"] != DIALECT {
        mistakes.add(&root.child("$schema"), format!("must be \"{DIALECT}\""));
    }
    let meta_schema = jsonschema::draft202012::meta::validator();
    let meta_schema: &jsonschema::Validator = meta_schema.as_ref();
    for error in meta_schema.iter_errors(&document) {
        mistakes
            .add(&root.below(error.instance_path().as_str()), format!("not JSON Schema 2020-12: {error}"));
    }
    Some(document)
}
