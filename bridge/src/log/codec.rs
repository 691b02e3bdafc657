//! How an event's body and signature are packed for the store: compressed, and with a checksum.
//!
//! `bodies.dict` is part of the format and must never change. It holds nothing of any merchant's. It was trained
//! once, by `zstd --train -1 --maxdict=32768 --dictID=32770` of zstd 1.5.4, with one file for each body that
//! `waffo-bridge simulate --print --seed 1 --times 5` then wrote, and five minified copies of `schemas/examples`.

use std::cell::RefCell;
use std::io;
use std::sync::LazyLock;

use bytes::Bytes;
use prost::Message;
use zstd::bulk::{Compressor, Decompressor};
use zstd::dict::{DecoderDictionary, EncoderDictionary};
use zstd::zstd_safe::CParameter;

use crate::limits::LARGEST_BODY;

const DICTIONARY: &[u8] = include_bytes!("bodies.dict");
const LEVEL: i32 = 1;
/// Erasure writes a character of three bytes for each byte that was not UTF-8.
const LARGEST_UNPACKED: usize = 3 * LARGEST_BODY;

static ENCODING: LazyLock<EncoderDictionary> = LazyLock::new(|| EncoderDictionary::copy(DICTIONARY, LEVEL));
static DECODING: LazyLock<DecoderDictionary> = LazyLock::new(|| DecoderDictionary::copy(DICTIONARY));

thread_local! {
    // Making one of these takes longer than a body does.
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = const { RefCell::new(None) };
    static DECOMPRESSOR: RefCell<Option<Decompressor<'static>>> = const { RefCell::new(None) };
}

/// Stored behind its own length, so that padding may follow.
#[derive(Message)]
struct Parts {
    #[prost(bytes = "vec", tag = "1")]
    signature: Vec<u8>,
    /// The body as one zstd frame.
    #[prost(bytes = "vec", tag = "2")]
    compressed: Vec<u8>,
    /// The body as it is, where compressing it gained nothing.
    #[prost(bytes = "vec", tag = "3")]
    plain: Vec<u8>,
}

#[derive(Clone)]
pub struct Packed {
    pub bytes: Bytes,
    /// Of `bytes`. The event's row holds it, so no other event's body passes for this one.
    pub checksum: u32,
}

#[derive(Debug, PartialEq)]
pub struct Unpacked {
    pub signature: Vec<u8>,
    pub body: Vec<u8>,
}

impl Packed {
    pub fn new(signature: &[u8], body: &[u8]) -> Self {
        let (compressed, plain) = match compress(body) {
            Ok(frame) if frame.len() < body.len() => (frame, Vec::new()),
            _ => (Vec::new(), body.to_vec()),
        };
        Self::of(Parts { signature: signature.to_vec(), compressed, plain }.encode_length_delimited_to_vec())
    }

    /// The same content in exactly `length` bytes, if it fits.
    pub fn padded_to(&self, length: usize) -> Option<Self> {
        let padding = length.checked_sub(self.bytes.len())?;
        Some(Self::of([&self.bytes[..], &vec![0; padding]].concat()))
    }

    fn of(bytes: Vec<u8>) -> Self {
        Self { checksum: crc32fast::hash(&bytes), bytes: bytes.into() }
    }
}

/// `None` unless `bytes` are those that were packed with this checksum.
pub fn unpack(bytes: &[u8], checksum: u32) -> Option<Unpacked> {
    if crc32fast::hash(bytes) != checksum {
        return None;
    }
    let Parts { signature, compressed, plain } = Parts::decode_length_delimited(bytes).ok()?;
    let body = if compressed.is_empty() { plain } else { decompress(&compressed).ok()? };
    Some(Unpacked { signature, body })
}

fn compress(body: &[u8]) -> io::Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|kept| {
        let mut compressor =
            kept.take().map_or_else(|| Compressor::with_prepared_dictionary(&ENCODING), Ok)?;
        // The frame's own checksum is of the body, so it also covers a fault in zstd or the dictionary.
        compressor.set_parameter(CParameter::ChecksumFlag(true))?;
        kept.insert(compressor).compress(body)
    })
}

fn decompress(frame: &[u8]) -> io::Result<Vec<u8>> {
    DECOMPRESSOR.with_borrow_mut(|kept| {
        let decompressor =
            kept.take().map_or_else(|| Decompressor::with_prepared_dictionary(&DECODING), Ok)?;
        kept.insert(decompressor).decompress(frame, LARGEST_UNPACKED)
    })
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::digest::{SHA256, digest};

    use super::*;

    const PAYMENT: &[u8] = br#"{"eventType":"PAYMENT_NOTIFICATION","result":{"orderStatus":"PAY_SUCCESS","orderAmount":"109.00"}}"#;

    #[test]
    fn the_dictionary_is_frozen() {
        assert_eq!(
            hex::encode(digest(&SHA256, DICTIONARY)),
            "2d87997dba61552543994264a44329969fc54f499c5537569f0ab46e4837fdcd"
        );
    }

    #[test]
    fn any_body_comes_back_with_or_without_padding() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise = Vec::from_iter((0..5000).map(|_| random.u8(..)));
        for body in [&[], &[0][..], PAYMENT, &noise, &vec![b' '; LARGEST_BODY]] {
            for signature in [&[], &noise[..256]] {
                let packed = Packed::new(signature, body);
                let length = packed.bytes.len();
                assert!(length <= signature.len() + body.len() + 8 && packed.padded_to(length - 1).is_none());
                for Packed { bytes, checksum } in [packed.padded_to(length + 300).unwrap(), packed] {
                    let expected = Unpacked { signature: signature.to_vec(), body: body.to_vec() };
                    assert!(unpack(&bytes, checksum) == Some(expected));
                }
            }
        }
    }

    #[test]
    fn the_dictionary_shortens_even_a_small_body() {
        assert!(Packed::new(&[], PAYMENT).bytes.len() < PAYMENT.len() * 2 / 3);
    }

    #[test]
    fn every_changed_bit_is_noticed() {
        let Packed { bytes, checksum } = Packed::new(&[7; 16], PAYMENT).padded_to(120).unwrap();
        for bit in 0..bytes.len() * 8 {
            let mut changed = bytes.to_vec();
            changed[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(unpack(&changed, checksum), None, "bit {bit}");
        }
    }

    #[test]
    fn nothing_larger_than_a_body_can_be_is_decompressed() {
        let Packed { bytes, checksum } = Packed::new(&[], &vec![0; LARGEST_UNPACKED + 1]);
        assert!(bytes.len() < 10_000 && unpack(&bytes, checksum).is_none());
    }
}
