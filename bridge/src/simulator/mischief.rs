//! What real traffic does that a story does not: it repeats, overtakes, vanishes and drifts.

use serde_json::Value;

/// How far an event can fall behind.
const REACH: f64 = 5.0;

/// Each is the chance, from 0 to 1, that it happens to an event.
#[derive(clap::Args, Clone, Copy)]
#[command(next_help_heading = "Mischief, each as a chance from 0 to 1")]
pub struct Mischief {
    /// Send an event a second time
    #[arg(long, value_name = "CHANCE", default_value = "0", value_parser = chance)]
    repeat: f64,
    /// Let later events overtake one
    #[arg(long, value_name = "CHANCE", default_value = "0", value_parser = chance)]
    reorder: f64,
    /// Never send an event, and say so
    #[arg(long, value_name = "CHANCE", default_value = "0", value_parser = chance)]
    drop: f64,
    /// Add a field that the schemas do not have
    #[arg(long, value_name = "CHANCE", default_value = "0", value_parser = chance)]
    drift: f64,
}

fn chance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance)).ok_or("expected a number from 0 to 1")
}

/// What becomes of a story's events.
pub struct Fate {
    /// In the order of sending.
    pub sent: Vec<Vec<u8>>,
    pub dropped: Vec<Vec<u8>>,
}

impl Mischief {
    pub fn apply(self, bodies: Vec<Vec<u8>>, random: &mut fastrand::Rng) -> Fate {
        let (mut timed, mut dropped) = (Vec::new(), Vec::new());
        for (place, body) in (0_u32..).map(f64::from).zip(bodies) {
            let [vanishes, drifts, late, repeated] =
                [self.drop, self.drift, self.reorder, self.repeat].map(|chance| random.f64() < chance);
            if vanishes {
                dropped.push(body);
                continue;
            }
            let body = if drifts { with_a_new_field(&body, random).unwrap_or(body) } else { body };
            let place = place + if late { 1.0 + random.f64() * REACH } else { 0.0 };
            timed.extend(repeated.then(|| (place + random.f64() * REACH, body.clone())));
            timed.push((place, body));
        }
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        Fate { sent: timed.into_iter().map(|(_, body)| body).collect(), dropped }
    }
}

/// `None` for a body that has no object to add it to.
fn with_a_new_field(body: &[u8], random: &mut fastrand::Rng) -> Option<Vec<u8>> {
    let mut body: Value = serde_json::from_slice(body).ok()?;
    let (key, value) = (format!("undocumentedField{}", random.u8(1..=3)), random.u32(..1000).to_string());
    body.get_mut("result")?.as_object_mut()?.insert(key, value.into());
    Some(body.to_string().into_bytes())
}
