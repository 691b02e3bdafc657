//! The `Payload` enum, with one variant for each kind.

use proc_macro2::TokenStream;
use quote::quote;

use super::{ident, sent_as};
use crate::model::{Role, Shape};
use crate::{Model, names};

/// Items for a module that has `types` in scope.
pub fn payload(model: &Model) -> anyhow::Result<String> {
    let kinds: Vec<_> = model.kinds.keys().collect();
    let variants: Vec<_> = model.kinds.values().map(|kind| ident(&kind.object)).collect();
    let docs = model.kinds.values().map(|kind| format!(" {}", sent_as(kind)));
    let periods = periods(model);
    super::rust_file(quote! {
        /// The typed `result` of a notification.
        #[derive(Clone, Debug, PartialEq, ::serde::Serialize)]
        #[serde(untagged)]
        #[allow(clippy::large_enum_variant)]
        pub enum Payload {
            #(#[doc = #docs] #variants(types::#variants),)*
        }

        impl Payload {
            /// The name of this payload's kind.
            pub fn kind_name(&self) -> &'static str {
                match self {
                    #(Self::#variants(_) => #kinds,)*
                }
            }

            #periods

            /// `None` when a kind's type cannot hold `result`, which validation rules out.
            pub(crate) fn from_valid(kind: &str, result: ::serde_json::Value) -> Option<Self> {
                match kind {
                    #(#kinds => ::serde_json::from_value(result).ok().map(Self::#variants),)*
                    _ => None,
                }
            }
        }
    })
}

fn periods(model: &Model) -> Option<TokenStream> {
    let mut item = None;
    let mut arms = Vec::new();
    for kind in model.kinds.values() {
        let variant = ident(&kind.object);
        let field = model.holder(kind, Role::Periods);
        arms.push(match field.map(|field| (field, field.shape.core())) {
            Some((field, Shape::Object(name))) => {
                item = Some(ident(name));
                let field = ident(&names::typify_field(&field.key));
                quote!(Self::#variant(payload) => &payload.#field)
            }
            _ => quote!(Self::#variant(_) => &[]),
        });
    }
    let item = item?;
    Some(quote! {
        /// The billing periods that the payload lists, if it is of a kind that has them.
        pub fn periods(&self) -> &[types::#item] {
            match self {
                #(#arms,)*
            }
        }
    })
}
