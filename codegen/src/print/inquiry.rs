//! A kind's inquiry, as an entry of the static tables.

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use serde_json::Value;

use crate::inquiry::{Inquiry, List, Parts, Template, placeholder};

pub(super) fn inquiry(inquiry: Option<&Inquiry>) -> TokenStream {
    optional(inquiry.map(|Inquiry { event_type, parts, .. }| {
        let Parts { path, request, by_request_id, steady, reversible, list } = parts;
        let request = template(request);
        let by_request_id = optional(by_request_id.as_ref().map(template));
        let list = optional(list.as_ref().map(listing));
        quote! {
            Inquiry {
                event_type: #event_type,
                path: #path,
                request: #request,
                by_request_id: #by_request_id,
                steady: &[#(#steady),*],
                reversible: &[#(#reversible),*],
                list: #list,
            }
        }
    }))
}

fn listing(List { path, request, items, pages }: &List) -> TokenStream {
    let request = template(request);
    quote!(List { path: #path, request: #request, items: #items, pages: #pages })
}

fn template(template: &Template) -> TokenStream {
    let (keys, slots) = (template.keys(), template.values().map(slot));
    quote!(Template(&[#((#keys, Slot::#slots)),*]))
}

fn slot(value: &Value) -> TokenStream {
    match value {
        Value::String(text) => match placeholder(text) {
            Some(name) => quote!(Placeholder(#name)),
            None => quote!(Text(#text)),
        },
        Value::Object(inner) => {
            let inner = template(inner);
            quote!(Object(#inner))
        }
        Value::Bool(flag) => quote!(Boolean(#flag)),
        other => {
            let number = Literal::i64_unsuffixed(other.as_i64().expect("a model has no other constants"));
            quote!(Integer(#number))
        }
    }
}

fn optional(value: Option<TokenStream>) -> TokenStream {
    value.map_or(quote!(None), |value| quote!(Some(#value)))
}
