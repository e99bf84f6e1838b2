//! A table of linear relations in which each instance pivots at a place of its own.

use crate::lanes::{Panel, Shape, in_blocks, pick};
use crate::runtime::{Outcome, Watch};
use crate::simd::*;

/// A row is a free variable, at 0. A column is a basic one: its value, less each free variable
/// times their entry. The shape's members are the rows, and its classes the columns.
pub struct Tableau<V: Vector> {
    pub shape: Shape<V>,
    pub entries: Panel<V>,
    pub values: Vec<V>,
    /// The row and the column picked last.
    pub row: Vec<V>,
    pub column: Vec<V>,
    /// Each row's sum of squares after an exchange, not folded.
    pub lengths: Vec<V>,
}

impl<V: Vector> Tableau<V> {
    pub fn new(simd: V::Simd) -> Self {
        let (values, row, column, lengths) = Default::default();
        let shape = Shape::new(simd, 1, 1, false);
        Self { shape, entries: Panel::empty(), values, row, column, lengths }
    }

    /// The caller is to fill the entries and values, with 0 in the lanes past the last column.
    #[inline(always)]
    pub fn reshape(&mut self, shape: Shape<V>, watch: &Watch) -> Outcome {
        self.shape = shape;
        self.values.resize(shape.depth, shape.all(0.0));
        self.row.resize(shape.depth, shape.all(0.0));
        self.column.resize(shape.members, shape.all(0.0));
        self.lengths.resize(shape.members, shape.all(0.0));
        self.entries.reshape(shape.simd, shape.members, shape.depth, watch)
    }

    #[inline(always)]
    pub fn pick_row(&mut self, rows: &[usize; MAX_LANES]) {
        pick(&self.shape, &self.entries, rows, &mut self.row);
    }

    #[inline(always)]
    pub fn pick_column(&mut self, columns: &[usize; MAX_LANES]) {
        let rows = self.entries.vectors().chunks_exact(self.shape.depth);
        for (out, row) in self.column.iter_mut().zip(rows) {
            *out = self.shape.entry(row, columns);
        }
    }

    /// In the `active` lanes, swaps the variables of the picked row and column, which are at `row`
    /// and `column`. The values are left to the caller. Gives 1 over the pivot, or 0 if inactive.
    #[simd]
    pub fn exchange(&mut self, row: V, column: V, active: V::Mask, watch: &Watch) -> Outcome<V> {
        let (shape, zero, one) = (self.shape, row.like(0.0), row.like(1.0));
        let inverse = active.select(one / shape.entry(&self.row, &column.indices()), zero);
        let (row, column) = (active.select(row, -one), active.select(column, -one));
        // With the pivot's row and column taken as 0, one product updates every entry.
        let (mut positions, step) = shape.positions();
        for entry in &mut self.row {
            *entry = active.select(positions.simd_eq(column).select(one, -*entry) * inverse, zero);
            positions += step;
        }
        let (mut rest, update) = (self.entries.vectors_mut(), &self.row[..shape.depth]);
        in_blocks!(shape.members, |first, R| {
            let (mut factors, mut pivots, mut lengths) = ([zero; R], [active; R], [zero; R]);
            let mut rows: [&mut [V]; R] = std::array::from_fn(|_| Default::default());
            for r in 0..R {
                pivots[r] = row.simd_eq(shape.all((first + r) as f64));
                factors[r] = pivots[r].select(one, active.select(self.column[first + r], zero));
                (rows[r], rest) = std::mem::take(&mut rest).split_at_mut(shape.depth);
            }
            let mut positions = shape.positions().0;
            for (d, &update) in update.iter().enumerate() {
                let cleared = positions.simd_eq(column);
                for r in 0..R {
                    let entry =
                        factors[r].mul_add(update, (cleared | pivots[r]).select(zero, rows[r][d]));
                    lengths[r] = entry.mul_add(entry, lengths[r]);
                    rows[r][d] = entry;
                }
                positions += step;
            }
            self.lengths[first..][..R].copy_from_slice(&lengths);
            watch.tick(R * shape.depth)?;
        });
        Ok(inverse)
    }
}
