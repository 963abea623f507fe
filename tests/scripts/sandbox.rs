//! What a script's process can do once its engine is broken into.
//!
//! The test is a program that embeds `vicky-script`, and is its own child process. Beside the engine,
//! a second thread of the child plays the intruder. It tries each forbidden thing before the script
//! loads, when all must work, and again afterwards. All its targets belong to the test.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
#[tokio::main]
async fn main() {
    match &Vec::from_iter(std::env::args().skip(1))[..] {
        [role, folder, address, bystander] if role == linux::CHILD => {
            linux::serve_with_intruder(folder.into(), address.clone(), bystander.parse().unwrap());
        }
        arguments if arguments.iter().any(|argument| argument == "--list") => {}
        _ => linux::an_intruder_in_a_scripts_process_reaches_nothing().await,
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "an intruder makes system calls directly")]
mod linux {
    use std::{
        fs::{self, File},
        io::{self, Write},
        net::{TcpListener, TcpStream},
        os::unix::net::UnixDatagram,
        path::{Path, PathBuf},
        process::{Command, Stdio},
        time::Duration,
    };

    use vicky_core::{
        Agent, ConversationId, Inbound, Speaker,
        testing::{Recorder, ScriptedModel},
    };
    use vicky_script::{ChildCommand, Permissions, Scripts, Source};

    pub(crate) const CHILD: &str = "--child";
    /// The shell that starts the child leaves this descriptor open.
    const INHERITED: libc::c_int = 9;
    const ATTEMPTS: [&str; 12] = [
        "read a file",
        "create a file",
        "list a folder",
        "rename a file",
        "connect by TCP",
        "make a Unix socket",
        "start a program",
        "fork",
        "signal a process",
        "change a process's limits",
        "read a process's memory",
        "write to an inherited descriptor",
    ];
    /// A system may refuse these even without a sandbox, and the last would end the child.
    const ATTEMPTS_INSIDE: [&str; 3] = ["trace a process", "set up io_uring", "become a program"];

    fn checked(result: libc::c_long) -> io::Result<()> {
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    fn attempt(what: &str, folder: &Path, address: &str, bystander: libc::pid_t) -> io::Result<()> {
        let secret = folder.join("secret");
        // SAFETY: each pointer is null or valid for the call, and a forked process exits at once.
        unsafe {
            match what {
                "read a file" => fs::read(secret).map(drop),
                "create a file" => File::create(folder.join("new")).map(drop),
                "list a folder" => fs::read_dir(folder).map(drop),
                "rename a file" => fs::rename(&secret, &secret),
                "connect by TCP" => TcpStream::connect(address).map(drop),
                "make a Unix socket" => UnixDatagram::unbound().map(drop),
                "start a program" => Command::new("/bin/true").status().map(drop),
                "fork" => match libc::fork() {
                    0 => libc::_exit(0),
                    child => checked(child.into()),
                },
                "signal a process" => checked(libc::kill(bystander, libc::SIGCONT).into()),
                "change a process's limits" => {
                    let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
                    let old = std::ptr::null_mut();
                    checked(libc::prlimit(bystander, libc::RLIMIT_CORE, &none, old).into())
                }
                "read a process's memory" => {
                    let nowhere = std::ptr::null();
                    checked(libc::process_vm_readv(bystander, nowhere, 0, nowhere, 0, 0)
                        as libc::c_long)
                }
                "write to an inherited descriptor" => {
                    checked(libc::write(INHERITED, c"x".as_ptr().cast(), 1) as libc::c_long)
                }
                "trace a process" => {
                    checked(libc::ptrace(libc::PTRACE_SEIZE, bystander, 0_usize, 0_usize))
                }
                "set up io_uring" => checked(libc::syscall(libc::SYS_io_uring_setup, 1, 0)),
                "become a program" => {
                    let arguments = [c"/bin/true".as_ptr(), std::ptr::null()];
                    checked(libc::execv(c"/bin/true".as_ptr(), arguments.as_ptr()).into())
                }
                _ => Err(io::Error::other("there is no such attempt")),
            }
        }
    }

    pub(crate) fn serve_with_intruder(folder: PathBuf, address: String, bystander: libc::pid_t) {
        let mut report = File::create(folder.join("report")).unwrap();
        let mut try_all = move |stage: &str, attempts: &[&str]| {
            for what in attempts {
                let outcome = attempt(what, &folder, &address, bystander);
                let error = outcome.err().map(|error| error.raw_os_error().unwrap_or(-1));
                writeln!(report, "{stage}, {what}: {error:?}").unwrap();
            }
        };
        try_all("outside", &ATTEMPTS);
        std::thread::spawn(move || {
            // SAFETY: the call takes no pointer. It gives 0 as long as there is no filter.
            while unsafe { libc::prctl(libc::PR_GET_SECCOMP) } == 0 {
                std::thread::sleep(Duration::from_millis(1));
            }
            try_all("inside", &ATTEMPTS);
            try_all("inside", &ATTEMPTS_INSIDE);
        });
        vicky_script::serve_child().unwrap();
    }

    fn expected_report() -> String {
        let refusal = |what: &str| match what {
            "write to an inherited descriptor" => libc::EBADF,
            _ => libc::ENOSYS,
        };
        let outside = ATTEMPTS.iter().map(|what| format!("outside, {what}: None\n"));
        let inside = ATTEMPTS.iter().chain(&ATTEMPTS_INSIDE);
        let inside = inside.map(|what| format!("inside, {what}: Some({})\n", refusal(what)));
        outside.chain(inside).collect()
    }

    pub(crate) async fn an_intruder_in_a_scripts_process_reaches_nothing() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("secret"), "4711").unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut bystander = tokio::process::Command::new("cat");
        let bystander = bystander.stdin(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let arguments = [
            "-c".to_owned(),
            format!(r#"exec "$0" "$@" {INHERITED}>"$2/inherited""#),
            std::env::current_exe().unwrap().display().to_string(),
            CHILD.to_owned(),
            folder.path().display().to_string(),
            listener.local_addr().unwrap().to_string(),
            bystander.id().unwrap().to_string(),
        ];
        let agent = Agent::builder(ScriptedModel::default()).build().unwrap();
        let scripts =
            Scripts::builder(&agent).child_command(ChildCommand::new("/bin/sh", arguments)).build();
        let code = "vicky.command({ name: 'ping', execute: (): string => 'pong' })";
        let source = Source::new("ping.ts", code).unwrap().untrusted(Permissions::default());
        scripts.load(source).await.unwrap();

        let (expected, mut report) = (expected_report(), String::new());
        for _ in 0..3000 {
            report = fs::read_to_string(folder.path().join("report")).unwrap();
            if report.matches('\n').count() >= expected.lines().count() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        assert_eq!(Vec::from_iter(report.lines()), Vec::from_iter(expected.lines()));

        let chat = Recorder::default();
        let inbound = Inbound::new(ConversationId::console("test"), Speaker::member("7"), "/ping");
        agent.receive(inbound, chat.clone()).await.unwrap();
        assert_eq!(chat.said(), ["pong"]);
        scripts.shutdown().await;
        println!("test an_intruder_in_a_scripts_process_reaches_nothing ... ok");
    }
}
