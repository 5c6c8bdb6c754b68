//! A server as a process or a container that cannot outlive the test, and its scratch folder.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::repository;

pub(crate) const ACCESS_LOG: &str = "access.log";
pub(crate) const LOG: &str = "envoy.log";

/// Holds one Envoy's configuration and logs. Inside the checkout, so one mount gives Docker all.
#[derive(Debug)]
pub(crate) struct Folder {
    name: String,
}

impl Folder {
    pub fn new() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        let folder = Self { name: format!("seawall-{}-{count}", std::process::id()) };
        fs::create_dir_all(folder.path()).expect("creating Envoy's folder");
        folder.write(ACCESS_LOG, "");
        folder
    }

    fn path(&self) -> PathBuf {
        repository().join(".cache/run").join(&self.name)
    }

    pub fn file(&self, name: &str) -> String {
        self.path().join(name).display().to_string()
    }

    /// Writes by renaming, which is the only change that Envoy watches for. Gives the path.
    pub fn write(&self, name: &str, text: &str) -> String {
        let (draft, path) = (self.file("draft"), self.file(name));
        fs::write(&draft, text).and_then(|()| fs::rename(&draft, &path)).expect("writing a file");
        path
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.file(name)).unwrap_or_default()).into_owned()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.path());
    }
}

#[derive(Debug)]
pub(crate) struct Process {
    child: Child,
    /// A shell that stops Envoy when its input closes, as it does however the test process ends.
    watchdog: Child,
    container: Option<String>,
}

impl Process {
    pub fn spawn(folder: &Folder, arguments: &[&str]) -> Self {
        let image = std::env::var("ENVOY_IMAGE").ok().filter(|image| !image.is_empty());
        let container = image.as_ref().map(|_| folder.name.clone());
        let mut command = image.map_or_else(|| Command::new(binary()), |image| docker_run(&image, &folder.name));
        Self::run(folder, command.args(arguments).current_dir(repository()), container)
    }

    /// Any server, with its output in the folder's log.
    pub fn run(folder: &Folder, command: &mut Command, container: Option<String>) -> Self {
        let log = File::create(folder.file(LOG)).expect("creating the log");
        command.stdin(Stdio::null()).stdout(log.try_clone().expect("sharing the log")).stderr(log);
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let stop = match &container {
            Some(name) => format!("docker rm --force {name}"),
            None => format!("kill -KILL {}", child.id()),
        };
        let watchdog = Command::new("sh")
            .args(["-c", &format!("trap '' HUP INT TERM; read -r _; {stop}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("starting Envoy's watchdog");
        Self { child, watchdog, container }
    }

    pub fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    pub fn pid(&self) -> u32 {
        let Some(name) = &self.container else {
            return self.child.id();
        };
        let pid = output_of(Command::new("docker").args(["inspect", "-f", "{{.State.Pid}}", name]));
        pid.parse().expect("a process id")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.has_exited() {
            // Its process id is free again, and may be somebody else's.
            let _ = self.watchdog.kill();
        }
        // Waiting closes the watchdog's input.
        let _ = self.watchdog.wait();
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn docker_run(image: &str, name: &str) -> Command {
    let checkout = repository().display().to_string();
    let mut command = Command::new("docker");
    command.args(["run", "--rm", "--network=host", "--entrypoint=envoy", "--name", name]);
    command.args(["--volume", &format!("{checkout}:{checkout}"), "--workdir", &checkout, image]);
    command
}

fn binary() -> &'static str {
    static BINARY: OnceLock<String> = OnceLock::new();
    let script = repository().join("scripts/fetch_envoy.py");
    BINARY.get_or_init(|| output_of(Command::new("python3").arg(script)))
}

pub(crate) fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
