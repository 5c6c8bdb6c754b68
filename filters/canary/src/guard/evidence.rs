//! A test that may be consulted after every response, for ever, without raising its false alarms.
//!
//! Responses come in short blocks, some of them bad. If the lanes are alike, then whatever the rate
//! of bad responses at that moment, the lane's part of a block's bad ones is a hypergeometric draw.
//! We bet that it will be larger, at odds that are fair under that draw. Fair bets multiply a stake
//! of 1 to `x` with probability at most `1 / x`, however long they go on (Ville's inequality).

use core::f64::consts::E;

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The stake is split between bets that the lane's odds of a bad response are this many times the
/// default lane's. The last finds a broken release fast; the first finds a slight fault in the end.
const ODDS_RATIOS: [f64; 3] = [1.5, 5.0, 25.0];

/// Far past any threshold, and far short of overflow.
const MOST_WEALTH: f64 = 1e30;

/// Responses counted by lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Tally {
    pub lane: u64,
    pub default: u64,
}

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Evidence {
    wealth: [f64; ODDS_RATIOS.len()],
    bets: f64,
}

impl Evidence {
    /// Bets on a block of `all` responses, of which `bad` were bad. Its cost grows with the smaller
    /// lane's count, which the caller keeps short.
    pub fn weigh(&mut self, all: Tally, bad: Tally) {
        if bad == Tally::default() || bad == all {
            return;
        }
        let stake = held_back(self.bets) - held_back(self.bets + 1.0);
        self.bets += 1.0;
        for (wealth, odds_ratio) in self.wealth.iter_mut().zip(ODDS_RATIOS) {
            *wealth = ((*wealth + stake) * payoff(odds_ratio, all, bad)).min(MOST_WEALTH);
        }
    }

    /// Whether equal lanes would ever get this far with probability at most `chance`.
    pub fn is_beyond(&self, chance: f64) -> bool {
        self.wealth.iter().sum::<f64>() * chance >= ODDS_RATIOS.len() as f64
    }
}

/// The part of the stake that is still unplayed after so many bets. Some always is, so a lane that
/// has been good for hours is caught nearly as fast as one that is bad from the start.
fn held_back(bets: f64) -> f64 {
    if bets == 0.0 { 1.0 } else { 0.5 / libm::log(bets + E) }
}

/// How much likelier the block is under `odds_ratio` than under equal lanes, given its totals.
fn payoff(odds_ratio: f64, all: Tally, bad: Tally) -> f64 {
    let total = bad.lane.saturating_add(bad.default);
    let (mut chance, mut gain) = (1.0, 1.0);
    let (mut all_chances, mut expected_gain, mut actual_gain) = (0.0, 0.0, 0.0);
    // Each number of bad responses that the lane could have had, with its chance relative to the first.
    for count in total.saturating_sub(all.default)..=total.min(all.lane) {
        all_chances += chance;
        expected_gain += chance * gain;
        if count == bad.lane {
            actual_gain = gain;
        }
        let (count, in_default) = (count as f64, total.saturating_sub(count) as f64);
        chance *= (all.lane as f64 - count) * in_default / ((count + 1.0) * (all.default as f64 - in_default + 1.0));
        gain *= odds_ratio;
    }
    actual_gain * all_chances / expected_gain
}

#[cfg(test)]
mod tests {
    #[cfg(target_arch = "wasm32")]
    use wasm_bindgen_test::wasm_bindgen_test as test;

    use super::*;

    /// The guarantee rests on this: over every way to deal a block's bad responses, a bet breaks even.
    #[test]
    fn every_bet_is_fair() {
        const SIZE: u32 = 9;
        for (in_lane, bad) in (1..SIZE).flat_map(|in_lane| (0..=SIZE).map(move |bad| (in_lane, bad))) {
            let all = Tally { lane: in_lane.into(), default: (SIZE - in_lane).into() };
            let deals = (0u32..1 << SIZE).filter(|deal| deal.count_ones() == bad);
            let tally = |deal: u32| Tally {
                lane: (deal % (1 << in_lane)).count_ones().into(),
                default: (deal >> in_lane).count_ones().into(),
            };
            let payoffs: Vec<f64> = deals.map(|deal| payoff(25.0, all, tally(deal))).collect();
            let mean = payoffs.iter().sum::<f64>() / payoffs.len() as f64;
            assert!((mean - 1.0).abs() < 1e-9, "{bad} bad in {all:?}: {mean}");
        }
    }

    #[test]
    fn a_lopsided_block_does_not_overflow() {
        let (many, some) = (1 << 40, 1 << 39);
        for (all, bad) in [((many, 16), (some, 3)), ((16, many), (13, some)), ((16, many), (16, 1))] {
            let tally = |(lane, default)| Tally { lane, default };
            assert!(payoff(25.0, tally(all), tally(bad)).is_normal());
        }
    }
}
