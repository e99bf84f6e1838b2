//! Which classes the members favour, and what they regret.
//!
//! A member gives all classes but two its `spread` times their shares. So what holds for one of
//! those classes holds for all of larger, or of smaller, share.

use super::points::LeastTwo;
use super::quads::PerClass;
use super::set::{DOWN, Member, ShiftedSet, UP};
use crate::solvers::TIE;

impl ShiftedSet {
    /// A tie, in probabilities that are not smoothed.
    pub fn tie(&self) -> f64 {
        TIE / self.kept
    }

    /// The member's largest probability.
    #[inline]
    fn highest(&self, member: Member) -> f64 {
        let minor =
            self.minor(member) * if member.class == self.top { self.largest_share } else { 1.0 };
        minor.max(self.at_top(member))
    }

    /// How far `class` lies below the member's top.
    #[inline]
    pub fn behind(&self, member: Member, class: usize) -> f64 {
        self.highest(member) - self.at(member, class)
    }
}

pub fn fill_entropies(set: &ShiftedSet, entropies: &mut [PerClass; 2]) {
    set.members().for_each(|member| {
        entropies[member.side][member.class] = 1.0 - set.smooth(set.highest(member));
    });
}

/// Sets `kept` to whether each class is on top for some member.
pub fn tops_of_members(set: &ShiftedSet, kept: &mut [bool]) {
    let tie = set.tie();
    let needed = |member| (set.highest(member) - tie) / set.spread(member);
    let least_share = set.members().map(needed).fold(f64::INFINITY, f64::min);
    for (class, kept) in kept.iter_mut().enumerate() {
        *kept = set.shares[class] >= least_share
            || set.behind(Member { side: UP, class }, class) <= tie;
    }
    kept[set.top] = true;
}

/// The largest regret of a class that is `kept`, the member that has it, and that class.
pub fn largest_regret(set: &ShiftedSet, kept: &[bool]) -> (f64, Member, usize) {
    let rivals = (0..set.classes).filter(|&class| kept[class] && class != set.top);
    let weakest = LeastTwo::of(rivals.map(|class| (set.shares[class], class)));
    let mut worst = (0.0, Member { side: DOWN, class: set.top }, set.top);
    set.members().for_each(|member| {
        for class in [set.top, member.class, weakest.without(member.class).1] {
            if kept.get(class) == Some(&true) && set.behind(member, class) > worst.0 {
                worst = (set.behind(member, class), member, class);
            }
        }
    });
    let regret = set.kept * worst.0;
    (if regret > TIE { regret } else { 0.0 }, worst.1, worst.2)
}

/// Sets `kept` to whether no one class is above each under every member. `rivals` is scratch.
pub fn maximal(set: &ShiftedSet, rivals: &mut Vec<(f64, f64)>, kept: &mut [bool]) {
    let (tie, spreads) = (set.tie(), set.least_spreads(1.0));
    // A class stays above those whose share is below its ceiling, but for their own shifts up.
    let under = |member, class| (set.at(member, class) - tie) / set.spread(member);
    let top_ceiling =
        set.members().map(|member| under(member, set.top)).fold(f64::INFINITY, f64::min);
    rivals.clear();
    for class in (0..set.classes).filter(|&class| class != set.top) {
        let [down, up] = [DOWN, UP].map(|side| under(Member { side, class }, class));
        let ceiling = (set.shares[class] - tie / spreads.without(class).0).min(down).min(up);
        if ceiling > 0.0 {
            rivals.push((set.shares[class], ceiling));
        }
    }
    rivals.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    for rank in 1..rivals.len() {
        rivals[rank].1 = rivals[rank].1.max(rivals[rank - 1].1);
    }
    for (class, kept) in kept.iter_mut().enumerate() {
        let (raised, share) = (Member { side: UP, class }, set.shares[class]);
        let clears = |probability: f64| probability - set.minor(raised) > tie;
        let stronger = rivals.partition_point(|rival| clears(set.spread(raised) * rival.0));
        let beaten = share < top_ceiling && clears(set.at_top(raised))
            || stronger > 0 && share < rivals[stronger - 1].1;
        *kept = class == set.top || !beaten;
    }
}
