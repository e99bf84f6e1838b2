//! Strided, misaligned and odd-sized input, in buffers without a spare byte, so that valgrind
//! sees any read past them (`make memcheck`).

use credaluq_core::*;

fn encode(number: NumberType, swapped: bool, count: u8) -> Vec<u8> {
    let mut bytes = match number {
        NumberType::F32 => f32::from(count).to_ne_bytes().to_vec(),
        NumberType::F64 => f64::from(count).to_ne_bytes().to_vec(),
        NumberType::Bf16 => ((f32::from(count).to_bits() >> 16) as u16).to_ne_bytes().to_vec(),
        NumberType::I64 => i64::from(count).to_ne_bytes().to_vec(),
        NumberType::U8 => vec![count],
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
    let size = element.number.size();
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
        let logit = encode(element.number, element.swapped, (flat * flat % 13 % 5) as u8);
        bytes[at as usize..][..size].copy_from_slice(&logit);
    }
    Stored { bytes, start, strides }
}

fn score(batch: Batch, instances: usize, requests: &[Request], level: Level) -> Vec<f64> {
    let sets = Sets::new("members", batch).unwrap();
    let mut out = vec![0.0; requests.len() * instances];
    let control = Control { threads: 1, level, poll: &|_| true };
    let outputs = out.chunks_mut(instances).collect();
    assert_eq!(
        sets.score(requests, HartleyMethod::Exact, outputs, &control),
        Ok(Findings::default())
    );
    out
}

fn scores(stored: &Stored, shape: [usize; 3], element: Element, level: Level) -> Vec<f64> {
    let data = stored.bytes.as_ptr().wrapping_offset(stored.start);
    // SAFETY: `store` wrote an element at every index, and `stored` outlives the array.
    let array = unsafe { Strided::new(data, element, &shape, &stored.strides) }.unwrap();
    let settings = Settings { logits: true, ..Settings::default() };
    let requests =
        Loss::NAMED.map(|(_, loss)| Request { measure: Measure::TotalUpper, loss, scale: 1.0 });
    score(Batch::new(vec![array], None, settings).unwrap(), shape[0], &requests, level)
}

#[test]
fn every_layout_scores_like_c_order() {
    let orders = [[2, 1, 0], [1, 2, 0], [2, 0, 1], [0, 2, 1], [1, 0, 2], [0, 1, 2]];
    for number in
        [NumberType::F32, NumberType::F64, NumberType::Bf16, NumberType::I64, NumberType::U8]
    {
        for shape in [[1, 1, 2], [9, 2, 3], [7, 5, 5], [8, 3, 9], [2, 5, 257], [1, 3, 264]] {
            for level in [Level::detect(), Level::baseline()] {
                let plain = Element { number, swapped: false };
                let expected = scores(&store(shape, plain, orders[0], 1), shape, plain, level);
                assert!(expected.iter().all(|&value| value > 0.0));
                for (order, (step, swapped)) in orders.into_iter().flat_map(|order| {
                    [(1, false), (-1, false), (2, false), (1, true)].map(|form| (order, form))
                }) {
                    let element = Element { number, swapped };
                    let found = scores(&store(shape, element, order, step), shape, element, level);
                    assert_eq!(found, expected, "{number:?} {shape:?} {order:?} {step} {swapped}");
                }
            }
        }
    }
}

#[test]
fn long_rows_are_read_where_they_lie() {
    let element = Element { number: NumberType::F32, swapped: false };
    let request = [Request { measure: Measure::Epistemic, loss: Loss::Log, scale: 1.0 }];
    for classes in [257, 344, 345, 351, 352, 2753] {
        // A uniform member, and one that has doubled its last class.
        let size = classes as f64;
        let mut rows = vec![1.0 / size as f32; 2 * classes].into_boxed_slice();
        rows[classes..].fill(1.0 / (size + 1.0) as f32);
        rows[2 * classes - 1] *= 2.0;
        let expected = 2.0 * 2f64.ln() / (size + 1.0) - (1.0 / size).ln_1p();
        let (shape, strides) = ([1, 2, classes], [8 * classes as isize, 4 * classes as isize, 4]);
        for level in [Level::detect(), Level::baseline()] {
            // SAFETY: `rows` has this shape in C order, and outlives the array.
            let array = unsafe { Strided::new(rows.as_ptr().cast(), element, &shape, &strides) };
            let batch = Batch::new(vec![array.unwrap()], None, Settings::default()).unwrap();
            let found = score(batch, 1, &request, level)[0];
            assert!((found - expected).abs() < 2e-6, "{classes}: {found} is not {expected}");
        }
    }
}
