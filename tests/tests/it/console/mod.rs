//! What `docs/console.md` promises.

mod access;
mod chromium;
mod pages;
mod resending;
mod visitor;
