//! Hosts behind SSH: several at once, dead ones, and connections that drop.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use serde_json::Value;

use crate::servers::Sshd;
use crate::support::{
    BRIEFLY, Ran, Sandbox, assert_mentions, only, processes_using, signal, text, wait_until,
};

const SLOW: &str = "bench linucb --set batch=64 --engine scripted-slow --replicates 25 --time-budget=5ms --format json";

fn on<'a>(result: &'a Value, host: &str) -> &'a Value {
    only(result, "cases", |case| case["host"] == host)
}

fn replicates(case: &Value) -> usize {
    case["metrics"]["latency"]["replicates"]
        .as_array()
        .unwrap()
        .len()
}

/// Each file that a host was sent, with what would change if it were sent again.
fn received(cache: &Path) -> Vec<(String, u64, i64)> {
    let files = ["blobs", "runners"]
        .into_iter()
        .flat_map(|section| walkdir::WalkDir::new(cache.join(section)).sort_by_file_name());
    let describe = |file: walkdir::DirEntry| {
        (
            file.path().display().to_string(),
            file.metadata().unwrap().ino(),
            file.metadata().unwrap().mtime_nsec(),
        )
    };
    files
        .flatten()
        .filter(|file| file.file_type().is_file())
        .map(describe)
        .collect()
}

#[test]
fn three_hosts_make_one_table_and_are_sent_each_file_once() {
    let sandbox = Sandbox::new();
    let Some(sshd) = Sshd::start(&sandbox).filter(|_| sandbox.has("ort-cpu")) else {
        return;
    };
    let caches = ["plain", "-it's a $(touch gotcha) folder"].map(|name| sandbox.beside(name));
    for cache in &caches {
        fs::create_dir(cache).unwrap();
        symlink(sandbox.beside("cache/runtimes"), cache.join("runtimes")).unwrap();
    }
    let awkward = "-b \"two\" $x";
    let hosts = format!(
        "[host.one]\n{}[host.'{awkward}']\n{}[host.desk]\n",
        sshd.entry("lab", &caches[0]),
        sshd.entry("-o LogLevel=ERROR lab", &caches[1])
    );
    sandbox.write("benchlab.toml", format!("workloads = ['w.toml']\n{hosts}"));
    sandbox.write(
        "w.toml",
        "name = \"-it's; mine\"\nkind = 'onnx'\nmodel = 'dataset:mnist'",
    );
    let bench = format!("bench --host all --engine ort-cpu --quick {BRIEFLY}");

    let result = sandbox.json(&bench, 0);

    assert_eq!(result["runs"].as_array().unwrap().len(), 1);
    for host in ["one", awkward, "desk"] {
        let case = on(&result, host);
        assert_eq!(
            [&case["workload"], &case["status"], &case["checked"]],
            ["-it's; mine", "measured", "reference"]
        );
    }
    let sent = received(&caches[1]);
    assert_eq!(sent.len(), 2, "the runner and the model: {sent:?}");
    sandbox.json(&bench, 0);
    assert_eq!(received(&caches[1]), sent);
}

#[test]
fn a_dead_host_costs_its_own_cases_and_a_lost_driver_fails_the_night() {
    let sandbox = Sandbox::new();
    let Some(sshd) = Sshd::start(&sandbox) else {
        return;
    };
    let cache = sandbox.beside("remote");
    let entries = [
        sshd.entry("lab", &cache),
        sshd.entry("dead", &cache),
        sshd.entry("lab", &cache),
    ];
    sandbox.write(
        "benchlab.toml",
        format!(
            "[host.alive]\n{}[host.dead]\n{}[host.gpu]\n{}require = ['scripted-missing']",
            entries[0], entries[1], entries[2]
        ),
    );

    let result = sandbox.json(
        &format!("bench linucb --engine cpu --host alive,dead --quick {BRIEFLY}"),
        1,
    );
    assert_eq!(
        [
            &on(&result, "alive")["status"],
            &on(&result, "dead")["status"]
        ],
        ["measured", "lost"]
    );
    assert_mentions(
        text(&on(&result, "dead")["reason"]),
        &["Connection refused"],
    );

    sandbox.write("w.toml", "name = 'w'\nkind = 'linucb'\nengines = 'cpu'");
    let mut night = sandbox.command(&format!("bench w.toml --host gpu --quick {BRIEFLY}"));
    let table = Ran::from(night.env("BENCHLAB_SCRIPTED", "missing").output().unwrap())
        .expect(1)
        .stdout;
    let unwrapped = table.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_mentions(
        &unwrapped,
        &["scripted-missing", "the scripted driver is gone"],
    );
}

#[test]
fn a_cut_connection_does_not_end_the_run() {
    let sandbox = Sandbox::new();
    let Some(sshd) = Sshd::start(&sandbox) else {
        return;
    };
    sandbox.write(
        "benchlab.toml",
        format!(
            "[host.lab]\n{}",
            sshd.entry("lab", &sandbox.beside("remote"))
        ),
    );
    let running = sandbox.start(&format!("{SLOW} --host lab"));
    wait_until("a replicate arrives", || {
        sandbox.journal().contains(r#""pass":"timing""#)
    });

    let clients = processes_using(&sshd.config);
    assert_eq!(clients.len(), 1, "{clients:?}");
    signal("KILL", clients[0].0);

    let result = Ran::from(running.wait_with_output().unwrap()).json(0);
    assert_eq!(replicates(on(&result, "lab")), 25);
}

#[test]
fn a_host_killed_midway_is_lost_and_then_resumed_without_repeating() {
    let sandbox = Sandbox::new();
    let Some(mut sshd) = Sshd::start(&sandbox) else {
        return;
    };
    let cache = sandbox.beside("remote");
    sandbox.write(
        "benchlab.toml",
        format!(
            "[host.lab]\n{}reconnect = '0.5 s'\n[host.desk]",
            sshd.entry("lab", &cache)
        ),
    );
    let running = sandbox.start(&format!("{SLOW} --host all"));
    let remote_record = || {
        fs::read_dir(cache.join("jobs"))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|job| fs::read_to_string(job.path().join("record.jsonl")).ok())
            .collect::<String>()
    };
    wait_until("the host has timed a replicate", || {
        remote_record().contains(r#""pass":"timing""#)
    });

    sshd.stop();
    processes_using(&cache.join("runners"))
        .into_iter()
        .for_each(|(process, _)| signal("KILL", process));
    let lost = Ran::from(running.wait_with_output().unwrap()).json(1);
    assert_eq!(
        [&on(&lost, "lab")["status"], &on(&lost, "desk")["status"]],
        ["lost", "measured"]
    );
    let record = remote_record();
    let early = benchlab_record::Part::read(record.as_bytes())
        .unwrap()
        .summaries()[0]
        .metrics["latency"]
        .replicates
        .clone();

    sshd.restart();
    let resumed = Ran::from(
        sandbox
            .command("bench --resume --format json")
            .env("BENCHLAB_SCRIPTED", "slow")
            .output()
            .unwrap(),
    )
    .json(0);
    assert_eq!(
        on(&resumed, "desk")["metrics"],
        on(&lost, "desk")["metrics"]
    );
    let all: Vec<f64> =
        serde_json::from_value(on(&resumed, "lab")["metrics"]["latency"]["replicates"].clone())
            .unwrap();
    assert_eq!((all.len(), &all[..early.len()]), (25, early.as_slice()));
    assert_eq!(sandbox.json("gate", 0)["runs"], lost["runs"]);
}

#[test]
fn ctrl_c_stops_the_remote_job() {
    let sandbox = Sandbox::new();
    let Some(sshd) = Sshd::start(&sandbox) else {
        return;
    };
    let cache = sandbox.beside("remote");
    sandbox.write(
        "benchlab.toml",
        format!("[host.lab]\n{}", sshd.entry("lab", &cache)),
    );
    let running = sandbox.start(&format!("{} --host lab", SLOW.replace("25", "1000")));
    wait_until("a replicate arrives", || {
        sandbox.journal().contains(r#""pass":"timing""#)
    });
    signal("INT", running.id());
    let result = Ran::from(running.wait_with_output().unwrap()).json(1);
    assert!(replicates(on(&result, "lab")) < 1000);
    assert_eq!(processes_using(&cache), []);
}

#[test]
fn an_agent_that_keeps_failing_is_given_up() {
    let sandbox = Sandbox::new();
    let Some(sshd) = Sshd::start(&sandbox) else {
        return;
    };
    let started = format!("{}\"Started\"", benchlab_measure::protocol::REPLY_MARK);
    let failing = format!("read plan; echo '{started}'; echo the disk is gone >&2; exit 1");
    let Some(agent) = sandbox.runner_after(&failing) else {
        return;
    };
    let entry = sshd.entry("lab", &sandbox.beside("remote"));
    sandbox.write(
        "benchlab.toml",
        format!("[host.lab]\n{entry}runner = {agent:?}\nreconnect = '5 s'"),
    );
    let mut running = sandbox.start("doctor --engine cpu --host lab --format json");
    wait_until("it gave up", || running.try_wait().unwrap().is_some());
    let diagnosis = Ran::from(running.wait_with_output().unwrap()).json(1);
    // Only `bench` can be resumed, so nothing here may advise that.
    assert_eq!(diagnosis["engines"][0]["reason"], "the disk is gone");
}

#[test]
fn a_mix_is_served_and_driven_on_a_host_that_was_dead_at_first() {
    let sandbox = Sandbox::new();
    let Some(mut sshd) = Sshd::start(&sandbox) else {
        return;
    };
    let entry = sshd.entry("lab", &sandbox.beside("far"));
    sandbox.write("benchlab.toml", format!("[host.far]\n{entry}"));
    let model = |engine| format!("[[model]]\nworkload = 'linucb'\nengine = '{engine}'\n");
    let models = model("cpu") + &model("scripted-slow");
    sandbox.write(
        "mix.toml",
        format!("name = 'pair'\nkind = 'load'\n{models}"),
    );
    let run = |line: &str| {
        let mut command = sandbox.command(line);
        Ran::from(command.env("BENCHLAB_SCRIPTED", "slow").output().unwrap())
    };

    sshd.stop();
    let table = run("load mix.toml --host far --set batch=8 --duration 100ms --replicates 2");
    assert_mentions(
        &table.expect(1).stdout,
        &["lost", "benchlab load --set=batch=8 --host=far"],
    );
    sshd.restart();
    let result = run("load --resume --format json").json(0);

    for engine in ["cpu", "scripted-slow"] {
        let case = only(&result, "cases", |case| case["engine"] == engine);
        assert_eq!((text(&case["host"]), replicates(case)), ("far", 2));
        assert_eq!(case["checked"], "reference");
        assert_eq!(case["details"]["reply"], "int32[8]");
    }
    assert!(sandbox.beside("far/served").exists());
    assert!(!sandbox.beside("cache/served").exists());
}

#[test]
fn the_verbose_log_comes_from_every_process_and_holds_no_secret() {
    let sandbox = Sandbox::new();
    let Some(sshd) = Sshd::start(&sandbox) else {
        return;
    };
    let entry = sshd.entry("-o SetEnv=PASSWORD=hunter2 lab", &sandbox.beside("remote"));
    sandbox.write("benchlab.toml", format!("[host.lab]\n{entry}[host.desk]"));
    let run = |options: &str| {
        let target = "linucb --set batch=8 --engine cpu --host all --quick --format json";
        let mut command = sandbox.command(&format!("bench {target} {BRIEFLY} {options}"));
        command.env("BENCHLAB_KAPSL_TOKEN", "hunter2");
        Ran::from(command.output().unwrap()).expect(0)
    };
    assert!(!run("").stderr.contains("[benchlab "));

    let ran = run("-v");
    let has_line = |words: &str, is_remote: bool| {
        let mut lines = ran.stderr.lines();
        lines.any(|line| line.contains(words) && line.ends_with(r#"host="lab""#) == is_remote)
    };
    assert!(has_line("connecting", true), "{}", ran.stderr);
    for words in ["starting a replicate", "sampled"] {
        assert!(
            has_line(words, true) && has_line(words, false),
            "{}",
            ran.stderr
        );
    }
    assert!(!ran.stderr.contains("hunter2"));
    assert_eq!(on(&ran.json(0), "lab")["status"], "measured");
}
