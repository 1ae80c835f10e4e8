//! `despeckle bench --slices`.

use std::time::Instant;

use anyhow::{Context, Result};
use despeckle_engine::frame::Plane;
use despeckle_engine::{Batching, Chain, Engine, Format, Lanes, Latencies, Region, Settings, tall};
use despeckle_lab::phantom::Scanner;
use despeckle_selftest::check_slices;
use despeckle_system::interrupt;

use super::Args;
use crate::cli::print;

const LEAST_ROUNDS: usize = 5;

pub(super) fn run(args: &Args, lanes: &Lanes, chain: &Chain, slice: Format, slices: usize) -> Result<()> {
    let format = tall(slice, slices)?;
    let (mut scanner, mut input) = (Scanner::new(slice.width(), slice.height(), 0), Vec::new());
    for _ in 0..slices {
        interrupt::check()?;
        input.extend(scanner.speckled());
        scanner.advance();
    }
    let batching = match (args.whole_volume, args.unrelated) {
        (true, _) => Batching::Volume(slices),
        (_, true) => Batching::Unrelated,
        _ => Batching::Slices,
    };
    let settings = Settings::new(chain.clone(), Region::full()).with_batching(batching);
    let (mut engine, mut memory) = (Engine::new(lanes, settings), lanes.allocate(input.len())?);
    let (mut latencies, mut reports, start) = (Latencies::new(1 << 20), Vec::new(), Instant::now());
    // The first round allocates, and is not timed.
    for round in (0..).take_while(|&round| round <= LEAST_ROUNDS || start.elapsed() < args.seconds) {
        interrupt::check()?;
        memory.as_mut().copy_from_slice(&input);
        let start = Instant::now();
        reports = engine.process_volume(memory.as_mut(), slice)?;
        (round > 0).then(|| latencies.record(start.elapsed()));
    }
    let (input, output) =
        (Plane::new(input, format.width(), format)?, Plane::new(memory.as_ref(), format.width(), format)?);
    check_slices(lanes, chain, batching, input, output, &reports).context("the output is wrong")?;
    let [p50, p99] = latencies.p50_p99().map(|time| time.as_secs_f64() * 1e6);
    let size = format!("{}x{}", slice.width(), slice.height());
    if args.json {
        return print(serde_json::json!({
            "version": 1, "device": lanes.to_string(), "size": size, "slices": slices, "chain": chain.to_string(),
            "whole_volume": args.whole_volume, "unrelated": args.unrelated, "fps": slices as f64 * 1e6 / p50, "latency_us": { "p50": p50, "p99": p99 },
        }));
    }
    print(format_args!(
        "{chain} on {slices} slices of {size} on {lanes}\none volume, host to host:  {p50:.0} µs (p99 {p99:.0} µs)"
    ))
}
