//! Mistakes that the filters cannot see for themselves. A lint runs on a document that loads, and
//! stays quiet unless the file shows the mistake: routes, clusters or filters may be elsewhere.

mod address;
mod authorization;
mod fleet;
mod held_body;
mod istio;
mod names;
mod order;
mod retyped;
mod route_timeout;
mod tags;
mod unmatchable;

use seawall_core::Match;
use seawall_core::matcher::Condition;

use crate::finding::Finding;
use crate::plugins::{Chain, Listener, Plugin, Site};
use crate::tree::{Position, Tree};

/// One slip can repeat for every item of a long list.
const MOST_OF_A_KIND: usize = 20;

/// Places, each with its problem and mend.
type Warnings = Vec<(Position, String)>;

pub struct Lint {
    pub code: &'static str,
    run: fn(&Context<'_>) -> Warnings,
}

pub const LINTS: &[Lint] = &[
    Lint { code: "order", run: order::check },
    Lint { code: "before-authorization", run: authorization::check },
    Lint { code: "unseen-body", run: held_body::check },
    Lint { code: "unrouted-tag", run: tags::check },
    Lint { code: "missing-cluster", run: names::check_clusters },
    Lint { code: "cluster-protocol", run: fleet::check },
    Lint { code: "missing-route", run: names::check_routes },
    Lint { code: "route-timeout", run: route_timeout::check },
    Lint { code: "never-matches", run: unmatchable::check },
    Lint { code: "no-traffic", run: istio::check },
    Lint { code: "absent-attribute", run: order::check_attributes },
    Lint { code: "unverified-address", run: address::check },
    Lint { code: "retyped", run: retyped::check },
];

/// A plugin among its surroundings.
pub struct Context<'a> {
    pub chain: &'a Chain,
    pub index: usize,
    pub plugin: &'a Plugin,
    /// The file's Kubernetes objects.
    pub objects: &'a [Tree],
}

pub fn run(context: &Context<'_>) -> Vec<Finding> {
    let findings = |lint: &Lint| {
        let (code, mut warnings) = (lint.code, (lint.run)(context));
        let left_out = warnings.len().saturating_sub(MOST_OF_A_KIND);
        warnings.truncate(MOST_OF_A_KIND);
        if let Some((_, last)) = warnings.last_mut().filter(|_| left_out > 0) {
            *last += &format!(" (and {left_out} more like this)");
        }
        warnings.into_iter().map(move |(at, message)| Finding::warning(code, at, message))
    };
    LINTS.iter().flat_map(findings).collect()
}

impl Context<'_> {
    fn listener(&self) -> Option<&Listener> {
        match &self.chain.site {
            Site::Envoy(listener) => Some(listener),
            _ => None,
        }
    }

    /// Envoy's HTTP filters before this plugin, and those after it.
    fn neighbours(&self) -> (&[Tree], &[Tree]) {
        let Some(listener) = self.listener() else { return (&[], &[]) };
        let (filters, place) = (listener.filters(), listener.places[self.index]);
        (&filters[..place], &filters[place + 1..])
    }

    fn objects_of(&self, kind: &str) -> impl Iterator<Item = &Tree> {
        self.objects.iter().filter(move |object| object.text_at("kind") == Some(kind))
    }

    fn is_true(&self, tree: &Tree, path: &str) -> bool {
        tree.get(path).and_then(|value| value.read(self.plugin.dialect)) == Some(true)
    }
}

/// For each alternative of a match, its condition on an attribute.
fn conditions_on<'a>(
    matcher: &'a Match,
    attribute: &seawall_core::Attribute,
) -> impl Iterator<Item = Option<&'a Condition>> {
    matcher
        .alternatives()
        .iter()
        .map(move |all| all.iter().find(|(on, _)| on == attribute).map(|(_, condition)| condition))
}
