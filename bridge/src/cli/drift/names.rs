//! The names that generated code has taken, so that a patch proposes none that `cargo codegen` refuses.
//!
//! They come from the protobuf descriptors, which unlike the schemas also hold what was removed and is
//! still locked.

use std::collections::BTreeSet;

use anyhow::Context;
use prost_reflect::{DescriptorPool, FieldDescriptor};
use waffo_schemas::collisions::{FieldForm, JAVA_ENUM_VALUE, folded, names_of_field};

const PAYLOADS: &str = "waffo.events.v1";
const EVENT: &str = "waffo.bridge.v1.Event";
/// Enum values share the package's scope, where a field has its message's.
const PACKAGE_SCOPE: &str = "";

pub struct Names {
    /// Each is a scope and a folded name.
    taken: BTreeSet<(String, String)>,
    payloads: Vec<String>,
}

impl Names {
    pub fn of_this_build() -> anyhow::Result<Self> {
        let pool = DescriptorPool::decode(waffo_proto::FILE_DESCRIPTOR_SET)?;
        let mut taken = BTreeSet::new();
        for message in pool.all_messages().filter(|message| message.package_name() == PAYLOADS) {
            for field in message.fields() {
                let names = names_of_field(field.name(), form_of(&field));
                taken.extend(names.into_iter().map(|name| (message.name().to_owned(), name)));
            }
        }
        for known in pool.all_enums().filter(|known| known.package_name() == PAYLOADS) {
            let values = known.values().map(|value| folded(value.name()));
            let values = values.chain([folded(known.name()) + &folded(JAVA_ENUM_VALUE)]);
            taken.extend(values.map(|name| (PACKAGE_SCOPE.to_owned(), name)));
        }
        let event = pool.get_message_by_name(EVENT).context("no descriptor for Event")?;
        let payloads = (event.fields().filter(|field| field.containing_oneof().is_some()))
            .filter_map(|field| Some(field.kind().as_message()?.name().to_owned()))
            .collect();
        Ok(Self { taken, payloads })
    }

    /// Takes a key of the object with this title, if it is free. The envelope has no title, and its keys
    /// become fields of every payload.
    pub fn claim_key(&mut self, title: Option<String>, key: &str) -> bool {
        let scopes = title.map_or_else(|| self.payloads.clone(), |title| vec![title]);
        self.claim(scopes.into_iter().map(|scope| (scope, folded(key))).collect())
    }

    /// Takes a value of the enum with this title, if it is free.
    pub fn claim_value(&mut self, title: &str, value: &str) -> bool {
        self.claim([(PACKAGE_SCOPE.to_owned(), folded(title) + &folded(value))].into())
    }

    fn claim(&mut self, wanted: Vec<(String, String)>) -> bool {
        let is_free = !wanted.iter().any(|name| self.taken.contains(name));
        if is_free {
            self.taken.extend(wanted);
        }
        is_free
    }
}

fn form_of(field: &FieldDescriptor) -> FieldForm {
    match field {
        _ if field.is_map() => FieldForm::Map,
        _ if field.is_list() => FieldForm::List,
        _ if field.kind().as_enum().is_some() => FieldForm::Enum,
        _ => FieldForm::Other,
    }
}
