//! The codec's cost on one core, with no server around it.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use waffo_schemas::{canonical, decode, facts};
use waffo_tests::Body;
use waffo_tests::load::BODY_BYTES;

use crate::figure::Figure;
use crate::periods::with_periods;

/// How long each call is repeated for.
const SPAN: Duration = Duration::from_millis(200);

pub fn run() -> Result<Vec<Figure>> {
    let bodies = [
        ("a payment", Body::example("payment").remove("/result/addressInfo").padded_to(BODY_BYTES)),
        ("50 periods", with_periods(50)),
        ("500 periods", with_periods(500)),
        ("5,000 periods", with_periods(5_000)),
    ];
    let mut figures = Vec::new();
    for (name, body) in bodies {
        let body = Vec::from(body);
        let decoded = decode(&body);
        ensure!(decoded.payload.is_some() && decoded.findings.is_empty(), "{name} should decode cleanly");
        figures.extend([
            Figure { name, value: body.len() as f64, unit: "bytes" },
            cost("  decode", decode, &body),
            cost("  facts", facts, &body),
            cost("  canonical", canonical, &body),
        ]);
    }
    Ok(figures)
}

fn cost<T>(name: &'static str, call: fn(&[u8]) -> T, body: &[u8]) -> Figure {
    let (started, mut calls) = (Instant::now(), 0.0);
    while started.elapsed() < SPAN {
        black_box(call(black_box(body)));
        calls += 1.0;
    }
    Figure { name, value: started.elapsed().as_secs_f64() * 1e6 / calls, unit: "µs" }
}
