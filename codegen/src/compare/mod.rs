//! Compares the schemas with the vendor's OpenAPI document.
//!
//! The document describes no notifications, but the `data` of an inquiry's answer is a notification's `result`.

mod openapi;
mod report;
mod walk;

use std::path::Path;

use anyhow::{Context, ensure};

use crate::Model;
use crate::sources::read_text;
use openapi::Document;
use report::Compared;
pub use report::Report;

/// How each kind's payload differs from its inquiry's answer in the document at `file`.
pub fn with_openapi(model: &Model, file: &Path) -> anyhow::Result<Report> {
    let text = read_text(file)?;
    let report = Document::parse(&text).and_then(|document| compare(model, &document));
    report.with_context(|| file.display().to_string())
}

fn compare(model: &Model, document: &Document) -> anyhow::Result<Report> {
    let (mut report, mut absent) = (Report::default(), Vec::new());
    for kind in model.kinds.values() {
        let Some(inquiry) = &kind.inquiry else {
            report.uncovered.push((kind.name.clone(), "it has no `x-inquiry`".to_owned()));
            continue;
        };
        let wanted = inquiry.parts.path.as_str();
        let paths = document.paths_to(wanted);
        if paths.is_empty() {
            report.uncovered.push((kind.name.clone(), format!("the document has no {wanted}")));
            absent.push(wanted);
        }
        for path in paths {
            let differences = walk::differences(model, &kind.object, &document.entity(path)?)?;
            report.compared.push(Compared { kind: kind.name.clone(), path: path.to_owned(), differences });
        }
    }
    ensure!(!report.compared.is_empty() || !absent.is_empty(), "no schema has an `x-inquiry` to look for");
    ensure!(!report.compared.is_empty(), "nothing to compare: no path ends in {}", absent.join(" or "));
    Ok(report)
}
