//! Strided, misaligned and odd-sized input, in buffers without a spare byte, so that valgrind
//! sees any read past them (`make memcheck`).

use credaluq_core::*;

fn encode(kind: Kind, swapped: bool, count: u8) -> Vec<u8> {
    let mut bytes = match kind {
        Kind::F32 => f32::from(count).to_ne_bytes().to_vec(),
        Kind::F64 => f64::from(count).to_ne_bytes().to_vec(),
        Kind::Bf16 => ((f32::from(count).to_bits() >> 16) as u16).to_ne_bytes().to_vec(),
        Kind::I64 => i64::from(count).to_ne_bytes().to_vec(),
        Kind::U8 => vec![count],
        _ => unimplemented!(),
    };
    if swapped {
        bytes.reverse();
    }
    bytes
}

struct Stored {
    bytes: Box<[u8]>,
    start: isize,
    strides: [isize; 3],
}

/// Logits with axes nested in `order`, each `step` elements apart, after one stray byte.
fn store(shape: [usize; 3], element: Element, order: [usize; 3], step: isize) -> Stored {
    let size = element.kind.size();
    let (mut strides, mut stride) = ([0; 3], size as isize * step);
    for axis in order {
        strides[axis] = stride;
        stride *= shape[axis] as isize;
    }
    let reach = stride - size as isize * step;
    let start = 1 + (-reach).max(0);
    let mut bytes = vec![0xff; 1 + reach.unsigned_abs() + size].into_boxed_slice();
    for flat in 0..shape.iter().product() {
        let index = [flat / shape[2] / shape[1], flat / shape[2] % shape[1], flat % shape[2]];
        let at = start + (0..3).map(|axis| index[axis] as isize * strides[axis]).sum::<isize>();
        let logit = encode(element.kind, element.swapped, (flat * flat % 13 % 5) as u8);
        bytes[at as usize..][..size].copy_from_slice(&logit);
    }
    Stored { bytes, start, strides }
}

fn scores(stored: &Stored, shape: [usize; 3], element: Element, level: Level) -> Vec<f64> {
    let data = stored.bytes.as_ptr().wrapping_offset(stored.start);
    // SAFETY: `store` wrote an element at every index, and `stored` outlives the block.
    let block = unsafe { Block::new(data, element, &shape, &stored.strides) };
    let sets = Sets::new(vec![block], None, Options { logits: true, ..Options::default() });
    let total =
        |&name| Column { measure: Measure::TotalUpper, loss: LossSpec::Named(name), scale: 1.0 };
    let columns: Vec<_> = LOSS_NAMES.iter().map(total).collect();
    let mut out = vec![0.0; columns.len() * shape[0]];
    let control = Control { threads: 1, level, poll: &|_| true };
    let outputs = out.chunks_mut(shape[0]).collect();
    assert_eq!(
        score(&sets, &columns, HartleyMethod::Exact, outputs, &control),
        Ok(Findings::default())
    );
    out
}

#[test]
fn every_layout_scores_like_c_order() {
    let orders = [[2, 1, 0], [1, 2, 0], [2, 0, 1], [0, 2, 1], [1, 0, 2], [0, 1, 2]];
    for kind in [Kind::F32, Kind::F64, Kind::Bf16, Kind::I64, Kind::U8] {
        for shape in [[1, 1, 2], [9, 2, 3], [7, 5, 5], [8, 3, 9], [2, 5, 257], [1, 3, 264]] {
            for level in [Level::detect(), Level::baseline()] {
                let plain = Element { kind, swapped: false };
                let expected = scores(&store(shape, plain, orders[0], 1), shape, plain, level);
                assert!(expected.iter().all(|&value| value > 0.0));
                for (order, (step, swapped)) in orders.into_iter().flat_map(|order| {
                    [(1, false), (-1, false), (2, false), (1, true)].map(|form| (order, form))
                }) {
                    let element = Element { kind, swapped };
                    let found = scores(&store(shape, element, order, step), shape, element, level);
                    assert_eq!(found, expected, "{kind:?} {shape:?} {order:?} {step} {swapped}");
                }
            }
        }
    }
}
