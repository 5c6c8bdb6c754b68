//! Which faults a run has. Each seed takes only some, because one fault can hide what another
//! would show, and the strictest invariants hold only without certain ones.

use fastrand::Rng;
use seawall_sim::Faults;

#[derive(Clone, Copy, Debug)]
pub struct Weather {
    pub workers: usize,
    /// The most requests that arrive in one step.
    pub crowd: usize,
    pub conflicts: bool,
    /// Moments in which every compare-and-swap loses, until the loop gives up.
    pub jams: bool,
    pub failing_hostcalls: bool,
    pub clock_steps: bool,
    pub reloads: bool,
    pub deaths: bool,
}

impl Weather {
    pub fn draw(random: &mut Rng) -> Self {
        Self {
            workers: [1, 2, 3, 8, 32][random.usize(..5)],
            crowd: [2, 4, 8][random.usize(..3)],
            conflicts: random.bool(),
            jams: random.u8(..4) == 0,
            failing_hostcalls: random.u8(..3) == 0,
            clock_steps: random.bool(),
            reloads: random.bool(),
            deaths: random.u8(..3) == 0,
        }
    }

    /// Whether a slot may go unreturned, and have to lapse.
    pub fn loses_updates(&self) -> bool {
        self.jams || self.failing_hostcalls || self.deaths
    }

    /// Hostcalls fail only now and then, so that most requests are held to every invariant.
    pub fn faults_of_step(&self, random: &mut Rng) -> Faults {
        let fails = self.failing_hostcalls && random.u8(..10) == 0;
        let is_jammed = self.jams && random.u8(..100) == 0;
        let usual_conflicts = if self.conflicts { 0.3 } else { 0.0 };
        Faults {
            failure: if fails { [0.02, 0.1, 0.3, 1.0][random.usize(..4)] } else { 0.0 },
            conflict: if is_jammed { 1.0 } else { usual_conflicts },
        }
    }
}
