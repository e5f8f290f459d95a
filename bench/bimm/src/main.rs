//! Prints the nanoseconds that bimm-contracts takes for the check in bench/contract.cpp.

use bimm_contracts::{shape_contract, ShapeContract};
use std::{hint::black_box, time::Instant};

static CONTRACT: ShapeContract = shape_contract![_, "b", ..., "h" * "p", "w" * "p", "z" ^ 3, "c"];
const CALLS: u32 = 500_000;

fn unpack() -> [usize; 4] {
    let shape: &[usize] = black_box(&[12, 2, 1, 2, 3, 12, 8, 64, 5]);
    let given = [("p", black_box(4)), ("c", black_box(5))];
    CONTRACT.unpack_shape(shape, &["b", "h", "w", "z"], &given)
}

fn main() {
    assert_eq!(unpack(), [2, 3, 2, 4]);
    let round = |_| {
        let start = Instant::now();
        for _ in 0..CALLS {
            black_box(unpack());
        }
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    };
    println!("{}", (0..9).map(round).fold(f64::INFINITY, f64::min));
}
