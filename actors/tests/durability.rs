//! Crashes the disk, and fails it, at each write, sync and rename of a run in turn.

use std::fs;
use std::path::Path;

use super::rig::{Rig, Shown};
use super::volatile::{Fate, Image, LOSSES, Loss, Volatile};
use crate::actors::Mode;
use crate::plan::LookupPolicy;

/// Under `keep`, a state that a crash has damaged is refused, and so cannot hide behind a rebuild.
const KEYS: &str = "fields = ['n int']
emit = ['row_number()', 'n']
counters = { odd = 'n % 2 = 1' }
reducers = 3
on_delete = 'keep'";

/// A run that is about to happen, and what it should do.
struct Scene {
    rig: Rig,
    start: Image,
    before: Option<Shown>,
    after: Option<Shown>,
}

impl Scene {
    fn first_run() -> Self {
        let rig = Rig::new(KEYS);
        rig.append("a", "3\n1\nbad\n");
        rig.append("b", "2");
        Self::of(rig, "1\t1\n2\t2\n3\t3\n")
    }

    /// Compacts, commits a rename and a deletion, then an append and an edit, and links a part.
    fn update() -> Self {
        let rig = Rig::new(KEYS);
        rig.append("gone", "1\n2\n3\n4\n");
        rig.append("grown", "5\nbad\n");
        rig.append("old", "6\n");
        rig.append("edited", &"100\n".repeat(20));
        rig.once().unwrap();
        fs::write(rig.input.join("edited"), "70\n").unwrap();
        rig.once().unwrap();

        fs::remove_file(rig.input.join("gone")).unwrap();
        fs::rename(rig.input.join("old"), rig.input.join("renamed")).unwrap();
        fs::write(rig.input.join("edited"), "7\n").unwrap();
        rig.append("grown", "8\nworse\n");
        Self::of(rig, &(1..=8).map(|n| format!("{n}\t{n}\n")).collect::<String>())
    }

    /// Carries an edit through a job, and then through the stages of a query, which keeps a feed.
    fn chain() -> Self {
        let sums = "[jobs.sums]\ninput = 'in'\noutput = 'disk/sums'\nfields = ['k', 'n int']\non_delete = 'keep'\n\
                    key = ['k']\nreduce = 'aggregate'\nemit = ['k', 'sum(n) AS total']";
        let query =
            "sql = 'SELECT count(*) AS n, total FROM sums GROUP BY total ORDER BY n, total'\nchanges = 9";
        let mut rig = Rig::behind(sums, query);
        rig.append("a", "x 1\ny 1\nz 5\n");
        rig.once().unwrap();
        rig.append("a", "y 4\n");
        rig.follows_from = Some(1);
        assert!(rig.job.program.stages().len() > 1);

        let scene = Self::of(rig, "1\t1\n2\t5\n");
        let net = [((1, 1), 1), ((1, 5), -1), ((2, 1), -1), ((2, 5), 1)];
        let net = net.map(|((n, total), diff)| (format!(r#"{{"n":{n},"total":{total}}}"#), diff));
        assert_eq!(scene.after.clone().unwrap().feed.unwrap().net, Ok(net.into()));
        scene
    }

    /// Changes a table that another's rows were looked up in, by way of a stage.
    fn lookup() -> Self {
        let tables = "[tables.large]\ninput = 'in/large*'\nfields = ['k', 'n int']\n\
                      [tables.small]\ninput = 'in/small'\nfields = ['k', 'n int']";
        let small = "SELECT k, max(n) AS top FROM (SELECT DISTINCT k, n FROM small) GROUP BY k";
        let query = format!("sql = 'SELECT top, sum(n) FROM large JOIN ({small}) USING (k) GROUP BY 1'");
        let mut rig = Rig::behind(tables, &query);
        rig.settings.lookups = LookupPolicy::Always;
        rig.append("large1", "x 1\ny 2\nz 4\n");
        rig.append("large2", "x 8\ny 16\n");
        rig.append("small", "x 5\n");
        rig.once().unwrap();
        rig.append("small", "y 6\n");
        Self::of(rig, "5\t9\n6\t18\n")
    }

    /// Opens a kept job or table of an earlier release, of whose input one file is gone and one has grown.
    fn upgrade(archive: &str, job: &str) -> Self {
        let mut rig = Rig::stored(archive, job);
        rig.follows_from = (rig.job.output.changes > 0).then_some(1);
        rig.append("growing.csv", "0,3,2015-01-02\n");
        let scene = Self::run(rig);
        let [before, after] = [&scene.before, &scene.after].map(|shown| shown.clone().unwrap());
        assert!(after.rows.contains('梨') && after.rows != before.rows, "{after:?}");
        assert!(after.feed.is_none_or(|feed| feed.net.is_ok_and(|net| !net.is_empty())));
        scene
    }

    fn of(rig: Rig, rows: &str) -> Self {
        let scene = Self::run(rig);
        assert_eq!(scene.after.as_ref().unwrap().rows, rows);
        scene
    }

    fn run(rig: Rig) -> Self {
        let disk = Volatile::new(&rig.disk, Fate::Calm);
        let (start, before) = (disk.image(Loss::Nothing), rig.shown());
        rig.once().unwrap();
        Self { after: rig.shown(), rig, start, before }
    }

    fn begin(&self, image: &Image, fate: Fate) -> Volatile {
        image.restore(&self.rig.disk);
        Volatile::new(&self.rig.disk, fate)
    }

    fn check_shown(&self, allowed: &[&Option<Shown>]) -> Result<(), String> {
        let shown = self.rig.shown();
        allowed.contains(&&shown).then_some(()).ok_or(format!("the output is {shown:?}"))
    }

    fn recover(&self, image: &Image) -> Result<(), String> {
        let _disk = self.begin(image, Fate::Calm);
        self.check_shown(&[&self.before, &self.after])?;
        let engine = self.rig.start(Mode::Once).map_err(|error| error.to_string())?;
        engine.sync()?;
        self.rig.check_tidy(engine.stop())?;
        self.check_shown(&[&self.after])
    }

    /// Once a run has succeeded, neither its output nor its state may need the input again.
    fn check_durable(&self, image: &Image) -> Result<(), String> {
        let _disk = self.begin(image, Fate::Calm);
        self.check_shown(&[&self.after])?;
        if self.rig.settings.lookups == LookupPolicy::Always {
            // Such a job keeps no rows.
            return self.rig.once().and_then(|()| self.check_shown(&[&self.after]));
        }
        let (input, aside) = (&self.rig.input, self.rig.input.with_file_name("aside"));
        fs::remove_dir_all(&self.rig.job.output.dir).unwrap();
        fs::rename(input, &aside).and_then(|()| fs::create_dir(input)).unwrap();
        let published = self.rig.once();
        fs::rename(&aside, input).unwrap();
        published.and_then(|()| self.check_shown(&[&self.after]))
    }

    /// Returns how many different images it has recovered from.
    fn crash_at_each_step(
        &self,
        losses: &'static [Loss],
        ignored: fn(&Path) -> bool,
    ) -> Result<usize, String> {
        let disk = self.begin(&self.start, Fate::CrashAtEach(losses));
        disk.ignore_syncs(ignored);
        let engine = self.rig.start(Mode::Once).unwrap();
        engine.sync().unwrap();
        let acknowledged = disk.image(Loss::DataAndNames);
        drop(engine);
        let crashes = disk.crashes();
        drop(disk);

        self.check_durable(&acknowledged).map_err(|fault| format!("after success: {fault}"))?;
        for (moment, image) in &crashes {
            self.recover(image).map_err(|fault| format!("{moment}: {fault}"))?;
        }
        Ok(crashes.len())
    }

    fn fail_at_each_step(&self, fate: fn(usize) -> Fate, cause: &str) {
        let mut failures = 0;
        for step in 0.. {
            let disk = self.begin(&self.start, fate(step));
            let engine = self.rig.start(Mode::Once).map_err(|error| error.to_string());
            if let Err(error) = engine.as_ref().map_err(String::clone).and_then(|engine| engine.sync()) {
                assert!(error.contains(cause) && !error.contains("damaged"), "step {step}: {error}");
                failures += 1;
            }
            if disk.turn(Fate::Calm) <= step {
                break;
            }
            let resume = || {
                self.check_shown(&[&self.before, &self.after])?;
                let engine = engine.unwrap_or_else(|_| self.rig.start(Mode::Once).unwrap());
                engine.sync()?;
                let acknowledged = disk.image(Loss::DataAndNames);
                drop((engine, disk));
                self.check_durable(&acknowledged)
            };
            assert_eq!(resume(), Ok(()), "step {step}");
        }
        assert!(failures > 30, "only {failures} steps mattered");
    }
}

#[test]
fn a_first_run_outlasts_a_crash_at_each_step() {
    assert!(Scene::first_run().crash_at_each_step(&LOSSES, |_| false).unwrap() > 50);
}

#[test]
fn an_update_outlasts_a_crash_at_each_step() {
    assert!(Scene::update().crash_at_each_step(&LOSSES, |_| false).unwrap() > 50);
}

#[test]
fn a_first_run_resumes_after_an_error_at_each_step() {
    Scene::first_run().fail_at_each_step(Fate::FailAt, "Input/output error");
}

#[test]
fn an_update_resumes_after_an_error_at_each_step() {
    Scene::update().fail_at_each_step(Fate::FailAt, "Input/output error");
}

#[test]
fn an_update_resumes_after_the_disk_has_filled_at_each_step() {
    Scene::update().fail_at_each_step(Fate::FullFrom, "No space left");
}

#[test]
fn a_chain_its_stages_and_its_feed_outlast_a_crash_at_each_step() {
    assert!(Scene::chain().crash_at_each_step(&[Loss::Nothing, Loss::DataAndNames], |_| false).unwrap() > 50);
}

#[test]
fn a_chain_its_stages_and_its_feed_resume_after_an_error_at_each_step() {
    Scene::chain().fail_at_each_step(Fate::FailAt, "Input/output error");
}

#[test]
fn a_change_to_what_was_looked_up_is_taken_in_whatever_stops_any_step() {
    let scene = Scene::lookup();
    assert!(scene.crash_at_each_step(&[Loss::Nothing, Loss::DataAndNames], |_| false).unwrap() > 50);
    scene.fail_at_each_step(Fate::FailAt, "Input/output error");
}

fn upgrade_is_safe(archive: &str, job: &str) {
    let scene = Scene::upgrade(archive, job);
    assert!(scene.crash_at_each_step(&[Loss::Nothing, Loss::DataAndNames], |_| false).unwrap() > 30);
    scene.fail_at_each_step(Fate::FailAt, "Input/output error");
}

#[test]
fn a_keyed_job_of_format_1_is_converted_whatever_stops_any_step() {
    upgrade_is_safe("format-1.tar.gz", "totals");
}

#[test]
fn a_keyed_job_of_format_2_is_converted_whatever_stops_any_step() {
    upgrade_is_safe("format-2-kept.tar.gz", "keyed");
}

#[test]
fn a_query_and_its_feed_of_format_2_are_converted_whatever_stops_any_step() {
    upgrade_is_safe("format-2-kept.tar.gz", "grouped");
}

#[test]
fn a_table_of_format_2_is_converted_whatever_stops_any_step() {
    upgrade_is_safe("format-2.tar.gz", "totals");
}

#[test]
fn leaving_out_any_one_kind_of_sync_is_noticed() {
    let syncs: [fn(&Path) -> bool; 9] = [
        |path| path.extension().is_some_and(|it| it == "run"),
        |path| path.ends_with("runs"),
        |path| path.ends_with("catalog.redb"),
        |path| path.ends_with("jobs/job"),
        |path| path.ends_with("state"),
        |path| path.ends_with("part-r-00000"),
        |path| path.ends_with("_COUNTERS"),
        |path| path.ends_with(".out.mrstream/0"),
        |path| path.ends_with("outputs"),
    ];
    let scene = Scene::first_run();
    for (place, ignored) in syncs.into_iter().enumerate() {
        assert!(scene.crash_at_each_step(&[Loss::DataAndNames], ignored).is_err(), "sync {place}");
    }
}
