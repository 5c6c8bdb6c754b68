//! Chooses a request's lane, and writes it where routes, services and other filters will look.

use alloc::rc::Rc;
use alloc::vec::Vec;

use seawall_core::config::ensure;
use seawall_core::{
    Attribute, ConfigError, Counter, Exchange, Feature, Filter, HeaderName, Hooks, Match, Reply, Rule, Rules, Setup,
    Verdict,
};

use crate::baggage;
use crate::config::{Config, LaneName, RuleConfig};
use crate::guard::Guard;
use crate::guard::trial::Side;
use crate::lane::{Lane, Lanes};
use crate::release::{Decision, Release};
use crate::visitor::NewIds;
use crate::watch::{Trials, Watch};

/// Headers that already mean something, which a lane would overwrite.
const RESERVED_HEADERS: [&str; 8] =
    ["authorization", "baggage", "connection", "content-length", "content-type", "cookie", "host", "transfer-encoding"];

pub struct Canary {
    header: HeaderName,
    uses_baggage: bool,
    inherit_from: Option<Match>,
    inherited: Counter,
    lanes: Lanes,
    rules: Rules<Release>,
    /// The guards that compare their lane with every request in the default lane.
    broad_guards: Vec<Rc<Guard>>,
}

#[derive(Default)]
pub struct Stream {
    watch: Option<Watch>,
    new_ids: NewIds,
}

impl Canary {
    fn inherited_lane(&self, request: &Exchange<'_>) -> Option<Lane> {
        self.inherit_from.as_ref().filter(|callers| callers.matches(request))?;
        let is_lane = |name: &&[u8]| LaneName::is_valid(name);
        let in_baggage = || self.uses_baggage.then(|| baggage::read(request, &self.header))?.filter(is_lane);
        let name = request.header(&self.header).filter(is_lane).or_else(in_baggage)?;
        request.count(self.inherited);
        Some(self.lanes.get(name))
    }

    fn choose_lane(&self, request: &Exchange<'_>, new_ids: &mut NewIds) -> (Lane, Trials) {
        let as_default = |guard: &Rc<Guard>| (Rc::clone(guard), Side::Default);
        let mut trials = Trials::new();
        for rule in self.rules.matching(request) {
            let decision = rule.decide(request, new_ids);
            match decision {
                _ if !rule.is_enforced() => continue,
                Decision::Ignore => continue,
                Decision::Take(arm) if !self.lanes.is_default(&arm.lane) => {
                    return (arm.lane.clone(), arm.guard.iter().map(|guard| (Rc::clone(guard), Side::Lane)).collect());
                }
                _ if rule.takes_all_it_matches() => {}
                _ => trials.extend(rule.guards().map(as_default)),
            }
            if !matches!(decision, Decision::Leave) {
                break;
            }
        }
        trials.extend(self.broad_guards.iter().map(as_default));
        (self.lanes.default.clone(), trials)
    }
}

impl Filter for Canary {
    const SECTION: &'static str = "canary";
    const HOOKS: Hooks = Hooks::RESPONSE.and(Hooks::RESPONSE_TRAILERS);

    type Config = Config;
    type Stream = Stream;

    fn new(config: Config, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let header = config.header.unwrap_or(HeaderName::from_static("x-lane"));
        ensure(!RESERVED_HEADERS.contains(&&*header), "header", "has a meaning of its own; use one such as x-lane")?;
        let uses_baggage = config.baggage.unwrap_or(true);
        if uses_baggage {
            setup.require(Feature::WholeHeaders, "set it to false").map_err(|error| error.at("baggage"))?;
        }
        for (index, rule) in config.rules.iter().enumerate() {
            check_lane_is_unused(rule).map_err(|error| error.at_item(index).at("rules"))?;
        }
        let in_rules = config
            .rules
            .iter()
            .flat_map(|rule| rule.lane.iter().chain(rule.lanes.iter().flatten().map(|weighted| &weighted.lane)));
        let lanes = Lanes::new(
            &config.default_lane.unwrap_or_else(|| LaneName("stable".into())),
            in_rules.chain(&config.inherited_lanes),
            config.response_metrics.unwrap_or(true),
            setup,
        );
        let rules = setup.rules(config.rules, |rule, setup| Release::new(rule, &lanes, setup))?;
        let broad_rules = rules.iter().filter(|rule| rule.takes_all_it_matches());
        Ok(Self {
            header,
            uses_baggage,
            inherit_from: config.inherit_from,
            inherited: setup.outcome("inherited"),
            broad_guards: broad_rules.flat_map(|rule| rule.guards().cloned()).collect(),
            lanes,
            rules,
        })
    }

    fn on_request(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Verdict {
        let (lane, trials) = match self.inherited_lane(exchange) {
            Some(lane) => (lane, Trials::new()),
            None => self.choose_lane(exchange, &mut stream.new_ids),
        };
        if self.uses_baggage {
            baggage::write(exchange, &self.header, &lane.name);
        }
        exchange.set_header(&self.header, &lane.name);
        exchange.set_lane(lane.name);
        exchange.count(lane.requests);
        stream.watch = Watch::begin(lane.responses, trials, exchange);
        Verdict::Continue
    }

    fn on_response(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Option<Reply> {
        stream.watch = stream.watch.take().and_then(|watch| watch.on_response(exchange));
        core::mem::take(&mut stream.new_ids).send(exchange);
        None
    }

    fn on_response_trailers(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) {
        if let Some(watch) = stream.watch.take() {
            watch.on_trailers(exchange);
        }
    }

    fn on_done(&mut self, stream: Stream, exchange: &mut Exchange<'_>) {
        if let Some(watch) = stream.watch {
            watch.on_done(exchange);
        }
    }
}

fn check_lane_is_unused(rule: &Rule<RuleConfig>) -> Result<(), ConfigError> {
    let problem = "uses `lane`, which these rules have yet to choose; to keep a caller's lane, use `inherit_from`";
    ensure(!rule.matcher.mentions(&Attribute::Lane), "match", problem)?;
    ensure(rule.key.iter().flat_map(|key| key.attributes()).all(|part| *part != Attribute::Lane), "key", problem)
}
