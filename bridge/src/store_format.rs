//! The store's formats: the steps that make each from the one before. A released migration is never edited.

use crate::db::migrations::{Migrations, Script, Step};
use crate::db::{Address, Closed, Store};
use crate::{entities, log};

/// The file of this name in each database's folder of `migrations/`.
macro_rules! script {
    ($name:literal) => {
        Step::Script(Script {
            sqlite: include_str!(concat!("../migrations/sqlite/", $name)),
            postgres: include_str!(concat!("../migrations/postgres/", $name)),
        })
    };
}

pub(crate) const MIGRATIONS: Migrations = [
    &[script!("0001_initial.sql")],
    &[
        script!("0002_format_2.sql"),
        Step::Batches(log::MOVE_EVENTS),
        Step::Batches(entities::ADD_CHECKSUMS),
        script!("0002_format_2_finish.sql"),
    ],
];

/// Opens a store, which it first makes or upgrades if need be.
pub async fn open(address: impl Into<Address>) -> anyhow::Result<(Store, Closed)> {
    Store::open(address.into(), &MIGRATIONS).await
}
