// SPDX-License-Identifier: Apache-2.0

//! Loads and registers the struct_ops programs of sdcardfs-ext.
//!
//! They are not in the loader's table, which cannot register a struct_ops map and whose layout
//! changes with each release.

use anyhow::{Context, Result};
use libbpf_rs::{MapCore, MapType, ObjectBuilder};
use log::{info, warn};
use std::path::Path;

const OBJECT: &str = "/system_ext/etc/bpf/sdcardfsExt.bpf";
const LINK_PREFIX: &str = "/sys/fs/bpf/link_sdcardfsExt_";

/// Never stops the boot: without the programs, the daemon takes a lower tier.
pub fn load() {
    if !Path::new(OBJECT).exists() {
        return;
    }
    match register() {
        Ok(()) => info!("Registered {OBJECT}"),
        Err(e) => warn!("Skipping {OBJECT}: {e:#}"),
    }
}

fn register() -> Result<()> {
    let object = ObjectBuilder::default().open_file(OBJECT).context("cannot open it")?;
    let mut object = object.load().context("cannot load it (it needs CONFIG_FUSE_EXTFUSE)")?;

    // The pinned link keeps the programs and their maps alive. Nothing opens those by name.
    for mut map in object.maps_mut().filter(|map| map.map_type() == MapType::StructOps) {
        let pin = format!("{LINK_PREFIX}{}", map.name().to_string_lossy());
        let mut link = map.attach_struct_ops().context("cannot register it")?;
        link.pin(&pin).with_context(|| format!("cannot pin {pin}"))?;
        link.disconnect();
    }
    Ok(())
}
