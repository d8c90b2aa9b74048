//! The deploy tool's process, and the signals that are meant for it.

use std::ffi::OsString;
use std::io::{IsTerminal, stdin};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System};
use tokio::time::{Instant, sleep};

pub(super) const TICK: Duration = Duration::from_millis(250);
/// GitHub kills a cancelled job's step after 7.5 s, and the verdict must be out by then.
const GRACE: Duration = Duration::from_secs(5);

/// It stays in our process group, so that it can prompt on a terminal.
pub(super) struct Tool {
    child: Child,
    signal: Arc<AtomicUsize>,
}

impl Tool {
    pub(super) fn start(words: &[OsString]) -> Result<Self, String> {
        let [program, arguments @ ..] = words else {
            return Err("name the deploy command after --".into());
        };
        let signal = Arc::new(AtomicUsize::new(0));
        for number in [
            SIGINT,
            SIGTERM,
            #[cfg(unix)]
            signal_hook::consts::SIGHUP,
        ] {
            signal_hook::flag::register_usize(number, signal.clone(), number as usize)
                .map_err(|error| error.to_string())?;
        }
        let child = Command::new(program).args(arguments).spawn();
        let child = child.map_err(|error| format!("cannot run {}: {error}", program.display()))?;
        Ok(Self { child, signal })
    }

    /// The signal that has interrupted us.
    pub(super) fn interruption(&self) -> Option<i32> {
        Some(self.signal.load(Ordering::Relaxed) as i32).filter(|signal| *signal != 0)
    }

    /// Its exit status as a shell gives it, once it has ended.
    pub(super) fn status(&mut self) -> Option<u8> {
        self.child.try_wait().ok().flatten().map(shell_status)
    }

    /// Passes on our interruption to it and to all that it has started, or else asks them to end.
    /// Those that do not are killed.
    pub(super) async fn end(&mut self) {
        if self.status().is_some() {
            return;
        }
        let signal = match self.interruption() {
            // A terminal has sent its Ctrl-C to all of us.
            Some(SIGINT) if stdin().is_terminal() => None,
            Some(SIGINT) => Some(Signal::Interrupt),
            Some(SIGTERM) | None => Some(Signal::Term),
            Some(_) => Some(Signal::Hangup),
        };
        if let Ok(mut system) = System::new() {
            let mut family = vec![Pid::from_u32(self.child.id())];
            for process in living(&mut system, &mut family) {
                signal.and_then(|signal| process.kill_with(signal));
            }
            let until = Instant::now() + GRACE;
            while !living(&mut system, &mut family).is_empty() && Instant::now() < until {
                sleep(TICK).await;
            }
            living(&mut system, &mut family).iter().for_each(|process| _ = process.kill());
        }
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// Adds their descendants to `family`, and gives those that still run. A member stays one when its
/// parent ends.
fn living<'a>(system: &'a mut System, family: &mut Vec<Pid>) -> Vec<&'a Process> {
    let wanted = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    while let Some(child) = system.processes().values().find(|it| {
        !family.contains(&it.pid()) && it.parent().is_some_and(|parent| family.contains(&parent))
    }) {
        family.push(child.pid());
    }
    let members = family.iter().filter_map(|pid| system.process(*pid));
    members.filter(|it| it.status() != ProcessStatus::Zombie).collect()
}

fn shell_status(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 | signal as u8;
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}
