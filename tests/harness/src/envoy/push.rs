//! Changes a running Envoy's Seawall document.

use crate::config::discovery_file;
use crate::{Envoy, eventually};

impl Envoy {
    /// Gives every plugin of a [`live`](crate::Config::live) listener a new document, and waits
    /// until all workers use it. Chained modules must keep the same sections.
    pub async fn push(&self, document: &str) {
        if let Err(log) = self.try_push(document).await {
            panic!("Envoy rejected the push:\n{log}");
        }
    }

    /// Like [`Envoy::push`], but a rejection gives what Envoy logged meanwhile.
    pub async fn try_push(&self, document: &str) -> Result<(), String> {
        let logged = self.log().lines().count();
        let live: Vec<_> = self.launch.listeners.iter().filter(|listener| listener.live).collect();
        assert!(!live.is_empty(), "a push needs Config::live");
        for listener in live {
            for (index, plugin) in listener.plugins.iter().enumerate() {
                let filters = listener.wasm_filters(index, &plugin.with_document(document));
                assert_eq!(filters.len(), plugin.filters().len(), "a push cannot change the chain");
                for (name, config) in filters {
                    if !self.push_file(&name, &discovery_file(&name, &config)).await {
                        let log = self.log();
                        return Err(log.lines().skip(logged).collect::<Vec<_>>().join("\n"));
                    }
                }
            }
        }
        Ok(())
    }

    /// Replaces the whole discovery file of the filter `name`, and says whether Envoy accepted it.
    pub async fn push_file(&self, name: &str, text: &str) -> bool {
        let folder = &self.launch.folder;
        let (file, rejected_file) = (format!("{name}.yaml"), format!("{name}.rejected"));
        // Envoy ignores a repeat of the last push, whatever it made of that one.
        if folder.read(&file) == text {
            return folder.read(&rejected_file) != text;
        }

        let prefix = format!("extension_config_discovery.http_filter.{name}.");
        let outcomes = async || {
            let stats = self.stats(&prefix).await;
            let count = |outcome| stats[&format!("{prefix}{outcome}")];
            let rejected = count("update_rejected") + count("update_failure");
            (rejected, count("config_reload"))
        };
        // `config_reload` moves once every worker has the new filter, but on a rejection too.
        let before = outcomes().await;
        folder.write(&file, text);
        eventually("Envoy reads the push", async || outcomes().await != before).await;
        let accepted = outcomes().await.0 == before.0;
        if !accepted {
            folder.write(&rejected_file, text);
        }
        accepted
    }
}
