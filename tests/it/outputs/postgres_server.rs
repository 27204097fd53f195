//! A PostgreSQL server of a test's own, on loopback.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{Signal, geteuid};

use crate::sandbox::{Process, Run, Sandbox, eventually};
use crate::skip::can_run;

/// That of the user `writer`, who owns the database `results`.
pub const PASSWORD: &str = "s3cr3t-w0rd";
/// The server refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Server {
    pub port: u16,
    /// It has `data`, and `root.crt`, which signs the server's certificate for `localhost`.
    pub home: Sandbox,
    programs: PathBuf,
    process: Option<Process>,
}

impl Server {
    /// `None` where PostgreSQL is not installed.
    pub fn new() -> Option<Self> {
        let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let programs = versions
            .map(|version| version.path().join("bin"))
            .filter(|bin| bin.join("initdb").exists())
            .max();
        can_run(programs.is_some(), "there is no server in /usr/lib/postgresql");
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server = Self { port, home: Sandbox::new(), programs: programs?, process: None };
        if geteuid().is_root() {
            std::os::unix::fs::chown(server.home.root(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let run = |program: &Path, args: &str| {
            Process::spawn(server.command(program).args(args.split(' '))).wait().succeeds()
        };
        run(&server.programs.join("initdb"), "-D data -U admin -E UTF8 --locale=C --no-sync");
        let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        for names in [
            "-keyout root.key -out root.crt -subj /CN=root",
            "-keyout other.key -out other.crt -subj /CN=other",
            "-keyout data/server.key -out data/server.crt -subj /CN=localhost -CA root.crt -CAkey root.key \
             -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
        ] {
            run(Path::new("openssl"), &format!("{certify} {names}"));
        }
        server.home.write(
            "data/pg_hba.conf",
            "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n",
        );
        // What is written must not depend on the server's ways of spelling.
        let settings = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nssl = on\nfsync = off\n\
                        shared_buffers = 16MB\ntimezone = 'Asia/Tokyo'\nintervalstyle = sql_standard\n\
                        datestyle = 'SQL, DMY'\nextra_float_digits = 0";
        server.home.append("data/postgresql.conf", format!("{settings}\nport = {port}\n"));
        server.start();
        let make =
            [&format!("CREATE USER writer PASSWORD '{PASSWORD}'"), "CREATE DATABASE results OWNER writer"];
        Process::spawn(server.psql("postgres").args(["-c", make[0], "-c", make[1]])).wait().succeeds();
        Some(server)
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(self.home.root());
        command
    }

    pub fn start(&mut self) {
        let process = Process::spawn(self.command(&self.programs.join("postgres")).args(["-D", "data"]));
        eventually(|| process.log().contains("ready to accept connections"));
        self.process = Some(process);
    }

    /// Ends all of its processes at once, so that it has to recover.
    pub fn crash(&mut self) {
        if let Some(process) = self.process.take() {
            process.signal(Signal::QUIT);
            process.wait();
        }
    }

    /// `parameters` are what follows the `?`.
    pub fn url(&self, parameters: &str) -> String {
        format!("postgres://writer:{PASSWORD}@127.0.0.1:{}/results?{parameters}", self.port)
    }

    fn psql(&self, database: &str) -> Command {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.args("-XAtq -v ON_ERROR_STOP=1 -P null=NULL -h 127.0.0.1 -U admin -p".split(' '));
        psql.args([&self.port.to_string(), database]).envs([
            ("PGTZ", "UTC"),
            ("PGDATESTYLE", "ISO"),
            ("PGCLIENTENCODING", "UTF8"),
        ]);
        psql.env("PGOPTIONS", "-c intervalstyle=postgres -c extra_float_digits=1");
        psql
    }

    pub fn try_sql(&self, sql: &str) -> Run {
        Process::spawn(self.psql("results").args(["-c", sql])).wait()
    }

    /// A line for each row, with `|` between the values.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.try_sql(sql).succeeds().stdout
    }

    /// Keeps a table from being written, until the result is dropped.
    pub fn lock(&self, table: &str) -> impl Sized + use<> {
        let (input, mut script) = std::io::pipe().unwrap();
        let session = Process::spawn(self.psql("results").stdin(Stdio::from(input)));
        writeln!(script, "BEGIN; LOCK {table} IN SHARE MODE; SELECT 'locked';").unwrap();
        eventually(|| session.printed().contains("locked"));
        (script, session)
    }

    /// Waits until a writer is held up by such a lock.
    pub fn awaits_blocked_writer(&self) {
        let blocked =
            "SELECT count(*) FROM pg_stat_activity WHERE usename = 'writer' AND wait_event = 'relation'";
        eventually(|| self.sql(blocked) == "1\n");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}
