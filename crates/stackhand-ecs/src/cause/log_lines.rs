//! Why a container exits, where only its log says so.

use super::Cause;
use super::Effect::Noted;

pub(super) static LOG_CAUSES: &[Cause] = &[
    Cause {
        label: "wrong binary",
        headline: "The program is not for this platform",
        effect: Noted,
        when: &[&["exec format error", "cannot execute binary file"]],
        next_step: "Build the image for the task's architecture, as with --platform linux/amd64, or set RuntimePlatform to match. A script needs a #! line.",
    },
    Cause {
        label: "no interpreter",
        headline: "The entry point's interpreter is missing",
        effect: Noted,
        when: &[&[
            "exec no such file",
            "process caused: no such file",
            "process caused \"no such file",
            "bad interpreter",
        ]],
        next_step: "Give the entry script Unix line endings, and check that the image has its interpreter or C library.",
    },
    Cause {
        label: "not executable",
        headline: "The entry point may not be run",
        effect: Noted,
        when: &[&[
            "exec permission denied",
            "exec: permission denied",
            "process caused: permission denied",
            "process caused \"permission denied",
        ]],
        next_step: "Make the entry point executable for the container's user.",
    },
    Cause {
        label: "no such command",
        headline: "A command is missing",
        effect: Noted,
        when: &[&["command not found", "executable file not found"]],
        next_step: "Install that command in the image, or correct EntryPoint and Command.",
    },
    Cause {
        label: "unknown upstream",
        headline: "The proxy cannot resolve its upstream",
        effect: Noted,
        when: &[&["host not found in upstream"]],
        next_step: "Reach a container of the same awsvpc task at 127.0.0.1, and deploy any other upstream first.",
    },
    Cause {
        label: "privileged port",
        headline: "The user may not listen on that port",
        effect: Noted,
        when: &[&["bind()", "bind:", "listen eacces"], &["permission denied"]],
        next_step: "Listen on a port above 1023, since the container does not run as root.",
    },
    Cause {
        label: "port taken",
        headline: "The port is taken",
        effect: Noted,
        when: &[&["address already in use"]],
        next_step: "Give each container of the task a port of its own.",
    },
    Cause {
        label: "read-only",
        headline: "The file system is read-only",
        effect: Noted,
        when: &[&["read-only file system"]],
        next_step: "Mount a volume at that path, or turn ReadonlyRootFilesystem off.",
    },
    Cause {
        label: "heap full",
        headline: "The runtime's heap is full",
        effect: Noted,
        when: &[&["heap out of memory", "java heap space"]],
        next_step: "Raise the runtime's heap limit, and Memory with it.",
    },
    Cause {
        label: "no credentials",
        headline: "The program has no AWS credentials",
        effect: Noted,
        when: &[&["unable to locate credentials", "could not load credentials from any providers"]],
        next_step: "Give the task definition a TaskRoleArn.",
    },
];
