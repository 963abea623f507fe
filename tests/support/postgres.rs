//! A real PostgreSQL server of the test's own. `initdb`, `pg_dump`, `postgres` and `psql` must be on the `PATH`.

use std::{fs, os::unix::fs::chown, path::PathBuf, process::Stdio};

use rustix::process::{Signal, geteuid};
use tokio::process::Command;

use super::{
    free_port,
    program::{Process, finish},
};

const PASSWORD: &str = "pg-password-0123";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub(crate) struct Database {
    pub(crate) url: String,
    server: Option<Process>,
    folder: tempfile::TempDir,
    port: u16,
}

impl Database {
    pub(crate) async fn start() -> Self {
        let port = free_port();
        let url = format!("postgres://vicky:{PASSWORD}@localhost:{port}/postgres");
        let mut database = Self { url, server: None, folder: tempfile::tempdir().unwrap(), port };
        let certified = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        database.save("password", PASSWORD);
        database.save("server.crt", &certified.cert.pem());
        database.save("server.key", &certified.signing_key.serialize_pem());
        let arguments =
            "-D data -U vicky --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync";
        let made = finish(database.command("initdb").args(arguments.split(' '))).await;
        assert_eq!(made.code, 0, "{made:?}");
        database.resume().await;
        database
    }

    pub(crate) fn id(&self) -> u32 {
        self.server.as_ref().unwrap().id()
    }

    pub(crate) fn certificate(&self) -> PathBuf {
        self.folder.path().join("server.crt")
    }

    fn save(&self, file: &str, text: &str) {
        let path = self.folder.path().join(file);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        for path in [&path, self.folder.path()].into_iter().filter(|_| geteuid().is_root()) {
            chown(path, Some(NOBODY), None).unwrap();
        }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// With no checkpoint, as in a crash.
    pub(crate) async fn stop(&mut self) {
        let mut server = self.server.take().unwrap();
        server.signal(Signal::QUIT);
        server.end().await;
    }

    pub(crate) async fn resume(&mut self) {
        let arguments = format!(
            "-D data -h 127.0.0.1 -p {} -F --unix_socket_directories= --shared_buffers=32MB --ssl=on \
             --ssl_cert_file=../server.crt --ssl_key_file=../server.key --shared_preload_libraries=pg_stat_statements",
            self.port
        );
        let server = Process::start(self.command("postgres").args(arguments.split(' ')));
        self.server.insert(server).log.has("ready to accept connections").await;
    }

    /// Loads what `pg_dump --schema vicky` has written.
    pub(crate) async fn restore(&self, dump: &str) {
        self.save("dump.sql", dump);
        self.sql("CREATE EXTENSION vector").await;
        let arguments = [&self.url, "-q", "-v", "ON_ERROR_STOP=1", "-f", "dump.sql"];
        let done = finish(self.command("psql").args(arguments)).await;
        assert_eq!(done.code, 0, "{done:?}");
    }

    /// A backup, as the manual says to make one.
    pub(crate) async fn dump(&self) -> String {
        let done = finish(self.command("pg_dump").args([&self.url, "--schema", "vicky"])).await;
        assert_eq!(done.code, 0, "{done:?}");
        done.out
    }

    /// Gives the rows, with `|` between columns.
    pub(crate) async fn sql(&self, sql: &str) -> String {
        let done = finish(self.command("psql").args([&self.url, "-qAtc", sql])).await;
        assert_eq!(done.code, 0, "{done:?}");
        done.out.trim().to_owned()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.server.iter().for_each(|it| it.signal(Signal::QUIT));
    }
}
