//! What a scenario measures, and how it is printed.

/// One measurement from one run.
pub struct Figure {
    pub name: &'static str,
    pub value: f64,
    pub unit: &'static str,
}

/// Prints each figure's median and range. Every run lists the same figures in the same order.
pub fn print_medians(runs: &[Vec<Figure>]) {
    for (index, Figure { name, unit, .. }) in runs[0].iter().enumerate() {
        let mut values: Vec<_> = runs.iter().map(|run| run[index].value).collect();
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        let median = f64::midpoint(values[last / 2], values[last.div_ceil(2)]);
        println!("  {name:<20} {median:>10.1} {unit:<10} ({:.1} to {:.1})", values[0], values[last]);
    }
}
