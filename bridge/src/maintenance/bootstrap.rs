//! Makes tokens straight in the store, for somebody who has none to call with.

use crate::access::{Actor, Grant, tokens};
use crate::db::{Address, LogId};
use crate::store_format;

pub struct Bootstrapped<const N: usize> {
    pub secrets: [String; N],
    pub log_id: LogId,
    /// There was no store before.
    pub is_new: bool,
}

/// Writes tokens straight into the store. Whoever can do that has every power already.
pub async fn bootstrap<const N: usize>(
    address: Address,
    grants: [Grant; N],
) -> anyhow::Result<Bootstrapped<N>> {
    let (store, closed) = store_format::open(address).await?;
    let secrets = store.write(move |sql| {
        let mut secrets = [const { String::new() }; N];
        for (secret, grant) in secrets.iter_mut().zip(&grants) {
            *secret = tokens::create(sql, grant, &Actor::store_owner())?;
        }
        Ok(secrets)
    });
    let made = Bootstrapped { secrets: secrets.await?, log_id: store.log_id, is_new: store.is_new };
    drop(store);
    let _ = closed.await;
    Ok(made)
}
