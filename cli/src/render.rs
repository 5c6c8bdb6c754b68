//! `seawall render`: a document inside what its host needs around it.

mod emit;
mod envoy;
mod gateway;
mod istio;
mod limits;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueEnum;

use self::limits::Limits;
use crate::Outcome;
use crate::check::Checked;
use crate::plugins::{Host, Plugin};

#[derive(clap::Args)]
pub struct Arguments {
    /// A bare document, or a file with one plugin; - is standard input
    file: PathBuf,
    /// The host to write for, or the rate limit server
    #[arg(long = "for", value_enum)]
    host: Reader,
    /// Where the host finds seawall.wasm: a path (Envoy, Istio), or an oci:// or http(s):// URL (Istio, Envoy Gateway)
    #[arg(long, value_name = "PATH|URL", required_if_eq("host", "envoy-gateway"))]
    module: Option<String>,
    /// The digest that the host checks a URL's module against
    #[arg(long, value_name = "HEX", value_parser = digest)]
    sha256: Option<String>,
    /// The plugin's name, which owns its state
    #[arg(long, default_value = "seawall", value_parser = object_name)]
    name: String,
    /// What becomes of requests if the module cannot run
    #[arg(long, value_enum, default_value = "open")]
    fail: Failure,
    /// Istio, Envoy Gateway: the object's namespace
    #[arg(long, short, value_parser = object_name)]
    namespace: Option<String>,
    /// Istio: the labels of the workloads [default: all in the namespace]
    #[arg(long, short = 'l', value_name = "LABEL=VALUE", value_delimiter = ',', value_parser = label)]
    selector: Vec<(String, String)>,
    /// Istio, Envoy Gateway: what to attach to, such as Gateway/public or HTTPRoute/shop
    #[arg(long, value_name = "KIND/NAME", value_parser = target, conflicts_with = "selector")]
    #[arg(required_if_eq("host", "envoy-gateway"))]
    target: Vec<(String, String)>,
    /// Istio: which of a sidecar's traffic to filter [default: inbound]
    #[arg(long, value_enum)]
    traffic: Option<Traffic>,
    /// Envoy: write a file for extension config discovery, in place of an item of http_filters
    #[arg(long)]
    discovery: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Reader {
    Envoy,
    Istio,
    EnvoyGateway,
    /// envoyproxy/ratelimit: the limits of rules with `scope: fleet`
    Ratelimit,
    /// Limitador: the same
    Limitador,
}

impl Reader {
    /// Whose YAML rules apply.
    fn host(self) -> Host {
        match self {
            Self::Envoy | Self::Ratelimit | Self::Limitador => Host::Envoy,
            Self::Istio => Host::Istio,
            Self::EnvoyGateway => Host::EnvoyGateway,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Failure {
    /// They pass unfiltered
    Open,
    /// They get 503
    Closed,
    /// They get 503 until the module has restarted (not Envoy Gateway)
    Reload,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Traffic {
    Inbound,
    Outbound,
    Both,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Outcome {
    arguments.refuse_what_the_host_ignores()?;
    let Some(found) = Checked::for_use(&arguments.file, arguments.host.host())? else { return Ok(ExitCode::FAILURE) };
    let plugin = || match found.plugins().collect::<Vec<_>>()[..] {
        [plugin] => arguments.try_module(plugin).and_then(|()| arguments.try_host(plugin)).map(|()| plugin),
        _ => Err("the file has several Seawall documents; render one at a time".into()),
    };
    let text = match arguments.host {
        Reader::Envoy => envoy::render(arguments, plugin()?),
        Reader::Istio => istio::render(arguments, plugin()?),
        Reader::EnvoyGateway => gateway::render(arguments, plugin()?),
        Reader::Ratelimit => Limits::of(found.plugins())?.for_ratelimit(),
        Reader::Limitador => Ok(Limits::of(found.plugins())?.for_limitador()),
    }?;
    out.write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn refuse_what_the_host_ignores(&self) -> Result<(), String> {
        let (is_envoy, is_istio) = (self.host == Reader::Envoy, self.host == Reader::Istio);
        let is_kubernetes = is_istio || self.host == Reader::EnvoyGateway;
        let options = [
            ("--module", self.module.is_some(), is_envoy || is_kubernetes),
            ("--namespace", self.namespace.is_some(), is_kubernetes),
            ("--target", !self.target.is_empty(), is_kubernetes),
            ("--sha256", self.sha256.is_some(), is_kubernetes),
            ("--selector", !self.selector.is_empty(), is_istio),
            ("--traffic", self.traffic.is_some(), is_istio),
            ("--discovery", self.discovery, is_envoy),
        ];
        match options.into_iter().find(|(_, is_given, applies)| *is_given && !applies) {
            Some((option, ..)) => Err(format!("{option} does not apply to this host; remove it")),
            None => Ok(()),
        }
    }

    fn module(&self) -> &str {
        self.module.as_deref().unwrap_or("/etc/seawall/seawall.wasm")
    }

    /// A single filter's module refuses the other sections.
    fn try_module(&self, plugin: &Plugin) -> Result<(), String> {
        let mut plugin = plugin.clone();
        plugin.module = Some(self.module().into());
        plugin.load().map(drop).map_err(|finding| format!("--module: {}", finding.message))
    }

    fn try_host(&self, plugin: &Plugin) -> Result<(), String> {
        if self.host != Reader::Envoy && plugin.body_comparisons().next().is_some() {
            return Err("`compare_body: content` needs an Envoy setting that this host lacks; use `length`".into());
        }
        Ok(())
    }

    fn failure_policy(&self, closed: &'static str) -> &'static str {
        match self.fail {
            Failure::Open => "FAIL_OPEN",
            Failure::Closed => closed,
            Failure::Reload => "FAIL_RELOAD",
        }
    }

    fn document(&self, plugin: &Plugin, indent: usize) -> String {
        emit::document(plugin, self.host.host().dialect(), indent)
    }

    /// A Kubernetes object, as far as `spec:`.
    fn object_head(&self, api_version: &str, kind: &str) -> String {
        let namespace = self.namespace.as_deref().map(|name| format!("  namespace: {}\n", emit::text(name)));
        let (name, namespace) = (emit::text(&self.name), namespace.unwrap_or_default());
        format!("apiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\n{namespace}spec:\n")
    }

    /// `kinds` are those that the host can attach to, each with its API group.
    fn target_refs(&self, kinds: &[(&str, &str)]) -> Result<String, String> {
        let item =
            |(kind, name): &(String, String)| match kinds.iter().find(|(known, _)| known.eq_ignore_ascii_case(kind)) {
                Some((kind, group)) => {
                    Ok(format!("    - {{ group: {}, kind: {kind}, name: {} }}\n", emit::text(group), emit::text(name)))
                }
                None => {
                    let known: Vec<&str> = kinds.iter().map(|(kind, _)| *kind).collect();
                    Err(format!("--target: this host cannot attach to a {kind}; use {}", known.join(" or ")))
                }
            };
        Ok(format!("  targetRefs:\n{}", self.target.iter().map(item).collect::<Result<String, _>>()?))
    }
}

const GATEWAY_API: &str = "gateway.networking.k8s.io";

fn object_name(text: &str) -> Result<String, &'static str> {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let is_name =
        text.starts_with(is_plain) && text.ends_with(is_plain) && text.chars().all(|c| is_plain(c) || "-.".contains(c));
    (is_name && text.len() <= 253)
        .then(|| text.into())
        .ok_or("use lower-case letters and digits, with dashes or dots between")
}

fn digest(text: &str) -> Result<String, &'static str> {
    let is_digest = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_digest.then(|| text.to_ascii_lowercase()).ok_or("use 64 hexadecimal digits")
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it like app=shop")?;
    Ok((name.into(), value.into()))
}

fn target(text: &str) -> Result<(String, String), &'static str> {
    let (kind, name) = text.split_once('/').ok_or("write it like Gateway/public")?;
    Ok((kind.into(), object_name(name)?))
}
