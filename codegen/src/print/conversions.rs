//! Conversions from the typify types to the prost messages.

use proc_macro2::TokenStream;
use quote::quote;

use super::ident;
use crate::model::{Enum, Field, Object, Shape};
use crate::{Lock, Model, names};

/// Items for a module that has in scope `types`, `Payload`, the prost `messages`, their `Oneof` and
/// `timestamp`.
pub fn conversions(model: &Model, lock: &Lock) -> anyhow::Result<String> {
    lock.covers(model)?;
    let variants = model.kinds.values().map(|kind| ident(&kind.object));
    let objects = model.objects.values().map(|each| object(each, lock));
    let enums = model.enums.values().map(enumeration);
    super::rust_file(quote! {
        impl From<Payload> for Oneof {
            fn from(payload: Payload) -> Self {
                match payload {
                    #(Payload::#variants(payload) => Self::#variants(payload.into()),)*
                }
            }
        }
        #(#objects)*
        #(#enums)*
    })
}

fn object(object: &Object, lock: &Lock) -> TokenStream {
    let name = ident(&object.name);
    let argument = ident(if object.fields.is_empty() { "_" } else { "value" });
    let fields = object.fields.iter().map(field);
    let has_deprecated = lock.messages[&object.name].locked.len() > object.fields.len();
    let rest = has_deprecated.then(|| quote!(..Self::default()));
    quote! {
        impl From<types::#name> for messages::#name {
            fn from(#argument: types::#name) -> Self {
                Self { #(#fields,)* #rest }
            }
        }
    }
}

fn field(field: &Field) -> TokenStream {
    let (to, from) =
        (ident(&names::prost_field(&field.published_key())), ident(&names::typify_field(&field.key)));
    let convert = match field.shape.core() {
        Shape::Amount { .. } | Shape::Object(_) => quote!(Into::into),
        Shape::Time => quote!(timestamp),
        Shape::Enum(name) => {
            let name = ident(name);
            quote!(|known| messages::#name::from(known).into())
        }
        _ => return quote!(#to: value.#from),
    };
    match field.shape {
        Shape::Array(_) => quote!(#to: value.#from.into_iter().map(#convert).collect()),
        _ => quote!(#to: value.#from.map(#convert)),
    }
}

fn enumeration(known: &Enum) -> TokenStream {
    let name = ident(&known.name);
    let arms = known.values.iter().map(|value| value.value.as_str()).chain([names::UNKNOWN]).map(|value| {
        let (from, to) =
            (ident(&names::typify_variant(value)), ident(&names::prost_variant(&known.name, value)));
        quote!(types::#name::#from => Self::#to)
    });
    quote! {
        impl From<types::#name> for messages::#name {
            fn from(value: types::#name) -> Self {
                match value {
                    #(#arms,)*
                }
            }
        }
    }
}
