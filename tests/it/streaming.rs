//! `mrstream streaming`: Hadoop Streaming's command line.

use std::io::Read;
use std::process::Command;

use rustix::process::Signal;

use crate::sandbox::{Daemon, Run, Sandbox, eventually};
use crate::scripts::{SUM, WORDS};

const KEY_FIELDS: &str = "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";
const COMPARATOR: &str =
    "-D mapred.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator";

/// Runs a command line that is quoted as for a shell.
#[track_caller]
fn streaming(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.run(&shlex::split(&format!("streaming {line}")).unwrap())
}

/// The parts that a job makes of one file.
#[track_caller]
fn parts(input: &str, flags: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    streaming(sandbox.write("in/a", input), &format!("-input in -output out {flags}")).succeeds();
    sandbox.parts("out")
}

#[test]
fn a_word_count_runs_and_leaves_only_its_output() {
    let sandbox = Sandbox::new();
    sandbox
        .write("map.sh", format!("#!/bin/sh\necho reporter:counter:Lab,Files,1 >&2\n{WORDS}"))
        .write("sum.sh", SUM);
    sandbox
        .write("in/a", "to be or\nnot to be")
        .write("in/b.tmp", "be\n")
        .write("in/_c", "no\n")
        .write("in/d", "");
    let flags =
        "-files map.sh,sum.sh -input in -output out -mapper map.sh -combiner 'sh sum.sh' -reducer ./sum.sh";
    streaming(&sandbox, flags).succeeds().says("Lab.Files=3").says("Map input records=3");
    assert_eq!(sandbox.read("out/part-00000"), "be\t3\nnot\t1\nor\t1\nto\t2\n");
    assert_eq!(sandbox.read("out/_SUCCESS"), "");
    assert_eq!(sandbox.list("."), ["in", "map.sh", "out", "sum.sh"]);
}

#[test]
fn lines_are_read_and_written_as_hadoop_does() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", b"\xEF\xBB\xBFb\r\n\n\xFF\0\tv\r \ta\t\na\tlast");
    streaming(&sandbox, "-input in -output out -mapper cat -reducer cat").succeeds();
    assert_eq!(
        std::fs::read(sandbox.path("out/part-00000")).unwrap(),
        b"\t\n \ta\t\na\tlast\nb\t\n\xFF\0\tv\n"
    );
}

#[test]
fn inputs_are_lists_globs_and_urls() {
    let sandbox = Sandbox::new();
    for name in ["a.txt", "b.txt", "c.log", "d/x", "e/y", "f/z", "g", "unused"] {
        sandbox.write(name, name);
    }
    let url = format!("file://{}", sandbox.path("g").display());
    streaming(&sandbox, &format!("-input '*.txt,{{d,e}}' --input f {url} -output new/out -mapper cat"))
        .succeeds();
    assert_eq!(sandbox.output("new/out"), "a.txt\t\nb.txt\t\nd/x\t\ne/y\t\nf/z\t\ng\t\n");
}

#[test]
fn without_reducers_each_file_gives_a_part_in_the_mappers_order() {
    let sandbox = Sandbox::new();
    let numbers: String = (0..70_000).rev().map(|n| format!("{n}\t\n")).collect();
    sandbox.write("in/a", &numbers).write("in/b", "").write("in/c", "z\ny\tv");
    streaming(&sandbox, "-input in -output out -mapper cat -combiner false -reducer NONE").succeeds();
    assert!(sandbox.parts("out") == [&numbers, "", "z\t\ny\tv\n"]);
    streaming(&sandbox, "-input in -output counts -mapper 'grep -c -v x' -numReduceTasks 0 -D stream.non.zero.exit.is.failure=false")
        .succeeds();
    assert_eq!(sandbox.parts("counts"), ["70000\t\n", "0\t\n", "2\t\n"]);
}

#[test]
fn keys_are_hashed_to_parts_and_an_idle_reducer_writes_nothing() {
    let flags = "-mapper cat -reducer \"sh -c 'cat; echo end'\" -D mapred.reduce.tasks=4";
    // The hashes are 31 + 109, 31 + 111 and 31² - 61 × 31 - 68.
    assert_eq!(parts("m\no\nü\n", flags), ["m\t\nend\t\n", "", "o\t\nü\t\nend\t\n", ""]);
}

#[test]
fn key_fields_partition_and_sort() {
    let input = "x:1:b\ny:20:a\nx:-3.5:c\ny:3:d\nx:10:e\n";
    let common = format!(
        "-mapper cat -numReduceTasks 2 {KEY_FIELDS} {COMPARATOR} -D stream.map.output.field.separator=: \
         -D stream.num.map.output.key.fields=2 -D map.output.key.field.separator=: \
         -D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr'"
    );
    for fields in [
        "-D mapreduce.partition.keypartitioner.options=-k1,1",
        "-jobconf num.key.fields.for.partition=1 mapred.text.key.partitioner.options=-k2,2",
        "-Dmapred.text.key.partitioner.options=-k1,1 -combiner cat",
    ] {
        let expected = ["x:10\te\nx:1\tb\nx:-3.5\tc\n", "y:20\ta\ny:3\td\n"];
        assert_eq!(parts(input, &format!("{common} {fields}")), expected);
    }
}

#[test]
fn input_formats_and_protocols_decide_the_lines() {
    let pairs = "-inputformat org.apache.hadoop.mapred.KeyValueTextInputFormat -D key.value.separator.in.input.line=,";
    for (flags, expected) in [
        ("", "0\tk,v,w\n6\tabc\n10\tj,\n"),
        ("-mapper org.apache.hadoop.mapred.lib.IdentityMapper -reducer NONE", "0\tk,v,w\n6\tabc\n10\tj,\n"),
        ("-mapper cat -D stream.map.input.ignoreKey=false", "0\tk,v,w\n10\tj,\n6\tabc\n"),
        ("-mapper cat -inputformat CombineTextInputFormat", "0\tk,v,w\n10\tj,\n6\tabc\n"),
        (&format!("{pairs} -reducer org.apache.hadoop.mapred.lib.IdentityReducer"), "abc\t\nj\t\nk\tv,w\n"),
        (&format!("{pairs} -mapper cat -D stream.map.input.field.separator=+"), "abc+\t\nj+\t\nk+v,w\t\n"),
        (&format!("{pairs} -mapper cat -D stream.map.input.ignoreKey=true"), "\t\n\t\nv,w\t\n"),
        (&format!("{pairs} -reducer cat -D stream.reduce.input=keyonlytext"), "abc\t\nj\t\nk\t\n"),
        ("-mapper cat -D stream.map.output=keyonlytext", "abc\nj,\nk,v,w\n"),
        ("-mapper cat -D mapred.textoutputformat.separator=", "abc\nj,\nk,v,w\n"),
        (
            "-mapper cat -reducer cat -D stream.reduce.input.field.separator=! -D stream.reduce.output.field.separator=, \
             -D stream.num.reduce.output.key.fields=2 -D mapreduce.output.textoutputformat.separator=__",
            "abc!__\nj,!__\nk,v__w!\n",
        ),
    ] {
        assert_eq!(parts("k,v,w\nabc\nj,\n", flags), [expected], "{flags}");
    }
}

#[test]
fn every_aggregator_works_across_files() {
    let sandbox = Sandbox::new();
    for (key, values) in [
        ("LongValueSum:sum", &["9223372036854775807", "5", "-10"][..]),
        ("LongValueMax:max", &["-7", "-30", "-9"]),
        ("LongValueMin:min", &["10", "9", "+11"]),
        ("DoubleValueSum:double", &["1e7", "0.25", "0.25"]),
        ("StringValueMax:last", &["10", "9", "1"]),
        ("StringValueMin:first", &["pear", "fig", "figs"]),
        ("UniqValueCount:a:b", &["x", "y", "x"]),
        ("ValueHistogram:spread", &["x", "y\t5", "x", "y"]),
    ] {
        for (n, value) in values.iter().enumerate() {
            sandbox.append(format!("in/{}", n % 2), format!("{key}\t{value}\n"));
        }
    }
    streaming(&sandbox, "-input in -output out -mapper cat -reducer aggregate").succeeds();
    let expected = "double\t1.00000005E7\nmax\t-7\nmin\t9\nsum\t9223372036854775802\nlast\t9\nfirst\tfig\na:b\t2\n\
                    spread\t2\t2\t6\t6\t4.0\t2.0\n";
    assert_eq!(sandbox.output("out"), expected);
}

#[test]
fn what_cannot_be_aggregated_fails_the_job() {
    for (input, reason) in [
        ("Average:x\t1\n", "one of LongValueSum"),
        ("LongValueSum:x\t1.5\n", "whole number"),
        ("LongValueSum:x\t9223372036854775807\nLongValueSum:x\t1\n", "does not fit"),
    ] {
        let flags = "-input in -output out -mapper cat -reducer aggregate";
        streaming(Sandbox::new().write("in/a", input), flags).exits(1).says(reason);
    }
}

#[test]
fn scripts_see_properties_under_both_names() {
    let sandbox = Sandbox::new();
    let property = |name| format!("<property><name>{name}</name><value>a &amp; b</value></property>");
    sandbox.write(
        "site.xml",
        format!("<configuration>{}{}</configuration>", property("my.x"), property("my-y")),
    );
    let flags = "-D my-y=2 -conf site.xml -D mapred.job.name=test -D mapreduce.job.reduce=5 -cmdenv 'MODE=a=b c' \
                 -input in -output out -mapper env -numReduceTasks 2 -verbose";
    let run = streaming(sandbox.write("in/a", ""), flags).succeeds();
    run.says("did you mean mapreduce.job.reduces?").says("my.x is unknown").says("mapreduce.job.name=test");
    let (output, file) = (sandbox.output("out"), sandbox.path("in/a"));
    for variable in [
        "my_x=a & b\t",
        "my_y=2\t",
        "MODE=a=b c\t",
        "mapreduce_job_name=test\t",
        "mapred_job_name=test\t",
        "mapreduce_job_reduces=2\t",
        "mapred_reduce_tasks=2\t",
        "mapreduce_task_ismap=true\t",
        "mapreduce_task_partition=0\t",
        "mapreduce_job_id=job_local",
        "mapreduce_task_id=task_local",
        "mapreduce_task_attempt_id=attempt_local",
        &format!("mapreduce_map_input_file=file:{}\t", file.display()),
        &format!("map_input_file=file:{}\t", file.display()),
    ] {
        assert!(output.lines().any(|line| line.starts_with(variable)), "{variable}");
    }
}

#[test]
fn shipped_files_and_archives_are_where_scripts_start() {
    let sandbox = Sandbox::new();
    sandbox.write("src/m.sh", "cat stop other lib/word here").write("src/other", "2\n").write("here", "4\n");
    sandbox.write("data/words", "1\n").write("pack/word", "3\n").write("in/a", "");
    let packed =
        Command::new("tar").args(["-cf", "p.tar", "-C", "pack", "word"]).current_dir(sandbox.root()).status();
    assert!(packed.unwrap().success());
    let flags = "-files 'data/words#stop' -archives 'p.tar#lib' -file src/m.sh src/other -mapper m.sh";
    streaming(&sandbox, &format!("{flags} -input in -output out")).succeeds();
    assert_eq!(sandbox.output("out"), "1\t\n2\t\n3\t\n4\t\n");
    assert_eq!(sandbox.list("."), ["data", "here", "in", "out", "p.tar", "pack", "src"]);
}

#[test]
fn output_can_be_lazy_and_compressed() {
    let sandbox = Sandbox::new();
    let flags = "-D mapred.output.compress=true -D mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec \
                 -input in -output out -mapper cat -numReduceTasks 4 -lazyOutput";
    streaming(sandbox.write("in/a", "o\n"), flags).succeeds();
    let names: Vec<_> = sandbox.list("out").into_iter().filter(|name| name.starts_with("part-")).collect();
    assert_eq!(names, ["part-00002.gz"]);
    let (part, mut text) = (std::fs::File::open(sandbox.path("out/part-00002.gz")).unwrap(), String::new());
    flate2::read::MultiGzDecoder::new(part).read_to_string(&mut text).unwrap();
    assert_eq!(text, "o\t\n");
}

#[test]
fn a_failing_task_is_attempted_a_bounded_number_of_times() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/a", "1\n")
        .write("f.sh", "echo ${mapreduce_task_attempt_id##*_} >> tries; echo why >&2; exit 9");
    streaming(&sandbox, "-input in -output out -mapper 'sh f.sh'").exits(1).says("status 9").says("why");
    assert_eq!(sandbox.read("tries"), "0\n1\n2\n3\n");
    let flags = "-input in -output out -mapper cat -reducer 'sh f.sh' -D mapred.reduce.max.attempts=2";
    streaming(sandbox.remove("tries"), flags).exits(1);
    assert_eq!(sandbox.read("tries"), "0\n1\n");
    let flags = "-input in -output out -mapper 'sleep 600' -D mapreduce.task.timeout=50";
    streaming(&sandbox, flags).exits(1).says("timeout");
    assert_eq!(sandbox.list("."), ["f.sh", "in", "tries"]);
}

#[test]
fn mistakes_have_hadoops_exit_codes_and_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "1\n").write("b/a", "").mkdir("empty");
    for (flags, code, reason) in [
        ("-file gone.py", 2, "gone.py"),
        ("-conf gone.xml", 2, "gone.xml"),
        ("-conf in/a", 3, "in/a"),
        ("-files in/a,b/a", 3, "both shipped as a"),
        ("-files 'in/a#../x'", 3, "plain name"),
        ("-maper cat", 3, "did you mean -mapper?"),
        ("-mapper python3 m.py", 3, "in quotes"),
        ("-mapper -reducer cat", 3, "-mapper needs a value"),
        ("-mapper com.example.Tokenizer", 3, "com.example.Tokenizer"),
        ("-partitioner com.example.HashPartitioner", 3, "com.example.HashPartitioner"),
        ("-inputformat SequenceFileInputFormat", 3, "SequenceFileInputFormat"),
        ("-outputformat NullOutputFormat", 3, "NullOutputFormat"),
        ("-io typedbytes", 3, "typedbytes"),
        ("-libjars x.jar", 3, "-libjars"),
        ("-input ftp:///data", 3, "ftp://"),
        ("-D fs.defaultFS=hdfs://name", 3, "hdfs://"),
        ("-D mapred.output.compress=true", 3, "DefaultCodec"),
        ("-D textinputformat.record.delimiter=x", 3, "record.delimiter"),
        ("-D stream.map.output.field.separator=", 3, "cannot be empty"),
        (&format!("{COMPARATOR} -D mapred.text.key.comparator.options=-k0"), 3, "-k0"),
        ("-numReduceTasks 10001", 3, "10000"),
        ("--memory 1MiB", 3, "32"),
        ("-input gone", 5, "gone"),
        ("-input 'in/*.csv'", 5, "in/*.csv"),
        ("-archives in/a#lib", 5, "could not be unpacked"),
    ] {
        streaming(&sandbox, &format!("-input in -output out {flags}")).exits(code).says(reason);
    }
    streaming(&sandbox, "-input in").exits(3).says("-output is required");
    streaming(&sandbox, "-input in -output empty").exits(4).says("already exists");
    streaming(&sandbox, "-input in -output b --watch").exits(4);
    assert_eq!(sandbox.list("."), ["b", "empty", "in"]);
    assert!(streaming(&sandbox, "-help").succeeds().stdout.contains("-numReduceTasks"));
}

#[test]
fn watch_keeps_the_output_current_across_restarts() {
    let sandbox = Sandbox::new();
    sandbox.write("map.sh", format!("tee -a seen | {WORDS}")).write("sum.sh", SUM).write("in/a", "x y\n");
    let line = "streaming -input in -output out -mapper 'sh map.sh' -reducer 'sh sum.sh' --watch --listen 127.0.0.1:0";
    let start = || Daemon::start(&mut sandbox.command(&shlex::split(line).unwrap()));
    let daemon = start();
    eventually(|| sandbox.output("out") == "x\t1\ny\t1\n");
    sandbox.write("b", "y z\n").rename("b", "in/b");
    eventually(|| sandbox.output("out") == "x\t1\ny\t2\nz\t1\n");
    daemon.stop(Signal::TERM).succeeds();

    sandbox.remove("in/a");
    let _daemon = start();
    eventually(|| sandbox.output("out") == "y\t1\nz\t1\n");
    assert_eq!(sandbox.read("seen"), "x y\ny z\n");
}
