//! The deploy tool's process, and the signals that are meant for it.

use std::ffi::OsString;
use std::io::{IsTerminal, stdin};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use tokio::time::{Instant, sleep};

pub(super) const TICK: Duration = Duration::from_millis(250);
/// GitHub kills a cancelled job's step after 7.5 s, and the verdict must be out by then.
const GRACE: Duration = Duration::from_secs(5);

/// By its number, since Windows has no such name.
const SIGKILL: i32 = 9;

pub(super) struct Tool {
    child: Child,
    /// On a terminal the tool shares our process group, so that it can prompt. Elsewhere it has its
    /// own, so that a signal reaches all that it has started.
    is_on_terminal: bool,
    signal: Arc<AtomicUsize>,
}

impl Tool {
    pub(super) fn start(words: &[OsString]) -> Result<Self, String> {
        let [program, arguments @ ..] = words else {
            return Err("name the deploy command after --".into());
        };
        let (signal, is_on_terminal) = (Arc::new(AtomicUsize::new(0)), stdin().is_terminal());
        for number in [
            SIGINT,
            SIGTERM,
            #[cfg(unix)]
            signal_hook::consts::SIGHUP,
        ] {
            signal_hook::flag::register_usize(number, signal.clone(), number as usize)
                .map_err(|error| error.to_string())?;
        }
        let mut command = Command::new(program);
        #[cfg(unix)]
        if !is_on_terminal {
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
        }
        let child = command
            .args(arguments)
            .spawn()
            .map_err(|error| format!("cannot run {}: {error}", program.display()))?;
        Ok(Self { child, is_on_terminal, signal })
    }

    /// The signal that has interrupted us.
    pub(super) fn interruption(&self) -> Option<i32> {
        Some(self.signal.load(Ordering::Relaxed) as i32).filter(|signal| *signal != 0)
    }

    /// Its exit status as a shell gives it, once it has ended.
    pub(super) fn status(&mut self) -> Option<u8> {
        self.child.try_wait().ok().flatten().map(shell_status)
    }

    /// Passes on our interruption, or else asks it to end. It is killed if it does not.
    pub(super) async fn end(&mut self) {
        let signal = self.interruption().unwrap_or(SIGTERM);
        // A terminal has sent its Ctrl-C to both of us.
        if self.status().is_none() && !(self.is_on_terminal && signal == SIGINT) {
            self.send(signal);
        }
        let until = Instant::now() + GRACE;
        while self.status().is_none() && Instant::now() < until {
            sleep(TICK).await;
        }
        if self.status().is_none() {
            self.send(SIGKILL);
            self.child.wait().ok();
        }
    }

    #[cfg(unix)]
    fn send(&mut self, signal: i32) {
        use rustix::process::{Pid, Signal, kill_process, kill_process_group};
        let kill = if self.is_on_terminal { kill_process } else { kill_process_group };
        kill(Pid::from_child(&self.child), Signal::from_named_raw(signal).unwrap_or(Signal::TERM))
            .ok();
    }

    #[cfg(not(unix))]
    fn send(&mut self, _: i32) {
        self.child.kill().ok();
    }
}

fn shell_status(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 | signal as u8;
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}
