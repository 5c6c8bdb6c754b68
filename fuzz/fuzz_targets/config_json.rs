//! A configuration as JSON text.

#![no_main]

use seawall_fuzz::documents;

seawall_fuzz::target!(documents::load, documents::all());
