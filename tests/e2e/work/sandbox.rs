//! Each wall of the sandbox, against files and a server that the test has made.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::prelude::*;

/// Whether any process has this among its arguments.
pub(crate) fn is_running(argument: &str) -> bool {
    let commands = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|it| fs::read_to_string(it.ok()?.path().join("cmdline")).ok());
    commands.into_iter().any(|it| it.split('\0').any(|it| it == argument))
}

/// A time for `sleep` that no other process has.
pub(crate) fn long_time() -> String {
    format!("600.{}", fastrand::u32(..))
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_command_has_no_network_and_no_secrets_as_an_unconfined_one_has() {
    let (desk, web, outside) =
        (Desk::new(json!({})).await, Web::start().await, tempfile::tempdir().unwrap());
    fs::write(outside.path().join("secret"), "classified").unwrap();
    let (outside, port) = (outside.path().display(), web.host.replace(':', "/"));
    let probes = [
        format!("echo > /dev/tcp/{port}"),
        format!("cat {outside}/secret"),
        format!("echo x > {outside}/new"),
        "grep sk-test config/config.json".to_owned(),
        format!("grep sk-test {}", desk.path("config/config.json").display()),
        "test -e config/data/vicky.db".to_owned(),
        "touch config/x".to_owned(),
        "grep -qs PLANTED /proc/[0-9]*/environ".to_owned(),
    ];
    let script = String::from_iter(
        probes.iter().map(|it| format!("({it}) >/dev/null 2>&1 && printf y || printf n;")),
    );
    for (backend, wanted) in [("bubblewrap", "nnnnnnnn"), ("none", "yyyyyyyy")] {
        desk.home
            .save("config.local.json", json!({ "sandbox": { "backend": backend } }).to_string());
        let call = format!("/tool run_command {}", json!({ "command": script }));
        let done = finish(
            desk.home
                .command(&["--config", "config", "ask", "--workspace", ".", &call])
                .env("PLANTED", "1"),
        )
        .await;
        assert_eq!(done.out, format!("{wanted}\n[exit code 0]\n"), "{done:?}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn only_the_workspace_is_writable_and_the_config_cannot_be_moved_aside() {
    let (desk, tools) = (Desk::new(json!({})).await, tempfile::tempdir().unwrap());
    fs::write(tools.path().join("tool"), "kept").unwrap();
    let sandbox =
        json!({ "readable": [tools.path(), "config", "lent"], "env": { "TOOLS": tools.path() } });
    desk.home.save("config.local.json", json!({ "sandbox": sandbox }).to_string());
    let script = "cat $TOOLS/tool; for it in $TOOLS /usr /etc /dev / . /tmp; do test -w $it && printf ' %s' $it; done; echo made > f; exit 3";
    assert_eq!(desk.runs(script).await, "kept . /tmp\n[exit code 3]");
    assert_eq!(desk.read("f"), "made\n");
    let private = tempfile::tempdir().unwrap();
    desk.runs(&format!("ln -s {} lent", private.path().display())).await;
    assert_eq!(desk.runs("test -d lent/").await, "[exit code 1]");

    let inner = desk.path("deep/er/config");
    fs::create_dir_all(&inner).unwrap();
    fs::write(inner.join("config.json"), r#"{"language": "en"}"#).unwrap();
    let call = "/tool run_command mv deep/er deep/x; mv deep x; mv deep/er/config x; rm -rf deep; umount deep/er/config; ls -A deep/er/config";
    let done = desk
        .home
        .run(&["--config", inner.to_str().unwrap(), "ask", "--workspace", ".", call])
        .await;
    assert!(
        inner.join("config.json").exists()
            && done.out.contains("busy")
            && !done.out.contains("config.json"),
        "{done:?}"
    );
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn time_memory_processes_and_output_are_limited_and_nothing_is_left_behind() {
    let (desk, time) =
        (Desk::new(json!({ "sandbox": { "memoryMb": 64, "processes": 30 } })).await, long_time());
    let hog = format!("(x=$(head -c 12000000 /dev/zero | tr '\\0' x); sleep {time}; echo $x) &");
    let cases = [
        (format!("for i in $(seq 40); do sleep {time} & done; wait"), "more than 30 processes"),
        (format!("for i in $(seq 6); do {hog} done; wait"), "more than 64 MB of memory"),
        ("yes".to_owned(), "more than 20 MB"),
        (format!("setsid sleep {time} & echo left"), "left\n[exit code 0]"),
    ];
    for (script, ending) in cases {
        let result = desk.runs(&script).await;
        assert!(result.contains(ending) && result.len() < 21_000, "{script}: {result:.500}");
        eventually(|| format!("the end of {script}"), || !is_running(&time)).await;
    }
    let long = desk.runs("seq 100000").await;
    assert!(
        long.starts_with("1\n2\n")
            && long.contains(" bytes cut]")
            && long.ends_with("100000\n[exit code 0]")
    );
    desk.home.save("config.local.json", r#"{"sandbox": {"timeoutMs": 300}}"#);
    assert!(
        desk.runs(&format!("sleep {time}"))
            .await
            .ends_with("[it was stopped: it ran for more than 300ms]")
    );
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_stop_and_a_crash_both_end_the_whole_tree() {
    let mut world = World::start(json!({}), &[]).await;
    for is_crash in [false, true] {
        let time = long_time();
        world.model.will([calls(
            "run_command",
            json!({ "command": format!("setsid nohup sleep {time} & sleep 600") }),
        )]);
        world.owner().asks("wait");
        eventually(|| "the command".to_owned(), || is_running(&time)).await;
        match is_crash {
            true => world.restart(Signal::KILL).await,
            false => drop(world.owner().says("/stop").answer().await),
        }
        eventually(|| "its end".to_owned(), || !is_running(&time)).await;
        if !is_crash {
            world.owner().says("/ctx clear").answer().await;
        }
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_skills_program_gets_its_arguments_as_data() {
    let desk = Desk::new(json!({})).await;
    let schema = r#"{"type":"object","properties":{"env":{"type":"string"}},"required":["env"]}"#;
    desk.home.save(
        "skills/deploy/SKILL.md",
        format!("---\nentrypoint: \"./go.sh\"\nargs_schema: '{schema}'\n---\n# Deploy"),
    );
    desk.home.save(
        "skills/deploy/go.sh",
        "#!/bin/sh\nprintf %s \"$1\" > got; touch /skill/x 2>/dev/null || echo read-only",
    );
    let args = json!({ "env": "'; touch evil; $(touch evil) \"" });
    let steps = [
        ("invoke_skill", json!({ "name": "deploy" })),
        ("run_skill", json!({ "name": "deploy", "args": { "env": 1 } })),
        ("run_skill", json!({ "name": "deploy", "args": args })),
    ];
    let results = desk.turn(&steps).await;
    assert!(results[0].contains(schema) && results[1].contains("`args/env`: "), "{results:?}");
    assert_eq!(
        (results[2].as_str(), desk.read("got")),
        ("read-only\n[exit code 0]", args.to_string())
    );
    assert!(!desk.path("evil").exists());
}

#[tokio::test]
async fn with_no_sandbox_nothing_runs_and_docker_is_told_of_each_wall() {
    let desk = Desk::new(json!({})).await;
    let path = desk.path("bin");
    let runs = async || {
        finish(
            desk.home
                .command(&[
                    "--config",
                    "config",
                    "ask",
                    "--workspace",
                    ".",
                    "/tool run_command touch ran",
                ])
                .env("PATH", &path),
        )
        .await
    };
    assert!(runs().await.out.contains("apt install bubblewrap"));

    desk.save("bin/docker", "#!/bin/sh\necho \"$@\"")
        .home
        .save("config.local.json", r#"{"sandbox": {"backend": "docker"}}"#);
    fs::set_permissions(path.join("docker"), fs::Permissions::from_mode(0o755)).unwrap();
    let line = runs().await.out;
    for wall in [
        "--network none",
        "--read-only",
        "--cap-drop ALL",
        "--pids-limit 256",
        "--memory 2147483648",
        "type=tmpfs,\"target=/workspace/config\"",
    ] {
        assert!(line.contains(wall), "{line}");
    }
    assert!(!desk.path("ran").exists());
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_files_that_a_command_writes_are_limited_wherever_they_are() {
    let desk = Desk::new(json!({ "sandbox": { "diskMb": 8, "memoryMb": 64 } })).await;
    let files = "it wrote more than 8 MB of files (sandbox.diskMb)]";
    // Far more than the limit, because what other tests delete meanwhile hides as much.
    let many =
        |place: &str| format!("for i in $(seq 25); do head -c 4M /dev/zero > {place}$i; done");
    let in_memory = "import os, time\nfor _ in range(12): os.write(os.memfd_create('a'), bytes(8 << 20))\ntime.sleep(600)";
    let cases = [
        ("head -c 100M /dev/zero > big".to_owned(), files),
        ("truncate -s 1G sparse".to_owned(), files),
        (
            "touch empty; fallocate -n -l 100M empty; du -k empty".to_owned(),
            "\n0\tempty\n[exit code 0]",
        ),
        (many("part"), files),
        (many("/tmp/part") + "; sleep 600", files),
        (many("/dev/shm/part") + "; sleep 600", files),
        ("mkdir many; cd many; seq 25000 | xargs touch".to_owned(), files),
        (
            "for _ in $(seq 25); do exec {i}>a; rm a; head -c 4M /dev/zero >&$i; done; sleep 600"
                .to_owned(),
            files,
        ),
        (format!("python3 -c \"{in_memory}\""), "more than 64 MB of memory (sandbox.memoryMb)]"),
        (
            "ipcmk -M 100M 2>/dev/null || echo refused; ipcmk -M 56 >/dev/null".to_owned(),
            "refused\n[exit code 0]",
        ),
        (
            "unshare -Um sleep 600".to_owned(),
            "it made a mount namespace, whose files no limit could count]",
        ),
        // What is there already does not count, and neither does what has been removed again.
        (
            "for i in 1 2 3 4 5; do head -c 4M /dev/zero > one; sleep 0.1; rm one; sleep 0.1; done"
                .to_owned(),
            "[exit code 0]",
        ),
    ];
    for (script, ending) in cases {
        let result = desk.runs(&script).await;
        assert!(result.ends_with(ending), "{script}: {result}");
    }
    assert_eq!(fs::metadata(desk.path("big")).unwrap().len(), 9 << 20);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_command_that_fails_keeps_the_next_approved_one_from_running() {
    let file = "data/workspace/group-300/a.txt";
    let world = World::start(json!({}), &[(file, "the only copy")]).await;
    world.member().says("With my words in the context, a command needs approval.");
    let step = calls("run_command", json!({ "command": "cp a.txt missing/a.txt" }))
        .and_calls("run_command", json!({ "command": "rm a.txt" }));
    world.model.will([step, says("waiting"), says("done")]);
    let request = world.admin().asks("move it").hears_about("/approve").await;
    world.admin().hears("waiting").await.approves(&request).hears("done").await;
    assert!(world.model.saw("tool").iter().any(|result| result.contains("[exit code 1]")));
    assert!(world.home.path(file).exists());
}
