//! `seawall-trim [--portable | --like OTHER.wasm] IN.wasm OUT.wasm`: removes the exports that a module does not need.
//!
//! The proxy-wasm SDK exports every callback, no linker flag undoes that, and a host calls each
//! exported one on every request. A module lists the ones it needs in a custom section. Its own
//! `seawall_on_*` exports take the place of the SDK's `proxy_on_*` of the same name.
//!
//! `--portable` keeps the callbacks that nginx-based hosts call whether or not they are exported.
//! `--like` takes the list from another module.

use std::error::Error;
use std::fs;

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{CodeSection, ExportKind, ExportSection, Module, RawSection};
use wasmparser::{BinaryReader, CodeSectionReader, Export, ExternalKind, Parser, Payload};

const LIST_SECTION: &str = "seawall.callbacks";
const OWN_PREFIX: &str = "seawall_on_";

const PORTABLE_CALLBACKS: &str = "vm_start request_body response_headers response_body response_trailers done log";

/// Set this variable to keep function names, which are large and matter only for profiling.
const KEEP_NAMES: &str = "KEEP_NAMES";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (also_needed, like, input, output) = match arguments.as_slice() {
        [input, output] => ("", input, input, output),
        [flag, input, output] if flag == "--portable" => (PORTABLE_CALLBACKS, input, input, output),
        [flag, like, input, output] if flag == "--like" => ("", like, input, output),
        _ => return Err("usage: seawall-trim [--portable | --like OTHER.wasm] IN.wasm OUT.wasm".into()),
    };
    let read = |path: &str| fs::read(path).map_err(|error| format!("{path}: {error}"));
    let needed = format!("{} {also_needed}", listed_callbacks(&read(like)?)?);
    let trimmed = trim(&read(input)?, &needed, std::env::var_os(KEEP_NAMES).is_some())?;
    // Renamed into place, so that an Envoy that is starting never reads half a file.
    let partial = format!("{output}.{}", std::process::id());
    fs::write(&partial, trimmed)?;
    Ok(fs::rename(partial, output)?)
}

fn listed_callbacks(module: &[u8]) -> Result<&str, Box<dyn Error>> {
    let list = Parser::new(0).parse_all(module).find_map(|payload| match payload {
        Ok(Payload::CustomSection(section)) if section.name() == LIST_SECTION => Some(section.data()),
        _ => None,
    });
    Ok(str::from_utf8(list.ok_or("not built with seawall_host::module!")?)?)
}

fn trim(module: &[u8], needed: &str, keep_names: bool) -> Result<Vec<u8>, Box<dyn Error>> {
    let payloads = Parser::new(0).parse_all(module).collect::<Result<Vec<_>, _>>()?;
    let needed: Vec<&str> = needed.split_whitespace().collect();
    let is_needed = |name: &str, all: &[Export]| match (name.strip_prefix("proxy_on_"), name.strip_prefix(OWN_PREFIX)) {
        (Some(callback), _) if all.iter().any(|other| other.name.strip_prefix(OWN_PREFIX) == Some(callback)) => false,
        (Some(callback), _) | (_, Some(callback)) => callback == "memory_allocate" || needed.contains(&callback),
        (None, None) => true,
    };

    let mut trimmed = Module::new();
    for payload in payloads {
        match (payload.as_section(), payload) {
            (_, Payload::ExportSection(exports)) => {
                let mut kept = ExportSection::new();
                let exports = exports.into_iter().collect::<Result<Vec<_>, _>>()?;
                for export in &exports {
                    let kind = match export.kind {
                        ExternalKind::Func => ExportKind::Func,
                        ExternalKind::Memory => ExportKind::Memory,
                        _ => continue,
                    };
                    if is_needed(export.name, &exports) {
                        kept.export(&export.name.replace(OWN_PREFIX, "proxy_on_"), kind, export.index);
                    }
                }
                trimmed.section(&kept);
            }
            // The linker pads every index and address to five bytes. Encoding them again does not.
            (_, Payload::CodeSectionStart { range, .. }) => {
                let functions = CodeSectionReader::new(BinaryReader::new(&module[range.clone()], range.start))?;
                let mut code = CodeSection::new();
                RoundtripReencoder.parse_code_section(&mut code, functions)?;
                trimmed.section(&code);
            }
            (_, Payload::CustomSection(section)) if !(keep_names && section.name() == "name") => {}
            (Some((id, range)), _) => _ = trimmed.section(&RawSection { id, data: &module[range] }),
            (None, _) => {}
        }
    }
    Ok(trimmed.finish())
}
