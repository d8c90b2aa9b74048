//! Why a container exits, where only its log says so.

/// A log line never changes a verdict. It only gives a better next step.
pub(super) struct LogCause {
    /// As [`Cause::when`](super::Cause::when).
    pub(super) when: &'static [&'static [&'static str]],
    pub(super) advice: &'static str,
}

pub(super) static LOG_CAUSES: &[LogCause] = &[
    LogCause {
        when: &[&["exec format error", "cannot execute binary file"]],
        advice: "The program is not for this platform. Build the image for the task's architecture, as with --platform linux/amd64, or set RuntimePlatform to match. A script needs a #! line.",
    },
    LogCause {
        when: &[&[
            "exec no such file",
            "process caused: no such file",
            "process caused \"no such file",
            "bad interpreter",
        ]],
        advice: "The entry point's interpreter is missing. Give the entry script Unix line endings, and check that the image has its interpreter or C library.",
    },
    LogCause {
        when: &[&[
            "exec permission denied",
            "exec: permission denied",
            "process caused: permission denied",
            "process caused \"permission denied",
        ]],
        advice: "The entry point may not be run. Make the entry point executable for the container's user.",
    },
    LogCause {
        when: &[&["command not found", "executable file not found"]],
        advice: "A command is missing. Install that command in the image, or correct EntryPoint and Command.",
    },
    LogCause {
        when: &[&["host not found in upstream"]],
        advice: "The proxy cannot resolve its upstream. Reach a container of the same awsvpc task at 127.0.0.1, and deploy any other upstream first.",
    },
    LogCause {
        when: &[&["bind()", "bind:", "listen eacces"], &["permission denied"]],
        advice: "The user may not listen on that port. Listen on a port above 1023, since the container does not run as root.",
    },
    LogCause {
        when: &[&["address already in use"]],
        advice: "The port is taken. Give each container of the task a port of its own.",
    },
    LogCause {
        when: &[&["read-only file system"]],
        advice: "The file system is read-only. Mount a volume at that path, or turn ReadonlyRootFilesystem off.",
    },
    LogCause {
        when: &[&["heap out of memory", "java heap space"]],
        advice: "The runtime's heap is full. Raise the runtime's heap limit, and Memory with it.",
    },
    LogCause {
        when: &[&["unable to locate credentials", "could not load credentials from any providers"]],
        advice: "The program has no AWS credentials. Give the task definition a TaskRoleArn.",
    },
];
