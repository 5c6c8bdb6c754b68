//! How much a request matters.

use zerocopy::{Immutable, IntoBytes, TryFromBytes};

/// The greater is shed later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, TryFromBytes, IntoBytes, Immutable)]
#[repr(u32)]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
    Critical,
}

impl Priority {
    pub const ALL: [Self; 4] = [Self::Low, Self::Normal, Self::High, Self::Critical];

    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Normal => "normal",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }

    pub fn parse(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|priority| name.eq_ignore_ascii_case(priority.name().as_bytes()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, TryFromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct PerPriority<T>([T; 4]);

impl<T> PerPriority<T> {
    pub fn new(make: impl FnMut(Priority) -> T) -> Self {
        Self(Priority::ALL.map(make))
    }

    pub fn of(&self, priority: Priority) -> &T {
        let [low, normal, high, critical] = &self.0;
        match priority {
            Priority::Low => low,
            Priority::Normal => normal,
            Priority::High => high,
            Priority::Critical => critical,
        }
    }

    pub fn of_mut(&mut self, priority: Priority) -> &mut T {
        let [low, normal, high, critical] = &mut self.0;
        match priority {
            Priority::Low => low,
            Priority::Normal => normal,
            Priority::High => high,
            Priority::Critical => critical,
        }
    }
}

/// Each priority's share of one worker's recent requests.
#[derive(Default)]
pub struct Mix {
    shares: PerPriority<f32>,
    seen: f32,
}

impl Mix {
    const WINDOW: f32 = 500.0;

    /// The share of traffic that is less important than this request, with `chance` (0 to 1)
    /// ordering it among its equals. Refusing every request whose standing is under a fifth refuses
    /// a fifth of all, from the bottom. No share reaches a critical request.
    pub fn standing(&mut self, priority: Priority, chance: f32) -> f32 {
        self.seen = (self.seen + 1.0).min(Self::WINDOW);
        for other in Priority::ALL {
            let share = self.shares.of_mut(other);
            *share += (f32::from(other == priority) - *share) / self.seen;
        }
        if priority == Priority::Critical {
            return 1.0;
        }
        let below: f32 =
            Priority::ALL.iter().filter(|&&other| other < priority).map(|&other| self.shares.of(other)).sum();
        (below + chance * self.shares.of(priority)).min(1.0 - f32::EPSILON)
    }
}
