//! Prints each figure, and at the end the ratios between them.

use std::collections::HashMap;

use crate::figure::Figure;
use crate::{Scenario, intake, large, sides, subscribers};

/// A heading in the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Section {
    Of(Scenario),
    FillingTenth,
    FillingRest,
    LargeIntake,
    /// The same events into an empty store, in turn with the large one.
    EmptyInTurn,
    LargeStartUp,
    LargeDisk,
    LargeGroup,
    LargeReplay,
    LargeConsole,
    LargeInterfaces,
}

/// The medians so far.
#[derive(Default)]
pub struct Report(HashMap<(Section, &'static str), f64>);

impl Report {
    /// Prints each figure's median and range. Every run lists the same figures in the same order.
    pub fn add(&mut self, section: Section, runs: &[Vec<Figure>]) {
        match section {
            Section::Of(scenario) => println!("\n{scenario:?}"),
            _ => println!("\n{section:?}"),
        }
        for (index, Figure { name, unit, .. }) in runs[0].iter().enumerate() {
            let mut values: Vec<_> = runs.iter().map(|run| run[index].value).collect();
            values.sort_by(f64::total_cmp);
            let last = values.len() - 1;
            let median = f64::midpoint(values[last / 2], values[last.div_ceil(2)]);
            let range = if last == 0 {
                "(one run)".into()
            } else {
                format!("({:.2} to {:.2})", values[0], values[last])
            };
            println!("  {name:<26} {median:>12.2} {unit:<10} {range}");
            self.0.insert((section, name), median);
        }
    }

    /// Leaves out the ratios whose scenarios did not run.
    pub fn print_ratios(&self) {
        use Scenario::{Ceiling, Go, Intake, Python, Subscribers};
        use Section::{EmptyInTurn, FillingRest, FillingTenth, LargeDisk, LargeIntake, Of};

        let get = |section, name| self.0.get(&(section, name)).copied();
        let ratio = |over: Option<f64>, under: Option<f64>| Some(over? / under?);
        let durable = get(Of(Intake), intake::DURABLE);

        println!("\nRatios");
        let row = |name: &str, value: Option<f64>| {
            value.iter().for_each(|value| println!("  {name:<50} {value:>8.2}"))
        };
        for (name, scenario, figure) in [
            ("intake / Python SDK, storing nothing", Python, sides::STORING_NOTHING),
            ("intake / Python SDK, with a synced insert", Python, sides::WITH_INSERT),
            ("intake / plain Go, storing nothing", Go, sides::STORING_NOTHING),
            ("intake / plain Go, with a synced insert", Go, sides::WITH_INSERT),
            ("intake / the ceiling", Ceiling, sides::STORING_NOTHING),
        ] {
            row(name, ratio(durable, get(Of(scenario), figure)));
        }
        row(
            "intake into the large store / an empty one",
            ratio(get(LargeIntake, intake::DURABLE), get(EmptyInTurn, intake::DURABLE)),
        );
        for (name, value) in [
            ("intake with ten subscribers / none", ratio(get(Of(Subscribers), subscribers::INTAKE), durable)),
            ("replay to one subscriber / intake", ratio(get(Of(Intake), subscribers::REPLAY), durable)),
            ("disk for an event / its body", get(LargeDisk, large::DISK)),
            (
                "peak memory with the large store / a tenth of it",
                ratio(get(FillingRest, large::MEMORY), get(FillingTenth, large::MEMORY)),
            ),
        ] {
            row(name, value);
        }
    }
}
