//! Asks Waffo's inquiry API about what webhooks may have missed. This runs where the private key is.

pub mod ask;
pub mod id_file;
pub mod waffo;
