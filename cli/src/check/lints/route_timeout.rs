//! A deadline replaces the route's timeout, even with a longer one: no filter can read the route's.

use seawall_core::matcher::Condition;
use seawall_core::{Attribute, Duration, Mode, Value};

use super::{Context, Warnings, conditions_on};
use crate::plugins::{RuleText, Site};
use crate::tree::Tree;

const ENVOY_DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);

struct Route<'a> {
    line: usize,
    timeout: Duration,
    /// What the route's paths begin with.
    prefix: &'a str,
    name: Option<&'a str>,
    cluster: Option<&'a str>,
    /// Paths under these go to an earlier route.
    taken: Vec<&'a str>,
}

pub fn check(context: &Context<'_>) -> Warnings {
    let routes = routes(context);
    let warning = |rule: &RuleText| {
        let written = rule.fields.get("timeout").filter(|_| rule.mode == Mode::Enforce)?;
        let timeout: Duration = written.read(context.plugin.dialect)?;
        let route =
            routes.iter().find(|route| !route.timeout.is_zero() && route.timeout < timeout && may_meet(rule, route))?;
        let Route { line, timeout: shorter, .. } = route;
        let message = format!(
            "{timeout} would replace the {shorter} timeout of the route on line {line}; shorten this, or lengthen that"
        );
        Some((written.at, message))
    };
    context.plugin.rules_of("deadline").filter_map(warning).collect()
}

fn routes<'a>(context: &'a Context<'_>) -> Vec<Route<'a>> {
    let route = |tree: &'a Tree, timeout: Option<&str>, default, prefix: Option<&'a str>| Route {
        line: tree.at.line,
        timeout: timeout.map_or(default, |text| text.parse().unwrap_or(Duration::ZERO)),
        prefix: prefix.unwrap_or("/"),
        name: None,
        cluster: None,
        taken: Vec::new(),
    };
    let only_match =
        |tree: &'a Tree, field| Some(tree.items_at(field)).filter(|all| all.len() == 1).and_then(<[_]>::first);
    match &context.chain.site {
        Site::Envoy(listener) => {
            let mut routes = Vec::new();
            for host in listener.manager.items_at("route_config.virtual_hosts") {
                let mut taken = Vec::new();
                for tree in host.items_at("routes") {
                    let prefix = tree.text_at("match.prefix").or(tree.text_at("match.path_separated_prefix"));
                    let start = prefix.or(tree.text_at("match.path"));
                    routes.extend(tree.get("route").map(|action| Route {
                        name: tree.text_at("name"),
                        cluster: action.text_at("cluster"),
                        taken: taken.clone(),
                        ..route(tree, action.text_at("timeout"), ENVOY_DEFAULT_TIMEOUT, start)
                    }));
                    taken.extend(start.filter(|_| tree.get("match").is_some_and(|all| all.entries().len() == 1)));
                }
            }
            routes
        }
        Site::Istio => {
            let trees = context.objects_of("VirtualService").flat_map(|service| service.items_at("spec.http"));
            let prefix = |tree| {
                only_match(tree, "match").and_then(|only| only.text_at("uri.prefix").or(only.text_at("uri.exact")))
            };
            trees.map(|tree| route(tree, tree.text_at("timeout"), Duration::ZERO, prefix(tree))).collect()
        }
        Site::EnvoyGateway => {
            let trees = context.objects_of("HTTPRoute").flat_map(|route| route.items_at("spec.rules"));
            let prefix = |tree| only_match(tree, "matches").and_then(|only| only.text_at("path.value"));
            trees
                .map(|tree| route(tree, tree.text_at("timeouts.request"), ENVOY_DEFAULT_TIMEOUT, prefix(tree)))
                .collect()
        }
        Site::Alone => Vec::new(),
    }
}

/// Whether some request could be both the rule's and the route's.
fn may_meet(rule: &RuleText, route: &Route<'_>) -> bool {
    let allows = |condition: Option<&Condition>, known: Option<&str>| {
        condition
            .zip(known)
            .is_none_or(|(condition, known)| condition.holds(Some(&Value::Text(known.as_bytes().into()))))
    };
    let overlaps = |path: &[u8]| {
        let is_taken = route.taken.iter().any(|taken| path.starts_with(taken.as_bytes()));
        route.prefix.as_bytes().starts_with(path) || (path.starts_with(route.prefix.as_bytes()) && !is_taken)
    };
    let on = |attribute| conditions_on(&rule.matcher, attribute);
    on(&Attribute::Path).zip(on(&Attribute::Route)).zip(on(&Attribute::Cluster)).any(|((path, name), cluster)| {
        let shares_a_path = match path {
            Some(Condition::UnderPath(prefixes)) => prefixes.iter().any(|prefix| overlaps(prefix)),
            Some(Condition::OneOf(paths)) => {
                paths.iter().any(|path| path.starts_with(route.prefix.as_bytes()) && overlaps(path))
            }
            _ => true,
        };
        shares_a_path && allows(name, route.name.or(Some(""))) && allows(cluster, route.cluster)
    })
}
