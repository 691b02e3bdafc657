//! The three columns, and the headings that they go by.

/// In the order that a file with no heading has them.
#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Body,
    Signature,
    ReceiveTime,
}

impl Column {
    pub const ALL: [Self; 3] = [Self::Body, Self::Signature, Self::ReceiveTime];

    /// Spaces, capitals and punctuation make no difference.
    pub fn headed(heading: &[u8]) -> Option<Self> {
        let letters = heading.iter().take(64).filter(|byte| byte.is_ascii_alphanumeric());
        match &*Vec::from_iter(letters.map(u8::to_ascii_lowercase)) {
            b"body" => Some(Self::Body),
            b"signature" | b"xsignature" => Some(Self::Signature),
            b"receivetime" | b"receivedat" => Some(Self::ReceiveTime),
            _ => None,
        }
    }
}
